"""Refusing a file whose model is not a model, in the file's own terms."""

import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.errors import InputError, NotApplicable
from derive.language.derivation import Derivation
from derive.language.printer import to_text
from derive.model.model import Model, at_trial
from derive.model.validity import Violation, unproved


def validity_conditions(derivation: Derivation) -> tuple[sp.Basic, ...]:
    """What must be assumed for the model to be one. Raises `InputError` where that is false."""
    model = derivation.model
    if model is None:
        return ()
    try:
        doubtful = unproved(model)
    except NotApplicable as reason:
        raise InputError(str(reason), derivation.source.place("model", "draw")) from None
    except Violation as violation:
        raise _refusal(violation, model, derivation) from None
    return tuple(
        at_trial(r.condition, model.variables, model.time if r.event else model.origin)
        for r in doubtful
    )


def _refusal(violation: Violation, model: Model, derivation: Derivation) -> InputError:
    event, subject, test = vars(violation.requirement).values()
    key = ["model", "clocks", event.name] if event and model.continuous else ["model"]
    if subject is None:
        what, key = f"the rate of {event.name}", [*key, "rate"]
    else:
        law = (event.draws if event else model.start)[subject]
        what, key = (
            f"{subject} = {to_text(law)}",
            [*key, "draw" if event else "start", subject.name],
        )

    def shown(value: object) -> str:
        return str(value) if len(str(value)) < 12 else f"{float(value):.12g}"  # type: ignore[arg-type]

    symbols = [s for s in (*model.states, *model.parameters) if s in violation.values]
    state = ", ".join(f"{symbol} = {shown(violation.values[symbol])}" for symbol in symbols)
    when = (
        f"after {violation.steps} events" if model.continuous else f"on trial {violation.steps + 1}"
    )
    value = shown(evaluate(test.lhs, violation.values))
    found = (
        f"its probabilities sum to {value}"
        if isinstance(test, sp.Eq)
        else (
            f"it needs {to_text(test)}" + ("" if test.lhs.is_number else f", but that is {value}")
        )
    )
    cause = f"{what} is not valid: {found}, {when}" + (state and f" with {state}")
    hint = "; narrow the domains or add `assume`" if model.parameters and test.free_symbols else ""
    return InputError(cause + hint, derivation.source.place(*key))
