"""What every kernel needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.emit.python.runtime.precise import _TIE_BITS, _context


def _in_kind(name: str, value: Any) -> Any:
    """An elementary function, at the precision of its argument."""
    if np.asarray(value).dtype != object and name != "erf":
        return getattr(np, name)(value)
    function = getattr(_context(), name)
    found = np.frompyfunc(lambda number: function(_context().convert(number)), 1, 1)(value)
    return found if np.asarray(value).dtype == object else np.asarray(found, float)


def _gap(a: Any, b: Any) -> Any:
    """a - b, or 0 for numbers of mpmath that agree as far as a tie must."""
    mp = _context() if np.asarray(a - b).dtype == object else None
    if mp is None or not isinstance(np.ravel(a - b)[0], mp.mpf):
        return a - b
    return np.where(abs(a - b) <= (abs(a) + abs(b) + 1) * mp.ldexp(1, -_TIE_BITS), mp.zero, a - b)


def _rounded(x: Any) -> Any:
    """The floor, in the same kind of number."""
    if np.asarray(x).dtype != object:
        return np.floor(x)
    near = 0 * x + np.frompyfunc(int, 1, 1)(x + np.where(x < 0, -1, 1) * (0 * x + 1) / 2)
    return np.where(_gap(x, near) < 0, near - 1, near)


def _bits(unit: Any) -> int:
    """The precision that has this rounding error, or 0 if it is one of the processor's."""
    return 0 if isinstance(unit, float | np.floating) else 1 - int(_context().mag(unit))


def _long(values: Any) -> Any:
    """Numbers of mpmath or of the processor, as extended floats."""
    values = np.asarray(values)
    if values.dtype != object:
        return values.astype(np.longdouble)
    high = values.astype(float)
    return high.astype(np.longdouble) + np.nan_to_num((values - high).astype(float))


def _by_parameters(
    run: Callable[..., Any], batch: int, unit: Any, when: Any, *parameters: Any
) -> Any:
    """Broadcast values and their errors, for a caller whose rounding error is `unit`.

    `run(times, rows)` gives a table of each for sorted times and distinct parameters.
    """
    when, *columns = np.broadcast_arrays(*(np.asarray(a, float) for a in (when, *parameters)))
    table = np.stack([np.zeros(when.size), *(a.ravel() for a in columns)], axis=1)
    rows, which = np.unique(table, axis=0, return_inverse=True)
    which, found = which.ravel(), np.empty((2, when.size), object if _bits(unit) else np.longdouble)
    order = np.argsort(which, kind="stable")
    edges = np.searchsorted(which[order], np.arange(0, len(rows) + batch, batch))
    for first, begin, end in zip(range(0, len(rows), batch), edges, edges[1:]):
        chosen = order[begin:end]
        times, places = np.unique(when.ravel()[chosen], return_inverse=True)
        with np.errstate(all="ignore"):
            pair = np.asarray(run(times, rows[first : first + batch, 1:]))
            pair = pair if _bits(unit) else _long(pair)
        found[:, chosen] = pair.reshape(2, len(times), -1)[:, places, which[chosen] - first]
    return found.reshape(2, *when.shape)
