"""Contraction in the mean: closed moments that forget their first values at a geometric rate.

They give E(V after some trials) <= V/2 + c for a V that bounds them all. A path then returns to
small V so fast that V is uniformly integrable.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.linear.limit import dies_out
from derive.algebra.nodes import At
from derive.algebra.sign import holds
from derive.algebra.tree import fresh
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.reach import is_bounded, state_space
from derive.model.relevance import relevant
from derive.solve.moments.closure import System, linearise
from derive.solve.moments.schedule import schedule


def contracts(whole: Model, variable: sp.Symbol, order: int) -> list[sp.Basic]:
    """The conditions under which a moment of this order is uniformly integrable."""
    if whole.is_timed(whole.events):
        raise NotApplicable("the model changes with time")
    if variable in whole.start:
        model = relevant(whole, [variable])
    else:  # a draw is the next value of a state that copies it
        copy = fresh(whole.names, "uvwz")
        event = replace(whole.trial, update={**whole.trial.update, copy: variable})
        longer = replace(whole, start={**whole.start, copy: sp.S.Zero}, events=(event,))
        model, variable = relevant(longer, [copy]), copy
    wild = [state for state in model.states if not is_bounded(model, state)]
    if _is_linear(model, wild):
        return _conditions(_system(model, dict.fromkeys(wild, 1)), wild, model)
    space = state_space(model)

    def bounding(state: sp.Symbol, power: int) -> int:
        return power if holds(state >= 0, space) else power + power % 2

    powers = {variable: bounding(variable, order)}
    for _ in range(2):
        system = _system(model, powers)
        degrees = [_degrees(moment, wild) for moment in system.moments[-1]]
        if all(_is_below(monomial, powers) for monomial in degrees):
            return _conditions(system, wild, model)
        tops = {state: max(d.get(state, 0) for d in degrees) for state in wild}
        powers = {state: bounding(state, top) for state, top in tops.items() if top}
    raise NotApplicable("no sum of powers bounds the moments")


def _is_below(monomial: dict[sp.Symbol, int], powers: dict[sp.Symbol, int]) -> bool:
    """Whether 1 and these powers bound a monomial, by the inequality of the means."""
    shares = (sp.Rational(k, powers[s]) if s in powers else sp.oo for s, k in monomial.items())
    return bool(sum(shares) <= 1)


def _is_linear(model: Model, wild: list[sp.Symbol]) -> bool:
    """With a constant matrix and added noise, every moment contracts if the first does."""
    if model.continuous or sp.Tuple(*model.trial.draws.values()).has(*wild):
        return False
    for state, update in model.trial.update.items():
        line = update.as_poly(*wild) if state in wild else None
        if line is None:
            if state in wild or update.has(*wild):
                return False
        elif line.total_degree() > 1 or any(
            line.coeff_monomial(s).has(*model.variables) for s in wild
        ):
            return False
    return True


def _system(model: Model, powers: dict[sp.Symbol, int]) -> System:
    body = sp.Add(*(At(state.name, sp.oo) ** power for state, power in powers.items()))
    return linearise(schedule(model, body))


def _degrees(moment: sp.Expr, wild: list[sp.Symbol]) -> dict[sp.Symbol, int]:
    found = {state: int(k) for state, k in moment.as_powers_dict().items() if state in wild}
    if any(k < 0 for k in found.values()):
        raise NotApplicable("a moment has a negative power")
    return found


def _conditions(system: System, wild: list[sp.Symbol], model: Model) -> list[sp.Basic]:
    moving = [i for i, moment in enumerate(system.moments[-1]) if moment.has(*wild)]
    return dies_out(system.chain, moving, model.space)
