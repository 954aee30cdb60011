"""The sign of a polynomial on a region.

A polynomial on an interval is a mixture of its Bernstein coefficients, so it has their sign if
they share one. Variables are removed that way one at a time, the latest first.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from enum import Flag
from functools import cache, reduce
from itertools import product, tee
from math import comb
from operator import or_
from random import Random
from typing import NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from derive.algebra.field import Field

_EFFORT = 1500  # polynomials examined before giving up
_WARM_UP = 10  # polynomials examined before sample points are worth their cost
_SAMPLES = 24
_BISECTIONS = 2


class Sign(Flag):
    """The signs that a quantity may have. `sign(e, s) in Sign.NONNEGATIVE` proves e >= 0."""

    NEGATIVE = 1
    ZERO = 2
    POSITIVE = 4
    NONPOSITIVE = 3
    NONZERO = 5
    NONNEGATIVE = 6
    ANY = 7


def of_number(number: fmpq | sp.Expr) -> Sign:
    return Sign.POSITIVE if number > 0 else Sign.NEGATIVE if number < 0 else Sign.ZERO


@cache
def times(a: Sign, b: Sign, square: bool = False) -> Sign:
    found = Sign.ZERO if Sign.ZERO in a | b else Sign(0)
    if a & b & Sign.NONZERO:
        found |= Sign.POSITIVE
    opposite = (Sign.POSITIVE in a and Sign.NEGATIVE in b) or (
        Sign.NEGATIVE in a and Sign.POSITIVE in b
    )
    return found | Sign.NEGATIVE if opposite and not square else found


class _End(NamedTuple):
    value: fmpq_mpoly
    open: bool

    def at(self, point: list[fmpq]) -> fmpq:
        plain = self.value.is_constant()  # and then far quicker to read than to evaluate
        return self.value.leading_coefficient() if plain else self.value(*point)


class Region:
    """Some variables, with every bound that is known for each."""

    def __init__(self, field: Field, variables: Sequence[sp.Expr]) -> None:
        """Each variable's bounds may use those before it."""
        self.field = field
        self.order = [field.position[variable] for variable in reversed(variables)]
        self.lows: dict[int, list[_End]] = {position: [] for position in self.order}
        self.highs: dict[int, list[_End]] = {position: [] for position in self.order}
        self.facts: list[tuple[fmpq_mpoly, Sign]] = []
        self.effort = _EFFORT
        self._forget()

    def _forget(self) -> None:
        self.known: dict[tuple[str, int], Sign] = {}
        (self._drawn,) = tee(self._points(), 1)  # each copy starts again, and draws no point twice

    def learn(self, polynomial: fmpq_mpoly, known: Sign, joint: bool) -> None:
        """Take a sign for granted: a variable's own bound, or a joint fact."""
        if joint:
            self.facts.append((polynomial, known))
        self._bound(polynomial, known, 2 * joint)
        self._forget()

    def _bound(self, polynomial: fmpq_mpoly, known: Sign, depth: int) -> None:
        """Read a sign as a bound on the latest variable, if it is linear there."""
        position = self._latest(polynomial)
        if position is None:
            return
        constant, *rest = self.field.coefficients(polynomial, position)
        if len(rest) == 1 and rest[0].is_constant():
            slope = rest[0].leading_coefficient()
            end = _End(-constant / slope, Sign.ZERO not in known)
            side = times(known, of_number(slope))
            for ends in (
                (self.lows[position], self.highs[position]) if known is Sign.NONZERO else ()
            ):
                ends[:] = [end if old.value == end.value else old for old in ends]
            if side in Sign.NONNEGATIVE:
                self.lows[position].insert(0, end)
            if side in Sign.NONPOSITIVE:
                self.highs[position].insert(0, end)
            # That there is room between the bounds says something of the earlier variables.
            for low, high in product(self.lows[position], self.highs[position]) if depth else ():
                if low is end or high is end:
                    room = Sign.POSITIVE if low.open or high.open else Sign.NONNEGATIVE
                    self._bound(high.value - low.value, room, depth - 1)

    def _latest(self, polynomial: fmpq_mpoly) -> int | None:
        degrees = polynomial.degrees()
        return next((position for position in self.order if degrees[position] > 0), None)

    def with_facts(self, polynomial: fmpq_mpoly) -> Sign:
        """The sign from the bounds, narrowed by writing polynomial = q * fact + r."""
        self.effort = _EFFORT
        found = self.of(polynomial)
        for fact, known in self.facts:
            if len(found) > 1 and fact and found not in self._seen(polynomial):
                quotient, remainder = divmod(polynomial, fact)
                if quotient:
                    terms = [times(self.of(quotient), known), self.of(remainder)]
                    found = (
                        found & (_of_mixture(terms, True, True) if remainder else terms[0]) or found
                    )
        return found

    def of(self, polynomial: fmpq_mpoly, bisections: int = _BISECTIONS) -> Sign:
        if polynomial.is_constant():
            return of_number(polynomial.leading_coefficient()) if polynomial else Sign.ZERO
        key = str(polynomial), bisections
        if key not in self.known:
            self.known[key] = self._of(polynomial, bisections)
        return self.known[key]

    def _of(self, polynomial: fmpq_mpoly, bisections: int) -> Sign:
        self.effort -= 1
        position = self._latest(polynomial)
        if position is None or self.effort < 0:
            return Sign.ANY
        seen = self._seen(polynomial) if self.effort < _EFFORT - _WARM_UP else Sign(0)
        if Sign.NONZERO in seen:
            return Sign.ANY
        coefficients, found = self.field.coefficients(polynomial, position), Sign.ANY
        lows, highs = self.lows[position], self.highs[position]
        pairs: list[tuple[_End | None, _End | None]] = list(product(lows, highs))
        if not pairs or not all(end.value.is_constant() for end in lows + highs):
            pairs += [*((low, None) for low in lows), *((None, high) for high in highs)]
        for low, high in pairs or [(None, None)]:
            found = found & self._between(coefficients, low, high, bisections) or found
            if len(found) == 1 or found in seen:
                return found
        if found is Sign.ANY:
            content, factors = polynomial.factor()
            if len(factors) > 1 or factors[0][1] > 1:
                found = of_number(content)
                for factor, power in factors:
                    part = self.of(factor, bisections)
                    found = times(found, part if power % 2 else times(part, part, square=True))
        return self._as_quadratic(polynomial) if found is Sign.ANY else found

    def _seen(self, polynomial: fmpq_mpoly) -> Sign:
        """The signs at some points. No proof can rule those out, so none is attempted."""
        found = Sign(0)
        for point in copy(self._drawn):
            if Sign.NONZERO in (found := found | of_number(polynomial(*point))):
                return Sign.ANY
        return found

    def _points(self) -> Iterator[list[fmpq]]:
        random = Random(0)
        for _ in range(_SAMPLES):
            point = [fmpq(0)] * self.field.ring.nvars()
            for position in reversed(self.order):
                low = max(((e.at(point), e.open) for e in self.lows[position]), default=None)
                high = min(((e.at(point), not e.open) for e in self.highs[position]), default=None)
                first = low[0] if low else high[0] - 4 if high else fmpq(-2)
                last = high[0] if high else first + 4
                steps = [0] * (not (low and low[1])) + [1, 4, 7] + [8] * (not high or high[1])
                point[position] = first + (last - first) * random.choice(steps) / 8
                if last < first or (last == first and len(steps) < 5):
                    break
            else:
                if all(of_number(fact(*point)) in known for fact, known in self.facts):
                    yield point

    def _as_quadratic(self, polynomial: fmpq_mpoly) -> Sign:
        """a x^2 + b x + c keeps the sign of a and c if it has no two real roots."""
        for position, degree in enumerate(polynomial.degrees()):
            if degree == 2:
                c, b, a = self.field.coefficients(polynomial, position)
                room = self.of(4 * a * c - b * b, 0)
                ends = self.of(a, 0) | self.of(c, 0) if room in Sign.NONNEGATIVE else Sign.ANY
                if Sign.NONZERO not in ends:
                    return ends & Sign.NONZERO if room is Sign.POSITIVE else ends | Sign.ZERO
        return Sign.ANY

    def _between(
        self, coefficients: list[fmpq_mpoly], low: _End | None, high: _End | None, bisections: int
    ) -> Sign:
        zero = self.field.zero.top
        if low is None and high is None:
            middle = _End(zero, False)
            return self._between(coefficients, middle, None, bisections) | self._between(
                coefficients, None, middle, bisections
            )
        near, far = (low, high) if low else (high, None)
        assert near is not None
        step = far.value - near.value if far else zero + (1 if low else -1)
        terms = [c * step**k for k, c in enumerate(_shifted(coefficients, near.value))]
        if far:
            top = len(terms) - 1
            terms = [
                sum((terms[k] * comb(top - k, i - k) for k in range(i + 1)), zero)
                for i in range(top + 1)
            ]
        # The ends are values of the polynomial: where they disagree, no bisection can help.
        first, last = self.of(terms[0], bisections), self.of(terms[-1], bisections)
        if Sign.NONZERO in first | last:
            return Sign.ANY
        signs = [first, *(self.of(term, bisections) for term in terms[1:-1]), last]
        found = _of_mixture(signs, near.open, far is None or far.open)
        if found is Sign.ANY and far and bisections:
            middle = _End((near.value + far.value) / 2, False)
            found = self._between(coefficients, near, middle, bisections - 1)
            if found is not Sign.ANY:
                found |= self._between(coefficients, middle, far, bisections - 1)
        return found


def _shifted(coefficients: list[fmpq_mpoly], origin: fmpq_mpoly) -> list[fmpq_mpoly]:
    """The Taylor coefficients at the origin."""
    moved = list(coefficients)
    for i in range(len(moved) - 1 if origin else 0):
        for k in range(len(moved) - 2, i - 1, -1):
            moved[k] = moved[k] + moved[k + 1] * origin
    return moved


def _of_mixture(signs: list[Sign], first_open: bool, last_open: bool) -> Sign:
    """The sign of a sum with positive weights; at a closed end, only that end's term counts."""
    found = reduce(or_, signs)
    if Sign.NONZERO in found:
        return Sign.ANY
    strict = [Sign.ZERO not in part for part in signs]
    never_zero = any(strict) and (first_open or strict[0]) and (last_open or strict[-1])
    return found & Sign.NONZERO if never_zero else found
