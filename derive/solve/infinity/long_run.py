"""A limit over trials that no formula gives, as questions about the state at `oo`."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import cases_of, combine
from derive.algebra.sign import decide
from derive.algebra.tree import FOLDS, indicator, piecewise, rewrite, substitute
from derive.errors import NoMethod, NotApplicable
from derive.model.model import Model
from derive.model.operator import average_draws, branches
from derive.model.reach import state_space
from derive.question.means import in_means, is_plain_mean
from derive.solve import methods
from derive.solve.engine import first_that_applies
from derive.solve.infinity.exchange import reason
from derive.solve.result import Method, Problem, Solution, joined


def solve(problem: Problem) -> Solution:
    model, parts = problem.model, []

    def settled(question: sp.Expr) -> Solution:
        return limit_of_means(replace(problem, subject=in_the_end(question, model)))

    def visit(node: nodes.Question) -> sp.Expr:
        if not is_plain_mean(node):
            return rewrite(in_means(node, model), nodes.Question, visit)
        parts.append(where_finite(settled(node)))
        return parts[-1].form

    if is_plain_mean(problem.subject):
        return settled(problem.subject)
    outside = rewrite(problem.subject, nodes.Question, lambda _: sp.Dummy())
    if outside.has(model.time, sp.Piecewise, sp.floor, sp.ceiling, sp.Mod):
        raise NotApplicable("it is not a continuous function of means")
    form = rewrite(problem.subject, nodes.Question, visit)
    return where_finite(joined(combine(form, model.space), parts))


def limit_of_means(problem: Problem) -> Solution:
    """The limit of the means of a function of the state, which is written at `oo`."""
    if not problem.model.is_random(problem.subject):
        return Solution(problem.subject, ())
    with suppress(NoMethod):
        return _late_mean(problem)
    return by_the_limit(
        problem, lambda _: problem.solve(problem.model, nodes.Expectation(problem.subject, True))
    )


def by_the_limit(problem: Problem, method: Method) -> Solution:
    """What a method finds of the state's own limit, where the means tend to that."""
    try:
        because, _ = reason(problem, _late_mean)
    except NotApplicable as lack:
        raise NotApplicable(f"the means may not tend to the mean of the limit, as {lack}") from None
    found = method(problem)
    return joined(found.form, [found, because])


def _late_mean(problem: Problem) -> Solution:
    question = nodes.LimitOf(problem.subject, problem.model.time, sp.oo)
    return first_that_applies(methods.LATE_MEANS.items(), problem.model, problem.subject, question)


def where_finite(solution: Solution) -> Solution:
    """Only finite limits can be added and divided, so the other cases become conditions."""
    kept: list[tuple[sp.Expr, sp.Basic]] = []
    needs = []
    for value, test in cases_of(solution.form):
        if value in (sp.oo, -sp.oo, nodes.Undefined()):
            needs.append(sp.Or(sp.Not(test), *(earlier for _, earlier in kept)))
        else:
            kept.append((value, test))
    if not kept:
        raise NotApplicable("one of its parts has no finite limit")
    kept[-1] = kept[-1][0], sp.true
    return replace(solution, form=piecewise(kept), conditions=(*solution.conditions, *needs))


def in_the_end(question: sp.Expr, model: Model) -> sp.Expr:
    """A function of the state at `oo` that has the same mean as the question on a late trial."""
    plain = isinstance(question, nodes.Expectation | nodes.Probability)
    if not plain or question.args[1] is not sp.true:
        raise NotApplicable("it has no formula, and is not a plain mean or probability")
    body = question.args[0] if question.func is nodes.Expectation else indicator(question.args[0])
    offsets = {at: at.index - model.time for at in body.atoms(nodes.At) if model.is_random(at)}
    if body.has(*FOLDS, nodes.Passage) or {k.is_Integer for k in offsets.values()} != {True}:
        raise NotApplicable("it is not about trials at fixed distances from the present one")
    if model.continuous:
        if any(offsets.values()) or substitute(body, dict.fromkeys(offsets, 1)).has(model.time):
            raise NotApplicable("it is not about the state at one time")
        return substitute(body, {at: nodes.At(at.name, sp.oo) for at in offsets})
    held = {at: sp.Dummy() for at in offsets}
    body, rows = substitute(body, held), branches(model.trial)
    # Condition on ever earlier states, from the last trial in the question to the first.
    for offset in range(max(offsets.values()), min(offsets.values()) - 1, -1):
        now = {held[at]: at.variable for at, k in offsets.items() if k == offset}
        body = sp.Add(
            *(average_draws(substitute(substitute(body, row.update), now), [row]) for row in rows)
        )
    if body.has(model.time):
        raise NotApplicable("it depends on the trial's number")
    known = state_space(model)  # a comparison that no trial can change is settled before the limit
    body = rewrite(body, sp.Rel, lambda t: t if (sure := decide(t, known)) is None else sp.S(sure))
    return substitute(body, {state: nodes.At(state.name, sp.oo) for state in model.states})
