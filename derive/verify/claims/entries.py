"""A file's `[[claims]]` tables. A fault of the table is bad input; one of the formula is not."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import sympy as sp
from msgspec import field

from derive.errors import InputError
from derive.language.builtins import number
from derive.language.derivation import Derivation
from derive.language.file import check_under, define
from derive.language.latex.rows import chain_with
from derive.language.latex.tex import Macros, Manuscript, definitions, overlaid, read_manuscript
from derive.language.plain import parse
from derive.language.schema import DefinitionTable, Entries, Formula
from derive.language.scope import Scope
from derive.language.source import Key, Table, inside, read_source
from derive.language.values import parse_values
from derive.verify.proof.finding import Outcome

Papers = Callable[[str], Manuscript]


class EquationTable(Table):
    file: str
    label: str


class SayingTable(Table):
    """What a claim and its correction can both say."""

    says: str = ""
    latex: str = ""
    equation: EquationTable | None = None
    property: str = ""
    given: list[str] | str | None = None
    at: dict[str, Formula] | None = None
    under: str | None = None
    define: Entries = {}
    tolerance: Formula | None = None
    rounded: bool | None = None
    note: str = ""


class CorrectionTable(SayingTable):
    replace: list[str] | str = []
    by: list[str] | str = field(default=[], name="with")
    expect: str = "holds"


class ClaimTable(SayingTable):
    label: str = ""
    expect: str = "holds"
    correction: Entries | str | None = None
    unchecked: str | None = None
    encoded_in: str = ""


@dataclass(frozen=True)
class Claim:
    label: str
    scope: Scope
    macros: Macros
    line: int = 0
    form: str = ""  # "says", "latex" or "property"
    text: str = ""
    given: tuple[str, ...] = ()
    at: tuple[sp.Basic, ...] = ()
    under: str = ""
    tolerance: sp.Expr | None = None
    rounded: bool = False
    note: str = ""
    expected: Outcome | None = None
    correction: "Claim | None" = None
    unchecked: str = ""
    encoded_in: str = ""


def read_claims(file: Derivation) -> Iterator[Claim]:
    rows = enumerate(file.source.text.split("\n"), 1)
    lines = [line for line, row in rows if re.match(r"[ \t]*\[\[\s*claims\s*\]\]", row)]
    with file.source.at("macros"):
        blank = Claim("", file.scope, definitions(file.table.macros))
    papers = cache(partial(read_manuscript, _folder(file)))
    for position, entry in enumerate(file.table.claims):
        key = ("claims", position)
        line = lines[position] if len(lines) == len(file.table.claims) else 0
        with file.source.at(*key):
            yield replace(_claim(file, entry, blank, key, papers), line=line)


def _folder(file: Derivation) -> Path:
    return file.source.path.parent if file.source.path else Path()


def _claim(file: Derivation, entry: Any, blank: Claim, key: Key, papers: Papers) -> Claim:
    table = file.source.convert(entry, ClaimTable, *key)
    label = table.label or f"claim {int(key[-1]) + 1}"
    claim = _saying(file, table, replace(blank, label=label), key, papers)
    with file.source.at(*key, "expect"):
        if table.expect not in ("holds", *Outcome):
            raise InputError(f"`expect` must be one of holds, {', '.join(Outcome)}")
    with file.source.at(*key, "encoded_in"):
        if table.encoded_in:
            if "model" not in read_source(inside(_folder(file), table.encoded_in)).data:
                raise InputError(f"{table.encoded_in} has no model")
            if not table.unchecked:
                raise InputError("`encoded_in` belongs to a definition, which is `unchecked`")
    if table.unchecked is not None and not table.unchecked.strip():
        raise InputError("`unchecked` needs the reason", file.source.place(*key, "unchecked"))
    if not (claim.form or table.unchecked):
        raise InputError("a claim needs `says`, `latex`, `equation`, `property` or `unchecked`")
    with file.source.at(*key, "correction"):
        corrected = table.correction is not None
        correction = (
            _correction(file, table, claim, (*key, "correction"), papers) if corrected else None
        )
    return replace(
        claim,
        expected=None if table.expect == "holds" else Outcome(table.expect),
        correction=correction,
        unchecked=table.unchecked or "",
        encoded_in=table.encoded_in,
    )


def _correction(
    file: Derivation, table: ClaimTable, claim: Claim, key: Key, papers: Papers
) -> Claim:
    """A correction keeps whatever it does not restate."""
    entry = table.correction
    if isinstance(entry, str):
        # It is in the claim's language, unless it has a sign that only the other has.
        form = "latex" if re.search(r"[\\{]", entry) else claim.form or "says"
        entry = {"says" if form == "latex" and re.search("[=~]=", entry) else form: entry}
    own = file.source.convert(entry, CorrectionTable, *key)
    corrected = _saying(file, own, claim, key, papers)
    olds, news = ([side] if isinstance(side, str) else side for side in (own.replace, own.by))
    if len(olds) != len(news):
        raise InputError("each `replace` needs its `with`")
    for old, new in zip(olds, news):
        places = re.compile(r"\s*".join(map(re.escape, "".join(old.split()))))
        if not old.strip() or not places.search(corrected.text):
            raise InputError(f"the claim does not contain `{old}`")
        corrected = replace(corrected, text=new.join(places.split(corrected.text)))
    if not corrected.form:
        raise InputError("the correction needs `says` or `latex`")
    if own.expect not in ("holds", Outcome.SUPPORTED):
        raise InputError("a correction must hold, so its `expect` is holds or supported")
    return replace(corrected, expected=None if own.expect == "holds" else Outcome.SUPPORTED)


def _saying(file: Derivation, table: SayingTable, claim: Claim, key: Key, papers: Papers) -> Claim:
    """The claim, with each entry that the table has."""
    source = file.source
    forms = [name for name in ("says", "latex", "equation", "property") if getattr(table, name)]
    if len(forms) > 1:
        raise InputError(f"a claim has only one of `{forms[0]}` and `{forms[1]}`")
    if table.equation:
        with source.at(*key, "equation"):
            display = papers(table.equation.file).labelled(table.equation.label)
        display = replace(display, macros=overlaid(claim.macros, display.macros))
        text = chain_with(table.equation.label, display)
        claim = replace(claim, form="latex", text=text, macros=display.macros)
    elif forms:
        claim = replace(claim, form=forms[0], text=getattr(table, forms[0]))
    for head, entry in table.define.items():
        with source.at(*key, "define", head):
            written = entry if isinstance(entry, dict) else {"is": entry}
            own = source.convert(written, DefinitionTable, *key, "define", head)
            claim = replace(claim, scope=define(head, own, claim.scope, replacing=True))
    if table.given is not None:
        texts = [table.given] if isinstance(table.given, str) else table.given
        claim = replace(claim, given=tuple(texts))
    if table.at is not None:
        with source.at(*key, "at"):
            values = parse_values(table.at, file.scope, file.space)
        claim = replace(claim, at=tuple(sp.Eq(*pair, evaluate=False) for pair in values.items()))
    if table.under is not None:
        with source.at(*key, "under"):
            claim = replace(claim, under=check_under(table.under, file))
    if table.tolerance is not None:
        with source.at(*key, "tolerance"):
            claim = replace(claim, tolerance=_tolerance(table.tolerance))
    rounded = claim.rounded if table.rounded is None else table.rounded
    return replace(claim, rounded=rounded, note=table.note)


def _tolerance(written: Formula) -> sp.Expr:
    try:
        tolerance = number(parse(str(written), Scope()))
    except InputError:
        tolerance = sp.nan
    if not (tolerance.is_Rational and tolerance >= 0):
        raise InputError(f"`tolerance` is the largest error allowed, such as 0.01, not {written!r}")
    return tolerance
