"""Where a link is claimed to hold: the domains, narrowed by its conditions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.cases import settle
from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, outermost, substitute
from derive.errors import InputError
from derive.language.derivation import Derivation
from derive.language.printer import to_text
from derive.model.model import Model
from derive.model.reach import state_space
from derive.solve.methods import APPROXIMATIONS
from derive.verify.claims.uses import is_pathwise


@dataclass(frozen=True, eq=False)
class Setting:
    file: Derivation
    under: str
    given: tuple[sp.Basic, ...]  # conditions on the parameters and the trial
    events: tuple[sp.Basic, ...]  # conditions on states and draws
    values: dict[sp.Symbol, sp.Expr]  # what the equalities in `given` set
    whole: Space  # before they are set
    space: Space

    @classmethod
    def of(
        cls, file: Derivation, under: str, tests: tuple[sp.Basic, ...], free: dict[sp.Symbol, Range]
    ) -> Setting:
        events = tuple(test for test in tests if is_pathwise(test, file))
        given = tuple(test for test in tests if test not in events)
        whole = file.space.including(free)
        # Inside the model `n` is the current trial, so no parameter may be set to it.
        time = file.scope.time
        tied = [test for test in given if test.has(time) and len(test.free_symbols) > 1]
        values, facts = settle([test for test in given if test not in tied], whole)
        facts += tied
        space = whole.assuming(*facts).fixing(values)
        for count, fact in enumerate(space.facts):
            if decide(fact, replace(space, facts=space.facts[:count])) is False:
                needed = " and ".join(map(to_text, given))
                raise InputError(f"it needs {needed}, which holds nowhere in the declared domains")
        return cls(file, under, given, events, values, whole, space)

    @cached_property
    def model(self) -> Model | None:
        """The model at the given values, or None if an approximation takes its place."""
        model = self.file.scenarios.get(self.under, self.file.model)
        if model is None or self.under in APPROXIMATIONS:
            return None
        return replace(model.fixing(self.values), space=self.space)

    @cached_property
    def states(self) -> Space:
        """With a range for each state, which holds on every trial."""
        assert self.model
        time = self.model.time
        # What the claim assumes of its own trial need not have held on the earlier ones.
        facts = tuple(fact for fact in self.space.facts if not fact.has(time))
        ranges = {**self.space.ranges, time: self.file.space.ranges[time]}
        always = state_space(replace(self.model, space=Space(ranges, facts, self.space.families)))
        return always.assuming(*(fact for fact in self.space.facts if fact.has(time)))

    @cached_property
    def histories(self) -> Space:
        """With each state and each draw as a sequence of values in its range."""
        assert self.model
        ranges = {state: self.states.ranges[state] for state in self.model.states}
        for event in self.model.events:
            ranges |= {draw: law.range for draw, law in event.draws.items()}
        families = {
            name.name: Range(integer=known.integer) if known.high.free_symbols else known
            for name, known in ranges.items()
            if not known.low.free_symbols
        }
        loose = {name.name: Range() for name in ranges}
        return replace(self.space, families={**self.space.families, **loose, **families})

    def fixed(self, expr: sp.Basic) -> sp.Basic:
        """At the given values. A removable singularity there has the value of its limit."""
        if isinstance(expr, sp.Tuple):
            return sp.Tuple(*map(self.fixed, expr))
        if not isinstance(expr, sp.Expr) or not _is_singular(expr, self.values):
            return substitute(expr, self.values)
        for symbol, value in self.values.items():
            singular = _is_singular(expr, {symbol: value})
            expr = (
                limit(expr, symbol, value, self.whole)
                if singular
                else substitute(expr, {symbol: value})
            )
        return expr


def _is_singular(expr: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> bool:
    # A sum is looked at by itself, since a factor of zero would hide what is inside it.
    parts = [expr, *outermost(expr, (*FOLDS, sp.Piecewise))] if values else []
    undefined = (sp.nan, sp.zoo)
    return any(substitute(p, values).has(*undefined) and not p.has(*undefined) for p in parts)
