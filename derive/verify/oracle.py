"""The truth at one point, by following every path exactly. It shares no code with the solvers.

A draw whose values cannot be listed stays an unknown, and is averaged out by its moments.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from derive.algebra import nodes
from derive.algebra.evaluate import Point, Value, evaluate, whole
from derive.algebra.tree import FOLDS, indicator, outermost
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Model

_UNKNOWNS = fmpq_mpoly_ctx.get(("u", 12), "lex")

Mean = Callable[[Model, sp.Expr, Point], Value]


class _Later(Exception):
    """The quantity looks at a trial that the path has not reached."""


@dataclass(frozen=True)
class _Path:
    weight: Value
    trials: tuple[dict[Any, Value], ...]  # the last has its state, but not yet its draws
    unknowns: tuple[tuple[Distribution, Point], ...] = ()


def mean(model: Model, body: sp.Expr, point: Point, most_paths: int = 100_000) -> Value:
    """Raises `NotApplicable` if the quantity needs more paths, or an endless one."""
    if body.has(sp.oo, nodes.Passage) or model.opening or model.continuous:
        raise NotApplicable("the paths do not end")
    waiting = list(_drawn(_Path(fmpq(1), (dict(point),)), model.start))
    total, followed = fmpq(0), 0
    while waiting:
        path, followed = waiting.pop(), followed + 1
        if followed > most_paths:
            raise NotApplicable("there are too many paths")
        try:
            histories = {v.name: _history(path, v) for v in model.variables}
            total += _averaged(path.weight * evaluate(body, {**point, **histories}), path)
        except _Later:
            waiting += _next_trial(model, path, point)
    return total


def value(model: Model, question: sp.Expr, point: Point, mean: Mean = mean) -> Value:
    """Any expression of means, probabilities, variances and covariances."""
    if question.has(nodes.Named, nodes.Request, nodes.LimitOf, sp.Derivative):
        raise NotApplicable("it is not a plain question")
    # An index may have the name of a parameter, whose value at the point is not the index's.
    for fold in question.atoms(*FOLDS):
        if any(node.has(*fold.variables) for node in outermost(fold, nodes.Question)):
            raise NotApplicable("a mean depends on the index of a sum")

    def answer(node: nodes.Question) -> Value:
        *parts, given = node.args
        if not node.free_symbols <= point.keys() | model.variables or any(
            part.has(nodes.Question) for part in node.args
        ):
            raise NotApplicable("it is not a plain question")
        chance = fmpq(1) if given is sp.true else mean(model, indicator(given), point)

        def average(body: sp.Expr) -> Value:
            return mean(model, body * indicator(given), point) / chance

        if isinstance(node, nodes.Probability):
            return average(indicator(parts[0]))
        if isinstance(node, nodes.Expectation):
            return average(parts[0])
        return average(parts[0] * parts[-1]) - average(parts[0]) * average(parts[-1])

    names = {node: sp.Dummy() for node in outermost(question, nodes.Question)}
    answers = {name: answer(node) for node, name in names.items()}
    return evaluate(question.xreplace(names), {**point, **answers})


def _history(path: _Path, variable: sp.Symbol) -> Callable[[Value], Value]:
    def on(trial: Value) -> Value:
        if whole(trial) < 1:
            raise NotApplicable("a trial comes before the first")
        if whole(trial) > len(path.trials) or variable not in path.trials[whole(trial) - 1]:
            raise _Later
        return path.trials[whole(trial) - 1][variable]

    return on


def _next_trial(model: Model, path: _Path, point: Point) -> Iterator[_Path]:
    *earlier, now = path.trials
    numbered = replace(path, trials=(*earlier, {**now, model.time: fmpq(len(path.trials))}))
    for longer in _drawn(numbered, model.trial.draws):
        state = {s: evaluate(update, longer.trials[-1]) for s, update in model.trial.update.items()}
        yield replace(longer, trials=(*longer.trials, {**point, **state}))


def _drawn(path: _Path, laws: Any) -> list[_Path]:
    paths = [path]
    for symbol, law in laws.items():
        paths = [longer for path in paths for longer in _outcomes(path, symbol, law)]
    return paths


def _outcomes(path: _Path, symbol: sp.Symbol, law: sp.Expr) -> Iterator[_Path]:
    *earlier, now = path.trials

    def after(weight: Value, outcome: Value, *unknown: tuple[Distribution, Point]) -> _Path:
        trials = (*earlier, {**now, symbol: outcome})
        return _Path(path.weight * weight, trials, (*path.unknowns, *unknown))

    if not isinstance(law, Distribution):
        yield after(1, evaluate(law, now))
    elif (outcomes := law.outcomes) is not None:
        chances = [(evaluate(chance, now), fmpq(int(k))) for k, chance in outcomes]
        yield from (after(chance, k) for chance, k in chances if not chance == 0)  # noqa: SIM201
    elif len(path.unknowns) < _UNKNOWNS.nvars():
        yield after(1, _UNKNOWNS.gen(len(path.unknowns)), (law, now))
    else:
        raise NotApplicable("there are too many continuous draws")


def _averaged(quantity: Value, path: _Path) -> Value:
    if not isinstance(quantity, fmpq_mpoly):
        return quantity
    for i, (law, known) in reversed(list(enumerate(path.unknowns))):
        rest, quantity, order = quantity, _UNKNOWNS.constant(0), 0
        while rest:
            rest, coefficient = divmod(rest, _UNKNOWNS.gen(i))
            quantity, order = quantity + coefficient * evaluate(law.moment(order), known), order + 1
    return quantity.leading_coefficient() if quantity else fmpq(0)
