"""Rational functions in FLINT, with denominators kept factored.

Whatever is not a sum, a product or an integer power becomes a generator of the field.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import mul

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx


def generators(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The parts of which the expression is a rational function."""
    seen, stack = set(), [expr]
    while stack:
        node = stack.pop()
        if node in seen or node.is_Rational:
            continue
        seen.add(node)
        if node.is_Add or node.is_Mul:
            stack.extend(node.args)
        elif node.is_Pow and node.exp.is_Integer:
            stack.append(node.base)
        else:
            yield node


def to_rational(number: fmpq) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))


class Field:
    """The rational functions of the generators of some expressions."""

    def __init__(self, expressions: Iterable[sp.Expr]) -> None:
        found = {part for expr in expressions for part in generators(sp.S(expr))}
        self.symbols: list[sp.Expr] = sorted(found, key=_by_name)
        self.position = {symbol: i for i, symbol in enumerate(self.symbols)}
        self.ring = fmpq_mpoly_ctx.get(("x", max(len(found), 1)), "lex")
        self.zero, self.one = self.constant(0), self.constant(1)
        self.factors: list[fmpq_mpoly] = []  # the irreducible denominators met so far
        self._factor_numbers: dict[str, int] = {}
        self._known = {s: Fraction(self, g, {}) for s, g in zip(self.symbols, self.ring.gens())}

    def constant(self, number: int | fmpq) -> Fraction:
        return Fraction(self, self.ring.constant(number), {})

    def polynomial(self, polynomial: fmpq_mpoly) -> Fraction:
        return Fraction(self, polynomial, {})

    def __call__(self, expr: sp.Expr) -> Fraction:
        """Convert from SymPy."""
        if (known := self._known.get(expr)) is not None:
            return known
        if expr.is_Rational:
            return self.constant(fmpq(expr.p, expr.q))
        if expr.is_Add:
            value = self.sum(map(self, expr.args))
        elif expr.is_Mul:
            value = reduce(mul, map(self, expr.args))
        elif expr.is_Pow and expr.exp.is_Integer:
            value = self(expr.base) ** int(expr.exp)
        else:
            raise KeyError(expr)
        self._known[expr] = value
        return value

    def sum(self, terms: Iterable[Fraction]) -> Fraction:
        """Add over the least common denominator."""
        nonzero = [term for term in terms if term]
        common: dict[int, int] = {}
        for term in nonzero:
            for factor, power in term.bottom.items():
                common[factor] = max(power, common.get(factor, 0))
        total = self.zero.top
        for term in nonzero:
            top = term.top
            if term.bottom != common:
                top = top * self.expand({f: k - term.bottom.get(f, 0) for f, k in common.items()})
            total = total + top
        return Fraction(self, total, common if total else {})

    def expand(self, powers: Mapping[int, int]) -> fmpq_mpoly:
        """Multiply out a factored denominator."""
        return reduce(mul, (self.factors[f] ** k for f, k in powers.items() if k), self.one.top)

    def number_of(self, factor: fmpq_mpoly) -> int:
        key = str(factor)
        if key not in self._factor_numbers:
            self._factor_numbers[key] = len(self.factors)
            self.factors.append(factor)
        return self._factor_numbers[key]

    def to_sympy(self, polynomial: fmpq_mpoly) -> sp.Expr:
        """The polynomial, expanded."""
        return sp.Add(
            *(
                sp.Mul(to_rational(c), *(s ** int(k) for s, k in zip(self.symbols, powers) if k))
                for powers, c in polynomial.terms()
            )
        )

    def coefficients(self, polynomial: fmpq_mpoly, position: int) -> list[fmpq_mpoly]:
        """The coefficients of one generator's powers, from the constant up."""
        generator, found = self.ring.gen(position), []
        while polynomial:
            polynomial, constant = divmod(polynomial, generator)
            found.append(constant)
        return found


def _by_name(part: sp.Expr) -> tuple[bool, object]:
    return (False, part.name) if part.is_Symbol else (True, part.sort_key())


class Fraction:
    """`top` over the product of the field's numbered factors in `bottom`. Not always reduced."""

    __slots__ = ("bottom", "field", "top")

    def __init__(self, field: Field, top: fmpq_mpoly, bottom: dict[int, int]) -> None:
        self.field, self.top, self.bottom = field, top, bottom

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __add__(self, other: Fraction) -> Fraction:
        return self.field.sum((self, other))

    def __neg__(self) -> Fraction:
        return Fraction(self.field, -self.top, self.bottom)

    def __sub__(self, other: Fraction) -> Fraction:
        return self + -other

    def __mul__(self, other: Fraction) -> Fraction:
        bottom = self.bottom or other.bottom
        if self.bottom and other.bottom:
            bottom = self.bottom | {f: k + self.bottom.get(f, 0) for f, k in other.bottom.items()}
        return Fraction(self.field, self.top * other.top, bottom)

    def __truediv__(self, other: Fraction) -> Fraction:
        return self * other.inverse()

    def __pow__(self, power: int) -> Fraction:
        if power < 0:
            return self.inverse() ** -power
        bottom = {f: k * power for f, k in self.bottom.items() if power}
        return Fraction(self.field, self.top**power, bottom)

    def inverse(self) -> Fraction:
        if not self:
            raise ZeroDivisionError("division by an expression that is identically zero")
        content, factors = self.top.factor()
        bottom = {self.field.number_of(factor): int(power) for factor, power in factors}
        return Fraction(self.field, self.field.expand(self.bottom) / content, bottom)

    def used(self) -> list[sp.Expr]:
        """The generators that it holds."""
        degrees = [
            part.degrees() for part in (self.top, *(self.field.factors[f] for f in self.bottom))
        ]
        return [s for i, s in enumerate(self.field.symbols) if any(d[i] > 0 for d in degrees)]

    def reduced(self) -> Fraction:
        """The same value in lowest terms."""
        top, bottom = self.top, {}
        for number, power in self.bottom.items():
            while power:
                quotient, remainder = divmod(top, self.field.factors[number])
                if remainder:
                    bottom[number] = power
                    break
                top, power = quotient, power - 1
        return Fraction(self.field, top, bottom)

    def at(self, position: int, value: Fraction) -> Fraction:
        """With one generator set to a value."""

        def put(polynomial: fmpq_mpoly) -> Fraction:
            total = self.field.zero
            for coefficient in reversed(self.field.coefficients(polynomial, position)):
                total = total * value + self.field.polynomial(coefficient)
            return total

        below = (put(self.field.factors[f]) ** -k for f, k in self.bottom.items())
        return reduce(mul, below, put(self.top))

    def factored(self) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
        """A constant and irreducible factors; those of the denominator have negative powers."""
        lowest = self.reduced()
        content, factors = lowest.top.factor()
        below = [(self.field.factors[f], -k) for f, k in lowest.bottom.items()]
        return content, [(factor, int(power)) for factor, power in factors] + below

    def to_sympy(self) -> sp.Expr:
        """Expanded over factored. `tidy.factored` gives the form for readers."""
        below = (self.field.to_sympy(self.field.factors[f]) ** -k for f, k in self.bottom.items())
        return sp.Mul(self.field.to_sympy(self.top), *below)
