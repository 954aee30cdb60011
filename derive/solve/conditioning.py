"""A conditional mean has a value only where its condition can happen, whatever cancels."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of, equalities
from derive.algebra.nodes import Computed, Undefined
from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.question.means import where_not_zero
from derive.solve.result import Solution


def where_possible(solution: Solution, chance: sp.Expr, space: Space) -> Solution:
    """The answer to a question that has been divided by this chance."""
    form = solution.form
    if chance.has(Computed):
        hidden = not chance.atoms(Computed) <= form.atoms(Computed)
        null = (Undefined(), sp.Eq(chance, 0, evaluate=False))
        return replace(solution, form=piecewise([null, (form, sp.true)])) if hidden else solution
    tests = where_not_zero(chance, space)
    if any(decide(test, space) is False for test in tests):
        return replace(solution, form=Undefined())
    presumed = tuple(dict.fromkeys([*solution.presumed, *tests]))

    def is_null(case: sp.Basic) -> bool:
        face = equalities(case)
        return bool(face) and any(decide(substitute(t, face), space) is False for t in presumed)

    form = piecewise((value, case) for value, case in cases_of(form) if not is_null(case))
    return replace(solution, form=form, presumed=presumed)


def throughout(solution: Solution, variable: sp.Symbol, first: sp.Expr | None) -> Solution:
    """What is presumed once a variable is bound: by a sum from `first` on, or by a limit."""
    tests = solution.presumed
    if first is None:
        return replace(solution, presumed=tuple(t for t in tests if variable not in t.free_symbols))
    return replace(solution, presumed=tuple(substitute(t, {variable: first}) for t in tests))
