"""Forms that do not cancel, chosen by pattern."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from operator import mul
from typing import TYPE_CHECKING

import sympy as sp
from flint import fmpq_mpoly

from derive.algebra.field import Field, generators, to_rational
from derive.algebra.tidy import tidy
from derive.emit.python import estimate
from derive.emit.python.estimate import Estimate

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_SMALL = 60  # nodes in an expression that is worth any algebra
_EFFORT = 60  # polynomials examined in the search for a positive form


def is_small(expr: sp.Basic, most: int = _SMALL) -> bool:
    stack = [expr]
    for _ in range(most):
        if not stack:
            return True
        stack.extend(stack.pop().args)
    return False


def is_power(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.exp) or (expr.is_Pow and not expr.exp.is_Rational)


def difference(lower: Lowering, expr: sp.Add, plain: Estimate) -> Estimate | None:
    """A better form for a sum that may cancel."""
    if not is_small(expr):
        return None
    if len(expr.args) == 2:
        a, b = sorted(expr.args, key=lambda term: term.could_extract_minus_sign())
        if (found := _gap(lower, a, -b)) is not None:
            return found
    return _complements(lower, expr) or conjugate(lower, expr) or _positive_basis(lower, expr)


def _complements(lower: Lowering, expr: sp.Add) -> Estimate | None:
    """2 - a - b + c as (1 - a) + (1 - b) + c."""
    constant, terms = expr.as_coeff_add()
    if len(terms) < 2:
        return None
    parts = []
    for term in terms:
        weight, w = term.as_coeff_Mul()
        if lower(w).value.low < 0 or (weight < 0 and lower(w).value.high > 1):
            return None
        constant += min(weight, 0)
        parts.append(lower(term) if weight > 0 else lower(-weight) * lower(1 - w))
    return estimate.add([*parts, lower(constant)]) if constant >= 0 else None


def _gap(lower: Lowering, a: sp.Expr, b: sp.Expr) -> Estimate | None:
    """a - b for two powers, or for a power and 1, through expm1."""
    if a == 1 or b == 1:
        powers = sp.Mul.make_args(b if a == 1 else a)
        logarithms = [lower.exponent(power) if is_power(power) else None for power in powers]
        if None in logarithms:
            return None
        less = estimate.expm1(estimate.add([x for x in logarithms if x is not None]))
        return -less if a == 1 else less
    if not (a.is_Pow and b.is_Pow and a.exp == b.exp and is_power(a)):
        return None
    if not all(map(lower.nonnegative, (a.base, b.base, a.exp))):
        return None
    do, tiny = lower.program.do, lower.program.tiny
    top, step = lower(sp.Max(a.base, b.base, evaluate=False)), lower(a.base - b.base)
    share = -(abs(step.value) / do("max", top.value, tiny))
    share.low = -1.0
    logarithm = estimate.static(do("log1p0", share), 4)
    if step.absolute or not top.exact:
        error = step.error + top.error * -share
        logarithm = estimate.unstable(
            logarithm.value, error / (top.value * (share + (1 + 1e-9)) + tiny)
        )
    power = estimate.exp(lower(a.exp) * estimate.log(top, finite=True))
    turned = Estimate(do("select", step.value < 0, 1, -1), whole=True)
    return turned * estimate.expm1(lower(a.exp) * logarithm) * power


def _positive_basis(lower: Lowering, expr: sp.Add) -> Estimate | None:
    """A polynomial in quantities w of [0, 1], as terms of one sign in w and 1 - w."""
    if not lower.space.ranges or any(lower(g).value.low < 0 for g in generators(expr)):
        return None
    field = Field([expr])
    fraction = field(expr)
    if fraction.bottom or not fraction:
        return None
    ends = [lower(part).value.high for part in field.symbols]
    units = [i for i, high in enumerate(ends) if high <= 1]
    units.sort(key=lambda i: not is_power(field.symbols[i]))
    effort = iter(range(_EFFORT))

    def signed(polynomial: fmpq_mpoly) -> Estimate | None:
        signs = {coefficient > 0 for coefficient in polynomial.coeffs()}
        if len(signs) == 1:
            return lower(field.to_sympy(polynomial))
        if next(effort, None) is None:
            return None
        content, factors = polynomial.factor()
        if len(factors) > 1 or factors[0][1] > 1:
            parts = [signed(factor) for factor, _ in factors]
            if None in parts:
                return None
            powers = [part ** int(k) for part, (_, k) in zip(parts, factors) if part]
            return reduce(mul, powers, lower(to_rational(content)))
        position = next((i for i in units if polynomial.degrees()[i] > 0), None)
        return None if position is None else mixture(polynomial, position)

    def mixture(polynomial: fmpq_mpoly, position: int) -> Estimate | None:
        w, powers = field.symbols[position], field.coefficients(polynomial, position)
        if expr in (1 - w, w - 1):
            return None
        top, terms = len(powers) - 1, list[Estimate]()
        for i in range(top + 1):
            weight = sum(
                (powers[k] * math.comb(top - k, i - k) for k in range(i + 1)), field.zero.top
            )
            if weight:
                if (term := signed(weight)) is None:
                    return None
                term = term * lower(w) ** i if i else term
                terms.append(term * lower(1 - w) ** (top - i) if i < top else term)
        like = all(t.value.low >= 0 for t in terms) or all(t.value.high <= 0 for t in terms)
        return estimate.add(terms) if like else None

    if not _may_keep_its_sign(fraction.top, units):
        return None
    found = signed(fraction.top)
    if found is not None and 1 in expr.args and len(expr.args) == 2:
        found.value.high = min(found.value.high, 1.0)
    return found


def _may_keep_its_sign(polynomial: fmpq_mpoly, units: list[int]) -> bool:
    """A quick look at some corners."""
    count = len(polynomial.degrees())
    corners = [[1] * count, *([int(i != j) for i in range(count)] for j in units)]
    corners += [[int(i == j or i not in units) for i in range(count)] for j in [*units, -1]]
    return len({value > 0 for corner in corners if (value := polynomial(*corner))}) < 2


def conjugate(lower: Lowering, expr: sp.Expr) -> Estimate | None:
    """For a factor a + b sqrt(r): itself where the signs agree, else (a^2 - b^2 r)/(a - b sqrt(r)).

    The new numerator is cancelled against the other factors, which removes their singularities.
    """
    for factor in sp.Mul.make_args(expr):
        terms = factor.args if factor.is_Add else ()
        roots = [f for t in terms for f in sp.Mul.make_args(t) if f.is_Pow and f.exp == sp.S.Half]
        if len(set(roots)) == 1 and is_small(expr, 3 * _SMALL):
            break
    else:
        return None
    root = roots[0]
    a = sp.Add(*(term for term in terms if root not in sp.Mul.make_args(term)))
    b = sp.Add(*(term / root for term in terms if root in sp.Mul.make_args(term)))
    others = sp.Mul(*(f for f in sp.Mul.make_args(expr) if f is not factor))
    if a == 0 or a.has(root) or b.has(root):
        return None
    first, second = lower(a), lower(b) * lower(root)
    if (first + second).stable:
        return None
    lower.options.add("careful")
    if lower.style != "careful":
        return None
    size = abs(first) + abs(second)
    size = replace(size, value=lower.program.do("select", first.value < 0, -size.value, size.value))
    above = tidy(others * (a**2 - b**2 * root.base), lower.space)
    return lower.choose(
        (first * lower(b)).value > 0,
        lambda inner: inner(others) * size,
        lambda inner: inner(above) / _opposed(first, lower(b), size),
    )


def _opposed(a: Estimate, b: Estimate, size: Estimate) -> Estimate:
    """a - b sqrt(r) has the sign of -b, even where a is 0."""
    magnitude = abs(size.value)
    return replace(size, value=a.program.do("select", b.value > 0, -magnitude, magnitude))
