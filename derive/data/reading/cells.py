"""A column's cells as numbers or as labels. Nothing is dropped, and nothing is guessed."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.data.reading.sheets import text_of
from derive.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"(\d+)[.,]0+")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Thousands, where the number itself shows that they are.
_THOUSANDS = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}(?!$(?<=[.,]...))"
    r"((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_ASCII = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # full width
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", "na", "nan", "n/a", "null"], np.nan)


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any  # a list, or an array
    place: Callable[[int], str]  # of a cell, by its position
    decimal_comma: bool = False  # a comma is known not to separate thousands

    def taking(self, rows: np.ndarray) -> "Column":
        cells = self.cells if isinstance(self.cells, np.ndarray) else np.array(self.cells, object)
        return replace(self, cells=cells[rows], place=lambda row: self.place(int(rows[row])))

    def refuse(self, wrong: np.ndarray, cause: str, advice: str = "") -> None:
        """Raise for the first cell that is marked, if there is one."""
        if wrong.any():
            first = int(wrong.argmax())
            cell = text_of(self.cells[first])
            told = f"holds {cell!r}, {cause}" if cell else "is empty"
            raise InputError(f"the cell of {self.name} {told}{advice}", self.place(first))


def ranks(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each key's position among them."""
    if keys.dtype.kind == "f" and keys.size and np.abs(keys).max() < 2**31:
        whole = keys.astype(np.intp)
        keys = whole if (whole == keys).all() else keys
    whole_numbers = keys.dtype.kind == "i" and keys.size and keys.min() >= 0
    if whole_numbers and (top := int(keys.max())) < 8 * keys.size:
        present = np.zeros(top + 1, bool)  # marking is many times faster than sorting
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def labels(column: Column) -> tuple[list[str], np.ndarray]:
    """The distinct labels, with numbers in numerical order, and each cell's among them."""
    if _is_numeric(column.cells) and column.cells.dtype.kind == "i":
        values, positions = ranks(column.cells)
        return [f"{value}" for value in values.tolist()], positions
    texts, positions = _distinct(column.cells)
    texts = [match[1] if (match := _WHOLE.fullmatch(text)) else _typed(text) for text in texts]
    if "" in texts:
        column.refuse(np.array([not text for text in texts])[positions], "")
    ordered = sorted(set(texts), key=lambda text: (text.zfill(20) if text.isdigit() else "~", text))
    rank = {text: k for k, text in enumerate(ordered)}
    return ordered, np.array([rank[text] for text in texts])[positions]


def numbers(column: Column) -> np.ndarray:
    """The cells' values, of which none may be missing."""
    values = readings(column)
    if values.dtype.kind == "f":
        column.refuse(np.isnan(values), "which is not a number")
    return values


def counts(column: Column) -> np.ndarray:
    """Numbers that are seldom fractions, so that `1.234` is in doubt whatever the file is like."""
    values = numbers(column)
    grouped = np.array([bool(_GROUPED.fullmatch(text_of(cell))) for cell in column.cells])
    if (grouped | (values % 1 == 0)).all():
        column.refuse(grouped, "where the mark may be for thousands; save the counts without it")
    return values


def readings(column: Column, codes: Mapping[str, Any] | None = None) -> np.ndarray:
    """The cells' values, and NaN where one is missing. `codes` has the user's own codes."""
    if not codes and _is_numeric(column.cells):
        if column.cells.dtype.kind == "f":
            column.refuse(np.isinf(column.cells), "which is not a finite number")
        return column.cells
    texts, positions = _distinct(column.cells)
    cause = "where the mark may be for decimals or thousands; save decimals with a point, alone"
    if unsure := _ambiguous(texts, column.decimal_comma):
        column.refuse(np.array([text in unsure for text in texts])[positions], cause)
    meanings = {_key(code): _code_value(code, value) for code, value in (codes or {}).items()}
    keys = list(map(_key, texts))
    coded = np.array([key in meanings for key in keys], bool)
    found = [meanings.get(key, _value(key)) for key in keys]
    values = np.array([np.inf if value is None else value for value in found])
    errors = np.array([text.startswith("#") for text in texts], bool) & ~coded
    column.refuse(errors[positions], "which is a spreadsheet's error, not a number")
    hint = "" if codes is None else "; give each code its value, as in --code S=1"
    column.refuse(np.isinf(values)[positions], f"which is not a number{hint}")
    merged = ~coded & np.isin(values, values[coded])
    column.refuse(merged[positions], "which has no code, though another cell is coded as it")
    return values[positions]


def number(cell: Any) -> float | None:
    """A cell's value; NaN if it is missing, and None if it is text."""
    return _value(_key(cell))


def is_missing(cell: Any) -> bool:
    return (value := number(cell)) != value


def _ambiguous(texts: list[str], decimal_comma: bool) -> set[str]:
    """Such as `1,234` or `1.234`, where the other cells do not show what the mark means."""
    commas, points = ({t for t in texts if mark in t and _NUMBER.fullmatch(t)} for mark in ",.")
    if commas and all(map(_GROUPED.fullmatch, commas)) and (points or not decimal_comma):
        return commas
    if not (commas or decimal_comma):
        return set()
    return points if all(map(_GROUPED.fullmatch, points)) else set()


def _typed(text: str) -> str:
    """One spelling for all that look the same."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def _is_numeric(cells: Any) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"


def _distinct(cells: Any) -> tuple[list[str], np.ndarray]:
    if _is_numeric(cells):
        values, positions = ranks(cells)
        return [text_of(value) for value in values.tolist()], positions
    seen: dict[Any, int] = {}
    positions = np.array([seen.setdefault(cell, len(seen)) for cell in cells], dtype=np.intp)
    return [text_of(cell) for cell in seen], positions


def _key(cell: Any) -> float | str:
    text = _typed(text_of(cell)).translate(_ASCII)
    if " " not in text_of(cell) and (match := _THOUSANDS.fullmatch(text)):
        text = text.replace(match["mark"], "")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return _WORDS[text.lower()] if text.lower() in ("true", "false") else text


def _value(key: float | str) -> float | None:
    return _WORDS.get(key.lower()) if isinstance(key, str) else key


def _code_value(code: str, value: Any) -> float:
    if (found := number(value)) is None:
        raise InputError(f"the code {code} must stand for a number or NA, not for {value!r}")
    return found
