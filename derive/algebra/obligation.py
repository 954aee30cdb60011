"""What a certificate is made of: statements that can be checked without the method's help."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import sympy as sp

from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.zero import is_zero


class Obligation(Protocol):
    @property
    def statement(self) -> str:
        """What is checked, as a clause: "the formula satisfies the recurrence"."""

    def check(self) -> bool: ...


@dataclass(frozen=True)
class Identity:
    statement: str
    left: sp.Expr
    right: sp.Expr
    space: Space

    def check(self) -> bool:
        return is_zero(self.left - self.right, self.space)


@dataclass(frozen=True)
class Inequality:
    statement: str
    condition: sp.Basic
    space: Space

    def check(self) -> bool:
        return holds(self.condition, self.space)


@dataclass(frozen=True)
class ByRule:
    """An obligation that a rule of the checker decides. The rule raises with its reason."""

    statement: str
    rule: Callable[[], object]

    def check(self) -> bool:
        self.rule()
        return True


@dataclass(frozen=True)
class Checked:
    """An obligation that has been met."""

    statement: str

    def check(self) -> bool:
        return True
