"""The value of an expression at a point: exact where it can be, and otherwise a ball."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from math import prod
from typing import Any

import sympy as sp
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpz

from derive.algebra import nodes
from derive.algebra.tree import unfold

# An `fmpq`, an `arb` (perhaps infinite), or a truth value.
Value = Any
# Symbols to values; also the name of a sequence, state or draw to a function of its index.
Point = Mapping[Any, Any]


class NoValue(ArithmeticError):
    """The expression is undefined at the point, or cannot be decided at this precision."""


def exact(number: Any) -> fmpq:
    """A Python or SymPy rational, or the exact value of a float, as FLINT's."""
    rational = sp.Rational(number)
    return fmpq(rational.p, rational.q)


def evaluate(expr: sp.Basic, point: Point) -> Value:
    """The value at FLINT's working precision."""
    if expr.is_Symbol:
        return point[expr]
    if expr.is_Rational:
        return fmpq(expr.p, expr.q)
    try:
        if (rule := _RULES.get(type(expr))) is not None:
            return rule(expr, point)
        if (function := _FUNCTIONS.get(type(expr))) is not None:
            return function(*[evaluate(arg, point) for arg in expr.args])
    except ZeroDivisionError:
        raise NoValue("division by zero") from None
    raise NoValue(f"{type(expr).__name__} has no numerical value")


def enclose(expr: sp.Basic, point: Point, digits: int = 20) -> Value:
    """The value, exact or to so many digits. A ball around zero is returned at its narrowest."""
    bits = int(3.33 * digits) + 30
    for precision in (bits, 2 * bits, 4 * bits, 16 * bits, 64 * bits):
        with ctx.workprec(precision):
            value = evaluate(expr, point)
        if not isinstance(value, arb) or value.is_exact() or value.rel_accuracy_bits() > bits - 25:
            return value
    if not value.is_finite():
        raise NoValue("the value could not be bounded")
    return value


def whole(value: Value) -> int:
    if isinstance(value, fmpq) and value.q == 1:
        return int(value.p)
    raise NoValue(f"{value} is not a whole number")


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(exponent, fmpq) and exponent.q == 1:
        return base ** int(exponent.p)
    if base == 0 and exponent > 0:
        return fmpq(0)
    if base < 0:
        raise NoValue("a fractional power of a negative number")
    return arb(base) ** arb(exponent)


def _compare(node: sp.Rel, point: Point) -> bool:
    left, right = evaluate(node.lhs, point), evaluate(node.rhs, point)
    if left == right:
        return node.rel_op in ("==", "<=", ">=")
    if left < right:
        return node.rel_op in ("!=", "<", "<=")
    if left > right:
        return node.rel_op in ("!=", ">", ">=")
    raise NoValue("two values are too close to compare")


def _piecewise(node: sp.Piecewise, point: Point) -> Value:
    for value, test in node.args:
        if evaluate(test, point):
            return evaluate(value, point)
    raise NoValue("no case applies")


def _fold(node: sp.Sum | sp.Product, point: Point) -> Value:
    body, index, low, high = unfold(node)
    first, inner = whole(evaluate(low, point)), dict(point)

    def term(k: int) -> Value:
        inner[index] = fmpq(k)
        return evaluate(body, inner)

    if high is not sp.oo:
        terms = map(term, range(first, whole(evaluate(high, point)) + 1))
        return sum(terms, fmpq(0)) if isinstance(node, sp.Sum) else prod(terms, start=fmpq(1))
    if isinstance(node, sp.Sum):
        total, small = arb(0), 0
        for k in range(first, first + 100_000):
            last = arb(term(k))
            total += last
            small = small + 1 if abs(last) <= abs(total).upper() * arb(2) ** -ctx.prec else 0
            if small > 8:
                return total + arb(0, abs(last).upper() * 1000)
    raise NoValue("the series did not converge")


def _dot(node: nodes.Dot, point: Point) -> Value:
    def matrix(rows: Any) -> Any:
        entries = [[evaluate(entry, point) for entry in row] for row in rows]
        rational = all(isinstance(entry, fmpq) for row in entries for entry in row)
        return (fmpq_mat if rational else arb_mat)(entries)

    def factor(part: sp.Basic) -> Any:
        if isinstance(part, nodes.MatrixPower):
            return matrix(part.args[0]) ** whole(evaluate(part.args[1], point))
        if isinstance(part, nodes.MatrixExp):
            return (arb_mat(matrix(part.args[0])) * arb(evaluate(part.args[1], point))).exp()
        return matrix(part)

    row, *middle, column = node.args
    factors = [matrix([row]), *map(factor, middle), matrix([column]).transpose()]
    return reduce(operator.mul, factors)[0, 0]


def _q_binomial(n: Value, k: Value, q: Value) -> Value:
    n, k = whole(n), whole(k)
    if not 0 <= k <= n:
        return fmpq(0)
    if q == 1:
        return fmpq(fmpz.bin_uiui(n, k))
    return prod(((1 - q ** (n - k + i)) / (1 - q**i) for i in range(1, k + 1)), start=fmpq(1))


def _rising(a: Value, k: Value) -> Value:
    return prod((a + i for i in range(whole(k))), start=fmpq(1))


def _factorial(k: Value) -> Value:
    return (
        _rising(fmpq(1), k) if isinstance(k, fmpq) and k.q == 1 and k >= 0 else arb(k + 1).gamma()
    )


def _computed(node: nodes.Computed, point: Point) -> Value:
    values = [evaluate(argument, point) for argument in node.args[1:]]
    return node.procedure.value({**point, **dict(zip(node.procedure.symbols, values))})


_RULES: dict[type, Callable[[Any, Point], Value]] = {
    **dict.fromkeys([sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge], _compare),
    sp.And: lambda node, point: all(evaluate(part, point) for part in node.args),
    sp.Or: lambda node, point: any(evaluate(part, point) for part in node.args),
    sp.Piecewise: _piecewise,
    sp.Sum: _fold,
    sp.Product: _fold,
    nodes.At: lambda node, point: point[node.name](evaluate(node.index, point)),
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
    sp.Not: operator.not_,
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Pow: _power,
    sp.exp: lambda x: fmpq(1) if x == 0 else arb(x).exp(),
    sp.log: lambda x: fmpq(0) if x == 1 else arb(x).log(),
    sp.erf: lambda x: arb(x).erf(),
    sp.Abs: abs,
    sp.Min: min,
    sp.Max: max,
    sp.floor: lambda x: fmpq(x.floor()),
    sp.ceiling: lambda x: fmpq(x.ceil()),
    sp.Mod: lambda a, b: a - b * (a / b).floor(),
    sp.factorial: _factorial,
    sp.gamma: lambda x: _factorial(x - 1),
    sp.RisingFactorial: _rising,
    sp.binomial: lambda n, k: _rising(n - k + 1, k) / _factorial(k) if k >= 0 else fmpq(0),
    nodes.QBinomial: _q_binomial,
    nodes.QPochhammer: lambda a, q, n: prod((1 - a * q**i for i in range(whole(n))), start=fmpq(1)),
    nodes.Kummer: lambda a, b, z: arb(z).hypgeom_1f1(arb(a), arb(b)),
}
