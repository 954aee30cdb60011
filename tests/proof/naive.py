"""An evaluator that shares nothing with derive's: mpmath, from the definitions, term by term."""

import math
from itertools import product
from random import Random

import mpmath as mp
import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra import nodes

DIGITS = 120


class NoValue(Exception):
    pass


def value(expr, point):
    """A number or a truth value. Series are refused."""
    try:
        with mp.workdps(DIGITS):
            return _of(expr, point)
    except (ZeroDivisionError, ValueError, OverflowError) as error:
        raise NoValue from error


def _whole(x):
    if x != int(x) or abs(x) > 200:
        raise NoValue
    return int(x)


def _settled(x, size=1):
    """Rounding must not turn a zero into something that can be divided by."""
    return x if abs(x) > size * mp.mpf(10) ** -100 else mp.mpf(0)


def _total(*terms):
    return _settled(mp.fsum(terms), max(map(abs, terms), default=0))


def _power(base, exponent):
    if (base < 0 and exponent != int(exponent)) or (base == 0 and exponent < 0):
        raise NoValue
    if abs(exponent) > 10**4:
        raise NoValue
    return mp.power(base, exponent)


def _rising(a, k):
    k = _whole(k)
    return mp.fprod(a + i for i in range(k)) / mp.fprod(a - i for i in range(1, 1 - k))


def _q_binomial(n, k, q):
    rows = [mp.mpf(1)]
    for _ in range(_whole(n)):
        rows = [a + q**i * b for i, (a, b) in enumerate(zip([0, *rows], [*rows, 0]))]
    return rows[_whole(k)] if 0 <= k <= n else mp.mpf(0)


def _sequence(name, *place):
    random = Random(f"{name} {[mp.nstr(x, 30) for x in place]}")
    return mp.mpf(random.randint(0, 1)) if name[0] == "x" else mp.mpf(random.randint(1, 16)) / 16


_FUNCTIONS = {
    sp.Add: _total,
    sp.Mul: lambda *factors: mp.fprod(factors),
    sp.Pow: _power,
    sp.exp: lambda x: _power(mp.e, x),
    sp.log: lambda x: mp.log(x) if x > 0 else 1 / 0,
    sp.Abs: abs,
    sp.Min: min,
    sp.Max: max,
    sp.floor: mp.floor,
    sp.ceiling: mp.ceil,
    sp.Mod: lambda a, b: a - b * mp.floor(a / b),
    sp.factorial: lambda x: mp.gamma(x + 1),
    sp.gamma: mp.gamma,
    sp.RisingFactorial: _rising,
    sp.binomial: lambda n, k: (
        _rising(n - k + 1, k) / math.factorial(int(k)) if _whole(k) >= 0 else 0
    ),
    nodes.QBinomial: _q_binomial,
    nodes.QPochhammer: lambda a, q, n: mp.fprod(_settled(1 - a * q**i) for i in range(_whole(n))),
    nodes.Kummer: mp.hyp1f1,
    sp.And: lambda *parts: all(parts),
    sp.Or: lambda *parts: any(parts),
    sp.Not: lambda part: not part,
}


def _of(expr, point):
    if expr.is_Symbol:
        return point[expr]
    if expr in (sp.true, sp.false):
        return bool(expr)
    if expr.is_Rational:
        return mp.mpf(expr.p) / expr.q
    if expr in (sp.E, sp.pi):
        return +mp.e if expr == sp.E else +mp.pi
    if isinstance(expr, sp.Rel):
        gap = _total(_of(expr.lhs, point), -_of(expr.rhs, point))
        return bool(sp.Rel(int(mp.sign(gap)), 0, expr.rel_op))
    if isinstance(expr, sp.Piecewise):
        return next(_of(part, point) for part, test in expr.args if _of(test, point))
    if isinstance(expr, sp.Sum | sp.Product):
        *inner, (index, low, high) = expr.limits
        body = expr.func(expr.function, *inner) if inner else expr.function
        span = range(_whole(_of(low, point)), _whole(_of(high, point)) + 1)
        terms = [_of(body, {**point, index: mp.mpf(k)}) for k in span]
        return _total(*terms) if isinstance(expr, sp.Sum) else mp.fprod(terms)
    if isinstance(expr, nodes.At | AppliedUndef):
        place = expr.args[1:] if isinstance(expr, nodes.At) else expr.args
        return _sequence(f"{expr.name}{point['seed']}", *(_of(x, point) for x in place))
    if type(expr) not in _FUNCTIONS:
        raise NoValue
    return _FUNCTIONS[type(expr)](*(_of(part, point) for part in expr.args))


def grid(space, symbols, count, seed=0):
    """Points of a box-shaped space, rich in ends, ties and small whole numbers."""
    random, symbols = (
        Random(seed),
        sorted(set(symbols).union(*(f.free_symbols for f in space.facts)), key=str),
    )
    options = [-3, -2, -1, -0.5, 0, 0.25, 0.5, 0.875, 1, 1.5, 2, 3, 4, 6]
    columns = [
        [
            mp.mpf(x)
            for x in options
            if all(value(test, {s: mp.mpf(x)}) for test in space.ranges[s].bounds(s))
            if x == int(x) or not space.ranges[s].integer
        ]
        for s in symbols
    ]
    rows = [[random.choice(column) for column in columns] for _ in range(count)]
    if math.prod(map(len, columns)) * 2 <= count:
        rows = list(product(*columns)) * 2
    for place, row in enumerate(rows):
        point = {**dict(zip(symbols, row)), "seed": place}
        try:
            if all(value(fact, point) for fact in space.facts):
                yield point
        except NoValue:
            continue


def counterexample(condition, space, count=60):
    """A point at which both sides have values and the condition fails."""
    for point in grid(space, condition.free_symbols, count):
        try:
            if not value(condition, point):
                return point
        except NoValue:
            continue
    return None
