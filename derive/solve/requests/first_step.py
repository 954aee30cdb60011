"""`first_step(E(...))`: the functional equation of a mean, as a function of the first state.

If a statistic is reward + weight * (the same statistic of the later trials), the Markov property
gives f(s) = E(reward + weight f(next s)).
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import At, First, Passage
from derive.algebra.obligation import Identity, Obligation
from derive.algebra.tidy import tidy
from derive.algebra.tree import FOLDS, fresh, indicator, outermost, substitute, unfold
from derive.errors import NotApplicable
from derive.model.model import Model, as_bare
from derive.model.operator import Branch, apply, average, branches, over_draws
from derive.question.means import body_of
from derive.solve.result import Problem, Solution, Step, equation

ZERO, ONE = sp.S.Zero, sp.S.One
_ALIKE = "each trial counts in the statistic as the one before it does"


@dataclass(frozen=True)
class Split:
    reward: sp.Expr  # of the first few trials
    weight: sp.Expr  # of the first trial
    obligations: tuple[Obligation, ...] = ()
    horizon: sp.Symbol | None = None  # the statistic's last trial, which comes one trial nearer


def solve(problem: Problem) -> Solution:
    model, body = problem.model, body_of(problem.subject)
    if any(part.has(model.time) for event in model.events for part in event.expressions):
        raise NotApplicable("the operators change with time")
    split = _split(body, model)
    f = sp.Function(fresh(model.names, "fgh").name)
    horizon = [split.horizon] if split.horizon else []
    now, later = f(*model.states, *horizon), f(*model.states, *(h - 1 for h in horizon))
    if model.continuous:
        if split != Split(ZERO, ONE):
            raise NotApplicable("with clocks, the statistic must be of the state at the limit")
        form = equation(apply(model, now), ZERO)
    else:
        form = equation(now, _one_trial(split, later, model))
    step = Step(
        "Let {0} be {1} for a process that starts from this state. "
        "After the first step it begins afresh from the next one.",
        (now, problem.subject.args[1]),
    )
    return Solution(form, split.obligations, (step,), tuple(h >= 2 for h in horizon))


def _split(body: sp.Expr, model: Model) -> Split:
    times = {node.index for node in model.readings(body)}
    if times == {sp.oo} and not body.has(*FOLDS, Passage):
        return Split(ZERO, ONE)
    if len(times) == 1 and not any(map(model.is_random, outermost(body, (*FOLDS, Passage)))):
        (time,) = times
        if time.is_Symbol and not _bare(body, model, time).has(time):
            return Split(ZERO, ONE, horizon=time)
    shift, rest = body.as_independent(At, as_Add=True)
    scale, core = rest.as_independent(At, as_Add=False)
    if not isinstance(core, First | sp.Sum | sp.Product):
        raise NotApplicable("the statistic is not a sum, a product, a first trial or a limit")
    split = _split_passage(core, model) if isinstance(core, First) else _split_fold(core, model)
    if split.horizon and (shift + scale).has(split.horizon):
        raise NotApplicable(f"the statistic depends on {split.horizon} outside its sum")
    return replace(split, reward=scale * split.reward + shift * (1 - split.weight))


def _split_passage(passage: First, model: Model) -> Split:
    test, trial = passage.args
    missed = 1 - indicator(test)
    alike = Identity(
        _ALIKE, substitute(missed, {trial: trial + 1}), _later(missed, model), model.space
    )
    return Split(ONE, substitute(missed, {trial: 1}), (alike,))


def _split_fold(fold: sp.Sum | sp.Product, model: Model) -> Split:
    term, index, low, high = unfold(fold)
    if not low.is_Integer or not (high is sp.oo or (high.is_Symbol and not term.has(high))):
        raise NotApplicable("a sum or a product must run from a number to a symbol, or for ever")
    horizon = None if high is sp.oo else high
    first, following = substitute(term, {index: low}), substitute(term, {index: index + 1})
    if isinstance(fold, sp.Product):
        alike = Identity(_ALIKE, following, _later(term, model), model.space)
        return Split(ZERO, first, (alike,), horizon)
    fixed, _ = term.as_independent(At, as_Add=False)
    discount = sp.powsimp(substitute(fixed, {index: index + 1}) / fixed)
    if discount.has(index):
        raise NotApplicable("the terms of the sum are not discounted at a constant rate")
    alike = Identity(_ALIKE, following, discount * _later(term, model), model.space)
    return Split(first, discount, (alike,), horizon)


def _later(expr: sp.Expr, model: Model) -> sp.Expr:
    return substitute(expr, {v: At(v.name, v.index + 1) for v in model.readings(expr)})


def _bare(expr: sp.Expr, model: Model, trial: sp.Expr) -> sp.Expr:
    """With the variables of one trial as plain symbols."""
    nodes = [node for node in model.readings(expr) if node.index == trial]
    return as_bare(expr, nodes)


def _one_trial(split: Split, later: sp.Expr, model: Model) -> sp.Expr:
    """The sum over outcomes of chance * (reward + weight * f(next state))."""
    trials = {node.index for node in model.readings(split.reward)}
    weight = _bare(split.weight, model, ONE)
    if model.is_random(weight) or not all(trial.is_Integer and trial > 0 for trial in trials):
        raise NotApplicable("the first term must be about the first few trials")
    reward = split.reward
    for trial in range(max(trials, default=1), 1, -1):
        reward = over_draws(_bare(reward, model, trial), model)
        moved = {state: model.trial.update[state] for state in model.states}
        earlier = {v: At(v.name, trial - 1) for v in model.variables}
        reward = substitute(substitute(reward, moved), earlier)
    reward = _bare(reward, model, ONE)
    chances: dict[sp.Expr, sp.Expr] = defaultdict(lambda: ZERO)
    for row in branches(model.trial):
        value = tidy(substitute(reward, row.drawn), model.space)
        value += substitute(weight, row.drawn) * substitute(later, row.update)
        if row.unlisted:
            chances[average(value, [Branch(row.probability, {}, row.unlisted)])] += 1
        else:
            chances[value] += row.probability
    return sp.Add(*(tidy(chance, model.space) * value for value, chance in chances.items()))
