"""Means that an explicit formula settles, whatever the form of the operators.

The state may be certain, or a function of how often each outcome has come, or certain for as long
as a run of one outcome lasts.
"""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At, Expectation, Passage
from derive.algebra.powers import gathered, neat
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Range
from derive.algebra.tidy import tidy
from derive.algebra.tree import FOLDS, fresh, outermost, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import branches, over_draws
from derive.model.relevance import relevant
from derive.solve.explicit import runs
from derive.solve.explicit.history import explicit
from derive.solve.explicit.linear import N
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.result import Problem, Solution, Step, equation, joined

_MOST_OUTCOMES = 4


def solve(problem: Problem) -> Solution:
    body = problem.subject
    if problem.model.opening:
        raise NotApplicable("it needs trials that are counted from the model's own start")
    nodes = problem.model.readings(body)
    model = relevant(problem.model, (node.variable for node in nodes))
    driving = relevant(model, model.trial.draws).states
    records = [node for node in nodes if node.variable in {*model.states} - {*driving}]
    if driving and records:
        return _without_records(problem, records)
    (trial, *others) = {node.index for node in nodes}
    if others or any(map(model.is_random, outermost(body, (*FOLDS, Passage)))):
        return mean_of_limit(replace(problem, model=model), runs.solve)
    if not model.space.is_integer(trial) or model.is_random(trial):
        raise NotApplicable("the trial is not a whole number")
    held = sp.Dummy("n")  # the question's n, which need not be the trial
    f = substitute(body, {N: held, **{node: node.variable for node in nodes}})
    f = over_draws(f, model)
    solved = explicit(model, [state for state in model.states if f.has(state)])
    path = substitute(f, solved.formulas)
    form, steps = _by_counts(path, model) if model.is_random(path) else (path, [])
    form = substitute(form, {N: trial, held: N})
    needed = () if holds(trial >= 1, model.space) else (trial >= 1,)
    return Solution(form, solved.obligations(model), (*solved.steps, *steps), needed)


def _without_records(problem: Problem, records: list[At]) -> Solution:
    """A state that only records the draws, such as a count of errors, is a sum over them."""
    solved = explicit(problem.model, (node.variable for node in records))
    sums = {node: substitute(solved.formulas[node.variable], {N: node.index}) for node in records}
    body = rewrite(problem.subject, At, lambda node: sums.get(node, node))
    limits = {node: sp.Dummy() for form in sums.values() for node in outermost(form, FOLDS)}
    unbounded = sp.Tuple(*sums.values()).xreplace(limits).has(sp.oo, -sp.oo, sp.nan)
    if unbounded or body.has(*records) or any(part.function.has(sp.oo) for part in limits):
        raise NotApplicable("a state that records the draws is not a plain sum of them")
    shown = Step("By induction,", displays=tuple(equation(*pair) for pair in sums.items()))
    inner = problem.solve(problem.model, Expectation(body, True))
    return joined(inner.form, [Solution(body, solved.obligations(problem.model)), inner], shown)


def _by_counts(path: sp.Expr, model: Model) -> tuple[sp.Expr, list[Step]]:
    """The mean of a function of sums over independent, like trials."""
    sums = [node for node in outermost(path, sp.Sum) if model.is_random(node)]
    names = {node.variable for node in path.atoms(At)}
    source = relevant(model, names)
    if source.states or any(law.has(N) for law in source.trial.draws.values()):
        raise NotApplicable("the draws in the explicit formula depend on the state or the trial")
    chances: dict[tuple[sp.Expr, ...], sp.Expr] = {}
    for row in branches(source.trial):
        terms = tuple(_term(node, row.drawn) for node in sums)
        chances[terms] = chances.get(terms, sp.S.Zero) + row.probability
    if len(chances) > _MOST_OUTCOMES:
        raise NotApplicable(f"the formula counts more than {_MOST_OUTCOMES} outcomes")
    counts: list[sp.Expr] = []
    for _ in range(len(chances) - 1):
        counts.append(fresh([path, *model.space.ranges, *counts], "kilh"))
    counts.append(N - 1 - sp.Add(*counts))
    rows = list(reversed(chances.items()))
    totals = {
        node: sp.expand(sp.Add(*(count * terms[i] for count, (terms, _) in zip(counts, rows))))
        for i, node in enumerate(sums)
    }
    value = substitute(path, totals)
    if model.is_random(value):
        raise NotApplicable("the explicit formula depends on the order of the draws")
    step = Step(
        "The draws are independent, so their outcomes have multinomial counts. In the counts,",
        displays=tuple(equation(node, total) for node, total in totals.items()),
    )
    weights = [tidy(chance, model.space) for _, chance in rows]
    last = Step("Average over {0} trials with the chances {1}.", (N - 1, sp.Tuple(*weights)))
    return _multinomial(value, counts, weights, model), [step, last]


def _term(node: sp.Sum, drawn: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    body, index, low, high = unfold(node)
    term = substitute(body, {At(draw.name, index): value for draw, value in drawn.items()})
    if (low, high) != (1, N - 1) or term.has(index, N):
        raise NotApplicable("the explicit formula depends on more than counts of outcomes")
    return term


def _multinomial(
    value: sp.Expr, counts: list[sp.Expr], chances: list[sp.Expr], model: Model
) -> sp.Expr:
    """The mean over the counts. Exponentials in them sum by the multinomial theorem."""
    free = counts[:-1]
    closed = [_exponential(term, free, chances) for term in sp.Add.make_args(sp.expand(value))]
    if None not in closed:
        return neat(sp.Add(*closed), model.space.including({N: Range(sp.S.One, integer=True)}))
    form = value * chances[-1] ** counts[-1]
    for i, count in reversed(list(enumerate(free))):
        left = N - 1 - sp.Add(*free[:i])
        form = Sum(sp.binomial(left, count) * chances[i] ** count * form, (count, 0, left))
    return form


def _exponential(term: sp.Expr, counts: list[sp.Expr], chances: list[sp.Expr]) -> sp.Expr | None:
    constant, varying = term.as_independent(*counts, as_Add=False)
    ratios = [sp.S.One] * len(counts)
    for factor in sp.Mul.make_args(varying):
        base, exponent = factor.as_base_exp()
        slopes = [exponent.diff(count) for count in counts]
        if sp.Tuple(base, *slopes).has(*counts):
            return None
        ratios = [ratio * base**slope for ratio, slope in zip(ratios, slopes)]
        constant *= base ** exponent.xreplace(dict.fromkeys(counts, sp.S.Zero))
    mean = sp.Add(*(chance * ratio for chance, ratio in zip(chances, [*ratios, 1])))
    return gathered(constant * mean ** (N - 1))
