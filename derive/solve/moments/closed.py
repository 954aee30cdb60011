"""Moments that close: a linear system with constant coefficients, for trials and for clocks."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.linear import chain as chains
from derive.algebra.linear.formula import closed_form
from derive.algebra.sign import holds
from derive.algebra.tree import fresh, piecewise, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.solve.engine import joined
from derive.solve.moments.closure import Recurrences, System, linearise
from derive.solve.moments.narrate import narrate
from derive.solve.moments.schedule import Schedule, Stretch, Unordered, schedule
from derive.solve.query import settle
from derive.solve.result import Narration, Problem, Solution


def solve(problem: Problem) -> Solution:
    return in_every_order(problem.model, problem.subject, _solve)


def matrix_form(model: Model, body: sp.Expr) -> sp.Expr:
    """The mean as a product of matrices, which has no special cases."""

    def as_matrices(model: Model, body: sp.Expr) -> Solution:
        return Solution(chains.matrix_form(constant_system(model, body).chain, model.space), ())

    return in_every_order(model, body, as_matrices).form


def in_every_order(
    model: Model, body: sp.Expr, method: Callable[[Model, sp.Expr], Solution]
) -> Solution:
    """Apply a method, with a case for each order of the times in the question."""
    try:
        return method(model, body)
    except Unordered as unordered:
        a, b = unordered.args
    step = int(not model.continuous)
    cases, parts = [], []
    for test, low, high in ((sp.Gt(a, b), b + step, a), (sp.Le(a, b), a, b)):
        inner = replace(model, space=model.space.assuming(test))
        values = {}
        if holds(sp.Ge(low, high, evaluate=False), inner.space):
            values, _ = settle([_solved(low - high)], model.space)
            test = sp.Eq(*next(iter(values.items())), evaluate=False) if values else test
        if inner.space.facts.count(test) > 1:
            raise NotApplicable(f"the order of the times {a} and {b} could not be settled")
        parts.append(in_every_order(inner.fixing(values), substitute(body, values), method))
        cases.append((parts[-1].form, test))
    form = piecewise([cases[0], (cases[1][0], sp.true)])
    if isinstance(cases[1][1], sp.Eq):
        form = piecewise([cases[1], (cases[0][0], sp.true)])
    return joined(combine(form, model.space), parts)


def _solved(difference: sp.Expr) -> sp.Basic:
    for symbol in sorted(difference.free_symbols, key=str, reverse=True):
        if (slope := difference.coeff(symbol)) in (1, -1):
            return sp.Eq(symbol, symbol - slope * difference, evaluate=False)
    return sp.true


def _solve(model: Model, body: sp.Expr) -> Solution:
    system = constant_system(model, body)
    found = closed_form(system.chain, model.space)
    steps = Narration(lambda: narrate(system, found))
    obligations = found.obligations or [Recurrences(system)]
    return Solution(found.form, tuple(obligations), steps, tuple(found.conditions))


def constant_system(model: Model, body: sp.Expr) -> System:
    return linearise(_without_time(schedule(model, body)))


def _without_time(plan: Schedule) -> Schedule:
    """Make the trial's number, and each power c^trial, a state variable."""
    model, time = plan.model, plan.model.time
    parts = [e for stretch in plan.stretches for event in stretch.events for e in event.expressions]
    if model.continuous or not any(time in part.free_symbols for part in parts):
        return plan
    taken = [*model.space.ranges, *model.variables]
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
