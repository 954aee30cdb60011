"""Derivatives on a domain, at the places where a formula changes its case too."""

import sympy as sp

from derive.algebra.calculus.branches import tests_of, with_cases
from derive.algebra.calculus.limits import limit
from derive.algebra.cases import by_cases, cases_of, zeros
from derive.algebra.derivative import derivative
from derive.algebra.domain import untied
from derive.algebra.nodes import Undefined
from derive.algebra.normal.held import depends, linear
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.errors import NotApplicable


def differentiate(expr: sp.Expr, variable: sp.Symbol, space: Space) -> sp.Expr:
    """Where the formula changes its case, this is the limit of the difference quotient."""
    expr = with_cases(expr, variable)
    special, generic = [], {}
    for test in tests_of(expr, variable):
        if not space.is_integer(variable) and decide(sp.Ne(*test.args), space) is not True:
            special += _places(test.lhs - test.rhs, variable, space)
        if isinstance(test, sp.Eq | sp.Ne) and not space.is_integer(variable):
            generic[test] = sp.S(isinstance(test, sp.Ne))
    cases, plain = [], substitute(expr, generic)
    for place in dict.fromkeys(special):
        there = by_cases(substitute(expr, {variable: place}), untied(space, variable), _finite)
        found = [case for case in cases_of(there) if isinstance(case[0], Undefined)]
        others = cases_of(there)[len(found) :]
        # Where the only special values are infinite, the general formula goes on through the place.
        if tests_of(plain, variable) or others not in (
            [],
            cases_of(substitute(plain, {variable: place})),
        ):
            found = cases_of(limit((expr - there) / (variable - place), variable, place, space))
        here = sp.Eq(variable, place, evaluate=False)
        cases += [(value, sp.And(here, test)) for value, test in found]
    return piecewise([*cases, *cases_of(derivative(plain, variable))])


def _finite(value: sp.Expr, _: Space) -> sp.Expr:
    return Undefined() if value.is_infinite else value


def _places(quantity: sp.Expr, x: sp.Symbol, space: Space) -> list[sp.Expr]:
    """Values of x among which are all at which the quantity becomes zero."""
    line = linear(quantity, x)
    if line and sign(line[0], space) in Sign.NONZERO:
        return [-line[1] / line[0]]
    found = zeros(quantity, space)
    if found is None:
        raise NotApplicable(f"the values of {x} at which the formula changes are not known")
    equations = (symbol - value for case in found for symbol, value in case.items())
    lines = (linear(equation, x) for equation in equations if depends(equation, x))
    return [-line[1] / line[0] for line in lines if line]
