"""What kernels call. The constants, and the functions of `math`, change with the precision."""

import math
from collections.abc import Callable
from functools import cache
from math import erf, erfc, exp, expm1, floor, gamma, lgamma, log, log1p, sqrt  # noqa: F401
from typing import Any

import numpy as np

_ONE = 1.0
_ZERO = 0.0
_PI = math.pi
_INF = math.inf
_NAN = math.nan
_UNIT = 2.0**-53  # the rounding error of one operation; errors are counted in these units
_TINY = 1e-303  # covers the error of an underflow
_MOST_TERMS = 6e5  # of an infinite series
_PATIENCE = 1.0  # scales the work after which a loop leaves a point to a quicker route
_COMPILED_PATIENCE = 20.0


def _finite(logarithm: Any) -> Any:
    """With the logarithm of 0 finite, exp(n log 0) is 1 at n = 0."""
    return logarithm if logarithm.min(initial=0.0) > -_INF else np.maximum(logarithm, -1e200)


def _any(test: Any) -> Any:
    return test.any() if isinstance(test, np.ndarray) else test


def _only(*tests: Any, unless: tuple[Any, ...]) -> Any:
    live = tests[0]
    for test in tests[1:]:
        live = live & test
    for test in unless:
        live = live & (test ^ True)
    return live


def _at(table: Any, row: Any, trial: Any) -> Any:
    column = np.clip(np.asarray(trial).astype(np.intp) - 1, 0, table.shape[1] - 1)
    return table[np.asarray(row).astype(np.intp), column]


def _each(function: Callable[[float], float], x: Any) -> Any:
    """A function of `math` on an array. It has no more digits to give than those of a float."""

    def value(entry: float) -> float:
        try:
            return function(entry)
        except (ArithmeticError, ValueError):
            return _NAN

    x = np.asarray(x)
    if x.dtype.itemsize > 8:
        return x * _NAN
    return np.fromiter(map(value, x.ravel().tolist()), float, x.size).reshape(x.shape)[()]


@cache
def _factorials(dtype: Any) -> Any:
    """Up to 1799!, which is infinite in any type of float."""
    with np.errstate(over="ignore"):
        return np.cumprod(np.arange(1800, dtype=np.longdouble).clip(1)).astype(dtype)


def _gammas(x: Any) -> Any:
    x = np.asarray(x)
    if not ((x >= 1) & (x == np.floor(x))).all():
        return _each(gamma, x)
    return _factorials(x.dtype)[np.minimum(x, 1800).astype(np.intp) - 1]


def _digamma(x: Any) -> Any:
    """For x > 0, by its recurrence and its asymptotic series."""
    y = x + 16
    r, series = 1 / (y * y), 0.0
    for coefficient in (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * r
    return np.log(y) - 0.5 / y - series - sum(1 / (x + i) for i in range(16))


def _routine(function: Callable[..., Any], unit: Any, *args: Any) -> tuple[Any, Any]:
    """A routine's value and its error, in the kind of number whose rounding error is `unit`."""
    value, error = map(type(unit), function(unit, *map(float, args)))
    return value, error / unit


def _at_once(function: Callable[..., Any], unit: Any, live: Any, *args: Any) -> tuple[Any, Any]:
    """The same on arrays, at the points that matter."""
    live, *columns = np.broadcast_arrays(live, *args)
    pair = np.full((2, *live.shape), _NAN, type(unit))
    if live.any():
        pair[:, live] = function(unit, *(column[live].astype(float) for column in columns))
    return pair[0], pair[1] / unit


def _one_by_one(function: Callable[..., Any], unit: Any, live: Any, *args: Any) -> tuple[Any, Any]:
    def each(_: Any, *columns: Any) -> Any:
        points = np.broadcast(*columns, 0)
        return np.transpose([function(unit, *map(float, point[:-1])) for point in points])

    return _at_once(each, unit, live, *args)


def _pick(value: Any, where: Any) -> Any:
    if isinstance(value, list):
        return [_pick(entry, where) for entry in value]
    return value[where] if isinstance(value, np.ndarray) and value.ndim else value


def _iterate(step: Callable[..., Any], live: Any, state: Any, fixed: Any) -> Any:
    """Run a loop at many points at once, dropping those that have left it.

    `step` gives the tests for leaving, the results and the next state. The last few points of a
    long loop get NaN, which sends them to the scalar kernel.
    """
    state = [x if isinstance(x, list) else np.asarray(x)[()] for x in state]
    tests, results, state = step(live, *state, *fixed)
    running = _only(live, unless=tests)
    while not np.ndim(running) and running:
        tests, results, state = step(True, *state, *fixed)
        running = _only(True, unless=tests)
    if not np.ndim(running) or not running.any():
        return results
    outputs = [np.array(np.broadcast_to(result, running.shape)) for result in results]
    places, left, steps = np.arange(running.size), np.count_nonzero(running), 0
    while left:
        if left < 0.7 * running.size:
            kept = np.flatnonzero(running)
            places, running = places[kept], running[kept]
            state, fixed = _pick(list(state), kept), _pick(list(fixed), kept)
        if (steps := steps + 1) > 200 and left <= 16 and outputs[0].dtype.itemsize == 8:
            results, leaving = [_NAN] * len(outputs), np.flatnonzero(running)
        else:
            tests, results, state = step(running, *state, *fixed)
            leaving = np.flatnonzero(running ^ _only(running, unless=tests))
        if leaving.size:
            for output, result in zip(outputs, results):
                output[places[leaving]] = _pick(result, leaving)
            running[leaving] = False
            left -= leaving.size
    return outputs


# A public function's arguments may have the names of built-ins.
_abs = abs
_float = float
_type = type
_stacked = np.array
