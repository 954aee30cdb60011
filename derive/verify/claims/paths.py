"""Trying a claim about states and draws on paths that the model takes with positive probability."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import count, islice
from random import Random
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Point, Value, evaluate, whole
from derive.algebra.field import to_rational
from derive.algebra.nodes import At
from derive.algebra.sample import completed, points
from derive.algebra.space import Space
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.verify.claims.reading import Link
from derive.verify.claims.setting import Setting
from derive.verify.proof import Finding, Outcome, Witness, compare

Tried = tuple[bool | None, Witness]

_FEWEST = 8  # paths that must agree before a link is supported
_ROUND = [fmpq(1, 2), fmpq(1, 4), fmpq(2), fmpq(3, 4), fmpq(3)]
_BITS = 1000
_LONGEST = 2000  # trials of a path
_EXACT_BITS = 20_000  # a nonlinear update doubles a fraction's length on each trial
# How far unbounded ranges are followed, the chance of a boundary, and how many paths are tried.
_ROUNDS = ((1, 0.0, 8), (2, 0.0, 12), (3, 0.4, 24), (8, 0.1, 8))
_FAR = (25, 64)
_EXTREMES = {-1: 0, -2: -1}  # the seeds of paths that always take the first outcome, or the last
_FAILS = "it fails on a possible path"


class Path:
    """One run of a model, drawn as far as it is looked at. Hints are followed where possible."""

    def __init__(
        self, model: Model, parameters: Point, seed: int, hints: Mapping[str, fmpq]
    ) -> None:
        random = Random(seed)
        self.model, self.parameters, self.random, self.hints = model, parameters, random, hints
        self.lean = random.choice([None, None, 0, -1])  # long runs of one outcome are tried too
        if seed in _EXTREMES:
            self.lean = _EXTREMES[seed]
        self.firmness = 1.0 if seed in _EXTREMES else 0.9
        self.trials: list[dict[Any, Value]] = [self._drawn(model.start, dict(parameters), 1)]
        self.shown = [s for s, start in model.start.items() if isinstance(start, Distribution)]

    def value(self, name: sp.Symbol, index: Value) -> Value:
        trial = whole(index)
        if not 1 <= trial <= _LONGEST:
            raise NoValue("there is no such trial")
        try:
            with ctx.workprec(_BITS):
                while len(self.trials) < trial + (name not in self.model.start):
                    self._advance()
        except NoValue as error:  # of whatever kind, it is no fault of the claim
            raise NoValue(str(error)) from None
        return self.trials[trial - 1][name]

    def _advance(self) -> None:
        now = self.trials[-1]
        now[self.model.time] = fmpq(len(self.trials))
        self._drawn(self.model.trial.draws, now, len(self.trials))
        after = {s: _short(evaluate(new, now)) for s, new in self.model.trial.update.items()}
        self.trials.append({**self.parameters, **after})

    def draws(self) -> dict[str, str]:
        first = {f"{name}[1]": str(self.trials[0][name]) for name in self.shown}
        return first | {
            f"{name}[{trial}]": str(values[name])
            for trial, values in enumerate(self.trials[:-1], 1)
            for name in self.model.trial.draws
        }

    def _drawn(
        self, laws: Mapping[sp.Symbol, sp.Expr], now: dict[Any, Value], trial: int
    ) -> dict[Any, Value]:
        for name, law in laws.items():
            drawn, hint = isinstance(law, Distribution), self.hints.get(f"{name}[{trial}]")
            now[name] = self._draw(law, now, hint) if drawn else evaluate(law, now)
        return now

    def _draw(self, law: Distribution, now: Point, hint: fmpq | None) -> fmpq:
        if law.outcomes is not None:
            chances = [(value, evaluate(chance, now)) for value, chance in law.outcomes]
            possible = [fmpq(int(value)) for value, chance in chances if chance > 0]
            if not possible or any(chance < 0 for _, chance in chances):
                raise NoValue("the model is not valid here")
            if hint is not None and hint in possible:
                return hint
            leans = self.lean is not None and self.random.random() < self.firmness
            return possible[self.lean or 0] if leans else self.random.choice(possible)
        # Away from its degenerate cases, a law can give any value inside its range.
        for test in law.requirements:
            if not evaluate(sp.And(test, sp.Ne(*test.args, evaluate=False)), now):
                raise NoValue("the law is degenerate here")
        low, high = (_exact(end, now) for end in (law.range.low, law.range.high))
        draw, known = sp.Symbol("draw"), replace(law.range, low=low, high=high)
        return next(points(Space({draw: known}), [draw], self.random.getrandbits(32)))[draw]


def _exact(end: sp.Expr, now: Mapping[Any, Value]) -> sp.Expr:
    if end.is_infinite:
        return end
    if not isinstance(value := evaluate(end, now), fmpq):
        raise NoValue("a law's range has an irrational end")
    return to_rational(value)


def _short(value: Value) -> Value:
    return arb(value) if isinstance(value, fmpq) and value.height_bits() > _EXACT_BITS else value


def tried(link: Link, setting: Setting, briefly: bool, simplify: bool = True) -> Finding:
    """Refuted with the first path on which the link fails; otherwise supported, at best."""
    if not (model := _runnable(link, setting)):
        return Finding(Outcome.UNDECIDED, "paths are tried only over finitely many plain trials")
    agreeing: list[Witness] = []
    for seed, point in _points(link, model, setting.space, briefly):
        run = partial(_run, link, model, setting.space, seed, {})
        holds, witness = run(point)
        if holds is False:
            witness = _simplest(run, point, witness, setting.space) if simplify else witness
            return Finding(Outcome.REFUTED, _FAILS, witness)
        agreeing += [witness] if holds else []
    if len(agreeing) < _FEWEST:
        return Finding(Outcome.UNDECIDED, "too few paths were found on which it has a value")
    if link.tolerance is None:
        return Finding(Outcome.SUPPORTED, f"no proof was found; it holds on {len(agreeing)} paths")
    worst, reason = max(agreeing, key=_error), f"within the tolerance on {len(agreeing)} paths"
    return Finding(Outcome.APPROXIMATE, reason, worst, _error(worst))


def confirmed(link: Link, setting: Setting, suspect: Witness) -> Finding | None:
    """A failure on a possible path, near one that was found without regard to what is possible."""
    if not (model := _runnable(link, setting)):
        return None
    hints = {k: fmpq(text) for k, text in suspect.point.items() if re.fullmatch(r"[-\d/]+", text)}
    starts = points(setting.space, _symbols(link, model))
    for seed, start in enumerate(islice(starts, 3 * _FEWEST)):
        values = {s: hints.get(s.name, value) for s, value in _parameters(start).items()}
        if point := completed(values, setting.space, (seed, 0.0)):
            holds, witness = _run(link, model, setting.space, seed, hints, point)
            if holds is False:
                return Finding(Outcome.REFUTED, _FAILS, witness)
    return None


def _runnable(link: Link, setting: Setting) -> Model | None:
    model, folds = setting.model, sp.Tuple(link.left, link.right).atoms(sp.Sum, sp.Product)
    endless = any(fold.has(At) and fold.limits[-1][2] is sp.oo for fold in folds)
    return None if model is None or model.continuous or model.opening or endless else model


def _symbols(link: Link, model: Model) -> set[sp.Symbol]:
    return sp.Tuple(link.left, link.right, *link.when).free_symbols | set(model.parameters)


def _parameters(point: Point) -> dict[sp.Symbol, fmpq]:
    return {key: value for key, value in point.items() if isinstance(key, sp.Symbol)}


def _points(link: Link, model: Model, space: Space, briefly: bool) -> Iterator[tuple[int, Point]]:
    """Seeds and points. Short paths come first, so that a witness is small; then long ones."""
    symbols, repeats = _symbols(link, model), 1 + 2 * len(link.when)
    seeds = count()
    for turn, (spread, boundary, share) in enumerate(_ROUNDS[:2] if briefly else _ROUNDS):
        for point in islice(points(space, symbols, turn, spread, boundary), share * repeats):
            yield next(seeds), point
    # A claim that changes at some trial is likely to name it, or a number that doubling reaches.
    sizes = (abs(int(k)) for k in sp.Tuple(link.left, link.right).atoms(sp.Integer))
    trials = (size if size < _LONGEST - 2 else size.bit_length() for size in sizes)
    named = sorted(k + 1 for k in trials if 8 < k < _LONGEST)
    for far in [] if briefly else [*named[-3:], *_FAR]:
        starts = map(_parameters, islice(points(space, symbols, far), 2 * repeats))
        for place, start in enumerate(starts):
            for symbol in filter(space.is_integer, start):
                if moved := completed({**start, symbol: fmpq(far)}, space, (far, 0.0)):
                    extremes = _EXTREMES if place == 0 and far in named else ()
                    yield from ((seed, moved) for seed in (next(seeds), *extremes))


def _run(
    link: Link, model: Model, space: Space, seed: int, hints: Mapping[str, fmpq], point: Point
) -> Tried:
    try:
        with ctx.workprec(_BITS):
            path = Path(model, point, seed, hints)
            run = {**point, **{v.name: partial(path.value, v) for v in model.variables}}
            if all(evaluate(test, run) for test in link.when):
                holds, seen = compare(
                    link.left, link.operator, link.right, run, space, link.tolerance
                )
                return holds, replace(seen, point=seen.point | path.draws())
    except NoValue:
        pass
    return None, Witness({}, "", "")


def _simplest(
    run: Callable[[Point], Tried], point: Point, witness: Witness, space: Space
) -> Witness:
    """The same failure, with round values for as many parameters as will take them."""
    values = _parameters(point)
    for symbol in (symbol for symbol in list(values) if not space.is_integer(symbol)):
        for value in _ROUND:
            moved = completed({**values, symbol: value}, space, (0, 0.0))
            holds, simpler = run(moved) if moved else (None, witness)
            if holds is False:
                values[symbol], witness = value, simpler
                break
    return witness


def _error(witness: Witness) -> float:
    """Zero where the difference is a ball around zero, or is not finite."""
    known = witness.difference and "+/-" not in witness.difference
    return abs(float(Fraction(witness.difference))) if known else 0.0
