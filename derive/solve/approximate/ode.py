"""`ode(question)`: the differential equation of a mean. For trials it is an approximation."""

import sympy as sp

from derive.algebra.nodes import Request
from derive.algebra.tidy import tidy
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import apply
from derive.solve.approximate import concentrated
from derive.solve.requests import recurrence
from derive.solve.result import Problem, Solution, Status, Step, equation

NOTE = "This is the differential-equation approximation: the state follows its mean rate of change."


def drifts(model: Model) -> dict[sp.Symbol, sp.Expr]:
    """The mean change of each state in one trial, or its mean rate of change."""
    if model.opening:
        raise NotApplicable("the scenario does not begin at the model's start")
    kept = 0 if model.continuous else 1
    return {state: tidy(apply(model, state) - kept * state, model.space) for state in model.states}


def solve(problem: Problem) -> Solution:
    if problem.model.continuous:
        return recurrence.solve(problem)
    step = Step("Let the trial's number be continuous, and put the mean for the state.")
    form = mean_field(problem.subject, problem.model)
    return Solution(form, (), [step], status=Status.APPROXIMATE, notes=(NOTE,))


def mean_field(request: Request, model: Model) -> sp.Eq:
    question, function = _observed(request, model)
    change = sp.Add(*(sp.diff(function, state) * rate for state, rate in drifts(model).items()))
    change = tidy(change + sp.diff(function, model.time), model.space)
    right = concentrated.in_terms_of(question, function, change, model, model.time)
    return equation(sp.Derivative(question, model.time, evaluate=False), right)


def _observed(request: Request, model: Model) -> tuple[sp.Expr, sp.Expr]:
    function, time = concentrated.observed(request.args[1], model)
    if time != model.time or function.has(sp.Piecewise) and not model.continuous:
        raise NotApplicable(f"the question is not a smooth function of the state at {model.time}")
    return request.args[1], function
