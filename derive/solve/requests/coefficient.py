"""`coefficient(question, k, x)` of x^k in a power series; without x, of the k-th exponential."""

import sympy as sp

from derive.algebra.cases import by_cases, combine
from derive.algebra.nodes import Computed
from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute, unfold
from derive.errors import NotApplicable
from derive.solve.approximate.taylor import near, power_term, taylor
from derive.solve.requests.root import kth_term
from derive.solve.result import Problem, Solution, joined


def solve(problem: Problem) -> Solution:
    _, question, k, *rest = problem.subject.args
    if not rest:
        return kth_term(problem, 1)
    (x,), space = rest, problem.model.space
    if not x.is_Symbol or not space.is_integer(k):
        raise NotApplicable("it takes a whole number and a name, as in coefficient(f, 2, p_1)")
    solution = problem.solve(problem.model, question)
    if solution.form.has(Computed):
        raise NotApplicable("the question has no formula")

    def of(form: sp.Expr, there: Space) -> sp.Expr:
        if not k.is_Integer:
            return combine(_general(form, k, x), there)
        return taylor(form, x, sp.S.Zero, int(k), there)[-1] if k >= 0 else sp.S.Zero

    return joined(by_cases(near(solution.form, x, sp.S.Zero, space), space, of), [solution])


def _general(form: sp.Expr, k: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The coefficient for a symbolic k, of a formula that is written as a power series."""
    if form.is_Add:
        return sp.Add(*(_general(term, k, x) for term in form.args))
    constant, rest = form.as_independent(x, as_Add=False)
    if constant != 1:
        return constant * _general(rest, k, x)
    factor, shift = power_term(rest, x)
    if factor == 1:
        return piecewise([(sp.S.One, sp.Eq(k, shift)), (sp.S.Zero, sp.true)])
    if shift != 0 or factor.is_Add:
        return _general(factor, k - shift, x)
    if isinstance(factor, sp.Sum):
        term, index, low, high = unfold(factor)
        weight, power = power_term(term, x)
        if not weight.has(x) and not (power - index).has(index):
            place = k - (power - index)
            within = sp.And(place >= low, high is sp.oo or place <= high)
            return piecewise([(substitute(weight, {index: place}), within), (sp.S.Zero, sp.true)])
    base, power = factor.as_base_exp()
    line = (power if base is sp.E else base).as_poly(x)
    if line is not None and line.degree() == 1 and (base is sp.E or power.is_Integer):
        slope, value = line.all_coeffs()
        if base is sp.E:
            weight = sp.exp(value) * slope**k / sp.factorial(k)
        else:
            weight = sp.binomial(k - power - 1, -power - 1) if power < 0 else sp.binomial(power, k)
            weight *= value**power * (slope / value * sp.sign(power)) ** k
        return piecewise([(weight, sp.Ge(k, 0)), (sp.S.Zero, sp.true)])
    raise NotApplicable(f"the formula is not written as a power series in {x}")
