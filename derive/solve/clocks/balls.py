"""A plan of stages as a number with rigorous bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb, arb_mat, ctx

from derive.algebra.evaluate import NoValue, evaluate
from derive.model.exploring import compiled
from derive.solve.clocks.flow import Flow

_DENSE = 40  # up to so many states, the matrix exponential gives any number of digits


class Stage(NamedTuple):
    action: str  # a method of `Flow`
    rows: sp.Tuple
    duration: sp.Expr = sp.S.Zero


@dataclass(frozen=True, repr=False)
class Uniformisation:
    """The total weight that is left after the stages."""

    slots: tuple[sp.Symbol, ...]  # the parts of a state
    stages: tuple[Stage, ...]
    may_cut: bool  # the weight is a probability, so an infinite chain can be cut short
    symbols: tuple[sp.Symbol, ...]
    # The last value found in floating point, which a higher precision would not improve.
    rough: dict[tuple[str, ...], arb] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return f"Uniformisation({self.slots}, {self.stages})"

    def value(self, point: Mapping[Any, Any]) -> arb:
        key = tuple(repr(point[symbol]) for symbol in self.symbols)
        if key in self.rough:
            return self.rough[key]
        stages = [
            (action, compiled(rows, self.slots, point), evaluate(duration, point))
            for action, rows, duration in self.stages
        ]
        rounded = False

        class Watched(_Balls):
            def in_floats(self, *arguments: Any) -> list[arb]:
                nonlocal rounded
                rounded = True
                return super().in_floats(*arguments)

        try:
            with ctx.workprec(max(ctx.prec, 128)):
                total, lost = Watched.mean(len(self.slots), stages, self.may_cut)
                value = total + arb(0, lost.abs_upper())
        except (OverflowError, ZeroDivisionError) as error:
            raise NoValue(str(error)) from None
        if rounded or lost > 0:
            self.rough.clear()
            self.rough[key] = value
        return value


class _Balls(Flow):
    number = arb

    def evolve(self, edges: Any, vector: Any, duration: Any) -> Any:
        if len(vector) > _DENSE:
            return self.in_floats(edges, vector, duration)
        matrix = arb_mat(len(vector), len(vector))
        for source, target, rate, copies in edges:
            matrix[target, source] += rate
            matrix[source, source] -= 0 if copies else rate
        return ((matrix * duration).exp() * arb_mat([[weight] for weight in vector])).entries()

    def in_floats(self, edges: Any, vector: list[arb], duration: arb) -> list[arb]:
        """Rounding errors are at most a multiple of the same sum with every term made positive."""
        edges = [(i, j, _to_float(rate), copies) for i, j, rate, copies in edges]
        time, middles = _to_float(duration), np.array([_to_float(w) for w in vector])
        radii = np.array([_to_float(w.rad()) for w in vector])
        values, rounding = self.uniformise(edges, middles, time)
        if all(edge[2] >= 0 for edge in edges) and (radii <= middles * 1e-25).all():
            errors = values * rounding
        else:
            positive = [(i, j, abs(rate), copies) for i, j, rate, copies in edges]
            errors, _ = self.uniformise(positive, radii + abs(middles) * rounding, time)
        tail = (abs(middles) + radii).sum() * np.longdouble(10) ** -320
        return [
            _to_ball(value) + arb(0, _to_ball(error * (1.01 + 2 * rounding) + tail))
            for value, error in zip(values, errors)
        ]


def _to_float(ball: arb) -> Any:
    """The midpoint in extended precision, whose range takes weights such as 0.4^1000."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    spare = max(mantissa.bit_length() - 104, 0)
    high, low = divmod(mantissa >> spare, 2**52)
    return np.ldexp(np.longdouble(math.ldexp(high, 52)) + float(low), exponent + spare)


def _to_ball(number: Any) -> arb:
    fraction, exponent = np.frexp(number)
    return arb((int(np.ldexp(fraction, 113)), int(exponent) - 113))
