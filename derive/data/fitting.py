"""Maximum likelihood on trial-by-trial data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from derive import limits
from derive.data.fits import Fit, Fits
from derive.data.likelihood.compiled import Likelihood
from derive.data.likelihood.forward import recursion
from derive.data.maximum.integers import IntegerSearch, Whole, free_parameters, timeless
from derive.data.maximum.search import STARTS, maximise
from derive.data.maximum.uncertainty import Optimum
from derive.data.reading.layouts import Layout, draw_names
from derive.data.reading.observations import observe
from derive.data.reading.sequences import Sequences
from derive.data.roles import Roles, assign_roles, concrete
from derive.errors import InputError
from derive.language.values import parse_values
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.verify.workbook import Workbook


def fit(
    book: Workbook,
    data: Any,
    *,
    given: Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    per_subject: bool = False,
    by: Sequence[str] = (),
    starts: int = STARTS,
    seed: int = 0,
    **layout: Any,
) -> Fit | Fits:
    """The parameters under which the data are likeliest.

    A draw that the data hold is scored, unless it is `given`; the others are summed out. There is
    one fit, or one for each sequence, or one for each value of the subject columns `by`.
    """
    study = Study.of(book, data, Layout(**layout), given, fix or {})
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
    ) -> "Study":
        general, conditioned = concrete(book.derivation.model), draw_names(given)
        fixed = parse_values(fix, book.derivation.scope, general.space)
        model = replace(general, space=timeless(general.space, general.time)).fixing(fixed)
        sequences = observe(model, data, layout, conditioned)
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
            task = (
                compiled.grouped(data, groups)
                if groups
                else compiled.pooled(data, model.trial.draws)
            )
            return maximise(task, model.space, compiled.parameters, starts, seed)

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
        for optimum in optima:
            at = optimum.estimates
            if optimum.value == -np.inf and len(at) == len(integers) + len(reals):
                compiled, _ = self.likelihood(self.whole(at))
                (terms,), _ = compiled.by_trial(data, np.array([[at[s.name] for s in reals]]))
                for where in map(tuple, np.argwhere(data.present)[~np.isfinite(terms)][:1]):
                    seen = ", ".join(f"{k} = {grid[where]:g}" for k, grid in data.values.items())
                    cause = f"the model cannot produce {seen} here, at any parameters tried"
                    raise InputError(cause, data.place(*where))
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
            notes.append(f"Missing trial numbers, taken as no trial: {data.skipped}.")
        notes += [
            f"{part}: {', '.join(map(str, names))}." for part, names in parts.items() if names
        ]
        return tuple(notes)
