"""Moments that close: a linear system with constant coefficients, for trials and for clocks."""

from dataclasses import replace
from functools import partial

import sympy as sp

from derive.algebra.cases import cases_of
from derive.algebra.linear.chain import Chain
from derive.algebra.linear.formula import ClosedForm, closed_form
from derive.algebra.obligation import ByRule, Obligation
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import size
from derive.algebra.tree import piecewise
from derive.check.rules import linear
from derive.check.rules.sequences import require_formula
from derive.check.witness import Late
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.question.goal import goal_of, without_time
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.moments.closure import System, linearise
from derive.solve.moments.narrate import narrate
from derive.solve.result import Narration, Problem, Solution
from derive.solve.split import in_every_case

_READABLE = 300  # symbols; the next method leaves a longer polynomial nested


def solve(problem: Problem) -> Solution:
    return mean_of_limit(problem, late_mean)


def late_mean(problem: Problem) -> Solution:
    """The limit of the means, for the methods that build on it."""
    found = in_every_case(problem.model, problem.subject, _solve)
    if not isinstance(witness := found.witness, Late):
        return found
    model = replace(problem.model, space=problem.model.space.assuming(*found.conditions))
    rule = partial(linear.require_late_mean, model, problem.subject, found.form, witness)
    return replace(found, obligations=(ByRule(" and ".join(linear.STATEMENTS), rule),))


def _solve(model: Model, body: sp.Expr) -> Solution:
    system = constant_system(model, body)
    found = closed_form(system.chain, model.space)
    form = found.form
    if not system.chain.repeated and size(form) > _READABLE:
        raise NotApplicable("multiplying out its few trials gives a very long formula")
    if form.has(-sp.oo) and holds(sp.Ge(system.goal.function, 0, evaluate=False), model.space):
        form = _never_negative(form)
    steps = Narration(lambda: narrate(system, found))
    if found.obligations:  # a formula that is too long to multiply out has a proof of its own
        return Solution(
            form, (system.obligation, *found.obligations), steps, tuple(found.conditions)
        )
    return Solution(form, (), steps, tuple(found.conditions), witness=system.witness)


def _never_negative(form: sp.Expr) -> sp.Expr:
    """The mean of a square can only grow upwards, so the test of its direction can go."""
    cases = cases_of(form)
    pairs = zip(cases, [*cases[1:], (None, None)])
    kept = [case for case, (after, _) in pairs if (case[0], after) != (sp.oo, -sp.oo)]
    return piecewise((sp.oo if value is -sp.oo else value, test) for value, test in kept)


def constant_system(model: Model, body: sp.Expr) -> System:
    plan = goal_of(model, body)
    steady = without_time(plan)
    try:
        return linearise(steady)
    except NotApplicable:
        if steady is plan:
            raise
        raise NotApplicable("its coefficients depend on the trial") from None


def obligations_of(found: ClosedForm, chain: Chain, space: Space) -> tuple[Obligation, ...]:
    """That a closed form is the value of a chain which is no goal's own."""
    rule = partial(require_formula, found.form, chain, space.assuming(*found.conditions))
    return tuple(found.obligations) or (ByRule(linear.STATEMENTS[1], rule),)
