"""Moments that close: a linear system with constant coefficients, for trials and for clocks."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of
from derive.algebra.linear.formula import closed_form
from derive.algebra.sign import holds
from derive.algebra.tidy import size
from derive.algebra.tree import fresh, piecewise, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.moments.closure import Recurrences, System, linearise
from derive.solve.moments.narrate import narrate
from derive.solve.moments.schedule import Schedule, Stretch, schedule
from derive.solve.result import Narration, Problem, Solution
from derive.solve.split import in_every_case

_READABLE = 300  # symbols; the next method leaves a longer polynomial nested


def solve(problem: Problem) -> Solution:
    return mean_of_limit(problem, late_mean)


def late_mean(problem: Problem) -> Solution:
    return in_every_case(problem.model, problem.subject, _solve)


def _solve(model: Model, body: sp.Expr) -> Solution:
    system = constant_system(model, body)
    found = closed_form(system.chain, model.space)
    form = found.form
    if not system.chain.repeated and size(form) > _READABLE:
        raise NotApplicable("multiplying out its few trials gives a very long formula")
    if form.has(-sp.oo) and holds(sp.Ge(system.schedule.function, 0, evaluate=False), model.space):
        form = _never_negative(form)
    steps = Narration(lambda: narrate(system, found))
    obligations = [Recurrences(system), *found.obligations]
    return Solution(form, tuple(obligations), steps, tuple(found.conditions))


def _never_negative(form: sp.Expr) -> sp.Expr:
    """The mean of a square can only grow upwards, so the test of its direction can go."""
    cases = cases_of(form)
    pairs = zip(cases, [*cases[1:], (None, None)])
    kept = [case for case, (after, _) in pairs if (case[0], after) != (sp.oo, -sp.oo)]
    return piecewise((sp.oo if value is -sp.oo else value, test) for value, test in kept)


def constant_system(model: Model, body: sp.Expr) -> System:
    plan = schedule(model, body)
    steady = _without_time(plan)
    try:
        return linearise(steady)
    except NotApplicable:
        if steady is plan:
            raise
        raise NotApplicable("its coefficients depend on the trial") from None


def _without_time(plan: Schedule) -> Schedule:
    """Make the trial's number, and each power c^trial, a state variable."""
    model, time = plan.model, plan.model.time
    parts = [e for stretch in plan.stretches for event in stretch.events for e in event.expressions]
    if model.continuous or not any(time in part.free_symbols for part in parts):
        return plan
    taken = model.names
    clocks: dict[sp.Expr, sp.Symbol] = {}  # by the ratio from trial to trial; 1 is the number

    def clock(ratio: sp.Expr) -> sp.Symbol:
        return clocks.setdefault(ratio, fresh([*taken, *clocks.values()], "GHT"))

    def steady(node: sp.Expr) -> sp.Expr:
        if time not in node.exp.free_symbols or time in node.base.free_symbols:
            return timeless(node.base) ** node.exp
        slope = sp.expand(node.exp).coeff(time)
        first = substitute(node, {time: 1})
        if time in sp.expand(node.exp - slope * time).free_symbols:
            raise NotApplicable("an exponent is not linear in the trial")
        return first * clock(node.base**slope) if node.base**slope != 1 else first

    def timeless(expr: sp.Basic) -> sp.Basic:
        return rewrite(expr, (sp.Pow, sp.exp), steady) if time in expr.free_symbols else expr

    def counted(expr: sp.Basic) -> sp.Basic:
        expr = timeless(expr)
        return substitute(expr, {time: clock(sp.S.One)}) if time in expr.free_symbols else expr

    events = [stretch.events[0].mapped(counted) for stretch in plan.stretches]
    update = {s: s + 1 if ratio == 1 else ratio * s for ratio, s in clocks.items()}
    meanings = {s: time if ratio == 1 else ratio ** (time - 1) for ratio, s in clocks.items()}
    stretches = (
        Stretch((replace(event, update={**event.update, **update}),), old.begin, old.length)
        for old, event in zip(plan.stretches, events)
    )
    model = replace(model, start={**model.start, **dict.fromkeys(update, sp.S.One)})
    return Schedule(model, tuple(stretches), plan.function, {**plan.meanings, **meanings})
