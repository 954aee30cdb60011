"""Observed sequences, one a subject, with each draw's value on each trial."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from derive.data.reading.cells import Column, labels, numbers, ranks
from derive.errors import InputError


@dataclass(frozen=True, eq=False)
class Sequences:
    values: Mapping[str, np.ndarray]  # by draw: trials by sequences, and 0 after a sequence's end
    lengths: np.ndarray
    place: Callable[[int, int], str]  # of a trial of a sequence, both counted from 0
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by subject column
    skipped: int = 0  # trial numbers that are missing
    ignored: tuple[str, ...] = ()  # columns that were not used

    @property
    def present(self) -> np.ndarray:
        """Trials by sequences: whether the trial took place."""
        return np.arange(self.lengths.max())[:, None] < self.lengths

    def subset(self, chosen: np.ndarray) -> "Sequences":
        lengths = self.lengths[chosen]
        return replace(
            self,
            values={name: grid[: lengths.max(), chosen] for name, grid in self.values.items()},
            lengths=lengths,
            place=lambda trial, sequence: self.place(trial, int(chosen[sequence])),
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


def from_rows(
    values: Mapping[str, np.ndarray],
    subjects: Sequence[Column],
    trial: Column | None,
    place: Callable[[int], str],
    hint: str = "",
) -> Sequences:
    """Sequences from rows in any order. Without a column of trials, the order is theirs."""
    size = len(next(iter(values.values())))
    labelled = [labels(column) for column in subjects]
    owner = np.zeros(size, np.intp)
    for names, positions in labelled:
        owner = ranks(owner * len(names) + positions)[1] if len(labelled) > 1 else positions
    when = np.arange(size) if trial is None else _trial_numbers(trial)
    span = int(when.max()) + 1
    key = owner * span
    key += when
    order: Any = range(size)
    if not (key[1:] > key[:-1]).all():
        order = np.argsort(key, kind="stable")
        key = key[order]
        for k in np.flatnonzero(np.diff(key) == 0)[:1]:
            earlier, row = int(order[k]), int(order[k + 1])
            cause = f"trial {when[row]} is repeated: it is also at {place(earlier)}{hint}"
            raise InputError(cause, place(row))
        values = {name: column[order] for name, column in values.items()}
    ends = np.searchsorted(key, span * np.arange(1, key[-1] // span + 2))
    lengths = np.diff(ends, prepend=0)
    begins, last = ends - lengths, ends - 1 if isinstance(order, range) else order[ends - 1]
    present = np.arange(lengths.max()) < lengths[:, None]

    def grid(column: np.ndarray) -> np.ndarray:
        if present.all():
            return np.ascontiguousarray(column.reshape(present.shape).T)
        cells = np.zeros(present.shape, column.dtype)
        cells[present] = column
        return np.ascontiguousarray(cells.T)

    expected = when[last] + (when.min() == 0)
    return Sequences(
        {name: grid(column) for name, column in values.items()},
        lengths,
        lambda trial, sequence: place(int(order[begins[sequence] + trial])),
        {
            column.name: [names[k] for k in positions[last].tolist()]
            for column, (names, positions) in zip(subjects, labelled)
        },
        0 if trial is None else int(expected.sum() - size),
    )


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Sequences:
    """Sequences from arrays of subjects by trials. NaN pads the end of a short sequence."""
    grids = {name: np.ascontiguousarray(np.atleast_2d(array).T) for name, array in arrays.items()}
    shape, *others = {grid.shape for grid in grids.values()}
    if others or len(shape) != 2 or 0 in shape:
        raise InputError("the arrays must have one shape, subjects by trials, and not be empty")

    def place(trial: int, sequence: int) -> str:
        return f"subject {sequence + 1}, trial {trial + 1}"

    keys = {"subject": [str(k + 1) for k in range(shape[1])]}
    sequences = Sequences(grids, np.full(shape[1], shape[0]), place, keys)
    if all(grid.dtype.kind != "f" or np.isfinite(grid).all() for grid in grids.values()):
        return sequences
    filled = np.any([~np.isnan(grid) for grid in grids.values()], axis=0)
    lengths = np.maximum((filled * np.arange(1, shape[0] + 1)[:, None]).max(axis=0), 1)
    sequences = replace(sequences, lengths=lengths)
    present, values = sequences.present, {}
    for name, grid in grids.items():
        values[name] = np.where(present, grid[: len(present)], 0)
        numbers(Column(name, values[name].ravel(), lambda k: place(*divmod(k, shape[1]))))
    return replace(sequences, values=values)


def _trial_numbers(trial: Column) -> np.ndarray:
    when = numbers(trial)
    wrong = (when < 0) | (when >= 2**31)
    if when.dtype.kind == "f":
        wrong |= when != np.floor(when)
    trial.refuse(wrong, "which is not a trial's number")
    return when.astype(np.intp, copy=False)
