"""Running a model's simulator, from its own start or from a scenario's."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derive.data.generation import runtime
from derive.data.generation.kernels import Kernel, elementwise
from derive.data.generation.rounding import DOUBT
from derive.data.generation.simulator import Simulator, helpers, storage
from derive.data.paths import ClockPaths, Paths, TrialPaths
from derive.data.roles import concrete
from derive.errors import InputError, NoMethod
from derive.language.printer import to_text
from derive.model.model import Event, Model

MOST_CELLS = 500_000_000
_ROUNDS = 300  # of drawing subjects until enough meet a scenario's conditions


@dataclass(frozen=True, eq=False)
class Sampler:
    """A model at values of its parameters. One that nothing reads may be NaN."""

    model: Model
    values: Mapping[sp.Symbol, Any]
    target: str = "numpy"
    questions: tuple[sp.Basic, ...] = ()  # see `Simulator.of`
    watched: tuple[sp.Basic, ...] = ()

    @cached_property
    def code(self) -> Simulator:
        return _simulator(self.model, self.questions, self.watched)

    @cached_property
    def parameters(self) -> list[float]:
        return [np.float64(self.values[symbol]) for symbol in self.model.parameters]

    @property
    def settles(self) -> bool:
        return bool(self.model.opening and self.model.opening.settling)

    def pace(self) -> float:
        """About how many steps a unit of time holds, judged from the start."""
        model = self.model
        if not model.continuous:
            return 1.0
        clocks = tuple(dict.fromkeys(event.name for event in model.all_events()))
        with _as_input_error():
            states = _first_state(self.code)(runtime._generator(0), 100, *self.parameters)
            return float(np.mean(sum(_rates(self.code, clocks)(*states, *self.parameters)))) or 1.0

    def paths(
        self,
        subjects: int,
        horizon: float,
        seed: int | list[int],
        kept: Collection[str],
        settling: float = 0,
        replayed: Mapping[str, np.ndarray] | None = None,
    ) -> Paths:
        """`kept` names the states to record; `settling` is how long stands for `for ever`."""
        rng, model = runtime._generator(seed), self.code.model
        ends, names = np.full(subjects, horizon), [state.name for state in model.states]
        with _as_input_error():
            first, earlier = self._opened(rng, subjects, settling)
            before = dict(zip(names, earlier))
            if model.continuous:
                times, clocks, history = self._ring(model.events, rng, first, horizon)
                events = [event.name for event in model.events]
                return ClockPaths(dict(zip(names, history)), ends, times, clocks, events, before)
            grids = self._trials(rng, first, int(horizon), kept, replayed or {})[0]
            return TrialPaths(grids, ends, before)

    def _trials(
        self,
        rng: np.random.Generator,
        states: np.ndarray,
        trials: int,
        kept: Collection[str],
        replayed: Mapping[str, np.ndarray],
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        shape = (trials, states.shape[1])
        if shape[0] * shape[1] > MOST_CELLS:
            raise InputError(f"at most {MOST_CELLS:,} subject-trials can be simulated at once")
        draws = {
            draw.name: np.array(replayed[draw.name], storage(law))
            if draw.name in replayed
            else np.empty(shape, storage(law))
            for draw, law in self.model.trial.draws.items()
        }
        history = {
            s.name: np.empty((trials * (s.name in kept), shape[1])) for s in self.code.model.states
        }
        fill = _filler(self.code, self.target, tuple(replayed))
        last = fill(rng, states, self.parameters, [*draws.values()], [*history.values()], shape)
        recorded = {name: grid for name, grid in history.items() if name in kept}
        return draws | recorded, runtime._by_subject(last, shape[1])

    def _ring(
        self, clocks: Sequence[Event], rng: np.random.Generator, states: np.ndarray, until: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rates = _rates(self.code, tuple(clock.name for clock in clocks))
        rings = [_step(self.code, clock.name) for clock in clocks]
        return runtime._run_clocks(rates, rings, rng, states, self.parameters, until)

    def _opened(
        self, rng: np.random.Generator, subjects: int, settling: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The states at the first moment, and just before it."""
        model, opening = self.model, self.model.opening
        batches: list[np.ndarray] = []
        size = max(subjects, 2000) if opening else subjects
        for _ in range(_ROUNDS):
            states = runtime._by_subject(_first_state(self.code)(rng, size, *self.parameters), size)
            if opening is None:
                return states, states
            if opening.settling and model.continuous:
                states = self._ring(opening.settling, rng, states, settling)[2][:, -1]
            elif opening.settling:
                states = self._trials(rng, states, int(settling), (), {})[1]
            batches.append(self._through_opening(rng, states))
            if sum(batch.shape[-1] for batch in batches) >= subjects:
                after, before = np.concatenate(batches, axis=-1)[..., :subjects]
                return after, before
        told = to_text(opening.given & opening.drawn) if opening else ""
        raise NoMethod(f"too few simulated subjects meet the scenario's condition {told}")

    def _through_opening(self, rng: np.random.Generator, states: np.ndarray) -> np.ndarray:
        """The states after and before the opening event, of the subjects who qualify."""
        model, opening, size = self.code.model, self.code.model.opening, states.shape[1]
        assert opening is not None
        event, drawn, after, now = opening.event, (), states, float(model.origin)
        if event:
            rows = [] if model.continuous else [None] * len(event.draws)
            drawn, after = _step(self.code, event.name)(
                rng, size, now, *states, *self.parameters, *rows
            )
        symbols = [model.time, *model.states, *model.parameters, *(event.draws if event else ())]
        tests = [opening.given, opening.drawn, event.rate if event else sp.S.One]
        conditions = elementwise("_opening", symbols, tests).function()
        given, met, rate = conditions(now, *states, *self.parameters, *drawn)
        # A clock rings more often in the states where it runs faster.
        accepted = given & met & (rng.random(size) * np.max(rate) < rate)
        return np.stack([runtime._by_subject(after, size), states])[..., accepted]


@contextmanager
def _as_input_error() -> Iterator[None]:
    """Generated code knows only `ValueError`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ValueError as error:
        raise (NoMethod if str(error) == DOUBT else InputError)(str(error)) from None


@lru_cache(16)
def _simulator(model: Model, *asked: tuple[sp.Basic, ...]) -> Simulator:
    return Simulator.of(concrete(model), *asked)


def _event(code: Simulator, name: str) -> Event:
    return {event.name: event for event in code.model.all_events()}[name]


def _loaded(kernel: Kernel) -> Callable:
    return Kernel(kernel.name, f"{helpers()}\n{kernel.source}").function()


@lru_cache(16)
def _first_state(code: Simulator) -> Callable:
    return _loaded(code.first_state())


@lru_cache(64)
def _step(code: Simulator, event: str) -> Callable:
    return _loaded(code.step(_event(code, event)))


@lru_cache(16)
def _rates(code: Simulator, clocks: tuple[str, ...]) -> Callable:
    return _loaded(code.rates([_event(code, name) for name in clocks]))


@lru_cache(16)
def _filler(code: Simulator, target: str, replayed: tuple[str, ...]) -> Callable:
    return _loaded(code.trials(target, replayed))
