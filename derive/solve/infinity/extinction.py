"""A state that is never negative, does not grow in the mean and cannot rest: it tends to 0."""

import sympy as sp

from derive.algebra.domain import unmet_needs
from derive.algebra.obligation import Inequality
from derive.algebra.space import Range
from derive.algebra.tidy import tidy
from derive.algebra.tree import JUMPS, outermost, substitute
from derive.errors import NotApplicable
from derive.model.operator import apply, branches
from derive.model.reach import state_space
from derive.model.relevance import relevant
from derive.question.paths import stateful
from derive.question.times import at_one_time
from derive.solve.result import Problem, Solution, Step
from derive.solve.walks.ends import at_end


def solve(problem: Problem) -> Solution:
    whole = problem.model
    if whole.continuous:
        function, horizon = at_one_time(whole, problem.subject)
    else:
        whole, function, horizon = stateful(whole, problem.subject)
    model = relevant(whole, function.free_symbols)
    if horizon is not sp.oo or len(model.states) != 1 or whole.is_timed(model.events):
        raise NotApplicable("it is not about the limit of one state that moves by itself")
    (x,), known = model.states, state_space(model)
    rows = [row for event in model.events for row in branches(event)]
    parts = sp.Tuple(*(e for r in rows for e in (r.probability, r.update[x], *r.unlisted.values())))
    inside = model.space.including({x: Range(sp.S.Zero, known.ranges[x].high, True)})
    smooth = not any(jump.has(x) for jump in outermost(parts, JUMPS))
    if known.is_integer(x):
        inside = model.space.including({x: Range(sp.S.One, known.ranges[x].high, integer=True)})
    elif model.continuous or not smooth or unmet_needs(parts, inside):
        raise NotApplicable(f"the model is not continuous in {x}")

    def change(f: sp.Expr) -> sp.Expr:
        return apply(model, f) - (0 if model.continuous else f)

    drift = tidy(change(x), inside)
    spread = tidy(change(x**2) - 2 * x * drift, inside)
    obligations = (
        Inequality(f"{x} is never negative", sp.Ge(x, 0), known),
        Inequality(f"{x} does not grow in the mean", sp.Le(drift, 0), inside),
        Inequality(f"{x} stays at 0", sp.Le(substitute(change(x), {x: 0}), 0), model.space),
        Inequality(f"{x} cannot rest above 0", sp.Gt(spread, 0), inside),
    )
    form = substitute(function, {x: 0})
    if form.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise NotApplicable("the question has no value at 0")
    step = Step(
        "The statistic is never negative and does not grow in the mean, so it converges. Above 0 "
        "its step has a positive mean square, so the limit is 0."
    )
    return Solution(at_end(function, x, sp.S.Zero, inside), obligations, (step,))
