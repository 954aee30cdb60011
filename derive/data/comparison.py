"""Several models on the same data: their likelihoods, and the statistics that they predict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import permutations
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Expectation
from derive.data.contingency import contingency, cues
from derive.data.fits import Fit, aligned, shown
from derive.data.fitting import Study
from derive.data.generation.rounding import Rounding
from derive.data.maximum.search import STARTS
from derive.data.nesting import RatioTest, ratio_test
from derive.data.paths import Experiment
from derive.data.reading.layouts import Layout, code_owner, draw_names
from derive.data.reading.sequences import counting
from derive.data.roles import assign_roles, concrete
from derive.data.sampling import Sampler
from derive.data.simulation import following
from derive.data.statistics import is_per_subject, spelled_out, statistic
from derive.errors import DeriveError, InputError
from derive.language.derivation import Derivation
from derive.language.names import from_python, plain
from derive.language.plain import parse_question
from derive.verify.workbook import Workbook

_CELLS = 2_000_000  # subject-trials simulated for a model's predictions

_OF_ANY_DRAW = {
    "total of {x}": "E(sum({x}[j], j, 1, oo))",
    "its standard deviation": "sqrt(Var(sum({x}[j], j, 1, oo)))",
}
_OF_A_COIN = {
    "trials before the first 0": "E(first({x} == 0) - 1)",
    "runs of 1": "E(sum({x}[j]*(1 - {x}[j+1]), j, 1, oo))",
    "trial of the last 1": "E(last({x} == 1))",
}


@dataclass(frozen=True)
class Row:
    """A statistic. None is a value that the sequences are too few or too short to give."""

    name: str
    observed: float | None
    standard_error: float | None
    predicted: Mapping[str, float | None]
    simulation_errors: Mapping[str, float | None]


@dataclass(frozen=True, eq=False)
class Comparison:
    fits: Mapping[str, Fit]
    tests: tuple[RatioTest, ...]
    statistics: tuple[Row, ...]
    draw: str  # whose mean on each trial the curves are
    observed_curve: np.ndarray
    curves: Mapping[str, np.ndarray]
    refusals: Mapping[str, str]  # why some models predict nothing

    def as_dict(self) -> dict[str, Any]:
        return {
            "models": [{"name": name, **fit.as_dict()} for name, fit in self.fits.items()],
            "likelihood_ratio_tests": [asdict(test) for test in self.tests],
            "statistics": [asdict(row) for row in self.statistics],
            "refusals": dict(self.refusals),
            "curves": {
                "draw": self.draw,
                "observed": self.observed_curve.tolist(),
                "predicted": {name: curve.tolist() for name, curve in self.curves.items()},
            },
        }

    def plot(self, path: Path | str) -> None:
        """Draw the learning curves into a .png, .pdf or .svg file."""
        from derive.emit.document.figures import plotting

        trials = np.arange(len(self.observed_curve)) + 1
        with plotting(Path(path)) as axes:
            lines = axes.plot(trials, self.observed_curve, "k.")
            lines += [axes.plot(trials, curve)[0] for curve in self.curves.values()]
            axes.locator_params(axis="x", integer=True)
            axes.set(xlabel="trial", ylabel=f"mean of {self.draw}")
            for label in axes.legend(lines, ["observed", *self.curves]).get_texts():
                label.set_parse_math(False)

    def __str__(self) -> str:
        def rounded(value: float | None) -> str:
            return "-" if value is None else f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"

        rows = [
            [name, str(f.free_parameters), shown(f.log_likelihood), f"{f.aic:.3f}", f"{f.bic:.3f}"]
            for name, f in self.fits.items()
        ]
        tests = [
            f"{t.restricted} within {t.general}: likelihood-ratio statistic {t.statistic:.4f}, "
            f"{t.degrees_of_freedom} df, p = {t.p_value:.4g}"
            + (" (conservative: the restriction is on a bound)" if t.on_bound else "")
            for t in self.tests
        ]
        if not tests and len(rows) > 1:
            tests = ["No model was found to be nested in another."]
        table = [
            [row.name, *map(rounded, [row.observed, row.standard_error, *row.predicted.values()])]
            for row in self.statistics
        ]
        parts = [
            *(f"{name}\n{fit}" for name, fit in self.fits.items()),
            aligned(["model", "parameters", "log-likelihood", "AIC", "BIC"], rows),
            "\n".join(tests),
            aligned(["statistic", "observed", "standard error", *self.fits], table),
            "\n".join(f"{name} predicts nothing: {why}." for name, why in self.refusals.items()),
        ]
        return "\n\n".join(filter(None, parts))


def compare(
    books: Sequence[Workbook] | Mapping[str, Workbook],
    data: Any,
    *,
    statistics: Sequence[str] = (),
    given: Sequence[str] = (),
    score: Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    starts: int = STARTS,
    seed: int = 0,
    **layout: Any,
) -> Comparison:
    """Fit each model to the data, and set them side by side.

    An option applies to the models that have the name it mentions; `model:name` in `fix` to one.
    """
    parts = draw_names(given), draw_names(score)
    studies = _studies(_named(books), data, Layout(**layout), *parts, fix or {})
    fits = {}
    for name, study in studies.items():
        try:
            fits[name] = study.pooled(starts, seed)
        except DeriveError as error:
            error.cause = f"{name}: {error.cause}"  # type: ignore[attr-defined]
            raise
    tests = [
        ratio_test((a, b), (studies[a], studies[b]), (fits[a], fits[b]), starts, seed)
        for a, b in permutations(studies, 2)
    ]
    first = next(iter(studies.values()))
    real, runs, refusals = Experiment.of(first.data), {}, {}
    signs = {name for study in studies.values() for name in cues(study.model)}
    for name, study in studies.items():
        if reason := contingency(study.model, study.data, _replayed(study), signs):
            refusals[name] = f"{reason}; give it a law that says how it depends on the response"
        else:
            runs[name] = _predicted(study, fits[name], starts, seed)
    laws, changing = first.model.trial.draws, {*first.model.states, first.model.time}
    draw = max(first.roles.scored, key=lambda scored: laws[scored].has(*changing))
    known = laws[draw].range
    usual = _OF_ANY_DRAW | (_OF_A_COIN if known.integer and known.high == 1 else {})
    texts = {t: t for t in statistics} or {
        k.format(x=draw): t.format(x=draw) for k, t in usual.items()
    }
    rows = []
    for name, text in texts.items():
        question = _question(text, [study.book.derivation for study in studies.values()])
        question = Rounding.of(first.model, simulated=False).decided(question)
        seen = statistic(question, real, first.fixed)
        made = {model: statistic(question, run, first.fixed) for model, run in runs.items()}
        values = dict.fromkeys(fits) | {model: _finite(each.value) for model, each in made.items()}
        errors = dict.fromkeys(fits) | {m: _finite(each.standard_error) for m, each in made.items()}
        spread = _finite(seen.standard_error) if len(real.ends) > 1 else None
        rows.append(Row(name, _finite(seen.value), spread, values, errors))
    curves = {name: _curve(run, draw.name) for name, run in runs.items()}
    found = tuple(filter(None, tests))
    return Comparison(
        fits, found, tuple(rows), draw.name, _curve(real, draw.name), curves, refusals
    )


def _named(books: Sequence[Workbook] | Mapping[str, Workbook]) -> dict[str, Workbook]:
    """By the file's name, with its position where two have the same."""
    if not books:
        raise InputError("there is no model to compare")
    if isinstance(books, Mapping):
        return dict(books)
    files = [book.derivation for book in books]
    names = [file.source.path.stem if file.source.path else file.title or "model" for file in files]
    return {
        f"{name}_{k}" if names.count(name) > 1 else name: book
        for k, (name, book) in enumerate(zip(names, books), 1)
    }


def _studies(
    books: Mapping[str, Workbook],
    data: Any,
    layout: Layout,
    given: Sequence[str],
    score: Sequence[str],
    fix: Mapping[str, Any],
) -> dict[str, Study]:
    studies, hidden = {}, draw_names(layout.hidden)
    unused = dict.fromkeys([*fix, *given, *score, *hidden, *layout.columns])
    unused |= dict.fromkeys(filter(None, map(code_owner, layout.codes)))
    for name, book in books.items():
        file = book.derivation
        draws = {draw.name for event in concrete(file.model).events for draw in event.draws}
        fixed = {}
        for key, value in fix.items():
            owner, _, parameter = key.rpartition(":")
            if owner == name or (not owner and from_python(parameter) in file.scope.declarations):
                fixed[parameter] = value
                unused.pop(key, None)
        own = replace(
            layout,
            columns={
                draw: column for draw, column in layout.columns.items() if plain(draw) in draws
            },
            hidden=[draw for draw in hidden if draw in draws],
            codes={k: v for k, v in layout.codes.items() if code_owner(k) in ("", *draws)},
        )
        held, scoring = ([draw for draw in names if draw in draws] for names in (given, score))
        studies[name] = Study.of(book, data, own, held, fixed, scoring)
        unused = {key: None for key in unused if plain(key) not in draws}
    for key in unused:
        raise InputError(f"no model has {key}; the models are {', '.join(books)}")
    scored = {name: {d.name for d in s.roles.scored} for name, s in studies.items()}
    if any(draws != next(iter(scored.values())) for draws in scored.values()):
        listed = "; ".join(f"{name} scores {', '.join(sorted(d))}" for name, d in scored.items())
        raise InputError(
            f"likelihoods of different draws cannot be compared: {listed}; use --given or --hidden"
        )
    if len({study.data.lengths.tobytes() for study in studies.values()}) > 1:
        raise InputError("the models skip different trials; remove those with a missing value")
    return studies


def _replayed(study: Study) -> list[str]:
    """The given draws in which, by the model, the subject had no part."""
    model, found = study.model, set[sp.Symbol]()
    for draw in study.roles.given:
        if model.trial.draws[draw].free_symbols & model.variables <= found:
            found.add(draw)
    return sorted(draw.name for draw in found)


def _predicted(study: Study, fit: Fit, starts: int, seed: int) -> Experiment:
    """Replications of the experiment at the estimates.

    A given draw is replayed if the subject had no part in it. Otherwise it must answer the
    simulated subject, so its own parameters are estimated too and it is drawn anew.
    """
    model, names, estimates = study.model, _replayed(study), dict(fit.estimates)
    if len(names) < len(study.roles.given):
        rest = model.fixing(
            {sp.Symbol(name): sp.Rational(value) for name, value in estimates.items()}
        )
        roles = assign_roles(rest, study.data.values, names)
        estimates |= replace(study, model=rest, roles=roles).pooled(starts, seed).estimates
    values = {symbol: estimates.get(symbol.name, np.nan) for symbol in model.parameters}
    lengths = study.data.lengths
    copies = max(1, _CELLS // lengths.sum())
    return following(Sampler(model, values), study.data, names, copies * len(lengths), seed)


def _question(text: str, files: Sequence[Derivation]) -> sp.Expr:
    """The statistic as the first file that can read it does. A subject's value means its mean."""
    errors = []
    for file in files:
        try:
            question = spelled_out(parse_question(text, file.scope), file)
        except InputError as error:
            errors.append(error)
        else:
            return Expectation(question, sp.true) if is_per_subject(question) else question
    raise InputError(f"in the statistic {text}, {errors[0].cause}")


def _curve(paths: Experiment, draw: str) -> np.ndarray:
    trials = counting(paths.ends)
    return np.bincount(trials, paths.column(draw)) / np.bincount(trials)


def _finite(value: float) -> float | None:
    return value if isfinite(value) else None
