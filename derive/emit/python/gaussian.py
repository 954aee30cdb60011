"""Infinite sums whose terms are exp(quadratic): only the terms near the peak, or an integral."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.emit.python import estimate, loops
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.emit.python.program import Value
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

# Below this curvature and this slope, 8 Euler-Maclaurin corrections reach the precision of floats.
_CURVATURE, _SLOPE, _CORRECTIONS = 0.02, 0.5, 8


def total(
    lower: Lowering, fold: Fold, finite: Callable[[Lowering, Fold], Estimate]
) -> Estimate | None:
    """The sum from `fold.low` up, if its terms are constant * exp(-a k^2 - b k - c) with a >= 0."""
    lower, k, program = lower.inside(), fold.index, lower.program
    constant, varying = fold.body.as_independent(k, as_Add=False)
    exponent = _exponent(lower, varying, k)
    polynomial = None if exponent is None else exponent.as_poly(k)
    if exponent is None or polynomial is None or polynomial.degree() != 2:
        return None
    edge, curvature = fold.low - sp.S.Half, -polynomial.LC()
    if not lower.nonnegative(curvature):
        return None
    slope = tidy(-polynomial.diff(k).as_expr().xreplace({k: edge}), lower.space)
    a, s, do = lower(curvature).value, lower(slope).value, program.do

    def near_the_peak(inner: Lowering) -> Estimate:
        depth, flat = 6 - do("log", program.unit), do("max", a, program.tiny)
        peak = inner(edge).value + do("max", -s, 0) / (2 * flat)
        reach = do("min", do("sqrt", depth / flat), depth / do("max", s, program.tiny))
        short = reach <= program.name("_MOST_TERMS")
        first = do("max", inner(fold.low).value, do("floor", peak - reach))
        last = do("select", short, do("floor", peak + reach) + 1, first)
        ends = [loops.named(inner, Estimate(end, whole=True), fold.body) for end in (first, last)]
        first.low = inner(fold.low).value.low
        found = finite(inner, Fold(varying, k, *ends))
        return replace(found, absolute=do("select", short, found.absolute or 0, math.nan))

    def by_integral(inner: Lowering) -> Estimate:
        top = tidy(exponent.xreplace({k: edge - slope / (2 * curvature)}), inner.space)
        at_edge = estimate.exp(inner(substitute(exponent, {k: edge})))
        return _euler_maclaurin(inner, curvature, slope, at_edge, top)

    wide = (a < _CURVATURE) & (s < _SLOPE) & (program.unit > 1e-20)
    return lower(constant) * lower.choose(wide, by_integral, near_the_peak)


def _exponent(lower: Lowering, term: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    parts = []
    for factor in sp.Mul.make_args(term):
        base, power = factor.as_base_exp()
        if not is_power(factor) or base.has(k) or not lower.nonnegative(base):
            return None
        if base is not sp.E:
            power *= loops.named(lower, lower.logarithm(base), term)
        parts.append(power)
    return sp.Add(*parts)


def _euler_maclaurin(
    lower: Lowering, curvature: sp.Expr, slope: sp.Expr, at_edge: Estimate, top: sp.Expr
) -> Estimate:
    """The integral from half a step before the first term, and the midpoint rule's corrections."""
    a, s = lower(curvature).value, lower(slope).value
    z, half_width = slope / (2 * sp.sqrt(curvature)), sp.sqrt(sp.pi / curvature) / 2
    derivatives: list[Value] = [lower.program.one, -s]  # of a term at the edge, over that term
    for n in range(1, 2 * _CORRECTIONS - 1):
        derivatives.append(-s * derivatives[n] - 2 * n * a * derivatives[n - 1])
    correction = lower.program.number(0)
    for n in range(2 * _CORRECTIONS, 0, -2):
        correction -= float(sp.bernoulli(n, sp.S.Half) / sp.factorial(n)) * derivatives[n - 1]

    def far_tail(inner: Lowering) -> Estimate:
        """erfc by its asymptotic series, where erfc itself is about to underflow."""
        r, series = inner(2 * curvature / slope**2).value, inner.program.one
        for n in range(23, 0, -2):
            series = 1 - n * r * series
        return estimate.static(series, 5) * at_edge / inner(slope)

    def near(inner: Lowering) -> Estimate:
        return inner(half_width * sp.erfc(z, evaluate=False) * sp.exp(top))

    area = lower.choose((s > 0) & (s * s > 400 * a), far_tail, near)
    return area + at_edge * estimate.unstable(correction, 10 * (abs(correction) + 1))
