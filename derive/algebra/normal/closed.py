"""Sums in closed form: a polynomial times r^j, perhaps times the coefficients of a known series."""

from collections.abc import Callable
from math import comb, factorial
from typing import NamedTuple

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from derive.algebra.normal.form import Form
from derive.algebra.normal.held import depends, exponents, linear
from derive.algebra.sign import Sign
from derive.algebra.tree import substitute

_Z = sp.Dummy("z")
_ORDER = 40  # of a Kummer function that is written out


def parts_of(kernel: sp.Expr, index: sp.Symbol) -> tuple[int, sp.Expr, sp.Expr]:
    """(d, r, rest), where the kernel is index^d r^index rest."""
    degree, ratio, rest = 0, sp.S.One, sp.S.One
    for base, exponent in exponents(kernel).items():
        line = None if depends(base, index) else linear(exponent, index)
        if line is None and not depends(base, index) and exponent.is_polynomial(index):
            slope = sp.expand_mul(exponent).coeff(index)
            ratio, exponent = ratio * base**slope, sp.expand_mul(exponent - slope * index)
        if base == index and exponent.is_Integer and exponent > 0:
            degree = int(exponent)
        elif line and line[1] == 0 and base != 0:
            ratio *= base ** line[0]
        else:
            rest *= base**exponent
    return degree, ratio, rest


def running_sum(kernel: sp.Expr, index: sp.Symbol, end: sp.Expr, form: Form) -> sp.Expr | None:
    """The sum of j^d r^j from 1 to `end`."""
    degree, ratio, rest = parts_of(kernel, index)
    if rest != 1 or end is -sp.oo:
        return None
    if form.canonical(ratio - 1) == 0:
        bernoulli = sp.bernoulli(degree + 1, _Z + 1) - sp.bernoulli(degree + 1, 1)
        return None if end is sp.oo else bernoulli.xreplace({_Z: end}) / (degree + 1)
    if form.is_moving(ratio) or (end is sp.oo and not _is_small(ratio, form)):
        return None
    # The sum is P(end) r^end - P(0), where P(j) - P(j - 1)/r = j^d.
    terms: dict[int, sp.Expr] = {}
    for k in range(degree, -1, -1):
        later = sp.Add(*(comb(i, k) * (-1) ** (i - k) * c for i, c in terms.items()))
        terms[k] = (ratio * int(k == degree) + later) / (ratio - 1)
    if end is sp.oo:
        return -terms[0]
    power = substitute(kernel / index**degree, {index: end})
    return sp.Add(*(c * end**k for k, c in terms.items())) * power - terms[0]


class _Known(NamedTuple):
    """A power series whose sum is known."""

    ends: list[sp.Expr]  # every term beyond any of these is zero
    moment: Callable[[int], sp.Expr]  # the sum of each term times j (j - 1) ... (j - k + 1)
    first: sp.Expr  # the term at j = 0


def complete_sum(
    kernel: sp.Expr, index: sp.Symbol, end: sp.Expr, form: Form
) -> tuple[sp.Expr, sp.Expr] | None:
    """The natural end of a known series, if `end` is near it, and the sum from 1 to there."""
    degree, ratio, rest = parts_of(kernel, index)
    if form.is_moving(ratio):
        return None
    for recognise in (_infinite_series, _binomial_theorem, _vandermonde):
        known = recognise(rest, index, ratio, form)
        for natural in known.ends if known else ():
            near = end == natural or (end - natural).is_Integer
            if known and near and (natural is sp.oo or form.compare(natural - degree, ">=")):
                terms = (stirling(degree, k) * known.moment(k) for k in range(degree + 1))
                return natural, sp.Add(*terms) - (known.first if degree == 0 else 0)
    return None


def _infinite_series(rest: sp.Expr, j: sp.Symbol, z: sp.Expr, form: Form) -> _Known | None:
    """Those of exp(z), -log(1 - z) and (1 - z)^-a; and Euler's, of even inverse powers."""
    if rest == 1 / sp.factorial(j):
        return _Known([sp.oo], lambda k: z**k * sp.exp(z), sp.S.One)
    if rest == 1 / j and _is_small(z, form):
        return _Known([sp.oo], lambda _: -sp.log(1 - z), sp.S.Zero)
    if rest == 1 / j and z == -1:
        return _Known([sp.oo], lambda _: -sp.log(2), sp.S.Zero)
    base, order = (1 / rest).as_base_exp()
    if base == j and order.is_even and 0 < order <= _ORDER and z in (1, -1):
        share = 1 if z == 1 else 2 ** (1 - order) - 1
        return _Known([sp.oo], lambda _: share * sp.zeta(order), sp.S.Zero)
    a, other = j, rest * sp.factorial(j)
    if isinstance(other, sp.RisingFactorial) and other.args[1] == j:
        a = other.args[0]
    elif isinstance(rest, sp.binomial) and _lower_index(rest, j, form) == j:
        a = rest.args[0] - j + 1
    if depends(a, j) or not _is_small(z, form):
        return None
    return _Known([sp.oo], lambda k: z**k * sp.rf(a, k) * (1 - z) ** (-a - k), sp.S.One)


def _binomial_theorem(rest: sp.Expr, j: sp.Symbol, z: sp.Expr, form: Form) -> _Known | None:
    n, scale, other = j, sp.S.One, 1 / (rest * sp.factorial(j))
    if isinstance(other, sp.factorial):
        n, scale = other.args[0] + j, 1 / sp.factorial(other.args[0] + j)
    elif isinstance(rest, sp.binomial) and _lower_index(rest, j, form) == j:
        n = rest.args[0]
    if depends(n, j) or not form.space.is_integer(n):
        return None
    return _Known([n], lambda k: scale * z**k * sp.rf(n - k + 1, k) * (1 + z) ** (n - k), scale)


def _vandermonde(rest: sp.Expr, j: sp.Symbol, z: sp.Expr, form: Form) -> _Known | None:
    """The sum of C(a, j) C(b, c - j) is C(a + b, c)."""
    pair = [
        base for base, times in exponents(rest).items() if times in (1, 2) for _ in range(times)
    ]
    if z != 1 or sp.Mul(*pair) != rest or list(map(type, pair)) != [sp.binomial] * 2:
        return None
    for first, second in (pair, pair[::-1]):
        a, b, c = first.args[0], second.args[0], _lower_index(second, -j, form) + j
        if _lower_index(first, j, form) == j and not depends(sp.Tuple(a, b, c), j):

            def moment(k: int, a: sp.Expr = a, b: sp.Expr = b, c: sp.Expr = c) -> sp.Expr:
                return sp.rf(a - k + 1, k) * sp.binomial(a + b - k, c - k)

            ends = [end for end in (c, a) if form.space.is_integer(end)]
            return _Known(ends, moment, sp.binomial(b, c)) if c in ends else None
    return None


def _lower_index(node: sp.binomial, wanted: sp.Expr, form: Form) -> sp.Expr:
    """k or, where C(n, k) = C(n, n - k) and that moves like `wanted`, n - k."""
    top, bottom = node.args
    j = wanted.as_coeff_Mul()[1]
    if depends(bottom - wanted, j) and not depends(top - bottom - wanted, j):
        least = top.xreplace({j: sp.S.Zero})
        if form.space.is_integer(least) and form.compare(least, ">=", wish=False):
            return top - bottom
    return bottom


def _is_small(ratio: sp.Expr, form: Form) -> bool:
    return bool(form.compare(1 - ratio, ">") and form.compare(1 + ratio, ">"))


def fades(kernel: sp.Expr, index: sp.Symbol, low: sp.Expr, form: Form) -> bool:
    """Whether the kernel is shown to tend to zero far out along its range."""
    _, ratio, rest = parts_of(kernel, index)
    squares = {base: exponent / index**2 for base, exponent in exponents(rest).items()}
    if rest != 1 and not any(depends(sp.Tuple(*pair), index) for pair in squares.items()):
        square = sp.Mul(*(base**times for base, times in squares.items()))
        return form.sign(square) is form.sign(1 - square) is Sign.POSITIVE
    if rest.is_rational_function(index) and not low.is_infinite:
        if ratio == 1:
            above, below = kernel.as_numer_denom()
            numeric = kernel.free_symbols == {index}
            return numeric and bool(sp.degree(above, index) < sp.degree(below, index))
        return form.sign(1 - ratio**2) is Sign.POSITIVE
    return isinstance(1 / rest, sp.factorial) and ((1 / rest).args[0] - index).is_Integer


def kummer(a: sp.Expr, b: sp.Expr, z: sp.Expr) -> sp.Expr | None:
    """1F1 where it is elementary."""
    if z == 0:
        return sp.S.One
    if a.is_Integer and -_ORDER <= a <= 0:
        return sp.Add(*(sp.rf(a, k) / sp.rf(b, k) * z**k / factorial(k) for k in range(1 - a)))
    if (b - a).is_Integer and -_ORDER <= b - a <= 0 and not b.is_nonpositive:
        return sp.exp(z) * kummer(b - a, b, -z)
    if not (a.is_Integer and b.is_Integer and 0 < a < b <= _ORDER):
        return None
    # Euler's integral of exp(z u) against a beta density, by parts.
    density = _Z ** (a - 1) * (1 - _Z) ** (b - a - 1) * (b - 1) * comb(int(b) - 2, int(a) - 1)
    slopes = [(-1) ** k * sp.diff(density, _Z, k) / z ** (k + 1) for k in range(b - 1)]
    return sp.Add(*(s.xreplace({_Z: 1}) * sp.exp(z) - s.xreplace({_Z: 0}) for s in slopes))
