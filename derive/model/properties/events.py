"""Properties of the set of operators: linear, commuting, complementary, and who chooses."""

from collections import defaultdict
from itertools import combinations, combinations_with_replacement

import sympy as sp

from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.model.properties.record import Property, all_zero, witness
from derive.model.properties.table import State, Study, has_cases
from derive.model.reach import finite_values
from derive.model.validity import Violation, unproved


def _label(update: State, study: Study) -> sp.Symbol:
    """The first operator of the table that acts so."""
    alike = (all(op.update[s] == value for s, value in update.items()) for op in study.operators)
    return sp.Symbol(f"Q_{list(alike).index(True) + 1}")


def linear(study: Study) -> Property:
    states, space = study.states, study.space
    if len(states) == 1 and 0 < len(finite_values(study.model).get(states[0], ())) <= 2:
        return Property(True, "The state has two values, so every operator is linear on them.")
    for update in study.events:
        for value in update.values():
            line = tidy(value, space).as_poly(*states)
            if line is None or line.total_degree() > 1:
                inline = (_label(update, study), value)
                if has_cases(value):
                    return Property(None, "{0} gives {1}, which has cases.", inline)
                return Property(False, "{0} gives {1}, which is not linear in the state.", inline)
    p = study.p
    if p is not None and len(states) == 1:
        (state,) = states
        if has_cases(p):
            return Property(None, "The probability {0} has cases.", (p,))
        for update in study.events if p.diff(state, 2) != 0 else ():
            image = study.after(p, update)
            bend = (image.diff(state) / p.diff(state)).diff(state)
            if (point := witness(bend, space)) is not None:
                reason = "{0} is linear in {1}, but not in the probability {2}."
                return Property(False, reason, (_label(update, study), state, p), point)
            if not is_zero(bend, space):
                return Property(None, "It is not known whether they are linear in {0}.", (p,))
    return Property(True, "Every operator is of the first degree in the state.")


def commute(study: Study) -> Property:
    """Each draw that an operator still holds has one value for either of its two uses."""
    again = {draw: sp.Symbol(f"{draw}'") for draw in study.draws}
    space = study.space.including({again[draw]: law.range for draw, law in study.draws.items()})
    undecided = None
    for first, plain in combinations_with_replacement(study.events, 2):
        second = {state: substitute(value, again) for state, value in plain.items()}
        for quantity in study.states:
            orders = study.after(quantity, first, second), study.after(quantity, second, first)
            if all_zero([orders[0] - orders[1]], space):
                continue
            shown = [tidy(study.at_start(order), space) for order in orders]
            point = witness(shown[0] - shown[1], space)
            inline = (_label(first, study), _label(plain, study), quantity, *shown)
            if point is not None:
                reason = (
                    "From the start, {0} and then {1} take {2} to {3}; the other order gives {4}."
                )
                return Property(False, reason, inline, point)
            if (point := witness(orders[0] - orders[1], space)) is not None:
                reason = "{0} and then {1} take {2} to {3}; the other order gives {4}."
                return Property(False, reason, (*inline[:3], *orders), point)
            undecided = Property(
                None, "The two orders of {0} and {1} were not compared.", inline[:2]
            )
    return undecided or Property(True, "Any two operators give the same state in either order.")


def complementary(study: Study) -> Property:
    """Whether each operator has another that does to 1 - p what it does to p."""
    mirror = _mirror(study)
    if mirror is None:
        return Property(None, "No state was found at which the two responses change places.")
    pairs, space = [], study.space
    for update in study.events:
        image = substitute(study.after(study.p, update), mirror)
        gaps = [(other, study.after(study.p, other) + image - 1) for other in study.events]
        partner = next((other for other, gap in gaps if is_zero(gap, space)), None)
        if partner is None:
            point = witness(sp.Mul(*(gap for _, gap in gaps)), space)
            reason = "The complement of {0} would take {1} to {2}, and no operator does."
            inline = (_label(update, study), study.p, tidy(1 - image, space))
            return Property(None if point is None else False, reason, inline, point or {})
        pairs.append(sp.Tuple(*sorted({_label(update, study), _label(partner, study)}, key=str)))
    pairs = list(dict.fromkeys(pairs))
    slots = ", ".join(f"{{{i + 2}}}" for i in range(len(pairs)))
    reason = "One of each pair does to {0} what the other does to {1}: " + slots + "."
    return Property(True, reason, (study.p, substitute(study.p, mirror), *pairs))


def _mirror(study: Study) -> State | None:
    """The change of state that turns p into 1 - p."""
    p, space = study.p, study.space
    if p is None or any(value.has(*study.draws) for u in study.events for value in u.values()):
        return None
    if study.responses and p not in study.chances:  # it is a count, say, and no probability
        return None
    if len(study.states) == 1:
        (state,) = study.states
        options = [{state: value} for value in (1 - state, 1 / state, -state)]
        if (line := p.as_poly(state)) is not None and line.degree() == 1:
            slope, level = line.all_coeffs()
            options.append({state: (1 - 2 * level) / slope - state})
    else:
        options = [{a: b, b: a} for a, b in combinations(study.states, 2)]
    return next((swap for swap in options if is_zero(substitute(p, swap) + p - 1, space)), None)


def decides(draws: list[sp.Symbol], study: Study) -> bool:
    """Whether these draws alone determine which operator acts."""
    seen = defaultdict(list)
    for row in study.rows:
        update = [row.update[state] for state in study.states]
        if any(value.has(*(row.unlisted.keys() - set(draws))) for value in update):
            return False
        seen[tuple(row.drawn.get(draw) for draw in draws)].append(update)
    return all(
        all_zero((a - b for a, b in zip(first, other)), study.space)
        for first, *others in seen.values()
        for other in others
    )


def control(study: Study) -> Property:
    responses = list(study.responses)
    outcomes = [draw for draw in study.draws if draw not in responses]
    subject, experimenter = (sp.Tuple(*d) if len(d) != 1 else d[0] for d in (responses, outcomes))
    if decides([], study):
        return Property("single event", "The same operator acts whatever is drawn.")
    if decides(responses, study):
        return Property("subject", "The response {0} alone determines the operator.", (subject,))
    if decides(outcomes, study):
        reason = "The outcome {0} alone determines the operator."
        if any(study.draws[draw].has(*responses) for draw in outcomes):
            reason += " Its chances are contingent on the response."
        return Property("experimenter", reason, (experimenter,))
    reason = "Neither the response {0} nor the outcome {1} alone determines the operator."
    return Property("experimenter-subject", reason, (subject, experimenter))


def stays_in_range(study: Study) -> Property:
    model = study.model
    try:
        doubtful = [requirement.condition for requirement in unproved(model)]
    except Violation as violation:
        values = {
            s: sp.Rational(str(v)) for s, v in violation.values.items() if s in model.space.ranges
        }
        inline = (violation.requirement.condition, sp.Integer(violation.steps))
        return Property(False, "{0} fails after {1} steps.", inline, values)
    if doubtful:
        return Property(None, "{0} was neither proved nor refuted.", (sp.And(*doubtful),))
    if not study.responses and not model.continuous:
        return Property(True, "No probability depends on the state.")
    return Property(True, "It holds at the start, and no operator can break it.")
