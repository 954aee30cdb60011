"""`root(question, k)`: the k-th rate among a formula's exponentials."""

import sympy as sp

from derive.algebra.cases import by_cases, cases_of
from derive.algebra.evaluate import enclose
from derive.algebra.exponentials import collected, exponential_terms
from derive.algebra.sample import points
from derive.algebra.sign import holds
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.solve.result import Problem, Solution, joined


def solve(problem: Problem) -> Solution:
    return kth_term(problem, 0)


def kth_term(problem: Problem, part: int) -> Solution:
    """The rate (part 0) or the weight (part 1) of one exponential, counting from the slowest.

    It is read from the general case of the formula, so the special cases become conditions.
    """
    _, question, k = problem.subject.args[:3]
    model, solution = problem.model, problem.solve(problem.model, question)
    cases = cases_of(solution.form)
    terms = _slowest_first(exponential_terms(cases[-1][0], model.time), model)
    if not (k.is_Integer and 1 <= k <= len(terms)):
        raise NotApplicable(f"the formula has {len(terms)} exponentials, counted from 1")
    form = by_cases(terms[k - 1][part], model.space, collected)
    general = [sp.Not(test) for _, test in cases[:-1] if model.time not in test.free_symbols]
    sizes = [_size(rate, model) for rate, _ in terms]
    order = (
        sp.Ge(*((size, sizes[k - 1]) if i < k else (sizes[k - 1], size)))
        for i, size in enumerate(sizes, 1)
        if i != k
    )
    return joined(form, [solution, Solution(form, (), conditions=(*general, *order))])


def _slowest_first(
    terms: list[tuple[sp.Expr, sp.Expr]], model: Model
) -> list[tuple[sp.Expr, sp.Expr]]:
    """The order at one point of the domain. That it holds elsewhere is then a condition."""
    point = next(points(model.space, sp.Tuple(*(rate for rate, _ in terms)).free_symbols))
    return sorted(terms, key=lambda term: -float(enclose(_size(term[0], model), point)))


def _size(rate: sp.Expr, model: Model) -> sp.Expr:
    """The larger it is, the more slowly the term dies out."""
    return rate if model.continuous or holds(rate >= 0, model.space) else abs(rate)
