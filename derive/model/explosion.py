"""Whether clocks can ring so fast that the state, or one of its moments, escapes in finite time."""

from collections.abc import Mapping
from contextlib import suppress

import sympy as sp

from derive.algebra.sign import Sign, holds, sign
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import Branch, apply, branches
from derive.model.reach import finite_values, is_bounded, state_space, within

Degrees = Mapping[sp.Symbol, sp.Expr]


def has_all_moments(model: Model) -> bool:
    """Whether each state can be given a degree that its rate of growth does not exceed.

    The states' powers of one degree then add up to a V with AV <= cV, where A is the generator,
    and so does each power of V. Jumps towards 0 do not count.
    """
    moves = [(event.rate, row) for event in model.events for row in branches(event)]
    finite = finite_values(model)
    free = [state for state in model.states if state not in finite]
    sizes = (
        _degree(row.update[s], dict.fromkeys(free, sp.S.One), row) for _, row in moves for s in free
    )
    if not any(rate.has(*free) for rate, _ in moves) and all(size <= 1 for size in sizes):
        return True
    free = [state for state in free if not is_bounded(model, state)]
    space = state_space(model)

    def shrinks(size: sp.Expr, rate: sp.Expr, row: Branch) -> bool:
        step = sign(size.xreplace(row.update) - size, within(space, rate, row))
        towards = (Sign.NONPOSITIVE, size >= 0), (Sign.NONNEGATIVE, size <= 0)
        return step is Sign.ZERO or any(step in way and holds(side, space) for way, side in towards)

    shares = [state for state in free if holds(state >= 0, space)]
    if shares and all(shrinks(sp.Add(*shares), *move) for move in moves):
        free = [state for state in free if state not in shares]
    growing = [(s, *move) for s in free for move in moves if not shrinks(s, *move)]
    degrees = dict.fromkeys(free, sp.S.One)
    for _ in range(len(free) + 1):
        before = dict(degrees)
        for state, rate, row in growing:
            jump = _degree(sp.expand(row.update[state] - state), degrees, row)
            degrees[state] = max(degrees[state], _degree(rate, degrees, row) + jump)
        if degrees == before:
            return sp.oo not in degrees.values()
    return False


def runs_away(model: Model) -> bool:
    """Whether a state's mean rate of growth is a higher power of itself, so that it may explode."""
    for state in model.states:
        with suppress(NotApplicable):
            drift = apply(model, state).as_poly(state)
            fast = drift is not None and drift.degree() > 1 and not is_bounded(model, state)
            if fast and not drift.LC().has(*model.states) and holds(drift.LC() > 0, model.space):
                return True
    return False


def _degree(expr: sp.Basic, degrees: Degrees, row: Branch) -> sp.Expr:
    """A bound on the power at which an expression grows with the state."""

    def of(part: sp.Basic) -> sp.Expr:
        if part in degrees:
            return degrees[part]
        if law := row.unlisted.get(part):
            ends = [law.range.low, law.range.high]
            return max(map(of, law.parameters if any(end.is_infinite for end in ends) else ends))
        if not part.has(*degrees, *row.unlisted):
            return sp.S.Zero
        if part.is_Mul:
            return sp.Add(*map(of, part.args))
        if part.is_Pow and part.exp.is_Rational:
            return max(part.exp, 0) * of(part.base)
        if part.is_Piecewise:
            return max(of(value) for value, _ in part.args)
        if isinstance(part, sp.Add | sp.Min | sp.Max | sp.Abs | sp.floor | sp.ceiling):
            return max(map(of, part.args))
        return sp.oo if any(map(of, part.args)) else sp.S.Zero

    return of(expr)
