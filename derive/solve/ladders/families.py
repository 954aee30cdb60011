"""A law from the ratio of its neighbouring terms: its normalised terms, and its means."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import decide, holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.solve.summing import Law


def law_of(
    ratio: sp.Expr, k: sp.Symbol, low: sp.Expr, high: sp.Expr, space: Space
) -> tuple[Law, tuple[sp.Basic, ...]]:
    """The law on low..high with P(k + 1) = ratio * P(k), and the conditions for it to exist."""
    conditions: tuple[sp.Basic, ...] = ()
    if high is sp.oo:
        top, bottom = sp.fraction(_far_ratio(ratio, k, space))
        falls = sp.Lt(top, bottom) if holds(sp.Gt(bottom, 0), space) else sp.Lt(top / bottom, 1)
        if decide(falls, space) is False:
            raise NotApplicable("the weights of the levels do not fall geometrically")
        conditions = (falls,)
        space = space.assuming(*conditions)
    family = _katz(substitute(ratio, {k: k + low}), k, high - low, space)
    if family is not None:

        def closed(function: sp.Expr) -> sp.Expr | None:
            return family.mean(substitute(function, {k: k + low}), k, space)

        return Law(k, low, high, lambda at: family.chance(at - low), closed), conditions
    index = fresh([ratio, k, *space.ranges], "iml")
    term = _term(ratio, k, low, space)
    total = Sum(term(index), (index, low, high))
    return Law(k, low, high, lambda at: term(at) / total), conditions


def _far_ratio(ratio: sp.Expr, k: sp.Symbol, space: Space) -> sp.Expr:
    """The limit of the ratio. Below 1, the weights fall at least geometrically."""
    for test in ratio.atoms(sp.Rel):
        slope = sp.expand(test.lhs - test.rhs).coeff(k)
        if slope.is_Rational and slope and (test.lhs - test.rhs).as_poly(k).degree() == 1:
            ratio = substitute(ratio, {test: sp.Rel(slope, 0, test.rel_op)})
    top, bottom = (part.as_poly(k) for part in sp.fraction(sp.together(ratio)))
    if top is None or bottom is None or top.degree() > bottom.degree():
        raise NotApplicable("the weights of the levels are not known to have a finite sum")
    return tidy(top.nth(bottom.degree()) / bottom.LC(), space)


def _term(ratio: sp.Expr, k: sp.Symbol, low: sp.Expr, space: Space) -> Callable[[sp.Expr], sp.Expr]:
    """The product of the ratios up to a level, by rising factorials if its factors are linear."""
    constant, rest = ratio.as_independent(k, as_Add=False)
    lines = []
    for factor in sp.Mul.make_args(rest) if rest != 1 else ():
        base, power = factor.as_base_exp()
        line = base.as_poly(k)
        if line is None or line.degree() != 1 or not power.is_Integer:
            index = fresh([ratio, k, *space.ranges], "lmr")
            return lambda at: Product(substitute(ratio, {k: index}), (index, low, at - 1))
        falls = holds(sp.Lt(line.LC(), 0), space)
        constant *= (-line.LC() if falls else line.LC()) ** power
        lines.append((tidy(substitute(base, {k: low}) / line.LC(), space), falls, power))

    def term(at: sp.Expr) -> sp.Expr:
        i, parts = at - low, []
        for first, falls, power in lines:
            rising = sp.factorial(i) if first == 1 else sp.RisingFactorial(first, i, evaluate=False)
            parts.append((sp.binomial(-first, i) * sp.factorial(i) if falls else rising) ** power)
        return tidy(constant, space) ** i * sp.Mul(*parts)

    return term


@dataclass(frozen=True)
class _Katz:
    """The binomial, Poisson and negative binomial laws: (i + 1) P(i + 1) = (a + b i) P(i)."""

    chance: Callable[[sp.Expr], sp.Expr]
    a: sp.Expr
    b: sp.Expr
    endless: bool = True

    def mean(self, function: sp.Expr, i: sp.Symbol, space: Space) -> sp.Expr | None:
        """For a sum of polynomials times powers z^i, from the generating function's derivatives."""
        z = sp.Dummy()  # held as a symbol, or SymPy would hide that exp(2 x) is its square
        groups: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
        for term in _terms(function, i):
            base, outside, polynomial = sp.S.One, sp.S.One, sp.S.One
            for factor in sp.Mul.make_args(term):
                root, exponent = factor.as_base_exp()
                line = exponent.as_poly(i)
                if factor.is_polynomial(i):
                    polynomial *= factor
                elif line is not None and line.degree() == 1 and not root.has(i):
                    base *= root ** tidy(line.nth(1), space)
                    outside *= root ** tidy(line.nth(0), space)
                else:
                    return None
            for (other, known), shift in product(groups, (0, 1, -1)):
                if other == base and is_zero(outside - known * base**shift, space):
                    outside, polynomial = known, polynomial * z**shift
                    break
            groups[base, outside] = groups.get((base, outside), sp.S.Zero) + polynomial
        ways = (1, -1) if self.endless else (1,)  # an endless series must converge absolutely
        if not all(
            holds(sp.Gt(1 - way * self.b * base, 0), space) for base, _ in groups for way in ways
        ):
            return None
        parts = []
        for (base, outside), polynomial in groups.items():
            mean = self._tilted(polynomial, i, z, space)
            mean = substitute(mean, {z: base})
            parts.append(
                sp.powsimp(outside * (tidy(mean, space) if base == 1 else mean), combine="exp")
            )
        return sp.Add(*parts)

    def _tilted(self, polynomial: sp.Expr, i: sp.Symbol, z: sp.Symbol, space: Space) -> sp.Expr:
        """E[polynomial z^i], by Newton's series in falling factorials."""
        a, b, total, moment = self.a, self.b, sp.S.Zero, sp.S.One
        for order in range(sp.degree(polynomial, i) + 1 if polynomial != 0 else 0):
            total += substitute(polynomial, {i: 0}) * moment
            polynomial = substitute(polynomial, {i: i + 1}) - polynomial
            moment *= (a + b * order) * z / ((1 - b * z) * (order + 1))
        if b == 0:
            return tidy(total, space) * sp.exp(a * (z - 1))
        ratio = tidy((1 - b * z) / (1 - b), space)
        return sp.powsimp(tidy(total, space) * ratio ** tidy(-a / b, space), combine="exp")


def _terms(expr: sp.Expr, i: sp.Symbol) -> list[sp.Expr]:
    """Multiply out only the sums that are not polynomials."""
    if expr.is_Add and not expr.is_polynomial(i):
        return [term for part in expr.args for term in _terms(part, i)]
    found = [sp.S.One]
    for factor in expr.args if expr.is_Mul else ():
        found = [a * b for a in found for b in _terms(factor, i)]
    return found if expr.is_Mul else [expr]


def _katz(ratio: sp.Expr, i: sp.Symbol, size: sp.Expr, space: Space) -> _Katz | None:
    line = tidy(combine(ratio, space) * (i + 1), space).as_poly(i)
    if line is None or line.degree() > 1:
        return None
    a, b = tidy(line.nth(0), space), tidy(line.nth(1), space)
    if size is not sp.oo:
        if not is_zero(a + b * size, space):
            return None
        p, q = tidy(b / (b - 1), space), tidy(1 / (1 - b), space)
        return _Katz(lambda k: sp.binomial(size, k) * p**k * q ** (size - k), a, b, endless=False)
    if b == 0:
        return _Katz(lambda k: a**k * sp.exp(-a) / sp.factorial(k), a, b)
    if not holds(sp.Gt(b, 0), space):
        return None
    shape, rest = tidy(a / b, space), tidy(1 - b, space)
    return _Katz(lambda k: sp.rf(shape, k) / sp.factorial(k) * b**k * rest**shape, a, b)
