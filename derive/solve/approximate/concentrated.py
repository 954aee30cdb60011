"""Answering a question as if the state's law were concentrated at its mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import by_cases
from derive.algebra.scoped import Sum
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, indicator, outermost, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.model.model import Model, as_bare
from derive.model.operator import average_draws, branches
from derive.solve.walks.ends import at_end

# The value of a state on a trial, which may be `oo`.
Path = Callable[[sp.Symbol, sp.Expr], sp.Expr]


def without_draws(question: sp.Basic, model: Model) -> sp.Basic:
    """Replace each question by a formula in the states, on which the draws are independent."""
    drawn = () if model.continuous else model.trial.draws

    def mean(body: sp.Expr, space: Space) -> sp.Expr:
        draws = [at for at in body.atoms(nodes.At) if at.variable in drawn]
        if body.has(nodes.Passage):
            raise NotApplicable("it has no first or last trial")
        if not draws:
            return body
        if body.is_Add:
            return sp.Add(*(mean(term, space) for term in body.args))
        constant, rest = body.as_independent(nodes.At, as_Add=False)
        if isinstance(rest, sp.Sum):
            term, index, low, high = unfold(rest)
            inner = space.including({index: Range(low, high, integer=True)})
            return constant * Sum(mean(term, inner), (index, low, high))
        trial, *others = sorted({at.index for at in draws}, key=sp.default_sort_key)
        if body.has(*FOLDS) or any(sign(trial - t, space) not in Sign.NONZERO for t in others):
            raise NotApplicable("the trials of the draws may coincide")
        bare = substitute(body, {at: at.variable for at in draws if at.index == trial})
        then = {state: nodes.At(state.name, trial) for state in model.states} | {model.time: trial}
        rows = [
            replace(
                row,
                probability=substitute(row.probability, then),
                unlisted={draw: substitute(law, then) for draw, law in row.unlisted.items()},
            )
            for row in branches(model.trial)
        ]
        return mean(sp.factor_terms(sp.expand_mul(average_draws(bare, rows))), space)

    def answer(node: nodes.Question) -> sp.Expr:
        *arguments, given = (without_draws(arg, model) for arg in node.args)

        def given_mean(body: sp.Expr) -> sp.Expr:
            return mean(body * indicator(given), model.space) / mean(indicator(given), model.space)

        if isinstance(node, nodes.Probability):
            return given_mean(indicator(arguments[0]))
        if isinstance(node, nodes.Expectation):
            return given_mean(arguments[0])
        a, b = arguments[0], arguments[-1]
        return given_mean(a * b) - given_mean(a) * given_mean(b)

    return rewrite(question, nodes.MOMENTS, answer)


def along(path: Path, expr: sp.Basic, model: Model) -> sp.Basic:
    """Put the path for the states. A state that grows without bound is taken as a limit."""
    states = [at for at in outermost(expr, nodes.At) if at.variable in model.states]
    values = {at: path(at.variable, at.index) for at in states}
    endless = {at: value for at, value in values.items() if value.has(sp.oo, -sp.oo)}
    expr = rewrite(expr, nodes.At, lambda at: at if at in endless else values.get(at, at))
    for at, value in endless.items():
        state = at.variable
        expr = by_cases(value, model.space, partial(at_end, substitute(expr, {at: state}), state))
    return expr


def check_trial(trial: sp.Expr, model: Model) -> None:
    if holds(sp.Lt(trial, model.origin), model.space):
        raise NotApplicable(f"the trial {trial} comes before the first")


def as_means(expr: sp.Expr, model: Model, trial: sp.Expr) -> sp.Expr:
    """A formula in the bare states, as one in their means on a trial."""
    means = {s: nodes.Expectation(nodes.At(s.name, trial), True) for s in model.states}
    return substitute(expr, {**means, model.time: trial})


def observed(question: sp.Basic, model: Model) -> tuple[sp.Expr, sp.Expr]:
    """The function of the bare states that a question asks for, and its trial."""
    expr = without_draws(question, model)
    states = model.readings(expr)
    if len({at.index for at in states}) != 1 or expr.has(*FOLDS) or states[0].index is sp.oo:
        raise NotApplicable("the question is not about the state on one trial")
    return as_bare(expr, states), states[0].index


def in_terms_of(
    question: sp.Expr, function: sp.Expr, expr: sp.Expr, model: Model, trial: sp.Expr
) -> sp.Expr:
    """Write a formula in the states by the question itself, or failing that by their means."""
    states = [state for state in model.states if function.has(state) or expr.has(state)]
    value = sp.Dummy()
    if len(states) == 1 and function != states[0]:
        line = sp.numer(sp.together(function - value)).as_poly(states[0])
        if line is not None and line.degree() == 1:
            slope, rest = line.all_coeffs()
            inverted = sp.factor(substitute(expr, {states[0]: -rest / slope}))
            return substitute(inverted, {value: question, model.time: trial})
    return as_means(expr, model, trial)
