"""Taylor coefficients of a formula, through its removable singularities."""

import sympy as sp

from derive.algebra.calculus import differentiate
from derive.algebra.scoped import Piecewise
from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import FOLDS, rewrite, substitute, unfold
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable

_CANCELLED = 12  # the most powers that a numerator and its denominator may share


def near(form: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The formula with its tests settled as they are close to the point, but not at it."""

    def settled(test: sp.Rel) -> sp.Basic:
        if not test.has(x):
            return test
        if isinstance(test, sp.Eq | sp.Ne):
            return sp.S(isinstance(test, sp.Ne))
        if (verdict := decide(test, space.assuming(sp.Ne(x, point)))) is not None:
            return sp.S(verdict)
        if is_zero(substitute(test.lhs - test.rhs, {x: point}), space):
            raise NotApplicable("the formula changes from one case to another at the point")
        return substitute(test, {x: point})

    return rewrite(form, sp.Rel, settled)


def power_term(term: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The term as (factor, k) in factor * x^k."""
    factors, power = [], sp.S.Zero
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        scale, rest = base.as_independent(x, as_Add=False)
        if rest == x and not exponent.has(x):
            factors.append(scale**exponent)
            power += exponent
        else:
            factors.append(factor)
    return sp.Mul(*factors), power


def taylor(form: sp.Expr, x: sp.Symbol, point: sp.Expr, order: int, space: Space) -> list[sp.Expr]:
    """The coefficients of (x - point)^0 to (x - point)^order."""
    if not form.has(x):
        return [form, *[sp.S.Zero] * order]
    top, bottom = sp.fraction(sp.together(form))
    zeros = 0
    while is_zero(_by_derivatives(bottom, x, point, zeros, space)[-1], space):
        if (zeros := zeros + 1) > _CANCELLED:
            raise NotApplicable("the denominator vanishes to too high an order")
    above, below = (_by_derivatives(part, x, point, order + zeros, space) for part in (top, bottom))
    if not all(is_zero(c, space) for c in above[:zeros]):
        raise NotApplicable("the formula has a pole at the point")
    found: list[sp.Expr] = []
    for k in range(order + 1):
        known = sp.Add(*(c * below[zeros + k - i] for i, c in enumerate(found)))
        # Twice, since the first pass may square a root.
        found.append(tidy(tidy((above[zeros + k] - known) / below[zeros], space), space))
    return found


def _by_derivatives(
    expr: sp.Expr, x: sp.Symbol, point: sp.Expr, order: int, space: Space
) -> list[sp.Expr]:
    if point == 0:
        expr = _written_out(rewrite(expr, sp.Sum, lambda node: _first_terms(node, x, order)))
    found = []
    for k in range(order + 1):
        if k:
            expr = differentiate(expr, x, space) / k if expr.has(x) else sp.S.Zero
        found.append(_written_out(substitute(expr, {x: point})))
    if sp.Tuple(*found).has(sp.nan, sp.zoo):
        raise NotApplicable("the formula has no power series at the point")
    return found


def _first_terms(node: sp.Sum, x: sp.Symbol, order: int) -> sp.Expr:
    """A power series, without the terms that are too high to matter."""
    term, index, low, high = unfold(node)
    weight, power = power_term(term, x)
    if weight.has(x) or not (first := power - index + low).is_Integer:
        return node
    places = [low + i for i in range(order - first + 1)]
    inside = (
        Piecewise((1, place <= high), (0, True)) if high is not sp.oo else 1 for place in places
    )
    return sp.Add(*(substitute(term, {index: p}) * kept for p, kept in zip(places, inside)))


def _written_out(expr: sp.Expr) -> sp.Expr:
    def terms(node: sp.Expr) -> sp.Expr:
        term, index, low, high = unfold(node)
        if isinstance(node, sp.Integral) or not (high - low).is_Integer:
            return node
        parts = (_written_out(substitute(term, {index: low + i})) for i in range(high - low + 1))
        return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*parts)

    return rewrite(expr, FOLDS, terms)
