"""Sums over all trials where some outcomes change nothing, and a power series would diverge.

Each function applies to the first segment of a word, from a certain start, or returns None.
"""

import sympy as sp

from derive.algebra.obligation import Identity
from derive.algebra.powers import gathered, neat, power, product
from derive.algebra.scoped import Product
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.solve.hierarchy import convergence
from derive.solve.hierarchy.chain import Operator, U
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.monomials import Monomial, exponentials
from derive.solve.hierarchy.order import Limit
from derive.solve.result import Step, equation

Summands = list[tuple[sp.Expr, tuple[Limit, ...]]]
ZERO, ONE = sp.S.Zero, sp.S.One


def summed(
    operator: Operator, count: sp.Symbol, terms: list[Monomial], u: sp.Expr, ledger: Ledger
) -> Summands | None:
    """The sum of W^count over all counts, applied to the terms, at u."""
    rows = {rate: share for share, rate in operator.rows}
    if 1 not in rows or operator.laws or any(high is sp.oo for t in terms for *_, high in t.limits):
        return None
    parts = [(t, *part) for t in terms for part in exponentials(t.coefficient, count)]
    if not parts or any(polynomial.degree() > 0 for *_, polynomial in parts):
        return None
    flat = [Monomial(c * polynomial.LC(), t.exponent, t.limits) for t, c, _, polynomial in parts]
    (z, *others) = {z for _, _, z, _ in parts}
    if others:
        return None
    if z == 1 and substitute(rows[ONE], {U: 0}) == 1 and neat(operator.mass(U), ledger.space) == 1:
        return _slowing(operator, flat, u, ledger)
    if not needs_orbit(operator, z, ledger):
        return None
    return [_along_orbit(operator, z, term, u, ledger) for term in flat]


def needs_orbit(operator: Operator, z: sp.Expr, ledger: Ledger) -> bool:
    """Whether one rate alone moves u, and the power series would need a condition."""
    rates = [rate for _, rate in operator.rows]
    if len(rates) != 2 or 1 not in rates or operator.laws:
        return False
    tests = convergence.ratio_test(ledger.chain, operator, z, ledger.space)
    return not all(by_motion for _, by_motion in tests)


def _onward(operator: Operator, z: sp.Expr, u: sp.Expr, ledger: Ledger) -> tuple[sp.Expr, ...]:
    """The moving rate; at U, the weight of leaving it by that rate, and of the time spent there."""
    (stay, _), (move, rate) = sorted(operator.rows, key=lambda row: row[1] != 1)
    claim, space = "the sum along the orbit converges", ledger.space
    operator.diagonals(ONE, space)  # the shares are linear, so their ends decide their signs
    ledger.require(claim, sp.Ge(rate, 0), sp.Ge(z, 0))
    ledger.positive(claim, 1 - rate)
    for end in (ZERO, u):
        ledger.require(claim, *(sp.Ge(substitute(share, {U: end}), 0) for share in (stay, move)))
        ledger.positive(claim, 1 - z * substitute(stay, {U: end}))
    return rate, neat(z * move / (1 - z * stay), space), neat(1 / (1 - z * stay), space)


def _along_orbit(
    operator: Operator, z: sp.Expr, term: Monomial, u: sp.Expr, ledger: Ledger
) -> tuple[sp.Expr, tuple[Limit, ...]]:
    """f(u) = dwell(u) u^k + onward(u) f(rate u), iterated."""
    rate, onward, dwell = _onward(operator, z, u, ledger)
    least = term.least
    ledger.positive("the sum converges", 1 - substitute(onward, {U: 0}) * power(rate, least))
    f, i, j = sp.Function("f"), sp.Dummy("i"), sp.Dummy("j")
    first_step = U**least + z * sp.Add(*(share * f(a * U) for share, a in operator.rows))
    solved = dwell * U**least + onward * f(rate * U)
    claim = "the sum along the orbit satisfies the first-step equation"
    ledger.obligations.append(
        Identity(claim, f(U) - solved, dwell * (f(U) - first_step), ledger.space)
    )
    ledger.steps.append(
        Step(
            "The state {0} only ever moves by the rate {1}. Solve the first-step equation of the "
            "sum of {2} for {3}, and put the result into itself again and again:",
            (U, rate, U**least, f(U)),
            (equation(f(U), solved),),
        )
    )
    there = gathered(power(rate, i) * u)
    reached = product(substitute(onward, {U: gathered(power(rate, j) * u)}), j, ZERO, i - 1)
    value = reached * substitute(dwell, {U: there}) * power(there, term.exponent)
    return term.coefficient * value, ((i, ZERO, sp.oo), *term.limits)


def product_along_orbit(operator: Operator, u: sp.Expr, ledger: Ledger) -> sp.Expr:
    """The limit of W^L 1: the weight of leaving every point of the orbit."""
    rate, onward, _ = _onward(operator, ONE, u, ledger)
    j = sp.Dummy("j")
    text = "The state {0} only ever moves by the rate {1}. The weight of moving on at last is {2}."
    ledger.steps.append(Step(text, (U, rate, onward)))
    return Product(substitute(onward, {U: gathered(power(rate, j) * u)}), (j, 0, sp.oo))


def _slowing(
    operator: Operator, terms: list[Monomial], u: sp.Expr, ledger: Ledger
) -> Summands | None:
    """Where nothing moves at the fixed point, T u^k - u^k = e(k) u^(k+1), and the sum telescopes.

    As k falls to 0, -e(k) tends to the chance, for each unit of u, of a jump to the fixed point.
    Without such jumps the sum of u itself is infinite.
    """
    if any(term.limits or not term.exponent.is_Integer or term.exponent < 1 for term in terms):
        return None
    claim, k = "the state creeps to the fixed point", sp.Dummy("k")
    space: Space = ledger.space.including({k: Range(ONE, integer=True)})
    e = operator.diagonals(k, space)[1]
    ledger.require(claim, *convergence.rates_contract(operator))
    ledger.positive(claim, u)
    ledger.positive(claim, -e.xreplace({k: ONE}))
    text = "Nothing moves at the fixed point, so the means of {0} add up to {1} for {2}."
    ledger.steps.append(Step(text, (U ** (k + 1), U**k / neat(-e, space), k > 0)))
    found: Summands = []
    for term in terms:
        if term.exponent > 1:
            fall = -e.xreplace({k: term.exponent - 1})
            found.append((term.coefficient * u ** (term.exponent - 1) / fall, ()))
            continue
        for _, rate in operator.rows:
            if rate != 0:
                ledger.positive(claim, rate)
        jumps = sp.Add(*(share.diff(U) for share, rate in operator.rows if rate == 0))
        if jumps != 0:
            ledger.positive(claim, jumps)
            found.append((term.coefficient / jumps, ()))
            continue
        side = -1 if sign(term.coefficient, ledger.space) in Sign.NONPOSITIVE else 1
        ledger.positive(claim, side * term.coefficient)
        found.append((side * sp.oo, ()))
    return found
