"""One formula at many states at once. Arithmetic runs over whole lists, outside Python's loop."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import repeat
from typing import Any

import sympy as sp
from flint import acb, arb

from derive.algebra.evaluate import NoValue, Point, Value, evaluate

Column = list[Value]


class Columns:
    """Evaluates formulas where some symbols have a list of values, real or complex."""

    def __init__(self, point: Point, columns: Mapping[sp.Symbol, Column], length: int) -> None:
        self.point, self.columns, self.length = point, columns, length
        self.known: dict[sp.Basic, Any] = dict(columns)

    def __call__(self, expr: sp.Expr) -> Column:
        try:
            value = self._value(expr)
        except ZeroDivisionError:
            raise NoValue("division by zero") from None
        return value if isinstance(value, list) else [value] * self.length

    def _value(self, expr: sp.Expr) -> Any:
        if expr not in self.known:
            self.known[expr] = self._compute(expr)
        return self.known[expr]

    def _compute(self, expr: sp.Expr) -> Any:
        if not (used := [symbol for symbol in self.columns if expr.has(symbol)]):
            return evaluate(expr, self.point)
        if expr.is_Add or expr.is_Mul:
            join = operator.add if expr.is_Add else operator.mul
            return reduce(lambda a, b: _paired(join, a, b), map(self._value, expr.args))
        if expr.is_Pow and expr.exp.is_Integer:
            base = self._value(expr.base)
            # A product is tighter and quicker than a power, and a ball around 0 has one.
            power = _whole_power(base, abs(int(expr.exp)))
            return power if expr.exp > 0 else _paired(operator.truediv, 1, power)
        if isinstance(expr, sp.exp):
            return [(z if isinstance(z, acb) else arb(z)).exp() for z in self._value(expr.exp)]
        if self.length and isinstance(self.columns[used[0]][0], acb):
            return self._analytic(expr)
        rows = zip(*(self.columns[symbol] for symbol in used))
        return [evaluate(expr, {**self.point, **dict(zip(used, row))}) for row in rows]

    def _analytic(self, expr: sp.Expr) -> Column:
        """Not finite on a box that meets a branch cut."""
        if isinstance(expr, sp.log):
            return [acb(z).log(analytic=True) for z in self(expr.args[0])]
        if isinstance(expr, sp.erf):
            return [acb(z).erf() for z in self(expr.args[0])]
        pairs = zip(self(expr.base), self(expr.exp))
        return [acb(base).pow(acb(exponent), analytic=True) for base, exponent in pairs]


def is_analytic(expr: sp.Basic, variable: sp.Symbol) -> bool:
    """Whether `Columns` can take complex values for the variable."""
    if expr == variable or not expr.has(variable):
        return True
    smooth = isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.exp | sp.log | sp.erf | sp.Tuple)
    return smooth and all(is_analytic(arg, variable) for arg in expr.args)


def _paired(join: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if not isinstance(a, list) and not isinstance(b, list):
        return join(a, b)
    return list(map(join, *(x if isinstance(x, list) else repeat(x) for x in (a, b))))


def _whole_power(base: Column, power: int) -> Column:
    if power == 1:
        return base
    half = _whole_power(base, power // 2)
    square = _paired(operator.mul, half, half)
    return _paired(operator.mul, square, base) if power % 2 else square
