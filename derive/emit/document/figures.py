"""The figures that a file declares, and the one that `derive ask --plot` draws on the spot."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import sympy as sp

from derive import limits
from derive.algebra.space import Range
from derive.emit.document.blocks import Figure, Text, label, sentence, series
from derive.emit.document.charts import (
    CURVE_STEPS,
    STYLES,
    Curve,
    Curves,
    Map,
    Style,
    grid,
    sampled,
    sampled_map,
)
from derive.emit.document.drawing import drawn
from derive.emit.document.grids import Values, fixed, parameter, running
from derive.emit.document.tables import equations, values_sentence
from derive.emit.document.typesetter import Typesetter
from derive.errors import InputError
from derive.language import source
from derive.language.builtins import named
from derive.language.printer import range_text, to_text
from derive.language.schema import Entries
from derive.solve.result import Result
from derive.verify.workbook import Workbook

_FORMATS = (".png", ".pdf", ".svg")
_SPAN = 24  # how far `plot` follows a domain that has no end


class _Curve(source.Table):
    y: str
    label: str = ""
    at: Entries = {}
    under: str = ""
    style: Style | None = None
    axis: Literal["left", "right"] = "left"


class _Declared(source.Table):
    over: dict[str, str]
    caption: str = ""
    at: Entries = {}
    under: str = ""
    curves: list[str | _Curve] = []
    map: str = ""
    x: str = ""
    x_label: str = ""
    y_label: str = ""
    y_range: tuple[float, float] | None = None


def declared_figure(workbook: Workbook, name: str, stem: str, pen: Typesetter) -> Figure:
    file = workbook.derivation
    written = file.source.convert(file.table.figures[name], _Declared, "figures", name)
    with file.source.at("figures", name):
        if (len(written.over), bool(written.curves)) != ((2, False) if written.map else (1, True)):
            raise InputError("a figure has `curves` over one symbol, or a `map` over two")
        if written.y_range and not -1e300 < written.y_range[0] < written.y_range[1] < 1e300:
            raise InputError("`y_range` is a lower and a higher number")
        at = fixed(written.at, file)
        over = {
            parameter(s, file.scope): running(d, at, file.scope) for s, d in written.over.items()
        }
        chart = (_map if written.map else _curves)(workbook, written, at, over, pen)
        caption = [sentence(written.caption or name.replace("_", " ")), *values_sentence(at, pen)]
        return Figure(drawn(chart, 10 * pen.room), caption, label("fig", stem, name))


def _title(result: Result, pen: Typesetter) -> Text:
    query = result.query
    return [pen.math(named(query.name, {}) if query.symbol else query.question)]


def _map(
    workbook: Workbook,
    written: _Declared,
    at: Values,
    over: dict[sp.Symbol, Range],
    pen: Typesetter,
) -> Map:
    result = workbook.ask(written.map, written.under)
    axes = [[own or pen.math(s)] for own, s in zip((written.x_label, written.y_label), over)]
    with limits.time_limit(workbook.seconds):
        return sampled_map(result, at, over, [*axes, _title(result, pen)])


def _curves(
    workbook: Workbook,
    written: _Declared,
    at: Values,
    over: dict[sp.Symbol, Range],
    pen: Typesetter,
) -> Curves:
    ((symbol, known),) = over.items()
    steps = grid(known, CURVE_STEPS)
    entries = [_Curve(entry) if isinstance(entry, str) else entry for entry in written.curves]
    results = [workbook.ask(entry.y, entry.under or written.under) for entry in entries]
    across = workbook.ask(written.x, written.under) if written.x else None
    titles = [_title(result, pen) for result in results]
    alike = all(title == titles[0] for title in titles)
    curves = []
    for position, (entry, result) in enumerate(zip(entries, results)):
        own = fixed(entry.at, workbook.derivation)
        with limits.time_limit(workbook.seconds):
            xs = sampled(across, at | own, {symbol: steps}) if across else list(map(float, steps))
            ys = sampled(result, at | own, {symbol: steps})
        under = [[entry.under.replace("_", " ")]] if entry.under else []
        parts = [*([] if alike else [titles[position]]), *equations(own, pen), *under]
        legend = [entry.label] if entry.label else series(parts, ", ")
        style = entry.style or STYLES[position % len(STYLES)]
        curves.append(Curve(list(zip(xs, ys)), legend, style, entry.axis == "right"))
    left, right = ([t for t, c in zip(titles, curves) if c.right is side] for side in (False, True))
    if not left:
        raise InputError("at least one curve must use the left axis")
    return Curves(
        curves,
        [written.x_label]
        if written.x_label
        else _title(across, pen)
        if across
        else [pen.math(symbol)],
        [written.y_label]
        if written.y_label
        else left[0]
        if left.count(left[0]) == len(left)
        else [],
        right[0] if len(right) == 1 else [],
        written.y_range,
        known.integer and len(steps) <= 40,
    )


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
    from matplotlib.figure import Figure as Canvas  # slow to import, and a build does without it

    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"a plot's name must end in {', '.join(_FORMATS)}", str(path))
    canvas = Canvas(figsize=(6, 4), layout="constrained")
    yield canvas.subplots()
    try:
        canvas.savefig(path, dpi=160)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(path)) from None


def _whole_domain(symbol: sp.Symbol, result: Result, values: Values) -> Range:
    known = result.derivation.space.ranges.get(symbol)
    if known is None:
        raise InputError(f"{symbol} needs its history, as in --at '{symbol}=[1, 0, 1]'")
    low = sp.Integer(-_SPAN // 2) if known.low.is_infinite else known.low
    high = low + _SPAN if known.high.is_infinite else known.high
    return running(range_text(replace(known, low=low, high=high)), values, result.derivation.scope)
