"""Where to look for a counterexample, and how to make it simple."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise, product, zip_longest
from typing import Any

import sympy as sp
from flint import arb, fmpq
from sympy.core.function import AppliedUndef

from derive.algebra.domain import unmet_needs
from derive.algebra.evaluate import Point, exact
from derive.algebra.field import to_rational
from derive.algebra.nodes import At, Computed, Dot, Kummer, QBinomial, QPochhammer
from derive.algebra.sample import Family, completed, points
from derive.algebra.sign import Sign
from derive.algebra.space import Space
from derive.algebra.splitting import where_zero
from derive.algebra.tidy import size
from derive.algebra.tree import FOLDS
from derive.verify.proof.statement import Statement
from derive.verify.proof.trial import Trial, try_at

_FRACTIONS = [
    (1, 2),
    (1, 3),
    (1, 1),
    (2, 1),
    (1, 4),
    (2, 3),
    (3, 1),
    (-1, 1),
    (3, 4),
    (-2, 1),
    (1, 10),
    (9, 10),
    (0, 1),
]
_SIMPLEST = [fmpq(1), fmpq(0), fmpq(1, 2), fmpq(2), fmpq(-1)]
_DOUBLINGS = range(7, 19)
_SMALL_INTEGERS = 8
_LANDMARKS = 12  # conditions and numbers of the statement that are looked at
_DEGREE = 20  # of a gap whose roots are found
_COUNTED = 128
_SMALL_SIZE = 60
_REMOTE = [fmpq(10**15), fmpq(10**100), fmpq(-(10**100)), fmpq(1, 10**100)]
_STEPWISE = (At, Dot, Kummer, QBinomial, QPochhammer)
_CLIMBS = 14
_CHEAP = 20_000  # the greatest cost of a trial that is repeated all along a climb


def typical(statement: Statement, count: int = 4) -> Iterator[Point]:
    """A few points inside the domain. They are kept with the space, for the next statement."""
    space = statement.space
    key = ("typical points", frozenset(statement.symbols), count)
    if key not in space.memo:
        space.memo[key] = list(islice(points(space, statement.symbols), count))
    yield from space.memo[key][: _share(statement, count)]


def delicate(statement: Statement) -> Iterator[Point]:
    """Points at which a case changes, a side may have no value, or a series may diverge."""
    space, symbols = statement.space, statement.symbols
    regions: list[sp.Basic] = []
    for test in sorted(statement.sides.atoms(sp.Rel), key=sp.default_sort_key):
        if test.free_symbols <= symbols and isinstance(test.lhs, sp.Expr):
            regions += [test.lhs - test.rhs]
    needs = [need for side in statement.sides for need in unmet_needs(side, space)]
    regions += [need.quantity for need in needs if need.quantity.free_symbols <= symbols]
    signed = {need.quantity for need in needs if need.allowed is Sign.NONZERO}
    for term in sorted(statement.sides.atoms(sp.Mul), key=sp.default_sort_key):
        weights = (part for part in term.args if term.has(sp.oo, -sp.oo) and part.is_polynomial())
        regions += [w for w in weights if w.free_symbols and w.free_symbols <= symbols]
    # An equation among the facts may have several branches, and sampling finds only one.
    for fact in sorted(sp.Tuple(*space.facts).atoms(sp.Eq), key=sp.default_sort_key):
        if fact.free_symbols & symbols and not fact.has(At, AppliedUndef, Computed):
            regions.append(fact.lhs - fact.rhs)
            signed.add(regions[-1])
    for quantity in list(dict.fromkeys(regions))[:_LANDMARKS]:
        for part in where_zero(quantity, space):
            equations = (sp.Eq(s, value, evaluate=False) for s, value in part.values.items())
            there = space.assuming(*equations) if part.values else part.space
            yield from islice(points(there, symbols), 1)
        for operator in "<>" if quantity not in signed else "":
            there = space.assuming(sp.Rel(quantity, 0, operator, evaluate=False))
            yield from islice(points(there, symbols, attempts=60), 1)
    endless = any(fold.has(sp.oo, -sp.oo) for fold in statement.sides.atoms(*FOLDS))
    if endless or any(not need.quantity.free_symbols <= symbols for need in needs):
        yield from islice(points(space, symbols, 1, boundary=0.5), _share(statement, 6))


def thorough(statement: Statement) -> Iterator[Point]:
    """Boundaries, large values, and the neighbours of each number in the statement, in turn."""
    space, symbols = statement.space, statement.symbols
    kinds = [
        _level(statement),
        islice(points(space, symbols, 2, boundary=0.4), _share(statement, 24)),
        islice(points(space, symbols, 3, spread=20), _share(statement, 12)),
    ]
    if not statement.is_costly:
        kinds += [_crossings(statement), _remote(statement), _counted(statement)]
        kinds += [_landmarks(statement), islice(points(space, symbols, 4, 3, 0.1, extreme=0.5), 24)]
    return (point for turn in zip_longest(*kinds) for point in turn if point is not None)


def _landmarks(statement: Statement) -> Iterator[Point]:
    space = statement.space
    numbers = sorted(statement.sides.atoms(sp.Rational), key=lambda r: (-abs(r.p) - r.q, r))
    marks = [fmpq(30), *(fmpq(abs(r.p), r.q) for r in numbers[:_LANDMARKS]), fmpq(100)]
    for start, mark in product(typical(statement, 1), marks):
        for symbol in space.needed(statement.symbols):
            steps = (0, 1, 2) if space.is_integer(symbol) else (0,)
            yield from _moved(start, symbol, [mark + step for step in steps], space)


def _level(statement: Statement) -> Iterator[Point]:
    """Where the sides of an inequality may just touch: the gap's zeros and stationary points."""
    space, gap = statement.space, statement.left - statement.right
    if statement.operator in ("==", "~=") or not gap.is_polynomial() or gap.atoms(sp.Function):
        return
    slopes = [gap.diff(x) for x in space.needed(gap.free_symbols) if not space.is_integer(x)]
    for flat in [[gap], slopes, *([slope] for slope in slopes)]:
        there = space.assuming(*(sp.Eq(part, 0, evaluate=False) for part in flat))
        yield from islice(points(there, statement.symbols, attempts=20), 1)


def _crossings(statement: Statement) -> Iterator[Point]:
    """At and between the roots of a rational gap, along each symbol. No dip is too narrow."""
    space, gap = statement.space, statement.left - statement.right
    plain = gap.is_rational_function() and not gap.atoms(sp.Function, At, *FOLDS)
    if statement.operator in ("==", "~=") or not plain or not is_small(gap):
        return
    for start, x in product(typical(statement, 1), sorted(gap.free_symbols, key=str)):
        line = gap.xreplace({s: to_rational(start[s]) for s in gap.free_symbols - {x}})
        marks = around_roots(line, x)
        marks = [fmpq(m.floor()) for m in marks] if space.is_integer(x) else marks
        yield from _moved(start, x, marks, space)


def is_small(expr: sp.Expr) -> bool:
    """Whether its polynomials are cheap to factor and to solve."""
    powers = (power.as_base_exp()[1] for power in expr.atoms(sp.Pow, sp.exp))
    numbers = (number for exponent in powers for number in exponent.atoms(sp.Rational))
    return size(expr) <= _SMALL_SIZE and all(max(abs(r.p), r.q) <= _DEGREE for r in numbers)


def around_roots(line: sp.Expr, x: sp.Symbol) -> list[fmpq]:
    """A rational function's rational roots, and points between its roots and beyond them."""
    low = all(abs(power.exp) <= _DEGREE for power in line.atoms(sp.Pow) if power.exp.is_Integer)
    top = line.as_numer_denom()[0].as_poly(x) if low else None
    if top is None or top.domain not in (sp.ZZ, sp.QQ) or not 0 < top.degree() <= _DEGREE:
        return []
    near = [exact(low) for (low, _), _ in top.intervals(eps=sp.Rational(1, 10**50))]
    beyond = [fmpq(near[0].floor() - 1), fmpq(near[-1].ceil() + 1)] if near else []
    return [*map(exact, top.ground_roots()), *((a + b) / 2 for a, b in pairwise(near)), *beyond]


def diagonal(statement: Statement) -> Iterator[Point]:
    """With one simple value for all the symbols that will take it."""
    space = statement.space
    for start, value in product(typical(statement, 1), _SIMPLEST):
        point = start
        for symbol in space.needed(statement.symbols):
            point = next(_moved(point, symbol, [value], space), point)
        if point is not start:
            yield point


def touching(statement: Statement) -> Iterator[Point]:
    """Where an inequality is most often an equation: at 0 or 1, or where a part of it is zero."""
    space, symbols = statement.space, statement.space.needed(statement.symbols)
    yield from diagonal(statement)
    parts = [part for part in statement.sides.atoms(sp.Add) if part.is_polynomial()]
    parts = [part for part in parts if not part.atoms(sp.Function, At, *FOLDS)]
    parts = [part for part in parts if part.free_symbols <= statement.symbols]
    for start, x in product([*typical(statement, 1), *islice(diagonal(statement), 2)], symbols):
        values = [*_SIMPLEST, *(start[other] for other in symbols if other != x)]
        for part in sorted(parts, key=sp.default_sort_key)[:_LANDMARKS]:
            line = part.xreplace({s: to_rational(start[s]) for s in part.free_symbols - {x}})
            values += around_roots(line, x)[:2] if line.has(x) else []
        yield from _moved(start, x, values, space)


def distant(statement: Statement) -> Iterator[Point]:
    """Each whole number doubled again and again, since a sum may drift very slowly."""
    space = statement.space
    if statement.is_costly or statement.sides.has(At):
        return
    for start, k in product(typical(statement, 1), _DOUBLINGS):
        for symbol in filter(space.is_integer, space.needed(statement.symbols)):
            yield from _moved(start, symbol, [fmpq(2**k), fmpq(2**k + 1)][: 1 + (k < 12)], space)


def _remote(statement: Statement) -> Iterator[Point]:
    """Values at which even a logarithm is large, where no sum or product makes them dear."""
    space = statement.space
    if statement.operator != "~=" and not statement.sides.has(*FOLDS, *_STEPWISE):
        for start, x in product(typical(statement, 1), space.needed(statement.symbols)):
            yield from _moved(start, x, _REMOTE, space)


def _counted(statement: Statement) -> Iterator[Point]:
    """Every small whole number, where rounding can make a single one an exception."""
    space = statement.space
    if statement.sides.has(sp.Mod, sp.floor, sp.ceiling):
        for start, x in product(typical(statement, 1), space.needed(statement.symbols)):
            yield from _moved(start, x, [*map(fmpq, range(_COUNTED * space.is_integer(x)))], space)


def _share(statement: Statement, count: int) -> int:
    return max(count // 8, 2) if statement.is_costly else count


def _moved(point: Point, symbol: sp.Symbol, values: list[fmpq], space: Space) -> Iterator[Point]:
    """The points of the space that differ from this one in one symbol."""
    plain = {key: value for key, value in point.items() if isinstance(key, sp.Symbol)}
    seed = next((value.seed for value in point.values() if isinstance(value, Family)), (0, 0.0))
    for value in dict.fromkeys(values):
        if (moved := completed({**plain, symbol: value}, space, seed)) is not None:
            yield moved


def _is_cheap(trial: Trial, statement: Statement) -> bool:
    return not statement.is_costly and trial.cost < _CHEAP


def simplified(trial: Trial, statement: Statement) -> Trial:
    """A failure at small, readable values."""
    space = statement.space
    symbols = space.needed(statement.symbols) if not statement.is_costly else []

    limits = try_at(statement, trial.point, limits=False).holds is None

    def kind(failure: Trial) -> tuple[bool, ...]:
        return tuple(value is None for value in (failure.left, failure.right, failure.gap))

    def take(symbol: sp.Symbol, values: list[fmpq]) -> Trial | None:
        moved = _moved(trial.point, symbol, values, space)
        tried = (try_at(statement, point, limits=limits) for point in moved)
        return next((t for t in tried if t.holds is False and kind(t) <= kind(trial)), None)

    for symbol in sorted(symbols, key=lambda s: not space.is_integer(s)):
        now = trial.point[symbol]
        if not space.is_integer(symbol):
            options = [fmpq(*pair) for pair in _FRACTIONS]
            trial = (
                take(symbol, options[: options.index(now) + 1] if now in options else options)
                or trial
            )
        elif found := take(symbol, [fmpq(k) for k in range(_SMALL_INTEGERS) if k <= abs(now)]):
            trial = found
        else:
            good = fmpq(_SMALL_INTEGERS - 1)
            while (now := trial.point[symbol]) - good > 1:
                middle = fmpq(((good + now) / 2).floor())
                found = take(symbol, [middle])
                trial, good = (found, good) if found else (trial, middle)
    return trial


def climbed(trial: Trial, statement: Statement, height: Callable[[Trial], Any]) -> Trial:
    """A local search for a greater height, in steps that shrink."""
    space = statement.space
    symbols = space.needed(statement.symbols) if _is_cheap(trial, statement) else []
    for level in range(1, _CLIMBS):
        for symbol in chain(symbols, symbols):
            now = trial.point[symbol]
            step = fmpq(max(abs(now).ceil(), 1), 2**level)
            step = fmpq(step.ceil()) if space.is_integer(symbol) else step
            options = [now + step, now - step] if now.height_bits() < 60 else []
            for point in _moved(trial.point, symbol, options, space):
                other = try_at(statement, point, limits=False)
                if other.holds is False:
                    return other
                if other.gap is not None and height(other) > height(trial):
                    trial = other
    return trial


def error_of(trial: Trial) -> arb:
    return abs(arb(trial.gap)).mid()
