"""A linear combination of sums is zero if, lined up, their terms cancel and so do the ends."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import sympy as sp

from derive.algebra.field import Field
from derive.algebra.nodes import Kummer
from derive.algebra.normal.held import exponents, linear
from derive.algebra.scoped import Sum
from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.splitting import split
from derive.algebra.tactics.plan import Plan, by_parts
from derive.algebra.tree import fresh, outermost, rewrite, substitute, unfold

_MATCHED = 6  # the most sums that are compared in pairs
_OVERHANG = 12  # the most terms by which one range may outrun the others


class _Series(NamedTuple):
    term: sp.Expr
    low: sp.Expr
    high: sp.Expr


def term_by_term(expr: sp.Expr, space: Space) -> Iterator[Plan]:
    if not expr.has(sp.Sum, Kummer):
        return
    index = fresh([expr, *space.ranges, *space.facts], "kjil")
    found = _linear_parts(rewrite(expr, Kummer, _as_series), index, space)
    if found is None:
        return
    rest, weighted = found
    tried = set()
    for method, lined_up in _alignments(weighted, index, space):
        if (key := tuple(lined_up)) not in tried:
            tried.add(key)
            yield from _compared(expr, rest, lined_up, index, space, method)


def by_matching(expr: sp.Expr, space: Space) -> Iterator[Plan]:
    """Two sums that are equal can stand for each other, wherever in the expression they are."""
    sums = [node for node in outermost(expr, sp.Sum) if node.free_symbols <= expr.free_symbols]
    if len(sums) <= _MATCHED and _linear_parts(expr, sp.Dummy(), space) is None:
        for first, second in combinations(sums, 2):
            merged = substitute(expr, {second: first})
            yield Plan("matching sums", [(first - second, space), (merged, space)])


def _as_series(node: Kummer) -> sp.Expr:
    a, b, z = node.args
    k = fresh([node])
    return Sum(sp.rf(a, k) / sp.rf(b, k) * z**k / sp.factorial(k), (k, 0, sp.oo))


def _linear_parts(
    expr: sp.Expr, index: sp.Symbol, space: Space
) -> tuple[sp.Expr, list[tuple[sp.Expr, _Series]]] | None:
    """The numerator, as a part without sums and a weight for each sum."""
    field = Field([expr])
    try:
        top = field(expr).top
    except ZeroDivisionError:
        return None
    places = [place for place, part in enumerate(field.symbols) if isinstance(part, sp.Sum)]
    weighted = []
    for place in places:
        top, *weights = field.coefficients(top, place) or [top]
        if len(weights) > 1 or any(w.degrees()[p] > 0 for w in weights for p in places):
            return None
        body, old, low, high = unfold(field.symbols[place])
        if not all(end.is_infinite or space.is_integer(end) for end in (low, high)):
            return None
        series = _Series(substitute(body, {old: index}), low, high)
        weighted += [(field.to_sympy(weight), series) for weight in weights]
    return (field.to_sympy(top), weighted) if weighted else None


def _alignments(
    weighted: list[tuple[sp.Expr, _Series]], index: sp.Symbol, space: Space
) -> Iterator[tuple[str, list[_Series]]]:
    def shifted(weight: sp.Expr, series: _Series, by: sp.Expr) -> _Series:
        term = weight * substitute(series.term, {index: index - by})
        return _Series(term, *(end if end.is_infinite else end + by for end in series[1:]))

    def powers(term: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        return exponents(sp.expand_power_base(term, force=True, deep=False))

    single = [(part, series) for weight, series in weighted for part in sp.Add.make_args(weight)]
    for x in sorted(weighted[0][1].term.free_symbols - {index}, key=str):
        totals = [
            sp.Add(*(powers(f).get(x, 0) for f in sp.Mul.make_args(weight * series.term)))
            for weight, series in single
        ]
        gaps = [sp.expand(total - totals[0]) for total in totals]
        line = linear(totals[0], index)
        if line and line[0] == 1 and all(map(space.is_integer, gaps)):
            yield "comparing coefficients", [shifted(*s, by) for s, by in zip(single, gaps)]
    first = weighted[0][1]
    starts = [
        0 if s.low.is_infinite or first.low.is_infinite else first.low - s.low for _, s in weighted
    ]
    nudges = product((0, 1, -1), repeat=len(weighted) - 1) if len(weighted) <= 3 else []
    options = [starts, [0] * len(weighted)]
    options += [[a + b for a, b in zip(starts, (0, *nudge))] for nudge in nudges]
    for option in options:
        yield "comparing terms", [shifted(*pair, by) for pair, by in zip(weighted, option)]
    if len(weighted) == 2 and not any(end.is_infinite for _, s in weighted for end in s[1:]):
        weight, (term, low, high) = weighted[1]
        turned = _Series(substitute(term, {index: -index}), -high, -low)
        yield (
            "comparing terms",
            [shifted(*weighted[0], 0), shifted(weight, turned, first.low + high)],
        )


def _compared(
    expr: sp.Expr, rest: sp.Expr, sums: list[_Series], index: sp.Symbol, space: Space, method: str
) -> Iterator[Plan]:
    def gaps(ends: list[sp.Expr]) -> list[sp.Expr]:
        return [sp.S.Zero if end == ends[0] else sp.expand(end - ends[0]) for end in ends]

    lows, highs = gaps([s.low for s in sums]), gaps([s.high for s in sums])
    if not all(gap.is_Integer and abs(gap) <= _OVERHANG for gap in lows + highs):
        return
    low, high = sums[0].low + max(lows), sums[0].high + min(highs)
    if not (low.is_infinite or high.is_infinite):
        ordered = sp.Ge(sp.expand(high - low + 1), 0, evaluate=False)
        if (verdict := decide(ordered, space)) is None:
            yield by_parts(expr, split(ordered, space))
        if not verdict:
            return
    ends = [
        substitute(series.term, {index: place})
        for series, below, above in zip(sums, lows, highs)
        for place in [
            *(low - i - 1 for i in range(max(lows) - below)),
            *(high + i + 1 for i in range(above - min(highs))),
        ]
    ]
    inner = space.including({index: Range(low, high, integer=True)})
    empty = not (low.is_infinite or high.is_infinite) and decide(sp.Lt(high, low), space)
    terms = sp.S.Zero if empty else sp.Add(*(series.term for series in sums))
    yield Plan(method, [(terms, inner), (sp.Add(rest, *ends), space)])
