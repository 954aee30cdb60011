"""One claim's verdict in words: for an error, the printed form, the witness and the correction."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import sympy as sp

from derive.algebra.nodes import Computed
from derive.emit.document.blocks import (
    Code,
    Entry,
    Math,
    Span,
    Text,
    sentence,
    series,
)
from derive.emit.document.notation import symbol
from derive.emit.document.sections.setting import unexpanded
from derive.emit.document.typesetter import Line, Typesetter, stated
from derive.errors import InputError
from derive.language.latex.statement import Statement
from derive.language.plain import parse, parse_chain
from derive.verify.claims.verdict import NEEDS_PROOF, Verdict, Witness
from derive.verify.proof.finding import Outcome

_DIGITS = 26  # as many as a narrow column holds


def entry(verdict: Verdict, pen: Typesetter) -> Entry:
    pen = replace(pen, decimals=True, defined=set())
    account: list[Span] = []
    if verdict.outcome in (Outcome.REFUTED, Outcome.MALFORMED):
        account = _error(verdict, pen)
    elif verdict.needs_proof:
        account = [sentence(NEEDS_PROOF)]
    elif not verdict.holds:
        encoded: Text = ["See ", Code(verdict.encoded_in), ". "] if verdict.encoded_in else []
        account = [sentence(verdict.reason), *encoded]
    remark = ["Note: " * bool(account) + sentence(verdict.note)] if verdict.note else []
    return Entry(verdict.label, verdict.outcome.value, (*account, *remark))


def _error(verdict: Verdict, pen: Typesetter) -> list[Span]:
    text = ["As read", *_claim(verdict, pen)]
    if verdict.link:
        text += ["The step that fails is", *_reading([verdict.link], "", pen)]
    text += _witness(verdict.witness, pen) if verdict.witness else [sentence(verdict.reason)]
    if correction := verdict.correction:
        standing = (
            "only supported, and not proved" if correction.needs_proof else correction.outcome
        )
        text += [f"The correction, which is {standing}", *_claim(correction, pen)]
    elif repair := verdict.suggestion:
        text += [
            f"With one edit it is {repair.outcome}:",
            *_reading(repair.reading, repair.text, pen),
        ]
    elif isinstance(verdict.derived, sp.Rel) and not verdict.derived.has(Computed):
        text += [
            "The model gives",
            *replace(pen, decimals=False).display([stated(verdict.derived)]),
        ]
    return text


def _claim(verdict: Verdict, pen: Typesetter) -> list[Span]:
    under = [f", under “{verdict.under.replace('_', ' ')}”"] if verdict.under else []
    given: Text = [", for ", *pen.conditions(verdict.given)] if verdict.given else []
    return [*under, *given, ":", *_reading(verdict.reading, verdict.text, pen)]


def _reading(statements: Sequence[Statement], written: str, pen: Typesetter) -> list[Span]:
    """The parsed form; what could not be parsed is quoted as text."""
    if not statements:
        return [" ", Code(written), ". "]
    with suppress(InputError):  # a claim in the plain language can keep the file's definitions
        if [Statement(parse_chain(written, pen.scope))] == list(statements):
            statements = [Statement(parse_chain(written, unexpanded(pen.scope)))]
    return pen.display([Line(s.chain.sides, s.chain.operators, when=s.when) for s in statements])


def _witness(witness: Witness, pen: Typesetter) -> list[Span]:
    def side(text: str) -> str:
        if re.fullmatch(r"-?[\d./]+", text):
            return _decimal(text) or text
        try:
            return pen.math(parse(text, pen.scope)).latex
        except InputError:  # a name of the claim's own
            return symbol(text, pen.scope)

    point = series([Math(f"{side(x)} = {side(value)}")] for x, value in witness.brief.items())
    point += [", and so on,"] * (witness.brief != witness.point)
    opening = ["At ", *point, " the"] if point else ["The"]
    return [
        *opening,
        " left side is ",
        _value(witness.left),
        " and the right side is ",
        _value(witness.right),
        ". ",
    ]


def _value(text: str) -> Span:
    """A number as the checker writes it. A long one stays text, which can be broken."""
    if exact := _decimal(text):
        return Math(exact)
    if found := re.fullmatch(r"(-?\d+)/(\d{3,})", text):
        rounded = _scientific(f"{Decimal(found[1]) / Decimal(found[2]):.6g}")
        return Math(rf"{text} \approx {rounded}") if len(text) <= _DIGITS else text
    if re.fullmatch(r"-?[\d./]+(e[-+]?\d+)?", text) and len(text) <= _DIGITS:
        return Math(_scientific(text))
    return {"oo": Math(r"\infty"), "-oo": Math(r"-\infty")}.get(text, text)


def _decimal(text: str) -> str:
    """A fraction that stands for a short decimal, such as 339/1000, as that decimal."""
    found = re.fullmatch(r"(-?\d{1,9})/(\d*[05])", text)
    return (
        f"{Decimal(found[1]) / Decimal(found[2]):f}" if found and 10**9 % int(found[2]) == 0 else ""
    )


def _scientific(number: str) -> str:
    digits, _, power = number.partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits
