"""Powers, exponentials and logarithms, split over irreducible bases and monomial exponents."""

import sympy as sp
from flint import fmpz

from derive.algebra.field import to_rational
from derive.algebra.normal.form import UNREADABLE, Factors, Form
from derive.algebra.normal.held import Cumulative, Power, release
from derive.algebra.scoped import Sum
from derive.algebra.sign import Sign
from derive.algebra.tree import substitute, unfold

_FACTORED_BITS = 100  # larger integers are left whole


def power(node: sp.Pow, form: Form) -> sp.Expr:
    return raised(node.base, node.exp, form)


def exponential(node: sp.Expr, form: Form) -> sp.Expr:
    return _of_irreducible(sp.E, node.as_base_exp()[1], form)


def raised(base: sp.Expr, exponent: sp.Expr, form: Form) -> sp.Expr:
    """(a b)^e = a^e b^e needs a whole exponent, or all factors but one not negative."""
    content, factors = form.factors(base)
    if content == 0:
        if form.compare(exponent, "<", wish=False):
            raise UNREADABLE("a negative power of zero")
        verdict = form.compare(exponent, "==")
        return Power(0, form.canonical(exponent)) if verdict is None else sp.S(int(verdict))
    parts = []
    whole = is_whole(exponent, form)
    for factor, times in _separated(content, factors, form, whole):
        if isinstance(factor, Power) and factor.args[0] != 0 and (whole or _is_real(factor, form)):
            parts.append(_of_irreducible(factor.args[0], factor.args[1] * exponent * times, form))
        else:
            parts.append(_of_irreducible(release(factor), exponent * times, form))
    return sp.Mul(*parts)


def is_whole(expr: sp.Expr, form: Form) -> bool:
    """Also for sums of whole terms, and for polynomials such as n (n + 1)/2."""
    if form.space.is_integer(expr):
        return True
    if isinstance(expr, sp.Sum):
        body, index, low, high = unfold(expr)
        inner, name = form.inside(low, high)
        return is_whole(substitute(body, {index: name}), inner)
    if (expr.is_Add or expr.is_Mul) and all(is_whole(part, form) for part in expr.args):
        return True
    symbols = expr.free_symbols
    if len(symbols) != 1 or not form.space.is_integer(*symbols) or not expr.is_polynomial(*symbols):
        return False
    polynomial = sp.Poly(expr, *symbols)
    return all(polynomial.eval(k).is_Integer for k in range(max(polynomial.degree(), 0) + 1))


def logarithm(node: sp.log, form: Form) -> sp.Expr:
    content, factors = form.factors(node.args[0])
    if content == 0:
        raise UNREADABLE("the logarithm of zero")
    terms = []
    for factor, times in _separated(content, factors, form, whole=False):
        if isinstance(factor, Power) and factor.args[0] != 0 and _is_real(factor, form):
            terms.append(times * form.rewrite(factor.args[1] * sp.log(factor.args[0])))
        elif isinstance(factor, Cumulative) and _has_positive_terms(factor, form):
            term, index, end = factor.args
            terms.append(times * form.rewrite(Sum(sp.log(term), (index, 1, end))))
        else:
            terms.append(times * sp.log(release(factor), evaluate=False))
    return sp.Add(*terms)


def _has_positive_terms(node: Cumulative, form: Form) -> bool:
    term, index, end = node.args
    inner, name = form.inside(sp.S.One, end)
    positive = inner.sign(term.xreplace({index: name})) is Sign.POSITIVE
    return positive and form.sign(end) in Sign.NONNEGATIVE


def _is_real(node: Power, form: Form) -> bool:
    base, unit = node.args
    return base == sp.E or unit.is_Rational or form.sign(base) in Sign.NONNEGATIVE


def _separated(content: sp.Rational, factors: Factors, form: Form, whole: bool) -> Factors:
    """Factors turned so as not to be negative; unless `whole`, those of unknown sign stay one."""
    found, unknown = _primes(abs(content)), []
    negative = content < 0
    for factor, times in factors:
        plain = whole and (isinstance(factor, Power) or factor.is_Symbol)
        known = Sign.NONNEGATIVE if plain else form.sign(factor)
        if known in Sign.NONNEGATIVE or (whole and known not in Sign.NONPOSITIVE):
            found.append((factor, times))
        elif known in Sign.NONPOSITIVE:
            found.append((-factor, times))
            negative ^= times % 2 == 1
        elif times % 2 == 0:
            form.compare(factor, ">=")
            found.append((sp.Abs(release(factor), evaluate=False), times))
        else:
            unknown.append(factor**times)
    rest = sp.Mul(-1 if negative else 1, *unknown)
    return found if rest == 1 else [*found, (rest, 1)]


def _primes(number: sp.Rational) -> Factors:
    return [
        (sp.Integer(int(prime)), direction * int(times))
        for whole, direction in ((fmpz(number.p), 1), (fmpz(number.q), -1))
        for prime, times in (
            whole.factor() if whole.bit_length() < _FACTORED_BITS else [(whole, 1)]
        )
    ]


def _of_irreducible(base: sp.Expr, exponent: sp.Expr, form: Form) -> sp.Expr:
    """A product over the monomials of the exponent."""
    if base != sp.E and exponent.has(sp.log) and form.sign(base) is Sign.POSITIVE:
        base, exponent = sp.E, exponent * sp.log(base)
    parts = []
    for times, monomial in _monomials(exponent, form):
        logs = [part for part in sp.Mul.make_args(monomial) if isinstance(part, sp.log)]
        under, over = (
            (logs[0].args[0], monomial / logs[0]) if base == sp.E and logs else (base, monomial)
        )
        if over == 1 and under != sp.E:
            whole, times = divmod(times, 1)
            parts.append(form.rewrite(under) ** whole)
        elif form.is_binary(over) and not form.is_moving(over):
            form.compare(over, "==")
        if times:
            parts.append(Power(under, over / times.q) ** times.p)
    return sp.Mul(*parts)


def _monomials(expr: sp.Expr, form: Form) -> list[tuple[sp.Rational, sp.Expr]]:
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    if not form.known and all(rest.is_Symbol or rest == 1 for _, rest in terms):
        return terms
    value = form.fraction(expr).reduced()
    ring = value.field
    quotient, remainder = divmod(value.top, ring.expand(value.bottom))
    below = sp.Mul(*(ring.to_sympy(ring.factors[f]) ** -k for f, k in value.bottom.items()))
    return [
        (to_rational(times), release(scale * ring.to_sympy(ring.ring.term(1, powers))))
        for polynomial, scale in ((quotient, sp.S.One), (remainder, below))
        for powers, times in polynomial.terms()
    ]
