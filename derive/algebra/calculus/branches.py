"""The places at which a formula changes from one case to another."""

from collections.abc import Callable

import sympy as sp

from derive.algebra.cases import as_condition, cases_of, positive
from derive.algebra.derivative import spelled_out
from derive.algebra.normal.held import depends
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.splitting import is_empty, where_zero
from derive.algebra.tree import piecewise, rewrite, substitute
from derive.errors import NotApplicable

_CHOICES = (sp.Abs, sp.Min, sp.Max)


Task = Callable[[sp.Expr, Space], sp.Expr]


def with_cases(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Each absolute value, minimum and maximum that involves x, written as cases."""

    def rule(node: sp.Expr) -> sp.Expr:
        if not depends(node, x):
            return node
        return with_cases(spelled_out(node, x), x)

    return rewrite(expr, _CHOICES, rule)


def tests_of(expr: sp.Expr, x: sp.Symbol) -> list[sp.Rel]:
    """The comparisons that involve x and no bound index, the innermost first."""
    found = [test for test in expr.atoms(sp.Rel) if depends(test, x)]
    free = [test for test in found if test.free_symbols <= expr.free_symbols]
    return sorted(free, key=lambda test: (len(test.atoms(sp.Rel)), sp.default_sort_key(test)))


def by_sign(quantity: sp.Expr, expr: sp.Expr, space: Space, task: Task) -> sp.Expr:
    """Do the task where the quantity is zero, positive and negative, and join the answers."""
    known, cases = sign(quantity, space), []
    for part in where_zero(quantity, space) if Sign.ZERO in known else []:
        test = as_condition(part.values) if part.values else sp.Eq(quantity, 0, evaluate=False)
        cases.append((task(substitute(expr, part.values), part.space), test))
    for side, operator in ((Sign.POSITIVE, ">"), (Sign.NEGATIVE, "<")):
        inner = space.assuming(sp.Rel(quantity, 0, operator, evaluate=False))
        if side in known and not is_empty(inner):
            test = positive(sp.factor(quantity if operator == ">" else -quantity), space)
            cases.append((task(expr, inner), test))
    if not cases:
        raise NotApplicable("the domain is empty")
    last = cases[-1][0]
    flat = [
        (v, t if t is not sp.true and decide(test, space.assuming(t)) else sp.And(test, t))
        for value, test in cases
        if value != last
        for v, t in cases_of(value)
    ]
    return piecewise([*flat, *cases_of(last)])
