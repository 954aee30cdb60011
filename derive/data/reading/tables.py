"""A table's columns by name, from a file or a data frame."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from derive.data.reading.cells import Column
from derive.data.reading.sheets import Sheet, read_sheets, text_of
from derive.errors import InputError
from derive.language.names import plain

_TITLE_ROWS = 100
_NUMBERED = re.compile(r"([^\d.,]*\.?)(\d+)(?:[.,]0+)?")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    place: Callable[[int], str]
    source: str = ""

    def find(self, name: str) -> Column | None:
        exact = [column for column in self.columns if column.name == name]
        alike = [column for column in self.columns if folded(column.name) == folded(name)]
        if len(exact or alike) > 1:
            raise InputError(f"two columns are called {name}", self.source)
        return next(iter(exact or alike), None)

    @property
    def listed(self) -> str:
        names = [column.name for column in self.columns if column.name]
        return ", ".join(names[:30]) + (", ..." if names[30:] else "")

    def missing(self, wanted: str) -> InputError:
        return InputError(f"columns wanted: {wanted}; columns found: {self.listed}", self.source)

    def need(self, name: str, hint: str = "") -> Column:
        column = self.find(name)
        if column is None:
            raise self.missing(name + hint)
        return column


def from_frame(frame: Any) -> Table:
    def place(row: int) -> str:
        return f"row {row + 1}"

    columns = [
        Column(text_of(name), np.asarray(frame[name]), place) for name in column_names(frame)
    ]
    lengths = {len(column.cells) for column in columns}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("the columns must have one length, and not be empty")
    return Table(columns, place)


def read_table(file: str | PathLike, wanted: Iterable[str], sheet_name: str = "") -> Table:
    """The table below the header: the first row that holds the most of the names wanted."""
    path, names = Path(file), set(map(folded, wanted))

    def merit(sheet: Sheet, row: int) -> tuple[int, bool, int]:
        cells = [text_of(cell) for cell in sheet.rows[row]]
        named = len(names.intersection(map(folded, cells)))
        numbered = max(map(len, numbered_columns(cells).values()), default=0)
        wide = numbered > len(cells) / 2
        return named, wide, 0 if named or wide else sum(map(bool, cells))

    sheets = [sheet for sheet in read_sheets(path, sheet_name) if sheet.rows]
    if not sheets:
        raise InputError("the file is empty", str(path))
    tops = [
        max(range(min(len(sheet.rows), _TITLE_ROWS)), key=lambda row: merit(sheet, row))
        for sheet in sheets
    ]
    merits = [merit(sheet, top)[:2] for sheet, top in zip(sheets, tops)]
    if merits.count(max(merits)) > 1 and any(max(merits)):
        raise InputError("several sheets hold such a table; choose one with --sheet", str(path))
    sheet, top = sheets[merits.index(max(merits))], tops[merits.index(max(merits))]
    header, body = [text_of(cell) for cell in sheet.rows[top]], sheet.rows[top + 1 :]

    if not body:
        raise InputError("the table has no rows of data", str(path))

    def place(row: int) -> str:
        return f"{path}:{sheet.numbers[top + 1 + row]}"

    for k, row in enumerate(body):
        if len(row) != len(header):
            if any(map(text_of, row[len(header) :])):
                raise InputError(
                    f"the row has {len(row)} cells, the header {len(header)}", place(k)
                )
            row += [""] * (len(header) - len(row))
    columns = [
        Column(name, [row[k] for row in body], place, sheet.delimiter == ";")
        for k, name in enumerate(header)
    ]
    return Table(columns, place, str(path))


def numbered_columns(header: Sequence[str]) -> dict[str, dict[int, int]]:
    """The columns that are numbered, as `1, 2` or `x1, x2`: by prefix, each trial's position."""
    runs: dict[str, list[tuple[int, int]]] = {}
    for position, name in enumerate(header):
        if match := _NUMBERED.fullmatch(name):
            runs.setdefault(folded(match[1].strip(" _.-")), []).append((int(match[2]), position))

    def counts_trials(prefix: str, trials: list[int]) -> bool:
        # Bare numbers in no order are a row of data, not a header.
        orderly = trials == sorted(trials) or max(trials) - min(trials) < len(trials)
        return 1 < len(set(trials)) == len(trials) and bool(prefix or (orderly and min(trials) < 2))

    return {
        prefix: dict(sorted(run))
        for prefix, run in runs.items()
        if counts_trials(prefix, [trial for trial, _ in run])
    }


def folded(name: str) -> str:
    return " ".join(plain(name).casefold().split())


def column_names(frame: Any) -> list[Any]:
    return list(frame if isinstance(frame, Mapping) else frame.columns)
