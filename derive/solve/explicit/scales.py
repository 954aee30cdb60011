"""Transformations that make a variable's operators linear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from derive.algebra.cases import zeros_in
from derive.algebra.field import generators
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import JUMPS, outermost, substitute

W = sp.Dummy("w")


@dataclass(frozen=True)
class Scale:
    forward: sp.Expr  # w, of the state
    back: sp.Expr  # the state, of W
    lines: tuple[tuple[sp.Expr, sp.Expr], ...]  # each operator's slope and intercept in w


def linearise(
    updates: Sequence[sp.Expr], state: sp.Symbol, start: sp.Expr, space: Space
) -> Scale | None:
    """The first scale that covers the path, and on which every update is linear."""
    for forward, back in _candidates(updates, state, space):
        if not _covers(forward, updates, state, start, space):
            continue
        lines = []
        for update in updates:
            line = _line(substitute(forward, {state: substitute(update, {state: back})}), space)
            if line is None:
                break
            lines.append(line)
        else:
            return Scale(forward, back, tuple(lines))
    return None


def _covers(
    forward: sp.Expr, updates: Sequence[sp.Expr], state: sp.Symbol, start: sp.Expr, space: Space
) -> bool:
    """Whether what is true of the updates inside the scale's domain is true along the path."""
    if forward == state or all(update.is_rational_function(state) for update in updates):
        return True
    if not isinstance(forward, sp.log):
        return False
    jumps = outermost(sp.Tuple(*updates), JUMPS)
    allowed = Sign.POSITIVE if any(jump.has(state) for jump in jumps) else Sign.NONNEGATIVE
    return sign(substitute(forward.args[0], {state: start}), space) in allowed


def _line(expr: sp.Expr, space: Space) -> tuple[sp.Expr, sp.Expr] | None:
    if expr.has(sp.nan, sp.zoo):
        return None
    if any(log.has(W) for log in expr.atoms(sp.log)):
        real = sp.Dummy(real=True)  # a logarithm's argument is positive, so it may be split
        expr = sp.expand_log(sp.powdenest(expr.xreplace({W: real})), force=True).xreplace({real: W})
    try:
        line = tidy(expr, space).as_poly(W)
    except ZeroDivisionError:
        return None
    if line is None or line.degree() > 1:
        return None
    if line.has(sp.I):  # the logarithm of a negative factor
        return None
    return tidy(line.coeff_monomial(W), space), tidy(line.coeff_monomial(1), space)


def _candidates(
    updates: Sequence[sp.Expr], state: sp.Symbol, space: Space
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """A Moebius map is a multiple in (p - a)/(b - p), and linear in 1/(p - a), if it fixes a, b."""
    yield state, W
    points = common_fixed_points(updates, state, space)
    if len(points) == 2:
        a, b = points
        yield (state - a) / (b - state), (a + b * W) / (1 + W)
    for a in points:
        yield 1 / (state - a), a + 1 / W
    yield sp.log(state), sp.exp(W)
    yield sp.log(1 - state), 1 - sp.exp(W)


def common_fixed_points(
    updates: Sequence[sp.Expr], state: sp.Symbol, space: Space
) -> list[sp.Expr]:
    """The points, rational in the parameters, that every update leaves where they are."""
    moves = [move for update in updates if (move := tidy(update - state, space)) != 0]
    known = {*space.ranges} - {sp.Symbol("n")}
    points = [
        point
        for point in (zeros_in(moves[0], state, space) if moves else [])
        if point.free_symbols <= known and all(part.is_Symbol for part in generators(point))
        if sign(point.as_numer_denom()[1], space) in Sign.NONZERO
        if all(substitute(move.as_numer_denom()[0], {state: point}).expand() == 0 for move in moves)
    ]
    return sorted(points, key=sp.default_sort_key)
