"""Paths of a model, observed or simulated, as a statistic sees them. Subjects are the last axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from derive.data.reading.sequences import Sequences, counting
from derive.errors import InputError

_FEW_CELLS = 10_000  # of padding, which cost less than another batch


@dataclass(frozen=True, eq=False)
class TrialPaths:
    values: Mapping[str, np.ndarray]  # trials by subjects
    ends: np.ndarray  # each subject's last trial
    before: Mapping[str, np.ndarray] = field(default_factory=dict)  # a scenario's opening event

    def at(self, name: str, trial: Any) -> np.ndarray:
        """The values on a trial, or on each subject's own, and NaN where there was none."""
        if name not in self.values:
            raise InputError(f"{name} is not observed")
        grid, known = self.values[name], (trial >= 1) & (trial <= self.ends) & (trial % 1 == 0)
        if np.ndim(trial) == 0 and known.all():
            return grid[int(trial) - 1].astype(float, copy=False)
        rows = np.where(known, trial, 1).astype(np.intp) - 1
        return np.where(known, grid[rows, np.arange(len(self.ends))], np.nan)


@dataclass(frozen=True, eq=False)
class ClockPaths:
    values: Mapping[str, np.ndarray]  # the first state, then that after each event
    ends: np.ndarray  # until when each subject was followed
    times: np.ndarray  # events by subjects; infinite after a subject's last
    clocks: np.ndarray
    names: Sequence[str]  # of the clocks
    before: Mapping[str, np.ndarray] = field(default_factory=dict)

    def at(self, name: str, time: Any) -> np.ndarray:
        if name not in self.values:
            raise InputError(f"{name} is drawn when a clock rings, so it has no value at a time")
        subjects = np.arange(len(self.ends))
        known = (time >= 0) & (time <= self.ends)
        # Bisect every subject's times at once.
        passed = np.zeros(known.shape, np.intp)
        for power in reversed(range(len(self.times).bit_length())):
            further = np.minimum(passed + 2**power, len(self.times))
            passed = np.where(self.times[further - 1, subjects] <= time, further, passed)
        return np.where(known, self.values[name][passed, subjects], np.nan)

    @cached_property
    def spells(self) -> tuple[np.ndarray, np.ndarray]:
        """When each spell between two events begins and ends."""
        begins = np.vstack([np.zeros(len(self.ends)), self.times])
        return begins, np.minimum(np.vstack([self.times, self.ends]), self.ends)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Sequences of any lengths, in blocks that each need little padding."""

    ends: np.ndarray
    blocks: Sequence[tuple[np.ndarray, TrialPaths]]  # the subjects of each, and their paths

    @classmethod
    def of(cls, data: Sequences) -> "Experiment":
        def paths(chosen: np.ndarray) -> TrialPaths:
            grids = {draw: data.grid(draw, chosen) for draw in data.values}
            return TrialPaths(grids, data.lengths[chosen])

        return cls(data.lengths, [(chosen, paths(chosen)) for chosen in batches(data.lengths)])

    def column(self, name: str) -> np.ndarray:
        """The values by subject and then by trial."""
        begins = np.cumsum(self.ends) - self.ends
        found = np.empty(self.ends.sum(), self.blocks[0][1].values[name].dtype)
        for chosen, paths in self.blocks:
            present = np.arange(paths.ends.max()) < paths.ends[:, None]
            rows = begins[chosen].repeat(paths.ends) + counting(paths.ends)
            found[rows] = paths.values[name].T[present]
        return found


def batches(sizes: np.ndarray) -> list[np.ndarray]:
    """Positions, in few groups that padding to their largest size makes at most twice as large."""
    rest, found = np.argsort(-sizes, kind="stable"), []
    while len(rest):
        padded = sizes[rest[0]] * np.arange(1, len(rest) + 1)
        count = np.count_nonzero(padded <= 2 * np.cumsum(sizes[rest]) + _FEW_CELLS)
        found.append(np.sort(rest[:count]))
        rest = rest[count:]
    return found


Paths = TrialPaths | ClockPaths
