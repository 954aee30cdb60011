"""A model with clocks as a table of jumps, and a question as states at ordered times."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import At, Before, Changes, Count, Passage
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, indicator, outermost, piecewise, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.operator import branches
from derive.solve.moments.schedule import in_order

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
        if any(model.time in part.free_symbols for part in event.expressions):
            raise NotApplicable("the rates change with time")
        for row in branches(event):
            rows.append((row, weighted(event.rate, row.probability, model)))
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


def weighted(rate: sp.Expr, chance: sp.Expr, model: Model) -> sp.Expr:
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


def unused(model: Model, body: sp.Basic, letters: str) -> sp.Symbol:
    """A name that neither the model nor the question uses."""
    return fresh([body, *model.space.ranges, *model.variables], letters)


def extended(
    model: Model, state: sp.Symbol, first: sp.Expr, updates: Mapping[str, sp.Expr]
) -> Model:
    """With one more variable. It rests during an opening, and at the clocks not named."""

    def widened(event: Event, value: sp.Expr) -> Event:
        return replace(event, update={**event.update, state: value})

    opening = model.opening and replace(
        model.opening,
        settling=tuple(widened(event, state) for event in model.opening.settling),
        event=model.opening.event and widened(model.opening.event, state),
    )
    events = tuple(widened(event, updates.get(event.name, state)) for event in model.events)
    return replace(model, start={**model.start, state: first}, events=events, opening=opening)


def gain(node: Changes | Count, event: Event) -> sp.Expr:
    """What one ring of a clock adds to a count."""
    if isinstance(node, Count):
        return sp.Integer(node.name == event.name)
    change = substitute(node.args[0], event.update) - node.args[0]
    return indicator(sp.Ne(change, 0)) if change != 0 else sp.S.Zero


def tallied(model: Model, body: sp.Expr) -> tuple[Model, sp.Expr]:
    """Make each count of changes or of rings the growth of a new state variable."""
    counters: dict[sp.Basic, sp.Symbol] = {}

    def grown(node: Changes | Count) -> sp.Expr:
        nonlocal model
        counted, begin, end = node.args
        if end is not sp.oo and not holds(sp.Le(begin, end, evaluate=False), model.space):
            raise NotApplicable("a window may end before it begins")
        if counted not in counters:
            new = counters[counted] = unused(model, body, "HG" if node.func is Count else "RS")
            updates = {event.name: new + gain(node, event) for event in model.events}
            model = extended(model, new, sp.S.Zero, updates)
        name = counters[counted].name
        return At(name, end) - (At(name, begin) if begin != 0 else 0)

    body = rewrite(body, (Changes, Count), grown)
    return model, body


def readings(model: Model, body: sp.Basic) -> list[At]:
    """The states that a body reads."""
    found = [node for node in outermost(body, At) if model.is_random(node)]
    for node in found:
        if sp.Symbol(node.name) not in model.start:
            raise NotApplicable(f"{node.name} is a clock's draw, so it has no value at a time")
        if not node.index.free_symbols <= body.free_symbols or model.is_random(node.index):
            raise NotApplicable("it reads the state at more than a few fixed times")
    return found


def timeline(times: Iterable[sp.Expr], model: Model) -> list[sp.Expr]:
    """Time 0, then these times, earliest first. It may ask for a case split."""
    ordered = in_order([sp.S.Zero, *times], model)
    if ordered[0] != 0:
        raise NotApplicable("a time comes before the start")
    return ordered


def at_one_time(model: Model, body: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The body as a function of the bare state, and the time at which it is read."""
    if body.has(Changes, Count, Before, Passage, sp.Integral):
        raise NotApplicable("it is not a function of the state alone")
    found = readings(model, body)
    time = found[0].index if found else sp.S.Zero
    if any(node.index != time for node in found):
        raise NotApplicable("it reads the state at more than one time")
    if time is not sp.oo and not holds(sp.Ge(time, 0), model.space):
        raise NotApplicable("its time may come before the start")
    return substitute(body, {node: sp.Symbol(node.name) for node in found}), time


def without_constants(model: Model, body: sp.Expr) -> tuple[Model, sp.Expr]:
    """Put its first value for each variable that no clock changes and that is not drawn."""
    values: dict[sp.Symbol, sp.Expr] = {}
    for state, first in model.start.items():
        first = substitute(first, values)
        resting = all(event.update[state] == state for event in model.events)
        if resting and not first.has(*model.states) and not isinstance(first, Distribution):
            values[state] = first

    def rest(entries: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        return {state: value for state, value in entries.items() if state not in values}

    known = model.mapped(lambda expr: substitute(expr, values))
    events = tuple(replace(event, update=rest(event.update)) for event in known.events)
    body = rewrite(body, At, lambda node: values.get(sp.Symbol(node.name), node))
    return replace(known, start=rest(known.start), events=events), body
