"""Commuting operators: where the order of events is immaterial, their counts fix the state.

Operators commute if, in some coordinate, each only adds to the state or each only multiplies it.
The coordinates tried are the state, its distance from a common fixed point, and its odds.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from derive.algebra.tree import indicator, rewrite, substitute
from derive.data.generation.rounding import is_blur
from derive.data.likelihood.forward import Recursion
from derive.model.distribution import Distribution

_MOST_EVENTS = 16

Counter = Callable[[Sequence[int]], sp.Symbol]  # of how often some of the events have occurred


def by_counts(general: Recursion, laws: Mapping[sp.Symbol, Distribution]) -> Recursion | None:
    """The same likelihood, carrying only states that no parameter affects, if there is one."""
    if general.weights or any(is_blur(state.name) for state in general.start):
        return None
    known = {*general.columns, *general.start}
    start, update, closed = {}, {}, {}
    for state, step in general.update.items():
        if step.free_symbols <= known and not general.start[state].free_symbols:
            start[state], update[state] = general.start[state], step
            continue
        used = [draw for draw in general.columns[:-1] if step.has(draw)]
        outcomes = [[value for value, _ in laws[draw].outcomes or ()] for draw in used]
        events = [dict(zip(used, values)) for values in product(*outcomes)]
        if step.free_symbols & known - {state, *used} or not 0 < len(events) <= _MOST_EVENTS:
            return None

        def counter(chosen: Sequence[int], events: Sequence[dict] = events) -> sp.Symbol:
            tests = [[sp.Eq(*pair, evaluate=False) for pair in events[k].items()] for k in chosen]
            count = sp.Symbol(f"_count_{len(start)}")
            start[count] = sp.S.Zero
            update[count] = count + sp.Add(*(sp.Mul(*map(indicator, test)) for test in tests))
            return count

        operators = [substitute(step, event) for event in events]
        closed[state] = _closed(state, general.start[state], operators, counter)
        if closed[state] is None:
            return None
    if any(step.free_symbols & closed.keys() for step in update.values()):
        return None
    return replace(general, start=start, update=update, term=_put(general.term, closed))


def _put(expr: sp.Expr, closed: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Substitute, without SymPy's slow attempts to simplify each logarithm and exponential."""

    def inside(node: sp.Expr) -> sp.Expr:
        return (
            closed.get(node, node)
            if node.is_Symbol
            else node.func(_put(node.args[0], closed), evaluate=False)
        )

    return rewrite(expr, (sp.Symbol, sp.log, sp.exp), inside)


def _closed(
    state: sp.Symbol, first: sp.Expr, operators: Sequence[sp.Expr], counter: Counter
) -> sp.Expr | None:
    def counted(effects: Sequence[sp.Expr], idle: int) -> list[tuple[sp.Expr, sp.Symbol]]:
        return [
            (effect, counter([k for k, other in enumerate(effects) if other == effect]))
            for effect in dict.fromkeys(effects)
            if effect != idle
        ]

    shifts = [operator - state for operator in operators]
    if not any(shift.has(state) for shift in shifts):
        return first + sp.Add(*(shift * count for shift, count in counted(shifts, 0)))
    for factors, inverse in _scalings(state, first, operators):
        if not any(factor.has(state) for factor in factors):
            return inverse(sp.Mul(*(factor**count for factor, count in counted(factors, 1))))
    return None


def _scalings(
    state: sp.Symbol, first: sp.Expr, operators: Sequence[sp.Expr]
) -> Iterator[tuple[list[sp.Expr], Callable[[sp.Expr], sp.Expr]]]:
    """For each coordinate, what the operators multiply it by, and the state after a factor."""
    yield [operator / state for operator in operators], lambda factor: first * factor
    if not all(operator.is_rational_function(state) for operator in operators):
        return
    slopes = [operator.diff(state) for operator in operators]
    if any(slope.has(state) for slope in slopes):
        odds = [sp.cancel(after / (1 - after) * (1 - state) / state) for after in operators]
        yield odds, lambda factor: first * factor / (1 - first + first * factor)
        return
    offsets = [substitute(operator, {state: 0}) for operator in operators]
    moving = [
        (slope, offset) for slope, offset in zip(slopes, offsets) if (slope, offset) != (1, 0)
    ]
    rests = {sp.cancel(offset / (1 - slope)) if slope != 1 else sp.nan for slope, offset in moving}
    rest = rests.pop() if len(rests) == 1 else sp.nan
    if rest is not sp.nan and sp.denom(rest).is_Number:
        yield slopes, lambda factor: first * factor + rest * (1 - factor)
