"""The steps that the solver took, told so that a section says nothing twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, groupby
from string import Formatter

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tree import outermost
from derive.emit.document.blocks import (
    Code,
    Display,
    Lead,
    Reference,
    Span,
    Text,
    series,
)
from derive.emit.document.typesetter import Typesetter, stated
from derive.solve.result import Result, Status, Step

_BRIEF = 70  # characters; a longer remark is made only once


@dataclass(frozen=True)
class Told:
    """What the reader of a fragment has already been told, so that nothing is said twice."""

    labels: list[str] = field(default_factory=list)  # of all numbered equations, in order
    equations: dict[sp.Basic, str] = field(default_factory=dict)  # of the steps
    remarks: dict[Step, str] = field(default_factory=dict)  # each step, and its first result
    arguments: dict[str, str] = field(default_factory=dict)  # the same for their words alone
    results: dict[str, str] = field(default_factory=dict)  # name to label
    scenarios: dict[str, str] = field(default_factory=dict)  # name to the first label under it
    checks: set[str] = field(default_factory=set)

    def record(self, text: Iterable[Span]) -> None:
        displays = (span for span in text if isinstance(span, Display))
        self.labels.extend(e.label for display in displays for e in display.equations if e.label)

    def cited(self, labels: Iterable[str]) -> list[Span]:
        """`(3)-(6) and (9)`."""
        numbers = sorted(set(map(self.labels.index, labels)))
        citations: list[Text] = []
        for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            run = [Reference(self.labels[number]) for _, number in pairs]
            citations += [[run[0], "–", run[-1]]] if len(run) > 2 else [[one] for one in run]
        return series(citations)


def proof(result: Result, tag: str, pen: Typesetter, told: Told) -> list[Span]:
    """Empty if there is nothing to tell. `tag` is the label of the result's own equation."""
    text = [*_sources(result, told), *_steps(result, tag, pen, told)]
    kind = "Proof." if result.status is Status.PROVED else "Derivation."
    return [Lead(kind), " ", *text, *_certificate(result, told)] if text else []


def _sources(result: Result, told: Told) -> list[Span]:
    """The results that the question uses. Another file's are named, since it may be left out."""
    used = dict.fromkeys(node.name for node in outermost(result.query.question, nodes.Named))
    sources: list[Text] = [
        [Code(query.name), f" of “{owner.title}”"]
        for owner, query in (result.derivation.owner(name) for name in used if "." in name)
    ]
    if earlier := told.cited(told.results[name] for name in used if name in told.results):
        sources.insert(0, earlier)
    return ["Substitute ", *series(sources), ". "] if sources else []


def _steps(result: Result, tag: str, pen: Typesetter, told: Told) -> list[Span]:
    """An equation that was shown before is cited, and a stretch of such steps is cited whole."""
    steps = list(result.steps)
    tags = (f"{tag}:step{number}" for number in count(1))
    text: list[Span] = []
    recalled: list[str] = []
    alike: list[str] = []

    def recall() -> list[Span]:
        new = [label for label in recalled if not label.startswith(f"{tag}:")]
        recalled.clear()
        return ["Recall ", *told.cited(new), ". "] if new else []

    for step, following in zip(steps, [*steps[1:], Step("")]):
        old = [told.equations[d] for d in step.displays if d in told.equations]
        new = {d: next(tags) for d in dict.fromkeys(step.displays) if d not in told.equations}
        if not new and (old or (recalled and step in told.remarks and following.text)):
            recalled += old
            continue
        if not new and len(step.text) > _BRIEF and step in told.remarks:
            alike.append(told.remarks[step])
            continue
        first = told.arguments.setdefault(step.text, tag)
        repeated = new and first != tag and len(step.text) > 2 * _BRIEF
        text += recall()
        text += ["The argument for ", Reference(first), " gives"] if repeated else _prose(step, pen)
        if new:
            end = "," if following.text[:1].islower() or old else "."
            shown = pen.display([stated(*pair) for pair in new.items()], end)
            told.record(shown)
            told.equations.update({d: t for d, t in new.items() if t in told.labels})
            text += [*shown, *(["together with ", *told.cited(old), ". "] if old else [])]
        told.remarks.setdefault(step, tag)
        if not following.text[:1].islower():
            text += pen.glossary(sp.Tuple(*step.inline, *new))
    text += recall()
    earlier = told.cited(label for label in alike[:1] if label != tag)
    if earlier:
        text += ["The rest is as for " if text else "As for ", *earlier, ". "]
    return text


def _certificate(result: Result, told: Told) -> list[Span]:
    checks = [check for check in dict.fromkeys(result.certificate) if check not in told.checks]
    told.checks.update(checks)
    clauses = series(([check] for check in checks), ", and that ", ", that ")
    return ["It was checked that ", *clauses, ". "] if checks else []


def _prose(step: Step, pen: Typesetter) -> list[Span]:
    text: list[Span] = []
    for words, slot, _, _ in Formatter().parse(step.text):
        text += [words, *([pen.math(step.inline[int(slot)])] if slot else [])]
    return [*text, " "]
