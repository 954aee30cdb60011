"""Cutting a space into parts on each of which a relation is decided."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from derive.algebra.cases import Values, zeros
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Range, Space

_FEW = 4  # a whole quantity with no more values than this on one side takes each in turn


class Part(NamedTuple):
    values: Values  # to be substituted
    space: Space


def split(relation: sp.Rel, space: Space) -> list[Part]:
    """Parts that cover the space. The relation compares something with 0."""
    quantity = relation.lhs
    if isinstance(quantity, sp.Mod):
        return _residues(quantity.args[0], quantity.args[1], space)
    whole, known = space.is_integer(quantity), sign(quantity, space)
    sides = [side for side in (1, -1) if (Sign.POSITIVE if side > 0 else Sign.NEGATIVE) in known]
    if relation.rel_op in ("==", "!="):
        if len(sides) == 2:
            return [*where_zero(quantity, space), Part({}, space.assuming(_is(quantity, "!=")))]
        beside = (part for side in sides for part in _beyond(quantity, side, True, whole, space))
        return [*where_zero(quantity, space), *beside]
    closed = 1 if relation.rel_op in (">=", "<") else -1
    return [
        *_beyond(quantity, -closed, True, whole, space),
        *_beyond(quantity, closed, False, whole, space),
    ]


def where_zero(quantity: sp.Expr, space: Space) -> list[Part]:
    """Parts that cover the zeros of a quantity."""
    rational = quantity.is_rational_function() and not quantity.atoms(sp.Function)
    found = zeros(quantity, space) if rational or _is_power_law(quantity) else None
    if found is None:
        return [Part({}, space.assuming(_is(quantity, "==")))]
    parts = (Part(values, space.fixing(values)) for values in found)
    return [part for part in parts if not is_empty(part.space)]


def each_value(symbol: sp.Symbol, space: Space, most: int) -> list[Part] | None:
    """One part for each value of a whole symbol, if it has few."""
    known = space.ranges.get(symbol)
    if not known or not known.integer or not known.low.is_Integer:
        return None
    bounded = not known.high.is_infinite or any(fact.has(symbol) for fact in space.facts)
    if not bounded or not decide(symbol < known.low + most, space):
        return None
    count = next(k for k in range(1, most + 1) if decide(symbol < known.low + k, space))
    parts = (
        Part({symbol: known.low + k}, space.fixing({symbol: known.low + k})) for k in range(count)
    )
    return [part for part in parts if not is_empty(part.space)]


def is_empty(space: Space) -> bool:
    """Whether some fact is shown to contradict the ranges and the facts before it."""
    return any(
        decide(fact, replace(space, facts=space.facts[:position])) is False
        for position, fact in enumerate(space.facts)
    )


def _is_power_law(quantity: sp.Expr) -> bool:
    return all(
        node.is_Atom or node.is_Add or node.is_Mul or node.is_Pow
        for node in sp.preorder_traversal(quantity)
    )


def _is(quantity: sp.Expr, operator: str) -> sp.Rel:
    return sp.Rel(quantity, 0, operator, evaluate=False)


def _beyond(
    quantity: sp.Expr, side: int, strict: bool, whole: bool, space: Space
) -> Iterator[Part]:
    """Where the quantity lies on one side of zero."""
    if whole:
        for count in range(_FEW + 1):
            if sign(side * quantity - count - int(strict), space) is Sign.NEGATIVE:
                for value in range(strict, strict + count):
                    yield from where_zero(sp.expand(quantity - side * value), space)
                return
    elif not strict and sign(side * quantity, space) in Sign.NONPOSITIVE:
        yield from where_zero(quantity, space)
        return
    operator = (">" if side > 0 else "<") + ("" if strict else "=")
    yield Part({}, space.assuming(_is(quantity, operator)))


def _residues(symbol: sp.Symbol, modulus: sp.Integer, space: Space) -> list[Part]:
    quotient = sp.Dummy(symbol.name)
    wider = space.including({quotient: Range(integer=True)})
    choices = [{symbol: modulus * quotient + residue} for residue in range(modulus)]
    return [Part(values, wider.fixing(values)) for values in choices]
