"""Trying a claim about states and draws on paths that the model takes with positive probability."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import count, cycle, groupby, islice, product
from operator import itemgetter
from random import Random
from typing import Any, Literal

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Point, Value, evaluate, exact, whole
from derive.algebra.field import to_rational
from derive.algebra.nodes import At
from derive.algebra.sample import completed, points
from derive.algebra.space import Range, Space
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.verify.claims.reading import Link
from derive.verify.claims.setting import Setting
from derive.verify.proof import Finding, Outcome, Witness, compare

Tried = tuple[bool | None, Witness]

_FEWEST = 8  # paths that must agree before a link is supported
_ROUND = [fmpq(1, 2), fmpq(1, 4), fmpq(2), fmpq(3, 4), fmpq(3)]
_BITS = 1000
_LONGEST = 20_000  # trials of a path
_EXACT_BITS = 20_000  # a nonlinear update doubles a fraction's length on each trial
# How far unbounded ranges are followed, the chance of a boundary, and how many paths are tried.
_ROUNDS = ((1, 0.0, 8), (2, 0.0, 12), (3, 0.4, 24), (8, 0.1, 8))
_FAR = (25, 64)
_HORIZONS = (16, 128, 1024, 4096)
_FIRMNESS = 0.9
_DECADES = 9  # a pushed draw comes within 10^-9 of a finite end, or goes as far as 10^9
_LISTED = 40  # trials whose draws a witness lists one by one
Push = Literal["", "low", "high", "name", "draw"]
_PUSHES: tuple[Push, ...] = ("high", "low", "name", "draw", "draw")
_FAILS = "it fails on a possible path"


@dataclass(frozen=True)
class Course:
    """How a path's draws are chosen."""

    seed: int
    # What pushes each draw to an end of its range: all one way, or each name or each draw its own.
    pushed: Push = ""
    hints: Mapping[str, fmpq] = field(default_factory=dict)  # followed where possible
    aim: fmpq | None = None  # the hint for every other draw
    nudged: bool = False  # each continuous draw is moved a little


class Path:
    """One run of a model, drawn as far as it is looked at."""

    def __init__(self, model: Model, parameters: Point, course: Course) -> None:
        random = Random(course.seed)
        self.model, self.parameters, self.random, self.course = model, parameters, random, course
        self.lean = random.choice([None, None, 0, -1])  # long runs of one outcome are tried too
        self.ends: dict[sp.Symbol, int] = {}
        self.nudges, self.is_continuous = Random(course.seed), False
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
        """On a long path, a run of one value is one entry, such as `x[1..3000]`."""
        found = {f"{name}[1]": str(self.trials[0][name]) for name in self.shown}
        drawn, names = list(enumerate(self.trials[:-1], 1)), self.model.trial.draws
        if len(drawn) <= _LISTED:
            return found | {f"{name}[{n}]": str(now[name]) for n, now in drawn for name in names}
        for name in names:
            for value, run in groupby(((n, now[name]) for n, now in drawn), itemgetter(1)):
                first, *others = (n for n, _ in run)
                found[f"{name}[{first}..{others[-1]}]" if others else f"{name}[{first}]"] = str(
                    value
                )
        return found

    def _drawn(
        self, laws: Mapping[sp.Symbol, sp.Expr], now: dict[Any, Value], trial: int
    ) -> dict[Any, Value]:
        for name, law in laws.items():
            if isinstance(law, Distribution):
                hint = self.course.hints.get(f"{name}[{trial}]", self.course.aim)
                now[name] = self._draw(law, now, hint, self._end(name))
            else:
                now[name] = evaluate(law, now)
        return now

    def _end(self, name: sp.Symbol) -> int | None:
        """The end to which this draw is pushed: 0 for the lower one, and -1 for the upper."""
        pushed = self.course.pushed
        if pushed == "draw" or (pushed == "name" and name not in self.ends):
            self.ends[name] = self.random.choice([0, -1])
        return {"low": 0, "high": -1}.get(pushed, self.ends.get(name))

    def _draw(self, law: Distribution, now: Point, hint: fmpq | None, end: int | None) -> fmpq:
        if law.outcomes is not None:
            chances = [(value, evaluate(chance, now)) for value, chance in law.outcomes]
            possible = [fmpq(int(value)) for value, chance in chances if chance > 0]
            if not possible or any(chance < 0 for _, chance in chances):
                raise NoValue("the model is not valid here")
            if hint is not None and hint in possible:
                return hint
            if end is None and self.lean is not None and self.random.random() < _FIRMNESS:
                end = self.lean
            return self.random.choice(possible) if end is None else possible[end]
        # Away from its degenerate cases, a law can give any value inside its range.
        known, proper = _spread(law)
        if not evaluate(proper, now):
            raise NoValue("the law is degenerate here")
        ends = [None if e.is_infinite else _exact(e, now) for e in (known.low, known.high)]
        value = self._inside(ends, known.integer, hint, end)
        if known.integer:
            return value
        self.is_continuous = True
        room = min((abs(value - e) for e in ends if e is not None), default=fmpq(1))
        nudge = fmpq(self.nudges.randrange(-(2**40), 2**40), 2**120)
        return value + min(room, fmpq(1)) * nudge * self.course.nudged

    def _inside(
        self, ends: list[fmpq | None], integer: bool, hint: fmpq | None, end: int | None
    ) -> fmpq:
        (low, high), far = ends, fmpq(10) ** (1 + self.course.seed % _DECADES)
        if hint is not None and (low is None or hint > low) and (high is None or hint < high):
            return fmpq(hint.floor()) if integer else hint
        if end is not None:
            edge, other, inward = ends[end], ends[-1 - end], 1 + 2 * end
            if edge is None:
                return (other or fmpq(0)) - inward * far
            return edge + inward * (fmpq(1) if other is None else abs(other - edge)) / far * (
                not integer
            )
        first, last = [
            side * sp.oo if e is None else to_rational(e) for side, e in zip((-1, 1), ends)
        ]
        draw, known = sp.Symbol("draw"), Range(first, last, integer=integer)
        return next(points(Space({draw: known}), [draw], self.random.getrandbits(32)))[draw]


@lru_cache(maxsize=256)
def _spread(law: Distribution) -> tuple[Range, sp.Basic]:
    """Its range, and the condition under which it is not degenerate."""
    strict = (sp.Ne(*test.args, evaluate=False) for test in law.requirements)
    return law.range, sp.And(*law.requirements, *strict)


def _exact(end: sp.Expr, now: Mapping[Any, Value]) -> fmpq:
    if not isinstance(value := evaluate(end, now), fmpq):
        raise NoValue("a law's range has an irrational end")
    return value


def _short(value: Value) -> Value:
    return arb(value) if isinstance(value, fmpq) and value.height_bits() > _EXACT_BITS else value


def tried(link: Link, setting: Setting, briefly: bool, simplify: bool = True) -> Finding:
    """Refuted with the first path on which the link fails; otherwise supported, at best."""
    if not (model := _runnable(link, setting)):
        return Finding(Outcome.UNDECIDED, "paths are tried only over finitely many plain trials")
    agreeing: list[Witness] = []
    for course, point in _points(link, model, setting.space, briefly):
        run = partial(_run, link, model, setting.space, course)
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


def cornered(link: Link, setting: Setting) -> Finding | None:
    """A failure on an unlikely or a long path. They are dear, so this comes after the proofs."""
    if not (model := _runnable(link, setting)):
        return None
    for course, point in _corners(link, model, setting.space):
        run = partial(_run, link, model, setting.space, course)
        holds, witness = run(point)
        if holds is False:
            return Finding(Outcome.REFUTED, _FAILS, _simplest(run, point, witness, setting.space))
    return None


def confirmed(link: Link, setting: Setting, suspect: Witness) -> Finding | None:
    """A failure on a possible path, near one that was found without regard to what is possible."""
    if not (model := _runnable(link, setting)):
        return None
    hints = {k: fmpq(text) for k, text in suspect.point.items() if re.fullmatch(r"[-\d/]+", text)}
    starts = points(setting.space, _symbols(link, model))
    if hints.get(model.time.name, 0) > _FAR[-1]:  # a long path is dear
        courses = [Course(_DECADES // 2, pushed) for pushed in _PUSHES[:2]] + [Course(0, "", hints)]
    else:
        courses = [Course(seed, hints=hints) for seed in range(3 * _FEWEST)]
    for course, start in zip(courses, starts):
        values = {s: hints.get(s.name, value) for s, value in _parameters(start).items()}
        if point := completed(values, setting.space, (course.seed, 0.0)):
            holds, witness = _run(link, model, setting.space, course, point)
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


def _points(
    link: Link, model: Model, space: Space, briefly: bool
) -> Iterator[tuple[Course, Point]]:
    """Short paths come first, so that a witness is small; then long ones."""
    symbols, repeats = _symbols(link, model), 1 + 2 * len(link.when)
    seeds = count()
    for turn, (spread, boundary, share) in enumerate(_ROUNDS[:2] if briefly else _ROUNDS):
        for point in islice(points(space, symbols, turn, spread, boundary), share * repeats):
            yield Course(next(seeds)), point
    for far in [] if briefly else _FAR:
        starts = map(_parameters, islice(points(space, symbols, far), 2 * repeats))
        yield from ((Course(next(seeds)), p) for start in starts for p in _later(start, far, space))


def _later(start: Point, trial: int, space: Space) -> Iterator[Point]:
    for symbol in filter(space.is_integer, values := _parameters(start)):
        if moved := completed({**values, symbol: fmpq(trial)}, space, (trial, 0.0)):
            yield moved


def _corners(link: Link, model: Model, space: Space) -> Iterator[tuple[Course, Point]]:
    """Draws at the ends of their ranges, on short paths and then on ever longer ones."""
    starts = list(islice(points(space, _symbols(link, model), boundary=0.2), 8))
    for seed, (pushed, start) in product(range(_DECADES), zip(cycle(_PUSHES), starts * 2)):
        yield Course(seed + _DECADES * starts.index(start), pushed), start
    numbers = sorted(sp.Tuple(link.left, link.right, 0).atoms(sp.Rational))[:_DECADES]
    for aim, start in product([*numbers, *(-number for number in numbers)], starts[:2]):
        yield Course(0, aim=exact(aim)), start
    # A claim that changes at some trial is likely to name it, or a number that doubling reaches.
    sizes = (abs(int(k)) for k in sp.Tuple(link.left, link.right).atoms(sp.Integer))
    named = sorted({size if size < _LONGEST - 9 else size.bit_length() for size in sizes})
    for trial in sorted({*(size + step for size in named[-3:] for step in (1, 2)), *_HORIZONS}):
        for start, pushed in product(starts[: 1 + (trial < 500)], _PUSHES[: 2 + (trial < 500)]):
            course = Course(_DECADES // 2, pushed)
            yield from ((course, point) for point in _later(start, trial, space))


def _run(link: Link, model: Model, space: Space, course: Course, point: Point) -> Tried:
    """A failure that needs a continuous draw to hit one value exactly has probability 0."""
    try:
        with ctx.workprec(_BITS):
            path = Path(model, point, course)
            run = {**point, **{v.name: partial(path.value, v) for v in model.variables}}
            if all(evaluate(test, run) for test in link.when):
                holds, seen = compare(
                    link.left, link.operator, link.right, run, space, link.tolerance
                )
                if holds is False and path.is_continuous and not course.nudged:
                    holds = _run(link, model, space, replace(course, nudged=True), point)[0]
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
