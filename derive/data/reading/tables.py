"""A table's columns by name, from a file or a data frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from derive.data.reading import headers
from derive.data.reading.cells import Column, number
from derive.data.reading.headers import NO_HEADER, folded
from derive.data.reading.sheets import read_sheets, text_of
from derive.errors import InputError


@dataclass(frozen=True)
class Table:
    names: list[str]
    place: Callable[[int], str]
    rows: Sequence[Sequence[Any]] = ()  # a file's, which may be shorter than the names
    arrays: Sequence[np.ndarray] = ()  # or else a frame's columns
    source: str = ""
    delimiter: str = ""

    def column(self, k: int) -> Column:
        cells = self.arrays[k] if self.arrays else [r[k] if k < len(r) else "" for r in self.rows]
        return Column(self.names[k], cells, self.place, self.delimiter == ";")

    def find(self, name: str, taken: Iterable[str] = ()) -> Column | None:
        """In any letter case, but for the names that are `taken` by something else."""
        exact = [k for k, own in enumerate(self.names) if own == name]
        alike = [k for k, own in enumerate(self.names) if folded(own) == folded(name)]
        found = exact or [k for k in alike if self.names[k] not in taken]
        if len(found) > 1:
            raise InputError(f"two columns are called {name}", self.source)
        return self.column(found[0]) if found else None

    @property
    def listed(self) -> str:
        names = list(filter(None, self.names))
        return ", ".join(names[:30]) + (", ..." if names[30:] else "")

    def missing(self, wanted: str, hint: str = "") -> InputError:
        values = sum(number(name) is not None or len(name) < 2 for name in self.names)
        advice = f"; {NO_HEADER}" if self.rows and values > len(self.names) / 2 else ""
        wanted += f" ({hint})" if hint and not advice else ""
        cause = f"columns wanted: {wanted}; columns found: {self.listed}{advice}"
        return InputError(cause, self.source)

    def need(self, name: str, hint: str = "") -> Column:
        column = self.find(name)
        if column is None:
            raise self.missing(name, hint)
        return column


def from_frame(frame: Any) -> Table:
    def place(row: int) -> str:
        return f"row {row + 1}"

    levels = getattr(getattr(frame, "index", None), "names", ())
    named = [name for name in levels if name and name not in column_names(frame)]
    frame = frame.reset_index(named) if named else frame
    names = column_names(frame)
    arrays = [unmasked(frame[name]) for name in names]
    shapes = {array.shape for array in arrays}
    if len(shapes) != 1 or any(len(shape) != 1 or 0 in shape for shape in shapes):
        raise InputError("the columns must have distinct names and one length, and not be empty")
    return Table(list(map(text_of, names)), place, arrays=arrays)


def unmasked(cells: Any) -> np.ndarray:
    """An array in which what was masked is missing."""
    if np.ma.is_masked(cells) and isinstance(cells, np.ndarray):
        return np.where(np.ma.getmask(cells), None, np.ma.getdata(cells))  # type: ignore[call-overload]
    return np.asarray(cells)


def read_table(
    file: str | PathLike, wanted: Iterable[str], sheet_name: str = "", no_header: bool | None = None
) -> Table:
    """The table below the header. Without one, the columns are called 1, 2, ..."""
    path, names = Path(file), set(map(folded, wanted))
    sheets = [sheet for sheet in read_sheets(path, sheet_name) if sheet.rows]
    if not sheets:
        raise InputError("the file is empty", str(path))
    merits, tops = zip(*(headers.likeliest(sheet, names) for sheet in sheets))
    if len(sheets) > 1 and (no_header or (merits.count(max(merits)) > 1 and any(max(merits)))):
        raise InputError("several sheets hold such a table; choose one with --sheet", str(path))
    sheet, top = sheets[merits.index(max(merits))], tops[merits.index(max(merits))]
    if no_header and "subject" in map(folded, map(text_of, sheet.rows[top])):
        raise InputError("this is a header, despite --no-header", f"{path}:{sheet.numbers[top]}")
    first = 0 if no_header else top + 1
    body = sheet.rows[first:]

    def place(row: int) -> str:
        return f"{path}:{sheet.numbers[first + row]}"

    if not body:
        raise InputError(f"the table has no rows of data; {NO_HEADER}", str(path))
    if no_header:
        header = [str(k + 1) for k in range(max(map(len, body)))]
        return Table(header, place, body, (), str(path), sheet.delimiter)
    if no_header is None and headers.may_be_data(sheet, top):
        cause = f"this row may be a header or data; {NO_HEADER}, and otherwise --header"
        raise InputError(cause, place(-1))
    header = [""] * headers.has_row_names(sheet, top) + list(map(text_of, sheet.rows[top]))
    header += [""] * (min(max(map(len, body)), sheet.widths[top]) - len(header))
    table = Table(header, place, body, (), str(path), sheet.delimiter)
    for k, row in enumerate(body if any(max(merits)) else ()):
        if len(row) > len(header):
            raise InputError(f"the row has {len(row)} cells, the header {len(header)}", place(k))
        if row == sheet.rows[top] and no_header is None:
            raise InputError("the row repeats the header; remove it, or pass --header", place(k))
    return table


def column_names(frame: Any) -> list[Any]:
    return list(frame if isinstance(frame, Mapping) else frame.columns)
