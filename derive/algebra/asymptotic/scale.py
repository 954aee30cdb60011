"""Scales of growth, and their order, which may depend on the parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from derive.algebra.normal import Form
from derive.algebra.sign import Sign
from derive.errors import NotApplicable

ZERO, ONE = sp.S.Zero, sp.S.One
_BASES = (0, 2)  # the places in a scale that hold bases rather than exponents


class Undecided(Exception):
    """The answer depends on the sign of this quantity."""

    def __init__(self, quantity: sp.Expr) -> None:
        self.quantity = quantity


class Alternates(Exception):
    """The leading term changes its sign with the parity of the variable."""


class Scale(NamedTuple):
    """square^(n^2) n^(order n) rate^n n^degree log(n)^logs, from the strongest part down."""

    square: sp.Expr = ONE
    order: sp.Expr = ZERO
    rate: sp.Expr = ONE
    degree: sp.Expr = ZERO
    logs: sp.Expr = ZERO


@dataclass(frozen=True)
class Lead:
    """(weight + o(1)) times the scale. A weight of 0 gives only an upper bound."""

    weight: sp.Expr
    scale: Scale = Scale()

    def __mul__(self, other: Lead) -> Lead:
        pairs = enumerate(zip(self.scale, other.scale))
        scale = Scale(*(a * b if place in _BASES else a + b for place, (a, b) in pairs))
        return Lead(self.weight * other.weight, scale)

    def __pow__(self, times: sp.Expr) -> Lead:
        parts = (x**times if place in _BASES else x * times for place, x in enumerate(self.scale))
        return Lead(self.weight**times, Scale(*parts))


def side(quantity: sp.Expr, form: Form) -> int:
    for operator, found in (("==", 0), (">", 1), ("<", -1)):
        if form.compare(quantity, operator, wish=False):
            return found
    raise Undecided(next(iter(form.cruxes(quantity)), quantity))


def strict_side(weight: sp.Expr, form: Form) -> int:
    if (found := side(weight, form)) == 0:
        raise NotApplicable("the leading terms cancel")
    return found


def require_nonzero(weight: sp.Expr, form: Form) -> None:
    if not form.compare(weight, "!=", wish=False):
        strict_side(weight, form)


def require_steady(leads: list[Lead], form: Form) -> None:
    for base in (lead.scale[place] for lead in leads for place in _BASES):
        if form.sign(base) not in Sign.NONNEGATIVE and side(base, form) < 0:
            raise Alternates


def order_of(first: Scale, second: Scale, form: Form) -> int:
    """1 if the first is the larger in size, -1 if the second is, and 0 if neither."""
    for place, (a, b) in enumerate(zip(first, second)):
        if a == b:
            continue
        if place in _BASES and all(isinstance(x, sp.exp) or x == 1 for x in (a, b)):
            a, b = (ZERO if x == 1 else x.exp for x in (a, b))
        elif place in _BASES and any(form.sign(x) not in Sign.NONNEGATIVE for x in (a, b)):
            a, b = a**2, b**2
        if found := side(a - b, form):
            if place < _BASES[1]:  # n! a^n is large only if a is not 0
                require_nonzero((first if found > 0 else second).rate, form)
            return found
    return 0


def dominant(terms: list[Lead], form: Form) -> Lead:
    """The sum of the terms on the largest scale. Lesser ones need not be put in order."""
    open_question = None
    for term in terms:
        try:
            orders = [order_of(term.scale, other.scale, form) for other in terms]
        except Undecided as question:
            open_question = open_question or question
            continue
        if min(orders) >= 0:
            level = [other for other, order in zip(terms, orders) if order == 0]
            require_steady(level if len(level) > 1 else [], form)
            return Lead(sp.Add(*(other.weight for other in level)), term.scale)
    raise open_question or NotApplicable("no term dominates")
