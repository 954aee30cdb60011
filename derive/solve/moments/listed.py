"""Binomial draws whose number depends on the state, but is small: their outcomes can be listed."""

from bisect import bisect_left
from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import Expectation
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tree import piecewise
from derive.errors import NotApplicable
from derive.model.distribution import MOST_LISTED, Distribution
from derive.model.model import Event
from derive.model.reach import state_space
from derive.solve.result import Problem, Solution


def solve(problem: Problem) -> Solution:
    model = problem.model
    if not any(_is_open(law) for event in model.events for law in event.draws.values()):
        raise NotApplicable("no binomial draw has a number that varies")
    space = state_space(model)
    listed = replace(model, events=tuple(_listed(event, space) for event in model.events))
    return problem.solve(listed, Expectation(problem.subject, True))


def _is_open(law: Distribution) -> bool:
    return law.name == "Binomial" and law.outcomes is None


def _listed(event: Event, space: Space) -> Event:
    draws = {}
    for draw, law in event.draws.items():
        draws[draw] = _as_categorical(draw, law, space) if _is_open(law) else law
        space = space.including({draw: draws[draw].range})
    return replace(event, draws=draws)


def _as_categorical(draw: sp.Symbol, law: Distribution, space: Space) -> Distribution:
    number, p = law.parameters
    sizes = range(MOST_LISTED + 1)
    most = bisect_left(sizes, True, key=lambda k: holds(sp.Le(number, k, evaluate=False), space))
    if most not in sizes:
        raise NotApplicable(f"the draw {draw} is not shown to be at most {MOST_LISTED}")

    def chance(k: int) -> sp.Expr:
        ways = sp.Mul(*(number - i for i in range(k))) / sp.factorial(k)
        return piecewise([(ways * p**k * (1 - p) ** (number - k), number >= k), (0, sp.true)])

    return Distribution("Categorical", *map(chance, range(most + 1)))
