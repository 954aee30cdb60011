"""Reading `[model]` and `[scenarios]`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from derive.algebra import nodes
from derive.algebra.space import Space
from derive.algebra.tree import outermost
from derive.errors import InputError
from derive.language.builtins import condition, number
from derive.language.names import canonical
from derive.language.plain import parse
from derive.language.printer import to_text
from derive.language.schema import ClockTable, Formula, ModelTable, ScenarioTable
from derive.language.scope import Kind, Scope
from derive.language.source import Key, Source
from derive.model.distribution import Distribution
from derive.model.model import Event, Model, Opening

_QUESTION_PARTS = (nodes.Question, nodes.Passage, nodes.Changes, nodes.Count, nodes.Before)


def model_names(source: Source, table: ModelTable) -> Iterator[tuple[str, Kind, Key]]:
    """The names that a model declares, as written."""
    for name in table.start:
        yield name, Kind.STATE, ("model", "start", name)
    for name in table.draw:
        yield name, Kind.DRAW, ("model", "draw", name)
    for name, entry in table.clocks.items():
        key = ("model", "clocks", name)
        yield name, Kind.CLOCK, key
        for draw in source.convert(entry, ClockTable, *key).draw:
            yield draw, Kind.DRAW, (*key, "draw", draw)


def read_model(
    source: Source, table: ModelTable, scope: Scope, space: Space, base: Model | None
) -> Model:
    """The file's model. Its entries replace those of the model that it starts `from`."""
    continuous = bool(table.clocks or (base and base.continuous))
    with source.at("model"):
        if continuous and (table.draw or table.update or (base and not base.continuous)):
            raise InputError("a model has either clocks, or draws and updates for each trial")
        if not (table.start or table.draw or base):
            raise InputError("the model needs a [model.start] table")
    start = dict(base.start) if base else {}
    for name, text in table.start.items():
        with source.at("model", "start", name):
            value = _formula(
                source, text, scope, set(start) - {_symbol(name)}, "model", "start", name
            )
            if scope.time in value.free_symbols:
                raise InputError(f"a first value cannot use {scope.time}")
            start[_symbol(name)] = value if isinstance(value, Distribution) else number(value)
    events = {event.name: event for event in base.events} if base else {}

    def read_event(name: str, entries: ModelTable | ClockTable, key: Key) -> None:
        old = events.get(name, Event({}, {}, name))
        draws, update = dict(old.draws), {state: state for state in start} | dict(old.update)
        for draw, text in entries.draw.items():
            with source.at(*key, "draw", draw):
                earlier = list(draws)[: [*draws, _symbol(draw)].index(_symbol(draw))]
                law = _formula(source, text, scope, {*start, *earlier}, *key, "draw", draw)
                if not isinstance(law, Distribution):
                    raise InputError(
                        f"the draw {draw} must be a distribution, such as Bernoulli(p)"
                    )
                draws[_symbol(draw)] = law
        for state, text in entries.update.items():
            with source.at(*key, "update", state):
                if _symbol(state) not in start:
                    raise InputError(f"{state} is updated, but has no first value in [model.start]")
                value = _formula(source, text, scope, {*start, *draws}, *key, "update", state)
                update[_symbol(state)] = number(value)
        rate = old.rate
        if isinstance(entries, ClockTable):
            with source.at(*key, "rate"):
                rate = number(_formula(source, entries.rate, scope, set(start), *key, "rate"))
        events[name] = Event(draws, update, name, rate)

    for name in list(events) if continuous else []:
        read_event(name, ModelTable(), ("model",))
    for name, entry in table.clocks.items():
        key = ("model", "clocks", name)
        read_event(canonical(name), source.convert(entry, ClockTable, *key), key)
    if not continuous:
        read_event("trial", table, ("model",))
    return Model(space, start, tuple(events.values()), continuous)


def read_scenario(
    source: Source, name: str, entry: Any, scope: Scope, model: Model | None
) -> Model:
    """The same model, watched from another moment or with some clocks stopped."""
    key = ("scenarios", name)
    table = source.convert(entry, ScenarioTable, *key)
    with source.at(*key):
        if model is None:
            raise InputError("a scenario needs a model")
        events: Mapping[str, Event] = {event.name: event for event in model.events}
        stopped = [canonical(clock) for clock in table.without]
        after = table.after and canonical(table.after)
        for clock in filter(None, [after, *stopped]):
            if clock not in events:
                raise InputError(f"there is no clock {clock}; the model has {', '.join(events)}")
        if stopped and not model.continuous:
            raise InputError("only clocks can be stopped")
        if table.drawn and not after:
            raise InputError("`drawn` needs `after`, the clock whose draws it describes")

    def test(part: str, allowed: set[sp.Symbol]) -> sp.Basic:
        text = getattr(table, part)
        with source.at(*key, part):
            return condition(_formula(source, text, scope, allowed, *key)) if text else sp.true

    event = events[after] if after else None
    opening = Opening(
        model.events if table.begin == "asymptote" else (),
        test("given", set(model.start)),
        event,
        test("drawn", {*model.start, *(event.draws if event else ())}),
    )
    running = tuple(event for event in model.events if event.name not in stopped)
    unchanged = not opening.settling and not event and opening.given is sp.true
    return replace(model, events=running, opening=None if unchanged else opening)


def _symbol(name: str) -> sp.Symbol:
    return sp.Symbol(canonical(name))


def _formula(
    source: Source, text: Any, scope: Scope, allowed: set[sp.Symbol], *key: str | int
) -> sp.Basic:
    """A formula inside the model, where states and draws are bare."""
    expr = parse(str(source.convert(text, Formula, *key)), scope)
    for node in outermost(expr, (nodes.At, *_QUESTION_PARTS)):
        if not isinstance(node, nodes.At):
            raise InputError(f"{to_text(node)} is a question, so it cannot be part of the model")
        if scope.lookup(node.name).kind is not Kind.SEQUENCE:
            raise InputError(
                f"inside the model write {node.name}, without a trial; "
                "to remember an earlier value, add a state variable"
            )
    clocks = {known.symbol for known in scope.of_kind(Kind.CLOCK)}
    for symbol in sorted((expr.free_symbols & (scope.variables | clocks)) - allowed, key=str):
        raise InputError(f"{symbol} has no value yet at this point of the model")
    return expr
