"""Answering a question of a model: split it into means, and try the methods on each."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.calculus import differentiate, limit
from derive.algebra.cases import cases_of, combine, equalities
from derive.algebra.domain import unmet_needs
from derive.algebra.obligation import Checked
from derive.algebra.sign import Sign, decide
from derive.algebra.space import TIMES, TRIALS, Range, Space, index_range
from derive.algebra.tree import (
    FOLDS,
    fresh,
    outermost,
    rewrite,
    substitute,
    unfold,
)
from derive.check.theorem import prove
from derive.check.witness import Induction, OneStep
from derive.errors import DeriveError, NoMethod, NotApplicable, broke_down
from derive.language.printer import to_text
from derive.model.model import Model
from derive.question.divisors import away_from_zero, strict
from derive.question.means import in_means, is_plain_mean, joint_mean, quotient
from derive.solve import methods
from derive.solve.conditioning import throughout, where_possible
from derive.solve.result import Problem, Solution, Step, equation, joined

_UNSOLVED = (nodes.Question, nodes.At, nodes.LimitOf, sp.Derivative)


def solve(model: Model, question: sp.Basic) -> Solution:
    """The answer, with every obligation checked. The question names no result."""
    parts: list[Solution] = []
    answers: dict[sp.Basic, sp.Basic] = {}

    def take(solution: Solution) -> sp.Basic:
        parts.append(solution)
        return solution.form

    def visit(node: sp.Basic) -> sp.Basic:
        if not node.has(*_UNSOLVED):
            return node
        if node not in answers:
            answers[node] = answer(node)
        return answers[node]

    def answer(node: sp.Basic) -> sp.Basic:
        if is_plain_mean(node):
            return take(_with_numbers_aside(model, visit_inner(node.args[0])))
        if isinstance(node, nodes.Request) or (
            isinstance(node, nodes.At) and model.is_random(node)
        ):
            return take(first_that_applies(methods.for_node(node), model, node, node))
        if isinstance(node, nodes.Question):
            return take(_by_means(model, node))
        if isinstance(node, FOLDS):
            body, index, low, high = unfold(node)
            inner = _including(model, index, index_range(node))
            part = solve(inner, body)
            if any(index in test.free_symbols for test in part.conditions):
                raise NoMethod(f"the terms of {to_text(node)} hold only under conditions")
            first = low if decide(sp.Le(low, high), model.space) and not low.is_infinite else None
            return node.func(take(throughout(part, index, first)), (index, low, high))
        if isinstance(node, sp.Derivative):
            form = visit(node.expr)
            for variable in node.variables:
                form = take(_derivative(form, variable, model.space))
            return form
        if isinstance(node, nodes.LimitOf):
            return take(_limit(model, node))
        return rewrite(node, _UNSOLVED + FOLDS, visit) if not isinstance(node, nodes.At) else node

    def visit_inner(body: sp.Basic) -> sp.Basic:
        """A question inside an expectation is just a number."""
        return rewrite(body, nodes.Question, visit)

    try:
        form = visit(question)
    except NotApplicable as reason:
        raise NoMethod(f"no method for {to_text(question)}: {reason}") from None
    if len(parts) > 1 or (parts and form != parts[0].form):
        space = model.space.assuming(*(test for part in parts for test in part.conditions))
        form = combine(form, space) if isinstance(form, sp.Expr) else form
    return joined(form, parts)


def _with_numbers_aside(model: Model, body: sp.Expr) -> Solution:
    """To the methods, a computed number inside a mean is one more parameter."""
    names: dict[sp.Basic, sp.Symbol] = {}
    for node in outermost(body, nodes.Computed):
        if node not in names and node.free_symbols <= model.space.ranges.keys():
            names[node] = fresh([body, *model.names], "cdz")
            model = _including(model, names[node], Range())
    found = mean(model, substitute(body, names) if names else body)
    if not names:
        return found
    back = {name: node for node, name in names.items()}
    conditions = tuple(substitute(test, back) for test in found.conditions)
    return replace(found, form=substitute(found.form, back), conditions=conditions)


def mean(model: Model, body: sp.Expr) -> Solution:
    paths = (nodes.Changes, nodes.Count, nodes.Before)
    if not model.is_random(body) and not body.has(*paths):
        return Solution(body, ())

    if any(map(model.is_random, body.atoms(nodes.LimitOf, sp.Derivative))):
        raise NotApplicable("a limit or a derivative stands outside the mean; a state's is p[oo]")
    if begun := _unproved_beginnings(model, body) or away_from_zero(model, body):
        found = mean(replace(model, space=model.space.assuming(*begun)), body)
        return replace(found, conditions=(*begun, *found.conditions))
    return first_that_applies(
        methods.for_mean(model), model, strict(model, body), nodes.Expectation(body, True)
    )


def _unproved_beginnings(model: Model, body: sp.Expr) -> list[sp.Basic]:
    """A question about `x[n - 1]` assumes that there is such a trial."""
    times = [at.index for at in model.readings(body)]
    for term, index, low, _ in map(unfold, outermost(body, FOLDS)):
        plain = low.free_symbols and not term.has(sp.Piecewise)
        times += [substitute(at.index, {index: low}) for at in model.readings(term) if plain]
    bound = {index for fold in body.atoms(*FOLDS) for index in fold.variables}
    known = model.space.ranges.keys() - bound
    tests = (
        sp.Ge(rest, model.origin - shift)
        for time in times
        if time.free_symbols and time.free_symbols <= known and not time.has(nodes.At)
        for shift, rest in [time.as_coeff_Add()]
    )
    return [test for test in dict.fromkeys(tests) if decide(test, model.space) is None]


def first_that_applies(
    candidates: Iterable[tuple[str, str]], model: Model, subject: sp.Basic, question: sp.Basic
) -> Solution:
    tried = []
    for name, module in candidates:
        try:
            solution = methods.load(module)(Problem(model, subject, solve))
            if isinstance(question, nodes.Expectation) and model.is_random(solution.form):
                raise NotApplicable("its answer is still random")
            return _checked(solution, model, subject, question)
        except NotApplicable as reason:
            tried.append((name, str(reason)))
        except NoMethod as refusal:
            if type(refusal) is not NoMethod:
                raise
            tried.append((name, refusal.cause))
        except (DeriveError, MemoryError):
            raise
        except Exception as error:
            tried.append((name, broke_down(error)))
    raise NoMethod(f"no method for {to_text(question)}", tried)


def _checked(solution: Solution, model: Model, subject: sp.Basic, question: sp.Basic) -> Solution:
    lemmas = solution.lemmas
    own = isinstance(solution.witness, Induction | OneStep)  # the others are witnesses of a mean
    if solution.witness and (own or is_plain_mean(question)):
        asked = nodes.Expectation(subject, True) if is_plain_mean(question) else question
        lemmas = (prove(model, asked, solution.form, solution.conditions, solution.witness),)
        statements = list(lemmas[0].statements)
    else:
        for obligation in solution.obligations:
            if not obligation.check():
                raise NotApplicable(f"it could not be shown that {obligation.statement}")
        statements = [obligation.statement for obligation in solution.obligations]
    return replace(
        solution, obligations=tuple(map(Checked, statements)), witness=None, lemmas=lemmas
    )


def _including(model: Model, index: sp.Symbol, known: Range) -> Model:
    return replace(model, space=model.space.including({index: known}))


def _by_means(model: Model, node: nodes.Question) -> Solution:
    reduced = in_means(node, model)
    if isinstance(node, nodes.Expectation):
        solution = _conditional(model, node)
    else:
        solution = solve(model, reduced)
    if isinstance(node, nodes.Probability):
        return solution
    return joined(
        solution.form, [solution], Step("By definition,", displays=(equation(node, reduced),))
    )


def _conditional(model: Model, node: nodes.Expectation) -> Solution:
    joint = solve(model, joint_mean(node, model))
    chance = solve(model, nodes.Probability(node.args[1], True))
    space = model.space.assuming(*chance.conditions, *joint.conditions)
    share = quotient(joint.form, chance.form)
    return where_possible(joined(combine(share, space), [chance, joint]), chance.form, space)


def _derivative(form: sp.Expr, variable: sp.Symbol, space: Space) -> Solution:
    """Special cases at which the derivative is not found become conditions."""
    if any(variable in node.free_symbols for node in form.atoms(nodes.Computed)):
        from derive.solve.numeric import slope

        return slope.derivative(form, variable, space)
    try:
        return Solution(differentiate(form, variable, space), ())
    except NotApplicable:
        *special, (general, _) = cases_of(form)
        if not special or not all(equalities(test) for _, test in special):
            raise
    needs = tuple(sp.Not(test) for _, test in special)
    return Solution(differentiate(general, variable, space), (), conditions=needs)


def _limit(model: Model, node: nodes.LimitOf) -> Solution:
    body, variable, point = node.args
    clock = TIMES if model.continuous else TRIALS
    known = model.space.ranges.get(variable, clock if variable == model.time else Range())
    inner = _including(model, variable, known)
    part = throughout(solve(inner, body), variable, None)
    opaque = part.form.has(nodes.Computed) or any(
        d.has(variable) for d in part.form.atoms(nodes.Dot)
    )
    if opaque and (variable, point) == (model.time, sp.oo):
        return first_that_applies(methods.LONG_RUN.items(), inner, body, node)
    form = limit(part.form, variable, point, inner.space)
    # A limit that is found by substitution holds only where its denominators are not 0.
    poles = [] if point.is_infinite or form.is_Piecewise else unmet_needs(form, model.space)
    needs = (sp.Ne(pole.quantity, 0) for pole in poles if pole.allowed is Sign.NONZERO)
    conditions = (test for test in needs if test.free_symbols <= model.space.ranges.keys())
    return joined(form, [part, Solution(form, (), conditions=tuple(conditions))])
