"""What a tactic proposes, and the simplest tactic."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.splitting import Part, each_value
from derive.algebra.tree import substitute

_VALUES = 64


class Plan(NamedTuple):
    """The expression is zero if every goal is zero on its space."""

    method: str
    goals: Iterable[tuple[sp.Expr, Space]]
    descends: bool = True  # it counts towards the depth of a proof


Tactic = Callable[[sp.Expr, Space], Iterator[Plan]]


def by_parts(expr: sp.Expr, parts: Iterable[Part], method: str = "cases") -> Plan:
    return Plan(method, ((substitute(expr, part.values), part.space) for part in parts), False)


def by_enumeration(expr: sp.Expr, space: Space) -> Iterator[Plan]:
    for symbol in space.needed(expr.free_symbols):
        if (parts := each_value(symbol, space, _VALUES)) is not None:
            yield by_parts(expr, parts, "enumeration")
            return
