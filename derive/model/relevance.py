"""The part of a model on which some of its variables depend."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra.graphs import closure
from derive.algebra.nodes import At
from derive.algebra.tree import rewrite, substitute
from derive.model.distribution import Distribution
from derive.model.model import Event, Model


def relevant(model: Model, variables: Iterable[sp.Symbol]) -> Model:
    """The model without what the variables do not depend on, and with its constants written in."""
    needed = set(variables) & model.variables
    constants = _constants(model, but=needed)
    model = model.mapped(lambda expr: substitute(expr, constants))
    sources: dict[sp.Symbol, set[sp.Symbol]] = defaultdict(set)
    for event in model.events:
        for symbol, expr in [*model.start.items(), *event.draws.items(), *event.update.items()]:
            sources[symbol] |= (expr.free_symbols | event.rate.free_symbols) & model.variables
    needed = closure(needed, lambda symbol: sources[symbol])

    def kept(table: Mapping[sp.Symbol, sp.Basic]) -> dict[sp.Symbol, sp.Basic]:
        return {symbol: value for symbol, value in table.items() if symbol in needed}

    events = tuple(Event(kept(e.draws), kept(e.update), e.name, e.rate) for e in model.events)
    return Model(model.space, kept(model.start), events, model.continuous)


def without_constants(model: Model, body: sp.Expr) -> tuple[Model, sp.Expr]:
    """Put its first value for each variable that no event changes and that is not drawn."""
    values = _constants(model)

    def rest(entries: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        return {state: value for state, value in entries.items() if state not in values}

    known = model.mapped(lambda expr: substitute(expr, values))
    events = tuple(replace(event, update=rest(event.update)) for event in known.events)
    body = rewrite(body, At, lambda node: values.get(node.variable, node))
    return replace(known, start=rest(known.start), events=events), body


def _constants(model: Model, but: Container[sp.Symbol] = ()) -> dict[sp.Symbol, sp.Expr]:
    values: dict[sp.Symbol, sp.Expr] = {}
    for state, start in model.start.items():
        value = substitute(start, values)
        fixed = all(event.update[state] == state for event in model.events)
        random = isinstance(value, Distribution) or value.has(*model.states)
        if fixed and not random and state not in but:
            values[state] = value
    return values
