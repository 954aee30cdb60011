"""A question as the state at a few fixed times, and the order of those times."""

from collections.abc import Iterable
from functools import cmp_to_key

import sympy as sp

from derive.algebra.nodes import At, Before, Changes, Count, Passage
from derive.algebra.sign import holds
from derive.errors import NotApplicable
from derive.model.model import Model, as_bare


class Undecided(Exception):
    """The method needs to know whether a comparison of parameters, `args[0]`, holds."""


def fixed_readings(model: Model, body: sp.Basic) -> list[At]:
    """The states that a body reads, which must be at a few fixed times."""
    found = model.readings(body)
    for node in found:
        if node.variable not in model.start:
            raise NotApplicable(f"{node.name} is a draw, and not a state")
        if not node.index.free_symbols <= body.free_symbols or model.is_random(node.index):
            raise NotApplicable("it reads the state at more than a few fixed times")
    return found


def timeline(times: Iterable[sp.Expr], model: Model) -> list[sp.Expr]:
    """Time 0, then these times, earliest first. It may ask for a case split."""
    ordered = in_order([sp.S.Zero, *times], model)
    if ordered[0] != 0:
        raise NotApplicable("a time comes before the start")
    return ordered


def at_one_time(model: Model, body: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The body as a function of the bare state, and the time at which it is read."""
    if body.has(Changes, Count, Before, Passage, sp.Integral):
        raise NotApplicable("it is not a function of the state alone")
    found = fixed_readings(model, body)
    time = found[0].index if found else sp.S.Zero
    if any(node.index != time for node in found):
        raise NotApplicable("it reads the state at more than one time")
    if time is not sp.oo and not holds(sp.Ge(time, 0), model.space):
        raise NotApplicable("its time may come before the start")
    return as_bare(body, found), time


def in_order(times: Iterable[sp.Expr], model: Model) -> list[sp.Expr]:
    def compare(a: sp.Expr, b: sp.Expr) -> int:
        for order, (first, second) in ((-1, (a, b)), (1, (b, a))):
            if second is sp.oo or holds(sp.Le(first, second, evaluate=False), model.space):
                return order
        a, b = sorted((a, b), key=sp.default_sort_key)
        # If a is at most one below b, then a < b is the narrow case.
        close = not model.continuous and holds(sp.Ge(a + 1, b, evaluate=False), model.space)
        raise Undecided(sp.Gt(*((b, a) if close else (a, b)), evaluate=False))

    return sorted(dict.fromkeys(times), key=cmp_to_key(compare))
