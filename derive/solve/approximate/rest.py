"""Where a deterministic state with one variable comes to rest."""

import sympy as sp

from derive.algebra.cases import as_condition, combine, zeros
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.sign import Sign, decide, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import size, tidy
from derive.algebra.tree import conjuncts, piecewise, substitute
from derive.errors import NotApplicable
from derive.solve.result import Solution, Step, equation


def resting_point(
    x: sp.Symbol, drift: sp.Expr, start: sp.Expr, space: Space, steps: bool
) -> Solution:
    """The limit of x -> x + drift if `steps`, and otherwise of dx/dt = drift.

    The space gives a range for x that the state cannot leave.
    """
    known = space.ranges[x]
    inside = space.including({x: Range(known.low, known.high, True, True)})
    direction = sign(drift, inside)
    if direction in Sign.NONZERO and len(direction) == 1:
        end = known.high if direction is Sign.POSITIVE else known.low
        statement = "the state moves one way, and has no fixed point before the end of its range"
        one_way = Inequality(statement, (sp.Gt if end == known.high else sp.Lt)(drift, 0), inside)
        other = known.low if end == known.high else known.high
        stuck = sp.false if other.is_infinite else _stuck(drift, x, other, start)
        cases = combine(piecewise([(start, stuck), (end, sp.true)]), space)
        return Solution(cases, (one_way,), [Step("The state moves one way, towards {0}.", (end,))])
    top, bottom = sp.fraction(sp.together(drift))
    quadratic = top.as_poly(x)
    if known.low.is_infinite or known.high.is_infinite:
        raise NotApplicable(f"{x} is not shown to stay in a bounded interval")
    if quadratic is None or quadratic.degree() > 2 or (steps and bottom.has(x)):
        raise NotApplicable("the fixed points are not the roots of a quadratic")
    if (below := sign(bottom, space)) not in (Sign.POSITIVE, Sign.NEGATIVE):
        raise NotApplicable("the sign of the drift's denominator is not known")
    if not bottom.has(x):
        top = drift
    elif below is Sign.NEGATIVE:
        top = -top
    solution = _stable_root(x, top, start, space)
    if not steps:
        return solution
    # Without a 2-cycle every orbit of a map of an interval converges (Coppel's theorem).
    slope = 1 + sp.diff(drift, x)
    halfway = substitute(slope, {x: (known.low + known.high) / 2})
    gentle = sp.And(sp.Ge(slope, -1), sp.Gt(halfway, -1))
    statement = "the operator's slope exceeds -1, so that no orbit oscillates for ever"
    obligations = (*solution.obligations, Inequality(statement, gentle, inside))
    return Solution(solution.form, obligations, solution.steps)


def _stuck(drift: sp.Expr, x: sp.Symbol, end: sp.Expr, start: sp.Expr) -> sp.Basic:
    return sp.And(sp.Eq(start, end), sp.Eq(sp.factor(substitute(drift, {x: end})), 0))


def _stable_root(x: sp.Symbol, drift: sp.Expr, start: sp.Expr, space: Space) -> Solution:
    """With y the share of the way up the range, drift = up (1-y)^2 + lean y (1-y) - down y^2.

    It falls through zero at y = (2 up + lean + R)/(2 (up + down + R)), R^2 = lean^2 + 4 up down.
    Unlike the usual form of the root, this one has no removable singularity.
    """
    low, high = space.ranges[x].low, space.ranges[x].high
    at_low, at_high, halfway = (substitute(drift, {x: v}) for v in (low, high, (low + high) / 2))
    up, down = tidy(at_low, space), tidy(-at_high, space)
    lean = tidy(4 * halfway - (up - down), space)
    if up == 0 and down == 0:
        cases = [(high, sp.Gt(lean, 0)), (low, sp.true)]
    elif down == 0:
        cases = [(_between(low, high, up, -lean, space), sp.Lt(lean, 0)), (high, sp.true)]
    elif up == 0:
        cases = [(_between(low, high, lean, down, space), sp.Gt(lean, 0)), (low, sp.true)]
    else:
        root = sp.sqrt(min(tidy(square := lean**2 + 4 * up * down, space), square, key=size))
        share = (tidy(2 * up + lean, space) + root) / (tidy(up + down, space) + root) / 2
        cases = [(low + (high - low) * share, sp.true)]
    # A state that starts on a repelling end stays there, and so does one that never moves.
    stays = [
        _where(up, sp.And(sp.Eq(start, low), sp.Gt(lean, 0)), space),
        _where(down, sp.And(sp.Eq(start, high), sp.Lt(lean, 0)), space),
        _where(up + down, sp.Eq(lean, 0), space),
    ]
    live = [(start, sp.Or(*stays)), *cases]
    live = [(value, test) for value, test in live if decide(test, space) is not False]
    last = next(i for i, (_, test) in enumerate(live) if holds(test, space))
    form = piecewise([*live[:last], (live[last][0], sp.true)])
    y = (x - low) / (high - low)
    obligations: tuple[Obligation, ...] = (
        Inequality("the drift points inwards at both ends", sp.And(up >= 0, down >= 0), space),
        Identity(
            "the drift is the quadratic whose falling root is taken",
            drift,
            up * (1 - y) ** 2 + lean * y * (1 - y) - down * y**2,
            space,
        ),
    )
    steps = [
        Step("At rest the mean drift vanishes:", displays=(equation(drift, sp.S.Zero),)),
        Step(
            "The drift is {0} at {1} and {2} at {3}, so it points inwards. Of the two roots, the "
            "one at which it falls through zero lies between them and attracts; the other repels.",
            (up, low, -down, high),
        ),
    ]
    return Solution(form, obligations, steps)


def _between(low: sp.Expr, high: sp.Expr, up: sp.Expr, down: sp.Expr, space: Space) -> sp.Expr:
    return tidy((high * up + low * down) / (up + down), space)


def _where(vanishing: sp.Expr, test: sp.Basic, space: Space) -> sp.Basic:
    """That an expression is zero and a test holds, as simply as the space allows."""
    faces = zeros(vanishing, space)
    if faces is None:
        return sp.And(sp.Eq(tidy(vanishing, space), 0), test)
    found = []
    for face in faces:
        inner = space.fixing(face)
        parts = [_plainer(part, inner) for part in conjuncts(substitute(test, face))]
        found.append(sp.And(as_condition(face), *parts))
    return sp.Or(*found)


def _plainer(test: sp.Basic, space: Space) -> sp.Basic:
    if (verdict := decide(test, space)) is not None:
        return sp.S(verdict)
    return test.func(tidy(test.lhs, space), test.rhs)
