"""Simulated experiments, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from derive.data.contingency import contingency
from derive.data.generation.rounding import is_blur
from derive.data.paths import ClockPaths, Experiment, TrialPaths, batches
from derive.data.reading.layouts import Layout, draw_names
from derive.data.reading.observations import observe
from derive.data.reading.sequences import Sequences, counting
from derive.data.reading.sheets import write_csv
from derive.data.roles import concrete
from derive.data.sampling import Sampler
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation
from derive.language.names import plain
from derive.language.values import parse_values
from derive.model.model import Model
from derive.verify.workbook import Workbook

SUBJECTS = 100


@dataclass(frozen=True, eq=False)
class Simulation:
    """`simulation["x"]` is an array of subjects by trials; `columns` is the long form."""

    paths: ClockPaths | Experiment
    states: bool = False
    keys: Mapping[str, Sequence[str]] | None = None  # the subjects' names, if they are real ones

    def __getitem__(self, name: str) -> np.ndarray:
        if isinstance(self.paths, ClockPaths):
            return self.columns[name]
        ends, ((_, first), *others) = self.paths.ends, self.paths.blocks
        if not others and ends.min() == ends.max():
            return first.values[plain(name)].T
        grid = np.full((len(ends), ends.max()), nan)
        grid[np.arange(ends.max()) < ends[:, None]] = self.paths.column(plain(name))
        return grid

    @property
    def columns(self) -> dict[str, np.ndarray]:
        paths = self.paths
        if isinstance(paths, ClockPaths):
            shown = np.vstack([np.full(len(paths.ends), self.states), paths.clocks >= 0])
            subject, step = np.nonzero(shown.T)
            clocks = np.vstack([np.full(len(paths.ends), -1), paths.clocks]).astype(int)
            when = {
                "time": paths.spells[0][step, subject],
                "clock": np.array([*paths.names, "start"])[clocks[step, subject]],
            }
            values = {
                name: grid[step, subject]
                for name, grid in paths.values.items()
                if not is_blur(name)
            }
        else:
            subject = np.arange(len(paths.ends)).repeat(paths.ends)
            when = {"trial": counting(paths.ends) + 1}
            values = {name: paths.column(name) for name in paths.blocks[0][1].values}
        who = {name: np.array(labels)[subject] for name, labels in (self.keys or {}).items()}
        leading = (who or {"subject": subject + 1}) | when
        for name in leading.keys() & values.keys():
            raise InputError(f"the model's {name} has the name of one of the table's own columns")
        return leading | {name: _whole(column) for name, column in values.items()}

    def to_frame(self) -> Any:
        import pandas

        return pandas.DataFrame(self.columns)

    def write(self, path: Path | str) -> None:
        write_csv(Path(path), self.columns)


def simulate(
    book: Workbook,
    at: Mapping[str, Any],
    *,
    subjects: int | None = None,
    trials: int | None = None,
    until: float | None = None,
    seed: int = 0,
    under: str = "",
    settling: float | None = None,
    states: bool = False,
    outcomes: Any = None,
    given: Sequence[str] = (),
    target: str = "numpy",
    **layout: Any,
) -> Simulation:
    """Run the model for `trials`, or with clocks `until` a time.

    With `outcomes`, the `given` draws are taken from those data, whose sequences the subjects
    follow in turn. A scenario that begins at asymptote first runs for `settling`.
    """
    model = scenario(book.derivation, under)
    values = parse_values(at, book.derivation.scope, model.space)
    given = draw_names(given)
    if (trials if model.continuous else until) is not None or (model.continuous and given):
        kind = "clocks: say --until" if model.continuous else "trials: say --trials"
        raise InputError(f"the model runs on {kind}")
    if (outcomes is None) == bool(given):
        raise InputError("--outcomes and --given go together: the data, and the draws to follow")
    if target != "numpy" and (target != "numba" or not find_spec(target)):
        raise InputError(f"the target is numpy, or numba where that is installed, not {target}")
    sampler = Sampler(model, complete(values, model, given), target)
    if sampler.settles and settling is None:
        raise InputError(f"{under} begins at asymptote: say with --settling how long that takes")
    check_sizes(subjects=subjects, trials=trials, seed=seed)
    kept = [state.name for state in model.states] if states else []
    if outcomes is None:
        horizon = until if model.continuous else trials
        if horizon is None or not 0 <= horizon < inf:
            raise InputError(
                f"say how long to run, with --{'until' if model.continuous else 'trials'}"
            )
        paths = sampler.paths(subjects or SUBJECTS, horizon, seed, kept, settling or 0)
        if isinstance(paths, ClockPaths):
            return Simulation(paths, states)
        return Simulation(Experiment(paths.ends, [(np.arange(len(paths.ends)), paths)]), states)
    real = _outcomes(model, outcomes, Layout(**layout), given)
    if trials is not None:
        if trials > real.lengths.max():
            raise InputError(f"the outcomes have only {real.lengths.max()} trials")
        real = real.subset(np.arange(len(real.lengths)), trials)
    count = subjects or len(real.lengths)
    run = following(sampler, real, given, count, seed, kept, settling or 0)
    return Simulation(run, states, real.keys if count == len(real.lengths) else None)


def _outcomes(model: Model, data: Any, layout: Layout, given: Sequence[str]) -> Sequences:
    """The real responses need not be there. If they are, they show what cannot be replayed."""
    try:
        real = observe(model, data, layout, given)
    except InputError:
        others = [draw.name for draw in model.trial.draws if draw.name not in given]
        return observe(model, data, replace(layout, hidden=others), given)
    if reason := contingency(model, real, given):
        raise NoMethod(f"{reason}; to yoke the subjects to these outcomes, leave out the responses")
    return real


def following(
    sampler: Sampler,
    real: Sequences,
    given: Sequence[str],
    subjects: int,
    seed: int,
    kept: Sequence[str] = (),
    settling: float = 0,
) -> Experiment:
    """Paths as long as the real sequences, taken in turn, and with their given draws."""
    turn = np.arange(subjects) % len(real.lengths)
    ends, blocks = real.lengths[turn], []
    for k, chosen in enumerate(batches(ends)):
        replayed = {name: real.grid(name, turn[chosen]) for name in given}
        stream = [seed, k] if k else seed
        paths = sampler.paths(len(chosen), ends[chosen].max(), stream, kept, settling, replayed)
        assert isinstance(paths, TrialPaths)
        blocks.append((chosen, replace(paths, ends=ends[chosen])))
    return Experiment(ends, blocks)


def scenario(derivation: Derivation, under: str) -> Model:
    if under and under not in derivation.scenarios:
        listed = ", ".join(derivation.scenarios) or "none"
        raise InputError(f"only a scenario can be simulated, not {under}; the file has {listed}")
    return concrete(derivation.scenarios.get(under, derivation.model))


def complete(
    values: Mapping[sp.Symbol, Any],
    model: Model,
    given: Iterable[str] = (),
    also: Iterable[sp.Symbol] = (),
) -> dict[sp.Symbol, Any]:
    """A value for every parameter. One that only a given draw's law reads needs none."""
    if given:
        draws = {draw: law for draw, law in model.trial.draws.items() if draw.name not in given}
        needed = replace(model, events=(replace(model.trial, draws=draws),)).parameters
    else:
        needed = model.parameters
    if missing := [
        symbol.name for symbol in dict.fromkeys([*needed, *also]) if symbol not in values
    ]:
        raise InputError(f"a value is needed for {', '.join(missing)}, as in --at {missing[0]}=...")
    return {**dict.fromkeys(model.parameters, nan), **values}


def check_sizes(seed: int, **counts: int | None) -> None:
    for name, count in {**counts, "seed": seed}.items():
        least = int(name != "seed")
        if count is not None and (not isinstance(count, int | np.integer) or count < least):
            raise InputError(f"{name} must be a whole number, at least {least}")


def _whole(column: np.ndarray) -> np.ndarray:
    whole = (np.abs(column) < 2.0**53).all() and (column % 1 == 0).all()
    return column.astype(np.int64) if whole else column
