"""What a display says."""

from dataclasses import dataclass

import sympy as sp

from derive.language.plain import Chain
from derive.language.printer import to_text


@dataclass(frozen=True)
class Statement:
    """A chain of relations, and the case in which it is said to hold."""

    chain: Chain
    when: sp.Basic = sp.true

    def links(self) -> list["Statement"]:
        sides = self.chain.sides
        return [
            Statement(Chain(sides[i : i + 2], (operator,)), self.when)
            for i, operator in enumerate(self.chain.operators)
        ]

    def __str__(self) -> str:
        first, *rest = (
            f"({to_text(side)})" if side.is_Piecewise else to_text(side)
            for side in self.chain.sides
        )
        text = first + "".join(f" {sign} {side}" for sign, side in zip(self.chain.operators, rest))
        return text if self.when is sp.true else f"{text} when {to_text(self.when)}"
