"""A chain whose state is one of a few phases, and a level that moves one step at a time."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from derive.algebra.evaluate import Point
from derive.algebra.tree import rewrite
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import finite_states
from derive.solve.clocks.chain import State, Table
from derive.solve.clocks.exploring import reached

_EXPLORED = 400  # states at a small point, beyond which the levels are taken to be endless
_PHASES = 8


@dataclass(frozen=True)
class Move:
    source: int  # the phases, by position
    target: int
    step: int
    rate: sp.Expr


@dataclass(frozen=True)
class Ladder:
    variables: tuple[sp.Symbol, ...]  # those of the phase
    phases: tuple[State, ...]
    level: sp.Symbol
    low: sp.Expr  # the ends are guesses until the balance equations confirm them
    high: sp.Expr
    moves: tuple[Move, ...]

    def rate(self, source: int, step: int) -> sp.Expr:
        """The total rate at which a phase takes this step."""
        return sp.Add(*(m.rate for m in self.moves if (m.source, m.step) == (source, step)))

    def values(self, phase: int) -> dict[sp.Symbol, sp.Expr]:
        return dict(zip(self.variables, self.phases[phase]))


def ladder_of(model: Model, jumps: Table) -> Ladder:
    finite, rows = finite_states(model)
    counts = {s: len({row[finite.index(s)] for row in rows}) for s in jumps.states if s in finite}
    levels = [state for state in jumps.states if state not in counts]
    if len(levels) > 1 or not jumps.states:
        raise NotApplicable("the state is not a few phases and one level")
    level = levels[0] if levels else max(counts, key=counts.__getitem__)
    variables = tuple(state for state in jumps.states if state != level)
    joint = {tuple(sp.Rational(str(row[finite.index(v)])) for v in variables) for row in rows}
    phases = tuple(sorted(joint))
    if len(phases) > _PHASES:
        raise NotApplicable(f"it has more than {_PHASES} phases")
    moves = []
    for source, phase in enumerate(phases):
        for after, rate in jumps.at(dict(zip(variables, phase)), model.space).items():
            update = dict(zip(jumps.states, after))
            step, target = update.pop(level) - level, tuple(update.values())
            if step not in (-1, 0, 1) or target not in phases:
                raise NotApplicable(f"{level} does not move by single steps")
            rate = rewrite(rate, (sp.Min, sp.Max), lambda node: node.rewrite(sp.Piecewise))
            moves.append(Move(source, phases.index(target), int(step), rate))
    return Ladder(variables, phases, level, *_ends(model, jumps, level, moves), tuple(moves))


def _ends(
    model: Model, jumps: Table, level: sp.Symbol, moves: list[Move]
) -> tuple[sp.Expr, sp.Expr]:
    """The lowest and highest level, as linear functions of the whole parameters in the rates."""
    read = sp.Tuple(*(move.rate for move in moves)).free_symbols
    sizes = [s for s in model.parameters if s in read and model.space.is_integer(s)]
    largest = max(map(abs, sp.Tuple(*(move.rate for move in moves)).atoms(sp.Integer)), default=0)
    most = _EXPLORED + _PHASES * min(int(largest), 5000)
    position, lows, highs = jumps.states.index(level), [], []
    for point, states, complete in reached(model, jumps, 1 + 5 * len(sizes), most):
        heights = [state[position] for state in states]
        lows.append((point, min(heights)))
        highs += [(point, max(heights))] if complete else []
    return _line(lows, sizes), _line(highs, sizes) if len(highs) == len(lows) else sp.oo


def _line(samples: list[tuple[Point, Any]], sizes: list[sp.Symbol]) -> sp.Expr:
    rows = [[1, *(int(point[size]) for size in sizes), sp.S(str(y))] for point, y in samples]
    reduced, pivots = sp.Matrix(rows).rref()
    if len(sizes) + 1 in pivots or not rows:
        raise NotApplicable("the range of the level is not a linear function of the parameters")
    return sp.Add(*(reduced[i, -1] * [1, *sizes][pivot] for i, pivot in enumerate(pivots)))
