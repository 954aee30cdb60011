"""A normal form: any expression as a rational function of generators that shifts cannot disguise.

Each rule rewrites one kind of node, and is valid wherever the node is defined. A rule may divide
by something that vanishes only for some values of the real parameters, as a^(n-1) = a^n/a does:
with the integers fixed the original is continuous, so an identity extends to those values.
"""

import sympy as sp

from derive.algebra import nodes
from derive.algebra.normal import choices, integrals, matrices, powers, products, sums
from derive.algebra.normal.form import UNREADABLE, Form, Rule
from derive.algebra.normal.held import Cumulative, Partial, release
from derive.algebra.space import Space

__all__ = ["UNREADABLE", "Form", "normal_form", "release"]

_RULES: dict[type, Rule] = {
    sp.Pow: powers.power,
    sp.exp: powers.exponential,
    type(sp.E): powers.exponential,
    sp.log: powers.logarithm,
    sp.Abs: choices.absolute,
    sp.Min: choices.extreme,
    sp.Max: choices.extreme,
    sp.Piecewise: choices.cases,
    sp.floor: choices.rounded,
    sp.ceiling: choices.rounded,
    sp.Mod: choices.remainder,
    sp.Sum: sums.summation,
    Partial: sums.partial,
    nodes.Kummer: sums.kummer,
    sp.Integral: integrals.integral,
    nodes.Dot: matrices.dot,
    sp.Product: products.product,
    Cumulative: products.cumulative,
    sp.factorial: products.gamma,
    sp.gamma: products.gamma,
    sp.RisingFactorial: products.rising,
    sp.binomial: products.binomial,
    nodes.QBinomial: products.q_binomial,
    nodes.QPochhammer: products.q_pochhammer,
}


def normal_form(space: Space) -> Form:
    """A fresh normal form on the space, with its equalities already put to use."""
    form = Form(space, _RULES)
    for fact in space.facts:
        if isinstance(fact, sp.Eq):
            form.learn(fact.lhs - fact.rhs)
    return form
