"""What every rule needs: to demand a condition, and to compare formulas case by case."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.algebra.cases import Values, by_cases, cases_of, settle
from derive.algebra.nodes import Undefined
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.splitting import is_empty, where_zero
from derive.algebra.tree import conjuncts, disjuncts, outermost, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable


class Rejected(NotApplicable):
    """A step of a proof that does not hold, or was not seen to."""


class Case(NamedTuple):
    value: sp.Expr
    values: Values  # what the case sets; they are in the value and the space already
    space: Space


def require(holds: object, statement: str) -> None:
    if not holds:
        raise Rejected(f"it could not be shown that {statement}")


def follows(test: sp.Basic, space: Space) -> bool:
    """Whether a condition is assumed, or holds, or fails only where nothing is."""
    return all(
        part in space.facts or decide(part, space) or not any(regions(sp.Not(part), space))
        for part in conjuncts(test)
    )


def regions(test: sp.Basic, space: Space) -> Iterator[tuple[Values, Space]]:
    """Parts that cover where a condition holds, without those that are seen to be empty."""
    for part in disjuncts(sp.S(test).to_nnf(simplify=False)):
        if decide(part, space) is not False:
            values, facts = settle([part], space)
            inner = space.assuming(*facts).fixing(values)
            gaps = (substitute(f.lhs - f.rhs, values) for f in facts if isinstance(f, sp.Eq))
            if not is_empty(inner) and all(where_zero(gap, inner) for gap in gaps):
                yield values, inner


def cases(formula: sp.Expr, space: Space) -> Iterator[Case]:
    for value, test in cases_of(formula):
        for values, inner in regions(test, space):
            yield Case(substitute(value, values), values, inner)
        if test is sp.true or decide(test, space):
            return
        space = space.assuming(sp.Not(test))
    raise Rejected("the formula's cases do not cover its domain")


def is_finite(value: sp.Expr) -> bool:
    return not any(map(_is_special, sp.Add.make_args(value)))


def require_same(formula: sp.Expr, expected: sp.Expr, space: Space, statement: str) -> None:
    """They agree in every case, also where they are infinite or undefined."""
    if formula == expected:
        return
    require(isinstance(formula, sp.Expr) and isinstance(expected, sp.Expr), statement)
    for value, values, inner in cases(_flat(formula, space), space):
        for other, more, both in cases(_flat(substitute(expected, values), inner), inner):
            require(_is_same(substitute(value, more), other, both), statement)


def _flat(formula: sp.Expr, space: Space) -> sp.Expr:
    plain = all(not value.has(sp.Piecewise) for value, _ in cases_of(formula))
    return formula if plain else by_cases(formula, space, lambda value, _: value)


def _is_same(a: sp.Expr, b: sp.Expr, space: Space) -> bool:
    if is_finite(a) and is_finite(b):
        return is_zero(a - b, space)
    return _special(a, space) == _special(b, space)


def _is_special(term: sp.Expr) -> bool:
    return any(factor in (sp.oo, -sp.oo) for factor in sp.Mul.make_args(term)) or _is_undefined(
        term
    )


def _is_undefined(value: sp.Expr) -> bool:
    return next(outermost(value, (Undefined, type(sp.nan), type(sp.zoo))), None) is not None


def _special(value: sp.Expr, space: Space) -> sp.Expr:
    """An infinite or undefined value, without the finite terms and factors beside it."""
    if _is_undefined(value):
        return Undefined()
    terms = [term for term in sp.Add.make_args(value) if _is_special(term)]
    sides = {sign(term.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One}), space) for term in terms}
    return sp.oo if sides == {Sign.POSITIVE} else -sp.oo if sides == {Sign.NEGATIVE} else value
