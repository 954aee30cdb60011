"""The limit over trials of a mean that has no formula, as a question about the state at `oo`."""

from derive.algebra.nodes import Expectation
from derive.solve.average import in_the_end
from derive.solve.result import Problem, Solution


def solve(problem: Problem) -> Solution:
    model = problem.model
    return problem.solve(model, Expectation(in_the_end(problem.subject, model), True))
