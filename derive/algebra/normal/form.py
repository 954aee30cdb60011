"""The normal form's driver: it applies the rules, and notes what it would have liked to know."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import lcm
from typing import Any

import sympy as sp
from flint import fmpq_mpoly
from sympy.core.function import AppliedUndef

from derive.algebra.field import Field, Fraction, generators, to_rational
from derive.algebra.nodes import At, LimitOf, Passage, Undefined
from derive.algebra.normal.held import Cumulative, Partial, Power, Running, release
from derive.algebra.scoped import Product, Sum, kind_of
from derive.algebra.sign import MEANING, Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, fresh, outermost, substitute, unfold

Rule = Callable[[Any, "Form"], sp.Expr]
Factors = list[tuple[sp.Expr, int]]

# What the normal form raises for an expression that has no finite value.
UNREADABLE = ZeroDivisionError


class _Quotient(Field):
    """A field in which each original generator stands for its image under the rules."""

    _known: dict[sp.Expr, Fraction]

    def __init__(self, images: Mapping[sp.Expr, sp.Expr], bases: Iterable[sp.Expr]) -> None:
        super().__init__([*images.values(), *bases])
        self.bases = {base: self(base) for base in bases}
        self.images = {part: self(image) for part, image in images.items()}

    def image_of(self, expr: sp.Expr) -> Fraction:
        own, self._known = self._known, dict(self.images)
        try:
            return self(expr)
        finally:
            self._known = own


@dataclass(frozen=True, eq=False)
class Form:
    space: Space
    rules: Mapping[type, Rule]
    indices: tuple[sp.Symbol, ...] = ()  # of the sums and products that are being rewritten
    # Relations which, once decided, would let a rule go further.
    wishes: list[sp.Rel] = field(default_factory=list)
    # Factors that were moved in or out of a product, and may vanish for all real parameters.
    fragile: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    known: dict[sp.Expr, sp.Expr] = field(default_factory=dict)  # generators that facts fix
    images: dict[sp.Expr, sp.Expr] = field(default_factory=dict)

    @property
    def is_sound(self) -> bool:
        """Two fragile factors could cancel a zero that they share."""
        return len(self.fragile) <= 1

    def vanishes(self, expr: sp.Expr) -> bool:
        if self.fraction(expr):
            return False
        if not self.is_sound:
            self.wishes.extend(sp.Eq(zero, 0, evaluate=False) for zero in self.fragile.values())
        return self.is_sound

    def fraction(self, expr: sp.Expr) -> Fraction:
        images = {part: self._image(part) for part in generators(expr)}
        if self.known:
            images = {part: self._with_known(image) for part, image in images.items()}
        images = _with_common_units(images)
        parts = {part for image in images.values() for part in generators(image)}
        roots = [part for part in parts if isinstance(part, Power) and part.args[1].is_Rational]
        quotient = _Quotient(
            images, [root.args[0] for root in roots if not root.args[0].has(Power, sp.E)]
        )
        value = quotient.image_of(expr)
        return self._reduced_by_relations(value, quotient) if value else value

    def rewrite(self, expr: sp.Expr) -> sp.Expr:
        """As a rational function of the generators, not multiplied out."""
        return expr.xreplace({part: self._image(part) for part in generators(expr)})

    def canonical(self, expr: sp.Expr) -> sp.Expr:
        """One ordinary expression for all that have this normal form."""
        if expr.is_Rational or expr in (sp.oo, -sp.oo):
            return expr
        if not self.known and all(t.as_coeff_Mul()[1].is_Atom for t in sp.Add.make_args(expr)):
            return expr
        return release(self.fraction(expr).reduced().to_sympy())

    def factors(self, expr: sp.Expr) -> tuple[sp.Rational, Factors]:
        """A constant, and irreducible polynomials in the generators with their powers."""
        if expr.is_Symbol and not self.known:
            return sp.S.One, [(expr, 1)]
        value = self.fraction(expr)
        content, found = value.factored()
        return to_rational(content), [(value.field.to_sympy(f), power) for f, power in found]

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """With ordinary powers, and ordinary sums and products where they run forwards."""
        folds = {}
        for node in outermost(expr := release(expr), Running):
            term, index, end = node.args
            if sign(end, self.space) in Sign.NONNEGATIVE:
                name = fresh([term, end, *self.space.ranges])
                fold = Sum if isinstance(node, Partial) else Product
                folds[node] = fold(term.xreplace({index: name}), (name, 1, end))
        return expr.xreplace(folds)

    def sign(self, expr: sp.Expr) -> Sign:
        return sign(self.plain(expr), self.space)

    def compare(self, difference: sp.Expr, operator: str, wish: bool = True) -> bool | None:
        """Decide `difference operator 0` on the whole space."""
        if not difference.has(sp.oo, -sp.oo):
            shorter = self.canonical(difference)
            difference = shorter if self.is_sound else difference
        found, wanted = self.sign(difference), MEANING[operator]
        for fact in self.space.facts:
            if isinstance(fact, sp.Rel) and fact.args == (difference, 0):
                found &= MEANING[fact.rel_op]
        if found in wanted or not found & wanted:
            return found in wanted
        if wish and not self.is_moving(difference) and not difference.has(Running):
            self.wishes.append(sp.Rel(difference, 0, operator, evaluate=False))
        return None

    def cruxes(self, quantity: sp.Expr) -> list[sp.Expr]:
        """The simplest quantities on whose signs this one's depends: exp(u) - 1 hangs on u."""
        found = []
        for factor, _ in self.factors(quantity)[1]:
            if self.sign(factor) in (Sign.POSITIVE, Sign.NEGATIVE):
                continue
            first, second = factor.as_two_terms() if factor.is_Add else (factor, sp.S.Zero)
            sides = {self.sign(first), self.sign(second)}
            if isinstance(factor, Power | sp.log):
                found += self.cruxes(factor.args[0] - int(isinstance(factor, sp.log)))
            elif (
                factor.has(Power) and not second.is_Add and sides == {Sign.POSITIVE, Sign.NEGATIVE}
            ):
                found += self.cruxes(sp.log(release(-first / second)))
            else:
                found.append(self.plain(factor))
        return found

    def decide(self, condition: sp.Basic) -> bool | None:
        if condition is sp.true or condition is sp.false or condition in self.space.facts:
            return condition is not sp.false
        if isinstance(condition, sp.Not):
            inner = self.decide(condition.args[0])
            return None if inner is None else not inner
        if isinstance(condition, sp.And | sp.Or):
            decisive, before, parts = isinstance(condition, sp.Or), len(self.wishes), set()
            for part in condition.args:
                parts.add(self.decide(part))
                if decisive in parts:
                    del self.wishes[before:]
                    return decisive
            return None if None in parts else not decisive
        if isinstance(condition, sp.Rel) and isinstance(condition.lhs, sp.Expr):
            return self.compare(condition.lhs - condition.rhs, condition.rel_op)
        return None

    def inside(self, low: sp.Expr, high: sp.Expr, integer: bool = True) -> tuple[Form, sp.Symbol]:
        """The form for the terms of a sum or a product, and its index."""
        index = sp.Symbol(f"#{len(self.indices)}")
        space = self.space.including({index: Range(low, high, integer=integer)})
        return replace(self, space=space, indices=(*self.indices, index), images={}), index

    def is_moving(self, expr: sp.Basic) -> bool:
        """Whether the expression depends on the index of an enclosing sum or product."""
        return bool(self.indices) and not expr.free_symbols.isdisjoint(self.indices)

    def is_binary(self, part: sp.Expr) -> bool:
        named = isinstance(part, At | AppliedUndef)
        known = self.space.families.get(part.name) if named else self.space.ranges.get(part)
        return bool(known and known.integer and (known.low, known.high) == (0, 1))

    def opaque(self, node: sp.Basic) -> sp.Basic:
        """The node as a generator of its own, with canonical arguments."""
        if isinstance(node, FOLDS):
            body, index, low, high = unfold(node)
            name = sp.Symbol(f"%{len({v for f in body.atoms(*FOLDS) for v in f.variables})}")
            ends = map(self.canonical, (low, high))
            return node.func(substitute(body, {index: name}), (name, *ends))
        if isinstance(node, sp.Derivative | sp.Subs | sp.Piecewise | LimitOf | Passage | Running):
            return node
        parts = [
            self.canonical(part) if _is_scalar(part) else self.opaque(part) for part in node.args
        ]
        return node.func(*parts) if parts else node

    def learn(self, zero: sp.Expr) -> None:
        """Use an equation to fix a generator in which it is linear."""
        try:
            value = self.fraction(zero).reduced()
        except UNREADABLE:
            return
        ring, degrees = value.field, value.top.degrees()
        below = [ring.to_sympy(ring.factors[f]) for f in value.bottom]
        present = [part for part, degree in zip(ring.symbols, degrees) if degree > 0][::-1]
        for part in sorted(present, key=lambda part: (part.is_Symbol, part.has(Power))):
            others = [other for other in [*present, *below] if other != part or other in below]
            if degrees[ring.position[part]] > 1 or any(other.has(part) for other in others):
                continue
            if isinstance(part, Power | Cumulative) and not self._is_firm(part):
                continue
            rest, slope = ring.coefficients(value.top, ring.position[part])
            factors = Fraction(ring, slope, value.bottom).factored()[1]
            solved = (ring.polynomial(-rest) / ring.polynomial(slope)).reduced().to_sympy()
            whole = not self.space.is_integer(part) or self.space.is_integer(solved)
            if whole and all(self.sign(ring.to_sympy(f)) in Sign.NONZERO for f, _ in factors):
                self.known[part] = solved
                self.images.clear()
                return

    def _is_firm(self, part: sp.Expr) -> bool:
        """A product may be solved for only if none of its factors is zero."""
        return isinstance(part, Cumulative) and self.sign(part) is Sign.POSITIVE

    def _with_known(self, image: sp.Expr) -> sp.Expr:
        fixed = [part for part in generators(image) if part in self.known]
        return image.xreplace({part: self._with_known(self.known[part]) for part in fixed})

    def _image(self, part: sp.Expr) -> sp.Expr:
        if part.is_Symbol or isinstance(part, Power):
            return part
        if part not in self.images:
            if part in (sp.oo, -sp.oo, sp.zoo, sp.nan) or isinstance(part, Undefined):
                raise UNREADABLE("the expression has no finite value")
            if (rule := self.rules.get(kind_of(part))) is not None:
                image = rule(part, self)
            else:
                image = self.opaque(part)
                image = image if type(image) is type(part) else self.rewrite(image)
            if any(g in (sp.oo, -sp.oo, sp.zoo, sp.nan) for g in generators(image)):
                raise UNREADABLE("the expression has no finite value")
            self.images[part] = image
        return self.images[part]

    def _reduced_by_relations(self, value: Fraction, ring: _Quotient) -> Fraction:
        """Use sqrt(a)^2 = a, ((-1)^n)^2 = 1, and x^2 = x for a quantity that is 0 or 1.

        Nothing that was ever divided by may vanish on a branch of a relation.
        """
        top, divisors = value.top, list(ring.factors)
        for position, part in enumerate(ring.symbols):
            relation = self._relation(part, ring.ring.gen(position), ring)
            if relation is None:
                continue
            norms = [
                d.resultant(relation, position) if d.degrees()[position] else d for d in divisors
            ]
            products = any(d.has(part.func) for d in ring.symbols if isinstance(d, Cumulative))
            if all(norms) and not (products and isinstance(part, At | AppliedUndef)):
                top, divisors = _remainder(top, relation, position, ring), norms
            elif self.is_binary(part):
                self.compare(part, "==")
        for part, degree in zip(ring.symbols, top.degrees()):
            if degree > 0 and not isinstance(part, At) and not part.has(Running, *FOLDS):
                for inner in filter(self.is_binary, outermost(part, (At, sp.Symbol))):
                    if inner != part:
                        self.compare(inner, "==")
        return Fraction(ring, top, value.bottom if top else {})

    def _relation(self, part: sp.Expr, generator: fmpq_mpoly, ring: _Quotient) -> fmpq_mpoly | None:
        if not isinstance(part, Power):
            return generator**2 - generator if self.is_binary(part) else None
        base, unit = part.args
        if unit.is_Rational and base in ring.bases and not ring.bases[base].bottom:
            return generator**unit.q - ring.bases[base].top
        return generator**2 - 1 if base == -1 and self.space.is_integer(unit) else None


def _is_scalar(part: sp.Basic) -> bool:
    matrix = (
        part.args and isinstance(part.args[0], sp.Tuple) and isinstance(part.args[0][0], sp.Tuple)
    )
    return isinstance(part, sp.Expr) and not matrix


def _remainder(top: fmpq_mpoly, relation: fmpq_mpoly, position: int, ring: Field) -> fmpq_mpoly:
    """Modulo a relation that is monic in one generator."""
    generator, degree = ring.ring.gen(position), relation.degrees()[position]
    while (excess := top.degrees()[position] - degree) >= 0:
        top -= top // generator ** (degree + excess) * generator**excess * relation
    return top


def _with_common_units(images: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """Write a^n as (a^(n/2))^2 where both occur."""
    held = {part for image in images.values() for part in generators(image)}
    units = {part: part.args[1].as_coeff_Mul() for part in held if isinstance(part, Power)}
    finest: dict[tuple[sp.Expr, sp.Expr], int] = {}
    for part, (times, monomial) in units.items():
        finest[part.args[0], monomial] = lcm(times.q, finest.get((part.args[0], monomial), 1))
    changes = {
        part: Power(part.args[0], monomial / parts) ** (parts // times.q)
        for part, (times, monomial) in units.items()
        if (parts := finest[part.args[0], monomial]) != times.q
    }
    return {part: image.xreplace(changes) for part, image in images.items()} if changes else images
