"""The operator on monomials, followed backwards from a question until nothing new appears."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from flint import fmpq

from derive.algebra.field import Field, Fraction
from derive.algebra.linear.chain import Chain, Row, Stage
from derive.algebra.obligation import ByRule
from derive.algebra.tree import outermost
from derive.check import witness
from derive.check.rules import linear
from derive.check.witness import Linear
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.operator import Branch, averaged, branches, starts
from derive.question.goal import Goal, Stretch
from derive.solve.moments.coordinates import Coordinates

Monomial = tuple[int, ...]  # the coordinates' exponents
Polynomial = dict[Monomial, Fraction]

_MOST_MONOMIALS = 300
_MOST_RAISES = 3  # times that a moment may call on a higher one of its own before giving up
_MOST_STEPS = 12  # trials that are taken one by one


class Unclosed(NotApplicable):
    """The moments call on ever higher ones."""


@dataclass(frozen=True)
class System:
    """A question as a chain of linear maps between lists of moments."""

    chain: Chain
    goal: Goal
    stretches: Sequence[Stretch]  # one for each stage
    moments: Sequence[Sequence[sp.Expr]]  # functions of the state: at the start, after each stage

    @cached_property
    def witness(self) -> Linear:
        def shown(row: Row) -> dict[int, sp.Basic]:
            return {j: entry.to_sympy() for j, entry in row.items()}

        stages = []
        for stage, stretch, moments in zip(self.chain.stages, self.stretches, self.moments[1:]):
            acts = (
                "never" if not stretch.events else "once" if stage.length is None else "throughout"
            )
            stages.append(witness.Stage(acts, list(moments), list(map(shown, stage.rows))))  # type: ignore[arg-type]
        return Linear(list(self.moments[0]), stages, shown(self.chain.readout))

    @property
    def obligation(self) -> ByRule:
        """For a method that solves the system in a way of its own."""
        return ByRule(linear.STATEMENTS[0], lambda: linear.require_steps(self.goal, self.witness))


@dataclass(frozen=True)
class _Move:
    """A branch in coordinates."""

    weight: sp.Expr
    update: Mapping[sp.Symbol, sp.Expr]
    unlisted: Mapping[sp.Symbol, Distribution]


def linearise(goal: Goal) -> System:
    """Raises `NotApplicable` unless the moments close. The trial may stay in the entries."""
    model = goal.model
    events, finite = goal.whole.events, goal.finite
    parts = [goal.function, *(expr for event in events for expr in event.expressions)]
    tested = set().union(*(t.free_symbols for part in parts for t in outermost(part, sp.Rel)))
    # Powers of a many-valued state often close at once, where its indicators would be many.
    few = {s: values for s, values in finite.items() if len(values) <= 2 or s in tested}
    try:
        return _Closure(goal, Coordinates.choose(model, few)).system()
    except NotApplicable:
        if few == finite:
            raise
    return _Closure(goal, Coordinates.choose(model, finite)).system()


class _Closure:
    def __init__(self, goal: Goal, coordinates: Coordinates) -> None:
        self.goal, self.coordinates, model = goal, coordinates, goal.model
        self.first = [self._move(sp.S.One, row) for row in starts(model)]
        self.moves = [
            [self._move(event.rate, row) for event in stretch.events for row in branches(event)]
            for stretch in goal.stretches
        ]
        self.function = coordinates(goal.function)
        self.drifts = {state: coordinates(rate) for state, rate in goal.drifts.items()}
        self.variables = [sp.Dummy("z") for _ in goal.stretches]
        parts = [self.function, *self.drifts.values(), *coordinates.symbols, *self.variables]
        parts += [s.length for s in goal.stretches if s.length not in (None, sp.oo)]
        for move in (move for moves in [self.first, *self.moves] for move in moves):
            parts += [move.weight, *move.update.values(), *move.unlisted]
            parts += [law.moment(k) for law in move.unlisted.values() for k in (1, 2)]
        if any(part.has(sp.nan, sp.zoo) for part in parts):
            raise NotApplicable("the model divides by zero in some state")
        self.field = field = Field(parts)
        self.positions = [field.position[symbol] for symbol in coordinates.symbols]
        random = {*model.variables, *coordinates.symbols}
        self.opaque = [
            (i, part)
            for i, part in enumerate(field.symbols)
            if not part.is_Symbol and part.free_symbols & random
        ]
        slot = coordinates.symbols.index
        self.groups = [list(map(slot, group)) for group in coordinates.groups]

    def _move(self, rate: sp.Expr, row: Branch) -> _Move:
        laws = {
            symbol: Distribution(law.name, *map(self.coordinates, law.parameters))
            for symbol, law in row.unlisted.items()
        }
        weight = self.coordinates(rate * row.probability)
        return _Move(weight, self.coordinates.moved(row.update), laws)

    def system(self) -> System:
        goal, field = self.goal, self.field
        readout = self._split(field(self.function))
        wanted = [list(readout)]
        stages: list[Stage] = []
        stretches: list[Stretch] = []
        for stretch, moves, z in reversed(list(zip(goal.stretches, self.moves, self.variables))):
            for part, later, earlier, rows in self._stages(stretch, moves, wanted[-1]):
                if stages and len(later) > len(wanted[-1]):
                    # A closed system holds more moments than the next stage wants.
                    stages.append(Stage([{i: field.one} for i in range(len(wanted[-1]))]))
                    stretches.append(Stretch((), part.begin, None))
                    wanted.append(later)
                wanted[-1:] = [later, earlier]
                stages.append(Stage(rows, part.length, z))
                stretches.append(part)
        one = (0,) * len(self.positions)
        start = [self._image(m, self.first).get(one, field.zero) for m in wanted[-1]]
        last = dict(enumerate(readout.values()))
        chain = Chain(field, start, stages[::-1], last, goal.model.continuous)
        moments = [[self._shown(monomial) for monomial in basis] for basis in reversed(wanted)]
        return System(chain, goal, stretches[::-1], moments)

    def _stages(
        self, stretch: Stretch, moves: list[_Move], wanted: list[Monomial]
    ) -> Iterator[tuple[Stretch, list[Monomial], list[Monomial], list[Row]]]:
        """The stretch's stages, the last first, each with its later and earlier monomials.

        A stage's monomials begin with the wanted ones, so the rows already found stay right.
        """
        model, length = self.goal.model, stretch.length
        steps = 1 if length is None else None
        if not model.continuous and length is not None and length.is_Integer:
            steps = int(length) if length <= _MOST_STEPS else None
        if steps is None or steps > 3:
            try:
                basis, rows = self._close(wanted, moves)
            except Unclosed:
                if steps is None:
                    raise
            else:
                yield stretch, basis, basis, rows
                return
        for step in reversed(range(steps)):
            images = [self._image(monomial, moves) for monomial in wanted]
            earlier = list(dict.fromkeys(monomial for image in images for monomial in image))
            if len(earlier) > _MOST_MONOMIALS:
                raise Unclosed(f"it needs more than {_MOST_MONOMIALS} moments")
            rows = [{earlier.index(m): entry for m, entry in image.items()} for image in images]
            yield Stretch(stretch.events, stretch.begin + step, None), wanted, earlier, rows
            wanted = earlier

    def _close(
        self, wanted: list[Monomial], moves: list[_Move]
    ) -> tuple[list[Monomial], list[Row]]:
        basis, raises = list(wanted), [0] * len(wanted)
        rows: list[Row] = []
        number = {monomial: i for i, monomial in enumerate(basis)}
        plain = len(self.positions) - sum(map(len, self.groups))
        for i, monomial in enumerate(basis):
            image = self._image(monomial, moves, flow=self.goal.model.continuous)
            for other in image:
                if other not in number:
                    pairs = list(zip(other[:plain], monomial))
                    higher = all(a >= b for a, b in pairs) and any(a > max(b, 0) for a, b in pairs)
                    number[other] = len(basis)
                    basis.append(other)
                    raises.append(raises[i] + higher)
                    if raises[-1] > _MOST_RAISES:
                        raise Unclosed("each moment calls on a higher one, so they never close")
            if len(basis) > _MOST_MONOMIALS or max(map(abs, monomial), default=0) > _MOST_MONOMIALS:
                raise Unclosed(f"the moments do not close within {_MOST_MONOMIALS}")
            rows.append({number[other]: entry for other, entry in image.items()})
        return basis, rows

    def _image(
        self,
        monomial: Monomial,
        moves: list[_Move],
        flow: bool = False,
    ) -> Polynomial:
        field = self.field
        powers = [(s, k) for s, k in zip(self.coordinates.symbols, monomial) if k]

        def value(update: Mapping[sp.Symbol, sp.Expr]) -> Fraction:
            total = field.one
            for symbol, power in powers:
                total = total * field(update.get(symbol, symbol)) ** power
            return total

        terms, now = [], value({})
        for move in moves:
            try:
                after = value(move.update)
            except ZeroDivisionError:
                raise NotApplicable("it divides by a state that can be zero") from None
            term = field(move.weight) * (after - now if flow else after)
            for symbol, law in reversed(list(move.unlisted.items())):
                term = averaged(term, symbol, law)
            terms.append(term)
        for symbol, power in powers if flow else ():
            if symbol in self.drifts:
                terms.append(now * field(power * self.drifts[symbol]) / field(symbol))
        return self._split(field.sum(terms))

    def _split(self, fraction: Fraction) -> Polynomial:
        """By monomials of the coordinates, whose powers may be negative."""
        field, fraction = self.field, fraction.reduced()
        lowered, bottom = [0] * len(self.positions), {}
        for factor, power in fraction.bottom.items():
            degrees = [field.factors[factor].degrees()[i] for i in self.positions]
            if not any(degrees):
                bottom[factor] = power
            elif len(field.factors[factor]) == 1:
                lowered[degrees.index(1)] = power
            else:
                raise NotApplicable("the state enters a denominator")
        used = fraction.used() if self.opaque else []
        if any(part in used for _, part in self.opaque):
            raise NotApplicable("the model or the question is not a polynomial in the state")
        found: dict[Monomial, dict[tuple[int, ...], fmpq]] = {}
        for exponents, coefficient in fraction.top.terms():
            rest = list(map(int, exponents))
            key = [rest[i] - low for i, low in zip(self.positions, lowered)]
            for i in self.positions:
                rest[i] = 0
            for slot in (slot for group in self.groups for slot in group):
                key[slot] = min(key[slot], 1)
            if all(sum(key[slot] for slot in group) < 2 for group in self.groups):
                terms = found.setdefault(tuple(key), {})
                terms[tuple(rest)] = coefficient + terms.get(tuple(rest), 0)
        parts = {key: field.ring.from_dict(terms) for key, terms in found.items()}
        return {k: Fraction(field, top, bottom).reduced() for k, top in parts.items() if top}

    def _shown(self, monomial: Monomial) -> sp.Expr:
        pairs = zip(self.coordinates.symbols, monomial)
        return sp.Mul(*(self.coordinates.meaning(symbol) ** k for symbol, k in pairs if k))
