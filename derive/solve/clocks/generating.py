"""Generating functions of counts, and Laplace transforms of integrals.

A power z^count is itself a state variable, which each counted jump multiplies by z. The mean is
then linear in that variable, so it closes wherever the rest of the state does.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of
from derive.algebra.nodes import At, Computed, Expectation
from derive.algebra.tree import outermost, piecewise, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.model.jumps import table
from derive.model.model import Event, Model
from derive.model.relevance import without_constants
from derive.question.growth import Growth
from derive.question.times import fixed_readings
from derive.solve.clocks.counters import extended, tallied, unused
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.moments import closed
from derive.solve.result import Problem, Solution, Step, joined


def solve(problem: Problem) -> Solution:
    return mean_of_limit(problem, _late_mean)


def _late_mean(problem: Problem) -> Solution:
    model, body = tallied(*without_constants(problem.model, problem.subject))
    steps = []

    def carried(power: sp.Expr) -> sp.Expr:
        nonlocal model
        if not model.is_random(power.exp):
            return rewrite(power.base, (sp.Pow, sp.exp), carried) ** power.exp
        if model.is_random(power.base):
            raise NotApplicable("both the base and the exponent of a power are random")
        factors = []
        for term in sp.Add.make_args(sp.expand(power.exp, deep=False)):
            random = [part for part in sp.Mul.make_args(term) if model.is_random(part)]
            if len(random) != 1 or not isinstance(random[0], At | sp.Integral):
                factors.append(power.base**term)
                continue
            state = unused(model, body, "WZV")
            add = _with_power if isinstance(random[0], At) else _with_exponential
            model, time = add(model, state, power.base, term / random[0], random[0])
            factors.append(At(state.name, time))
            text = "Write {0} for {1}, and add it to the state."
            steps.append(Step(text, (factors[-1], power.base**term)))
        return sp.Mul(*factors)

    body = rewrite(body, (sp.Pow, sp.exp), carried)
    if not steps:
        raise NotApplicable("no count or integral stands in an exponent")
    if Growth(model).endless(body):  # the added variable has the power's means, but not its limit
        solution = closed.late_mean(Problem(model, body, problem.solve))
    else:
        solution = problem.solve(model, Expectation(body, True))
    if solution.form.has(Computed):
        raise NotApplicable("the equations of the generating function do not close")
    return joined(solution.form, [solution], *steps)


def _with_power(
    model: Model, state: sp.Symbol, base: sp.Expr, slope: sp.Expr, reading: At
) -> tuple[Model, sp.Expr]:
    (counter,) = [node.variable for node in fixed_readings(model, reading)]
    if counter not in table(model, model.events, [counter]).counters:
        raise NotApplicable(f"{counter} stands in an exponent, and is not a count")
    updates = {}
    for event in model.events:
        gain = event.update[counter] - counter
        cases = cases_of(gain)
        updates[event.name] = state * piecewise((base ** (slope * v), test) for v, test in cases)
    return extended(model, state, base ** (slope * counter), updates), reading.index


def _with_exponential(
    model: Model, state: sp.Symbol, base: sp.Expr, slope: sp.Expr, integral: sp.Integral
) -> tuple[Model, sp.Expr]:
    """In the mean, growing at rate f is the same as being doubled by a clock of rate f."""
    quantity, index, low, high = unfold(integral)
    bare = {node: node.variable for node in outermost(quantity, At) if node.index == index}
    rate = substitute(quantity, bare)
    if low != 0 or rate.has(index, At):
        raise NotApplicable("an integral is not one of a function of the state from time 0")
    model = extended(model, state, sp.S.One, {})
    update = {**{s: s for s in model.states}, state: state * (1 + slope * sp.log(base))}
    return replace(model, events=(*model.events, Event({}, update, state.name, rate))), high
