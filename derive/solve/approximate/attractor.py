"""The limit of a deterministic state where no formula gives it."""

from dataclasses import dataclass

import sympy as sp
from flint import arb, arb_mat, ctx

from derive.algebra.evaluate import NoValue, Point, Value, evaluate
from derive.solve.numeric.chain import ordered

_MOST_STEPS = 20_000


@dataclass(frozen=True)
class Attractor:
    """Where one state of the orbit of `updates` ends, if that is a stable fixed point."""

    states: tuple[sp.Symbol, ...]
    updates: tuple[sp.Expr, ...]
    start: tuple[sp.Expr, ...]
    wanted: int

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return ordered(sp.Tuple(*self.updates, *self.start).free_symbols - set(self.states))

    def value(self, point: Point) -> Value:
        """Follow the orbit into a box on which the map contracts, and find its fixed point."""
        slopes = [[sp.diff(update, state) for state in self.states] for update in self.updates]
        size = len(self.states)
        identity = arb_mat([[int(i == j) for j in range(size)] for i in range(size)])

        def table(rows: list[list[sp.Expr]], place: arb_mat) -> arb_mat:
            there = {**point, **dict(zip(self.states, place.entries()))}
            return arb_mat([[evaluate(entry, there) for entry in row] for row in rows])

        def moved(place: arb_mat) -> arb_mat:
            """In mean-value form, so that a contraction shrinks the ball."""
            centre = table([[update] for update in self.updates], place.mid())
            return centre + table(slopes, place) * (place - place.mid())

        def captured(place: arb_mat) -> arb | None:
            root = place.mid()
            for _ in range(8 + ctx.prec.bit_length()):
                root = (root + (identity - table(slopes, root)).solve(moved(root) - root)).mid()
            # In a norm with these weights the map contracts, if it does in any such norm.
            weights = (identity - _sizes(table(slopes, root))).solve(arb_mat([[1]] * size)).mid()
            if not all(weight > 0 for weight in weights.entries()):
                return None
            radius, miss = (_norm(other - root, weights) for other in (place, moved(root)))
            radius = (2 * radius + arb(2) ** (-ctx.prec // 2)).upper()
            box = root + weights * arb(0, radius)
            rate = _norm(_sizes(table(slopes, box)) * weights, weights)
            if not rate * radius + miss < radius:
                return None
            return root[self.wanted, 0] + weights[self.wanted, 0] * arb(
                0, (miss / (1 - rate)).upper()
            )

        place = arb_mat([[evaluate(value, point)] for value in self.start])
        for step in range(1, _MOST_STEPS):
            place = moved(place)
            try:
                if step & (step - 1) == 0 and (found := captured(place)) is not None:
                    return found
            except ZeroDivisionError:
                continue
        raise NoValue("the approximate path is not shown to reach a stable fixed point")


def _sizes(matrix: arb_mat) -> arb_mat:
    return arb_mat([[abs(entry).upper() for entry in row] for row in matrix.tolist()])


def _norm(column: arb_mat, weights: arb_mat) -> arb:
    ratios = [abs(a / w) for a, w in zip(column.entries(), weights.entries())]
    return max(r.upper() for r in ratios) if all(r.is_finite() for r in ratios) else arb.pos_inf()
