"""Sums of powers of u, and what one trial, many trials and all trials do to them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp

from derive.algebra.powers import gathered, neat, power
from derive.algebra.scoped import Sum
from derive.algebra.sign import decide, holds
from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.errors import NotApplicable
from derive.solve.hierarchy import convergence
from derive.solve.hierarchy.chain import Operator, U
from derive.solve.hierarchy.kernels import Kernel
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.order import Limit, including
from derive.solve.result import Step

ZERO, ONE = sp.S.Zero, sp.S.One
_TIMED = Step(
    "To weight the terms by a power of the trial's number, discount them by a rate, "
    "differentiate the series by that rate, and then take the discount away."
)
_SHORT = 4  # so many trials are taken one by one


@dataclass(frozen=True)
class Monomial:
    """The sum of coefficient * u^exponent over the limits, of which the first is outermost."""

    coefficient: sp.Expr
    exponent: sp.Expr = ZERO
    limits: tuple[Limit, ...] = ()

    def times(self, factor: sp.Expr, rise: sp.Expr = ZERO, *limits: Limit) -> "Monomial":
        return Monomial(self.coefficient * factor, self.exponent + rise, self.limits + limits)

    @property
    def least(self) -> sp.Expr:
        """The lowest exponent."""
        return self.exponent.xreplace({index: low for index, low, _ in self.limits})


def merged(terms: Iterable[Monomial], space: Space) -> list[Monomial]:
    alike: dict[tuple[sp.Expr, tuple[Limit, ...]], list[sp.Expr]] = defaultdict(list)
    for term in terms:
        alike[term.exponent, term.limits].append(term.coefficient)
    sums = (
        Monomial(parts[0] if len(parts) == 1 else neat(sp.Add(*parts), space), *key)
        for key, parts in alike.items()
    )
    return [term for term in sums if term.coefficient != 0]


def split_powers(weight: sp.Expr, ledger: Ledger, space: Space) -> tuple[Monomial, sp.Expr]:
    """The symbolic powers of the state in a weight, as powers of u; and the rest of the weight."""
    found, rest = Monomial(ONE), ONE
    chain = ledger.chain
    for factor in sp.Mul.make_args(weight):
        base, m = factor.as_base_exp()
        line = chain.at(base, U).as_poly(U)
        if m.is_Integer and m > 0 or line is None or line.degree() != 1:
            rest *= factor
            continue
        slope, level = (neat(c, space) for c in line.all_coeffs())
        if any(part.has(*chain.model.variables) for part in (slope, level, m)):
            rest *= factor
        elif level == 0:
            if not space.is_integer(m):
                tests = [sp.Ge(value, 0) for value in [slope, *chain.extremes]]
                tests += [
                    sp.Ge(rate, 0)
                    for _, rate in chain.moves
                    if not rate.has(*chain.model.variables)
                ]
                ledger.require("the base of a power is not negative", *tests)
            if not holds(m >= 0, space):
                for value in [*chain.extremes, *(rate for _, rate in chain.moves)]:
                    ledger.positive("the base of a negative power is not zero", value)
            found = found.times(power(slope, m), m)
        elif space.is_integer(m) and holds(m >= 0, space):
            i = sp.Dummy("i")
            term = sp.binomial(m, i) * power(level, m - i) * power(slope, i)
            found = found.times(term, i, (i, ZERO, m))
        else:
            rest *= factor
    return found, rest


def after_trial(operator: Operator, terms: list[Monomial], space: Space) -> list[Monomial]:
    return merged(
        (
            term.times(c, sp.Integer(rise))
            for term in terms
            for rise, c in enumerate(
                operator.coefficients(term.exponent, including(space, term.limits))
            )
        ),
        space,
    )


def after_trials(
    operator: Operator, length: sp.Expr, terms: list[Monomial], ledger: Ledger, space: Space
) -> list[Monomial]:
    """W^length."""
    if length.is_Integer and length <= _SHORT:
        for _ in range(length):
            terms = after_trial(operator, terms, space)
        return terms
    r, found = sp.Dummy("r"), []
    for term in terms:
        k, inner = term.exponent, including(space, term.limits)
        if k == 0 and neat(operator.mass(U), space) == 1:
            found.append(term)
            continue
        kernel = ledger.kernel(operator, k, inner, "power")
        if kernel.is_monomial:
            found.append(term.times(*kernel.monomial(k, length)))
        elif kernel.ratio is not None:
            found.append(term.times(kernel.geometric(k, r, length), r, (r, ZERO, length)))
        else:
            factor = _divided_difference(kernel, k, r, length, ledger, inner)
            found.append(term.times(factor, r, (r, ZERO, length)))
    return merged(found, space)


def _divided_difference(
    kernel: Kernel, k: sp.Expr, r: sp.Symbol, length: sp.Expr, ledger: Ledger, space: Space
) -> sp.Expr:
    """With shares >= 0 and rates in [0, 1], d falls strictly, or is constant for k > 0."""
    operator, i = kernel.operator, sp.Dummy("i")
    claim = "the diagonal of the hierarchy has no value twice"
    shares = [sp.Ge(substitute(share, {U: 0}), 0) for share, _ in operator.rows]
    ledger.require(claim, *shares, *convergence.rates_contract(operator))
    fall = neat(kernel.d(ONE) - kernel.d(ONE + 1), space)
    terms = Sum(kernel.partial_fraction(k, r, length, i), (i, 0, r))
    if not holds(k > 0, space) and neat(operator.mass(U), space) != 1:
        ledger.positive(claim, fall)
    if decide(convergence.positive(fall, ledger.space), ledger.space):
        return kernel.rises(k, r) * terms
    flat = sp.binomial(length, r) * power(kernel.d(k), length - r)
    return kernel.rises(k, r) * piecewise([(flat, sp.Eq(fall, 0)), (terms, sp.true)])


def after_all_trials(
    operator: Operator, count: sp.Symbol, terms: list[Monomial], ledger: Ledger, space: Space
) -> list[Monomial]:
    """The sum of W^count over count = 0, 1, 2, ..., on which the coefficients may depend."""
    r, found = sp.Dummy("r"), []
    for term in terms:
        k, inner = term.exponent, including(space, term.limits)
        for constant, z, polynomial in exponentials(term.coefficient, count):
            kernel = ledger.kernel(operator, k, inner, z)
            closed = neat(kernel.e(k), inner) == 0
            ledger.converges(operator, z, ONE if holds(k >= 1, inner) else term.least, closed)
            rise, limits = (ZERO, ()) if closed else (r, ((r, ZERO, sp.oo),))
            factor = kernel.resolvent(k, rise, z) * kernel.timed(polynomial, k, rise, z)
            ledger.steps += [_TIMED] if polynomial.degree() > 0 else []
            found.append(Monomial(constant * factor, k + rise, term.limits + limits))
    return merged(found, space)


def exponentials(expr: sp.Expr, count: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Poly]]:
    """The expression as a sum of constant * z^count * polynomial."""
    constant, varying = expr.as_independent(count, as_Add=False)
    z, polynomial = ONE, ONE
    for factor in sp.Mul.make_args(varying):
        base, exponent = factor.as_base_exp()
        slope = exponent.diff(count)
        if factor.is_polynomial(count):
            polynomial *= factor
        elif not base.has(count) and not slope.has(count):
            z, constant = z * base**slope, constant * base ** exponent.xreplace({count: ZERO})
        elif factor.is_Add:
            for part in factor.args:
                yield from exponentials(expr / factor * part, count)
            return
        else:
            raise NotApplicable("an endless sum has weights that are not geometric or polynomial")
    yield gathered(constant), z, sp.Poly(polynomial, count)


def for_ever(operator: Operator, term: Monomial, ledger: Ledger, space: Space) -> list[Monomial]:
    """The limit of W^L on a constant, where the weight is 1 at the fixed point."""
    ledger.converges(operator, ONE, ONE)
    kernel, r = ledger.kernel(operator, ONE, space, "limit"), sp.Dummy("r")
    return [term.times(kernel.limit(r), r, (r, ZERO, sp.oo))]
