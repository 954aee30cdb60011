"""A model's operator table and structural properties, each with a reason or a counterexample."""

from dataclasses import dataclass

from derive.model.model import Model
from derive.model.properties import effects, events, path
from derive.model.properties.record import Property
from derive.model.properties.table import Operator, Study, study

__all__ = ["PROPERTIES", "Description", "Operator", "Property", "describe"]

PROPERTIES = {
    "linear": "Linear operators",
    "commute": "Commuting operators",
    "complementary": "Complementary events",
    "control": "Control of the events",
    "response_independent": "Independent of the responses",
    "path_independent": "Path-independent",
    "quasi_independent": "At least quasi-independent of path",
    "class": "Class of the recursive formula",
    "response_effect": "Direct effect of a response",
    "damping": "Course of that effect",
    "stays_in_range": "Probabilities stay in [0, 1]",
}


@dataclass(frozen=True)
class Description:
    operators: tuple[Operator, ...]
    properties: dict[str, Property]  # in the order of PROPERTIES; clocks have only some


def describe(model: Model) -> Description:
    known: Study = study(model)
    found = {"linear": events.linear(known), "commute": events.commute(known)}
    if not model.continuous:
        found["complementary"] = events.complementary(known)
        found["control"] = events.control(known)
        found |= effects.response_effects(known, found["commute"])
        found |= path.dependence(known)
    found["stays_in_range"] = events.stays_in_range(known)
    return Description(known.operators, {name: found[name] for name in PROPERTIES if name in found})
