"""What the Markov property needs: a model begun afresh from any state, and its means."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import sympy as sp

from derive.algebra.cases import Values, as_condition, by_cases
from derive.algebra.exponentials import collected
from derive.algebra.field import to_rational
from derive.algebra.nodes import At, Computed, Expectation, Kummer
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import piecewise, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Model, at_trial
from derive.model.operator import average, starts
from derive.model.reach import finite_states, state_space
from derive.solve.result import Solution, Solver

FEW = 4  # a variable or a parameter with at most so many values is taken case by case


@dataclass(frozen=True)
class Cover:
    """Every state that a model can reach, as a few cases."""

    phases: list[Values]  # the joint values of the variables that take only a few
    stand_ins: Values  # a new parameter for each other variable
    space: Space  # with the stand-ins

    def function(self, values: list[sp.Expr]) -> sp.Expr:
        """The function of the bare state that has one of these values in each phase."""
        tests = [*map(as_condition, self.phases[:-1]), sp.true]
        bare = {symbol: state for state, symbol in self.stand_ins.items()}
        same = len(set(values)) == 1
        return substitute(values[0] if same else piecewise(zip(values, tests)), bare)


def cover(model: Model, body: sp.Basic) -> Cover:
    finite, rows = finite_states(model)
    few = [i for i in range(len(finite)) if len({row[i] for row in rows}) <= FEW]
    joint = sorted({tuple(to_rational(row[i]) for i in few) for row in rows})
    phases: list[Values] = [dict(zip([finite[i] for i in few], values)) for values in joint]
    known, stand_ins = state_space(model, thorough=False), Values()
    for state in model.states:
        if state not in phases[0]:
            taken = {*body.atoms(sp.Symbol), *known.ranges, *model.variables, *stand_ins.values()}
            names = (sp.Symbol(f"{state}_{i}") for i in count())
            stand_ins[state] = next(name for name in names if name not in taken)
    ranges = {symbol: known.ranges.get(state, Range()) for state, symbol in stand_ins.items()}
    facts = [substitute(fact, stand_ins) for fact in known.facts if fact.has(*stand_ins)]
    return Cover(phases, stand_ins, model.space.including(ranges).assuming(*facts))


def from_state(model: Model, state: Values, space: Space, body: sp.Expr, solve: Solver) -> Solution:
    """The mean of a body when the model begins in this state."""
    known = {At(symbol.name, model.origin): value for symbol, value in state.items()}
    start = {symbol: state[symbol] for symbol in model.states}
    begun = replace(model, start=start, space=space, opening=None)
    solution = solve(begun, Expectation(substitute(body, known), True))
    if model.continuous and solution.form.has(Computed):
        raise NotApplicable("there is no formula for the mean from a given state")
    new = space.ranges.keys() - model.space.ranges.keys()
    if any(test.free_symbols & new for test in solution.conditions):
        raise NotApplicable("the mean from a given state holds only under conditions on it")
    return solution


def mean_at(model: Model, function: sp.Expr, time: sp.Expr, solve: Solver) -> Solution:
    """The mean of a function of the bare state."""
    if time == model.origin:
        return Solution(average(function, starts(model)), ())
    return solve(model, Expectation(at_trial(function, set(model.states), time), True))


def tidied(form: sp.Expr, space: Space) -> sp.Expr:
    """Cases at the top, and each factored where it is a rational function."""

    def leaf(value: sp.Expr, inner: Space) -> sp.Expr:
        if value.is_rational_function():
            return tidy(value, inner)
        plain = all(power.exp.is_Rational for power in value.atoms(sp.Pow))
        return collected(value, inner) if plain and not value.has(sp.Sum, Kummer) else value

    return by_cases(rewrite(form, sp.Rel, _turned), space, leaf)


def _turned(test: sp.Rel) -> sp.Basic:
    """A symbol on the left, so that an equation can be read as a substitution."""
    return test.reversed if test.rhs.is_Symbol and test.lhs.is_Rational else test


def told_once(parts: Iterable[Solution]) -> list[Solution]:
    """Like cases are all checked, but only the last that has steps is narrated."""
    parts = list(parts)
    told = next((part for part in reversed(parts) if part.obligations), None)
    return [part if part is told else replace(part, steps=()) for part in parts]
