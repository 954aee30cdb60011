"""A model: its state, what is drawn, and how the state changes.

Here states and draws are bare symbols. In questions they are `At` nodes of the same names;
`at_trial` and `as_bare` cross between the two.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.space import Space
from derive.algebra.tree import fresh, outermost, rewrite, substitute
from derive.model.distribution import Distribution


@dataclass(frozen=True)
class Event:
    """One trial, or one ring of a clock: draws in order, then all updates at once."""

    draws: Mapping[sp.Symbol, Distribution]
    update: Mapping[sp.Symbol, sp.Expr]  # has every state variable
    name: str = "trial"
    rate: sp.Expr = sp.S.One

    def mapped(self, change: Callable[[sp.Basic], sp.Basic]) -> Event:
        draws = {symbol: change(law) for symbol, law in self.draws.items()}
        update = {symbol: change(value) for symbol, value in self.update.items()}
        return Event(draws, update, self.name, change(self.rate))

    @property
    def expressions(self) -> list[sp.Basic]:
        return [self.rate, *self.draws.values(), *self.update.values()]


@dataclass(frozen=True)
class Opening:
    """How a scenario reaches its first moment from the model's own start."""

    settling: tuple[Event, ...]  # these run for ever first; empty to begin at the start
    given: sp.Basic  # a condition on the state that is then reached
    event: Event | None  # this then happens, just before the first moment
    drawn: sp.Basic  # a condition on its draws

    def mapped(self, change: Callable[[sp.Basic], sp.Basic]) -> Opening:
        settling = tuple(event.mapped(change) for event in self.settling)
        event = self.event and self.event.mapped(change)
        return Opening(settling, change(self.given), event, change(self.drawn))


@dataclass(frozen=True, eq=False)
class Model:
    space: Space  # the parameters, and `time`
    start: Mapping[sp.Symbol, sp.Expr]  # in order; a value may be a `Distribution`
    events: tuple[Event, ...]  # the one trial, or the clocks
    continuous: bool = False
    opening: Opening | None = None
    counter: sp.Symbol | None = None  # the current trial's name, where a question uses `n` too

    @cached_property
    def _content(self) -> tuple[object, ...]:
        """Equal models share what has been worked out about either."""
        space, opening = self.space, self.opening
        events = tuple(
            (e.name, e.rate, *e.draws.items(), None, *e.update.items()) for e in self.all_events()
        )
        begun = opening and (len(opening.settling), opening.given, opening.drawn)
        known = (*space.ranges.items(), space.facts, *space.families.items())
        return known, tuple(self.start.items()), events, self.continuous, begun, self.counter

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @property
    def time(self) -> sp.Symbol:
        return self.counter or sp.Symbol("t" if self.continuous else "n")

    @property
    def origin(self) -> sp.Integer:
        """The first time, or the first trial."""
        return sp.S.Zero if self.continuous else sp.S.One

    @property
    def states(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.start)

    @property
    def trial(self) -> Event:
        (trial,) = self.events
        return trial

    @property
    def variables(self) -> set[sp.Symbol]:
        """The states and the draws."""
        return {*self.start, *(draw for event in self.all_events() for draw in event.draws)}

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The parameters that the model uses, in the order of its space."""
        parts = [*self.start.values(), *(e for ev in self.all_events() for e in ev.expressions)]
        if self.opening:
            parts += [self.opening.given, self.opening.drawn]
        used = set().union(*(part.free_symbols for part in parts)) - {self.time}
        return tuple(symbol for symbol in self.space.ranges if symbol in used)

    @property
    def names(self) -> list[sp.Symbol]:
        """The symbols that are taken, which a new one must avoid."""
        return [*self.space.ranges, *self.variables]

    def all_events(self) -> Iterator[Event]:
        yield from self.events
        if self.opening:
            yield from self.opening.settling
            yield from filter(None, [self.opening.event])

    def is_random(self, expr: sp.Basic) -> bool:
        """Whether the expression mentions a state or a draw at some time."""
        names = {variable.name for variable in self.variables}
        return any(node.name in names for node in outermost(expr, At))

    def readings(self, expr: sp.Basic) -> list[At]:
        """The states and draws that an expression mentions, each at its time."""
        return [node for node in outermost(expr, At) if self.is_random(node)]

    def is_timed(self, events: Iterable[Event]) -> bool:
        """Whether any of these events changes with the time, or with the trial's number."""
        return any(self.time in part.free_symbols for e in events for part in e.expressions)

    def mapped(self, change: Callable[[sp.Basic], sp.Basic]) -> Model:
        return replace(
            self,
            start={symbol: change(value) for symbol, value in self.start.items()},
            events=tuple(event.mapped(change) for event in self.events),
            opening=self.opening and self.opening.mapped(change),
        )

    def fixing(self, values: Mapping[sp.Symbol, sp.Expr]) -> Model:
        """The special case in which some parameters equal expressions of the others.

        A value for `time` narrows the space alone: inside the model it means the current trial.
        """
        inside = {symbol: value for symbol, value in values.items() if symbol != self.time}
        if any(self.time in inside[s].free_symbols for s in inside.keys() & {*self.parameters}):
            counter = fresh([*self.names, *values.values()], "ijl")
            renamed = self.mapped(lambda expr: substitute(expr, {self.time: counter}))
            space = self.space.including({counter: self.space.ranges[self.time]})
            return replace(renamed, space=space, counter=counter).fixing(values)
        special = self.mapped(lambda expr: substitute(expr, inside))
        return replace(special, space=self.space.fixing(values))


def at_trial(expr: sp.Basic, variables: set[sp.Symbol], index: sp.Expr) -> sp.Basic:
    """Give each bare state or draw this index."""
    return rewrite(expr, sp.Symbol, lambda s: At(s.name, index) if s in variables else s)


def as_bare(expr: sp.Basic, readings: Iterable[At]) -> sp.Basic:
    """Take the index from each of these readings."""
    return substitute(expr, {node: node.variable for node in readings})
