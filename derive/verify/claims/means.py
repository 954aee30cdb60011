"""Relations between means that follow from the model's own step, and need no closed form."""

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra import nodes
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Range
from derive.algebra.tree import FOLDS, indicator, outermost, rewrite, substitute, unfold
from derive.algebra.zero import is_zero
from derive.errors import NoMethod, NotApplicable
from derive.language.derivation import Query
from derive.model.model import as_bare
from derive.verify.claims.forms import Answers
from derive.verify.claims.setting import Setting
from derive.verify.claims.steps import pulled_back, window
from derive.verify.claims.uses import Use, inlined, use_of

_BINDERS = (nodes.LimitOf, sp.Derivative, *FOLDS)


def follows_from_any_state(difference: sp.Expr, operator: str, setting: Setting) -> bool:
    """Whether a linear relation between means holds already given the earliest state."""
    model = setting.model
    difference = setting.fixed(inlined(difference, setting.file))
    bodies = {}
    for node in outermost(difference, (nodes.Question, *_BINDERS)):
        if node.has(nodes.Question):
            plain = isinstance(node, nodes.Expectation | nodes.Probability)
            if not plain or node.args[1] is not sp.true or node.args[0].has(nodes.Question):
                return False
            body = node.args[0]
            bodies[node] = indicator(body) if isinstance(node, nodes.Probability) else body
    names = {node: sp.Dummy() for node in bodies}
    if model is None or not names:
        return False
    linear = difference.xreplace(names).as_poly(*names.values())
    if linear is None or linear.total_degree() > 1 or difference.has(*model.states):
        return False
    try:
        offsets = window(model, sp.Tuple(*bodies.values()))
        residue = pulled_back(model, difference.xreplace(bodies), offsets)
    except NotApplicable:
        return False
    if operator == "==":
        return is_zero(residue, setting.states)
    return holds(sp.Rel(residue, 0, operator, evaluate=False), setting.states)


def is_first_step(difference: sp.Expr, setting: Setting, answers: Answers) -> bool:
    """Whether a relation between one question at several starts is its first-step equation."""
    file, model = setting.file, setting.file.model
    uses = {
        node: use_of(node, file) or Use(file, Query(node), {})
        for node in outermost(difference, nodes.Question)
    }
    questions = {(use.file, use.query.question, use.query.under) for use in uses.values()}
    moved = {symbol for use in uses.values() for symbol in use.bindings}
    varied = (part.has(nodes.Question) for part in difference.atoms(*_BINDERS))
    if model is None or setting.under or len(questions) != 1 or not moved or any(varied):
        return False
    ((owner, question, under),) = questions
    lasting = [*model.trial.expressions, question] if not model.continuous else None
    if owner is not file or under or not lasting or any(part.has(*moved) for part in lasting):
        return False
    result = answers.ask(file, Query(nodes.Request("first_step", question)))
    equation = result.form
    unknown, states = equation.lhs.func, equation.lhs.args
    if result.conditions or not set(states) <= model.start.keys():
        return False
    starts = {
        node: unknown(*(substitute(model.start[state], use.bindings) for state in states))
        for node, use in uses.items()
    }

    def normal(expr: sp.Expr) -> sp.Expr:
        return rewrite(expr, AppliedUndef, lambda f: f.func(*map(sp.cancel, f.args)))

    difference = difference.xreplace(starts)
    for start in dict.fromkeys(starts.values()):
        later = substitute(equation.rhs, dict(zip(states, start.args)))
        if is_zero(normal(setting.fixed(difference.xreplace({start: later}))), setting.space):
            return True
    return False


def interchanged(expr: sp.Basic, setting: Setting) -> sp.Basic:
    """With a series of means, or the limit of a mean, taken inside the mean where that is sound.

    The series needs terms that are never negative, and the limit a polynomial in bounded states.
    """

    def rule(node: sp.Basic) -> sp.Basic:
        is_sum = isinstance(node, sp.Sum)
        body, index, *low, end = unfold(node) if is_sum else node.args
        mean = inlined(body, setting.file)
        plain = isinstance(mean, nodes.Expectation) and mean.args[1] is sp.true
        if end is not sp.oo or not plain or not setting.model or mean.args[0].has(nodes.Question):
            return node
        if index in setting.model.parameters:
            return node
        inside, space = mean.args[0], setting.histories
        if is_sum:
            space = space.including({index: Range(low[0], integer=True)})
            sound = holds(sp.Ge(inside, 0, evaluate=False), space)
            return nodes.Expectation(Sum(inside, (index, low[0], end)), True) if sound else node
        states = [nodes.At(state.name, index) for state in setting.model.states]
        ranges = [space.families[at.name] for at in states if inside.has(at)]
        bounded = not any(r.low.is_infinite or r.high.is_infinite for r in ranges)
        bare = as_bare(inside, states)
        sound = (
            bounded and not bare.has(index, nodes.At) and bare.is_polynomial(*setting.model.states)
        )
        return substitute(mean, {index: end}) if sound else node

    return rewrite(expr, (sp.Sum, nodes.LimitOf), rule) if expr.has(nodes.Question) else expr


def differentiated(expr: sp.Basic, setting: Setting, answers: Answers) -> sp.Basic:
    """With each rate of change of a mean as the right side of its differential equation."""
    file = setting.file

    def rule(node: sp.Derivative) -> sp.Basic:
        mean = inlined(node.expr, file)
        if node.variables != (file.scope.time,) or not isinstance(mean, nodes.Expectation):
            return node
        result = answers.ask(file, Query(nodes.Request("ode", mean), under=setting.under))
        return node if result.conditions else result.form.rhs

    smooth = setting.under == "differential_equation" or (
        setting.model and setting.model.continuous
    )
    try:
        return rewrite(expr, sp.Derivative, rule) if smooth else expr
    except NoMethod:
        return expr
