"""Each result as a short derivation: the statement, its special cases, and the steps taken."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, groupby, takewhile
from string import Formatter

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import equalities
from derive.algebra.tidy import size
from derive.algebra.tree import outermost
from derive.emit.document.blocks import (
    Block,
    Code,
    Display,
    Heading,
    Lead,
    Paragraph,
    Reference,
    Span,
    Text,
    capitalised,
    label,
    sentence,
    series,
)
from derive.emit.document.latex import is_indicator
from derive.emit.document.sections.setting import scenario
from derive.emit.document.typesetter import Line, Typesetter, stated
from derive.language.builtins import named
from derive.language.derivation import Query
from derive.language.names import canonical
from derive.language.plain import parse
from derive.language.scope import Kind
from derive.solve.result import Result, Status, Step

_COMBINED = 60  # symbols
_BRIEF = 70  # characters; a longer remark is made only once
_WITHOUT_FORMULA = {
    Status.EXACT: "computes it exactly",
    Status.ENCLOSED: "computes it between rigorous bounds",
}


@dataclass(frozen=True)
class _Told:
    """What the reader of a fragment has already been told, so that nothing is said twice."""

    labels: list[str] = field(default_factory=list)  # of all numbered equations, in order
    equations: dict[sp.Basic, str] = field(default_factory=dict)  # of the steps
    remarks: dict[Step, str] = field(default_factory=dict)  # each step, and its first result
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


def derivations(results: Iterable[Result], stem: str, pen: Typesetter) -> Iterator[Block]:
    told = _Told()
    for result in results:
        query = result.query
        tag = label("eq", stem, query.name)
        yield Heading(2, capitalised(query.name.replace("_", " ")), label("sec", stem, query.name))
        text = [sentence(query.about), *_circumstances(result, pen, told)]
        text += _statement(result, tag, pen, bare=not any(text))
        told.record(text)
        yield Paragraph([*text, *map(sentence, result.notes)])
        if proof := [*_sources(result, told), *_steps(result, tag, pen, told)]:
            kind = "Proof." if result.status is Status.PROVED else "Derivation."
            yield Paragraph([Lead(kind), " ", *proof, *_certificate(result, told)])
        if tag in told.labels:
            told.results[query.name] = tag
            told.scenarios.setdefault(query.under, tag)


def _asks(query: Query) -> bool:
    """Whether it is a question with something to work out, and not a formula that is given."""
    return query.question.has(nodes.Question, nodes.At, nodes.LimitOf, sp.Derivative)


def _only_combines(query: Query) -> bool:
    """Whether it is a formula in other results. Written out, a long one would say less."""
    parts = list(outermost(query.question, (nodes.Question, nodes.At)))
    return bool(parts) and all(isinstance(part, nodes.Named) for part in parts)


def _as_asked(result: Result) -> sp.Basic:
    """The question of a file's result, with the file's functions left as calls."""
    file = result.derivation
    entry = next(
        e for name, e in file.table.results.items() if canonical(name) == result.query.name
    )
    functions = (d for d in file.scope.of_kind(Kind.DEFINITION) if d.arguments)
    scope = file.scope.declaring(replace(known, kind=Kind.RESULT) for known in functions)
    return parse(entry if isinstance(entry, str) else entry["ask"], scope)


def _circumstances(result: Result, pen: Typesetter, told: _Told) -> list[Span]:
    under, file = result.query.under, result.derivation
    if under not in file.scenarios or not file.model:
        return (
            [f"This is the {under.replace('_', '-')} approximation. "]
            if under and not result.notes
            else []
        )
    if under in told.scenarios:
        return ["The scenario is that of ", Reference(told.scenarios[under]), ". "]
    about = sentence(file.table.scenarios[under].get("about", ""))
    exactly = scenario(file.scenarios[under], file.model, pen)
    return exactly if about.lower().strip(". ") in str(exactly) else [about, *exactly]


def _statement(result: Result, tag: str, pen: Typesetter, bare: bool) -> list[Span]:
    """`bare`: nothing else opens the paragraph."""
    query, form = result.query, result.form
    opening: list[Span] = [Lead("Result.")] if bare else []
    if result.conditions:
        opening = ["For ", *pen.conditions(result.conditions), ","]
    if isinstance(form, sp.Rel | sp.And | sp.Tuple):
        parts = [form] if isinstance(form, sp.Rel) else form.args
        tags = (f"{tag}:{i}" if i else tag for i in range(len(parts)))
        return [*opening, *pen.display(list(map(stated, parts, tags)))]
    asked = [query.question if _asks(query) else named(query.name, {})]
    if (
        query.symbol
        and _asks(query)
        and pen.math(own := named(query.name, {})) != pen.math(asked[0])
    ):
        asked.insert(0, own)
    if _only_combines(query) and (size(form) > _COMBINED or form.has(nodes.Computed)):
        return [
            *opening,
            *pen.display([Line((named(query.name, {}), _as_asked(result)), label=tag)]),
        ]
    cased = form.is_Piecewise and not is_indicator(form)
    *special, (general, test) = form.args if cased else [(form, sp.true)]
    sign = "~=" if result.status is Status.APPROXIMATE else "=="
    cases = [
        Line((asked[0], value), [sign], f"{tag}:case{i}", case)
        for i, (value, case) in enumerate(special, 1)
    ]
    if form.has(nodes.Computed):
        how = _WITHOUT_FORMULA.get(result.status, "approximates it")
        provided = [" for ", *pen.conditions(result.conditions)] if result.conditions else []
        text = ["No formula was found for", *pen.display([Line(asked, label=tag)], ",")]
        text += ["but the function ", Code(query.name), f" {how}", *provided, ". "]
        known = list(takewhile(lambda line: not line.sides[1].has(nodes.Computed), cases))
        return [
            *text,
            *pen.glossary(query.question),
            *(["In particular,", *pen.display(known)] if known else []),
        ]
    sides = asked if general == asked[-1] else [*asked, general]
    line = Line(sides, [*["=="] * (len(asked) - 1), sign], tag, test)
    if not cases:
        return [*opening, *pen.display([line])]
    if size(general) == 1 or (
        len(cases) == 1 and not equalities(cases[0].when) and size(special[0][0]) > size(general)
    ):
        return [*opening, *pen.display([replace(line, sides=[*asked, form], when=sp.true)])]
    order = "in the first of these cases that applies:" if len(cases) > 1 else "that"
    text = [*opening, *pen.display([line], ","), f"except {order}", *pen.display(cases)]
    return text + pen.glossary(sp.Tuple(*sides))


def _sources(result: Result, told: _Told) -> list[Span]:
    """The results that the question uses. Another file's are named, since it may be left out."""
    used = dict.fromkeys(node.name for node in outermost(result.query.question, nodes.Named))
    sources: list[Text] = [
        [Code(query.name), f" of “{owner.title}”"]
        for owner, query in (result.derivation.owner(name) for name in used if "." in name)
    ]
    if earlier := told.cited(told.results[name] for name in used if name in told.results):
        sources.insert(0, earlier)
    return ["Substitute ", *series(sources), ". "] if sources else []


def _steps(result: Result, tag: str, pen: Typesetter, told: _Told) -> list[Span]:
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
        text += [*recall(), *_prose(step, pen)]
        if new:
            end = "," if following.text[:1].islower() or old else "."
            shown = pen.display([stated(*pair) for pair in new.items()], end)
            told.record(shown)
            told.equations.update({d: t for d, t in new.items() if t in told.labels})
            text += [*shown, *(["together with ", *told.cited(old), ". "] if old else [])]
        told.remarks.setdefault(step, tag)
        text += (
            pen.glossary(sp.Tuple(*step.inline, *new)) if not following.text[:1].islower() else []
        )
    text += recall()
    earlier = told.cited(label for label in alike[:1] if label != tag and label in told.labels)
    return (
        [*text, "The rest is as for " if text else "As for ", *earlier, ". "] if earlier else text
    )


def _certificate(result: Result, told: _Told) -> list[Span]:
    checks = [check for check in dict.fromkeys(result.certificate) if check not in told.checks]
    told.checks.update(checks)
    clauses = series(([check] for check in checks), ", and that ", ", that ")
    return ["It was checked that ", *clauses, ". "] if checks else []


def _prose(step: Step, pen: Typesetter) -> list[Span]:
    text: list[Span] = []
    for words, slot, _, _ in Formatter().parse(step.text):
        text += [words, *([pen.math(step.inline[int(slot)])] if slot else [])]
    return [*text, " "]
