"""A limit over trials that no formula gives, as questions about the state at `oo`."""

from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import cases_of, combine
from derive.algebra.tree import piecewise, rewrite
from derive.errors import NotApplicable
from derive.solve.average import in_the_end
from derive.solve.engine import in_means, is_plain_mean
from derive.solve.result import Problem, Solution, joined


def solve(problem: Problem) -> Solution:
    model, parts = problem.model, []

    def settled(question: sp.Expr) -> Solution:
        return problem.solve(model, nodes.Expectation(in_the_end(question, model), True))

    def visit(node: nodes.Question) -> sp.Expr:
        if not is_plain_mean(node):
            return rewrite(in_means(node), nodes.Question, visit)
        parts.append(where_finite(settled(node)))
        return parts[-1].form

    if is_plain_mean(problem.subject):
        return settled(problem.subject)
    outside = rewrite(problem.subject, nodes.Question, lambda _: sp.Dummy())
    if outside.has(model.time, sp.Piecewise, sp.floor, sp.ceiling, sp.Mod):
        raise NotApplicable("it is not a continuous function of means")
    form = rewrite(problem.subject, nodes.Question, visit)
    return where_finite(joined(combine(form, model.space), parts))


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
