"""The Monte Carlo estimate of any question."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil, isfinite
from typing import Any

import numpy as np
import sympy as sp

from derive import limits
from derive.algebra.cases import settle
from derive.algebra.nodes import At, Passage, Question
from derive.algebra.sign import decide
from derive.algebra.tree import FOLDS, substitute
from derive.data.generation.rounding import Rounding
from derive.data.paths import Paths
from derive.data.sampling import Sampler
from derive.data.settling import has_settled, signs
from derive.data.simulation import check_sizes, complete, scenario
from derive.data.statistics import Statistic, is_per_subject, spelled_out, statistic
from derive.errors import InputError, NoMethod
from derive.language.derivation import Query
from derive.language.plain import parse_question
from derive.language.printer import to_text
from derive.language.values import parse_values
from derive.model.model import Model, as_bare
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
        sampler = Sampler(model, complete(numbers, model, also=free))
        endless = sampler.settles or asked.has(sp.oo, Passage)
        late = signs(model, asked) if endless else ()
        watched = _watched(model, asked, numbers)
        sampler = replace(
            sampler,
            questions=(asked, *(part for sign in late for part in sign.parts)),
            watched=watched,
        )
        found = _Estimator(sampler, asked, subjects, seed).run()
    if not isfinite(found.value):
        raise NoMethod(f"{to_text(asked)} has no finite value on the simulated paths")
    return found


def _watched(
    model: Model, question: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]
) -> tuple[sp.Basic, ...]:
    """A tie that the question finds is real only if its sides did not close in on each other.

    So its comparisons are made at every step. One that spans several is stood for by whether each
    of its states still moves.
    """
    rounding, found = Rounding.of(model), list[sp.Basic]()
    others = {symbol: value for symbol, value in values.items() if symbol not in model.parameters}
    for node in rounding.fragile([question]):
        readings = [at for at in model.readings(node) if at.name in rounding.computed]
        if all(at.index is sp.oo for at in readings):
            continue
        bare = substitute(as_bare(node, model.readings(node)), others)
        single = len({at.index for at in model.readings(node)}) == 1 and not node.has(
            *FOLDS, Question, Passage
        )
        if single and bare.free_symbols <= {*model.states, *model.parameters}:
            found.append(bare)
        elif not model.continuous:
            states = [at.variable for at in readings]
            found += [sp.Eq(model.trial.update[state], state, evaluate=False) for state in states]
    return tuple(dict.fromkeys(found))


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
            far = (2 * steps + 1) / pace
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
                runs = [paths]
                spans = [far, *(steps // share / pace for share in (1, 2, 4))]
                for near in spans[1:]:
                    sooner = self._paths(horizon, near, count) if self.sampler.settles else paths
                    runs.append(replace(sooner, ends=sooner.ends - (far - near) * endless))
                if not has_settled(self.sampler.model, self.question, self._measure, runs, spans):
                    steps *= 2
                    continue
                notes.append("Shorter runs gave the same answer, within its error.")
            return Estimate(found.value, found.standard_error, count, tuple(notes))
        raise NoMethod(
            f"the estimate of {to_text(self.question)} had not settled by {unit} {far:g}; "
            "it may be infinite or undefined, or be reached too slowly"
        )

    def _paths(self, horizon: float, settling: float, count: int) -> Paths:
        kept = {
            node.name for part in self.sampler.questions for node in self._decided(part).atoms(At)
        }
        if not self.sampler.model.continuous:
            horizon = max(ceil(horizon), 1)
        return self.sampler.paths(count, horizon, self.seed, kept, settling)

    def _measure(self, question: sp.Expr, paths: Paths) -> Statistic:
        return statistic(self._decided(question), paths, self.sampler.values)

    @cached_property
    def _decided(self) -> Callable[[sp.Basic], sp.Basic]:
        return cache(Rounding.of(self.sampler.model).decided)
