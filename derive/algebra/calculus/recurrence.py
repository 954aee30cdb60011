"""Solving x(k + 1) = r(k) x(k) + g(k), where the coefficients depend on k."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus.gosper import antidifference, shifted, telescope
from derive.algebra.field import Field, Fraction
from derive.algebra.obligation import Identity
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import factored, tidy
from derive.algebra.tree import fresh, substitute

# A sequence as a sum of terms: the coefficient of the product of each ratio from the beginning.
Terms = Mapping[sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Recurrences:
    """First-order recurrences in `index`, all with their first values at `begin`."""

    index: sp.Symbol
    begin: sp.Expr
    space: Space  # of the parameters

    @property
    def domain(self) -> Space:
        return self.space.including({self.index: Range(self.begin, integer=True)})

    def value(self, terms: Terms, at: sp.Expr) -> sp.Expr:
        parts = (
            tidy(substitute(c, {self.index: at}), self.space) * self.product(ratio, self.begin, at)
            for ratio, c in terms.items()
        )
        return sp.Add(*parts)

    def product(self, ratio: sp.Expr, begin: sp.Expr, end: sp.Expr) -> sp.Expr:
        """Of the ratio at begin, ..., end - 1."""
        if self.index not in ratio.free_symbols:
            return ratio ** (end - begin)
        j = fresh([ratio, begin, end, *self.space.ranges], "jlr")
        return Product(substitute(ratio, {self.index: j}), (j, begin, end - 1))

    def solve(self, ratio: sp.Expr, forcing: Terms, first: sp.Expr) -> tuple[Terms, list[Identity]]:
        """The solution, and the identities that prove it by induction."""
        k, domain, pushed = self.index, self.domain, self.value(forcing, self.index)

        def step(now: sp.Expr, extra: sp.Expr, space: Space) -> Identity:
            following = substitute(now, {k: k + 1})
            return Identity(
                "the formula satisfies its recurrence", following, ratio * now + extra, space
            )

        if (terms := self._closed(ratio, forcing, first)) is not None:
            checks = [step(self.value(terms, k), pushed, domain)]
        else:
            # A sum of products divides by nothing, so it always holds.
            j = fresh([ratio, k, pushed, *self.space.ranges], "jlr")
            term = substitute(pushed, {k: j}) * self.product(ratio, j + 1, k)
            total = Sum(term, (j, self.begin, k - 1)) if forcing else sp.S.Zero
            terms = {r: c for r, c in added({ratio: first}, {sp.S.One: total}).items() if c != 0}
            newest = substitute(term, {k: k + 1, j: k})
            checks = [
                step(self.product(ratio, self.begin, k), sp.S.Zero, domain),
                step(
                    term, sp.S.Zero, domain.including({j: Range(self.begin, k - 1, integer=True)})
                ),
                Identity("the formula satisfies its recurrence", newest, pushed, domain),
            ]
        start = Identity("the formula starts right", self.value(terms, self.begin), first, domain)
        return terms, [*checks, start]

    def _closed(self, ratio: sp.Expr, forcing: Terms, first: sp.Expr) -> Terms | None:
        """The solution without a sum, if there is one that divides by nothing that can vanish."""
        field = Field([ratio, first, self.index, self.begin, *forcing, *forcing.values()])
        if ratio == 0 or any(
            self.index in g.free_symbols for g in field.symbols if g != self.index
        ):
            return None
        k, r, begin = field.position[self.index], field(ratio), field(self.begin)
        found: dict[sp.Expr, Fraction] = {}
        try:
            for key, coefficient in forcing.items():
                c = field(coefficient)
                w = antidifference(shifted(c, k, 1) * field(key) / (c * shifted(r, k, 1)), k)
                if w is None:
                    return None
                found[key] = (w * c / r).reduced()
            rest, c = telescope(r, k)
            if not self._is_safe(c, c.inverse()):
                rest, c = r, field.one
            left = field(first) - field.sum(y.at(k, begin) for y in found.values())
            key = factored(rest, self.domain)
            found[key] = (found.get(key, field.zero) + left * c / c.at(k, begin)).reduced()
        except ZeroDivisionError:
            return None
        if not self._is_safe(*found.values()):
            return None
        return {key: factored(c, self.domain) for key, c in found.items() if c}

    def _is_safe(self, *values: Fraction) -> bool:
        below = (v.field.to_sympy(v.field.factors[f]) for v in values for f in v.bottom)
        domain = self.domain
        return all(sign(part, domain) in Sign.NONZERO for part in below)


def added(*sequences: Terms) -> dict[sp.Expr, sp.Expr]:
    total: dict[sp.Expr, sp.Expr] = {}
    for ratio, coefficient in (term for terms in sequences for term in terms.items()):
        total[ratio] = total.get(ratio, 0) + coefficient
    return total
