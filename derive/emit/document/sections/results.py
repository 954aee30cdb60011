"""Each result as a short derivation: its statement and special cases, then its proof."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import equalities
from derive.algebra.tidy import size
from derive.algebra.tree import is_indicator, outermost
from derive.emit.document.blocks import (
    Block,
    Code,
    Heading,
    Lead,
    Paragraph,
    Reference,
    Span,
    capitalised,
    label,
    sentence,
)
from derive.emit.document.sections.proofs import Told, proof
from derive.emit.document.sections.setting import scenario, unexpanded
from derive.emit.document.typesetter import Line, Typesetter, stated
from derive.language.builtins import named
from derive.language.derivation import Query
from derive.language.names import canonical
from derive.language.plain import parse
from derive.solve.result import Result, Status

_COMBINED = 60  # symbols; a longer formula in other results is not written out
_WITHOUT_FORMULA = {
    Status.EXACT: "gives the exact value of",
    Status.ENCLOSED: "computes, to within rigorous bounds,",
}


def derivations(results: Iterable[Result], stem: str, pen: Typesetter) -> Iterator[Block]:
    told = Told()
    for result in results:
        query = result.query
        tag = label("eq", stem, query.name)
        yield Heading(2, capitalised(query.name.replace("_", " ")), label("sec", stem, query.name))
        text = [sentence(query.about), *_circumstances(result, pen, told)]
        if result.conditions:
            text += ["For ", *pen.conditions(result.conditions), ", "]
        text = text if any(text) else [Lead("Result."), " "]
        text += _statement(result, tag, pen)
        told.record(text)
        told.results[query.name] = tag
        told.scenarios.setdefault(query.under, tag)
        yield Paragraph([*text, *map(sentence, result.notes)])
        if steps := proof(result, tag, pen, told):
            yield Paragraph(steps)


def _circumstances(result: Result, pen: Typesetter, told: Told) -> list[Span]:
    under, file = result.query.under, result.derivation
    if under not in file.scenarios or not file.model:
        unsaid = under and not result.notes
        return [f"This is the {under.replace('_', '-')} approximation. "] if unsaid else []
    if told.scenarios.get(under):
        return ["The scenario is that of ", Reference(told.scenarios[under]), ". "]
    about = sentence(file.table.scenarios[under].get("about", ""))
    return [about, *scenario(file.scenarios[under], file.model, pen)]


def _statement(result: Result, tag: str, pen: Typesetter) -> list[Span]:
    """Whatever the form, one equation bears the label `tag`."""
    query, form = result.query, result.form
    if isinstance(form, sp.Rel | sp.And | sp.Tuple):
        parts = [form] if isinstance(form, sp.Rel) else form.args
        tags = (f"{tag}:{i}" if i else tag for i in range(len(parts)))
        return pen.display(list(map(stated, parts, tags)))
    if _only_combines(query) and (size(form) > _COMBINED or form.has(nodes.Computed)):
        return pen.display([Line((named(query.name, {}), _as_asked(result)), label=tag)])
    asked = _subject(query, pen)
    sign = "~=" if result.status is Status.APPROXIMATE else "=="
    whole = Line([*asked, form], [*["=="] * (len(asked) - 1), sign], tag)
    cased = form.is_Piecewise and not is_indicator(form)
    *special, (general, test) = form.args if cased else [(form, sp.true)]
    cases = [
        Line((asked[0], value), [sign], f"{tag}:case{i}", case)
        for i, (value, case) in enumerate(special, 1)
    ]
    if form.has(nodes.Computed):
        return _computed(result, Line(asked, label=tag), cases, pen)
    if not any(equalities(case) for _, case in special) or size(general) == 1:
        return pen.display([whole])  # no case is the rule, with the others its exceptions
    rule = pen.display([replace(whole, sides=[*asked, general], when=test)], ",")
    order = "in the first of these cases that applies:" if len(cases) > 1 else "that"
    return [*rule, f"except {order}", *pen.display(cases), *pen.glossary(sp.Tuple(*whole.sides))]


def _subject(query: Query, pen: Typesetter) -> list[sp.Basic]:
    """The user's symbol, then the question. A formula that is simply given has its name."""
    own = named(query.name, {})
    if not query.question.has(nodes.Question, nodes.At, nodes.LimitOf, sp.Derivative):
        return [own]
    distinct = query.symbol and pen.math(own) != pen.math(query.question)
    return [own, query.question] if distinct else [query.question]


def _computed(result: Result, line: Line, cases: list[Line], pen: Typesetter) -> list[Span]:
    how = _WITHOUT_FORMULA.get(result.status, "approximates")
    text = ["the function " if result.conditions else "The function ", Code(result.query.name)]
    known = list(takewhile(lambda case: not case.sides[1].has(nodes.Computed), cases))
    return [
        *text,
        f" {how}",
        *pen.display([line], ","),
        "for which no formula was found. ",
        *pen.glossary(result.query.question),
        *(["In particular,", *pen.display(known)] if known else []),
    ]


def _only_combines(query: Query) -> bool:
    parts = list(outermost(query.question, (nodes.Question, nodes.At)))
    return bool(parts) and all(isinstance(part, nodes.Named) for part in parts)


def _as_asked(result: Result) -> sp.Basic:
    """The question of a file's result, with the file's functions left as calls."""
    file = result.derivation
    entry = {canonical(name): e for name, e in file.table.results.items()}[result.query.name]
    return parse(entry if isinstance(entry, str) else entry["ask"], unexpanded(file.scope))
