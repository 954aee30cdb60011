"""Sums and products as loops, and the special functions that are sums or products.

Factors with a term ratio are carried from one index to the next, and so are inner sums and
products that gain one term each time. An infinite sum stops on the size of its tail.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import Sign
from derive.algebra.space import Range
from derive.algebra.tree import outermost, piecewise, substitute, unfold
from derive.emit.python import estimate, ratios
from derive.emit.python.estimate import Estimate
from derive.emit.python.program import Loop, Value
from derive.errors import NotApplicable

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

# Roundings in successive steps are independent, so a step adds far less than its worst case.
_DRIFT = 4.0
_IRREGULAR = (sp.Piecewise, sp.Mod, sp.floor, sp.ceiling, sp.Min, sp.Max, nodes.At)


@dataclass(frozen=True)
class Fold:
    body: sp.Expr
    index: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    def at(self, index: sp.Expr) -> sp.Expr:
        return substitute(self.body, {self.index: index})

    def indices(self, short: int = 0) -> dict[sp.Symbol, Range]:
        return {self.index: Range(self.low, self.high - short, integer=True)}


def fresh_index(lower: Lowering, *near: sp.Basic) -> sp.Symbol:
    names = (sp.Symbol(f"_k{i}") for i in count())
    return next(k for k in names if k not in lower.known and not any(x.has(k) for x in near))


def _fold(lower: Lowering, node: sp.Sum | sp.Product) -> Fold:
    body, index, low, high = unfold(node)
    if index not in lower.known and index not in lower.space.ranges:
        return Fold(body, index, low, high)
    new = fresh_index(lower, body)
    return Fold(substitute(body, {index: new}), new, low, high)


def _unless_empty(
    lower: Lowering, fold: Fold, empty: sp.Expr, write: Callable[[Lowering, Fold], Estimate]
) -> Estimate:
    if fold.high is sp.oo:
        return write(lower, fold)
    span = sp.expand(fold.high - fold.low)
    if span.is_Integer and span <= 0:
        return lower(fold.at(fold.low) if span == 0 else empty)
    if lower(span).value.low >= 0 or lower.proves(span, Sign.NONNEGATIVE):
        return write(lower, fold)
    test = lower(fold.high).value < lower(fold.low).value
    return lower.choose(test, lambda inner: inner(empty), lambda inner: write(inner, fold))


def counting(lower: Lowering, loop: Loop, fold: Fold, first: Value, last: Value) -> Lowering:
    """The lowering for a loop's body, in which the index counts up."""
    inner = lower.inside(lower.space.including(fold.indices()))
    index = loop.carry(first, first.low, last.high)
    loop.updates[index] = index + 1
    inner.known[fold.index] = Estimate(index, whole=True)
    return inner


def carried(loop: Loop, start: Estimate, error: Value, low: float = -math.inf) -> Estimate:
    return estimate.unstable(loop.carry(start.value, low), loop.carry(error, 0.0))


def update(loop: Loop, variable: Estimate, value: Value, error: Value) -> None:
    assert variable.absolute is not None
    loop.updates |= {variable.value: value, variable.absolute: error}


def scaled(x: Estimate, factor: Estimate) -> tuple[Value, Value]:
    """The value and error of a carried quantity after one more factor."""
    assert x.absolute is not None
    size, drift = abs(x.value), min(factor.relative + 1, _DRIFT)
    error = (x.absolute + drift * size) * abs(factor.value)
    return x.value * factor.value, error + factor.absolute * size if factor.absolute else error


def _sum(lower: Lowering, fold: Fold) -> Estimate:
    if fold.low is -sp.oo:
        turn = sp.S.NegativeOne if fold.high is sp.oo else fold.high
        left = _sum(lower, Fold(fold.at(-fold.index), fold.index, -turn, sp.oo))
        return left + _sum(lower, replace(fold, low=sp.S.Zero)) if fold.high is sp.oo else left
    return _unless_empty(lower, fold, sp.S.Zero, _nonempty_sum)


@dataclass(frozen=True)
class _Term:
    """A term as constant * chain * rest * trailing, where the chain has a ratio."""

    constant: sp.Expr
    chain: sp.Expr
    ratio: sp.Expr
    rest: sp.Expr
    # Horner's rule: the factor that the sum so far gains at each index, and that all terms share.
    gain: sp.Expr


def _split(lower: Lowering, fold: Fold) -> _Term:
    k, before_last = fold.index, lower.inside(lower.space.including(fold.indices(1)))
    constant, gain, linked, rest = [], sp.S.One, {}, []
    for factor in sp.Mul.make_args(fold.body):
        if k not in factor.free_symbols:
            constant.append(factor)
        elif (change := ratios.ratio(before_last, factor, k)) is not None:
            linked[factor] = change
        elif gain == 1 and (trailing := _trailing(factor, fold)) is not None:
            gain = trailing
        else:
            rest.append(factor)
    if fold.high is not sp.oo and not any(factor.has(*ratios.PRODUCTS) for factor in linked):
        rest, linked = [*rest, *linked], {}  # powers alone are more accurate when taken afresh
    change = sp.powsimp(sp.Mul(*linked.values()), combine="exp")
    return _Term(sp.Mul(*constant), sp.Mul(*linked), change, sp.Mul(*rest), gain)


def _trailing(factor: sp.Expr, fold: Fold) -> sp.Expr | None:
    """For a product from the next index to the last, its factor at this index."""
    if not isinstance(factor, sp.Product) or fold.high is sp.oo:
        return None
    body, j, low, high = unfold(factor)
    shift = low - fold.index - 1
    fits = (
        shift.is_Integer and high - fold.high == shift and fold.index not in body.free_symbols - {j}
    )
    if not fits:
        return None
    return piecewise([(1, sp.Le(fold.index, fold.low)), (substitute(body, {j: low - 1}), sp.true)])


def _running(lower: Lowering, fold: Fold, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The inner sums and products that gain one term with each index, and that term."""
    k, found = fold.index, {}
    inner = lower.inside(lower.space.including(fold.indices()))
    for node in outermost(expr, (sp.Sum, sp.Product, sp.Piecewise)):
        if not node.is_Piecewise:
            body, j, low, high = unfold(node)
            fixed = k not in body.free_symbols - {j} and not low.has(k)
            if (
                fixed
                and ratios.step(high, k) == 1
                and inner.proves(high + 1 - low, Sign.NONNEGATIVE)
            ):
                found[node] = substitute(body, {j: high + 1})
    return found


def _nonempty_sum(lower: Lowering, fold: Fold) -> Estimate:
    program, k, term = lower.program, fold.index, _split(lower, fold)
    first, last, infinite = lower(fold.low).value, lower(fold.high).value, fold.high is sp.oo
    running = _running(lower, fold, term.rest)
    # The constant joins the first term, where it may keep the terms within the range of floats.
    inside, outside = (term.constant, sp.S.One) if term.chain != 1 else (sp.S.One, term.constant)
    starts = {
        part: lower(substitute(part, {k: fold.low})).guarded()
        for part in [inside * term.chain, *running]
    }
    errors = {part: start.error for part, start in starts.items()}
    with program.loop() as loop:
        inner = counting(lower, loop, fold, first, last)
        index = inner(k).value
        variables = {part: carried(loop, starts[part], errors[part]) for part in starts}
        chain = variables.pop(inside * term.chain)
        inner.known.update(variables)
        added = inner(term.rest) if term.chain == 1 else chain * inner(term.rest)
        total, error = _accumulate(loop, added, None if term.gain == 1 else inner(term.gain))
        if not infinite:
            loop.leave(~(index < last))
        factor = inner(term.ratio)
        update(loop, chain, *scaled(chain, factor))
        for node, variable in variables.items():
            if isinstance(node, sp.Product):
                update(loop, variable, *scaled(variable, inner(running[node])))
            else:
                longer = variable + inner(running[node])
                update(loop, variable, longer.value, longer.error)
        if infinite:
            error = _leave_at_tail(
                inner, loop, term, chain.value, added.value, total, error, index - first
            )
        elif term.rest == 1 and term.gain == 1:
            before_last = inner.inside(lower.space.including(fold.indices(1)))
            if (bound := ratios.ceiling(before_last, term.ratio, k)) is not None:
                slack = 1 - abs(inner(bound).value)
                following = abs(loop.updates[chain.value])
                small = (slack > 0) & (following <= program.unit * abs(total) * slack)
                loop.leave(small | ~(error < math.inf))
    value = loop.result(total)
    if added.value.low >= 0 and term.gain == 1:
        value.low = 0.0
    found = replace(estimate.unstable(value, loop.result(error), 2), fragile=True)
    if added.whole and added.exact and term.gain == 1 and not infinite:
        found = Estimate(value, whole=True)
    return found * lower(outside)


def _accumulate(loop: Loop, added: Estimate, gain: Estimate | None) -> tuple[Value, Value]:
    """The sum and its error with this term. What each addition loses goes into the next."""
    so_far, lost, error = loop.carry(0.0), loop.carry(0.0), loop.carry(0.0, 0.0)
    if gain is not None:
        total, wider = scaled(estimate.unstable(so_far, error), gain)
        total += added.value
        wider += abs(total)
    elif added.whole and added.exact:
        total, wider = so_far + added.value, error
    else:
        corrected = added.value - lost
        total, wider = so_far + corrected, error
        loop.updates[lost] = (total - so_far) - corrected
    loop.updates |= {so_far: total, error: (wider := wider + added.error)}
    return total, wider


def _leave_at_tail(
    lower: Lowering,
    loop: Loop,
    term: _Term,
    chain: Value,
    added: Value,
    total: Value,
    error: Value,
    taken: Value,
) -> Value:
    """Stop where a geometric tail is negligible. Gives the error, which is NaN on giving up."""
    program, size = lower.program, abs(added)
    enough = program.unit * abs(total)
    slack = 1 - abs(lower(term.ratio).value)
    if term.rest == 1:
        done = (slack > 0) & (size <= enough * slack)
    else:
        previous, calm = loop.carry(0.0), loop.carry(0.0)
        small = size * (size / (abs(total) + program.tiny)) <= program.unit * (previous - size)
        small &= (size <= enough) & (slack >= 0)
        irregular = term.rest.has(*_IRREGULAR)
        if irregular and term.chain != 1:  # terms may be 0 for long, while the chain is not
            small &= abs(chain) <= enough + program.tiny
        streak = program.do("select", small, calm + 1, 0)
        loop.updates |= {previous: size, calm: streak}
        patience = program.do("select", abs(total) > 0, 100 if irregular else 2, 3000)
        done = streak >= patience
        # A sum of zeros may have underflowed throughout.
        error += program.do("select", abs(total) > 0, 0, 1e20 * program.tiny)
    failed = ~(error < math.inf) | (taken > program.name("_MOST_TERMS"))
    error = program.do("select", failed, math.nan, error)
    loop.leave(done | failed)
    return error


def _product(lower: Lowering, fold: Fold) -> Estimate:
    if fold.low is -sp.oo:
        raise NotApplicable("a product from -oo has no numerical form")
    return _unless_empty(lower, fold, sp.S.One, _nonempty_product)


def _nonempty_product(lower: Lowering, fold: Fold) -> Estimate:
    program, first, last = lower.program, lower(fold.low).value, lower(fold.high).value
    with program.loop() as loop:
        inner = counting(lower, loop, fold, first, last)
        so_far, factor = carried(loop, lower(sp.S.One), program.number(0)), inner(fold.body)
        value, error = scaled(so_far, factor)
        error += program.tiny if factor.value.size > 1 else 0
        update(loop, so_far, value, error)
        if fold.high is sp.oo:
            change, previous = abs(inner(fold.body - 1).value), loop.carry(0.0)
            loop.updates[previous] = change
            failed = ~(error < math.inf) | (
                inner(fold.index).value - first > program.name("_MOST_TERMS")
            )
            error = program.do("select", failed, math.nan, error)
            settled = (change * change <= program.unit * (previous - change)) & (
                change <= program.unit
            )
            vanished = (abs(value) <= program.tiny) & (abs(factor.value) <= 1)
            loop.leave((settled & (inner(fold.index).value > first + 1)) | vanished | failed)
        else:
            loop.leave(~(inner(fold.index).value < last))
    value = loop.result(value)
    if factor.value.low >= 0:
        value.low, value.high = 0.0, 1.0 if factor.value.high <= 1 else math.inf
    return replace(estimate.unstable(value, loop.result(error)), fragile=True)


def _product_of(lower: Lowering, factor: Callable[[Any], sp.Expr], length: sp.Expr) -> Estimate:
    """The product of factor(i) for i = 1..length."""
    if length.is_Integer and length <= 8:
        return lower(sp.Mul(*map(factor, range(1, length + 1))))
    i = fresh_index(lower, factor(1), length)
    return _product(lower, Fold(factor(i), i, sp.S.One, length))


def _choose(
    lower: Lowering, n: sp.Expr, k: sp.Expr, factor: Callable[[Any, Any], sp.Expr]
) -> Estimate:
    """A binomial coefficient of whole numbers with n >= 0, from its shorter side."""
    if k == 0:
        return lower(sp.S.One)
    short = k if k.is_Integer else sp.Min(k, n - k, evaluate=False)
    return lower.choose(
        (lower(k).value < 0) | (lower(k).value > lower(n).value),
        lambda inner: inner(sp.S.Zero),
        lambda inner: _product_of(inner, lambda i: factor(n + 1 - i, i), short),
    )


def _binomial(lower: Lowering, expr: sp.binomial) -> Estimate:
    n, k = expr.args
    if not lower(k).whole:
        return lower(sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)))
    if lower(n).whole and lower.nonnegative(n):
        return _choose(lower, n, k, lambda a, b: a / b)
    return lower.choose(
        lower(k).value < 0,
        lambda inner: inner(sp.S.Zero),
        lambda inner: _product_of(inner, lambda i: (n + 1 - i) / i, k),
    )


def _rising(lower: Lowering, expr: sp.RisingFactorial) -> Estimate:
    a, k = expr.args
    if not lower(k).whole:
        return lower(sp.gamma(a + k) / sp.gamma(a))
    above = _product_of(lower, lambda i: a + i - 1, k)
    return above if lower.nonnegative(k) else above / _product_of(lower, lambda i: a - i, -k)


def _q_binomial(lower: Lowering, expr: nodes.QBinomial) -> Estimate:
    n, k, q = expr.args
    return _choose(lower, n, k, lambda a, b: (1 - q**a) / (1 - q**b))


def _kummer(lower: Lowering, expr: nodes.Kummer) -> Estimate:
    """Kummer's transformation keeps the argument positive, so that the terms do not alternate."""
    a, b, z = expr.args
    k, argument = fresh_index(lower, expr), lower(z)
    x, top = fresh_index(lower, expr, k), fresh_index(lower, expr, k, fresh_index(lower, expr, k))
    inner, turned = lower.inside(), argument.value < 0
    inner.known[x] = abs(argument)
    inner.known[top] = lower.choose(turned, lambda low: low(b - a), lambda low: low(a))
    rising = (sp.RisingFactorial(top, k) / sp.RisingFactorial(b, k)) * x**k / sp.factorial(k)
    below_zero = replace(argument, value=lower.program.do("min", argument.value, 0))
    return estimate.exp(below_zero) * _sum(inner, Fold(rising, k, sp.S.Zero, sp.oo))


RULES: dict[type, Callable[[Lowering, Any], Estimate]] = {
    sp.Sum: lambda lower, node: _sum(lower, _fold(lower, node)),
    sp.Product: lambda lower, node: _product(lower, _fold(lower, node)),
    sp.binomial: _binomial,
    sp.RisingFactorial: _rising,
    nodes.QBinomial: _q_binomial,
    nodes.QPochhammer: lambda lower, node: _product_of(
        lower, lambda i: 1 - node.args[0] * node.args[1] ** (i - 1), node.args[2]
    ),
    nodes.Kummer: _kummer,
}
