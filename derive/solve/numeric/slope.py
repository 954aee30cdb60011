"""The derivative of a number that has no formula, by differences at a high precision."""

from dataclasses import dataclass

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Point, Value, evaluate, is_infinite
from derive.algebra.nodes import Computed
from derive.algebra.space import Range, Space
from derive.errors import NotApplicable
from derive.solve.numeric.chain import ordered
from derive.solve.result import Solution, Status

_NOTE = "This derivative comes from differences of values, and its error is only estimated."
_SMALLEST_STEP = 44  # in bits; an enclosure cannot always be narrowed to match a smaller one


@dataclass(frozen=True)
class Slope:
    form: sp.Expr
    variable: sp.Symbol
    high: sp.Expr  # the end of the variable's range, which no step may cross

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return ordered(self.form.free_symbols | self.high.free_symbols)

    def value(self, point: Point) -> Value:
        x, step = point[self.variable], fmpq(1, 2**_SMALLEST_STEP)
        step *= min(abs(x), 1) or 1
        if not x + 4 * step < evaluate(self.high, point):
            step = -step
        with ctx.workprec(ctx.prec + _SMALLEST_STEP):
            here, near, far, farthest = values = [
                evaluate(self.form, {**point, self.variable: x + k * step}) for k in (0, 1, 2, 4)
            ]
            if any(map(is_infinite, values)):
                raise NoValue("the answer is infinite near this point")
            fine = arb(4 * near - 3 * here - far) / (2 * step)
            coarse = arb(4 * far - 3 * here - farthest) / (4 * step)
            return fine + arb(0, abs(fine - coarse).upper())


def derivative(form: sp.Expr, variable: sp.Symbol, space: Space) -> Solution:
    known = space.ranges.get(variable, Range())
    if known.integer:
        raise NotApplicable(f"there is no formula, and {variable} is whole")
    slope = Computed.by(Slope(form, variable, known.high))
    return Solution(slope, (), status=Status.APPROXIMATE, notes=(_NOTE,))
