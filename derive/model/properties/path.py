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
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.model.distribution import Distribution
from derive.model.properties.events import decides
from derive.model.properties.parting import parting
from derive.model.properties.record import Property, Witness, all_zero, witness
from derive.model.properties.table import Study, has_cases, is_one_to_one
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
        unknown = Property(None, reason)
        if (found := parting(study)) is None:
            return dict.fromkeys(["path_independent", "quasi_independent", "class"], unknown)
        reason = "The states {0} and {1} give one probability, and the same event then parts them."
        inline, point = found.states, found.parameters
        if not (found.on_one_trial or _is_clockwork(study)):
            no = Property(False, reason, inline, point)
            return {"path_independent": no, "quasi_independent": unknown, "class": unknown}
        kind = "other" if found.on_one_trial else "timed"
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
    shown = study.chances
    timed = any(value.has(time) for update in events for value in update.values())
    if not timed and not shown.has(time) and set(study.states) <= set(shown):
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
    shown = study.chances or sp.Tuple(*study.states)
    if shown.has(study.model.time, *study.draws) or not {*study.states} <= {*states}:
        return False
    seen = {tuple(to_rational(row[states.index(s)]) for s in study.states) for row in reached}
    values = {
        tuple(tidy(part, study.space) for part in substitute(shown, dict(zip(study.states, row))))
        for row in seen
    }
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


def _is_clockwork(study: Study) -> bool:
    return study.chances.free_symbols & {*study.states} <= _clockwork(study)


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
        if not is_one_to_one(p, v, space):
            continue
        needed, point, slope = [], None, tidy(p.diff(v), space)
        for w, image in product(coordinates, images):
            if w == v or w in needed:
                continue
            where = space
            if p.has(w):
                minor = image.diff(v) * p.diff(w) - image.diff(w) * slope
            elif space.is_integer(w):
                minor = substitute(image, {w: w + 1}) - image
            else:
                other = sp.Symbol(f"{w}'")
                where = space.including({other: space.ranges.get(w, Range())})
                minor = substitute(image, {w: other}) - image
            if not all_zero([minor], where):
                needed.append(w)
                point = witness(minor, where) if point is None else point
            elif p.has(w) and has_cases(image):  # it may still jump
                needed.append(w)
        yield Needs(tuple(needed), point)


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
