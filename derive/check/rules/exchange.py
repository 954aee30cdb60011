"""When the limit of the means is the mean of the limit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.sign import Sign, decide, holds, sign
from derive.algebra.space import index_range
from derive.algebra.tree import unfold
from derive.algebra.zero import is_zero
from derive.check.formulas import Rejected, cases, follows, is_finite, require
from derive.check.rules.contraction import STATEMENT, contracts
from derive.check.rules.linear import require_late_mean
from derive.check.witness import Contraction, Exchange
from derive.errors import NotApplicable
from derive.language.printer import to_text
from derive.model.distribution import Distribution
from derive.model.model import Model, as_bare
from derive.model.operator import average_draws, branches
from derive.model.relevance import relevant
from derive.question.growth import Growth, is_polynomial_step
from derive.question.paths import without_passages


@dataclass(frozen=True)
class Duties:
    """What a statistic needs: its conditions, and that each part converges in the mean."""

    growth: Growth
    conditions: tuple[sp.Basic, ...]
    outright: str = ""  # the reason, where nothing more is needed
    parts: tuple[sp.Expr, ...] = ()
    order: int = 0  # of the moment with which they must converge


def require_mean_of_limit(
    model: Model, body: sp.Expr, formula: sp.Expr, witness: Exchange
) -> list[str]:
    """Gives the reasons that were checked."""
    owed = duties(model, body)
    require(all(follows(test, model.space) for test in owed.conditions), "no power alternates")
    require(len(witness.reasons) == len(owed.parts), "each part has a reason to converge")
    statements = [owed.outright] if owed.outright else []
    for part, reason in zip(owed.parts, witness.reasons):
        if isinstance(reason, Contraction):
            require(isinstance(part, At), "what contracts is a state or a draw")
            tests = contracts(model, part.variable, owed.order, reason)
            require(all(follows(test, model.space) for test in tests), STATEMENT)
            statements.append(STATEMENT)
            continue
        allowed = dict(bounds(part, owed.order, owed.growth))
        require(reason.statistic in allowed, f"its bound makes {to_text(part)} converge")
        require_late_mean(model, reason.statistic, reason.formula, reason.witness)
        finite = all(is_finite(case.value) for case in cases(reason.formula, model.space))
        require(finite, allowed[reason.statistic])
        statements.append(allowed[reason.statistic])
    require_late_mean(model, body, formula, witness.late, finite=bool(owed.parts))
    return statements


def duties(model: Model, body: sp.Expr) -> Duties:
    steady = tuple(t for t in Growth(model).steady_powers(body) if not decide(t, model.space))
    if any(model.is_random(test) or decide(test, model.space) is False for test in steady):
        raise Rejected("a power may alternate for ever")
    growth = Growth(replace(model, space=model.space.assuming(*steady)))
    body = body if model.continuous else without_passages(body, model)
    body = sp.Mul(*(f for f in sp.Mul.make_args(body) if model.is_random(f) or growth.endless(f)))
    if growth.is_tame(body):
        return Duties(
            growth, steady, "the statistic is bounded, and continuous where its limit lies"
        )
    if growth.direction(body):
        return Duties(growth, steady, "the statistic is monotone in the length of the path")
    if not growth.is_continuous(body):
        raise Rejected("the question may jump at the limit")
    if len(growth.endless(body)) == 1 and _is_certain(model, body):
        return Duties(growth, steady, "nothing in the statistic is random")
    order, parts = _in_wild_parts(body, growth)
    return Duties(growth, steady, "", tuple(dict.fromkeys(parts)), order)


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


def bounds(part: sp.Expr, order: int, growth: Growth) -> Iterator[tuple[sp.Expr, str]]:
    """Statistics such that the part converges if the means of one have a finite limit, and why."""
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


def _of_series(series: sp.Expr, order: int, growth: Growth) -> Iterator[tuple[sp.Expr, str]]:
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
