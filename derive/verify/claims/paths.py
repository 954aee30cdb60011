"""Trying a claim about states and draws on paths that the model takes with positive probability."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from random import Random
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Value, evaluate, whole
from derive.algebra.field import to_rational
from derive.algebra.sample import points
from derive.algebra.space import Space
from derive.language.printer import to_text
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.verify.claims.reading import Link
from derive.verify.claims.setting import Setting
from derive.verify.proof import Finding, Outcome, Witness

_BITS = 1000
_LONGEST = 2000  # trials of a path
_EXACT_BITS = 20_000  # a nonlinear update doubles a fraction's length on each trial
# How far unbounded ranges are followed, the chance of a boundary, and how many paths are tried.
# Short paths come first, so that a witness is small.
_ROUNDS = ((1, 0.0, 8), (2, 0.0, 12), (3, 0.4, 24), (8, 0.1, 8), (20, 0.0, 8))


class Path:
    """One run of a model, drawn as far as it is looked at."""

    def __init__(self, model: Model, parameters: Mapping[Any, Any], random: Random) -> None:
        self.model, self.parameters, self.random = model, parameters, random
        self.lean = random.choice([None, None, 0, -1])  # long runs of one outcome are tried too
        self.trials: list[dict[Any, Value]] = [self._drawn(model.start, dict(parameters))]
        self.shown = [s for s, start in model.start.items() if isinstance(start, Distribution)]

    def value(self, name: sp.Symbol, index: Value) -> Value:
        trial = whole(index)
        if not 1 <= trial <= _LONGEST:
            raise NoValue("there is no such trial")
        while len(self.trials) < trial + (name not in self.model.start):
            now = self.trials[-1]
            now[self.model.time] = fmpq(len(self.trials))
            self._drawn(self.model.trial.draws, now)
            after = {s: _short(evaluate(new, now)) for s, new in self.model.trial.update.items()}
            self.trials.append({**self.parameters, **after})
        return self.trials[trial - 1][name]

    def draws(self) -> dict[str, str]:
        first = {f"{name}[1]": str(self.trials[0][name]) for name in self.shown}
        return first | {
            f"{name}[{trial}]": str(values[name])
            for trial, values in enumerate(self.trials[:-1], 1)
            for name in self.model.trial.draws
        }

    def _drawn(self, laws: Mapping[sp.Symbol, sp.Expr], now: dict[Any, Value]) -> dict[Any, Value]:
        for name, law in laws.items():
            now[name] = (
                self._draw(law, now) if isinstance(law, Distribution) else evaluate(law, now)
            )
        return now

    def _draw(self, law: Distribution, now: Mapping[Any, Value]) -> fmpq:
        if law.outcomes is not None:
            chances = [(value, evaluate(chance, now)) for value, chance in law.outcomes]
            possible = [fmpq(int(value)) for value, chance in chances if chance > 0]
            if not possible or any(chance < 0 for _, chance in chances):
                raise NoValue("the model is not valid here")
            leans = self.lean is not None and self.random.random() < 0.9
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


def tried(link: Link, setting: Setting, briefly: bool = False) -> Finding:
    """Refuted with the first path on which the link fails; otherwise supported, at best."""
    model = setting.model
    endless = any(f.limits[-1][2].is_infinite for f in (link.left - link.right).atoms(sp.Sum))
    if model is None or model.continuous or model.opening or endless:
        return Finding(Outcome.UNDECIDED, "paths are tried only over finitely many plain trials")
    worst: tuple[float, Witness] | None = None
    agreed = 0
    with ctx.workprec(_BITS):
        for left, right, witness in _samples(link, setting, model, briefly):
            holds = _holds(left, link, right)
            if holds is False:
                return Finding(Outcome.REFUTED, "it fails on a possible path", witness())
            agreed += bool(holds)
            if link.tolerance is not None and (not worst or abs(float(left - right)) > worst[0]):
                worst = abs(float(left - right)), witness()
    if agreed < 8:
        return Finding(Outcome.UNDECIDED, "too few paths were found on which it has a value")
    if worst:
        reason = f"within the tolerance on {agreed} paths"
        return Finding(Outcome.APPROXIMATE, reason, worst[1], worst[0])
    return Finding(Outcome.SUPPORTED, f"it holds on {agreed} paths, but no proof was found")


def _samples(link: Link, setting: Setting, model: Model, briefly: bool) -> Iterator[Any]:
    claim = sp.Tuple(link.left, link.right, *link.when)
    symbols = claim.free_symbols | set(model.parameters)
    # A claim that changes at some trial names that trial.
    named = [(n, 0.0, 12) for n in sorted(map(int, claim.atoms(sp.Integer))) if 8 < n <= 500][-2:]
    for seed, (spread, boundary, count) in enumerate(
        _ROUNDS[:2] if briefly else [*_ROUNDS, *named]
    ):
        random = Random(seed)
        found = points(setting.space, symbols, seed, spread, boundary)
        for point in islice(found, count * (1 + 2 * len(link.when))):
            noted: dict[str, str] = {}
            point = point | {f: _noting(f, point[f], noted) for f in setting.space.families}
            try:
                path = Path(model, point, random)
                run = {**point, **{v.name: partial(path.value, v) for v in model.variables}}
                if all(evaluate(test, run) for test in link.when):
                    left, right = evaluate(link.left, run), evaluate(link.right, run)
                    if not (arb(left).is_nan() or arb(right).is_nan()):
                        yield left, right, partial(_witness, point, noted, path, left, right)
            except NoValue:
                continue


def _holds(left: Value, link: Link, right: Value) -> bool | None:
    """None where the precision cannot tell. Narrow balls that overlap count as equal."""
    gap = fmpq(0) if left == right else left - right
    if link.tolerance is not None:
        gap = abs(gap) - evaluate(link.tolerance, {})
    operator = "<=" if link.operator == "~=" else link.operator
    if gap < 0:
        return operator in ("<", "<=", "!=")
    if gap > 0:
        return operator in (">", ">=", "!=")
    if gap == 0:
        return operator in ("==", "<=", ">=")
    return (operator in ("==", "<=", ">=") and arb(gap).rad() < 1e-100) or None


def _witness(
    point: Mapping[Any, Any], noted: dict[str, str], path: Path, left: Value, right: Value
) -> Witness:
    shown = {to_text(key): str(value) for key, value in point.items() if isinstance(key, sp.Symbol)}
    digits = next((d for d in range(15, 300, 15) if _text(left, d) != _text(right, d)), 15)
    gap = arb(left - right).str(3, radius=False)
    return Witness(shown | noted | path.draws(), _text(left, digits), _text(right, digits), gap)


def _noting(name: str, family: Callable[..., Value], noted: dict[str, str]) -> Callable[..., Value]:
    """A sequence or a function that notes the values read from it, for the witness."""

    def value(*arguments: Value) -> Value:
        found = family(*arguments)
        noted[f"{name}({', '.join(_text(a, 15) for a in arguments)})"] = _text(found, 15)
        return found

    return value


def _text(value: Value, digits: int) -> str:
    short = isinstance(value, fmpq) and value.height_bits() < 64
    return str(value) if short else arb(value).str(digits, radius=False)
