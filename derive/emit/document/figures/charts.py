"""A chart's numbers, computed by the generated functions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite, nan
from typing import Literal

import numpy as np
import sympy as sp

from derive.algebra.space import Range
from derive.emit.document.blocks import Point, Text
from derive.emit.document.grids import Values, resolved
from derive.emit.python import function
from derive.errors import InputError
from derive.language.names import python_name
from derive.solve.result import Result

Style = Literal["solid", "dashed", "dotted", "dashdot", "bars"]
STYLES: tuple[Style, ...] = ("solid", "dashed", "dotted", "dashdot")
CURVE_STEPS, MAP_STEPS = 120, 48


@dataclass(frozen=True)
class Curve:
    points: Sequence[Point]  # a coordinate is not finite where there is no value
    label: Text
    style: Style
    right: bool = False  # it is read on the right-hand axis


@dataclass(frozen=True)
class Curves:
    curves: Sequence[Curve]
    x_label: Text
    y_label: Text
    right_label: Text = ()
    y_range: Point | None = None
    discrete: bool = False  # the points are marked, since nothing lies between them


@dataclass(frozen=True)
class Map:
    xs: Sequence[float]
    ys: Sequence[float]
    values: Sequence[Sequence[float]]  # a row for each y
    x_label: Text
    y_label: Text
    label: Text


def grid(known: Range, steps: int) -> list[sp.Rational]:
    """Evenly spaced values of a domain. An open end is approached closely."""
    if known.low >= known.high:
        raise InputError("a figure needs a domain with more than one point")
    if known.integer:
        stride = 1 + (known.high - known.low - 1) // steps
        return list(map(sp.Integer, sorted({*range(known.low, known.high, stride), known.high})))
    step = (known.high - known.low) / steps
    inner = [known.low + k * step for k in range(1, steps)]
    return [
        known.low + step / 4 * int(known.low_open),
        *inner,
        known.high - step / 4 * int(known.high_open),
    ]


def sampled(
    result: Result, at: Values, running: Mapping[sp.Symbol, Sequence[sp.Rational]]
) -> list[float]:
    """The result at each point, or NaN outside its domain. The running lists are equally long."""
    count = len(next(iter(running.values())))
    at = resolved({symbol: value for symbol, value in at.items() if symbol not in running})
    columns, histories = {}, {}
    for symbol in result.arguments:
        value, name = at.get(symbol, symbol), python_name(symbol.name)
        if isinstance(value, sp.Tuple):
            histories[name] = np.array(list(map(float, value)))
            continue
        if free := value.free_symbols - running.keys():
            raise InputError(f"{min(map(str, free))} needs a value in `at`, or a domain in `over`")
        points = (dict(zip(running, point)) for point in zip(*running.values()))
        columns[name] = np.array([float(value.xreplace(point)) for point in points])
    compute = function(result)
    try:
        values = np.broadcast_to(compute(**columns, **histories), count).tolist()
    except ValueError as refusal:
        values = [nan] * count
        for i in range(count):
            with suppress(ValueError):
                values[i] = compute(**{name: c[i] for name, c in columns.items()}, **histories)
        if np.isnan(values).all():
            raise InputError(str(refusal)) from None
    return _rounded(values)


def _rounded(values: list[float]) -> list[float]:
    """To eight digits of a large value of the set, so that a library's last bits are lost, and
    with them the sign of what is zero but for rounding."""
    sizes = sorted(abs(value) for value in values if isfinite(value)) or [0.0]
    places = 8 - Decimal(f"{sizes[3 * len(sizes) // 4] or 1:.6g}").adjusted()
    return [round(float(f"{value:.8g}"), places) + 0.0 for value in values]


def sampled_map(
    result: Result, at: Values, over: Mapping[sp.Symbol, Range], labels: Sequence[Text]
) -> Map:
    xs, ys = (grid(known, MAP_STEPS) for known in over.values())
    flat = sampled(result, at, dict(zip(over, (xs * len(ys), [y for y in ys for _ in xs]))))
    rows = [flat[start : start + len(xs)] for start in range(0, len(flat), len(xs))]
    return Map(list(map(float, xs)), list(map(float, ys)), rows, *labels)
