"""Sums in closed form: a polynomial times r^j, perhaps times the coefficients of a known series."""

from math import comb, factorial

import sympy as sp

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


def complete_sum(
    kernel: sp.Expr, index: sp.Symbol, end: sp.Expr, form: Form
) -> tuple[sp.Expr, sp.Expr] | None:
    """The natural end of a known series, if `end` is near it, and the sum from 1 to there."""
    degree, ratio, rest = parts_of(kernel, index)
    known = _generating_function(rest, index, ratio, form) if not form.is_moving(ratio) else None
    if known is None or not (end == known[0] or (end - known[0]).is_Integer):
        return None
    natural, function, first = known
    if natural is not sp.oo and not form.compare(natural - degree, ">="):
        return None
    # (z d/dz)^d, term by term, so that no power of 1 + z is divided by 1 + z.
    value = sp.Add(
        *(
            sp.functions.combinatorial.numbers.stirling(degree, k) * ratio**k * function(k)
            for k in range(degree + 1)
        )
    )
    return natural, value - (first if degree == 0 else 0)


def _generating_function(
    rest: sp.Expr, j: sp.Symbol, z: sp.Expr, form: Form
) -> tuple[sp.Expr, sp.Lambda, sp.Expr] | None:
    """For coefficients that are known: the last index, the k-th derivative at z, and term 0."""
    k, one = sp.Dummy("k"), sp.S.One
    if rest == 1 / sp.factorial(j):
        return sp.oo, sp.Lambda(k, sp.exp(z)), one
    if rest == 1 / j and _is_small(z, form):
        return sp.oo, sp.Lambda(k, -sp.log(1 - z)), sp.S.Zero
    n = a = None
    scale = one
    if isinstance(rest, sp.binomial):
        top, bottom = rest.args
        if not depends(top, j) and j in (bottom, top - bottom):
            n = top
        elif not depends(top - j, j) and j in (bottom, top - bottom):
            a = top - j + 1 if bottom == j or form.compare(bottom, ">=", wish=False) else None
    elif isinstance(other := 1 / (rest * sp.factorial(j)), sp.factorial):
        n, scale = other.args[0] + j, 1 / sp.factorial(other.args[0] + j)
    elif isinstance(other := rest * sp.factorial(j), sp.RisingFactorial) and other.args[1] == j:
        a = other.args[0]
    if n is not None and not depends(n, j) and form.space.is_integer(n):
        return n, sp.Lambda(k, scale * sp.rf(n - k + 1, k) * (1 + z) ** (n - k)), scale
    if a is not None and not depends(a, j) and _is_small(z, form):
        return sp.oo, sp.Lambda(k, sp.rf(a, k) * (1 - z) ** (-a - k)), one
    return None


def _is_small(ratio: sp.Expr, form: Form) -> bool:
    return bool(form.compare(1 - ratio, ">") and form.compare(1 + ratio, ">"))


def fades(kernel: sp.Expr, index: sp.Symbol, low: sp.Expr, form: Form) -> bool:
    """Whether a kernel is a rational function of the index that tends to zero, or less than one."""
    _, ratio, rest = parts_of(kernel, index)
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
