"""Reading a derivation file: names first, then domains, definitions, the model and results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import sympy as sp
from msgspec import structs

from derive import limits
from derive.algebra.nodes import Question
from derive.algebra.sign import decide
from derive.algebra.space import TIMES, TRIALS, Range, Space
from derive.errors import InputError
from derive.language import schema
from derive.language.builtins import condition
from derive.language.derivation import Derivation, Query
from derive.language.domain import bounds_first, check_inhabited, parse_range
from derive.language.model_tables import model_names, read_model, read_scenario
from derive.language.names import canonical, from_python, plain
from derive.language.plain import names_in, parse, parse_question
from derive.language.printer import to_text
from derive.language.scope import Declaration, Kind, Scope
from derive.language.source import Source, inside, read_source

Shape = TypeVar("Shape")
Imported = dict[Path, Derivation | None]  # each file is read once; None while it is being read

APPROXIMATIONS = ("expected_operator", "differential_equation")


def read_file(path: Path | str) -> Derivation:
    return read_derivation(read_source(Path(path)))


def read_derivation(source: Source, others: Imported | None = None) -> Derivation:
    table = source.convert(source.data, schema.FileTable)
    imports = dict(_imports(source, table, {} if others is None else others))
    base = None
    if table.model and table.model.base:
        base = imports.get(table.model.base)
        if base is None or base.model is None:
            cause = "`from` must name an entry of [import] whose file has a model"
            raise InputError(cause, source.place("model", "from"))
    scope, space, order = _parameters(source, table, imports, base)
    scope = _model_names(source, table, scope, base)
    later: dict[str, schema.DefinitionTable] = {}  # definitions that use results wait for them
    for head, entry in table.define.items():
        with source.at("define", head):
            written = _entry(source, entry, schema.DefinitionTable, "is", "define", head)
            waiting = {*map(plain, table.results), *(_head(h)[0] for h in later)}
            if names_in(str(written.formula)) & waiting:
                later[head] = written
            else:
                scope = define(head, written, scope)
    with source.at("assume"):
        space = space.assuming(*parse_conditions(table.assume, scope, space))
    inherited = base.model if base else None
    model = read_model(source, table.model, scope, space, inherited) if table.model else None
    entries = {**(base.table.scenarios if base else {}), **table.scenarios}
    scenarios = {n: read_scenario(source, n, entry, scope, model) for n, entry in entries.items()}
    title = table.title or (source.path.stem if source.path else "")
    table = structs.replace(table, scenarios=entries)
    derivation = Derivation(
        source, table, title, scope, space, order, model, scenarios, {}, imports
    )
    for name, entry in table.results.items():
        with source.at("results", name):
            derivation = _with_result(derivation, name, entry)
    for head, written in later.items():
        with source.at("define", head):
            derivation = replace(derivation, scope=define(head, written, derivation.scope))
    return derivation


def parse_conditions(texts: list[str] | str, scope: Scope, space: Space) -> tuple[sp.Basic, ...]:
    """Conditions on the parameters, as in `assume` and `given`."""
    found: list[sp.Basic] = []
    for text in [texts] if isinstance(texts, str) else texts:
        test = scope.check_question(condition(parse(text, scope)))
        if test.has(Question):
            raise InputError(f"{to_text(test)} must be a condition on the parameters alone")
        if decide(test, space.assuming(*found)) is False:
            raise InputError(f"{text} holds nowhere in the declared domains")
        found.append(test)
    return tuple(found)


def check_under(under: str, derivation: Derivation) -> str:
    choices = [*APPROXIMATIONS, *derivation.scenarios]
    if under and under not in choices:
        raise InputError(f"`under` is {under!r}, but must be one of {', '.join(choices)}")
    return under


def _entry(source: Source, entry: Any, shape: type[Shape], main: str, *key: str) -> Shape:
    """An entry may be a table, or just the value of the table's main key."""
    return source.convert(entry if isinstance(entry, dict) else {main: entry}, shape, *key)


def _imports(
    source: Source, table: schema.FileTable, others: Imported
) -> Iterator[tuple[str, Derivation]]:
    for alias, name in table.imports.items():
        with source.at("import", alias):
            folder = source.path.parent if source.path else Path()
            path = inside(folder, source.convert(name, str, "import", alias))
            if (key := path.resolve()) not in others:
                if list(others.values()).count(None) >= limits.IMPORT_DEPTH:
                    raise InputError(f"imports may go at most {limits.IMPORT_DEPTH} files deep")
                others[key] = None
                others[key] = read_derivation(read_source(path), others)
            if (other := others[key]) is None:
                raise InputError(f"{name} imports itself, directly or through other files")
            yield canonical(alias), other


def _new(scope: Scope, declaration: Declaration) -> Scope:
    if known := scope.declarations.get(declaration.name):
        raise InputError(f"{declaration.name} is already {known.kind.value}")
    return scope.declaring([declaration])


def _parameters(
    source: Source, table: schema.FileTable, imports: dict[str, Derivation], base: Derivation | None
) -> tuple[Scope, Space, tuple[sp.Symbol, ...]]:
    """A file also has its imports' parameters, unless it declares those names itself."""
    clocks = bool(table.model and table.model.clocks)
    others = [base] if base else [] if table.model else list(imports.values())
    continuous = clocks or any(other.scope.time.name == "t" for other in others)
    time = sp.Symbol("t" if continuous else "n")
    scope, written = Scope(time=time), {}
    for name, entry in table.parameters.items():
        with source.at("parameters", name):
            own = written[name] = _entry(
                source, entry, schema.ParameterTable, "domain", "parameters", name
            )
            kind = (
                Kind.FUNCTION
                if own.arguments
                else Kind.SEQUENCE
                if own.sequence
                else Kind.PARAMETER
            )
            arguments = tuple(sp.Symbol(canonical(argument)) for argument in own.arguments)
            scope = _new(scope, Declaration(canonical(name), kind, own.latex, own.about, arguments))
    mine = {plain(name) for name in [*table.results, *(_head(head)[0] for head in table.define)]}
    mine |= (
        {plain(name) for name, _, _ in model_names(source, table.model)} if table.model else set()
    )
    ranges: dict[sp.Symbol, Range] = {}
    families: dict[str, Range] = {}
    facts: list[sp.Basic] = []
    for alias, other in imports.items():
        taken = [
            known
            for known in other.scope.of_kind(Kind.PARAMETER, Kind.SEQUENCE, Kind.FUNCTION)
            if known.name not in {*scope.declarations, *mine, time.name}
        ]
        scope = scope.declaring(taken)
        scope = scope.declaring(
            replace(known, name=f"{alias}.{known.name}", latex=known.latex if other is base else "")
            for known in other.scope.of_kind(Kind.RESULT)
        )
        ranges |= {s: other.space.ranges[s] for s in other.order if s.name not in mine | {"n", "t"}}
        families |= other.space.families
        facts += other.space.facts if other is base else ()
    if time.name not in scope.declarations:
        scope = scope.binding(time.name)
    for name, own in written.items():
        with source.at("parameters", name):
            known = parse_range(own.domain, scope)
            if own.arguments or own.sequence:
                families[canonical(name)] = known
            else:
                ranges[sp.Symbol(canonical(name))] = known
    when = ranges.pop(time, TIMES if continuous else TRIALS)
    if table.model and (
        when.integer == continuous or (when.low < (0 if continuous else 1)) == sp.true
    ):
        raise InputError(f"{time} is the model's own clock", source.place("parameters", time.name))
    ranges[time] = when
    with source.at("parameters"):
        ordered = bounds_first(ranges)
    for name in written:
        with source.at("parameters", name):
            check_inhabited(sp.Symbol(canonical(name)), ordered)
    return scope, Space(ordered, tuple(facts), families), tuple(ranges)


def _model_names(
    source: Source, table: schema.FileTable, scope: Scope, base: Derivation | None
) -> Scope:
    kinds = (Kind.STATE, Kind.DRAW, Kind.CLOCK, Kind.DEFINITION)
    redefined = {_head(head)[0] for head in table.define}
    for known in base.scope.of_kind(*kinds) if base else []:
        if known.name not in redefined and not (
            known.body is not None and known.body.has(Question)
        ):
            with source.at("model", "from"):
                scope = _new(scope, known)
    for name, kind, key in model_names(source, table.model) if table.model else []:
        with source.at(*key):
            same = scope.declarations.get(canonical(name))
            if not same or same.kind is not kind:  # clocks may share a draw's name
                scope = _new(scope, Declaration(canonical(name), kind))
    for name, entry in table.notation.items():
        with source.at("notation", name):
            own = _entry(source, entry, schema.NotationTable, "about", "notation", name)
            known = scope.lookup(canonical(name))
            scope = scope.declaring([replace(known, latex=own.latex, about=own.about)])
    return scope


def _head(head: str) -> tuple[str, list[str]]:
    """A definition's name and arguments, from `f`, `f(x, y)` or `s[n]`."""
    name, *arguments = re.split(r"[(\[,]", plain(head).strip().rstrip(")]"))
    return name.strip(), arguments


def define(
    head: str, written: schema.DefinitionTable, scope: Scope, replacing: bool = False
) -> Scope:
    name, arguments = _head(head)
    names = [canonical(argument) for argument in arguments]
    inner = scope.declaring(Declaration(argument, Kind.INDEX) for argument in names)
    body = parse(str(written.formula), inner)
    symbols = tuple(map(sp.Symbol, names))
    new = Declaration(
        canonical(name), Kind.DEFINITION, written.symbol, written.about, symbols, body
    )
    return scope.replacing(new) if replacing else _new(scope, new)


def _with_result(derivation: Derivation, name: str, entry: Any) -> Derivation:
    scope = derivation.scope
    written = _entry(derivation.source, entry, schema.ResultTable, "ask", "results", name)

    def symbols(names: list[str]) -> tuple[sp.Symbol, ...]:
        found = [scope.lookup(from_python(name)) for name in names]
        for known in found:
            if known.kind not in (Kind.PARAMETER, Kind.INDEX, Kind.SEQUENCE, Kind.DRAW):
                raise InputError(f"{known.name} is {known.kind.value}, so it is not an argument")
        if len(set(names)) < len(names):
            raise InputError("an argument is listed twice")
        return tuple(known.symbol for known in found)

    query = Query(
        parse_question(written.ask, scope),
        canonical(name),
        written.symbol,
        written.about,
        check_under(written.under, derivation),
        parse_conditions(written.given, scope, derivation.space),
        None if written.arguments is None else symbols(written.arguments),
        written.gradient if isinstance(written.gradient, bool) else symbols(written.gradient),
    )
    declaration = Declaration(
        query.name, Kind.RESULT, query.symbol, query.about, query.arguments or ()
    )
    results = {**derivation.results, query.name: query}
    return replace(derivation, scope=_new(scope, declaration), results=results)
