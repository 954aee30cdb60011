"""A question by plain means, and where that has a value."""

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import cases_of, equalities, positive
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import FOLDS, conjuncts, indicator, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Model, as_bare
from derive.model.operator import apply, over_draws
from derive.question.divisors import may_divide_by_zero


def is_plain_mean(node: sp.Basic) -> bool:
    return isinstance(node, nodes.Expectation) and node.args[1] is sp.true


def in_means(node: nodes.Question, model: Model) -> sp.Expr:
    """A probability, a variance, a covariance or a conditional mean, by its definition."""
    *arguments, given = node.args
    if isinstance(given, sp.Tuple):
        raise NotApplicable("after | a question takes conditions, such as x[n] == 1")

    def mean_of(body: sp.Expr) -> sp.Expr:
        return nodes.Expectation(body, given)

    if isinstance(node, nodes.Probability):
        return mean_of(indicator(arguments[0]))
    if isinstance(node, nodes.Expectation):
        return joint_mean(node, model) / nodes.Probability(given, True)
    a, b = arguments[0], arguments[-1]
    return mean_of(a * b) - mean_of(a) * mean_of(b)


def body_of(request: nodes.Request) -> sp.Expr:
    """What a request's plain mean or probability averages."""
    question = request.args[1]
    if (
        not isinstance(question, nodes.Expectation | nodes.Probability)
        or question.args[1] is not sp.true
    ):
        raise NotApplicable(f"{request.name}(...) takes one mean or probability, with no condition")
    return (
        indicator(question.args[0]) if isinstance(question, nodes.Probability) else question.args[0]
    )


def next_mean(request: nodes.Request, model: Model) -> tuple[sp.Expr, sp.Expr]:
    """A mean on the next trial, or its rate of change; and the function whose mean that is now."""
    body, time = body_of(request), model.time
    readings = model.readings(body)
    if {node.index for node in readings} != {time} or body.has(*FOLDS):
        raise NotApplicable(f"the mean must be of a function of the variables at {time}")
    f = over_draws(as_bare(body, readings), model)
    if model.continuous:
        left = sp.Derivative(nodes.Expectation(body, True), time, evaluate=False)
        return left, apply(model, f) + (f.diff(time) if f.has(time) else 0)
    left = nodes.Expectation(substitute(body, {time: time + 1}), True)
    return left, apply(model, substitute(f, {time: time + 1}))


def joint_mean(node: nodes.Expectation, model: Model) -> nodes.Expectation:
    """The mean of the body where the condition holds, and of 0 elsewhere."""
    body, given = node.args
    if may_divide_by_zero(model, body):  # as in E(1/k | k > 0)
        return nodes.Expectation(piecewise([(body, given), (sp.S.Zero, sp.true)]), True)
    return nodes.Expectation(body * indicator(given), True)


def quotient(joint: sp.Expr, chance: sp.Expr) -> sp.Expr:
    """A conditional mean from its two formulas. It is undefined where the chance is 0."""
    divisor = piecewise((nodes.Undefined() if v == 0 else v, test) for v, test in cases_of(chance))
    return sp.Mul(joint, 1 / divisor, evaluate=not divisor.has(nodes.Undefined))


def where_not_zero(chance: sp.Expr, space: Space) -> list[sp.Basic]:
    """The conditions for a chance not to be 0, without those that always hold."""
    tests, earlier = list[sp.Basic](), list[sp.Basic]()
    for value, case in cases_of(chance):
        there = space.assuming(case, *map(sp.Not, earlier)).fixing(equalities(case))
        for factor in sp.Mul.make_args(_factored(substitute(value, equalities(case)), there)):
            tests.append(sp.Or(*earlier, sp.Not(case), _not_zero(factor, there)))
        earlier.append(case)
    return [part for test in tests for part in conjuncts(test) if not decide(part, space)]


def _factored(value: sp.Expr, space: Space) -> sp.Expr:
    return value if value.has(nodes.Undefined) or sp.count_ops(value) > 200 else tidy(value, space)


def _not_zero(factor: sp.Expr, space: Space) -> sp.Basic:
    base, exponent = factor.as_base_exp()
    if isinstance(factor, nodes.Undefined) or sign(exponent, space) is Sign.NEGATIVE:
        return sp.true
    side = sign(base, space)
    if side in Sign.NONNEGATIVE or side in Sign.NONPOSITIVE:
        test = positive(base if side in Sign.NONNEGATIVE else -base, space)
    else:
        test = sp.true if side in Sign.NONZERO else sp.Ne(base, 0, evaluate=False)
    return test if sign(exponent, space) is Sign.POSITIVE else sp.Or(test, sp.Eq(exponent, 0))
