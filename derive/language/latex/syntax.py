"""LaTeX text to rows of atoms, with one spelling for each sign. No name is looked up here."""

from __future__ import annotations

import re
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
    bold: bool = field(default=False, compare=False)  # or another shape of its letter
    upright: bool = field(default=False, compare=False)

    @property
    def has_scripts(self) -> bool:
        return bool(self.below or self.above or self.primes)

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

UNSEEN = "unseen"  # the text of a fence that is not printed, as in `{a b}^2`

_ONE = Atom(Shape.DIGIT, "1")  # an indicator, times the condition that follows it
_SPELLINGS = {
    "==": r"= := =: \equiv \coloneqq \eqqcolon \triangleq",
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
    "and": r"\land \cap",
    "or": r"\lor \cup",
    "%": r"\%",
}
_SIGNS = {spelling: sign for sign, all_ in _SPELLINGS.items() for spelling in all_.split()}
_FENCES = {"brace": "{}", "brack": "[]", "vert": "||", "floor": "⌊⌋", "ceil": "⌈⌉", "angle": "⟨⟩"}
_LETTERS = {*GREEK.values(), "ell"}
# Words of a remark on a relation that make it another relation.
_OTHER_SENSES = re.compile(
    r"(?i)[asdp]|st|sd|as|law|dist\w*|asym\w*|approx\w*|prob\w*|weak\w*|mod\w*"
)
CONDITIONS = ("for", "if", "when", "where", "provided", "forall", "whenever", "as")
_JOINING_WORDS = (
    *(*CONDITIONS, "all", "and", "or", "otherwise", "else", "with", "probability"),
    *("in", "mid", "bmod", "over", "choose", "wedge", "vee"),
)
_TAKE_SCRIPTS = ("|", "!", "%")  # of the signs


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


def _takes_scripts(atom: Atom) -> bool:
    if atom.shape is Shape.SIGN:
        return atom.is_(*_TAKE_SCRIPTS)
    return not atom.is_(*_JOINING_WORDS)


def _is_remark(row: Row) -> bool:
    """A reference, a step's number or letter in brackets, or words that give a reason."""
    if len(row) == 1 and row[0].shape is Shape.FENCE:
        inside = row[0].parts[0]
        if inside and all(a.shape is Shape.LETTER and not (a.below or a.above) for a in inside):
            return bool(re.fullmatch("[a-ce-z]|[ivx]+|[IVX]+", "".join(a.text for a in inside)))
    for atom in walk(row):
        if atom.shape is Shape.WORD and atom.upright:
            if _OTHER_SENSES.fullmatch(atom.text):
                return False
        elif not (
            atom.shape in (Shape.DIGIT, Shape.FENCE)
            or atom.is_("ref", "triangle", "dagger", *"*!.,-+")
            or atom.text == "Delta"
        ):
            return "".join(part.text for part in row) == "def"
    return True


def _without_braces(row: Row) -> Row:
    """A brace above or below groups a factor. Around terms it changes nothing."""
    found: list[Atom] = []
    for before, atom in zip((None, *row), row):
        if not atom.is_("brace"):
            found.append(atom)
        elif has(atom.parts[0][:1], "+", "-") or has(atom.parts[0], *RELATIONS):
            found += atom.parts[0]
        elif before and before.is_("-") and has(atom.parts[0], "+", "-"):
            raise Unreadable("it is not clear how much is subtracted; add brackets", atom.at)
        else:
            found.append(Atom(Shape.FENCE, "(", atom.at, atom.parts))
    return tuple(found)


def _with_logic(row: Row) -> Row:
    r"""`\wedge` is "and" after a whole condition, such as `x = 1`. It may also be a minimum."""
    found = list(row)
    for place, atom in enumerate(row):
        if atom.is_("wedge", "vee") and place:
            *others, last = pieces(row[:place], *RELATIONS)
            closed = others and all(part.shape is not Shape.LETTER for part in walk(last))
            after = row[place - 1]
            if closed or after.is_("gap") or (after.parts and has(after.parts[0], *RELATIONS)):
                found[place] = Atom(Shape.SIGN, "and" if atom.text == "wedge" else "or", atom.at)
    return tuple(found)


class _Atoms(Transformer):
    """Every rule gives a row, since braces without a script group nothing that can be seen."""

    def row(self, items: list[Row]) -> Row:
        row = _with_logic(_without_braces(tuple(atom for item in items for atom in item)))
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
        marks = {str(mark) for mark, _ in scripts}
        if len(row) == 1 and row[0].is_("brace") and len(scripts) == 1:  # its script is a remark
            return row
        if len(row) == 1 and not _takes_scripts(row[0]):
            raise Unreadable("a script has no meaning here", _at(scripts[0][0]))
        if len(row) == 1 and not (row[0].above or (row[0].below and "_" in marks)):
            atom = row[0]
        else:
            atom = Atom(Shape.FENCE, "(" if len(row) == 1 else UNSEEN, _at(scripts[0][0]), (row,))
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
            letter = name.removeprefix("var")
            return (Atom(Shape.LETTER, letter, _at(token), bold=letter != name),)
        shape = Shape.WORD if token.type == "COMMAND" else Shape[token.type]
        return (Atom(shape, name, _at(token)),)

    def text(self, parts: list[Token]) -> Row:
        (token,) = parts
        content = token[token.index("{") + 1 : -1].replace(r"\_", "_")
        if re.fullmatch("[A-Za-z]", content):
            return (Atom(Shape.LETTER, content, _at(token), upright="it{" not in token),)
        # A stop is prose, but any other sign stays, so that it cannot be lost silently.
        prose = re.sub(r"i\.e\.,?|\\[ ,;]", " ", content)
        words = re.findall(r"\w+(?:\.\d+)?|[^\w\s.:]", prose)
        shapes = (Shape.SIGN if word in ",;" else Shape.WORD for word in words)
        return tuple(Atom(*pair, _at(token), upright=True) for pair in zip(shapes, words))

    def braced(self, parts: list[Row]) -> Row:
        return parts[0]

    def decorated(self, parts: list[Any]) -> Row:
        token, row = parts
        name = token[1:].removeprefix("wide").removeprefix("math").replace("overline", "bar")
        if name in ("bf", "boldsymbol", "bm") or (name == "bb" and row[:1] == (_ONE,)):
            return tuple(replace(atom, bold=True) for atom in row)
        if name in ("rm", "it", "sf", "boxed"):
            return tuple(replace(atom, upright=name in ("rm", "sf")) for atom in row)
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
        if not _is_remark(remark) or len(row) != 1 or not row[0].is_(*RELATIONS):
            raise Unreadable(f"`{token}` is read only as a remark on a relation", _at(token))
        return row

    def nth_root(self, parts: list[Any]) -> Row:
        token, degree, closing, row = parts
        if closing != "]":
            raise Unreadable(f"`[` is closed by `{closing}`", _at(closing))
        return (Atom(Shape.BLOCK, "sqrt", _at(token), (row, degree)),)

    def fenced(self, parts: list[Any]) -> Row:
        opening, row, closing = parts
        pair = _fence(opening, 0) + _fence(closing, 1)
        if pair == "{." and len(row) == 1 and row[0].text in ("array", "matrix", "cases"):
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
