"""Moments that close: if T m = A m for functions m of the state, then E m moves by A."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import sympy as sp

from derive.algebra.field import Field
from derive.algebra.linear import chain
from derive.algebra.nodes import At
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.check.formulas import Rejected, follows, require
from derive.check.rules.sequences import GIVES, require_formula
from derive.check.witness import Cases, Late, Linear, Row, Stage
from derive.model.explosion import require_no_explosion
from derive.model.model import Model, at_trial
from derive.model.operator import Branch, average, averaged, branches, starts
from derive.question.divisors import may_divide_by_zero
from derive.question.goal import Goal, Stretch, goal_of, without_time
from derive.question.times import Undecided

Table = list[tuple[sp.Expr, list[Branch]]]  # each event's rate and outcomes

STATEMENTS = (
    "the operator maps these moments to these combinations of each other",
    GIVES,
)


def require_late_mean(
    model: Model, body: sp.Expr, formula: sp.Expr, witness: Late, finite: bool = False
) -> None:
    """The formula is the body's mean; for an endless body, the limit of the means.

    `finite` says that the limit is known not to be infinite.
    """
    if isinstance(witness, Cases):
        values, space = dict(witness.values), model.space.assuming(witness.test)
        for symbol, value in values.items():
            sets = symbol in space.ranges and not value.has(*values, *model.variables, At)
            require(sets and follows(sp.Eq(symbol, value), space), f"the case sets {symbol}")
        require(witness.test.free_symbols <= space.ranges.keys(), "a case is one of parameters")
        inside = replace(model, space=space).fixing(values)
        special, value = substitute(body, values), substitute(formula, values)
        require_late_mean(inside, special, value, witness.inside, finite)
        outside = replace(model, space=model.space.assuming(sp.Not(witness.test)))
        require_late_mean(outside, body, formula, witness.outside, finite)
        return
    try:
        goal = without_time(goal_of(model, body))
    except Undecided:
        raise Rejected("the order of the question's times is not settled") from None
    require_formula(formula, steady_system(goal, witness), model.space, finite)


def steady_system(goal: Goal, witness: Linear) -> chain.Chain:
    """The witness as a product of constant matrices, once it is seen to be the goal."""
    model, lengths = goal.model, require_steps(goal, witness)
    start = [average(moment, starts(model)) for moment in witness.first]
    entries = [*start, *_entries(witness)]
    timed = not model.continuous and sp.Tuple(*entries).has(model.time)
    require(not timed, "the coefficients do not depend on the trial")
    variables = [sp.Dummy("z") for _ in lengths]
    field = Field([*entries, *variables])

    def row_of(row: Row) -> chain.Row:
        return {j: value for j, entry in row.items() if (value := field(entry))}

    stages = [
        chain.Stage(list(map(row_of, stage.rows)), length, z)
        for stage, length, z in zip(witness.stages, lengths, variables)
    ]
    first = list(map(field, start))
    return chain.Chain(field, first, stages, row_of(witness.readout), model.continuous)


def require_steps(goal: Goal, witness: Linear) -> list[sp.Expr | None]:
    """Each row is what the model makes of its moment. Gives how long each stage is repeated."""
    whole, earlier, lengths = goal.whole, witness.first, []
    constant = not sp.Tuple(*_entries(witness)).has(*whole.variables)
    require(constant, "the coefficients are not random")
    for stage, stretch in _aligned(goal, witness.stages):
        repeated = stage.acts == "throughout"
        require(len(stage.rows) == len(stage.moments), "each moment has one row")
        require(not repeated or stage.moments == earlier, "a repeated stage keeps its moments")
        table = [(e.rate, branches(e)) for e in stretch.events] if stretch else None
        for moment, row in zip(stage.moments, stage.rows):
            image = _image(moment, table, goal, flows=repeated and whole.continuous)
            _require_combination(image, row, earlier, goal, STATEMENTS[0])
        earlier = stage.moments
        lengths.append(stretch.length if stretch and repeated else None)
    _require_combination(
        [sp.Tuple(goal.function)], witness.readout, earlier, goal, "the moments give the mean"
    )
    _require_moments_exist(goal, witness)
    return lengths


def _aligned(goal: Goal, stages: list[Stage]) -> Iterator[tuple[Stage, Stretch | None]]:
    """Each stage with its stretch. Together they must last as long as the goal."""
    left = [
        (s, sp.S.One if s.length is None else s.length) for s in goal.stretches if s.length != 0
    ]
    for stage in stages:
        if stage.acts == "never":
            yield stage, None
            continue
        require(left, "the stages end where the question does")
        stretch, length = left.pop(0)
        if stage.acts == "throughout":
            require(length == stretch.length, "a repeated stage is a whole stretch")
        else:
            counted = length.is_Integer and (stretch.length is None or not goal.model.continuous)
            require(counted, "a single step is one of a known number")
            left[:0] = [(stretch, length - 1)] if length > 1 else []
        yield stage, stretch
    require(not left, "the stages end where the question does")


def _image(moment: sp.Expr, table: Table | None, goal: Goal, flows: bool) -> list[sp.Tuple]:
    """Terms to be added, each with the draws over which it is still to be averaged."""
    if table is None:
        return [sp.Tuple(moment)]
    draws = goal.whole.variables - set(goal.model.states)
    require(not moment.has(*draws, goal.model.time), "a moment is a function of the state")
    terms = [
        sp.Tuple(rate * row.probability * substitute(moment, row.update), *row.unlisted.items())
        for rate, rows in table
        for row in rows
    ]
    drifts = (moment.diff(state) * rate for state, rate in goal.drifts.items())
    return (
        [*terms, sp.Tuple(sp.Add(*drifts, *(-rate * moment for rate, _ in table)))]
        if flows
        else terms
    )


def _require_combination(
    terms: list[sp.Tuple], row: Row, moments: list[sp.Basic], goal: Goal, statement: str
) -> None:
    require(set(row) <= set(range(len(moments))), "a row names moments that there are")
    gap = sp.Tuple(*terms, *(sp.Tuple(-entry * moments[j]) for j, entry in row.items()))
    tables = [[(s, value) for value in goal.finite[s]] for s in goal.finite if gap.has(s)]
    states = (_total(substitute(gap, dict(values))) for values in product(*tables))
    require(all(is_zero(case, goal.model.space) for case in states), statement)


def _total(terms: sp.Tuple) -> sp.Expr:
    draws = {draw for _, *unlisted in terms for draw in unlisted}
    if not draws:
        return sp.Add(*(term for (term,) in terms))
    laws = (part for symbol, law in draws for part in (symbol, law.moment(1), law.moment(2)))
    field, means = Field([*laws, *(term for term, *_ in terms)]), []
    for term, *unlisted in terms:
        means.append(field(term))
        for symbol, law in reversed(unlisted):
            means[-1] = averaged(means[-1], symbol, law)
    return field.sum(means).to_sympy()


def _require_moments_exist(goal: Goal, witness: Linear) -> None:
    """A draw has all moments. So has the state, unless clocks drive it too fast."""
    whole = goal.whole
    moments = sp.Tuple(*witness.first, *(m for stage in witness.stages for m in stage.moments))
    plain = {test: sp.Gt(sp.Dummy(), 0) for test in moments.atoms(sp.Rel)}
    for factor in {f for moment in moments.xreplace(plain) for f in sp.Mul.make_args(moment)}:
        base, power = factor.as_base_exp()
        bounded = factor.is_Piecewise and not factor.has(*whole.states)
        require(bounded or (base.is_Atom and power.is_Integer), "each moment is a monomial")
    require_no_explosion(whole, sp.Tuple(goal.function, moments, *goal.drifts.values()))
    if may_divide_by_zero(
        whole, at_trial(sp.Tuple(goal.function, moments), {*whole.states}, whole.time)
    ):
        raise Rejected("the question divides by a state that may be zero")


def _entries(witness: Linear) -> list[sp.Basic]:
    rows = [witness.readout, *(row for stage in witness.stages for row in stage.rows)]
    return [entry for row in rows for entry in row.values()]
