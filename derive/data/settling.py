"""Whether simulated paths were long enough to stand for endless ones.

That a longer run changes the estimate by less than its noise is not enough. A slow drift hides in
the noise, and the mean of a martingale stays put while its paths go elsewhere. So other signs are
read too, and a change that can be seen at all must be shrinking fast enough to add up to little.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from derive.algebra import nodes
from derive.algebra.graphs import closure
from derive.algebra.tree import FOLDS, indicator, substitute, unfold
from derive.data.paths import Paths
from derive.data.statistics import Statistic, is_per_subject
from derive.errors import NotApplicable
from derive.model import operator
from derive.model.model import Model, as_bare, at_trial
from derive.model.reach import finite_values

_SEEN = 3.5  # standard errors at which a change is no longer noise
_SHRINKING = 0.85  # the most that is left of a change after each doubling, if it is to end
_NOW = sp.Symbol("_now")


@dataclass(frozen=True)
class Sign:
    """A mean that is steady once the question has settled."""

    question: sp.Expr
    of: sp.Expr | None = None  # if it is the expected change in one step of this other mean
    bounded: bool = False  # that other mean is of a probability
    spread: bool = False  # it need only be on its way to a limit
    distance: bool = False  # it may also grow

    @property
    def parts(self) -> sp.Tuple:
        return sp.Tuple(self.question, *([] if self.of is None else [self.of]))


@lru_cache(16)
def signs(model: Model, question: sp.Expr) -> tuple[Sign, ...]:
    moments = sorted(question.atoms(*nodes.MOMENTS), key=str)
    known = {*model.space.ranges} & question.free_symbols | {*model.parameters}
    moments = [moment for moment in moments if moment.free_symbols <= known]
    found = []
    for moment in (moment for moment in moments if not isinstance(moment, nodes.Probability)):
        *bodies, given = moment.args
        for body in (body for body in bodies if body.has(sp.oo) and is_per_subject(body)):
            # Rare large values can hold a mean in place, but not the mean of a logarithm.
            up, down = (sp.log(1 + sp.Max(side, 0, evaluate=False)) for side in (body, -body))
            found.append(Sign(nodes.Expectation(up - down, given)))
            found.append(Sign(nodes.Variance(body, given), spread=True))
    # A limit cannot be seen to equal a value while the paths are still closing in on it.
    found += [
        Sign(_mean(sp.log(sp.Abs(test.lhs - test.rhs) + sp.Rational(1, 10**10))))
        for test in sorted(question.atoms(sp.Eq, sp.Ne), key=str)
        if any(node.index is sp.oo for node in test.atoms(nodes.At)) and test.free_symbols <= known
    ]
    opening = model.opening
    if not (opening and opening.settling):
        found += [*_distances(model, question, _NOW), *_drifts(model, question, _NOW)]
    elif not opening.event and opening.given == sp.true:  # it begins in the asymptote itself
        before = replace(model, events=opening.settling, opening=None)
        found += [
            *_distances(before, question, model.origin),
            *_drifts(before, question, model.origin),
        ]
    return tuple(dict.fromkeys(s for s in found if s.parts.free_symbols <= {*known, _NOW}))


def _causes(model: Model, question: sp.Expr) -> dict[sp.Symbol, list[sp.Basic]]:
    """The variables that bear on the question, with their laws or updates."""
    parts: dict[sp.Symbol, list[sp.Basic]] = {}
    for event in model.events:
        for symbol, part in [*event.draws.items(), *event.update.items()]:
            parts.setdefault(symbol, []).extend([part, event.rate])
    asked = [at.variable for at in question.atoms(nodes.At)]
    reached = closure(asked, lambda s: sp.Tuple(*parts.get(s, ())).free_symbols)
    return {symbol: own for symbol, own in parts.items() if symbol in reached}


def _at(model: Model, value: sp.Expr, when: sp.Expr) -> sp.Expr:
    """The mean of a function of the state and the time. An asymptote's own time is unknown."""
    now = _NOW if when == _NOW else sp.Dummy()
    return _mean(at_trial(substitute(value, {model.time: now}), model.variables, when))


def _endless(model: Model, parts: Iterable[sp.Basic]) -> Iterator[sp.Basic]:
    """Those of the parts that are of one moment, late or any, with that moment taken off."""
    for part in parts:
        readings = model.readings(part)
        (index, *others) = {at.index for at in readings} or [sp.S.One]
        if not others and (index is sp.oo or (index.is_Symbol and index not in model.space.ranges)):
            bare = substitute(
                as_bare(part, readings), {index: model.time} if index.is_Symbol else {}
            )
            if not bare.has(*FOLDS, nodes.Node, sp.oo):
                yield bare


def _distances(model: Model, question: sp.Expr, when: sp.Expr) -> Iterator[Sign]:
    """Nothing may happen for long while the paths, or the time, only near a threshold."""
    inside = sp.Tuple(*(part for own in _causes(model, question).values() for part in own))
    steady = {*finite_values(model), *(draw for event in model.events for draw in event.draws)}
    for test in sorted({*inside.atoms(sp.Rel), *_endless(model, question.atoms(sp.Rel))}, key=str):
        moving = test.free_symbols & {*model.variables, model.time} - steady
        if moving and not (
            model.continuous and test.free_symbols & model.variables - {*model.states}
        ):
            gap = sp.log(1 + sp.Abs(test.lhs - test.rhs, evaluate=False))
            yield Sign(_at(model, gap, when), spread=True, distance=True)
            for sign in _drift(model, gap, when):
                yield replace(sign, spread=True, distance=True)


def _drifts(model: Model, question: sp.Expr, when: sp.Expr) -> Iterator[Sign]:
    """The one-step operator gives a drift exactly, where the paths would show only noise."""
    laws, causes = (
        {d: law for e in model.events for d, law in e.draws.items()},
        _causes(model, question),
    )
    chances = [
        p
        for draw, law in laws.items()
        if draw in causes and law.name in ("Bernoulli", "Categorical") and not model.continuous
        for p in law.parameters
    ]
    chances += [state for state in finite_values(model) if state in causes]
    bodies = [moment.args[0] for moment in sorted(question.atoms(*nodes.MOMENTS), key=str)]
    bodies = [body if isinstance(body, sp.Expr) else indicator(body) for body in bodies]
    for value in dict.fromkeys([*chances, *_endless(model, bodies)]):
        yield from (replace(sign, bounded=value in chances) for sign in _drift(model, value, when))
    for total in sorted(question.atoms(sp.Sum), key=str) if not model.continuous else ():
        term, _, _, last = unfold(total)
        for value in _endless(model, [term] if last is sp.oo and when == _NOW else []):
            with suppress(NotApplicable):
                change = operator.average_draws(value, operator.branches(model.trial))
                yield Sign(_at(model, change, when), _mean(total))


def _drift(model: Model, value: sp.Expr, when: sp.Expr) -> Iterator[Sign]:
    with suppress(NotApplicable):
        if model.continuous:
            now, change = value, operator.apply(model, value)
        else:
            now = operator.average_draws(value, operator.branches(model.trial))
            change = operator.apply(model, substitute(now, {model.time: model.time + 1})) - now
        if change != 0:
            yield Sign(_at(model, change, when), _at(model, now, when))


def has_settled(
    model: Model,
    question: sp.Expr,
    measure: Callable[[sp.Expr, Paths], Statistic],
    runs: Sequence[Paths],
    spans: Sequence[float],
) -> bool:
    """Each run is about half as long as the one before it."""

    def measured(asked: sp.Expr, run: Paths) -> Statistic:
        return measure(substitute(asked, {_NOW: sp.Rational(float(run.ends[0]))}), run)

    def is_steady(sign: Sign) -> bool:
        if sign.of is not None:
            last, least = measured(sign.of, runs[0]), 0.25 * sign.bounded / len(runs[0].ends) ** 0.5
            # So much would a doubling add at that rate.
            late, early = (
                _scaled(measured(sign.question, run), span * np.log(2))
                for run, span in zip(runs[:2], spans)
            )
            noise = 1e-14 * spans[0] * abs(last.value) + 1e-12
        else:
            last, *sooner = (measured(sign.question, run) for run in runs)
            late, early = _less(last, sooner[0]), _less(sooner[0], sooner[1])
            least, noise = 0, 1e-9 * abs(last.value) + 1e-12
            if not (sign.spread or _agrees(last, sooner, noise)):
                return False
        room = np.inf if sign.spread else max(last.standard_error / 2, least)
        return (sign.distance and late.value > 0) or _fades(late, early, room, noise)

    return all(map(is_steady, [Sign(question), *signs(model, question)]))


def _agrees(last: Statistic, sooner: Sequence[Statistic], noise: float) -> bool:
    changes, error = [_less(last, each) for each in sooner], last.standard_error
    moved = np.abs(changes[0].deviations)
    if len(moved) > 100 and moved.max() > max(error / 2, noise):
        return False  # the estimate rests on a few paths, which still move
    return all(abs(c.value) <= max(error / 4, 3 * c.standard_error, noise) for c in changes)


def _fades(late: Statistic, early: Statistic, room: float, noise: float) -> bool:
    """Whether what is still to come, after these changes over two doublings, fits in the room."""
    if not abs(late.value) > _SEEN * late.standard_error + noise:
        return True
    ratio = abs(late.value) / max(abs(early.value) - early.standard_error, 1e-300)
    return ratio < _SHRINKING and abs(late.value) * ratio / (1 - ratio) <= room + noise


def _less(a: Statistic, b: Statistic) -> Statistic:
    with np.errstate(all="ignore"):
        return replace(a, replicates=a.replicates - b.replicates)


def _scaled(a: Statistic, factor: float) -> Statistic:
    return replace(a, replicates=a.replicates * factor)


def _mean(body: sp.Expr) -> sp.Expr:
    return nodes.Expectation(body, sp.true)
