"""`root(question, k)`: the k-th rate among a formula's exponentials."""

import sympy as sp

from derive.algebra.cases import by_cases, cases_of
from derive.algebra.evaluate import enclose
from derive.algebra.exponentials import collected, exponential_terms
from derive.algebra.sample import points
from derive.algebra.space import Space
from derive.errors import NotApplicable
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
    terms = _slowest_first(exponential_terms(cases[-1][0], model.time), model.space)
    if not (k.is_Integer and 1 <= k <= len(terms)):
        raise NotApplicable(f"the formula has {len(terms)} exponentials, counted from 1")
    form = by_cases(terms[k - 1][part], model.space, collected)
    general = [sp.Not(test) for _, test in cases[:-1] if model.time not in test.free_symbols]
    return joined(form, [solution, Solution(form, (), conditions=tuple(general))])


def _slowest_first(
    terms: list[tuple[sp.Expr, sp.Expr]], space: Space
) -> list[tuple[sp.Expr, sp.Expr]]:
    """The order is that at one point of the domain, and it is the same on every run."""
    point = next(points(space, sp.Tuple(*(rate for rate, _ in terms)).free_symbols))
    return sorted(terms, key=lambda term: -float(enclose(term[0], point)))
