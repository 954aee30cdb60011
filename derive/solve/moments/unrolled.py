"""Any function of the first few trials, by applying the operator once for each."""

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.obligation import Identity
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.operator import average, branches, starts
from derive.question.paths import stateful
from derive.solve.result import Problem, Solution, Step

_MOST_PATHS = 16


def solve(problem: Problem) -> Solution:
    model, function, horizon = stateful(problem.model, problem.subject)
    rows = branches(model.trial)
    if not horizon.is_Integer or horizon > 8 or len(rows) ** (horizon - 1) > _MOST_PATHS:
        raise NotApplicable(f"it needs more than {_MOST_PATHS} paths")
    for trial in reversed(range(1, int(horizon))):
        function = substitute(average(function, rows), {model.time: trial})
    total = average(function, starts(model))
    whole = Identity("the paths' probabilities sum to 1", average(sp.S.One, rows), 1, model.space)
    step = Step("Weight each path by its probability, and add.")
    return Solution(combine(total, problem.model.space), (whole,), (step,))
