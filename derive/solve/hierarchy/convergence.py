"""When a power series about the fixed point converges, and when a sum over trials is infinite."""

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from derive.algebra.cases import as_condition, zeros
from derive.algebra.powers import neat
from derive.algebra.sign import Sign, decide, holds, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.solve.hierarchy.chain import Chain, Operator, U

_MOST_RATES = 6


def positive(expr: sp.Expr, space: Space) -> sp.Basic:
    """The condition expr > 0, without the factors that are positive anyway."""
    form = tidy(expr, space)
    left = sp.Mul(*(f for f in sp.Mul.make_args(form) if sign(f, space) is not Sign.POSITIVE))
    terms = sp.Add.make_args(left)
    taken = sp.Add(*(-term for term in terms if term.could_extract_minus_sign()))
    return sp.Lt(taken, left + taken) if taken != 0 else sp.Gt(left, 0)


def rates_contract(operator: Operator) -> Iterator[sp.Basic]:
    if operator.laws:
        ranges = Space({symbol: law.range for symbol, law in operator.laws})
        if len(operator.rows) > 1 or not holds(sp.Abs(operator.rows[0][1]) <= 1, ranges):
            raise NotApplicable("the series is not known to converge where a rate is random")
        return
    for _, rate in operator.rows:
        yield from (sp.Ge(rate, 0), sp.Le(rate, 1))


def size(expr: sp.Expr, space: Space) -> sp.Expr:
    """The absolute value."""
    found = sign(expr, space)
    return expr if found in Sign.NONNEGATIVE else -expr if found in Sign.NONPOSITIVE else abs(expr)


def room(operator: Operator, z: sp.Expr, k: sp.Expr, space: Space) -> sp.Expr:
    """A lower bound on 1 - |z d(j)| for all j >= k."""
    stays = (size(substitute(s, {U: 0}), space) * operator.mean(a, k) for s, a in operator.rows)
    return neat(1 - size(z, space) * sp.Add(*stays), space)


def ratio_test(
    chain: Chain, operator: Operator, z: sp.Expr, space: Space
) -> Iterator[tuple[sp.Basic, bool]]:
    """Conditions under which |z e(k) u| / (1 - |z d(k)|) tends to less than 1.

    Only the rates that equal 1 survive in the limit, so there is a test for each set of them.
    Each comes with whether it follows from the state's moving at all.
    """
    rows = [row for row in operator.rows if not operator.laws and not holds(row[1] < 1, space)]
    if len(rows) > _MOST_RATES:
        raise NotApplicable(f"more than {_MOST_RATES} rates can equal 1")
    plain = chain.operator(sp.S.One, space)
    for count in range(1, len(rows) + 1):
        for chosen in combinations(rows, count):
            if any(rate == 1 for _, rate in set(rows) - set(chosen)):
                continue
            stay = sp.Add(*(size(substitute(share, {U: 0}), space) for share, _ in chosen))
            rise = sp.Add(*(share.diff(U) for share, _ in chosen))
            face = [sp.Ge(rate, 1) for _, rate in chosen if rate != 1]
            if any(decide(test, space) is False for test in face):
                continue
            faces = zeros(sp.Add(*(1 - rate for _, rate in chosen)), space)
            for values in [{}] if faces is None else faces:
                inner = space.fixing(values)
                if any(decide(f, Space(inner.ranges)) is False for f in inner.facts):
                    continue
                for u, side in ((u, side) for u in chain.extremes for side in (1, -1)):
                    gap = substitute(1 - size(z, space) * (stay + side * rise * u), values)
                    if sign(gap, inner) is not Sign.POSITIVE:
                        moves = holds(gap >= substitute(plain.drift(u), values), inner)
                        elsewhere = ~as_condition(values)
                        yield sp.Or(elsewhere, positive(gap, inner)), moves
