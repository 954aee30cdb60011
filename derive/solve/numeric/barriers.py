"""Absorption of a martingale, and the parameters at which a state never moves."""

import sympy as sp

from derive.algebra.cases import as_condition, cases_of, zeros
from derive.algebra.nodes import Expectation
from derive.algebra.obligation import Identity, Inequality
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import piecewise, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.solve.numeric.line import Line
from derive.solve.numeric.plan import between_barriers
from derive.solve.result import Problem, Solution, Step, joined


def martingale(problem: Problem, line: Line) -> Solution | None:
    """A bounded martingale converges, keeps its mean, and rests only where it has no variance."""
    x = line.x
    drift = sp.Add(*(chance * (image - x) for chance, image in line.moves))
    if len(line.absorbing) < 2 or not is_zero(drift, line.space):
        return None
    spread = tidy(sp.Add(*(chance * (image - x) ** 2 for chance, image in line.moves)), line.space)
    straight = between_barriers(line)
    firsts = (m.chance * substitute(straight, line.chain.values(m)) for m in line.chain.starts)
    still, moving = where_still(problem, spread, x, line.space)
    solution = Solution(
        tidy(sp.Add(*firsts), line.space),
        (
            Identity("the state is a martingale", drift, sp.S.Zero, line.space),
            Inequality("it can rest only at the barriers", sp.Gt(spread, 0), moving),
        ),
        [
            Step(
                "The mean change of the state is zero, so it is a bounded martingale: it converges "
                "and keeps its mean. The variance of its change, {0}, vanishes only at {1} and "
                "{2}, so it ends at one of them.",
                (spread, line.low, line.high),
            )
        ],
    )
    return with_cases(still, solution)


def where_still(
    problem: Problem, spread: sp.Expr, x: sp.Symbol, space: Space
) -> tuple[list[tuple[sp.Basic, Solution]], Space]:
    """The answers at the parameters for which x never moves, and the space of all the others."""
    if holds(sp.Gt(spread, 0), space):
        return [], space
    faces = zeros(spread, space)
    if faces is None or any(not face or sp.Tuple(*face, *face.values()).has(x) for face in faces):
        raise NotApplicable("the state may come to rest inside its range")
    cases = []
    for face in faces:
        question = Expectation(substitute(problem.subject, face), True)
        cases.append((as_condition(face), problem.solve(problem.model.fixing(face), question)))
    return cases, space.assuming(sp.Gt(spread, 0))


def with_cases(cases: list[tuple[sp.Basic, Solution]], general: Solution) -> Solution:
    if not cases:
        return general
    rest = cases_of(general.form)
    form = piecewise([*((solution.form, test) for test, solution in cases), *rest])
    return joined(form, [general, *(solution for _, solution in cases)])
