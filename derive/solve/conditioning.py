"""A conditional mean has a value only where its condition can happen, whatever cancels."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of, equalities, positive
from derive.algebra.nodes import Computed, Undefined
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import conjuncts, piecewise, substitute
from derive.solve.result import Solution


def where_possible(solution: Solution, chance: sp.Expr, space: Space) -> Solution:
    """The answer to a question that has been divided by this chance."""
    form = solution.form
    if chance.has(Computed):
        hidden = not chance.atoms(Computed) <= form.atoms(Computed)
        null = (Undefined(), sp.Eq(chance, 0, evaluate=False))
        return replace(solution, form=piecewise([null, (form, sp.true)])) if hidden else solution
    tests, earlier = list[sp.Basic](), list[sp.Basic]()
    for value, case in cases_of(chance):
        there = space.assuming(case, *map(sp.Not, earlier)).fixing(equalities(case))
        for factor in sp.Mul.make_args(_factored(substitute(value, equalities(case)), there)):
            tests.append(sp.Or(*earlier, sp.Not(case), _not_zero(factor, there)))
        earlier.append(case)
    if any(decide(test, space) is False for test in tests):
        return replace(solution, form=Undefined())
    open_ = (part for test in tests for part in conjuncts(test) if not decide(part, space))
    presumed = tuple(dict.fromkeys([*solution.presumed, *open_]))

    def is_null(case: sp.Basic) -> bool:
        face = equalities(case)
        return bool(face) and any(decide(substitute(t, face), space) is False for t in presumed)

    form = piecewise((value, case) for value, case in cases_of(form) if not is_null(case))
    return replace(solution, form=form, presumed=presumed)


def _factored(value: sp.Expr, space: Space) -> sp.Expr:
    return value if value.has(Undefined) or sp.count_ops(value) > 200 else tidy(value, space)


def _not_zero(factor: sp.Expr, space: Space) -> sp.Basic:
    base, exponent = factor.as_base_exp()
    if isinstance(factor, Undefined) or sign(exponent, space) is Sign.NEGATIVE:
        return sp.true
    side = sign(base, space)
    if side in Sign.NONNEGATIVE or side in Sign.NONPOSITIVE:
        test = positive(base if side in Sign.NONNEGATIVE else -base, space)
    else:
        test = sp.true if side in Sign.NONZERO else sp.Ne(base, 0, evaluate=False)
    return test if sign(exponent, space) is Sign.POSITIVE else sp.Or(test, sp.Eq(exponent, 0))


def throughout(solution: Solution, variable: sp.Symbol, first: sp.Expr | None) -> Solution:
    """What is presumed once a variable is bound: by a sum from `first` on, or by a limit."""
    tests = solution.presumed
    if first is None:
        return replace(solution, presumed=tuple(t for t in tests if variable not in t.free_symbols))
    return replace(solution, presumed=tuple(substitute(t, {variable: first}) for t in tests))
