"""Limits of walks: states that move by fixed steps on some scale, or only ever one way.

`logit`, `one_way` and `urn` each cover one kind, and `ends` values the question where they end.
"""

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.model import at_trial
from derive.question.paths import stateful
from derive.solve.numeric.chain import chain_for
from derive.solve.result import Problem, Solution, Step
from derive.solve.walks import logit, one_way, urn


def solve(problem: Problem, time_average: bool = False) -> Solution:
    chain, horizon = chain_for(problem.model, problem.subject)
    if horizon is not sp.oo:
        raise NotApplicable("the horizon is finite")
    if chain.steps.has(chain.time, At):
        raise NotApplicable("the model changes with the trial's number")
    if all(move.after == chain.states for move in chain.moves):
        firsts = (m.chance * substitute(chain.function, chain.values(m)) for m in chain.starts)
        return Solution(sp.Add(*firsts), (), [Step("The state never changes.")])
    own = set(chain.states) <= set(problem.model.states)
    if chain.states[0] not in problem.model.states:
        longer = stateful(problem.model, problem.subject)
        function = at_trial(longer.function, {*longer.model.states}, sp.oo)
        problem = Problem(longer.model, function, problem.solve)
    if len(chain.states) == 1:
        return one_way.limit(problem, chain) or logit.limit(problem, chain, time_average)
    if own:
        return urn.limit(problem, chain)
    return one_way.endless_total(problem, chain)
