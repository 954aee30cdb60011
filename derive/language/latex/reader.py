"""Rows of atoms to quantities and conditions: precedence, and what juxtaposition means."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import absolute
from derive.errors import InputError
from derive.language import builtins
from derive.language.builtins import number
from derive.language.latex import cases, lists, names, operators
from derive.language.latex.ellipsis import filled
from derive.language.latex.notation import Pattern, find
from derive.language.latex.syntax import (
    INTERVALS,
    RELATIONS,
    UNSEEN,
    Atom,
    Row,
    Shape,
    Unreadable,
    has,
    pieces,
    split,
    trimmed,
    walk,
)
from derive.language.plain import Chain
from derive.language.scope import Scope

_BRACKETS = {"|": absolute, "⌊": sp.floor, "⌈": sp.ceiling}


@dataclass(frozen=True)
class Reader:
    scope: Scope
    notation: list[Pattern]
    ranges: Mapping[sp.Symbol, Range]  # what a sum without limits runs over
    met: list[sp.Basic] = field(default_factory=list)  # the parts of the chain being read

    def binding(self, name: str) -> Reader:
        return replace(self, scope=self.scope.binding(name), met=[])

    def chain(self, row: Row) -> Chain:
        sides, signs = split(row, lambda atom: atom.is_(*RELATIONS))
        for mark, before, after in zip(signs, sides, sides[1:]):
            if not (before and after):
                raise Unreadable("this relation lacks a side", mark.at)
        own = replace(self, met=[])
        values = tuple(map(own.value, sides))
        return Chain(values, tuple(mark.text for mark in signs), tuple(own.met))

    def condition(self, row: Row) -> sp.Basic:
        options = [pieces(option, "and", ";") for option in pieces(row, "or")]
        if options[1:] and has(row, ",", "and", ";"):
            raise InputError('it is not clear what "or" joins; add brackets')
        tests = ([t for part in parts for t in lists.conditions(self, part)] for parts in options)
        return sp.Or(*(sp.And(*parts) for parts in tests))

    def test(self, row: Row) -> sp.Basic:
        """One chain of relations, or an event."""
        chain = self.chain(row)
        if not chain.operators:
            return chain.sides[0]
        return sp.And(*map(builtins.relation, chain.sides, chain.operators, chain.sides[1:]))

    def is_event(self, row: Row) -> bool:
        return not has(row, "...") and not isinstance(self.value(row), sp.Expr)

    def member(self, element: Row, of: Row) -> sp.Basic:
        r"""`x \in (0, 1]` or `k \in \{0, 1\}`."""
        value, space, of = self.quantity(element), Space(self.ranges), trimmed(of)
        name = of[0].text if len(of) == 1 and not of[0].has_scripts else ""
        if name == "R_bb" or (name == "Z_bb" and space.is_integer(value)):
            return sp.true
        if name == "N_bb" and space.is_integer(value) and sign(value, space) in Sign.NONNEGATIVE:
            return sp.true  # the declared domain says whether 0 is among them
        if not name or of[0].shape is not Shape.FENCE:
            raise InputError("write this set as an interval, a list of values, or a domain")
        if of[0].text == "{":
            return lists.among(self, value, pieces(of[0].parts[0], ","))
        items = [*map(self.quantity, pieces(of[0].parts[0], ","))]
        if len(items) != 2 or of[0].text not in INTERVALS:
            raise InputError("an interval has two ends")
        ends = zip((items[0], value), INTERVALS[of[0].text], (value, items[1]))
        return sp.And(*(builtins.relation(*end) for end in ends))

    def quantity(self, row: Row) -> sp.Expr:
        return number(self.value(row))

    def value(self, row: Row) -> sp.Basic:
        """A sum of terms, or a condition where the row has a relation."""
        if has(_paired(row), *RELATIONS, "in", "and", "or"):
            return self.condition(_paired(row))
        row = _paired(tuple(atom for atom in row if not atom.is_("gap", "&")))
        if not row:
            raise InputError("a formula is missing")
        cuts = [
            i
            for i, atom in enumerate(row)
            if i and atom.is_("+", "-") and not row[i - 1].is_("+", "-", "*", "/")
        ]
        terms = [row[i:j] for i, j in zip([0, *cuts], [*cuts, len(row)])]
        if len(terms) == 1:
            return self.term(row)
        dots = [i for i, term in enumerate(terms) if len(term) == 2 and term[1].is_("...")]
        values = [number(self.term(term)) for i, term in enumerate(terms) if i not in dots[:1]]
        if not dots:
            operators.check_ends(self, terms, values)
            return sp.Add(*values)
        with placed(terms[dots[0]][1]):
            return filled(Sum, values[: dots[0]], values[dots[0] :])

    def term(self, row: Row) -> sp.Basic:
        """A product. After a slash only one factor may follow, since `1/2b` has two readings."""
        factors: list[Any] = []
        position, dots = 0, None
        while position < len(row):
            atom = row[position]
            if atom.is_("bmod") and factors and dots is None:
                modulus, position = self.factor(row, position + 1)
                if position < len(row):
                    raise Unreadable("it is not clear where the modulus ends", atom.at)
                return self.builtin("mod", sp.Mul(*map(number, factors)), modulus)
            joins = bool(position) and atom.is_("*", "/")
            position += joins
            if position < len(row) and row[position].is_("...") and dots is None:
                position, dots = position + 1, len(factors)
                continue
            if position and not joins and _is_mixed_number(row[position - 1], atom):
                raise Unreadable("this could be a mixed number or a product", atom.at)
            if position and _is_aside(row[position - 1], atom):
                raise Unreadable(r"this could be a condition or a factor; put \quad first", atom.at)
            value, position = self.factor(row, position)
            if joins and atom.is_("/"):
                if position < len(row) and not row[position].is_("*", "/"):
                    cause = "it is not clear how much the slash divides by; add brackets"
                    raise Unreadable(cause, atom.at)
                value = builtins.power(value, -sp.S.One)
            factors.append(value)
        if dots is not None:
            return filled(Product, factors[:dots], factors[dots:])
        return factors[0] if len(factors) == 1 else sp.Mul(*map(number, factors))

    def factor(self, row: Row, start: int) -> tuple[Any, int]:
        """The factor that begins here, with its exponent, and where it ends."""
        if start == len(row):
            raise Unreadable("a factor is missing after this", row[-1].at)
        atom = row[start]
        with placed(atom):
            if atom.is_("+", "-"):
                value, end = self.factor(row, start + 1)
                return (-number(value) if atom.is_("-") else value), end
            if use := find(row, start, self.scope, self.notation):
                value, end = names.read(self, use, row, start)
            elif atom.shape in (Shape.LETTER, Shape.WORD):
                value, end = operators.read(self, row, start)
            elif atom.shape is Shape.DIGIT or atom.is_("."):
                value, end = self._number(row, start)
            elif derivative := operators.derivative(self, row, start):
                value, end = derivative
            else:
                self.met.append(inner := self._enclosed(atom))
                value, end = self.raised(inner, atom), start + 1
            self.met.append(value)
            while end < len(row) and row[end].is_("!", "%"):
                if row[end].is_("!") and row[end - 1].is_("!"):
                    raise Unreadable("a double factorial is not understood", row[end].at)
                value = number(value)
                value = value / 100 if row[end].is_("%") else self.builtin("factorial", value)
                value, end = self.raised(value, row[end]), end + 1
            return value, end

    def builtin(self, name: str, *arguments: Any, given: Any = None) -> sp.Basic:
        """A function that is written as a command, whatever the file calls by that name."""
        return replace(self.scope, declarations={}).call(name, arguments, given=given)

    def raised(self, value: Any, atom: Atom) -> Any:
        """The value with the exponent of the atom that ends it."""
        if atom.below is not None or atom.primes:
            raise Unreadable("a subscript or a prime has no meaning here", atom.at)
        if atom.shape is Shape.FENCE and len(atom.above or ()) == 1 and has(atom.above or (), "+"):
            return self.builtin("max", value, sp.S.Zero)
        return (
            value if atom.above is None else builtins.power(value, self.exponent(atom.above, atom))
        )

    def exponent(self, row: Row, base: Atom) -> sp.Expr:
        """An upright letter is a mark, as of a transpose, and so may be one in brackets."""
        marks = [atom for atom in row if not atom.is_("-")]
        letter = len(marks) == 1 and len(marks[0].text) == 1
        bold = any(atom.bold for atom in walk((base, *row)))
        if letter and (marks[0].upright or (bold and marks[0].text == "T")):
            raise InputError("this could be a transpose or a label; declare it with a `symbol`")
        bracketed = len(row) == 1 and row[0].shape is Shape.FENCE and row[0].text in "([{⟨"
        if bracketed and len(row[0].parts[0]) == 1 and not row[0].has_scripts:
            raise InputError("this could be a power or a label; declare it with a `symbol`")
        return self.quantity(row)

    def _number(self, row: Row, start: int) -> tuple[sp.Expr, int]:
        end, text = start, ""
        while end < len(row) and (row[end].shape is Shape.DIGIT or row[end].is_(".")):
            text, end = text + row[end].text, end + 1
            if row[end - 1].has_scripts:
                break
        # A space may part the thousands, or the decimals.
        places = zip(row[start:end], row[start + 1 : end])
        shown = text[0] + "".join(" " * (b.at > a.at + 1) + b.text for a, b in places)
        if " " in shown and not re.fullmatch(r"(\d{1,3}( \d{3})*|\d*)(\.\d[\d ]*)?", shown):
            raise InputError(rf"`{shown}` could be one number or a product; write \cdot")
        if not re.fullmatch(r"\d*\.?\d+", text):
            raise InputError(f"`{text}` is not a number")
        if text == "1" and (event := row[start].below):
            return self.raised(number(self._event(event)), replace(row[start], below=None)), end
        script = row[start - 1].above or row[start - 1].below if start else None
        if script and script[-1].shape is Shape.DIGIT and script[-1].at + 1 == row[start].at:
            raise InputError("a script of several digits needs braces")
        return self.raised(sp.Rational(text), row[end - 1]), end

    def _event(self, row: Row) -> sp.Basic:
        if isinstance(event := self.value(row), sp.Expr):
            raise InputError("an indicator needs an event, such as x_n = 1")
        return event

    def _enclosed(self, atom: Atom) -> sp.Basic:
        if atom.text == UNSEEN:
            inner = _paired(atom.parts[0])
            value, end = self.factor(inner, 0) if inner else (None, -1)
            if end != len(inner) or inner[0].is_("+", "-"):
                raise InputError("it is not clear what the script belongs to; add brackets")
            return value
        if atom.shape is Shape.FENCE:
            if len(atom.text) > 1:
                raise InputError(f"`{atom.text[0]}` is closed by `{atom.text[1]}`")
            value = self.value(atom.parts[0])
            if atom.text == "⟨":
                return self.builtin("E", value)
            return _BRACKETS[atom.text](number(value)) if atom.text in _BRACKETS else value
        if atom.text == "cases":
            return cases.as_value(self, atom)
        if atom.text not in ("frac", "binom", "sqrt"):
            raise InputError(f"`{atom.text}` is not understood here")
        first, *rest = map(self.quantity, atom.parts)
        if atom.text == "binom":
            return self.builtin("binomial", first, *rest)
        inverse = builtins.power(rest[0] if rest else sp.Integer(2), -sp.S.One)
        if atom.text == "frac":
            return first * inverse
        root = builtins.power(first, inverse)
        if rest and rest[0].is_odd and sign(first, Space(self.ranges)) not in Sign.NONNEGATIVE:
            negative = builtins.relation(first, "<", sp.S.Zero)
            return builtins.conditional([(-((-first) ** inverse), negative), (root, sp.true)])
        return root


@contextmanager
def placed(atom: Atom) -> Iterator[None]:
    """Give bad input the position of this atom, unless it has a closer one."""
    try:
        yield
    except Unreadable:
        raise
    except InputError as error:
        raise Unreadable(error.cause, atom.at) from None


def _is_mixed_number(before: Atom, atom: Atom) -> bool:
    digits = [before, *(inner for part in atom.parts for inner in part)]
    return atom.text == "frac" and all(d.shape is Shape.DIGIT and not d.above for d in digits)


def _is_aside(before: Atom, atom: Atom) -> bool:
    """Round brackets around a relation are an indicator only after a bold 1."""
    relates = (
        atom.shape is Shape.FENCE and atom.text == "(" and has(atom.parts[0], *RELATIONS, "in")
    )
    return relates and before.shape is not Shape.SIGN and not (before.text == "1" and before.bold)


def _paired(row: Row) -> Row:
    """Bars as brackets. A bar closes where one is open and an operand has just ended."""
    levels: list[list[Atom]] = [[]]
    for atom in row:
        if not atom.is_("|"):
            levels[-1].append(atom)
        elif len(levels) > 1 and levels[-1] and not levels[-1][-1].is_("+", "-", "*", "/"):
            inner = tuple(levels.pop())
            levels[-1].append(replace(atom, shape=Shape.FENCE, parts=(inner,)))
        elif atom.has_scripts:
            raise Unreadable("a script has no meaning here", atom.at)
        else:
            levels.append([])
    if len(levels) > 1:
        raise Unreadable("a bar has no partner", next(a.at for a in row if a.is_("|")))
    return tuple(levels[0])
