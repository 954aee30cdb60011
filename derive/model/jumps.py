"""A model as a table of jumps: each way in which the state can change, with its rate or chance."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model
from derive.model.operator import branches

State = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Table:
    """Each way in which some state variables can change, with its rate.

    Nothing else in the model bears on these variables, so they are a Markov chain.
    """

    states: tuple[sp.Symbol, ...]
    jumps: tuple[tuple[State, sp.Expr], ...]

    def at(self, values: Mapping[sp.Symbol, sp.Expr], space: Space) -> dict[State, sp.Expr]:
        """The rate of each jump that is possible once these values are known."""
        here = tuple(values.get(state, state) for state in self.states)
        rows = (
            (tuple(sp.expand(substitute(part, values)) for part in after), substitute(rate, values))
            for after, rate in self.jumps
        )
        return _merged(((after, rate) for after, rate in rows if after != here), space)

    @property
    def counters(self) -> list[sp.Symbol]:
        """The variables that are added to, and that nothing reads."""
        read = set().union(
            *(rate.free_symbols for _, rate in self.jumps),
            *(gain.free_symbols for state in self.states for gain in self.gains(state)),
        )
        return [state for state in self.states if state not in read and any(self.gains(state))]

    def gains(self, state: sp.Symbol) -> list[sp.Expr]:
        """What each jump adds to a variable."""
        return [after[self.states.index(state)] - state for after, _ in self.jumps]


def table(model: Model, events: Iterable[Event], wanted: Iterable[sp.Symbol]) -> Table:
    """The jumps of the wanted variables and of all that they depend on."""
    rows = []
    for event in events:
        if model.is_timed([event]):
            raise NotApplicable("the rates change with time")
        for row in branches(event):
            rows.append((row, _weighted(event.rate, row.probability, model)))
    unlisted = {draw for row, _ in rows for draw in row.unlisted}
    needed = set(wanted)
    while True:
        states = tuple(state for state in model.states if state in needed)
        moves = ((tuple(row.update[state] for state in states), rate) for row, rate in rows)
        jumps = _merged(((after, rate) for after, rate in moves if after != states), model.space)
        read = sp.Tuple(*(sp.Tuple(*after, rate) for after, rate in jumps.items())).free_symbols
        if read & unlisted:
            draw = min(read & unlisted, key=str)
            raise NotApplicable(f"the outcomes of the draw {draw} cannot be listed")
        if read & set(model.states) <= needed:
            return Table(states, tuple(jumps.items()))
        needed |= read & set(model.states)


def _weighted(rate: sp.Expr, chance: sp.Expr, model: Model) -> sp.Expr:
    """A clock that cannot ring draws nothing, even where its chances would divide by zero."""
    product = rate * chance
    divisors = [power.base for power in product.atoms(sp.Pow) if power.exp.is_negative]
    if rate.has(*model.states) and any(divisor.has(*model.states) for divisor in divisors):
        return piecewise([(sp.S.Zero, sp.Eq(rate, 0, evaluate=False)), (product, sp.true)])
    return product


def _merged(rows: Iterable[tuple[State, sp.Expr]], space: Space) -> dict[State, sp.Expr]:
    rates: dict[State, list[sp.Expr]] = {}
    for after, rate in rows:
        rates.setdefault(after, []).append(rate)
    totals = {after: tidy(sp.Add(*parts), space) for after, parts in rates.items()}
    return {after: rate for after, rate in totals.items() if rate != 0}
