"""From a claim to its verdict, within the time limit."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import sympy as sp

from derive import limits
from derive.algebra.tree import conjuncts, substitute
from derive.errors import (
    DeriveError,
    InputError,
    InternalError,
    NoMethod,
    NotApplicable,
    broke_down,
)
from derive.language.builtins import number
from derive.language.plain import parse
from derive.language.printer import to_text
from derive.language.scope import Scope
from derive.verify.claims import reading
from derive.verify.claims.deciding import Checker
from derive.verify.claims.entries import Claim, read_claims
from derive.verify.claims.forms import Answers
from derive.verify.claims.properties import decide_property
from derive.verify.claims.reading import Link
from derive.verify.claims.repair import derived, repaired
from derive.verify.claims.setting import Setting
from derive.verify.claims.support import needs_proof
from derive.verify.claims.verdict import Verdict
from derive.verify.proof import Finding, Witness
from derive.verify.proof.finding import Outcome
from derive.verify.workbook import Workbook

_RELATION = re.compile(r"==|~=|[<>]=?|\\(simeq|approx)\b|=(?![^{]*\})")


def check_file(
    workbook: Workbook, labels: Collection[str] = (), suggest: bool = True, corrected: bool = True
) -> list[Verdict]:
    """The verdict of each claim, or of those with these labels.

    `suggest` searches for repairs: without `corrected`, only of claims that have no correction.
    """
    checker = Checker(Answers(workbook))
    claims = [c for c in read_claims(workbook.derivation) if not labels or c.label in labels]
    return [_check(checker, c, suggest and (corrected or not c.correction)) for c in claims]


def _check(checker: Checker, claim: Claim, suggest: bool) -> Verdict:
    path = checker.file.source.path
    verdict = Verdict(
        claim.label,
        Outcome.UNCHECKED,
        claim.expected,
        str(path or ""),
        claim.line,
        claim.text,
        under=claim.under,
        reason=claim.unchecked,
        correction=_check(checker, claim.correction, suggest=False) if claim.correction else None,
        note=claim.note,
        encoded_in=claim.encoded_in,
    )
    broken, culprit = None, ""
    try:
        with limits.time_limit(checker.answers.workbook.seconds):
            if claim.form in ("says", "latex"):
                verdict = replace(verdict, reading=reading.statements(claim, checker.file.space))
            if claim.unchecked:
                return verdict
            if claim.form == "property":
                return _property(checker, claim, verdict)
            verdict, broken = _links(checker, claim, verdict)
    except InputError as error:
        if error.place:  # a fault of the file, such as one of its results
            raise
        if claim.unchecked:
            return verdict
        verdict = replace(verdict, outcome=Outcome.MALFORMED, reason=error.cause)
        culprit = reading.undeclared(error)
    except (NoMethod, NotApplicable, InternalError) as error:
        return replace(verdict, outcome=Outcome.UNDECIDED, reason=str(error))
    except (RecursionError, MemoryError):
        return replace(verdict, outcome=Outcome.UNDECIDED, reason="the computation grew too large")
    except Exception as error:  # one claim must not cost the others their verdicts
        return replace(verdict, outcome=Outcome.UNDECIDED, reason=broke_down(error))
    if verdict.outcome in (Outcome.REFUTED, Outcome.MALFORMED) and claim.form != "property":
        with _helping(checker):
            link, setting = broken or _left_side(checker, claim)
            verdict = replace(verdict, derived=derived(checker, link, setting))
        exact = claim.tolerance is None and not claim.rounded
        with _helping(checker):
            if suggest and exact:
                assumed = {
                    *verdict.given,
                    *(t for s in verdict.reading for t in conjuncts(s.when)),
                }
                repair = repaired(checker, claim, assumed, culprit, broken[0] if broken else None)
                verdict = replace(verdict, suggestion=repair)
    return verdict


@contextmanager
def _helping(checker: Checker) -> Iterator[None]:
    """A setback costs a failed claim its help, but not its verdict."""
    try:
        with limits.time_limit(checker.answers.workbook.seconds):
            yield
    except (DeriveError, NotApplicable, RecursionError, MemoryError):
        pass
    except Exception as error:
        broke_down(error)


def _links(
    checker: Checker, claim: Claim, verdict: Verdict
) -> tuple[Verdict, tuple[Link, Setting]]:
    """The verdict of the worst link, and that link. The first that is refuted ends the check."""
    given, links = reading.conditions(claim), reading.links(claim, verdict.reading)
    pairs = checker.placed(links, claim.under, given)
    assumed = (test for link, setting in pairs for test in setting.given if test not in link.when)
    findings: list[Finding] = []
    for pair in pairs:
        findings.append(checker.decide(*pair))
        if findings[-1].verdict == Outcome.REFUTED:
            break
    order = list(Outcome)
    unshown = [needs_proof(link, found, checker.file) for (link, _), found in zip(pairs, findings)]
    ranks = [
        (not found.verdict.holds, open_, order.index(found.verdict), found.error or 0)
        for found, open_ in zip(findings, unshown)
    ]
    position = ranks.index(max(ranks))
    worst, (link, setting) = findings[position], pairs[position]
    if worst.verdict != Outcome.REFUTED:
        worst = _without_value(checker, claim, verdict, given) or worst
    outcome = worst.verdict
    proved = outcome is Outcome.PROVED
    verdict = replace(
        verdict,
        outcome=outcome,
        given=tuple(dict.fromkeys([*given, *assumed])),
        reason="; ".join(dict.fromkeys(f.reason for f in findings)) if proved else worst.reason,
        link=link.shown if len(links) > 1 and not proved else None,
        witness=worst.witness and _completed(worst.witness, setting),
        error=worst.error,
        needs_proof=outcome is Outcome.SUPPORTED and unshown[position],
        singularities=tuple(dict.fromkeys(s for f in findings for s in f.singularities)),
    )
    return verdict, (link, setting)


def _without_value(
    checker: Checker, claim: Claim, verdict: Verdict, given: tuple[sp.Basic, ...]
) -> Finding | None:
    """`exp(log(a))` is read as `a`, but has no value where `a` is negative."""
    for part, link in reading.cancelled(verdict.reading):
        with suppress(InputError):  # its case never arises
            finding = checker.decide(link, checker.setting(link, claim.under, given))
            if finding.verdict == Outcome.REFUTED and finding.witness:
                reason = f"{to_text(part)} has no finite value at a point of the domain"
                witness = Witness(finding.witness.point, "undefined", "undefined")
                return Finding(finding.verdict, reason, witness)
    return None


def _completed(witness: Witness, setting: Setting) -> Witness:
    """With the parameters that `given` and `at` set."""
    if not setting.values:
        return witness
    used = {symbol.name for value in setting.values.values() for symbol in value.free_symbols}
    known = {
        sp.Symbol(name): number(parse(text, Scope()))
        for name, text in witness.point.items()
        if name in used
    }
    fixed = {s.name: to_text(substitute(value, known)) for s, value in setting.values.items()}
    return replace(witness, point=fixed | witness.point)


def _left_side(checker: Checker, claim: Claim) -> tuple[Link, Setting]:
    """Of a claim that cannot be read, what stands before its first relation, if that can."""
    left = replace(claim, text=_RELATION.split(claim.text, maxsplit=1)[0])
    found = reading.statements(left, checker.file.space)
    if len(found) != 1:
        raise InputError("there is no left-hand side")
    link = Link(number(found[0].chain.sides[0]), "==", sp.S.Zero, (), None, found[0])
    return link, checker.setting(link, claim.under, reading.conditions(claim))


def _property(checker: Checker, claim: Claim, verdict: Verdict) -> Verdict:
    setting = Setting.of(checker.file, claim.under, reading.conditions(claim), {})
    finding = decide_property(claim.text, setting)
    outcome, witness = finding.verdict, finding.witness
    return replace(
        verdict, outcome=outcome, given=setting.given, reason=finding.reason, witness=witness
    )
