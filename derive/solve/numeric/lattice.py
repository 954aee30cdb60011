"""The states of a chain whose operators commute, and so can be told apart by counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.solve.numeric.chain import Chain


@dataclass(frozen=True)
class Lattice:
    """States whose operators commute, so that counts of operators decide their values."""

    states: tuple[sp.Symbol, ...]
    # What each move adds to the counts. An operator and its inverse share one count.
    shifts: tuple[tuple[int, ...], ...]


def lattice_of(chain: Chain, space: Space) -> Lattice:
    def operators(states: Iterable[sp.Symbol]) -> list[dict[sp.Symbol, sp.Expr]]:
        return [{state: chain.values(move)[state] for state in states} for move in chain.moves]

    def agree(a: dict[sp.Symbol, sp.Expr], b: dict[sp.Symbol, sp.Expr]) -> bool:
        return all(a[state] == b[state] or is_zero(a[state] - b[state], space) for state in a)

    def then(a: dict[sp.Symbol, sp.Expr], b: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        return {state: substitute(value, a) for state, value in b.items()}

    def commutes(state: sp.Symbol) -> bool:
        table = operators(chain.needs([state]))
        if any(value.has(chain.time) for update in table for value in update.values()):
            return False
        # Whole numbers are their own best key.
        if all((update[state] - state).is_Integer for update in table):
            return False
        return all(agree(then(a, b), then(b, a)) for a, b in combinations(table, 2))

    states = tuple(filter(commutes, chain.states))
    closed = chain.needs(states)
    table = operators(closed)
    identity = {state: state for state in closed}
    axes: list[dict[sp.Symbol, sp.Expr]] = []
    for update in table:
        known = (agree(update, axis) or agree(then(update, axis), identity) for axis in axes)
        if not agree(update, identity) and not any(known):
            axes.append(update)
    shifts = [
        tuple(1 if agree(u, axis) else -agree(then(u, axis), identity) for axis in axes)
        for u in table
    ]
    return Lattice(states, tuple(shifts))
