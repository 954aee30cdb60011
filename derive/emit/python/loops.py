"""What sums and products share: an index that counts up, and values carried with their error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.sign import Sign
from derive.algebra.space import Range
from derive.algebra.tree import substitute, unfold
from derive.emit.python import estimate
from derive.emit.python.estimate import Estimate
from derive.emit.python.program import Loop, Value

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

# Roundings in successive steps are independent, so a step adds far less than its worst case.
_DRIFT = 4.0


@dataclass(frozen=True)
class Fold:
    body: sp.Expr
    index: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    @classmethod
    def of(cls, lower: Lowering, node: sp.Expr) -> Fold:
        body, index, low, high = unfold(node)
        if index not in lower.known and index not in lower.space.ranges:
            return cls(body, index, low, high)
        new = fresh_symbol(lower, body)
        return cls(substitute(body, {index: new}), new, low, high)

    def at(self, index: sp.Expr) -> sp.Expr:
        return substitute(self.body, {self.index: index})

    def ends(self, lower: Lowering) -> tuple[Value, Value]:
        return lower.count(self.low), lower.count(self.high)

    def within(self, lower: Lowering, short: int = 0) -> Lowering:
        """A lowering that knows the range of the index, less some of its last values."""
        known = Range(self.low, self.high - short, integer=True)
        return lower.inside(lower.space.including({self.index: known}))


def fresh_symbol(lower: Lowering, *near: sp.Basic) -> sp.Symbol:
    names = (sp.Symbol(f"_k{i}") for i in count())
    return next(k for k in names if k not in lower.known and not any(x.has(k) for x in near))


def named(lower: Lowering, value: Estimate, *near: sp.Basic) -> sp.Symbol:
    """A symbol for a value that is already computed."""
    lower.known[symbol := fresh_symbol(lower, *near)] = value
    return symbol


def unless_empty(
    lower: Lowering, fold: Fold, empty: sp.Expr, write: Callable[[Lowering, Fold], Estimate]
) -> Estimate:
    if fold.high is sp.oo:
        return write(lower, fold)
    span = sp.expand(fold.high - fold.low)
    if span.is_Integer and span <= 0:
        return lower(fold.at(fold.low) if span == 0 else empty)
    if lower(span).value.low >= 0 or lower.proves(span, Sign.NONNEGATIVE):
        return write(lower, fold)
    first, last = fold.ends(lower)
    return lower.choose(last < first, lambda inner: inner(empty), lambda inner: write(inner, fold))


def counting(lower: Lowering, loop: Loop, fold: Fold, first: Value, last: Value) -> Lowering:
    """The lowering for a loop's body, in which the index counts up."""
    inner, index = fold.within(lower), loop.carry(first, first.low, last.high)
    loop.updates[index] = index + 1
    inner.known[fold.index] = Estimate(index, whole=True)
    return inner


def carried(loop: Loop, start: Value | float, error: Value | float) -> Estimate:
    return estimate.unstable(loop.carry(start), loop.carry(error, 0.0))


def update(loop: Loop, variable: Estimate, value: Value, error: Value) -> None:
    assert variable.absolute is not None
    loop.updates |= {variable.value: value, variable.absolute: error}


def scaled(x: Estimate, factor: Estimate, extra: Value | float = 0.0) -> tuple[Value, Value]:
    """The value and error of a carried quantity after one more factor."""
    assert x.absolute is not None
    size, drift = abs(x.value), min(factor.relative + 1, _DRIFT)
    error = (x.absolute + (x.program.number(extra) + drift) * size) * abs(factor.value)
    return x.value * factor.value, error + factor.absolute * size if factor.absolute else error
