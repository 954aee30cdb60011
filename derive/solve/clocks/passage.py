"""The time at which a condition first holds, by a flag that stays 1 until then."""

from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At, Expectation, First, Last
from derive.algebra.scoped import Integral
from derive.algebra.tree import indicator, outermost, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.solve.clocks.counters import extended, unused
from derive.solve.result import Problem, Solution, Step, joined


def solve(problem: Problem) -> Solution:
    model, body = problem.model, problem.subject
    if body.has(Last) or not body.has(First):
        raise NotApplicable("it asks for no first passage")
    steps = []
    for node in list(outermost(body, First)):
        flag, index = unused(model, body, "FGW"), node.args[1]
        model = _flagged(model, flag, node)
        body = rewrite(body, sp.Rel, lambda test: _compared(test, node, flag))  # noqa: B023
        body = substitute(body, {node: Integral(At(flag.name, index), (index, 0, sp.oo))})
        text = "Add a flag {0} to the state, which is 1 until {1} and 0 from then on."
        steps.append(Step(text, (flag, node)))
    solution = problem.solve(model, Expectation(body, True))
    return joined(solution.form, [solution], *steps)


def _flagged(model: Model, flag: sp.Symbol, node: First) -> Model:
    test, index = node.args
    test = substitute(test, {At(state.name, index): state for state in model.states})
    if test.has(At, index):
        raise NotApplicable("the condition of a passage is not one on the present state")

    def missed(update: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        return 1 - indicator(substitute(test, update))

    updates = {event.name: flag * missed(dict(event.update)) for event in model.events}
    if model.opening is None:
        return extended(model, flag, missed({}), updates)
    # The flag is raised by the opening, whatever came before it.
    model = extended(model, flag, sp.S.One, updates)
    opening = model.opening
    assert opening is not None
    event = opening.event or replace(
        model.events[0], draws={}, update={s: s for s in model.states}, rate=sp.S.One
    )
    event = replace(event, update={**event.update, flag: missed(dict(event.update))})
    return replace(model, opening=replace(opening, event=event))


def _compared(test: sp.Rel, node: First, flag: sp.Symbol) -> sp.Basic:
    """A passage has a density except at 0, where it may be at once, and at `oo`."""
    test = test.reversed if test.rhs == node else test
    time = test.rhs
    if test.lhs != node or time.has(At, First):
        return test
    waiting, ever = At(flag.name, time), sp.Gt(time, 0)
    if time is sp.oo:
        after, before = sp.S.Zero, 1 - waiting
    else:
        after, before = waiting, (1 - waiting) * indicator(ever)
    truth = {"<": before, ">": after, "<=": 1 - after, ">=": 1 - before}
    truth |= {"==": 1 - before - after, "!=": before + after}
    return sp.Eq(truth[test.rel_op], 1, evaluate=False)
