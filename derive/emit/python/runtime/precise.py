"""The net under every formula: the same kernel in as many digits as it needs."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from derive.emit.python.runtime.arithmetic import _gammas

_ELEMENTARY = ("exp", "expm1", "log", "log1p", "sqrt", "floor")
_Kernel = Callable[..., Any]
_FAILURES = (ArithmeticError, ValueError, TypeError)  # the last: a complex number was compared
_THREAD = threading.local()
_MOST_BITS = 200_000
_TIE_BITS = 3322  # two sides that agree to 1,000 digits are taken to be equal
_TIE = 0.0  # 2^-_TIE_BITS, once there is a type that holds it
_UNSETTLED = -2.0  # in place of an error: a comparison or a floor needs more bits
# Compiled code keeps its tables in arrays of floats, which would lose the further digits.
_LISTS = {"_ring": lambda first, size: [first] * size}


def _rebound(kernel: Any, names: dict[str, Any]) -> _Kernel:
    """The same code, with other meanings for some global names."""
    kernel = getattr(kernel, "py_func", kernel)
    return FunctionType(kernel.__code__, kernel.__globals__ | _LISTS | names)


def _patience(scale: float) -> dict[str, float]:
    return {"_PATIENCE": scale, "_COMPILED_PATIENCE": scale}


def _patient(kernel: _Kernel) -> _Kernel:
    return _rebound(kernel, _patience(math.inf))


@cache
def _extended(kernel: _Kernel) -> _Kernel:
    """A kernel in the processor's longest floats."""
    one, known = np.longdouble(1), np.finfo(np.longdouble)
    numbers = {"_ONE": one, "_ZERO": 0 * one, "_PI": 4 * np.arctan(one), "_MOST_TERMS": 1e5}
    names = {prefix + name: getattr(np, name) for name in _ELEMENTARY for prefix in ("", "_")}
    names |= dict.fromkeys(["gamma", "_whole_gamma"], _gammas)
    names |= dict.fromkeys(["erf", "erfc", "lgamma"], lambda x: x * np.nan)
    numbers |= {"_UNIT": known.eps / 2, "_TINY": known.tiny * 1e5, **_patience(0.1)}
    return _rebound(kernel, names | numbers)


def _adapted(adapter: _Kernel) -> _Kernel:
    """A routine whose inputs `adapter` works out: in floats, and if need be in extended floats."""

    def routine(unit: Any, *args: float) -> tuple[Any, Any]:
        (rough, lost), eps = adapter(*args), np.finfo(np.longdouble).eps
        if unit > 1e-17:
            return rough, lost + 100 * unit * abs(rough)
        value, lost_now = _extended(adapter)(*map(np.longdouble, args))
        if np.isnan(value):  # some functions exist only for floats
            return rough, lost + 1e-15 * abs(rough)
        # The two differ by the rougher one's error, which tells the finer one's.
        return value, lost_now + eps * (2.0**52 * abs(value - rough) + 20 * abs(value))

    return routine


def _context() -> Any:
    """This thread's own mpmath, so that nobody else's precision changes."""
    if not hasattr(_THREAD, "mp"):
        import mpmath

        _THREAD.mp = mpmath.MPContext()
    return _THREAD.mp


def _typed(x: Any) -> Any:
    """The decimal that a float prints as, if that is short enough to have been meant."""
    text = f"{float(x):.15g}"
    return _context().mpf(text) if float(text) == x else x


def _of_zero(exponential: _Kernel, value: Any, x: Any) -> Any:
    """A huge exponent comes from the finite stand-in for log 0, and so means a power of 0."""
    if x > 1e190:
        raise ZeroDivisionError
    return value if x < -1e190 else exponential(x)


def _fine_routine(spent: list[Any], function: _Kernel, unit: Any, *args: Any) -> tuple[Any, Any]:
    """A routine in mpmath. Its size is added to `spent` if it has no more digits to give."""
    mp = _context()
    value, error = map(mp.convert, function(unit, *map(float, args)))
    if error > mp.sqrt(unit) * max(abs(value), 1):
        spent.append(abs(value))
    return value, error / unit


def _at_best(value: Any, error: Any, size: Any) -> Any:
    """A value that cannot be refined, because routines of this size cannot."""
    if error <= 9e-13 * abs(value):
        return value
    if abs(value) <= error <= 1e-14 * size:
        return 0 * value
    raise ArithmeticError(
        f"the value is {float(value):.6g} +/- {float(error):.1g}: the means in it have no formula,"
        " and cannot be computed finely enough to give 12 digits at these values"
    )


def _in_mpmath(kernel: _Kernel, bits: int, spent: list[Any]) -> _Kernel:
    mp = _context()
    mp.prec = bits
    shared = (*_ELEMENTARY, "erf", "erfc", "gamma")
    names = {name: getattr(mp, name) for name in shared}
    names |= {
        "exp": lambda x: _of_zero(mp.exp, mp.zero, x),
        "expm1": lambda x: _of_zero(mp.expm1, -mp.one, x),
    }
    names |= {f"_{name}": function for name, function in names.items()}
    names |= {"lgamma": mp.loggamma, "_whole_gamma": mp.gamma, "_digamma": mp.digamma}
    names |= {"_PI": +mp.pi, "_MOST_TERMS": 1e5, "_routine": partial(_fine_routine, spent)}
    numbers = {"_ONE": mp.one, "_ZERO": mp.zero, "_UNIT": mp.ldexp(1, -bits), **_patience(math.inf)}
    numbers |= {"_TINY": mp.ldexp(1, -4 * _MOST_BITS), "_TIE": mp.ldexp(1, -_TIE_BITS)}
    return _rebound(kernel, names | numbers)


def _refined(kernels: Sequence[_Kernel], point: Sequence[Any], bits: int, good: int = 56) -> Any:
    """The value to `good` bits, or None where the formula has none as it is written."""
    mp, converges = _context(), True
    for kernel in kernels:
        while True:
            spent: list[Any] = []
            try:
                value, error = _in_mpmath(kernel, bits, spent)(*point)
                value, error = mp.mpf(value), mp.mpf(error)
            except _FAILURES:
                break
            if error == _UNSETTLED:
                if spent or (bits := max(2 * bits, _TIE_BITS + 100)) > _MOST_BITS:
                    raise ArithmeticError("a comparison or a floor is too close to call")
                continue
            if error < 0 or mp.isinf(value):
                return value
            if not mp.isfinite(value + error):
                converges &= mp.isnan(value)
                break
            needed = mp.mag(error) + good - max(mp.mag(value), -1030)
            if needed <= bits:
                return value
            if spent:
                return _at_best(value, mp.ldexp(error, -bits), max(spent))
            bits = int(needed + 16 if not value else max(needed + 16, 2 * bits))
            if bits > _MOST_BITS:
                raise ArithmeticError(f"the value needs more than {_MOST_BITS} bits")
    if not converges:
        raise ArithmeticError("a series or an integral converges too slowly at these values")
    return None


def _as_written(kernel: _Kernel, point: Sequence[Any]) -> float | None:
    """The kernel's value, if it has a finite one without a limit being taken."""
    mp = _context()
    value = _refined([kernel], [mp.mpf(x) if isinstance(x, float) else x for x in point], 128)
    return float(value) if value is not None and mp.isfinite(value) else None


def _directions(movable: Sequence[int]) -> Iterator[dict[int, float]]:
    """Each real argument alone, and then all of them, at rates that break ties."""
    for position in movable:
        yield from ({position: -1.0}, {position: 1.0})
    if len(movable) > 1:
        for signs in np.ndindex(*[2] * min(len(movable), 6)):
            yield {i: (2 * signs[k % 6] - 1) * math.sqrt(k + 1) for k, i in enumerate(movable)}


def _precisely(
    kernels: Sequence[_Kernel], point: Sequence[Any], movable: Sequence[int], good: int = 56
) -> Any:
    """The value at a point, or its limit from inside the domain. NaN if there is neither."""
    mp = _context()
    point = [mp.mpf(x) if isinstance(x, float) else x for x in point]
    if (value := _refined(kernels, point, good + 72, good)) is not None:
        return value

    def nearby(direction: dict[int, float], closeness: int) -> Any:
        mp.prec, moved = 2 * closeness + 128, list(point)
        for i, rate in direction.items():
            moved[i] += mp.ldexp(rate * (abs(moved[i]) or 1), -closeness)
        return _refined(kernels, moved, mp.prec, good)

    for direction in _directions(movable):
        for closeness in (good + 24, 1200):
            if (far := nearby(direction, closeness)) is None:
                break
            if (near := nearby(direction, 2 * closeness)) is None:
                break
            if near == far or abs(near - far) <= mp.ldexp(abs(near), 4 - good):
                return near
        else:
            return near * mp.inf if abs(near) > abs(far) else mp.zero
    value = _refined(kernels, point, _TIE_BITS, good)  # a divisor may have cancelled to nothing
    return mp.nan if value is None else value


def _slope(
    kernels: Sequence[_Kernel], point: Sequence[Any], movable: Sequence[int], by: int
) -> Any:
    """A partial derivative, from two points just inside the domain."""
    mp, previous = _context(), None
    for closeness in (90, 180, 1200, 2400):
        for side in (-1, 1):
            mp.prec = closeness + 128
            step = mp.ldexp(side * (abs(point[by]) or 1), -closeness)
            moved = [[*point[:by], point[by] + k * step, *point[by + 1 :]] for k in (1, 2)]
            others = [i for i in movable if i != by]
            near, far = (_precisely(kernels, each, others, closeness + 100) for each in moved)
            if mp.isfinite(slope := (far - near) / step):
                break
        else:
            return mp.nan
        resolved = mp.ldexp(abs(near), -closeness - 40) <= abs(far - near)
        if resolved and previous is not None and abs(slope - previous) <= 1e-15 * abs(slope):
            return slope
        grows, previous = previous is not None and abs(slope) > abs(previous) > 1, slope
    return slope * mp.inf if grows else slope


def _converges(terms: list[Any], most: int) -> bool:
    """Whether the ratio of terms tends to less than 1 in size, or else passes Raabe's test.

    Levin's transformation cannot tell: it gives a divergent series its analytic continuation.
    """
    ratios = {k: abs(terms[k + 1] / terms[k]) for k in range(most // 2, most, most // 32)}

    def limit(values: dict[int, Any]) -> tuple[Any, Any]:
        """Bounds on it, from two polynomials in 1/k."""
        fine, rough = (
            sum(
                math.prod((k / _context().mpf(k - j) for j in ks if j != k), start=values[k])
                for k in ks
            )
            for ks in (list(values), list(values)[2:])
        )
        doubt = 10 * abs(fine - rough) + 1e-18
        return fine - doubt, fine + doubt

    low, high = limit(ratios)
    if high < 1 or low > 1:
        return bool(high < 1)
    alternates = terms[most] * terms[most - 1] < 0
    return bool(limit({k: k * (1 - ratio) for k, ratio in ratios.items()})[0] > 1 - alternates)


def _extrapolated(terms: list[Any], most: int, total: Any, error: Any, unit: Any) -> Any:
    """Levin's transformation, if the series was cut off and two stretches of it agree."""
    if len(terms) <= most:
        return total, error
    if not all(terms[most // 2 :]) or not _converges(terms, most):
        return total, math.nan

    def levin(first: int, order: int = 24) -> tuple[Any, Any]:
        so_far, above, below, size = sum(terms[:first]), 0, 0, 0
        for j, k in enumerate(range(first, first + order + 1)):
            so_far += terms[k]
            weight = (-1) ** j * math.comb(order, j) * k ** (order - 2) / terms[k]
            above, below, size = above + weight * so_far, below + weight, size + abs(weight)
        return above / below, (error + most * abs(above / below)) * size / abs(below)

    (early, doubt), (late, rounding) = levin(most // 2), levin(most - 30)
    agreed = abs(early - late) <= 1e-25 * abs(late) + unit * (doubt + rounding)
    return late, rounding if agreed else math.nan
