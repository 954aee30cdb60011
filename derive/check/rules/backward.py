"""The backward equation: if V(1) = f and V(n + 1) = T V(n), then V(n) is f's mean on trial n."""

from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At, Passage
from derive.algebra.tree import FOLDS, substitute
from derive.algebra.zero import is_zero
from derive.check.formulas import require, require_same
from derive.check.rules.induction import on_every_trial, require_trial
from derive.check.witness import Backward
from derive.model.model import Model, as_bare, at_trial
from derive.model.operator import apply, average, average_draws, branches, starts
from derive.model.reach import state_space
from derive.question.divisors import may_divide_by_zero

STATEMENT = "the formula, as a function of the first state, satisfies the backward equation"


def require_mean(model: Model, body: sp.Expr, formula: sp.Expr, witness: Backward) -> None:
    n, readings, value = model.time, model.readings(body), witness.value
    steady = not (model.continuous or model.opening or model.is_timed(model.events))
    require(steady, "the trials are all alike")
    trials = {at.index for at in readings}
    require(len(trials) == 1 and not body.has(*FOLDS, Passage), "the mean is of one trial")
    (trial,), rows = trials, branches(model.trial)
    require_trial(model, trial)
    f = average_draws(as_bare(body, readings), rows)
    plain = not f.has(n) and not value.has(At, *model.trial.draws)
    require(plain, "the witness is a function of the state and the trial")
    used = sp.Tuple(body, at_trial(sp.Tuple(*model.trial.expressions), model.variables, n))
    require(not may_divide_by_zero(model, used), "nothing divides by zero")
    space = state_space(replace(model, space=on_every_trial(model)))
    require(is_zero(substitute(value, {n: 1}) - f, space), "the formula is right on trial 1")
    require(is_zero(substitute(value, {n: n + 1}) - apply(model, value), space), STATEMENT)
    expected = average(substitute(value, {n: trial}), starts(model))
    require_same(formula, expected, model.space, "the formula is the mean over the first state")
