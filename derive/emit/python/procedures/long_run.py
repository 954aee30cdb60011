"""A mean at an infinite horizon, by collocation of the equations that its bounds come from."""

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.emit.python.procedures.kernels import collocation
from derive.emit.python.procedures.tables import function_of, routine
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Chain, ordered
from derive.solve.numeric.enclosed import LongRun
from derive.solve.numeric.line import line_of
from derive.solve.numeric.plan import Plan, plan_for

_DEPTH = 3  # how many parameters may be at an end of their ranges at once, and matter


def lower(procedure: LongRun) -> sp.Expr:
    def planned(chain: Chain, space: Space) -> Plan:
        return plan_for(line_of(chain, space), procedure.time_average)

    def cases(
        chain: Chain, space: Space, plan: Plan | None, later: list[sp.Symbol], depth: int
    ) -> list:
        """At an end of a parameter's range a barrier may appear, and with it other equations."""
        found = []
        for i, symbol in enumerate(later if depth else ()):
            known = space.ranges[symbol]
            for end, is_open in ((known.low, known.low_open), (known.high, known.high_open)):
                if is_open or not end.is_Rational:
                    continue
                face, there = {symbol: end}, space.fixing({symbol: end})
                special = chain.mapped(lambda expr, face=face: substitute(expr, face))
                try:
                    own = planned(special, there)
                except NotApplicable:
                    own = None
                inner = cases(special, there, own, later[i + 1 :], depth - 1)
                if inner or _shape(own, face) != _shape(plan, face):
                    inner.append((_value(own), sp.true))
                found += [(value, sp.And(sp.Eq(symbol, end), test)) for value, test in inner]
        return found

    chain, space = procedure.chain, procedure.domain.space
    plan, moving = planned(chain, space), list(ordered(chain.parameters & chain.steps.free_symbols))
    return piecewise([*cases(chain, space, plan, moving, _DEPTH), (_value(plan), sp.true)])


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


def collocated(plan: Plan, kind: str, when: sp.Expr) -> sp.Expr:
    equations = [
        [e.reward, [[j, *term] for j, terms in e.terms for term in terms]] for e in plan.equations
    ]
    table = [plan.low, plan.high, function_of([plan.x], equations), plan.constant, plan.readings]
    used = sp.Tuple(plan.low, plan.high, plan.constant, *plan.readings).free_symbols
    for e in plan.equations:
        used |= sp.Tuple(e.reward, *e.terms).free_symbols - {plan.x}
    return routine(collocation, "_collocated", [kind], table, when, ordered(used))
