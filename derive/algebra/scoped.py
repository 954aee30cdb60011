"""SymPy's sums, products, integrals and cases, built so that each case stays where it was written.

SymPy's own constructors lift a case out of whatever holds it, an inner sum or an expectation
included, which frees the variable that the case tests. So build these, and test for SymPy's.
An empty sum is 0 and an empty product 1, which is not SymPy's convention: never call `doit`.
"""

from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.functions.elementary.piecewise import ExprCondPair


class _Fold(sp.Expr):
    def __new__(cls, body: Any, *limits: Any) -> sp.Expr:
        body, limits = sp.S(body), tuple(sp.Tuple(*limit) for limit in limits)
        if body is sp.nan:
            return body
        while type(body) is cls:  # as SymPy does, whose methods expect it
            body, limits = body.function, (*body.limits, *limits)
        fold = sp.Expr.__new__(cls, body, *limits)
        fold.is_commutative = True
        return fold

    @property
    def is_number(self) -> bool:
        """A sum of draws has no free symbol either, but it names something."""
        return not self.free_symbols and not self.has(Str)


class Sum(_Fold, sp.Sum):
    pass


class Product(_Fold, sp.Product):
    pass


class Integral(_Fold, sp.Integral):
    pass


class _Case(ExprCondPair):
    def __new__(cls, value: Any, test: Any) -> "_Case":
        return sp.Tuple.__new__(cls, value, test)


class Piecewise(sp.Piecewise):
    """The first value whose condition holds. SymPy's own tidying is slow, so it is left out."""

    def __new__(cls, *cases: Any, **_: Any) -> sp.Expr:
        pairs = []
        for value, test in cases:
            if sp.S(test) is not sp.false:
                pairs.append(_Case(value, test))
            if sp.S(test) is sp.true:
                break
        if not pairs:
            return sp.nan
        return pairs[0].expr if pairs[0].cond is sp.true else sp.Basic.__new__(cls, *pairs)


_SYMPYS = {Sum: sp.Sum, Product: sp.Product, Integral: sp.Integral, Piecewise: sp.Piecewise}


def kind_of(expr: sp.Basic) -> type:
    """The key of a node in a table of rules."""
    return _SYMPYS.get(type(expr), type(expr))


def exported(expr: sp.Basic) -> sp.Basic:
    """With SymPy's own classes wherever they hold no case that could be lifted."""

    def is_safe(node: sp.Basic) -> bool:
        return type(node) in _SYMPYS and not any(part.has(sp.Piecewise) for part in node.args)

    def native(node: sp.Basic) -> sp.Basic:
        options = {"evaluate": False} if node.is_Piecewise else {}
        return kind_of(node)(*node.args, **options)

    return expr.replace(is_safe, native)
