"""Adding variables to a model with clocks, such as a count of changes or of rings."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At, Changes, Count
from derive.algebra.sign import holds
from derive.algebra.tree import fresh, indicator, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model


def unused(model: Model, body: sp.Basic, letters: str) -> sp.Symbol:
    """A name that neither the model nor the question uses."""
    return fresh([body, *model.names], letters)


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


def _gain(node: Changes | Count, event: Event) -> sp.Expr:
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
            updates = {event.name: new + _gain(node, event) for event in model.events}
            model = extended(model, new, sp.S.Zero, updates)
        name = counters[counted].name
        return At(name, end) - (At(name, begin) if begin != 0 else 0)

    body = rewrite(body, (Changes, Count), grown)
    return model, body
