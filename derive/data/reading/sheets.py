"""Tables on disk: rows of cells in, and CSV out."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from derive.errors import InputError
from derive.writing import replacing

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DELIMITERS = ",;\t |"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_LINES, _SAMPLE_WIDTH = 60, 2000


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not blank, with the number of each in the file."""

    rows: list[list[Any]]  # without the empty cells at their ends
    numbers: list[int]
    widths: list[int]  # with those cells
    delimiter: str = ""
    quoted: bool = False  # the rows begin with a quotation mark


def read_sheets(path: Path, sheet: str = "") -> list[Sheet]:
    """A text file's one sheet, or a workbook's sheets, or the one that is named."""
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _workbook(path, sheet)
        return [_text(path)]
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", str(path)) from None


def _workbook(path: Path, wanted: str) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def read(name: str) -> Sheet:
        merges = path.suffix.lower() != ".ods"  # of which calamine knows none
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        rows = [
            [cell.value if isinstance(cell, CellError) else cell for cell in row]
            for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        return _filled(enumerate(rows, 1))

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted and wanted not in book.sheet_names:
            cause = f"there is no sheet {wanted}; the sheets are {', '.join(book.sheet_names)}"
            raise InputError(cause, str(path))
        return list(map(read, [wanted] if wanted else book.sheet_names))
    except CalamineError as error:
        raise InputError(f"is not a workbook that can be read: {error}", str(path)) from None


def _text(path: Path) -> Sheet:
    import chardet
    from clevercsv import Detector

    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if not found["encoding"]:
        raise InputError("is not text, or holds control characters", str(path))
    # Labels in another code page look wrong, but stay distinct.
    text = io.TextIOWrapper(io.BytesIO(content), found["encoding"], "backslashreplace")
    lines = [line.rstrip("\n").strip(" ") + "\n" for line in text]
    lines = ["\n" if line.startswith(("```", "sep=")) else line for line in lines]
    for number in (k for k, line in enumerate(lines, 1) if "\0" in line):
        raise InputError("is not text: it holds a NUL byte", f"{path}:{number}")
    # The end of a file is the table itself, whatever title stands above it.
    sample = [line[:_SAMPLE_WIDTH].strip("\n") for line in lines if line != "\n"][-_SAMPLE_LINES:]
    dialect = Detector().detect("\n".join(sample), delimiters=_DELIMITERS) if sample else None
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def rows() -> Iterator[tuple[int, list[str]]]:
        number = 1
        for row in reader:
            spread = [cell for cell in row if "\n" in cell] if reader.line_num > number else ()
            if any(cell.count(delimiter) >= len(row) - 1 for cell in spread):
                cause = "a quotation mark opens here, and takes in the rows that follow"
                raise InputError(cause, f"{path}:{number}")
            yield number, row
            number = reader.line_num + 1

    try:
        return _filled(rows(), delimiter, any(line.startswith('"') for line in sample[-1:]))
    except csv.Error as error:
        raise InputError(f"is not a table: {error}", f"{path}:{reader.line_num}") from None


def _filled(
    rows: Iterable[tuple[int, list[Any]]], delimiter: str = "", quoted: bool = False
) -> Sheet:
    sheet = Sheet([], [], [], delimiter, quoted)
    for number, row in rows:
        width = len(row)
        while row and (row[-1] == "" or not text_of(row[-1])):
            row.pop()
        if row:
            sheet.rows.append(row)
            sheet.numbers.append(number)
            sheet.widths.append(width)
    return sheet


def text_of(cell: Any) -> str:
    """A cell as it is shown. Whatever stands for a missing value is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, int | float | np.number | np.bool_):
        return "" if cell != cell else str(int(cell) if float(cell).is_integer() else cell)
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def write_csv(path: Path, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, columns)


def write_rows(file: Any, columns: Mapping[str, Sequence[Any] | np.ndarray]) -> None:
    def cells(column: Any) -> Iterable[Any]:
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            return column.tolist()
        return map(_inert, column)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(cells, columns.values())))


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


def check_output(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise InputError("is being read, so it cannot also be written", str(output))
