"""Questions that divide by a state. Algebra would cancel w/w even on the paths where w is 0."""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import unmet_needs
from derive.algebra.nodes import Undefined
from derive.algebra.sign import Sign, holds
from derive.algebra.space import Space
from derive.algebra.tree import FOLDS, piecewise
from derive.model.model import Model
from derive.model.reach import path_space


def may_divide_by_zero(model: Model, body: sp.Expr) -> bool:
    return bool(_divisors(model, body, model.space) and _divisors(model, body, path_space(model)))


def strict(model: Model, body: sp.Expr) -> sp.Expr:
    """The body with no value on a path where it divides by zero, unless it has its own cases."""
    cancels = len(model.readings(body)) > 1 and not body.has(sp.Piecewise, *FOLDS)
    if not cancels or not may_divide_by_zero(model, body):
        return body
    zero = (sp.Eq(part, 0, evaluate=False) for part in _divisors(model, body, path_space(model)))
    return piecewise([(Undefined(), sp.Or(*zero)), (body, sp.true)])


def _divisors(model: Model, body: sp.Expr, space: Space) -> list[sp.Expr]:
    needs = (need for need in unmet_needs(body, space) if need.allowed is Sign.NONZERO)
    return [need.quantity for need in needs if model.is_random(need.quantity)]


def away_from_zero(model: Model, body: sp.Expr) -> list[sp.Basic]:
    """The ends of the parameters' ranges to leave out, if that keeps each divisor from 0."""

    def is_safe(tests: list[sp.Basic]) -> bool:
        return not may_divide_by_zero(replace(model, space=model.space.assuming(*tests)), body)

    if is_safe([]):
        return []
    ends = (end.strict for p in model.parameters for end in model.space.ranges[p].bounds(p))
    kept = [end for end in ends if not holds(end, model.space)]
    if not is_safe(kept):
        return []
    for end in list(kept):
        others = [other for other in kept if other != end]
        kept = others if is_safe(others) else kept
    return kept
