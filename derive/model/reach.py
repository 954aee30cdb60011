"""Which values a model's state can reach. Every answer may include more, and never fewer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, product
from typing import Any

import sympy as sp
from flint import fmpq

from derive import limits
from derive.algebra.evaluate import evaluate
from derive.algebra.field import to_rational
from derive.algebra.memory import remembered
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.model.operator import Branch, branches, starts

MOST_VALUES = 64
_FEW_VALUES = 12

Configuration = tuple[fmpq, ...]


class _Unbounded(Exception):
    """A variable that turned out not to be finite."""


def finite_values(model: Model) -> dict[sp.Symbol, tuple[sp.Rational, ...]]:
    """The state variables that take only a few numbers, with those in the order first reached."""
    states, reached = finite_states(model)
    return {
        state: tuple(map(to_rational, dict.fromkeys(row[i] for row in reached)))
        for i, state in enumerate(states)
    }


@remembered
def finite_states(model: Model) -> tuple[tuple[sp.Symbol, ...], list[Configuration]]:
    """Those variables, and their joint values."""
    moves = [(event.rate, row) for event in model.all_events() for row in branches(event)]
    first = [(sp.S.One, row) for row in starts(model)]
    read = set().union(*((rate * row.probability).free_symbols for rate, row in moves))
    states = [s for s in model.states if s in read or not _accumulates(s, moves)]
    # Where a chance depends on a symbolic size, a count will go on up to it.
    sized = any(model.space.is_integer(symbol) for symbol in read & {*model.parameters})
    while True:
        try:
            most = _FEW_VALUES if sized else MOST_VALUES
            return tuple(states), _explore(states, first, moves, model.space, most)
        except _Unbounded as error:
            states.remove(error.args[0])


def _accumulates(state: sp.Symbol, moves: list[tuple[sp.Expr, Branch]]) -> bool:
    """A quick sign that exploring would be wasted: something is added, whatever the value."""
    steps = [row.update[state] - state for _, row in moves]
    return any(step != 0 for step in steps) and not any(step.has(state) for step in steps)


def _explore(
    states: list[sp.Symbol],
    first: list[tuple[sp.Expr, Branch]],
    moves: list[tuple[sp.Expr, Branch]],
    space: Space,
    most: int,
) -> list[Configuration]:
    seen: list[set[fmpq]] = [set() for _ in states]
    reached: dict[Configuration, None] = {}
    waiting: list[Configuration] = []

    def follow(rows: list[tuple[sp.Expr, Branch]], point: Mapping[sp.Symbol, fmpq]) -> None:
        for rate, row in rows:
            factors = [*sp.Mul.make_args(rate), *sp.Mul.make_args(row.probability)]
            if any(_known(factor, point) == 0 for factor in factors):
                continue
            options = [_possible(row.update[state], point, space) for state in states]
            for state, values, old in zip(states, options, seen):
                old.update(values)
                if not values or len(old) > most:
                    raise _Unbounded(state)
            for after in product(*options):
                if after not in reached:
                    reached[after] = None
                    waiting.append(after)

    follow(first, {})
    for configuration in waiting:
        if len(reached) > limits.OUTCOMES:
            raise _Unbounded(max(zip(seen, states), key=lambda pair: len(pair[0]))[1])
        follow(moves, dict(zip(states, configuration)))
    return list(reached)


def _known(expr: sp.Basic, point: Mapping[sp.Symbol, fmpq]) -> fmpq | bool | None:
    try:
        value = evaluate(expr, point)
    except (LookupError, ArithmeticError):
        return None
    return value if isinstance(value, fmpq | bool) else None


def _possible(expr: sp.Expr, point: Mapping[sp.Symbol, fmpq], space: Space) -> list[fmpq]:
    """The numbers that an expression can be when only some of its symbols are known.

    The list is empty if they are not a few numbers.
    """
    if isinstance(value := _known(expr, point), fmpq):
        return [value]
    if expr.is_Symbol:
        known = space.ranges.get(expr, Range())
        few = known.integer and known.low.is_Integer and known.high in (known.low, known.low + 1)
        return [fmpq(k) for k in range(known.low, known.high + 1)] if few else []
    if expr.is_Piecewise:
        parts = []
        for case, test in expr.args:
            if (verdict := _known(test, point)) is not False:
                parts.append(_possible(case, point, space))
            if verdict:
                break
        return list(dict.fromkeys(chain(*parts))) if all(parts) else []
    if not (expr.is_Add or expr.is_Mul):
        return []
    found, *others = parts = [_possible(part, point, space) for part in expr.args]
    for values in others:
        found = list(dict.fromkeys(a + b if expr.is_Add else a * b for a in found for b in values))
    return [fmpq(0)] if expr.is_Mul and [0] in parts else found


@remembered
def state_space(model: Model, thorough: bool = True) -> Space:
    """The model's space with a range for each state that no step can leave.

    Likely bounds are proposed, and those that are not inductive are dropped until all are.
    Unless `thorough`, only the unit interval and the first values' own domains are proposed.
    """
    finite = finite_values(model)
    moves = [(event.rate, row) for event in model.all_events() for row in branches(event)]
    first = starts(model)
    whole, facts = set(model.states), _likely_bounds(model, finite, thorough)

    def space_of() -> Space:
        ranges = {}
        for state in model.states:
            low, high = (
                _tightest(state, kinds, facts) for kinds in ((sp.Gt, sp.Ge), (sp.Lt, sp.Le))
            )
            if state in finite:
                low, high = (min(finite[state]), False), (max(finite[state]), False)
            ends = (low or (-sp.oo, False), high or (sp.oo, False))
            ranges[state] = Range(ends[0][0], ends[1][0], ends[0][1], ends[1][1], state in whole)
        return model.space.including(ranges).assuming(
            *(f for f in facts if not (f.lhs.is_Symbol and f.rhs.is_Rational))
        )

    def prune(space: Space, rows: Iterable[tuple[sp.Expr, Branch]]) -> bool:
        before = len(whole) + len(facts)
        for rate, row in rows:
            inner = within(space, rate, row)
            whole.difference_update(s for s in model.states if not inner.is_integer(row.update[s]))
            facts[:] = [fact for fact in facts if holds(substitute(fact, row.update), inner)]
        return before != len(whole) + len(facts)

    prune(model.space, [(sp.S.One, row) for row in first])
    while prune(space := space_of(), moves):
        pass
    return space


def is_bounded(model: Model, state: sp.Symbol) -> bool:
    """Whether the state stays between bounds that do not grow."""
    space = state_space(model)
    known = [*space.ranges[state].bounds(state), *(f for f in space.facts if isinstance(f, sp.Rel))]
    loose = [model.time, *(s for s in model.states if not _is_finite(space.ranges[s]))]
    sides = {fact.rel_op[0] for fact in known if fact.lhs == state and not fact.rhs.has(*loose)}
    return sides >= {"<", ">"}


def _is_finite(known: Range) -> bool:
    return not (known.low.is_infinite or known.high.is_infinite)


def path_space(model: Model) -> Space:
    """The model's space, knowing the range of each state and draw on any trial, as in `x[j]`."""
    ranges = dict(state_space(model).ranges)
    ranges |= {draw: law.range for event in model.events for draw, law in event.draws.items()}
    families = dict(model.space.families)
    for variable in model.variables & ranges.keys():
        known = ranges[variable]
        low = -sp.oo if known.low.has(*model.variables, model.time) else known.low
        high = sp.oo if known.high.has(*model.variables, model.time) else known.high
        families[variable.name] = replace(known, low=low, high=high)
    return replace(model.space, families=families)


def _likely_bounds(
    model: Model, finite: Mapping[sp.Symbol, object], thorough: bool
) -> list[sp.Basic]:
    """Bounds by 0, 1 and -1, by the first value, by a size, and by the first value's own domain."""
    space, found = model.space, []
    named = {start: state for state, start in model.start.items() if start in space.ranges}
    sizes = [symbol for symbol in model.parameters if space.is_integer(symbol)]
    plain = [state for state in model.states if state not in finite]
    for state in plain:
        start = model.start[state]
        own = [] if isinstance(start, Distribution) or start.has(*model.states) else [start]
        ends = [(sp.Ge, end) for end in (-1, 0, 1, *own)] + [(sp.Gt, 0), (sp.Lt, 1)]
        ends += [(sp.Le, end) for end in (0, 1, *own, *sizes)]
        if not thorough:
            ends = [] if start in space.ranges else [(sp.Ge, 0), (sp.Le, 1)]
        found += [kind(state, end, evaluate=False) for kind, end in ends]
        if start in space.ranges:
            found += [substitute(bound, named) for bound in space.ranges[start].bounds(start)]
    found += [substitute(fact, named) for fact in space.facts if fact.has(*named)]
    if thorough and 1 < len(plain) <= 6:  # probabilities of several responses
        found.append(sp.Le(plain[-1], 1 - sp.Add(*plain[:-1]), evaluate=False))
        found.append(sp.Ge(plain[-1], 1 - sp.Add(*plain[:-1]), evaluate=False))
    return [fact for fact in dict.fromkeys(found) if isinstance(fact, sp.Rel)]


def _tightest(
    state: sp.Symbol, kinds: tuple[Any, Any], facts: list[sp.Basic]
) -> tuple[sp.Rational, bool] | None:
    """The best numerical bound on one side, and whether it is strict."""
    side = 1 if kinds[0] is sp.Gt else -1
    ends = [
        (fact.rhs, isinstance(fact, kinds[0]))
        for fact in facts
        if isinstance(fact, kinds) and fact.lhs == state and fact.rhs.is_Rational
    ]
    return max(ends, key=lambda end: (side * end[0], end[1]), default=None)


def within(space: Space, rate: sp.Expr, row: Branch) -> Space:
    """What is known when a branch is taken: its draws' ranges, and that it was possible."""
    inner = space.including({symbol: law.range for symbol, law in row.unlisted.items()})
    chances = [*sp.Mul.make_args(rate), *sp.Mul.make_args(row.probability)]
    facts = []
    for chance in chances:
        # A positive chance such as 1 - k/N keeps a whole k one step inside its bound.
        chance = chance.base if chance.is_Pow and chance.exp.is_positive else chance
        top = _numerator(chance) if chance.is_Add else chance
        if not top.is_Rational and inner.is_integer(top) and _at_least(top, sp.S.Zero, inner):
            facts.append(sp.Gt(top, 0, evaluate=False))
    return inner.assuming(*facts)


@remembered
def _numerator(chance: sp.Expr) -> sp.Expr:
    return sp.numer(sp.together(chance))


def _at_least(a: sp.Expr, b: sp.Expr, space: Space) -> bool:
    return holds(sp.Ge(a, b, evaluate=False), space)
