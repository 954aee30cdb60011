"""Proving that an expression is zero, by a normal form in exact arithmetic."""

import sympy as sp

from derive.algebra.field import Field
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space


def is_zero(expr: sp.Expr, space: Space) -> bool:
    """True only if the expression is zero wherever it is defined. False means "not shown"."""
    if expr.has(sp.oo, sp.zoo, sp.nan) and not expr.has(sp.Sum, sp.Product):
        return False
    flat = split_powers(expr, space)
    try:
        return not Field([flat])(flat)
    except ZeroDivisionError:
        return False


def split_powers(expr: sp.Basic, space: Space) -> sp.Basic:
    """Write each power as a product of independent ones, so that shifts cancel.

    (a*b)^(2*n - 1) becomes (a^n)^2 (b^n)^2/(a*b), with a^n and b^n held as plain symbols.
    """
    held: dict[tuple[sp.Expr, sp.Expr], sp.Symbol] = {}

    def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        whole = space.is_integer(exponent)
        if base.is_Mul and (whole or all(sign(a, space) in Sign.NONNEGATIVE for a in base.args)):
            return sp.Mul(*(power(factor, exponent) for factor in base.args))
        if base.is_Pow and (whole or sign(base.base, space) in Sign.NONNEGATIVE):
            return power(base.base, base.exp * exponent)
        if base == 0:
            return base**exponent
        parts = []
        for term in sp.Add.make_args(sp.expand(exponent)):
            times, rest = term.as_coeff_Mul()
            unit = rest / times.q
            key = (sp.expand(base), unit)
            parts.append((base if unit == 1 else held.setdefault(key, sp.Dummy())) ** times.p)
        return sp.Mul(*parts)

    def visit(node: sp.Expr) -> sp.Expr:
        if node.is_Add or node.is_Mul:
            return node.func(*map(visit, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return visit(node.base) ** node.exp
        if node.is_Pow or isinstance(node, sp.exp):
            return power(node.base, node.exp)
        return node

    return visit(expr)
