"""A statistic as sums, over indices, of products of weights on stretches of trials."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import sympy as sp

from derive.algebra.nodes import At, First, Last, Node, Passage
from derive.algebra.scoped import Product, Sum
from derive.algebra.tree import FOLDS, indicator, outermost, piecewise, substitute, unfold
from derive.errors import NotApplicable
from derive.language.printer import to_text
from derive.model.model import Model, as_bare

_MOST_TERMS = 600
_MOST_EVENTS = 3
_ONE = sp.S.One


class _Where(Node):
    """`(value, *bounds)`: the value where every bound is >= 0, and 0 elsewhere."""


@dataclass(frozen=True)
class Stretch:
    """The product of a function of the bare state and draws over the trials low..high."""

    weight: sp.Expr
    low: sp.Expr
    high: sp.Expr


@dataclass(frozen=True)
class Term:
    """The sum of coefficient * stretches over whole `indices` >= 0 where every bound is >= 0."""

    coefficient: sp.Expr = _ONE
    stretches: tuple[Stretch, ...] = ()
    indices: tuple[sp.Symbol, ...] = ()
    bounds: tuple[sp.Expr, ...] = ()

    def __mul__(self, other: Term) -> Term:
        return Term(
            self.coefficient * other.coefficient,
            self.stretches + other.stretches,
            self.indices + other.indices,
            self.bounds + other.bounds,
        )


def expand(expr: sp.Expr, model: Model, endless: bool = False) -> list[Term]:
    """The terms of a statistic. Inside an `endless` sum, no difference is ever taken apart."""
    if not model.is_random(expr):
        return [Term(expr)] if expr != 0 else []
    if isinstance(expr, _Where):
        return [Term(bounds=expr.args[1:]) * term for term in expand(expr.args[0], model, endless)]
    nodes = model.readings(expr)
    local = not any(model.is_random(part) for part in outermost(expr, (*FOLDS, Passage, _Where)))
    if expr.is_Mul:
        return _product([expand(factor, model, endless) for factor in expr.args])
    if local and len({node.index for node in nodes}) == 1:
        trial = nodes[0].index
        weight = _weight(expr, nodes, model)
        if not expr.is_Add or endless or weight.is_polynomial(*model.states):
            return [Term(stretches=(Stretch(weight, trial, trial),))]
    linear = expr.is_Add or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)
    if local and (endless or not linear) and (found := _by_outcomes(expr, nodes, model, endless)):
        return found
    if expr.is_Add:
        return [term for part in expr.args for term in expand(part, model, endless)]
    if linear and not isinstance(expr.base, Passage):
        return _product([expand(expr.base, model, endless) for _ in range(expr.exp)])
    if isinstance(expr, sp.Sum | sp.Product):
        return _fold(expr, model, endless)
    return expand(_rewritten(expr, model), model, endless)


def _weight(expr: sp.Expr, nodes: list[At], model: Model) -> sp.Expr:
    """Without the trial. A condition on a draw x of 0 or 1 is written x or 1 - x."""
    weight = as_bare(expr, nodes)
    for draw, law in model.trial.draws.items():
        if law.name == "Bernoulli" and weight.free_symbols == {draw} and weight.has(sp.Piecewise):
            no, yes = (substitute(weight, {draw: value}) for value in (0, 1))
            return no + (yes - no) * draw
    return weight


def _product(factors: list[list[Term]]) -> list[Term]:
    def times(left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > _MOST_TERMS:
            raise NotApplicable(f"the statistic has more than {_MOST_TERMS} terms")
        return [a * b for a in left for b in right]

    return reduce(times, factors)


def _by_outcomes(expr: sp.Expr, nodes: list[At], model: Model, endless: bool) -> list[Term]:
    """Split on the value of one draw, if any has few values."""
    for node in nodes:
        draw = node.variable
        law = model.trial.draws.get(draw)
        if law is not None and law.outcomes is not None:
            return [
                Term(stretches=(Stretch(indicator(sp.Eq(draw, value)), node.index, node.index),))
                * term
                for value, _ in law.outcomes
                for term in expand(substitute(expr, {node: value}), model, endless)
            ] or [Term(sp.S.Zero)]
    return []


def _fold(expr: sp.Sum | sp.Product, model: Model, endless: bool) -> list[Term]:
    body, index, low, high = unfold(expr)
    if model.is_random(low) or model.is_random(high):
        raise NotApplicable("a sum or a product has a random limit")
    if isinstance(expr, sp.Sum):
        step = sp.Dummy(index.name)
        bounds = () if high is sp.oo else (high - low - step,)
        terms = expand(substitute(body, {index: low + step}), model, endless or high is sp.oo)
        return [Term(indices=(step,), bounds=bounds) * term for term in terms]
    stretches = []
    for factor in sp.Mul.make_args(body):
        nodes = model.readings(factor)
        shifts = {node.index - index for node in nodes} or {sp.S.Zero}
        weight, shift = _weight(factor, nodes, model), shifts.pop()
        if shifts or shift.has(index) or weight.has(index, *FOLDS, Passage):
            raise NotApplicable(
                "the factors of a product are not one function of successive trials"
            )
        stretches.append(Stretch(weight, low + shift, high + shift))
    return [Term(stretches=tuple(stretches))]


def _rewritten(expr: sp.Expr, model: Model) -> sp.Expr:
    """Passages, conditions and generating functions, in sums and products."""
    k, (base, exponent) = sp.Dummy("k"), expr.as_base_exp()
    if isinstance(base, Passage) and exponent.is_Integer and exponent > 0:
        if isinstance(base, First):
            term = (k**exponent - (k - 1) ** exponent) * _none(base, _ONE, k - 1)
        else:
            term = k**exponent * _occurs(base, k) * _none(base, k + 1, sp.oo)
        return Sum(term, (k, 1, sp.oo))
    if isinstance(expr, sp.Piecewise):
        (value, test), *others = expr.args
        rest = piecewise(map(tuple, others))
        if (value, rest) == (1, 0):
            return _event(test, model)
        return value * indicator(test) + rest * indicator(~test)
    if not model.is_random(base):
        scale, total = exponent.as_independent(sp.Sum, as_Add=False)
        if exponent.is_Add:
            return sp.Mul(*(base**part for part in exponent.args), evaluate=False)
        if isinstance(total, sp.Sum) and not model.is_random(scale):
            body, *limits = unfold(total)
            return Product(base ** (scale * body), tuple(limits))
    raise NotApplicable(f"{to_text(expr)} is not a polynomial in the states and the draws")


def _occurs(passage: Passage, trial: sp.Expr) -> sp.Expr:
    test, index = passage.args
    return indicator(substitute(test, {index: trial}))


def _none(passage: Passage, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    j = sp.Dummy("j")
    return Product(1 - _occurs(passage, j), (j, low, high))


def _event(test: sp.Basic, model: Model) -> sp.Expr:
    """The indicator of a condition, with each passage or count that it compares written out."""
    if isinstance(test, sp.And):
        return sp.Mul(*map(indicator, test.args))
    if isinstance(test, sp.Or):
        return 1 - sp.Mul(*(1 - indicator(part) for part in test.args))
    if isinstance(test, sp.Not | sp.Ne):
        return 1 - indicator(~test)
    if not model.is_random(test):
        raise NotApplicable("the statistic has cases that depend on the parameters")
    test = test if model.is_random(test.lhs) else test.reversed
    shift, subject = test.lhs.as_independent(At, as_Add=True)
    level = test.rhs - shift
    whole = level is sp.oo or model.space.is_integer(level)
    if isinstance(subject, Passage | sp.Sum) and whole and not model.is_random(level):
        if test.rel_op == "==":
            return _equals(subject, level, model)
        if level is sp.oo and test.rel_op == "<":
            return 1 - _equals(subject, level, model)
        beyond = _exceeds(subject, level - (1 if test.rel_op in ("<", ">=") else 0), model)
        return beyond if test.rel_op in (">", ">=") else 1 - beyond
    raise NotApplicable(f"the condition {to_text(test)} is not a product of weights")


def _equals(subject: sp.Expr, level: sp.Expr, model: Model) -> sp.Expr:
    if isinstance(subject, First) and level is sp.oo:
        return _none(subject, _ONE, sp.oo)
    if level is sp.oo:
        raise NotApplicable("whether an event recurs for ever is not a product of weights")
    if isinstance(subject, First):
        return _Where(_none(subject, _ONE, level - 1) * _occurs(subject, level), level - 1)
    if isinstance(subject, Last):
        later = _Where(_occurs(subject, level) * _none(subject, level + 1, sp.oo), level - 1)
        return later + _Where(_none(subject, _ONE, sp.oo), level, -level)
    body, index, low, high = unfold(subject)
    nodes = model.readings(body)
    laws = [model.trial.draws.get(node.variable) for node in nodes]
    values = {body}
    for node, law in zip(nodes, laws):
        outcomes = law.outcomes if law is not None and law.outcomes else [(node, _ONE)]
        values = {substitute(old, {node: value}) for old in values for value, _ in outcomes}
    if not (level.is_Integer and values <= {0, 1}):
        raise NotApplicable("only a count of events can be compared, and only with a number")
    if level > _MOST_EVENTS:
        raise NotApplicable(f"a count above {_MOST_EVENTS} would need too many nested sums")
    if level <= 0:
        return Product(1 - body, (index, low, high)) if level == 0 else sp.S.Zero
    k = sp.Dummy("k")  # the trial of the last of them
    before = _equals(Sum(body, (index, low, k - 1)), level - 1, model)
    after = Product(1 - body, (index, k + 1, high))
    return Sum(before * substitute(body, {index: k}) * after, (k, low, high))


def _exceeds(subject: sp.Expr, level: sp.Expr, model: Model) -> sp.Expr:
    if isinstance(subject, First):
        return _none(subject, _ONE, level)
    if isinstance(subject, Last):
        return 1 - _Where(_none(subject, level + 1, sp.oo), level)
    if not level.is_Integer:
        raise NotApplicable("a count of events can be compared only with a number")
    return 1 - sp.Add(*(_equals(subject, sp.Integer(c), model) for c in range(level + 1)))


def is_endless(expr: sp.Basic) -> bool:
    """Whether a statistic may look at every trial."""
    return bool(expr.has(sp.oo, Passage))
