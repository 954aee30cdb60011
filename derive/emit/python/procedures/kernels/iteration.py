"""The stable fixed point that an orbit approaches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _bits, _by_parameters
from derive.emit.python.runtime.precise import _context


def _attracted(
    system: Callable[..., Any], wanted: int, unit: Any, when: Any, *parameters: Any
) -> Any:
    """Iterate until nothing changes; NaN where the orbit does not settle."""
    number: Any = np.frompyfunc(_context().mpf, 1, 1) if _bits(unit) else np.longdouble
    tolerance = unit if _bits(unit) else 4 * unit

    def run(_: Any, rows: Any) -> Any:
        start, updates = system(number(1.0), *number(rows.T))
        zero = number(np.zeros(len(rows)))
        state = np.array([value + zero for value in start])
        rounds = 0
        while (rounds := rounds + 1) <= 20_000:
            before = state
            for _ in range(50):
                previous, state = state, np.array([value + zero for value in updates(*state)])
            change = np.maximum(abs(state - before), abs(state - previous))
            settled = (change <= abs(state) * tolerance + 1e-320).all(axis=0)
            if (settled | ~np.isfinite(state.astype(float)).all(axis=0)).all():
                break
        if not np.isfinite(state.astype(float)).all():
            raise ArithmeticError("the approximate path grows without bound")
        # The slower the approach, the more of it is still to come.
        error = (change[wanted] + abs(state[wanted]) * min(unit, 1e-18)) * (1 + rounds / 20)
        return np.where(settled, state[wanted], np.nan), error

    with _context().workprec(_bits(unit) + 20):
        return _by_parameters(run, 4096, unit, when, *parameters)
