"""What a declared name means with the subscript, the brackets or the factor that follow it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.nodes import At, Question
from derive.errors import InputError
from derive.language.builtins import power
from derive.language.latex.notation import Use, listed
from derive.language.latex.syntax import Atom, Row, Shape, has
from derive.language.scope import Declaration, Kind
from derive.model.model import at_trial

if TYPE_CHECKING:
    from derive.language.latex.reader import Reader


def is_bracket(row: Row, position: int) -> bool:
    return (
        position < len(row) and row[position].shape is Shape.FENCE and row[position].text in "([{"
    )


def read(reader: Reader, use: Use, row: Row, start: int) -> tuple[sp.Basic, int]:
    """The value, and the first atom that it does not take."""
    scope, known, end = reader.scope, use.known, use.end
    slots = {name: reader.value(item) for name, item in use.slots.items()}
    if use.operand:
        slots[use.operand], end = reader.factor(row, end)
    count = 0 if is_bracket(row, end) else len(known.arguments)
    indices = [reader.value(item) for item in listed(use.index, count)] if use.index else []
    bracket = None
    if is_bracket(row, end) and not slots and _takes(reader, known, len(indices), row[end]):
        bracket, end = row[end], end + 1
        indices += map(reader.value, listed(bracket.parts[0]))
    elif known.kind is Kind.RESULT and is_bracket(row, end) and _is_needless(row[end]):
        raise InputError(f"this could be an argument of {known.name}, but its `symbol` has no slot")
    if slots:
        value = _filled(reader, known, slots)
    else:
        value = scope.index(known.name, indices) if indices else scope.value(known.name)
    if use.exponent:
        exponent = reader.exponent(use.exponent, row[start])
        if bracket and known.arguments and not (exponent.is_Integer and exponent > 0):
            raise InputError("this could be an inverse or an iterate; declare it with a `symbol`")
        value = power(value, exponent)
    return (reader.raised(value, bracket) if bracket else value), end


def _is_needless(bracket: Atom) -> bool:
    """Whether a bracket would do nothing around a factor."""
    (inside,) = bracket.parts
    numeric = all(atom.shape is not Shape.LETTER for atom in inside)
    return not (bracket.above or numeric or has(inside, "+", "-", "/"))


def _filled(reader: Reader, known: Declaration, slots: dict[str, sp.Basic]) -> sp.Basic:
    scope = reader.scope
    if known.kind is Kind.RESULT:
        return scope.call(known.name, [], slots)
    if not known.arguments:
        return scope.index(known.name, list(slots.values()))
    names = [argument.name for argument in known.arguments]
    return scope.call(known.name, [slots[n] if n in slots else scope.value(n) for n in names])


def _takes(reader: Reader, known: Declaration, indices: int, bracket: Atom) -> bool:
    """Whether the bracket holds the name's arguments, as in `X(t)`, or is a factor."""
    if known.arguments:
        return indices < len(known.arguments)
    scope = reader.scope
    if indices or known.kind in (Kind.PARAMETER, Kind.INDEX):
        return False
    if known.kind is Kind.SEQUENCE:
        return True
    if known.body is not None and not known.body.has(scope.time, *scope.variables):
        return False
    inside = reader.quantity(bracket.parts[0])
    if at_trial(inside, scope.variables, scope.time).has(At, Question):
        return False
    timed = inside.has(sp.oo, *(index.symbol for index in scope.of_kind(Kind.INDEX)))
    if known.kind is not Kind.RESULT:
        return timed or inside.is_Atom or scope.time.name == "t"
    if timed and inside not in (scope.time, sp.oo):
        raise InputError(f"this could be {known.name} at a time, or a product; give it a `symbol`")
    return timed
