"""The mean of a sum as the sum of its terms' means, which allows a symbolic lag in the term."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.calculus import closed_sum
from derive.algebra.cases import combine
from derive.algebra.nodes import Computed, Expectation
from derive.algebra.obligation import Inequality
from derive.algebra.scoped import Sum
from derive.algebra.space import Range
from derive.algebra.tree import fresh, substitute, unfold
from derive.errors import NotApplicable
from derive.model.reach import path_space
from derive.solve.result import Problem, Solution, Step, equation, joined


def solve(problem: Problem) -> Solution:
    model, body = problem.model, problem.subject
    if not isinstance(body, sp.Sum) or model.is_random(sp.Tuple(*unfold(body)[2:])):
        raise NotApplicable("it is not a sum between fixed trials")
    term, index, low, high = unfold(body)
    if index in model.parameters:
        other = fresh([body, *model.names])
        term, index = substitute(term, {index: other}), other
    inner = replace(model, space=model.space.including({index: Range(low, high, integer=True)}))
    each = problem.solve(inner, Expectation(term, True))
    if each.form.has(Computed) or any(index in test.free_symbols for test in each.conditions):
        raise NotApplicable("its terms have no formula")
    exchange = []
    if high is sp.oo:
        statement = "no term is negative, so that the sum and the mean may be exchanged"
        exchange.append(Inequality(statement, sp.Ge(term, 0, evaluate=False), path_space(inner)))
    form = Sum(each.form, (index, low, high))
    with suppress(NotApplicable):
        form = combine(closed_sum(each.form, index, low, high, model.space), model.space)
    line = equation(Expectation(term, True), each.form)
    step = Step("The result is the sum over {0} of", (index,), (line,))
    return joined(form, [each, Solution(form, tuple(exchange), (step,))])
