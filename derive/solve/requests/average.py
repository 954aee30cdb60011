"""`average(question)`: the limit of a mean's average over the trials, or over time."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from derive.algebra import nodes
from derive.algebra.calculus import limit
from derive.algebra.cases import combine
from derive.algebra.scoped import Sum
from derive.algebra.space import Range
from derive.algebra.tree import fresh, outermost, rewrite, substitute
from derive.errors import NoMethod, NotApplicable
from derive.model.model import Model, at_trial
from derive.model.reach import finite_values
from derive.solve import walks
from derive.solve.infinity.long_run import by_the_limit, in_the_end, limit_of_means
from derive.solve.moments import closed
from derive.solve.numeric import enclosed
from derive.solve.result import Problem, Solution, Status, Step, joined

_PERIODS = (1, 2, 3, 4, 6)


def solve(problem: Problem) -> Solution:
    question, model = problem.subject.args[1], problem.model
    if not any(outermost(question, nodes.Question)) and model.is_random(question):
        raise NotApplicable("the average is of a mean, as in average(E(p[n]))")
    solution = problem.solve(model, question)
    with suppress(
        NotApplicable, NoMethod
    ):  # a limit is an average, and often has a shorter formula
        late = Problem(model, in_the_end(question, model), problem.solve)
        found = closed.late_mean(late) if model.is_random(late.subject) else solution
        plain = not found.form.has(nodes.Undefined, model.time, nodes.Computed)
        if (
            plain
            and set(found.conditions) <= {sp.true}
            and all(o.check() for o in found.obligations)
        ):
            return found
    if not solution.form.has(nodes.Computed):
        try:
            step = Step("A formula that tends to a cycle has the cycle's mean as its average.")
            return joined(_of_formula(solution.form, model), [solution], step)
        except NotApplicable:
            pass
    if solution.form.has(nodes.Dot):
        with suppress(NotApplicable, NoMethod):
            return _by_discounting(problem, question)
    late = replace(problem, subject=in_the_end(question, model))
    # An average needs fewer hypotheses than a limit.
    with suppress(NotApplicable, NoMethod):
        found = by_the_limit(late, partial(walks.solve, time_average=True))
        if all(obligation.check() for obligation in found.obligations):
            return found
    with suppress(NotApplicable, NoMethod):
        found = limit_of_means(late)
        if found.status is Status.PROVED and not found.form.has(nodes.Undefined):
            return found
    return by_the_limit(late, partial(enclosed.solve, time_average=True))


def _by_discounting(problem: Problem, question: sp.Expr) -> Solution:
    """For bounded terms, the average is the limit of a discounted mean (Hardy and Littlewood)."""
    model = problem.model
    term = rewrite(in_the_end(question, model), nodes.At, lambda at: at.variable)
    if model.continuous or term.free_symbols & {*model.states} - finite_values(model).keys():
        raise NotApplicable("the terms may not be bounded")
    z, j = (fresh(model.names, names) for names in ("zws", "jil"))
    total = Sum(z**j * at_trial(term, model.variables, j), (j, 1, sp.oo))
    unit = Range(sp.S.Zero, sp.S.One, True, True)
    wide = replace(model, space=model.space.including({z: unit}))
    found = problem.solve(
        wide, nodes.LimitOf((1 - z) * nodes.Expectation(total, True), z, sp.S.One)
    )
    if any(test.has(z) for test in found.conditions):
        raise NotApplicable("the discounted mean has conditions of its own")
    step = Step("The terms are bounded, so their average is the limit of a discounted mean.")
    return joined(found.form, [found], step)


def _of_formula(form: sp.Expr, model: Model) -> sp.Expr:
    time = model.time
    for period in (1,) if model.continuous else _PERIODS:
        phases = [
            _phase(substitute(form, {time: period * time + k}), period) for k in range(period)
        ]
        limits = [limit(phase, time, sp.oo, model.space) for phase in phases]
        mean = combine(sp.Add(*limits) / period, model.space)
        if not mean.has(nodes.Undefined, sp.nan) and (period == 1 or not mean.has(sp.oo, -sp.oo)):
            return mean
    raise NotApplicable("the formula tends to no cycle")


def _phase(form: sp.Expr, period: int) -> sp.Expr:
    """Write a^(2n + 1) as a (a^2)^n, so that a limit need not consider the sign of a."""

    def regrouped(power: sp.Pow) -> sp.Expr:
        shift, rest = power.exp.as_coeff_Add()
        return power.base**shift * sp.Pow(sp.expand(power.base**period), rest / period)

    def repeats(node: sp.Basic) -> bool:
        return bool(node.is_Pow and node.exp.as_coeff_Add()[1].as_coeff_Mul()[0] == period > 1)

    return form.replace(repeats, regrouped)
