"""The Monte Carlo estimate of any question."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, isfinite
from typing import Any

import numpy as np
import sympy as sp

from derive import limits
from derive.algebra.cases import settle
from derive.algebra.nodes import At, Expectation
from derive.algebra.sign import decide
from derive.algebra.tree import substitute
from derive.data.paths import Paths
from derive.data.sampling import Sampler
from derive.data.simulation import check_sizes, complete, scenario
from derive.data.statistics import Statistic, is_per_subject, spelled_out, statistic
from derive.errors import InputError, NoMethod
from derive.language.derivation import Query
from derive.language.plain import parse_question
from derive.language.printer import to_text
from derive.language.values import parse_values
from derive.verify.workbook import Workbook

_MOST_SUBJECTS, _FEWEST_SUBJECTS = 100_000, 1_000
_CELLS = 10_000_000  # subjects times steps, which decides the subjects where the user does not
_FIRST_STEPS, _MOST_STEPS = 200, 15_000  # what first, and at most, stands for `for ever`


@dataclass(frozen=True)
class Estimate:
    value: float
    standard_error: float
    subjects: int
    notes: tuple[str, ...] = ()


def estimate(
    book: Workbook,
    question: str,
    at: Mapping[str, Any],
    *,
    under: str = "",
    subjects: int | None = None,
    seed: int = 0,
) -> Estimate:
    """A question, or a result by its name, from simulated subjects."""
    file = book.derivation
    check_sizes(subjects=subjects, seed=seed)
    query = file.results.get(question.strip()) or Query(parse_question(question, file.scope))
    model = scenario(file, under or query.under)
    asked = spelled_out(query.question, file, under or query.under)
    if is_per_subject(asked):
        raise InputError(
            f"{to_text(asked)} differs between subjects; ask for E(...) or P(...) of it"
        )
    values = parse_values(at, file.scope, model.space)
    values |= settle([substitute(test, values) for test in query.given], model.space)[0]
    for test in query.given:
        if decide(substitute(test, values), model.space) is False:
            raise InputError(f"these values break the condition {to_text(test)}")
    numbers = {symbol: value for symbol, value in values.items() if value.is_number}
    free = [s for s in model.space.ranges if s in asked.free_symbols]
    with limits.time_limit(book.seconds):
        found = _Estimator(
            Sampler(model, complete(numbers, model, also=free)), asked, subjects, seed
        ).run()
    if not isfinite(found.value):
        raise NoMethod(f"{to_text(asked)} has no finite value on the simulated paths")
    return found


@dataclass(frozen=True)
class _Estimator:
    sampler: Sampler
    question: sp.Expr
    subjects: int | None
    seed: int

    def run(self) -> Estimate:
        """Look twice as far, again and again, until that no longer changes the answer."""
        pace, unit = self.sampler.pace(), "time" if self.sampler.model.continuous else "trial"
        probe = self._measure(self.question, self._paths(1 / pace, _FIRST_STEPS / pace, 8))
        reach, endless, steps = probe.reach, probe.endless, _FIRST_STEPS
        while steps <= _MOST_STEPS:
            # An odd length beside an even one shows up what alternates.
            near, far = steps / pace, (2 * steps + 1) / pace
            horizon, settling = reach + far * endless, far * self.sampler.settles
            cost = (horizon + settling) * pace + 1
            count = self.subjects or int(np.clip(_CELLS / cost, _FEWEST_SUBJECTS, _MOST_SUBJECTS))
            paths = self._paths(horizon, settling, count)
            found = self._measure(self.question, paths)
            if found.reach > horizon or found.endless > endless:
                steps *= 2 if endless else 1
                reach, endless = max(reach, found.reach), endless or found.endless
                continue
            notes = [f"Paths were followed to {unit} {horizon:g}."] if found.endless else []
            if self.sampler.settles:
                notes.append(f"The asymptote was taken at {unit} {settling:g}.")
            if notes:
                sooner = self._paths(horizon, near, count) if self.sampler.settles else paths
                sooner = replace(sooner, ends=sooner.ends - (far - near) * endless)
                if not self._steady(found, paths, sooner):
                    steps *= 2
                    continue
                notes.append("Half as long gave the same answer, within its error.")
            return Estimate(found.value, found.standard_error, count, tuple(notes))
        raise NoMethod(
            f"the estimate of {to_text(self.question)} had not settled by {unit} {far:g}; "
            "it may be infinite or undefined, or be reached too slowly"
        )

    def _steady(self, found: Statistic, paths: Paths, sooner: Paths) -> bool:
        pairs = [(found, self._measure(self.question, sooner))]
        pairs += [
            (self._measure(sign, paths), self._measure(sign, sooner)) for sign in self._signs()
        ]
        for late, early in pairs:
            with np.errstate(all="ignore"):
                change = replace(late, replicates=late.replicates - early.replicates)
            slack = max(
                late.standard_error / 4, 2.5 * change.standard_error, 1e-9 * abs(late.value)
            )
            if not abs(change.value) <= slack + 1e-12:
                return False
        return True

    def _signs(self) -> list[sp.Expr]:
        """A limit cannot be seen to equal a value while the paths are still closing in on it."""
        return [
            Expectation(sp.log(sp.Abs(test.lhs - test.rhs) + sp.Rational(1, 10**10)), sp.true)
            for test in sorted(self.question.atoms(sp.Eq, sp.Ne), key=str)
            if any(node.index is sp.oo for node in test.atoms(At))
            and test.free_symbols <= self.sampler.values.keys()
        ]

    def _paths(self, horizon: float, settling: float, count: int) -> Paths:
        kept = {node.name for node in self.question.atoms(At)}
        if not self.sampler.model.continuous:
            horizon = max(ceil(horizon), 1)
        return self.sampler.paths(count, horizon, self.seed, kept, settling)

    def _measure(self, question: sp.Expr, paths: Paths) -> Statistic:
        return statistic(question, paths, self.sampler.values)
