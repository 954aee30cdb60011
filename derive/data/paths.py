"""Paths of a model, observed or simulated, as a statistic sees them. Subjects are the last axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import InputError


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


Paths = TrialPaths | ClockPaths
