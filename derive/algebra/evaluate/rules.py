"""One rule for each kind of node."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
from flint import acb, arb, arb_mat, fmpq, fmpq_mat
from sympy.core.function import AppliedUndef

from derive import limits
from derive.algebra import nodes
from derive.algebra.derivative import derivative
from derive.algebra.evaluate import folds, values
from derive.algebra.evaluate.values import (
    WORK,
    Imprecise,
    Meaningless,
    NoValue,
    Point,
    Pole,
    Value,
    whole,
)
from derive.algebra.scoped import kind_of
from derive.algebra.tree import symbols_in, unfold
from derive.errors import NotApplicable


def evaluate(expr: sp.Basic, point: Point) -> Value:
    """The value at FLINT's working precision. Sums, products and whole powers work in any ring."""
    if expr.is_Symbol:
        return point[expr]
    if expr.is_Rational:
        return fmpq(expr.p, expr.q)
    try:
        if (function := _FUNCTIONS.get(type(expr))) is not None:
            return function(*[evaluate(arg, point) for arg in expr.args])
        if (rule := _RULES.get(kind_of(expr))) is not None:
            return rule(expr, point)
    except ZeroDivisionError:
        raise Pole("division by zero") from None
    if isinstance(expr, AppliedUndef):
        return _given(expr.name, expr.args, point)
    raise NoValue(f"{type(expr).__name__} has no numerical value")


def _given(name: str, arguments: tuple[sp.Expr, ...], point: Point) -> Value:
    if name not in point:
        raise NoValue(f"the values of {name} are not known")
    return point[name](*(evaluate(argument, point) for argument in arguments))


def _exact_bits(point: Point) -> int:
    return point[WORK].exact_bits if WORK in point else limits.NUMBER_BITS


def _added(*terms: Value) -> Value:
    total = reduce(operator.add, terms)
    lost = isinstance(total, arb) and total.is_nan()
    if lost and len({term > 0 for term in terms if values.is_infinite(term)}) > 1:
        raise Meaningless("infinity minus infinity")
    return total


def _multiplied(*factors: Value) -> Value:
    """Arb loses an infinity that it multiplies by a ball, so only the signs go in."""
    if any(map(values.is_infinite, factors)):
        if any(factor == 0 for factor in factors):
            raise Meaningless("zero times infinity")
        factors = tuple(1 if x > 0 else -1 if x < 0 else arb.nan() for x in factors)
        return reduce(operator.mul, factors, arb.pos_inf())
    return reduce(operator.mul, factors)


def _power(node: sp.Pow, point: Point) -> Value:
    base, exponent = node.args
    return values.power(evaluate(base, point), evaluate(exponent, point), _exact_bits(point))


def _compare(node: sp.Rel, point: Point) -> bool:
    left, right = evaluate(node.lhs, point), evaluate(node.rhs, point)
    if left == right:
        return node.rel_op in ("==", "<=", ">=")
    if left < right:
        return node.rel_op in ("!=", "<", "<=")
    if left > right:
        return node.rel_op in ("!=", ">", ">=")
    raise Imprecise("two values are too close to compare")


def _piecewise(node: sp.Piecewise, point: Point) -> Value:
    for value, test in node.args:
        if evaluate(test, point):
            return evaluate(value, point)
    raise Meaningless("no case applies")


def _dot(node: nodes.Dot, point: Point) -> Value:
    def matrix(rows: Any) -> Any:
        entries = [[evaluate(entry, point) for entry in row] for row in rows]
        rational = all(isinstance(entry, fmpq) for row in entries for entry in row)
        return (fmpq_mat if rational else arb_mat)(entries)

    def factor(part: sp.Basic) -> Any:
        if isinstance(part, nodes.MatrixPower):
            base, times = matrix(part.args[0]), whole(evaluate(part.args[1], point))
            if isinstance(base, fmpq_mat):
                bits = max(entry.height_bits() for entry in base.entries()) * abs(times)
                base = base if bits * base.nrows() <= _exact_bits(point) else arb_mat(base)
            return (base.inv() if times < 0 else base) ** abs(times)
        if isinstance(part, nodes.MatrixExp):
            return (arb_mat(matrix(part.args[0])) * arb(evaluate(part.args[1], point))).exp()
        return matrix(part)

    row, *middle, column = node.args
    factors = [matrix([row]), *map(factor, middle), matrix([column]).transpose()]
    return reduce(operator.mul, factors)[0, 0]


def _computed(node: nodes.Computed, point: Point) -> Value:
    arguments = [evaluate(argument, point) for argument in node.args[1:]]
    plain = {key: value for key, value in point.items() if key is not WORK}
    return node.procedure.value(plain | dict(zip(node.procedure.symbols, arguments)))


def _derivative(node: sp.Derivative, point: Point) -> Value:
    if isinstance(node.expr, AppliedUndef) and len(node.expr.args) == 1:
        slopes = getattr(point.get(node.expr.name), "derivative", None)
        if slopes is not None and node.expr.args[0].is_Symbol:
            return slopes(int(node.derivative_count))(evaluate(node.expr.args[0], point))
    if node.expr.has(AppliedUndef, sp.Piecewise, sp.Abs, sp.Min, sp.Max):
        raise NoValue("this derivative has no numerical value")
    try:
        return evaluate(reduce(derivative, node.variables, node.expr), point)
    except NotApplicable as reason:
        raise NoValue(str(reason)) from None


def _substituted(node: sp.Subs, point: Point) -> Value:
    moved = {symbol: evaluate(value, point) for symbol, value in zip(node.variables, node.point)}
    return evaluate(node.expr, {**point, **moved})


def _integral(node: sp.Integral, point: Point) -> Value:
    """Arb's quadrature, which bounds its error by the integrand's values off the real line."""
    body, x, *ends = unfold(node)

    def at(part: sp.Expr, z: acb, analytic: bool) -> acb:
        if part == x or x not in symbols_in(part):
            return z if part == x else acb(evaluate(part, point))
        args = [at(arg, z, analytic) for arg in part.args if isinstance(arg, sp.Expr)]
        if part.is_Add or part.is_Mul:
            return reduce(operator.add if part.is_Add else operator.mul, args)
        if part.is_Pow:
            return args[0].pow(args[1], analytic=analytic and not args[1].real.is_integer())
        if isinstance(part, sp.exp | sp.erf):
            return args[0].exp() if isinstance(part, sp.exp) else args[0].erf()
        if isinstance(part, sp.log | sp.Abs):
            return (args[0].log if isinstance(part, sp.log) else args[0].real_abs)(
                analytic=analytic
            )
        raise NoValue(f"{type(part).__name__} cannot be integrated numerically")

    if any(end.is_infinite for end in ends):
        raise NoValue("an integral over an infinite range has no numerical value")
    low, high = (acb(evaluate(end, point)) for end in ends)
    at(body, low, False)  # an exception must not be raised inside Arb
    total = acb.integral(lambda z, analytic: at(body, z, analytic), low, high, eval_limit=20_000)
    if not total.is_finite() or not total.imag.contains(0):
        raise NoValue("the integral could not be bounded")
    return total.real


def _nothing(kind: type[NoValue]) -> Callable[[], Value]:
    def refuse() -> Value:
        raise kind("the expression is undefined")

    return refuse


_RULES: dict[type, Callable[[Any, Point], Value]] = {
    **dict.fromkeys([sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge], _compare),
    sp.And: lambda node, point: all(evaluate(part, point) for part in node.args),
    sp.Or: lambda node, point: any(evaluate(part, point) for part in node.args),
    sp.ITE: lambda node, point: evaluate(node.args[2 - evaluate(node.args[0], point)], point),
    sp.Pow: _power,
    sp.Piecewise: _piecewise,
    sp.Sum: lambda node, point: folds.summation(node, point, evaluate),
    sp.Product: lambda node, point: folds.product(node, point, evaluate),
    nodes.QPochhammer: lambda node, point: folds.q_pochhammer(node, point, evaluate),
    nodes.QBinomial: lambda node, point: folds.q_binomial(node, point, evaluate),
    sp.Integral: _integral,
    sp.Derivative: _derivative,
    sp.Subs: _substituted,
    nodes.At: lambda node, point: _given(node.name, (node.index,), point),
    nodes.Dot: _dot,
    nodes.Computed: _computed,
}

_FUNCTIONS: dict[type, Callable[..., Value]] = {
    type(sp.true): lambda: True,
    type(sp.false): lambda: False,
    type(sp.oo): arb.pos_inf,
    type(-sp.oo): arb.neg_inf,
    type(sp.pi): arb.pi,
    type(sp.E): arb.const_e,
    type(sp.nan): _nothing(Pole),
    type(sp.zoo): _nothing(Pole),
    nodes.Undefined: _nothing(Meaningless),
    sp.Not: operator.not_,
    sp.Add: _added,
    sp.Mul: _multiplied,
    sp.exp: values.exp,
    sp.log: values.log,
    sp.erf: lambda x: arb(x).erf(),
    sp.Abs: abs,
    sp.Min: values.least,
    sp.Max: lambda *items: -values.least(*(-item for item in items)),
    sp.floor: values.floor,
    sp.ceiling: lambda x: -values.floor(-x),
    sp.Mod: lambda a, b: a - b * values.floor(a / b),
    sp.factorial: lambda x: values.gamma(x + 1),
    sp.gamma: values.gamma,
    sp.RisingFactorial: values.rising,
    sp.binomial: values.binomial,
    nodes.Kummer: values.kummer,
}
