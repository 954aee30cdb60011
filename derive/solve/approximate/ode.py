"""`ode(question)`: the differential equation of a mean. For trials it is an approximation."""

import sympy as sp

from derive.algebra.nodes import At, Expectation, Request
from derive.algebra.obligation import Identity
from derive.algebra.tidy import tidy
from derive.algebra.tree import rewrite, substitute
from derive.errors import NotApplicable
from derive.model.explosion import require_no_explosion
from derive.model.model import Model
from derive.model.operator import apply
from derive.solve.approximate import concentrated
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
        return _exact(problem.subject, problem.model)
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


def _exact(request: Request, model: Model) -> Solution:
    """Dynkin's formula: the derivative of a mean is the mean of the generator."""
    question, function = _observed(request, model)
    if not isinstance(question, Expectation) or question.args[1] is not sp.true:
        raise NotApplicable("the question is not a plain mean")
    require_no_explosion(model, function)
    change = sp.expand(apply(model, function) + sp.diff(function, model.time))
    now = {state: At(state.name, model.time) for state in model.states}
    weights: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(change):
        weight, part = term.as_independent(*model.states, as_Add=False)
        mean = part if part == 1 else Expectation(substitute(part, now), True)
        weights[mean] = weights.get(mean, 0) + weight
    right = sp.Add(*(tidy(weight, model.space) * mean for mean, weight in weights.items()))
    form = equation(sp.Derivative(question, model.time, evaluate=False), right)
    bare = rewrite(right, Expectation, lambda mean: mean.args[0])
    statement = "the right side is the mean of the generator"
    collected = Identity(statement, bare, substitute(change, now), model.space)
    return Solution(
        form, (collected,), [Step("The derivative of a mean is the mean of the generator.")]
    )
