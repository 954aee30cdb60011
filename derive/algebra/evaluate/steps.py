"""How an expression changes from k to k + 1, in symbols. It is worked out once for all points."""

from functools import lru_cache

import sympy as sp

from derive.algebra.nodes import QBinomial, QPochhammer
from derive.algebra.scoped import Sum
from derive.algebra.tree import substitute, unfold


class Unbounded(Exception):
    """No bound was found. Unless `for_ever`, a later K may give one."""

    def __init__(self, for_ever: bool = False) -> None:
        self.for_ever = for_ever


@lru_cache(maxsize=256)
def as_one_plus(expr: sp.Expr) -> sp.Expr:
    """The same quantity as 1 + x, with the leading terms of x cancelled."""
    above, below = (expr - 1).as_numer_denom()
    return 1 + sp.expand(above, power_exp=False, power_base=False) / below


@lru_cache(maxsize=4096)
def moves(expr: sp.Basic, k: sp.Symbol) -> bool:
    return k in expr.free_symbols


@lru_cache(maxsize=1024)
def length_of(node: sp.Sum | sp.Product) -> sp.Expr:
    *_, low, high = unfold(node)
    return sp.expand(high - low + 1)


@lru_cache(maxsize=256)
def recurrence_of(
    node: sp.Sum, k: sp.Symbol
) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr, list[sp.Expr]]:
    """Split each term into a part whose ratio in k is the same for all terms, and a rest.

    Gives the sum of the parts' sizes, the ratio, the next new part, a cap on every rest, and
    quantities that must not be negative.
    """
    body, index, low, high = unfold(node)
    if moves(low, k) or difference(high, k) != 1:
        raise Unbounded(for_ever=True)
    part = ratio = cap = sp.S.One
    lengths = [high - low + 1]

    def capped(expr: sp.Expr) -> sp.Expr:
        if index not in expr.free_symbols:
            return abs(expr) if expr.is_Rational else 1 + expr**2  # SymPy would rewrite an Abs
        if expr == index:
            lengths.append(low)
            return high
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(capped, expr.args))
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            return capped(expr.base) ** expr.exp
        if isinstance(expr, sp.Sum):
            term, inner, first, last = unfold(expr)
            if difference(first, index) == 1 and not moves(sp.Tuple(term, last), index):
                return Sum(capped(term), (inner, substitute(first, {index: low}), last))
        raise Unbounded(for_ever=True)

    def step_of(factor: sp.Expr, indices: list[tuple[sp.Symbol, sp.Expr]]) -> sp.Expr | None:
        """The ratio in k. The indices, innermost first, come with their highest values."""
        base, exponent = factor.as_base_exp()
        if not moves(factor, k):
            return sp.S.One
        if factor.is_Mul:
            steps = [step_of(other, indices) for other in factor.args]
            return None if None in steps else sp.Mul(*steps)
        if isinstance(factor, sp.Sum):
            term, inner, first, last = unfold(factor)
            shifts = moves(sp.Tuple(first, last), k)
            return None if shifts else step_of(term, [(inner, last), *indices])
        if not moves(base, k) and (rise := difference(exponent, k)) is not None:
            step = base**rise
        elif isinstance(base, sp.Product) and exponent.is_Integer and moves(length_of(base), k):
            step, (length,) = ratio_of(base, k)
            step = step**exponent
            for inner, last in indices:
                if difference(length, inner) not in (0, -1):
                    return None
                length = substitute(length, {inner: last})
            if difference(length, k) not in (0, 1):
                return None
            lengths.append(length)
        else:
            return None
        return None if any(moves(step, inner) for inner, _ in indices) else step

    for factor in sp.Mul.make_args(body):
        step = step_of(factor, [(index, high)])
        if step is None:
            cap *= capped(factor)
        else:
            part, ratio = part * factor, ratio * step
    sizes = Sum(sp.Abs(part, evaluate=False), (index, low, high))
    return sizes, ratio, substitute(part, {index: high + 1, k: k + 1}), cap, lengths


@lru_cache(maxsize=1024)
def difference(expr: sp.Expr, k: sp.Symbol) -> sp.Expr | None:
    """expr(k + 1) - expr(k), for a polynomial."""
    return sp.expand(expr.xreplace({k: k + 1}) - expr) if expr.is_polynomial(k) else None


@lru_cache(maxsize=1024)
def ratio_of(node: sp.Expr, k: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]]:
    """node(k + 1)/node(k), and quantities that never fall and must not be negative for it."""

    def slope(expr: sp.Expr, least: int = 0) -> int:
        step = difference(expr, k)
        if step is None or not step.is_Integer or not least <= step <= 16:
            raise Unbounded(for_ever=True)
        return int(step)

    def run(x: sp.Expr, least: int = 0, q: sp.Expr | None = None) -> sp.Expr:
        """gamma(x + 1) at the next k, over the same at this one; or its q-analogue."""
        steps = slope(x, least)
        places = [x + i + 1 for i in range(min(steps, 0), max(steps, 0))]
        return sp.Mul(*(p if q is None else 1 - q**p for p in places)) ** sp.sign(steps)

    args = node.args
    if isinstance(node, sp.factorial | sp.gamma):
        return run(args[0] - int(isinstance(node, sp.gamma))), [args[0]]
    if isinstance(node, sp.RisingFactorial):
        return run(args[0] + args[1] - 1) / run(args[0] - 1), [args[1]]
    if isinstance(node, sp.binomial):
        return run(args[0]) / (run(args[1]) * run(args[0] - args[1], -16)), [args[1]]
    if isinstance(node, QBinomial) and not moves(args[2], k):
        n, lower, q = args
        return run(n, 0, q) / (run(lower, 0, q) * run(n - lower, 0, q)), [lower, n - lower]
    if isinstance(node, QPochhammer) and not moves(args[0] * sp.Dummy() + args[1], k):
        a, q, n = args
        return sp.Mul(*(1 - a * q ** (n + i) for i in range(slope(n)))), [n]
    if isinstance(node, sp.Product):
        body, index, low, high = unfold(node)
        if not (moves(body, k) and index != k) and not moves(low, k):
            factors = (substitute(body, {index: high + i + 1}) for i in range(slope(high)))
            return sp.Mul(*factors), [high - low + 1]
        if not moves(body, k) and high is sp.oo:
            return 1 / sp.Mul(*(substitute(body, {index: low + i}) for i in range(slope(low)))), []
    raise Unbounded(for_ever=True)
