"""A column's cells as numbers or as labels. Nothing is dropped, and nothing is guessed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.data.reading.sheets import text_of
from derive.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"(\d+)[.,]0+")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any  # a list, or an array
    place: Callable[[int], str]  # of a cell, by its position
    decimal_comma: bool = False  # a comma is known not to separate thousands

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        """Raise for the first cell that is marked, if there is one."""
        if wrong.any():
            first = int(wrong.argmax())
            cell = text_of(self.cells[first])
            told = f"holds {cell!r}, {cause}" if cell else "is empty"
            raise InputError(f"the cell of {self.name} {told}", self.place(first))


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
    texts = [
        match[1] if (match := _WHOLE.fullmatch(text)) else " ".join(text.split()) for text in texts
    ]
    if "" in texts:
        column.refuse(np.array([not text for text in texts])[positions], "")
    ordered = sorted(set(texts), key=lambda text: (text.zfill(20) if text.isdigit() else "~", text))
    rank = {text: k for k, text in enumerate(ordered)}
    return ordered, np.array([rank[text] for text in texts])[positions]


def numbers(column: Column, codes: Mapping[str, Any] | None = None) -> np.ndarray:
    """The cells' values. `codes` gives the value of each of the user's own codes."""
    if not codes and _is_numeric(column.cells):
        if column.cells.dtype.kind == "f":
            column.refuse(~np.isfinite(column.cells), "which is not a finite number")
        return column.cells
    texts, positions = _distinct(column.cells)
    commas = [text for text in texts if "," in text]
    if commas and not column.decimal_comma and all(map(_GROUPED.fullmatch, commas)):
        cause = "where the comma may mark decimals or thousands; save it with a point, or with none"
        column.refuse(np.isin(texts, commas)[positions], cause)
    meanings = {_key(code): _code_value(code, value) for code, value in (codes or {}).items()}
    keys = [_key(text) for text in texts]
    plain = np.array([key if isinstance(key, float) else np.nan for key in keys])
    coded = np.array([meanings.get(key, np.nan) for key in keys])
    values = np.where(np.isnan(coded), plain, coded)
    hint = "" if codes is None else "; give each code its value, as in --code S=1"
    column.refuse(~np.isfinite(values)[positions], f"which is not a number{hint}")
    merged = np.isnan(coded) & np.isin(plain, coded)
    column.refuse(merged[positions], "which has no code, though another cell is coded as it")
    return values[positions]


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
    text = text_of(cell).replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _code_value(code: str, value: Any) -> float:
    number = _key(value)
    if isinstance(number, str):
        raise InputError(f"the code {code} must stand for a number, not for {value!r}")
    return number
