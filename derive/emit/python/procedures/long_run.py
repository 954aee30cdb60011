"""A mean at an infinite horizon, by collocation of the equations that its bounds come from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.emit.python.procedures.kernels import collocation
from derive.emit.python.procedures.tables import function_of, routine
from derive.emit.python.ratios import step
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Chain, ordered
from derive.solve.numeric.enclosed import LongRun
from derive.solve.numeric.ergodic import is_regular
from derive.solve.numeric.line import line_of
from derive.solve.numeric.plan import Plan, plan_for

_DEPTH = 3  # how many parameters may be at an end of their ranges at once, and matter


def lower(procedure: LongRun) -> sp.Expr:
    chain, space, average = procedure.chain, procedure.domain.space, procedure.time_average
    plan = interior_plan(chain, space, average)
    faces = _faces(chain, space, average, plan, _moving(chain), _DEPTH)
    return piecewise([*faces, (_value(plan), sp.true)])


def _moving(chain: Chain) -> tuple[sp.Symbol, ...]:
    return ordered(chain.parameters & chain.steps.free_symbols)


def interior_plan(chain: Chain, space: Space, time_average: bool) -> Plan:
    """The plan where no parameter of a move is at an end of its range."""
    opened = {
        symbol: replace(space.ranges[symbol], low_open=True, high_open=True)
        for symbol in _moving(chain)
        if not space.is_integer(symbol)
    }
    line = line_of(chain, replace(space, ranges={**space.ranges, **opened}))
    plan = plan_for(line, time_average)
    if plan.stationary and not time_average and not is_regular(line):
        raise NotApplicable("its limit is shown to exist only point by point")
    return plan


def _faces(
    chain: Chain,
    space: Space,
    time_average: bool,
    plan: Plan | None,
    symbols: tuple[sp.Symbol, ...],
    depth: int,
) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    """At an end of a parameter's range a barrier may appear, and with it other equations."""
    for i, symbol in enumerate(symbols if depth else ()):
        known = space.ranges[symbol]
        for end, is_open in ((known.low, known.low_open), (known.high, known.high_open)):
            if is_open or not end.is_Rational:
                continue
            face, there = {symbol: end}, space.fixing({symbol: end})
            special = chain.mapped(partial(substitute, values=face))
            try:
                own = interior_plan(special, there, time_average)
            except NotApplicable:
                own = None
            cases = list(_faces(special, there, time_average, own, symbols[i + 1 :], depth - 1))
            if _shape(own, face) != _shape(plan, face):
                cases.append((_value(own), sp.true))
            yield from ((value, sp.And(sp.Eq(symbol, end), test)) for value, test in cases)


def _shape(plan: Plan | None, face: dict[sp.Symbol, sp.Expr]) -> object:
    if plan is None:
        return None
    weights = [weight for weight, _, _ in plan.readings]
    return plan.stationary, substitute(sp.Tuple(plan.low, plan.high, *weights), face)


def _value(plan: Plan | None) -> sp.Expr:
    if plan is None:
        return sp.nan
    if not plan.stationary and all(equation.reward == 0 for equation in plan.equations):
        return plan.constant
    return collocated(plan, "stationary" if plan.stationary else "total", sp.S.One)


def _may_spike(expr: sp.Basic, x: sp.Symbol) -> bool:
    """Whether it has a bell that may be narrow enough to fall between the nodes."""
    bells = [power.exp for power in expr.atoms(sp.exp, sp.Pow)]
    bells += [node.args[0] ** 2 for node in expr.atoms(sp.erf)]
    return any(
        bell.free_symbols != {x} or any(abs(c) > 100 for c in sp.expand(bell).atoms(sp.Rational))
        for bell in bells
        if bell.has(x) and step(bell, x) is None
    )


def collocated(plan: Plan, kind: str, when: sp.Expr) -> sp.Expr:
    if any(_may_spike(sp.Tuple(e.reward, *e.terms), plan.x) for e in plan.equations):
        raise NotApplicable("it may have a peak that collocation would miss")
    equations = [
        [e.reward, [[j, *term] for j, terms in e.terms for term in terms]] for e in plan.equations
    ]
    table = [plan.low, plan.high, function_of([plan.x], equations), plan.constant, plan.readings]
    used = sp.Tuple(plan.low, plan.high, plan.constant, *plan.readings).free_symbols
    for e in plan.equations:
        used |= sp.Tuple(e.reward, *e.terms).free_symbols - {plan.x}
    return routine(collocation, "_collocated", [kind], table, when, ordered(used))
