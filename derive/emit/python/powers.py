"""Powers in a term ratio, and their differences, by recurrences in which nothing cancels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.tree import substitute
from derive.emit.python import estimate, ratios
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.emit.python.program import Loop, Value
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

_REFRESH = 32  # steps after which they are computed afresh, so that they do not drift

# The next value of a part, from the present values of all parts.
Rule = Callable[["Lowering"], Value]


@dataclass(frozen=True)
class Recurrences:
    starts: dict[sp.Expr, Estimate]
    rules: dict[sp.Expr, Rule]

    def begin(self, inner: Lowering, loop: Loop) -> None:
        for part, start in self.starts.items():
            inner.known[part] = estimate.static(loop.carry(start.value, *_interval(start)), 1)

    def advance(self, outer: Lowering, inner: Lowering, loop: Loop, fold: Fold) -> None:
        if not self.starts:
            return
        age = loop.carry(1.0)

        def afresh() -> list[Value | float]:
            fresh = fold.within(outer)
            fresh.known[fold.index] = Estimate(loop.updates[inner(fold.index).value], whole=True)
            return [1.0, *(fresh(part).value for part in self.starts)]

        def following() -> list[Value]:
            return [age + 1, *(rule(inner.inside()) for rule in self.rules.values())]

        values = inner.program.branch([(age >= _REFRESH, afresh), (None, following)])
        loop.updates |= dict(zip([age, *(inner(part).value for part in self.starts)], values))


def _interval(start: Estimate) -> tuple[float, float]:
    return (0.0 if start.value.low >= 0 else -1.0), 1.0


def find(lower: Lowering, fold: Fold, *products: sp.Expr) -> Recurrences:
    """The factors a^j, 1 - a^j and a^j - b^j, where j counts up and a and b are in [0, 1]."""
    k, inner, rules = fold.index, fold.within(lower), dict[sp.Expr, Rule]()

    def rises(x: sp.Expr) -> bool:
        if not (x.is_Pow and is_power(x)) or x.base.has(k) or ratios.step(x.exp, k) != 1:
            return False
        base, first = lower(x.base), lower(substitute(x.exp, {k: fold.low}))
        return base.exact and base.value.low >= 0 and base.value.high <= 1 and first.value.low >= 0

    def power(x: sp.Expr) -> None:
        rules[x] = lambda now: now(x).value * now(x.base).value

    def gap(x: sp.Expr, a: sp.Expr, b: sp.Expr) -> None:
        if a == 1:
            rules[x] = lambda now: now(b.base).value * now(x).value + now(1 - b.base).value
        else:
            power(b)
            rules[x] = lambda now: (
                now(a.base).value * now(x).value + now(a.base - b.base).value * now(b).value
            )

    for factor in (factor for product in products for factor in sp.Mul.make_args(product)):
        x = factor.base if factor.is_Pow and factor.exp.is_Integer else factor
        if rises(x):
            power(x)
        elif x.is_Add and len(x.args) == 2:
            a, b = sorted(x.args, key=lambda term: term.could_extract_minus_sign())
            if rises(-b) and (a == 1 or (rises(a) and a.exp == (-b).exp)):
                gap(x, a, -b)
    inner.known[k] = lower(fold.low)
    return Recurrences({part: inner(part) for part in rules}, rules)


def drift(estimates: list[Estimate]) -> Value | float:
    """The relative error that these add at every step, beyond an ordinary rounding."""
    parts = [x.absolute / (abs(x.value) + x.program.tiny) for x in estimates if x.absolute]
    return reduce(Value.__add__, parts) if parts else 0.0
