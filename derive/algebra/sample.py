"""Rational points of a space, reproducibly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import sympy as sp
from flint import arb, fmpq

from derive.algebra.evaluate import NoValue, Point, evaluate, exact
from derive.algebra.space import Range, Space

_ATTEMPTS = 400


def points(
    space: Space,
    symbols: Iterable[sp.Symbol],
    seed: int = 0,
    spread: int = 3,
    boundary: float = 0.0,
) -> Iterator[dict[Any, Any]]:
    """Points for these symbols and all they are tied to. It ends if none can be found.

    An unbounded range is followed for `spread`; `boundary` is the chance of a closed end.
    """
    random, order, failures = Random(seed), space.needed(symbols), 0
    facts = [fact for fact in space.facts if fact.free_symbols <= set(order)]
    while failures < _ATTEMPTS:
        point: dict[Any, Any] = {
            name: _Family(known, random.random()) for name, known in space.families.items()
        }
        try:
            for symbol in order:
                known = space.ranges.get(symbol, Range())
                point[symbol] = _pick(known, point, random, spread + failures // 20, boundary)
            found = all(evaluate(fact, point) for fact in facts)
        except NoValue:
            found = False
        failures = 0 if found else failures + 1
        if found:
            yield point


@dataclass(frozen=True)
class _Family:
    """An arbitrary but fixed sequence or function."""

    range: Range
    seed: float

    def __call__(self, *arguments: Any) -> fmpq:
        return _pick(self.range, {}, Random(f"{self.seed} {arguments}"), 3, 0.0)


def _pick(known: Range, point: Point, random: Random, spread: int, boundary: float) -> fmpq:
    def end(expr: sp.Expr) -> fmpq | None:
        value = None if expr.is_infinite else evaluate(expr, point)
        return exact(float(value)) if isinstance(value, arb) else value

    low, high = end(known.low), end(known.high)
    ends = [(low, known.low_open), (high, known.high_open)]
    closed = [value for value, is_open in ends if value is not None and not is_open]
    if low is None:
        low = (fmpq(spread) if high is None else high) - 2 * spread
    if high is None:
        high = max(low, fmpq(0)) + spread
    if high < low:
        raise NoValue("an empty range")
    if closed and random.random() < boundary:
        return random.choice(closed)
    if known.integer:
        first, last = int(low.ceil()), int(high.floor())
        if last < first:
            raise NoValue("an empty range")
        return fmpq(random.randint(first, min(last, max(first, 0) + 2 * spread)))
    parts = random.choice([17, 19, 23, 29, 31])
    return low + (high - low) * fmpq(random.randrange(1, parts), parts)
