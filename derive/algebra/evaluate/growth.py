"""Rigorous bounds on an expression for all k >= K, from its value at K and its rate of growth."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, mul

import sympy as sp
from flint import arb, fmpq

from derive.algebra.evaluate import values
from derive.algebra.evaluate.steps import (
    Unbounded,
    as_one_plus,
    difference,
    length_of,
    moves,
    ratio_of,
    recurrence_of,
)
from derive.algebra.evaluate.values import Evaluator, NoValue, Point, Value, is_whole
from derive.algebra.nodes import At
from derive.algebra.tree import substitute, unfold

_ONE, _ZERO = fmpq(1), fmpq(0)


@dataclass(frozen=True)
class Growth:
    """f(k) = scale (k/K)^degree times the product of rate (i/K)^order for K <= i < k.

    `scale` and `rate` stand for numbers inside them, which may differ for each k and i.
    """

    start: fmpq
    scale: Value
    rate: Value = _ONE
    order: fmpq = _ZERO
    degree: Value = _ZERO

    def __mul__(self, other: Growth) -> Growth:
        return Growth(
            self.start,
            self.scale * other.scale,
            self.rate * other.rate,
            self.order + other.order,
            self.degree + other.degree,
        )

    def __pow__(self, exponent: Value) -> Growth:
        if self.scale == 0 and exponent > 0:
            return self
        if not is_whole(exponent) and not (self.scale > 0 and self.rate > 0):
            raise Unbounded
        if (not exponent >= 0 and not self.is_nonzero()) or (
            self.order and not isinstance(exponent, fmpq)
        ):
            raise Unbounded
        scale, rate = (values.power(x, exponent, 512) for x in (self.scale, self.rate))
        order, degree = (x * exponent if x != 0 else x for x in (self.order, self.degree))
        return Growth(self.start, scale, rate, order, degree)

    def __add__(self, other: Growth) -> Growth:
        if self.scale == 0 or other.scale == 0:
            return other if self.scale == 0 else self
        for main, minor in ((self, other), (other, self)):
            if main.is_nonzero() and (ratio := minor * main**-_ONE).step() <= 1:
                return replace(main, scale=main.scale * (1 + ratio.hull()))
        pair = self, other
        return Growth(
            self.start,
            arb(0, (abs(arb(self.scale)) + abs(arb(other.scale))).upper()),
            max(abs(arb(part.rate)).upper() for part in pair),
            max(part.order for part in pair),
            max(arb(part.degree).upper() for part in pair),
        )

    def is_nonzero(self) -> bool:
        return bool(abs(self.scale) > 0 and abs(self.rate) > 0)

    def step(self) -> Value:
        """A bound on how much the size can grow from one k to the next."""
        if self.order > 0:
            return arb.pos_inf()
        if self.degree <= 0:
            return abs(self.rate)
        return abs(self.rate) * (1 + 1 / arb(self.start)) ** max(arb(self.degree).upper(), arb(0))

    def is_level(self) -> bool:
        return bool(self.rate == 1 and self.order == 0)

    def hull(self) -> Value:
        """A ball that contains every value."""
        if self.scale == 0 or (self.is_level() and self.degree == 0):
            return self.scale
        if not self.step() <= 1:
            raise Unbounded
        scale = arb(self.scale)
        return scale.union(arb(0) if self.rate >= 0 else -scale)


def growth(expr: sp.Expr, k: sp.Symbol, point: Point, evaluate: Evaluator) -> Growth:
    """The point gives k its least value, which is positive."""
    start = point[k]

    def of(node: sp.Expr) -> Growth:
        args = node.args
        if not moves(node, k):
            return Growth(start, evaluate(node, point))
        if node == k:
            return Growth(start, start, degree=_ONE)
        if node.is_Add or node.is_Mul:
            return reduce(add if node.is_Add else mul, map(of, args))
        if node.is_Pow and not moves(node.exp, k):
            return of(node.base) ** evaluate(node.exp, point)
        if node.is_Pow or isinstance(node, sp.exp):
            return exponential(node)
        if isinstance(node, sp.Piecewise):
            return next(of(value) for value, test in args if holds(test))
        if isinstance(node, sp.Abs):
            inner = of(args[0])
            return replace(inner, scale=abs(inner.scale), rate=abs(inner.rate))
        if isinstance(node, sp.log):
            return logarithm(args[0])
        if isinstance(node, At) and (bounds := getattr(point.get(node.name), "bounds", None)):
            return Growth(start, bounds[0].union(bounds[1]))
        if isinstance(node, sp.Sum | sp.Product) and not moves(length_of(node), k):
            return term_by_term(node)
        if isinstance(node, sp.Sum):
            return moving_sum(node) if moves(unfold(node)[0], k) else partial_sum(node)
        ratio, lengths = ratio_of(node, k)
        if not all(evaluate(length, point) >= 0 for length in lengths):
            raise Unbounded
        return stepping(evaluate(node, point), ratio)

    def stepping(first: Value, step: sp.Expr) -> Growth:
        ratio = of(step)
        if not (ratio.is_level() and isinstance(ratio.degree, fmpq)):
            return Growth(start, first, ratio.hull())
        if ratio.degree == 0 and moves(step, k) and arb(ratio.scale).contains(1):
            # The logarithms of the ratios have a small sum, or are about a multiple of 1/k.
            with suppress(Unbounded):
                drift = logarithm(as_one_plus(step))
                total = abs(arb(drift.scale)) / (1 - arb(drift.step()))
                if drift.step() < 1 and 2 * total < 1:
                    return Growth(start, first * arb(0, total.upper()).exp())
                if drift.is_level() and drift.degree == -1:
                    return Growth(
                        start, first, degree=drift.scale * arb(start).union(arb(start + 1))
                    )
        return Growth(start, first, ratio.scale, ratio.degree)

    def exponential(node: sp.Expr) -> Growth:
        base, exponent = node.as_base_exp()
        step = difference(exponent, k)
        if step is None or (moves(base, k) and moves(step, k)):
            return Growth(start, arb(of(base).hull()) ** arb(of(exponent).hull()))
        if moves(base, k):
            bases = arb(of(base).hull())
            return Growth(start, bases ** evaluate(exponent, point), bases ** evaluate(step, point))
        if evaluate(base, point) == 0:
            if of(exponent).scale > 0 and of(exponent).rate > 0:
                return Growth(start, _ZERO)
            raise Unbounded
        return stepping(evaluate(node, point), sp.Pow(base, step))

    def logarithm(argument: sp.Expr) -> Growth:
        """log(1 + x) = x/y for some y between 1 and 1 + x; and |log x| <= x + 1/x."""
        small = of(argument - 1)
        if small.step() <= 1 and (between := arb(1).union(arb(1 + small.hull()))) > 0:
            return replace(small, scale=small.scale / between)
        inner = of(argument)
        if not (inner.scale > 0 and inner.rate > 0):
            raise Unbounded
        return (inner + inner**-_ONE) * Growth(start, arb(0, 1))

    def partial_sum(node: sp.Sum) -> Growth:
        """At most its value now, and one more term, no larger than now, for each step."""
        body, index, low, high = unfold(node)
        if moves(low, k) or difference(high, k) != 1:
            raise Unbounded(for_ever=True)
        if not evaluate(high - low + 1, point) >= 0:
            raise Unbounded
        later = abs(arb(of(substitute(body, {index: high + 1})).hull())) * start
        return Growth(start, arb(0, (abs(arb(evaluate(node, point))) + later).upper()), degree=_ONE)

    def term_by_term(node: sp.Sum | sp.Product) -> Growth:
        body, index, low, _ = unfold(node)
        count = evaluate(length_of(node), point)
        if not is_whole(count):
            raise Unbounded(for_ever=True)
        terms = (of(substitute(body, {index: low + i})) for i in range(int(count)))
        if isinstance(node, sp.Sum):
            return reduce(add, terms, Growth(start, _ZERO))
        return reduce(mul, terms, Growth(start, _ONE))

    def moving_sum(node: sp.Sum) -> Growth:
        """A step multiplies all old terms by one ratio, and adds one: |S'| <= ratio |S| + new."""
        sizes, ratio, new, cap, lengths = recurrence_of(node, k)
        if not all(evaluate(length, point) >= 0 for length in lengths):
            raise Unbounded
        added = of(new)
        rates = (abs(arb(of(ratio).hull())), arb(added.step()), arb(2) ** -64)
        rate = max(part.upper() for part in rates)
        if not rate.is_finite():
            raise Unbounded
        size = arb(evaluate(sizes, point)) + start * abs(arb(added.scale)) / rate
        return Growth(start, arb(0, size.upper()), rate, degree=_ONE) * of(cap)

    def holds(test: sp.Basic) -> bool:
        for relation in test.atoms(sp.Rel):
            if moves(relation, k):
                gap = of(relation.lhs - relation.rhs)
                if not (gap.scale == 0 or (gap.is_nonzero() and gap.rate > 0)):
                    raise Unbounded
        return bool(evaluate(test, point))

    try:
        return of(expr)
    except (NoValue, ZeroDivisionError, StopIteration):
        raise Unbounded from None
