"""Solving w[n+1] = A w[n] + B, where A and B depend on the outcome of trial n."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import sympy as sp

from derive import limits
from derive.algebra.nodes import At
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, indicator, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Model

N = sp.Symbol("n")
ZERO, ONE = sp.S.Zero, sp.S.One


@dataclass(frozen=True)
class Outcome:
    values: Mapping[At, sp.Expr]  # of the draws on trial n that choose between operators
    flag: sp.Expr  # 1 if trial n has this outcome, and otherwise 0


def outcomes(update: sp.Expr, model: Model) -> list[Outcome]:
    """The joint values of the draws that are 0 or 1, or that the update tests."""
    tested = set().union(
        *(test.free_symbols for p in update.atoms(sp.Piecewise) for _, test in p.args)
    )
    choices = []
    for draw, law in model.trial.draws.items():
        node, values = At(draw.name, N), [value for value, _ in law.outcomes or []]
        if values == [0, 1] and update.has(draw):
            choices.append([(node, ZERO, 1 - node), (node, ONE, node)])
        elif values and draw in tested:
            choices.append([(node, value, indicator(sp.Eq(node, value))) for value in values])
        if sp.prod(map(len, choices)) > limits.OUTCOMES:
            raise NotApplicable(f"one step has more than {limits.OUTCOMES} joint outcomes")
    return [
        Outcome({node: value for node, value, _ in row}, sp.Mul(*(flag for *_, flag in row)))
        for row in product(*choices)
    ]


@dataclass(frozen=True, eq=False)
class Recurrence:
    """A is the product of base^exponent over `powers`; B is the sum of `inputs`."""

    powers: tuple[tuple[sp.Expr, sp.Expr], ...]
    inputs: tuple[sp.Expr, ...]
    centre: sp.Expr  # the recurrence is for w - centre
    space: Space

    def step(self, w: sp.Expr) -> sp.Expr:
        rate = sp.Mul(*(base**exponent for base, exponent in self.powers))
        return self.centre + rate * (w - self.centre) + sp.Add(*self.inputs)

    def solution(self, start: sp.Expr, taken: Sequence[sp.Basic]) -> sp.Expr:
        used = [*taken, *self.space.ranges, *self.inputs, *(base for base, _ in self.powers)]
        j = fresh(used)
        i, sums = fresh([*used, j]), []
        carried = self._rates(j + 1, i, self.space.including({j: Range(ONE, N - 1, integer=True)}))
        for term in self.inputs:
            sums.append(_total(substitute(term, {N: j}) * carried, j, ONE))
        first = (start - self.centre) * self._rates(ONE, j, self.space)
        later = self.centre + sp.Add(*sums)
        if not substitute(later, {N: 1}).has(sp.nan, sp.zoo):
            return later + first
        # A plain mean of the draws has no value before the first, and forgets the start.
        remembers = substitute(self.step(start), {N: 1}).has(start)
        return piecewise([(start, sp.Eq(N, 1)), (later + first if remembers else later, sp.true)])

    def _rates(self, low: sp.Expr, index: sp.Symbol, space: Space) -> sp.Expr:
        """The product of A over the trials low..n-1."""
        fixed, varying = ONE, ONE
        for base, exponent in self.powers:
            times = substitute(exponent, {N: index})
            if base.has(N):
                varying *= substitute(base, {N: index}) ** times
            else:
                fixed *= base ** _total(times, index, low)
        return fixed * _product(varying, index, low, space)


def _total(term: sp.Expr, index: sp.Symbol, low: sp.Expr) -> sp.Expr:
    constant, rest = term.as_independent(index, as_Add=False)
    if not term.has(index):
        return term * (N - low)
    return constant * Sum(rest, (index, low, N - 1))


def _product(term: sp.Expr, index: sp.Symbol, low: sp.Expr, space: Space) -> sp.Expr:
    """The product over low..n-1, in which (j + a + 1)/(j + a) and its like telescope."""
    above, below = (list(sp.Mul.make_args(part)) for part in term.as_numer_denom())
    closed = ONE
    inner = space.including({index: Range(low, integer=True)})
    for top, bottom in product(above[:], below[:]):
        slope = bottom.diff(index) if bottom.is_polynomial(index) else ZERO
        if top in above and bottom in below and slope != 0 and not slope.has(index):
            shift = sp.cancel((top - bottom) / slope)
            nonzero = all(sign(part, inner) in Sign.NONZERO for part in (top, bottom))
            if shift.is_Integer and abs(shift) < 5 and nonzero:
                least = bottom if shift > 0 else top
                for i in range(abs(shift)):
                    ends = [sp.expand(least.xreplace({index: end + i})) for end in (N, low)]
                    closed *= (ends[0] / ends[1]) ** sp.sign(shift)
                above.remove(top)
                below.remove(bottom)
    left = sp.Mul(*above) / sp.Mul(*below)
    return closed if left == 1 else closed * Product(left, (index, low, N - 1))


def recurrence(
    table: Sequence[Outcome], lines: Sequence[tuple[sp.Expr, sp.Expr]], space: Space
) -> Recurrence:
    """One recurrence from the slope and intercept of each outcome."""
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: ZERO)
    for outcome, (slope, _) in zip(table, lines):
        for factor in sp.Mul.make_args(slope):
            base, exponent = factor.as_base_exp()
            if base != 1:
                exponents[base] += exponent * outcome.flag
    centre = _centre(lines, space)
    flags: dict[sp.Expr, sp.Expr] = defaultdict(lambda: ZERO)
    for outcome, (slope, intercept) in zip(table, lines):
        flags[tidy(intercept - (1 - slope) * centre, space)] += outcome.flag
    inputs = tuple(value * _flag(flag, table, space) for value, flag in flags.items() if value != 0)
    powers = tuple((base, _flag(total, table, space)) for base, total in exponents.items())
    return Recurrence(powers, inputs, centre, space)


def _flag(total: sp.Expr, table: Sequence[Outcome], space: Space) -> sp.Expr:
    """A sum of flags, without the draws that make no difference to it."""
    for node in table[0].values:
        values = dict.fromkeys(outcome.values[node] for outcome in table)
        first, *others = (tidy(substitute(total, {node: value}), space) for value in values)
        total = first if all(other == first for other in others) else total
    return tidy(total, space)


def _centre(lines: Sequence[tuple[sp.Expr, sp.Expr]], space: Space) -> sp.Expr:
    """The constant fixed point that all the lines share, or else 0."""
    points = {tidy(b / (1 - a), space) if a != 1 else sp.zoo for a, b in lines if (a, b) != (1, 0)}
    point = points.pop() if len(points) == 1 else sp.zoo
    sound = not point.has(N, At, sp.zoo) and sign(point.as_numer_denom()[1], space) in Sign.NONZERO
    return point if sound else ZERO
