"""Sums in closed form, with their special cases."""

import sympy as sp

from derive.algebra.calculus.branches import by_sign
from derive.algebra.calculus.gosper import antidifference
from derive.algebra.calculus.limits import limit
from derive.algebra.cases import as_condition, cases_of
from derive.algebra.domain import unmet_needs
from derive.algebra.exponentials import collected
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.normal.held import Running, depends
from derive.algebra.scoped import Sum
from derive.algebra.sign import Sign, decide
from derive.algebra.space import Range, Space
from derive.algebra.splitting import where_zero
from derive.algebra.tree import piecewise, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable


def closed_sum(
    term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, space: Space
) -> sp.Expr:
    """The sum without a summation sign, with a case wherever the general formula divides by 0."""
    if high is sp.oo:
        end = sp.Dummy("n")
        wide = space.including({end: Range(low, integer=True)})
        return limit(closed_sum(term, index, low, end, wide), end, sp.oo, wide)
    ordered = sp.Ge(high, low - 1, evaluate=False)
    if (verdict := decide(ordered, space)) is not True:
        if verdict is False:
            return sp.S.Zero
        inside = closed_sum(term, index, low, high, space.assuming(ordered))
        return piecewise([(inside, ordered), (sp.S.Zero, sp.true)])

    def closed(whole: sp.Expr, inner: Space) -> sp.Expr:
        if not isinstance(whole, sp.Sum):
            return whole
        general, cases = collected(_general_sum(whole, inner), inner), []
        for need in unmet_needs(general, inner):
            cruxes = (
                normal_form(inner).cruxes(need.quantity) if need.allowed is Sign.NONZERO else []
            )
            for part in (part for crux in cruxes for part in where_zero(crux, need.space)):
                if not part.values:
                    raise NotApplicable("the special cases of the sum are not known")
                special = substitute(whole, part.values)
                if not special.has(sp.nan, sp.zoo):
                    found = closed(special, inner.fixing(part.values))
                    cases += [(v, as_condition(part.values) & t) for v, t in cases_of(found)]
        return piecewise([*dict.fromkeys(cases), *cases_of(general)])

    return closed(Sum(term, (index, low, high)), space)


def _general_sum(whole: sp.Sum, space: Space) -> sp.Expr:
    *inner, (index, low, high) = whole.limits
    term = Sum(whole.function, *inner) if inner else whole.function
    try:
        form = normal_form(space)
        value = form.plain(form.canonical(whole))
        if form.is_sound and not value.has(sp.Sum, Running):
            return value
        if form.wishes and not form.wishes[0].has(sp.Mod):
            return by_sign(form.wishes[0].lhs, whole, space, _general_sum)
        along = space.including({index: Range(low, high, integer=True)})
        ratio = normal_form(along).fraction(substitute(term, {index: index + 1}) / term).reduced()
    except UNREADABLE:
        raise NotApplicable("a term of the sum has no finite value") from None
    # Gosper's algorithm proposes, and the normal form checks.
    place = ratio.field.position.get(index)
    if place is not None and (weight := antidifference(ratio, place)) is not None:
        primitive = weight.to_sympy() * term
        beyond = space.including({index: Range(low, high + 1, integer=True)})
        poles = [need for need in unmet_needs(primitive, beyond) if depends(need.quantity, index)]
        step = substitute(primitive, {index: index + 1}) - primitive
        if not poles and is_zero(step - term, along):
            return substitute(primitive, {index: high + 1}) - substitute(primitive, {index: low})
    raise NotApplicable("the sum has no closed form that is known")
