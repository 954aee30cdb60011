"""From a caller's arguments to accurate values: domains, blocks, and the safer routes."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike  # noqa: F401

from derive.emit.python.runtime.precise import _FAILURES, _extended, _Kernel, _precisely, _slope

_LARGEST = sys.float_info.max
_SCALARS = frozenset({float, int})
# A value is accepted if error - _LIMIT |value| <= _FLOOR: its relative error is below 1e-12, or
# it is below 1e-300. A negative error marks a value that is meant to be infinite or undefined.
_LIMIT = 8000.0
_FLOOR = 8e-297
_BLOCK = 8192  # points at a time, so that intermediate arrays stay in the cache
_BATCH = 1 << 20  # points between visits to the safer routes
_FEW = 16  # points that are quicker one by one


class _Argument(NamedTuple):
    name: str
    domain: str
    low: float
    high: float
    whole: bool = False
    history: bool = False  # it has trials on its last axis
    singled_out: bool = False  # the formula has special cases for it

    def read(self, given: Any) -> Any:
        """An array of real numbers."""
        try:
            array = np.asarray(given)
            if array.dtype.kind == "O" and given is not None:
                array = array.astype(float)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{self.name} must be a number or an array of numbers") from error
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{self.name} must be a real number or an array of them")
        if self.history and not array.ndim:
            raise ValueError(f"{self.name} must be an array with trials on its last axis")
        return array

    def accept(self, given: Any) -> None:
        self.check(self.read(given))

    def check(self, array: Any) -> None:
        fractional = self.whole and array.dtype.kind == "f"
        if not array.size or (
            self.low <= float(array.min())
            and float(array.max()) <= self.high
            and not (fractional and (np.floor(array) != array).any())
        ):
            return
        array = np.asarray(array, float)
        inside = (self.low <= array) & (array <= self.high)
        bad = array[~(inside & (np.floor(array) == array) if fractional else inside)].flat[0]
        kind = "a whole number in" if self.whole else "in"
        raise ValueError(f"{self.name} must be {kind} {self.domain}, but is {bad}")


class _Route(NamedTuple):
    """One way to a value. Each kernel gives the value and its estimated error."""

    scalar: _Kernel  # NaN outside the domain
    array: _Kernel
    loop: _Kernel | None = None  # compiled; it fills in the values and marks the doubtful


def _doubtful(value: Any, error: Any, scale: Any = 1.0) -> Any:
    return np.logical_not((error * scale - _LIMIT * abs(value) <= _FLOOR) | (error < 0))


@dataclass(frozen=True)
class _Formula:
    """Kernels take the table of each history, and then one number for each argument.

    A history's number is the row of its table.
    """

    arguments: tuple[_Argument, ...]
    routes: tuple[_Route, ...]  # the quickest first
    nets: tuple[_Kernel, ...]  # for mpmath
    conditions: _Kernel | None = None  # the tests that tie arguments together
    messages: tuple[str, ...] = ()
    by: int | None = None  # the routes give the nets' derivative by this argument
    spread: Callable[..., Any] = map  # how the blocks of a batch are shared among threads

    def __call__(self, *given: Any) -> Any:
        arrays, tables = [a.read(x) for a, x in zip(self.arguments, given)], []
        with np.errstate(all="ignore"):
            for i, (argument, array) in enumerate(zip(self.arguments, arrays)):
                if argument.history:
                    argument.check(array)
                    rows = math.prod(array.shape[:-1])
                    tables.append(array.reshape(rows, array.shape[-1]))
                    arrays[i] = np.arange(rows).reshape(array.shape[:-1])
            try:
                shape = np.broadcast_shapes(*(array.shape for array in arrays))
            except ValueError:
                shapes = (f"{a.name} {x.shape}" for a, x in zip(self.arguments, arrays) if x.ndim)
                raise ValueError(f"these shapes do not broadcast: {', '.join(shapes)}") from None
            values = np.empty(shape)
            if values.size > 1:
                self._fill(values.reshape(-1), tables, [np.broadcast_to(x, shape) for x in arrays])
            elif values.size:
                columns = [np.array(array, float).reshape(1) for array in arrays]
                self._check(tables, columns)
                values.flat = self._rescue(tables, columns, 1, 0)
        return values if shape else float(values)

    def _check(self, tables: list[Any], columns: Sequence[Any]) -> None:
        for argument, column in zip(self.arguments, columns):
            if not argument.history:
                argument.check(column)
        if self.conditions:
            tests = self.conditions(*tables, *(np.asarray(column, float) for column in columns))
            for test, message in zip(tests, self.messages):
                if not np.all(test):
                    raise ValueError(message)

    def _fill(self, values: Any, tables: list[Any], arrays: list[Any]) -> None:
        doubtful = np.empty(min(values.size, _BATCH), bool)
        run = self._compiled_blocks if self.routes and self.routes[0].loop else self._blocks
        for start in range(0, values.size, _BATCH):
            batch = values[start : start + _BATCH]
            doubtful[:] = False
            run(batch, doubtful, tables, arrays, start)
            places = np.flatnonzero(doubtful)
            for first in range(0, places.size, _BLOCK):
                some = places[first : first + _BLOCK]
                where = np.unravel_index(some + start, arrays[0].shape)
                columns = [array[where].astype(float) for array in arrays]
                self._check(tables, columns)
                batch[some] = self._rescue(tables, columns, some.size, 1, batch[some])

    def _blocks(self, values: Any, doubtful: Any, tables: Any, arrays: Any, start: int) -> None:
        for part, columns in _columns(arrays, start, range(values.size), _BLOCK, False):
            self._check(tables, columns)
            if not self.routes:
                doubtful[part] = True
                continue
            value, error = self.routes[0].array(
                *tables, *(x.astype(float, copy=False) for x in columns)
            )
            values[part] = value
            if not np.max(error) - _LIMIT * max(values[part].min(), 0.0) <= _FLOOR:
                doubtful[part] = _doubtful(value, error)

    def _compiled_blocks(
        self, values: Any, doubtful: Any, tables: Any, arrays: Any, start: int
    ) -> None:
        loop: Any = self.routes[0].loop

        def run(share: range) -> None:
            for part, columns in _columns(arrays, start, share, _BLOCK, True):
                loop(values[part], doubtful[part], *tables, *columns)

        shares = [range(values.size)[i : i + 8 * _BLOCK] for i in range(0, values.size, 8 * _BLOCK)]
        list(self.spread(run, shares))

    def _rescue(self, tables: Any, columns: Any, count: int, tried: int, first: Any = None) -> Any:
        """Each route in floats, then in extended floats, and then the net."""
        values, left = np.empty(count), np.arange(count)

        def attempt(method: Callable[..., Any], among: Any = slice(None)) -> None:
            nonlocal left
            if (some := left[among]).size:
                found, doubtful = method(tables, [column[some] for column in columns], some.size)
                values[some] = found
                left = np.setdiff1d(left, some[~np.broadcast_to(doubtful, some.shape)], True)

        if first is not None and self.routes and not self.routes[0].loop:
            attempt(partial(_in_floats, self.routes[0]), np.isnan(first))
        for route in self.routes[tried:]:
            attempt(partial(_in_floats, route))
        for route in self.routes if np.finfo(np.longdouble).nmant > 52 else ():
            attempt(partial(_in_extended_floats, route))
        for i in left:
            values[i] = self._in_mpmath([*tables, *(float(column[i]) for column in columns)])
        return values

    def _in_mpmath(self, point: list[Any]) -> float:
        places = enumerate(self.arguments, len(point) - len(self.arguments))
        real = [(a.singled_out, i) for i, a in places if not a.whole and not a.history]
        movable = [i for _, i in sorted(real)]
        if self.by is None:
            return float(_precisely(self.nets, point, movable))
        return float(_slope(self.nets, point, movable, self.by + len(point) - len(self.arguments)))


def _columns(arrays: Any, start: int, share: range, size: int, full: bool) -> Iterator[Any]:
    """Blocks of broadcast arrays. Unless they are `full` floats, a constant is one number."""
    varying = [i for i, array in enumerate(arrays) if any(array.strides) or full]
    columns = [array.flat[0] for array in arrays]
    varying = varying or [0]
    blocks = np.nditer(
        [arrays[i] for i in varying],
        ["external_loop", "buffered", "ranged"],
        [["readonly", "contig", "aligned"]] * len(varying),
        [float if full else arrays[i].dtype for i in varying],
        order="C",
        casting="same_kind",
        buffersize=size,
    )
    blocks.iterrange = (start + share.start, start + share.stop)
    done = share.start
    for block in blocks:
        for i, column in zip(varying, block if len(varying) > 1 else [block]):
            columns[i] = column
        yield slice(done, done := done + len(columns[varying[0]])), columns


def _in_floats(route: _Route, tables: Any, columns: Any, count: int) -> tuple[Any, Any]:
    if route.loop and count > 1:
        values, doubtful = np.empty(count), np.empty(count, bool)
        for column in columns:
            column.flags.writeable = False  # as in blocks; another type would be compiled anew
        route.loop(values, doubtful, *tables, *columns)
        return values, doubtful
    if count > _FEW:
        value, error = np.array(
            np.broadcast_arrays(*route.array(*tables, *columns), columns[0])[:2]
        )
        again = np.flatnonzero(np.isnan(value))  # among them, the last points of long loops
        if again.size > _FEW:
            again = again[:0]
    else:
        (value, error), again = np.full((2, count), np.nan), np.arange(count)
    for i in again:
        try:
            value[i], error[i] = route.scalar(*tables, *(float(column[i]) for column in columns))
        except _FAILURES:
            value[i] = np.nan
    return value, _doubtful(value, error)


def _in_extended_floats(route: _Route, tables: Any, columns: Any, count: int) -> tuple[Any, Any]:
    wide = [column.astype(np.longdouble) for column in columns]
    kernel = _extended(route.array)
    if count > 3:
        value, error = kernel(*tables, *wide)
    else:
        value, error = np.array([kernel(*tables, *(x[i] for x in wide)) for i in range(count)]).T
    return value, _doubtful(value, error, np.finfo(np.longdouble).eps * 2.0**52)
