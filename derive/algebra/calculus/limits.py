"""Limits from inside a domain, by cases where they depend on the parameters."""

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra.asymptotic import Alternates, Asymptotics, Undecided
from derive.algebra.calculus.branches import by_sign, tests_of, with_cases
from derive.algebra.cases import by_cases, cases_of
from derive.algebra.domain import unmet_needs, untied
from derive.algebra.exponentials import collected
from derive.algebra.field import generators
from derive.algebra.nodes import Computed, QPochhammer, Undefined
from derive.algebra.normal.held import depends
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Range, Space
from derive.algebra.splitting import is_empty
from derive.algebra.tree import FOLDS, piecewise, substitute, unfold
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable

_JUMPS = (sp.Piecewise, sp.floor, sp.ceiling, sp.Mod, Computed, AppliedUndef)
_SPLITS = 8  # case distinctions inside one another


def limit(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The limit from inside the domain: perhaps with cases, infinite, or `Undefined()`."""
    if not depends(expr, variable):
        return expr
    rest = untied(space, variable)
    known = space.ranges.get(variable, Range())
    n = sp.Dummy("n")
    if point.is_infinite:
        far = Range(sp.S.One, integer=known.integer)
        moved = substitute(expr, {variable: n if point is sp.oo else -n})
        return _far_limit(moved, n, rest.including({n: far}))
    if _is_continuous(expr, variable, point, rest):
        return substitute(expr, {variable: point})
    if (value := _term_by_term(expr, variable, point, space)) is not None:
        return value
    ways = [w for w, end in ((1, known.high), (-1, known.low)) if end.is_infinite or end != point]
    for fact in space.facts:
        ways = [w for w in ways if not _forbids(fact, variable, point, w, rest)] or ways
    far_space = rest.including({n: Range(sp.S.One)})
    sides = [_far_limit(substitute(expr, {variable: point + w / n}), n, far_space) for w in ways]
    return _common(sides, rest)


def _forbids(fact: sp.Basic, x: sp.Symbol, point: sp.Expr, way: int, space: Space) -> bool:
    step = sp.Dummy()
    near = space.including({step: Range(sp.S.Zero, low_open=True)})
    return depends(fact, x) and decide(substitute(fact, {x: point + way * step}), near) is False


def continued(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The value at the point; where the formula fails there, its limit."""
    if _is_singular(expr, variable, point, untied(space, variable)):
        return limit(expr, variable, point, space)
    return substitute(expr, {variable: point})


def _is_singular(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> bool:
    """Whether something that must not vanish does so at the point, whatever the other symbols."""
    needs = (need for need in unmet_needs(expr, space) if depends(need.quantity, x))
    return substitute(expr, {x: point}).has(sp.nan, sp.zoo) or any(
        is_zero(substitute(need.quantity, {x: point}), need.space.fixing({x: point}))
        for need in needs
        if Sign.ZERO not in need.allowed and not is_empty(need.space.fixing({x: point}))
    )


def _is_continuous(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> bool:
    endless = [fold for fold in expr.atoms(*FOLDS) if fold.has(sp.oo, -sp.oo)]
    endless += [node for node in expr.atoms(QPochhammer) if node.has(sp.oo)]
    towers = [
        node.exp for node in expr.atoms(sp.Pow) if sign(node.base, space) is not Sign.POSITIVE
    ]
    if any(depends(node, x) for node in [*expr.atoms(*_JUMPS), *endless, *towers]):
        return False
    return not _is_singular(expr, x, point, space)


def _term_by_term(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr | None:
    """The limit of finite sums and products from the limits of their terms, if all are finite."""
    try:
        if isinstance(expr, sp.Sum | sp.Product):
            body, index, low, high = unfold(expr)
            if index == x or any(end.is_infinite or depends(end, x) for end in (low, high)):
                return None
            inner = space.including({index: Range(low, high, integer=True)})
            parts = [limit(body, x, point, inner)]
            value = expr.func(parts[0], (index, low, high))
        elif (expr.is_Add or expr.is_Mul) and expr.has(sp.Sum, sp.Product):
            value = expr.func(*(parts := [limit(part, x, point, space) for part in expr.args]))
        else:
            return None
    except NotApplicable:
        return None
    return None if any(part.has(sp.oo, -sp.oo, Undefined) for part in parts) else value


def _far_limit(expr: sp.Expr, n: sp.Symbol, space: Space, splits: int = _SPLITS) -> sp.Expr:
    def again(part: sp.Expr, inner: Space) -> sp.Expr:
        return _far_limit(part, n, inner, splits - 1)

    if splits < 0:
        raise NotApplicable("the limit has too many cases")
    if not depends(expr, n) or isinstance(expr, Undefined):
        return expr
    context, expr = Asymptotics(n, space), with_cases(expr, n)
    try:
        for test in tests_of(expr, n):
            side = sp.S(context.eventual_side(test.lhs - test.rhs))
            return _far_limit(substitute(expr, {test: test.func(side, 0)}), n, space, splits)
        if any(part.is_Piecewise for part in generators(expr)):
            return by_cases(expr, space, again)
        if expr.has(Undefined):
            return Undefined()
        return collected(context.limit(expr), space)
    except Undecided as question:
        return by_sign(question.quantity, expr, space, again)
    except Alternates:
        if not space.is_integer(n):
            raise NotApplicable("a negative number is raised to a real power") from None
        return _common([again(substitute(expr, {n: 2 * n + odd}), space) for odd in (0, 1)], space)


def _common(values: list[sp.Expr], space: Space) -> sp.Expr:
    """The value that all share, and `Undefined()` where they differ."""
    if len(set(values)) == 1:
        return values[0]
    first, second = values
    if first.is_Piecewise or second.is_Piecewise:
        cases = [
            (_common([a, b], inner), sp.And(s, t))
            for a, s in cases_of(first)
            for b, t in cases_of(second)
            if not is_empty(inner := space.assuming(s, t))
        ]
        return piecewise(cases)
    if any(value.is_infinite or isinstance(value, Undefined) for value in values):
        return Undefined()
    if is_zero(first - second, space):
        return first
    if sign(first - second, space) in Sign.NONZERO:
        return Undefined()
    return piecewise([(first, sp.Eq(first, second, evaluate=False)), (Undefined(), sp.true)])
