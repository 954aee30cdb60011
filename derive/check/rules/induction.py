"""An explicit formula: it gives the first value, and the update carries it to the next trial."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import sympy as sp

from derive import limits
from derive.algebra.nodes import At, Dot, MatrixPower
from derive.algebra.space import TRIALS, Space
from derive.algebra.tree import rewrite, substitute, unfold
from derive.algebra.zero import is_zero
from derive.check.formulas import follows, require, require_same
from derive.check.witness import Induction
from derive.model.distribution import Distribution
from derive.model.model import Model, at_trial
from derive.question.divisors import may_divide_by_zero

STATEMENTS = ("the formula gives the first value", "the formula satisfies the update")


def require_state(model: Model, state: sp.Basic, formula: sp.Expr, witness: Induction) -> None:
    formulas = require_formulas(model, witness)
    require(isinstance(state, At) and state.variable in formulas, "the question is a state")
    require_trial(model, state.index)
    expected = substitute(formulas[state.variable], {model.time: state.index})
    require_same(formula, expected, model.space, "the formula is the state's on that trial")


def require_formulas(model: Model, witness: Induction) -> dict[sp.Symbol, sp.Expr]:
    """Each state's formula holds on every trial of every path."""
    require(not model.continuous and not model.opening, "trials count from the model's start")
    n, formulas = model.time, dict(witness.formulas)
    require(formulas.keys() <= model.start.keys(), "the formulas are of states")
    space = on_every_trial(model)
    for state, formula in formulas.items():
        first = substitute(formula, {n: 1})
        require(is_zero(first - first_value(model, state), space), STATEMENTS[0])
        update = model.trial.update[state]
        require(
            update.free_symbols & {*model.states} <= formulas.keys(), "each state has a formula"
        )
        divides = may_divide_by_zero(model, at_trial(update, model.variables, n))
        require(not divides, "the update never divides by zero")
        stepped = substitute(at_trial(update, set(model.trial.draws), n), formulas)
        gap = _with_last_terms(substitute(formula, {n: n + 1}), n) - stepped
        for drawn in _outcomes(model, gap):
            require(is_zero(substitute(gap, drawn), space), STATEMENTS[1])
    return formulas


def require_trial(model: Model, trial: sp.Expr) -> None:
    begun = model.space.is_integer(trial) and follows(sp.Ge(trial, 1), model.space)
    require(begun and not model.is_random(trial), "its index is the number of a trial")


def on_every_trial(model: Model) -> Space:
    """What a question assumes of its own trial need not have held on the earlier ones."""
    n, known = model.time, model.space
    tied = any(end.has(n) for r in known.ranges.values() for end in (r.low, r.high))
    require(not tied, "no parameter's range depends on the trial")
    laws = {
        s: law
        for s, law in [*model.start.items(), *model.trial.draws.items()]
        if isinstance(law, Distribution)
    }
    drawn = {
        s.name: law.range
        for s, law in laws.items()
        if not sp.Tuple(law.range.low, law.range.high).has(n, *model.variables)
    }
    facts = tuple(fact for fact in known.facts if not fact.has(n))
    return replace(known, facts=facts, families={**known.families, **drawn}).including({n: TRIALS})


def first_value(model: Model, state: sp.Symbol) -> sp.Expr:
    """One that is random is part of the history."""
    value = model.start[state]
    if isinstance(value, Distribution):
        return At(state.name, sp.S.One)
    return substitute(value, {s: first_value(model, s) for s in model.states if value.has(s)})


def _with_last_terms(expr: sp.Expr, n: sp.Symbol) -> sp.Expr:
    """With trial n taken out of each sum and product from 1 that ends on it."""

    def split(node: sp.Expr, least: sp.Expr) -> sp.Expr:
        if isinstance(node, Dot):
            return _with_last_factor(node, n)
        term, index, low, high = unfold(node)
        if high != n or low not in (sp.S.One, least):
            return node
        earlier = node.func(visit(term, index + 1), (index, low, n - 1))
        last = substitute(term, {index: n})
        return earlier + last if isinstance(node, sp.Sum) else earlier * last

    def visit(part: sp.Expr, least: sp.Expr) -> sp.Expr:
        return rewrite(part, (sp.Sum, sp.Product, Dot), lambda node: split(node, least))

    return visit(expr, sp.S.One)


def _with_last_factor(node: Dot, n: sp.Symbol) -> sp.Expr:
    """With the row multiplied by one factor of a matrix power."""
    row, power, *rest = node.args
    if not isinstance(power, MatrixPower) or not power.args[1].has(n):
        return node
    matrix, times = power.args
    units = (sp.Tuple(*(int(i == j) for i in range(len(row)))) for j in range(len(row)))
    weights = (sp.Add(*map(sp.Mul, row, column)) for column in zip(*matrix))
    return sp.Add(
        *(w * Dot(unit, MatrixPower(matrix, times - 1), *rest) for w, unit in zip(weights, units))
    )


def _outcomes(model: Model, gap: sp.Expr) -> Iterator[dict[sp.Basic, sp.Expr]]:
    """Each joint value of trial n's draws that can be listed."""
    tables = [
        [(At(draw.name, model.time), value) for value, _ in law.outcomes]
        for draw, law in model.trial.draws.items()
        if law.outcomes and gap.has(At(draw.name, model.time))
    ]
    require(sp.prod(map(len, tables)) <= limits.OUTCOMES, "one trial has few outcomes")
    return map(dict, product(*tables))
