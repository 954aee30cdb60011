"""Proving that an expression is zero: a normal form, then cases, then arguments about sums."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.memory import remembered
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.sample import glimpses
from derive.algebra.space import Space
from derive.algebra.splitting import split
from derive.algebra.tactics import TACTICS, Plan, by_parts
from derive.algebra.tree import symbols_in

_EFFORT = 400  # normal forms computed before giving up
_DEPTH = 2  # tactics inside one another
_NORMAL_FORM = "a normal form in exact arithmetic"


def is_zero(expr: sp.Expr, space: Space) -> bool:
    """True only if the expression is zero wherever it is defined. False means "not shown"."""
    return expr == 0 or proof_of_zero(expr, space) is not None


def proof_of_zero(expr: sp.Expr, space: Space) -> tuple[str, ...] | None:
    """The methods that together show it, or None."""
    return _proof(expr, space.about(symbols_in(sp.Tuple(*space.ranges, *space.facts))))


@remembered
def _proof(expr: sp.Expr, space: Space) -> tuple[str, ...] | None:
    # A copy knows no signs yet, so that the outcome cannot depend on earlier proofs.
    return _Search().proof(expr, replace(space), _DEPTH)


@dataclass
class _Search:
    effort: int = _EFFORT

    def proof(self, expr: sp.Expr, space: Space, depth: int) -> tuple[str, ...] | None:
        self.effort -= 1
        if self.effort < 0:
            return None
        form = normal_form(space)
        try:
            if form.vanishes(expr):
                return (_NORMAL_FORM,)
        except UNREADABLE:
            pass
        plans = _plans(expr, space, form.wishes, depth)
        for place, plan in enumerate(plans):
            if place == 0 and any(value > 0 or value < 0 for value in glimpses(expr, space, 2)):
                return None
            methods = [plan.method]
            for goal, part in plan.goals:
                if (found := self.proof(goal, part, depth - plan.descends)) is None:
                    break
                methods += found
            else:
                return tuple(dict.fromkeys(methods))
            # Cases lose nothing: what fails in one of them would fail on the whole space.
            if not plan.descends or self.effort < 0:
                break
        return None


def _plans(expr: sp.Expr, space: Space, wishes: list[sp.Rel], depth: int) -> Iterator[Plan]:
    if wishes:
        yield by_parts(expr, split(wishes[0], space))
    for tactic in TACTICS:
        yield from (plan for plan in tactic(expr, space) if depth > 0 or not plan.descends)
