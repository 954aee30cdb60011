"""Sums, by linearity, as running sums of canonical terms; in closed form where there is one."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.field import Fraction
from derive.algebra.nodes import At, Kummer
from derive.algebra.normal import closed
from derive.algebra.normal.form import UNREADABLE, Form
from derive.algebra.normal.held import Partial, depends, linear, recentred, release
from derive.algebra.scoped import Sum
from derive.algebra.tree import outermost, substitute, unfold

UNROLLED = 120  # the longest fold that is written out
WALK = 40  # the most terms that are moved in or out of a running fold
_BINARY_PARTS = 4


def summation(node: sp.Sum, form: Form) -> sp.Expr:
    body, index, low, high = unfold(node)
    low, high = form.canonical(low), form.canonical(high)
    finite = [end for end in (low, high) if not end.is_infinite]
    if low is sp.oo or high is -sp.oo or not all(map(form.space.is_integer, finite)):
        return form.opaque(node)
    if len(finite) == 2:
        if form.compare(high - low, "<", wish=False):
            return sp.S.Zero
        if not form.compare(high - low + 1, ">="):
            return form.opaque(node)
    if (cut := cut_point(body, index, low, high, form)) is not None:
        halves = Sum(body, (index, low, cut)), Sum(body, (index, cut + 1, high))
        return form.rewrite(halves[0]) + form.rewrite(halves[1])
    return total(body, index, low, high, form, ordered=True)


def partial(node: Partial, form: Form) -> sp.Expr:
    term, index, end = node.args
    return node if end.is_infinite else total(term, index, sp.S.One, end, form, ordered=False)


def kummer(node: Kummer, form: Form) -> sp.Expr:
    value = closed.kummer(*map(form.canonical, node.args))
    return form.opaque(node) if value is None else form.rewrite(value)


def cut_point(
    body: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form
) -> sp.Expr | None:
    """Where to cut the range so that a condition on the index is the same all along a part."""
    tests = [test for node in outermost(body, sp.Piecewise) for _, test in node.args]
    for relation in (r for test in tests for r in outermost(test, sp.Rel)):
        line = linear(relation.lhs - relation.rhs, index)
        if not line or line[0] not in (1, -1) or not form.space.is_integer(line[1]):
            continue
        for cut in (-line[1] / line[0] - 1, -line[1] / line[0]):
            room = [gap for gap in (cut - low, high - cut - 1) if not gap.has(sp.oo, -sp.oo)]
            if not any(form.compare(gap, "<", wish=False) for gap in room) and all(
                form.compare(gap, ">=") for gap in room
            ):
                return cut
    return None


def binary_parts(term: sp.Expr, index: sp.Symbol, form: Form) -> list[sp.Expr]:
    """The quantities that are 0 or 1 and move with the index."""
    own = term.free_symbols
    return [
        node
        for node in outermost(term, At)
        if depends(node, index) and node.free_symbols <= own and form.is_binary(node)
    ]


def total(
    body: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form, ordered: bool
) -> sp.Expr:
    """The sum from low to high; a range that runs backwards subtracts."""
    count = high - low + 1
    if count.is_Integer and abs(count) <= UNROLLED:
        places = [low + i for i in range(min(count, 0), max(count, 0))]
        terms = (form.rewrite(substitute(body, {index: place})) for place in places)
        return sp.sign(count) * sp.Add(*terms)
    inner, name = form.inside(low, high) if ordered else form.inside(-sp.oo, sp.oo)
    kernels = list(pieces(_interpolated(substitute(body, {index: name}), name, inner), name, inner))
    parts = []
    for weight, kernel in kernels:
        # Shifting one part of a series is safe only if that part's terms tend to zero.
        free = (
            not count.has(sp.oo, -sp.oo)
            or len(kernels) == 1
            or closed.fades(kernel, name, low, inner)
        )
        moved, first, last = recentred(kernel, name, low, high, form.space)
        if not free or moved == kernel:
            parts.append(weight * _between(kernel, name, low, high, form))
            continue
        anywhere, _ = form.inside(first, last) if ordered else (inner, name)
        for scale, term in pieces(moved, name, anywhere):
            parts.append(weight * scale * _between(term, name, first, last, form))
    return sp.Add(*parts)


def _interpolated(term: sp.Expr, index: sp.Symbol, form: Form) -> sp.Expr:
    """f(x) = f(0) + x (f(1) - f(0)), for each x that is 0 or 1."""
    binary = binary_parts(term, index, form)
    if not binary or len(binary) > _BINARY_PARTS or term.is_polynomial(*binary):
        return term
    for part in binary:
        off, on = (substitute(term, {part: value}) for value in (0, 1))
        term = (1 - part) * off + part * on
    return term


def pieces(term: sp.Expr, index: sp.Symbol, form: Form) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The term as a sum of weights, free of the index, times kernels."""
    weight, moving = term.as_independent(index, as_Add=False)
    found: dict[sp.Expr, sp.Expr] = {}
    for part in sp.Add.make_args(moving):
        for scale, kernel in _monomials(form.fraction(weight * part).reduced(), index):
            found[kernel] = found.get(kernel, sp.S.Zero) + scale
    return ((scale, kernel) for kernel, scale in found.items() if scale != 0)


def _monomials(value: Fraction, index: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    ring = value.field
    below = [ring.to_sympy(ring.factors[f]) ** -k for f, k in value.bottom.items()]
    for term in sp.Add.make_args(ring.to_sympy(value.top)):
        factors = [*sp.Mul.make_args(term), *below]
        weight = sp.Mul(*(factor for factor in factors if not depends(factor, index)))
        yield weight, release(sp.Mul(*(factor for factor in factors if depends(factor, index))))


def _between(kernel: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, form: Form) -> sp.Expr:
    return _up_to(kernel, index, high, form) - _up_to(kernel, index, low - 1, form)


def _up_to(kernel: sp.Expr, index: sp.Symbol, end: sp.Expr, form: Form) -> sp.Expr:
    """The running sum, with its end walked to where it is known, or else to a constant of 0."""
    if (value := closed.running_sum(kernel, index, end, form)) is not None:
        return form.rewrite(value)
    natural, value = closed.complete_sum(kernel, index, end, form) or (None, None)
    if end.is_infinite:
        return Partial.of(kernel, index, end) if value is None else form.rewrite(value)
    end, parts = sp.expand_mul(end), []
    goal = end.as_coeff_Add()[1] if natural is None else natural
    while (offset := end - goal) and abs(offset) <= WALK:
        step = 1 if offset > 0 else -1
        try:
            term = form.rewrite(substitute(kernel, {index: end if offset > 0 else end + 1}))
            form.fraction(release(term))
        except UNREADABLE:
            break
        parts.append(step * term)
        end -= step
    if value is not None and end == goal:
        return sp.Add(*parts) + form.rewrite(value)
    return sp.Add(*parts) + (Partial.of(kernel, index, end) if end != 0 else 0)
