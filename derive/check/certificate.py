"""A theorem as a file. Every formula in it is text in the plain language, so nothing in it runs."""

import tomllib
from dataclasses import replace
from typing import Any

import msgspec
import sympy as sp

from derive import limits
from derive.algebra.cases import settle
from derive.algebra.tree import substitute
from derive.check.formulas import Rejected, require
from derive.check.theorem import Theorem, prove
from derive.check.witness import Parts
from derive.errors import InputError, NotApplicable, TimeLimit
from derive.language.builtins import BUILTINS, CONSTANTS
from derive.language.derivation import Derivation
from derive.language.file import parse_conditions, read_derivation
from derive.language.plain import names_in, parse, parse_question
from derive.language.printer import to_text
from derive.language.scope import Kind, Scope
from derive.language.source import Source
from derive.language.validity import last_time, validity_conditions
from derive.model.model import Model


class Certificate(msgspec.Struct, forbid_unknown_fields=True):
    source: str
    question: str
    formula: str
    conditions: list[str]
    given: list[str]  # those of the conditions that the question was asked under
    witness: msgspec.Raw


def written(
    source: str, question: sp.Basic, given: tuple[sp.Basic, ...], theorem: Theorem
) -> bytes:
    """The theorem is about the file's model at the given values."""
    conditions = dict.fromkeys(map(to_text, (*given, *theorem.conditions)))
    witness = msgspec.Raw(msgspec.json.encode(theorem.witness, enc_hook=to_text))
    texts = to_text(question), to_text(theorem.formula), list(conditions), list(map(to_text, given))
    return msgspec.json.format(msgspec.json.encode(Certificate(source, *texts, witness))) + b"\n"


def verified(content: bytes) -> Theorem:
    """Raises `Rejected`, whether the file is malformed or a step of its proof fails."""
    try:
        if len(content) > limits.CERTIFICATE_BYTES:
            raise Rejected(f"it has more than {limits.CERTIFICATE_BYTES} bytes")
        return _checked(msgspec.json.decode(content, type=Certificate))
    except (Rejected, TimeLimit):
        raise
    except NotApplicable as reason:
        raise Rejected(str(reason)) from None
    except Exception as error:  # a condition in place of a number, say, fails deep in the algebra
        raise Rejected(f"it is malformed: {error}") from None


def _checked(certificate: Certificate) -> Theorem:
    data = tomllib.loads(certificate.source)
    if "import" in data:
        raise Rejected("its source imports other files, which a certificate does not hold")
    file = read_derivation(Source(data, text=certificate.source))
    if file.model is None:
        raise Rejected("its source has no model")
    scope = _without_definitions(file.scope)
    conditions = parse_conditions(certificate.conditions, file.scope, file.space)
    given = parse_conditions(certificate.given, file.scope, file.space)
    require(set(given) <= set(conditions), "what is given is among the conditions")
    model, values = at_given(file.model, given)
    question = substitute(parse_question(certificate.question, file.scope), values)
    formula = substitute(file.scope.check_question(parse(certificate.formula, file.scope)), values)
    _require_valid(file, model, question)

    def read(_: type, text: Any) -> sp.Basic:
        if not isinstance(text, str):
            raise InputError("a formula must be text")
        added = names_in(text) - {*scope.declarations, *BUILTINS, *CONSTANTS}
        return parse(text, scope.binding(*added))

    witness = msgspec.json.decode(certificate.witness, type=Parts, dec_hook=read)
    rest = tuple(substitute(test, values) for test in conditions if test not in given)
    return prove(model, question, formula, rest, witness)


def at_given(model: Model, given: tuple[sp.Basic, ...]) -> tuple[Model, dict[sp.Symbol, sp.Expr]]:
    values, facts = settle(given, model.space)
    return replace(model, space=model.space.assuming(*facts)).fixing(values), values


def _require_valid(file: Derivation, model: Model, question: sp.Basic) -> None:
    doubts = validity_conditions(file) and validity_conditions(
        file, model, last_time(question, model)
    )
    require(not doubts, "the model's probabilities are probabilities")


def _without_definitions(scope: Scope) -> Scope:
    """A goal's added states may have the names of the file's definitions and results."""
    named = (Kind.DEFINITION, Kind.RESULT)
    kept = {name: known for name, known in scope.declarations.items() if known.kind not in named}
    return replace(scope, declarations=kept)
