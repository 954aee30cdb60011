"""Closed moments under a scenario: the same equations, with the moments at its opening as start.

Averaging the formula for each first state gives the same value. But that formula has every mode of
the system, and special cases for each, although a stationary start excites only a few.
"""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive.algebra.field import Field
from derive.algebra.linear.chain import Chain, Row
from derive.algebra.linear.formula import closed_form
from derive.algebra.nodes import Expectation
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.model import Model, at_trial
from derive.solve.moments.closed import constant_system, obligations_of
from derive.solve.moments.narrate import narrate
from derive.solve.result import Narration, Problem, Solution, Solver, Step, joined
from derive.solve.split import in_every_case


def closed_moments(problem: Problem) -> Solution:
    """Every clock must still run, so that the opening reaches no state that the model cannot."""
    model, body, solve = problem.model, problem.subject, problem.solve
    if not model.continuous or any(event not in model.events for event in model.all_events()):
        raise NotApplicable("the scenario stops a clock")
    return in_every_case(model, body, lambda model, body: _solve(model, body, solve))


def _solve(model: Model, body: sp.Expr, solve: Solver) -> Solution:
    system = constant_system(replace(model, opening=None), body)
    if not system.chain.repeated:
        raise NotApplicable("it reads only the first state")
    added = {s: first for s, first in system.goal.model.start.items() if s not in model.start}
    parts = [
        solve(
            model, Expectation(at_trial(substitute(m, added), set(model.states), sp.S.Zero), True)
        )
        for m in system.moments[0]
    ]
    if not all(part.form.is_rational_function() for part in parts):
        raise NotApplicable("the moments at the opening are not rational functions")
    system = replace(system, chain=_started(system.chain, [part.form for part in parts]))
    found = closed_form(system.chain, model.space)

    def steps() -> Iterator[Step]:
        yield Step("The moments at time 0 are those that the scenario gives.")
        yield from narrate(system, found)

    obligations = (system.obligation, *obligations_of(found, system.chain, model.space))
    own = Solution(found.form, obligations, Narration(steps), tuple(found.conditions))
    return joined(found.form, [own, *(replace(part, steps=()) for part in parts)])


def _started(chain: Chain, start: list[sp.Expr]) -> Chain:
    """The chain with another start, which may hold symbols that its field lacks."""
    field = Field([*chain.field.symbols, *start])

    def moved(row: Row) -> Row:
        return {j: field(entry.to_sympy()) for j, entry in row.items()}

    stages = [replace(stage, rows=list(map(moved, stage.rows))) for stage in chain.stages]
    return Chain(field, list(map(field, start)), stages, moved(chain.readout), chain.continuous)
