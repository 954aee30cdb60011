"""Quotients and logarithms of exponentials, as in a softmax, in forms that do not overflow.

Each part is split into a mantissa and an exponent, and a sum takes out its largest exponent.
"""

from functools import cache

import sympy as sp

from derive.algebra.tree import piecewise

Split = tuple[sp.Expr, sp.Expr]  # the value is the first times the exponential of the second


class Shift(sp.Function):
    """Its argument. The value of the whole does not depend on it, so it has no slope."""


def steady(expr: sp.Basic, slopes: bool = False) -> sp.Basic:
    """The same value, with `Shift`s. With `slopes`, its derivatives do not overflow either."""

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        if not has_exponential(node):
            return node
        if isinstance(node, sp.log):
            return logarithm(node.args[0])
        if any(map(_is_normaliser, sp.Mul.make_args(node) if node.is_Mul else [node])):
            top, bottom = node.as_independent(*filter(_is_normaliser, sp.Mul.make_args(node)))
            # 1/(1 + exp(x)) only goes to 0.
            harmless = bottom.is_Pow and 1 in bottom.base.args and not has_exponential(top)
            if slopes or not harmless:
                mantissa, exponent = split(node)
                return mantissa * _exp(exponent)
        args = tuple(map(visit, node.args))
        if args == node.args:
            return node
        if node.is_Piecewise:
            return piecewise(map(tuple, args))
        slow = isinstance(node, sp.Rel | sp.exp | sp.Abs | sp.Min | sp.Max | sp.floor)
        return node.func(*args, evaluate=False) if slow else node.func(*args)

    def logarithm(node: sp.Expr) -> sp.Expr:
        if node.is_Piecewise:
            cases = [(logarithm(value), visit(test)) for value, test in node.args]
            finite = [sp.Add.make_args(value) for value, _ in cases if value.is_finite is not False]
            shared = sp.Add(*(t for t in next(iter(finite), ()) if all(t in own for own in finite)))
            return shared + piecewise((v - shared if v != -sp.oo else v, test) for v, test in cases)
        mantissa, exponent = split(node)
        return -sp.oo if mantissa == 0 else sp.log(mantissa, evaluate=False) + exponent

    @cache
    def split(node: sp.Expr) -> Split:
        node = _complemented(node)
        if _is_exponential(node):
            base, power = node.as_base_exp()
            return sp.S.One, visit(power) * sp.log(base)
        if node.is_Mul:
            mantissas, exponents = zip(*map(split, node.args))
            return sp.Mul(*mantissas), sp.Add(*exponents)
        if node.is_Pow and node.exp.is_Integer:
            mantissa, exponent = split(node.base)
            return mantissa**node.exp, exponent * node.exp
        if _is_total(node):
            parts = list(map(split, node.args))
            top = Shift(sp.Max(*dict.fromkeys(power for _, power in parts), evaluate=False))
            return sp.Add(*(mantissa * _exp(exponent - top) for mantissa, exponent in parts)), top
        return visit(node), sp.S.Zero

    return visit(expr)


def has_exponential(expr: sp.Basic) -> bool:
    return any(map(_is_exponential, expr.atoms(sp.exp, sp.Pow)))


def _is_exponential(node: sp.Basic) -> bool:
    power = isinstance(node, sp.exp) or (node.is_Pow and node.base.is_Rational and node.base > 0)
    return bool(power and node.free_symbols)


def _is_total(node: sp.Basic) -> bool:
    """A sum of exponentials that do not cancel."""
    terms = node.args if node.is_Add else ()
    grows = any(_is_exponential(f) for term in terms for f in sp.Mul.make_args(term))
    return grows and not any(term.could_extract_minus_sign() for term in terms)


def _is_normaliser(node: sp.Basic) -> bool:
    return bool(node.is_Pow and node.exp.is_Integer and node.exp < 0 and _is_total(node.base))


def _complemented(node: sp.Expr) -> sp.Expr:
    """1 - a/(a + b) as b/(a + b)."""
    if node.is_Add and 1 in node.args:
        for factor in filter(_is_normaliser, sp.Mul.make_args(node.args[-1])):
            taken = [-term / factor for term in node.args if term != 1]
            if factor.exp == -1 and {*taken} < {*factor.base.args}:
                return (factor.base - sp.Add(*taken)) * factor
    return node


def _exp(exponent: sp.Expr) -> sp.Expr:
    return sp.S.One if exponent == 0 else sp.exp(exponent, evaluate=False)
