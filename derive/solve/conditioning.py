"""The conditions that come with dividing by a chance, and with binding or varying a symbol."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import cases_of, equalities
from derive.algebra.nodes import Computed, LimitOf, Request, Undefined
from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.algebra.splitting import is_empty
from derive.algebra.tree import conjuncts, piecewise, rewrite, substitute
from derive.errors import NoMethod
from derive.language.printer import to_text
from derive.question.means import where_not_zero
from derive.solve.result import Solution

_NEAR = sp.Rational(1, 10**9)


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


def where_varied(
    question: sp.Basic, conditions: tuple[sp.Basic, ...], space: Space
) -> list[sp.Basic]:
    """A limit, a series or a derivative needs its formula all around a point."""
    tests = [part for test in conditions for part in conjuncts(test)]
    series = (node.args[2:4] for node in question.atoms(Request) if node.name == "series")
    for variable, point in [*(node.args[1:] for node in question.atoms(LimitOf)), *series]:
        free = tests if variable in question.free_symbols else []
        tests = [*free, *(_near(test, variable, point, space) for test in tests)]
    varied = {symbol for node in question.atoms(sp.Derivative) for symbol in node.variables}
    for test in tests:
        if isinstance(test, sp.Eq) and test.free_symbols & varied:
            raise NoMethod(f"a result that holds only where {to_text(test)} has no derivative")
    return list(dict.fromkeys(tests))


def _near(test: sp.Basic, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Basic:
    if variable not in test.free_symbols:
        return test
    if point.is_infinite:
        late = space.assuming(variable * sp.sign(point) > 1 / _NEAR)
        return sp.true if decide(test, late) else test
    sides = (
        ((variable > point) & (variable < point + _NEAR)),
        ((variable < point) & (variable > point - _NEAR)),
    )
    around = (space.assuming(side) for side in sides)
    if all(is_empty(side) or decide(test, side) for side in around):
        return sp.true
    strict = rewrite(
        test.to_nnf(), (sp.Le, sp.Ge, sp.Eq), lambda t: sp.false if t.is_Equality else t.strict
    )
    if decide(there := substitute(strict, {variable: point}), space) is False:
        raise NoMethod(f"the formula needs {to_text(test)}, which may fail near {to_text(point)}")
    return there
