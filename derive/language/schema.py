"""The tables of a derivation file, as written. `docs/files.md` explains each key."""

from typing import Any, Literal

from msgspec import field

from derive.language.source import Table

Formula: Any = str | int | float
Entries = dict[str, Any]  # each entry is checked by itself, so that an error can name its line


class ParameterTable(Table):
    domain: str
    latex: str = ""
    about: str = ""
    sequence: bool = False
    arguments: list[str] = []


class DefinitionTable(Table):
    formula: str | int | float = field(name="is")
    symbol: str = ""
    about: str = ""


class NotationTable(Table):
    latex: str = ""
    about: str = ""


class ClockTable(Table):
    rate: str | int | float
    draw: Entries = {}
    update: Entries = {}


class ModelTable(Table):
    base: str = field(default="", name="from")
    start: Entries = {}
    draw: Entries = {}
    update: Entries = {}
    clocks: Entries = {}


class ScenarioTable(Table):
    about: str = ""
    begin: Literal["start", "asymptote"] = "start"
    given: str = ""
    after: str = ""
    drawn: str = ""
    without: list[str] = []


class ResultTable(Table):
    ask: str
    symbol: str = ""
    about: str = ""
    under: str = ""
    given: list[str] | str = []
    arguments: list[str] | None = None
    gradient: bool | list[str] = False


class LikelihoodTable(Table):
    observed: list[str] = []  # by default, every draw that is not given
    given: list[str] = []


class FileTable(Table):
    title: str = ""
    source: str = ""
    about: str = ""
    imports: Entries = field(default={}, name="import")
    assume: list[str] | str = []
    generate: list[Literal["simulator", "likelihood"]] = []
    likelihood: LikelihoodTable = field(default_factory=LikelihoodTable)
    macros: str = ""
    parameters: Entries = {}
    define: Entries = {}
    notation: Entries = {}
    model: ModelTable | None = None
    scenarios: Entries = {}
    results: Entries = {}
    claims: list[Entries] = []
    figures: Entries = {}
    tables: Entries = {}
