"""Bisecting a bounded box until ball arithmetic shows a strict sign on every piece."""

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, evaluate, exact
from derive.algebra.nodes import At, Computed
from derive.algebra.normal import normal_form
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, substitute

_BOXES = 2000


def is_positive_on_boxes(expr: sp.Expr, space: Space) -> bool:
    if expr.has(At, Computed, *FOLDS):
        return False
    expr, space = _in_shares(expr, space)
    symbols = sorted(expr.free_symbols, key=str)
    ranges = [space.ranges.get(symbol, Range()) for symbol in symbols]
    if not symbols or not all(known.low.is_Rational and known.high.is_Rational for known in ranges):
        return False
    facts = [f for f in space.facts if f.free_symbols <= set(symbols) and not f.has(At)]
    boxes = [[(exact(known.low), exact(known.high)) for known in ranges]]
    with ctx.workprec(64):
        for _ in range(_BOXES):
            if not boxes:
                return True
            box = boxes.pop()
            point = {s: arb(low).union(arb(high)) for s, (low, high) in zip(symbols, box)}
            outside = (_is_true(sp.Not(fact), point) for fact in facts)
            if not _is_true(sp.Gt(expr, 0, evaluate=False), point) and not any(outside):
                widths = [high - low for low, high in box]
                place = widths.index(max(widths))
                low, high = box[place]
                for half in ((low, (low + high) * fmpq(1, 2)), ((low + high) * fmpq(1, 2), high)):
                    boxes.append([*box[:place], half, *box[place + 1 :]])
    return False


def _is_true(test: sp.Basic, point: dict[sp.Symbol, arb]) -> bool:
    try:
        return bool(evaluate(test, point))
    except NoValue:
        return False


def _in_shares(expr: sp.Expr, space: Space) -> tuple[sp.Expr, Space]:
    """A function of k/N alone, for k in 0..N, is one of a share between 0 and 1."""
    for symbol in sorted(expr.free_symbols, key=str) if expr.is_rational_function() else ():
        for whole in sorted(space.ranges.get(symbol, Range()).high.free_symbols, key=str):
            share = sp.Dummy()
            scaled = normal_form(Space()).canonical(substitute(expr, {symbol: share * whole}))
            if not scaled.has(whole) and holds(
                (symbol >= 0) & (symbol <= whole) & (whole > 0), space
            ):
                expr, space = scaled, space.including({share: Range(sp.S.Zero, sp.S.One)})
    return expr, space
