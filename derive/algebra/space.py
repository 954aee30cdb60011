"""What is known about symbols: a range for each, and joint facts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from derive.algebra.memory import remembered
from derive.algebra.tree import conjuncts, substitute, symbols_in


@dataclass(frozen=True)
class Range:
    """An interval of reals or integers. Its ends may use symbols that come earlier."""

    low: sp.Expr = -sp.oo
    high: sp.Expr = sp.oo
    low_open: bool = False
    high_open: bool = False
    integer: bool = False

    @property
    def closed(self) -> Range:
        return replace(self, low_open=False, high_open=False)

    def bounds(self, value: sp.Expr) -> list[sp.Basic]:
        """The inequalities that put a value in the range. Wholeness is not among them."""
        ends = [
            (self.low, sp.Gt if self.low_open else sp.Ge),
            (self.high, sp.Lt if self.high_open else sp.Le),
        ]
        return [test(value, end, evaluate=False) for end, test in ends if not end.is_infinite]


def index_range(fold: sp.Expr) -> Range:
    """The range of the outermost index of a sum, a product or an integral."""
    _, low, high = fold.limits[-1]
    return Range(low, high, integer=not isinstance(fold, sp.Integral))


TRIALS = Range(sp.S.One, integer=True)
TIMES = Range(sp.S.Zero)


@dataclass(frozen=True, eq=False)
class Space:
    """A set of points. A symbol without a range is any real number."""

    ranges: Mapping[sp.Symbol, Range] = field(default_factory=dict)
    facts: tuple[sp.Basic, ...] = ()
    # The range of values of each sequence parameter and unspecified function, by name.
    families: Mapping[str, Range] = field(default_factory=dict)
    # Signs already decided here; it lives and dies with the space.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def including(self, ranges: Mapping[sp.Symbol, Range]) -> Space:
        """With more symbols, or with new ranges for some. They come last."""
        kept = {symbol: old for symbol, old in self.ranges.items() if symbol not in ranges}
        return replace(self, ranges={**kept, **ranges})

    def assuming(self, *conditions: sp.Basic) -> Space:
        new = [part for c in conditions for part in conjuncts(c) if part is not sp.true]
        return replace(self, facts=(*self.facts, *new)) if new else self

    def fixing(self, values: Mapping[sp.Symbol, sp.Expr]) -> Space:
        """The slice on which some symbols equal expressions of the others."""
        facts, ranges = list(self.facts), {}
        for symbol, old in self.ranges.items():
            if symbol in values:
                facts += old.bounds(symbol)
            else:
                low, high = substitute(old.low, values), substitute(old.high, values)
                ranges[symbol] = replace(old, low=low, high=high)
        return Space(ranges, (), self.families).assuming(*(substitute(f, values) for f in facts))

    def is_integer(self, expr: sp.Expr) -> bool:
        """Whether the expression is whole by its very form."""
        if expr.is_Symbol:
            return expr in self.ranges and self.ranges[expr].integer
        if expr.is_Pow:
            least = self.ranges[expr.exp].low if expr.exp in self.ranges else expr.exp
            return bool(least.is_Integer and least >= 0) and all(map(self.is_integer, expr.args))
        if isinstance(expr, sp.Add | sp.Mul | sp.Mod | sp.Min | sp.Max | sp.Abs | sp.binomial):
            return all(map(self.is_integer, expr.args))
        if isinstance(expr, sp.Piecewise):
            return all(self.is_integer(value) for value, _ in expr.args)
        family = self.families.get(getattr(expr, "name", ""))
        whole = expr.is_Integer or isinstance(expr, sp.floor | sp.ceiling)
        return bool(whole or (family and family.integer))

    def needed(self, symbols: Iterable[sp.Symbol]) -> list[sp.Symbol]:
        """These symbols and all that their ranges and facts tie them to, in order."""
        found = set(symbols)
        while True:
            ties = [tie for tie in map(symbols_in, self.facts) if tie & found]
            for symbol in found & self.ranges.keys():
                ties += map(symbols_in, (self.ranges[symbol].low, self.ranges[symbol].high))
            if found.issuperset(more := set().union(*ties)):
                loose = sorted(found - self.ranges.keys(), key=str)
                return loose + [symbol for symbol in self.ranges if symbol in found]
            found |= more

    def about(self, symbols: Iterable[sp.Symbol]) -> Space:
        """All that bears on these symbols. Spaces that agree on it get one and the same object."""
        needed = self.needed(symbols)
        ranges = tuple((symbol, self.ranges[symbol]) for symbol in needed if symbol in self.ranges)
        facts = tuple(fact for fact in self.facts if symbols_in(fact).issubset(needed))
        return _shared(ranges, facts, tuple(self.families.items()))


@remembered
def _shared(
    ranges: tuple[tuple[sp.Symbol, Range], ...],
    facts: tuple[sp.Basic, ...],
    families: tuple[tuple[str, Range], ...],
) -> Space:
    return Space(dict(ranges), facts, dict(families))
