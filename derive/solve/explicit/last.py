"""The last trial of an event that wipes out the past, as an error does if only one trial lingers.

After it the state is certain for as long as it does not come again, so the chance that it is the
last is its own chance times an endless product.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import by_cases, combine
from derive.algebra.nodes import At, Expectation, Last
from derive.algebra.powers import neat
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import holds
from derive.algebra.space import TRIALS, Range, Space
from derive.algebra.tree import fresh, indicator, outermost, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.operator import starts
from derive.solve.explicit.history import explicit
from derive.solve.explicit.linear import N
from derive.solve.explicit.runs import State, Walk, chance_at
from derive.solve.hierarchy.total import named
from derive.solve.infinity.long_run import where_finite
from derive.solve.result import Problem, Solution, Step, joined

_STEP = Step(
    "After the event the state is certain for as long as it does not come again. So the chance "
    "that it is the last is its own chance times an endless product."
)


def solve(problem: Problem) -> Solution:
    model, body = problem.model, problem.subject
    last = next(outermost(body, Last), None)
    k = fresh([body, *model.names], "kil")
    if last is None or model.is_random(f := substitute(body, {last: k})):
        raise NotApplicable("it is not a function of one last trial")
    first, *others = starts(model)
    test, trial = last.args
    event = substitute(indicator(test), {At(d.name, trial): d for d in model.trial.draws})
    if others or first.unlisted or event.has(At, trial):
        raise NotApplicable("the first state is random, or the event is not one of the draws")
    walk, space = Walk(model, dict(first.update)), model.space.including({k: TRIALS})
    happens = substitute(indicator(test), {trial: k})
    never = _never_again(walk, event, walk.start, sp.S.One, model.space)
    after = _never_again(walk, event, _after(walk, event, k), k + 1, space)
    parts = [problem.solve(replace(model, space=space), Expectation(happens, True))]
    chance = parts[0].form * after
    if any(test.has(k) for test in parts[0].conditions):
        raise NotApplicable("the chance of the event holds only on some trials")
    equal = next(outermost(f, sp.Eq), None)
    if equal is not None and f == indicator(equal) and equal.lhs == k and not equal.rhs.has(k):
        if not (model.space.is_integer(equal.rhs) and holds(equal.rhs >= 0, model.space)):
            raise NotApplicable("the last trial is not compared with a trial's number")
        there = piecewise([(never, sp.Eq(equal.rhs, 0)), (chance, sp.true)])
        form = combine(substitute(there, {k: equal.rhs}), model.space)
    elif f.is_polynomial(k):
        # This bounds the series, and shows that there is a last trial.
        bound = Sum(k ** sp.degree(f, k) * happens, (k, 1, sp.oo))
        parts.append(where_finite(problem.solve(model, Expectation(bound, True))))
        form = substitute(f, {k: 0}) * never + _series(f * chance, k, space)
    else:
        raise NotApplicable("it is neither a moment of the last trial nor the chance of one value")
    own = Solution(form, tuple(walk.obligations))
    return joined(named(form, model.space), [*parts, own], _STEP)


def _after(walk: Walk, event: sp.Expr, trial: sp.Symbol) -> State:
    """The state just after the event has come on this trial."""
    model, (_, update) = walk.model, walk.operator(event)
    if update is None:
        raise NotApplicable("the event does not decide the operator")
    solved = explicit(
        model, [state for state in model.states if sp.Tuple(*update.values()).has(state)]
    )
    walk.obligations += solved.obligations(model)
    state = {
        s: substitute(substitute(new, solved.formulas), {N: trial}) for s, new in update.items()
    }
    if model.is_random(sp.Tuple(*state.values())):
        raise NotApplicable("the event does not wipe out the past")
    return state


def _never_again(walk: Walk, event: sp.Expr, state: State, trial: sp.Expr, space: Space) -> sp.Expr:
    chance, update = walk.operator(1 - event)
    if update is None:
        raise NotApplicable("the state is not certain while the event does not come")
    j = sp.Dummy("j")
    later = space.including({j: Range(sp.Integer(2), integer=True)})
    along = walk.repeated(update, state, trial, 1 - event, space, j)
    coming = chance_at(1 - chance, along, trial + j - 1, later)
    # By the trial's own number, the factors are often the same whenever the event came.
    factor = 1 - neat(substitute(coming, {j: j - trial + 1}), space)
    rest = Product(factor, (j, trial + 1, sp.oo))
    return (1 - chance_at(1 - chance, state, trial, space)) * rest


def _series(term: sp.Expr, k: sp.Symbol, space: Space) -> sp.Expr:
    """The first term is apart, so that the cases of the parameters can stand outside the sum."""
    later = space.including({k: Range(sp.Integer(2), integer=True)})
    rest = by_cases(term, later, lambda value, _: Sum(value, (k, 2, sp.oo)))
    if k in rest.free_symbols:
        raise NotApplicable("the chance of the event has cases in the trial")
    return by_cases(substitute(term, {k: 1}) + rest, space, lambda value, _: value)
