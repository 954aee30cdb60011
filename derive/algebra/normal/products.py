"""Products, and the functions that are products, as running products of irreducible factors."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import sympy as sp

from derive.algebra.nodes import At, QBinomial, QPochhammer
from derive.algebra.normal.form import UNREADABLE, Form, Rule
from derive.algebra.normal.held import (
    Cumulative,
    Power,
    depends,
    exponents,
    recentred,
    release,
    whole_part,
)
from derive.algebra.normal.powers import raised
from derive.algebra.normal.sums import UNROLLED, WALK, binary_parts, cut_point, total
from derive.algebra.scoped import Piecewise, Product
from derive.algebra.sign import Sign
from derive.algebra.tree import substitute, unfold

_I = sp.Dummy("i")


def _when_still(rule: Callable[[Any, Form], sp.Expr | None]) -> Rule:
    """Inside a sum the node stays whole: splitting it would put poles among the terms."""

    @wraps(rule)
    def guarded(node: sp.Expr, form: Form) -> sp.Expr:
        image = None if form.is_moving(node) else rule(node, form)
        if image is not None:
            return image
        kept = form.opaque(node)
        return kept if type(kept) is type(node) else form.rewrite(kept)

    return guarded


@_when_still
def product(node: sp.Product, form: Form) -> sp.Expr | None:
    return _guarded(*unfold(node), form)


def cumulative(node: Cumulative, form: Form) -> sp.Expr:
    term, index, end = node.args
    return node if form.is_moving(node) else _signed(term, index, sp.S.One, end, form)


@_when_still
def gamma(node: sp.gamma | sp.factorial, form: Form) -> sp.Expr:
    value = form.canonical(node.args[0] + int(isinstance(node, sp.factorial)))
    whole = whole_part(value, form.space)
    rest = sp.expand_mul(value - whole)
    if rest == 0:
        if form.compare(whole, "<=", wish=False):
            raise UNREADABLE("a pole of the gamma function")
        return _signed(_I, _I, sp.S.One, whole - 1, form)
    start = sp.gamma(rest)
    start = start if isinstance(start, sp.gamma) else form.rewrite(start)
    return start * _signed(rest + _I - 1, _I, sp.S.One, whole, form)


@_when_still
def rising(node: sp.RisingFactorial, form: Form) -> sp.Expr | None:
    start, count = node.args
    if form.space.is_integer(count):
        return _signed(start + _I - 1, _I, sp.S.One, count, form)
    return form.rewrite(sp.gamma(start + count) / sp.gamma(start))


@_when_still
def binomial(node: sp.binomial, form: Form) -> sp.Expr | None:
    n, k = node.args
    if not form.space.is_integer(k):
        gammas = sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))
        return form.rewrite(gammas) if form.compare(n + 1, ">", wish=False) else None
    return _quotient(lambda i: i, n, k, form)


@_when_still
def q_binomial(node: QBinomial, form: Form) -> sp.Expr | None:
    n, k, q = map(form.canonical, node.args)
    if not (form.space.is_integer(n) and form.space.is_integer(k)) or q == -1:
        return None
    if q == 0:
        return form.rewrite(Piecewise((1, (k >= 0) & (k <= n)), (0, True)))
    if (natural := form.compare(n, ">=")) is not True:
        return None if natural is None else sp.S.Zero
    return _quotient(lambda i: i if q == 1 else 1 - q**i, n, k, form)


@_when_still
def q_pochhammer(node: QPochhammer, form: Form) -> sp.Expr | None:
    a, q, n = node.args
    return _guarded(1 - a * q**_I, _I, sp.S.Zero, n - 1, form)


def _quotient(
    term: Callable[[sp.Expr], sp.Expr], n: sp.Expr, k: sp.Expr, form: Form
) -> sp.Expr | None:
    """term(n) term(n-1) ... over term(1) term(2) ..., k of each; 0 for a negative k."""
    if (natural := form.compare(k, ">=")) is not True:
        return None if natural is None else sp.S.Zero
    above = _signed(term(n - k + _I), _I, sp.S.One, k, form)
    return above / _signed(term(_I), _I, sp.S.One, k, form)


def _guarded(
    body: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form
) -> sp.Expr | None:
    if low.is_infinite:
        return None
    if high is sp.oo:
        inner, name = form.inside(low, high)
        term = inner.canonical(substitute(body, {index: name}))
        if (moved := recentred(term, name, low, high, form.space))[2] is sp.oo:
            term, low, _ = moved
        whole = Cumulative.of(form.inside(low, high)[0].canonical(term), name, high)
        return whole / _signed(term, name, sp.S.One, low - 1, form) if term != 1 else sp.S.One
    if not (form.space.is_integer(low) and form.space.is_integer(high)):
        return None
    if form.compare(high - low, "<", wish=False):
        return sp.S.One
    if not form.compare(high - low + 1, ">="):
        return None
    if (cut := cut_point(body, index, low, high, form)) is not None:
        halves = Product(body, (index, low, cut)), Product(body, (index, cut + 1, high))
        return form.rewrite(halves[0]) * form.rewrite(halves[1])
    return _signed(body, index, low, high, form, ordered=True)


def _signed(
    body: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form, ordered: bool = False
) -> sp.Expr:
    """The product from low to high; a range that runs backwards divides."""
    low, high = form.canonical(low), form.canonical(high)
    count = high - low + 1
    if count.is_Integer and abs(count) <= UNROLLED:
        places = [low + i for i in range(min(count, 0), max(count, 0))]
        terms = (form.rewrite(substitute(body, {index: place})) for place in places)
        return sp.Mul(*terms) ** sp.sign(count)
    inner, name = form.inside(low, high) if ordered else form.inside(-sp.oo, sp.oo)
    term = substitute(body, {index: name})
    if len(binary := binary_parts(term, name, inner)) == 1 and ordered:
        off, on = (inner.canonical(substitute(term, {binary[0]: value})) for value in (0, 1))
        if (ratio := inner.canonical(on / off) if on != 0 and off != 0 else name) and not (
            depends(ratio, name)
        ):
            term = off * ratio ** binary[0]
    content, factors = inner.factors(term)
    parts = [raised(content, count, form)]
    for factor, times in factors:
        if not depends(factor, name):
            parts.append(raised(release(factor), count * times, form))
        elif isinstance(factor, Power) and not depends(factor.args[0], name):
            exponent = total(factor.args[1] * times, name, low, high, form, ordered)
            parts.append(raised(factor.args[0], release(exponent), form))
        else:
            parts.append(_irreducible(release(factor), name, low, high, form) ** times)
    return sp.Mul(*parts)


def _irreducible(
    factor: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form
) -> sp.Expr:
    moved, first, last = recentred(factor, index, low, high, form.space)
    # A range that lies towards minus infinity is turned round, whatever its constants.
    heading = sp.expand_mul(first + last).as_coeff_Add()[1]
    if heading != 0 and form.compare(heading, "<=", wish=False):
        turned = substitute(moved, {index: -index})
        moved, first, last = recentred(turned, index, -last, -first, form.space)
    inner, _ = form.inside(-sp.oo, sp.oo)
    if (moved, first) != (factor, low):
        factors = inner.factors(moved)[1]
        main = [release(f) for f, _ in factors if depends(f, index) and not isinstance(f, Power)]
        if len(main) == 1:
            rest = _signed(inner.canonical(moved / main[0]), index, first, last, form)
            return rest * _between(main[0], index, first, last, form)
    return _between(factor, index, low, high, form)


def _between(term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form) -> sp.Expr:
    has_zero = substitute(term, {index: 0}) == 0
    if has_zero and form.compare(low, "<=", wish=False) and form.compare(high, ">="):
        return sp.S.Zero
    return _up_to(term, index, high, form) / _up_to(term, index, low - 1, form)


def _up_to(term: sp.Expr, index: sp.Symbol, end: sp.Expr, form: Form) -> sp.Expr:
    """The running product, with the constant of its end walked towards 0."""
    end, parts = sp.expand_mul(end), []
    while (offset := end.as_coeff_Add()[0]) and abs(offset) <= WALK:
        step = 1 if offset > 0 else -1
        place = end if offset > 0 else end + 1
        try:
            value = form.canonical(substitute(term, {index: place}))
        except UNREADABLE:
            break
        if value == 0:
            break
        if (zero := _integer_zero(substitute(term, {index: place}), form)) is not None:
            form.fragile[place] = zero
        parts.append(form.rewrite(value) ** step)
        end -= step
    return sp.Mul(*parts) * (Cumulative.of(term, index, end) if end != 0 else 1)


def _integer_zero(value: sp.Expr, form: Form) -> sp.Expr | None:
    """Something that vanishes wherever the value does so for all real parameters, or None.

    It cannot vanish so if one term surely has other powers of the parameters than the rest.
    """
    if form.sign(value) in Sign.NONZERO:
        return None
    terms = [exponents(term) for term in sp.Add.make_args(value.as_numer_denom()[0])]
    free = [
        base
        for base in sorted({base for term in terms for base in term}, key=str)
        if isinstance(base, At)
        or (_is_real_polynomial(base, form) and (base.is_Symbol or len(terms) <= 2))
    ]
    suspect = value
    for term in terms:
        if all(base in free or form.sign(base) in Sign.NONZERO for base in term):
            others = (other for other in terms if other is not term)
            gaps = [[sp.S(term.get(b, 0) - other.get(b, 0)) for b in free] for other in others]
            tied = [row for row in gaps if not any(form.sign(x) in Sign.NONZERO for x in row)]
            if not tied:
                return None
            suspect = (
                next((gap for gap in tied[0] if gap != 0), suspect) if len(tied) == 1 else value
            )
    return None if form.compare(suspect, "!=", wish=False) else suspect


def _is_real_polynomial(base: sp.Expr, form: Form) -> bool:
    symbols = base.free_symbols
    return bool(symbols and base.is_polynomial() and not any(map(form.space.is_integer, symbols)))
