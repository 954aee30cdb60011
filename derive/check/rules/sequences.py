"""The value of a product of matrix powers, or its limit, from its generating function."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import sympy as sp

from derive.algebra.cases import Values
from derive.algebra.field import Fraction
from derive.algebra.linear.chain import Chain, Stage, generating_function, matrix_form, specialised
from derive.algebra.linear.limit import ending
from derive.algebra.linear.poles import Pole, poles, principal_part
from derive.algebra.nodes import Dot
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.splitting import Part, where_zero
from derive.algebra.tidy import factored
from derive.algebra.tree import indicator, piecewise, substitute
from derive.check.formulas import Rejected, cases, follows, require, require_same

GIVES = "the formula is what the recurrences give from their first values"


def require_formula(formula: sp.Expr, chain: Chain, space: Space, finite: bool = False) -> None:
    whole = cache(lambda: generating_function(chain))
    for divisor in chain.divisors:
        require(not _zeros(divisor, space), "the recurrences divide by nothing that can be 0")
    for value, values, inner in cases(formula, space):
        if value.has(Dot):
            expected = substitute(matrix_form(chain, space), values)
            require_same(value, expected, inner, GIVES)
        else:
            _require_case(value, whole(), chain, values, inner, finite)


def _require_case(
    value: sp.Expr, whole: Fraction, chain: Chain, values: Values, space: Space, finite: bool
) -> None:
    function, stages = specialised(whole, values), []
    special: list[tuple[sp.Expr, sp.Basic]] = []
    for stage in chain.repeated:
        if stage.length is not sp.oo:
            stages.append(replace(stage, length=substitute(stage.length, values)))
            continue
        end = ending(function, chain.field.position[stage.variable], chain.continuous, space)
        require(all(follows(test, space) for test in end.conditions), "the other terms die out")
        for factor in (part for edge in end.edges for part in _factors_in(edge, chain)):
            # On an edge the same formula may hold, but for another reason.
            for more, there in _zeros(factor, space):
                require(more, "the limit has no further special case")
                both = {symbol: substitute(old, more) for symbol, old in values.items()} | more
                _require_case(substitute(value, more), whole, chain, both, there, finite)
        function, special = end.value.reduced(), special + end.cases
    if finite:
        special = [case for case in special if case[0] not in (sp.oo, -sp.oo)]
    sure = any(test is sp.true for _, test in special)
    general = sp.S.Zero if sure else _coefficient(function, stages, chain.continuous)
    if stages:  # a pole of the partial fractions must not be all that is left of the space
        space = replace(space, facts=tuple(f for f in space.facts if not isinstance(f, sp.Eq)))
    require_same(value, piecewise([*special, (general, sp.true)]), space, GIVES)


def _factors_in(edge: Fraction, chain: Chain) -> list[Fraction]:
    """The factors of a numerator that hold no stage's variable."""
    field = chain.field
    places = [field.position[stage.variable] for stage in chain.repeated]
    factors = (factor for factor, _ in edge.reduced().top.factor()[1])
    return [field.polynomial(f) for f in factors if not any(f.degrees()[i] for i in places)]


def _zeros(quantity: Fraction, space: Space) -> list[Part]:
    shown = factored(quantity, space)
    if sign(shown, space) in Sign.NONZERO or follows(sp.Ne(shown, 0, evaluate=False), space):
        return []
    return where_zero(shown, space)


def _coefficient(function: Fraction, stages: Sequence[Stage], continuous: bool) -> sp.Expr:
    """The sum of exponentials that has this generating function, by partial fractions."""
    if not stages or not function:
        return function.to_sympy()
    position, terms = function.field.position[stages[0].variable], list[sp.Expr]()
    for pole in poles(function, position):
        modes = _modes(pole, stages[0].length, continuous)
        weights = principal_part(function, position, pole)
        terms += (m * _coefficient(w, stages[1:], continuous) for m, w in zip(modes, weights))
    return sp.Add(*terms)


def _modes(pole: Pole, k: sp.Expr, continuous: bool) -> list[sp.Expr]:
    """What has the transform 1/(z - root)^(d + 1) for each d; or 1/q(z) and z/q(z)."""

    def grown(root: sp.Expr) -> sp.Expr:
        return sp.exp(root * k) if continuous else root**k

    if pole.degree == 1:
        root, orders = pole.root.to_sympy(), range(pole.order)
        if continuous:
            return [k**d / sp.factorial(d) * grown(root) for d in orders]
        if root == 0:
            return [indicator(sp.Eq(k, d)) for d in orders]
        ways = (sp.Mul(*(k - i for i in range(d))) / sp.factorial(d) for d in orders)
        return [count * grown(root) / root**d for d, count in enumerate(ways)]
    if pole.degree * pole.order > 2:
        raise Rejected("the rates have no formula in radicals")
    c, b, _ = pole.monic
    gap = sp.sqrt((b * b - c * c.field.constant(4)).reduced().to_sympy())
    high, low = ((side * gap - b.to_sympy()) / 2 for side in (1, -1))
    return [(grown(high) - grown(low)) / gap, (high * grown(high) - low * grown(low)) / gap]
