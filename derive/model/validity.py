"""Whether a model's probabilities are probabilities in every state that it can reach."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sympy as sp
from flint import arb, fmpq

from derive.algebra.evaluate import evaluate
from derive.algebra.sample import points
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.reach import state_space

_POINTS = 16
_STEPS = 60
_MOST_STEPS = 3000
_WIDTH = 200  # outcomes followed from one state
_FEW = 8  # states that are all kept
_BITS = 3000


@dataclass(frozen=True)
class Requirement:
    event: Event | None  # None for a first value
    subject: sp.Symbol | None  # the draw or the state; None for a clock's rate
    condition: sp.Basic

    @property
    def is_wholeness(self) -> bool:
        return isinstance(self.condition, sp.Eq) and isinstance(self.condition.lhs, sp.floor)


class Violation(Exception):
    """A reachable state in which a requirement fails."""

    def __init__(self, requirement: Requirement, values: Mapping[Any, Any], steps: int) -> None:
        super().__init__(requirement)
        self.requirement, self.values, self.steps = requirement, values, steps


def unproved(model: Model, last: int | None = None) -> list[Requirement]:
    """The requirements that are neither proved nor refuted. Raises `Violation` on a refuted one.

    `last` is the last trial that matters. Without it, only the first few are searched.
    """
    doubtful = [r for r in _requirements(model) if not _follows(r, model, model.space)]
    for thorough in (False, True):
        if doubtful:
            space = state_space(model, thorough)
            doubtful = [r for r in doubtful if not _follows(r, model, space)]
    # A size that was declared as real narrows the questions, and does not spoil the model.
    sought = [
        r for r in doubtful if last or not r.is_wholeness or r.condition.has(*model.variables)
    ]
    steps = _STEPS if last is None else min(last, _MOST_STEPS)
    tried = points(model.space, model.parameters, boundary=0.4) if sought else ()
    for point in islice(tried, _POINTS if model.parameters else 1):
        if _search(model, sought, point, steps) and steps == last and not model.parameters:
            return []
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
    if requirement.is_wholeness:
        return space.is_integer(requirement.condition.rhs)
    return not unknown and holds(requirement.condition, space)


def _search(model: Model, doubtful: list[Requirement], point: dict[Any, Any], most: int) -> bool:
    """Follow the paths, keeping the extreme states, until a requirement fails.

    Returns whether every path was followed for so many trials.
    """
    laws = [*model.start.values(), *(law for e in model.events for law in e.draws.values())]
    listed = all(law.outcomes is not None for law in laws if isinstance(law, Distribution))
    complete = listed and not model.continuous

    def test(event: Event | None, subject: sp.Symbol | None, values: dict[Any, Any]) -> None:
        for requirement in doubtful:
            mine = requirement.event is event and requirement.subject == subject
            if mine and not evaluate(requirement.condition, values):
                raise Violation(requirement, values, steps)

    def drawn(event: Event | None, laws: Mapping[Any, Any], given: Any) -> list[dict[Any, Any]]:
        nonlocal complete
        rows = [given]
        for symbol, law in laws.items():
            for row in rows:
                test(event, symbol, row)
            rows = [{**row, symbol: value} for row in rows for value in _values(law, row)]
            complete, rows = complete and len(rows) <= _WIDTH, rows[:_WIDTH]
        return rows

    steps = 0
    limits = [fact for fact in model.space.facts if model.time in fact.free_symbols]
    limits += model.space.ranges[model.time].bounds(model.time)[1:]
    try:
        frontier = drawn(None, model.start, point)
        for steps in range(most):
            now = {model.time: fmpq(steps + int(model.origin))}
            if not all(evaluate(limit, point | now) for limit in limits):
                break
            reached = {}
            for state, event in ((s | now, e) for s in frontier for e in model.events):
                test(event, None, state)
                for row in drawn(event, event.draws, state) if evaluate(event.rate, state) else ():
                    after = {s: evaluate(value, row) for s, value in event.update.items()}
                    reached[tuple(map(str, after.values()))] = point | after
            frontier = list(reached.values())
            if len(frontier) > _FEW:
                ends = [
                    end(frontier, key=lambda row: float(row[s]))
                    for s in model.states
                    for end in (min, max)
                ]  # noqa: B023
                complete, frontier = False, [*ends, *frontier[:4]]
            frontier = [{s: _short(value) for s, value in row.items()} for row in frontier]
    except (ArithmeticError, KeyError):
        return False
    return complete


def _short(value: Any) -> Any:
    """A long fraction as a ball, which still decides a comparison rigorously or not at all."""
    return arb(value) if isinstance(value, fmpq) and value.height_bits() > _BITS else value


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
