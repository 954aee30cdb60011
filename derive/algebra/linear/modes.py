"""From a generating function to a sum of exponentials, as an author would write it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import factorial
from operator import mul

import sympy as sp

from derive.algebra.cases import by_cases, cases_of
from derive.algebra.exponentials import add_up, collected, square_root
from derive.algebra.field import Fraction
from derive.algebra.linear.chain import Stage
from derive.algebra.linear.poles import Pole, poles, principal_part
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tidy import factored, size
from derive.algebra.tree import indicator, piecewise
from derive.errors import NotApplicable


class NoRadicals(NotApplicable):
    """Roots that are complex, or of degree three or more. A matrix power says it better."""


@dataclass(frozen=True)
class _Mode:
    """One pole's term in one stage: binomial(k, order) root^(k - order), or its flow."""

    stage: Stage
    pole: Pole
    order: int  # for a quadratic, 0 is the difference quotient and 1 the mean


@dataclass
class ExponentialSum:
    cases: list[tuple[sp.Expr, sp.Basic]] = field(default_factory=list)
    edges: list[Fraction] = field(default_factory=list)  # the formula fails where one is 0


def exponential_sum(
    function: Fraction, stages: Sequence[Stage], continuous: bool, space: Space
) -> ExponentialSum:
    found = ExponentialSum()
    groups: dict[tuple[tuple[int, int], ...], list[tuple[tuple[_Mode, ...], Fraction]]] = {}
    for modes, weight in _terms(function, stages):
        # Terms with the same exponentials are written together.
        key = tuple(
            (m.pole.factor, m.order if m.pole.degree == 2 or _is_early(m, continuous) else 0)
            for m in modes
        )
        groups.setdefault(key, []).append((modes, weight))
    writer = _Writer(continuous, space, found.edges)
    terms = [term for group in groups.values() for term in writer.write(group)]
    total = add_up([term for term in terms if not term[1].has(sp.Piecewise)], space)
    if early := [term for term in terms if term[1].has(sp.Piecewise)]:
        total = by_cases(total + add_up(early, space), space, lambda value, _: value)
        total = piecewise(
            (v if t is sp.true else collected(v, space), t) for v, t in cases_of(total)
        )
    found.cases = cases_of(total)
    return found


def _terms(
    function: Fraction, stages: Sequence[Stage]
) -> Iterator[tuple[tuple[_Mode, ...], Fraction]]:
    if not stages:
        yield (), function
        return
    position = function.field.position[stages[0].variable]
    parts = []
    for pole in poles(function, position):
        if pole.degree * pole.order > 2 and pole.degree > 1:
            raise NoRadicals("its rates are the roots of an irreducible polynomial")
        parts.append((pole, principal_part(function, position, pole)))
    for pole, weights in parts:
        if pole.degree == 2:  # in terms of the two roots' difference quotient and their mean
            half = pole.monic[1] / function.field.constant(2)
            weights = [(weights[0] - weights[1] * half).reduced(), weights[1]]
        for order, weight in enumerate(weights):
            for modes, inner in _terms(weight, stages[1:]) if weight else ():
                yield (_Mode(stages[0], pole, order), *modes), inner


def _is_early(mode: _Mode, continuous: bool) -> bool:
    """A root of zero, whose term is 1 at one length and otherwise 0."""
    return not continuous and mode.pole.degree == 1 and not mode.pole.root


@dataclass(frozen=True)
class _Writer:
    continuous: bool
    space: Space
    edges: list[Fraction]

    def write(
        self, group: list[tuple[tuple[_Mode, ...], Fraction]]
    ) -> list[tuple[Fraction, sp.Expr]]:
        """The group as coefficients times exponentials."""
        field = group[0][1].field
        pieces = [reduce(mul, map(self._polynomial, modes), weight) for modes, weight in group]
        whole = field.sum(pieces).reduced()
        exponentials, absorbed = sp.S.One, field.one
        for mode in group[0][0]:
            shift = self._shift(mode, (whole * absorbed).reduced())
            absorbed = absorbed * mode.pole.root**shift if shift else absorbed
            exponentials *= self._exponential(mode, shift)
        whole, pieces = (whole * absorbed).reduced(), [(p * absorbed).reduced() for p in pieces]
        self.edges.extend(field.polynomial(field.factors[factor]) for factor in whole.bottom)
        # Powers of the time read better apart, as in n q + c, unless that adds a denominator.
        apart = exponentials == 1 and all(p.bottom.keys() <= whole.bottom.keys() for p in pieces)
        return [(piece, exponentials) for piece in (pieces if apart else [whole]) if piece]

    def _polynomial(self, mode: _Mode) -> Fraction:
        """What multiplies the plain exponential."""
        field = mode.pole.monic[0].field
        if not mode.order or mode.pole.degree == 2 or _is_early(mode, self.continuous):
            return field.one
        length, scale = field(mode.stage.length), field.constant(factorial(mode.order))
        if self.continuous:
            return length**mode.order / scale
        falling = reduce(mul, (length - field.constant(i) for i in range(mode.order)))
        return falling / (scale * mode.pole.root**mode.order)

    def _shift(self, mode: _Mode, weight: Fraction) -> int:
        """How far to lower the exponent, so that powers of the root leave the coefficient."""
        if self.continuous or mode.pole.degree == 2 or _is_early(mode, self.continuous):
            return 0
        root, shift = mode.pole.root, 0
        if root.top.is_constant():
            return 0
        while sum((lower := (weight * root).reduced()).bottom.values()) < sum(
            weight.bottom.values()
        ):
            weight, shift = lower, shift + 1
        if shift and sign(sp.S(mode.stage.length) - shift, self.space) not in Sign.NONNEGATIVE:
            self.edges.append(root)
        while weight and shift <= 0 and not root.bottom and not divmod(weight.top, root.top)[1]:
            weight, shift = (weight / root).reduced(), shift - 1
        return shift

    def _exponential(self, mode: _Mode, shift: int) -> sp.Expr:
        length = sp.S(mode.stage.length)
        if _is_early(mode, self.continuous):
            test = _at_length(length, mode.order)
            verdict = decide(test, self.space)
            return indicator(test) if verdict is None else sp.Integer(verdict)
        if mode.pole.degree == 1:
            return exponential(mode.pole.root, length - shift, self.continuous, self.space)
        c, b, _ = mode.pole.monic
        discriminant = b * b - c * c.field.constant(4)
        square = factored(discriminant, self.space)
        if sign(square, self.space) not in Sign.NONNEGATIVE:
            raise NoRadicals("its rates may be complex")
        self.edges.append(discriminant)
        gap, middle = square_root(discriminant, self.space), factored(-b, self.space)
        roots = [sp.Mul(sp.S.Half, middle + side * gap, evaluate=False) for side in (1, -1)]
        if gap.as_coeff_Mul()[0] % 2 == 0 == middle.as_content_primitive()[0] % 2 * bool(b):
            roots = [middle / 2 + side * gap / 2 for side in (1, -1)]
        high, low = (sp.exp(root * length) if self.continuous else root**length for root in roots)
        return sp.Mul(sp.S.Half, high + low, evaluate=False) if mode.order else (high - low) / gap


def exponential(root: Fraction, length: sp.Expr, continuous: bool, space: Space) -> sp.Expr:
    """exp(root length), or root^length with the root written as 1 - c/N where that is shorter."""
    if continuous:
        return sp.exp(factored(root, space, length))
    base = min(1 - factored(root.field.one - root, space), factored(root, space), key=size)
    if base.is_Pow and base.exp.is_Integer and base.exp > 0:
        return base.base ** (base.exp * length)
    return base**length


def _at_length(length: sp.Expr, value: int) -> sp.Basic:
    constant, rest = (length - value).as_coeff_Add()
    *others, last = sorted(sp.Add.make_args(rest), key=lambda term: (term.is_Symbol, str(term)))
    return sp.Eq(last, -constant - sp.Add(*others), evaluate=not rest.free_symbols)
