"""The figures that a file declares."""

from typing import Literal

import sympy as sp

from derive import limits
from derive.algebra.space import Range
from derive.emit.document.blocks import Figure, Text, label, sentence, series
from derive.emit.document.columns import extent
from derive.emit.document.figures.charts import (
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
from derive.emit.document.figures.drawing import drawn
from derive.emit.document.grids import (
    Values,
    asked,
    equations,
    fixed,
    parameter,
    running,
    values_sentence,
)
from derive.emit.document.typesetter import Typesetter
from derive.errors import InputError
from derive.language import source
from derive.language.builtins import named
from derive.language.schema import Entries
from derive.solve.result import Result
from derive.verify.workbook import Workbook

_LONGEST_LABEL = 10  # ems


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
    if result.derivation.scope is not pen.scope:
        pen = Typesetter(result.derivation.scope, pen.room)
    shown = [pen.math(named(query.name, {}) if query.symbol else query.question)]
    return (
        [query.name.replace("_", " ")] if query.name and extent(shown) > _LONGEST_LABEL else shown
    )


def _map(
    workbook: Workbook,
    written: _Declared,
    at: Values,
    over: dict[sp.Symbol, Range],
    pen: Typesetter,
) -> Map:
    result = asked(workbook, written.map, written.under)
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
    results = [asked(workbook, entry.y, entry.under or written.under) for entry in entries]
    across = asked(workbook, written.x, written.under) if written.x else None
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
    x_title = _title(across, pen) if across else [pen.math(symbol)]
    y_title = left[0] if all(title == left[0] for title in left) else []
    return Curves(
        curves,
        [written.x_label] if written.x_label else x_title,
        [written.y_label] if written.y_label else y_title,
        right[0] if len(right) == 1 else [],
        written.y_range,
        known.integer and len(steps) <= 40,
    )
