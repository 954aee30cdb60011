"""Derivatives in the form that lowers well: the derivative of a product is a running sum."""

import sympy as sp

from derive.algebra import nodes
from derive.algebra.derivative import derivative
from derive.algebra.scoped import Sum
from derive.algebra.tree import fresh, outermost, piecewise, substitute, unfold

_PARTS = (sp.Piecewise, sp.Sum, sp.Product, nodes.QBinomial, nodes.QPochhammer)


def slope(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The derivative, or NaN in a special case of x, which says nothing about nearby values."""
    parts = [part for part in outermost(expr, _PARTS) if x in part.free_symbols]
    names = {part: sp.Symbol(f"_part{i}") for i, part in enumerate(parts)}
    outer, back = substitute(expr, names), {name: part for part, name in names.items()}
    if outer.is_Mul and parts:  # as the term times its logarithmic derivative, it keeps its ratio
        return expr * sp.Add(*(_logarithmic(factor, x) for factor in expr.args))
    terms = [
        substitute(derivative(outer, name), back) * _of_part(part, x)
        for part, name in names.items()
    ]
    return sp.Add(substitute(derivative(outer, x), back), *terms)


def _of_part(part: sp.Expr, x: sp.Symbol) -> sp.Expr:
    if isinstance(part, sp.Piecewise):
        return piecewise((_of_case(value, test, x), test) for value, test in part.args)
    if isinstance(part, sp.Sum):
        body, *limits = unfold(part)
        return Sum(slope(body, x), tuple(limits))
    return part * _logarithmic(part, x)


def _of_case(value: sp.Expr, test: sp.Basic, x: sp.Symbol) -> sp.Expr:
    special = any(x in equation.free_symbols for equation in outermost(test, sp.Eq))
    return sp.zoo if special or value.is_infinite else slope(value, x)


def _logarithmic(factor: sp.Expr, x: sp.Symbol) -> sp.Expr:
    if x not in factor.free_symbols:
        return sp.S.Zero
    i, args = fresh([factor, x]), factor.args
    if isinstance(factor, sp.Product):
        body, *limits = unfold(factor)
        return Sum(_logarithmic(body, x), tuple(limits))
    if isinstance(factor, nodes.QBinomial):
        n, k, q = args
        return Sum(_logarithmic((1 - q ** (n + 1 - i)) / (1 - q**i), x), (i, 1, k))
    if isinstance(factor, nodes.QPochhammer):
        return Sum(_logarithmic(1 - args[0] * args[1] ** i, x), (i, 0, args[2] - 1))
    if factor.is_Mul:
        return sp.Add(*(_logarithmic(part, x) for part in args))
    if factor.is_Pow and x not in factor.exp.free_symbols:
        return factor.exp * _logarithmic(factor.base, x)
    return slope(factor, x) / factor
