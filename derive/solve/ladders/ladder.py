"""A chain whose state is one of a few phases, and a level that moves one step at a time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp

from derive.algebra.cases import by_cases, cases_of
from derive.algebra.evaluate import Point
from derive.algebra.field import to_rational
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import indicator, piecewise, rewrite, substitute
from derive.errors import NotApplicable
from derive.model.exploring import reached
from derive.model.jumps import State, Table
from derive.model.model import Model
from derive.model.reach import finite_states

_EXPLORED = 200  # states at a small point, beyond which the levels are taken to be endless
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
    joint = {tuple(to_rational(row[finite.index(v)]) for v in variables) for row in rows}
    phases = tuple(sorted(joint))
    if len(phases) > _PHASES:
        raise NotApplicable(f"it has more than {_PHASES} phases")
    whole = model.space.including(dict.fromkeys(jumps.states, Range(integer=True)))
    if not all(whole.is_integer(level + gain) for gain in jumps.gains(level)):
        raise NotApplicable(f"{level} does not move by single steps")
    low, high = _ends(model, jumps, level)
    inside = model.space.including({level: Range(low, high, integer=True)})
    moves = []
    for source, phase in enumerate(phases):
        for after, rate in jumps.at(dict(zip(variables, phase)), model.space).items():
            update = dict(zip(jumps.states, after))
            steps = by_cases(_spelled_out(update.pop(level) - level, level), inside, _step)
            target, otherwise = tuple(update.values()), sp.S.One
            if target not in phases:
                raise NotApplicable("the next phase depends on the level")
            for step, test in cases_of(steps):
                share = otherwise * indicator(test)
                otherwise -= share
                if step or target != phase:
                    move = Move(
                        source, phases.index(target), int(step), _spelled_out(rate, level) * share
                    )
                    moves.append(move)
    return Ladder(variables, phases, level, low, high, tuple(moves))


def interior(ladder: Ladder, space: Space) -> tuple[sp.Basic, ...]:
    """That no real parameter is at an end of its domain where a rate vanishes."""
    tests = []
    for symbol, known in space.ranges.items():
        for end, test in ((known.low, sp.Gt), (known.high, sp.Lt)):
            if known.integer or end.is_infinite or holds(test(symbol, end), space):
                continue
            if any(substitute(move.rate, {symbol: end}) == 0 for move in ladder.moves):
                tests.append(test(symbol, end))
    return tuple(tests)


def _spelled_out(expr: sp.Expr, level: sp.Symbol) -> sp.Expr:
    """A maximum or minimum by cases. A tie goes to the level, so that it makes a plain step."""

    def cases(node: sp.Expr) -> sp.Expr:
        first, *rest = sorted(map(again, node.args), key=lambda part: not part.has(level))
        other = again(node.func(*rest))
        test = sp.Ge if isinstance(node, sp.Max) else sp.Le
        return piecewise([(first, test(first, other)), (other, sp.true)])

    again = partial(_spelled_out, level=level)
    return rewrite(expr, (sp.Min, sp.Max), cases)


def _step(change: sp.Expr, space: Space) -> sp.Expr:
    for step in map(sp.Integer, (0, 1, -1)):
        if sign(change - step, space) is Sign.ZERO:
            return step
    raise NotApplicable("the level does not move by single steps")


def _ends(model: Model, jumps: Table, level: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The lowest and the highest level, as linear functions of the whole parameters."""
    parts = sp.Tuple(*(sp.Tuple(*after, rate) for after, rate in jumps.jumps))
    sizes = [symbol for symbol in model.parameters if model.space.is_integer(symbol)]
    sizes.sort(key=lambda size: not parts.has(size))  # a start is used only if it has to be
    largest = max(map(abs, parts.atoms(sp.Integer)), default=0)
    most = _EXPLORED + _PHASES * min(int(largest), 5000)
    position = jumps.states.index(level)
    samples: dict[Any, list[tuple[Point, Any]]] = {min: [], max: []}
    for point, states, complete in reached(model, jumps, 1 + 8 * len(sizes), most):
        heights = [state[position] for state in states]
        # A start that is itself a trap says nothing of the range.
        for extreme in samples if len(states) > 1 or not sizes else ():
            ends = complete or extreme(heights) == extreme(heights[: most // 2])
            samples[extreme].append((point, extreme(heights) if ends else None))
    return _line(samples[min], sizes, -sp.oo), _line(samples[max], sizes, sp.oo)


def _line(samples: list[tuple[Point, Any]], sizes: list[sp.Symbol], endless: sp.Expr) -> sp.Expr:
    if any(height is None for _, height in samples):
        return endless
    rows = [[1, *(int(point[size]) for size in sizes), sp.Rational(str(y))] for point, y in samples]
    reduced, pivots = sp.Matrix(rows).rref()
    if len(sizes) + 1 in pivots or not rows:
        raise NotApplicable("the range of the level is not a linear function of the parameters")
    return sp.Add(*(reduced[i, -1] * [1, *sizes][pivot] for i, pivot in enumerate(pivots)))
