"""Verdicts for a terminal, as JSON, and as an exit status."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from derive.language.printer import to_short_text, to_text
from derive.verify.claims.verdict import NEEDS_PROOF, Verdict
from derive.verify.proof.finding import Outcome

_INDENT = "    "


def read_as(verdict: Verdict) -> str | None:
    """The claim in the plain language, or None if it could not be read."""
    if verdict.reading:
        return "; ".join(map(str, verdict.reading))
    is_property = verdict.outcome not in (Outcome.MALFORMED, Outcome.UNCHECKED)
    return verdict.text if is_property else None


def lines(verdict: Verdict) -> list[str]:
    """A heading that begins with the verdict, then the details."""
    remark = ""
    if verdict.expected and verdict.outcome is not verdict.expected:
        remark = f"  (but {verdict.expected} was expected)"
    elif verdict.expected and not verdict.outcome.holds:
        remark = "  (as expected)"
    elif verdict.needs_proof and not verdict.expected:
        remark = "  (but a proof was expected)"
    place = "" if verdict.as_expected else f"  [{verdict.file}:{verdict.line}]"
    heading = f"{verdict.outcome:<12}{verdict.label}{remark}{place if verdict.line else ''}"
    return [heading, *_details(verdict, _INDENT)]


def _details(verdict: Verdict, indent: str) -> Iterator[str]:
    for name, text in _facts(verdict):
        if text:
            yield f"{indent}{name:<12}" + text.replace("\n", f"\n{indent}{'':12}")
    if verdict.correction:
        yield f"{indent}{'correction':<12}{verdict.correction.outcome}"
        yield from _details(verdict.correction, indent + _INDENT)


def _facts(verdict: Verdict) -> Iterator[tuple[str, str | None]]:
    witness, repair = verdict.witness, verdict.suggestion
    yield "read as", "\n".join(map(str, verdict.reading)) or read_as(verdict)
    yield "given", ", ".join(map(to_text, verdict.given))
    yield "under", verdict.under
    yield "at link", str(verdict.link or "")
    yield "reason", verdict.reason
    if verdict.needs_proof and not verdict.expected:
        yield "caution", f'{NEEDS_PROOF}; to accept it, write expect = "supported"'
    yield "as a limit", ", ".join(verdict.singularities)
    if verdict.error is not None:
        yield "worst error", f"{verdict.error:.3g}"
    if witness:
        point = ", ".join(f"{name} = {value}" for name, value in witness.brief.items())
        point += ", ... (--json has all)" * (witness.brief != witness.point)
        yield "witness" if verdict.outcome is Outcome.REFUTED else "worst at", point
        yield "left", witness.left
        yield "right", witness.right
    if verdict.derived is not None:
        yield "derived", to_short_text(verdict.derived)
    yield "suggestion", f"{repair}; it is then {repair.outcome}" if repair else None
    yield "encoded in", verdict.encoded_in
    yield "note", verdict.note


def summary(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.outcome for verdict in verdicts)
    order = [*list(Outcome)[1:], Outcome.UNCHECKED]
    listed = ", ".join(f"{counts[outcome]} {outcome}" for outcome in order if counts[outcome])
    wrong = sum(not verdict.as_expected for verdict in verdicts)
    ending = f"{wrong} not as expected" if wrong else "all as expected"
    claims = f"{len(verdicts)} claim{'s' * (len(verdicts) != 1)}"
    return f"{claims}: {listed}; {ending}" if verdicts else "no claims"


def to_json(verdict: Verdict) -> dict[str, Any]:
    repair = verdict.suggestion
    return {
        "file": verdict.file,
        "line": verdict.line or None,
        "label": verdict.label,
        "verdict": verdict.outcome.value,
        "expected": verdict.expected.value if verdict.expected else "holds",
        "holds": verdict.holds,
        "as_expected": verdict.as_expected,
        "read_as": read_as(verdict),
        "given": [to_text(test) for test in verdict.given],
        "under": verdict.under or None,
        "reason": verdict.reason,
        "link": verdict.link and str(verdict.link),
        "witness": verdict.witness and asdict(verdict.witness),
        "error": verdict.error,
        "singularities": list(verdict.singularities),
        "derived": None if verdict.derived is None else to_short_text(verdict.derived),
        "suggestion": repair and str(repair),
        "repaired": repair and repair.text,
        "correction": verdict.correction and verdict.correction.outcome.value,
        "corrected": verdict.correction and to_json(verdict.correction),
        "encoded_in": verdict.encoded_in or None,
        "note": verdict.note or None,
    }


def exit_status(verdicts: Sequence[Verdict]) -> int:
    return int(not all(verdict.as_expected for verdict in verdicts))
