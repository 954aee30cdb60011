"""The opening of a file's section: its notation, its assumptions and its model."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.space import Range
from derive.algebra.tidy import size
from derive.algebra.tree import conjuncts, disjuncts
from derive.emit.document.blocks import (
    Block,
    Heading,
    Math,
    Paragraph,
    Span,
    Table,
    Text,
    sentence,
    series,
)
from derive.emit.document.columns import fitted
from derive.emit.document.notation import checked
from derive.emit.document.typesetter import Line, Typesetter
from derive.errors import InputError, NotApplicable
from derive.language.builtins import named, number
from derive.language.derivation import Derivation
from derive.language.names import canonical
from derive.language.schema import FileTable, ModelTable
from derive.language.scope import Declaration, Kind, Scope
from derive.model.distribution import Distribution
from derive.model.model import Model, at_trial
from derive.model.operator import branches
from derive.model.properties import Description, Operator, describe
from derive.verify.workbook import Workbook

_ROWS = 16  # a longer operator table says less than the updates themselves
_TRAITS = {"linear": ("are nonlinear", "are linear"), "commute": ("do not commute", "commute")}


def check_notation(derivation: Derivation) -> None:
    """Refuse notation that cannot be printed, at the line where it is written."""
    table = derivation.table
    for part, key in [
        ("parameters", "latex"),
        ("notation", "latex"),
        ("define", "symbol"),
        ("results", "symbol"),
    ]:
        for name, entry in getattr(table, part).items():
            with derivation.source.at(part, name, key):
                checked(entry.get(key, "") if isinstance(entry, dict) else "")


def setting(workbook: Workbook, pen: Typesetter) -> Iterator[Block]:
    derivation = workbook.derivation
    table, model = derivation.table, derivation.model
    if table.about or table.source:
        source = sentence(f"Source: {table.source}") if table.source else ""
        yield Paragraph([sentence(table.about), source])
    if not any([table.results, table.tables, table.figures, table.define, _changes_model(table)]):
        return
    base = derivation.imports.get(table.model.base) if table.model else None
    model = model if _changes_model(table) else None
    notation = list(_notation(derivation, pen, everything=model is not None))
    text = _definitions(derivation, pen, None if model else base)
    if base and not model:
        yield Paragraph([f"The model and its notation are those of “{base.title}”. "])
    if model or notation or text:
        yield Heading(2, "Notation and model" if model else "Notation")
    yield from notation
    if derivation.space.facts:
        text += ["Throughout, ", *pen.conditions(derivation.space.facts), ". "]
    if workbook.validity:
        text += ["The model is taken to be valid, which needs ", *pen.conditions(workbook.validity)]
        text += [" in every state that it reaches. "]
    if not model:
        yield from [Paragraph(text)] if text else []
    elif model.continuous:
        yield from _clocks(model, pen, text + _start(model, pen))
    else:
        yield from _trials(model, pen, text + _start(model, pen))


def _changes_model(table: FileTable) -> bool:
    return table.model is not None and table.model != ModelTable(table.model.base)


def scenario(model: Model, base: Model, pen: Typesetter) -> list[Span]:
    """How a scenario differs from the model's own course, in a sentence or two."""
    text: list[Span] = []
    if opening := model.opening:
        when = "at asymptote" if opening.settling else "at the start"
        text += [f"The process is taken {when}"]
        if opening.given is not sp.true:
            text += [", given ", *pen.conditions([opening.given])]
        if opening.event:
            text += [", and time is counted from just after one ", _clock(opening.event.name)]
            drawn = opening.drawn is not sp.true
            text += [" event", *([" with ", *pen.conditions([opening.drawn])] if drawn else [])]
        text += [". "]
    running = {event.name for event in model.events}
    if stopped := [[_clock(event.name)] for event in base.events if event.name not in running]:
        text += ["No ", *series(stopped, " or "), " event follows. "]
    return text


def _clock(name: str) -> str:
    return f"“{name.replace('_', ' ')}”"


def _event(outcomes: sp.Basic, pen: Typesetter) -> Text:
    if outcomes is sp.true:
        return []
    options = (conjuncts(option) for option in disjuncts(outcomes))
    tests = (series(([pen.math(t)] for t in sorted(one, key=str)), ", ") for one in options)
    return series(tests, "; or ", "; or ")


def _notation(derivation: Derivation, pen: Typesetter, everything: bool) -> Iterator[Block]:
    space, scope = derivation.space, derivation.scope
    own = set(map(canonical, derivation.table.parameters))  # imports may bring in many more
    kinds = (Kind.PARAMETER, Kind.SEQUENCE, Kind.FUNCTION, Kind.STATE, Kind.DRAW)
    entries = []
    for known in scope.of_kind(*kinds):
        domain = space.ranges.get(known.symbol) or space.families.get(known.name)
        if (everything or known.name in own) and (domain or known.about):
            shown = pen.math(_head(known, derivation))
            entries.append((shown, _domain(domain, pen).latex if domain else "", known.about))
    if any(about for _, _, about in entries):
        rows: list[list[Text]] = [
            [[name], [Math(span)] if span else [], [about]] for name, span, about in entries
        ]
        yield from fitted(pen.room, Table([["Symbol"], ["Range"], ["Meaning"]], rows))
    elif entries:
        members = ([Math(rf"{name.latex} \in {domain}")] for name, domain, _ in entries)
        yield Paragraph(["Let ", *series(members), "."])


def folds(derivation: Derivation) -> dict[sp.Basic, sp.Basic]:
    """The file's definitions, from what each stands for to its name."""
    scope, found = derivation.scope, {}
    for known in scope.of_kind(Kind.DEFINITION):
        if known.arguments in ((), (scope.time,)) and size(known.body) > 1:
            found[number(known.body)] = known.symbol
            found[_meaning(known, scope)] = _head(known, derivation)
    return found


def unexpanded(scope: Scope) -> Scope:
    """For reading a formula again, to print it with the names that it was written with."""
    return scope.declaring(
        replace(known, kind=Kind.RESULT)
        for known in scope.of_kind(Kind.DEFINITION)
        if _meaning(known, scope) == known.body
    )


def _meaning(definition: Declaration, scope: Scope) -> sp.Expr:
    """Its formula, with each bare state at the present time."""
    body = number(definition.body)
    try:
        return scope.check_question(body)
    except InputError:
        return at_trial(body, scope.variables, scope.time)


def _head(known: Declaration, derivation: Derivation) -> sp.Expr:
    scope = derivation.scope
    if known.arguments and known.latex and known.kind is Kind.DEFINITION:
        return named(known.name, dict(zip(known.arguments, known.arguments)))
    if known.arguments not in ((), (scope.time,)) or known.kind is Kind.FUNCTION:
        return sp.Function(known.name)(*known.arguments)
    observable = known.body is not None and _meaning(known, scope) != number(known.body)
    timed = (Kind.SEQUENCE, Kind.STATE, *([Kind.DRAW] if scope.time.name == "n" else []))
    indexed = known.arguments or observable or known.kind in timed
    return At(known.name, scope.time) if indexed else known.symbol


def _domain(known: Range, pen: Typesetter) -> Math:
    low, high, second = (pen.math(end).latex for end in (known.low, known.high, known.low + 1))
    if not known.integer:
        left = "(" if known.low_open or known.low.is_infinite else "["
        return Math(
            f"{left}{low}, {high}{')' if known.high_open or known.high.is_infinite else ']'}"
        )
    if known.low.is_infinite:
        return Math(r"\mathbb{Z}" if known.high.is_infinite else rf"\{{\dots, {high}\}}")
    if known.high.is_infinite:
        return Math(rf"\{{{low}, {second}, \dots\}}")
    between = "" if known.high - known.low == 1 else r"\dots, "
    return Math(rf"\{{{low}, {between}{high}\}}")


def _definitions(derivation: Derivation, pen: Typesetter, base: Derivation | None) -> list[Span]:
    scope = derivation.scope
    inherited = base.scope.of_kind(Kind.DEFINITION) if base else []
    known = [d for d in scope.of_kind(Kind.DEFINITION) if d not in inherited]
    lines = [Line((_head(d, derivation), _meaning(d, scope))) for d in known]
    text = ["Define", *replace(pen, folds={}).display(lines)] if lines else []
    meanings: list[Text] = [
        [pen.math(_head(d, derivation)), f" is {d.about.rstrip('.')}"] for d in known if d.about
    ]
    return [*text, *(["That is, ", *series(meanings, ", and "), ". "] if meanings else [])]


def _laws(values: Mapping[sp.Basic, sp.Basic], pen: Typesetter) -> list[Span]:
    def stated(left: sp.Basic, right: sp.Basic) -> Text:
        left_text, right_text = pen.math(left).latex, pen.math(right).latex
        sign = r"\sim" if isinstance(right, Distribution) else "="
        return [Math(left_text if left_text == right_text else f"{left_text} {sign} {right_text}")]

    return series(stated(*pair) for pair in values.items())


def _start(model: Model, pen: Typesetter) -> list[Span]:
    first = model.origin
    start = {At(s.name, first): at_trial(v, model.variables, first) for s, v in model.start.items()}
    return ["The process starts from ", *_laws(start, pen), ". "] if start else []


def _described(model: Model) -> Description | None:
    """None if the operator table would be too long to say more than the updates do."""
    with suppress(NotApplicable):
        if all(len(branches(event)) <= _ROWS for event in model.events):
            return describe(model)
    return None


def _trials(model: Model, pen: Typesetter, text: list[Span]) -> Iterator[Block]:
    n, trial = model.time, model.trial

    def now(expr: sp.Basic) -> sp.Basic:
        return at_trial(expr, model.variables, n)

    if trial.draws:
        draws = _laws({now(draw): now(law) for draw, law in trial.draws.items()}, pen)
        text += ["Trial ", pen.math(n), " draws ", *draws, ". "]
    moving = [state for state in model.states if trial.update[state] != state]
    described = _described(model)
    if not described or len(described.operators) < 2:
        lines = [Line((At(s.name, n + 1), now(trial.update[s]))) for s in moving]
        yield Paragraph([*text, *(["Then", *pen.display(lines)] if lines else [])])
        return
    yield Paragraph([*text, *_character(described), "Each event has its operator:"])
    header: list[Text] = [["Event"], ["Probability"]]
    header += [[pen.math(At(state.name, n + 1))] for state in moving]
    rows = [
        [
            _event(now(o.outcomes), pen),
            *([pen.math(now(cell))] for cell in [o.chance, *(o.update[s] for s in moving)]),
        ]
        for o in described.operators
    ]
    yield from fitted(pen.room, Table(header, rows))


def _character(described: Description) -> list[Span]:
    values = {name: found.value for name, found in described.properties.items()}
    traits = [
        [said[bool(values[name])]] for name, said in _TRAITS.items() if values.get(name) is not None
    ]
    return ["The operators ", *series(traits), ". "] if traits else []


def _clocks(model: Model, pen: Typesetter, text: list[Span]) -> Iterator[Block]:
    described = _described(model)
    for event in model.events:
        text += ["The clock ", _clock(event.name), " rings at rate ", pen.math(event.rate)]
        text += [*([" and draws ", *_laws(event.draws, pen)] if event.draws else []), ". "]
    yield Paragraph([*text, "The transitions are:"])
    whole = [Operator(e.name, sp.true, e.rate, e.update, {}, {}) for e in model.events]
    operators = described.operators if described else whole
    drawn = any(operator.outcomes is not sp.true for operator in operators)
    header: list[Text] = [["Clock"], *([["Draws"]] if drawn else []), ["Rate"]]
    header += [["New ", pen.math(state)] for state in model.states]
    rows: list[list[Text]] = [
        [
            [o.name.replace("_", " ")],
            *([_event(o.outcomes, pen)] if drawn else []),
            *([pen.math(cell)] for cell in [o.chance, *(o.update[s] for s in model.states)]),
        ]
        for o in operators
    ]
    yield from fitted(pen.room, Table(header, rows))
