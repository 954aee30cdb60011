"""`recurrence(E(...))`: a mean on the next trial, or its rate of change, in means on this one."""

from collections import defaultdict

import sympy as sp

from derive.algebra.nodes import Expectation
from derive.algebra.powers import gathered, neat, power
from derive.algebra.scoped import Sum
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh
from derive.check.witness import OneStep
from derive.model.model import Model, at_trial
from derive.model.reach import state_space
from derive.question.means import next_mean
from derive.solve.result import Problem, Solution, Step, equation


def solve(problem: Problem) -> Solution:
    model, time = problem.model, problem.model.time
    left, image = next_mean(problem.subject, model)
    space = state_space(model)
    terms = _collected(image, model, space)
    given = at_trial(image, model.variables, time)
    text = "Apply the generator" if model.continuous else "Average over the draws"
    shown = equation(left, Expectation(given, True))
    step = Step(text + ", and then collect on functions of the state:", displays=(shown,))
    right = _means(terms, model, space)
    return Solution(equation(left, right), (), (step,), witness=OneStep())


def _collected(image: sp.Expr, model: Model, space: Space) -> dict[sp.Expr, sp.Expr]:
    """Each function of the state, with its coefficient."""
    states, held = model.states, dict[sp.Expr, sp.Symbol]()

    def split(node: sp.Expr) -> sp.Expr:
        """Multiply out what is polynomial, and hold the rest as symbols."""
        if not node.has(*states) or node.is_Symbol:
            return node if node.is_Atom else held.setdefault(node, sp.Dummy())
        if node.is_Add or node.is_Mul:
            return node.func(*map(split, node.args))
        base, exponent = node.as_base_exp()
        if exponent.is_Integer and exponent > 1:
            return split(base) ** exponent
        if exponent != 1 and not exponent.has(*states):
            factors = sp.Mul.make_args(tidy(base, space))
            if space.is_integer(exponent) or all(holds(part >= 0, space) for part in factors):
                parts = (power(part, exponent) for part in factors)
                if exponent.is_Integer and len(factors) > 1:
                    return sp.Mul(*map(split, parts))
                return sp.Mul(*(held.setdefault(part, sp.Dummy()) for part in parts))
        return held.setdefault(node, sp.Dummy())

    flat = sp.expand(split(_in_partial_fractions(image, model)))
    found: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(flat):
        term = term.xreplace({symbol: part for part, symbol in held.items()})
        coefficient, part = term.as_independent(*states, as_Add=False)
        found[gathered(part)] += coefficient
    return {part: c for part, total in found.items() if (c := neat(total, space)) != 0}


def _in_partial_fractions(image: sp.Expr, model: Model) -> sp.Expr:
    used = [state for state in model.states if image.has(state)]
    rational = len(used) == 1 and image.is_rational_function() and not image.is_polynomial(*used)
    return sp.apart(image, used[0]) if rational else image


def _means(terms: dict[sp.Expr, sp.Expr], model: Model, space: Space) -> sp.Expr:
    """The sum of the means. A symbolic power of a linear function becomes a binomial sum."""
    i = fresh([*space.ranges, *model.variables], "ijk")

    def mean(part: sp.Expr) -> sp.Expr:
        return Expectation(at_trial(part, model.variables, model.time), True) if part != 1 else part

    total = []
    sums: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for part, coefficient in terms.items():
        for factor in sp.Mul.make_args(part):
            base, m = factor.as_base_exp()
            level, varying = sp.expand(base).as_independent(*model.states, as_Add=True)
            slope, state = sp.factor(varying).as_independent(*model.states, as_Add=False)
            if level != 0 and state.is_Symbol and space.is_integer(m) and holds(m >= 0, space):
                weight = power(slope, i) * power(tidy(level, space), m - i)
                sums[m, gathered(part / factor * state**i)] += coefficient * weight
                break
        else:
            total.append(coefficient * mean(part))
    for (m, part), weight in sums.items():
        outside, inside = neat(weight, space).as_independent(i, as_Add=False)
        total.append(outside * Sum(sp.binomial(m, i) * inside * mean(part), (i, 0, m)))
    return sp.Add(*total)
