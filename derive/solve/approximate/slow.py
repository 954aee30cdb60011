"""A long-run mean as a series in a small learning rate.

With steps of order e, the state stays within about sqrt(e) of the zero of its drift. Let y be the
distance. Under the stationary law E (T - 1) y^j = 0, which trades y^j for terms of no lower order.
Doing so until no y is left gives the series.
"""

from math import comb

import sympy as sp

from derive.algebra.cases import positive
from derive.algebra.field import Field, Fraction
from derive.algebra.nodes import Computed
from derive.algebra.space import Range, Space
from derive.algebra.tidy import factored, tidy
from derive.algebra.tree import fresh, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.solve.approximate.rest import resting_point
from derive.solve.approximate.taylor import taylor
from derive.solve.numeric.enclosed import LongRun
from derive.solve.numeric.line import line_of
from derive.solve.result import Solution, Status, Step, equation

# The coefficient of e^i y^j, by (i, j). The term's order is that of y^(2i + j).
Series = dict[tuple[int, int], Fraction]


def slow_series(
    node: Computed, rate: sp.Symbol, point: sp.Expr, order: int, space: Space
) -> Solution:
    procedure = node.procedure
    if not isinstance(procedure, LongRun) or len(procedure.chain.states) > 1:
        raise NotApplicable("the question has no formula, and is not a long-run mean of one state")
    values = dict(zip(procedure.symbols, node.args[1:]))
    line = line_of(procedure.chain.mapped(lambda e: substitute(e, values)), space)
    x, top = line.x, 2 * order

    def table(expr: sp.Expr, highest: int) -> dict[tuple[int, int], sp.Expr]:
        by_rate = taylor(expr, rate, point, highest // 2, line.space)
        return {
            (i, j): sp.diff(c, x, j) / sp.factorial(j)
            for i, c in enumerate(by_rate)
            for j in range(highest - 2 * i + 1)
        }

    steps = [(chance, tidy(image - x, line.space)) for chance, image in line.moves]
    if not all(is_zero(substitute(step, {rate: point}), line.space) for _, step in steps):
        raise NotApplicable(f"the state still moves when {rate} is {point}")
    # The k-th moment of a step, over e.
    moments = [
        table(sp.Add(*(chance * step**k for chance, step in steps)) / (rate - point), max(top, 1))
        for k in range(1, order + 2)
    ]
    side = -1 if space.ranges.get(rate, Range()).high == point else 1
    drift, slope = tidy(side * moments[0][0, 0], line.space), sp.Dummy()
    ends = [line.at(drift, line.low), line.at(-drift, line.high)]
    conditions = tuple(test for end in ends if (test := positive(end, space)) is not sp.true)
    if sp.false in conditions:
        raise NotApplicable("the drift does not point inwards at both ends")
    closed = space.assuming(*conditions).including({x: Range(line.low, line.high)})
    centre = resting_point(x, drift, (line.low + line.high) / 2, closed, steps=False)
    exact_slope = moments[0][0, 1]
    moments[0] |= {(0, 0): sp.S.Zero, (0, 1): slope}
    terms = _eliminated(table(line.chain.function, top), moments, top, space)
    name = fresh([*space.ranges, x], "VWU")
    shown = sp.Add(*(c * (rate - point) ** i for i, c in enumerate(terms)))
    shown = substitute(shown, {slope: tidy(exact_slope, space)})
    text = (
        "For a small rate the state stays near the zero {0} of its drift. Each power of the "
        "distance from it keeps its mean from trial to trial, and those equations in turn give"
    )
    step = Step(text, (name,), (equation(sp.Symbol("mu"), substitute(shown, {x: name})),))
    note = f"This is an asymptotic series of order {order} in a small learning rate."
    form = substitute(shown, {x: centre.form})
    narration = [*centre.steps, step]
    return Solution(form, centre.obligations, narration, conditions, Status.APPROXIMATE, (note,))


def _eliminated(
    function: dict[tuple[int, int], sp.Expr],
    moments: list[dict[tuple[int, int], sp.Expr]],
    top: int,
    space: Space,
) -> list[sp.Expr]:
    field = Field([*function.values(), *(c for table in moments for c in table.values())])
    left: Series = {key: field(c) for key, c in function.items()}
    slope = field(moments[0][0, 1])
    for weight in range(1, top + 1):
        for i in range((weight + 1) // 2):
            j = weight - 2 * i
            scale = left[i, j] / (slope * field.constant(j))
            for k, table in enumerate(moments[:j], 1):
                for (a, b), c in table.items():
                    key = (i + a, j - k + b)
                    if c != 0 and key in left:
                        change = scale * field(c) * field.constant(comb(j, k))
                        left[key] = (left[key] - change).reduced()
    return [factored(left[i, 0], space) for i in range(top // 2 + 1)]
