"""Intervals that contain the values of a program, up to rounding."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Protocol

Interval = tuple[float, float]
ANYTHING = (-math.inf, math.inf)
_TOTAL = {"add", "sub", "mul", "neg", "abs", "min", "max", "select", "and", "or", "not"}
_TOTAL |= {"exp", "expm1", "lt", "le", "gt", "ge", "eq", "ne"}


class Bounded(Protocol):
    low: float
    high: float


def hull(values: Sequence[Bounded]) -> Interval:
    return min(value.low for value in values), max(value.high for value in values)


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _reciprocal(x: Bounded) -> Interval:
    if x.low < 0 < x.high:
        return ANYTHING
    return 1 / x.high if x.high else -math.inf, 1 / x.low if x.low else math.inf


def _log(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf


def _log1p(x: float) -> float:
    return math.log1p(x) if x > -1 else -math.inf


_INCREASING: dict[str, Callable[[float], float]] = {
    "exp": lambda x: math.exp(x) if x < 700 else math.inf,
    "expm1": lambda x: math.expm1(x) if x < 700 else math.inf,
    "log": _log,
    "log0": _log,
    "log1p": _log1p,
    "log1p0": _log1p,
    "sqrt": lambda x: math.sqrt(max(x, 0.0)),
    "floor": lambda x: float(math.floor(x)) if math.isfinite(x) else x,
    "erf": math.erf,
}


def of(op: str, args: Sequence[Bounded]) -> Interval:
    low, high = _of(op, args)
    return (low, high) if low <= high else ANYTHING  # inf - inf


def _of(op: str, args: Sequence[Bounded]) -> Interval:
    a, b = args[0], args[-1]
    match op:
        case "add":
            return a.low + b.low, a.high + b.high
        case "sub":
            return a.low - b.high, a.high - b.low
        case "mul":
            low, high = _product((a.low, a.high), (b.low, b.high))
            return max(low, 0.0) if a is b else low, high
        case "div":
            return _product((a.low, a.high), _reciprocal(b))
        case "neg":
            return -a.high, -a.low
        case "abs":
            return 0.0, max(-a.low, a.high)
        case "min" | "max":
            pick = min if op == "min" else max
            return pick(a.low, b.low), pick(a.high, b.high)
        case "select":
            return hull(args[1:])
        case "gamma" if a.low > 0:
            return 0.8, math.inf
        case "erfc":
            return 0.0, 2.0
    function = _INCREASING.get(op)
    return (function(a.low), function(a.high)) if function else ANYTHING


def is_safe(op: str, args: Sequence[Bounded]) -> bool:
    """Whether it has a value for all arguments in these intervals."""
    x = args[-1]
    match op:
        case "div":
            return x.low > 0 or x.high < 0
        case "log0" | "sqrt":
            return x.low >= 0
        case "log":
            return x.low > 0
        case "log1p" | "log1p0":
            return x.low > -1 or op == "log1p0"
    return op in _TOTAL
