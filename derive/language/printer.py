"""Expressions as text in the plain language. Reading the text gives the expression back."""

from collections.abc import Iterable
from enum import IntEnum

import sympy as sp
from flint import fmpz
from sympy.core.function import AppliedUndef

from derive.algebra import nodes
from derive.algebra.scoped import kind_of
from derive.algebra.space import Range
from derive.algebra.tidy import name_parts, ordered_terms, size
from derive.algebra.tree import FOLDS, unfold
from derive.language.builtins import CONSTANTS

_LONG = 400  # symbols in a formula whose repeated parts are worth naming

_FUNCTIONS = {
    sp.exp: "exp",
    sp.log: "log",
    sp.Abs: "abs",
    sp.erf: "erf",
    sp.floor: "floor",
    sp.ceiling: "ceil",
    sp.Mod: "mod",
    sp.Min: "min",
    sp.Max: "max",
    sp.factorial: "factorial",
    sp.gamma: "gammafn",
    sp.binomial: "binomial",
    sp.RisingFactorial: "rising",
    sp.Sum: "sum",
    sp.Product: "prod",
    sp.Integral: "integral",
    nodes.QBinomial: "qbinomial",
    nodes.QPochhammer: "qpochhammer",
    nodes.Kummer: "hyp1f1",
    nodes.Dot: "dot",
    nodes.MatrixPower: "matpow",
    nodes.MatrixExp: "matexp",
    nodes.LimitOf: "limit",
    nodes.First: "first",
    nodes.Last: "last",
    nodes.Changes: "changes",
    nodes.Before: "before",
    nodes.Expectation: "E",
    nodes.Probability: "P",
    nodes.Variance: "Var",
    nodes.Covariance: "Cov",
}
_CONSTANTS = {value: name for name, value in CONSTANTS.items()} | {
    sp.E: "exp(1)",
    sp.nan: "undefined",
    sp.zoo: "undefined",
    sp.true: "(0 == 0)",
    sp.false: "(0 == 1)",
}


class _Binding(IntEnum):
    CHOICE = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    POWER = 7
    ATOM = 8


def to_text(expr: sp.Basic) -> str:
    return _print(expr)[0]


def to_short_text(expr: sp.Basic) -> str:
    """As `to_text`, but a long formula names its repeated parts after `where`."""
    if size(expr) < _LONG:
        return to_text(expr)
    body, parts = name_parts(expr)
    named = ", ".join(f"{name} = {to_text(value)}" for name, value in parts)
    return f"{to_text(body)} where {named}" if parts else to_text(body)


def range_text(known: Range) -> str:
    """A domain as a file writes it."""
    low, high = to_text(known.low), to_text(known.high)
    if known.integer:
        return f"{low}..{high}"
    left = "(" if known.low_open or known.low.is_infinite else "["
    return f"{left}{low}, {high}{')' if known.high_open or known.high.is_infinite else ']'}"


def _inside(expr: sp.Basic, least: int) -> str:
    text, binding = _print(expr)
    return text if binding >= least else f"({text})"


def _listed(args: Iterable[sp.Basic]) -> str:
    return ", ".join(map(to_text, args))


def _print(expr: sp.Basic) -> tuple[str, _Binding]:
    if expr.is_Symbol:
        return expr.name, _Binding.ATOM
    if not expr.args and expr in _CONSTANTS:
        return _CONSTANTS[expr], _Binding.ATOM
    if expr.is_Integer or expr is -sp.oo:
        digits = fmpz(expr.p) if expr.is_Integer else expr  # Python prints 4300 digits at most
        return str(digits), _Binding.ATOM if expr >= 0 else _Binding.SUM
    if expr.is_Add:
        first, *rest = (_inside(term, _Binding.SUM) for term in ordered_terms(expr))
        signed = (f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in rest)
        return first + "".join(signed), _Binding.SUM
    if expr.is_Rational or expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp < 0):
        return _product(expr)
    if expr.is_Pow and expr.exp == sp.S.Half:
        return f"sqrt({to_text(expr.base)})", _Binding.ATOM
    if expr.is_Pow:
        base, exponent = (_inside(part, _Binding.ATOM) for part in expr.args)
        return f"{base}^{exponent}", _Binding.POWER
    if isinstance(expr, sp.Rel):
        left, right = (_inside(side, _Binding.SUM) for side in expr.args)
        return f"{left} {expr.rel_op} {right}", _Binding.COMPARISON
    if isinstance(expr, sp.And | sp.Or):
        word, binding = (" and ", _Binding.AND) if expr.func is sp.And else (" or ", _Binding.OR)
        return word.join(_inside(part, _Binding.NOT) for part in expr.args), binding
    if isinstance(expr, sp.Not):
        return f"not {_inside(expr.args[0], _Binding.ATOM)}", _Binding.NOT
    if isinstance(expr, sp.ITE):
        return _print(expr.to_nnf())
    if isinstance(expr, sp.Piecewise):
        cases = [(value, test) for value, test in expr.args if test is not sp.true]
        otherwise = expr.args[-1][0] if len(cases) < len(expr.args) else sp.nan
        text = "".join(f"{_inside(v, _Binding.OR)} if {to_text(test)} else " for v, test in cases)
        return text + to_text(otherwise), _Binding.CHOICE
    return _atom(expr), _Binding.ATOM


def _product(expr: sp.Expr) -> tuple[str, _Binding]:
    content, factors = expr.as_coeff_mul()
    above = [] if abs(content.p) == 1 else [sp.Integer(abs(content.p))]
    below = [] if content.q == 1 else [sp.Integer(content.q)]
    negative = content < 0
    for factor in factors:
        if factor is -sp.oo:
            factor, negative = sp.oo, not negative
        if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            below.append(factor.base**-factor.exp)
        else:
            above.append(factor)
    text = "*".join(_inside(factor, _Binding.POWER) for factor in above) or "1"
    if below:
        divisor = "*".join(_inside(factor, _Binding.POWER) for factor in below)
        text += f"/{divisor}" if len(below) == 1 else f"/({divisor})"
    return ("-" + text, _Binding.SUM) if negative else (text, _Binding.PRODUCT)


def _atom(expr: sp.Basic) -> str:
    if isinstance(expr, sp.Tuple):
        return f"[{_listed(expr)}]"
    if isinstance(expr, nodes.At):
        return f"{expr.name}[{to_text(expr.index)}]"
    if isinstance(expr, nodes.Named):
        bindings = ", ".join(
            f"{key}={_inside(v, _Binding.SUM)}" for key, v in expr.bindings.items()
        )
        return f"{expr.name}({bindings})" if bindings else expr.name
    if isinstance(expr, nodes.Count):
        return f"count({expr.name}, {_listed(expr.args[1:])})"
    if isinstance(expr, nodes.Labelled):
        return f"{expr.name}({_listed(expr.args[1:])})"
    if isinstance(expr, nodes.Computed):
        return f"computed({_listed(expr.args[1:])})"
    if isinstance(expr, AppliedUndef):
        return f"{expr.name}({_listed(expr.args)})"
    if isinstance(expr, sp.Derivative):
        text = to_text(expr.expr)
        for variable, order in expr.variable_count:
            text = f"diff({text}, {variable}{f', {order}' if order != 1 else ''})"
        return text
    if isinstance(expr, sp.Subs):
        text = to_text(expr.expr)
        for variable, point in zip(expr.variables, expr.point):
            text = f"limit({text}, {variable}, {to_text(point)})"
        return text
    name = _FUNCTIONS[kind_of(expr)]
    if isinstance(expr, nodes.Question):
        *args, given = expr.args
        known = _listed(given if isinstance(given, sp.Tuple) else [given])
        return f"{name}({_listed(args)}{'' if given is sp.true else ' | ' + known})"
    return f"{name}({_listed(unfold(expr) if isinstance(expr, FOLDS) else expr.args)})"
