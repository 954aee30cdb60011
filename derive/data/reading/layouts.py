"""Finding a model's draws in the user's data: a file, a data frame or arrays; long or wide."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np

from derive.data.reading.cells import Column, numbers
from derive.data.reading.sequences import Sequences, from_arrays, from_rows
from derive.data.reading.sheets import text_of
from derive.data.reading.tables import (
    Table,
    column_names,
    folded,
    from_frame,
    numbered_columns,
    read_table,
)
from derive.errors import InputError
from derive.language.names import plain


@dataclass(frozen=True)
class Layout:
    """Where things are in a table, and what its codes mean."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a draw's, if not of its own name
    subject: str | Sequence[str] = ()  # together they name a sequence; by default, `subject`
    trial: str = "trial"
    in_order: bool = False  # there is no column of trials: each subject's rows are in order
    codes: Mapping[Any, Any] = field(default_factory=dict)  # `S` or `draw:S`, to its value
    wide: str = ""  # the draw that a table with a column for each trial holds
    hidden: Sequence[str] = ()  # draws to sum out even if they have a column
    sheet: str = ""

    @property
    def subjects(self) -> list[str]:
        return [self.subject] if isinstance(self.subject, str) else list(self.subject)

    def codes_of(self, draw: str) -> dict[str, Any]:
        pairs = [(*text_of(code).rpartition(":"), value) for code, value in self.codes.items()]
        return {code: value for owner, _, code, value in pairs if plain(owner) in ("", draw)}


def read_sequences(
    data: Any, draws: Sequence[str], layout: Layout, needed: Sequence[str] = ()
) -> Sequences:
    """The sequences of those draws that the data hold, which must include the `needed`."""
    columns = {draw: draw for draw in needed} | {plain(d): c for d, c in layout.columns.items()}
    layout = replace(layout, columns=columns, hidden=draw_names(layout.hidden))
    sequences = _read(data, draws, layout)
    for draw in (draw for draw in columns if draw not in sequences.values):
        raise InputError(f"wanted: {columns[draw]}; found: {', '.join(sequences.values)}")
    return sequences


def draw_names(names: str | Iterable[str]) -> list[str]:
    return [plain(name) for name in ([names] if isinstance(names, str) else names)]


def _read(data: Any, draws: Sequence[str], layout: Layout) -> Sequences:
    owners = [text_of(code).rpartition(":")[0] for code in layout.codes]
    check_draws(filter(None, [*layout.columns, *layout.hidden, layout.wide, *owners]), draws)
    wanted = {draw: layout.columns.get(draw, draw) for draw in draws if draw not in layout.hidden}
    if isinstance(getattr(data, "columns", None), Mapping):  # a simulation
        data = data.columns
    if isinstance(data, str | PathLike):
        table = read_table(
            data, [*wanted.values(), layout.trial, *(layout.subjects or ["subject"])], layout.sheet
        )
    elif not hasattr(data, "columns") and not isinstance(data, Mapping):
        return _arrays({_only_draw(wanted, layout): data}, layout)
    elif all(_is_column(data[name]) for name in column_names(data)):
        table = from_frame(data)
    else:
        found = {draw: data[name] for draw, name in wanted.items() if name in column_names(data)}
        if not found:
            raise InputError(f"arrays wanted: {', '.join(wanted.values())}")
        return _arrays(found, layout)
    long = any(map(table.find, wanted.values())) and not layout.wide
    runs = {} if long else numbered_columns([column.name for column in table.columns])
    return _wide(table, runs, wanted, layout) if runs else _long(table, wanted, layout)


def check_draws(names: Iterable[str], draws: Sequence[str]) -> None:
    for name in names:
        if plain(name) not in draws:
            raise InputError(f"{name} is not a draw of the model; its draws are {', '.join(draws)}")


def _is_column(cells: Any) -> bool:
    return np.iterable(cells) and all(np.ndim(cell) == 0 for cell in islice(cells, 1))


def _only_draw(wanted: Mapping[str, str], layout: Layout) -> str:
    if not layout.wide and len(wanted) != 1:
        raise InputError(f"say with --wide which draw the table holds: {' or '.join(wanted)}")
    return plain(layout.wide) or next(iter(wanted))


def _arrays(arrays: Mapping[str, Any], layout: Layout) -> Sequences:
    def decoded(draw: str, rows: Any) -> np.ndarray:
        codes = layout.codes_of(draw)
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf" and not codes:
            return rows
        rows = list(rows) if np.iterable(rows) else []
        rows = rows if rows and np.iterable(rows[0]) else [rows]
        grid = np.full((len(rows), max(map(len, rows))), np.nan)
        for k, row in enumerate(rows):
            cells, place = _without_padding(row), f"subject {k + 1}, trial {{}}".format
            column = Column(draw, cells, lambda trial, place=place: place(trial + 1))  # type: ignore[misc]
            grid[k, : len(cells)] = numbers(column, codes) if cells else []
        return grid

    return from_arrays({draw: decoded(draw, rows) for draw, rows in arrays.items()})


def _without_padding(row: Iterable[Any]) -> list[Any]:
    cells = list(row)
    while cells and not text_of(cells[-1]):
        cells.pop()
    return cells


def _subjects(table: Table, layout: Layout) -> list[Column]:
    return [*map(table.need, layout.subjects)] or [*filter(None, [table.find("subject")])]


def _long(table: Table, wanted: Mapping[str, str], layout: Layout) -> Sequences:
    found = {
        draw: column
        for draw, name in wanted.items()
        if (column := table.need(name) if draw in layout.columns else table.find(name))
    }
    if not found:
        hint = "(name another with --column DRAW=COLUMN)"
        raise table.missing(f"{' or '.join(wanted.values())} {hint}")
    subjects = _subjects(table, layout)
    hint = " (name another with --trial, or pass --in-order)"
    trial = None if layout.in_order else table.need(layout.trial, hint)
    if not subjects and trial is None and len(table.columns) > len(found):
        raise table.missing("subject (name another with --subject)")
    values = {draw: numbers(column, layout.codes_of(draw)) for draw, column in found.items()}
    used = {column.name for column in filter(None, [*found.values(), *subjects, trial])}
    ignored = tuple(c.name for c in table.columns if c.name and c.name not in used)
    hint = f"; columns wanted: subject (name others with --subject); columns found: {table.listed}"
    sequences = from_rows(
        values, subjects, trial, table.place, hint if ignored or not subjects else ""
    )
    return replace(sequences, ignored=ignored)


def _wide(
    table: Table, runs: Mapping[str, dict[int, int]], wanted: Mapping[str, str], layout: Layout
) -> Sequences:
    """A row a sequence. Empty cells at the end of a row only make it shorter."""
    held = {draw: runs[folded(name)] for draw, name in wanted.items() if folded(name) in runs}
    if not held:
        run = max(runs.values(), key=len)
        if 2 * len(run) <= len(table.columns) and not layout.wide:
            return _long(table, wanted, layout)
        held = {_only_draw(wanted, layout): run}
    trials = list(next(iter(held.values())))
    if any(list(run) != trials for run in held.values()):
        raise InputError(
            f"the columns of {' and '.join(held)} are of different trials", table.source
        )
    grids = {
        draw: np.array([table.columns[k].cells for k in run.values()], dtype=object).T
        for draw, run in held.items()
    }
    lengths = [max(1, *map(len, map(_without_padding, rows))) for rows in zip(*grids.values())]
    row, step = np.nonzero(np.arange(len(trials)) < np.array(lengths)[:, None])

    def place(cell: int) -> str:
        return f"{table.place(row[cell])}, trial {trials[step[cell]]}"

    comma = table.columns[0].decimal_comma
    values = {
        draw: numbers(Column(draw, grid[row, step], place, comma), layout.codes_of(draw))
        for draw, grid in grids.items()
    }
    named = _subjects(table, layout)
    subjects = [Column(c.name, np.array(c.cells, dtype=object)[row], place) for c in named]
    trial = Column("trial", np.array(trials)[step], place)
    sequences = from_rows(values, subjects or [Column("subject", row + 1, place)], trial, place)
    used = {table.columns[k].name for run in held.values() for k in run.values()}
    used |= {"", *(column.name for column in named)}
    return replace(sequences, ignored=tuple(c.name for c in table.columns if c.name not in used))
