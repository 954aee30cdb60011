"""The law of a count, from its generating function."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from flint import fmpq_mpoly

from derive.algebra.cases import by_cases
from derive.algebra.field import Field, generators
from derive.algebra.linear.chain import Chain, single
from derive.algebra.linear.formula import closed_form
from derive.algebra.nodes import Expectation
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tidy import factored, tidy
from derive.algebra.tree import fresh, indicator, outermost, piecewise, unfold
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import path_space
from derive.solve.moments import closed
from derive.solve.result import Problem, Solution, Step, equation, joined


def solve(problem: Problem) -> Solution:
    model = problem.model
    count, operator, k = _comparison(problem.subject, model)
    w = fresh([count, *model.names], "wzs")
    wide = replace(model, space=model.space.including({w: Range(sp.S.Zero, sp.S.One, True, True)}))
    law = closed.late_mean(replace(problem, model=wide, subject=w**count))
    tests = [*law.conditions, *outermost(law.form, sp.Rel)]
    if any(w in test.free_symbols for test in tests):
        raise NotApplicable("the generating function has cases of its own")
    # The chances up to k, or below k, have the same series over 1 - w.
    weight = {"==": 1, "!=": 1, "<=": 1 / (1 - w), ">": 1 / (1 - w)}.get(operator, w / (1 - w))
    parts = [law]

    def coefficient(series: sp.Expr, space: Space) -> sp.Expr:
        found = sp.Add(*(term(part, space) for part in _by_powers(series * weight, w)))
        return 1 - found if operator in ("!=", ">", ">=") else found

    def term(part: tuple[sp.Expr, sp.Expr, sp.Expr], space: Space) -> sp.Expr:
        """The coefficient in rational * (a + b w)^e, by the binomial theorem."""
        rational, base, e = part
        if e == 0:
            return of_rational(rational, k, space)
        b = tidy(base.diff(w), space)
        a = tidy(base - b * w, space)
        if a.has(w) or b.has(w):
            raise NotApplicable("its generating function is not a sum of binomial terms")

        def chance(i: sp.Expr) -> sp.Expr:
            return sp.binomial(e, i) * a ** (e - i) * b**i

        if (polynomial := sp.cancel(rational).as_poly(w)) is not None:
            terms = [(tidy(c, space), k - i) for (i,), c in polynomial.terms()]
            return sp.Add(
                *(c * piecewise([(chance(i), (i >= 0) & (i <= e)), (0, sp.true)]) for c, i in terms)
            )
        i = fresh([count, w, *space.ranges], "ijl")
        inner = space.including({i: Range(sp.S.Zero, k, integer=True)})
        return Sum(chance(i) * of_rational(rational, k - i, inner), (i, 0, sp.Min(k, e)))

    def of_rational(series: sp.Expr, order: sp.Expr, space: Space) -> sp.Expr:
        found = closed_form(chain := _recurrence(series, w, order, space), space)
        parts.append(
            Solution(
                found.form, closed.obligations_of(found, chain, space), (), tuple(found.conditions)
            )
        )
        return found.form

    form = by_cases(law.form, model.space, coefficient)
    step = Step(
        "The chances are the coefficients of the powers of {0} in",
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
    if not isinstance(count, sp.Sum) or model.is_random(k):
        raise NotApplicable("it does not compare a sum over trials with a number")
    space, term = path_space(model), unfold(count)[0]
    if not all(
        space.is_integer(x) and holds(sp.Ge(x, 0, evaluate=False), space) for x in (term, k)
    ):
        raise NotApplicable("the terms of the sum, or the number, may not be counts")
    return count, test.rel_op, k


def _by_powers(series: sp.Expr, w: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """The series as a sum of rational * base^exponent."""
    powers = sorted((g for g in generators(series) if g != w and g.has(w)), key=str)
    names = {power: sp.Dummy() for power in powers}
    flat = series.xreplace(names)
    if not all(power.is_Pow for power in powers):
        raise NotApplicable("its generating function is not a sum of binomial terms")
    yield flat.xreplace(dict.fromkeys(names.values(), sp.S.Zero)), sp.S.One, sp.S.Zero
    for power, name in names.items():
        if (rational := flat.diff(name)).has(*names.values()):
            raise NotApplicable("its generating function is not a sum of binomial terms")
        yield rational, power.base, power.exp


def _recurrence(series: sp.Expr, w: sp.Symbol, k: sp.Expr, space: Space) -> Chain:
    """The k-th coefficient of top/bottom, by long division written as a matrix."""
    field = Field([series, w])
    if any(w in part.free_symbols for part in field.symbols if part != w):
        raise NotApplicable("the generating function is not rational")
    whole, position = field(series).reduced(), field.position[w]
    top, bottom = (field.coefficients(p, position) for p in (whole.top, field.expand(whole.bottom)))
    if not bottom[0]:
        raise NotApplicable("a part of its generating function has no power series")
    size, scale = max(len(top), len(bottom) - 1, 1), field.polynomial(bottom[0]).inverse()

    def entry(parts: list[fmpq_mpoly], i: int) -> sp.Expr:
        return factored(field.polynomial(parts[i]) * scale, space) if i < len(parts) else sp.S.Zero

    rows = [
        [-entry(bottom, i + 1) * int(j == 0) + int(j == i + 1) for j in range(size)]
        for i in range(size)
    ]
    return single([1] + [0] * (size - 1), rows, [entry(top, i) for i in range(size)], k, False)
