"""From an expression to operations of a program, by its stable form where it has one."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import mul
from typing import Any

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tree import piecewise
from derive.emit.python import calls, decisions, estimate, integrals, products, stable, sums
from derive.emit.python.estimate import Estimate
from derive.emit.python.loops import Fold
from derive.emit.python.nodes import Routine
from derive.emit.python.program import Program, Value
from derive.errors import NotApplicable


@dataclass(frozen=True)
class Lowering:
    """Writes expressions into the open block of a program. Call it with an expression."""

    program: Program
    space: Space
    known: ChainMap[sp.Basic, Estimate]  # the symbols, and all that was lowered in open blocks
    # Each history's table, the row that this point reads, and a typical entry.
    histories: Mapping[str, tuple[Value, Value, Estimate]] = field(default_factory=dict)
    # "direct"; "careful", with forms that cost more and are seldom needed; or "extrapolated".
    style: str = "direct"
    options: set[str] = field(default_factory=set)  # the styles that would make a difference
    haste: int = 0  # if a quicker route follows, it divides the work after which loops give up
    ties: str = "rounded"  # or "doubted" or "settled"; see `decisions`

    def __call__(self, expr: sp.Basic) -> Estimate:
        if (found := self.known.get(expr)) is None:
            found = self.known[expr] = self._lower(expr)
        return found

    def inside(self, space: Space | None = None) -> Lowering:
        """For a new block."""
        return replace(self, space=space or self.space, known=self.known.new_child())

    def restarted(self, arguments: Mapping[sp.Symbol, Estimate]) -> Lowering:
        """With other values for some arguments, which stay in their domains."""
        known = {key: value for key, value in self.known.items() if key.is_Symbol}
        for symbol, new in arguments.items():
            old = known[symbol].value
            new.value.low, new.value.high = old.low, old.high
        return replace(self, known=ChainMap({**known, **arguments}))

    def _lower(self, expr: sp.Basic) -> Estimate:
        if expr.is_Integer:
            return estimate.integer(self.program, expr.p)
        if expr.is_Rational:
            return self(sp.Integer(expr.p)) / self(sp.Integer(expr.q))
        if expr.is_Symbol:
            raise NotApplicable(f"{expr} is not one of its arguments")
        for kind in type(expr).__mro__:
            if kind in _RULES:
                return _RULES[kind](self, expr)
        raise NotApplicable(f"{getattr(expr, 'name', type(expr).__name__)} has no numerical value")

    def nonnegative(self, expr: sp.Expr) -> bool:
        """Whether the expression is known not to be negative. Its interval remembers that."""
        value = self(expr).value
        if value.low < 0 <= value.high and self.proves(expr, Sign.NONNEGATIVE):
            self.known[expr] = abs(self(expr))
        return self(expr).value.low >= 0

    def proves(self, expr: sp.Expr, wanted: Sign) -> bool:
        if expr.is_Rational:
            return sign(expr, self.space) in wanted
        return (
            bool(self.space.ranges) and stable.is_small(expr) and sign(expr, self.space) in wanted
        )

    def test(self, condition: sp.Basic) -> Value:
        return decisions.test(self, condition)

    def count(self, expr: sp.Expr) -> Value:
        """A limit or an index. It is whole, though 2^k in floats may not be."""
        if self(expr).whole or expr.has(sp.oo, -sp.oo):
            return self(expr).value
        return decisions.floor(self, expr + sp.S.Half).value

    def cases(self, expr: sp.Piecewise, write: Callable[[Lowering, sp.Expr], Any]) -> list[Value]:
        """A branch; `write` gives the values of each case."""
        pairs, cases = [tuple(pair) for pair in expr.args], list[Any]()
        while (
            pairs and pairs[0][1] is not sp.true and (not cases or decisions.is_total(pairs[0][1]))
        ):
            value, test = pairs.pop(0)
            inner = self.inside(self.space if test.has(sp.Eq) else self.space.assuming(test))
            cases.append((self.test(test), partial(write, inner, value)))
        return self.program.branch(
            [*cases, (None, partial(write, self.inside(), piecewise(pairs)))]
        )

    def choose(self, test: Value, *writers: Callable[[Lowering], Estimate]) -> Estimate:
        """The first writer's value where the test holds, and otherwise the second's."""
        options: list[Estimate] = []
        cases = [partial(_option, options, write, self.inside()) for write in writers]
        value, absolute = self.program.branch(list(zip([test, None], cases)))
        return estimate.merged(value, absolute, options)

    def result(self, expr: sp.Expr) -> Sequence[Value]:
        """A value and its error. The error is negative where the value is not meant as finite."""
        if expr.is_Piecewise:
            return self.cases(expr, Lowering.result)
        if expr in (sp.oo, -sp.oo, sp.nan) or isinstance(expr, nodes.Undefined):
            return self(expr).value, self.program.number(-1)
        return self(expr).value, estimate.final_error(self(expr))

    def log(self, x: sp.Expr, finite: bool = False) -> Estimate:
        """Near 1, the logarithm is taken from the distance to 1."""
        whole = self(x)
        if not whole.exact and stable.is_small(x) and not x.is_Rational:
            less = self(x - 1)
            if (
                less.exact
                or (less.stable and less.value.low >= 0)
                or not (finite or (x - 1).is_Add)
            ):
                return estimate.log1p(less, finite)
            if whole.absolute is less.absolute is None and less.value.high <= 0:
                b = whole.value
                value = self.program.do("log0" if finite else "log", b) + (less.value - (b - 1)) * b
                value.high = 0.0
                return estimate.static(value, less.relative + 2 * whole.relative + 4)
        return estimate.log(whole, finite)

    def exponent(self, power: sp.Expr) -> Estimate | None:
        """The logarithm of an exponential, or of a power of what is not negative."""
        if isinstance(power, sp.exp):
            return self(power.exp)
        if not power.is_Pow or not self.nonnegative(power.base):
            return None
        self.nonnegative(power.exp)
        return self(power.exp) * self.logarithm(power.base)

    def logarithm(self, base: sp.Expr) -> Estimate:
        """For the powers of a base that is not negative. It is finite even at 0."""
        found = self.log(base, finite=True)
        unsure = found.value.high > 0 > found.value.low
        return -abs(found) if unsure and self.proves(1 - base, Sign.NONNEGATIVE) else found


def _option(options: list[Estimate], write: Callable[..., Estimate], *args: Any) -> list[Any]:
    options.append(found := write(*args))
    return [found.value, found.absolute or 0.0]


def _piecewise(lower: Lowering, expr: sp.Piecewise) -> Estimate:
    (first, test), *rest = expr.args
    if len(rest) == 1 and rest[0][1] is sp.true and first.is_Atom and rest[0][0].is_Atom:
        pair = [lower(first), lower(rest[0][0])]
        if not any(option.absolute for option in pair):
            value = lower.program.do("select", lower.test(test), pair[0].value, pair[1].value)
            return estimate.merged(value, value, pair)
    options: list[Estimate] = []
    value, absolute = lower.cases(expr, partial(_option, options, Lowering.__call__))
    return estimate.merged(value, absolute, options)


def _sum(lower: Lowering, expr: sp.Add) -> Estimate:
    plain = estimate.add([lower(term) for term in expr.args])
    lower.known[expr] = plain  # the search for a better form may come back to this one
    return plain if plain.stable else stable.difference(lower, expr, plain) or plain


def _product(lower: Lowering, expr: sp.Expr) -> Estimate:
    """One division, of all that is above the line by all that is below."""
    if (conjugated := stable.conjugate(lower, expr)) is not None:
        return conjugated
    content, factors = expr.as_coeff_mul()
    above, below = [lower(sp.Integer(content.p))], [lower(sp.Integer(content.q))]
    for factor in factors:
        if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            below.append(lower(factor.base if factor.exp == -1 else factor.base**-factor.exp))
        else:
            above.append(lower(factor))
    top, bottom = (reduce(mul, sorted(part, key=_cost)) for part in (above, below))
    return top if bottom.value.equals(1) else top / bottom


def _cost(factor: Estimate) -> tuple[int, bool]:
    """Factors that loops do not change come first, and those with errors to carry last."""
    return factor.value.depth, factor.absolute is not None


def _power(lower: Lowering, expr: sp.Pow) -> Estimate:
    base, power = expr.args
    if power.is_Rational and power < 0:
        return _product(lower, expr)
    if power.is_Rational and power.q <= 2 and power.p <= 256:
        return (lower(base) if power.q == 1 else estimate.sqrt(lower(base))) ** power.p
    if (logarithm := lower.exponent(expr)) is not None:
        return estimate.exp(logarithm)
    n, program = lower(power), lower.program
    if not n.whole and not lower.space.is_integer(sp.expand(2 * power)):
        return estimate.exp(n * estimate.log(lower(base), finite=True))
    if not n.whole and lower.space.is_integer(power):
        n = Estimate(lower.count(power), whole=True)
    odd = n.value - 2 * program.do("floor", n.value / 2)
    turned = program.do("select", lower(base).value < 0, 1 - 2 * odd, 1)
    turned.low, turned.high = -1.0, 1.0
    if not n.whole:  # a half-integer power of a negative number is no real number
        proper = (lower(base).value >= 0) | program.do("eq", program.do("floor", odd), odd)
        turned = program.do("select", proper, turned, math.nan)
    unit = Estimate(turned, whole=True)
    if base == -1:
        return unit
    return unit * estimate.exp(n * estimate.log(abs(lower(base)), finite=True))


def _extreme(lower: Lowering, expr: sp.Min | sp.Max) -> Estimate:
    options, do = [lower(arg) for arg in expr.args], lower.program.do
    value = reduce(partial(do, expr.func.__name__.lower()), (x.value for x in options))
    errors = [x.absolute for x in options if x.absolute] or [value]
    return estimate.merged(value, reduce(partial(do, "max"), errors), options)


def _gamma(lower: Lowering, x: Estimate) -> Estimate:
    def slope(value: Value) -> Value:
        do = lower.program.do
        pole = 0 if x.value.low > 0 else do("min", do("floor", x.value + 0.5), 0)
        return abs(value) * (do("log", abs(x.value) + 2) + lower.program.one / abs(x.value - pole))

    found = estimate.special("gamma", x, slope)
    return estimate.unstable(found.value, found.error)  # it overflows early


def _bell(x: Value) -> Value:
    return 1.2 * x.program.do("exp", -(x * x))


def _entry(lower: Lowering, expr: nodes.At) -> Estimate:
    if expr.name not in lower.histories:
        raise NotApplicable(f"{expr.name} is not one of its arguments")
    table, row, typical = lower.histories[expr.name]
    value = lower.program.do("at", table, row, lower.count(expr.index))
    value.low, value.high = typical.value.low, typical.value.high
    return replace(typical, value=value)


def _literal(number: float) -> Callable[[Lowering, Any], Estimate]:
    return lambda lower, _: Estimate(lower.program.number(number))


def _unary(rule: Callable[[Lowering, Estimate], Estimate]) -> Callable[[Lowering, Any], Estimate]:
    return lambda lower, expr: rule(lower, lower(expr.args[-1]))


_RULES: dict[type, Callable[[Lowering, Any], Estimate]] = {
    type(sp.oo): _literal(math.inf),
    type(-sp.oo): _literal(-math.inf),
    type(sp.nan): _literal(math.nan),
    type(sp.zoo): _literal(math.nan),
    nodes.Undefined: _literal(math.nan),
    type(sp.pi): lambda lower, _: estimate.static(lower.program.name("_PI", 3.14, 3.15), 1),
    type(sp.E): lambda lower, _: estimate.exp(lower(sp.S.One)),
    sp.Float: lambda lower, expr: lower(sp.Rational(expr)),
    sp.Add: _sum,
    sp.Mul: _product,
    sp.Pow: _power,
    sp.Piecewise: _piecewise,
    sp.Min: _extreme,
    sp.Max: _extreme,
    sp.Mod: decisions.modulo,
    sp.floor: lambda lower, expr: decisions.floor(lower, expr.args[0]),
    sp.ceiling: lambda lower, expr: -decisions.floor(lower, -expr.args[0]),
    sp.sign: lambda lower, x: lower(
        piecewise([(1, x.args[0] > 0), (-1, x.args[0] < 0), (0, sp.true)])
    ),
    sp.log: lambda lower, expr: lower.log(expr.args[0]),
    sp.Abs: _unary(lambda _, x: abs(x)),
    sp.exp: _unary(lambda _, x: estimate.exp(x)),
    sp.erf: _unary(lambda _, x: estimate.special("erf", x, lambda _: _bell(x.value))),
    sp.erfc: _unary(lambda _, x: estimate.special("erfc", x, lambda _: _bell(x.value))),
    sp.loggamma: _unary(lambda _, x: estimate.special("lgamma", x, lambda v: abs(v) + 1)),
    sp.polygamma: calls.digamma,
    sp.gamma: _unary(_gamma),
    sp.factorial: lambda lower, expr: _gamma(lower, lower(expr.args[0] + 1)),
    nodes.At: _entry,
    nodes.Dot: calls.dot,
    Routine: calls.routine,
    sp.Sum: lambda lower, node: sums.total(lower, Fold.of(lower, node)),
    sp.Product: lambda lower, node: products.product(lower, Fold.of(lower, node)),
    sp.Integral: integrals.integral,
    sp.binomial: products.binomial,
    sp.RisingFactorial: products.rising,
    nodes.QBinomial: products.q_binomial,
    nodes.QPochhammer: products.q_pochhammer,
    nodes.Kummer: products.kummer,
}
