"""A mean as a goal: a first law, and stretches of time over which one operator acts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from derive.algebra.nodes import At, Before, Changes, Count, Passage
from derive.algebra.scoped import Integral
from derive.algebra.sign import holds
from derive.algebra.tree import fresh, indicator, outermost, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.model.model import Event, Model
from derive.model.reach import finite_values
from derive.question.paths import described
from derive.question.times import in_order

# When a comparison of the trial changes its truth: on the threshold (0), or just after it (1).
_CHANGES = {"<": [0], ">=": [0], "<=": [1], ">": [1], "==": [0, 1], "!=": [0, 1]}


@dataclass(frozen=True)
class Stretch:
    events: tuple[Event, ...]
    begin: sp.Expr
    length: sp.Expr | None  # None: the one event happens once, at an instant


@dataclass(frozen=True)
class Goal:
    """The mean of `function` of the state, after the stretches have acted on the model's start."""

    model: Model  # with the added variables
    stretches: tuple[Stretch, ...]
    function: sp.Expr
    meanings: Mapping[sp.Symbol, sp.Expr]
    drifts: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)  # rates of steady change

    @cached_property
    def whole(self) -> Model:
        """A model that can take any step of any stretch, for what holds throughout."""
        kept = {state: state for state in self.model.states}
        events = [event for stretch in self.stretches for event in stretch.events]
        # A drift counts as a jump, so that neither an integral nor its copy looks constant.
        if self.drifts:
            events.append(Event({}, {s: s + rate for s, rate in self.drifts.items()}))
        return replace(
            self.model, events=tuple(replace(e, update={**kept, **e.update}) for e in events)
        )

    @cached_property
    def finite(self) -> dict[sp.Symbol, tuple[sp.Rational, ...]]:
        """The values of each state that takes only a few."""
        return {
            s: values for s, values in finite_values(self.whole).items() if s not in self.drifts
        }


def goal_of(model: Model, body: sp.Expr) -> Goal:
    if model.opening is not None:
        raise NotApplicable("the scenario does not begin at the model's start")
    return _of_clocks(model, body) if model.continuous else _of_trials(model, body)


def _extended(
    model: Model,
    start: Mapping[sp.Symbol, sp.Expr],
    update: Callable[[Event], Mapping[sp.Symbol, sp.Expr]],
) -> Model:
    kept = {state: state for state in start}
    events = (replace(e, update={**e.update, **kept, **update(e)}) for e in model.events)
    return replace(model, start={**model.start, **start}, events=tuple(events))


def _span(begin: sp.Expr, end: sp.Expr) -> sp.Expr:
    return end if end is sp.oo else end - begin


def _of_trials(model: Model, body: sp.Expr) -> Goal:
    (model, function, horizon), meanings = described(model, body)
    trial, time = model.trial, model.time
    tests = {
        test: _threshold(test, model)
        for expr in trial.expressions
        if time in expr.free_symbols
        for test in outermost(expr, sp.Rel)
        if time in test.free_symbols and not test.free_symbols & model.variables
    }
    ends = horizon.args if isinstance(horizon, sp.Max) else [horizon]
    changes = [at + lag for operator, at in tests.values() for lag in _CHANGES[operator]]
    marks = in_order([sp.S.One, *changes, *ends], model)
    stretches = []
    for i in range(marks.index(1), max(map(marks.index, ends))):
        passed = marks[: i + 1]
        truth = {}
        for test, (operator, at) in tests.items():
            side = 1 if at + 1 in passed else -1 if at not in passed else 0
            side = 1 if operator in ("<", ">=") and at in passed else side
            truth[test] = sp.Rel(side, 0, operator)
        event = trial.mapped(lambda expr: substitute(expr, truth))  # noqa: B023
        length = _span(marks[i], marks[i + 1])
        stretches.append(Stretch((event,), marks[i], length))
    return Goal(model, tuple(stretches), function, meanings)


def _threshold(test: sp.Rel, model: Model) -> tuple[str, sp.Expr]:
    """The test as `trial <operator> threshold`."""
    for candidate in (test, test.reversed):
        at = model.time - (candidate.lhs - candidate.rhs)
        if model.time not in at.free_symbols and model.space.is_integer(at):
            return candidate.rel_op, at
    raise NotApplicable("a condition on the trial is not a plain comparison with a whole number")


def _of_clocks(model: Model, body: sp.Expr) -> Goal:
    if model.is_timed(model.events):
        raise NotApplicable("the rates change with time")
    taken = [body, *model.names]
    meanings: dict[sp.Symbol, sp.Expr] = {}
    drifts: dict[sp.Symbol, sp.Expr] = {}

    def added(letters: str, meaning: sp.Expr) -> sp.Symbol:
        state = next((s for s, old in meanings.items() if old == meaning), None)
        state = fresh([*taken, *meanings], letters) if state is None else state
        meanings[state] = meaning
        return state

    def accumulated(node: sp.Expr) -> sp.Expr:
        nonlocal model
        if isinstance(node, sp.Integral):
            quantity, index, low, high = unfold(node)
            bare = rewrite(quantity, At, lambda a: a.variable if a.index == index else a)
            if bare.has(index, At):
                raise NotApplicable("an integrand is not a function of the state alone")
            state = added("IJ", Integral(quantity, (index, 0, model.time)))
            drifts[state] = bare
        else:
            quantity, low, high = node.args
            state = added("CDGH", node.func(quantity, 0, model.time))

        def step(event: Event) -> dict[sp.Symbol, sp.Expr]:
            if isinstance(node, Changes):
                moved = sp.Ne(substitute(quantity, event.update), quantity)
                return {state: state + indicator(moved)}
            return {state: state + int(isinstance(node, Count) and node.name == event.name)}

        if not holds(sp.Le(low, high, evaluate=False), model.space):
            raise NotApplicable("a window may end before it begins")
        model = _extended(model, {state: sp.S.Zero}, step)
        return At(state.name, high) - (0 if low == 0 else At(state.name, low))

    if body.has(Passage):
        raise NotApplicable("it asks for a time of passage")
    body = rewrite(body, (Changes, Count, sp.Integral), accumulated)
    points = model.readings(body)
    if any(node.variable not in model.start for node in points) or body.has(Before):
        raise NotApplicable("it needs a draw, or the state before an event that the model lacks")
    times = in_order([sp.S.Zero, *(node.index for node in points)], model)
    if times[0] != 0:
        raise NotApplicable("a time comes before the start")
    values: dict[sp.Basic, sp.Symbol] = {}
    stretches = []
    for time, following in zip(times, [*times[1:], None]):
        now = [node for node in points if node.index == time]
        if following is None:
            values |= {node: node.variable for node in now}
            break
        values |= {node: added("SRQ", node) for node in now}
        if now:
            copies = {values[node]: node.variable for node in now}
            stretches.append(Stretch((Event({}, copies),), time, None))
        stretches.append(Stretch(model.events, time, _span(time, following)))
    unset = {state: sp.S.Zero for state in meanings if state not in model.start}
    model = _extended(model, unset, lambda event: {})
    return Goal(model, tuple(stretches), substitute(body, values), meanings, drifts)


def without_time(plan: Goal) -> Goal:
    """Make the trial's number, and each power c^trial, a state variable."""
    model, time = plan.model, plan.model.time
    parts = [e for stretch in plan.stretches for event in stretch.events for e in event.expressions]
    if model.continuous or not any(time in part.free_symbols for part in parts):
        return plan
    taken = model.names
    clocks: dict[sp.Expr, sp.Symbol] = {}  # by the ratio from trial to trial; 1 is the number

    def clock(ratio: sp.Expr) -> sp.Symbol:
        return clocks.setdefault(ratio, fresh([*taken, *clocks.values()], "GHT"))

    def steady(node: sp.Expr) -> sp.Expr:
        if time not in node.exp.free_symbols or time in node.base.free_symbols:
            return timeless(node.base) ** node.exp
        slope = sp.expand(node.exp).coeff(time)
        first = substitute(node, {time: 1})
        if time in sp.expand(node.exp - slope * time).free_symbols:
            raise NotApplicable("an exponent is not linear in the trial")
        return first * clock(node.base**slope) if node.base**slope != 1 else first

    def timeless(expr: sp.Basic) -> sp.Basic:
        return rewrite(expr, (sp.Pow, sp.exp), steady) if time in expr.free_symbols else expr

    def counted(expr: sp.Basic) -> sp.Basic:
        expr = timeless(expr)
        return substitute(expr, {time: clock(sp.S.One)}) if time in expr.free_symbols else expr

    events = [stretch.events[0].mapped(counted) for stretch in plan.stretches]
    update = {s: s + 1 if ratio == 1 else ratio * s for ratio, s in clocks.items()}
    meanings = {s: time if ratio == 1 else ratio ** (time - 1) for ratio, s in clocks.items()}
    stretches = (
        Stretch((replace(event, update={**event.update, **update}),), old.begin, old.length)
        for old, event in zip(plan.stretches, events)
    )
    model = replace(model, start={**model.start, **dict.fromkeys(update, sp.S.One)})
    return Goal(model, tuple(stretches), plan.function, {**plan.meanings, **meanings})
