"""Sums as loops.

Factors with a term ratio are carried from one index to the next, and so are inner sums and
products that gain one term each time. An infinite sum stops on the size of its tail.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, and_
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import Sign
from derive.algebra.tree import outermost, piecewise, substitute, unfold
from derive.emit.python import calls, estimate, gaussian, hidden, loops, powers, ratios
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.emit.python.program import Loop, Value
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_IRREGULAR = (sp.Piecewise, sp.Mod, sp.floor, sp.ceiling, sp.Min, sp.Max, nodes.At)
_LONG = 2000  # terms, after which a series is extrapolated or checked for being hopeless
_HASTY = 20_000  # terms that are worth adding if a quicker route follows


@dataclass(frozen=True)
class _Term:
    """A term as constant * chain * rest, where the chain has a ratio.

    Products that reach to the last index follow Horner's rule: at each index, the sum so far is
    multiplied by the gain.
    """

    constant: sp.Expr
    chain: sp.Expr
    ratio: sp.Expr
    rest: sp.Expr
    gain: sp.Expr


@dataclass(frozen=True)
class _Watch:
    """What the parts of a series' term say about later terms."""

    calm: Value  # none of them will matter
    plain: list[Value]  # that none is growing unseen, so the series may be extrapolated
    largest: list[Value]  # the size that each has reached


def total(lower: Lowering, fold: Fold) -> Estimate:
    if fold.low is -sp.oo:
        turn = sp.S.NegativeOne if fold.high is sp.oo else fold.high
        left = total(lower, Fold(fold.at(-fold.index), fold.index, -turn, sp.oo))
        return left + total(lower, replace(fold, low=sp.S.Zero)) if fold.high is sp.oo else left
    if fold.high is sp.oo and (found := gaussian.total(lower, fold, _nonempty)) is not None:
        return found
    return loops.unless_empty(lower, fold, sp.S.Zero, _nonempty)


def _split(lower: Lowering, fold: Fold) -> _Term:
    k, before_last = fold.index, fold.within(lower, 1)
    constant, gains, linked, rest = [], [], {}, []
    for factor in sp.Mul.make_args(fold.body):
        if k not in factor.free_symbols:
            constant.append(factor)
        elif (change := ratios.ratio(before_last, factor, k)) is not None:
            linked[factor] = change
        elif (trailing := _trailing(lower, factor, fold)) is not None:
            gains.append(trailing[0])
            constant.append(trailing[1])
        else:
            rest.append(factor)
    if fold.high is not sp.oo and not any(factor.has(*ratios.PRODUCTS) for factor in linked):
        rest, linked = [*rest, *linked], {}  # powers alone are more accurate when taken afresh
    for factor in [factor for factor in linked if _may_divide_by_zero(lower, factor, k)]:
        lower.options.add("careful")
        if lower.style == "careful":
            rest.append(factor)
            del linked[factor]
    change = sp.powsimp(sp.Mul(*linked.values()), combine="exp")
    gain = piecewise([(sp.Mul(*gains), sp.Gt(k, fold.low, evaluate=False)), (1, sp.true)])
    return _Term(
        sp.Mul(*constant), sp.Mul(*linked), change, sp.Mul(*rest), gain if gains else sp.S.One
    )


def _may_divide_by_zero(lower: Lowering, factor: sp.Expr, k: sp.Symbol) -> bool:
    """Whether it is a falling power of what may be 0."""
    if not factor.is_Pow or not is_power(factor):
        return False
    base, change = lower(factor.base).value, lower(ratios.step(factor.exp, k)).value
    return base.low <= 0 <= base.high and change.low < 0


def _trailing(lower: Lowering, factor: sp.Expr, fold: Fold) -> tuple[sp.Expr, sp.Expr] | None:
    """For a product that loses its first factor with each index: the gain, and what never goes."""
    base, power = factor.as_base_exp()
    node, other = (base, power) if isinstance(base, sp.Product) else (power, base)
    if fold.high is sp.oo or fold.index in other.free_symbols:
        return None
    if not (isinstance(power, sp.Sum) or (isinstance(base, sp.Product) and power.is_Integer)):
        return None
    (body, j, low, high), k = unfold(node), fold.index
    if k in body.free_symbols - {j} or high.has(k) or ratios.step(low, k) != 1:
        return None
    if not lower.proves(high + 1 - low.xreplace({k: fold.high}), Sign.NONNEGATIVE):
        return None
    gain = factor.xreplace({node: substitute(body, {j: low - 1})})
    return gain, substitute(factor, {k: fold.high})


def _running(lower: Lowering, fold: Fold, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The inner sums and products that gain one term with each index, and that term."""
    k, found, inner = fold.index, {}, fold.within(lower)
    for node in outermost(expr, (sp.Sum, sp.Product, sp.Piecewise)):
        if not node.is_Piecewise:
            body, j, low, high = unfold(node)
            grows = (
                k not in body.free_symbols - {j} and not low.has(k) and ratios.step(high, k) == 1
            )
            if grows and inner.proves(high + 1 - low, Sign.NONNEGATIVE):
                found[node] = substitute(body, {j: high + 1})
    return found


def _nonempty(lower: Lowering, fold: Fold) -> Estimate:
    program, k, term = lower.program, fold.index, _split(lower, fold)
    first, last, infinite = *fold.ends(lower), fold.high is sp.oo
    running = _running(lower, fold, term.rest)
    # The constant joins the first term, where it may keep the terms within the range of floats.
    inside, outside = (term.constant, sp.S.One) if term.chain != 1 else (sp.S.One, term.constant)
    starts = [
        lower(substitute(x, {k: fold.low})).guarded() for x in [inside * term.chain, *running]
    ]
    errors = [start.error for start in starts]
    ends_early = not infinite and term.rest == 1 and term.gain == 1
    bound = ratios.ceiling(fold.within(lower, 1), term.ratio, k) if ends_early else None
    recurrences = powers.find(lower, fold, term.ratio, sp.S.One if bound is None else bound)
    # What the ratio shares at all indices is computed once, if it cannot divide by 0 needlessly.
    fixed = term.ratio.as_independent(k, as_Add=False)[0]
    fixed = fixed if all(map(_is_defined, sp.Mul.make_args(fixed))) or infinite else sp.S.One
    scale, drift = lower(fixed).value, powers.drift([lower(fixed), *recurrences.starts.values()])
    may_crawl = infinite and not _ratio_vanishes(term.ratio, k)
    extrapolates = may_crawl and lower.style == "extrapolated"
    history = program.do("table", program.lifted(0)) if extrapolates else None
    with program.loop() as loop:
        inner = loops.counting(lower, loop, fold, first, last)
        chain, *variables = (
            loops.carried(loop, x.value, error) for x, error in zip(starts, errors)
        )
        inner.known.update({node: replace(x, fragile=True) for node, x in zip(running, variables)})
        added = inner(term.rest)
        if term.chain != 1:
            added = replace(chain, fragile=True) * added
        value, error = _accumulate(loop, added, None if term.gain == 1 else inner(term.gain))
        if not infinite:
            loop.leave(inner(k).value >= last)
        recurrences.begin(inner, loop)
        ratio = _times(scale, inner(term.ratio / fixed))
        loops.update(loop, chain, *loops.scaled(chain, ratio, drift))
        for (node, following), variable in zip(running.items(), variables):
            if isinstance(node, sp.Product):
                loops.update(loop, variable, *loops.scaled(variable, inner(following)))
            else:
                longer = variable + inner(following)
                loops.update(loop, variable, longer.value, longer.error)
        if infinite:
            taken = inner(k).value - first
            watch = _watch(inner, loop, fold, term, added.value, ratio.value, value)
            done = _has_converged(
                inner, loop, term, ratio.value, chain.value, added.value, value, watch.calm
            )
            if history and watch.plain:
                trusted = reduce(and_, watch.plain) | (taken < _LONG)
                error = program.do("select", trusted, error, math.nan)
            if lower.haste:
                tired = _work(taken, term.rest) > program.name("_PATIENCE") * (_HASTY / lower.haste)
                error = program.do("select", tired, math.nan, error)
            if may_crawl:
                lower.options.add("extrapolated")
                error = _leave_series(loop, done, added.value, error, taken, history)
            else:
                error = program.do("select", taken > program.name("_MOST_TERMS"), math.nan, error)
                loop.leave(done | ~(error < math.inf))
        elif bound is not None:
            small = _has_ended(inner, loop, chain, value, scale, bound / fixed)
            loop.leave(small | ~(error < math.inf))
        recurrences.advance(lower, inner, loop, fold)
    value, error = loop.result(value), loop.result(error)
    if added.whole and added.exact and term.gain == 1 and not infinite:
        found = Estimate(value, whole=True)
    elif history:
        found = calls.extrapolated(lower, history, _LONG, value, error)
    else:
        if infinite and term.rest != 1:  # in floats, a sum of zeros may have underflowed throughout
            vanished = (abs(value) <= 0) & (abs(loop.result(chain.value)) > 0)
            error += program.do("select", vanished & (program.unit > 1e-25), 1, 0)
        for seen in watch.largest if infinite else ():  # and so may a part that is yet to grow
            program.doubt((loop.result(seen) <= program.tiny) & (program.unit > 1e-25))
        found = replace(estimate.unstable(value, error, 2), fragile=True)
    if added.value.low >= 0 and term.gain == 1:
        found.value.low = 0.0
    return found * lower(outside)


def _work(taken: Value, term: sp.Expr) -> Value:
    """About how many terms have been added, with those of inner sums."""

    def depth(expr: sp.Expr) -> int:
        return max((1 + depth(unfold(node)[0]) for node in outermost(expr, sp.Sum)), default=0)

    work = taken
    for level in range(depth(term)):
        work *= taken / (level + 2)
    return work


def _ratio_vanishes(ratio: sp.Expr, k: sp.Symbol) -> bool:
    """Whether the terms fall like those of the exponential series."""
    above, below = (part.as_poly(k) for part in sp.fraction(ratio))
    return above is not None and below is not None and above.degree() < below.degree()


def _is_defined(factor: sp.Expr) -> bool:
    return not (factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _times(scale: Value, varying: Estimate) -> Estimate:
    """A ratio that underflows ends the sum, so it needs no guard."""
    absolute = varying.absolute and varying.absolute * abs(scale)
    return Estimate(scale * varying.value, varying.relative + 1, absolute, math.inf)


def _accumulate(loop: Loop, added: Estimate, gain: Estimate | None) -> tuple[Value, Value]:
    """The sum and its error with this term. What each addition loses goes into the next."""
    so_far, lost = loops.carried(loop, 0.0, 0.0), loop.carry(0.0)
    if gain is not None:
        value, error = loops.scaled(so_far, gain)
        value += added.value
        error += abs(value)
    elif added.whole and added.exact:
        value, error = so_far.value + added.value, so_far.error
    else:
        corrected = added.value - lost
        value, error = so_far.value + corrected, so_far.error
        loop.updates[lost] = (value - so_far.value) - corrected
    loops.update(loop, so_far, value, error := error + added.error)
    return value, error


def _has_ended(
    lower: Lowering, loop: Loop, chain: Estimate, value: Value, scale: Value, bound: sp.Expr
) -> Value:
    """Whether the rest of a finite sum is negligible, if no later ratio exceeds scale * bound."""
    program, size = lower.program, abs(loop.updates[chain.value])
    enough = program.unit * abs(value)

    def tail() -> list[Value]:
        assert chain.absolute is not None
        slack = 1 - abs(scale * lower.inside()(bound).value)
        # In mpmath nothing underflows, so a term of 0 with next to no error ends the chain.
        zero = (program.unit < 1e-25) & (loop.updates[chain.absolute] <= 1e100 * program.tiny)
        otherwise = program.do("select", zero, 0, -1)
        return [program.do("select", slack > 0, enough * slack, otherwise)]

    (room,) = program.branch([(size <= enough, tail), (None, lambda: [-1.0])])
    return size <= room


def _before(loop: Loop, x: Value) -> Value:
    """What it was at the last index."""
    carried = (old for old, new in loop.updates.items() if new is x and loop.starts[old].high == 0)
    loop.updates[previous := next(carried, None) or loop.carry(0.0)] = x
    return previous


def _fades(loop: Loop, size: Value, value: Value) -> Value:
    """Whether a geometric tail of it would be negligible."""
    program, fall = loop.program, _before(loop, size) - size
    small = size * (size / (abs(value) + program.tiny)) <= program.unit * fall
    return small & (size <= program.unit * abs(value))


def _watch(
    lower: Lowering, loop: Loop, fold: Fold, term: _Term, added: Value, ratio: Value, value: Value
) -> _Watch:
    program, k, do = lower.program, fold.index, lower.program.do
    turns = hidden.turns(sp.Tuple(term.rest, term.ratio), k)
    products = (lower(a).value * lower(b).value for a, b in turns)
    past = [product >= 0 for product in products if product.low < 0]
    if _ratio_vanishes(term.ratio, k):  # until it falls below 1 for good, the peak is to come
        past.append((abs(ratio) <= _before(loop, abs(ratio))) & (abs(ratio) < 1))

    def lesser(a: Value, b: Value) -> Value:
        return do("min", a, b) / do("max", do("max", a, b), program.tiny)

    for sides in hidden.races(term.rest, k):
        share = lesser(*(abs(lower(side).value) for side in sides))
        past.append(share <= _before(loop, share))
    calm, plain, largest = list(past), list(past), []
    for part, others in hidden.parts(term.rest, k):
        own, rest = abs(lower(part).value), reduce(add, (abs(lower(x).value) for x in others))
        size, share = abs(added) * (own / do("max", own + rest, program.tiny)), lesser(own, rest)
        falls = size <= _before(loop, size)
        # A sum changes its course when its lesser side overtakes the other.
        gains = (share - _before(loop, share)) * lower(k - fold.low).value > 2 * share
        calm.append(falls & ~gains & _fades(loop, size, value))
        plain.append(~gains & (falls | (size > 1e-15 * abs(added))))
        largest.append(do("max", so_far := loop.carry(0.0), own))
        loop.updates[so_far] = largest[-1]
    true = program.name("(True)")
    return _Watch(reduce(and_, calm, true), plain, largest)


def _has_converged(
    lower: Lowering,
    loop: Loop,
    term: _Term,
    ratio: Value,
    chain: Value,
    added: Value,
    value: Value,
    calm: Value,
) -> Value:
    """Whether a geometric tail would be negligible."""
    program, size = loop.program, abs(added)
    enough, slack = program.unit * abs(value), 1 - abs(ratio)
    if term.rest == 1:
        return calm & (slack > 0) & (size <= enough * slack)
    small, so_far = calm & _fades(loop, size, value), loop.carry(0.0)
    irregular = term.rest.has(*_IRREGULAR)
    if irregular and term.chain != 1:  # terms may be 0 for long, while the chain is not
        small &= (slack >= 0) & (abs(chain) <= enough + 1e-310)
    elif term.chain != 1:
        small &= (slack >= 0) | (size > 0)
    streak = program.do("select", small, so_far + 1, 0)
    loop.updates[so_far] = streak
    patience = (100, _LONG - 100) if irregular else (2, 12)
    period = sp.Mul(*(node.args[1] for node in outermost(term.rest, sp.Mod)))
    if period != 1 and period.free_symbols <= lower.known.keys():
        streak -= abs(lower(period).value)
    return streak >= program.do("select", abs(value) > 0, *patience)


def _leave_series(
    loop: Loop, done: Value, added: Value, error: Value, taken: Value, history: Value | None
) -> Value:
    """Gives the error, which is NaN on giving up."""
    program, size, most = loop.program, abs(added), loop.program.name("_MOST_TERMS")
    if history:
        program.do("append", history, taken + 1, added)
        loop.leave(done | (taken >= _LONG))
        return error
    previous, crawled = loop.carry(0.0), loop.carry(0.0)

    def checked() -> list[Value]:
        """Hopeless, if for half of the way the terms have changed too slowly to end in time."""
        streak = program.do("select", abs(previous - size) * most < 20 * size, crawled + 1, 0)
        hopeless = (2 * streak > taken) | (taken > most)
        return [program.do("select", hopeless, math.nan, error), streak]

    error, streak = program.branch([(taken > _LONG, checked), (None, lambda: [error, 0.0])])
    loop.updates |= {previous: size, crawled: streak}
    loop.leave(done | ~(error < math.inf))
    return error
