"""Which states a chain reaches at small values of its parameters."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any

import sympy as sp
from flint import fmpq

from derive.algebra.evaluate import Point, evaluate
from derive.algebra.sample import points
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.jumps import Table
from derive.model.model import Model
from derive.model.operator import starts


def reached(
    model: Model, jumps: Table, samples: int, most: int
) -> Iterator[tuple[Point, list[Any], bool]]:
    """At each of some points: up to `most` states, and whether that is all of them."""
    rows = sp.Tuple(*(sp.Tuple(rate, sp.Tuple(*after)) for after, rate in jumps.jumps))
    firsts = []
    for row in starts(model):
        lowest = {symbol: law.range.low for symbol, law in row.unlisted.items()}
        first = sp.Tuple(row.probability, sp.Tuple(*(row.update[s] for s in jumps.states)))
        firsts.append(substitute(first, lowest))
    for point in islice(points(model.space, model.parameters), samples):
        try:
            follow = compiled(rows, jumps.states, point)
            states = [s for chance, s in compiled(sp.Tuple(*firsts), (), point)() if chance]
            seen = set(states)
            for state in islice(states, most):
                new = [after for rate, after in follow(*state) if rate and after not in seen]
                states += dict.fromkeys(new)
                seen.update(new)
        except (ArithmeticError, TypeError, ValueError):
            # A state that is no exact number, or too long to be kept as one, has no hash.
            raise NotApplicable("its states cannot be listed") from None
        yield point, states, len(states) <= most


def compiled(expr: sp.Basic, slots: Sequence[sp.Symbol], point: Point) -> Callable[..., Any]:
    """Nested tuples of expressions as a function of the slots. Each entry remembers its values."""

    @cache
    def build(node: sp.Basic) -> Callable[[Any], Any]:
        if isinstance(node, sp.Tuple):
            parts = [build(part) for part in node]
            return lambda state: tuple([part(state) for part in parts])
        if node in slots:
            return itemgetter(slots.index(node))
        read = [i for i, slot in enumerate(slots) if slot in node.free_symbols]
        pick, known = itemgetter(*read) if read else len, {}

        def entry(state: Any) -> Any:
            key = pick(state)
            if key not in known:
                value = evaluate(node, {**point, **{slots[i]: fmpq(state[i]) for i in read}})
                known[key] = int(value.p) if isinstance(value, fmpq) and value.q == 1 else value
            return known[key]

        return entry

    whole = build(expr)
    return lambda *state: whole(state)
