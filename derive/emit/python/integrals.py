"""Integrals, by the double-exponential rule on each piece where the integrand is smooth."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from operator import and_, or_
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.scoped import Integral
from derive.algebra.tree import piecewise, substitute
from derive.emit.python import estimate, hidden, loops, ratios, sums
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.errors import NotApplicable

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_BREAKS = (sp.Rel, sp.Abs, sp.Min, sp.Max, sp.sign, sp.floor, sp.ceiling, sp.Mod)
_MOST_BREAKS = 4


def integral(lower: Lowering, node: sp.Integral) -> Estimate:
    fold = Fold.of(lower, node)
    x, low, high = fold.index, fold.low, fold.high
    if low is sp.oo or high is -sp.oo:
        return -lower(Integral(fold.body, (x, high, low)))
    if breaks := [part for part in fold.body.atoms(*_BREAKS) if x in part.free_symbols]:
        if len(breaks) > _MOST_BREAKS:
            raise NotApplicable("its integrand has too many cases")
        innermost = min(breaks, key=lambda part: (len(part.atoms(*_BREAKS)), str(part)))
        return lower(_in_two(fold, innermost))
    if low is -sp.oo:
        turned = Integral(fold.at(-x), (x, 0 if high is sp.oo else -high, sp.oo))
        return lower(turned + (Integral(fold.body, (x, 0, sp.oo)) if high is sp.oo else 0))
    return _smooth(lower, fold)


def _in_two(fold: Fold, part: sp.Basic) -> sp.Expr:
    """The integrals on either side of the place where a part changes its form."""
    x, (first, *rest) = fold.index, part.args
    if isinstance(part, sp.Rel):
        gap, forms = first - rest[0], [part.func(side, 0) for side in (-1, 1)]
    elif isinstance(part, sp.Min | sp.Max):
        others = part.func(*rest)
        gap, forms = first - others, [first, others][:: 1 if part.func is sp.Min else -1]
    else:
        gap, forms = first, [-first, first] if part.func is sp.Abs else [-1, 1]
    slope = ratios.step(gap, x)
    if slope is None or isinstance(part, sp.floor | sp.ceiling | sp.Mod):
        raise NotApplicable("its integrand has jumps or corners at places that cannot be found")
    ends = [end for end in (fold.low, fold.high) if not end.is_infinite]
    place = -substitute(gap, {x: 0}) / slope if slope else sp.S.Zero
    if fold.low in ends:
        place = sp.Max(place, sp.Min(*ends) if len(ends) > 1 else fold.low, evaluate=False)
    if fold.high in ends:
        place = sp.Min(place, sp.Max(*ends) if len(ends) > 1 else fold.high, evaluate=False)
    below, above = (substitute(fold.body, {part: form}) for form in forms)

    def joined(left: sp.Expr, right: sp.Expr) -> sp.Expr:
        pieces = [(left, fold.low, place), (right, place, fold.high)]
        return sp.Add(*(_piece(body, x, a, b) for body, a, b in pieces))

    rise = slope * (fold.high - fold.low if len(ends) > 1 else 1)
    level = substitute(fold.body, {part: substitute(part, {x: 0})})
    return piecewise(
        [
            (joined(below, above), sp.Gt(rise, 0)),
            (joined(above, below), sp.Lt(rise, 0)),
            (_piece(level, x, fold.low, fold.high), sp.true),
        ]
    )


def _piece(body: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """An empty piece may lie where its body has no value."""
    whole = Integral(body, (x, low, high)) if body != 0 else sp.S.Zero
    if low.is_infinite or high.is_infinite:
        return whole
    return piecewise([(sp.S.Zero, sp.Eq(low, high, evaluate=False)), (whole, sp.true)])


def _contest(part: sp.Expr, others: tuple[sp.Expr, ...]) -> sp.Expr:
    """It peaks where the part comes up to the others, or they to it."""
    own, *rest = (sp.Abs(term, evaluate=False) for term in (part, *others))
    return own * sp.Add(*rest) / sp.Add(own, *rest) ** 2


def _smooth(lower: Lowering, fold: Fold) -> Estimate:
    """The step is halved until two sums agree, and roughly so for each part that could hide."""
    program, body = lower.program, fold.body
    size = [sp.Abs(body, evaluate=False)]
    size += [size[0] * _contest(part, others) for part, others in hidden.parts(body, fold.index)]
    with program.loop() as loop:
        inner, step = lower.inside(), loop.carry(0.125, 0.0, 1.0)
        reach = Estimate(
            program.do("floor", program.do("log", -2 * program.do("log", program.unit)) / step),
            whole=True,
        )
        h, most = loops.named(inner, Estimate(step), body), loops.named(inner, reach, body)
        k = loops.fresh_symbol(inner, body)
        u = sp.exp(sp.exp(k * h) - sp.exp(-k * h))
        slope = h * (sp.exp(k * h) + sp.exp(-k * h)) * u
        width = sp.S.One if fold.high is sp.oo else (fold.high - fold.low) / (1 + u)
        weight = slope * width / (1 if fold.high is sp.oo else 1 + u)
        found, *sizes = (
            sums.total(
                inner, Fold(replace(fold, body=f).at(fold.low + width * u) * weight, k, -most, most)
            )
            for f in [body, *size]
        )
        changes = []
        for x in [found, *sizes]:
            loop.updates[previous := loop.carry(math.inf)] = x.value
            changes.append(abs(x.value - previous))
        tests = [changes[0] <= program.unit * (10 * abs(found.value) + 4 * found.error)]
        tests += [change <= 1e-2 * abs(x.value) for change, x in zip(changes[1:], sizes)]
        agreed = reduce(and_, tests)
        # In floats, a part that is 0 at every node may only have underflowed there.
        unseen = reduce(or_, (abs(x.value) <= program.tiny for x in sizes)) & (program.unit > 1e-25)
        error = program.do("select", agreed & ~unseen, found.error, math.nan)
        loop.leave(agreed | (step < 1e-3))
        loop.updates[step] = step / 2
    return estimate.unstable(loop.result(found.value), loop.result(error))
