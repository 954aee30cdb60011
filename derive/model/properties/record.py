"""A property's value, and how it is shown that a quantity is or is not always zero."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

import sympy as sp

from derive.algebra.evaluate import enclose
from derive.algebra.field import to_rational
from derive.algebra.sample import points
from derive.algebra.space import Space
from derive.algebra.zero import is_zero

Witness = Mapping[sp.Symbol, sp.Rational]


@dataclass(frozen=True)
class Property:
    value: bool | str | None  # None where it was not decided
    reason: str  # plain English, in which `{0}` stands for the first inline expression
    inline: tuple[sp.Basic, ...] = ()
    witness: Witness = field(default_factory=dict)  # a point that shows it


def all_zero(exprs: Iterable[sp.Expr], space: Space) -> bool:
    """Two sample points spare most proofs that would fail."""
    return all(witness(expr, space, tries=2) is None and is_zero(expr, space) for expr in exprs)


def witness(expr: sp.Expr, space: Space, side: int = 0, tries: int = 25) -> Witness | None:
    """A point at which the expression is not zero or, if `side` is 1 or -1, has that sign."""
    for point in islice(points(space, expr.free_symbols), tries):
        try:
            value = enclose(expr, point)
        except (ArithmeticError, LookupError):
            continue
        if (side >= 0 and value > 0) or (side <= 0 and value < 0):
            return {s: to_rational(v) for s, v in point.items() if s in expr.free_symbols}
    return None
