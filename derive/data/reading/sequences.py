"""Observed sequences, one a subject, with each draw's value on each trial."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.data.reading.cells import Column, labels, numbers, ranks
from derive.errors import InputError


@dataclass(frozen=True, eq=False)
class Sequences:
    """Each trial is a row. The rows go by sequence and then by trial, with no padding."""

    values: Mapping[str, np.ndarray]  # by draw
    lengths: np.ndarray
    place: Callable[[int], str]  # of a row
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by subject column
    skipped: int = 0  # trials whose number or response is missing
    ignored: tuple[str, ...] = ()  # columns that were not used

    @cached_property
    def begins(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def trials(self) -> np.ndarray:
        """Each row's trial, from 0."""
        return counting(self.lengths)

    def grid(self, draw: str, chosen: np.ndarray) -> np.ndarray:
        """Trials by some of the sequences, and 0 after the end of each."""
        lengths = self.lengths[chosen]
        trials = np.arange(lengths.max())[:, None]
        return self.values[draw].take(self.begins[chosen] + trials, mode="clip") * (
            trials < lengths
        )

    def subset(self, chosen: np.ndarray, longest: int | None = None) -> "Sequences":
        lengths = np.minimum(self.lengths[chosen], longest or self.lengths.max())
        rows = self.begins[chosen].repeat(lengths) + counting(lengths)
        return replace(
            self,
            values={name: column[rows] for name, column in self.values.items()},
            lengths=lengths,
            place=lambda row: self.place(int(rows[row])),
            keys={name: [column[k] for k in chosen] for name, column in self.keys.items()},
        )

    def groups(self, columns: Sequence[str]) -> dict[tuple[str, ...], np.ndarray]:
        """The sequences that share their labels in some subject columns."""
        known = {name.casefold(): column for name, column in self.keys.items()}
        for name in columns:
            if name.casefold() not in known:
                listed = ", ".join(self.keys) or "none"
                raise InputError(f"{name} is not among the subject columns, which are {listed}")
        members: dict[tuple[str, ...], list[int]] = {}
        for k in range(len(self.lengths)):
            members.setdefault(tuple(known[name.casefold()][k] for name in columns), []).append(k)
        return {label: np.array(chosen) for label, chosen in members.items()}


def counting(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... up to each of the lengths in turn."""
    return np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)


@dataclass(frozen=True, eq=False)
class Rows:
    """Whose trial each row of a table is, and which."""

    owner: np.ndarray  # the sequence, from 0
    when: np.ndarray
    numbered: bool  # or else `when` is only the order of the rows
    labels: Mapping[str, tuple[list[str], np.ndarray]]  # by subject column: all, and each row's
    place: Callable[[int], str]

    @classmethod
    def of(
        cls,
        subjects: Sequence[Column],
        trial: Column | None,
        place: Callable[[int], str],
        size: int,
    ) -> "Rows":
        labelled = {column.name: labels(column) for column in subjects}
        owner = np.zeros(size, np.intp)
        for names, positions in labelled.values():
            owner = ranks(owner * len(names) + positions)[1] if len(labelled) > 1 else positions
        when = np.arange(size) if trial is None else _trial_numbers(trial)
        return cls(owner, when, trial is not None, labelled, place)

    def keys(self, rows: np.ndarray) -> dict[str, list[str]]:
        return {
            column: [names[k] for k in positions[rows].tolist()]
            for column, (names, positions) in self.labels.items()
        }

    def in_order(self, absent: np.ndarray | None, hint: str) -> np.ndarray | None:
        """Those that are not absent, by sequence and then by trial. None for all, as they are."""
        steps = self.when if self.when.max() < 2**31 else ranks(self.when)[1]
        key = self.owner * (int(steps.max()) + 1)
        key += steps
        if absent is None and (key[1:] > key[:-1]).all():
            return None
        order = np.argsort(key, kind="stable")
        order = order if absent is None else order[~absent[order]]
        for k in np.flatnonzero(np.diff(key[order]) == 0)[:1]:
            earlier, row = int(order[k]), int(order[k + 1])
            cause = f"trial {self.when[row]} is repeated: it is also at {self.place(earlier)}{hint}"
            raise InputError(cause, self.place(row))
        return order


def from_rows(
    values: Mapping[str, np.ndarray], rows: Rows, absent: np.ndarray | None, hint: str = ""
) -> Sequences:
    """Sequences from rows in any order. The `absent` trials did not take place."""
    order = rows.in_order(absent, hint)
    owners = rows.owner if order is None else rows.owner[order]
    ends = np.append(np.flatnonzero(owners[1:] != owners[:-1]), len(owners) - 1)
    lasts, expected = ends if order is None else order[ends], len(rows.owner)
    if rows.numbered:
        latest = np.zeros(rows.owner.max() + 1, np.int64)
        reaching: Any = lasts if absent is None else slice(None)
        np.maximum.at(latest, rows.owner[reaching], rows.when[reaching])
        expected = sum(latest.tolist()) + len(latest) * int(rows.when.min() == 0)
    return Sequences(
        values if order is None else {name: column[order] for name, column in values.items()},
        np.diff(ends, prepend=-1),
        lambda row: rows.place(int(row if order is None else order[row])),
        rows.keys(lasts),
        expected - len(owners),
    )


def _trial_numbers(trial: Column) -> np.ndarray:
    when = numbers(trial)
    wrong = (when < 0) | (when >= 2**53)
    if when.dtype.kind == "f":
        wrong |= when != np.floor(when)
    trial.refuse(wrong, "which is not a trial's number")
    return when.astype(np.int64, copy=False)
