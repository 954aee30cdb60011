"""Moments that close with coefficients that depend on the trial: urns and running means."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.calculus.recurrence import Recurrences, Terms, added
from derive.algebra.cases import combine
from derive.algebra.graphs import blocks
from derive.algebra.linear.chain import Stage
from derive.algebra.nodes import At, Expectation, LimitOf, Passage
from derive.algebra.obligation import Identity, Obligation
from derive.algebra.sign import decide
from derive.algebra.space import TRIALS
from derive.algebra.tidy import factored, tidy
from derive.algebra.tree import FOLDS, fresh, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model, at_trial
from derive.model.operator import branches, starts
from derive.question.goal import goal_of
from derive.question.times import Undecided
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.moments import closure
from derive.solve.moments.narrate import recurrences
from derive.solve.result import Narration, Problem, Solution, Step, equation
from derive.solve.split import in_every_case


def solve(problem: Problem) -> Solution:
    return mean_of_limit(problem, late_mean)


def late_mean(problem: Problem) -> Solution:
    model, body, steps = problem.model, problem.subject, []
    while known := next(_determined(model, body), None):
        state, value = known
        if any(at.index is sp.oo for at in body.atoms(At)) and not body.has(*FOLDS, Passage):
            return _as_limit(problem)
        line = equation(At(state.name, model.time), at_trial(value, model.variables, model.time))
        steps.append(Step("Every outcome changes one total alike, so", displays=(line,)))
        body = rewrite(body, At, lambda at: _put(at, line, model.time))  # noqa: B023
        model = _eliminating(model, state, value)
    solution = in_every_case(model, body, _solve)
    return replace(solution, steps=Narration(lambda: [*steps, *solution.steps]))


def _determined(model: Model, body: sp.Expr) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
    """States that the others and the trial determine, as a denominator is not random."""
    bare = rewrite(body, At, lambda at: at.variable if model.is_random(at) else at)
    powers = [p for e in [*model.trial.expressions, bare] for p in sorted(e.atoms(sp.Pow), key=str)]
    for total in (power.base for power in powers if power.exp.is_negative):
        states = [state for state in model.states if state in total.free_symbols]
        if not states or total.free_symbols & model.variables - set(states):
            continue
        total = total.as_independent(*states, as_Add=True)[1]
        slope = total.diff(states[-1])
        steps = {
            tidy(substitute(total, b.update) - total, model.space) for b in branches(model.trial)
        }
        firsts = {tidy(substitute(total, b.update), model.space) for b in starts(model)}
        if len(steps) == len(firsts) == 1 and slope.is_Rational:
            (step,), (first,) = steps, firsts
            if not (step.has(model.time, *model.variables) or first.has(*model.variables)):
                yield states[-1], states[-1] + (first + step * (model.time - 1) - total) / slope


def _put(node: At, line: sp.Eq, time: sp.Symbol) -> sp.Expr:
    return substitute(line.rhs, {time: node.index}) if node.name == line.lhs.name else node


def _as_limit(problem: Problem) -> Solution:
    """A total that grows has no value at infinity, so the mean is found on a trial first."""
    model, body = problem.model, problem.subject
    trial = fresh([body, *model.names], "KM")
    finite = rewrite(body, At, lambda at: at.xreplace({sp.oo: trial}))
    wider = replace(model, space=model.space.including({trial: TRIALS}))
    return problem.solve(wider, LimitOf(Expectation(finite, True), trial, sp.oo))


def _eliminating(model: Model, state: sp.Symbol, value: sp.Expr) -> Model:
    trial = model.trial.mapped(lambda expr: substitute(expr, {state: value}))
    if any(start.has(state) for start in model.start.values()):
        raise NotApplicable(f"another first value depends on {state}")
    update = {other: new for other, new in trial.update.items() if other != state}
    start = {other: first for other, first in model.start.items() if other != state}
    return replace(model, start=start, events=(Event(trial.draws, update),))


def _solve(model: Model, body: sp.Expr) -> Solution:
    plan = goal_of(model, body)
    system = closure.linearise(plan)
    chain, space, time = system.chain, plan.model.space, plan.model.time
    obligations: list[Identity] = []
    values = [factored(value, space) for value in chain.start]
    endless = None
    for stage, stretch in zip(chain.stages, system.stretches):
        rows = [{j: factored(a, space) for j, a in row.items()} for row in stage.rows]
        if stage.length is None:
            values = _stepped(rows, values, time, stretch.begin)
            continue
        begin, end = stretch.begin, stretch.begin + stage.length
        if any(i in row and _at(row[i], time, begin) == 0 for i, row in enumerate(rows)):
            # The first trial wipes out the past, and the closed form begins after it.
            started = sp.Gt(stage.length, 0, evaluate=False)
            if (verdict := decide(started, model.space)) is None:
                raise Undecided(started)
            if not verdict:
                continue
            values, begin = _stepped(rows, values, time, begin), begin + 1
        solver = Recurrences(time, begin, model.space)
        if stage.length is sp.oo:
            end, endless = time, solver.domain
        values = [solver.value(x, end) for x in _solved(stage, rows, values, solver, obligations)]
    form = sp.Add(*(factored(a, space) * values[j] for j, a in chain.readout.items()))
    form = combine(form if endless is None else limit(form, time, sp.oo, endless), model.space)
    last = Step(
        "Each equation is of first order once the lower moments are known, so solve them in turn."
    )
    checks: tuple[Obligation, ...] = (system.obligation, *obligations)
    return Solution(form, checks, Narration(lambda: [*recurrences(system), last]))


def _at(expr: sp.Expr, time: sp.Symbol, trial: sp.Expr) -> sp.Expr:
    return substitute(expr, {time: trial})


def _stepped(
    rows: list[dict[int, sp.Expr]], values: list[sp.Expr], time: sp.Symbol, at: sp.Expr
) -> list[sp.Expr]:
    return [sp.Add(*(_at(a, time, at) * values[j] for j, a in row.items())) for row in rows]


def _solved(
    stage: Stage,
    rows: list[dict[int, sp.Expr]],
    firsts: list[sp.Expr],
    solver: Recurrences,
    obligations: list[Identity],
) -> list[Terms]:
    found: dict[int, Terms] = {}
    domain = solver.domain
    for i, *others in blocks(stage.rows):
        if others:
            raise NotApplicable("its moments depend on each other in a circle")
        parts = ({r: a * c for r, c in found[j].items()} for j, a in rows[i].items() if j != i)
        forcing = {r: c for r, total in added(*parts).items() if (c := tidy(total, domain)) != 0}
        found[i], checks = solver.solve(rows[i].get(i, sp.S.Zero), forcing, firsts[i])
        obligations += checks
    return [found[i] for i in range(len(rows))]
