"""The admissible values of real parameters, as the image of a box.

A parameter whose bounds depend on earlier ones is measured as a share of the room that they leave.
A joint condition becomes a bound on its last parameter, and by Fourier-Motzkin elimination the
earlier ones are bounded so that this room is never empty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import sympy as sp

from derive.algebra.graphs import maximal
from derive.algebra.sign import decide, holds
from derive.algebra.space import Space
from derive.algebra.tree import conjuncts, substitute
from derive.data.generation.densities import barrier
from derive.data.generation.kernels import differentiated
from derive.data.maximum.optimise import Box, Objective, Score
from derive.errors import InputError
from derive.language.printer import to_text

MARGIN = 1e-9  # how far inside an open end the search stops

End = tuple[sp.Expr, bool]  # a bound, and whether it is open


@dataclass(frozen=True, eq=False)
class Region:
    symbols: tuple[sp.Symbol, ...]
    box: Box
    chart: Callable[..., tuple] | None  # None where the coordinates are the parameters

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parameters at some points, their Jacobians, and which points are admissible."""
        count, size = points.shape
        if self.chart is None:
            return points, np.broadcast_to(np.eye(size), (count, size, size)), np.ones(count, bool)
        (penalty, *values), (_, *rows) = self.chart(*points.T)
        parameters, jacobians = np.empty((count, size)), np.zeros((count, size, size))
        for i, (value, row) in enumerate(zip(values, rows)):
            parameters[:, i] = value
            for j, slope in row:
                jacobians[:, i, j] = slope
        return parameters, jacobians, np.isfinite(parameters).all(axis=1) & (penalty == 0)

    def pulled_back(self, objective: Objective) -> Objective:
        """A function of the parameters as one of the box, and minus infinity where it fails."""

        def on_box(points: np.ndarray, groups: np.ndarray, wanted: int) -> Score:
            parameters, jacobians, inside = self.locate(points)
            score = objective(parameters, groups, wanted)
            gradient, information = score.gradient, score.information
            if self.chart is not None:
                gradient = np.einsum("bi,bij->bj", gradient, jacobians)
                information = jacobians.transpose(0, 2, 1) @ information @ jacobians
            inside &= np.isfinite(score.value + information.sum(axis=(1, 2)))
            return Score(np.where(inside, score.value, -np.inf), gradient, information)

        return on_box

    def scattered(self, count: int, rng: np.random.Generator, sharpness: int) -> np.ndarray:
        """A Latin hypercube of points, centre first. Endless ranges are tried at many scales.

        A sharpness above 1 drives the points towards the faces.
        """
        size, low, high = len(self.symbols), self.box.low, self.box.high
        shares = (rng.random((count, size)).argsort(axis=0) + rng.random((count, size))) / count
        shares[0] = 0.5
        scales = 10 ** (rng.normal(0, 1.2, (count, size)) * np.linspace(0, 1, count)[:, None])
        odds = (shares / (1 - shares)) ** sharpness
        return np.select(
            [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)],
            [high - (high - low) / (1 + odds), low + odds * scales, high - odds * scales],
            np.log(odds) * scales / 2,
        )


def region(space: Space, symbols: Sequence[sp.Symbol]) -> Region:
    """The region of some real parameters, which are in the space's order and tied to no others."""
    tests = [part for fact in space.facts for part in conjuncts(fact)]
    tests = [test for test in tests if set() < test.free_symbols <= set(symbols)]
    domains, ends, others = Space(space.ranges), {}, []
    for symbol in reversed(symbols):
        known = space.ranges[symbol]
        lows, highs = [(known.low, known.low_open)], [(known.high, known.high_open)]
        for test in [test for test in tests if test.has(symbol)]:
            tests.remove(test)
            if not holds(test, domains) and not _as_bound(test, symbol, domains, lows, highs):
                others.append(test)
        lows, highs = _tightest(lows, 1, domains), _tightest(highs, -1, domains)
        for (low, low_open), (high, high_open) in product(lows, highs):
            if low.is_finite is not False and high.is_finite is not False and low != high:
                tests.append((sp.Lt if low_open or high_open else sp.Le)(low, high))
        ends[symbol] = lows, highs
    for test in tests:
        if decide(test, domains) is False:
            raise InputError(f"no values of the parameters meet every condition: {to_text(test)}")
    values: dict[sp.Symbol, sp.Expr] = {}
    faces, open_ends = [], []
    for symbol in symbols:
        lows, highs = ([substitute(end, values) for end, _ in side] for side in ends[symbol])
        pinned = set(lows) & set(highs)
        low, high = [min(pinned, key=str)] * 2 if pinned else (sp.Max(*lows), sp.Min(*highs))
        values[symbol], face = _coordinate(symbol, low, high)
        opened = [not pinned and any(is_open for _, is_open in side) for side in ends[symbol]]
        margin = MARGIN * min(face[1] - face[0], 1)
        faces.append((face[0] + margin * opened[0], face[1] - margin * opened[1]))
        open_ends.append(opened)
    chart = None
    if others or any(value != symbol for symbol, value in values.items()):
        penalty = barrier(substitute(test, values) for test in others)
        chart = differentiated("chart", symbols, [penalty, *values.values()], symbols).function()
    low_faces, high_faces = np.array(faces).reshape(-1, 2).T
    box = Box(low_faces, high_faces, np.array(open_ends, bool).reshape(-1, 2).T)
    return Region(tuple(symbols), box, chart)


def _as_bound(
    test: sp.Basic, symbol: sp.Symbol, space: Space, lows: list[End], highs: list[End]
) -> bool:
    """Add the condition to the symbol's bounds, if it is linear with a slope of known sign."""
    if not test.is_Relational or isinstance(test, sp.Ne):
        return False
    surplus = test.lhs - test.rhs if isinstance(test, sp.Eq) else test.gts - test.lts
    line = surplus.as_poly(symbol)
    if line is None or line.degree() != 1:
        return False
    slope, constant = line.all_coeffs()
    rising, falling = (holds(sp.Ge(s, 0, evaluate=False), space) for s in (slope, -slope))
    if rising or falling:
        for side in [lows, highs] if isinstance(test, sp.Eq) else [lows if rising else highs]:
            side.append((-constant / slope, isinstance(test, sp.Lt | sp.Gt)))
    return rising or falling


def _tightest(ends: list[End], inward: int, space: Space) -> list[End]:
    """The bounds that no other implies."""

    def implies(end: End, other: End) -> bool:
        test = sp.Gt if other[1] and not end[1] else sp.Ge
        return bool(other[0].is_infinite) or (
            not end[0].is_infinite
            and holds(test(inward * (end[0] - other[0]), 0, evaluate=False), space)
        )

    return maximal(ends, implies)


def _coordinate(
    symbol: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> tuple[sp.Expr, tuple[float, float]]:
    """A parameter in terms of its coordinate, which has the same name, and the faces of that."""
    if low == high:
        return low, (0.0, 0.0)
    if low.is_number and high.is_number:
        return symbol, (float(low), float(high))
    if high is sp.oo:
        return low + symbol, (0.0, np.inf)
    if low is -sp.oo:
        return high + symbol, (-np.inf, 0.0)
    return low * (1 - symbol) + high * symbol, (0.0, 1.0)
