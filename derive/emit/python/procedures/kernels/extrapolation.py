"""Differential equations by the extrapolated midpoint rule."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _by_parameters


def _flowed(system: Callable[..., Any], wanted: int, unit: Any, when: Any, *parameters: Any) -> Any:
    """One state of an autonomous system after the times `when`, and its error."""
    tolerance = max(1e-16, 16 * float(np.finfo(np.longdouble).eps))

    def run(times: Any, rows: Any) -> Any:
        start, drifts = system(np.longdouble(1), *rows[0].astype(np.longdouble))
        state, now, step, found = np.array(start, np.longdouble), np.longdouble(0), 1.0, []
        drift = np.longdouble(0)
        for time in times:
            while now < time and step > 1e-12:
                span = min(step, time - now)
                after, error = _midpoints(lambda y: np.array(drifts(*y)), state, span)
                if np.all(error <= tolerance * np.maximum(abs(after), abs(state))):
                    state, now, step = after, now + span, max(step, 1.5 * span)
                    # Relative errors of the steps add up like a random walk.
                    drift = np.hypot(drift, tolerance)
                else:
                    step = span / 2
            value = state[wanted] if now >= time else np.nan
            found.append([value, drift * abs(value)])
        return np.array(found).T

    return _by_parameters(run, 1, unit, when, *parameters)


def _midpoints(rate: Callable[[Any], Any], state: Any, span: Any) -> tuple[Any, Any]:
    """The state after one step, and an estimate of its error."""
    row: list[Any] = []
    for level in range(1, 8):
        h = np.longdouble(span) / (2 * level)
        before, change = 0 * state, h * rate(state)
        for _ in range(2 * level - 1):
            before, change = change, before + 2 * h * rate(state + change)
        older, row = row, [change]
        for k, old in enumerate(older, 1):
            row.append(row[-1] + (row[-1] - old) * (level - k) ** 2 / (level**2 - (level - k) ** 2))
    return state + row[-1], abs(row[-1] - row[-2])
