"""Counts and integrals between the times of a question, and how much of each must be followed."""

from dataclasses import dataclass, replace
from itertools import repeat

import sympy as sp

from derive.algebra.nodes import At, Before
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tree import indicator, outermost, rewrite, substitute, unfold
from derive.errors import NotApplicable
from derive.model.jumps import table
from derive.model.model import Model
from derive.model.reach import state_space


@dataclass(frozen=True)
class Tally:
    """What a counter, or an integral, gains in one stretch."""

    slot: sp.Symbol
    stretch: int
    counter: sp.Symbol | None
    integrand: sp.Expr = sp.S.Zero
    # In a polynomial, the slot holds a power m, and the weight is the mean of tally^m/m!.
    degree: int | None = None
    cap: sp.Expr = sp.oo  # otherwise it holds the tally, which need not be followed beyond this


def by_stretches(model: Model, body: sp.Expr, times: list[sp.Expr]) -> tuple[sp.Expr, list[Tally]]:
    """Write each counter and each integral as a sum of its gains between the times."""
    tallies: dict[tuple[sp.Basic, int], Tally] = {}

    def gained(counter: sp.Symbol | None, integrand: sp.Expr, time: sp.Expr) -> sp.Expr:
        keys = [(counter or integrand, i) for i in range(times.index(time))]
        for key in keys:
            tallies.setdefault(key, Tally(sp.Dummy(), key[1], counter, integrand))
        return sp.Add(*(tallies[key].slot for key in keys))

    def split(node: sp.Expr) -> sp.Expr:
        if not model.is_random(node):
            return node
        if isinstance(node, sp.Integral):
            quantity, index, low, high = unfold(node)
            bare = substitute(quantity, {At(state.name, index): state for state in model.states})
            if bare.has(index, At):
                raise NotApplicable("an integrand is not a function of the state alone")
            return gained(None, bare, high) - gained(None, bare, low)
        state = node.variable
        if state not in table(model, model.events, [state]).counters:
            return node
        earlier = list(model.all_events())[len(model.events) :]
        first = model.start[state]
        if not first.is_Rational or any(event.update[state] != state for event in earlier):
            first = At(node.name, 0)
        return first + gained(state, sp.S.Zero, node.index)

    return rewrite(body, (At, sp.Integral), split), list(tallies.values())


def shaped(tally: Tally, factors: list[sp.Expr], model: Model) -> Tally:
    """Find how little of a tally must be followed."""
    slot, factor = tally.slot, factors[-1]
    if factor.is_polynomial(slot):
        return replace(tally, degree=int(sp.degree(factor, slot)))
    if tally.counter is None:
        raise NotApplicable("the question is not a polynomial in its integral")
    tests = [test for test in outermost(factor, sp.Rel) if test.has(slot)]
    untested = substitute(factor, {test: sp.Ge(sp.Dummy(), 0) for test in tests})
    if not never_falls(tally, model) or untested.has(slot):
        return tally
    caps = []
    for test in tests:
        excess = sp.expand(test.lhs - test.rhs)
        slope = excess.coeff(slot)
        if not (slope.is_Rational and slope):
            return tally
        terms = sp.Add.make_args(sp.expand(excess / slope))
        random = [t for t in terms if t.has(sp.Dummy, Before) or model.is_random(t)]
        others = Space({s: Range(sp.S.Zero) for s in excess.atoms(sp.Dummy)})
        if not all(holds(sp.Ge(term, 0, evaluate=False), others) for term in random):
            return tally
        caps.append(sp.floor(sp.Add(*random) - sp.Add(*terms)) + 1)
    return replace(tally, cap=sp.Max(*caps, 0))


def never_falls(tally: Tally, model: Model) -> bool:
    tests = map(sp.Ge, table(model, model.events, [tally.counter]).gains(tally.counter), repeat(0))
    return all(holds(test, model.space) or holds(test, state_space(model)) for test in tests)


def within_degree(tally: Tally, rise: int) -> sp.Expr:
    return indicator(sp.Le(tally.slot + rise, tally.degree)) if rise else sp.S.One
