"""The mean of a function of a whole number whose law is known.

A condition on the number picks out one term or cuts the range short, so that a probability is a
finite formula although the law has infinitely many terms.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus import closed_sum
from derive.algebra.derivative import spelled_out
from derive.algebra.scoped import Sum
from derive.algebra.sign import decide, holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import outermost, piecewise, rewrite, substitute
from derive.errors import NotApplicable

_WRITTEN_OUT = 3  # the longest sum that is written term by term


@dataclass(frozen=True)
class Law:
    index: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    chance: Callable[[sp.Expr], sp.Expr]
    # The mean of a function without conditions in closed form, if one is known.
    closed: Callable[[sp.Expr], sp.Expr | None] = lambda function: None
    mass: sp.Expr = sp.S.One  # the sum of the chances


def mean(function: sp.Expr, law: Law, space: Space) -> sp.Expr:
    def as_cases(node: sp.Expr) -> sp.Expr:
        return spelled_out(node, law.index) if node.has(law.index) else node

    function = rewrite(function, (sp.Abs, sp.Min, sp.Max), as_cases)
    return _Summing(law, space).between(function, law.low, law.high)


def guarded(value: sp.Expr, tests: list[sp.Basic], space: Space) -> sp.Expr:
    """The value where all the tests hold, and 0 elsewhere."""
    verdicts = [decide(sp.S(test), space) for test in tests]
    if False in verdicts or value == 0:
        return sp.S.Zero
    doubtful = [test for test, verdict in zip(tests, verdicts) if verdict is None]
    return piecewise([(value, sp.And(*doubtful)), (sp.S.Zero, sp.true)])


@dataclass(frozen=True)
class _Summing:
    law: Law
    space: Space

    def between(self, function: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        index = self.law.index
        linear = [
            (test, slope)
            for test in outermost(function, sp.Rel)
            if (slope := sp.expand(test.lhs - test.rhs).coeff(index)).is_Rational and slope
            if index not in sp.expand(test.lhs - test.rhs - slope * index).free_symbols
        ]
        if not linear:
            return self.plain(function, low, high)
        test, slope = min(linear, key=lambda pair: pair[0].rel_op not in ("==", "!="))
        root = sp.expand(index - (test.lhs - test.rhs) / slope)
        below, on, above = (
            substitute(function, {test: sp.Rel(side * slope, 0, test.rel_op)})
            for side in (-1, 0, 1)
        )
        whole = self.space.is_integer(root)
        if below == above:
            at = root if whole else sp.floor(root)
            shift, rest = at.as_coeff_Add() if at.free_symbols else (0, at)
            tests = [sp.Ge(rest, low - shift), high is sp.oo or sp.Le(rest, high - shift)]
            extra = substitute(on - above, {index: at})
            extra = tidy(extra, self.space) if extra.is_rational_function() else extra
            extra *= self.law.chance(at)
            extra = guarded(extra, tests if whole else [sp.Eq(at, root), *tests], self.space)
            return self.between(above, low, high) + extra
        last = root if whole else sp.floor(root) if on == below else sp.ceiling(root)
        last -= int(on != below)
        early = self.extreme(sp.Min, last, high)
        if high is sp.oo:
            return self.between(above, low, high) + self.between(below - above, low, early)
        late = self.extreme(sp.Max, last + 1, low)
        return self.between(below, low, early) + self.between(above, late, high)

    def extreme(self, kind: type, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        for small, large in ((a, b), (b, a)):
            if large is sp.oo or holds(sp.Le(small, large, evaluate=False), self.space):
                return small if kind is sp.Min else large
        return kind(a, b)

    def plain(self, function: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        law, index = self.law, self.law.index
        if function == 0:
            return function
        if (low, high) == (law.low, law.high):
            closed = law.closed(function) if index in function.free_symbols else function * law.mass
            if closed is not None:
                return closed
        # A term that vanishes at an end may hold a factor that means nothing there.
        if substitute(function, {index: low}) == 0:
            low += 1
        if high is not sp.oo and substitute(function, {index: high}) == 0:
            high -= 1
        if (high - low).is_Integer and high - low < _WRITTEN_OUT:
            values = [low + step for step in range(high - low + 1)]
            return sp.Add(*(substitute(function, {index: v}) * law.chance(v) for v in values))
        term = function * law.chance(index)
        if high is not sp.oo and not term.has(sp.Sum, sp.factorial, sp.binomial, sp.Product):
            with suppress(NotApplicable):
                return closed_sum(term, index, low, high, self.space)
        return Sum(term, (index, low, high))
