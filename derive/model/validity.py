"""Whether a model's probabilities are probabilities in every state that it can reach."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sympy as sp
from flint import fmpq

from derive.algebra.evaluate import evaluate
from derive.algebra.sample import points
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.reach import state_space

_POINTS = 16
_STEPS = 60
_WIDTH = 200  # outcomes followed from one state
_BITS = 3000


@dataclass(frozen=True)
class Requirement:
    event: Event | None  # None for a first value
    subject: sp.Symbol | None  # the draw or the state; None for a clock's rate
    condition: sp.Basic


class Violation(Exception):
    """A reachable state in which a requirement fails."""

    def __init__(self, requirement: Requirement, values: Mapping[Any, Any], steps: int) -> None:
        super().__init__(requirement)
        self.requirement, self.values, self.steps = requirement, values, steps


def unproved(model: Model) -> list[Requirement]:
    """The requirements that are neither proved nor refuted. Raises `Violation` on a refuted one."""
    doubtful = [r for r in _requirements(model) if not _follows(r, model, model.space)]
    for thorough in (False, True):
        if doubtful:
            space = state_space(model, thorough)
            doubtful = [r for r in doubtful if not _follows(r, model, space)]
    if doubtful:
        for point in islice(points(model.space, model.parameters, boundary=0.4), _POINTS):
            _search(model, doubtful, point)
    return doubtful


def _requirements(model: Model) -> Iterator[Requirement]:
    for state, law in model.start.items():
        if isinstance(law, Distribution):
            yield from (Requirement(None, state, test) for test in law.requirements)
    for event in model.events:
        yield Requirement(event, None, sp.Ge(event.rate, 0, evaluate=False))
        for draw, law in event.draws.items():
            yield from (Requirement(event, draw, test) for test in law.requirements)


def _follows(requirement: Requirement, model: Model, space: Space) -> bool:
    draws = requirement.event.draws if requirement.event else {}
    used = requirement.condition.free_symbols
    if used & draws.keys():
        space = space.including({draw: law.range for draw, law in draws.items()})
    unknown = (used & model.variables) - space.ranges.keys()
    return not unknown and holds(requirement.condition, space)


def _search(model: Model, doubtful: list[Requirement], point: dict[Any, Any]) -> None:
    """Follow the paths, keeping the extreme states, until a requirement fails."""

    def test(event: Event | None, subject: sp.Symbol | None, values: dict[Any, Any]) -> None:
        for requirement in doubtful:
            mine = requirement.event is event and requirement.subject == subject
            if mine and not evaluate(requirement.condition, values):
                raise Violation(requirement, values, steps)

    def drawn(event: Event | None, laws: Mapping[Any, Any], given: Any) -> list[dict[Any, Any]]:
        rows = [given]
        for symbol, law in laws.items():
            for row in rows:
                test(event, symbol, row)
            rows = [{**row, symbol: value} for row in rows for value in _values(law, row)][:_WIDTH]
        return rows

    steps = 0
    limits = [fact for fact in model.space.facts if model.time in fact.free_symbols]
    limits += model.space.ranges[model.time].bounds(model.time)[1:]
    try:
        frontier = drawn(None, model.start, point)
        for steps in range(_STEPS):
            now = {model.time: fmpq(steps + int(model.origin))}
            if not all(evaluate(limit, point | now) for limit in limits):
                return
            reached = {}
            for state, event in ((s | now, e) for s in frontier for e in model.events):
                test(event, None, state)
                for row in drawn(event, event.draws, state) if evaluate(event.rate, state) else ():
                    after = {s: evaluate(value, row) for s, value in event.update.items()}
                    reached[tuple(map(float, after.values()))] = point | after
            keys = [
                f(reached, key=lambda k: k[i])
                for i in range(len(model.start))
                for f in (min, max)
                if reached
            ]  # noqa: B023
            frontier = [reached[key] for key in dict.fromkeys([*keys, *islice(reached, 4)])]
            values = [state[s] for state in frontier for s in model.states]
            if any(isinstance(v, fmpq) and v.height_bits() > _BITS for v in values):
                return
    except (ArithmeticError, KeyError):
        return


def _values(law: sp.Expr, point: Mapping[Any, Any]) -> list[Any]:
    """Values that a draw can take: all of them if they can be listed, else some far apart."""
    if not isinstance(law, Distribution):
        return [evaluate(law, point)]
    if law.outcomes is not None:
        return [fmpq(int(k)) for k, chance in law.outcomes if evaluate(chance, point) > 0]
    mean = evaluate(law.moment(1), point)
    variance, known = evaluate(law.moment(2), point) - mean**2, law.range
    if variance == 0:
        return [mean]
    low = mean - 10 if known.low.is_infinite else evaluate(known.low, point)
    high = low + 20 if known.high.is_infinite else evaluate(known.high, point)
    margin = 0 if known.integer else (high - low) / 100
    return [low + margin, high - margin]
