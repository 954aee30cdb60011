"""The mean of a statistic, from its words, as one formula."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.nodes import At
from derive.algebra.powers import gathered, neat, power, product, without_zero_powers
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, fresh, outermost, piecewise, substitute, unfold
from derive.errors import NotApplicable
from derive.solve.hierarchy import order, words
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.order import Limit, including
from derive.solve.hierarchy.terms import Term


def total(terms: Iterable[Term], ledger: Ledger) -> sp.Expr:
    summands: dict[sp.Basic, list[tuple[sp.Expr, tuple[Limit, ...]]]] = defaultdict(list)
    names: list[sp.Symbol] = []
    copies = Counter(
        word.renamed(names)
        for term in terms
        for word in order.words(term, _from_the_first_trial(term, ledger))
    )
    for one, count in copies.items():
        word = replace(one, coefficient=count * one.coefficient)
        found = words.mean(word, ledger)
        summands[word.test] += found
        ledger.words += [word] if found else []
    return assembled(summands, ledger.space)


def assembled(
    summands: Mapping[sp.Basic, list[tuple[sp.Expr, tuple[Limit, ...]]]], space: Space
) -> sp.Expr:
    """Add summands over their limits, each where its test on the parameters holds."""
    parts = (
        piecewise([(_added(found, space.assuming(test)), test), (sp.S.Zero, sp.true)])
        for test, found in summands.items()
    )
    form = combine(sp.Add(*parts), space)
    if form.has(sp.nan):
        raise NotApplicable("the statistic is a difference of infinite sums")
    return form


def _from_the_first_trial(term: Term, ledger: Ledger) -> Space:
    """A question about an earlier trial, such as x[n - 1], has a meaning only where it exists."""
    for stretch in term.stretches if not term.bounds else ():
        if not stretch.low.has(*term.indices) and not holds(stretch.low >= 1, ledger.space):
            number, rest = stretch.low.as_coeff_Add()
            ledger.require("every trial that is named exists", sp.Ge(rest, 1 - number))
    return ledger.space


def _added(summands: list[tuple[sp.Expr, tuple[Limit, ...]]], space: Space) -> sp.Expr:
    infinite = [body for body, _ in summands if body.is_infinite]
    if infinite:
        return sp.Add(*infinite)
    alike: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for body, limits in summands:
        constant, rest = _summed(*_one_endless_index(body, limits), space)
        alike[named(rest, space)].append(constant)
    return sp.Add(*(neat(sp.Add(*constants), space) * rest for rest, constants in alike.items()))


def _one_endless_index(
    body: sp.Expr, limits: tuple[Limit, ...]
) -> tuple[sp.Expr, tuple[Limit, ...]]:
    """Sum over the partial totals of the endless indices, so that only the outermost is endless.

    Each starts at the number that makes it the exponent of u, where it can.
    """
    endless = [index for index, _, high in limits if high is sp.oo]
    finite = [limit for limit in limits if limit[2] is not sp.oo]
    totals = [sp.Dummy("k") for _ in endless]
    ends = [form for node in body.atoms(sp.Product) for form in node.limits[0][1:]]
    ends += [factor.exp for factor in sp.Mul.make_args(gathered(body)) if factor.is_Pow]
    starts: list[sp.Expr] = []
    for i in range(len(endless)):
        reached = sp.Add(*endless[: i + 1])
        numbers = [end - reached for end in ends if (end - reached).is_Integer]
        starts.append(max([*starts, *numbers, sp.S.Zero]))
    partial = [sp.S.Zero, *(k - start for k, start in zip(totals, starts))]
    body = substitute(body, {index: partial[i + 1] - partial[i] for i, index in enumerate(endless)})
    highs = [*(part + start for part, start in zip(partial[2:], starts)), sp.oo]
    ranges = list(zip(totals, starts, highs))[::-1]
    return body, (*ranges[:1], *finite, *ranges[1:])


def _summed(body: sp.Expr, limits: tuple[Limit, ...], space: Space) -> tuple[sp.Expr, sp.Expr]:
    """A constant, and nested sums with each factor as far out as it can stand."""
    body = _regrouped(without_zero_powers(body, including(space, limits)))
    for depth, (index, low, high) in reversed(list(enumerate(limits))):
        outside, inside = body.as_independent(index, as_Add=False)
        body = outside * _sum(inside, (index, low, high), including(space, limits[:depth]))
    sums = [factor for factor in sp.Mul.make_args(body) if factor.has(*FOLDS)]
    rest = [factor for factor in sp.Mul.make_args(body) if not factor.has(*FOLDS)]
    return sp.Mul(*rest), sp.Mul(*sums)


def _sum(term: sp.Expr, limit: Limit, space: Space) -> sp.Expr:
    """The sum, in closed form if it is geometric. An endless one is known to converge."""
    index, low, high = limit
    parts = [factor.as_base_exp() for factor in sp.Mul.make_args(term)]
    geometric = not any(base.has(index) or k.diff(index).has(index) for base, k in parts)
    if geometric and (high is sp.oo or holds(high - low >= -1, space)):
        ratio = sp.Mul(*(base ** k.diff(index) for base, k in parts))
        first = gathered(substitute(term, {index: low}))
        if high is sp.oo:
            return first / (1 - ratio)
        if ratio == 1:
            return first * (high - low + 1)
        if all(holds(k.diff(index) >= 0, space) for _, k in parts) and holds(ratio < 1, space):
            return first * (1 - power(ratio, high - low + 1)) / (1 - ratio)
    return Sum(term, limit)


def _regrouped(expr: sp.Expr) -> sp.Expr:
    def rebuilt(node: sp.Product) -> sp.Expr:
        body, index, low, high = unfold(node)
        return node if high is sp.oo else product(body, index, sp.expand(low), sp.expand(high))

    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(expr))
    return gathered(
        sp.Mul(*((rebuilt(b) if isinstance(b, sp.Product) else b) ** k for b, k in factors))
    )


def named(expr: sp.Basic, space: Space, taken: tuple[sp.Symbol, ...] = ()) -> sp.Basic:
    """Give the indices short names: k, l, ... in sums, and j in products."""
    used = [*space.ranges, *taken, *(node.variable for node in expr.atoms(At))]
    counting = space.including(dict.fromkeys(taken, Range(integer=True)))
    renamed = {}
    for node in outermost(expr, FOLDS):
        body, index, low, high = unfold(node)
        if not counting.is_integer(low):  # as for a moment whose order is not whole
            body, low, high = substitute(body, {index: index + low}), sp.S.Zero, high - low
        letter = fresh(used, "kilhrs" if isinstance(node, sp.Sum) else "jihl")
        inner = named(substitute(body, {index: letter}), space, (*taken, letter))
        renamed[node] = node.func(inner, (letter, low, high))
    return expr.xreplace(renamed)
