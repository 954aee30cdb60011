"""The chance of a few events in any number of phases: a count that stops above them is finite."""

from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At, Computed, Expectation
from derive.algebra.sign import holds
from derive.algebra.tree import is_indicator, piecewise
from derive.errors import NotApplicable
from derive.model.jumps import table
from derive.model.model import Model
from derive.solve.result import Solution, Solver, Step, joined

_MOST = 3  # each event more repeats every phase in the linear system


def by_capping(model: Model, body: sp.Expr, solve: Solver) -> Solution:
    test = body.args[0][1] if is_indicator(body) else None
    if not isinstance(test, sp.Rel) or not isinstance(test.lhs, At):
        raise NotApplicable("it does not compare one count with a number")
    counter, cap = sp.Symbol(test.lhs.name), test.rhs + 1
    jumps = table(model, model.events, [counter])
    rises = all(holds(sp.Ge(gain, 0), model.space) for gain in jumps.gains(counter))
    if not (cap.is_Integer and cap <= _MOST + 1 and counter in jumps.counters and rises):
        raise NotApplicable("it does not compare one count with a small number")
    if not all(model.start[state].is_Rational for state in jumps.states):
        raise NotApplicable("the first state depends on the parameters")

    def capped(value: sp.Expr) -> sp.Expr:
        return piecewise([(value, sp.Lt(counter, cap)), (counter, sp.true)])

    events = (
        replace(e, update={**e.update, counter: capped(e.update[counter])}) for e in model.events
    )
    solution = solve(replace(model, events=tuple(events)), Expectation(body, True))
    if solution.form.has(Computed):
        raise NotApplicable("the equations of the capped count do not close")
    step = Step("Let {0} be the count, stopped once it has reached {1}.", (counter, cap))
    return joined(solution.form, [solution], step)
