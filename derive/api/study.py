"""A derivation file, or a model built in Python, and all that can be asked of it."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import sympy as sp

from derive import limits
from derive.api.answer import Answer, Values
from derive.errors import InputError, NoMethod, TimeLimit
from derive.language.file import read_derivation, read_file
from derive.language.printer import to_text
from derive.language.source import Source
from derive.language.values import parse_values
from derive.solve.methods import numeric_only
from derive.solve.result import Result
from derive.verify.workbook import Workbook


class Study:
    """Made by `derive.load` or `derive.define`."""

    def __init__(self, workbook: Workbook) -> None:
        self.workbook = workbook

    @property
    def results(self) -> list[str]:
        """The names of the file's results."""
        return list(self.workbook.derivation.results)

    def ask(
        self,
        question: str,
        at: Mapping[str, Any] | None = None,
        *,
        under: str = "",
        given: list[str] | None = None,
    ) -> Answer:
        """Answer a question, or one of the file's results by name.

        `at` gives values to parameters; a question that has no general answer is tried there.
        """
        file = self.workbook.derivation
        values = parse_values(at or {}, file.scope, file.space)
        seconds = self.workbook.seconds
        again = partial(self._at, question, under, given or [])
        numeric = cache(partial(self._numeric, question, under, given))
        try:
            result = self.workbook.ask(question, under, given)
            return Answer(result, values, again, numeric, seconds)
        except NoMethod as refusal:
            if values and not isinstance(refusal, TimeLimit):
                with suppress(NoMethod):
                    return Answer(again(values), values, again, numeric, seconds, general=False)
            raise

    def _at(self, question: str, under: str, given: list[str], values: Values) -> Result:
        fixed = [f"{symbol} == {value}" for symbol, value in values.items()]
        return self.workbook.ask(question, under, [*given, *fixed])

    def _numeric(self, question: str, under: str, given: list[str] | None) -> Result:
        apart = Workbook(self.workbook.derivation, self.workbook.seconds)  # with no result kept
        with numeric_only():
            return apart.ask(question, under, given)

    def check(self) -> Any:
        """A verdict for each of the file's claims."""
        from derive.verify.claims import check_file

        return check_file(self.workbook)

    def describe(self) -> Any:
        """The operator table and the model's properties."""
        from derive.model.properties import describe

        file = self.workbook.derivation
        if file.model is None:
            raise InputError("the file has no model to describe", file.source.place())
        return describe(file.model)

    def simulate(self, at: Mapping[str, Any], **options: Any) -> Any:
        """Simulated subjects; see `derive.data.simulate`."""
        from derive import data

        return data.simulate(self.workbook, at, **options)

    def estimate(self, question: str, at: Mapping[str, Any], **options: Any) -> Any:
        """A question's value by simulation, with its standard error."""
        from derive import data

        return data.estimate(self.workbook, question, at, **options)

    def fit(self, observations: Any, **options: Any) -> Any:
        """Maximum likelihood; see `derive.data.fit`."""
        from derive import data

        return data.fit(self.workbook, observations, **options)

    def fit_summaries(self, **options: Any) -> Any:
        """Estimates from observed results, or from a table of counts."""
        from derive import data

        return data.fit_summaries(self.workbook, **options)

    def __repr__(self) -> str:
        return f"<Study {self.workbook.derivation.title!r}: {', '.join(self.results)}>"


def load(path: str | Path, time_limit: float | None = limits.SECONDS) -> Study:
    """Read a derivation file. `time_limit` is in seconds a question."""
    return Study(Workbook(read_file(path), time_limit))


def define(time_limit: float | None = limits.SECONDS, **tables: Any) -> Study:
    """Build a model from the tables of a file, given as dictionaries of text or SymPy.

    `start`, `draw`, `update` and `clocks` may be given directly, and `imports` is `[import]`.
    """
    model = {key: tables.pop(key) for key in ("start", "draw", "update", "clocks") if key in tables}
    tables |= {"model": {**tables.get("model", {}), **model}} if model else {}
    tables |= {"import": tables.pop("imports")} if "imports" in tables else {}
    return Study(Workbook(read_derivation(Source(_as_written(tables))), time_limit))


def compare(studies: Any, observations: Any, **options: Any) -> Any:
    """Fit several models, given as a list or by name, and set them side by side."""
    from derive import data

    if isinstance(studies, Mapping):
        return data.compare({k: s.workbook for k, s in studies.items()}, observations, **options)
    return data.compare([study.workbook for study in studies], observations, **options)


def _as_written(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_as_written(key): _as_written(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_written, value))
    if isinstance(value, sp.Basic):
        return to_text(value.xreplace({f: sp.Rational(str(f)) for f in value.atoms(sp.Float)}))
    return value
