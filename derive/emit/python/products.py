"""Products as loops, and the special functions that are products or series."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra import nodes
from derive.emit.python import estimate, loops, sums
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.emit.python.program import Loop, Value
from derive.errors import NotApplicable

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering


def product(lower: Lowering, fold: Fold) -> Estimate:
    if fold.low is -sp.oo:
        raise NotApplicable("a product from -oo has no numerical form")
    return loops.unless_empty(
        lower, fold, sp.S.One, _nonempty if fold.high is not sp.oo else _endless
    )


def _nonempty(lower: Lowering, fold: Fold) -> Estimate:
    program, first, last = lower.program, *fold.ends(lower)
    with program.loop() as loop:
        inner = loops.counting(lower, loop, fold, first, last)
        factor = inner(fold.body)
        value, error = _multiplied(loop, factor)
        loop.leave(inner(fold.index).value >= last)
    value = loop.result(value)
    if factor.value.low >= 0:
        value.low, value.high = 0.0, 1.0 if factor.value.high <= 1 else math.inf
    return replace(estimate.unstable(value, loop.result(error)), fragile=True)


def _multiplied(loop: Loop, factor: Estimate) -> tuple[Value, Value]:
    so_far = loops.carried(loop, 1.0, 0.0)
    value, error = loops.scaled(so_far, factor)
    error += loop.program.tiny if factor.value.size > 1 else 0
    loops.update(loop, so_far, value, error)
    return value, error


def _endless(
    lower: Lowering, fold: Fold, tail: Callable[[sp.Expr], Fold] | None = None
) -> Estimate:
    """Factors far from 1 are multiplied. `tail` is a series for the logarithm of all later ones."""
    program, first = lower.program, lower.count(fold.low)
    with program.loop() as loop:
        inner = loops.counting(lower, loop, fold, first, lower(sp.oo).value)
        factor, index = inner(fold.body), inner(fold.index).value
        value, error = _multiplied(loop, factor)
        vanished = (abs(value) <= 1e-320 * program.tiny / 1e-303) & (abs(factor.value) <= 1)
        settled = abs(factor.value - 1) < 0.25
        hopeless = ~(error < math.inf) | (index - first > program.name("_MOST_TERMS"))
        error = program.do("select", hopeless, math.nan, error)
        loop.leave(vanished | settled | hopeless)
    head = replace(estimate.unstable(loop.result(value), loop.result(error)), fragile=True)
    last = loops.named(lower, Estimate(loop.result(index), whole=True), fold.body)
    series = tail(last) if tail else Fold(sp.log(fold.body), fold.index, last + 1, sp.oo)
    return lower.choose(
        loop.result(settled),
        lambda inner: head * estimate.exp(sums.total(inner, series)),
        lambda inner: head,
    )


def _product_of(lower: Lowering, factor: Callable[[Any], sp.Expr], length: sp.Expr) -> Estimate:
    """The product of factor(i) for i = 1..length."""
    if length.is_Integer and length <= 8:
        return lower(sp.Mul(*map(factor, range(1, length + 1))))
    i = loops.fresh_symbol(lower, factor(1), length)
    return product(lower, Fold(factor(i), i, sp.S.One, length))


def _choose(
    lower: Lowering, n: sp.Expr, k: sp.Expr, factor: Callable[[Any, Any], sp.Expr]
) -> Estimate:
    """A binomial coefficient of whole numbers with n >= 0, from its shorter side."""
    if k == 0:
        return lower(sp.S.One)
    short = k if k.is_Integer else sp.Min(k, n - k, evaluate=False)
    return lower.choose(
        (lower.count(k) < 0) | (lower.count(k) > lower.count(n)),
        lambda inner: inner(sp.S.Zero),
        lambda inner: _product_of(inner, lambda i: factor(n + 1 - i, i), short),
    )


def binomial(lower: Lowering, expr: sp.binomial) -> Estimate:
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


def rising(lower: Lowering, expr: sp.RisingFactorial) -> Estimate:
    a, k = expr.args
    if not lower(k).whole:
        return lower(sp.gamma(a + k) / sp.gamma(a))
    above = _product_of(lower, lambda i: a + i - 1, k)
    return above if lower.nonnegative(k) else above / _product_of(lower, lambda i: a - i, -k)


def q_binomial(lower: Lowering, expr: nodes.QBinomial) -> Estimate:
    n, k, q = expr.args
    return _choose(lower, n, k, lambda a, b: (1 - q**a) / (1 - q**b))


def q_pochhammer(lower: Lowering, expr: nodes.QPochhammer) -> Estimate:
    a, q, n = expr.args
    if n is sp.oo:
        i = sp.Symbol(f"{loops.fresh_symbol(lower, expr)}_")

        def tail(last: sp.Expr) -> Fold:
            return Fold(-((a * q ** (last + 1)) ** i) / (i * (1 - q**i)), i, sp.S.One, sp.oo)

        return _endless(lower, Fold(1 - a * q**i, i, sp.S.Zero, sp.oo), tail)
    return _product_of(lower, lambda i: 1 - a * q ** (i - 1), n)


def kummer(lower: Lowering, expr: nodes.Kummer) -> Estimate:
    """Kummer's transformation keeps the argument positive, so that the terms do not alternate."""
    a, b, z = expr.args
    argument, inner = lower(z), lower.inside()
    first = lower.choose(argument.value < 0, lambda low: low(b - a), lambda low: low(a))
    x, top = loops.named(inner, abs(argument), expr), loops.named(inner, first, expr)
    k = loops.fresh_symbol(inner, expr)
    term = sp.RisingFactorial(top, k) / sp.RisingFactorial(b, k) * x**k / sp.factorial(k)
    below_zero = replace(argument, value=lower.program.do("min", argument.value, 0))
    return estimate.exp(below_zero) * sums.total(inner, Fold(term, k, sp.S.Zero, sp.oo))
