"""For numba: compilation, threads, and elementary functions that let loops use vector registers."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numba.extending import overload  # noqa: F401

from derive.emit.python.runtime.driver import _FLOOR, _LIMIT

_objmode = numba.objmode
_LANES = 128  # points that go through a loop side by side
_ROW = 136  # the distance between rows of them; the gap avoids conflicts in the cache
_SHARE = 50_000  # the fewest points that are worth a thread
_LN2_HIGH = 0.6931471803691238  # its product with an exponent is exact
_LN2_LOW = 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_LOG_SERIES = tuple(2 / k for k in range(3, 23, 2))
_GAMMAS = np.array([math.nan, *(float(math.factorial(k)) for k in range(171)), math.inf])


def _compiled(function: Any, inline: bool = False) -> Any:
    """Fused multiply-add is allowed, and reordering is not."""
    # The cache holds the module's name, so a copy imported under another name needs its own.
    function.__qualname__ = f"{__name__}.{function.__name__}"
    on_disk = getattr(sys.modules.get(__name__), "__dict__", None) is globals()
    return numba.njit(
        function,
        cache=on_disk and not function.__code__.co_filename.startswith("<"),
        nogil=True,
        error_model="numpy",
        fastmath={"contract"},
        forceinline=inline,
    )


def _inlined(function: Any) -> Any:
    return _compiled(function, inline=True)


def _unbound(function: Any) -> Any:
    """numba then uses the function's own globals, even if its module cannot be imported."""
    function.__module__ = None
    return function


def _threaded(run: Callable[[range], None], points: range) -> None:
    threads = min(numba.get_num_threads(), len(points) // _SHARE) if len(points) > _SHARE else 1
    if threads == 1:
        run(points)
        return
    size = -(-len(points) // (2 * threads))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, (points[i : i + size] for i in range(0, len(points), size))))


@_inlined
def _floor(x: float) -> float:
    return np.floor(x)


@_inlined
def _reduced(x: float) -> tuple[float, float, float]:
    """x is n log 2 + r. Gives expm1(r), and two powers of two whose product is 2^n."""
    x = -1400.0 if x < -1400.0 else 1400.0 if x > 1400.0 else x
    shifted = x * 1.4426950408889634 + 6755399441055744.0  # n lands in the lowest bits
    n = shifted - 6755399441055744.0
    r = (x - n * _LN2_HIGH) - n * _LN2_LOW
    c, r2 = _EXP_SERIES, r * r
    r4 = r2 * r2
    low = (c[0] + c[1] * r) + (c[2] + c[3] * r) * r2
    middle = (c[4] + c[5] * r) + (c[6] + c[7] * r) * r2
    high = (c[8] + c[9] * r) + (c[10] + c[11] * r) * r2
    power = np.float64(shifted).view(np.int64) - 0x4338000000000000
    first = np.int64(((power >> 1) + 1023) << 52).view(np.float64)
    second = np.int64((power - (power >> 1) + 1023) << 52).view(np.float64)
    return r + r2 * (low + (middle + high * r4) * r4), first, second


@_inlined
def _exp(x: float) -> float:
    less, first, second = _reduced(x)
    return (first + first * less) * second


@_inlined
def _expm1(x: float) -> float:
    less, first, second = _reduced(x)
    scale = first * second
    return scale * less + (scale - 1.0) if x < 700.0 else (first + first * less) * second


@_inlined
def _log(x: float) -> float:
    """x is 2^n (1 + f), and log(1 + f) is a series in s = f/(2 + f)."""
    subnormal = x < 1e-300
    bits = np.float64(x * 2.0**100 if subnormal else x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52
    f = np.int64(bits - (power << 52)).view(np.float64) - 1.0
    n = np.float64(np.int32(power)) - (100.0 if subnormal else 0.0)
    s = f / (2.0 + f)
    c, z = _LOG_SERIES, s * s
    z2 = z * z
    z4 = z2 * z2
    low = (c[0] + c[1] * z) + (c[2] + c[3] * z) * z2
    middle = (c[4] + c[5] * z) + (c[6] + c[7] * z) * z2
    series = z * (low + (middle + (c[8] + c[9] * z) * z4) * z4)
    value = n * _LN2_HIGH + (f - (s * (f - series) - n * _LN2_LOW))
    return value if 0.0 < x < math.inf else -math.inf if x == 0.0 else x if x > 0.0 else math.nan


@_inlined
def _log1p(x: float) -> float:
    y = 1.0 + x
    return _log(y) + ((x - (y - 1.0)) / y if 0.0 < y < math.inf else 0.0)


@_inlined
def _whole_gamma(x: float) -> float:
    return _GAMMAS[np.uint32(min(x, 172.0) if x > 0.0 else 0.0)]


@_inlined
def _ring(first: float, size: int) -> Any:
    table = np.empty(size)
    table[0] = first
    return table


@_inlined
def _is_doubtful(value: float, error: float) -> bool:
    return not (error - _LIMIT * abs(value) <= _FLOOR or error < 0.0)


@_inlined
def _count(work: Any, row: int, width: int) -> int:
    count = 0
    for i in range(width):
        count += work[row + i] != 0.0
    return count


@_compiled
def _gathered(work: Any, row: int, width: int) -> int:
    """Move the points that the row marks to the first columns, once idle lanes have cost as much.

    The gap after the first row counts the steps that idle lanes have taken.
    """
    count = _count(work, row, width)
    needed = (count + 7) // 8 * 8
    work[_LANES] += width - needed
    moves = needed * (width - needed) / width * (work.size // _ROW)
    if count and (needed >= width or 2 * work[_LANES] < moves):
        return width
    work[_LANES], last = 0.0, width - 1
    for i in range(needed):
        while last >= needed and work[row + last] == 0.0:
            last -= 1
        if last >= needed and work[row + i] == 0.0:
            for j in range(0, work.size, _ROW):
                work[j + i], work[j + last] = work[j + last], work[j + i]
    return needed


@_compiled
def _deliver(work: Any, width: int, values: Any, doubts: Any) -> None:
    """The first rows hold each point's place, value and error."""
    for i in range(width):
        place, value = int(work[i]), work[_ROW + i]
        values[place], doubts[place] = value, _is_doubtful(value, work[2 * _ROW + i])
