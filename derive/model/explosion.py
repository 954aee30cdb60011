"""Whether clocks can ring so fast that the state, or one of its moments, escapes in finite time."""

from collections.abc import Mapping
from contextlib import suppress

import sympy as sp

from derive.algebra.domain import unmet_needs
from derive.algebra.sign import Sign, holds, sign
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import Branch, apply, branches
from derive.model.reach import finite_values, is_bounded, state_space, within
from derive.model.relevance import relevant

Degrees = Mapping[sp.Symbol, sp.Expr]


def has_all_moments(model: Model) -> bool:
    """Whether each state can be given a degree that its rate of growth does not exceed.

    The states' powers of one degree then add up to a V with AV <= cV, where A is the generator,
    and so does each power of V. Jumps towards 0 do not count.
    """
    moves = [(event.rate, row) for event in model.events for row in branches(event)]
    finite = finite_values(model)
    free = [state for state in model.states if state not in finite]
    if any(unmet_needs(rate, model.space) for rate, _ in moves if rate.has(*free)):
        known = state_space(model)  # a rate such as 1/x is unbounded where x nears an open end
        ends = {s: known.ranges[s].closed for s in free}
        closed = model.space.including({**{s: known.ranges[s] for s in finite}, **ends})
        if any(unmet_needs(rate, closed) for rate, _ in moves):
            return False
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
    total, degrees = sp.Add(*shares), dict.fromkeys(free, sp.S.One)

    def pace(size: sp.Expr, rate: sp.Expr, row: Branch) -> sp.Expr:
        jump = sp.expand(size.xreplace(row.update) - size)
        return _degree(rate, degrees, row) + _degree(jump, degrees, row)

    # States may feed on each other, as predators do on prey, while their total grows slowly.
    others = [state for state in free if state not in shares]
    slow = all(shrinks(total, *move) or pace(total, *move) <= 1 for move in moves)
    watched = [] if slow and not others else free
    growing = [(s, *move) for s in watched for move in moves if not shrinks(s, *move)]
    for _ in range(len(free) + 1):
        before = dict(degrees)
        for state, rate, row in growing:
            degrees[state] = max(degrees[state], pace(state, rate, row))
        if degrees == before:
            return sp.oo not in degrees.values()
    return False


def require_no_explosion(model: Model, function: sp.Basic) -> None:
    """For the generator to give the rate of change of a function's mean."""
    if model.continuous and not has_all_moments(relevant(model, function.free_symbols)):
        raise NotApplicable("the rates grow so fast that the chain, or a moment, may explode")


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
