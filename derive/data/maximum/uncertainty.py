"""Examining where a search ended: is it a maximum, how sharp is it, and along what is it flat?"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from derive.data.maximum.optimise import GRADIENT, Objective, Summits, correlations
from derive.data.maximum.region import Region
from derive.errors import NoMethod

_CONVERGED = 1e-6  # the most that Newton's step may still promise
_FLAT = 1e-6  # an eigenvalue of the curvature, scaled to a unit diagonal


@dataclass(frozen=True)
class Optimum:
    value: float
    estimates: Mapping[str, float]
    standard_errors: Mapping[str, float | None] = field(default_factory=dict)
    at_bound: tuple[str, ...] = ()
    unidentified: tuple[str, ...] = ()
    dimension: int = 0  # of the parameters, less the directions in which nothing changes
    failure: str = ""  # why this is not a maximum
    notes: tuple[str, ...] = ()

    def succeeded(self) -> "Optimum":
        if self.failure:
            at = ", ".join(f"{name} = {value:.6g}" for name, value in self.estimates.items())
            raise NoMethod(f"the fit failed: {self.failure}" + (at and f"; it stopped at {at}"))
        return self


def observed_information(
    objective: Objective, region: Region, summits: Summits, groups: np.ndarray, refined: bool
) -> np.ndarray:
    """Minus the Hessians, from differences of the exact gradient taken into the box.

    If `refined`, a second set of differences removes the error of first order.
    """
    points, score, box = summits.points, summits.score, region.box
    count, size = points.shape
    spread = 1 / np.sqrt(np.abs(np.einsum("bii->bi", score.information)) + 1e-300)
    steps = np.minimum(1e-5 * spread, 1e-6 * np.minimum(np.abs(points) + 1, box.high - box.low))
    steps = np.where(points + 2 * steps > box.high, points - steps, points + steps) - points

    def quotients(steps: np.ndarray) -> np.ndarray:
        nearby = points[:, None] + steps[:, :, None] * np.eye(size)
        moved = objective(nearby.reshape(count * size, size), groups.repeat(size), GRADIENT)
        change = score.gradient[:, None] - moved.gradient.reshape(count, size, size)
        return np.nan_to_num(change / steps[:, :, None], nan=0, posinf=0, neginf=0)

    curvature = 2 * quotients(steps) - quotients(2 * steps) if refined else quotients(steps)
    return (curvature + curvature.transpose(0, 2, 1)) / 2


def endless(names: str) -> str:
    return f"there is no maximum: the fit goes on improving as {names} nears an open end"


def examine(region: Region, summits: Summits, k: int, curvature: np.ndarray) -> Optimum:
    names, box = np.array([symbol.name for symbol in region.symbols], str), region.box
    point, slope = summits.points[k], summits.score.gradient[k]
    (parameters,), (jacobian,), _ = region.locate(point[None])
    estimates, value = dict(zip(names.tolist(), parameters.tolist())), float(summits.score.value[k])
    if not np.isfinite(value):
        return Optimum(value, estimates, failure="no start gave a finite likelihood")
    pinned, size = box.low == box.high, np.minimum(np.abs(point) + 1, box.high - box.low)
    cornered = ~pinned & (np.abs(np.diag(jacobian)) < 1e-8)
    on_face = np.array([point <= box.low, point >= box.high]) & ~pinned
    bound = on_face.any(axis=0) | cornered
    # A ridge may end on a face, so a face holds only what presses against it.
    spread = 1 / np.sqrt(np.abs(np.diag(curvature)) + 1e-300)
    held = box.pressed(point, slope) & (np.abs(slope) * np.minimum(spread, size) > 1e-4)
    movable = ~(pinned | cornered | held)
    level = movable & (np.abs(np.diag(curvature)) * size**2 < 1e-7) & (np.abs(slope) * size < 1e-7)

    matrix, scale = correlations(curvature, movable & ~level)
    heights, axes = np.linalg.eigh(matrix)
    flat = np.hstack([np.eye(len(point))[:, level], (scale[:, None] * axes)[:, heights < _FLAT]])
    # Measured against each coordinate's own spread, a flat direction moves these parameters.
    moves, units = np.abs(jacobian @ flat), np.abs(jacobian) @ np.where(level, 1, scale)
    unidentified = (moves > 1e-3 * units[:, None]).any(axis=1)

    matrix, scale = correlations(curvature, movable & ~level & ~bound)
    heights, axes = np.linalg.eigh(matrix)
    root = scale[:, None] * axes[:, heights > _FLAT] / np.sqrt(heights[heights > _FLAT])
    errors = np.sqrt(((jacobian @ root) ** 2).sum(axis=1))
    alone = np.minimum((slope * spread) ** 2, np.abs(slope) * size)[
        movable & ~box.pressed(point, slope)
    ]
    promised = alone.max(initial=((root.T @ slope) ** 2).sum())

    unbounded = np.where(point > 0, box.high, -box.low) == np.inf
    fading = np.abs(root @ (root.T @ slope)) > 1e-3 * size
    running = unbounded & fading & (errors > 100 * size)
    soaring = (on_face & box.open_ends).any(axis=0) & (np.abs(slope) > 1e8)
    failure = ""
    if running.any() or soaring.any():
        failure = endless(", ".join(names[running | soaring]))
    elif promised > _CONVERGED or heights.min(initial=1) < -1e-3:
        failure = "the search did not converge"
    unsure = bound | unidentified | (errors == 0) | bool(failure)
    return Optimum(
        value,
        estimates,
        dict(zip(estimates, [None if no else e for no, e in zip(unsure, errors.tolist())])),
        tuple(names[bound].tolist()),
        () if failure else tuple(names[unidentified].tolist()),
        int((~pinned).sum()) - flat.shape[1],
        failure,
    )
