"""The expected-operator approximation: the mean operator is applied to the mean state."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tidy import tidy
from derive.algebra.tree import outermost, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import state_space
from derive.solve.approximate import concentrated
from derive.solve.approximate.attractor import Attractor
from derive.solve.approximate.orbit import is_linear, mean_model, orbit, unfolded
from derive.solve.approximate.rest import resting_point
from derive.solve.numeric.columns import is_analytic
from derive.solve.result import Problem, Solution, Status, Step, equation, joined

NOTE = "This is the expected-operator approximation: the state is taken to equal its mean."


def solve(problem: Problem) -> Solution:
    model = mean_model(problem.model)
    solution = _answer(problem, model)
    operator = [
        equation(
            concentrated.as_means(state, model, model.time + 1),
            concentrated.as_means(update, model, model.time),
        )
        for state, update in model.trial.update.items()
    ]
    step = Step(
        "Average the operators with their probabilities, and put the mean for the state.",
        displays=tuple(shown for shown in operator if shown != solution.form),
    )
    stated = Solution(sp.S.Zero, (), [step], status=Status.APPROXIMATE, notes=(NOTE,))
    return joined(solution.form, [stated, solution])


def _answer(problem: Problem, model: Model) -> Solution:
    question, parts = problem.subject, []

    def recurrence(node: nodes.Request) -> sp.Basic:
        asked = node.args[1]
        function, trial = concentrated.observed(asked, model)
        after = substitute(function, model.trial.update)
        later = rewrite(asked, nodes.At, lambda at: nodes.At(at.name, at.index + 1))
        return equation(later, concentrated.in_terms_of(asked, function, after, model, trial))

    def path(state: sp.Symbol, trial: sp.Expr) -> sp.Expr:
        concentrated.check_trial(trial, model)
        if trial is sp.oo:
            parts.append(_limit(problem, model, state))
            return parts[-1].form
        if is_linear(model.trial.update, state):
            return nodes.Expectation(nodes.At(state.name, trial), True)
        return orbit(model, state, trial)

    if isinstance(question, nodes.Request) and question.name == "recurrence":
        return Solution(recurrence(question), ())
    try:
        plain = concentrated.without_draws(question, model)
        if any(model.is_random(request) for request in outermost(plain, nodes.Request)):
            return problem.solve(model, question)
    except NotApplicable:
        return problem.solve(model, question)
    rest = problem.solve(model, unfolded(concentrated.along(path, plain, model), model.space))
    return joined(rest.form, [*parts, rest])


def _limit(problem: Problem, model: Model, state: sp.Symbol) -> Solution:
    update = model.trial.update
    formulas = sp.Tuple(*update.values())
    smooth = all(is_analytic(formulas, other) for other in update)
    if is_linear(update, state) or formulas.has(model.time, nodes.At) or not smooth:
        return problem.solve(model, nodes.Expectation(nodes.At(state.name, sp.oo), True))
    with suppress(NotApplicable):
        if not update[state].has(*set(update) - {state}):
            space = state_space(problem.model)
            space = space.including({state: replace(space.ranges[state], integer=False)})
            drift = tidy(update[state] - state, space)
            solution = resting_point(state, drift, model.start[state], space, steps=True)
            if all(obligation.check() for obligation in solution.obligations):
                return solution
    start, wanted = tuple(model.start.values()), model.states.index(state)
    attractor = Attractor(model.states, tuple(update[s] for s in model.states), start, wanted)
    step = Step("The path is followed into a box that the operator contracts onto one point.")
    return Solution(nodes.Computed.by(attractor), (), [step])
