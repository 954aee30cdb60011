"""Case splits that a method asks for: on the order of two times, or on a parameter."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from derive.algebra.cases import as_condition, combine, positive, settle
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tree import piecewise, substitute
from derive.check.witness import Cases, Late
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.question.times import Undecided
from derive.solve.result import Narration, Solution, Step, joined


def in_every_case(
    model: Model, body: sp.Expr, method: Callable[[Model, sp.Expr], Solution]
) -> Solution:
    try:
        return method(model, body)
    except Undecided as undecided:
        test, values = _narrow_side(undecided.args[0], model.space)
    if test in model.space.facts or sp.Not(test) in model.space.facts or not test.free_symbols:
        raise NotApplicable(f"the case {test} could not be settled")
    inside, outside = (replace(model, space=model.space.assuming(t)) for t in (test, sp.Not(test)))
    parts = [
        in_every_case(inside.fixing(values), substitute(body, values), method),
        in_every_case(outside, body, method),
    ]
    when = as_condition(values) if values else test
    form = piecewise([(parts[0].form, when), (parts[1].form, sp.true)])
    if substitute(parts[1].form, values) == parts[0].form:
        form = parts[1].form
    needs = [sp.Or(side, c) for side, part in zip((~when, when), parts) for c in part.conditions]
    first, other = Step("Suppose first that {0}.", (when,)), Step("Now suppose that it is not so.")
    steps = Narration(lambda: [first, *parts[0].steps, other, *parts[1].steps])
    whole = joined(combine(form, model.space), parts)
    yes, no = (part.witness for part in parts)
    if isinstance(yes, Late) and isinstance(no, Late):
        whole = replace(whole, witness=Cases(test, list(values.items()), yes, no))
    elif yes or no:
        raise NotApplicable("its cases have proofs of different kinds")
    return replace(whole, conditions=tuple(needs), steps=steps)


def _narrow_side(test: sp.Rel, space: Space) -> tuple[sp.Basic, dict[sp.Symbol, sp.Expr]]:
    """The test or its opposite, with a substitution if that side is a single value."""
    gap = sp.expand(test.lhs - test.rhs)
    if isinstance(test, sp.Eq | sp.Ne):
        return sp.Eq(*test.args, evaluate=False), _solved(gap, space)
    gap = gap if test.rel_op in (">", "<=") else -gap  # the two sides are gap > 0 and gap <= 0
    if space.is_integer(gap):
        for side in (gap, 1 - gap):
            if holds(sp.Le(side, 1, evaluate=False), space):
                return positive(side, space), _solved(side - 1, space)
    return positive(gap, space), {}


def _solved(difference: sp.Expr, space: Space) -> dict[sp.Symbol, sp.Expr]:
    for symbol in sorted(difference.free_symbols, key=str, reverse=True):
        if (slope := difference.coeff(symbol)) in (1, -1):
            return settle([sp.Eq(symbol, symbol - slope * difference, evaluate=False)], space)[0]
    return {}
