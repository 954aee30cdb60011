"""A recursion, compiled and bound to data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.data.generation.kernels import Kernel, differentiated, elementwise
from derive.data.generation.rounding import is_blur
from derive.data.generation.runtime import _advance, _chained
from derive.data.likelihood import layers
from derive.data.likelihood.counts import by_counts
from derive.data.likelihood.forward import Recursion
from derive.data.likelihood.layers import BLOCK, Layer
from derive.data.maximum.optimise import INFORMATION, Objective, Score
from derive.data.maximum.search import Task
from derive.data.reading.sequences import Sequences
from derive.model.distribution import Distribution

_PILOT = 256  # sequences on which the peaks are sought, where there are many more


@dataclass(frozen=True, eq=False)
class Likelihood:
    recursion: Recursion
    parameters: Sequence[sp.Symbol]

    def kernels(self) -> tuple[Kernel, Kernel]:
        """The start and the trial, as `runtime._advance` takes them."""
        steps, free = self.recursion, self.parameters
        carried = list(steps.start)
        outputs = [steps.term, *(steps.update[symbol] for symbol in carried)]
        blurs = [k for k, symbol in enumerate(carried) if is_blur(symbol.name)]
        return (
            differentiated("_before_data", free, list(steps.start.values()), free, blurs),
            differentiated(
                "_score_trial",
                [*carried, *steps.columns, *free],
                outputs,
                [*carried, *free],
                [k + 1 for k in blurs],
            ),
        )

    @cached_property
    def _functions(self) -> list[Any]:
        return [kernel.function() for kernel in self.kernels()]

    @property
    def _draws(self) -> list[str]:
        return [symbol.name for symbol in self.recursion.columns[:-1]]

    def pooled(self, data: Sequences, laws: Mapping[sp.Symbol, Distribution]) -> Task:
        requirements, count = self.recursion.requirements, len(data.lengths)
        if counted := by_counts(self.recursion, laws):
            columns = (*counted.start, *counted.columns)
            advance = elementwise("_tally_trial", columns, list(counted.update.values())).function()
            first = [float(value) for value in counted.start.values()]
            cells = layers.tallied(data, self._draws, first, advance)
            direct = Likelihood(Recursion(columns, {}, {}, counted.term), self.parameters)
            return Task(direct._objective(cells), requirements)
        task = Task(self._objective(layers.shared_beginnings(data, self._draws)), requirements)
        if count < 4 * _PILOT:
            return task
        few = data.subset(np.arange(_PILOT) * count // _PILOT)
        return replace(task, pilot=self._objective(layers.shared_beginnings(few, self._draws)))

    def grouped(self, data: Sequences, groups: Sequence[np.ndarray]) -> Task:
        objective = self._objective(layers.side_by_side(data, self._draws, groups))
        return Task(objective, self.recursion.requirements, len(groups))

    def by_trial(self, data: Sequences, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities as points by rows of the data, and their gradients."""
        everyone, (count, size) = [np.arange(len(data.lengths))], points.shape
        stack = layers.side_by_side(data, self._draws, everyone)
        terms = np.empty((count, data.lengths.sum()))
        scores = np.empty((size, *terms.shape))
        with np.errstate(all="ignore"):
            steps = self._walk(stack, points, np.zeros(1, int), size)
            for (rows,), (term, score, _) in zip(layers.rows_by_trial(data, everyone), steps):
                terms[:, rows], scores[..., rows] = term, score
        return terms, scores

    def _objective(self, stack: Sequence[Layer]) -> Objective:
        together = max(1, BLOCK // max(layer.weights.shape[1] for layer in stack))
        padded = not all(layer.weights.all() for layer in stack)

        def objective(points: np.ndarray, groups: np.ndarray, wanted: int) -> Score:
            count, size = points.shape
            total = Score(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
            for part in (slice(k, k + together) for k in range(0, count, together)):
                for term, score, weights in self._walk(
                    stack, points[part], groups[part], size * bool(wanted)
                ):
                    if padded and not weights.all():
                        term, score = np.where(weights, term, 0), np.where(weights, score, 0)
                    total.value[part] += (term * weights).sum(axis=-1)
                    by_point = score.transpose(1, 0, 2)
                    if wanted:
                        total.gradient[part] += (by_point @ weights[..., None])[..., 0]
                    if wanted == INFORMATION:
                        weighted = by_point * weights[:, None]
                        total.information[part] += weighted @ score.transpose(1, 2, 0)
            return total

        return objective

    def _walk(
        self, stack: Sequence[Layer], points: np.ndarray, groups: np.ndarray, size: int
    ) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each layer's log-likelihoods, their gradients, and their weights."""
        begin, trial = self._functions
        parameters, count = list(points.T[:, :, None]), len(points)
        carried, rows = begin(*parameters)
        shape = (size, count, stack[0].weights.shape[1])
        slopes = [_chained(row if size else (), (), shape) for row in rows]
        for layer in stack:
            columns, weights = layer.columns, layer.weights
            if len(weights) > 1:
                columns = tuple(column[groups] if np.ndim(column) else column for column in columns)
                weights = weights[groups]
            if layer.parents is not None:
                carried = [_inherited(value, layer.parents) for value in carried]
                slopes = [slope.take(layer.parents, axis=-1, mode="clip") for slope in slopes]
            shape, inputs = (size, count, weights.shape[1]), [*columns, *parameters]
            term, score, carried, slopes = _advance(
                trial, self.recursion.weights, carried, slopes, inputs, shape
            )
            yield term, score, weights


def _inherited(value: Any, parents: np.ndarray) -> Any:
    varies = np.ndim(value) and value.shape[-1] > 1
    return value.take(parents, axis=-1, mode="clip") if varies else value
