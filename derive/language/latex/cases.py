"""The `cases` environment: a value by cases, or one statement for each case."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.nodes import At, Expectation, Probability
from derive.errors import InputError
from derive.language.builtins import conditional, number
from derive.language.latex.statement import Statement
from derive.language.latex.syntax import Atom, Row, Shape, pieces, trimmed
from derive.language.plain import Chain
from derive.language.scope import Kind

if TYPE_CHECKING:
    from derive.language.latex.reader import Reader

# Two laws are equal when every function has the same mean under both.
ANY_FUNCTION = sp.Function("any_function")


@dataclass(frozen=True)
class Case:
    chain: Chain
    test: sp.Basic | None
    chance: Chain | None  # after "with probability"


def as_value(reader: Reader, atom: Atom) -> sp.Expr:
    cases = _cases(reader, atom)
    if any(case.test is None or case.chance or case.chain.operators for case in cases):
        raise InputError("inside a formula, each case needs one value and one condition")
    return conditional([(case.chain.sides[0], case.test) for case in cases])


def as_statements(reader: Reader, head: Chain, operator: str, atom: Atom) -> Iterator[Statement]:
    """What `head = cases` says, with each "with probability" read as given the present state."""
    cases, left = _cases(reader, atom), head.sides[-1]
    if atom.has_scripts:
        raise InputError("a script has no meaning here")
    if head.operators:
        yield Statement(head)
    if len({case.test is None for case in cases}) > 1:
        raise InputError("either every case has a condition, or none has")
    earlier: list[sp.Basic] = []
    for case in cases:
        if case.test is not None:
            when = sp.Not(sp.Or(*earlier)) if case.test is sp.true else case.test
            earlier.append(case.test)
            chain = Chain((left, *case.chain.sides), (operator, *case.chain.operators))
            yield Statement(chain, when)
            if case.chance:
                chance = Probability(when, _present(reader))
                yield Statement(Chain((chance, *case.chance.sides), ("==", *case.chance.operators)))
        else:
            yield from (Statement(c) for c in (case.chain, case.chance) if c and c.operators)
    if not earlier:
        terms = (
            number(case.chance.sides[0]) * ANY_FUNCTION(number(case.chain.sides[0]))
            for case in cases
            if case.chance
        )
        mean = Expectation(ANY_FUNCTION(number(left)), _present(reader))
        yield Statement(Chain((mean, sp.Add(*terms)), (operator,)))


def _present(reader: Reader) -> sp.Tuple:
    states = reader.scope.of_kind(Kind.STATE)
    if not states:
        raise InputError('"with probability" needs a model')
    return sp.Tuple(*(At(state.name, reader.scope.time) for state in states))


def _cases(reader: Reader, atom: Atom) -> list[Case]:
    rows: list[tuple[Row, Row]] = []
    for line in pieces(atom.parts[0], "\\\\"):
        value, *cells = pieces(line, "&") if line else [()]
        value, rest = trimmed(value), tuple(part for cell in cells for part in cell)
        if not value and rows:
            rows[-1] = (rows[-1][0], rows[-1][1] + rest)
        elif not all(part.is_("...") for part in value):
            rows.append((value, rest))
    if not rows:
        raise InputError("there are no cases")
    return [Case(reader.chain(value), *_qualifiers(reader, rest)) for value, rest in rows]


def _qualifiers(reader: Reader, row: Row) -> tuple[sp.Basic | None, Chain | None]:
    """A case's condition and its probability. A remark in words, in brackets, is passed over."""
    flat: list[Atom] = []
    for i, atom in enumerate(row):
        inside = atom.parts[0] if atom.shape is Shape.FENCE else (atom,)
        if atom.parts and flat and inside and all(_is_prose(reader, part) for part in inside):
            continue
        alone = trimmed(row[i:]) == (atom,) and not flat and not atom.above
        flat += inside if alone or any(part.is_("probability") for part in inside) else (atom,)
    said = tuple(atom for atom in flat if not atom.is_("if", "for", "when", "with"))
    test, *chances = map(trimmed, pieces(said, "probability", "prob"))
    if not (test or chances) or len(chances) > 1:
        raise InputError("each case needs a condition or a probability, after &")
    chance = reader.chain(chances[0]) if chances else None
    if len(test) == 1 and test[0].is_("otherwise", "else"):
        return sp.true, chance
    return (reader.condition(test) if test else None), chance


def _is_prose(reader: Reader, atom: Atom) -> bool:
    known = atom.is_("infty", "probability") or atom.text in reader.scope.declarations
    return atom.shape is Shape.WORD and not known
