"""A model with finite draws as a table of moves, cut down to what one question needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import sympy as sp
from flint import fmpq

from derive.algebra.evaluate import Point
from derive.algebra.field import to_rational
from derive.algebra.nodes import At, Passage
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import FOLDS, JUMPS, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Model, as_bare
from derive.model.operator import Branch, average, average_draws, branches, starts
from derive.question.growth import Growth
from derive.question.paths import stateful

_LONGEST_LAG = 3  # each trial multiplies the terms of a function by the number of moves


@dataclass(frozen=True)
class Move:
    chance: sp.Expr
    after: tuple[sp.Expr, ...]  # one value for each of the chain's states


@dataclass(frozen=True)
class Chain:
    """A Markov chain, and the function of its state whose mean is wanted."""

    states: tuple[sp.Symbol, ...]
    time: sp.Symbol  # the current trial, inside a move
    starts: tuple[Move, ...]
    moves: tuple[Move, ...]
    function: sp.Expr

    @property
    def steps(self) -> sp.Tuple:
        """Every formula of the moves."""
        return sp.Tuple(*(e for move in self.moves for e in (move.chance, *move.after)))

    @property
    def parameters(self) -> set[sp.Symbol]:
        first = sp.Tuple(*(e for move in self.starts for e in (move.chance, *move.after)))
        inside = (self.steps.free_symbols | self.function.free_symbols) - {self.time}
        return (inside | first.free_symbols) - set(self.states)

    def values(self, move: Move) -> dict[sp.Symbol, sp.Expr]:
        return dict(zip(self.states, move.after))

    def mapped(self, change: Callable[[sp.Expr], sp.Expr]) -> Chain:
        def table(moves: tuple[Move, ...]) -> tuple[Move, ...]:
            return merged(Move(change(m.chance), tuple(map(change, m.after))) for m in moves)

        return Chain(
            self.states, self.time, table(self.starts), table(self.moves), change(self.function)
        )

    def at(self, point: Point) -> Chain:
        """The chain with numbers for its parameters."""
        values = {symbol: point[symbol] for symbol in self.parameters}
        if not all(isinstance(value, fmpq) for value in values.values()):
            raise NotApplicable("bounds need rational values of the parameters")
        numbers = {symbol: to_rational(value) for symbol, value in values.items()}
        return self.mapped(lambda expr: substitute(expr, numbers))

    def needs(self, states: Iterable[sp.Symbol]) -> set[sp.Symbol]:
        """These states, and all that their updates read."""
        found = set(states) & set(self.states)
        updates = [self.values(move) for move in self.moves]
        read = {s for update in updates for state in found for s in update[state].free_symbols}
        more = (read & set(self.states)) - found
        return self.needs(found | more) if more else found

    @property
    def drivers(self) -> set[sp.Symbol]:
        """The states on which the chances depend, at once or later."""
        return self.needs(sp.Tuple(*(move.chance for move in self.moves)).free_symbols)

    @property
    def compared(self) -> set[sp.Symbol]:
        """The states that are compared or rounded, and so must be kept exact."""
        return self.needs(sp.Tuple(*sp.Tuple(self.steps, self.function).atoms(*JUMPS)).free_symbols)

    def stays_whole(self, state: sp.Symbol) -> bool:
        read = self.needs([state])
        whole = Space(dict.fromkeys([*read, self.time], Range(integer=True)))
        moves = (*self.starts, *self.moves)
        return all(whole.is_integer(self.values(move)[s]) for move in moves for s in read)

    def only(self, kept: set[sp.Symbol]) -> Chain:
        places = [i for i, state in enumerate(self.states) if state in kept]

        def table(moves: tuple[Move, ...]) -> tuple[Move, ...]:
            return merged(Move(m.chance, tuple(m.after[i] for i in places)) for m in moves)

        states = tuple(self.states[i] for i in places)
        return replace(self, states=states, starts=table(self.starts), moves=table(self.moves))

    def asking(self, function: sp.Expr) -> Chain:
        """The part of the chain that decides the mean of a function."""
        return replace(self, function=function).only(
            self.drivers | self.needs(function.free_symbols)
        )


def merged(moves: Iterable[Move]) -> tuple[Move, ...]:
    """One move for each outcome, and none that cannot happen."""
    chances: dict[tuple[sp.Expr, ...], sp.Expr] = {}
    for move in moves:
        known = chances.get(move.after)
        chances[move.after] = move.chance if known is None else tidy(known + move.chance, Space())
    return tuple(Move(chance, after) for after, chance in chances.items() if chance != 0)


def chain_for(model: Model, body: sp.Expr) -> tuple[Chain, sp.Expr]:
    """A chain and a trial, perhaps `oo`, on which the mean of its function is E(body)."""
    if model.continuous or model.opening:
        raise NotApplicable("the model does not run in trials from its own start")
    if (present := _on_one_trial(model, body)) is not None:
        return chain_of(model, present[0]), present[1]
    longer, function, horizon = stateful(model, body)
    chain = chain_of(longer, function)
    return _with_own_clock(chain) if horizon is sp.oo else chain, horizon


def _with_own_clock(chain: Chain) -> Chain:
    """Where only the first few trials differ, a state that counts them stands for the trial."""
    tests = [test for test in chain.steps.atoms(sp.Rel) if test.has(chain.time)]
    numbered = all(test.lhs == chain.time and test.rhs.is_Integer for test in tests)
    if (
        not tests
        or not numbered
        or substitute(chain.steps, dict.fromkeys(tests, sp.true)).has(chain.time)
    ):
        return chain
    clock, last = sp.Symbol("_clock"), max(test.rhs for test in tests) + 1
    later = piecewise([(clock + 1, clock < last), (last, sp.true)])
    first = tuple(Move(move.chance, (*move.after, sp.S.One)) for move in chain.starts)
    moves = tuple(Move(move.chance, (*move.after, later)) for move in chain.moves)
    longer = replace(chain, states=(*chain.states, clock), starts=first, moves=moves)
    return longer.mapped(lambda expr: substitute(expr, {chain.time: clock}))


def _on_one_trial(model: Model, body: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """A body about a few neighbouring trials needs no added state: it is averaged backwards."""
    nodes = model.readings(body)
    if not nodes or body.has(*FOLDS, Passage):
        return None
    lags = [0 if n.index == nodes[0].index else n.index - nodes[0].index for n in nodes]
    if not all(sp.S(lag).is_Integer for lag in lags) or max(lags) - min(lags) > _LONGEST_LAG:
        return None
    trial = nodes[0].index + min(lags)
    whole = model.space.is_integer(trial) and holds(sp.Ge(trial, 1), model.space)
    if not (trial is sp.oo or whole):
        return None
    if not any(lags) and not as_bare(body, nodes).has(*model.trial.draws):
        return as_bare(body, nodes), trial
    rows = branches(model.trial)
    # A rare draw of a large value keeps its share of the mean, but none of the limit.
    if trial is sp.oo and (not Growth(model).is_bounded(body)):
        return None
    if any(row.probability.has(model.time) for row in rows):
        return None
    if not any(lags):
        return average_draws(as_bare(body, nodes), rows), trial
    if any(e.has(model.time, At) for e in model.trial.expressions) or any(r.unlisted for r in rows):
        return None
    for now in range(max(lags), min(lags) - 1, -1):
        present = [node for node, lag in zip(nodes, lags) if lag == now]
        drawn = [node for node in present if node.variable in model.trial.draws]
        body = as_bare(average(as_bare(body, drawn), rows), present)
    return body, trial


def chain_of(model: Model, function: sp.Expr) -> Chain:
    """The model's own chain, without the states that never change or do not matter."""
    time = sp.Symbol("_trial")

    def table(rows: list[Branch]) -> tuple[Move, ...]:
        moves = []
        for row in rows:
            parts = sp.Tuple(row.probability, *(row.update[state] for state in model.states))
            for draw in row.unlisted:
                if parts.has(draw):
                    raise NotApplicable(f"the values of {draw} cannot be listed")
            chance, *after = substitute(parts, {model.time: time})
            moves.append(Move(chance, tuple(after)))
        return merged(moves)

    first, moves = table(starts(model)), table(branches(model.trial))
    constants = {
        state: first[0].after[i]
        for i, state in enumerate(model.states)
        if {move.after[i] for move in moves} == {state} and len({m.after[i] for m in first}) == 1
    }
    chain = Chain(model.states, time, first, moves, function)
    chain = chain.mapped(lambda expr: substitute(expr, constants))
    return chain.asking(chain.function)


@dataclass(frozen=True)
class Domain:
    """Where a procedure's parameters lie. Unlike a `Space`, it can be compared and printed."""

    ranges: tuple[tuple[sp.Symbol, Range], ...]
    facts: tuple[sp.Basic, ...]

    @classmethod
    def of(cls, chain: Chain, space: Space) -> Domain:
        symbols = space.needed(chain.parameters)
        ranges = tuple((symbol, space.ranges.get(symbol, Range())) for symbol in symbols)
        return cls(ranges, tuple(f for f in space.facts if f.free_symbols <= set(symbols)))

    @property
    def space(self) -> Space:
        return Space(dict(self.ranges), self.facts)


def ordered(symbols: set[sp.Symbol]) -> tuple[sp.Symbol, ...]:
    return tuple(sorted(symbols, key=str))
