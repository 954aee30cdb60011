"""The part that each variable of a model plays in a likelihood."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra.graphs import closure
from derive.algebra.nodes import At
from derive.errors import InputError, NoMethod
from derive.model.distribution import Distribution
from derive.model.model import Model


@dataclass(frozen=True)
class Roles:
    scored: tuple[sp.Symbol, ...]  # observed draws whose probability counts
    given: tuple[sp.Symbol, ...]  # observed draws that are conditioned on
    latent: tuple[sp.Symbol, ...]  # unobserved draws that matter
    states: tuple[sp.Symbol, ...]  # the states that matter
    parameters: tuple[sp.Symbol, ...]  # those that matter

    @property
    def observed(self) -> tuple[sp.Symbol, ...]:
        return (*self.scored, *self.given)


def assign_roles(model: Model, observed: Iterable[str], given: Iterable[str]) -> Roles:
    draws, conditioned = model.trial.draws, set(given)
    seen = {*observed, *conditioned}
    scored = [draw for draw in draws if draw.name in seen - conditioned]
    held = [draw for draw in draws if draw.name in conditioned]
    if not scored:
        raise InputError("every observed draw is given, so there is nothing to score")

    def causes(of: Sequence[sp.Symbol]) -> set[sp.Symbol]:
        def parents(symbol: sp.Symbol) -> set[sp.Symbol]:
            if symbol in model.start:
                return model.start[symbol].free_symbols | model.trial.update[symbol].free_symbols
            return (
                draws[symbol].free_symbols if symbol in draws.keys() - {*scored, *held} else set()
            )

        return closure((s for draw in of for s in draws[draw].free_symbols), parents)

    needed = causes(scored)
    latent = [draw for draw in draws if draw in needed and draw.name not in seen]
    states = [state for state in model.states if state in needed]
    unseen = [*latent, *(s for s in states if isinstance(model.start[s], Distribution))]
    for draw in held:
        for cause in sorted(causes([draw]).intersection(unseen), key=str):
            raise NoMethod(
                f"{draw} cannot be given, for it carries news of {cause}, which is summed out; "
                "score it instead"
            )
    parameters = tuple(symbol for symbol in model.parameters if symbol in needed)
    return Roles(tuple(scored), tuple(held), tuple(latent), tuple(states), parameters)


@lru_cache(16)
def concrete(model: Model | None) -> Model:
    """The model, if it says enough to be run."""
    if model is None:
        raise InputError("the file has no [model]")
    parts = [*model.start.values(), *(e for event in model.all_events() for e in event.expressions)]
    for name in sorted(node.name for part in parts for node in part.atoms(At, AppliedUndef)):
        raise InputError(f"the model leaves {name} unspecified; give it a formula in [define]")
    return model
