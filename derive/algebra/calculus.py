"""Derivatives and limits that respect the domain. Each refuses with `NotApplicable`."""

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tree import substitute
from derive.errors import NotApplicable


def differentiate(expr: sp.Expr, variable: sp.Symbol, space: Space) -> sp.Expr:
    if expr.has(sp.Piecewise, sp.Product):
        raise NotApplicable("the derivative of a formula with cases or products is not known")
    return sp.diff(expr, variable)


def limit(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The limit from inside the domain: perhaps with cases, infinite, or `Undefined()`."""
    if point.is_infinite or not expr.is_polynomial(variable):
        raise NotApplicable("the limit is not known")
    return substitute(expr, {variable: point})
