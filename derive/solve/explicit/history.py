"""The explicit formula of each variable that a question needs, with its proof."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp

from derive.algebra.graphs import closure
from derive.algebra.nodes import At, Dot, MatrixPower
from derive.algebra.obligation import ByRule, Obligation
from derive.algebra.powers import gathered
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import TRIALS, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, piecewise, substitute
from derive.check.rules import induction
from derive.check.witness import Induction
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Model, at_trial
from derive.solve.explicit.linear import N, outcomes, recurrence
from derive.solve.explicit.scales import Scale, W, linearise
from derive.solve.result import Problem, Solution, Step, equation


@dataclass(frozen=True)
class Solved:
    formulas: Mapping[sp.Symbol, sp.Expr]  # of n, and the draws before trial n
    steps: tuple[Step, ...]

    @property
    def witness(self) -> Induction:
        return Induction(list(self.formulas.items()))

    def obligations(self, model: Model) -> tuple[Obligation, ...]:
        """For a method that builds on the formulas."""
        rule = partial(induction.require_formulas, model, self.witness)
        return (ByRule(" and ".join(induction.STATEMENTS), rule),) if self.formulas else ()


def solve(problem: Problem) -> Solution:
    model, node = problem.model, problem.subject
    variable, trial = node.variable, node.index
    if model.continuous or model.opening:
        raise NotApplicable("it needs trials that are counted from the model's own start")
    if model.is_random(trial) or not model.space.is_integer(trial):
        raise NotApplicable("the trial must be a whole number; ask for a mean, as in E(p[oo])")
    if variable not in model.start:
        return Solution(node, ())
    solved = explicit(model, [variable])
    form = substitute(solved.formulas[variable], {N: trial})
    needed = () if holds(trial >= 1, model.space) else (trial >= 1,)
    return Solution(form, (), solved.steps, needed, witness=solved.witness)


def explicit(model: Model, variables: Iterable[sp.Symbol]) -> Solved:
    """The formulas of some state variables and of all that their updates read."""
    model = replace(model, space=model.space.including({N: TRIALS}))
    reads = {state: _reads(model, state) for state in model.states}
    needed = set().union(*(reads[variable] | {variable} for variable in variables))
    done = Solved({}, ())
    for state in sorted(model.states, key=lambda state: len(reads[state] | {state})):
        if state in needed and state not in done.formulas:
            group = [
                other for other in model.states if other in reads[state] and state in reads[other]
            ]
            new = _coupled(model, group, done) if len(group) > 1 else _single(model, state, done)
            done = Solved(
                {**done.formulas, **new.formulas},
                done.steps + new.steps,
            )
    return done


def _reads(model: Model, state: sp.Symbol) -> set[sp.Symbol]:
    """The states that its update reads, at once or through others."""

    def sources(reader: sp.Symbol) -> list[sp.Symbol]:
        return [other for other in model.states if model.trial.update[reader].has(other)]

    return closure(sources(state), sources)


def _update(model: Model, state: sp.Symbol, done: Solved) -> sp.Expr:
    """The update, with the draws on trial n and the formulas that are already known."""
    draws = {draw: At(draw.name, N) for draw in model.trial.draws}
    return substitute(model.trial.update[state], {**draws, **done.formulas})


def _single(model: Model, state: sp.Symbol, done: Solved) -> Solved:
    space, start, update = (
        model.space,
        induction.first_value(model, state),
        _update(model, state, done),
    )
    if not update.has(state):
        return _lagged(state, start, update)
    table = outcomes(model.trial.update[state], model)
    updates = [substitute(update, outcome.values) for outcome in table]
    drawn = {s.name: law.range for s, law in model.start.items() if isinstance(law, Distribution)}
    scale = linearise(updates, state, start, replace(space, families={**space.families, **drawn}))
    if scale is None:
        raise NotApplicable(
            f"no transformation was found that makes the operators on {state} linear"
        )
    rule = recurrence(table, scale.lines, space)
    w = rule.solution(W, [*model.variables])
    general = _transformed_back(w, scale, state, space)
    formula = _oriented(substitute(general, {state: start}), start, rule.centre, space)
    steps = _narrate(model, state, scale.forward, rule.step, w)
    return Solved({state: formula}, () if update == state else tuple(steps))


def _oriented(formula: sp.Expr, start: sp.Expr, centre: sp.Expr, space: Space) -> sp.Expr:
    """In 1 - p_1 and not p_1 - 1."""
    if centre == 0 or not (centre == 1 or holds(start <= centre, space)):
        return formula
    gap = sp.Dummy()  # SymPy would multiply -1 into a bare sum
    return formula.xreplace({start - centre: -gap}).xreplace({gap: centre - start})


def _lagged(state: sp.Symbol, start: sp.Expr, update: sp.Expr) -> Solved:
    """A variable that forgets its own past."""
    formula = sp.Add(*map(gathered, sp.Add.make_args(substitute(update, {N: N - 1}))))
    if formula.has(At, sp.Sum, sp.Product) or substitute(formula, {N: 1}) != start:
        formula = piecewise([(start, sp.Eq(N, 1)), (formula, sp.true)])
    step = Step(
        "The update of {0} does not read its old value:",
        (state,),
        (equation(At(state.name, N + 1), update),),
    )
    return Solved({state: formula}, (step,))


def _transformed_back(w: sp.Expr, scale: Scale, state: sp.Symbol, space: Space) -> sp.Expr:
    """The formula from any first value, written so that a fixed point is no division by zero."""
    if scale.back == W:
        return substitute(w, {W: state})
    rate, rest = w.diff(W), substitute(w, {W: 0})
    if isinstance(scale.forward, sp.log):
        value = scale.forward.args[0] ** rate * sp.exp(rest)
        return scale.back.xreplace({sp.exp(W): value})
    held = {sp.Dummy(): part for part in (rate, rest)}
    a, b = (part if part.is_Atom else name for name, part in held.items())
    mapped = substitute(scale.back, {W: a * scale.forward + b})
    return substitute(tidy(mapped, space), held)


def _narrate(
    model: Model, state: sp.Symbol, forward: sp.Expr, step: Callable[[sp.Expr], sp.Expr], w: sp.Expr
) -> Iterator[Step]:
    name = state.name
    if forward != state:
        name = fresh(model.names, "wvzu").name
        yield Step(
            "Every operator is linear in",
            displays=(equation(At(name, N), at_trial(forward, {state}, N)),),
        )
    yield Step(
        "With the draws as indicators, one recurrence covers every outcome:",
        displays=(equation(At(name, N + 1), step(At(name, N))),),
    )
    if forward == state:
        yield Step("Induction on {0} gives the formula for {1}.", (N, At(name, N)))
    else:
        solved = equation(At(name, N), substitute(w, {W: At(name, 1)}))
        yield Step("By induction on {0},", (N,), (solved,))


def _coupled(model: Model, group: list[sp.Symbol], done: Solved) -> Solved:
    """s[n+1] = A s[n] + b[n] with a constant matrix A gives s[n] in powers of A."""
    space, names = model.space, ", ".join(map(str, group))
    updates = [_update(model, state, done) for state in group]
    table = outcomes(sp.Tuple(*(model.trial.update[state] for state in group)), model)
    rows, inputs = [], []
    for update in updates:
        moved = [substitute(update, outcome.values) for outcome in table]
        row = [tidy(sp.diff(moved[0], state), space) for state in group]
        if any(entry.has(N, At, *group) for entry in row):
            raise NotApplicable(f"{names} are not coupled by a constant matrix")
        linear = sp.Add(*(entry * state for entry, state in zip(row, group)))
        rests = [tidy(value - linear, space) for value in moved]
        if any(rest.has(*group) for rest in rests):
            raise NotApplicable(f"{names} are not coupled by a constant matrix")
        rows.append(sp.Tuple(*row))
        inputs.append(tidy(sp.Add(*(r * o.flag for r, o in zip(rests, table))), space))
    j, matrix = fresh([*space.ranges, *model.variables, *inputs]), sp.Tuple(*rows)
    starts, column = sp.Tuple(*(induction.first_value(model, s) for s in group)), sp.Tuple(*inputs)
    formulas: dict[sp.Symbol, sp.Expr] = {}
    for state in group:
        pick = sp.Tuple(*(int(other == state) for other in group))
        driven = Dot(pick, MatrixPower(matrix, N - 1 - j), substitute(column, {N: j}))
        formulas[state] = Dot(pick, MatrixPower(matrix, N - 1), starts)
        formulas[state] += Sum(driven, (j, 1, N - 1)) if set(inputs) != {0} else 0
    text = "Each trial multiplies the vector {0} by {1}, and adds {2}. Now use induction."
    return Solved(formulas, (Step(text, (sp.Tuple(*group), matrix, column)),))
