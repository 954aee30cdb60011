"""Tables on disk: rows of cells in, and CSV out."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from derive.errors import InputError
from derive.writing import replacing

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DELIMITERS = ",;\t |"
_SAMPLE_LINES = 60


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not blank, with the number of each in the file."""

    rows: list[list[Any]]
    numbers: list[int]
    delimiter: str = ""


def read_sheets(path: Path, sheet: str = "") -> list[Sheet]:
    """A text file's one sheet, or a workbook's sheets, or the one that is named."""
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _workbook(path, sheet)
        return [_text(path)]
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", str(path)) from None


def _workbook(path: Path, wanted: str) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted and wanted not in book.sheet_names:
            cause = f"there is no sheet {wanted}; the sheets are {', '.join(book.sheet_names)}"
            raise InputError(cause, str(path))
        names = [wanted] if wanted else book.sheet_names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return [_filled(enumerate(one.to_python(skip_empty_area=False), 1)) for one in sheets]
    except CalamineError as error:
        raise InputError(f"is not a workbook that can be read: {error}", str(path)) from None


def _text(path: Path) -> Sheet:
    from clevercsv import Detector
    from clevercsv.encoding import get_encoding

    try:
        # The detector reads only a file's beginning, and UTF-8 is what ASCII goes on as.
        encoding = (get_encoding(path) or "ascii").replace("ascii", "utf-8")
        lines = [line.strip(" ") for line in path.read_text(encoding).split("\n")]
    except UnicodeError:
        raise InputError("is not text that can be read; save it as UTF-8", str(path)) from None
    if any("\0" in line for line in lines):
        raise InputError("is not text: it holds a NUL byte", str(path))
    # The end of a file is the table itself, whatever title stands above it.
    sample = "\n".join([line for line in lines if line][-_SAMPLE_LINES:])
    dialect = Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True)
    try:
        return _filled(((reader.line_num, row) for row in reader), delimiter)
    except csv.Error as error:
        raise InputError(f"is not a table: {error}", f"{path}:{reader.line_num}") from None


def _filled(rows: Iterable[tuple[int, list[Any]]], delimiter: str = "") -> Sheet:
    kept = [(number, row) for number, row in rows if any(map(text_of, row))]
    return Sheet([row for _, row in kept], [number for number, _ in kept], delimiter)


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
    if output and output.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError("is being read, so it cannot also be written", str(output))
