"""The best real parameters for an objective, from several starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import sympy as sp

from derive.algebra.space import Space
from derive.data.maximum.optimise import VALUE, Objective, Score, Summits, climb
from derive.data.maximum.region import MARGIN, Region, region
from derive.data.maximum.uncertainty import Optimum, endless, examine, observed_information
from derive.errors import InputError

STARTS = 8
_CANDIDATES = 4  # points looked at for each start that is followed
_ROUGH = 1e-8  # a tolerance for when every step is dear: it is 1e-4 standard errors


@dataclass(frozen=True)
class Task:
    """An objective of the real parameters, for one or more groups of data."""

    objective: Objective
    requirements: tuple[sp.Basic, ...] = ()
    groups: int = 1
    pilot: Objective | None = None  # a quick likeness of the objective, to find its peaks
    expected: bool = False  # the objective's information is already its curvature


def maximise(
    task: Task, space: Space, symbols: Sequence[sp.Symbol], starts: int, seed: int
) -> list[Optimum]:
    """Each group's optimum over real parameters."""
    if starts < 1:
        raise InputError("at least one start is needed")
    with np.errstate(all="ignore"):
        area = region(space.assuming(*task.requirements), symbols)
        objective, groups = area.pulled_back(task.objective), np.arange(task.groups)
        ends = None
        if task.pilot:
            peaks = _from_starts(area.pulled_back(task.pilot), area, groups, starts, seed, 1e-3)
            ends = _refined(objective, area, peaks)
        if ends is None or not np.isfinite(ends.score.value).any():
            ends = _from_starts(objective, area, groups, starts, seed)
        values = ends.score.value.reshape(task.groups, -1)
        best = ends[values.argmax(axis=1) + groups * values.shape[1]]
        curvature = best.score.information
        if not task.expected and symbols:
            curvature = observed_information(objective, area, best, groups, not task.pilot)
        found = [examine(area, best, k, curvature[k]) for k in range(task.groups)]
        for axis in range(len(symbols)):
            for k in (k for test in _ENDLESS for k in test(objective, area, best, found, axis)):
                found[k] = replace(
                    found[k],
                    standard_errors={},
                    unidentified=(),
                    failure=endless(symbols[axis].name),
                )
        rivals = area.locate(ends.points)[0].reshape(*values.shape, len(symbols))
        return [_with_twin(*each) for each in zip(found, values, rivals)]


def _from_starts(
    objective: Objective,
    area: Region,
    groups: np.ndarray,
    starts: int,
    seed: int,
    *tolerance: float,
) -> Summits:
    """Climb from the centre and the most promising of many points, for each group in turn."""
    rng = np.random.default_rng(seed)
    # Where the data are possible at none of the usual points, they may be near the faces.
    for count, sharpness in ((_CANDIDATES * starts, 1), (64 + starts, 8)):
        points = area.scattered(count, rng, sharpness)
        values = objective(np.tile(points, (len(groups), 1)), groups.repeat(count), VALUE).value
        values = values.reshape(len(groups), count)
        if np.isfinite(values).any():
            break
    values[np.isfinite(values[:, 0]), 0] = inf
    chosen = np.argsort(-values, axis=1, kind="stable")[:, :starts]
    return climb(objective, area.box, points[chosen.ravel()], groups.repeat(starts), *tolerance)


def _refined(objective: Objective, area: Region, peaks: Summits) -> Summits:
    """Climb on from each distinct peak of the pilot that could be the highest."""
    heights = peaks.score.value
    distinct = np.unique(np.round(heights - heights.max(), 2), return_index=True)[1]
    points = peaks.points[distinct[~(heights[distinct] < heights.max() - 25)]]
    # What the pilot never met may be impossible on a face.
    inset = 1e-3 * np.minimum(area.box.high - area.box.low, 1)
    points = np.clip(points, area.box.low + inset, area.box.high - inset)
    return climb(objective, area.box, points, np.zeros(len(points), int), _ROUGH)


def _still_rising(
    objective: Objective, area: Region, best: Summits, found: Sequence[Optimum], axis: int
) -> np.ndarray:
    """The groups whose fit is better with a large and doubtful estimate held ten times as large."""
    far = 10 * best.points[:, axis]
    errors = np.array([each.standard_errors.get(area.symbols[axis].name) or inf for each in found])
    unbounded = np.where(far > 0, area.box.high[axis], -area.box.low[axis]) == inf
    doubtful = np.flatnonzero(unbounded & (np.abs(far) > 100) & (errors > np.abs(far) / 10))
    if not len(doubtful):
        return doubtful
    moving = np.arange(len(area.symbols)) != axis

    def held(points: np.ndarray, groups: np.ndarray, wanted: int) -> Score:
        score = objective(points, groups, wanted)
        return Score(
            score.value, score.gradient * moving, score.information * np.outer(moving, moving)
        )

    starts = np.where(moving, best.points[doubtful], far[doubtful, None])
    top = best.score.value[doubtful]
    ends = climb(held, area.box, starts, doubtful, _ROUGH)
    # Or the probabilities are already 0 and 1 to within rounding, and only coming back would tell.
    near = np.clip(np.where(moving, starts, np.sign(starts)), area.box.low, area.box.high)
    outer, inner = (objective(points, doubtful, VALUE).value - top for points in (starts, near))
    return doubtful[(ends.score.value > top + 1e-7) | ((outer > -1e-7) & (inner < -1e-3))]


def _leaning_on_the_margin(
    objective: Objective, area: Region, best: Summits, found: Sequence[Optimum], axis: int
) -> np.ndarray:
    """The groups whose fit depends on how near to an open end the search may go.

    Another parameter then makes up for that distance, and has no limit as it vanishes.
    """
    box, at = area.box, best.points[:, axis]
    below, above = box.open_ends[:, axis]
    outward = 1.0 * (above & (at >= box.high[axis])) - (below & (at <= box.low[axis]))
    sharp = [area.symbols[axis].name not in each.unidentified for each in found]
    groups = np.flatnonzero((outward != 0) & sharp & np.isfinite(best.score.value))
    if not len(groups):
        return groups
    nearer = best.points[groups]
    nearer[:, axis] += outward[groups] * 0.999 * MARGIN * min(box.high[axis] - box.low[axis], 1)
    return groups[np.abs(objective(nearer, groups, VALUE).value - best.score.value[groups]) > 0.05]


_ENDLESS = (_still_rising, _leaning_on_the_margin)


def _with_twin(best: Optimum, values: np.ndarray, rivals: np.ndarray) -> Optimum:
    """Name a separate peak of the same height, as when two hidden states can swap their roles."""
    for rival in rivals[values > best.value - 1e-6]:
        apart = {
            name: other
            for (name, estimate), other in zip(best.estimates.items(), rival)
            if abs(other - estimate) > 0.1 * (best.standard_errors.get(name) or inf)
        }
        if apart:
            listed = ", ".join(f"{name} = {value:.6g}" for name, value in apart.items())
            unidentified = (*best.unidentified, *apart)
            return replace(best, unidentified=unidentified, notes=(f"{listed} fits equally well.",))
    return best
