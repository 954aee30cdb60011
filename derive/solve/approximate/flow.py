"""The solution of a differential equation that has no formula, by Taylor steps with bounds."""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import sympy as sp
from flint import arb, arb_series, ctx

from derive.algebra.evaluate import NoValue, Point, Value, evaluate
from derive.solve.numeric.chain import ordered

_HALVINGS = 60


@dataclass(frozen=True)
class Flow:
    """One state of d states/dt = drifts, after the time `elapsed`."""

    states: tuple[sp.Symbol, ...]
    drifts: tuple[sp.Expr, ...]
    start: tuple[sp.Expr, ...]
    elapsed: sp.Symbol
    wanted: int

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        used = sp.Tuple(*self.drifts, *self.start).free_symbols - set(self.states)
        return (*ordered(used), self.elapsed)

    def value(self, point: Point) -> Value:
        order, left = ctx.prec // 4 + 4, arb(point[self.elapsed])
        if left < 0:
            raise NoValue("there is no time before the start")
        first = [arb(evaluate(value, point)) for value in self.start]
        centre, error = [value.mid() for value in first], max(value.rad() for value in first)
        slopes = [[sp.diff(drift, state) for state in self.states] for drift in self.drifts]
        step, done = arb(1), left == 0
        while not done:
            series = self._series(centre, order, point)
            for _ in range(_HALVINGS):
                done = not step < left
                span = left if done else step
                box = self._box([c + arb(0, error) for c in centre], span, point)
                rests = box and [
                    s[order] * span**order for s in self._series(box, order + 1, point)
                ]
                size = max(abs(c) for c in centre) + abs(max(s[1] for s in series) * span)
                if rests and all(
                    abs(rest) <= size.upper() * 2.0 ** (8 - ctx.prec) for rest in rests
                ):
                    break
                step = (span / 2).mid()
            else:
                raise NoValue("the solution of the differential equation could not be followed")
            after = [_horner(s, order, span) + rest for s, rest in zip(series, rests)]
            # Two solutions part at most at the rate of the Jacobian's logarithmic norm.
            inside = {**point, **dict(zip(self.states, box))}
            rows = [[arb(evaluate(slope, inside)) for slope in row] for row in slopes]
            growth = max(
                (row[i] + sum(map(abs, row[:i] + row[i + 1 :]))).upper()
                for i, row in enumerate(rows)
            )
            error = (error * (growth * span).exp() + max(value.rad() for value in after)).upper()
            centre, left, step = [value.mid() for value in after], left - span, step * 2
        return centre[self.wanted] + arb(0, error)

    def _box(self, start: list[arb], span: arb, point: Point) -> list[arb]:
        """A box that the solution cannot leave in this time, by Picard's theorem, or nothing."""
        box, times = start, span.union(0)
        for _ in range(4):
            wider = [b + arb(0, b.rad() / 2 + abs(b).upper() * 2.0**-30) for b in box]
            inside = {**point, **dict(zip(self.states, wider))}
            box = [s + times * evaluate(drift, inside) for s, drift in zip(start, self.drifts)]
            if all(b.is_finite() and w.contains(b) for w, b in zip(wider, box)):
                return box
        return []

    def _series(self, start: list[arb], length: int, point: Point) -> list[arb_series]:
        """Each pass of Picard's iteration makes one more coefficient right."""
        series, cap = [arb_series([value], 1) for value in start], ctx.cap
        ctx.cap = length
        try:
            for known in range(1, length):
                states = dict(zip(self.states, series))
                rates = [
                    _along(drift, states, point) + arb_series([], known) for drift in self.drifts
                ]
                series = [rate.integral() + value for rate, value in zip(rates, start)]
        finally:
            ctx.cap = cap
        return series


def _along(expr: sp.Expr, states: dict[sp.Symbol, arb_series], point: Point) -> arb_series | arb:
    if expr in states:
        return states[expr]
    if not expr.has(*states):
        return arb(evaluate(expr, point))
    parts = [_along(arg, states, point) for arg in expr.args]
    if expr.is_Add or expr.is_Mul:
        return reduce(add if expr.is_Add else mul, parts)
    if expr.is_Pow and expr.exp.is_Integer:
        power = reduce(mul, [parts[0]] * abs(int(expr.exp)))
        return power if expr.exp > 0 else 1 / power
    if expr.is_Pow:
        return (parts[0].log() * parts[1]).exp()
    return getattr(parts[0], type(expr).__name__)()


def _horner(series: arb_series, length: int, time: arb) -> arb:
    return reduce(lambda total, k: total * time + series[k], reversed(range(length)), arb(0))
