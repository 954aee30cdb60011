"""Guessing a stationary law from its lowest levels. Nothing here is trusted; `balance` proves it.

The balance equations of the first few levels are solved with every parameter symbolic. The ratio
of neighbouring levels, and each phase's share of its level, are then fitted by rational functions.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy as sp

from derive.algebra.cases import combine
from derive.algebra.field import Field, Fraction
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.solve.ladders.ladder import Ladder

_DEGREE = 3
_LEVELS = 2 * _DEGREE + 3  # one ratio more than the highest degree needs
_TERMS = 300  # a weight this long is no product of a few linear factors

Row = dict[Any, Fraction]


def guess(ladder: Ladder, space: Space) -> tuple[sp.Expr, list[sp.Expr]]:
    """The ratio of the next level's weight to this one's, and the share of each phase."""
    level = ladder.level
    if len(ladder.phases) == 1:
        up, down = ladder.rate(0, 1), substitute(ladder.rate(0, -1), {level: level + 1})
        if down == 0:
            raise NotApplicable(f"{level} never falls")
        return up / down, [sp.S.One]
    size = ladder.high - ladder.low + 1
    if size.free_symbols:
        space = space.assuming(sp.Gt(size, _LEVELS + 2))
    heights = [
        ladder.low + i for i in range(min(size, _LEVELS + 1) if size.is_Integer else _LEVELS + 1)
    ]
    levels = min(len(heights), _LEVELS)
    rates = {
        (i, move): combine(substitute(move.rate, {level: height}), space)
        for i, height in enumerate(heights)
        for move in ladder.moves
    }
    field = Field([level, *heights, *rates.values()])
    equations: dict[tuple[int, int], Row] = {}
    for (i, move), rate in rates.items():
        for state, flow in (((i + move.step, move.target), rate), ((i, move.source), -rate)):
            row = equations.setdefault(state, {})
            row[i, move.source] = row.get((i, move.source), field.zero) + field(flow)
    inside = (equations[state] for state in sorted(equations) if 0 <= state[0] < levels)
    phases = range(len(ladder.phases))
    weights = _null_vector(inside, [(i, x) for i in range(levels) for x in phases], field)
    if weights is None:
        raise NotApplicable("the lowest levels do not determine the law")
    totals = [field.sum(weights[i, x] for x in phases) for i in range(levels)]
    if not all(totals):
        raise NotApplicable("a level has no weight in the limit")
    points = list(map(field, heights))
    sequences = [[b / a for a, b in zip(totals, totals[1:])]]
    sequences += [[weights[i, x] / total for i, total in enumerate(totals)] for x in phases]
    ratio, *shares = (factored(_fitted(points, v, field(level)), space) for v in sequences)
    return ratio, shares


def _fitted(points: Sequence[Fraction], values: Sequence[Fraction], x: Fraction) -> Fraction:
    """The rational function of least degree through these points."""
    values = [value.reduced() for value in values]
    for degree in range(_DEGREE + 1):
        powers = range(degree + 1)
        rows = (
            {(0, i): point**i for i in powers} | {(1, i): -value * point**i for i in powers}
            for point, value in zip(points, values)
        )
        found = _null_vector(rows, [(side, i) for side in (0, 1) for i in powers], x.field)
        if found is not None:
            top, bottom = (x.field.sum(found[side, i] * x**i for i in powers) for side in (0, 1))
            if bottom:
                return top / bottom
    raise NotApplicable("the weights of the lowest levels follow no hypergeometric rule")


def _null_vector(rows: Iterable[Row], wanted: Sequence[Any], field: Field) -> Row | None:
    """The wanted unknowns of a homogeneous system, if it fixes them up to one common factor."""
    solved: dict[Any, Row] = {}
    for row in rows:
        if row := _eliminated(row, solved, field):
            pivot = max(row)
            scale = -row.pop(pivot).inverse()
            rule = {pivot: {unknown: value * scale for unknown, value in row.items()}}
            solved = {known: _eliminated(old, rule, field) for known, old in solved.items()} | rule
    values = {unknown: _eliminated({unknown: field.one}, solved, field) for unknown in wanted}
    free = {unknown for value in values.values() for unknown in value}
    if len(free) != 1:
        return None
    return {unknown: next(iter(value.values()), field.zero) for unknown, value in values.items()}


def _eliminated(row: Row, solved: Mapping[Any, Row], field: Field) -> Row:
    terms: dict[Any, list[Fraction]] = {}
    for unknown, value in row.items():
        for free, weight in solved.get(unknown, {unknown: field.one}).items():
            terms.setdefault(free, []).append(value * weight)
    sums = {free: field.sum(parts).reduced() for free, parts in terms.items()}
    if any(len(value.top) > _TERMS for value in sums.values()):
        raise NotApplicable("the weights of the lowest levels follow no hypergeometric rule")
    return {free: value for free, value in sums.items() if value}
