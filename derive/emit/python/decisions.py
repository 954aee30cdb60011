"""Comparisons and floors, where one rounding error would change the whole value.

Each comes down to the sign of a gap. A gap that is within its error is a tie, and ties are:

- "doubted" in floats, which leaves the point to mpmath.
- "settled" there. The gap is 0 if it is still within its error at the precision `_TIE`, for the
  arguments as they are or for the decimals that they print as: 0.1 + 0.2 is 0.3, a + (1 - a) is 1.
- "rounded" to 0 in code that has no finer arithmetic to turn to.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tree import absolute, rewrite
from derive.emit.python import estimate, loops
from derive.emit.python.estimate import Estimate
from derive.emit.python.program import COMPARISONS, Value
from derive.emit.python.stable import is_small

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_SAFETY = 4  # errors are only estimates
_SHORT = 10**7  # a fraction of smaller numbers is the only such one that rounds to its float


def test(lower: Lowering, condition: sp.Basic) -> Value:
    if isinstance(condition, sp.Rel):
        return lower.program.do(COMPARISONS[condition.rel_op], *_sides(lower, *condition.args))
    if isinstance(condition, sp.And | sp.Or):
        return _joined(lower, condition.func is sp.And, sorted(condition.args, key=_risk))
    if isinstance(condition, sp.Not):
        return ~test(lower, condition.args[0])
    if condition in (sp.true, sp.false):
        return lower.program.name(f"({bool(condition)})")
    return test(lower, condition.to_nnf(simplify=False))


def _risk(condition: sp.Basic) -> int:
    """How many of its parts may have no value."""
    powers = (x for x in condition.atoms(sp.Pow) if not (x.exp.is_Integer and x.exp > 0))
    return len({*powers, *condition.atoms(sp.Function, sp.Sum, sp.Product, nodes.Node)})


def is_total(condition: sp.Basic) -> bool:
    """Whether it can be evaluated even where it is not needed."""
    return not _risk(condition)


def _joined(lower: Lowering, every: bool, parts: Sequence[sp.Basic]) -> Value:
    """A part that may have no value is reached only if those before it leave the matter open."""
    count = max(1, sum(map(is_total, parts)))
    first = reduce(and_ if every else or_, (test(lower, part) for part in parts[:count]))
    if count == len(parts):
        return first

    def others() -> list[Value]:
        return [lower.program.do("select", _joined(lower.inside(), every, parts[count:]), 1, 0)]

    cases = [(first if every else ~first, others), (None, lambda: [float(not every)])]
    return lower.program.branch(cases)[0] > 0


def _doubt(lower: Lowering, where: Value) -> None:
    lower.options.add("settled")
    lower.program.doubt(where)


def _sides(lower: Lowering, left: sp.Expr, right: sp.Expr) -> tuple[Value, Value | float]:
    """Two numbers that compare as these do."""
    if left.is_infinite or right.is_infinite:
        if lower.ties == "doubted":  # it may only have overflowed
            _doubt(lower, ~(abs(lower(right if left.is_infinite else left).value) < math.inf))
        return lower(left).value, lower(right).value
    if lower(left).exact and lower(right).exact:
        return lower(left).value, lower(right).value
    return _sign(lower, left - right), 0


def _sign(lower: Lowering, gap: sp.Expr) -> Value:
    """A number of the same sign. Denominators are cleared, so that whole numbers stay exact."""
    constant, rest = gap.as_coeff_Add()
    weight, x = rest.as_coeff_Mul()
    root = -constant / weight if weight else sp.nan
    if root.is_Rational and max(abs(root.p), root.q) < _SHORT and lower(x).exact:
        return (lower(x).value - root.p / root.q) * (1 if weight > 0 else -1)
    do, found = lower.program.do, lower.program.number(1)
    for factor in sp.Mul.make_args(_as_fraction(gap)):
        base, power = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
        if base.is_Rational or isinstance(base, sp.exp):
            found *= int(sp.sign(base)) if base.is_Rational else 1
            continue
        side = _side(lower, base)
        if side.low > 1e-9:
            continue
        if not (found.op == "number" and power == 1):
            side = do("select", side > 0, 1, do("select", side < 0, -1, side))
        found = do("mul" if power > 0 else "div", found, side if power % 2 else abs(side))
    return found


def _as_fraction(expr: sp.Expr) -> sp.Expr:
    def cleared(node: sp.Basic) -> sp.Expr:
        top, bottom = sp.fraction(_as_fraction(node.args[0]))
        return absolute(top) / absolute(bottom)

    plain = is_small(expr) and not expr.has(sp.Piecewise, sp.Sum, sp.Product, sp.Integral)
    return sp.together(rewrite(expr, sp.Abs, cleared)) if plain else expr


def _side(lower: Lowering, gap: sp.Expr) -> Value:
    program, typed = lower.program, _as_typed(lower, gap)
    if lower(gap).exact:
        return lower(gap).value
    if lower.ties != "settled":
        return _in_floats(lower, typed(gap), typed is not lower)
    ties = []
    for reading in [lower] if typed is lower else [lower, typed]:
        margin = _margin(replace(reading(gap), fragile=False), program.unit)  # nothing underflows
        ties.append(abs(reading(gap).value) - margin <= 0)
        coarse = program.do("max", program.unit, margin) > program.name("_TIE")
        _doubt(lower, ties[-1] & (margin > 0) & coarse)
    return program.do("select", reduce(or_, ties), 0, lower(gap).value)


def _in_floats(lower: Lowering, gap: Estimate, typed: bool) -> Value:
    program = lower.program
    clearance = abs(gap.value) - _margin(gap, program.number(2.0**-53) if typed else program.unit)
    if lower.ties == "rounded":
        return program.do("select", clearance < 0, 0, gap.value)
    _doubt(lower, ~(clearance >= 0))
    return gap.value


def _margin(x: Estimate, unit: Value) -> Value:
    """How far it may be from the truth. A whole number that is nearly right is right."""
    margin = _SAFETY * unit * x.guarded().error
    return x.program.do("select", margin < 0.5, 0, margin) if x.whole else margin


def _as_typed(lower: Lowering, expr: sp.Expr) -> Lowering:
    """With the real arguments as the decimals that they print as, which are a rounding away."""
    typed = {}
    for symbol in sorted(expr.free_symbols, key=str):
        if (x := lower(symbol)).exact and not x.whole and x.value.op == "name":
            value = lower.program.do("typed", x.value) if lower.ties == "settled" else x.value
            typed[symbol] = estimate.static(value, 1)
    return lower.restarted(typed) if typed else lower


def _divided(lower: Lowering, x: sp.Expr) -> tuple[Value, Value]:
    """The floor, and a number that is 0 if x is whole."""
    program, do = lower.program, lower.program.do
    top, bottom = sp.fraction(_as_fraction(x))
    reading = lower if lower.ties == "settled" or lower(x).exact else _as_typed(lower, x)
    above, below = reading(top), reading(bottom)
    found = above / below
    whole = do("floor", found.value)
    if found.exact and not found.whole:
        return whole, found.value - whole
    if above.whole and below.whole:  # one division of exact numbers cannot pass a whole number
        size = abs(above.value) + above.error + below.error
        _doubt(lower, ~(_SAFETY * program.unit * size < 1))
        return whole, found.value - whole
    nearest = do("floor", found.value + 0.5)
    if lower.ties != "settled":
        left = estimate.unstable(found.value - nearest, found.guarded().error)
        side = _in_floats(lower, left, reading is not lower)
    else:
        _doubt(lower, _margin(found, program.unit) > 0.25)
        inner = lower.inside()
        side = _sign(inner, x - loops.named(inner, Estimate(nearest, whole=True), x))
    value = nearest - do("select", side < 0, 1, 0)
    value.low, value.high = whole.low, whole.high + 1
    return value, side


def floor(lower: Lowering, x: sp.Expr) -> Estimate:
    return Estimate(_divided(lower, x)[0], whole=True)


def modulo(lower: Lowering, expr: sp.Mod) -> Estimate:
    a, b = expr.args
    times, left = _divided(lower, a / b)
    found = lower(a) - lower(b) * Estimate(times, whole=True)
    if not found.whole:
        none = lower.program.do("eq", left, 0)
        return lower.choose(none, lambda inner: inner(sp.S.Zero), lambda _: found)
    if lower(b).value.low > 0:
        found.value.low, found.value.high = 0.0, lower(b).value.high - 1
    return Estimate(found.value, whole=True)
