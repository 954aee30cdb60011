"""The law of a count over all trials, from its generating function, where that is rational."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import by_cases
from derive.algebra.field import Field
from derive.algebra.linear.chain import Chain, single
from derive.algebra.linear.formula import closed_form
from derive.algebra.nodes import Expectation
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tidy import factored
from derive.algebra.tree import fresh, indicator, outermost, unfold
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import path_space
from derive.solve.engine import joined
from derive.solve.moments import closed
from derive.solve.result import Problem, Solution, Step, equation


def solve(problem: Problem) -> Solution:
    model = problem.model
    count, operator, k = _comparison(problem.subject, model)
    w = fresh([count, *model.space.ranges, *model.variables], "wzs")
    wide = replace(model, space=model.space.including({w: Range(sp.S.Zero, sp.S.One, True, True)}))
    law = closed.solve(replace(problem, model=wide, subject=w**count))
    tests = [*law.conditions, *outermost(law.form, sp.Rel)]
    if any(w in test.free_symbols for test in tests):
        raise NotApplicable("the generating function has cases of its own")
    # The chances up to k, or below k, have the same series over 1 - w.
    weight = {"==": 1, "!=": 1, "<=": 1 / (1 - w), ">": 1 / (1 - w)}.get(operator, w / (1 - w))
    parts = [law]

    def coefficient(series: sp.Expr, space: Space) -> sp.Expr:
        found = closed_form(_recurrence(series * weight, w, k, space), space)
        parts.append(Solution(found.form, tuple(found.obligations), (), tuple(found.conditions)))
        return 1 - found.form if operator in ("!=", ">", ">=") else found.form

    form = by_cases(law.form, model.space, coefficient)
    step = Step(
        "The chances are the coefficients of the powers of {0} in this rational function:",
        (w,),
        (equation(Expectation(w**count, True), law.form),),
    )
    return joined(form, [*parts, Solution(form, (), (step,))])


def _comparison(body: sp.Expr, model: Model) -> tuple[sp.Sum, str, sp.Expr]:
    test = next(outermost(body, sp.Rel), None)
    if test is None or body != indicator(test):
        raise NotApplicable("it is not the probability of a comparison")
    test = test.reversed if model.is_random(test.rhs) else test
    count, k = test.args
    if not isinstance(count, sp.Sum) or model.is_random(k) or unfold(count)[3] is not sp.oo:
        raise NotApplicable("it does not compare a sum over all trials with a number")
    space, term = path_space(model), unfold(count)[0]
    if not all(
        space.is_integer(x) and holds(sp.Ge(x, 0, evaluate=False), space) for x in (term, k)
    ):
        raise NotApplicable("the terms of the sum, or the number, may not be counts")
    return count, test.rel_op, k


def _recurrence(series: sp.Expr, w: sp.Symbol, k: sp.Expr, space: Space) -> Chain:
    """The k-th coefficient of top/bottom, by long division written as a matrix."""
    field = Field([series, w])
    if any(w in part.free_symbols for part in field.symbols if part != w):
        raise NotApplicable("the generating function is not rational")
    whole, position = field(series).reduced(), field.position[w]
    top, bottom = (field.coefficients(p, position) for p in (whole.top, field.expand(whole.bottom)))
    size, scale = max(len(top), len(bottom) - 1, 1), field.polynomial(bottom[0]).inverse()

    def entry(parts: list[object], i: int) -> sp.Expr:
        return factored(field.polynomial(parts[i]) * scale, space) if i < len(parts) else sp.S.Zero

    rows = [
        [-entry(bottom, i + 1) * int(j == 0) + int(j == i + 1) for j in range(size)]
        for i in range(size)
    ]
    return single([1] + [0] * (size - 1), rows, [entry(top, i) for i in range(size)], k, False)
