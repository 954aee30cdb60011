"""How a statistic of an endless path behaves as the path is cut ever later."""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.domain import unmet_needs
from derive.algebra.memory import remembered
from derive.algebra.nodes import At, Changes, Count, Passage
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.space import Space, index_range
from derive.algebra.tree import FOLDS, JUMPS, outermost, rewrite, substitute, unfold
from derive.model.model import Model
from derive.model.operator import branches
from derive.model.reach import finite_values, is_bounded, path_space, state_space, within

_STATISTICS = (At, Changes, Count, Passage, *FOLDS)


@dataclass(frozen=True)
class Growth:
    model: Model

    @cached_property
    def space(self) -> Space:
        return path_space(self.model)

    @remembered
    def endless(self, expr: sp.Basic) -> list[sp.Expr]:
        """The largest parts that no finite path settles."""
        return [part for part in outermost(expr, _STATISTICS) if self._is_endless(part)]

    def _is_endless(self, node: sp.Expr) -> bool:
        if isinstance(node, Changes | Count):
            return node.args[-1] is sp.oo
        if not self.model.is_random(node):
            return False
        if isinstance(node, FOLDS):
            term, _, _, high = unfold(node)
            return high is sp.oo or bool(self.endless(term))
        return isinstance(node, Passage) or node.index is sp.oo

    @remembered
    def is_tame(self, expr: sp.Expr) -> bool:
        """Whether the cut statistic is dominated, and continuous where its limit lies."""
        if not self.endless(expr):
            return True
        if isinstance(expr, At):
            return self._is_dominated(expr.variable)
        if isinstance(expr, FOLDS):
            term, _, _, high = unfold(expr)
            if high is not sp.oo:
                return self.is_tame(term)
            return isinstance(expr, sp.Product) and self._terms_are(expr, (term >= 0) & (term <= 1))
        if is_polynomial_step(expr) and all(map(self.is_tame, expr.args)):
            return True
        if isinstance(expr, _STATISTICS) or not self.is_continuous(expr):
            return False
        if expr.is_Piecewise:
            return all(self.is_tame(value) for value, _ in expr.args)
        parts = self.endless(expr)
        if not all(isinstance(part, At) or self.direction(part) for part in parts):
            return False
        if all(map(self.is_tame, parts)) and not unmet_needs(expr, self._closure):
            return True
        if expr.is_Pow and self.space.is_integer(expr.exp) and self._holds(expr.exp >= 0):
            return self._holds(expr.base**2 <= 1)
        rest = expr.as_independent(*parts, as_Add=False)[1]
        return self._holds((rest <= 1) & (rest >= -1))

    def is_bounded(self, expr: sp.Expr) -> bool:
        """As `is_tame`, but it may jump anywhere."""
        return self.is_tame(rewrite(expr, sp.Rel, lambda _: sp.Gt(sp.Dummy(), 0)))

    def tests_finiteness(self, expr: sp.Expr) -> bool:
        """Whether it compares a growing statistic with oo, which no cut of the path can settle."""
        tests = (test for test in expr.atoms(sp.Rel) if {sp.oo, -sp.oo} & {*test.args})
        parts = (part for test in tests for part in self.endless(test))
        return any(not isinstance(part, At) or self.direction(part) for part in parts)

    def is_continuous(self, expr: sp.Expr) -> bool:
        """A jump does no harm if the statistic cannot creep up to it."""
        for jump in outermost(expr, (*JUMPS, *_STATISTICS)):
            parts = self.endless(jump) if isinstance(jump, JUMPS) else []
            if not all(map(self._is_discrete, parts)):
                return False
            far = [part for part in parts if not self.is_tame(part)]
            plain = isinstance(jump, sp.Rel) and not jump.has(sp.Mod) and sp.oo not in jump.args
            settled = all(isinstance(part, At) or self.direction(part) for part in far)
            if far and not (plain and settled and len(far) == 1 and -sp.oo not in jump.args):
                return False
        return all(self._holds(test) for test in self.steady_powers(expr))

    def steady_powers(self, expr: sp.Expr) -> list[sp.Basic]:
        """The conditions under which no power alternates for ever."""
        powers = (p for p in outermost(expr, (sp.Pow, *_STATISTICS)) if p.is_Pow)
        return [
            test
            for power in powers
            for test in (
                self.steady_powers(power.base)
                if self.is_tame(power.exp)
                else [sp.Gt(power.base, -1)]
            )
        ]

    def direction(self, expr: sp.Expr) -> int:
        """1 if, apart from what is tame, the cut statistic only rises; -1 if it only falls."""
        if isinstance(expr, Changes | Count | Passage):
            return 1
        if isinstance(expr, At):
            return self._state_direction(expr.variable)
        if isinstance(expr, FOLDS):
            term, _, _, high = unfold(expr)
            neutral = int(isinstance(expr, sp.Product))
            if high is not sp.oo or not (self.is_tame(term) or self.direction(term) == 1):
                return 0
            if self._terms_are(expr, term >= neutral):
                return 1
            return -1 if not neutral and self._terms_are(expr, term <= 0) else 0
        if expr.is_Add:
            ways = {self.direction(part) for part in expr.args if not self.is_tame(part)}
            return ways.pop() if len(ways) == 1 else 0
        if expr.is_Mul:
            factors = [factor for factor in expr.args if self.endless(factor)]
            fixed = sign(sp.Mul(*(f for f in expr.args if f not in factors)), self.space)
            side = 1 if fixed in Sign.NONNEGATIVE else -1 if fixed in Sign.NONPOSITIVE else 0
            if len(factors) == 1:
                return side * self.direction(factors[0])
            return side * all(map(self._swells, factors))
        if is_polynomial_step(expr):
            return int(self._swells(expr.base))
        if expr.is_Pow or isinstance(expr, sp.exp):
            # It rises or it is tame, whichever its base and the direction of its exponent.
            base, exponent = expr.as_base_exp()
            lone = not self.endless(base) and len(self.endless(exponent)) == 1
            statistic = exponent.as_independent(*self.endless(exponent), as_Add=False)[1]
            return int(
                lone and isinstance(statistic, _STATISTICS) and bool(self.direction(statistic))
            )
        return 0

    def _swells(self, expr: sp.Expr) -> bool:
        """Whether it is never negative and never falls, with no tame part to spoil a product."""
        if not self.endless(expr):
            return self._holds(expr >= 0)
        if is_polynomial_step(expr):
            return all(map(self._swells, expr.args))
        if isinstance(expr, At | sp.Product | sp.Sum | sp.Integral):
            return self.direction(expr) == 1 and (
                not isinstance(expr, At) or self._holds(expr >= 0)
            )
        return isinstance(expr, _STATISTICS)

    def _state_direction(self, state: sp.Symbol) -> int:
        if state not in self.model.start:
            return 0
        space = state_space(self.model)
        steps = {
            sign(row.update[state] - state, within(space, event.rate, row))
            for event in self.model.events
            for row in branches(event)
        }
        ways = ((1, Sign.NONNEGATIVE), (-1, Sign.NONPOSITIVE))
        return next((way for way, kind in ways if all(step in kind for step in steps)), 0)

    def _is_dominated(self, variable: sp.Symbol) -> bool:
        model = self.model
        if variable in model.start:
            if is_bounded(model, variable):
                return True
            way = self._state_direction(variable)
            return way != 0 and holds(way * variable <= 0, state_space(model))
        law = model.trial.draws[variable]
        ends = sp.Tuple(law.range.low, law.range.high)
        read = (law if ends.has(sp.oo, -sp.oo) else ends).free_symbols
        return model.time not in read and all(map(self._is_dominated, read & model.variables))

    def _is_discrete(self, part: sp.Expr) -> bool:
        if isinstance(part, sp.Sum | sp.Product):
            term = unfold(part)[0]
            inner = {p: sp.S.One for p in outermost(term, FOLDS) if self._is_discrete(p)}
            return self.space.is_integer(substitute(term, inner))
        if isinstance(part, At):
            return self.space.is_integer(part) or part.variable in finite_values(self.model)
        return isinstance(part, Changes | Count | Passage)

    @cached_property
    def _closure(self) -> Space:
        """A limit may lie at an end that the state never reaches."""
        known = self.space.families.items()
        closed = {name: r.closed for name, r in known}
        return replace(self.space, families=closed)

    def _terms_are(self, fold: sp.Expr, test: sp.Basic) -> bool:
        return holds(test, self.space.including({unfold(fold)[1]: index_range(fold)}))

    def _holds(self, test: sp.Basic) -> bool:
        return holds(sp.S(test), self.space)


def is_polynomial_step(expr: sp.Basic) -> bool:
    return bool(
        expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)
    )
