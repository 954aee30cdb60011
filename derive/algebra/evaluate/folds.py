"""Sums and products. An infinite one stops only when its tail has been bounded."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import values
from derive.algebra.evaluate.steps import Unbounded, as_one_plus
from derive.algebra.evaluate.tails import tail
from derive.algebra.evaluate.values import (
    WORK,
    Evaluator,
    Imprecise,
    NoValue,
    Point,
    Value,
    Work,
    is_infinite,
    whole,
)
from derive.algebra.nodes import QBinomial, QPochhammer
from derive.algebra.scoped import Product
from derive.algebra.tree import substitute, symbols_in, unfold

_FIRST_CHECK = 8
_SLOW_TERMS = 2048  # summed of a series whose tail shrinks only like a power of the index
_UNBOUNDED_TERMS = 1 << 19  # summed while no bound on the tail is in sight
_MARGIN = 1024  # an estimated tail is taken to be at most so many of the last terms
_REMEMBERED = 256
_I = sp.Dummy("i")

_unfold = lru_cache(maxsize=1024)(unfold)


@lru_cache(maxsize=256)
def _reflected(body: sp.Expr, index: sp.Symbol) -> sp.Expr:
    return substitute(body, {index: -index})


def _working(point: Point) -> dict[object, Value]:
    return {WORK: Work(), **point}


def summation(node: sp.Sum, point: Point, evaluate: Evaluator) -> Value:
    body, index, *ends = _unfold(node)
    inner = _working(point)
    low, high = (evaluate(end, inner) for end in ends)
    if is_infinite(low) or is_infinite(high):
        if not low < high:
            return fmpq(0)
        middle = 0 if is_infinite(high) else whole(high) + 1
        total = fmpq(0)
        if is_infinite(low):
            total += _series(_reflected(body, index), index, 1 - middle, inner, evaluate)
        if is_infinite(high):
            first = 0 if is_infinite(low) else whole(low)
            total += _series(body, index, first, inner, evaluate)
        return total
    work, total = inner[WORK], fmpq(0)
    work.spend(max(whole(high) - whole(low) + 1, 0))
    for k in range(whole(low), whole(high) + 1):
        inner[index] = fmpq(k)
        total = work.shortened(total + evaluate(body, inner))
    return total


def product(node: sp.Product, point: Point, evaluate: Evaluator) -> Value:
    body, index, *ends = _unfold(node)
    inner = _working(point)
    low, high = (evaluate(end, inner) for end in ends)
    first = whole(low)

    def factor(i: int) -> Value:
        inner[index] = fmpq(first + i)
        return evaluate(body, inner)

    inputs = [low, *(inner[symbol] for symbol in symbols_in(body) if symbol != index)]
    if not is_infinite(high) and not symbols_in(ends[0]) <= symbols_in(ends[1]):
        # An inner sum moves the lower end, so the running products start from the upper one.
        count = whole(high) - first + 1
        return _prefix(
            node, [high, *inputs[1:]], lambda i: factor(count - 1 - i), count, inner[WORK]
        )
    if not is_infinite(high):
        return _prefix(node, inputs, factor, whole(high) - first + 1, inner[WORK])
    # Past the last factor that is not positive, the rest is the exponential of a series.
    logarithm = sp.log(as_one_plus(body), evaluate=False)
    for length in (0, 4, 64, 4096):
        head = _prefix(node, inputs, factor, length, inner[WORK])
        try:
            if head == 0:
                return fmpq(0)
            return head * arb(_series(logarithm, index, first + length, inner, evaluate)).exp()
        except values.Meaningless:
            continue
    raise NoValue("the product could not be bounded")


def q_pochhammer(node: QPochhammer, point: Point, evaluate: Evaluator) -> Value:
    a, q, n = node.args
    return product(_as_product(a, q, n), point, evaluate)


@lru_cache(maxsize=256)
def _as_product(a: sp.Expr, q: sp.Expr, n: sp.Expr) -> sp.Product:
    return Product(1 - a * q**_I, (_I, 0, n - 1))


def q_binomial(node: QBinomial, point: Point, evaluate: Evaluator) -> Value:
    n, k, q = (evaluate(part, point) for part in node.args)
    top, lower, work = whole(n), whole(k), point.get(WORK) or Work()
    if not 0 <= lower <= top:
        return fmpq(0)
    if q == 1:
        return values.binomial(n, k)
    if q == -1:
        vanishes = top % 2 < lower % 2
        return fmpq(0) if vanishes else values.binomial(fmpq(top // 2), fmpq(lower // 2))

    def term(exponent: int) -> Value:
        return 1 - values.power(q, fmpq(exponent), work.exact_bits)

    def factor(i: int) -> Value:
        return term(top - i) / term(i + 1)

    return _prefix(node, [n, q], factor, min(lower, top - lower), work)


def _prefix(
    key: sp.Expr, inputs: list[Value], factor: Callable[[int], Value], length: int, work: Work
) -> Value:
    """The product of the first factors. The running products are kept while the inputs stay."""
    name = key, ctx.prec
    old, running = work.memory.get(name, ((), None))
    if running is None or not all(a is b or (a == b) is True for a, b in zip(old, inputs)):
        if len(work.memory) > _REMEMBERED:
            work.memory.clear()
        work.memory[name] = inputs, (running := [fmpq(1)])
    work.spend(max(length + 1 - len(running), 0))
    while len(running) <= length:
        running.append(work.shortened(running[-1] * factor(len(running) - 1)))
    return running[max(length, 0)]


def _series(
    body: sp.Expr, index: sp.Symbol, first: int, point: Point, evaluate: Evaluator
) -> Value:
    inner, work = dict(point), point[WORK]
    exact_bits, work.exact_bits = work.exact_bits, min(work.exact_bits, max(ctx.prec, 256))
    try:
        return _summed(body, index, first, inner, evaluate)
    finally:
        work.exact_bits = exact_bits


def _summed(
    body: sp.Expr, index: sp.Symbol, first: int, point: dict[object, Value], evaluate: Evaluator
) -> Value:
    work, total, largest = point[WORK], fmpq(0), arb(0)
    check, recent = _FIRST_CHECK, arb(0)  # the largest term since the last check
    done = 0
    while True:
        point[index] = fmpq(first + done)
        if done >= check and first + done > 0:
            enough = max(largest * arb(2) ** -ctx.prec, arb(total).rad()).upper()
            try:
                rest, slow = tail(body, index, point, evaluate)
                if is_infinite(rest) or arb(rest).rad() <= enough or (slow and done >= _SLOW_TERMS):
                    return total + rest
            except Unbounded as failure:
                faded = largest > 0 and recent <= enough
                if faded and work.may_guess and (failure.for_ever or done >= _SLOW_TERMS):
                    work.guessed = True
                    return total + arb(0, _MARGIN * enough)
                patience = _SLOW_TERMS if failure.for_ever else _UNBOUNDED_TERMS
                if done >= patience or (faded and failure.for_ever):
                    raise NoValue("the tail of a series could not be bounded") from None
            check, recent = done + max(done // 2, _FIRST_CHECK), arb(0)
        work.spend(1)
        term = evaluate(body, point)
        if is_infinite(term):
            raise NoValue("a term of a series is infinite")
        if not (size := abs(arb(term)).upper()).is_finite():
            raise Imprecise("a term of a series could not be bounded")
        total, largest, recent = work.shortened(total + term), max(largest, size), max(recent, size)
        done += 1
