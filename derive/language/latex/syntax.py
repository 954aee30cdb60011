"""LaTeX text to rows of atoms, with one spelling for each sign. No name is looked up here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from derive.errors import InputError
from derive.language.names import GREEK


class Shape(Enum):
    LETTER = auto()
    DIGIT = auto()
    WORD = auto()  # upright text, or a command such as \exp
    SIGN = auto()
    FENCE = auto()  # brackets; `text` is the opening one, or both of a half-open interval
    BLOCK = auto()  # a fraction, a root or an environment


@dataclass(frozen=True)
class Atom:
    shape: Shape
    text: str
    at: int = field(default=0, compare=False)
    parts: tuple[Row, ...] = ()
    below: Row | None = None
    above: Row | None = None
    primes: int = 0
    bold: bool = field(default=False, compare=False)

    def is_(self, *texts: str) -> bool:
        """Whether this is one of some signs or words."""
        return self.text in texts and self.shape in (Shape.SIGN, Shape.WORD)


Row = tuple[Atom, ...]


class Unreadable(InputError):
    """A cause, and the character at which it lies."""

    def __init__(self, cause: str, at: int) -> None:
        super().__init__(cause)
        self.at = at

    def within(self, text: str) -> InputError:
        excerpt = " ".join(text[self.at : self.at + 30].split())
        place = f"character {self.at + 1}, at `{excerpt}`" if excerpt else "at the end"
        return InputError(f"{self.cause} ({place})")


RELATIONS = ("==", "!=", "<", "<=", ">", ">=", "~=")
# By a fence's text: how its ends compare with what lies between them.
INTERVALS = {"(": ("<", "<"), "[": ("<=", "<="), "(]": ("<", "<="), "[)": ("<=", "<")}

_ONE = Atom(Shape.DIGIT, "1")  # an indicator, times the condition that follows it
_SPELLINGS = {
    "==": r"= := \equiv \coloneqq",
    "!=": r"\ne \neq",
    "<": r"\lt",
    ">": r"\gt",
    "<=": r"\le \leq \leqslant \leqq",
    ">=": r"\ge \geq \geqslant \geqq",
    "~=": r"\simeq \approx \cong \doteq",
    "*": r"\cdot \times \ast \star",
    "/": r"\div",
    "|": r"\vert",
    "...": r"\dots \ldots \cdots \vdots \dotsb \dotsc",
    "gap": r"\quad \qquad",
    "to": r"\to \rightarrow \longrightarrow",
    "implies": r"\implies \Rightarrow \Longrightarrow",
    "and": r"\land \wedge \cap",
    "or": r"\lor \vee \cup",
    "%": r"\%",
}
_SIGNS = {spelling: sign for sign, all_ in _SPELLINGS.items() for spelling in all_.split()}
_FENCES = {"brace": "{}", "brack": "[]", "vert": "||", "floor": "⌊⌋", "ceil": "⌈⌉", "angle": "⟨⟩"}
_LETTERS = {*GREEK.values(), "ell"}
_PASTED = str.maketrans(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("×·⋅∗", "*"),
        **dict.fromkeys("′’", "'"),
        **dict.fromkeys("\u200b\ufeff\u2060", ""),
        **{"≤": "<=", "≥": ">=", "≠": "!=", "∣": "|", "∞": r"\infty ", "→": r"\to "},
        **{"≈": r"\approx ", "≃": r"\simeq ", "∑": r"\sum ", "∏": r"\prod "},
        **{letter: f"\\{name} " for letter, name in GREEK.items()},
    }
)
_REWRITES = {
    "[₀-₉ₐ-ₜᵢⱼ]+": r"_{\g<0>}",
    "[⁰¹²³⁴-⁹⁺⁻ⁿⁱ]+": r"^{\g<0>}",
    r"\\\\\[[\d.-]+[a-z]{2}\]": r"\\\\",
    r"(?<!\\)\.\.\.": r"\\dots ",
    r"\\not\s*=": "!=",
    # A reason in the margin, as in `&& \text{by symmetry}`.
    r"(&\s*&|\\q?quad)\s*\\text\s*\{\s*\(?(?i:by|since|because|using|from)\b"
    r"([^{}]|\{[^{}]*\})*\}(?=\s*($|\\\\|\\(end|label|tag|nonumber|notag)))": "",
    r"(?<=\d)\{,\}(?=\d{3}(?!\d))": "",
}


def typed(text: str) -> str:
    """Pasted characters as commands, and mathematics moved out of `\\text{... $x$ ...}`."""
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    text = unicodedata.normalize("NFKC", text).translate(_PASTED)

    def split(found: re.Match[str]) -> str:
        pieces = re.split(r"(\$[^$]*\$|[()])", found[1])
        return "".join(p if i % 2 else rf"\text{{{p}}}" for i, p in enumerate(pieces) if p)

    return re.sub(r"\\(?:text|mbox)\s*\{((?:[^{}$]|\$[^$]*\$)*)\}", split, text)


def read_atoms(text: str) -> Row:
    """Raises `Unreadable`."""
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except UnexpectedCharacters as error:
        raise Unreadable(f"unexpected {error.char!r}", error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise Unreadable("a bracket, a brace or a script is unfinished", len(text)) from None
        raise Unreadable(f"unexpected `{error.token}`", error.token.start_pos or 0) from None


def split(row: Row, is_mark: Callable[[Atom], bool]) -> tuple[list[Row], list[Atom]]:
    """The pieces between marks, and the marks."""
    cuts = [i for i, atom in enumerate(row) if is_mark(atom)]
    pieces = [row[i + 1 : j] for i, j in zip([-1, *cuts], [*cuts, len(row)])]
    return pieces, [row[i] for i in cuts]


def pieces(row: Row, *marks: str) -> list[Row]:
    return split(row, lambda atom: atom.is_(*marks))[0]


def has(row: Row, *texts: str) -> bool:
    return any(atom.is_(*texts) for atom in row)


def trimmed(row: Row) -> Row:
    """Without the spaces and the punctuation around it."""
    while row and row[-1].is_("gap", "&", ",", ".", ";"):
        row = row[:-1]
    while row and row[0].is_("gap", "&", ","):
        row = row[1:]
    return row


def walk(row: Row) -> Iterator[Atom]:
    for atom in row:
        yield atom
        for inner in (*atom.parts, atom.below or (), atom.above or ()):
            yield from walk(inner)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("latex.lark").read_text("utf-8")
    return Lark(grammar, start="row", parser="lalr", lexer="basic", transformer=_Atoms())


def _at(token: Token) -> int:
    return token.start_pos or 0


def _fence(token: Token, side: int) -> str:
    return next((pair[side] for name, pair in _FENCES.items() if name in token), token[-1])


class _Atoms(Transformer):
    """Every rule gives a row, since braces without a script group nothing that can be seen."""

    def row(self, items: list[Row]) -> Row:
        row = tuple(atom for item in items for atom in item)
        halves, marks = split(row, lambda atom: atom.is_("over", "choose"))
        if len(marks) == 1:
            name = "frac" if marks[0].text == "over" else "binom"
            return (Atom(Shape.BLOCK, name, marks[0].at, tuple(halves)),)
        return row

    def script(self, parts: list[Any]) -> tuple[Token, Row]:
        return parts[0], parts[1] if len(parts) > 1 else ()

    def item(self, parts: list[Any]) -> Row:
        row, *scripts = parts
        if not scripts:
            return row
        if len(row) == 1 and row[0].is_("brace"):  # its script is a remark
            return (Atom(Shape.FENCE, "(", row[0].at, row[0].parts),)
        marks = {str(mark) for mark, _ in scripts}
        if len(row) == 1 and not (row[0].above or (row[0].below and "_" in marks)):
            atom = row[0]
        else:
            atom = Atom(Shape.FENCE, "(", _at(scripts[0][0]), (row,))
        for mark, script in scripts:
            side = "below" if mark == "_" else "above"
            if side == "above" and all(part.is_("prime") for part in script):
                atom = replace(atom, primes=atom.primes + len(script) + (mark == "'"))
            elif getattr(atom, side) is not None:
                raise Unreadable("a double script needs braces", _at(mark))
            else:
                atom = replace(atom, **{side: script})
        return (atom,)

    def single(self, parts: list[Token]) -> Row:
        (token,) = parts
        name = token.removeprefix("\\") if token.type == "COMMAND" else str(token)
        if token in _SIGNS or token.type == "SIGN":
            return (Atom(Shape.SIGN, _SIGNS.get(token, name), _at(token)),)
        if name.removeprefix("var") in _LETTERS:
            return (Atom(Shape.LETTER, name.removeprefix("var"), _at(token)),)
        shape = Shape.WORD if token.type == "COMMAND" else Shape[token.type]
        return (Atom(shape, name, _at(token)),)

    def text(self, parts: list[Token]) -> Row:
        (token,) = parts
        content = token[token.index("{") + 1 : -1].replace(r"\_", "_")
        if re.fullmatch("[A-Za-z]", content):
            return (Atom(Shape.LETTER, content, _at(token)),)
        # Punctuation is prose, but any other sign stays, so that it cannot be lost silently.
        words = re.findall(r"\w+(?:\.\d+)?|[^\w\s.,;:\\]", content.replace("i.e.", ""))
        return tuple(Atom(Shape.WORD, word, _at(token)) for word in words)

    def braced(self, parts: list[Row]) -> Row:
        return parts[0]

    def decorated(self, parts: list[Any]) -> Row:
        token, row = parts
        name = token[1:].removeprefix("wide").removeprefix("math").replace("overline", "bar")
        if name in ("bf", "boldsymbol", "bm"):
            return tuple(replace(atom, bold=True) for atom in row)
        if name in ("rm", "it", "sf", "boxed") or (name == "bb" and row[:1] == (_ONE,)):
            return row
        if name.endswith("brace"):
            return (Atom(Shape.SIGN, "brace", _at(token), (row,)),)
        if len(row) != 1 or row[0].shape is not Shape.LETTER:
            return (Atom(Shape.BLOCK, name, _at(token), (row,)),)
        if name == "bb" and row[0].text in "EPV":
            return (replace(row[0], shape=Shape.WORD, text=row[0].text.replace("V", "Var")),)
        return (replace(row[0], text=f"{row[0].text}_{name}", at=_at(token)),)

    def command(self, parts: list[Any]) -> Row:
        token, *rows = parts
        return (
            Atom(
                Shape.BLOCK,
                re.sub(r"^\\(nice|[dtcs])?(?=frac|binom|sqrt)", "", token),
                _at(token),
                tuple(rows),
            ),
        )

    def annotated(self, parts: list[Any]) -> Row:
        """A remark on a relation is dropped, unless it may change the meaning, as `d` does."""
        token, remark, row = parts
        lettered = any(atom.shape is Shape.LETTER or atom.is_("a", "law") for atom in remark)
        if lettered or len(row) != 1 or not row[0].is_(*RELATIONS):
            raise Unreadable(f"`{token}` is read only as a remark on a relation", _at(token))
        return row

    def nth_root(self, parts: list[Any]) -> Row:
        token, degree, _, row = parts
        return (Atom(Shape.BLOCK, "sqrt", _at(token), (row, degree)),)

    def fenced(self, parts: list[Any]) -> Row:
        opening, row, closing = parts
        pair = _fence(opening, 0) + _fence(closing, 1)
        if pair == "{." and len(row) == 1 and row[0].shape is Shape.BLOCK:
            return (replace(row[0], text="cases"),)
        if pair in INTERVALS and has(row, ","):
            return (Atom(Shape.FENCE, pair, _at(opening), (row,)),)
        if pair != "()" and pair not in _FENCES.values():
            raise Unreadable(f"`{opening}` is closed by `{closing}`", _at(closing))
        return (Atom(Shape.FENCE, pair[0], _at(opening), (row,)),)

    def environment(self, parts: list[Any]) -> Row:
        opening, row, closing = parts
        name, ended = (re.findall("[A-Za-z]+", token)[1] for token in (opening, closing))
        if name != ended:
            raise Unreadable(f"`{opening}` is closed by `{closing}`", _at(closing))
        if re.match(
            "equation|align|gather|multline|split|(IEEE)?eqnarray|dmath|displaymath|flalign", name
        ):
            return row
        return (Atom(Shape.BLOCK, name.removeprefix("d"), _at(opening), (row,)),)
