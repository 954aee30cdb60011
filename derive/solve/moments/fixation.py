"""A bounded count that ends at one of its bounds, so that its first moment gives its whole law."""

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.nodes import At, Expectation
from derive.algebra.obligation import Identity, Inequality
from derive.algebra.tree import FOLDS, outermost, substitute
from derive.errors import NotApplicable
from derive.model.reach import state_space
from derive.solve.moments import closed
from derive.solve.result import Problem, Solution, Step, equation, joined


def solve(problem: Problem) -> Solution:
    model, body = problem.model, problem.subject
    end, *others = [*outermost(body, At)] or [None]
    if end is None or others or body.has(*FOLDS) or end.index is not sp.oo:
        raise NotApplicable("it is not a function of one state in the long run")
    state, space = end.variable, state_space(model)
    if state not in model.start or not space.is_integer(state):
        raise NotApplicable(f"{state} is not a whole state")
    sizes = [f.rhs for f in space.facts if isinstance(f, sp.Le) and f.lhs == state]
    low, high = space.ranges[state].low, next(iter(sizes), space.ranges[state].high)
    if low.is_infinite or high.is_infinite or high.has(*model.variables):
        raise NotApplicable(f"{state} is not bounded")
    spread = (end - low) * (high - end)
    inside, mean = (closed.late_mean(Problem(model, f, problem.solve)) for f in (spread, end))
    share = (mean.form - low) / (high - low)
    at_low, at_high = (substitute(body, {end: bound}) for bound in (low, high))
    checks = (
        Inequality("the bounds differ", sp.Gt(high, low, evaluate=False), model.space),
        Identity("the count ends at a bound", inside.form, sp.S.Zero, model.space),
    )
    step = Step(
        "This product is at least 1 between the bounds, so the count ends at {0} or at {1}, "
        "and its mean gives the chance of each:",
        (low, high),
        (equation(Expectation(spread, True), sp.S.Zero),),
    )
    form = combine(at_low + (at_high - at_low) * share, model.space)
    return joined(form, [inside, mean, Solution(form, checks, (step,))])
