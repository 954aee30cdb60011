"""The tables that a file declares: questions at given values, beside cells typed from a page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import sympy as sp
from flint import arb, fmpq
from msgspec import field

from derive import limits
from derive.algebra import nodes
from derive.algebra.cases import by_cases
from derive.algebra.evaluate import NoValue, Value, enclose
from derive.algebra.field import to_rational
from derive.algebra.sign import decide
from derive.algebra.tidy import size, tidy
from derive.algebra.tree import rewrite, substitute, symbols_in, unfold
from derive.emit.document.blocks import Math, Span, Table, Text, label, sentence, series
from derive.emit.document.columns import fitted
from derive.emit.document.grids import (
    Values,
    asked,
    exact_point,
    fixed,
    parameter,
    resolved,
    running,
    values_sentence,
)
from derive.emit.document.typesetter import Typesetter
from derive.errors import InputError
from derive.language import source
from derive.language.derivation import Derivation
from derive.language.plain import parse
from derive.language.schema import Entries, Formula
from derive.solve.result import Result
from derive.verify.workbook import Workbook

_ROWS = 500
_DIGITS = 6
_TERMS = 60  # of a sum that is written out


class _Cell(source.Table):
    formula: Formula = field(default="", name="is")
    text: str = ""


class _Column(source.Table):
    heading: str = ""
    group: str = ""
    ask: str = ""
    under: str = ""
    at: Entries = {}
    digits: int | None = None
    cells: list[Formula | _Cell] | None = None


class _Declared(source.Table):
    columns: list[_Column]
    caption: str = ""
    over: dict[str, str] = {}
    rows: list[Entries] = []
    at: Entries = {}


def declared_table(workbook: Workbook, name: str, stem: str, pen: Typesetter) -> Iterator[Table]:
    file = workbook.derivation
    written = file.source.convert(file.table.tables[name], _Declared, "tables", name)
    with file.source.at("tables", name):
        common = fixed(written.at, file)
        rows = _rows(written, common, file)
    keys = list(dict.fromkeys(symbol for row in rows for symbol in row))
    header: list[Text] = [[pen.math(key)] for key in keys]
    typed = replace(pen, decimals=True)
    columns: list[list[Text]] = [
        [[typed.math(r[key])] if key in r else [] for r in rows] for key in keys
    ]
    for position, column in enumerate(written.columns):
        with file.source.at("tables", name, "columns", position):
            if bool(column.ask) == (column.cells is not None):
                raise InputError("a column has either `ask` or `cells`")
            if column.cells is not None:
                if len(column.cells) != len(rows):
                    raise InputError(f"there are {len(rows)} rows, but {len(column.cells)} cells")
                header.append([column.heading])
                columns.append([_typed(cell, typed) for cell in column.cells])
                continue
            result, own = asked(workbook, column.ask, column.under), fixed(column.at, file)
            header.append([column.heading or pen.math(parse(column.ask, file.scope))])
            with limits.time_limit(workbook.seconds):
                points = (resolved({**common, **row, **own}) for row in rows)
                columns.append([_cell(result, point, column.digits, pen) for point in points])
    groups = []
    for title, run in groupby(enumerate(written.columns, len(keys) + 1), lambda c: c[1].group):
        numbers = [number for number, _ in run]
        groups += [(title, numbers[0], numbers[-1])] if title else []
    caption = [sentence(written.caption or name.replace("_", " ")), *values_sentence(common, pen)]
    yield from fitted(
        pen.room, Table(header, list(zip(*columns)), (), groups, caption, label("tab", stem, name))
    )


def _rows(written: _Declared, common: Values, file: Derivation) -> list[Values]:
    rows = [fixed(row, file) for row in written.rows] or [{}]
    for name, domain in written.over.items():
        longer: list[Values] = []
        for row in rows:
            known = running(domain, {**common, **row}, file.scope)
            if not known.integer:
                raise InputError(
                    f'{name} must run over whole numbers, as in "0..4"; or else use `rows`'
                )
            if len(longer) + known.high - known.low >= _ROWS:
                raise InputError(f"a table may have at most {_ROWS} rows")
            symbol = parameter(name, file.scope)
            longer += [{**row, symbol: sp.Integer(k)} for k in range(known.low, known.high + 1)]
        rows = longer
    if not rows or not written.columns:
        raise InputError("the table is empty")
    return rows


def _typed(cell: Any, pen: Typesetter) -> Text:
    cell = cell if isinstance(cell, _Cell) else _Cell(cell)
    formula = [pen.math(parse(str(cell.formula), pen.scope))] if cell.formula != "" else []
    return series(
        [formula, [cell.text]] if formula and cell.text else [formula or [cell.text]], " "
    )


def _cell(result: Result, point: Values, digits: int | None, pen: Typesetter) -> Text:
    """The result at a point; a dash where the point lies outside its domain."""
    numbers = {s: value for s, value in point.items() if not isinstance(value, sp.Tuple)}
    space = result.space.fixing(numbers)
    whole = all(
        v.is_Integer for s, v in numbers.items() if v.is_Rational and result.space.is_integer(s)
    )
    if not whole or any(decide(fact, replace(space, facts=())) is False for fact in space.facts):
        return ["—"]
    # SymPy is slow to put numbers in. It is needed only for a formula, or to find a fraction.
    if not result.form.has(nodes.Computed) and symbols_in(result.form) <= exact_point(point).keys():
        value = _value(result.form, point, digits)
        if isinstance(value, fmpq) or (digits is not None and value is not None):
            return [_number(value, digits, pen)]
    form = substitute(result.form, numbers)
    if not form.free_symbols:
        value = _value(form, point, digits)
        return ["—" if value is None else _number(value, digits, pen)]
    if form.has(nodes.Computed):
        raise InputError(
            f"there is no formula, so `at` must fix {min(map(str, form.free_symbols))}"
        )
    form = by_cases(_written_out(form), space, lambda v, s: min(tidy(v, s), v, key=size))
    return [pen.math(form)]


def _value(form: sp.Basic, point: Values, digits: int | None) -> Value | None:
    if digits is not None and not 0 <= digits <= 50:
        raise InputError("`digits` lies between 0 and 50")
    try:
        return enclose(form, exact_point(point), (digits or 0) + 12)
    except NoValue:
        return None


def _number(value: Value, digits: int | None, pen: Typesetter) -> Span:
    """Without `digits`, a simple fraction stays exact."""
    if digits is None and isinstance(value, fmpq) and value.q < 1000:
        return pen.math(to_rational(value))
    digits = _DIGITS if digits is None else digits
    if isinstance(value, arb):
        if not value.is_finite():
            return Math(r"\infty" if value > 0 else r"-\infty")
        if value.rad() * 10**digits > 0.5:
            raise InputError(f"the value is known only as {value}; ask for fewer `digits`")
        value = value.mid().fmpq()
    scaled = int((value * 10**digits).round())
    whole, fraction = divmod(abs(scaled), 10**digits)
    return Math(f"{'-' * (scaled < 0)}{whole}" + (f".{fraction:0{digits}}" if digits else ""))


def _written_out(expr: sp.Basic) -> sp.Basic:
    """With each short sum or product between known limits as its terms."""

    def terms(node: sp.Basic) -> sp.Basic:
        body, index, low, high = unfold(node)
        if not (low.is_Integer and high.is_Integer and high - low < _TERMS):
            return node
        parts = (_written_out(substitute(body, {index: k})) for k in range(low, high + 1))
        return (sp.Add if isinstance(node, sp.Sum) else sp.Mul)(*parts)

    return rewrite(expr, (sp.Sum, sp.Product), terms)
