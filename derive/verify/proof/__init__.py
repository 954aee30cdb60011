"""Deciding a relation between two solved forms on a space."""

from itertools import islice

import sympy as sp

from derive.algebra.evaluate import NoValue, enclose
from derive.algebra.sample import points
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.zero import is_zero
from derive.verify.proof.finding import Finding, Outcome, Witness

__all__ = ["Finding", "Outcome", "Witness", "judge", "quickly_refuted"]


def judge(
    left: sp.Expr, operator: str, right: sp.Expr, space: Space, tolerance: sp.Expr | None = None
) -> Finding:
    if witness := _witness(left, operator, right, space, tolerance):
        return Finding(Outcome.REFUTED, "it fails at a point of the domain", witness)
    if operator == "~=":
        return Finding(Outcome.APPROXIMATE, "within the tolerance at every point tried")
    if (
        is_zero(left - right, space)
        if operator == "=="
        else holds(sp.Rel(left, right, operator), space)
    ):
        return Finding(Outcome.PROVED, "by a normal form in exact arithmetic")
    return Finding(Outcome.UNDECIDED, "no proof and no counterexample was found")


def quickly_refuted(left: sp.Expr, operator: str, right: sp.Expr, space: Space) -> bool:
    return _witness(left, operator, right, space, None) is not None


def _witness(
    left: sp.Expr, operator: str, right: sp.Expr, space: Space, tolerance: sp.Expr | None
) -> Witness | None:
    test = (
        sp.Le(abs(left - right), tolerance)
        if operator == "~="
        else sp.Rel(left, right, operator, evaluate=False)
    )
    for point in islice(points(space, left.free_symbols | right.free_symbols), 6):
        try:
            if not enclose(test, point):
                shown = {str(s): str(v) for s, v in point.items() if isinstance(s, sp.Symbol)}
                return Witness(shown, str(enclose(left, point)), str(enclose(right, point)))
        except NoValue:
            continue
    return None
