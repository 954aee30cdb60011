"""A mean on the next trial, or its rate of change, is the mean of the operator's image."""

import sympy as sp

from derive.algebra.nodes import Question, Request
from derive.algebra.scoped import Sum
from derive.algebra.tree import unfold
from derive.algebra.zero import is_zero
from derive.check.formulas import require
from derive.model.explosion import require_no_explosion
from derive.model.model import Model, as_bare
from derive.model.reach import state_space
from derive.question.means import is_plain_mean, next_mean

STATEMENT = "the right side is the mean of one step"


def require_recurrence(model: Model, question: sp.Basic, formula: sp.Basic) -> None:
    names = ("recurrence", "ode") if model.continuous else ("recurrence",)
    require(isinstance(question, Request) and question.name in names, "it asks for a recurrence")
    left, image = next_mean(question, model)
    require(isinstance(formula, sp.Eq) and formula.lhs == left, "the left side is the next mean")
    require_no_explosion(model, as_bare(question, model.readings(question)))
    right = _inside_means(formula.rhs, model)
    require(is_zero(right - image, state_space(model)), STATEMENT)


def _inside_means(expr: sp.Expr, model: Model) -> sp.Expr:
    """The function of the state whose mean is this linear combination of means."""
    if not expr.has(Question):
        require(not model.is_random(expr), "the coefficients are not random")
        return expr
    if isinstance(expr, Sum):
        term, index, low, high = unfold(expr)
        require(not sp.Tuple(low, high).has(sp.oo, -sp.oo, Question), "a sum of means is finite")
        return Sum(_inside_means(term, model), (index, low, high))
    if expr.is_Add or (expr.is_Mul and sum(part.has(Question) for part in expr.args) == 1):
        return expr.func(*(_inside_means(part, model) for part in expr.args))
    require(is_plain_mean(expr) and not expr.args[0].has(Question), "it is linear in plain means")
    readings = model.readings(expr)
    present = all(at.index == model.time and at.variable in model.start for at in readings)
    require(present, "each mean is of the present state")
    return as_bare(expr.args[0], readings)
