"""Refusing a file whose model is not a model, in the file's own terms."""

import sys
from dataclasses import replace

import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import At, Changes, Count, LimitOf, Passage, Request
from derive.algebra.tree import FOLDS, substitute
from derive.errors import InputError, NotApplicable
from derive.language.derivation import Derivation
from derive.language.printer import to_text
from derive.model.model import Model, at_trial
from derive.model.validity import Violation, unproved


def validity_conditions(
    derivation: Derivation, model: Model | None = None, last: sp.Expr | None = None
) -> tuple[sp.Basic, ...]:
    """What must be assumed for the model to be one. Raises `InputError` where that is false.

    `model` is a special case of the file's, and `last` the last trial or time that matters.
    """
    if (model := model or derivation.model) is None:
        return ()
    # What a question assumes of its own trial need not have held on the earlier ones.
    time, own = derivation.model.time if derivation.model else model.time, derivation.space
    facts = (f for f in model.space.facts if not f.has(time) or f in own.facts)
    space = replace(model.space, facts=tuple(facts)).including({time: own.ranges[time]})
    trials = None
    if last is not None and last.is_number:
        trials = sys.maxsize if model.continuous or last is sp.oo else max(int(last), 1)
    try:
        doubtful = unproved(replace(model, space=space), trials)
    except NotApplicable as reason:
        raise InputError(str(reason), derivation.source.place("model", "draw")) from None
    except Violation as violation:
        raise _refusal(violation, model, derivation) from None
    last = time if last is None else last
    return tuple(
        at_trial(r.condition, model.variables, last if r.event else model.origin) for r in doubtful
    )


def last_time(expr: sp.Basic, model: Model) -> sp.Expr | None:
    """The latest trial or time that an expression reads, or None if it reads none."""
    if isinstance(expr, Changes | Count):
        return expr.args[-1]
    if isinstance(expr, At):
        return expr.index if model.is_random(expr) else None
    times = [time for part in expr.args if (time := last_time(part, model)) is not None]
    if not times:
        return None
    last = sp.Max(*times)
    if isinstance(expr, FOLDS):
        for index, low, high in expr.limits:
            last = sp.Max(*(substitute(last, {index: end}) for end in (low, high)))
        return last
    endless = isinstance(expr, Passage) or (isinstance(expr, Request) and expr.name == "average")
    if isinstance(expr, LimitOf):
        return substitute(last, {expr.args[1]: expr.args[2]})
    return sp.oo if endless or model.is_random(last) else last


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
        f"its number is {shown(evaluate(test.rhs, violation.values))}, which is not whole"
        if violation.requirement.is_wholeness
        else f"its probabilities sum to {value}"
        if isinstance(test, sp.Eq)
        else (
            f"it needs {to_text(test)}" + ("" if test.lhs.is_number else f", but that is {value}")
        )
    )
    cause = f"{what} is not valid: {found}, {when}" + (state and f" with {state}")
    hint = "; narrow the domains or add `assume`" if model.parameters and test.free_symbols else ""
    return InputError(cause + hint, derivation.source.place(*key))
