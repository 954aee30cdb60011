"""The relation that is being judged."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra.nodes import At, Computed
from derive.algebra.sample import TERMS
from derive.algebra.space import Space
from derive.algebra.tidy import size

MOST_BITS = 200_000
_BITS = 256
_COMPUTED_BITS = 80  # procedures grow slow with precision


@dataclass(frozen=True, eq=False)
class Statement:
    left: sp.Expr
    operator: str
    right: sp.Expr
    space: Space
    tolerance: sp.Expr = sp.S.Zero
    terms: int = TERMS  # of sums and products, that one point may take

    @cached_property
    def sides(self) -> sp.Tuple:
        return sp.Tuple(self.left, self.right)

    @cached_property
    def symbols(self) -> set[sp.Symbol]:
        return self.sides.free_symbols | self.tolerance.free_symbols

    @cached_property
    def is_costly(self) -> bool:
        return bool(self.sides.has(Computed))

    @cached_property
    def size(self) -> int:
        return size(self.sides)

    @cached_property
    def is_constant(self) -> bool:
        return not self.symbols and not self.sides.has(At, AppliedUndef)

    @cached_property
    def bits(self) -> int:
        """A working precision well beyond the finest number that is written in it."""
        numbers = self.sides.atoms(sp.Rational) | self.tolerance.atoms(sp.Rational)
        sizes = [2 * max(abs(r.p), r.q).bit_length() for r in numbers]
        powers = [node.exp for node in self.sides.atoms(sp.exp) if node.exp.is_Rational]
        finest = max([*sizes, *(int(abs(power) * 3 / 2) for power in powers)], default=0)
        return (_COMPUTED_BITS if self.is_costly else _BITS) + min(finest, MOST_BITS)
