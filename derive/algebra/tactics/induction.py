"""Induction on the length of a sum, and sequences that satisfy one recurrence and start alike."""

from collections.abc import Iterator
from itertools import accumulate
from math import prod

import sympy as sp

from derive.algebra.derivative import derivative
from derive.algebra.domain import unmet_needs, untied
from derive.algebra.field import Fraction
from derive.algebra.nodes import Dot, MatrixExp, MatrixPower
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.normal.held import Power, depends, linear
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tactics.plan import Plan
from derive.algebra.tree import outermost, substitute

_ORDER = 60  # of the longest recurrence whose first values are compared
_LATE_START = 8


def by_induction(expr: sp.Expr, space: Space) -> Iterator[Plan]:
    for n in lengths(expr, space):
        if (wide := ray(expr, n, space)) is not None:
            start = {n: wide.ranges[n].low}
            hypothesis = wide.assuming(sp.Eq(expr, 0, evaluate=False))
            base = substitute(expr, start), wide.fixing(start)
            yield Plan("induction", [base, (substitute(expr, {n: n + 1}), hypothesis)])


def lengths(expr: sp.Expr, space: Space) -> list[sp.Symbol]:
    """The whole symbols that say how many terms or factors there are."""
    ends = [fold.limits[-1][2] for fold in outermost(expr, (sp.Sum, sp.Product))]
    ends += [node.args[-1] for node in outermost(expr, (sp.factorial, sp.binomial, sp.rf))]
    return sorted({s for end in ends for s in end.free_symbols if space.is_integer(s)}, key=str)


def ray(expr: sp.Expr, n: sp.Symbol, space: Space) -> Space | None:
    """A wider space in which n runs from its least value up for ever, tied to nothing else.

    None unless the expression keeps a value all the way, since a gap would break the chain.
    """
    known = space.ranges.get(n, Range())
    if known.low.is_infinite or (known.integer and not space.is_integer(known.low)):
        return None
    later = (k for k in range(_LATE_START, 0, -1) if holds(n >= known.low + k, space))
    low = known.low + (next(later, 0) if known.integer and space.facts else 0)
    wide = untied(space, n).including({n: Range(low, integer=known.integer)})
    for need in unmet_needs(expr, wide):
        steady = need.space.facts == wide.facts and not need.quantity.atoms(sp.Dummy)
        if depends(need.quantity, n) or not steady:
            return None
    return wide


def by_recurrence(expr: sp.Expr, space: Space) -> Iterator[Plan]:
    """Powers of matrices and numbers satisfy a linear recurrence, or differential equation, of
    known order; so does any polynomial in them. It is zero if that many first values are."""
    clocks = {s for m in expr.atoms(MatrixPower, MatrixExp) for s in m.args[1].free_symbols}
    for n in sorted(clocks, key=str):
        wide = ray(expr, n, space)
        order = _order(expr, n, wide) if wide else None
        if wide is None or order is None or order > _ORDER:
            continue
        low = wide.ranges[n].low
        if space.is_integer(n):
            values = (substitute(expr, {n: low + i}) for i in range(order))
        else:
            slopes = accumulate([n] * (order - 1), derivative, initial=expr)
            values = (substitute(slope, {n: low}) for slope in slopes)
        start = wide.fixing({n: low})
        yield Plan("a common recurrence and equal first values", [(v, start) for v in values])


def _order(expr: sp.Expr, n: sp.Symbol, space: Space) -> int | None:
    choices = (sp.Piecewise, sp.Abs, sp.Min, sp.Max, sp.floor, sp.ceiling, sp.Mod)
    if any(depends(node, n) for node in outermost(expr, choices)):
        return None
    try:
        value: Fraction = normal_form(space).fraction(expr).reduced()
    except UNREADABLE:
        return None
    ring = value.field
    moving = {i: part for i, part in enumerate(ring.symbols) if depends(part, n)}
    modes = {i: _modes(part, n, space) for i, part in moving.items() if part != n}
    below = [ring.to_sympy(ring.factors[f]) for f in value.bottom]
    if None in modes.values() or any(depends(f, n) and not isinstance(f, Power) for f in below):
        return None
    orders: dict[tuple[str, ...], int] = {}
    for powers in value.top.monoms():
        used = [modes[i] for i in modes for _ in range(powers[i])]
        degree = sum(int(powers[i]) for i in moving if i not in modes)
        key = tuple(sorted(mode[0] for mode in used if mode))
        size = (degree + 1) * prod(mode[1] for mode in used if mode)
        orders[key] = max(size, orders.get(key, 0))
    return max(sum(orders.values()), 1)


def _modes(part: sp.Expr, n: sp.Symbol, space: Space) -> tuple[str, int] | None:
    """A name for the recurrence that a generator satisfies, and its order."""
    whole = space.is_integer(n)
    if isinstance(part, Power):
        base, unit = part.args
        fits = not depends(base, n) and not depends(unit / n, n) and (whole or base == sp.E)
        return (str(part), 1) if fits and base != 0 else None
    moving = [f for f in part.args if depends(f, n)] if isinstance(part, Dot) else []
    if len(moving) != 1 or not isinstance(moving[0], MatrixPower | MatrixExp):
        return None
    rows, time = moving[0].args
    line = linear(time, n)
    if isinstance(moving[0], MatrixPower) and not (whole and holds(time >= 0, space)):
        return None
    if line is None or depends(rows, n):
        return None
    return str((type(moving[0]), rows, line[0])), len(rows)
