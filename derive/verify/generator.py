"""The oracle for models with clocks: a mean at one point, from the generator matrix.

It shares nothing with the solvers. It lists the states, tallies and remembered values included,
writes down the matrix, and lets SciPy exponentiate it in floating point. An infinite chain is cut
off at growing sizes until two answers agree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq
from scipy import sparse
from scipy.sparse.linalg import expm_multiply, splu

from derive.algebra import nodes
from derive.algebra.evaluate import Point, evaluate
from derive.algebra.tree import outermost
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event, Model

TOLERANCE = 1e-9  # relative to 1 + |mean|; floating point does far better, but proves nothing
_SIZES = (60, 240, 960, 3840, 15360)
_RANDOM = (nodes.At, nodes.Changes, nodes.Count, nodes.Before)

State = tuple[int | fmpq, ...]  # whole numbers are Python's, which hash many times faster
Path = tuple[State, tuple[Any, ...]]  # the state, and the value so far of each random node
Law = Mapping[Any, float]


def mean(model: Model, body: sp.Expr, point: Point) -> arb:
    """The mean of a body, as a ball of radius `TOLERANCE`. Raises `NotApplicable`."""
    if body.has(nodes.Passage, sp.Integral, sp.Sum, sp.Product):
        raise NotApplicable("the generator matrix is only asked about finitely many times")
    if any(part.has(model.time) for event in model.all_events() for part in event.expressions):
        raise NotApplicable("the generator matrix changes with time")
    last = None
    for size in _SIZES:
        chain = _Chain(model, body, point, size)
        value = chain.mean()
        radius = TOLERANCE * (1 + abs(value))
        settled = last is not None and abs(value - last) < radius / 100 and chain.leak < 1e-12
        if settled or not chain.cut:
            return arb(value, radius)
        last = value
    raise NotApplicable("the generator matrix is too large")


class _Chain:
    """One model at one point, cut off at a number of states."""

    def __init__(self, model: Model, body: sp.Expr, point: Point, size: int) -> None:
        self.model, self.body, self.point, self.size = model, body, point, size
        self.cut = False
        self.leak = 0.0  # a rough measure of how much the cuts matter
        names = {state.name for state in model.states}
        self.nodes = [
            node
            for node in outermost(body, _RANDOM)
            if not isinstance(node, nodes.At) or model.is_random(node)
        ]
        if any(isinstance(node, nodes.At) and node.name not in names for node in self.nodes):
            raise NotApplicable("a clock's draw has no value at a given time")
        self.windows = [
            [] if isinstance(node, nodes.Before) else [float(evaluate(t, point)) for t in times]
            for node in self.nodes
            for times in [node.args[1:]]
        ]
        self.rings = cache(self._rings)

    def mean(self) -> float:
        law = self._opened()
        times = sorted({0.0, *(time for window in self.windows for time in window)})
        if times[0] < 0:
            raise NotApplicable("a time is negative")
        law = self._noted(law, 0.0)
        for begin, end in pairwise(times):
            law = self._noted(self._run(law, self._moves(begin), end - begin), end)
        records: dict[Any, float] = defaultdict(float)
        for (_, record), chance in law.items():
            records[record] += chance
        slots = [sp.Dummy() for _ in self.nodes]
        body = self.body.xreplace(dict(zip(self.nodes, slots)))
        return sum(
            chance * float(evaluate(body, {**self.point, **dict(zip(slots, map(fmpq, record)))}))
            for record, chance in records.items()
            if chance
        )

    def _at(self, state: State) -> dict[Any, Any]:
        return {**self.point, **dict(zip(self.model.states, map(fmpq, state)))}

    def _drawn(self, laws: Mapping[sp.Symbol, sp.Expr], known: Point) -> list[tuple[Point, float]]:
        """Each joint value of some draws or first values, with its probability."""
        rows: list[tuple[Point, float]] = [(known, 1.0)]
        for symbol, law in laws.items():
            rows = [
                ({**values, symbol: value}, chance * more)
                for values, chance in rows
                for value, more in _outcomes(law, values)
                if more
            ]
        return rows

    def _fire(self, event: Event, state: State, test: sp.Basic) -> Iterator[tuple[State, float]]:
        here = self._at(state)
        rate = float(evaluate(event.rate, here))
        for values, chance in self._drawn(event.draws, here) if rate else []:
            if evaluate(test, values):
                after = [evaluate(event.update[symbol], values) for symbol in self.model.states]
                yield _state(after), rate * chance

    def _rings(self, state: State, settling: bool) -> list[tuple[str, State, float]]:
        opening = self.model.opening
        clocks = opening.settling if opening and settling else self.model.events
        return [(c.name, *move) for c in clocks for move in self._fire(c, state, sp.true)]

    def _opened(self) -> Law:
        """The law of the path at time 0."""
        law: Law = _summed(
            (_state(values[symbol] for symbol in self.model.states), chance)
            for values, chance in self._drawn(self.model.start, self.point)
        )
        opening = self.model.opening
        if opening and opening.settling:
            law = self._run(law, lambda state: (r[1:] for r in self.rings(state, True)), np.inf)
        paths = []
        for state, chance in law.items():
            here = self._at(state)
            if opening is None or evaluate(opening.given, here):
                record = tuple(
                    evaluate(node.args[0], here) if isinstance(node, nodes.Before) else 0
                    for node in self.nodes
                )
                moves: Any = [(state, 1.0)]
                if opening and opening.event:
                    moves = self._fire(opening.event, state, opening.drawn)
                paths += [((after, record), chance * rate) for after, rate in moves]
        total = sum(weight for _, weight in paths)
        if total < 1e-6:
            raise NotApplicable("the scenario's condition is all but impossible")
        return _summed((path, weight / total) for path, weight in paths)

    def _noted(self, law: Law, time: float) -> Law:
        """Write down the states that the body reads at this time."""
        names = [state.name for state in self.model.states]

        def noted(state: State, record: tuple[Any, ...]) -> Path:
            return state, tuple(
                state[names.index(node.name)] if window == [time] else old
                for node, window, old in zip(self.nodes, self.windows, record)
            )

        return {noted(*path): chance for path, chance in law.items()}

    def _moves(self, time: float) -> Callable[[Path], Iterator[tuple[Path, float]]]:
        """The transitions just after this time."""

        def tally(node: sp.Expr, clock: str, state: State, after: State) -> int:
            if isinstance(node, nodes.Count):
                return int(node.name == clock)
            old, new = (evaluate(node.args[0], self._at(values)) for values in (state, after))
            return int(old != new)

        @cache
        def steps(state: State) -> list[tuple[State, list[int], float]]:
            return [
                (after, [tally(n, clock, state, after) if on else 0 for n, on in running], rate)
                for clock, after, rate in self.rings(state, False)
            ]

        def moves(path: Path) -> Iterator[tuple[Path, float]]:
            state, record = path
            for after, gains, rate in steps(state):
                yield (after, tuple(old + gain for old, gain in zip(record, gains))), rate

        running = [
            (node, len(window) == 2 and window[0] <= time < window[1])
            for node, window in zip(self.nodes, self.windows)
        ]
        return moves

    def _run(self, law: Law, moves: Callable[[Any], Any], duration: float) -> Law:
        law = {state: chance for state, chance in law.items() if abs(chance) > 1e-20}
        states, blocked = list(law), []
        number = {state: i for i, state in enumerate(states)}
        entries = [(0.0, 0, 0)]
        for i, state in enumerate(states):
            for after, rate in moves(state):
                if after not in number and len(states) < len(law) + self.size:
                    number[after] = len(states)
                    states.append(after)
                if after not in number:
                    blocked.append(i)
                elif after != state:
                    entries += [(rate, number[after], i), (-rate, i, i)]
        rates, rows, columns = zip(*entries)
        matrix = sparse.csc_array((rates, (rows, columns)), shape=(len(states),) * 2)
        vector = np.array([law.get(state, 0.0) for state in states])
        fastest = -matrix.diagonal().min()
        if duration == np.inf and blocked and self.size > _SIZES[2]:
            raise NotApplicable("the chain runs away, or its limit has too long a tail")
        if duration == np.inf:
            vector = _limit(matrix / (fastest or 1), vector)
        elif fastest * duration > 20_000:
            raise NotApplicable("the generator matrix is too stiff")
        else:
            vector = expm_multiply(matrix * duration, vector)
        self.cut |= bool(blocked)
        self.leak += np.abs(vector[blocked]).sum()
        return dict(zip(states, vector))


def _state(values: Iterable[Any]) -> State:
    values = list(values)
    if not all(isinstance(value, fmpq) for value in values):
        raise NotApplicable("a state is not a rational number")
    return tuple(int(value.p) if value.q == 1 else value for value in values)


def _limit(matrix: Any, vector: Any) -> Any:
    """Implicit Euler steps keep the stationary part and damp all the rest."""
    step = splu(sparse.csc_array(sparse.identity(len(vector)) - 1e4 * matrix))
    for _ in range(300):
        later = step.solve(vector)
        vector, old = later / later.sum(), vector
        if np.abs(vector - old).sum() < 1e-13:
            return vector
    raise NotApplicable("the chain settles too slowly")


def _outcomes(law: sp.Expr, values: Point) -> list[tuple[fmpq, float]]:
    if not isinstance(law, Distribution):
        return [(evaluate(law, values), 1.0)]
    numbers = [evaluate(parameter, values) for parameter in law.parameters]
    given = [sp.Rational(str(x) if isinstance(x, fmpq) else float(x)) for x in numbers]
    outcomes = Distribution(law.name, *given).outcomes
    if outcomes is None:
        raise NotApplicable(f"the outcomes of {law.name}(...) cannot be listed")
    return [(fmpq(int(value)), float(chance)) for value, chance in outcomes]


def _summed(pairs: Any) -> Law:
    law: dict[Any, float] = defaultdict(float)
    for key, chance in pairs:
        law[key] += chance
    return law
