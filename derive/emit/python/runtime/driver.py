"""From a caller's arguments to accurate values: domains, blocks, and the safer routes."""

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike  # noqa: F401

from derive.emit.python.runtime.precise import (
    _FAILURES,
    _as_written,
    _extended,
    _Kernel,
    _precisely,
    _slope,
)

_LARGEST = sys.float_info.max
_WHOLE = 2**53 - 1  # beyond it, floats skip some whole numbers
_SCALARS = frozenset({float, int})
# A value is accepted if error - _LIMIT |value| <= _FLOOR: its relative error is below 1e-12, or
# it is below 1e-300. A negative error marks a value that is meant to be infinite or undefined.
_LIMIT = 8000.0
_FLOOR = 8e-297
_BLOCK = 16000  # points at a time, so that intermediate arrays stay in the cache
_BATCH = 1 << 20  # points between visits to the safer routes
_FEW = 24  # points that are quicker one by one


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
            array = exact = np.asarray(given)
            if array.dtype.kind == "O" and given is not None:
                array = array.astype(float)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{self.name} must be a number or an array of numbers") from error
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{self.name} must be a real number or an array of them")
        if self.history and not array.ndim:
            raise ValueError(f"{self.name} must be an array with trials on its last axis")
        integers = self.whole and exact.dtype.kind in "iuO" and array.size
        if integers and (abs(array) if self.low < 0 else array).max() > _WHOLE:
            large = exact[abs(array) > _WHOLE].tolist()
            if rounded := [x for x in large if float(x) != x]:
                raise ValueError(f"{self.name} is {rounded[0]}, which no float holds exactly")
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
    spread: Callable[..., None] = operator.call  # shares a range of points among threads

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
            flat = values.reshape(-1)
            if flat.size > _BLOCK:
                self._fill(flat, tables, [np.broadcast_to(array, shape) for array in arrays])
            elif flat.size > _FEW:
                columns = [_column(array, shape, self._is_compiled) for array in arrays]
                doubtful = np.zeros(flat.size, bool)
                self._block(flat, doubtful, tables, columns)
                if doubtful.any():
                    self._mend(
                        flat,
                        np.flatnonzero(doubtful),
                        tables,
                        np.broadcast_arrays(*columns, flat)[:-1],
                        0,
                    )
            elif flat.size:
                columns = [_column(array, shape, True) for array in arrays]
                self._check(tables, columns)
                flat[:] = self._rescue(tables, columns, flat.size)
        return values if shape else float(values)

    @property
    def _is_compiled(self) -> bool:
        return bool(self.routes and self.routes[0].loop)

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

        def run(share: range) -> None:
            for part, columns in _blocks(arrays, share, self._is_compiled):
                marks = doubtful[part.start % _BATCH :][: part.stop - part.start]
                self._block(values[part], marks, tables, columns)

        for start in range(0, values.size, _BATCH):
            doubtful[:] = False
            self.spread(run, range(values.size)[start : start + _BATCH])
            self._mend(values, np.flatnonzero(doubtful), tables, arrays, start)

    def _block(self, values: Any, doubtful: Any, tables: list[Any], columns: list[Any]) -> None:
        """The first route. Compiled code marks a point outside the domain as doubtful."""
        if self.routes and (loop := self.routes[0].loop):
            loop(values, doubtful, *tables, *columns)
            return
        self._check(tables, columns)
        floats = (column.astype(float, copy=False) for column in columns)
        value, error = self.routes[0].array(*tables, *floats) if self.routes else (np.nan, np.nan)
        values[:] = value
        if not np.asarray(error).max() - _LIMIT * max(values.min(), 0.0) <= _FLOOR:
            doubtful[:] = _doubtful(value, error)

    def _mend(self, values: Any, places: Any, tables: list[Any], arrays: Any, start: int) -> None:
        for first in range(0, places.size, _BLOCK):
            some = places[first : first + _BLOCK] + start
            where = np.unravel_index(some, arrays[0].shape)
            columns = [array[where].astype(float) for array in arrays]
            self._check(tables, columns)
            values[some] = self._rescue(tables, columns, some.size, values[some])

    def _rescue(self, tables: list[Any], columns: list[Any], count: int, first: Any = None) -> Any:
        """Each route in floats and in extended floats, and then the net.

        `first` is what the first route gave, if it has been tried.
        """
        values, left = np.empty(count), np.ones(count, bool)

        def attempt(method: Callable[..., Any], route: _Route, among: Any = True) -> None:
            if (some := np.flatnonzero(left & among)).size:
                values[some], left[some] = method(
                    route, tables, [x[some] for x in columns], some.size
                )

        if first is not None and self.routes and not self._is_compiled:
            attempt(_in_floats, self.routes[0], np.isnan(first))
        methods = [_in_floats, _in_extended_floats][: 1 + (np.finfo(np.longdouble).nmant > 52)]
        attempts = [(method, route) for route in self.routes for method in methods]
        if self._is_compiled:  # all that is compiled is quicker than any that is not
            attempts.sort(key=lambda pair: pair[0] is not _in_floats)
        for method, route in attempts[first is not None :]:
            attempt(method, route)
        precise = cache(lambda *point: self._in_mpmath([*tables, *point]))
        for i in np.flatnonzero(left):
            values[i] = precise(*(float(column[i]) for column in columns))
        return np.where(abs(values) < 1e-305, 0.0, values)  # all that is left of a cancelled zero

    def _in_mpmath(self, point: list[Any]) -> float:
        places = enumerate(self.arguments, len(point) - len(self.arguments))
        real = [(a.singled_out, i) for i, a in places if not a.whole and not a.history]
        movable = [i for _, i in sorted(real)]
        if self.by is None:
            return float(_precisely(self.nets, point, movable))
        with suppress(ArithmeticError):  # the derivative's own formula is quicker than differences
            if self.routes and (slope := _as_written(self.routes[0].scalar, point)) is not None:
                return slope
        return float(_slope(self.nets, point, movable, self.by + len(point) - len(self.arguments)))


def _column(array: Any, shape: tuple[int, ...], full: bool) -> Any:
    """An argument at each point. Unless it must be `full` floats, a constant is one number."""
    if array.size == 1 and not full:
        return array.flat[0]
    column = (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()
    return _read_only(column.astype(float, copy=False)) if full else column


def _read_only(column: Any) -> Any:
    """Compiled code always gets this kind of array, so that it is compiled once."""
    view = column.view()
    view.flags.writeable = False
    return view


def _blocks(arrays: list[Any], share: range, full: bool) -> Iterator[tuple[slice, list[Any]]]:
    """The same for large arrays that have been broadcast, a block at a time."""
    varying = [i for i, array in enumerate(arrays) if any(array.strides) or full] or [0]
    columns, done = [array.flat[0] for array in arrays], share.start
    access: Any = ["readonly", "contig", "aligned"]
    blocks: Any = np.nditer(
        [arrays[i] for i in varying],
        ["external_loop", "buffered", "ranged"],
        [access] * len(varying),
        [float if full else arrays[i].dtype for i in varying],
        order="C",
        casting="same_kind",
        buffersize=_BLOCK,
    )
    blocks.iterrange = (share.start, share.stop)
    for block in blocks:
        for i, column in zip(varying, block if len(varying) > 1 else [block]):
            columns[i] = column
        yield slice(done, done := done + len(columns[varying[0]])), columns


def _in_floats(route: _Route, tables: Any, columns: Any, count: int) -> tuple[Any, Any]:
    if route.loop and count > 1:
        values, doubtful = np.empty(count), np.empty(count, bool)
        route.loop(values, doubtful, *tables, *map(_read_only, columns))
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
    if count > 8:
        value, error = _extended(route.array)(*tables, *wide)
    else:
        kernel = _extended(route.scalar)
        value, error = np.array([kernel(*tables, *(x[i] for x in wide)) for i in range(count)]).T
    return value, _doubtful(value, error, np.finfo(np.longdouble).eps * 2.0**52)
