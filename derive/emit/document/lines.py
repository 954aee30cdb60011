"""Breaking a printed formula into lines: at a relation, then at terms, then between factors."""

import re
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from derive.emit.document.blocks import Equation
from derive.emit.document.measure import BINARY, RELATION, width

NUMBER = 2.8  # ems that an equation's number takes
_INDENT = 1.0
_GLUED = re.compile(
    r"\\(sum|prod|int|lim)_.*|\\text\{.* \}|\\quad|\\big/|.*\\[lr](vert|floor|ceil)"
)
_PARTS = re.compile(r"\\begin|\\end|\\[{}]|\\.|[{} ()\[\]]")


@dataclass(frozen=True)
class _Piece:
    """What lies between two places at which a line may end."""

    latex: str
    cost: float  # of beginning a line with it
    factor: bool  # it multiplies what comes before


def broken(latex: str, room: float, label: str = "") -> Equation:
    if width(latex) <= room - NUMBER:
        return Equation((latex,), label)
    pieces = _pieces(latex)
    sign = next((i for i, p in enumerate(pieces) if i and p.cost == 0), 0)
    left = _joined(pieces[:sign])
    layouts = [(*_fill(pieces, room - NUMBER), "")]
    if sign and width(left) < room / 3:
        layouts.insert(0, (*_fill(pieces[sign:], room - NUMBER - width(left)), f"{left} "))
    _, lines, head = min(layouts, key=lambda layout: layout[0])
    fits = width(head) + _INDENT + max(map(width, lines)) <= room
    if len(lines) == 1:
        return Equation((latex,), label, fits)
    rest = (
        f"&{line}" if head and RELATION.fullmatch(line.split()[0]) else rf"&\quad {line}"
        for line in lines[1:]
    )
    return Equation((f"{head}&{lines[0]}", *rest), label, fits)


def breakable(latex: str) -> str:
    """For running text, where TeX itself breaks only after signs."""
    if width(latex, False) < 8:
        return latex
    first, *rest = _pieces(latex)
    signed = (BINARY.fullmatch(p.latex.split()[0]) or p.cost == 0 for p in rest)
    gaps = (" " if sign else r" \penalty900 " for sign in signed)
    return first.latex + "".join(gap + piece.latex for gap, piece in zip(gaps, rest))


def narrowest(latex: str) -> float:
    """The width of the longest stretch that running text cannot break."""
    whole = width(latex, False)
    return whole if whole < 8 else max(width(p.latex, False) for p in _pieces(latex)) + 1.3


def _joined(pieces: list[_Piece]) -> str:
    return " ".join(piece.latex for piece in pieces)


def _words(latex: str) -> list[tuple[str, int]]:
    """The stretches between spaces outside braces, each with the brackets open before it."""
    words, start, braces, brackets, opened = [], 0, 0, 0, 0
    for found in _PARTS.finditer(f"{latex} "):
        part = found[0]
        braces += (part in ("{", r"\begin")) - (part in ("}", r"\end"))
        if not braces:
            brackets += (part in ("(", "[", r"\{")) - (part in (")", "]", r"\}"))
            if part == " ":
                words.append((latex[start : found.start()], opened))
                start, opened = found.end(), brackets
    return [(word, depth) for word, depth in words if word]


def _pieces(latex: str) -> list[_Piece]:
    pieces: list[_Piece] = []
    previous = ""
    for word, depth in _words(latex):
        if RELATION.fullmatch(previous) or BINARY.fullmatch(previous) or _GLUED.fullmatch(previous):
            last = pieces.pop()
            pieces.append(_Piece(f"{last.latex} {word}", last.cost, last.factor))
        elif RELATION.fullmatch(word) or word == r"\quad":
            pieces.append(_Piece(word, 8 * depth, False))
        elif (
            BINARY.fullmatch(word) or re.match(r"\\(text\{ |;|big/)", word) or previous[-1:] == ","
        ):
            pieces.append(_Piece(word, 2 + 6 * depth, False))
        else:
            early = 3 if word.startswith((r"\sum", r"\prod")) else 0
            pieces.append(_Piece(word, 9 + 6 * depth - early, bool(pieces)))
        previous = word
    return pieces


def _fill(pieces: list[_Piece], room: float) -> tuple[float, list[str]]:
    """The cheapest breaks: few lines, outside brackets, and of even length."""
    ends = [0.0, *accumulate(width(piece.latex) for piece in pieces)]
    best = [(0.0, 0)] + [(inf, 0)] * len(pieces)
    for start, piece in enumerate(pieces):
        lead = (_INDENT + 1.3 * piece.factor) if start else 0.0
        for end in range(start + 1, len(pieces) + 1):
            slack = room - lead - (ends[end] - ends[start])
            if slack < 0 and end > start + 1:
                break
            cost = best[start][0] + 10 + piece.cost * bool(start)
            cost += 4 * (slack / room) ** 2 if slack >= 0 else -100 * slack
            best[end] = min(best[end], (round(cost, 6), start))
    lines, end = [], len(pieces)
    while end:
        start = best[end][1]
        lines.append((r"\times " if pieces[start].factor else "") + _joined(pieces[start:end]))
        end = start
    return best[-1][0], lines[::-1]
