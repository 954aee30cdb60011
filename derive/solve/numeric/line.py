"""A chain seen as one real variable in an invariant interval, with modes and counters beside it."""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.cases import Values
from derive.algebra.field import to_rational
from derive.algebra.graphs import maximal
from derive.algebra.sign import holds
from derive.algebra.space import TRIALS, Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import piecewise, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event, Model
from derive.model.reach import finite_states, state_space
from derive.solve.numeric.chain import Chain, Move
from derive.solve.numeric.columns import is_analytic
from derive.solve.numeric.coordinates import views

Mode = tuple[sp.Rational, ...]

_START = sp.Symbol("_start")


@dataclass(frozen=True, eq=False)
class Line:
    chain: Chain
    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    space: Space  # with x strictly inside its interval, and a range for each other state
    finite: tuple[sp.Symbol, ...]  # the states that take few values
    modes: tuple[Mode, ...]  # their joint values

    @property
    def counters(self) -> list[sp.Symbol]:
        return [s for s in self.chain.states if s != self.x and s not in self.finite]

    @property
    def gathers(self) -> bool:
        """Whether some state only keeps a record of the path."""
        return len(self.chain.states) > len(self.chain.drivers | self.chain.needs([self.x]))

    @cached_property
    def moves(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The chance and the image of each move of x, in any mode."""
        pairs = (sp.Tuple(move.chance, *move.after) for move in self.chain.only({self.x}).moves)
        modes = [dict(zip(self.finite, mode)) for mode in self.modes]
        return list(dict.fromkeys(substitute(pair, m).args for pair in pairs for m in modes))

    def at(self, expr: sp.Expr, place: sp.Expr) -> sp.Expr:
        return tidy(substitute(expr, {self.x: place}), self.space)

    def holds_still(self, chance: sp.Expr, image: sp.Expr, end: sp.Expr) -> bool:
        """Whether a move never takes x away from an end."""
        return is_zero(substitute(chance * (image - self.x), {self.x: end}), self.space)

    @cached_property
    def absorbing(self) -> list[sp.Expr]:
        ends = (self.low, self.high)
        return [e for e in ends if all(self.holds_still(*move, e) for move in self.moves)]


def line_of(chain: Chain, space: Space) -> Line:
    finite, modes, ranges = _other_states(chain, space)
    real = [state for state in chain.states if state not in finite]
    drivers = [state for state in real if state in chain.drivers]
    x = next(iter(drivers or real), None)
    if x is None or len(drivers) > 1 or chain.needs([x]) - {x, *finite}:
        raise NotApplicable("the model does not have exactly one real state variable")
    space = space.including(ranges)
    for view in views(chain, x, space):
        if (ends := _interval(view, x, space, [dict(zip(finite, m)) for m in modes])) is not None:
            low, high = ends
            if low == high:  # x never moves, so any interval will do
                view, low, high = _frozen(view, x, low), low, low + 1
            inside = _within(space, x, Range(low, high, True, True))
            return Line(view, x, low, high, inside, finite, modes)
    raise NotApplicable(f"{x} is not shown to stay in an interval on which the model is smooth")


def _other_states(
    chain: Chain, space: Space
) -> tuple[tuple[sp.Symbol, ...], tuple[Mode, ...], dict[sp.Symbol, Range]]:
    if len(chain.states) == 1:
        return (), ((),), {}
    model = _as_model(chain, space)
    (_, *finite), rows = finite_states(model)
    modes = dict.fromkeys(tuple(map(to_rational, row[1:])) for row in rows)
    known = state_space(model).ranges
    ranges = {state: known[state] for state in chain.states}
    return tuple(finite), tuple(modes), ranges


def _as_model(chain: Chain, space: Space) -> Model:
    """Each move is one value of a draw, and each start one value of a state that is then reset."""

    def table(moves: tuple[Move, ...], draw: sp.Symbol) -> tuple[Distribution, Values]:
        chosen = [sp.Eq(draw, k) for k in range(len(moves) - 1)] + [sp.true]
        columns = zip(*(move.after for move in moves))
        values = {s: piecewise(zip(column, chosen)) for s, column in zip(chain.states, columns)}
        return Distribution("Categorical", *(move.chance for move in moves)), values

    move = sp.Symbol("_move")
    (first_law, first), (law, update) = table(chain.starts, _START), table(chain.moves, move)
    event = Event({move: law}, {_START: sp.S.Zero, **update})
    timed = space.including({chain.time: TRIALS})
    return Model(timed, {_START: first_law, **first}, (event,), counter=chain.time)


def _frozen(chain: Chain, x: sp.Symbol, value: sp.Expr) -> Chain:
    still, place = chain.mapped(lambda e: substitute(e, {x: value})), chain.states.index(x)
    moves = (Move(m.chance, (*m.after[:place], x, *m.after[place + 1 :])) for m in still.moves)
    return replace(still, moves=tuple(moves))


def _interval(
    chain: Chain, x: sp.Symbol, space: Space, modes: list[Values]
) -> tuple[sp.Expr, sp.Expr] | None:
    """A small invariant interval. It is first sought between the start and the fixed points."""
    pairs = (sp.Tuple(move.chance, chain.values(move)[x]) for move in chain.moves)
    moves = list(dict.fromkeys(substitute(pair, mode) for pair in pairs for mode in modes))
    if not is_analytic(sp.Tuple(*moves), x):
        return None
    images = [image for image in dict.fromkeys(image for _, image in moves) if image != x]
    places = [chain.values(move)[x] for move in chain.starts]
    places += [point for image in images for point in _attractors(image, x, space)]
    places = [place for place in places if not place.has(chain.time, *chain.states)]
    further = [substitute(image, {x: place}) for image in images for place in places]
    further = [place for place in further if not place.free_symbols]
    for more in ([], [0], [0, 1], [-1, 1], further):
        low, high = (_extreme([*places, *map(sp.S, more)], f, space) for f in (sp.Min, sp.Max))
        inside = _within(space.including({chain.time: TRIALS}), x, Range(low, high))
        if all(_keeps(image, x, low, high, inside) for image in images) and all(
            holds(sp.Ge(chance, 0), inside) for chance, _ in moves
        ):
            return low, high
    return None


def linear_zeros(expr: sp.Expr, x: sp.Symbol, space: Space) -> list[sp.Expr]:
    """The zeros of the factors that are linear in x."""
    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(tidy(expr, space)))
    lines = (base.as_poly(x) for base, power in factors if power.is_positive)
    return [tidy(-f.nth(0) / f.nth(1), space) for f in lines if f is not None and f.degree() == 1]


def _attractors(image: sp.Expr, x: sp.Symbol, space: Space) -> list[sp.Expr]:
    """The rational fixed points that are not known to repel."""
    points = linear_zeros(image - x, x, space)
    slope = sp.diff(image, x)
    return [p for p in points if not holds(sp.Gt(substitute(slope, {x: p}), 1), space)]


def _extreme(places: list[sp.Expr], pick: type, space: Space) -> sp.Expr:
    beats = sp.Le if pick is sp.Min else sp.Ge
    kept = maximal(places, lambda a, b: holds(beats(a, b), space))
    return kept[0] if len(kept) == 1 else pick(*kept, evaluate=False)


def _keeps(image: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, inside: Space) -> bool:
    slope = sp.diff(image, x)
    if slope != 1 and not slope.has(x) and holds(sp.And(slope >= 0, slope <= 1), inside):
        # It moves x towards its fixed point. No prover sees into a Min or a Max, so split them.
        fixed = tidy(substitute(image, {x: 0}) / (1 - slope), inside)
        lows, highs = (e.args if isinstance(e, sp.Min | sp.Max) else [e] for e in (low, high))
        above = any(holds(sp.Ge(fixed, end), inside) for end in lows)
        if above and any(holds(sp.Le(fixed, end), inside) for end in highs):
            return True
    above = any(holds(sp.Ge(image, bound), inside) for bound in (low, x))
    return above and any(holds(sp.Le(image, bound), inside) for bound in (high, x))


def _within(space: Space, x: sp.Symbol, known: Range) -> Space:
    """The prover cannot use an end that is a fraction, such as expit(L), but it can use 1."""
    inside = space.including({x: known})
    below_one = not known.high.is_Rational and holds(sp.Lt(known.high, 1), space)
    return inside.assuming(sp.Lt(x, 1)) if below_one else inside
