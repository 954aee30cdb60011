"""A model in which every outcome multiplies the distance to one fixed point by a rate."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.powers import neat, power, without_zero_powers
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import JUMPS, substitute
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.operator import Branch, average, branches, starts
from derive.model.relevance import relevant

U = sp.Dummy("u")  # the distance to the fixed point


@dataclass(frozen=True)
class Operator:
    """W f(u) = E(weight f(next u)): the sum over the rows of share(u) f(rate u)."""

    rows: tuple[tuple[sp.Expr, sp.Expr], ...]  # (share, rate), one for each rate
    laws: tuple[tuple[sp.Symbol, Distribution], ...]  # of the draws that a rate depends on

    def mass(self, u: sp.Expr) -> sp.Expr:
        """The mean weight."""
        return sp.Add(*(substitute(share, {U: u}) for share, _ in self.rows))

    def drift(self, u: sp.Expr) -> sp.Expr:
        """The mean share of u that one trial removes."""
        return sp.Add(*(substitute(s, {U: u}) * (1 - self.mean(a, sp.S.One)) for s, a in self.rows))

    def mean(self, rate: sp.Expr, k: sp.Expr) -> sp.Expr:
        return power_mean(rate, dict(self.laws), k)

    @property
    def only_rate(self) -> sp.Expr | None:
        return self.rows[0][1] if len(self.rows) == 1 and not self.laws else None

    def coefficients(self, k: sp.Expr, space: Space) -> list[sp.Expr]:
        """The c_i of W u^k = sum of c_i u^(k+i)."""
        found: list[sp.Expr] = [sp.S.Zero] * 2
        for share, rate in self.rows:
            polynomial = share.as_poly(U)
            if polynomial is None:
                raise NotApplicable("a chance or a weight is not a polynomial in the state")
            for (i,), c in polynomial.terms():
                found += [sp.S.Zero] * (i + 1 - len(found))
                found[i] += c * self.mean(rate, k)
        return [neat(c, space) for c in found]

    def diagonals(self, k: sp.Expr, space: Space) -> tuple[sp.Expr, sp.Expr]:
        """The d and e of W u^k = d u^k + e u^(k+1)."""
        d, e, *higher = self.coefficients(k, space)
        if any(c != 0 for c in higher):
            raise NotApplicable("a trial raises the degree of a moment by more than one")
        return d, e


@dataclass(frozen=True, eq=False)
class Chain:
    model: Model  # with one state, and only the draws that matter
    state: sp.Symbol
    point: sp.Expr  # the fixed point
    side: int  # the state is point + side * u
    moves: tuple[tuple[Branch, sp.Expr], ...]  # each outcome, with its rate
    first: tuple[Branch, ...]  # the table of first states

    def at(self, expr: sp.Basic, u: sp.Expr) -> sp.Basic:
        """A function of the state, at this distance."""
        return substitute(expr, {self.state: self.point + self.side * u})

    def distance(self, value: sp.Expr) -> sp.Expr:
        return self.side * (value - self.point)

    @property
    def start(self) -> sp.Expr | None:
        """The first distance, unless it is random."""
        row, *others = self.first
        return None if others or row.unlisted else self.distance(row.update[self.state])

    @property
    def extremes(self) -> list[sp.Expr]:
        """First distances between which all others lie."""
        values = []
        for row in self.first:
            law = row.unlisted.get(self.state)
            values += [law.range.low, law.range.high] if law else [row.update[self.state]]
        return [self.distance(value) for value in values]

    def first_moment(self, k: sp.Expr) -> sp.Expr:
        """The mean of u^k on the first trial."""
        return sp.Add(
            *(
                row.probability * power_mean(self.distance(row.update[self.state]), row.unlisted, k)
                for row in self.first
            )
        )

    def weights(self, weight: sp.Expr, space: Space) -> list[sp.Expr]:
        """The weight of each outcome, as a function of u."""
        # Its value at the fixed point would mislead.
        if any(jump.has(self.state) for jump in weight.atoms(*JUMPS)):
            raise NotApplicable(f"the statistic is not continuous in {self.state}")
        drawn = (substitute(weight, row.drawn) for row, _ in self.moves)
        return [without_zero_powers(self.at(value, U), space) for value in drawn]

    def operator(self, weight: sp.Expr, space: Space) -> Operator:
        shares: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        laws: dict[sp.Symbol, Distribution] = {}
        for (row, rate), value in zip(self.moves, self.weights(weight, space)):
            kept = {symbol: law for symbol, law in row.unlisted.items() if rate.has(symbol)}
            rest = {s: self.at(law, U) for s, law in row.unlisted.items() if s not in kept}
            share = average(value, [Branch(self.at(row.probability, U), {}, rest)])
            tied = [share, *rest.values()]
            if any(
                law.has(self.state, *rest)
                or laws.setdefault(symbol, law) != law
                or any(part.has(symbol) for part in tied)
                for symbol, law in kept.items()
            ):
                raise NotApplicable("a random rate is tied to the state or to the statistic")
            shares[rate] += share
        rows = ((tidy(share, space), rate) for rate, share in shares.items())
        return Operator(tuple(row for row in rows if row[0] != 0), tuple(laws.items()))

    def vanishes(self, weight: sp.Expr, space: Space, u: sp.Expr = sp.S.Zero) -> bool:
        """Whether the weight is 0 with certainty at this distance from the fixed point."""
        return all(
            neat(self.at(row.probability, u) * substitute(value, {U: u}), space) == 0
            for (row, _), value in zip(self.moves, self.weights(weight, space))
        )


def chain_of(model: Model, body: sp.Basic) -> Chain:
    """The part of the model on which the body depends, if it has the required form."""
    if model.continuous or model.opening:
        raise NotApplicable("it needs trials that are counted from the model's own start")
    small = _one_state(model, body)
    (state,) = small.states
    if any(part.has(model.time) for part in small.trial.expressions):
        raise NotApplicable("the operators depend on the trial")
    rows, space = branches(small.trial), model.space
    if not all(row.probability.is_polynomial(state) for row in rows):
        raise NotApplicable(f"a chance is not a polynomial in {state}")
    lines = [_line(row.update[state], state, space) for row in rows]
    moving = [tidy(shift / (1 - rate), space) for rate, shift in lines if rate != 1]
    point = moving[0] if moving else sp.S.Zero
    if point.has(*small.trial.draws) or any(
        tidy(shift - (1 - rate) * point, space) != 0 for rate, shift in lines
    ):
        raise NotApplicable("the operators have no common fixed point")
    first = starts(small)
    below = point == 1 or all(
        sign(row.update[state] - point, space) in Sign.NONPOSITIVE for row in first
    )
    moves = tuple((row, rate) for row, (rate, _) in zip(rows, lines))
    return Chain(small, state, point, -1 if below and point != 0 else 1, moves, tuple(first))


def _line(update: sp.Expr, state: sp.Symbol, space: Space) -> tuple[sp.Expr, sp.Expr]:
    line = update.as_poly(state)
    if line is None or line.degree() > 1:
        raise NotApplicable(f"an operator is not linear in {state}")
    return tidy(line.coeff_monomial(state), space), line.coeff_monomial(1)


def _one_state(model: Model, body: sp.Basic) -> Model:
    """Independent trials get a state that stays at 0."""
    small = relevant(model, (node.variable for node in body.atoms(At)))
    if len(small.states) > 1:
        raise NotApplicable("the statistic depends on more than one state variable")
    if small.states:
        return small
    idle = {sp.Dummy("u"): sp.S.Zero}
    return Model(model.space, idle, (Event(small.trial.draws, idle),))


def power_mean(
    value: sp.Expr, laws: Mapping[sp.Symbol, Distribution], exponent: sp.Expr
) -> sp.Expr:
    """E(value^exponent), for a symbolic exponent and a value that is affine in one draw."""
    drawn = [symbol for symbol in laws if value.has(symbol)]
    if not drawn or exponent == 0:
        return power(value, exponent)
    law, line = laws[drawn[0]], value.as_poly(drawn[0])
    if len(drawn) == 1 and line is not None and line.degree() == 1 and not law.has(*laws):
        slope, rest = line.all_coeffs()
        if law.name == "Uniform":
            low, high = (sp.expand(rest + slope * end) for end in law.parameters)
            rise = power(high, exponent + 1) - power(low, exponent + 1)
            return rise / ((exponent + 1) * (high - low))
        if law.name == "Beta" and 0 in (rest, sp.expand(rest + slope)):
            a, b = law.parameters
            near, scale = (a, slope) if rest == 0 else (b, rest)
            return power(scale, exponent) * sp.rf(near, exponent) / sp.rf(a + b, exponent)
    raise NotApplicable(f"the draw {drawn[0]} has no formula for a moment of symbolic order")
