"""Where an expression has a value: what its quotients, roots, logarithms and factorials need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from derive.algebra.nodes import LimitOf, Passage
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space, index_range
from derive.algebra.tree import FOLDS, substitute, unfold


class Need(NamedTuple):
    quantity: sp.Expr  # the index of an enclosing sum appears in it as a `Dummy`
    allowed: Sign
    space: Space  # narrowed to the case, and widened by the indices


def unmet_needs(expr: sp.Basic, space: Space) -> list[Need]:
    """The conditions for a value that could not be shown to hold everywhere."""
    if (key := ("unmet needs", expr)) not in space.memo:
        found = dict.fromkeys(_needs(expr, space, set()))
        space.memo[key] = [n for n in found if sign(n.quantity, n.space) not in n.allowed]
    return list(space.memo[key])


def untied(space: Space, symbol: sp.Symbol) -> Space:
    """The wider space that knows nothing of this symbol."""
    ranges = {
        other: replace(
            known,
            low=-sp.oo if known.low.has(symbol) else known.low,
            high=sp.oo if known.high.has(symbol) else known.high,
        )
        for other, known in space.ranges.items()
        if other != symbol
    }
    facts = tuple(fact for fact in space.facts if symbol not in fact.free_symbols)
    return Space(ranges, facts, space.families)


def _needs(expr: sp.Basic, space: Space, seen: set[sp.Basic]) -> Iterator[Need]:
    if expr.is_Atom or expr in seen or isinstance(expr, LimitOf | Passage):
        return
    seen.add(expr)
    if isinstance(expr, FOLDS):
        body, index, _, _ = unfold(expr)
        name = sp.Dummy(index.name)
        inner = space.including({name: index_range(expr)})
        yield from _needs(substitute(body, {index: name}), inner, set())
        return
    if isinstance(expr, sp.Piecewise):
        for value, test in expr.args:
            if decide(test, space) is not False:
                yield from _needs(value, space.assuming(test), set())
            space = space.assuming(sp.Not(test))
        return
    if expr.is_Pow:
        yield from _of_power(expr.base, expr.exp, space)
    elif isinstance(expr, sp.log):
        yield Need(expr.args[0], Sign.POSITIVE, space)
    elif isinstance(expr, sp.factorial | sp.gamma):
        yield Need(expr.args[0] + int(isinstance(expr, sp.factorial)), Sign.POSITIVE, space)
    for part in expr.args:
        yield from _needs(part, space, seen)


def _of_power(base: sp.Expr, exponent: sp.Expr, space: Space) -> Iterator[Need]:
    if not space.is_integer(exponent):
        yield Need(base, Sign.NONNEGATIVE, space)
    if sign(exponent, space) not in Sign.NONNEGATIVE:
        negative = sp.true if exponent.is_Rational else sp.Lt(exponent, 0, evaluate=False)
        yield Need(base, Sign.NONZERO, space.assuming(negative))
