"""The direct effect of a response: its influence on later p, with the other draws held fixed."""

from dataclasses import replace
from itertools import product

import sympy as sp

from derive.algebra.sign import Sign, holds, sign
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.model.properties.events import decides
from derive.model.properties.record import Property, all_zero, witness
from derive.model.properties.table import State, Study, has_cases

Pairs = list[tuple[State, State]]

_MOST_PATHS = 300


def response_effects(study: Study, commute: Property) -> dict[str, Property]:
    outcomes = [draw for draw in study.draws if draw not in study.responses]
    if decides(outcomes, study):
        none = Property("none", "No operator depends on the response.")
        free = replace(none, value=True)
        swayed = set(study.responses)
        for draw in outcomes:  # each may depend on those before it
            swayed |= {draw} if study.draws[draw].free_symbols & swayed else set()
        if not decides([draw for draw in outcomes if draw not in swayed], study):
            free = Property(False, "The response sets the chances of the operators.")
        return {"response_independent": free, "response_effect": none, "damping": none}
    found = {"response_independent": Property(False, "The response helps to choose the operator.")}
    pairs = _pairs(study)
    if study.p is None or not pairs:
        unknown = Property(None, "The effect is defined for one response of two values.")
        return found | {"response_effect": unknown, "damping": unknown}
    return found | {
        "response_effect": _direction(study.p, pairs, study),
        "damping": _course(study.p, pairs, study, commute),
    }


def _pairs(study: Study) -> Pairs:
    """The updates after the responses 0 and 1, for each value of the other draws."""
    if len(study.responses) != 1 or study.draws[study.responses[0]].name != "Bernoulli":
        return []
    (response,) = study.responses
    others = ({d: v for d, v in row.drawn.items() if d != response} for row in study.rows)
    found = {}
    for drawn in others:
        no, yes = (
            {
                s: substitute(study.model.trial.update[s], {**drawn, response: x})
                for s in study.states
            }
            for x in (0, 1)
        )
        found[*no.values(), *yes.values()] = (no, yes)
    return list(found.values())


def _direction(p: sp.Expr, pairs: Pairs, study: Study) -> Property:
    space = study.space
    changes = [tidy(study.after(p, yes) - study.after(p, no), space) for no, yes in pairs]
    changes = [change for change in dict.fromkeys(changes) if change != 0]
    if not changes:
        return Property(
            None, "The response has no effect on the next trial, but may have one later."
        )
    shown = changes[0] if len(changes) == 1 else sp.Tuple(*changes)
    reason = "The response 1 in place of 0 adds {0} to the next probability."
    signs = [sign(change, space) for change in changes]
    if Sign.ANY in signs and len(study.states) == 1 and not has_cases(p):
        # A monotone p moves as the state does.
        (state,) = study.states
        slope = sign(p.diff(state), space)
        if slope in Sign.NONZERO and slope is not Sign.NONZERO:
            turn = 1 if slope is Sign.POSITIVE else -1
            signs = [sign(turn * (yes[state] - no[state]), space) for no, yes in pairs]
    for word, side in (("positive", Sign.NONNEGATIVE), ("negative", Sign.NONPOSITIVE)):
        if all(found in side for found in signs):
            return Property(word, reason, (shown,))
    both = all(any(witness(c, space, side) is not None for c in changes) for side in (1, -1))
    return Property("either sign" if both else None, reason, (shown,))


def _course(p: sp.Expr, pairs: Pairs, study: Study, commute: Property) -> Property:
    space, events = study.space, study.events
    for lag in range(1, len(study.states) + 2):
        if len(events) ** lag * len(pairs) > _MOST_PATHS:
            break
        paths = product(pairs, product(events, repeat=lag))
        gaps = (
            study.after(p, yes, *later) - study.after(p, no, *later) for (no, yes), later in paths
        )
        if all_zero(gaps, space):
            return Property(
                "erased",
                "A response has no direct effect more than {0} trials on.",
                (sp.Integer(lag),),
            )
    if commute.value is True:
        return Property(
            "undamped", "The operators commute, so a response counts the same on any trial."
        )
    smooth = not has_cases(sp.Tuple(p, *(value for u in events for value in u.values())))
    if len(study.states) == 1 and not p.has(study.model.time) and smooth:
        (state,) = study.states
        slopes = [tidy(update[state].diff(state), space) for update in events]
        if not any(slope.has(state, study.model.time) for slope in [*slopes, p.diff(state)]):
            return _linear_course(p, pairs, study)
    return Property(None, "The operators do not commute, and their effects were not compared.")


def _linear_course(p: sp.Expr, pairs: Pairs, study: Study) -> Property:
    """Compare a single response 1 among 0s with the same one trial later.

    All later trials scale both effects alike, so two trials decide it for every distance.
    """
    space = study.space
    effects = [
        [
            tidy(study.after(p, *path) - study.after(p, no, no), space)
            for path in ((yes, no), (no, yes))
        ]
        for no, yes in pairs
    ]
    reason = "A response adds {0} two trials on, against {1} if it comes one trial later."
    gaps = [tidy(late**2 - early**2, space) for early, late in effects]
    shown = next((tuple(pair) for pair, gap in zip(effects, gaps) if gap != 0), tuple(effects[0]))
    if all(gap == 0 for gap in gaps):
        return Property("undamped", reason, shown)
    return Property(
        "damped" if all(holds(gap >= 0, space) for gap in gaps) else None, reason, shown
    )
