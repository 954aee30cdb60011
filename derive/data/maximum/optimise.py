"""Maximising many functions of a box at once, by projected quasi-Newton steps.

SciPy's optimisers take one start at a time, and a pass over the trials costs little more for a
thousand points than for one. So all starts and all subjects climb together.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_STEPS = 300
_RETRIES = 25
_FAR = 50.0  # while a step gains more, the information is a better guide than the secants


@dataclass(frozen=True)
class Score:
    """An objective at several points. The first axis of every array counts them."""

    value: np.ndarray  # minus infinity where the data are impossible
    gradient: np.ndarray
    information: np.ndarray  # the sum of the outer products of the observations' gradients


# Takes points, the group of the data to score at each, and how much of the score is wanted.
Objective = Callable[[np.ndarray, np.ndarray, int], Score]
VALUE, GRADIENT, INFORMATION = range(3)


@dataclass(frozen=True)
class Box:
    low: np.ndarray
    high: np.ndarray
    open_ends: np.ndarray  # for the low faces and the high: whether the face only nears an end

    def leeway(self, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """How much of each step may be taken. An objective is often singular or slow at an open
        end, so that is approached by stages."""
        gaps = np.where(direction < 0, points - self.low, self.high - points)
        wary = np.where(direction < 0, *self.open_ends) & (gaps > 1e-3)
        return np.where(wary, 0.8 * gaps / np.abs(direction), np.inf).min(axis=1)

    def pressed(self, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Which coordinates lie on a face that the direction would cross."""
        return ((points <= self.low) & (direction < 0)) | ((points >= self.high) & (direction > 0))


@dataclass(frozen=True)
class Summits:
    points: np.ndarray
    score: Score

    def __getitem__(self, chosen: np.ndarray) -> "Summits":
        parts = (self.score.value, self.score.gradient, self.score.information)
        return Summits(self.points[chosen], Score(*(part[chosen] for part in parts)))


def climb(
    objective: Objective, box: Box, starts: np.ndarray, groups: np.ndarray, tolerance: float = 1e-13
) -> Summits:
    """Where each start ends: once Newton's step promises a rise of less than the tolerance.

    Whether that is a maximum is for the caller to examine.
    """
    points = starts.copy()
    score = objective(points, groups, INFORMATION)
    curvature = score.information.copy()
    stride, failures = np.ones(len(points)), np.zeros(len(points), int)
    fresh = np.ones(len(points), bool)  # the curvature is the information, without secants
    active = np.flatnonzero(np.isfinite(score.value))
    for _ in range(_STEPS):
        here, slope = points[active], score.gradient[active]
        direction = _newton_step(curvature[active], slope, here, box)
        going = (direction * slope).sum(axis=1) > tolerance
        going &= failures[active] < _RETRIES
        if not going.any():
            break
        active, here, slope, direction = active[going], here[going], slope[going], direction[going]
        # No coordinate moves by more than a few times its own size, or the width of its range.
        room = np.minimum(box.high - box.low, 4 * np.maximum(np.abs(here), 1))
        length = stride[active] / np.maximum((np.abs(direction) / (room + 1e-300)).max(axis=1), 1)
        length = np.minimum(length, np.minimum(stride[active], 1) * box.leeway(here, direction))
        step = np.clip(here + length[:, None] * direction, box.low, box.high) - here
        there = objective(np.clip(here + step, box.low, box.high), groups[active], INFORMATION)
        rise, promised = there.value - score.value[active], (step * slope).sum(axis=1)
        noise = 1e-14 * np.abs(score.value[active])
        better = (rise >= 1e-4 * promised - noise) & (promised > 0)

        failed = active[~better]
        stride[failed] /= 4
        failures[failed] += 1
        stale = failed[(failures[failed] == 6) & ~fresh[failed]]
        curvature[stale], stride[stale], fresh[stale] = score.information[stale], 1, True

        moved = active[better]
        fresh[moved] = rise[better] > _FAR
        secant = _bfgs(curvature[moved], step[better], (slope - there.gradient)[better])
        curvature[moved] = np.where(fresh[moved, None, None], there.information[better], secant)
        # A rise as large as the slope promised shows that the step was too timid.
        timid = fresh[moved] & (rise > 0.8 * promised)[better]
        stride[moved] = np.where(timid, 3 * stride[moved], np.minimum(4 * stride[moved], 1))
        failures[moved] = 0
        points[moved] = np.clip((here + step)[better], box.low, box.high)
        score.value[moved], score.gradient[moved] = there.value[better], there.gradient[better]
        score.information[moved] = there.information[better]
    return Summits(points, score)


def _newton_step(
    curvature: np.ndarray, slope: np.ndarray, points: np.ndarray, box: Box
) -> np.ndarray:
    """The step to the top of the quadratic model, along the faces that it would leave by."""
    held = box.pressed(points, slope)
    while True:
        matrix, scale = correlations(curvature, ~held)
        ridge = 1e-11 * np.eye(slope.shape[1])
        step = scale * np.linalg.solve(matrix + ridge, (scale * slope)[..., None])[..., 0]
        blocked = box.pressed(points, step)
        if not blocked.any():
            return step
        held |= blocked


def correlations(matrix: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix at a unit diagonal, with what is not free left apart, and the scales used."""
    diagonal = np.abs(np.einsum("...ii->...i", matrix))
    free = free & (diagonal > 1e-200)
    scale = free / np.sqrt(np.where(free, diagonal, 1))
    scaled = matrix * scale[..., :, None] * scale[..., None, :]
    return scaled + np.eye(matrix.shape[-1]) * ~free[..., None], scale


def _bfgs(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The BFGS update, with Powell's damping to keep the curvature positive."""
    expected = np.einsum("bij,bj->bi", curvature, step)
    modelled = np.maximum((step * expected).sum(axis=1), 1e-300)
    met = (step * change).sum(axis=1)
    share = (0.8 * modelled / np.maximum(modelled - met, 0.8 * modelled))[:, None]
    change = share * change + (1 - share) * expected
    gained = change / np.sqrt(np.maximum((step * change).sum(axis=1), 1e-300))[:, None]
    lost = expected / np.sqrt(modelled)[:, None]
    updated = curvature + gained[:, :, None] * gained[:, None] - lost[:, :, None] * lost[:, None]
    return np.where(np.isfinite(updated).all(axis=(1, 2), keepdims=True), updated, curvature)
