"""Weighted compositions in the Chebyshev basis of an interval, with rigorous errors.

Every |T_j| is at most 1 on the interval, so the sum of a series' absolute coefficients bounds it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import add, mul, sub

import sympy as sp
from flint import acb, arb, arb_mat, arb_poly, ctx, fmpq

from derive.algebra.evaluate import NoValue, Value, evaluate
from derive.solve.numeric.columns import Columns

# The operator u -> sum of weight(x) u(image(x)), as pairs (weight, image).
Terms = tuple[tuple[sp.Expr, sp.Expr], ...]

_ELLIPSES = tuple(1 + fmpq(k, 128) for k in (640, 256, 128, 64, 32, 16, 8))
_ARCS = 48


@dataclass(frozen=True)
class Image:
    """Column j holds the first coefficients of the operator applied to T_j."""

    matrix: arb_mat
    spill: list[arb]  # a bound on what each column leaves out

    def error(self, series: arb_mat) -> arb:
        return sum(map(mul, self.spill, map(abs, series.entries())), arb(0))


def norm(series: arb_mat) -> arb:
    return sum(map(abs, series.entries()), arb(0)).upper()


class Basis:
    """The first `size` Chebyshev polynomials of an interval. Formulas have no other symbol."""

    def __init__(self, x: sp.Symbol, low: sp.Expr, high: sp.Expr, size: int) -> None:
        self.x, self.size, self.ends = x, size, (low, high)
        self.middle, self.half = (arb(evaluate(e / 2, {})) for e in (low + high, high - low))
        self._transforms: dict[int, arb_mat] = {}
        self._images: dict[tuple[Terms, int], Image] = {}

    def series(self, function: sp.Expr) -> tuple[arb_mat, arb]:
        """The coefficients of a function, and a bound on the error."""
        image = self.image(((function, self.x),), 1)
        return image.matrix, image.spill[0]

    def image(self, terms: Terms, columns: int = 0) -> Image:
        key = (terms, columns or self.size)
        if key not in self._images:
            self._images[key] = self._image(*key)
        return self._images[key]

    def at(self, series: arb_mat, place: sp.Expr) -> arb:
        return _clenshaw(series.entries(), (evaluate(place, {}) - self.middle) / self.half)

    def largest(self, function: sp.Expr) -> arb:
        """A bound on a function's size."""
        if not function.has(self.x):
            return abs(arb(evaluate(function, {}))).upper()
        series, error = self.series(function)
        return (norm(series) + error).upper()

    def is_positive(self, series: arb_mat) -> bool:
        """Between samples of the angle, a series dips by at most step^2/8 of its curvature."""
        coefficients = series.entries()
        curvature = sum((abs(c) * j * j for j, c in enumerate(coefficients)), arb(0))
        polynomial = _clenshaw(coefficients, arb_poly([0, 1]))
        for count in (16, 128, 1024, 8192):
            values = [polynomial(arb.cos_pi_fmpq(fmpq(i, count))) for i in range(count + 1)]
            if all(value > curvature * (arb.pi() / count) ** 2 / 8 for value in values):
                return True
            if not all(value > 0 for value in values):
                break
        return False

    def _image(self, terms: Terms, columns: int) -> Image:
        polynomial = all(e.is_polynomial(self.x) for term in terms for e in term)
        if polynomial:
            degrees = [[max(sp.degree(e, self.x), 0) for e in term] for term in terms]
            count = max(self.size + 2, *(int(w + q * (columns - 1)) + 1 for w, q in degrees))
        else:
            count = 2 * self.size + 8
        nodes = [
            self.middle + self.half * arb.cos_pi_fmpq(fmpq(2 * i + 1, 2 * count))
            for i in range(count)
        ]
        at_nodes = Columns({}, {self.x: nodes}, count)
        rows = [[arb(0)] * count for _ in range(columns)]
        for weight, image in terms:
            places = [(value - self.middle) / self.half for value in at_nodes(image)]
            twice, now = list(map(add, places, places)), at_nodes(weight)
            before = list(map(mul, now, places))
            for j in range(columns):
                rows[j] = list(map(add, rows[j], now))
                before, now = now, list(map(sub, map(mul, twice, now), before))
        table = (arb_mat(rows) * self._transform(count)).tolist()
        spill = [sum(map(abs, row[self.size :]), arb(0)) for row in table]
        if not polynomial:
            spill = list(map(add, spill, self._aliasing(terms, count, columns)))
        return Image(arb_mat([row[: self.size] for row in table]).transpose(), spill)

    def _transform(self, count: int) -> arb_mat:
        """From values at the zeros of T_count to the coefficients of their interpolant."""
        if count not in self._transforms:
            turn = [2 * arb.cos_pi_fmpq(fmpq(k, 2 * count)) / count for k in range(4 * count)]
            rows = [
                [turn[0] / 2, *(turn[j * (2 * i + 1) % len(turn)] for j in range(1, count))]
                for i in range(count)
            ]
            self._transforms[count] = arb_mat(rows)
        return self._transforms[count]

    def _aliasing(self, terms: Terms, count: int, columns: int) -> list[arb]:
        """A function that is at most B in the Bernstein ellipse rho is within
        4 B rho^(1 - count)/(rho - 1) of its interpolant; and |T_j| <= sigma^j in the ellipse sigma.
        """
        bounds = [arb(0)] * columns
        for weight, image in terms:
            options = _ellipses(self.x, *self.ends, weight, image)
            for j in range(columns):
                bounds[j] += min(
                    (4 * size * sigma**j * rho ** (1 - count) / (rho - 1)).upper()
                    for rho, size, sigma in options
                )
        return bounds


def _clenshaw(coefficients: Sequence[arb], place: Value) -> Value:
    later = latest = place * 0
    for coefficient in reversed(coefficients[1:]):
        later, latest = 2 * place * later - latest + coefficient, later
    return place * later - latest + coefficients[0]


@lru_cache(256)
def _ellipses(
    x: sp.Symbol, low: sp.Expr, high: sp.Expr, weight: sp.Expr, image: sp.Expr
) -> list[tuple[arb, arb, arb]]:
    """Ellipses in which both are analytic: rho, the weight's size, and the image's ellipse."""
    with ctx.workprec(64):
        middle, half = (arb(evaluate(e / 2, {})) for e in (low + high, high - low))

        def on(cells: Iterable[tuple[arb, arb]]) -> list[tuple[acb, acb]]:
            """The values on boxes of log-radius and angle. The lower half is the mirror image."""
            places = [middle + half * acb(radius, angle).cosh() for radius, angle in cells]
            at = Columns({}, {x: places}, len(places))
            return [(acb(w), (acb(q) - middle) / half) for w, q in zip(at(weight), at(image))]

        def is_finite(radius: arb, angle: arb, depth: int) -> bool:
            if all(value.is_finite() for value in on([(radius, angle)])[0]):
                return True
            wide = radius.rad() > angle.rad()
            parts = [
                (h, angle) if wide else (radius, h) for h in _halves(radius if wide else angle)
            ]
            return depth > 0 and all(is_finite(*part, depth - 1) for part in parts)

        found: list[tuple[arb, arb, arb]] = []
        for rho in map(arb, _ELLIPSES):
            if found or is_finite(rho.log().union(0), arb.pi().union(0), 14):
                arcs = _ARCS * (1 + int(float(1 / (rho - 1))))
                angles = (arb.pi() * arb(k + 0.5, 0.5) / arcs for k in range(arcs))
                edge = on((rho.log(), angle) for angle in angles)
                if all(w.is_finite() and q.is_finite() for w, q in edge):
                    size = max(abs(w).upper() for w, _ in edge)
                    axis = max(((abs(q - 1) + abs(q + 1)) / 2).upper() for _, q in edge)
                    found.append((rho, size, (axis + abs(axis**2 - 1).upper().sqrt()).upper()))
            if len(found) == 3:
                break
    if not found:
        raise NoValue("the model's formulas have a singularity too near the state's range")
    return found


def _halves(ball: arb) -> list[arb]:
    return [ball.mid().union(ball.lower()), ball.mid().union(ball.upper())]
