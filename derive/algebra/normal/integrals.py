"""Integrals of a polynomial times an exponential, Gauss's, and Euler's beta and gamma integrals."""

import sympy as sp

from derive.algebra.normal.closed import parts_of
from derive.algebra.normal.form import Form
from derive.algebra.normal.held import depends, exponents
from derive.algebra.normal.sums import pieces
from derive.algebra.scoped import Integral
from derive.algebra.tree import substitute, unfold


def integral(node: sp.Integral, form: Form) -> sp.Expr:
    body, index, low, high = unfold(node)
    ordered = high is sp.oo or low is -sp.oo or form.compare(high - low, ">=", wish=False)
    inner, x = form.inside(*((low, high) if ordered else (-sp.oo, sp.oo)), integer=False)
    body = substitute(body, {index: x})
    weight, moving = body.as_independent(x, as_Add=False)
    for known in (_euler, _gauss):
        if (value := known(moving, x, low, high, form)) is not None:
            return form.rewrite(weight * value)
    parts = []
    for weight, kernel in pieces(body, x, inner):
        value = _by_parts(kernel, x, low, high, form)
        whole = form.opaque(Integral(kernel, (x, low, high)))
        parts.append(weight * (whole if value is None else form.rewrite(value)))
    return sp.Add(*parts)


def _by_parts(
    kernel: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form
) -> sp.Expr | None:
    degree, ratio, rest = parts_of(kernel, x)
    if rest != 1 or low.is_infinite or not form.compare(ratio, ">", wish=False):
        return None
    rate = form.canonical(sp.log(ratio))
    if high.is_infinite and not (high is sp.oo and form.compare(rate, "<")):
        return None
    if rate == 0:
        return (high ** (degree + 1) - low ** (degree + 1)) / (degree + 1)
    terms = (sp.diff(x**degree, x, k) / (-rate) ** k for k in range(degree + 1))
    primitive = sp.Add(*terms) * sp.exp(rate * x) / rate
    return (0 if high is sp.oo else primitive.xreplace({x: high})) - primitive.xreplace({x: low})


def _gauss(body: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form) -> sp.Expr | None:
    """A polynomial times the exponential of a quadratic, from the moments of a normal law."""
    powers = exponents(body)
    exponent = powers.pop(sp.E, sp.S.Zero)
    rest = sp.Mul(*(base**times for base, times in powers.items()))
    if (low, high) != (-sp.oo, sp.oo) or not (exponent.is_polynomial(x) and rest.is_polynomial(x)):
        return None
    square, *others = sp.Poly(exponent, x).all_coeffs()
    if len(others) != 2 or not form.compare(square, "<", wish=False):
        return None
    centre = -others[0] / (2 * square)
    terms = sp.Poly(rest.xreplace({x: x + centre}), x).terms()
    moments = (
        c * sp.factorial2(k - 1) / (-2 * square) ** (k // 2) for (k,), c in terms if k % 2 == 0
    )
    return sp.Add(*moments) * sp.sqrt(-sp.pi / square) * sp.exp(exponent.xreplace({x: centre}))


def _euler(body: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form) -> sp.Expr | None:
    powers = exponents(body)
    a = powers.pop(x, sp.S.Zero) + 1
    if low != 0 or depends(a, x) or not form.compare(a, ">", wish=False):
        return None
    if (
        high == 1
        and powers.keys() <= {1 - x}
        and not depends(b := powers.get(1 - x, 0) + sp.S.One, x)
    ):
        converges = form.compare(b, ">", wish=False)
        return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b) if converges else None
    if high is sp.oo and powers.keys() == {sp.E} and not depends(rate := -powers[sp.E] / x, x):
        return sp.gamma(a) / rate**a if form.compare(rate, ">", wish=False) else None
    return None
