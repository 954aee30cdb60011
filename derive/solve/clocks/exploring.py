"""Which states a chain reaches at small values of its parameters."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import sympy as sp

from derive.algebra.evaluate import Point
from derive.algebra.sample import points
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import starts
from derive.solve.clocks.balls import compiled
from derive.solve.clocks.chain import Table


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
        except (ArithmeticError, TypeError):
            raise NotApplicable("its states cannot be listed") from None
        yield point, states, len(states) <= most
