"""Maximum likelihood on trial-by-trial data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from derive import limits
from derive.data.fits import Fit, Fits
from derive.data.generation.rounding import DOUBT
from derive.data.likelihood.compiled import Likelihood
from derive.data.likelihood.forward import recursion
from derive.data.maximum.integers import IntegerSearch, Whole, free_parameters, timeless
from derive.data.maximum.search import STARTS, Task, maximise
from derive.data.maximum.uncertainty import Optimum
from derive.data.paths import batches
from derive.data.reading.layouts import Layout, check_draws, draw_names
from derive.data.reading.observations import observe
from derive.data.reading.sequences import Sequences
from derive.data.roles import Roles, assign_roles, concrete
from derive.errors import InputError
from derive.language.derivation import Derivation
from derive.language.values import parse_values
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.verify.workbook import Workbook


def fit(
    book: Workbook,
    data: Any,
    *,
    given: Sequence[str] = (),
    score: Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    per_subject: bool = False,
    by: Sequence[str] = (),
    starts: int = STARTS,
    seed: int = 0,
    **layout: Any,
) -> Fit | Fits:
    """The parameters under which the data are likeliest.

    A draw that the data hold is scored, unless it is `given`; the others are summed out. The
    file's `[likelihood]` stands for the draws that `given`, `hidden` and `score` do not name.
    There is one fit, or one for each sequence, or one for each value of the subject columns `by`.
    """
    study = Study.of(book, data, Layout(**layout), given, fix or {}, score)
    if not (per_subject or by):
        return study.pooled(starts, seed)
    columns = tuple([by] if isinstance(by, str) else by or study.data.keys)
    return study.separately(columns, starts, seed)


@dataclass(frozen=True, eq=False)
class Study:
    """A model and its data."""

    book: Workbook
    model: Model  # with the fixed values put in
    fixed: Mapping[sp.Symbol, sp.Rational]
    data: Sequences
    roles: Roles

    @classmethod
    def of(
        cls,
        book: Workbook,
        data: Any,
        layout: Layout,
        given: Sequence[str],
        fix: Mapping[str, Any],
        score: Sequence[str] = (),
    ) -> "Study":
        general = concrete(book.derivation.model)
        fixed = parse_values(fix, book.derivation.scope, general.space)
        model = replace(general, space=timeless(general.space, general.time)).fixing(fixed)
        conditioned, hidden, needed = _parts(book.derivation, layout, given, score)
        sequences = observe(model, data, replace(layout, hidden=hidden), conditioned, needed)
        return cls(
            book, model, fixed, sequences, assign_roles(model, sequences.values, conditioned)
        )

    def pooled(self, starts: int, seed: int) -> Fit:
        (optimum,) = self._optima(self.data, None, starts, seed)
        found = self._record(optimum.succeeded(), self.data.lengths)
        return replace(
            found, missing_trials=self.data.skipped, notes=(*self._notes(), *found.notes)
        )

    def separately(self, columns: tuple[str, ...], starts: int, seed: int) -> Fits:
        groups = self.data.groups(columns)
        optima = self._optima(self.data, list(groups.values()), starts, seed)
        fits = {
            label: self._record(optimum, self.data.lengths[members])
            for (label, members), optimum in zip(groups.items(), optima)
        }
        return Fits(columns, fits, self._notes())

    def likelihood(self, whole: Whole) -> tuple[Likelihood, Model]:
        """The likelihood of the other parameters, and the model, at values of some integers."""
        model = self.model.fixing(whole)
        reals = [s for s in self.model.space.needed(self.roles.parameters) if s not in whole]
        return Likelihood(recursion(model, self.roles, int(self.data.lengths.max())), reals), model

    def whole(self, estimates: Mapping[str, float]) -> Whole:
        integers = free_parameters(self.model.space, self.roles.parameters)[0]
        return {symbol: sp.Integer(estimates[symbol.name]) for symbol in integers}

    @property
    def _smooth(self) -> bool:
        """Whether the likelihood still means something between whole values of the integers."""
        model, draws = self.model, self.model.trial.draws
        laws = [
            law for law in [*model.start.values(), *draws.values()] if isinstance(law, Distribution)
        ]
        tests = set().union(
            *(part.atoms(sp.Rel, sp.Mod, sp.floor, sp.ceiling) for part in model.trial.expressions)
        )
        on_data = all(test.free_symbols <= {*draws, model.time} for test in tests)
        return on_data and not self.roles.latent and all(law.name != "Binomial" for law in laws)

    def _optima(
        self, data: Sequences, groups: list[np.ndarray] | None, starts: int, seed: int
    ) -> list[Optimum]:
        integers, reals = free_parameters(self.model.space, self.roles.parameters)
        if integers and groups:  # each group has its own integers, and so its own recursion
            return [self._optima(data.subset(g), None, starts, seed)[0] for g in groups]

        def fits_at(whole: Whole, starts: int) -> list[Optimum]:
            compiled, model = self.likelihood(whole)

            def best(task: Task) -> list[Optimum]:
                return maximise(task, model.space, compiled.parameters, starts, seed)

            def sure(optimum: Optimum, members: np.ndarray) -> Optimum:
                if optimum.failure or compiled.recursion.doubt == 0:
                    return optimum
                point = np.array([[optimum.estimates[s.name] for s in compiled.parameters]])
                terms = strict.by_trial(data.subset(members), point)[0]
                return replace(optimum, failure=DOUBT) if (terms == np.inf).any() else optimum

            strict = replace(compiled, recursion=compiled.recursion.strictly())
            if not groups:
                (pooled,) = best(compiled.pooled(data, model.trial.draws))
                return [sure(pooled, np.arange(len(data.lengths)))]
            found: dict[int, Optimum] = {}
            for batch in _alike(data, groups):
                found |= zip(batch, best(compiled.grouped(data, [groups[k] for k in batch])))
            return [sure(found[k], members) for k, members in enumerate(groups)]

        def searched(starts: int) -> Optimum:
            space, smooth = self.model.space, self._smooth
            return IntegerSearch(lambda w: fits_at(w, starts)[0], space, integers, smooth).best()

        if integers:
            with limits.time_limit(self.book.seconds):
                # One start for each value is enough, unless more do better at the best value.
                best = searched(1)
                if (
                    best.failure
                    or fits_at(self.whole(best.estimates), starts)[0].value > best.value + 1e-6
                ):
                    best = searched(starts)
            optima = [best]
        else:
            optima = fits_at({}, starts)
        for k, optimum in enumerate(optima):
            at = optimum.estimates
            if optimum.value == -np.inf and len(at) == len(integers) + len(reals):
                compiled, _ = self.likelihood(self.whole(at))
                own = data.subset(groups[k]) if groups else data
                (terms,), _ = compiled.by_trial(own, np.array([[at[s.name] for s in reals]]))
                for row in np.flatnonzero(~np.isfinite(terms))[:1]:
                    seen = ", ".join(f"{d} = {column[row]:g}" for d, column in own.values.items())
                    cause = f"the model cannot produce {seen} here, at any parameters tried"
                    raise InputError(cause, own.place(row))
        return optima

    def _record(self, optimum: Optimum, lengths: np.ndarray) -> Fit:
        found = Fit.of(optimum, self.book.derivation.order, self.fixed, int(lengths.sum()))
        idle = [s.name for s in self.model.parameters if s.name not in found.estimates]
        return replace(found, unidentified=(*found.unidentified, *idle))

    def _notes(self) -> tuple[str, ...]:
        data, roles = self.data, self.roles
        idle = [s for s in self.model.parameters if s not in roles.parameters]
        parts: dict[str, Iterable[Any]] = {
            "Scored": roles.scored,
            "Given": roles.given,
            "Summed out": roles.latent,
            "Not identified, because the likelihood does not involve them": idle,
            "Columns not used": data.ignored,
        }
        notes = [f"Sequences: {len(data.lengths)}. Trials: {data.lengths.sum()}."]
        if data.skipped:
            notes.append(
                f"Trials with no number or no response, taken as no trial: {data.skipped}."
            )
        notes += [
            f"{part}: {', '.join(map(str, names))}." for part, names in parts.items() if names
        ]
        return tuple(notes)


def _parts(
    file: Derivation, layout: Layout, given: Sequence[str], score: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """The draws that are given, those that are hidden, and those that must be there to score."""
    given, hidden, score = map(draw_names, (given, layout.hidden, score))
    named = [*dict.fromkeys(given), *dict.fromkeys(hidden), *dict.fromkeys(score)]
    for name in (name for name in named if named.count(name) > 1):
        raise InputError(f"{name} can be only one of given, hidden and scored")
    draws = [draw.name for event in concrete(file.model).events for draw in event.draws]
    written = file.table.likelihood
    observed, held = draw_names(written.observed), draw_names(written.given)
    with file.source.at("likelihood"):
        check_draws([*observed, *held], draws)
    placed = draw_names([*layout.columns, layout.wide])
    for name in (name for name in draws if name not in named):
        if name in held:
            given.append(name)
        elif name in observed:
            score.append(name)
        elif observed and name not in placed:
            hidden.append(name)
    return given, hidden, score


def _alike(data: Sequences, groups: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """Batches of groups that are near enough in size and length to climb side by side."""
    sizes = np.array([len(group) for group in groups])
    lengths = np.array([data.lengths[group].max() for group in groups])
    for wide in batches(sizes):
        yield from (wide[chosen].tolist() for chosen in batches(lengths[wide]))
