"""The leading behaviour of an expression as a variable tends to infinity.

The normal form writes the expression as a quotient of polynomials. Each generator is a scale
times a factor that converges; where that factor is analytic in 1/n, cancellation is followed
through its derivatives.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import NamedTuple

import sympy as sp

from derive.algebra.derivative import derivative
from derive.algebra.field import Field, generators
from derive.algebra.nodes import Dot, Kummer, QBinomial, QPochhammer
from derive.algebra.normal import UNREADABLE, normal_form, release
from derive.algebra.normal.held import (
    Cumulative,
    Partial,
    Power,
    Running,
    depends,
    exponents,
    linear,
)
from derive.algebra.sign import Sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import fresh, substitute, unfold
from derive.errors import NotApplicable

_H = sp.Dummy("h")  # 1/n
_DERIVATIVES = 12
_ZERO, _ONE = sp.S.Zero, sp.S.One


class Undecided(Exception):
    """The answer depends on the sign of this quantity."""

    def __init__(self, quantity: sp.Expr) -> None:
        self.quantity = quantity


class Alternates(Exception):
    """The leading term changes its sign with the parity of the variable."""


class Scale(NamedTuple):
    """square^(n^2) n^(order n) rate^n n^degree log(n)^logs, from the strongest part down."""

    square: sp.Expr = _ONE
    order: sp.Expr = _ZERO
    rate: sp.Expr = _ONE
    degree: sp.Expr = _ZERO
    logs: sp.Expr = _ZERO


@dataclass(frozen=True)
class Lead:
    """(weight + o(1)) times the scale. A weight of 0 gives only an upper bound."""

    weight: sp.Expr
    scale: Scale = Scale()

    def __mul__(self, other: Lead) -> Lead:
        pairs = enumerate(zip(self.scale, other.scale))
        scale = Scale(*(a * b if place in (0, 2) else a + b for place, (a, b) in pairs))
        return Lead(self.weight * other.weight, scale)

    def __pow__(self, times: sp.Expr) -> Lead:
        parts = (x**times if place in (0, 2) else x * times for place, x in enumerate(self.scale))
        return Lead(self.weight**times, Scale(*parts))


class Asymptotics:
    def __init__(self, n: sp.Symbol, space: Space) -> None:
        self.n, self.space, self.form = n, space, normal_form(space)

    def limit(self, expr: sp.Expr) -> sp.Expr:
        if not depends(expr, self.n):
            return expr
        terms, below = self._quotient(expr)
        sides = [
            (term, self._compare(term.scale, below.scale)) for term in terms if self._may(term)
        ]
        if growing := [term for term, side in sides if side > 0]:
            main = self._dominant(growing)
            self._steady(main, below)
            return self._strict_side(main.weight) * self._strict_side(below.weight) * sp.oo
        level = [term for term, side in sides if side == 0]
        self._steady(*level, *[below] * bool(level))
        return self.tidy(sp.Add(*(term.weight for term in level)) / below.weight)

    def eventual_side(self, expr: sp.Expr) -> int:
        """The sign that the expression keeps from some point on."""
        if not depends(expr, self.n):
            return self.side(expr)
        if not self.form.fraction(expr):
            return 0
        lead = self.lead(expr)
        self._steady(lead)
        return self._strict_side(lead.weight)

    def lead(self, expr: sp.Expr) -> Lead:
        terms, below = self._quotient(expr)
        return self._dominant(terms) * below**-_ONE if terms else Lead(_ZERO)

    def side(self, quantity: sp.Expr) -> int:
        for operator, side in (("==", 0), (">", 1), ("<", -1)):
            if self.form.compare(quantity, operator, wish=False):
                return side
        raise Undecided(next(iter(self.form.cruxes(quantity)), quantity))

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        """In lowest terms, unless that would spell out a sum or a product."""
        shorter = self.form.canonical(expr)
        return expr if shorter.has(Running) else shorter

    def _may(self, term: Lead) -> bool:
        return term.scale.rate != 0 and term.scale.square != 0

    def _strict_side(self, weight: sp.Expr) -> int:
        if (side := self.side(weight)) == 0:
            raise NotApplicable("the leading terms cancel")
        return side

    def _steady(self, *leads: Lead) -> None:
        for base in (base for lead in leads for base in (lead.scale.rate, lead.scale.square)):
            if self.form.sign(base) not in Sign.NONNEGATIVE and self.side(base) < 0:
                raise Alternates

    def _compare(self, first: Scale, second: Scale) -> int:
        for place, (a, b) in enumerate(zip(first, second)):
            if a != b:
                if place in (0, 2) and all(isinstance(x, sp.exp) or x == 1 for x in (a, b)):
                    a, b = (_ZERO if x == 1 else x.exp for x in (a, b))
                elif place in (0, 2) and any(
                    self.form.sign(x) not in Sign.NONNEGATIVE for x in (a, b)
                ):
                    a, b = a**2, b**2
                if side := self.side(a - b):
                    return side
        return 0

    def _dominant(self, terms: list[Lead]) -> Lead:
        """The sum of the terms on the largest scale. Lesser ones need not be put in order."""
        open_question = None
        for term in terms:
            try:
                sides = [self._compare(term.scale, other.scale) for other in terms]
            except Undecided as question:
                open_question = open_question or question
                continue
            if min(sides) >= 0:
                level = [other for other, side in zip(terms, sides) if side == 0]
                self._steady(*level * (len(level) > 1))
                return Lead(sp.Add(*(other.weight for other in level)), term.scale)
        raise open_question or NotApplicable("no term dominates")

    def _quotient(self, expr: sp.Expr) -> tuple[list[Lead], Lead]:
        """The numerator's terms, and the denominator's lead, whose weight is not zero."""
        names = {node: sp.Dummy() for node in expr.atoms(sp.Pow) if self._is_tower(node)}
        flat = expr.xreplace(names)
        known = {name: self._of_tower(node) for node, name in names.items() if flat.has(name)}
        try:
            self.form.wishes.clear()
            value = self.form.fraction(flat).reduced()
        except UNREADABLE:
            raise NotApplicable("the expression has no finite value") from None
        for wish in self.form.wishes:
            if not depends(wish, self.n) and not wish.has(sp.Mod):
                raise Undecided(wish.lhs)
        if len(fragile := [z for z in self.form.fragile.values() if not depends(z, self.n)]) > 1:
            raise Undecided(fragile[0])
        ring, below = value.field, Lead(_ONE)
        for number, times in value.bottom.items():
            factor = ring.to_sympy(ring.factors[number])
            lead = self._dominant(self._terms(factor, known))
            if depends(factor, self.n) or factor.has(*known):
                self._require_nonzero(lead.weight)
            below *= lead ** sp.S(times)
        return self._terms(ring.to_sympy(value.top), known) if value else [], below

    def _require_nonzero(self, weight: sp.Expr) -> None:
        if not self.form.compare(weight, "!=", wish=False):
            self._strict_side(weight)

    def _terms(self, polynomial: sp.Expr, known: dict[sp.Expr, Lead]) -> list[Lead]:
        groups: dict[Scale, list[sp.Expr]] = {}
        limits: dict[sp.Expr, sp.Expr] = {}  # of the factors that are not analytic
        seen: dict[sp.Expr, Lead] = {}

        def of(part: sp.Expr) -> Lead:
            if part not in seen:
                lead, analytic = (known[part], False) if part in known else self._generator(part)
                if not analytic:
                    limits[name := sp.Dummy()] = lead.weight
                    lead = replace(lead, weight=name)
                seen[part] = lead
            return seen[part]

        split = polynomial.xreplace({g: self._split_log(g) for g in generators(polynomial)})
        for term in sp.Add.make_args(Field([split])(split).to_sympy()):
            powers = (
                f.args if f.is_Pow and f.exp.is_Integer else (f, _ONE)
                for f in sp.Mul.make_args(term)
            )
            lead = reduce(mul, (of(part) ** times for part, times in powers))
            steps, degree = lead.scale.degree.as_coeff_Add()
            whole = sp.floor(steps)
            scale = lead.scale._replace(degree=degree + steps - whole)
            groups.setdefault(scale, []).append(lead.weight / _H**whole)
        return [self._expanded(parts, scale, limits) for scale, parts in groups.items()]

    def _split_log(self, node: sp.Expr) -> sp.Expr:
        """log(n + 1) = log(n) + log(1 + h), so that the logarithms of n can cancel."""
        if (
            isinstance(node, sp.log)
            and node.args[0].is_rational_function(self.n)
            and depends(node, self.n)
        ):
            (up, above), (down, below) = map(self._homogeneous, node.args[0].as_numer_denom())
            return (up - down) * sp.log(self.n) + sp.log(above / below)
        return node

    def _homogeneous(self, polynomial: sp.Expr) -> tuple[int, sp.Expr]:
        """(d, p) with polynomial = n^d p(h), where p(0) is not zero."""
        coefficients = sp.Poly(polynomial, self.n).all_coeffs()
        self._require_nonzero(coefficients[0])
        return len(coefficients) - 1, sp.Add(*(c * _H**i for i, c in enumerate(coefficients)))

    def _expanded(self, parts: list[sp.Expr], scale: Scale, limits: dict[sp.Expr, sp.Expr]) -> Lead:
        """The first Taylor coefficient in h that is not zero."""
        pole = -min(exponents(part).get(_H, _ZERO) for part in parts)
        function = sp.Add(*(part * _H**pole for part in parts))
        for order in range(_DERIVATIVES):
            weight = self.tidy(release(substitute(function.xreplace(limits), {_H: _ZERO})))
            if weight != 0 or function.has(*limits) or order == _DERIVATIVES - 1:
                break
            function = derivative(function, _H) / (order + 1)
        return Lead(weight, scale._replace(degree=scale.degree + pole - order))

    def _generator(self, part: sp.Expr) -> tuple[Lead, bool]:
        """Its scale, with either the exact factor as a function of h (True) or only its limit."""
        n = self.n
        if not depends(part, n):
            return Lead(_plain(part, self)), True
        if part in (n, sp.log(n)):
            return Lead(_ONE, Scale(degree=_ONE) if part == n else Scale(logs=_ONE)), True
        if isinstance(part, Power):
            return self._of_power(*part.args)
        if isinstance(part, Running) and not depends(part.args[0], n):
            return (self._of_sum if isinstance(part, Partial) else self._of_product)(part), False
        if isinstance(part, sp.gamma):
            return self._stirling(part.args[0]), False
        if isinstance(part, sp.log):
            return self._of_log(part.args[0]), False
        return self._of_continuous(_plain(part, self))

    def _of_power(self, base: sp.Expr, unit: sp.Expr) -> tuple[Lead, bool]:
        n = self.n
        if not depends(unit, n):
            if base.is_polynomial(n):
                degree, rest = self._homogeneous(base)
                return Lead(rest**unit, Scale(degree=degree * unit)), True
            lead = self.lead(base)
            if lead.scale != Scale() or self.form.sign(unit) is not Sign.POSITIVE:
                self._strict_side(lead.weight)
            return lead**unit, False
        if not depends(base, n):
            if not depends(unit / n, n):
                return Lead(_ONE, Scale(rate=base ** (unit / n))), True
            if not depends(unit / n**2, n):
                return Lead(_ONE, Scale(square=base ** (unit / n**2))), True
        elif base == n and not depends(unit / n, n):
            return Lead(_ONE, Scale(order=unit / n)), True
        if (
            not depends(base, n)
            and unit.is_rational_function(n)
            and self.limit(unit).is_finite is not False
        ):
            return Lead(base ** sp.cancel(unit.xreplace({n: 1 / _H}))), True
        return self._of_tower(base**unit), False

    def _is_tower(self, node: sp.Pow) -> bool:
        return node.base != self.n and depends(node.base, self.n) and depends(node.exp, self.n)

    def _of_tower(self, node: sp.Expr) -> Lead:
        base, exponent = node.as_base_exp()
        if self.eventual_side(base) <= 0 or (end := self.limit(exponent * sp.log(base))) is sp.oo:
            raise NotApplicable("a power grows on a scale that is not known")
        return Lead(sp.exp(end))

    def _of_log(self, argument: sp.Expr) -> Lead:
        if (lead := self.lead(argument)) == Lead(_ONE):
            return self.lead(argument - 1)
        self._strict_side(lead.weight)
        square, order, rate, degree, logs = lead.scale
        for weight, scale in [
            (sp.log(square), Scale(degree=sp.S(2))),
            (order, Scale(degree=_ONE, logs=_ONE)),
            (sp.log(rate), Scale(degree=_ONE)),
            (degree, Scale(logs=_ONE)),
        ]:
            if self.side(weight):
                return Lead(weight, scale)
        if logs != 0:
            raise NotApplicable("iterated logarithms are not known")
        return Lead(sp.log(lead.weight))

    def _stirling(self, argument: sp.Expr) -> Lead:
        line = linear(argument, self.n)
        if line is None or self.side(line[0]) <= 0:
            raise NotApplicable("a factorial's growth is not known")
        slope, degree = line[0], line[1] - sp.S.Half
        scale = Scale(order=slope, rate=slope**slope * sp.exp(-slope), degree=degree)
        return Lead(sp.sqrt(2 * sp.pi) * slope**degree, scale)

    def _along(self, node: Running) -> tuple[sp.Expr, sp.Symbol]:
        """The term with n for its index, and a readable index."""
        term, index, end = node.args
        if self.limit(end) is not sp.oo:
            raise NotApplicable("the end of a sum or a product does not grow")
        return substitute(term, {index: self.n}), fresh([term, *self.space.ranges])

    def _of_sum(self, node: Partial) -> Lead:
        term, j = self._along(node)
        lead, harmonic = self.lead(term), Scale(degree=-_ONE)
        if (side := self._compare(lead.scale._replace(logs=_ZERO), harmonic)) < 0:
            return Lead(sp.Sum(term.xreplace({self.n: j}), (j, 1, sp.oo)))
        square, order, rate, degree, logs = lead.scale
        if (square, order, logs, node.args[2]) != (1, 0, 0, self.n) or self.side(rate) < 0:
            raise NotApplicable("the growth of a sum is not known")
        if self.side(rate - 1):
            return Lead(lead.weight * rate / (rate - 1), lead.scale)
        if side == 0:
            return Lead(lead.weight, Scale(logs=_ONE))
        return Lead(lead.weight / (degree + 1), Scale(degree=degree + 1))

    def _of_product(self, node: Cumulative) -> Lead:
        (term, j), end = self._along(node), node.args[2]
        if (line := linear(term, self.n)) and (length := linear(end, self.n)):
            slope, (times, rest) = line[0], length
            start = line[1] / slope + 1
            if self._strict_side(slope) and not self.form.compare(start, ">", wish=False):
                raise NotApplicable("a factor of a product may be zero")
            powers = Lead(slope**rest / sp.gamma(start), Scale(rate=slope**times))
            return powers * self._stirling(end + start)
        last = self.limit(term)
        if last.is_infinite or self._strict_side(last) == 0 or end != self.n:
            raise NotApplicable("the growth of a product is not known")
        if (
            self._compare(
                self.lead(term / last - 1).scale._replace(logs=_ZERO), Scale(degree=-_ONE)
            )
            >= 0
        ):
            raise NotApplicable("the growth of a product is not known")
        factor = sp.expand_mul(term / last).xreplace({self.n: j})
        ratio = sp.powsimp((1 - factor).xreplace({j: j + 1}) / (1 - factor))
        whole = sp.Product(factor, (j, 1, sp.oo))
        if not depends(ratio, j):
            whole = QPochhammer((1 - factor).xreplace({j: _ONE}), ratio, sp.oo)
        return Lead(whole, Scale(rate=last))

    def _of_continuous(self, part: sp.Expr) -> tuple[Lead, bool]:
        """A function of quantities that converge."""
        n = self.n
        if isinstance(part, sp.Sum | sp.Product):
            body, index, low, high = unfold(part)
            if depends(low, n) or depends(high, n) or low.is_infinite or high.is_infinite:
                raise NotApplicable("the terms of a long sum or product move with the limit")
            inner = Asymptotics(n, self.space.including({index: Range(low, high, integer=True)}))
            try:
                ends = [inner.limit(body)]
            except Undecided as question:
                if depends(question.quantity, index):
                    raise NotApplicable(
                        "the terms of a sum have limits of different kinds"
                    ) from None
                raise
            value = part.func(ends[0], (index, low, high))
        elif isinstance(part, sp.erf):
            return Lead(sp.erf(self.limit(part.args[0]))), False
        elif isinstance(part, Kummer | QBinomial | Dot):
            if isinstance(part, Dot) or not all(a.is_rational_function(n) for a in part.args):
                raise NotApplicable(f"the limit of {type(part).__name__} is not known")
            ends = [self.limit(argument) for argument in part.args]
            value = part.func(*ends)
        else:
            raise NotApplicable(f"the limit of {type(part).__name__} is not known")
        if any(end.has(sp.oo, -sp.oo) for end in ends):
            raise NotApplicable(f"the limit of {type(part).__name__} is not known")
        return Lead(value), False


def _plain(part: sp.Expr, context: Asymptotics) -> sp.Expr:
    plain = context.form.plain(part)
    if plain.has(Running):
        raise NotApplicable("a sum or a product may run backwards")
    return plain
