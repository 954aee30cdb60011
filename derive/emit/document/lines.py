"""Breaking a printed formula into lines: at a relation, then at terms, then between factors."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from math import inf

from derive.emit.document.blocks import Display, Equation
from derive.emit.document.measure import BINARY, RELATION, width

NUMBER = 2.8  # ems that an equation's number takes
_INDENT = 1.0
_MARGIN = 1.0  # for the error of an estimated width
_GLUED = re.compile(r"\\(sum|prod|int|lim)_.*|\\text\{.* \}|\\quad|\\big/|.*\\l(vert|floor|ceil)")
_APART = re.compile(r"\\(text\{ |;|big/)|:")
_PARTS = re.compile(r"\\begin|\\end|\\[{}]|\\.|[{} ()\[\]]")


@dataclass(frozen=True)
class _Piece:
    """What lies between two places at which a line may end."""

    latex: str
    cost: float  # of beginning a line with it
    factor: bool = False  # it multiplies what comes before


def laid_out(formulas: Sequence[tuple[str, str]], room: float) -> list[Display]:
    """Formulas and their labels, aligned at their first signs where that costs little room."""
    pieces = [_pieces(latex) for latex, _ in formulas]
    signs = [next((i for i, p in enumerate(own) if i and p.cost == 0), 0) for own in pieces]
    head = max(width(_joined(own[:sign])) for own, sign in zip(pieces, signs))
    tail = max(width(_joined(own[sign:])) for own, sign in zip(pieces, signs))
    if len(formulas) > 1 and all(signs) and (head < 0.3 * room or head + tail < room - NUMBER):
        equations = [
            _equation(
                _joined(own[:sign]), _fill(own[sign:], room - NUMBER - head)[1], label, room - head
            )
            for own, sign, (_, label) in zip(pieces, signs, formulas)
        ]
        if all(equation.fits for equation in equations):
            return [Display(tuple(equations), aligned=True)]
    equations = [
        _alone(own, sign, label, room) for own, sign, (_, label) in zip(pieces, signs, formulas)
    ]
    displays = []
    for long, run in groupby(equations, lambda e: len(e.lines) > 1 and e.fits):
        members = tuple(run)
        displays += [Display((e,), aligned=True) for e in members] if long else [Display(members)]
    return displays


def _alone(pieces: list[_Piece], sign: int, label: str, room: float) -> Equation:
    left = _joined(pieces[:sign])
    layouts = [(*_fill(pieces, room - NUMBER), "")]
    if sign and width(left) < room / 3:
        layouts.insert(0, (*_fill(pieces[sign:], room - NUMBER - width(left)), left))
    _, lines, head = min(layouts, key=lambda layout: layout[0])
    if len(lines) == 1:
        return Equation((("", _joined(pieces)),), label, width(_joined(pieces)) <= room - _MARGIN)
    return _equation(head, lines, label, room - width(head))


def _equation(head: str, lines: list[str], label: str, room: float) -> Equation:
    rest = [
        line if head and RELATION.fullmatch(line.split()[0]) else rf"\quad {line}"
        for line in lines[1:]
    ]
    fits = max(map(width, [lines[0], *rest])) <= room - _MARGIN
    return Equation(((head, lines[0]), *(("", line) for line in rest)), label, fits)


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


def _words(latex: str) -> list[tuple[str, float]]:
    """The stretches between spaces outside braces, and what the brackets around each add to the
    cost of a break before it: the shorter a bracket, the worse it is to cut."""
    spaces, opened, brackets, braces = [-1], [], [], 0
    for found in _PARTS.finditer(latex):
        part = found[0]
        braces += (part in ("{", r"\begin")) - (part in ("}", r"\end"))
        if braces:
            continue
        if part == " ":
            spaces.append(found.start())
        elif part in ("(", "[", r"\{"):
            opened.append(found.start())
        elif part in (")", "]", r"\}") and opened:
            brackets.append((opened.pop(), found.end()))
    costs = [0.0] * len(spaces)
    for start, end in brackets:
        for inside in range(bisect(spaces, start), bisect(spaces, end - 1)):
            costs[inside] += 3 + 150 / width(latex[start:end])
    words = (latex[start + 1 : end] for start, end in pairwise([*spaces, len(latex)]))
    return [(word, cost) for word, cost in zip(words, costs) if word]


def _pieces(latex: str) -> list[_Piece]:
    pieces: list[_Piece] = []
    previous = ""
    for word, cost in _words(latex):
        if RELATION.fullmatch(previous) or BINARY.fullmatch(previous) or _GLUED.fullmatch(previous):
            pieces[-1] = replace(pieces[-1], latex=f"{pieces[-1].latex} {word}")
        elif RELATION.fullmatch(word) or word == r"\quad":
            pieces.append(_Piece(word, 2 * cost))
        elif BINARY.fullmatch(word) or _APART.match(word) or previous.endswith((",", ";")):
            pieces.append(_Piece(word, cost + 2))
        else:
            early = 3 if word.startswith((r"\sum", r"\prod")) else 0
            pieces.append(_Piece(word, cost + 9 - early, bool(pieces)))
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
