"""What the commas of a condition mean: `k = 1, 2, 3`, `0 < a, b < 1`, `n > 1, m > 2`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.errors import InputError
from derive.language.builtins import relation
from derive.language.latex.notation import find
from derive.language.latex.syntax import RELATIONS, Row, Shape, has, pieces, split, trimmed

if TYPE_CHECKING:
    from derive.language.latex.reader import Reader

_TESTS = (*RELATIONS, "in")


def conditions(reader: Reader, row: Row) -> Iterator[sp.Basic]:
    """Each condition of a row. An item without a relation is one of a list in its neighbour."""
    groups: list[Row] = []
    waiting: Row = ()
    items, commas = split(row, lambda atom: atom.is_(","))
    for item, comma in zip(items, [(), *((comma,) for comma in commas)]):
        if not trimmed(item):
            raise InputError("a formula is missing")
        if not has(item, *_TESTS) and not reader.is_event(item):
            waiting += comma + item
        elif groups and is_shared(reader, groups[-1], item, bool(waiting)):
            groups[-1] += waiting + comma + item
            waiting = ()
        elif groups and waiting:
            values, names = _parted(reader, waiting)
            groups[-1] += values
            groups.append((names + comma + item)[1:])
            waiting = ()
        else:
            groups.append(waiting + comma * bool(waiting) + item)
            waiting = ()
    if not groups:
        raise InputError("a condition is needed here, such as k = 1")
    groups[-1] += waiting
    return (_condition(reader, group) for group in groups)


def _parted(reader: Reader, items: Row) -> tuple[Row, Row]:
    r"""Of the items between two relations, those that end the first and those that begin the next.

    In `k = 1, 2, \quad i, j > 0` the space says so; without one, all must be numbers.
    """
    gaps = [i for i in range(len(items) - 1) if items[i].is_(",") and items[i + 1].is_("gap")]
    if len(gaps) == 1:
        return items[: gaps[0]], items[gaps[0] :]
    if not gaps and (has(items, "...") or all(a.shape is not Shape.LETTER for a in items)):
        return items, ()
    raise InputError(r"it is not clear where this list ends; part the conditions with \text{and}")


def is_shared(reader: Reader, left: Row, right: Row, listed: bool = False) -> bool:
    """Whether a comma between these lists what one pair of bounds holds, as in `0 < a, b < 1`."""
    (*lows, first), before = split(left, lambda atom: atom.is_(*_TESTS))
    (second, *_), after = split(right, lambda atom: atom.is_(*_TESTS))
    if not (before and after and first and second) or second[0].is_("gap"):
        return False
    if {before[-1].text[0], after[0].text[0]} not in ({"<"}, {">"}):
        return False
    first, low = pieces(first, ",")[-1], pieces(lows[-1], ",", "and", "gap")[-1]
    x, y, bound = map(reader.quantity, (first, second, low))
    if x.is_number or y.is_number or x == y or x.has(At) != y.has(At):
        return False
    names = [_is_name(reader, side) for side in (first, second)]
    clear = bound.is_number or (x.has(At) and not bound.has(At)) or listed
    if clear and all(names) and len(before) == 1:
        return True
    if all(names) or clear:
        raise InputError(r"these bounds may be shared or not; write each out, with \text{and}")
    return False


def _is_name(reader: Reader, row: Row) -> bool:
    use = find(row, 0, reader.scope, reader.notation)
    return bool(use and use.end == len(row) and not use.exponent)


def _condition(reader: Reader, row: Row) -> sp.Basic:
    if has(row, "in"):
        elements, *sets = pieces(row, "in")
        return sp.And(*(reader.member(e, of) for e in pieces(elements, ",") for of in sets))
    sides, signs = split(row, lambda atom: atom.is_(*RELATIONS))
    if not has(row, ","):
        return reader.test(row)
    if not signs:
        raise InputError("a condition is needed here, such as k = 1")
    if any(map(_may_be_one_number, sides)):
        raise InputError("this could be one number or a list; put spaces after the commas")
    lists = [pieces(side, ",") for side in sides]
    if not any(mark.is_("==") for mark in signs):
        pairs = zip(signs, pairwise([*map(reader.quantity, items)] for items in lists))
        return sp.And(*(relation(a, s.text, b) for s, ends in pairs for a, b in product(*ends)))
    if len(signs) > 1:
        raise InputError("a list of values belongs to one equation, as in k = 1, 2")
    return sp.And(*(among(reader, reader.quantity(name), lists[1]) for name in lists[0]))


def _may_be_one_number(side: Row) -> bool:
    text = "".join(a.text if a.shape in (Shape.DIGIT, Shape.SIGN) else "x" for a in side)
    tight = bool(side) and side[-1].at - side[0].at == len(side) - 1
    return tight and bool(re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", text))


def among(reader: Reader, value: sp.Expr, items: list[Row]) -> sp.Basic:
    r"""That the value is one of these, as in `1, 2, 5` or `1, 2, \dots, n`."""
    dots = [i for i, item in enumerate(items) if len(trimmed(item)) == 1 and has(item, "...")]
    if not dots:
        return sp.Or(*(relation(value, "==", reader.quantity(item)) for item in items))
    head, tail = (
        [*map(reader.quantity, part)] for part in (items[: dots[0]], items[dots[0] + 1 :])
    )
    space = Space(reader.ranges)
    steps = {b - a for part in (head, tail) for a, b in pairwise(part)}
    falls = head and tail and sign(tail[-1] - head[0], space) in Sign.NONPOSITIVE
    if not head or steps - {1} or falls:
        raise InputError("a list of values must count up in ones")
    if not space.is_integer(value - head[0]):
        raise InputError("a list with dots is for a name that is declared to be a whole number")
    return sp.And(
        relation(value, ">=", head[0]), *(relation(value, "<=", end) for end in tail[-1:])
    )
