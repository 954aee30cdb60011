"""A safe route for means in a model whose operators all shrink one state towards one point."""

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import rewrite, substitute
from derive.emit.python.procedures.kernels import panels
from derive.emit.python.procedures.long_run import interior_plan
from derive.emit.python.procedures.tables import function_of, routine
from derive.emit.python.slopes import slope
from derive.emit.python.walks import Lattice
from derive.errors import NotApplicable
from derive.solve.numeric.chain import chain_for, ordered
from derive.solve.numeric.plan import Equation, Plan

_DISTANCE = sp.Symbol("_distance")


def on_panels(lattice: Lattice, question: sp.Expr, by: sp.Symbol | None = None) -> sp.Expr:
    """The question as one routine, so that its means cancel in the routine's own precision.

    With `by`, it is the question's derivative by that parameter.
    """
    if question.has(sp.oo, nodes.Passage):
        return _totals(lattice, question, by)
    if by is not None:
        raise NotApplicable("only totals are differentiated on panels")
    return _moments(lattice, question)


def _moments(lattice: Lattice, question: sp.Expr) -> sp.Expr:
    trial = lattice.model.time
    side = -1 if holds(sp.Le(lattice.distance, 0), lattice.model.space) else 1
    place = {lattice.state: lattice.point + side * _DISTANCE}
    moments: dict[sp.Tuple, sp.Symbol] = {}

    def in_moments(mean: sp.Basic) -> sp.Expr:
        function, found = lattice.given_state(mean.args[0], trial), sp.S.Zero
        for term in sp.Add.make_args(sp.expand(substitute(function, place))):
            weight, power = term.as_independent(_DISTANCE, as_Add=False)
            base, order = sp.powsimp(power).as_base_exp()
            if base == _DISTANCE and not order.has(_DISTANCE):
                symbol = sp.Symbol(f"_moment{len(moments)}")
                weight *= moments.setdefault(sp.Tuple(order, trial - 1), symbol)
            elif power != 1:
                raise NotApplicable("it is not made of moments")
            found += weight
        return found

    answer = sp.expand(rewrite(question, nodes.Expectation, in_moments))
    if not moments or answer.has(sp.Sum, sp.Product):
        raise NotApplicable("it is not made of moments")
    chances = [substitute(chance, place) for chance in lattice.chances]
    used = sp.Tuple(*lattice.rates, *chances, lattice.distance, *moments, answer).free_symbols
    table = [
        lattice.rates,
        function_of([_DISTANCE], chances),
        side * lattice.distance,
        list(map(list, moments)),
        function_of(list(moments.values()), answer),
    ]
    parameters = ordered(used - {_DISTANCE, *moments.values()})
    return routine(panels, "_stepped", [], table, sp.S.One, parameters)


def _totals(lattice: Lattice, question: sp.Expr, by: sp.Symbol | None) -> sp.Expr:
    space, rates = lattice.model.space, list(lattice.rates)
    equations, readings = list[sp.Tuple](), dict[sp.Symbol, sp.Tuple]()

    def read(plan: Plan) -> sp.Expr:
        side, first = _side(plan, lattice.point, space), len(equations)

        def moved(expr: sp.Expr) -> sp.Expr:
            return substitute(expr, {plan.x: lattice.point + side * _DISTANCE})

        def kind(image: sp.Expr) -> int:
            rate = tidy((image - lattice.point) / (plan.x - lattice.point), space)
            if rate not in rates:
                raise NotApplicable("an equation has an operator that the model lacks")
            return rates.index(rate)

        for e in plan.equations:
            terms = [(first + j, kind(image), moved(w)) for j, own in e.terms for w, image in own]
            equations.append(sp.Tuple(moved(e.reward), tuple(terms)))
        found = plan.constant
        for weight, j, place in plan.readings:
            symbol = sp.Symbol(f"_reading{len(readings)}")
            readings[symbol] = sp.Tuple(first + j, side * (place - lattice.point))
            found += weight * symbol
        return found

    if (reward := lattice.reward(question)) is not None:
        answer = read(_first_step(lattice, reward))
    else:
        answer = rewrite(
            question, nodes.Expectation, lambda mean: read(_plan(lattice, mean.args[0]))
        )
    if not readings:
        raise NotApplicable("there is no equation to solve")
    if by is not None:
        answer, readings = _slope_of_answer(answer, readings, len(equations), by)
        equations = _with_slopes(equations, rates, by, space)
    used = sp.Tuple(*rates, *equations, *readings.values(), answer).free_symbols
    rows = [[reward, [[int(j), int(k), w] for j, k, w in terms]] for reward, terms in equations]
    places = [[int(j), place] for j, place in readings.values()]
    table = [rates, function_of([_DISTANCE], rows), places, function_of(list(readings), answer)]
    parameters = ordered(used - {_DISTANCE, *readings})
    return routine(panels, "_marched", [], table, sp.S.One, parameters)


def _with_slopes(
    equations: list[sp.Tuple], rates: list[sp.Expr], by: sp.Symbol, space: Space
) -> list[sp.Tuple]:
    """The equations, then their derivatives by the distance, then those by the parameter."""
    count, found = len(equations), list(equations)
    for offset, x in ((count, _DISTANCE), (2 * count, by)):
        for reward, terms in equations:
            chained = []
            for j, kind, weight in terms:
                chained += [
                    (j, kind, slope(tidy(weight, space), x)),
                    (j + count, kind, weight * slope(rates[kind] * _DISTANCE, x)),
                    (j + offset, kind, weight if x == by else 0),
                ]
            kept = tuple(term for term in chained if term[2] != 0)
            found.append(sp.Tuple(slope(tidy(reward, space), x), kept))
    return found


def _slope_of_answer(
    answer: sp.Expr, readings: dict[sp.Symbol, sp.Tuple], count: int, by: sp.Symbol
) -> tuple[sp.Expr, dict[sp.Symbol, sp.Tuple]]:
    """The chain rule, and the readings of `_with_slopes` that it needs."""
    found, needed = slope(answer, by), dict(readings)
    for symbol, (j, place) in readings.items():
        along, across = sp.Symbol(f"{symbol}_along"), sp.Symbol(f"{symbol}_across")
        needed |= {along: sp.Tuple(j + count, place), across: sp.Tuple(j + 2 * count, place)}
        found += slope(answer, symbol) * (along * slope(place, by) + across)
    return found, needed


def _side(plan: Plan, point: sp.Expr, space: Space) -> int:
    """On which side of the fixed point the state stays."""
    for side in (1, -1):
        if all(holds(sp.Ge(side * (place - point), 0), space) for _, _, place in plan.readings):
            return side
    raise NotApplicable("the state may start on either side of the fixed point")


def _plan(lattice: Lattice, body: sp.Expr) -> Plan:
    chain, horizon = chain_for(lattice.model, body)
    if horizon is sp.oo:
        plan = interior_plan(chain, lattice.model.space, False)
        if not plan.stationary:
            return plan
    raise NotApplicable("it is not a total over all trials")


def _first_step(lattice: Lattice, reward: sp.Expr) -> Plan:
    """The equation of a total, divided by the distance to the fixed point, where the total is 0."""
    x, point = lattice.state, lattice.point
    terms = tuple(
        (rate * chance, point + rate * (x - point))
        for rate, chance in zip(lattice.rates, lattice.chances)
    )
    equation = Equation(reward / (x - point), ((0, terms),))
    reading = lattice.start - point, 0, lattice.start
    return Plan(x, point, lattice.start, (equation,), readings=(reading,))
