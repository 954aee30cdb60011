"""Proving signs and conditions on a space. "Unknown" is always a possible answer.

A polynomial on an interval is a mixture of its Bernstein coefficients, so it has their sign if
they share one. Variables are removed that way one at a time, the latest first.
"""

from enum import Flag
from functools import reduce
from itertools import product
from math import comb
from operator import or_
from typing import NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mpoly

from derive.algebra.field import Field, generators
from derive.algebra.nodes import Kummer, QBinomial, QPochhammer
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, substitute, unfold

_EFFORT = 4000  # polynomials examined before giving up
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


MEANING = {
    "==": Sign.ZERO,
    "!=": Sign.NONZERO,
    "<": Sign.NEGATIVE,
    "<=": Sign.NONPOSITIVE,
    ">": Sign.POSITIVE,
    ">=": Sign.NONNEGATIVE,
}


def decide(condition: sp.Basic, space: Space) -> bool | None:
    """True if the condition holds everywhere, False if nowhere, and otherwise None."""
    if condition is sp.true or condition is sp.false:
        return bool(condition)
    if condition in space.facts:
        return True
    if space.facts and sp.Not(condition) in space.facts:
        return False
    if isinstance(condition, sp.Not):
        inner = decide(condition.args[0], space)
        return None if inner is None else not inner
    if isinstance(condition, sp.And | sp.Or):
        decisive = isinstance(condition, sp.Or)
        parts = {decide(part, space) for part in condition.args}
        return decisive if decisive in parts else None if None in parts else not decisive
    if not isinstance(condition, sp.Rel) or not isinstance(condition.lhs, sp.Expr):
        return None
    found, wanted = sign(condition.lhs - condition.rhs, space), MEANING[condition.rel_op]
    return True if found in wanted else None if found & wanted else False


def holds(condition: sp.Basic, space: Space) -> bool:
    return decide(condition, space) is True


def sign(expr: sp.Expr, space: Space) -> Sign:
    """The signs that the expression may take where it is defined."""
    if expr.is_Rational or expr in (sp.oo, -sp.oo):
        return _of_number(expr)
    if expr not in space.memo:
        space.memo[expr] = Sign.ANY  # stops a fact from being used to prove itself
        space.memo[expr] = _sign(expr, space)
    return space.memo[expr]


def _sign(expr: sp.Expr, space: Space) -> Sign:
    if expr.has(sp.nan, sp.zoo):
        return Sign.ANY
    if expr.is_Add and (infinite := {sp.oo, -sp.oo}.intersection(expr.args)):
        finite = all(part.is_Symbol for part in generators(expr) if part not in infinite)
        return _of_number(infinite.pop()) if finite else Sign.ANY
    try:
        prover = _Prover(expr, space)
        content, factors = prover.field(expr).factored()
    except ZeroDivisionError:
        return Sign.ANY
    found = _of_number(content)
    for factor, power in factors:
        part = prover.with_facts(factor)
        part = _times(part, part, square=True) if power % 2 == 0 else part
        found = _times(found, (part & Sign.NONZERO or Sign.ANY) if power < 0 else part)
    for cased in (part for part in prover.field.symbols if part.is_Piecewise and expr.has(part)):
        if Sign.NONZERO in found:
            test = cased.args[0][1]
            sides = [(True, test), (False, sp.Not(test))]
            signs = (sign(substitute(expr, {test: v}), space.assuming(t)) for v, t in sides)
            return found & reduce(or_, signs) or found
    return found


def _of_number(number: fmpq | sp.Expr) -> Sign:
    return Sign.POSITIVE if number > 0 else Sign.NEGATIVE if number < 0 else Sign.ZERO


def _times(a: Sign, b: Sign, square: bool = False) -> Sign:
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


class _Prover:
    """The generators of one expression, with every bound that is known for each."""

    def __init__(self, expr: sp.Expr, space: Space) -> None:
        symbols, own = space.needed(expr.free_symbols), set(generators(expr))
        facts = [
            (fact.lhs - fact.rhs, MEANING[fact.rel_op])
            for fact in space.facts
            if isinstance(fact, sp.Rel) and not fact.has(sp.oo, -sp.oo)
            if fact.free_symbols <= set(symbols)
            # Bounding a sum consults the facts, so a fact's own sum must not be bounded in turn.
            if all(
                g in own or not g.has(*FOLDS, sp.Piecewise) for g in generators(fact.lhs - fact.rhs)
            )
        ]
        ranges = {symbol: space.ranges.get(symbol, Range()) for symbol in symbols}
        ranges |= {
            part: _range_of(part, space)
            for whole in [expr, *(difference for difference, _ in facts)]
            for part in sorted(generators(whole), key=sp.default_sort_key)
            if not part.is_Symbol
        }
        ends = [end for r in ranges.values() for end in (r.low, r.high) if not end.is_infinite]
        self.field = Field([expr, *ranges, *ends])
        self.order = [self.field.position[part] for part in reversed(ranges)]
        self.lows: dict[int, list[_End]] = {position: [] for position in self.order}
        self.highs: dict[int, list[_End]] = {position: [] for position in self.order}
        self.facts: list[tuple[fmpq_mpoly, Sign]] = []
        self.effort = _EFFORT
        for part, known in ranges.items():
            for bound in known.bounds(part):
                self._learn(bound.lhs - bound.rhs, MEANING[bound.rel_op], space)
        for difference, known_sign in facts:
            self._learn(difference, known_sign, space, fact=True)

    def _learn(self, difference: sp.Expr, known: Sign, space: Space, fact: bool = False) -> None:
        fraction = self.field(difference)
        if fraction.bottom:
            return
        polynomial = fraction.top
        if known in (Sign.POSITIVE, Sign.NEGATIVE) and space.is_integer(difference):
            polynomial, known = (
                polynomial - (1 if known is Sign.POSITIVE else -1),
                known | Sign.ZERO,
            )
        if fact:
            self.facts.append((polynomial, known))
        self._bound(polynomial, known, 2 * fact)

    def _bound(self, polynomial: fmpq_mpoly, known: Sign, depth: int) -> None:
        """Read a sign as a bound on the latest variable, if it is linear there."""
        position = self._latest(polynomial)
        if position is None:
            return
        constant, *rest = self.field.coefficients(polynomial, position)
        if len(rest) == 1 and rest[0].is_constant():
            slope = rest[0].leading_coefficient()
            end = _End(-constant / slope, Sign.ZERO not in known)
            side = _times(known, _of_number(slope))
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
            if len(found) > 1 and fact:
                quotient, remainder = divmod(polynomial, fact)
                if quotient:
                    terms = [_times(self.of(quotient), known), self.of(remainder)]
                    found = (
                        found & (_of_mixture(terms, True, True) if remainder else terms[0]) or found
                    )
        return found

    def of(self, polynomial: fmpq_mpoly, bisections: int = _BISECTIONS) -> Sign:
        if polynomial.is_constant():
            return _of_number(polynomial.leading_coefficient()) if polynomial else Sign.ZERO
        self.effort -= 1
        position = self._latest(polynomial)
        if position is None or self.effort < 0:
            return Sign.ANY
        coefficients, found = self.field.coefficients(polynomial, position), Sign.ANY
        lows, highs = self.lows[position], self.highs[position]
        pairs: list[tuple[_End | None, _End | None]] = list(product(lows, highs))
        if not pairs or not all(end.value.is_constant() for end in lows + highs):
            pairs += [*((low, None) for low in lows), *((None, high) for high in highs)]
        for low, high in pairs or [(None, None)]:
            found = found & self._between(coefficients, low, high, bisections) or found
            if len(found) == 1:
                return found
        if found is Sign.ANY:
            content, factors = polynomial.factor()
            if len(factors) > 1 or factors[0][1] > 1:
                found = _of_number(content)
                for factor, power in factors:
                    part = self.of(factor, bisections)
                    found = _times(found, part if power % 2 else _times(part, part, square=True))
        return self._as_quadratic(polynomial) if found is Sign.ANY else found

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


def _around(centre: int, side: Sign, floor: Sign = Sign.ANY) -> Range:
    """The range of a quantity, from the signs of it minus the centre and of itself."""
    low, low_open = -sp.oo, False
    if side in Sign.NONNEGATIVE:
        low, low_open = sp.Integer(centre), Sign.ZERO not in side
    elif floor in Sign.NONNEGATIVE:
        low, low_open = sp.S.Zero, Sign.ZERO not in floor
    high = sp.Integer(centre) if side in Sign.NONPOSITIVE else sp.oo
    return Range(low, high, low_open, Sign.ZERO not in side)


def _range_of(part: sp.Expr, space: Space) -> Range:
    """Bounds on a generator that is not a symbol."""

    def of(expr: sp.Expr) -> Sign:
        return sign(expr, space)

    def nonnegative(*exprs: sp.Expr) -> bool:
        return all(of(expr) in Sign.NONNEGATIVE for expr in exprs)

    if part.is_number and not isinstance(part, FOLDS) and (rough := part.evalf(30)).is_Float:
        middle = sp.Rational(rough)
        if rough._prec > 90 and middle:
            return Range(middle - abs(middle) / 10**20, middle + abs(middle) / 10**20)
    if isinstance(part, sp.exp):
        return _around(1, of(part.exp), Sign.POSITIVE)
    if part.is_Pow:
        root = part.exp.is_Rational  # a real root exists only where its base is not negative
        if root or nonnegative(part.base):
            floor = Sign.POSITIVE if of(part.base) in Sign.NONZERO else Sign.NONNEGATIVE
            return _around(1, _times(of(part.base - 1), of(part.exp)), floor)
        if nonnegative(1 - part.base**2, part.exp):
            strict = of(1 - part.base**2) is Sign.POSITIVE and of(part.exp) is Sign.POSITIVE
            return Range(sp.S.NegativeOne, sp.S.One, strict, strict)
    elif isinstance(part, sp.log):
        return _around(0, of(part.args[0] - 1))
    elif isinstance(part, sp.Abs):
        return _around(0, _times(of(part.args[0]), of(part.args[0]), square=True))
    elif isinstance(part, sp.factorial) and space.is_integer(part.args[0]):
        return Range(sp.S.One)
    elif isinstance(part, sp.binomial | QBinomial) and space.is_integer(part.args[0]):
        n, k, *q = part.args
        if nonnegative(n, *q) and space.is_integer(k):
            return Range(sp.S.One if nonnegative(k, n - k) else sp.S.Zero)
    elif isinstance(part, sp.RisingFactorial | sp.gamma | Kummer) and nonnegative(*part.args):
        return Range(sp.S.Zero, low_open=of(part.args[0]) is Sign.POSITIVE)
    elif isinstance(part, QPochhammer):
        a, q, _ = part.args
        if nonnegative(a, q, 1 - a, 1 - q):
            return Range(sp.S.Zero, sp.S.One, low_open=of((1 - a) * (1 - q)) is Sign.POSITIVE)
    elif isinstance(part, sp.floor) and nonnegative(part.args[0]):
        return Range(sp.S.Zero)
    elif isinstance(part, sp.Min | sp.Max):
        return _around(0, reduce(or_, map(of, part.args)))
    elif isinstance(part, sp.Piecewise):
        signs = [sign(value, space.assuming(test)) for value, test in part.args]
        return _around(0, reduce(or_, signs))
    elif isinstance(part, sp.Sum | sp.Product):
        body, index, low, high = unfold(part)
        hidden = sp.Dummy(index.name)  # the index may shadow a symbol that the facts mention
        inner = space.including({hidden: Range(low, high, integer=True)})
        term = sign(body.xreplace({index: hidden}), inner)
        if isinstance(part, sp.Sum):
            return _around(0, term if nonnegative(high - low) else term | Sign.ZERO)
        if term in Sign.NONNEGATIVE:
            return Range(sp.S.Zero, low_open=term is Sign.POSITIVE and not high.is_infinite)
    return space.families.get(getattr(part, "name", ""), Range())
