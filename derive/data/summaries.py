"""Estimation from summaries: results equated to observed values, or tables of counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import lgamma
from os import PathLike
from typing import Any

import numpy as np
import sympy as sp

from derive import limits
from derive.data.fits import Fit
from derive.data.generation.rounding import Rounding
from derive.data.maximum.integers import IntegerSearch, Whole, free_parameters, timeless
from derive.data.maximum.optimise import Score
from derive.data.maximum.search import STARTS, Task, maximise
from derive.data.maximum.uncertainty import Optimum
from derive.data.paths import Experiment
from derive.data.reading.cells import counts as counted
from derive.data.reading.cells import labels
from derive.data.reading.layouts import Layout
from derive.data.reading.observations import observe
from derive.data.reading.tables import read_table
from derive.data.roles import concrete
from derive.data.statistics import spelled_out, statistic
from derive.emit import python
from derive.errors import InputError, NoMethod
from derive.language.plain import parse_question
from derive.language.printer import to_text
from derive.language.values import parse_values
from derive.solve.result import Status
from derive.verify.workbook import Workbook

_STEP = 1e-6  # relative, of the differences that stand for a result's derivatives
_PRECISION = 1e-3  # the relative error assumed of an observed value that comes with none

Counts = Mapping[str, float]
# Scores the results' values, as points by results, and their slopes by the parameters.
Criterion = Callable[[np.ndarray, np.ndarray], Score]


def fit_summaries(
    book: Workbook,
    *,
    observed: Mapping[str, Any] | Sequence[str] = (),
    counts: Any = (),
    data: Any = None,
    fix: Mapping[str, Any] | None = None,
    under: str = "",
    starts: int = STARTS,
    seed: int = 0,
    **layout: Any,
) -> Fit:
    """Estimate from questions, which may be results' names, instead of from single trials.

    `observed` gives each question a value, or a value and its standard error; with `data` it just
    lists the questions. `counts` is a table from questions to counts, several such, or a file.
    """
    if bool(observed) == bool(counts) or (counts and data is not None):
        raise InputError("give either questions to equate, or counts")
    file = book.derivation
    fixed = parse_values(fix or {}, file.scope, file.space)
    if counts:
        tables = _tables(counts, layout.get("sheet", ""))
        results = _Results(book, [text for table in tables for text in table], fixed, under)
        return _by_counts(results, tables, starts, seed)
    results = _Results(book, list(observed), fixed, under)
    if data is not None:
        return _by_equating(
            results, *_measured(book, list(observed), fixed, data, layout), starts, seed
        )
    return _by_equating(results, *_stated(observed), starts, seed)


class _Results:
    """Derived answers to some questions, as functions of the parameters that are not fixed."""

    def __init__(
        self, book: Workbook, texts: Sequence[str], fixed: Mapping[sp.Symbol, Any], under: str
    ) -> None:
        given = [f"{symbol} == {to_text(value)}" for symbol, value in fixed.items()]
        self.file, self.texts, self.fixed = book.derivation, texts, fixed
        self.seconds = book.seconds
        self.results = [book.ask(text, under, given) for text in texts]
        for text, result in zip(texts, self.results):
            loose = result.form.free_symbols & {self.file.scope.time}
            loose |= set(result.arguments) - self.file.space.ranges.keys()
            if loose or result.status is Status.UNDEFINED:
                names = ", ".join(sorted(map(str, loose)))
                raise InputError(
                    f"{text} is not one number" + (names and f": it depends on {names}")
                )
        self.functions = [python.function(result) for result in self.results]
        conditions = [test for result in self.results for test in result.space.facts]
        self.space = timeless(
            self.file.space.fixing(fixed).assuming(*conditions), self.file.scope.time
        )
        used = set().union(*(result.form.free_symbols for result in self.results))
        self.integers, self.reals = free_parameters(self.space, used)

    def values(self, points: np.ndarray, whole: Mapping[sp.Symbol, Any]) -> np.ndarray:
        """Points by results, and NaN where a result has no value that can be computed."""
        known = {s: float(v) for s, v in {**self.fixed, **whole}.items()} | dict(
            zip(self.reals, points.T)
        )
        table = np.empty((len(points), len(self.results)))
        try:
            for k, (result, function) in enumerate(zip(self.results, self.functions)):
                table[:, k] = function(*(known[symbol] for symbol in result.arguments))
        except (ValueError, ArithmeticError):
            if len(points) == 1:
                return table * np.nan
            return np.vstack([self.values(half, whole) for half in np.array_split(points, 2)])
        return table

    def at(self, optimum: Optimum) -> np.ndarray:
        point = [optimum.estimates[symbol.name] for symbol in self.reals]
        return self.values(
            np.array([point]), {s: optimum.estimates[s.name] for s in self.integers}
        )[0]

    def optimum(self, criterion: Criterion, starts: int, seed: int) -> Optimum:
        def fit_at(whole: Whole) -> Optimum:
            def objective(points: np.ndarray, _: np.ndarray, wanted: int) -> Score:
                values = self.values(points, whole)
                gradients = np.zeros((*values.shape, len(self.reals)))
                for k in range(len(self.reals) if wanted else 0):
                    step = _STEP * (np.abs(points[:, k, None]) + 1e-3)
                    shift = step * np.eye(len(self.reals))[k]
                    up, down = (
                        (self.values(points + s * shift, whole) - values) / (s * step)
                        for s in (1, -1)
                    )
                    gradients[..., k] = np.where(
                        np.isnan(up), down, np.where(np.isnan(down), up, (up + down) / 2)
                    )
                return criterion(values, gradients)

            return maximise(
                Task(objective, expected=True), self.space.fixing(whole), self.reals, starts, seed
            )[0]

        with limits.time_limit(self.seconds):
            return IntegerSearch(fit_at, self.space, self.integers).best()


def _by_counts(results: _Results, tables: Sequence[Counts], starts: int, seed: int) -> Fit:
    """Each table is one multinomial sample."""
    cells = np.array([count for table in tables for count in table.values()], float)
    if not (np.isfinite(cells) & (cells >= 0)).all() or not all(any(t.values()) for t in tables):
        raise InputError("counts cannot be negative, and a table cannot be empty")
    owner = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    sizes = np.bincount(owner, cells)
    constant = sum(lgamma(size + 1) for size in sizes) - sum(lgamma(count + 1) for count in cells)

    def criterion(chances: np.ndarray, slopes: np.ndarray) -> Score:
        for row in chances[np.isfinite(chances).all(axis=1)][:1]:
            for table, total in zip(tables, np.bincount(owner, row)):
                if abs(total - 1) > 1e-7:
                    raise InputError(
                        f"{', '.join(table)} must sum to 1, but can sum to {total:.6g}"
                    )
        inverse = np.where(chances > 0, 1 / chances, 0)
        return Score(
            constant + np.where(cells > 0, cells * np.log(chances), 0 * chances).sum(axis=1),
            np.einsum("bc,bci->bi", cells * inverse - sizes[owner], slopes),
            np.einsum("bc,bci,bcj->bij", sizes[owner] * inverse, slopes, slopes),
        )

    optimum = results.optimum(criterion, starts, seed).succeeded()
    expected = sizes[owner] * results.at(optimum)
    deviance = 2 * sum(c * np.log(c / e) for c, e in zip(cells, expected) if c)
    spare = len(cells) - len(tables) - optimum.dimension
    note = f"Deviance {max(deviance, 0):.4f} on {spare} degrees of freedom."
    found = Fit.of(optimum, results.file.order, results.fixed, int(cells.sum()))
    return replace(found, notes=(note, *found.notes))


def _by_equating(
    results: _Results, targets: np.ndarray, covariance: np.ndarray | None, starts: int, seed: int
) -> Fit:
    """Least squares in the metric of the observed values' errors; exact, if it can be."""
    assumed = np.diag((_PRECISION * np.where(targets, targets, 1)) ** 2)
    try:
        whitening = np.linalg.inv(np.linalg.cholesky(assumed if covariance is None else covariance))
    except np.linalg.LinAlgError:
        raise InputError("a statistic is constant, or follows from the others") from None

    def criterion(values: np.ndarray, slopes: np.ndarray) -> Score:
        misses, slopes = (targets - values) @ whitening.T, whitening @ slopes
        gradient = np.einsum("bc,bci->bi", misses, slopes)
        return Score(-(misses**2).sum(axis=1) / 2, gradient, slopes.transpose(0, 2, 1) @ slopes)

    optimum = results.optimum(criterion, starts, seed)
    reached = results.at(optimum if np.isfinite(optimum.value) else optimum.succeeded())
    notes = [
        f"{t}: observed {o:.6g}, fitted {f:.6g}."
        for t, o, f in zip(results.texts, targets, reached)
    ]
    if len(targets) <= len(results.reals) and optimum.value < -1e-6:
        raise NoMethod(
            " ".join(["no parameters give the observed values. At the nearest:", *notes])
        )
    found = Fit.of(optimum.succeeded(), results.file.order, results.fixed, len(targets))
    if covariance is None:
        found = replace(found, standard_errors=dict.fromkeys(found.estimates))
        notes.append("The observed values have no standard errors, so the estimates have none.")
    return replace(found, log_likelihood=None, notes=tuple(notes))


def _stated(observed: Any) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        table = np.array([np.array(value, float).ravel() for value in observed.values()])
    except (AttributeError, ValueError):
        table = np.empty((0, 0))
    if table.shape[1] not in (1, 2) or not np.isfinite(table).all():
        raise InputError(
            "each question needs its observed value; all or none have a standard error"
        )
    return table[:, 0], np.diag(table[:, 1] ** 2) if table.shape[1] == 2 else None


def _measured(
    book: Workbook,
    texts: Sequence[str],
    fixed: Mapping[sp.Symbol, Any],
    data: Any,
    layout: Mapping[str, Any],
) -> tuple[np.ndarray, np.ndarray]:
    file = book.derivation
    sequences = observe(concrete(file.model), data, Layout(**layout))
    paths, found = Experiment.of(sequences), []
    for text in texts:
        question = spelled_out(parse_question(text, file.scope), file)
        question = Rounding.of(concrete(file.model), simulated=False).decided(question)
        found.append(statistic(question, paths, fixed))
        if not np.isfinite(found[-1].replicates).all():
            raise InputError(f"the data are too few or too short to measure {text}")
    deviations = np.array([each.deviations for each in found])
    return np.array([each.value for each in found]), deviations @ deviations.T


def _tables(counts: Any, sheet: str) -> list[Counts]:
    """From a file or a frame with columns `question`, `count` and perhaps `table`."""
    if not isinstance(counts, str | PathLike):
        return [counts] if isinstance(counts, Mapping) else list(counts)
    table = read_table(counts, ["table", "question", "count"], sheet)
    questions, which = labels(table.need("question"))
    names = table.find("table")
    owners = labels(names)[1] if names else np.zeros(len(which), int)
    tables: dict[int, dict[str, float]] = {}
    for row, count in enumerate(counted(table.need("count"))):
        cells, question = tables.setdefault(owners[row], {}), questions[which[row]]
        if question in cells or count < 0:
            raise InputError(f"{question} is repeated, or its count is negative", table.place(row))
        cells[question] = count
    return list(tables.values())
