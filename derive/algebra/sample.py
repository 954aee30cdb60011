"""Rational points of a space, reproducibly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice
from random import Random
from typing import Any

import sympy as sp
from flint import arb, fmpq
from sympy.core.function import AppliedUndef

from derive.algebra.evaluate import WORK, Imprecise, NoValue, Point, Value, Work, evaluate, exact
from derive.algebra.nodes import At, Computed
from derive.algebra.space import Range, Space
from derive.algebra.tree import outermost, symbols_in

TERMS = 8000  # of sums and products, at one point
_GLIMPSED_TERMS = 500
_PRIMES = (17, 19, 23, 29, 31)
_FAR = (21, 24, 33, 50, 64, 101, 257, 1000, 10**4, 10**6)


def points(
    space: Space,
    symbols: Iterable[sp.Symbol],
    seed: int = 0,
    spread: int = 3,
    boundary: float = 0.0,
    extreme: float = 0.0,
    attempts: int = 400,
) -> Iterator[dict[Any, Any]]:
    """Points for these symbols and all they are tied to. It ends if none can be found.

    An unbounded range is followed for `spread`. `boundary` is the chance of a closed end, and
    `extreme` that of a value which is huge, or very near an end.
    """
    random, order, failures = Random(seed), space.needed(symbols), 0
    while failures < attempts:
        chooser = _Chooser(random, spread + failures // 20, boundary, extreme)
        values: dict[Any, Any] = {}
        try:
            for symbol in order:
                values[symbol] = chooser.pick(_narrowed(symbol, values, space))
            point = completed(values, space, (random.randrange(10**9), boundary))
        except NoValue:
            point = None
        failures = 0 if point is not None else failures + 1
        if point is not None:
            yield point


def glimpses(expr: sp.Expr, space: Space, count: int) -> Iterator[Value]:
    """Values at a few points, where they are cheap. They spare a prover most false goals."""
    if expr.has(Computed) or any(fact.has(Computed) for fact in space.facts):
        return
    with suppress(KeyError):  # after a case split, a range may refer to a later symbol
        near = points(space, expr.free_symbols, attempts=8)
        far = points(space, expr.free_symbols, 1, boundary=0.2, extreme=0.5, attempts=8)
        for point in chain(islice(near, min(count, 4)), islice(far, max(count - 4, 0))):
            with suppress(NoValue):
                yield evaluate(expr, {**point, WORK: Work(terms=_GLIMPSED_TERMS, exact_bits=2000)})


def completed(
    values: Mapping[sp.Symbol, fmpq], space: Space, seed: tuple[int, float]
) -> dict[Any, Any] | None:
    """With values for the sequences and functions too; None if the point is not in the space."""
    point: dict[Any, Any] = dict(values)
    for name, known in space.families.items():
        point[name] = Family(name, known, values, seed)
    try:
        if not all(_interval(space.ranges.get(s, Range()), point).holds(values[s]) for s in values):
            return None
        facts = [fact for fact in space.facts if symbols_in(fact) <= values.keys()]
        unsettled = [fact for fact in facts if not _settle(fact, point)]
        bounded = {**point, WORK: Work(terms=TERMS)}
        return point if all(evaluate(fact, bounded) for fact in unsettled) else None
    except NoValue:
        return None


@dataclass(frozen=True)
class _Interval:
    low: Value | None
    high: Value | None
    low_open: bool = False
    high_open: bool = False
    integer: bool = False

    def holds(self, x: Value) -> bool:
        above = self.low is None or x > self.low or (x == self.low and not self.low_open)
        below = self.high is None or x < self.high or (x == self.high and not self.high_open)
        return above and below and not (self.integer and getattr(x, "q", 0) != 1)


def _interval(known: Range, point: Point) -> _Interval:
    low, high = (None if e.is_infinite else evaluate(e, point) for e in (known.low, known.high))
    return _Interval(low, high, known.low_open, known.high_open, known.integer)


def _narrowed(symbol: sp.Symbol, values: Point, space: Space) -> _Interval:
    """The symbol's range, cut by each fact that is linear in it once the earlier values are in."""
    known = _interval(space.ranges.get(symbol, Range()), values)
    low, high, low_open, high_open = known.low, known.high, known.low_open, known.high_open
    for fact in space.facts:
        last = symbols_in(fact) - values.keys() == {symbol} and not fact.has(At, AppliedUndef)
        if not last or (line := _line(fact, symbol)) is None:
            continue
        slope, intercept = (evaluate(part, values) for part in line)
        if slope != 0 and fact.rel_op != "!=":
            root, strict = -intercept / slope, "=" not in fact.rel_op
            above = (">" in fact.rel_op) == (slope > 0)
            if (above or fact.rel_op == "==") and (low is None or root >= low):
                low, low_open = root, strict
            if (not above or fact.rel_op == "==") and (high is None or root <= high):
                high, high_open = root, strict
    return _Interval(low, high, low_open, high_open, known.integer)


@lru_cache(maxsize=1024)
def _line(fact: sp.Basic, unknown: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and intercept of a relation's two sides' difference, if it is linear."""
    if not isinstance(fact, sp.Rel) or not isinstance(fact.lhs, sp.Expr):
        return None
    x = sp.Dummy()
    gap = (fact.lhs - fact.rhs).xreplace({unknown: x})
    slope = gap.diff(x) if gap.is_polynomial(x) else x
    return None if slope.has(x) else (slope, gap.xreplace({x: sp.S.Zero}))


def _settle(fact: sp.Basic, point: Point) -> bool:
    """Make an equation true by choosing one value of a sequence or a function."""
    for node in outermost(fact, (At, AppliedUndef)) if isinstance(fact, sp.Eq) else ():
        if (line := _line(fact, node)) is not None and node.name in point:
            slope, intercept = (evaluate(part, point) for part in line)
            arguments = node.args[1:] if isinstance(node, At) else node.args
            place = tuple(evaluate(argument, point) for argument in arguments)
            if slope != 0 and point[node.name].fix(place, -intercept / slope):
                return True
    return False


@dataclass(frozen=True, eq=False)
class Family:
    """An arbitrary but fixed sequence or function, which remembers the values asked of it."""

    name: str
    range: Range
    symbols: Point
    seed: tuple[int, float]  # with the chance that every value lies at one closed end
    table: list[tuple[tuple[Value, ...], Value]] = field(default_factory=list)
    derivatives: dict[int, Family] = field(default_factory=dict)
    _exact: dict[tuple[fmpq, ...], Value] = field(default_factory=dict)

    def __call__(self, *place: Value) -> Value:
        if (value := self._find(place)) is None:
            words = [x.str(8, radius=False) if isinstance(x, arb) else str(x) for x in place]
            own = f"{self.seed} {self.name}"
            steady = self.seed[1] and Random(own).random() < self.seed[1]
            random = Random(f"{own} {'' if steady else words}")
            chooser = _Chooser(random, 3, float(steady), 0.0, (5, 7, 11))
            self._enter(place, value := chooser.pick(self._interval))
        return value

    @property
    def bounds(self) -> tuple[arb, arb] | None:
        known = self._interval
        return (
            None if known.low is None or known.high is None else (arb(known.low), arb(known.high))
        )

    def derivative(self, order: int) -> Family:
        """At finitely many points, a function's derivatives can be anything."""
        return self.derivatives.setdefault(
            order, Family(self.name + "'" * order, Range(), {}, self.seed)
        )

    def fix(self, place: tuple[Value, ...], value: Value) -> bool:
        """Choose a value that has not been used yet."""
        free = self._find(place) is None and self._interval.holds(value)
        if free:
            self._enter(place, value)
        return free

    @cached_property
    def _interval(self) -> _Interval:
        if (self.range.low.free_symbols | self.range.high.free_symbols) - self.symbols.keys():
            raise NoValue("the range of a sequence depends on a symbol that has no value")
        return _interval(self.range, self.symbols)

    def _enter(self, place: tuple[Value, ...], value: Value) -> None:
        self.table.append((place, value))
        if all(isinstance(x, fmpq) for x in place):
            self._exact[place] = value

    def _find(self, place: tuple[Value, ...]) -> Value | None:
        """Places that cannot be told apart share a value, which any function is free to do."""
        if all(isinstance(x, fmpq) for x in place) and (
            place in self._exact or len(self._exact) == len(self.table)
        ):
            return self._exact.get(place)
        near = [v for old, v in self.table if not any(a < b or a > b for a, b in zip(old, place))]
        if len(near) > 1:
            raise Imprecise("two arguments of a function are too close to tell apart")
        return near[0] if near else None


@dataclass(frozen=True)
class _Chooser:
    random: Random
    spread: int
    boundary: float
    extreme: float
    denominators: tuple[int, ...] = _PRIMES

    def pick(self, known: _Interval) -> fmpq:
        random = self.random
        low, high = (exact(float(e)) if isinstance(e, arb) else e for e in (known.low, known.high))
        ends = [(low, known.low_open), (high, known.high_open)]
        closed = [value for value, is_open in ends if value is not None and not is_open]
        if closed and self.boundary and random.random() < self.boundary:
            return random.choice(closed)
        if (
            self.extreme
            and random.random() < self.extreme
            and not (low is not None and low == high)
        ):
            return self._far(low, high, known.integer)
        if low is None:
            low = (fmpq(self.spread) if high is None else high) - 2 * self.spread
        if high is None:
            high = max(low, fmpq(0)) + self.spread
        if known.integer:
            first = int(low.floor()) + 1 if known.low_open else int(low.ceil())
            last = int(high.ceil()) - 1 if known.high_open else int(high.floor())
            if last < first:
                raise NoValue("an empty range")
            return fmpq(random.randint(first, min(last, max(first, 0) + 2 * self.spread)))
        parts = random.choice(self.denominators)
        return low + (high - low) * fmpq(random.randrange(1, parts), parts)

    def _far(self, low: fmpq | None, high: fmpq | None, integer: bool) -> fmpq:
        """Far out along an unbounded side, or very near an end."""
        far, side = fmpq(self.random.choice(_FAR)), self.random.choice([1, -1])
        width = None if low is None or high is None else high - low
        if integer and low is not None:
            return low + (far if width is None else min(far, width))
        near, other = (low, high) if side > 0 else (high, low)
        if near is None:
            return (other or fmpq(0)) - side * far
        return near + side * (far if integer else (width or fmpq(1)) / far**2)
