"""`series(question, x, point, order)`: a Taylor polynomial, or a series in a small rate."""

import sympy as sp

from derive.algebra.cases import by_cases
from derive.algebra.nodes import Computed
from derive.algebra.space import Space
from derive.algebra.tree import outermost, rewrite
from derive.errors import NotApplicable
from derive.solve.approximate.slow import slow_series
from derive.solve.approximate.taylor import near, taylor
from derive.solve.result import Problem, Solution, Status, joined

_HIGHEST = 30


def solve(problem: Problem) -> Solution:
    _, question, x, point, order = problem.subject.args
    if not (x.is_Symbol and order.is_Integer and 0 <= order <= _HIGHEST) or point.has(x):
        raise NotApplicable(f"it takes a name, a point, and an order from 0 to {_HIGHEST}")
    if point.is_infinite:
        raise NotApplicable("the point must be finite")
    space, solution = problem.model.space, problem.solve(problem.model, question)
    if solution.form.has(Computed):
        return _without_formula(solution.form, x, point, int(order), space)

    def polynomial(form: sp.Expr, there: Space) -> sp.Expr:
        return _polynomial(taylor(form, x, point, int(order), there), x, point)

    form = by_cases(near(solution.form, x, point, space), space, polynomial)
    note = f"This is a Taylor polynomial of degree {order}."
    return joined(form, [solution, Solution(form, (), status=Status.APPROXIMATE, notes=(note,))])


def _polynomial(coefficients: list[sp.Expr], x: sp.Symbol, point: sp.Expr) -> sp.Expr:
    return sp.Add(*(c * (x - point) ** k for k, c in enumerate(coefficients)))


def _without_formula(
    form: sp.Expr, x: sp.Symbol, point: sp.Expr, order: int, space: Space
) -> Solution:
    # The cases of an enclosure differ only in their arguments, and the first has the fewest.
    form = rewrite(
        form, sp.Piecewise, lambda cases: cases.args[0].expr if cases.has(Computed) else cases
    )
    parts = {node: slow_series(node, x, point, order, space) for node in outermost(form, Computed)}
    expanded = form.xreplace({node: part.form for node, part in parts.items()})
    if form not in parts:
        # The coefficients are long, so they are held aside while the series are combined.
        names = {c: sp.Dummy() for c in outermost(expanded, sp.Pow) if not c.has(x)}
        terms = taylor(expanded.xreplace(names), x, point, order, space)
        expanded = _polynomial(terms, x, point).xreplace({v: c for c, v in names.items()})
    return joined(expanded, list(parts.values()))
