"""What every kernel needs."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np


def _in_kind(name: str, value: Any) -> Any:
    """An elementary function, at the precision of its argument."""
    if np.asarray(value).dtype != object and name != "erf":
        return getattr(np, name)(value)
    function = getattr(mpmath, name)
    found = np.frompyfunc(lambda number: function(mpmath.mpmathify(number)), 1, 1)(value)
    return found if np.asarray(value).dtype == object else np.asarray(found, float)


def _by_parameters(run: Callable[..., Any], batch: int, when: Any, *parameters: Any) -> Any:
    """Broadcast. `run(times, rows)` gives a table for sorted times and distinct parameters."""
    when, *columns = np.broadcast_arrays(*(np.asarray(a, float) for a in (when, *parameters)))
    table = np.stack([np.zeros(when.size), *(a.ravel() for a in columns)], axis=1)
    rows, which = np.unique(table, axis=0, return_inverse=True)
    which, found = which.ravel(), np.empty(when.size)
    order = np.argsort(which, kind="stable")
    edges = np.searchsorted(which[order], np.arange(0, len(rows) + batch, batch))
    for first, begin, end in zip(range(0, len(rows), batch), edges, edges[1:]):
        chosen = order[begin:end]
        times, places = np.unique(when.ravel()[chosen], return_inverse=True)
        with np.errstate(all="ignore"):
            values = np.asarray(run(times, rows[first : first + batch, 1:]), float)
        found[chosen] = values.reshape(len(times), -1)[places, which[chosen] - first]
    return found.reshape(when.shape)
