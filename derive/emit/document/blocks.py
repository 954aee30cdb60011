"""A document before it has a format. The templates lay these records out and compute nothing.

Lengths are in ems, and in points inside a drawing. A `str` is always plain text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Math:
    latex: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Lead:
    """The words that open a paragraph and say what it is."""

    text: str


@dataclass(frozen=True)
class Reference:
    """The number of an equation of the same fragment."""

    label: str


@dataclass(frozen=True)
class Equation:
    lines: tuple[tuple[str, str], ...]  # LaTeX, left and right of the point of alignment
    label: str = ""  # without one it has no number
    fits: bool = True  # if not, it is scaled down


@dataclass(frozen=True)
class Display:
    equations: tuple[Equation, ...]
    aligned: bool = False  # with one another; otherwise each is centred


Span = str | Math | Code | Lead | Reference | Display
Text = Sequence[Span]


@dataclass(frozen=True)
class Heading:
    level: int  # 1 for a section
    text: str
    label: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Table:
    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    widths: Sequence[float | None] = ()  # None for a column that need not wrap
    groups: Sequence[tuple[str, int, int]] = ()  # a heading over its first and last columns
    caption: Text = ()
    label: str = ""


Point = tuple[float, float]


@dataclass(frozen=True)
class Shape:
    paths: Sequence[Sequence[Point]]
    colour: str = "#000000"
    thickness: float = 0.4  # 0 fills the paths
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Tag:
    text: Text
    at: Point
    anchor: str = ""  # the side of the text that lies at the point: l, r, t or b
    turned: bool = False


@dataclass(frozen=True)
class Drawing:
    size: Point  # the origin is at the lower left
    shapes: Sequence[Shape]
    tags: Sequence[Tag]


@dataclass(frozen=True)
class Figure:
    drawing: Drawing
    caption: Text
    label: str


Block = Heading | Paragraph | Table | Figure


@dataclass(frozen=True)
class Entry:
    """One claim, typeset."""

    label: str
    outcome: str
    account: Text  # of an error, its evidence; of an open claim, the reason; otherwise empty


@dataclass(frozen=True)
class Section:
    blocks: Sequence[Block]
    entries: Sequence[Entry]  # its claims, which a document gathers from all its files


def label(*parts: str) -> str:
    """A name that is safe in `\\label` and in a link, and differs for different parts."""
    return ":".join(re.sub(r"[^A-Za-z0-9_-]", lambda c: f".{ord(c[0]):x}.", p) for p in parts)


def series(items: Iterable[Text], last: str = " and ", between: str = ", ") -> list[Span]:
    """`a, b and c`."""
    items, spans = list(items), list[Span]()
    for position, item in enumerate(items):
        spans += [] if not position else [last if position == len(items) - 1 else between]
        spans += item
    return spans


def capitalised(text: str) -> str:
    """With a capital, unless it opens with a symbol or a name."""
    return text[0].upper() + text[1:] if re.match(r"(a|[a-z][a-z-]+)([ ,]|$)", text) else text


def sentence(text: str) -> str:
    text = capitalised(text.strip())
    return text + (". " if text[-1] not in ".!?" else " ") if text else ""


def natural(text: str) -> list[str | int]:
    """A key that sorts `Eq. 9` before `Eq. 10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]
