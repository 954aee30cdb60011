"""Each result as a short derivation: the statement, its special cases, and the steps taken."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from string import Formatter

import sympy as sp

from derive.algebra import nodes
from derive.algebra.tree import outermost
from derive.emit.document.blocks import (
    Block,
    Code,
    Display,
    Heading,
    Lead,
    Math,
    Paragraph,
    Reference,
    Span,
    capitalised,
    label,
    sentence,
    series,
)
from derive.emit.document.latex import is_indicator
from derive.emit.document.setting import scenario
from derive.emit.document.typesetter import Line, Typesetter, stated
from derive.language.builtins import named
from derive.solve.result import Result, Status, Step

_WITHOUT_FORMULA = {
    Status.EXACT: "computes it exactly",
    Status.ENCLOSED: "computes it between rigorous bounds",
}


@dataclass(frozen=True)
class _Told:
    """What the reader of a fragment has already been told, so that nothing is said twice."""

    steps: dict[Step, list[str]] = field(default_factory=dict)  # with their equations' labels
    results: dict[str, str] = field(default_factory=dict)  # name to label
    scenarios: dict[str, str] = field(default_factory=dict)  # name to the first heading under it
    checks: set[str] = field(default_factory=set)


def derivations(results: Iterable[Result], stem: str, pen: Typesetter) -> Iterator[Block]:
    told = _Told()
    for result in results:
        name = result.query.name
        tag = label("eq", stem, name)
        yield Heading(2, capitalised(name.replace("_", " ")), label("sec", stem, name))
        statement = _statement(result, tag, pen, told)
        yield Paragraph([*statement, *map(sentence, result.notes)])
        if proof := _proof(result, tag, pen, told):
            yield Paragraph(proof)
        if tag in _labels(statement):
            told.results[name] = tag


def _labels(text: Iterable[Span]) -> list[str]:
    displays = (span for span in text if isinstance(span, Display))
    return [e.label for display in displays for e in display.equations if e.label]


def _statement(result: Result, tag: str, pen: Typesetter, told: _Told) -> list[Span]:
    query, form = result.query, result.form
    text: list[Span] = [sentence(query.about), *_circumstances(result, pen, told)]
    own = [named(query.name, {})] if query.symbol else []
    asked = [*own, query.question]
    if len(own) == 1 and pen.math(own[0]) == pen.math(query.question):
        asked = own
    provided = ["For ", *pen.conditions(result.conditions), ","] if result.conditions else []
    if result.status is Status.UNDEFINED:
        line = Line((*asked, nodes.Undefined()), label=tag)
        return [*text, *(provided or ["No value exists:"]), *pen.display([line])]
    if isinstance(form, nodes.Computed) or (form.has(nodes.Computed) and not form.is_Piecewise):
        return [*text, *_computed(result, Line(asked, label=tag), pen)]
    if isinstance(form, sp.Rel | sp.And | sp.Tuple):
        tags = (f"{tag}:{i}" if i else tag for i in range(len(form.args)))
        parts = [form] if isinstance(form, sp.Rel) else form.args
        subject = (
            [" ", pen.math(query.question.args[1]), " satisfies"]
            if isinstance(query.question, nodes.Request)
            else []
        )
        opening = [*(provided or ["The quantity"] * bool(subject)), *subject]
        return [*text, *opening, *pen.display(list(map(stated, parts, tags)))]
    *special, (general, test) = (
        form.args if form.is_Piecewise and not is_indicator(form) else [(form, sp.true)]
    )
    if form.has(nodes.Computed):
        text += _computed(result, Line(asked, label=tag), pen)
        known = [(v, t) for v, t in special if not v.has(nodes.Computed)][: _leading(special)]
        lines = [Line((asked[0], v), (), f"{tag}:case{i}", t) for i, (v, t) in enumerate(known, 1)]
        return [*text, *(["In particular,", *pen.display(lines)] if lines else [])]
    signs = ["=="] * (len(asked) - 1) + ["~=" if result.status is Status.APPROXIMATE else "=="]
    sides = [*asked, general] if general != query.question else asked
    text += provided or (
        [] if any(text) else ["On the whole domain," if not special else "In general,"]
    )
    text += pen.display([Line(sides, signs, tag, test)], "," if special else ".")
    if special:
        lines = [
            Line((asked[0], value), signs[-1:], f"{tag}:case{i}", case)
            for i, (value, case) in enumerate(special, 1)
        ]
        order = "in the first of these cases that applies:" if len(special) > 1 else "that"
        text += [f"except {order}", *pen.display(lines), *pen.glossary(general)]
    return text


def _leading(cases: list[tuple[sp.Expr, sp.Basic]]) -> int:
    """How many cases have a formula before one that has none."""
    return next((i for i, (value, _) in enumerate(cases) if value.has(nodes.Computed)), len(cases))


def _computed(result: Result, line: Line, pen: Typesetter) -> list[Span]:
    how = _WITHOUT_FORMULA.get(result.status, "approximates it")
    provided = [", for ", *pen.conditions(result.conditions)] if result.conditions else []
    function = ["but the function ", Code(result.query.name), f" {how}", *provided, ". "]
    return ["No formula was found for", *pen.display([line], ","), *function]


def _circumstances(result: Result, pen: Typesetter, told: _Told) -> list[Span]:
    under, derivation = result.query.under, result.derivation
    if under in derivation.scenarios and derivation.model:
        if under in told.scenarios:
            return (
                ["The scenario is that of ", Reference(told.results[told.scenarios[under]]), ". "]
                if told.scenarios[under] in told.results
                else scenario(derivation.scenarios[under], derivation.model, pen)
            )
        told.scenarios[under] = result.query.name
        about = sentence(derivation.table.scenarios[under].get("about", ""))
        return [about, *scenario(derivation.scenarios[under], derivation.model, pen)]
    return [f"This is the {under.replace('_', '-')} approximation. "] if under else []


def _proof(result: Result, tag: str, pen: Typesetter, told: _Told) -> list[Span]:
    used = [node.name for node in outermost(result.query.question, nodes.Named)]
    earlier = [told.results[name] for name in used if name in told.results]
    imported = [
        [Code(name.rpartition(".")[2]), f" of “{result.derivation.owner(name)[0].title}”"]
        for name in dict.fromkeys(used)
        if "." in name
    ]
    text: list[Span] = []
    if earlier or imported:
        text += [
            "Substitute ",
            *series([*([Reference(e)] for e in dict.fromkeys(earlier)), *imported]),
            ". ",
        ]
    count, recalled = 0, list[str]()
    steps = list(dict.fromkeys(result.steps))
    for step in steps:
        if step in told.steps:
            recalled += told.steps[step]
            continue
        text += _recalled(recalled) + _prose(step, pen)
        recalled = []
        if step.displays:
            tags = (f"{tag}:step{count + i}" for i in range(1, len(step.displays) + 1))
            shown = pen.display(list(map(stated, step.displays, tags)))
            told.steps[step] = _labels(shown)
            count += len(step.displays)
            text += shown
        text += pen.glossary(sp.Tuple(*step.inline))
    text += _recalled(recalled)
    checks = [check for check in result.certificate if check not in told.checks]
    told.checks.update(checks)
    if checks:
        text += [
            "It was checked that ",
            *series(([c] for c in dict.fromkeys(checks)), ", and that ", ", that "),
            ". ",
        ]
    if not text:
        return []
    proved = result.status is Status.PROVED
    return [Lead("Proof." if proved else "Derivation."), " ", *text, *([Math(r"\square")] * proved)]


def _recalled(labels: list[str]) -> list[Span]:
    references = series([Reference(tag)] for tag in dict.fromkeys(labels))
    return ["Recall ", *references, ". "] if labels else []


def _prose(step: Step, pen: Typesetter) -> list[Span]:
    text: list[Span] = []
    for words, slot, _, _ in Formatter().parse(step.text):
        text += [words, *([pen.math(step.inline[int(slot)])] if slot else [])]
    return [*text, " "]
