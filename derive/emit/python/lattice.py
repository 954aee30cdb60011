"""A safe route from the model itself, for two operators that shrink one state towards one point.

After s events of one kind and t of the other the state is known, so probability can be pushed
over the lattice of (s, t), and nothing cancels. Where the question allows it, the formula takes
over as soon as it is well conditioned at the states that have been reached.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import sympy as sp

from derive.emit.python import estimate, loops
from derive.emit.python.estimate import Estimate
from derive.emit.python.program import Loop, Value
from derive.emit.python.stable import is_power

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering

# `SHRUNK` is what is left of the first distance to the fixed point, after `TRIALS` trials.
LOGARITHM, TRIALS = sp.Symbol("_logarithm"), sp.Symbol("_trials")
SHRUNK = sp.exp(LOGARITHM)
_FIRST_LOOK = 32  # trials
_HASTY = 20_000  # cells that are worth visiting if a quicker route follows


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


def mean(lower: Lowering, walk: Walk) -> Estimate:
    program, last = lower.program, lower(walk.trials).value
    logarithms = [lower.logarithm(rate) for rate in walk.rates]
    tables = [program.do("table", program.lifted(lower(start).value)) for start in walk.starts]
    # A reward such as p^k can make the answer depend on rare paths.
    common = walk.trials is sp.oo and not any(map(is_power, walk.reward.atoms(sp.Pow)))
    negligible = 1e-30 if common else 1e-290
    with program.loop() as loop:
        trials, look = loop.carry(0.0, 0.0), loop.carry(_FIRST_LOOK)
        cells = _Cells(
            lower, walk, logarithms, tables, trials, loop.carry(0.0, 0.0), loop.carry(0.0, 0.0)
        )
        previous, looking = loop.carry(math.inf), (trials >= look) | (trials >= last)
        earned = loops.carried(loop, 0.0, 0.0)
        value, error, distance = program.branch(
            [(looking, partial(cells.answer, earned)), (None, lambda: [previous, math.nan, 1.0])]
        )
        # Roundings add up like a random walk, and each trial may have dropped a cell.
        error += 4 * program.do("sqrt", trials) * abs(value) + negligible * 1e16 * trials * trials
        if walk.formula is not None:
            done = error <= 4000 * abs(value) + program.tiny * 1e28
            done |= looking & (distance <= 1e-14)  # the formula will get no better
        else:
            done = (distance <= 1e-14) & (abs(value - previous) <= 1e-13 * abs(value))
            done &= looking & (last >= math.inf)
        error = program.do("select", done | (trials >= last), error, math.nan)
        visited = loop.carry(0.0)
        loop.updates[visited] = visited + (cells.high - cells.low + 1)
        tired = trials > program.name("_MOST_TERMS")
        if lower.hasty:
            tired = visited > program.name("_PATIENCE") * _HASTY
        loop.leave(done | (trials >= last) | tired)
        growth = 1.125 if walk.formula is None else 2
        loop.updates |= {trials: trials + 1, previous: value}
        loop.updates[look] = program.do("select", trials >= look, growth * look, look)
        loops.update(loop, earned, *cells.advance(loop, earned, negligible))
    return estimate.unstable(loop.result(value), loop.result(error))


@dataclass(frozen=True)
class _Cells:
    """The cells with s from `low` to `high`, after some trials. All points share that window."""

    lower: Lowering
    walk: Walk
    logarithms: list[Estimate]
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
        counts = (Estimate(count, whole=True) for count in (t, s))
        inner.known[LOGARITHM] = estimate.add([n * x for n, x in zip(counts, self.logarithms)])
        left, logarithm = inner(SHRUNK), inner(LOGARITHM)
        near = [(left.value > 0.5, lambda: [-estimate.expm1(logarithm).value])]
        (gone,) = inner.program.branch([*near, (None, lambda: [1 - left.value])])
        inner.known[1 - SHRUNK] = estimate.static(gone, logarithm.worst + 3)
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
                weights[0] += self.lower.restarted(arguments)(walk.formula)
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
                do("append", table, rising)
            return [self.high + 1]

        (outer.updates[self.high],) = program.branch([(grows, extend), (None, lambda: [self.high])])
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
