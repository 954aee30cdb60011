"""A question, evaluated on paths: the one evaluator for observed data and simulated alike.

A mean is taken over all subjects, and again without each group of them in turn. Whatever is built
from means then carries those replicates along, and the jackknife gives its standard error.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra import nodes
from derive.algebra.tree import FOLDS, outermost, rewrite, substitute, unfold
from derive.data.generation.kernels import elementwise
from derive.data.generation.rounding import LIMIT_DIGITS
from derive.data.paths import ClockPaths, Experiment, Paths
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation
from derive.language.printer import to_text

_GROUPS = 1000
_NESTED_GROUPS = 50  # a mean inside a mean costs a pass over the subjects for each replicate
_NODES = 8  # of Gauss-Legendre quadrature between two events
_RANDOM = (nodes.At, nodes.Passage, nodes.Changes, nodes.Count, nodes.Before)
_OWN = (*_RANDOM, nodes.Question, *FOLDS, sp.Piecewise)

Point = Mapping[sp.Symbol, Any]


@dataclass(frozen=True)
class Statistic:
    replicates: np.ndarray  # on all subjects, and then without each group
    reach: float  # the latest trial or time that the question names
    endless: bool  # it also looks as far as the paths go

    @property
    def value(self) -> float:
        return float(self.replicates[0])

    @property
    def deviations(self) -> np.ndarray:
        """Their squares sum to the variance, and their products to a covariance."""
        others = self.replicates[1:]
        with np.errstate(all="ignore"):
            return (others - others.mean()) * np.sqrt(1 - 1 / len(others))

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.deviations))


def statistic(question: sp.Expr, paths: Paths | Experiment, values: Point) -> Statistic:
    """In an experiment the paths are all there is; otherwise they stand for endless ones."""
    inner = (part for node in outermost(question, nodes.Question) for part in node.args)
    most = _NESTED_GROUPS if any(part.has(nodes.Question) for part in inner) else _GROUPS
    groups = min(most, len(paths.ends))
    if isinstance(paths, Experiment):
        evaluator = _Evaluator(paths.blocks[0][1], groups, paths)
    else:
        evaluator = _Evaluator(paths, groups)
    with np.errstate(all="ignore"):
        value = evaluator.value(question, {s: np.float64(v) for s, v in values.items()})
    replicates = np.broadcast_to(value, (evaluator.groups + 1, 1))[:, 0].astype(float)
    return Statistic(replicates, evaluator.reach, evaluator.endless)


def spelled_out(question: sp.Expr, derivation: Derivation, under: str = "") -> sp.Expr:
    """The question with each result that it names replaced by that result's own question."""

    def inline(node: nodes.Named) -> sp.Expr:
        owner, query = derivation.owner(node.name)
        used = derivation.model.parameters if derivation.model else ()
        same = owner is derivation and query.under == under and not query.given
        body = substitute(spelled_out(query.question, owner, under), node.bindings)
        if body.has(nodes.Question) and (not same or node.bindings.keys() & set(used)):
            raise NoMethod(f"{node.name} is of another model, scenario or parameters; ask it alone")
        return spelled_out(body, derivation, under)

    return rewrite(question, nodes.Named, inline)


def is_per_subject(question: sp.Expr) -> bool:
    """Whether something random stands outside every mean."""
    return any(
        isinstance(node, _RANDOM) for node in outermost(question, (*_RANDOM, nodes.Question))
    )


class _Beyond(Exception):
    """A term of an endless sum needs a trial after the last."""


@dataclass
class _Evaluator:
    """Values are arrays of replicates by subjects, broadcast. NaN is what a subject lacks."""

    paths: Paths
    groups: int
    experiment: Experiment | None = None  # of which the paths are one block
    reach: float = 0.0
    endless: bool = False
    scanning: bool = False  # inside a sum or a search that runs to the end of the paths

    def value(self, node: sp.Basic, point: Point) -> Any:
        if node.is_Symbol:
            if node not in point:
                raise InputError(f"the statistic needs a value for {node}")
            return point[node]
        if node.is_Number or node in (sp.true, sp.false):
            return np.float64(node if node.is_Number else bool(node))
        for kinds, rule in _RULES:
            if isinstance(node, kinds):
                return rule(self, node, point)
        leaves, function = _arithmetic(node)
        values = [self.value(leaf, point) for leaf in leaves]
        (result,) = function(*values)
        if isinstance(node, sp.Expr):
            return result
        return np.where(reduce(np.logical_or, map(np.isnan, values), False), np.nan, result)

    def junction(self, node: sp.And | sp.Or, point: Point) -> Any:
        """One part can decide, even if a subject lacks another."""
        decisive = float(isinstance(node, sp.Or))
        result: Any = 1 - decisive
        for part in (self.value(argument, point) for argument in node.args):
            settled = (result == decisive) | (part == decisive)
            result = np.where(settled, decisive, result + 0 * part)
        return result

    def cases(self, node: sp.Piecewise, point: Point) -> Any:
        result: Any = np.nan
        for value, test in reversed(node.args):
            holds = self.value(test, point)
            if np.any(holds != 0):
                result = np.where(holds == 0, result, self.value(value, point) + 0 * holds)
        return result

    def moment(self, node: nodes.Question, point: Point) -> Any:
        if not isinstance(node, nodes.MOMENTS):
            raise NoMethod(f"{to_text(node)} is not a statistic of the paths")
        *parts, given = (self._of_everyone(part, point) for part in node.args)
        if self.experiment:  # a subject who lacks a trial is left out of what needs it
            given = np.where(np.isnan(sum(parts) + given), 0, given)
        means = [self._mean(part, given) for part in parts]
        if isinstance(node, nodes.Expectation | nodes.Probability):
            return means[0]
        a, b = (parts[k] - means[k][0] for k in (0, -1))
        return self._mean(a * b, given) - (means[0] - means[0][0]) * (means[-1] - means[-1][0])

    def _of_everyone(self, node: sp.Basic, point: Point) -> Any:
        if not self.experiment or len(self.experiment.blocks) == 1:
            return self.value(node, point)
        found = np.empty((self.groups * node.has(nodes.Question) + 1, len(self.experiment.ends)))
        for chosen, paths in self.experiment.blocks:
            found[:, chosen] = replace(self, paths=paths).value(node, point)
        return found

    def _mean(self, body: Any, given: Any) -> np.ndarray:
        size = len((self.experiment or self.paths).ends)

        def totals(values: Any) -> np.ndarray:
            rows = np.atleast_2d(values + np.zeros(size))
            sums = np.add.reduceat(rows, np.arange(self.groups) * size // self.groups, axis=1)
            left_out = sums[0] if len(sums) == 1 else np.diagonal(sums[1:])
            return (sums.sum(axis=1) - np.append(0, left_out))[:, None]

        return totals(np.where(given == 0, 0, body * given)) / totals(given)

    def at(self, node: nodes.At, point: Point) -> Any:
        if node.index is sp.oo:
            # A path that has converged to within rounding has reached its limit.
            return np.round(
                self.paths.at(node.name, self._moment_of(node.index, point)), LIMIT_DIGITS
            )
        when = self.value(node.index, point)
        value = self.paths.at(node.name, when)
        if not self.scanning:
            self._note(when)
        elif self.experiment:
            return np.where(when > self.paths.ends, 0, value)
        elif np.any(when > self.paths.ends):
            raise _Beyond
        return value

    def _note(self, when: Any) -> None:
        self.reach = float(np.max(when, initial=self.reach, where=np.isfinite(when)))

    def _moment_of(self, when: sp.Expr, point: Point) -> Any:
        """A trial or a time, with the end of the paths for `oo`."""
        value = self.value(when, point)
        self._note(value)
        self.endless |= bool(np.any(value == np.inf))
        return np.where(value == np.inf, self.paths.ends, value)

    def _scan(
        self, body: sp.Basic, index: sp.Symbol, moments: Any, point: Point, endless: bool
    ) -> Iterator[tuple[Any, Any]]:
        """The body at each moment in turn, for as long as the paths can tell it."""
        for moment in moments:
            outer, self.scanning = self.scanning, self.scanning or endless
            try:
                value = self.value(body, {**point, index: moment})
            except _Beyond:
                if not endless:
                    raise
                return
            finally:
                self.scanning = outer
            yield moment, value

    def fold(self, node: sp.Sum | sp.Product, point: Point) -> Any:
        body, index, *limits = unfold(node)
        low, high = (self.value(limit, point) for limit in limits)
        endless = bool(np.any(high == np.inf))
        self.endless |= endless
        if endless:
            ends = (
                self.paths.ends
                if is_per_subject(node)
                else (self.experiment or self.paths).ends.max()
            )
            high = np.where(high == np.inf, ends, high)
        join = np.add if isinstance(node, sp.Sum) else np.multiply
        result = np.where(np.isnan(low) | np.isnan(high), np.nan, join.identity)
        if np.any(low == -np.inf):
            raise NoMethod(f"{to_text(node)} has no first term")
        last = np.max(high, initial=-np.inf, where=~np.isnan(high))
        first = np.min(low, initial=np.inf, where=~np.isnan(low))
        moments = np.arange(first, last + 1) if first <= last else ()
        for k, term in self._scan(body, index, moments, point, endless):
            result = join(result, np.where((low <= k) & (k <= high), term, join.identity))
        return result

    def passage(self, node: nodes.Passage, point: Point) -> Any:
        test, index = node.args
        paths, is_first = self.paths, isinstance(node, nodes.First)
        never = paths.ends + 1.0 if self.experiment else np.inf
        found = np.zeros(len(paths.ends)) + (np.inf if is_first else 0)
        if isinstance(paths, ClockPaths):
            begins, marks = np.minimum(paths.spells[0], paths.ends), paths.spells[not is_first]
        else:
            begins = marks = np.arange(1.0, paths.ends.max() + 1)
        for mark, (when, holds) in zip(marks, self._scan(test, index, begins, point, True)):
            met = (holds == 1) & (when <= paths.ends)
            found = np.where(met & (found == np.inf) if is_first else met, mark, found)
            if is_first and np.isfinite(found).all():
                return found
        self.endless = True
        return np.where(found == np.inf, never, found)

    def integral(self, node: sp.Integral, point: Point) -> Any:
        body, index, *limits = unfold(node)
        paths = self._clocked(node)
        total: Any = 0.0
        low, high = (self._moment_of(limit, point) for limit in limits)
        steady = not rewrite(
            body, nodes.At, lambda at: sp.Dummy() if at.index == index else at
        ).has(index)
        rule = list(zip(*np.polynomial.legendre.leggauss(1 if steady else _NODES)))
        for begin, end in zip(*paths.spells):
            begin, end = np.clip(begin, low, high), np.clip(end, low, high)
            for place, weight in rule:
                height = self.value(body, {**point, index: begin + (end - begin) * (1 + place) / 2})
                total += np.where(end > begin, height * (end - begin) * weight / 2, 0)
        return total

    def events(self, node: nodes.Changes | nodes.Count, point: Point) -> Any:
        paths = self._clocked(node)
        low, high = (self._moment_of(limit, point) for limit in node.args[1:])
        if isinstance(node, nodes.Count):
            running = node.name in paths.names
            counted = paths.clocks == (paths.names.index(node.name) if running else -2)
        else:
            levels = self._of_states(node.args[0], paths.values, point) + 0 * paths.spells[1]
            counted = levels[1:] != levels[:-1]
        return (counted & (low < paths.times) & (paths.times <= high)).sum(axis=0, dtype=float)

    def before(self, node: nodes.Before, point: Point) -> Any:
        if not self.paths.before:
            raise InputError("before(...) needs a scenario")
        return self._of_states(node.args[0], self.paths.before, point)

    def _of_states(self, quantity: sp.Expr, states: Mapping[str, Any], point: Point) -> Any:
        return self.value(quantity, {**point, **{sp.Symbol(k): v for k, v in states.items()}})

    def _clocked(self, node: sp.Expr) -> ClockPaths:
        if not isinstance(self.paths, ClockPaths):
            raise NoMethod(f"{to_text(node)} can be simulated only for a model with clocks")
        return self.paths


_RULES: list[tuple[Any, Callable[[_Evaluator, Any, Point], Any]]] = [
    (nodes.At, _Evaluator.at),
    (sp.Piecewise, _Evaluator.cases),
    (sp.And | sp.Or, _Evaluator.junction),
    (nodes.Question, _Evaluator.moment),
    (sp.Sum | sp.Product, _Evaluator.fold),
    (sp.Integral, _Evaluator.integral),
    (nodes.Passage, _Evaluator.passage),
    (nodes.Changes | nodes.Count, _Evaluator.events),
    (nodes.Before, _Evaluator.before),
]


@lru_cache(256)
def _arithmetic(node: sp.Basic) -> tuple[list[sp.Basic], Callable[..., tuple]]:
    """The parts that the evaluator finds itself, and generated code for the rest."""
    for part in outermost(node, (sp.Derivative, nodes.LimitOf)):
        raise NoMethod(f"{to_text(part)} is not a statistic of the paths")
    leaves = list(outermost(node, (*_OWN, sp.Symbol)))
    slots = [sp.Symbol(f"_part{k}") for k in range(len(leaves))]
    plain = substitute(node, dict(zip(leaves, slots)))
    return leaves, elementwise("_arithmetic", slots, [plain]).function()
