"""Whether recorded outcomes can be replayed: not if the data show that they answer the response.

A response follows the earlier outcomes, so it may foretell the next without causing it. The test
is therefore whether it foretells more than the other outcomes do, by least squares on ranks.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from derive.algebra.graphs import closure
from derive.data.reading.cells import ranks
from derive.data.reading.sequences import Sequences
from derive.model.model import Model

_CHANCE = 1e-4  # of a refusal where there is no dependence
_SHARE = 0.005  # of the variance; less may be an artefact of the linear form, in a large table
_ROWS = 50_000
_LEVELS = 8  # a draw with more values is cut into so many bands


def cues(model: Model) -> set[str]:
    """The draws that a response of the same trial reads."""
    laws = model.trial.draws
    read = [s for law in laws.values() if law.has(*model.states) for s in law.free_symbols]
    causes = closure(read, lambda s: laws[s].free_symbols if s in laws else ())
    return {draw.name for draw in laws if draw in causes}


def contingency(
    model: Model, data: Sequences, replayed: Sequence[str], signs: Collection[str] = ()
) -> str:
    """Why one of the draws cannot be replayed, or nothing. `signs` are known to come first."""
    signs = {*signs, *cues(model)}
    read = {s.name for part in model.trial.expressions for s in part.free_symbols}
    data = data.subset(np.flatnonzero(data.begins < _ROWS), _ROWS)
    shown = [column for name, column in data.values.items() if name in signs & {*replayed}]
    laws = {draw.name: law for draw, law in model.trial.draws.items()}
    responses = [name for name in data.values if name not in replayed]
    responses = [name for name in responses if laws[name].has(*model.states)] or responses
    for outcome in (name for name in replayed if name in read - signs):
        for response in responses:
            if _depends(data, data.values[outcome], data.values[response], shown):
                return (
                    f"the data show that {outcome} depends on {response}, so the recorded "
                    f"{outcome} cannot be replayed to a subject who responds otherwise"
                )
    return ""


def _depends(
    data: Sequences, outcome: np.ndarray, response: np.ndarray, shown: Sequence[np.ndarray]
) -> bool:
    from scipy.special import fdtrc

    y, kinds, trials = _ranked(outcome), _kinds(response), data.trials
    owner = np.arange(len(data.lengths)).repeat(data.lengths)
    rows, ends = np.arange(len(y)), (data.begins + data.lengths)[owner]

    def total(values: np.ndarray, first: int, last: int) -> np.ndarray:
        """Over the trials so far from each one, in its own sequence."""
        sums = np.append(0, np.cumsum(values))
        low, high = (np.clip(rows + k, rows - trials, ends) for k in (first, last + 1))
        return sums[high] - sums[low]

    def mean(chosen: np.ndarray, first: int, last: int) -> np.ndarray:
        return total(y * chosen, first, last) / np.maximum(total(chosen, first, last), 1)

    def known() -> Iterator[np.ndarray]:
        everything = np.ones(len(y))
        yield everything
        yield (np.bincount(trials, y)[trials] - y) / np.maximum(np.bincount(trials)[trials] - 1, 1)
        yield from (kind for column in shown for kind in _kinds(column))
        windows = [(-1, -1), (-2, -2), (-_ROWS, -1), (1, 12), (-5, -1), (-3, -3), (-12, -1), (1, 3)]
        for first, last in windows[: len(y) // 10 + 2]:
            around = mean(everything, first, last)
            yield from [around] if first == last else [around, around**2, around**3]

    # What a response earned before shows a payoff that differs between subjects, or changes.
    earned = [[mean(kind, -reach, -1) for kind in kinds] for reach in (12, _ROWS)]
    earned = earned if len(y) > 20 * len(kinds) else []
    base = [*known(), *(row for table in earned for row in table)]
    own = [np.sum(np.multiply(kinds, table), axis=0) for table in earned]
    before = [total(kind, -1, -1) for kind in kinds[1:] if earned]
    (rest, spent), (least, used) = (_misfit(y, x) for x in (base, [*base, *kinds, *own, *before]))
    if used in (spent, len(y)) or rest < 1e-9 * len(y) or rest - least < _SHARE * rest:
        return False
    ratio = (rest - least) / (used - spent) / max(least / (len(y) - used), 1e-300)
    return fdtrc(used - spent, len(y) - used, ratio) < _CHANCE


def _misfit(y: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[float, int]:
    design = np.column_stack(columns)
    weights, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
    return float(((y - design @ weights) ** 2).sum()), int(rank)


def _ranked(values: np.ndarray) -> np.ndarray:
    """Between -1/2 and 1/2, with ties at the middle of their places."""
    positions = ranks(values.astype(float))[1]
    counts = np.bincount(positions)
    return (np.cumsum(counts) - counts / 2)[positions] / len(values) - 0.5


def _kinds(values: np.ndarray) -> list[np.ndarray]:
    """An indicator for each value."""
    distinct, positions = ranks(values.astype(float))
    if len(distinct) > _LEVELS:
        positions = ((_ranked(values) + 0.5) * _LEVELS).astype(int)
    return [1.0 * (positions == k) for k in np.unique(positions)]
