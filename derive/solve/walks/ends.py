"""What a function of the state is at an end of the state's range."""

import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.cases import combine
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import piecewise, rebuilt, substitute
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Chain


def at_end(expr: sp.Basic, x: sp.Symbol, end: sp.Expr, space: Space) -> sp.Basic:
    """The expression of the limit: `p == 1` holds if p tends to 1, though it never gets there."""
    if not expr.has(x):
        return expr
    if expr.is_Piecewise:
        return piecewise(
            (at_end(value, x, end, space), there)
            for value, test in expr.args
            if (there := at_end(test, x, end, space)) is not sp.false
        )
    if expr.has(sp.Piecewise) or not isinstance(expr, sp.Expr):
        return rebuilt(expr, tuple(at_end(arg, x, end, space) for arg in expr.args))
    if not end.is_infinite:
        value = substitute(tidy(expr, space), {x: end})
        return limit(expr, x, end, space) if value.has(sp.nan, sp.zoo) else tidy(value, space)
    grows = sp.Dummy()
    rational = in_exponential(expr, x, grows, end, space)
    if rational is None:
        rational = substitute(expr, {x: grows if end is sp.oo else -grows})
    if not rational.is_rational_function(grows):
        return limit(expr, x, end, space)
    top, bottom = (part.as_poly(grows) for part in sp.fraction(sp.together(rational)))
    lead = tidy(top.LC() / bottom.LC(), space)
    if sign(bottom.LC(), space) in Sign.NONZERO:
        if top.degree() <= bottom.degree():
            return lead if top.degree() == bottom.degree() else sp.S.Zero
        if (side := sign(lead, space)) in (Sign.POSITIVE, Sign.NEGATIVE):
            return sp.oo if side is Sign.POSITIVE else -sp.oo
    return limit(expr, x, end, space)


def in_exponential(
    expr: sp.Expr, x: sp.Symbol, grows: sp.Symbol, end: sp.Expr, space: Space
) -> sp.Expr | None:
    """The expression by one exponential in x that grows towards the end, if that is possible."""
    rates = {e: sp.diff(e.exp, x) for e in sorted(expr.atoms(sp.exp), key=str) if e.has(x)}
    if not rates or any(rate.has(x) for rate in rates.values()):
        return None
    unit = next(iter(rates.values())).as_coeff_Mul()[1]
    if (side := sign(unit, space)) not in (Sign.POSITIVE, Sign.NEGATIVE):
        return None
    unit = unit if (side is Sign.POSITIVE) == (end is sp.oo) else -unit
    unit *= abs(sp.gcd_list([(rate / unit).as_coeff_Mul()[0] for rate in rates.values()]))
    new = {e: substitute(e, {x: 0}) * grows ** (rate / unit) for e, rate in rates.items()}
    rational = expr.xreplace(new)
    return rational if not rational.has(x) and rational.is_rational_function(grows) else None


def over_starts(chain: Chain, known: Range, moving: sp.Expr, space: Space) -> sp.Expr:
    """The mean of a formula in the first state. One that no move leaves keeps its own value."""
    (x,) = chain.states
    total = sp.S.Zero
    for first in chain.starts:
        (start,) = first.after
        cases = []
        for end in (end for end in (known.low, known.high) if not end.is_infinite):
            there = sp.Eq(start, end)
            if decide(there, space) is not False:
                moves = (move.chance * (move.after[0] - x) ** 2 for move in chain.moves)
                stuck = sp.Eq(at_end(sp.Add(*moves), x, end, space), 0)
                cases.append((at_end(chain.function, x, end, space), sp.And(there, stuck)))
        general = next((value for value, test in cases if test is sp.true), None)
        general = substitute(moving, {x: start}) if general is None else general
        kept = [(value, test) for value, test in cases if value != general and test is not sp.false]
        total += first.chance * piecewise([*kept, (general, sp.true)])
    if total.has(sp.nan):
        raise NotApplicable("the question has no value at the end of the state's range")
    return combine(total, space)
