"""The probability, or the density, of an observed draw."""

from collections.abc import Callable, Iterable

import sympy as sp

from derive.algebra.tree import piecewise
from derive.data.generation.exponents import has_exponential
from derive.model.distribution import Distribution

_SLACK = sp.Rational(1, 10**9)  # rounding may carry a probability this far past its bounds


def chance(law: Distribution, value: sp.Symbol) -> sp.Expr:
    if law.name in _LOGARITHMS:
        return sp.exp(log_chance(law, value), evaluate=False)
    if law.name == "Bernoulli" and has_exponential(law):
        (p,) = law.parameters
        cases = [(1 - v, test) for v, test in (p.args if p.is_Piecewise else [(p, sp.true)])]
        return piecewise([(p, sp.Eq(value, 1, evaluate=False)), (piecewise(cases), sp.true)])
    if law.name == "Bernoulli":
        # A sum is faster than a choice, and a quotient's complement need not cancel.
        top, bottom = sp.fraction(law.parameters[0])
        return (value * top + (1 - value) * (bottom - top)) / bottom
    cases = [(p, sp.Eq(value, k, evaluate=False)) for k, p in enumerate(law.parameters)]
    return piecewise([*cases, (sp.S.Zero, sp.true)])


def log_chance(law: Distribution, value: sp.Symbol) -> sp.Expr:
    if law.name in _LOGARITHMS:
        return _LOGARITHMS[law.name](value, *law.parameters)
    return sp.log(chance(law, value), evaluate=False)


def requirements(law: Distribution) -> list[sp.Basic]:
    """What the law needs. A probability a/(a + b) with exponentials for a and b needs nothing."""
    if law.name == "Bernoulli":
        top, bottom = sp.fraction(law.parameters[0])
        terms = sp.Add.make_args(bottom)
        if top in terms and all(term == 1 or isinstance(term, sp.exp) for term in terms):
            return []
    return law.requirements


def loosened(test: sp.Basic) -> sp.Basic:
    """A requirement of a distribution, as it can be tested in floating point."""
    if isinstance(test, sp.Eq):
        return sp.Le(sp.Abs(test.lhs - test.rhs, evaluate=False), _SLACK, evaluate=False)
    if isinstance(test, sp.Le | sp.Ge):
        slack = _SLACK if isinstance(test, sp.Le) else -_SLACK
        return test.func(test.lhs, test.rhs + slack, evaluate=False)
    return test


def is_loosened(test: sp.Basic) -> bool:
    bound = test.rhs.as_coeff_Add()[0] if isinstance(test, sp.Le | sp.Ge) else sp.S.One
    return bound.is_Rational and bound.q % _SLACK.q == 0


def barrier(tests: Iterable[sp.Basic]) -> sp.Expr:
    """0 where all the conditions hold, and minus infinity elsewhere."""
    return sp.Add(*(piecewise([(sp.S.Zero, test), (-sp.oo, sp.true)]) for test in tests))


def _times_log(count: sp.Expr, p: sp.Expr) -> sp.Expr:
    return piecewise([(sp.S.Zero, sp.Eq(count, 0, evaluate=False)), (count * sp.log(p), sp.true)])


def _binomial(x: sp.Expr, n: sp.Expr, p: sp.Expr) -> sp.Expr:
    ways = sp.loggamma(n + 1) - sp.loggamma(x + 1) - sp.loggamma(sp.Abs(n - x) + 1)
    return ways + _times_log(x, p) + _times_log(n - x, 1 - p) + barrier([x <= n])


def _beta(x: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    constant = sp.loggamma(a + b) - sp.loggamma(a) - sp.loggamma(b)
    return constant + (a - 1) * sp.log(x) + (b - 1) * sp.log(1 - x)


_LOGARITHMS: dict[str, Callable[..., sp.Expr]] = {
    "Binomial": _binomial,
    "Poisson": lambda x, mean: _times_log(x, mean) - mean - sp.loggamma(x + 1),
    "Uniform": lambda x, a, b: barrier([x >= a, x <= b]) - sp.log(b - a),
    "Normal": lambda x, mean, sd: -(((x - mean) / sd) ** 2 + sp.log(2 * sp.pi)) / 2 - sp.log(sd),
    "Beta": _beta,
}
