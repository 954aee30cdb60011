"""Arranging sequences so that a likelihood does as little work as it can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.data.reading.cells import ranks
from derive.data.reading.sequences import Sequences

BLOCK = 16_384  # so many numbers at a time stay in the processor's cache
_APART = 0.8  # where this share of the histories differ, merging the rest costs more than it saves


@dataclass(frozen=True)
class Layer:
    """Observations that are scored together. Arrays are groups by observations."""

    parents: np.ndarray | None  # each one's predecessor in the layer before; None for its own place
    columns: tuple[Any, ...]
    weights: np.ndarray  # how many subjects made the observation


def side_by_side(
    data: Sequences, draws: Sequence[str], groups: Sequence[np.ndarray]
) -> list[Layer]:
    """A layer a trial, with every sequence kept apart. Padding has no weight."""
    stack: list[Layer] = []
    for n, rows in enumerate(rows_by_trial(data, groups)):
        narrower = stack and rows.shape != stack[-1].weights.shape
        columns = (*(data.values[draw][rows].astype(float) for draw in draws), n + 1.0)
        stack.append(
            Layer(np.arange(rows.shape[1]) if narrower else None, columns, 1.0 * (rows >= 0))
        )
    return stack


def rows_by_trial(data: Sequences, groups: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Groups by sequences, and -1 for padding. The longest come first, and those that end go."""
    members = np.full((len(groups), max(map(len, groups))), -1)
    for row, chosen in zip(members, groups):
        row[: len(chosen)] = chosen[np.argsort(-data.lengths[chosen], kind="stable")]
    lengths, begins = np.where(members < 0, 0, data.lengths[members]), data.begins[members]
    widths = np.searchsorted(-lengths.max(axis=0), -np.arange(lengths.max()))
    for n, width in enumerate(widths):
        yield np.where(n < lengths[:, :width], begins[:, :width] + n, -1)


def shared_beginnings(data: Sequences, draws: Sequence[str]) -> list[Layer]:
    """A layer a trial, in which sequences that have agreed so far are one."""
    return [
        Layer(parents, (*(column[None] for column in columns), n + 1.0), weights[None])
        for n, (parents, columns, weights) in enumerate(_branching(data, draws))
    ]


def tallied(
    data: Sequences, draws: Sequence[str], first: Sequence[float], advance: Callable[..., Any]
) -> list[Layer]:
    """Counts of each state with each observation, where the data alone decide the states.

    The columns are the states, the draws and the trial's number.
    """
    states, rows = np.array(first, float).reshape(-1, 1), []

    def merge(n: int, parents: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
        nonlocal states
        before = [*states[:, parents], *columns, np.full(len(parents), n + 1.0)]
        rows.append(before)
        after = np.empty((len(first), len(parents)))
        for row, value in zip(after, advance(*before)):
            row[:] = value
        examples, cells = _joint(after, len(parents))
        states = after[:, examples]
        return cells

    weights = np.concatenate([weights for *_, weights in _branching(data, draws, merge)])
    table = np.concatenate(rows, axis=1)
    return [
        Layer(None, tuple(table[:, None, k : k + BLOCK]), weights[None, k : k + BLOCK])
        for k in range(0, len(weights), BLOCK)
    ]


def _branching(
    data: Sequences, draws: Sequence[str], merge: Callable[..., np.ndarray] | None = None
) -> Iterator[tuple[np.ndarray | None, list[np.ndarray], np.ndarray]]:
    """For each trial, the distinct pairs of a history and an observation, and their counts.

    `merge` may say which of those pairs lead to the same history.
    """
    begins, lengths, histories = data.begins, data.lengths, np.zeros(len(data.lengths), np.intp)
    ends = set(np.flatnonzero(np.bincount(lengths)).tolist())
    apart = settled = False  # each sequence goes on alone; and already has a place of its own
    for n in range(lengths.max()):
        if n in ends:
            histories, begins, lengths = (row[lengths > n] for row in (histories, begins, lengths))
        seen = [data.values[draw][n:].take(begins) for draw in draws]
        if apart:
            places = None if settled and n not in ends else histories
            yield places, [row.astype(float) for row in seen], np.ones(len(histories))
            histories, settled = np.arange(len(histories)), True
            continue
        examples, pairs = _joint([histories, *seen], len(histories))
        parents, columns = histories[examples], [row[examples].astype(float) for row in seen]
        yield parents, columns, np.bincount(pairs).astype(float)
        histories = merge(n, parents, columns)[pairs] if merge else pairs
        apart = not merge and len(examples) > _APART * len(pairs)


def _joint(rows: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    """One position for each distinct column of the rows, and each column's rank among those."""
    key, span = np.zeros(size, np.intp), 1
    for row in rows:
        digits = row.astype(np.intp, copy=False)
        small = digits.min() >= 0 and (top := int(digits.max())) < 8 * size
        if not small or (row.dtype.kind == "f" and (digits != row).any()):
            digits, top = ranks(row)[1], size
        if span > 2**31:
            key, span = ranks(key)[1], size
        key, span = key * (top + 1) + digits if span > 1 else digits, span * (top + 1)
    distinct, positions = ranks(key)
    examples = np.empty(len(distinct), np.intp)
    examples[positions] = np.arange(size)
    return examples, positions
