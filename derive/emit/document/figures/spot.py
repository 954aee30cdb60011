"""The figure that `derive ask --plot` draws on the spot, with Matplotlib."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import sympy as sp

from derive.algebra.space import Range
from derive.emit.document.figures.charts import (
    CURVE_STEPS,
    grid,
    sampled,
    sampled_map,
)
from derive.emit.document.grids import Values, fixed, parameter, running
from derive.errors import InputError, require
from derive.language.printer import range_text, to_text
from derive.solve.result import Result
from derive.writing import replacing

_FORMATS = (".png", ".pdf", ".svg")
_SPAN = 24  # how far `plot` follows a domain that has no end


def plot(result: Result, over: Mapping[str, str], at: Mapping[str, str], path: Path) -> None:
    """Draw a result over one symbol, or as a map over two: by default, those `at` leaves free."""
    scope = result.derivation.scope
    values = fixed(at, result.derivation)
    domains = {parameter(name, scope): running(d, values, scope) for name, d in over.items()}
    free = [symbol for symbol in result.arguments if symbol not in values]
    domains = domains or {symbol: _whole_domain(symbol, result, values) for symbol in free}
    if len(domains) not in (1, 2):
        raise InputError(
            f"a plot needs one or two free symbols, not {len(domains)}; see --at and --over"
        )
    title = result.query.name or to_text(result.query.question)
    (first, known), *second = domains.items()
    with plotting(path) as axes:
        if second:
            chart = sampled_map(result, values, domains, [(), (), ()])
            axes.figure.colorbar(axes.pcolormesh(chart.xs, chart.ys, chart.values), label=title)
        else:
            steps = grid(known, CURVE_STEPS)
            ys = sampled(result, values, {first: steps})
            axes.plot(list(map(float, steps)), ys, marker="." if known.integer else "")
        axes.set(xlabel=first.name, ylabel=second[0][0].name if second else title)


@contextmanager
def plotting(path: Path) -> Iterator[Any]:
    """Matplotlib's axes, which are saved at the path when the block ends."""
    require("matplotlib", "plot")
    from matplotlib.figure import Figure as Canvas

    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"a plot's name must end in {', '.join(_FORMATS)}", str(path))
    canvas = Canvas(figsize=(6, 4), layout="constrained")
    yield canvas.subplots()
    with replacing(path) as draft:
        canvas.savefig(draft, format=path.suffix[1:].lower(), dpi=160)


def _whole_domain(symbol: sp.Symbol, result: Result, values: Values) -> Range:
    known = result.derivation.space.ranges.get(symbol)
    if known is None:
        raise InputError(f"{symbol} needs its history, as in --at '{symbol}=[1, 0, 1]'")
    low = sp.Integer(-_SPAN // 2) if known.low.is_infinite else known.low
    high = low + _SPAN if known.high.is_infinite else known.high
    return running(range_text(replace(known, low=low, high=high)), values, result.derivation.scope)
