"""Term ratios: how the factors of a sum's term change when its index goes up by 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import Sign
from derive.algebra.tree import substitute, unfold
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_STEPS = 4  # the largest change in an argument that is written out as factors
PRODUCTS = (
    sp.Product,
    sp.factorial,
    sp.gamma,
    sp.binomial,
    sp.RisingFactorial,
    nodes.QBinomial,
    nodes.QPochhammer,
)


def step(expr: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    """The change in an expression that is linear in k."""
    if not expr.has(k):
        return sp.S.Zero
    if not expr.is_polynomial(k):
        return None
    change = sp.expand(expr.xreplace({k: k + 1}) - expr)
    return None if change.has(k) else change


def ratio(lower: Lowering, factor: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    """factor(k + 1)/factor(k), if that is elementary. The space is that of k before the last."""
    if is_power(factor):
        base, exponent = factor.as_base_exp()
        change = None if base.has(k) else step(exponent, k)
        return None if change is None else base**change
    if factor.is_Pow and factor.exp.is_Integer:
        inner = ratio(lower, factor.base, k)
        return None if inner is None else inner**factor.exp
    if isinstance(factor, sp.Product):
        return _of_product(lower, factor, k)
    if isinstance(factor, nodes.QPochhammer):
        a, q, n = factor.args
        return None if a.has(k) or q.has(k) or step(n, k) != 1 else 1 - a * q**n
    if isinstance(factor, nodes.QBinomial):
        n, j, q = factor.args
        return None if q.has(k) else _of_factorials(lower, [n], [j, n - j], k, lambda i: 1 - q**i)
    if isinstance(factor, sp.binomial):
        n, j = factor.args
        return _of_factorials(lower, [n], [j, n - j], k, sp.S)
    if isinstance(factor, sp.RisingFactorial):
        a, j = factor.args
        return _of_factorials(lower, [a + j - 1], [a - 1], k, sp.S)
    if isinstance(factor, sp.factorial | sp.gamma):
        return _of_factorials(lower, [factor.args[0] - int(factor.func is sp.gamma)], [], k, sp.S)
    return None


def _of_product(lower: Lowering, product: sp.Product, k: sp.Symbol) -> sp.Expr | None:
    body, j, low, high = unfold(product)
    if k in body.free_symbols - {j} or low.has(k) or step(high, k) != 1:
        return None
    grows = lower.proves(high + 1 - low, Sign.NONNEGATIVE)
    return substitute(body, {j: high + 1}) if grows else None


def _of_factorials(
    lower: Lowering,
    above: list[sp.Expr],
    below: list[sp.Expr],
    k: sp.Symbol,
    number: Callable[[sp.Expr], sp.Expr],
) -> sp.Expr | None:
    """For a quotient of factorials, in which `number(i)` stands for i. No divisor may be 0."""
    found = sp.S.One
    for x, side in [*((x, 1) for x in above), *((x, -1) for x in below)]:
        change = step(x, k)
        if change is None or not change.is_Integer or abs(change) > _STEPS:
            return None
        power = side if change > 0 else -side
        for i in range(min(change, 0) + 1, max(change, 0) + 1):
            if power < 0 and not lower.proves(x + i, Sign.POSITIVE):
                return None
            found *= number(sp.expand(x + i)) ** power
    return found


def ceiling(lower: Lowering, change: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    """A bound on the size of a term ratio, at k and at every later index."""

    def trend(expr: sp.Expr) -> int | None:
        """1 if it is not negative and grows with k, and -1 if it shrinks."""
        if is_power(expr):
            base, exponent = expr.as_base_exp()
            inside = not base.has(k) and lower.proves(base * (1 - base), Sign.NONNEGATIVE)
            rise = trend(exponent) if inside else None
            return rise and -rise
        if (slope := step(expr, k)) is not None:
            if not lower.proves(expr, Sign.NONNEGATIVE):
                return None
            signs = [(1, Sign.NONNEGATIVE), (-1, Sign.NONPOSITIVE)]
            return next((rise for rise, wanted in signs if lower.proves(slope, wanted)), None)
        rise = trend(1 - expr) if is_power(1 - expr) else None
        return rise and -rise

    bounds = []
    for factor in sp.Mul.make_args(change):
        base, power = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
        if not factor.has(k) or (trend(base) or 0) * power < 0:
            bounds.append(factor)
        elif power > 0 and base.is_Add and len(base.args) == 2:
            a, b = sorted(base.args, key=lambda term: term.could_extract_minus_sign())
            if not all(x == 1 or (is_power(x) and trend(x) == -1) for x in (a, -b)):
                return None
            if 1 not in (a, -b):
                same = a.is_Pow and (-b).is_Pow and a.exp == (-b).exp
                top = sp.Max(a.base, (-b).base, evaluate=False) ** a.exp if same else a - b
                bounds.append(top**power)
        else:
            return None
    return sp.Mul(*bounds)
