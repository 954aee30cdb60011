"""Leading terms of quotients of polynomials in the normal form's generators.

Each generator is a scale times a factor that converges. Where that factor is analytic in 1/n,
cancellation is followed through its derivatives.
"""

from dataclasses import replace
from functools import reduce
from operator import mul

import sympy as sp

from derive.algebra.asymptotic.parts import H, Tower, of_generator, split_logarithm
from derive.algebra.asymptotic.scale import (
    ONE,
    ZERO,
    Lead,
    Scale,
    Undecided,
    dominant,
    order_of,
    require_nonzero,
    require_steady,
    side,
    strict_side,
)
from derive.algebra.derivative import derivative
from derive.algebra.field import Field, generators
from derive.algebra.normal import UNREADABLE, normal_form, release
from derive.algebra.normal.held import Running, depends, exponents
from derive.algebra.space import Space
from derive.algebra.tree import substitute
from derive.errors import NotApplicable

_DERIVATIVES = 12


class Asymptotics:
    """Raises `Undecided` where the answer needs a case split, and `Alternates` for parity."""

    def __init__(self, n: sp.Symbol, space: Space) -> None:
        self.n, self.form = n, normal_form(space)

    def within(self, space: Space) -> "Asymptotics":
        return Asymptotics(self.n, space)

    def limit(self, expr: sp.Expr) -> sp.Expr:
        if not depends(expr, self.n):
            return expr
        (terms, below), form = self._quotient(expr), self.form
        orders = [(term, order_of(term.scale, below.scale, form)) for term in terms]
        if growing := [term for term, order in orders if order > 0]:
            main = dominant(growing, form)
            require_steady([main, below], form)
            return strict_side(main.weight, form) * strict_side(below.weight, form) * sp.oo
        level = [term for term, order in orders if order == 0]
        require_steady([*level, below] if level else [], form)
        return self._tidy(sp.Add(*(term.weight for term in level)) / below.weight)

    def lead(self, expr: sp.Expr) -> Lead:
        terms, below = self._quotient(expr)
        return dominant(terms, self.form) * below**-ONE if terms else Lead(ZERO)

    def eventual_side(self, expr: sp.Expr) -> int:
        """The sign that the expression keeps from some point on."""
        if not depends(expr, self.n):
            return side(expr, self.form)
        if not self._quotient(expr)[0]:
            return 0
        lead = self.lead(expr)
        require_steady([lead], self.form)
        require_nonzero(lead.scale.rate * lead.scale.square, self.form)
        return strict_side(lead.weight, self.form)

    def _tidy(self, expr: sp.Expr) -> sp.Expr:
        """In lowest terms, unless that would spell out a sum or a product."""
        shorter = self.form.canonical(expr)
        return expr if shorter.has(Running) else shorter

    def _quotient(self, expr: sp.Expr) -> tuple[list[Lead], Lead]:
        """The numerator's terms, and the denominator's lead, whose weight is not zero."""
        n, form = self.n, self.form
        towers = {
            node: Tower(*node.args)
            for node in expr.atoms(sp.Pow)
            if node.base != n and depends(node.base, n) and depends(node.exp, n)
        }
        form.wishes.clear()
        try:
            value = form.fraction(expr.xreplace(towers)).reduced()
        except UNREADABLE:
            raise NotApplicable("the expression has no finite value") from None
        questions = [wish.lhs for wish in form.wishes if not wish.has(sp.Mod)]
        fragile = [zero for zero in form.fragile.values() if not depends(zero, n)]
        for quantity in questions + (fragile if len(fragile) > 1 else []):
            if not depends(quantity, n):
                raise Undecided(quantity)
        ring, below = value.field, Lead(ONE)
        for number, times in value.bottom.items():
            factor = ring.to_sympy(ring.factors[number])
            lead = dominant(self._terms(factor), form)
            if depends(factor, n):
                require_nonzero(lead.weight, form)
            below *= lead ** sp.S(times)
        return self._terms(ring.to_sympy(value.top)) if value else [], below

    def _terms(self, polynomial: sp.Expr) -> list[Lead]:
        """One for each scale. Scales that differ by a whole power of n count as one."""
        split = polynomial.xreplace({g: split_logarithm(g, self) for g in generators(polynomial)})
        field = Field([split])
        limits: dict[sp.Expr, sp.Expr] = {}  # of the factors that are not analytic
        leads = []
        for part in field.symbols:
            lead, analytic = of_generator(part, self)
            if not analytic:
                limits[name := sp.Dummy()] = lead.weight
                lead = replace(lead, weight=name)
            leads.append(lead)
        groups: dict[Scale, list[sp.Expr]] = {}
        for powers, times in field(split).top.terms():
            factors = (lead ** sp.S(int(k)) for lead, k in zip(leads, powers) if k)
            lead = reduce(mul, factors, Lead(sp.Rational(int(times.p), int(times.q))))
            whole = sp.floor(lead.scale.degree.as_coeff_Add()[0])
            scale = lead.scale._replace(degree=lead.scale.degree - whole)
            groups.setdefault(scale, []).append(lead.weight / H**whole)
        terms = [self._expanded(parts, scale, limits) for scale, parts in groups.items()]
        return [term for term in terms if term.scale.rate * term.scale.square != 0] or [Lead(ZERO)]

    def _expanded(self, parts: list[sp.Expr], scale: Scale, limits: dict[sp.Expr, sp.Expr]) -> Lead:
        """The first Taylor coefficient in 1/n that is not zero."""
        pole = -min(exponents(part).get(H, ZERO) for part in parts)
        function = sp.Add(*(part * H**pole for part in parts))
        for order in range(_DERIVATIVES):
            weight = self._tidy(release(substitute(function.xreplace(limits), {H: ZERO})))
            if weight != 0 or function.has(*limits) or order == _DERIVATIVES - 1:
                break
            function = derivative(function, H) / (order + 1)
        return Lead(weight, scale._replace(degree=scale.degree + pole - order))
