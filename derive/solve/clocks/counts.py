"""The law of counts, when the state goes back and forth between two phases or stays in one.

Each stay is then exponential, so the number of moves by a given time has a Poisson or a
confluent hypergeometric law, and every count and the phase follow from that number.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from derive.algebra.cases import Values
from derive.algebra.nodes import Kummer
from derive.algebra.obligation import Identity, Obligation
from derive.algebra.scoped import Sum
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, piecewise, substitute
from derive.algebra.zero import is_zero
from derive.errors import NoMethod, NotApplicable
from derive.model.jumps import State, Table, table
from derive.model.model import Model
from derive.model.operator import apply, starts
from derive.model.relevance import without_constants
from derive.question.times import at_one_time
from derive.solve import summing
from derive.solve.clocks.capped import by_capping
from derive.solve.clocks.counters import tallied
from derive.solve.result import Narration, Problem, Solution, Step, equation

ZERO = sp.S.Zero
_WHOLE = Range(ZERO, integer=True)


@dataclass(frozen=True)
class _Stay:
    """A phase, the one move out of it, and at most one event that is counted but does not move."""

    phase: dict[sp.Symbol, sp.Expr]
    rate: sp.Expr
    gains: State
    idle_rate: sp.Expr
    idle_gains: State


def solve(problem: Problem) -> Solution:
    model, body = tallied(*without_constants(problem.model, problem.subject))
    try:
        return _by_route(model, *at_one_time(model, body))
    except NotApplicable:
        with suppress(NotApplicable, NoMethod):
            return by_capping(model, body, problem.solve)
        raise


def _by_route(model: Model, function: sp.Expr, time: sp.Expr) -> Solution:
    jumps = table(model, model.events, function.free_symbols)
    counters, space = jumps.counters, model.space
    if time is sp.oo or not counters:
        raise NotApplicable("it reads no count at a finite time")
    first, *others = starts(model)
    if others or first.unlisted:
        raise NotApplicable("the start is random")
    route = _route(jumps, dict(first.update), space)
    taken = [function, *space.ranges, *model.variables]
    moves = fresh(taken, "mil")
    rings = fresh([*taken, moves], "ril")
    values = _after(route, counters, dict(first.update), moves, rings - moves)
    function = substitute(function, values)
    inner = space.including({moves: _WHOLE, rings: _WHOLE})
    obligations = list(_hypotheses(model, route, counters))
    if any(stay.idle_rate != 0 for stay in route):
        total = tidy(route[0].rate + route[0].idle_rate, space)
        if not all(is_zero(stay.rate + stay.idle_rate - total, space) for stay in route):
            raise NotApplicable("the total rate of the counted events depends on the phase")
        a, b = (tidy(stay.rate / total, space) for stay in (route[0], route[-1]))
        index = fresh([*taken, moves, rings], "il")
        law = summing.Law(moves, ZERO, rings, lambda m: _given_rings(m, rings, a, b, index, space))
        outer = summing.Law(rings, ZERO, sp.oo, lambda r: _poisson(r, total * time))
        form = summing.mean(summing.mean(function, law, inner), outer, inner)
        steps = Narration(lambda: _ring_steps(law, outer))
    else:
        a, b = route[0].rate * time, route[-1].rate * time
        law = summing.Law(
            moves, ZERO, sp.oo, lambda m: _alternating(m, sp.floor(m / 2), a, b, space)
        )
        if function.has(sp.floor(moves / 2)) and len(route) == 2:
            form = _by_parity(function, moves, route, time, inner)
        else:
            form = summing.mean(function, law, inner)
        obligations += _forward_equations()
        steps = Narration(lambda: _move_steps(route, law, time))
    if any(limits[2] is sp.oo for node in form.atoms(sp.Sum) for limits in node.limits):
        raise NotApplicable("the question does not confine the count to finitely many values")
    return Solution(form, tuple(obligations), steps)


def _route(jumps: Table, first: Values, space: Space) -> list[_Stay]:
    """The phases in the order visited; after the last comes the first again."""
    counters = jumps.counters
    start = phase = {state: first[state] for state in jumps.states if state not in counters}
    if not all(value.is_Rational for value in start.values()):
        raise NotApplicable("the first phase depends on the parameters")
    route: list[_Stay] = []
    while not route or phase != start:
        moving: list[tuple[sp.Expr, State, Values]] = []
        idle: list[tuple[sp.Expr, State, Values]] = []
        for after, rate in jumps.at(phase, space).items():
            values = dict(zip(jumps.states, after))
            gains = tuple(values.pop(counter) - counter for counter in counters)
            (idle if values == phase and phase else moving).append((rate, gains, values))
        if len(moving) > 1 or len(idle) > 1 or len(route) == 2:
            raise NotApplicable("the state does not simply alternate between two phases")
        nothing = (ZERO, (ZERO,) * len(counters), start)
        rate, gains, following = moving[0] if moving else nothing
        idle_rate, idle_gains, _ = idle[0] if idle else nothing
        route.append(_Stay(phase, rate, gains, idle_rate, idle_gains))
        phase = following
    return route


def _after(
    route: list[_Stay], counters: list[sp.Symbol], first: Values, moves: sp.Expr, idled: sp.Expr
) -> dict[sp.Symbol, sp.Expr]:
    """The state after so many moves and so many idle events."""
    one, other, back = route[0], route[-1], sp.floor(moves / 2)
    idle = {stay.idle_gains for stay in route if stay.idle_rate != 0} or {one.idle_gains}
    if len(idle) > 1:
        raise NotApplicable("a count grows in one phase otherwise than in the other")
    values = {s: v + (other.phase[s] - v) * (moves - 2 * back) for s, v in one.phase.items()}
    for counter, a, b, c in zip(counters, one.gains, other.gains, idle.pop()):
        values[counter] = first[counter] + a * moves + (b - a) * back + c * idled
    return values


def _by_parity(
    function: sp.Expr, moves: sp.Symbol, route: list[_Stay], time: sp.Expr, space: Space
) -> sp.Expr:
    """The mean of a function that tells an odd number of moves from an even one."""
    a, b = (stay.rate for stay in route)
    odd = tidy(a / (a + b), space) * (1 - sp.exp(-tidy(a + b, space) * time))
    parts = []
    for parity, mass in enumerate((1 - odd, odd)):

        def chance(half: sp.Expr, parity: int = parity) -> sp.Expr:
            return _alternating(2 * half + parity, half, a * time, b * time, space)

        part = substitute(function, {sp.floor(moves / 2): moves, moves: 2 * moves + parity})
        parts.append(summing.mean(part, summing.Law(moves, ZERO, sp.oo, chance, mass=mass), space))
    return sp.Add(*parts)


def _poisson(count: sp.Expr, mean: sp.Expr) -> sp.Expr:
    return mean**count * sp.exp(-mean) / sp.factorial(count)


def _alternating(moves: sp.Expr, half: sp.Expr, a: sp.Expr, b: sp.Expr, space: Space) -> sp.Expr:
    """The chance of so many moves in unit time, when their rates are a, b, a, b, ...

    `half` is floor(moves/2). Partial fractions would cancel badly, and fail at a = b.
    """
    if moves == 0 or a == b:
        return _poisson(moves, a)
    series = Kummer(half + 1, moves + 1, tidy(b - a, space))
    return a ** (moves - half) * b**half * sp.exp(-b) * series / sp.factorial(moves)


def _given_rings(
    moves: sp.Expr, rings: sp.Expr, a: sp.Expr, b: sp.Expr, index: sp.Symbol, space: Space
) -> sp.Expr:
    """The chance of so many moves in so many tries, when their chances are a, b, a, b, ...

    The failures in each phase are negative binomial; the sum shares them out.
    """
    half, idle = sp.floor(moves / 2), rings - moves
    here, there = tidy(1 - a, space), tidy(1 - b, space)
    ways = sp.binomial(index + half, index) * sp.binomial(rings - half - index - 1, idle - index)
    shared = Sum(ways * here**index * there ** (idle - index), (index, 0, idle))
    general = a ** (moves - half) * b**half * shared
    return piecewise([(here**rings, sp.Eq(moves, 0)), (general, sp.true)])


def _hypotheses(
    model: Model, route: list[_Stay], counters: list[sp.Symbol]
) -> Iterator[Obligation]:
    """The route is the whole generator, as the model's own operator shows on any function."""
    states = [*route[0].phase, *counters]
    f = sp.Function("f")
    image = apply(model, f(*states))
    for stay, following in zip(route, [*route[1:], route[0]]):
        here = f(*stay.phase.values(), *counters)
        moved = f(*following.phase.values(), *map(sp.Add, counters, stay.gains))
        idled = f(*stay.phase.values(), *map(sp.Add, counters, stay.idle_gains))
        right = stay.rate * (moved - here) + stay.idle_rate * (idled - here)
        statement = "the generator has these jumps and no others"
        yield Identity(statement, substitute(image, stay.phase), right, model.space)


def _forward_equations() -> Iterator[Obligation]:
    """The law of the moves satisfies Kolmogorov's equations, power by power of the time.

    With the factor exp(-b t) removed, u_m' = r_(m-1) u_(m-1) + (b - r_m) u_m.
    """
    a, b, i, k = sp.symbols("a b i k")
    space = Space({i: _WHOLE, k: _WHOLE})

    def term(moves: int, power: sp.Expr) -> sp.Expr:
        law = _alternating(2 * i + moves, i + moves // 2, a, b, space)
        ((top, bottom, z),) = [node.args for node in law.atoms(Kummer)]
        rising = [sp.factorial(x + power - 1) / sp.factorial(x - 1) for x in (top, bottom)]
        series = rising[0] / rising[1] * z**power / sp.factorial(power)
        return law.xreplace({Kummer(top, bottom, z): series}) * sp.exp(b)

    for moves, entering, leaving in ((1, a, b), (2, b, a)):
        statement = "the law of the moves satisfies the forward equation"
        left = (2 * i + moves + k + 1) * term(moves, k + 1)
        right = entering * term(moves - 1, k + 1) + (b - leaving) * term(moves, k)
        yield Identity(statement, left, right, space)
        left, right = (
            (2 * i + moves) * term(moves, ZERO),
            entering * term(moves - 1, ZERO),
        )
        yield Identity(statement, left, right, space)


def _move_steps(route: list[_Stay], law: summing.Law, time: sp.Expr) -> Iterator[Step]:
    chance, m = sp.Function("P"), law.index
    if len(route) == 1:
        yield Step("The counted events come at the constant rate {0}.", (route[0].rate,))
    else:
        yield Step(
            "The state alternates between two phases. It leaves the first at rate {0}, and the "
            "second at rate {1}.",
            (route[0].rate, route[1].rate),
        )
    yield Step(
        "So the forward equations give the chance of {0} moves by time {1} as",
        (m, time),
        (equation(chance(m), law.chance(m)),),
    )


def _ring_steps(law: summing.Law, outer: summing.Law) -> Iterator[Step]:
    chance, m, r = sp.Function("P"), law.index, outer.index
    yield Step(
        "The counted events come at one rate in both phases, so their number {0} has the law",
        (r,),
        (equation(chance(r), outer.chance(r)),),
    )
    yield Step(
        "Each either moves the state to its other phase or fails to. The failures in each phase "
        "are negative binomial, so {0} of the {1} events are moves with chance",
        (m, r),
        (equation(sp.Function("Q")(m, r), law.chance(m)),),
    )
