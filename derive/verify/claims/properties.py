"""Claims about a model's structure: `commute`, `not linear`, `control == subject`."""

import re

from derive.errors import InputError
from derive.language.printer import to_text
from derive.model.properties import PROPERTIES, describe
from derive.verify.claims.setting import Setting
from derive.verify.proof import Finding, Outcome, Witness

_FORM = re.compile(r"\s*(?P<denied>not\s+)?(?P<name>[\w -]+?)\s*(?:(?P<sign>==?|!=)(?P<word>.+))?")


def decide_property(text: str, setting: Setting) -> Finding:
    parts = _FORM.fullmatch(text.rstrip())
    name = re.sub("[ -]", "_", parts["name"]) if parts else text
    if not parts or name not in PROPERTIES:
        raise InputError(f"{name} is not a property; the properties are {', '.join(PROPERTIES)}")
    if setting.model is None:
        raise InputError("a property needs a model, and no approximation")
    found = describe(setting.model).properties.get(name)
    if found is None:
        return Finding(Outcome.UNDECIDED, f"{name} is not known for this kind of model")
    reason = found.reason.format(*map(to_text, found.inline))
    if found.value is None:
        return Finding(Outcome.UNDECIDED, reason)
    word = (parts["word"] or "").strip(" '\"")
    if isinstance(found.value, bool) == bool(word):
        shape = name if word else f"{name} == ..."
        raise InputError(f"this property is claimed as `{shape}` or `not {shape}`")
    agrees = found.value == word if word else found.value
    if agrees != (bool(parts["denied"]) != (parts["sign"] == "!=")):
        return Finding(Outcome.PROVED, reason)
    point = {to_text(symbol): to_text(value) for symbol, value in found.witness.items()}
    actual = f"{name} == {found.value}" if word else name if found.value else f"not {name}"
    return Finding(Outcome.REFUTED, reason, Witness(point, actual, text.strip()))
