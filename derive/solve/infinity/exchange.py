"""The search for a reason for which the limit of the means is the mean of the limit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import by_cases, cases_of, equalities
from derive.algebra.nodes import At, Computed, Undefined
from derive.algebra.obligation import Checked
from derive.algebra.sign import decide, holds
from derive.algebra.space import Space
from derive.algebra.tree import conjuncts, piecewise, substitute
from derive.algebra.zero import is_zero
from derive.check.rules import contraction
from derive.check.rules.exchange import Duties, bounds, duties
from derive.check.witness import Bound, Contraction, Exchange, Late
from derive.errors import NoMethod, NotApplicable
from derive.language.printer import to_text
from derive.model.model import Model
from derive.model.reach import state_space
from derive.question.growth import Growth
from derive.question.times import Undecided
from derive.solve.moments.closure import linearise
from derive.solve.result import Method, Problem, Solution, joined

Reason = Bound | Contraction | None  # None: a method without a witness showed it


def mean_of_limit(problem: Problem, late_mean: Method, asked: sp.Expr | None = None) -> Solution:
    """What a method finds as the path is cut ever later, where that is the mean of the limit.

    `asked` is the subject without the limits that the method has put in for a reason of its own.
    """
    model, body = problem.model, problem.subject if asked is None else asked
    found = late_mean(problem)
    if not Growth(model).endless(body):
        return found
    known = replace(model, space=model.space.assuming(*found.conditions))
    try:
        because, reasons = reason(Problem(known, body, problem.solve), late_mean)
    except NotApplicable as lack:
        raise NotApplicable(
            f"the limit of the means may not be the mean of the limit, as {lack}; for the former, "
            f"ask limit(E(...), {'t' if model.continuous else 'n'}, oo)"
        ) from None
    form = found.form
    if because.conditions:
        form = by_cases(form, known.space.assuming(*because.conditions), lambda value, _: value)
    form = _finite_cases(form) if reasons else form
    if form.has(sp.nan):
        raise NotApplicable("the limit of the means was not found")
    whole = [reason for reason in reasons if reason]
    late = found.witness if len(whole) == len(reasons) else None
    witness = Exchange(late, whole) if isinstance(late, Late) else None
    return replace(joined(form, [found, because]), witness=witness)


def reason(problem: Problem, late_mean: Method) -> tuple[Solution, list[Reason]]:
    """What was checked and what is needed; and why each part that is not tame converges."""
    owed = duties(problem.model, problem.subject)

    def late(statistic: sp.Expr) -> Solution:
        return late_mean(Problem(owed.growth.model, statistic, problem.solve))

    outright = (Checked(owed.outright),) if owed.outright else ()
    found = [_converges(part, owed, late) for part in owed.parts]
    parts = [Solution(sp.true, outright, (), owed.conditions), *(solution for solution, _ in found)]
    return joined(sp.true, parts), [witness for _, witness in found]


def _converges(
    part: sp.Expr, owed: Duties, late: Callable[[sp.Expr], Solution]
) -> tuple[Solution, Reason]:
    """That a part converges with its moment: for a reason that always holds, or else can."""
    space, possible = owed.growth.model.space, []
    for found, witness in _reasons(part, owed, late):
        verdicts = {test: decide(test, space) for test in found.conditions}
        if False not in verdicts.values():
            needs = _shortest([test for test, verdict in verdicts.items() if not verdict], space)
            possible.append((replace(found, conditions=needs), witness))
            if not needs:
                return possible[-1]
    if not possible:
        raise NotApplicable(f"{to_text(part)} is not shown to converge in the mean")
    return possible[0]


def _reasons(
    part: sp.Expr, owed: Duties, late: Callable[[sp.Expr], Solution]
) -> Iterator[tuple[Solution, Reason]]:
    model = owed.growth.model
    if isinstance(part, At) and not owed.growth.direction(part):
        with suppress(NotApplicable, Undecided):
            witness = _contraction(model, part.variable, owed.order)
            tests = tuple(contraction.contracts(model, part.variable, owed.order, witness))
            yield Solution(sp.true, (Checked(contraction.STATEMENT),), (), tests), witness
    for statistic, statement in bounds(part, owed.order, owed.growth):
        with suppress(NotApplicable, NoMethod):
            found = late(statistic)
            tests = (*found.conditions, sp.Not(_diverges(found.form)))
            bound = (
                Bound(statistic, found.form, found.witness)
                if isinstance(found.witness, Late)
                else None
            )
            if not found.form.has(Computed):
                yield Solution(sp.true, (*found.obligations, Checked(statement)), (), tests), bound


def _contraction(whole: Model, variable: sp.Symbol, order: int) -> Contraction:
    """Powers of the states that bound all the moments which their own means call on."""
    model, state, wild = contraction.unbounded_part(whole, variable)

    def system(powers: dict[sp.Symbol, int]) -> Contraction:
        found = linearise(contraction.goal_of_powers(model, powers))
        return Contraction(list(powers.items()), found.witness)

    def bounding(state: sp.Symbol, power: int) -> int:
        return power if holds(state >= 0, state_space(model)) else power + power % 2

    if contraction.is_linear(model, wild):
        return system(dict.fromkeys(wild, 1))
    first = system({state: bounding(state, order)})
    moments = [moment.as_powers_dict() for moment in first.system.stages[-1].moments]
    tops = {
        s: bounding(s, int(top)) for s in wild if (top := max(m.get(s, 0) for m in moments)) > 0
    }
    return first if tops == dict(first.powers) else system(tops)


def _diverges(form: sp.Expr) -> sp.Basic:
    """The condition under which a formula is infinite or undefined."""
    found: sp.Basic = sp.false
    for value, test in reversed(cases_of(form)):
        infinite = value in (sp.oo, -sp.oo, Undefined()) or value.has(sp.nan, Undefined)
        found = sp.Or(test, found) if infinite else sp.And(sp.Not(test), found)
    return found


def _shortest(tests: list[sp.Basic], space: Space) -> tuple[sp.Basic, ...]:
    """The same conditions, with a < b for a <= b and a != b, and none that the others imply."""
    kept = [part for test in tests for part in conjuncts(test.to_nnf(simplify=False))]
    faces = [face for test in kept if (face := equalities(sp.Not(test)))]
    for i, test in enumerate(kept):
        gaps = (substitute(test.lhs - test.rhs, face) for face in faces)
        if isinstance(test, sp.Le | sp.Ge) and any(is_zero(gap, space) for gap in gaps):
            kept[i] = test.strict
    for test in list(kept):
        others = [other for other in kept if other is not test]
        face = equalities(sp.Not(test))
        excluded = face and any(decide(substitute(t, face), space) is False for t in others)
        kept = others if excluded or holds(test, space.assuming(*others)) else kept
    return tuple(kept)


def _finite_cases(form: sp.Expr) -> sp.Expr:
    kept = [case for case in cases_of(form) if case[0] not in (sp.oo, -sp.oo)]
    return piecewise([*kept[:-1], (kept[-1][0], sp.true)]) if kept else sp.nan
