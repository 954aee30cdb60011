"""The tail of a series, from the growth of its terms."""

from functools import lru_cache

import sympy as sp
from flint import arb, arb_poly, ctx, fmpq, fmpq_poly

from derive.algebra.evaluate.growth import growth
from derive.algebra.evaluate.steps import Unbounded
from derive.algebra.evaluate.values import Evaluator, Meaningless, NoValue, Point, Value

_MOST_POWERS = 400


def tail(body: sp.Expr, k: sp.Symbol, point: Point, evaluate: Evaluator) -> tuple[Value, bool]:
    """The sum from the point's k on, perhaps infinite; and whether later tails narrow slowly."""
    if (rational := _rational_tail(body, k, point, evaluate)) is not None:
        return rational, False
    found = growth(body, k, point, evaluate)
    scale, rate, start = found.scale, found.rate, found.start
    alternates = rate == -1
    if scale == 0:
        return fmpq(0), False
    if (step := found.step()) < 1:
        if found.order == 0 and found.degree == 0 and rate >= 0:
            return scale / (1 - rate), False
        return arb(0, (abs(arb(scale)) / (1 - arb(step).upper())).upper()), False
    if found.is_nonzero() and found.order >= 0 and abs(rate) >= 1:
        if rate > 0 and (found.degree >= -1 or rate > 1):
            return (arb.pos_inf() if scale > 0 else arb.neg_inf()), False
        if found.degree >= 0 or rate < -1:
            raise Meaningless("the series oscillates")
    if found.order <= 0 and abs(rate) <= 1 and found.degree < -1 and not alternates:
        power = -arb(found.degree)
        total = scale * arb(start) ** power * power.zeta(arb(start))
        return (total if found.is_level() else arb(0, abs(total).upper())), True
    if alternates and found.order == 0 and found.degree < 0:
        odd = evaluate(body, point) if start.p % 2 else 0
        pairs = _rational_tail(
            _paired(body, k), k, {**point, k: fmpq((start.p + 1) // 2)}, evaluate
        )
        if pairs is not None:
            return odd + pairs, False
    raise Unbounded


@lru_cache(maxsize=64)
def _paired(body: sp.Expr, k: sp.Symbol) -> sp.Expr:
    """The even and the odd term together, in a series whose signs alternate."""
    signs = [node for node in body.atoms(sp.Pow) if node.base == -1 and not (node.exp - k).has(k)]
    halves = (
        body.xreplace({s: s.xreplace({k: parity}) for s in signs}).xreplace({k: 2 * k + parity})
        for parity in (sp.S.Zero, sp.S.One)
    )
    return sp.Add(*halves)


@lru_cache(maxsize=64)
def _coefficients(body: sp.Expr, k: sp.Symbol) -> list[list[sp.Expr]] | None:
    if not body.is_rational_function(k):
        return None
    return [sp.Poly(part, k).all_coeffs()[::-1] for part in body.as_numer_denom()]


def _rational_tail(body: sp.Expr, k: sp.Symbol, point: Point, evaluate: Evaluator) -> arb | None:
    """P/Q = A/k^m + R/(Q k^m) with R/Q small; the powers of 1/k sum to Hurwitz's zeta function."""
    try:
        parts = [[evaluate(c, point) for c in part] for part in _coefficients(body, k) or ()]
    except NoValue:
        return None
    if not parts or not all(isinstance(c, fmpq) for part in parts for c in part):
        return None
    start = arb(point[k])
    above, below = map(fmpq_poly, parts)
    powers = min(ctx.prec // 2, _MOST_POWERS)
    if below.degree() < above.degree() + 2:
        return None
    quotient, remainder = divmod(above.left_shift(powers), below)

    def reversed_at(polynomial: fmpq_poly) -> arb:
        padded = [polynomial[i] for i in range(below.degree(), -1, -1)]
        return arb_poly([arb(c) for c in padded])(arb(0).union(1 / start))

    error = abs(reversed_at(remainder) / reversed_at(below)) * arb(powers).zeta(start)
    if not error.is_finite():
        return None
    terms = (c * arb(powers - i).zeta(start) for i, c in enumerate(quotient.coeffs()) if c)
    return sum(terms, arb(0, error.upper()))
