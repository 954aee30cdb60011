"""On what the next probability depends, besides the present one and the event.

A function g is a function of p alone if p is one-to-one in some coordinate v, and every Jacobian
of (p, g) by (v, w) vanishes. The coordinates w for which one does not are what else g needs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import sympy as sp

from derive.algebra.field import to_rational
from derive.algebra.sample import points
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.model.distribution import Distribution
from derive.model.properties.events import decides
from derive.model.properties.record import Property, Witness, witness
from derive.model.properties.table import Study, is_moebius
from derive.model.reach import finite_states

_MOST_STATES = 40


@dataclass(frozen=True)
class Needs:
    """The coordinates that matter once p is known, with a point at which the first one does."""

    coordinates: tuple[sp.Symbol, ...]
    point: Witness | None = None


def dependence(study: Study) -> dict[str, Property]:
    kind, reason, inline, point = _classify(study)
    if kind is None:
        return dict.fromkeys(
            ["path_independent", "quasi_independent", "class"], Property(None, reason)
        )
    number = {"free": 1, "timed": 2, "lagged": 5, "other": 5}[kind]
    number += 2 if number < 5 and not decides([], study) else 0
    arguments = {1: "p", 2: "n and p", 3: "p and the event", 4: "n, p and the event"}
    text = f"The next probability is a function of {arguments[number]}." if number < 5 else reason
    return {
        "path_independent": Property(kind == "free", reason, inline, point),
        "quasi_independent": Property(number < 5, reason, inline, point if number == 5 else {}),
        "class": Property(str(number), text, inline if number == 5 else ()),
    }


def _classify(study: Study) -> tuple[str | None, str, tuple[sp.Basic, ...], Witness]:
    time, events = study.model.time, study.events
    free = "The next probability depends only on the present one and the event."
    shown = {part for draw in study.responses for part in study.draws[draw].parameters}
    timed = any(value.has(time) for update in events for value in update.values())
    if set(study.states) <= shown and not timed and not any(part.has(time) for part in shown):
        return "free", free, (), {}
    if not timed and not study.responses and study.p is None:
        return "free", "The next state depends only on the present one and the event.", (), {}
    if not timed and _tells_finite_states_apart(study):
        return "free", free, (), {}
    found = _least_needs(study.p, study) if study.p is not None else None
    if found is None:
        return None, "It is not known whether the probability determines the state.", (), {}
    if not found.coordinates:
        return "free", free, (), {}
    if found.point is None:
        return None, "No case was found in which the path matters, and no proof.", (), {}
    if _needs_only_the_last_event(study):
        reason = "The next probability depends on the present one, the event and the event before."
        return "lagged", reason, (), found.point
    random = [symbol for symbol in found.coordinates if symbol not in _clockwork(study)]
    if not random:
        reason = (
            "At a given probability, an event's effect varies with the trial, and only with it."
        )
        return "timed", reason, (), found.point
    if _has_redundant_states(study):
        return None, "The state variables may be tied to one another.", (), {}
    return (
        "other",
        "At a given probability, an event's effect varies with {0}.",
        (random[0],),
        found.point,
    )


def _tells_finite_states_apart(study: Study) -> bool:
    """Whether each of a few states has its own probability, at all but special parameter values."""
    states, reached = finite_states(study.model)
    if study.p is None or study.p.has(study.model.time) or not {*study.states} <= {*states}:
        return False
    seen = {tuple(to_rational(row[states.index(s)]) for s in study.states) for row in reached}
    values = {tidy(substitute(study.p, dict(zip(study.states, row))), study.space) for row in seen}
    return len(values) == len(seen)


def _clockwork(study: Study) -> set[sp.Symbol]:
    """The trial's number, and the states that it determines."""
    model = study.model
    found = {s for s in study.states if not isinstance(model.start[s], Distribution)}
    while chancy := {
        state
        for state in found
        if sp.Tuple(model.start[state], model.trial.update[state]).has(*(model.variables - found))
    }:
        found -= chancy
    return found | {model.time}


def _least_needs(p: sp.Expr, study: Study) -> Needs | None:
    time, clockwork = study.model.time, _clockwork(study)
    images = [study.after(p, update) for update in study.events]
    options = list(_needs(p, images, study.states, [*study.states, time], study.space))
    if (counted := _by_counts(study)) is not None:
        values, counts = counted
        space = study.space.including(
            dict.fromkeys(counts, Range(sp.S.Zero, time - 1, integer=True))
        )
        images = [substitute(image, values) for image in images]
        options += _needs(substitute(p, values), images, counts, [*counts, time], space)
    if p.free_symbols & {*study.states} <= clockwork and not options:
        options.append(Needs((time,), witness(sp.Add(*images) - len(images) * p, study.space)))
    return min(
        options, key=lambda n: (len({*n.coordinates} - clockwork), len(n.coordinates)), default=None
    )


def _by_counts(study: Study) -> tuple[dict[sp.Symbol, sp.Expr], list[sp.Symbol]] | None:
    """The state in terms of the trial and the events' counts, where every event adds constants."""
    model, events = study.model, study.events
    counts = [sp.Symbol(f"count_{i + 2}") for i in range(len(events) - 1)]
    values = {}
    for state in study.states:
        base, *steps = (tidy(update[state] - state, study.space) for update in events)
        start = model.start[state]
        if isinstance(start, Distribution) or sp.Tuple(start, base, *steps).has(
            model.time, *model.variables
        ):
            return None
        gains = (count * (step - base) for count, step in zip(counts, steps))
        values[state] = start + (model.time - 1) * base + sp.Add(*gains)
    return values, counts


def _needs(
    p: sp.Expr,
    images: Sequence[sp.Expr],
    pivots: Sequence[sp.Symbol],
    coordinates: Sequence[sp.Symbol],
    space: Space,
) -> Iterator[Needs]:
    """What the images need besides p, for each pivot in which p is one-to-one."""
    for v in pivots:
        if not p.has(v) or p.has(sp.Piecewise, sp.Min, sp.Max):
            continue
        slope = tidy(p.diff(v), space)
        if slope == 0 or not (is_moebius(p, v, space) or _is_monotone(slope, space)):
            continue
        needed, point = [], None
        for w, image in product(coordinates, images):
            if w == v or w in needed:
                continue
            if p.has(w):
                minor = image.diff(v) * p.diff(w) - image.diff(w) * slope
            else:
                minor = (
                    substitute(image, {w: w + 1}) - image if space.is_integer(w) else image.diff(w)
                )
            if not is_zero(minor, space):
                needed.append(w)
                point = witness(minor, space) if point is None else point
        yield Needs(tuple(needed), point)


def _is_monotone(slope: sp.Expr, space: Space) -> bool:
    """Of one sign in the state, whatever the sign of its constant factor."""
    factors = [f for f in sp.Mul.make_args(slope) if not f.is_Symbol]
    return sign(sp.Mul(*factors), space) in (Sign.POSITIVE, Sign.NEGATIVE)


def _needs_only_the_last_event(study: Study) -> bool:
    coordinates = [*study.states, study.model.time]

    def settled(before: dict[sp.Symbol, sp.Expr]) -> bool:
        p = study.after(study.p, before)
        images = [study.after(study.p, before, update) for update in study.events]
        options = _needs(p, images, coordinates, coordinates, study.space)
        return any(not needs.coordinates for needs in options)

    return len(study.events) > 1 and all(settled(dict(update)) for update in study.events)


def _has_redundant_states(study: Study) -> bool:
    """Whether the states first reached lie in a hyperplane, for some parameter values."""
    model = study.model
    point = next(islice(points(study.space, [*model.parameters, *study.draws]), 1), {})
    values = {s: to_rational(v) for s, v in point.items() if s in {*model.parameters, *study.draws}}
    paths = (path for k in range(len(study.states) + 2) for path in product(study.events, repeat=k))
    reached = [
        [substitute(study.at_start(study.after(s, *path)), values) for s in study.states] + [1]
        for path in islice(paths, _MOST_STATES)
    ]
    fixed = [i for i, s in enumerate(study.states) if not isinstance(model.start[s], Distribution)]
    return sp.Matrix(reached)[:, [*fixed, -1]].rank() <= len(fixed)
