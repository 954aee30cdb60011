"""A derivation file at work: each result is derived once, and leaves only after the oracle."""

from dataclasses import replace

import sympy as sp

from derive import limits
from derive.algebra.cases import settle
from derive.algebra.tree import substitute
from derive.check import certificate
from derive.check.formulas import Rejected
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation, Query
from derive.language.file import check_under, parse_conditions
from derive.language.plain import parse_question
from derive.language.printer import to_text
from derive.language.validity import last_time, validity_conditions
from derive.model.model import Model
from derive.solve.query import answer
from derive.solve.result import Result
from derive.verify.crosscheck import crosschecked


class Workbook:
    def __init__(
        self,
        derivation: Derivation,
        seconds: float | None = limits.SECONDS,
        books: dict[Derivation, "Workbook"] | None = None,
    ) -> None:
        self.derivation, self.seconds = derivation, seconds
        with limits.time_limit(seconds and max(seconds, limits.SECONDS)):
            self.validity = validity_conditions(derivation)
        self._results: dict[str, Result] = {}
        self.books = books or {}  # one a file, by however many routes it is imported
        self.books[derivation] = self
        for other in derivation.imports.values():
            if other not in self.books:
                Workbook(other, seconds, self.books)

    def result(self, name: str) -> Result:
        """One of the file's results, or an imported one (`alias.name`)."""
        alias, dot, rest = name.partition(".")
        if dot:
            return self.books[self.derivation.imports[alias]].result(rest)
        if name not in self._results:
            with self.derivation.source.at("results", name):
                self._results[name] = self.answer(self.derivation.results[name])
        return self._results[name]

    def answer(self, query: Query) -> Result:
        with limits.time_limit(self.seconds):
            result = answer(self.derivation, query, self.result)
            if self.validity and (model := result.model):
                asked = sp.Tuple(query.question, *result.conditions)
                values, _ = settle(query.given, self.derivation.space)
                own = (test for test in result.conditions if not model.is_random(test))
                needed = (*own, *self.doubts(model, substitute(asked, values)))
                result = replace(result, conditions=tuple(dict.fromkeys(needed)))
            return crosschecked(result)

    def certificate(self, result: Result) -> bytes:
        """The result's proof as a file. It is read back, so that what is saved is checked."""
        file, query = self.derivation, result.query
        if result.theorem is None or file.imports:
            why = "its file imports others" if file.imports else "the checker has no rule for it"
            raise NoMethod(f"{to_text(query.question)} has no certificate: {why}")
        content = certificate.written(file.source.text, query.question, query.given, result.theorem)
        try:
            certificate.verified(content)
        except Rejected as reason:
            raise NoMethod(f"{to_text(query.question)} has no certificate: {reason}") from None
        return content

    def doubts(self, model: Model, asked: sp.Basic) -> tuple[sp.Basic, ...]:
        """What is still in doubt of the model's validity, as far as something reads the model."""
        last = last_time(asked, model) if self.validity else None
        return () if last is None else validity_conditions(self.derivation, model, last)

    def ask(self, text: str, under: str = "", given: list[str] | None = None) -> Result:
        """A question, or a result by its name."""
        file = self.derivation
        conditions = parse_conditions(given or [], file.scope, file.space)
        query = file.results.get(text.strip())
        if query and not under and not conditions:
            return self.result(query.name)
        try:
            query = query or Query(parse_question(text, file.scope))
        except InputError as error:
            raise InputError(
                f"in the question, {error.cause}", str(file.source.path or "")
            ) from None
        under = check_under(under, file) or query.under
        return self.answer(replace(query, under=under, given=(*query.given, *conditions)))
