"""Ways to reduce "this is zero" to simpler goals, for when the normal form is not enough."""

from derive.algebra.tactics.induction import by_induction, by_recurrence
from derive.algebra.tactics.plan import Plan, Tactic, by_enumeration, by_parts
from derive.algebra.tactics.termwise import by_matching, term_by_term

__all__ = ["TACTICS", "Plan", "by_parts"]

TACTICS: tuple[Tactic, ...] = (
    by_recurrence,
    term_by_term,
    by_matching,
    by_induction,
    by_enumeration,
)
