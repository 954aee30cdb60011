"""The stable fixed point that an orbit approaches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _by_parameters


def _attracted(system: Callable[..., Any], wanted: int, when: Any, *parameters: Any) -> Any:
    """Iterate until nothing changes; NaN where the orbit does not settle."""

    def run(_: Any, rows: Any) -> Any:
        start, updates = system(np.longdouble(1), *rows.T.astype(np.longdouble))
        zero = np.zeros(len(rows), np.longdouble)
        state = np.array([value + zero for value in start])
        for _ in range(20_000):
            before = state
            for _ in range(50):
                previous, state = state, np.array([value + zero for value in updates(*state)])
            change = np.maximum(abs(state - before), abs(state - previous))
            settled = (change <= 4e-16 * abs(state) + 1e-305).all(axis=0)
            if (settled | ~np.isfinite(state).all(axis=0)).all():
                break
        return np.where(settled, state[wanted], np.nan)

    return _by_parameters(run, 4096, when, *parameters)
