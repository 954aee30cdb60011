"""Questions that divide by a state. Algebra would cancel w/w even on the paths where w is 0."""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import unmet_needs
from derive.algebra.sign import Sign, holds
from derive.algebra.space import Space
from derive.model.model import Model
from derive.model.reach import path_space


def may_divide_by_zero(model: Model, body: sp.Expr) -> bool:
    def divides(space: Space) -> bool:
        needs = unmet_needs(body, space)
        return any(n.allowed is Sign.NONZERO and model.is_random(n.quantity) for n in needs)

    return divides(model.space) and divides(path_space(model))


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
