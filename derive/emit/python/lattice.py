"""A safe route from the model itself, for two operators that shrink one state towards one point.

After s events of one kind and t of the other the state is known, so probability can be pushed
over the lattice of (s, t), and nothing cancels. Where the question allows it, the formula takes
over as soon as it is well conditioned at the states that have been reached.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import sympy as sp

from derive.emit.python import estimate, loops
from derive.emit.python.estimate import Estimate
from derive.emit.python.program import RING, Loop, Value
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

# `SHRUNK` is what is left of the first distance to the fixed point, after `TRIALS` trials.
LOGARITHM, TRIALS = sp.Symbol("_logarithm"), sp.Symbol("_trials")
SHRUNK = sp.exp(LOGARITHM)
_FIRST_LOOK = 32  # trials
_HASTY = 300_000, 20_000  # cells worth visiting before panels: for one trial, and for a total
_NARROW = 12_000, 2  # the most trials, and the most cells on each, that mpmath is given


@dataclass(frozen=True)
class Walk:
    """Each cell holds some means over the paths that reach it. The first is their probability."""

    rates: tuple[sp.Expr, sp.Expr]  # of the events that t and s count
    distance: sp.Expr  # from the first state to the fixed point
    starts: tuple[sp.Expr, ...]
    # For each kind of event, the matrix that takes a cell's means to those of the next cell.
    steps: tuple[tuple[tuple[sp.Expr, ...], ...], ...]
    weights: tuple[sp.Expr, ...]  # of the means, in the answer
    trials: sp.Expr  # after which the weights hold; perhaps infinite
    reward: sp.Expr = sp.S.Zero  # is earned on every trial
    # The rest of the answer from a cell on, and the arguments at which that formula is taken.
    formula: sp.Expr | None = None
    restart: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()


def mean(lower: Lowering, walk: Walk, narrow: bool = False) -> Estimate:
    """A `narrow` walk is for mpmath. It drops nothing, and gives up if it reaches many cells."""
    program, last = lower.program, lower(walk.trials).value
    powers = [_Powers.of(lower, rate) for rate in walk.rates]
    tables = [program.do("table", program.lifted(lower(start).value)) for start in walk.starts]
    # A reward such as p^k can make the answer depend on rare paths.
    common = walk.trials is sp.oo and not any(map(is_power, walk.reward.atoms(sp.Pow)))
    negligible = 0.0 if narrow else 1e-30 if common else 1e-320
    close = program.unit if narrow else 1e-14
    with program.loop() as loop:
        trials, look = loop.carry(0.0, 0.0), loop.carry(_FIRST_LOOK)
        cells = _Cells(
            lower, walk, powers, tables, trials, loop.carry(0.0, 0.0), loop.carry(0.0, 0.0)
        )
        previous, looking = loop.carry(math.inf), (trials >= look) | (trials >= last)
        earned = loops.carried(loop, 0.0, 0.0)
        value, error, distance = program.branch(
            [(looking, partial(cells.answer, earned)), (None, lambda: [previous, math.nan, 1.0])]
        )
        # Roundings add up like a random walk, and each trial may have dropped a cell.
        error += 4 * program.do("sqrt", trials) * abs(value) + negligible * 1e16 * trials * trials
        if walk.formula is not None:
            done = error <= 4000 * abs(value) + program.tiny * 5e6
            # The formula will get no better, unless the last trial is still within reach.
            done |= looking & (distance <= 1e-14) & (last > 10_000)
        else:
            done = (distance <= close) & (abs(value - previous) <= 10 * close * abs(value))
            done &= looking & (last >= math.inf)
        error = program.do("select", done | (trials >= last), error, math.nan)
        visited = loop.carry(0.0)
        loop.updates[visited] = visited + (cells.high - cells.low + 1)
        tired = trials > program.name("_MOST_TERMS")
        if narrow:
            tired = (trials > _NARROW[0]) | (cells.high - cells.low >= _NARROW[1])
            tired |= (last > _NARROW[0]) & (last < math.inf)
        elif lower.haste:
            tired |= visited > program.name("_PATIENCE") * _HASTY[walk.trials is sp.oo]
        # In mpmath, a value with no error would mean that a series does not converge.
        found = program.do("select", done | (trials >= last), value, math.nan) if narrow else value
        loop.leave(done | (trials >= last) | tired | (cells.high - cells.low > RING - 4))
        growth = 1.125 if walk.formula is None else 2
        loop.updates |= {trials: trials + 1, previous: value}
        loop.updates[look] = program.do("select", trials >= look, growth * look, look)
        loops.update(loop, earned, *cells.advance(loop, earned, negligible))
    return estimate.unstable(loop.result(found), loop.result(error))


@dataclass(frozen=True)
class _Powers:
    """Tables of rate^k and 1 - rate^k, so that a cell needs no exponential of its own."""

    logarithm: Estimate
    left: Value
    gone: Value

    @classmethod
    def of(cls, lower: Lowering, rate: sp.Expr) -> _Powers:
        tables = (lower.program.do("table", lower.program.lifted(x)) for x in (1, 0))
        return cls(lower.logarithm(rate), *tables)

    def extend(self, k: Value) -> None:
        do, exponent = k.program.do, k * self.logarithm.value
        do("append", self.left, k, do("exp", exponent))
        do("append", self.gone, k, -do("expm1", exponent))

    def at(self, k: Value) -> list[Value]:
        return [k.program.do("load", table, k) for table in (self.left, self.gone)]

    def forget(self, k: Value) -> None:
        for table in (self.left, self.gone):
            k.program.do("store", table, k, k.program.lifted(0))


@dataclass(frozen=True)
class _Cells:
    """The cells with s from `low` to `high`, after some trials. All points share that window."""

    lower: Lowering
    walk: Walk
    powers: list[_Powers]
    tables: list[Value]
    trials: Value
    low: Value
    high: Value

    def visit(self, loop: Loop) -> tuple[Lowering, Value, list[Value]]:
        """Inside a loop over the cells: the lowering, s, and the cell's means."""
        inner, s = self.lower.inside(), loop.carry(self.low, 0.0)
        loop.updates[s] = s + 1
        t = self.trials - s
        t.low = 0.0
        pairs = list(zip((t, s), self.powers))
        logarithm = estimate.add([Estimate(k, whole=True) * x.logarithm for k, x in pairs])
        (left_t, gone_t), (left_s, gone_s) = (x.at(k) for k, x in pairs)
        left, gone = left_t * left_s, gone_t + left_t * gone_s
        left.low, left.high, gone.low, gone.high = 0.0, 1.0, 0.0, 1.0
        inner.known[LOGARITHM] = logarithm
        inner.known[SHRUNK] = Estimate(left, 7, left * logarithm.error, math.inf, fragile=True)
        inner.known[1 - SHRUNK] = estimate.static(gone, logarithm.worst + 8)
        inner.known[TRIALS] = Estimate(self.trials, whole=True)
        return inner, s, [inner.program.do("load", table, s) for table in self.tables]

    def answer(self, earned: Estimate) -> list[Value]:
        """The value, its error, and the mean distance to the fixed point."""
        walk, program = self.walk, self.lower.program
        with program.loop(uniform=True) as loop:
            inner, s, means = self.visit(loop)
            weights = [inner(weight) for weight in walk.weights]
            if walk.formula is not None:
                arguments = {symbol: inner(value) for symbol, value in walk.restart}
                restarted = self.lower.restarted(arguments)
                weights[0] += replace(restarted, haste=50 * restarted.haste)(walk.formula)
            terms = [
                estimate.static(x, 1) * w for x, w in zip(means, weights) if not w.value.equals(0)
            ]
            term = estimate.add(terms) if terms else inner(sp.S.Zero)
            parts = [
                term.value,
                term.error + abs(term.value),
                means[0] * abs(inner(walk.distance * SHRUNK).value),
            ]
            sums = []
            for part, start in zip(parts, [earned.value, earned.error, program.number(0)]):
                so_far = loop.carry(start)
                sums.append(so_far + program.do("select", means[0] > 0, part, 0))
                loop.updates[so_far] = sums[-1]
            loop.leave(s >= self.high)
        return list(map(loop.result, sums))

    def advance(self, outer: Loop, earned: Estimate, negligible: float) -> tuple[Value, Value]:
        """One more trial. Gives all that has been earned by then, and its error."""
        program, do = self.lower.program, self.lower.program.do
        with program.loop(uniform=True) as loop:
            inner, s, means = self.visit(loop)
            stay, rise = ([_dot(inner, row, means) for row in step] for step in self.walk.steps)
            for table, staying, rising in zip(self.tables, stay, rise):
                arriving = loop.carry(0.0)
                do("store", table, s, staying + arriving)
                loop.updates[arriving] = rising
            so_far, reward = loops.carried(loop, 0.0, 0.0), inner(self.walk.reward)
            gained = so_far.value, so_far.error
            if self.walk.reward != 0:
                gained = (
                    so_far.value + means[0] * reward.value,
                    so_far.error + means[0] * (reward.error + abs(reward.value)),
                )
            loops.update(loop, so_far, *gained)
            loop.leave(s >= self.high)
        rise = list(map(loop.result, rise))
        grows = do("anywhere", rise[0] > negligible)

        def extend() -> list[Value]:
            for table, rising in zip(self.tables, rise):
                do("append", table, self.high + 1, rising)
            self.powers[1].extend(self.high + 1)
            return [self.high + 1]

        def remain() -> list[Value]:
            self.powers[0].forget(self.trials - self.high)  # on arrays, this bounds the memory
            return [self.high]

        self.powers[0].extend(self.trials + 1)
        # On arrays the last case always runs, so it must change no table.
        cases = [(grows, extend), (~grows, remain), (None, lambda: [self.high])]
        (outer.updates[self.high],) = program.branch(cases)
        stays = do("anywhere", do("load", self.tables[0], self.low) > negligible)
        outer.updates[self.low] = do(
            "select", stays | (self.low >= outer.updates[self.high]), self.low, self.low + 1
        )
        return earned.value + loop.result(gained[0]), earned.error + loop.result(gained[1])


def _dot(lower: Lowering, row: tuple[sp.Expr, ...], means: list[Value]) -> Value:
    found = lower.program.number(0)
    for entry, x in zip(row, means):
        found += 0 if entry == 0 else lower(entry).value * x
    return found
