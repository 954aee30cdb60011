"""The simulator and the likelihood as parts of a generated module."""

from collections.abc import Sequence

import sympy as sp

from derive.data.generation import runtime
from derive.data.generation.kernels import IMPORTS, names, render
from derive.data.generation.rounding import DOUBT, is_blur
from derive.data.generation.simulator import Simulator, copied, helpers, storage
from derive.data.likelihood.compiled import Likelihood
from derive.data.likelihood.forward import recursion
from derive.data.reading.layouts import check_draws, draw_names
from derive.data.reading.observations import support
from derive.data.roles import assign_roles, concrete
from derive.emit import python
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation
from derive.model.model import Model


def module_extras(derivation: Derivation, target: str = "numpy") -> list[str]:
    """The source of what the file asks to `generate`, for `emit.python.module_source`."""
    sources = []
    for part in dict.fromkeys(derivation.table.generate):
        with derivation.source.at("generate"):
            model = concrete(derivation.model)
            name = "simulate" if part == "simulator" else "log_likelihood"
            if name in derivation.results:
                raise InputError(f"the generated {part} is called {name}, and so is a result")
            try:
                pieces = (
                    _simulator(derivation, model, target)
                    if part == "simulator"
                    else _likelihood(derivation, model)
                )
            except NoMethod as refusal:
                raise InputError(f"the {part} cannot be generated: {refusal}") from None
        sources.append("\n\n".join([IMPORTS, *pieces]))
    return sources


def _simulator(derivation: Derivation, model: Model, target: str) -> list[str]:
    simulator, declared = Simulator.of(model), _declared(derivation, model.parameters)
    model = simulator.model
    options = {"subjects": "int", "seed": "int | None = None"}
    pieces = [
        helpers(),
        simulator.first_state().source,
    ]
    if model.continuous:
        options = {"until": "float", **options}
        rings = [simulator.step(clock) for clock in model.events]
        pieces += [kernel.source for kernel in (simulator.rates(model.events), *rings)]
        pieces.append(copied(runtime._run_clocks))
    else:
        options = {"trials": "int", **options, "states": "bool = False"}
        rings = []
        pieces.append(simulator.trials(target).source)
    own = {name: name + "_" * (name in names(declared)) for name in options}
    signature = [f"{name}: float" for name in names(declared)]
    function = render(
        "simulate",
        signature=[*signature, "*", *(f"{own[name]}: {kind}" for name, kind in options.items())],
        own=own,
        checks=python.domain_checks(declared, model.space),
        parameters=names(model.parameters),
        clocks=[ring.name for ring in rings],
        states=[state.name for state in model.states],
        blurred=any(is_blur(state.name) for state in model.states),
        draws=[(d.name, storage(law)) for event in model.events for d, law in event.draws.items()],
    )
    return [*pieces, function]


def _likelihood(derivation: Derivation, model: Model) -> list[str]:
    if model.continuous:
        raise InputError("a model with clocks has no likelihood of trials")
    written, draws = derivation.table.likelihood, [draw.name for draw in model.trial.draws]
    with derivation.source.at("likelihood"):
        check_draws([*written.observed, *written.given], draws)
        roles = assign_roles(
            model, draw_names(written.observed) or draws, draw_names(written.given)
        )
    parameters, steps = _declared(derivation, roles.parameters), recursion(model, roles).strictly()
    function = render(
        "log_likelihood",
        parameters=names(parameters),
        histories=names(roles.observed),
        supports=[
            str(support(model.trial.draws[draw].range)).replace("inf", "np.inf")
            for draw in roles.observed
        ],
        parts={
            "Scored": names(roles.scored),
            "Given": names(roles.given),
            "Summed out": names(roles.latent),
        },
        checks=python.domain_checks(parameters, model.space.assuming(*steps.requirements)),
        weights=steps.weights,
        doubt=DOUBT if steps.doubt != 0 else "",
    )
    kernels = [kernel.source for kernel in Likelihood(steps, parameters).kernels()]
    return [
        copied(runtime._chained, runtime._advance, runtime._outside, runtime._sum_trials),
        *kernels,
        function,
    ]


def _declared(derivation: Derivation, symbols: Sequence[sp.Symbol]) -> list[sp.Symbol]:
    return [symbol for symbol in derivation.order if symbol in symbols]
