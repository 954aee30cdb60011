"""Raising the precision until enough digits are right."""

import sympy as sp
from flint import arb, ctx

from derive.algebra.evaluate.rules import evaluate
from derive.algebra.evaluate.values import WORK, Imprecise, NoValue, Point, Value, Work, is_infinite

_MOST_BITS = 1 << 16
_RETRIES = 3  # when the precision was too low to get any ball at all
_EXACT_BITS = 30_000  # longer fractions cost more than they are worth
_ZERO_BITS = 2000  # a ball around zero is narrowed to about this many bits beyond those asked for


def enclose(expr: sp.Basic, point: Point, digits: int = 20) -> Value:
    """The value, exact or to so many digits. Where they cannot be had, the narrowest ball found."""
    wanted = int(3.33 * digits) + 5
    precision, failures = wanted + 25, 0
    best: arb | None = None
    while precision <= max(_MOST_BITS, 4 * wanted) and failures <= _RETRIES:
        try:
            with ctx.workprec(precision):
                value = evaluate(
                    expr, {WORK: Work(exact_bits=max(_EXACT_BITS, 8 * precision)), **point}
                )
        except Imprecise:
            value = arb.nan()
        if is_infinite(value):
            return value.mid()
        if not isinstance(value, arb) or value.is_exact():
            return value
        if not value.is_finite():
            precision, failures = 4 * precision, failures + 1
            continue
        if value.rel_accuracy_bits() >= wanted:
            return value
        if best is not None and not value.rad() < best.rad() / 1000:
            return value if value.rad() < best.rad() else best
        best, size = value, _bits(value.rad())
        if value.contains(0) and size < -wanted - _ZERO_BITS:
            return value
        lost = wanted + size if value.contains(0) else wanted - value.rel_accuracy_bits()
        precision += lost + 64 if lost > precision or not value.contains(0) else 2 * precision
    if best is None:
        raise NoValue("the value could not be bounded")
    return best


def _bits(radius: arb) -> int:
    mantissa, exponent = radius.man_exp()
    return int(mantissa.bit_length() + exponent)
