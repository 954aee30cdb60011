"""The law of a chain's state, trial by trial, with equal states merged."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress
from operator import add, mul

import sympy as sp
from flint import arb, fmpq

from derive.algebra.evaluate import Point, Value, evaluate
from derive.solve.numeric.chain import Chain, Move
from derive.solve.numeric.columns import Column, Columns
from derive.solve.numeric.lattice import Lattice

_EXACT_BITS = 400_000  # in one column; past this, rationals give way to balls
_LATER_BITS = 64  # a long run of tiny columns is no cheaper


class TooLarge(Exception):
    """The enumeration outgrew its limit. The message says where."""


@dataclass(frozen=True)
class _Layer:
    """The distinct states on one trial."""

    cells: list[int]  # counts of the lattice's operators, packed into one number
    masses: Column
    states: dict[sp.Symbol, Column]

    def part(self, chosen: list[bool]) -> "_Layer":
        states = {state: list(compress(values, chosen)) for state, values in self.states.items()}
        return _Layer(
            list(compress(self.cells, chosen)), list(compress(self.masses, chosen)), states
        )


def mean(chain: Chain, lattice: Lattice, point: Point, horizon: int, most: int) -> Value:
    """The mean of the chain's function on a trial, from at most `most` states in all."""
    base = 2 * horizon + 1
    strides = [sum(k * base**axis for axis, k in enumerate(shift)) for shift in lattice.shifts]
    sharp = chain.compared
    # Different first states are different origins of the lattice.
    origins = [i * base ** (len(lattice.shifts[0]) + 1) for i in range(len(chain.starts))]
    keyed = [state for state in chain.states if state not in lattice.states]
    layer = _step(_Layer([0], [fmpq(1)], {}), chain, chain.starts, origins, keyed, point)
    visited, moves = 0, _tightened(chain, layer, point)
    for trial in range(1, horizon):
        visited += len(layer.cells)
        if visited + len(layer.cells) * (horizon - trial - 1) > most:
            raise TooLarge(
                f"trial {trial} already has {len(layer.cells):,} distinct states, "
                f"and the limit is {most:,} over all trials"
            )
        now = {**point, chain.time: fmpq(trial)}
        layer = _step(layer, chain, moves, strides, keyed, now)
        states = {s: v if s in sharp else _bounded(v) for s, v in layer.states.items()}
        layer = _Layer(layer.cells, _bounded(layer.masses), states)
    values = Columns(point, layer.states, len(layer.cells))(chain.function)
    return sum(map(mul, layer.masses, values), fmpq(0))


def _step(
    layer: _Layer,
    chain: Chain,
    moves: tuple[Move, ...],
    strides: list[int],
    keyed: list[sp.Symbol],
    point: Point,
) -> _Layer:
    everywhere = Columns(point, layer.states, len(layer.cells))
    places: dict[Hashable, int] = {}
    after = _Layer([], [], {state: [] for state in chain.states})
    for move, stride in zip(moves, strides):
        chances, source, at = everywhere(move.chance), layer, everywhere
        if 0 in chances:  # an impossible move may have no value
            possible = [not chance == 0 for chance in chances]  # noqa: SIM201
            chances, source = list(compress(chances, possible)), layer.part(possible)
            if not chances:
                continue
            at = Columns(point, source.states, len(chances))
        update = chain.values(move)
        cells = [cell + stride for cell in source.cells]
        keys = zip(cells, *(map(_key, at(update[s])) for s in keyed)) if keyed else cells
        new, masses = [], after.masses
        for key, mass in zip(keys, map(mul, source.masses, chances)):
            place = places.setdefault(key, len(masses))
            new.append(place == len(masses))
            if new[-1]:
                masses.append(mass)
            else:
                masses[place] = add(masses[place], mass)
        after.cells.extend(compress(cells, new))
        for state, values in after.states.items():
            values.extend(compress(at(update[state]), new))
    return after


def _tightened(chain: Chain, first: _Layer, point: Point) -> tuple[Move, ...]:
    """Write a x/(b x + c) as a/(b + c/x): a ball that is used twice grows on every trial."""
    if not chain.states or 0 in first.states[x := chain.states[0]]:
        return chain.moves
    moves = []
    for move in chain.moves:
        top, bottom = (part.as_poly(x) for part in sp.fraction(move.after[0]))
        plain = top is not None and bottom is not None and bottom.degree() <= 1
        # x must never become 0, so every move must be such a fraction.
        if not plain or top.monoms() != [(1,)] or top.LC().has(chain.time, *chain.states):
            return chain.moves
        if evaluate(top.LC(), point) == 0:
            return chain.moves
        tight = top.LC() / (bottom.nth(1) + bottom.nth(0) / x)
        moves.append(Move(move.chance, (tight, *move.after[1:])))
    return tuple(moves)


def _key(value: Value) -> Hashable:
    """Two equal balls may be merged, since either holds both of the true values."""
    if isinstance(value, fmpq):
        return value.p, value.q
    return (value.mid().man_exp(), value.rad().man_exp()) if value.is_finite() else str(value)


def _bounded(column: Column) -> Column:
    sample = [column[i] for i in (0, len(column) // 2, -1) if isinstance(column[i], fmpq)]
    bits = max((value.height_bits() for value in sample), default=0)
    large = bits > _LATER_BITS and bits * (len(column) + 16) > _EXACT_BITS
    return list(map(arb, column)) if large else column
