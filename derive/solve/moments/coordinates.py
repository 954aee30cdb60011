"""Coordinates in which a model is polynomial: an indicator for each value of a finite state."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.tree import indicator, outermost, substitute
from derive.model.model import Model
from derive.question.times import Undecided


@dataclass(frozen=True)
class Coordinates:
    space: Space
    running: set[sp.Symbol]  # the current trial, which is no parameter
    states: tuple[sp.Symbol, ...]
    # For each finite state, the indicator of each value. One is 1 minus the others.
    indicators: Mapping[sp.Symbol, Mapping[sp.Rational, sp.Expr]]

    @classmethod
    def choose(
        cls,
        model: Model,
        finite: Mapping[sp.Symbol, tuple[sp.Rational, ...]],
    ) -> "Coordinates":
        indicators = {}
        for state, values in finite.items():
            if set(values) == {0, 1}:
                indicators[state] = {sp.S.Zero: 1 - state, sp.S.One: state}
            else:
                # The value reached last often absorbs; leaving it out keeps the system triangular.
                own = {value: sp.Symbol(f"{state}={value}") for value in values[:-1]}
                indicators[state] = {**own, values[-1]: 1 - sp.Add(*own.values())}
        return cls(
            model.space, set() if model.continuous else {model.time}, model.states, indicators
        )

    @property
    def groups(self) -> list[list[sp.Symbol]]:
        """The indicators that are coordinates. No two of a group are 1 together."""
        return [[i for i in own.values() if i.is_Symbol] for own in self.indicators.values()]

    @property
    def symbols(self) -> list[sp.Symbol]:
        plain = [state for state in self.states if state not in self.indicators]
        return plain + [symbol for group in self.groups for symbol in group]

    def meaning(self, symbol: sp.Symbol) -> sp.Expr:
        """A coordinate as a function of the state."""
        for state, own in self.indicators.items():
            for value, other in own.items():
                if other == symbol != state:
                    return indicator(sp.Eq(state, value, evaluate=False))
        return symbol

    def moved(self, update: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """Each coordinate's next value."""
        return {s: self(substitute(self.meaning(s), update)) for s in self.symbols}

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        """A function of the state, in these coordinates. It is a polynomial in the indicators."""
        if not expr.args:
            own = self.indicators.get(expr)
            return expr if own is None else sp.Add(*(v * i for v, i in own.items()))
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self, expr.args))
        # A power of a long sum of indicators would be vast before they were reduced.
        many = any(len(self.indicators.get(symbol, ())) > 2 for symbol in expr.free_symbols)
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0 and not many:
            return self(expr.base) ** expr.exp
        deciding = expr.args[0][1] if expr.is_Piecewise else expr
        for symbol in outermost(deciding, sp.Symbol):
            if own := self.indicators.get(symbol) or (expr.is_Piecewise and self._binary(symbol)):
                parts = (i * self(substitute(expr, {symbol: v})) for v, i in own.items())
                return sp.Add(*parts)
        if not expr.is_Piecewise:
            return expr
        test = next(t for t in sp.postorder_traversal(deciding) if isinstance(t, sp.Rel))
        if not test.free_symbols <= self.space.ranges.keys() - self.running or test.has(At):
            return expr
        verdict = decide(test, self.space)
        if verdict is None:
            raise Undecided(test)
        return self(substitute(expr, {test: verdict}))

    def _binary(self, parameter: sp.Symbol) -> dict[sp.Rational, sp.Expr]:
        known = self.space.ranges.get(parameter, Range())
        if not (known.integer and known.low.is_Integer and known.high == known.low + 1):
            return {}
        return {known.low: known.high - parameter, known.high: parameter - known.low}
