"""Reasons for which the limit of the means is the mean of the limit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import by_cases, cases_of, equalities
from derive.algebra.nodes import At, Computed, Undefined
from derive.algebra.obligation import Checked
from derive.algebra.sign import Sign, decide, holds, sign
from derive.algebra.space import Space, index_range
from derive.algebra.tree import conjuncts, piecewise, substitute, unfold
from derive.algebra.zero import is_zero
from derive.errors import NoMethod, NotApplicable
from derive.language.printer import to_text
from derive.model.distribution import Distribution
from derive.model.model import Model, as_bare
from derive.model.operator import average_draws, branches
from derive.model.relevance import relevant
from derive.solve.infinity.contraction import contracts
from derive.solve.infinity.growth import Growth, is_polynomial_step
from derive.solve.paths import without_passages
from derive.solve.result import Method, Problem, Solution, joined
from derive.solve.split import Undecided

# A statistic whose means must have a finite limit, and what follows from that.
Bound = tuple[sp.Expr, str]


def mean_of_limit(problem: Problem, late_mean: Method, asked: sp.Expr | None = None) -> Solution:
    """What a method finds as the path is cut ever later, where that is the mean of the limit.

    `asked` is the subject without the limits that the method has put in for a reason of its own.
    """
    model, body, found = (
        problem.model,
        problem.subject if asked is None else asked,
        late_mean(problem),
    )
    if not Growth(model).endless(body):
        return found
    known = replace(model, space=model.space.assuming(*found.conditions))
    try:
        because = reason(Problem(known, body, problem.solve), late_mean)
    except NotApplicable as lack:
        raise NotApplicable(
            f"the limit of the means may not be the mean of the limit, as {lack}; for the former, "
            f"ask limit(E(...), {'t' if model.continuous else 'n'}, oo)"
        ) from None
    form = found.form
    if because.conditions:
        form = by_cases(form, known.space.assuming(*because.conditions), lambda value, _: value)
    if because.form is sp.true:
        form = _finite_cases(form)
    if form.has(sp.nan):
        raise NotApplicable("the limit of the means was not found")
    return joined(form, [found, because])


def reason(problem: Problem, late_mean: Method) -> Solution:
    """What was checked and what is needed. The form is true if the mean must be finite."""
    model, body = problem.model, problem.subject
    steady = [test for test in Growth(model).steady_powers(body) if not decide(test, model.space)]
    if any(model.is_random(test) or decide(test, model.space) is False for test in steady):
        raise NotApplicable("a power may alternate for ever")
    growth = Growth(replace(model, space=model.space.assuming(*steady)))
    body = body if model.continuous else without_passages(body, model)
    body = sp.Mul(*(f for f in sp.Mul.make_args(body) if model.is_random(f) or growth.endless(f)))

    def outright(statement: str) -> Solution:
        return Solution(sp.false, (Checked(statement),), (), tuple(steady))

    if growth.is_tame(body):
        return outright("the statistic is bounded, and continuous where its limit lies")
    if growth.direction(body):
        return outright("the statistic is monotone in the length of the path")
    if not growth.is_continuous(body):
        raise NotApplicable("the question may jump at the limit")
    if len(growth.endless(body)) == 1 and _is_certain(model, body):
        return outright("nothing in the statistic is random")

    def late(statistic: sp.Expr) -> Solution:
        return late_mean(Problem(growth.model, statistic, problem.solve))

    order, parts = _in_wild_parts(body, growth)
    bounds = [_converges(part, order, growth, late) for part in dict.fromkeys(parts)]
    return joined(sp.true, [Solution(sp.true, (), (), tuple(steady)), *bounds])


def _is_certain(model: Model, body: sp.Expr) -> bool:
    part = relevant(model, (at.variable for at in model.readings(body)))
    drawn = any(isinstance(first, Distribution) for first in part.start.values())
    return not (model.continuous or drawn or part.trial.draws)


def _in_wild_parts(expr: sp.Expr, growth: Growth) -> tuple[int, list[sp.Expr]]:
    """The degree of the statistic as a polynomial in its parts that are not tame, and those."""
    if growth.is_tame(expr):
        return 0, []
    divides = expr.is_Mul and any(
        growth.endless(f) and f.is_Pow and f.exp.is_negative for f in expr.args
    )
    if not (is_polynomial_step(expr) or expr.is_Piecewise) or divides:
        return 1, [expr]
    inner = [value for value, _ in expr.args] if expr.is_Piecewise else expr.args
    degrees, parts = zip(*(_in_wild_parts(part, growth) for part in inner))
    degree = sum(degrees) if expr.is_Mul else max(degrees) * (int(expr.exp) if expr.is_Pow else 1)
    return degree, [part for some in parts for part in some]


def _converges(
    part: sp.Expr, order: int, growth: Growth, late: Callable[[sp.Expr], Solution]
) -> Solution:
    """That a part converges with its moment: for a reason that always holds, or else can."""
    space, possible = growth.model.space, []
    for found in _reasons(part, order, growth, late):
        verdicts = {test: decide(test, space) for test in found.conditions}
        if False not in verdicts.values():
            needs = _shortest([test for test, verdict in verdicts.items() if not verdict], space)
            possible.append(replace(found, conditions=needs))
            if not needs:
                return possible[-1]
    if not possible:
        raise NotApplicable(f"{to_text(part)} is not shown to converge in the mean")
    return possible[0]


def _reasons(
    part: sp.Expr, order: int, growth: Growth, late: Callable[[sp.Expr], Solution]
) -> Iterator[Solution]:
    if isinstance(part, At) and not growth.direction(part):
        with suppress(NotApplicable, Undecided):
            tests = tuple(contracts(growth.model, part.variable, order))
            yield Solution(sp.true, (Checked("the moments contract"),), (), tests)
    for statistic, statement in _bounds(part, order, growth):
        with suppress(NotApplicable, NoMethod):
            found = late(statistic)
            tests = (*found.conditions, sp.Not(_diverges(found.form)))
            if not found.form.has(Computed):
                yield Solution(sp.true, (*found.obligations, Checked(statement)), (), tests)


def _bounds(part: sp.Expr, order: int, growth: Growth) -> Iterator[Bound]:
    if growth.direction(part):
        yield part**order, "a monotone statistic with a finite moment dominates the rest"
    elif isinstance(part, sp.Sum | sp.Integral):
        yield from _of_series(part, order, growth)
    elif all(isinstance(inner, At) for inner in growth.endless(part)):
        signed = sign(part, growth.space) not in Sign.NONNEGATIVE
        yield (
            part ** (_even(order + 1) if signed else order + 1),
            "a higher moment is bounded",
        )


def _of_series(series: sp.Expr, order: int, growth: Growth) -> Iterator[Bound]:
    """Terms of both signs, whose means can add up while the sum wanders for ever."""
    model, power = growth.model, _even(order)
    term, index, low, high = unfold(series)
    if high is not sp.oo or growth.endless(term):
        return
    space = growth.space.including({index: index_range(series)})
    sizes = [
        next((way * piece for way in (1, -1) if holds(way * piece >= 0, space)), None)
        for piece in sp.Add.make_args(sp.expand(term))
    ]
    absolutely = "the series converges absolutely"
    if None not in sizes:
        yield series.func(sp.Add(*sizes), (index, low, high)) ** order, absolutely
    if _is_fair(term, index, model):
        yield series**power, "the series is a martingale with a bounded moment"
    # By Hoelder's inequality. Where nothing depends on the time, moments fall geometrically.
    readings = model.readings(term)
    timed = model.is_timed(model.events) or as_bare(term, readings).has(index)
    steady = not timed and all(
        expr.is_polynomial(*model.states) or not expr.has(*model.states)
        for event in model.events
        for expr in [event.rate, *(row.probability for row in branches(event))]
    )
    weighted = (1 if steady else index**power) * term**power
    yield series.func(weighted, (index, low, high)), absolutely


def _is_fair(term: sp.Expr, index: sp.Symbol, model: Model) -> bool:
    """Whether a term has mean 0 given all that came before its trial's draws."""
    if model.continuous or not all(
        (index - at.index).is_nonnegative for at in model.readings(term)
    ):
        return False
    now = [at for at in model.readings(term) if at.index == index]
    with suppress(NotApplicable):
        return is_zero(average_draws(as_bare(term, now), branches(model.trial)), model.space)
    return False


def _even(order: int) -> int:
    return order + order % 2


def _diverges(form: sp.Expr) -> sp.Basic:
    """The condition under which a formula is infinite or undefined."""
    found: sp.Basic = sp.false
    for value, test in reversed(cases_of(form)):
        infinite = value in (sp.oo, -sp.oo, Undefined()) or value.has(sp.nan, Undefined)
        found = sp.Or(test, found) if infinite else sp.And(sp.Not(test), found)
    return found


def _shortest(tests: list[sp.Basic], space: Space) -> tuple[sp.Basic, ...]:
    """The same conditions, with a < b for a <= b and a != b, and none that the others imply."""
    kept = [part for test in tests for part in conjuncts(test.to_nnf(simplify=False))]
    faces = [face for test in kept if (face := equalities(sp.Not(test)))]
    for i, test in enumerate(kept):
        gaps = (substitute(test.lhs - test.rhs, face) for face in faces)
        if isinstance(test, sp.Le | sp.Ge) and any(is_zero(gap, space) for gap in gaps):
            kept[i] = test.strict
    for test in list(kept):
        others = [other for other in kept if other is not test]
        face = equalities(sp.Not(test))
        excluded = face and any(decide(substitute(t, face), space) is False for t in others)
        kept = others if excluded or holds(test, space.assuming(*others)) else kept
    return tuple(kept)


def _finite_cases(form: sp.Expr) -> sp.Expr:
    kept = [case for case in cases_of(form) if case[0] not in (sp.oo, -sp.oo)]
    return piecewise([*kept[:-1], (kept[-1][0], sp.true)]) if kept else sp.nan
