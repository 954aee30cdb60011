"""The proof that guessed weights are a ladder's one stationary law, and its limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from derive.algebra.cases import by_cases, cases_of
from derive.algebra.obligation import Obligation
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import starts
from derive.model.reach import within
from derive.solve.ladders.ladder import Ladder


@dataclass(frozen=True)
class Signed:
    """In every case of an expression, its sign is among those allowed."""

    statement: str
    expr: sp.Expr
    allowed: Sign
    space: Space

    def check(self) -> bool:
        def leaf(value: sp.Expr, space: Space) -> sp.Expr:
            if value.has(sp.nan, sp.zoo):
                return sp.S.Zero
            zero = self.allowed is Sign.ZERO and is_zero(value, space)
            return sp.Integer(zero or sign(value, space) in self.allowed)

        verdicts = by_cases(self.expr, self.space, leaf)
        return all(verdict == 1 for verdict, _ in cases_of(verdicts))


@dataclass(frozen=True)
class Weights:
    """State (x, k) has the weight shares[x] * h(k), where h(k + 1) = ratio * h(k)."""

    ladder: Ladder
    ratio: sp.Expr
    shares: Sequence[sp.Expr]

    def on(self, space: Space, above: int = 0, below: int = 0) -> Space:
        """With the level in its range, less so many levels at each end."""
        ladder = self.ladder
        known = Range(ladder.low + above, ladder.high - below, integer=True)
        room = sp.Ge(known.high, known.low, evaluate=False) if known.high is not sp.oo else sp.true
        return space.including({ladder.level: known}).assuming(room)

    def at(self, expr: sp.Expr, level: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.ladder.level: level})


def is_stationary(weights: Weights, space: Space) -> Iterator[Obligation]:
    ladder, k = weights.ladder, weights.ladder.level
    yield Signed(
        "each level's weight is positive", weights.ratio, Sign.POSITIVE, weights.on(space, 0, 1)
    )
    divisors = [(weights.ratio, 1), *((share, 0) for share in weights.shares)]
    for expr, below in divisors:
        divisor = sp.denom(expr)
        yield Signed("the weights are finite", divisor, Sign.NONZERO, weights.on(space, 0, below))
    yield Signed("the phases share out their level", sum(weights.shares) - 1, Sign.ZERO, space)
    for share in weights.shares:
        yield Signed("no weight is negative", share, Sign.NONNEGATIVE, weights.on(space))
    bounded = ladder.high is not sp.oo
    exits = [(ladder.low, -1), (ladder.high, 1)] if bounded else [(ladder.low, -1)]
    for x, share in enumerate(weights.shares):
        for end, step in exits:
            leak = weights.at(share * ladder.rate(x, step), end)
            yield Signed("no weight leaves the range of levels", leak, Sign.ZERO, space)
    tall = space.assuming(sp.Gt(ladder.high, ladder.low))
    places = [(k, (-1, 0, 1), weights.on(space, 1, 1)), (ladder.low, (-1, 0), tall)]
    if bounded:
        places.append((ladder.high, (0, 1), tall))
        if not holds(sp.Gt(ladder.high, ladder.low), space):
            places.append((ladder.low, (0,), space.assuming(sp.Le(ladder.high, ladder.low))))
    for level, steps, inner in places:
        for x in range(len(ladder.phases)):
            net = weights.at(net_flow(weights, x, steps), level)
            yield Signed("the weights satisfy the balance equations", net, Sign.ZERO, inner)


def net_flow(weights: Weights, phase: int, steps: Sequence[int]) -> sp.Expr:
    """What enters a state by these steps, less all that leaves it, over its level's weight."""
    k, terms = weights.ladder.level, []
    relative = {-1: weights.ratio, 0: sp.S.One, 1: 1 / weights.at(weights.ratio, k - 1)}
    for move in weights.ladder.moves:
        flow = weights.shares[move.source] * move.rate
        if move.target == phase and move.step in steps:
            terms.append(weights.at(flow, k - move.step) * relative[move.step])
        if move.source == phase:
            terms.append(-flow)
    return sp.Add(*terms)


@dataclass(frozen=True)
class Connected:
    """From every state of positive weight the level can fall, and the lowest level is one class."""

    weights: Weights
    space: Space
    statement = "the states of positive weight all communicate, so there is no other such law"

    def check(self) -> bool:
        weights, ladder = self.weights, self.weights.ladder
        phases, upper = range(len(ladder.phases)), weights.on(self.space, 1)

        def positive(rate: sp.Expr, space: Space) -> bool:
            return Signed("", rate, Sign.POSITIVE, space).check()

        def beside(phase: int, level: sp.Expr, space: Space) -> list[int]:
            found = [phase]
            for source in found:
                found += [
                    move.target
                    for move in ladder.moves
                    if (move.source, move.step) == (source, 0) and move.target not in found
                    if positive(weights.at(move.rate, level), space)
                ]
            return found

        falling = {x for x in phases if positive(ladder.rate(x, -1), upper)}
        if not all(falling.intersection(beside(x, ladder.level, upper)) for x in phases):
            return False
        lowest = [x for x in phases if weights.at(weights.shares[x], ladder.low) != 0]
        return bool(set(phases).intersection(*(beside(x, ladder.low, self.space) for x in lowest)))


def can_rest(weights: Weights, space: Space) -> bool:
    """For trials: whether some state of positive weight can stay, so the chain is aperiodic."""
    ladder = weights.ladder
    for x, share in enumerate(weights.shares):
        stays = share * (1 - sp.Add(*(ladder.rate(x, step) for step in (-1, 0, 1))))
        ends = [end for end in (ladder.low, ladder.high) if end is not sp.oo]
        if any(Signed("", weights.at(stays, end), Sign.POSITIVE, space).check() for end in ends):
            return True
    return False


def starts_inside(weights: Weights, model: Model) -> Iterator[Obligation]:
    """The chain begins in a state of positive weight, so it never leaves those states."""
    ladder, statement = weights.ladder, "the first state has a positive weight"
    for row in starts(model):
        space, level = within(model.space, sp.S.One, row), row.update[ladder.level]
        phase = sp.Tuple(*(row.update[variable] for variable in ladder.variables))
        # A parameter that sets the first phase is taken value by value.
        cases: list[dict[sp.Symbol, sp.Expr]] = [{}]
        for symbol in sorted(phase.free_symbols, key=str):
            known = space.ranges[symbol]
            values = range(known.low, known.high + 1)
            cases = [{**case, symbol: sp.Integer(v)} for case in cases for v in values]
        for case in cases:
            inner, first = space.fixing(case), substitute(level, case)
            share = weights.shares[ladder.phases.index(tuple(substitute(phase, case)))]
            yield Signed(
                statement, substitute(weights.at(share, first), case), Sign.POSITIVE, inner
            )
            if not inner.is_integer(first):
                raise NotApplicable(f"the first value of {ladder.level} may not be whole")
            margins = [first - ladder.low]
            if ladder.high is not sp.oo:
                margins.append(ladder.high - first)
            for margin in margins:
                yield Signed(statement, substitute(margin, case), Sign.NONNEGATIVE, inner)
