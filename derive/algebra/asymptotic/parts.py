"""The growth of each kind of generator."""

from typing import Protocol

import sympy as sp

from derive.algebra.asymptotic.scale import (
    ONE,
    ZERO,
    Lead,
    Scale,
    Undecided,
    order_of,
    require_nonzero,
    side,
    strict_side,
)
from derive.algebra.nodes import Kummer, Node, QBinomial, QPochhammer
from derive.algebra.normal import Form
from derive.algebra.normal.held import Cumulative, Partial, Power, Running, depends, linear
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import Sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import fresh, substitute, unfold
from derive.errors import NotApplicable

H = sp.Dummy("h")  # 1/n
_HARMONIC = Scale(degree=-ONE)


class Tower(Node):
    """`(base, exponent)`: a power in which both move, so that the normal form must not split it."""


class Context(Protocol):
    n: sp.Symbol
    form: Form

    def within(self, space: Space) -> "Context": ...
    def limit(self, expr: sp.Expr) -> sp.Expr: ...
    def lead(self, expr: sp.Expr) -> Lead: ...
    def eventual_side(self, expr: sp.Expr) -> int: ...


def of_generator(part: sp.Expr, at: Context) -> tuple[Lead, bool]:
    """Its scale, with either the exact factor as a function of H (True) or only its limit."""
    n = at.n
    if not depends(part, n):
        return Lead(_plain(part, at)), True
    if part in (n, sp.log(n)):
        return Lead(ONE, Scale(degree=ONE) if part == n else Scale(logs=ONE)), True
    if isinstance(part, Power):
        return _of_power(part.args[0], part.args[1], at)
    if isinstance(part, Tower):
        return _of_tower(part.args[0], part.args[1], at), False
    if isinstance(part, Running) and not depends(part.args[0], n):
        return (_of_sum(part, at) if isinstance(part, Partial) else _of_product(part, at)), False
    if isinstance(part, Running) and part.args[2].is_infinite:
        raise NotApplicable("the terms of an infinite sum or product move with the limit")
    if isinstance(part, sp.gamma):
        return _stirling(part.args[0], at), False
    if isinstance(part, sp.log):
        return _of_logarithm(part.args[0], at), False
    return Lead(_by_continuity(_plain(part, at), at)), False


def split_logarithm(node: sp.Expr, at: Context) -> sp.Expr:
    """log(n + 1) = log(n) + log(1 + H), so that the logarithms of n can cancel."""
    if isinstance(node, sp.log) and depends(node, at.n) and node.args[0].is_rational_function(at.n):
        (up, above), (down, below) = (_homogeneous(x, at) for x in node.args[0].as_numer_denom())
        return (up - down) * sp.log(at.n) + sp.log(above / below)
    return node


def _homogeneous(polynomial: sp.Expr, at: Context) -> tuple[int, sp.Expr]:
    """(d, p) with polynomial = n^d p(H), where p(0) is not zero."""
    coefficients = sp.Poly(polynomial, at.n).all_coeffs()
    require_nonzero(coefficients[0], at.form)
    return len(coefficients) - 1, sp.Add(*(c * H**i for i, c in enumerate(coefficients)))


def _plain(part: sp.Expr, at: Context) -> sp.Expr:
    if (plain := at.form.plain(part)).has(Running):
        raise NotApplicable("a sum or a product may run backwards")
    return plain


def _of_power(base: sp.Expr, unit: sp.Expr, at: Context) -> tuple[Lead, bool]:
    n = at.n
    if not depends(unit, n):
        if base.is_polynomial(n):
            degree, rest = _homogeneous(base, at)
            return Lead(rest**unit, Scale(degree=degree * unit)), True
        lead = at.lead(base)
        if lead.scale != Scale() or at.form.sign(unit) is not Sign.POSITIVE:
            strict_side(lead.weight, at.form)
        return lead**unit, False
    if base == n and not depends(unit / n, n):
        return Lead(ONE, Scale(order=unit / n)), True
    if not depends(base, n):
        if not depends(unit / n, n):
            return Lead(ONE, Scale(rate=base ** (unit / n))), True
        if not depends(unit / n**2, n):
            return Lead(ONE, Scale(square=base ** (unit / n**2))), True
        if unit.is_rational_function(n) and not at.limit(unit).is_infinite:
            require_nonzero(base, at.form)
            return Lead(base ** sp.cancel(unit.xreplace({n: 1 / H}))), True
    return _of_tower(base, unit, at), False


def _of_tower(base: sp.Expr, exponent: sp.Expr, at: Context) -> Lead:
    if at.eventual_side(base) <= 0 or (end := at.limit(exponent * sp.log(base))) is sp.oo:
        raise NotApplicable("a power grows on a scale that is not known")
    return Lead(sp.exp(end))


def _of_logarithm(argument: sp.Expr, at: Context) -> Lead:
    if (lead := at.lead(argument)) == Lead(ONE):
        return at.lead(argument - 1)
    square, order, rate, degree, logs = lead.scale
    require_nonzero(lead.weight * square * rate, at.form)
    for weight, scale in [
        (sp.log(square), Scale(degree=sp.S(2))),
        (order, Scale(degree=ONE, logs=ONE)),
        (sp.log(rate), Scale(degree=ONE)),
        (degree, Scale(logs=ONE)),
    ]:
        if side(weight, at.form):
            return Lead(weight, scale)
    if logs != 0:
        raise NotApplicable("iterated logarithms are not known")
    return Lead(sp.log(lead.weight))


def _stirling(argument: sp.Expr, at: Context) -> Lead:
    line = linear(argument, at.n)
    if line is None or side(line[0], at.form) <= 0:
        raise NotApplicable("the growth of a factorial is not known")
    slope, degree = line[0], line[1] - sp.S.Half
    scale = Scale(order=slope, rate=slope**slope * sp.exp(-slope), degree=degree)
    return Lead(sp.sqrt(2 * sp.pi) * slope**degree, scale)


def _along(node: Running, at: Context) -> tuple[sp.Expr, sp.Symbol]:
    """The term with n for its index, and a readable index."""
    term, index, end = node.args
    if at.limit(end) is not sp.oo:
        raise NotApplicable("the end of a sum or a product does not grow")
    return substitute(term, {index: at.n}), fresh([term, *at.form.space.ranges])


def _is_summable(lead: Lead, at: Context) -> bool:
    return order_of(lead.scale._replace(logs=ZERO), _HARMONIC, at.form) < 0


def _of_sum(node: Partial, at: Context) -> Lead:
    """A convergent series, or else the theorem of Stolz and Cesaro."""
    term, j = _along(node, at)
    if _is_summable(lead := at.lead(term), at):
        return Lead(Sum(term.xreplace({at.n: j}), (j, 1, sp.oo)))
    square, order, rate, degree, logs = lead.scale
    if (square, order, logs, node.args[2]) != (1, 0, 0, at.n) or side(rate, at.form) < 0:
        raise NotApplicable("the growth of a sum is not known")
    if side(rate - 1, at.form):
        return Lead(lead.weight * rate / (rate - 1), lead.scale)
    if side(degree + 1, at.form) == 0:
        return Lead(lead.weight, Scale(logs=ONE))
    return Lead(lead.weight / (degree + 1), Scale(degree=degree + 1))


def _of_product(node: Cumulative, at: Context) -> Lead:
    """A gamma function, or the powers of the factors' limit times a convergent product."""
    (term, j), end = _along(node, at), node.args[2]
    if (line := linear(term, at.n)) and (length := linear(end, at.n)):
        slope, (times, rest) = line[0], length
        require_nonzero(slope, at.form)
        if not at.form.compare(start := line[1] / slope + 1, ">", wish=False):
            raise NotApplicable("a factor of a product may be zero")
        powers = Lead(slope**rest / sp.gamma(start), Scale(rate=slope**times))
        return powers * _stirling(end + start, at)
    if (last := at.limit(term)).is_infinite or end != at.n or side(last, at.form) == 0:
        raise NotApplicable("the growth of a product is not known")
    if not _is_summable(at.lead(term / last - 1), at):
        raise NotApplicable("the growth of a product is not known")
    loss = 1 - sp.expand_mul(term / last).xreplace({at.n: j})
    ratio = sp.powsimp(loss.xreplace({j: j + 1}) / loss)
    if depends(ratio, j):
        return Lead(Product(1 - loss, (j, 1, sp.oo)), Scale(rate=last))
    return Lead(QPochhammer(loss.xreplace({j: ONE}), ratio, sp.oo), Scale(rate=last))


def _by_continuity(part: sp.Expr, at: Context) -> sp.Expr:
    """The limit of a function of quantities that converge."""
    unknown = NotApplicable(f"the limit of {type(part).__name__} is not known")
    if isinstance(part, sp.erf):
        return sp.erf(at.limit(part.args[0]))
    if isinstance(part, sp.Sum | sp.Product):
        body, index, low, high = unfold(part)
        if any(depends(end, at.n) or end.is_infinite for end in (low, high)):
            raise NotApplicable("the terms of a long sum or product move with the limit")
        inner = at.within(at.form.space.including({index: Range(low, high, integer=True)}))
        try:
            ends = [inner.limit(body)]
        except Undecided as question:
            raise (unknown if depends(question.quantity, index) else question) from None
        value = part.func(ends[0], (index, low, high))
    elif isinstance(part, Kummer | QBinomial):
        value = part.func(*(ends := [at.limit(argument) for argument in part.args]))
    else:
        raise unknown
    if any(end.has(sp.oo, -sp.oo) for end in ends):
        raise unknown
    return value
