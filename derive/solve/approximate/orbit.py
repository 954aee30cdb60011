"""The mean operator of a model, and the deterministic path that it generates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import Computed, Held
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tidy import size, tidy
from derive.algebra.tree import rewrite, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model
from derive.model.operator import apply, average, starts
from derive.solve.numeric.chain import Chain, Domain, Move
from derive.solve.numeric.exact import Enumeration
from derive.solve.numeric.lattice import lattice_of

_TRIAL = sp.Symbol("_horizon")
_UNFOLDED = 3  # each step of a quadratic operator doubles the degree


def mean_model(model: Model) -> Model:
    """The model whose state starts at its mean and moves by the expected operator.

    Its draws stay random, with chances that are no longer so.
    """
    if model.continuous or model.opening:
        raise NotApplicable("the model does not run in trials from its own start")
    update = {state: _collected(state, model) for state in model.states}
    return replace(model, start=mean_start(model), events=(Event(model.trial.draws, update),))


def mean_start(model: Model) -> dict[sp.Symbol, sp.Expr]:
    first = starts(model)
    return {state: tidy(average(state, first), model.space) for state in model.states}


def _collected(state: sp.Symbol, model: Model) -> sp.Expr:
    """The mean of the next value: by powers of the state, or else as a change in it."""
    expr = apply(model, state)
    states = [other for other in model.states if expr.has(other)]
    if not states or not expr.is_polynomial(*states):
        return min(tidy(expr, model.space), state + tidy(expr - state, model.space), key=size)
    return sp.Add(
        *(
            tidy(c, model.space) * sp.Mul(*(s**k for s, k in zip(states, powers)))
            for powers, c in sp.Poly(expr, *states).terms()
        )
    )


def is_linear(formulas: Mapping[sp.Symbol, sp.Expr], state: sp.Symbol) -> bool:
    """Whether a state's formula is linear in the states, as are those of all that it reads."""
    read = [state]
    for reader in read:
        formula = formulas[reader]
        if not formula.is_polynomial(*formulas) or sp.Poly(formula, *formulas).total_degree() > 1:
            return False
        read += [other for other in formulas if formula.has(other) and other not in read]
    return True


@dataclass(frozen=True)
class Orbit(Enumeration):
    """One state of a chain that has a single move. Its last argument is the trial."""

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return (*(symbol for symbol in super().symbols if symbol != _TRIAL), _TRIAL)


def orbit(model: Model, state: sp.Symbol, trial: sp.Expr) -> Computed:
    """A state of a deterministic model on a trial."""
    time = sp.Symbol("_trial")
    first = Move(sp.S.One, tuple(model.start.values()))
    after = (substitute(model.trial.update[s], {model.time: time}) for s in model.states)
    chain = Chain(model.states, time, (first,), (Move(sp.S.One, tuple(after)),), state)
    procedure = Orbit(chain, lattice_of(chain, model.space), _TRIAL, Domain((), ()))
    return Computed(Held(procedure), *procedure.symbols[:-1], trial)


def unfolded(form: sp.Basic, space: Space) -> sp.Basic:
    """Write an orbit on a later trial as its operator applied to the earliest trial in sight.

    A recurrence between trials then becomes an identity in one unknown.
    """
    nodes = [node for node in form.atoms(Computed) if isinstance(node.procedure, Orbit)]

    def steps_back(node: Computed) -> int:
        trial = node.args[-1]
        plain = [sp.S.One, trial.as_coeff_Add()[1], *(other.args[-1] for other in nodes)]
        return max(
            (
                int(trial - earlier)
                for earlier in plain
                if (trial - earlier).is_Integer and 0 <= trial - earlier <= _UNFOLDED
                if holds(sp.Ge(earlier, 1), space)
            ),
            default=0,
        )

    return rewrite(form, Computed, lambda n: _unfolded(n, steps_back(n)) if n in nodes else n)


def _unfolded(node: Computed, steps: int) -> sp.Expr:
    procedure, (*arguments, trial) = node.procedure, node.args[1:]
    assert isinstance(procedure, Orbit)
    chain, values = procedure.chain, dict(zip(procedure.symbols, arguments))
    if trial == 1:
        return substitute(chain.values(chain.starts[0])[chain.function], values)
    if not steps:
        return node
    for state in chain.states:
        earlier = replace(procedure, chain=replace(chain, function=state))
        values[state] = _unfolded(Computed(Held(earlier), *arguments, trial - 1), steps - 1)
    update = chain.values(chain.moves[0])[chain.function]
    return substitute(update, {**values, chain.time: trial - 1})
