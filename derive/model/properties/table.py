"""The operator table, with each operator's fixed and limit points."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy as sp

from derive.algebra.cases import zeros_in
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.operator import Branch, branches
from derive.model.reach import state_space
from derive.model.relevance import relevant

State = Mapping[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Operator:
    name: str  # of its clock, or ""
    outcomes: sp.Basic  # the condition on the draws under which it acts
    chance: sp.Expr  # its probability, or its rate
    update: State
    # For each variable that it changes, where they were found:
    fixed: Mapping[sp.Symbol, tuple[sp.Expr, ...]]
    limits: Mapping[sp.Symbol, tuple[tuple[sp.Expr, sp.Basic], ...]]  # each under a condition


@dataclass(frozen=True, eq=False)
class Study:
    """What the tests of all properties share."""

    model: Model
    space: Space  # with a range for each state and each draw
    operators: tuple[Operator, ...]
    rows: tuple[Branch, ...]
    responses: tuple[sp.Symbol, ...]  # the draws whose law depends on the state
    states: tuple[sp.Symbol, ...]  # those on which the responses depend; without any, all
    p: sp.Expr | None  # the probability of the one binary response, or else the one state

    @property
    def draws(self) -> dict[sp.Symbol, Distribution]:
        return {s: law for event in self.model.events for s, law in event.draws.items()}

    @property
    def chances(self) -> sp.Tuple:
        """The parameters of the responses' laws."""
        return sp.Tuple(*(part for s in self.responses for part in self.draws[s].parameters))

    @property
    def events(self) -> list[State]:
        """The distinct operators on the states that matter."""
        updates = ({s: operator.update[s] for s in self.states} for operator in self.operators)
        return list({tuple(update.values()): update for update in updates}.values())

    def after(self, expr: sp.Expr, *updates: State) -> sp.Expr:
        """A function of the state after these updates on successive trials."""
        for update in reversed(updates):
            later = {} if self.model.continuous else {self.model.time: self.model.time + 1}
            expr = substitute(expr, {**update, **later})
        return expr

    def at_start(self, expr: sp.Expr) -> sp.Expr:
        """On the first trial. A random first value stays free."""
        for state, start in reversed(list(self.model.start.items())):
            expr = expr if isinstance(start, Distribution) else substitute(expr, {state: start})
        return substitute(expr, {self.model.time: self.model.origin})


def study(model: Model) -> Study:
    draws = {symbol: law for event in model.events for symbol, law in event.draws.items()}
    space = state_space(model).including({symbol: law.range for symbol, law in draws.items()})
    responses = tuple(symbol for symbol, law in draws.items() if law.has(*model.states))
    inner = relevant(model, responses) if responses and not model.continuous else model
    laws = [inner.events[0].draws.get(symbol) for symbol in responses]
    if len(laws) == 1 and laws[0] is not None and laws[0].name == "Bernoulli":
        p = laws[0].parameters[0]
    else:
        parts = [part for symbol in responses for part in draws[symbol].parameters]
        shown = (s for s in model.states if not responses or shows(parts, s, model, space))
        p = next(shown, None) if len(model.states) == 1 else None
    constants = {s: model.start[s] for s in model.states if _is_constant(s, model)}
    model = model.mapped(lambda expr: substitute(expr, constants)) if responses else model
    rows = [(event, branches(event)) for event in model.events]
    operators = [op for event, table in rows for op in _operators(event, table, model, space)]
    flat = tuple(row for _, table in rows for row in table)
    return Study(model, space, tuple(operators), flat, responses, inner.states, p)


def _is_constant(state: sp.Symbol, model: Model) -> bool:
    start = model.start[state]
    random = isinstance(start, Distribution) or start.has(*model.states)
    return not random and all(event.update[state] == state for event in model.events)


def _operators(event: Event, rows: list[Branch], model: Model, space: Space) -> list[Operator]:
    groups: dict[tuple[sp.Expr, ...], list[Branch]] = defaultdict(list)
    for row in rows:
        groups[tuple(tidy(value, space) for value in row.update.values())].append(row)
    found = []
    for group in groups.values():
        update = group[0].update
        chance = tidy(event.rate * sp.Add(*(row.probability for row in group)), space)
        fixed = _fixed_points(update, space)
        limits = {s: _limits(s, update[s], model, space) for s in update}
        name = event.name if model.continuous else ""
        limits = {state: points for state, points in limits.items() if points}
        found.append(Operator(name, _outcomes(group, rows), chance, update, fixed, limits))
    return found


def _outcomes(group: list[Branch], rows: list[Branch]) -> sp.Basic:
    """The group's outcomes, without the draws that make no difference to membership."""
    draws = list(dict.fromkeys(draw for row in rows for draw in row.drawn))

    def seen(row: Branch, among: list[sp.Symbol]) -> tuple[sp.Expr | None, ...]:
        return tuple(row.drawn.get(draw) for draw in among)

    for draw in draws[::-1]:
        fewer = [other for other in draws if other != draw]
        inside = {seen(row, fewer) for row in group}
        if sum(seen(row, fewer) in inside for row in rows) == len(group):
            draws = fewer
    tests = (sp.And(*(sp.Eq(d, row.drawn[d]) for d in draws if d in row.drawn)) for row in group)
    return sp.Or(*tests)


def _fixed_points(update: State, space: Space) -> dict[sp.Symbol, tuple[sp.Expr, ...]]:
    moves = {s: move for s, value in update.items() if (move := tidy(value - s, space)) != 0}
    if any(move.has(sp.Piecewise) for move in moves.values()):
        return {}
    if not any(move.has(*(moves.keys() - {s})) for s, move in moves.items()):
        rational = {s: move for s, move in moves.items() if move.is_rational_function(s)}
        found = {s: tuple(zeros_in(move, s, space)) for s, move in rational.items()}
        # An equation of a higher degree may have solutions that were not found.
        return {
            s: z for s, z in found.items() if z or sp.degree(moves[s].as_numer_denom()[0], s) < 3
        }
    lines = [move.as_poly(*moves) for move in moves.values()]
    if any(line is None or line.total_degree() > 1 for line in lines):
        return {}
    points = [point for point in sp.linsolve(list(moves.values()), *moves) if not point.has(*moves)]
    return {s: (tidy(value, space),) for point in points for s, value in zip(moves, point)}


def is_moebius(expr: sp.Expr, state: sp.Symbol, space: Space) -> bool:
    parts = [part.as_poly(state) for part in tidy(expr, space).as_numer_denom()]
    return all(part is not None and part.degree() <= 1 for part in parts)


def has_cases(expr: sp.Basic) -> bool:
    """Whether it may jump or bend, so that its derivative does not tell the whole story."""
    return expr.has(sp.Piecewise, sp.Min, sp.Max, sp.Abs, sp.floor, sp.ceiling, sp.Mod)


def is_one_to_one(expr: sp.Expr, state: sp.Symbol, space: Space) -> bool:
    """Moebius, or with a slope of one sign in the state, whatever that of its constant factor."""
    if not expr.has(state) or has_cases(expr) or (slope := tidy(expr.diff(state), space)) == 0:
        return False
    varying = slope.as_independent(state, as_Add=False)[1]
    return is_moebius(expr, state, space) or any(
        sign(varying, space) in side for side in (Sign.NONNEGATIVE, Sign.NONPOSITIVE)
    )


def shows(parts: Iterable[sp.Expr], state: sp.Symbol, model: Model, space: Space) -> bool:
    """Whether one of these quantities tells the value of the state."""
    others = (model.time, *(model.variables - {state}))
    return any(not part.has(*others) and is_one_to_one(part, state, space) for part in parts)


def _limits(
    state: sp.Symbol, value: sp.Expr, model: Model, space: Space
) -> tuple[tuple[sp.Expr, sp.Basic], ...]:
    """Repeating a Moebius map leads from all but a fixed point to the one that attracts."""
    if value.has(model.time, *(model.variables - {state})) or not is_moebius(value, state, space):
        return ()
    slope = tidy(value.diff(state), space)
    if slope == 1:
        step = tidy(value - state, space)
        options = [(sp.oo, [step > 0]), (-sp.oo, [step < 0])]
    else:
        fixed = zeros_in(tidy(value - state, space), state, space)
        slopes = [(point, tidy(substitute(slope, {state: point}), space)) for point in fixed]
        options = [(point, [] if a == 1 else [a > -1, a < 1]) for point, a in slopes]
        if not slope.has(state):
            options += [
                (sp.oo, [slope > 1, state > fixed[0]]),
                (-sp.oo, [slope > 1, state < fixed[0]]),
            ]
    found = []
    for point, tests in options:
        verdicts = [(test, decide(test, space)) for test in tests]
        if all(verdict is not False for _, verdict in verdicts):
            found.append((point, sp.And(*(test for test, verdict in verdicts if verdict is None))))
    return tuple(found)
