"""Powers and products with symbolic exponents and limits, in the form that an author writes."""

from collections import defaultdict

import sympy as sp

from derive.algebra.scoped import Product
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """The power, factor by factor. The exponent is whole, or no factor is negative."""
    parts = (factor.as_base_exp() for factor in sp.Mul.make_args(base))
    return sp.Mul(*(part ** (times * exponent) for part, times in parts))


def gathered(expr: sp.Expr) -> sp.Expr:
    """A product with one power of each base."""
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    content, factors = expr.as_coeff_mul()
    for factor in factors:
        base, exponent = factor.as_base_exp()
        exponents[base] += exponent
    return sp.Mul(content, *(base ** _shortest(total) for base, total in exponents.items()))


def _shortest(exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Atom:
        return exponent
    expanded = sp.expand(exponent)
    content, factors = sp.factor(expanded).as_coeff_mul()
    sums = [factor for factor in factors if factor.is_Add]
    if content < 0 and sums:  # k (n - r), not -k (r - n)
        content, factors = -content, [-f if f is sums[0] else f for f in factors]
    return min(sp.Mul(content, *factors), expanded, exponent, key=_letters)


def _letters(expr: sp.Expr) -> int:
    return sum(node.is_Symbol for node in sp.preorder_traversal(expr))


def without_zero_powers(expr: sp.Expr, space: Space) -> sp.Expr:
    """Put 0 for each power of 0 whose exponent is positive."""
    zeros = (part for part in expr.atoms(sp.Pow) if part.base == 0)
    return expr.xreplace({part: sp.S.Zero for part in zeros if holds(part.exp > 0, space)})


def neat(expr: sp.Expr, space: Space) -> sp.Expr:
    """Factored, with one power of each base."""
    form = tidy(without_zero_powers(expr, space), space)
    return gathered(form) if form.is_Mul or form.is_Pow else form


def product(body: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The product, with its constant and geometric factors multiplied out; high >= low - 1."""
    count = high - low + 1
    if count.is_Integer and count < 4:
        return sp.Mul(*(substitute(body, {index: low + i}) for i in range(count)))
    closed, rest = [], []
    for factor in sp.Mul.make_args(body):
        base, exponent = factor.as_base_exp()
        if not factor.has(index):
            closed.append(power(factor, count))
        elif not base.has(index) and not exponent.diff(index).has(index):
            closed.append(base ** (count * exponent.xreplace({index: (low + high) / 2})))
        else:
            rest.append(factor)
    left = Product(sp.Mul(*rest), (index, low, high)) if rest else sp.S.One
    return gathered(sp.Mul(*closed)) * left
