"""Endless sums of terms of both signs, whose means can add up while the sum wanders for ever."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of
from derive.algebra.nodes import Undefined
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.tree import outermost, unfold
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import path_space
from derive.solve.result import Solution


def where_sums_settle(model: Model, body: sp.Expr, mean: Callable[[sp.Expr], Solution]) -> Solution:
    """The mean, on the condition that such sums have bounded mean squares."""
    solution = mean(body)
    endless = [node for node in outermost(body, sp.Sum) if unfold(node)[3] is sp.oo]
    signed = [
        node
        for node in endless
        if model.is_random(node) and Sign.NONZERO in sign(node, path_space(model))
    ]
    if not signed:
        return solution
    spread = mean(sp.Add(*(node**2 for node in signed)))
    settles = sp.Or(_diverges(solution.form), sp.Not(_diverges(spread.form)))
    if decide(settles, model.space) is False:
        raise NotApplicable("the terms have both signs, and their sum may not converge")
    return replace(solution, conditions=(*solution.conditions, *spread.conditions, settles))


def _diverges(form: sp.Expr) -> sp.Basic:
    """The condition under which a formula is infinite or undefined."""
    found: sp.Basic = sp.false
    for value, test in reversed(cases_of(form)):
        infinite = value in (sp.oo, -sp.oo, Undefined())
        found = sp.Or(test, found) if infinite else sp.And(sp.Not(test), found)
    return found
