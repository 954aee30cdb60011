"""Fitting a table to the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from derive.emit.document.blocks import Code, Math, Span, Table, Text
from derive.emit.document.lines import narrowest
from derive.emit.document.measure import text_width, width

_TABLE_LINES = 36  # on one page
_GUTTER = 1.2


def fitted(room: float, table: Table) -> Iterator[Table]:
    """The table with its widest columns wrapped, in parts that each fit on a page."""
    columns = list(zip(table.header, *table.rows))
    natural = [max(map(extent, column)) for column in columns]
    least = [max(map(_least_extent, column)) for column in columns]
    room = room / 0.92 - _GUTTER * (len(columns) - 1)  # tables are in smaller type
    cap = max(natural)
    while cap > 6 and sum(min(n, max(cap, l)) for n, l in zip(natural, least)) > room:
        cap -= 0.25
    widths = [None if n <= max(cap, l) else round(max(cap, l), 1) for n, l in zip(natural, least)]
    pages: list[list[Sequence[Text]]] = [[]]
    used = 0
    for row in table.rows:
        height = max(ceil(1.2 * extent(c) / w) if w else 1 for c, w in zip(row, widths))
        if pages[-1] and used + height > _TABLE_LINES:
            pages, used = [*pages, []], 0
        pages[-1].append(row)
        used += height
    for position, rows in enumerate(pages):
        part = replace(table, rows=rows, widths=widths)
        yield replace(part, caption=(), label="") if position else part


def extent(text: Text) -> float:
    """The width of a text on one line."""
    return sum(map(_span_extent, text))


def _span_extent(span: Span) -> float:
    if isinstance(span, Math):
        return width(span.latex, False)
    if isinstance(span, Code):
        return 0.53 * len(span.text)
    return text_width(span if isinstance(span, str) else "(000)")


def _least_extent(text: Text) -> float:
    words = [word for span in text if isinstance(span, str) for word in span.split()]
    formulas = [narrowest(span.latex) for span in text if isinstance(span, Math)]
    return max([0.0, *formulas, *(text_width(word[:18]) + 0.5 for word in words)])
