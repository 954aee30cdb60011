"""A derivation file, or a model built in Python, and all that can be asked of it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp

from derive import limits, workers
from derive.api.answer import Answer, Values
from derive.errors import InputError, NoMethod, NotApplicable, TimeLimit
from derive.language.file import read_derivation
from derive.language.printer import to_text
from derive.language.source import Source, read_source
from derive.language.values import parse_values
from derive.solve.methods import numeric_only
from derive.solve.result import Result
from derive.verify.workbook import Workbook
from derive.workers import Resident, in_worker, limited


class Study(Resident):
    """Made by `derive.load` or `derive.define`."""

    def __init__(self, workbook: Workbook) -> None:
        self.workbook = workbook
        self._numerically: dict[tuple[str, ...], Result] = {}

    @property
    def seconds(self) -> float | None:
        return self.workbook.seconds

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
        conditions = [given] if isinstance(given, str) else list(given or [])
        result, values, general = self._asked(question, under, conditions, dict(at or {}))
        again = partial(self._at, question, under, conditions)
        numeric = partial(self._numeric, question, under, conditions)
        return Answer(result, values, again, numeric, self.seconds, general)

    @limited
    def _asked(
        self, question: str, under: str, given: list[str], at: Mapping[str, Any]
    ) -> tuple[Result, Values, bool]:
        """The result, the values, and whether it holds at other values too."""
        file = self.workbook.derivation
        values = parse_values(at, file.scope, file.space)
        # An answer shows no steps, and to send them would be to write them all out.
        try:
            return replace(self.workbook.ask(question, under, given), steps=()), values, True
        except NoMethod as refusal:
            if values and not isinstance(refusal, TimeLimit):
                with suppress(NoMethod):
                    result = self._at(question, under, given, values)
                    return replace(result, steps=()), values, False
            raise

    def _at(self, question: str, under: str, given: list[str], values: Values) -> Result:
        fixed = [f"{symbol} == {value}" for symbol, value in values.items()]
        return self.workbook.ask(question, under, [*given, *fixed])

    def _numeric(self, question: str, under: str, given: list[str]) -> Result:
        if (key := (question, under, *given)) not in self._numerically:
            apart = Workbook(self.workbook.derivation, self.seconds)  # with no result kept
            with numeric_only():
                self._numerically[key] = apart.ask(question, under, given)
        return self._numerically[key]

    def check(self) -> Any:
        """A verdict for each of the file's claims."""
        from derive.verify.claims import check_file

        return workers.run(partial(check_file, self.workbook), resume=True)

    @limited
    def describe(self) -> Any:
        """The operator table and the model's properties."""
        from derive.model.properties import describe

        file = self.workbook.derivation
        if file.model is None:
            raise InputError("the file has no model to describe", file.source.place())
        try:
            return describe(file.model)
        except NotApplicable as reason:
            raise NoMethod(f"the model cannot be described: {reason}") from None

    # It has no time limit, and to send its arrays from a worker would double its time.
    def simulate(self, at: Mapping[str, Any], **options: Any) -> Any:
        """Simulated subjects; see `derive.data.simulate`."""
        from derive import data

        return data.simulate(self.workbook, at, **options)

    @limited
    def estimate(self, question: str, at: Mapping[str, Any], **options: Any) -> Any:
        """A question's value by simulation, with its standard error."""
        from derive import data

        return data.estimate(self.workbook, question, at, **options)

    @in_worker
    def fit(self, observations: Any, **options: Any) -> Any:
        """Maximum likelihood; see `derive.data.fit`."""
        from derive import data

        return data.fit(self.workbook, observations, **options)

    @in_worker
    def fit_summaries(self, **options: Any) -> Any:
        """Estimates from observed results, or from a table of counts."""
        from derive import data

        return data.fit_summaries(self.workbook, **options)

    def __repr__(self) -> str:
        return f"<Study {self.workbook.derivation.title!r}: {', '.join(self.results)}>"


def load(path: str | Path, time_limit: float | None = limits.SECONDS) -> Study:
    """Read a derivation file. `time_limit` is in seconds a question."""
    return opened(read_source(Path(path)), time_limit)


def define(time_limit: float | None = limits.SECONDS, **tables: Any) -> Study:
    """Build a model from the tables of a file, given as dictionaries of text or SymPy.

    `start`, `draw`, `update` and `clocks` may be given directly, and `imports` is `[import]`.
    """
    model = {key: tables.pop(key) for key in ("start", "draw", "update", "clocks") if key in tables}
    tables |= {"model": {**tables.get("model", {}), **model}} if model else {}
    tables |= {"import": tables.pop("imports")} if "imports" in tables else {}
    return opened(Source(_as_written(tables)), time_limit)


@in_worker
def opened(source: Source, seconds: float | None) -> Study:
    if seconds is not None and not seconds > 0:
        raise InputError("the time limit must be a positive number of seconds, or None")
    with limits.time_limit(seconds and max(seconds, limits.READING_SECONDS)):
        return Study(Workbook(read_derivation(source), seconds))


@in_worker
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
