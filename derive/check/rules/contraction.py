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
from derive.check.formulas import Rejected, require
from derive.check.rules.linear import steady_system
from derive.check.witness import Contraction
from derive.model.model import Model
from derive.model.reach import is_bounded, state_space
from derive.model.relevance import relevant
from derive.question.goal import Goal, goal_of

STATEMENT = "the moments contract"


def contracts(
    whole: Model, variable: sp.Symbol, order: int, witness: Contraction
) -> list[sp.Basic]:
    """The conditions under which a moment of this order is uniformly integrable."""
    model, state, wild = unbounded_part(whole, variable)
    powers = dict(witness.powers)
    require(
        powers.keys() <= set(wild) and min(powers.values(), default=0) > 0, "powers are of states"
    )
    chain = steady_system(goal_of_powers(model, powers), witness.system)
    moments = witness.system.stages[-1].moments
    degrees = [{s: k for s, k in m.as_powers_dict().items() if s in wild} for m in moments]
    if is_linear(model, wild):
        require(set(wild) <= set(moments), "the system has each state's mean")
    else:
        space = state_space(model)
        require(powers.get(state, 0) >= order, "the powers bound the statistic")
        require(
            all(k % 2 == 0 or holds(s >= 0, space) for s, k in powers.items()),
            "no power is negative",
        )
        require(all(s**k in moments for s, k in powers.items()), "the system has each power")
        require(
            all(_is_below(monomial, powers) for monomial in degrees), "the powers bound the moments"
        )
    require(len(chain.stages) == 1, "the system is one stage")
    return dies_out(chain, [i for i, monomial in enumerate(degrees) if monomial], model.space)


def unbounded_part(whole: Model, variable: sp.Symbol) -> tuple[Model, sp.Symbol, list[sp.Symbol]]:
    """The part of the model that moves a variable, its state there, and the unbounded states."""
    if whole.is_timed(whole.events):
        raise Rejected("the model changes with time")
    if variable not in whole.start:  # a draw is the next value of a state that copies it
        copy = fresh(whole.names, "uvwz")
        event = replace(whole.trial, update={**whole.trial.update, copy: variable})
        whole, variable = (
            replace(whole, start={**whole.start, copy: sp.S.Zero}, events=(event,)),
            copy,
        )
    model = relevant(whole, [variable])
    return model, variable, [state for state in model.states if not is_bounded(model, state)]


def goal_of_powers(model: Model, powers: dict[sp.Symbol, int]) -> Goal:
    return goal_of(model, sp.Add(*(At(state.name, sp.oo) ** k for state, k in powers.items())))


def _is_below(monomial: dict[sp.Symbol, int], powers: dict[sp.Symbol, int]) -> bool:
    """Whether 1 and these powers bound a monomial, by the inequality of the means."""
    shares = (sp.Rational(k, powers[s]) if s in powers else sp.oo for s, k in monomial.items())
    return bool(sum(shares) <= 1) and all(k > 0 for k in monomial.values())


def is_linear(model: Model, wild: list[sp.Symbol]) -> bool:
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
