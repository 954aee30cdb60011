"""The approximation of a model by the differential equation of its mean rate of change."""

from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import as_condition, combine, zeros
from derive.algebra.obligation import Identity
from derive.algebra.sign import holds
from derive.algebra.space import TIMES, Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model
from derive.model.reach import state_space
from derive.solve.approximate import concentrated, ode
from derive.solve.approximate.flow import Flow
from derive.solve.approximate.orbit import is_linear, mean_start
from derive.solve.approximate.rest import resting_point
from derive.solve.numeric.columns import is_analytic
from derive.solve.result import Problem, Solution, Status, Step, equation, joined

Formulas = dict[sp.Symbol, sp.Expr]  # one for each state


def solve(problem: Problem) -> Solution:
    model, question = problem.model, problem.subject
    drifts = ode.drifts(model)
    system = [
        equation(
            sp.Derivative(concentrated.as_means(s, model, model.time), model.time, evaluate=False),
            concentrated.as_means(drift, model, model.time),
        )
        for s, drift in drifts.items()
    ]
    step = Step("Put the mean for the state, and let it change smoothly:", displays=tuple(system))
    parts = [Solution(sp.S.Zero, (), [step], status=Status.APPROXIMATE, notes=(ode.NOTE,))]
    if isinstance(question, nodes.Request) and question.name == "ode":
        return joined(ode.mean_field(question, model), parts)
    if question.has(nodes.Changes, nodes.Count, nodes.Before):
        raise NotApplicable("it has no separate events to count")

    def path(state: sp.Symbol, time: sp.Expr) -> sp.Expr:
        concentrated.check_trial(time, model)
        parts.append(_path(problem, drifts, state, time - model.origin))
        return parts[-1].form

    plain = concentrated.along(path, concentrated.without_draws(question, model), model)
    rest = problem.solve(model, plain)
    return joined(rest.form, [*parts, rest])


def _path(problem: Problem, drifts: Formulas, state: sp.Symbol, elapsed: sp.Expr) -> Solution:
    model, drift, start = problem.model, drifts[state], mean_start(problem.model)
    timed = sp.Tuple(*drifts.values()).has(model.time)
    alone = not drift.has(model.time, *set(drifts) - {state})
    if not timed and is_linear(drifts, state):
        return _linear(problem, drifts, state, elapsed)
    if elapsed is sp.oo:
        if not alone:
            raise NotApplicable("the limit of a nonlinear system of several variables is not known")
        space = state_space(model)
        space = space.including({state: replace(space.ranges[state], integer=False)})
        return resting_point(state, drift, start[state], space, steps=False)
    if alone and (found := _riccati(state, drift, start[state], elapsed, model.space)):
        return found
    if timed:
        clock = sp.Symbol("_clock")
        drifts = {s: substitute(d, {model.time: clock}) for s, d in drifts.items()}
        drifts, start = drifts | {clock: sp.S.One}, start | {clock: model.origin}
    rates = sp.Tuple(*drifts.values())
    if rates.has(nodes.At) or not all(is_analytic(rates, other) for other in drifts):
        raise NotApplicable("the mean rate of change is not a smooth function of the state")
    wanted = list(drifts).index(state)
    flow = Flow(tuple(drifts), rates.args, tuple(start.values()), sp.Symbol("_elapsed"), wanted)
    step = Step("The equation is solved by Taylor steps, with a bound on each remainder.")
    return Solution(nodes.Computed(nodes.Held(flow), *flow.symbols[:-1], elapsed), (), [step])


def _linear(problem: Problem, drifts: Formulas, state: sp.Symbol, elapsed: sp.Expr) -> Solution:
    """A clock of rate 1 that adds the drift has the same linear equation for its mean."""
    time = fresh([*problem.model.space.ranges, *drifts], "tuz")
    update = {s: s + drift if is_linear(drifts, s) else s for s, drift in drifts.items()}
    space, start = problem.model.space.including({time: TIMES}), mean_start(problem.model)
    clocked = Model(space, start, (Event({}, update, "drift"),), continuous=True, counter=time)
    when = sp.oo if elapsed is sp.oo else time
    found = problem.solve(clocked, nodes.Expectation(nodes.At(state.name, when), True))
    return replace(found, form=substitute(found.form, {time: elapsed}), steps=())


def _riccati(
    x: sp.Symbol, drift: sp.Expr, start: sp.Expr, elapsed: sp.Expr, space: Space
) -> Solution | None:
    """x' = a x^2 + b x + c is a ratio of linear functions of s = tanh(R t/2)/(R/2).

    Here R^2 = b^2 - 4 a c, and s' = 1 - R^2 s^2/4.
    """
    quadratic = drift.as_poly(x)
    if quadratic is None or quadratic.degree() != 2:
        return None
    a, b, c = (tidy(coefficient, space) for coefficient in quadratic.all_coeffs())
    square = tidy(b**2 - 4 * a * c, space)
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(square)]
    if all(power.is_even or base.is_Rational and base >= 0 for base, power in factors):
        root = sp.Mul(*(base ** (power / 2) for base, power in factors))
    elif holds(sp.Ge(square, 0), space) or _changes_sign(x, drift, space):
        root = sp.sqrt(square)
    else:
        return None
    s, decay = sp.Dummy(), sp.Dummy()
    value = (start + (c + b * start / 2) * s) / (1 - (a * start + b / 2) * s)
    general = tidy(substitute(value, {s: 2 * (1 - decay) / (root * (1 + decay))}), space)
    faces = zeros(square, space)
    double = sp.Eq(square, 0) if faces is None else sp.Or(*map(as_condition, faces))
    cases = [
        (substitute(value, {s: elapsed}), double),
        (substitute(general, {decay: sp.exp(-root * elapsed)}), sp.true),
    ]
    obligation = Identity(
        "the formula satisfies the differential equation",
        sp.diff(value, s) * (1 - square * s**2 / 4),
        substitute(drift, {x: value}),
        space,
    )
    step = Step("This is a Riccati equation with constant coefficients.")
    # The solution ends where its denominator first vanishes, unless it is trapped between 0 and 1.
    below = 1 - (a * start + b / 2) * s
    late = 2 * (1 - sp.exp(-root * elapsed)) / (root * (1 + sp.exp(-root * elapsed)))
    exists = piecewise([(below.subs(s, elapsed), double), (below.subs(s, late), sp.true)]) > 0
    trapped = _changes_sign(x, drift, space) and holds((start >= 0) & (start <= 1), space)
    needs = () if trapped or holds(below.diff(s) >= 0, space) else (exists,)
    return Solution(combine(piecewise(cases), space), (obligation,), [step], needs)


def _changes_sign(x: sp.Symbol, drift: sp.Expr, space: Space) -> bool:
    at_0, at_1 = (substitute(drift, {x: end}) for end in (0, 1))
    return holds(sp.And(at_0 >= 0, at_1 <= 0), space.including({x: Range()}))
