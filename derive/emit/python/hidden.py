"""What a sum or an integral could miss, by looking at its body only at some places.

A small part of a body can be large elsewhere: in a late term, or in a narrow peak. It shows if it
is followed apart from the larger parts that it is added to.
"""

from collections.abc import Iterator
from itertools import pairwise

import sympy as sp

from derive.algebra.tree import FOLDS, outermost, piecewise, rewrite, substitute, unfold
from derive.emit.python.stable import is_power

_Guard = tuple[sp.Basic, ...]  # the tests under which a node is reached


def _nodes(expr: sp.Basic, x: sp.Symbol, guard: _Guard = ()) -> Iterator[tuple[sp.Basic, _Guard]]:
    if x not in expr.free_symbols or isinstance(expr, FOLDS):
        return
    yield expr, guard
    if expr.is_Piecewise:
        for value, test in expr.args:
            yield from _nodes(test, x, guard)
            yield from _nodes(value, x, (*guard, test))
            guard = (*guard, sp.Not(test, evaluate=False))
    else:
        for arg in expr.args:
            yield from _nodes(arg, x, guard)


def _guarded(value: sp.Expr, guard: _Guard) -> sp.Expr:
    for test in reversed(guard):
        value = piecewise([(value, test), (sp.S.Zero, sp.true)])
    return value


def _envelope(expr: sp.Expr) -> sp.Expr:
    """Without what is periodic, and so rises again and again."""
    signs = {power: sp.S.One for power in expr.atoms(sp.Pow) if power.base == -1}
    return rewrite(expr.xreplace(signs), sp.Mod, lambda node: node.args[1])


def parts(body: sp.Expr, x: sp.Symbol) -> list[tuple[sp.Expr, tuple[sp.Expr, ...]]]:
    """Each term that varies, with the other terms of the sum that it is in."""
    found = []
    for node, guard in _nodes(body, x):
        terms = []
        if node.is_Add and not node.is_polynomial(x) and not _is_even(node, x):
            terms = list(map(_envelope, node.args))
        elif isinstance(node, sp.erf | sp.erfc):  # a constant, and what falls like this
            terms = [sp.exp(-(node.args[0] ** 2)), sp.S.One]
        guarded = [_guarded(term, guard) for term in terms]
        found += [
            (guarded[i], (*guarded[:i], *guarded[i + 1 :]))
            for i, term in enumerate(terms)
            if term.has(x)
        ]
    return list(dict.fromkeys(found))


def _is_even(total: sp.Add, x: sp.Symbol) -> bool:
    """Whether its terms are powers that start alike, as in a^x - b^x, so that none can hide."""
    terms = (-term if term.could_extract_minus_sign() else term for term in total.args)
    powers = [term for term in terms if term != 1]
    return all(is_power(p) and (p.exp - x).is_number and not p.base.has(x) for p in powers)


def turns(body: sp.Basic, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """Successive derivatives of the polynomials in it.

    Where no pair has opposite signs, none of them has a later root (Budan and Fourier).
    """
    nodes = [node for node, _ in _nodes(body, x)]
    exponents = {node.exp for node in nodes if is_power(node)}
    found = list[tuple[sp.Expr, sp.Expr]]()
    for inner, index, *ends in map(unfold, outermost(body, FOLDS)):
        for end in ends if not sp.Tuple(*ends).has(x) else ():
            found += () if end.is_infinite else turns(substitute(inner, {index: end}), x)
    for node in nodes:
        gap = node.lhs - node.rhs if isinstance(node, sp.Rel) else node
        if gap.is_Add and gap.is_polynomial(x) and (polynomial := gap.as_poly(x)) is not None:
            slopes = [polynomial.diff((x, i)).as_expr() for i in range(polynomial.degree() + 1)]
            found += pairwise(slopes) if node not in exponents or len(slopes) > 2 else ()
    return list(dict.fromkeys(found))


def races(body: sp.Expr, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """The sides of its other comparisons. While the smaller gains, the outcome may yet change."""
    found = []
    for node, guard in _nodes(body, x):
        if isinstance(node, sp.Rel | sp.Min | sp.Max):
            for a, b in pairwise(map(_envelope, node.args)):
                if not (isinstance(node, sp.Rel) and (a - b).is_polynomial(x)):
                    found.append((_guarded(a, guard), _guarded(b, guard)))
    return list(dict.fromkeys(found))
