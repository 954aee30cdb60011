"""Where a birth-and-death chain ends, and how long it takes to pass a level. For trials too.

Both solve up(k) (u(k + 1) - u(k)) + down(k) (u(k - 1) - u(k)) = -source(k) between two barriers,
which is a recurrence of first order for the differences of u.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.cases import as_condition, by_cases, zeros
from derive.algebra.nodes import At, First
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import Sign, decide, holds
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import (
    disjuncts,
    fresh,
    indicator,
    outermost,
    piecewise,
    rewrite,
    substitute,
    unfold,
)
from derive.errors import NotApplicable
from derive.model.jumps import table
from derive.model.model import Model
from derive.model.operator import starts
from derive.model.relevance import without_constants
from derive.question.times import at_one_time
from derive.solve.ladders.balance import Signed
from derive.solve.ladders.ladder import Ladder, interior, ladder_of
from derive.solve.restart import tidied
from derive.solve.result import Problem, Solution, Step, equation

Function = Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class _Walk:
    """The chain between two barriers. It is turned, if need be, so that the upper one stops it."""

    level: sp.Symbol
    up: sp.Expr
    down: sp.Expr
    low: sp.Expr
    high: sp.Expr
    start: sp.Expr
    reflects: bool  # the lower barrier does not stop it; it may then be at -oo
    space: Space
    turn: int  # -1 if its levels are the negatives of the model's, and otherwise 1

    def at(self, expr: sp.Expr, level: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.level: level})

    @property
    def inside(self) -> Space:
        known = Range(self.low + int(not self.reflects), self.high - 1, integer=True)
        room = known.low is -sp.oo or sp.Le(known.low, known.high)
        return self.space.including({self.level: known}).assuming(sp.S(room))

    @property
    def odds(self) -> sp.Expr:
        return tidy(self.down / self.up, self.inside)

    def index(self, *taken: sp.Basic) -> sp.Symbol:
        return fresh([self.level, *self.space.ranges, *taken], "ilmrq")

    def product(self, first: sp.Expr, last: sp.Expr) -> sp.Expr:
        """The product of the odds over these levels."""
        if not self.odds.has(self.level):
            return self.odds ** (last - first + 1)
        i = self.index(first, last)
        return Product(self.at(self.odds, i), (i, first, last))

    def scale(self, level: sp.Expr) -> sp.Expr:
        """The solution without a source that is 0 at the lower barrier, up to a factor."""
        if not self.odds.has(self.level):
            return level - self.low if self.odds == 1 else 1 - self.odds ** (level - self.low)
        i = self.index(level)
        return Sum(self.product(self.low + 1, i), (i, self.low, level - 1))

    def rises(self, level: sp.Expr) -> sp.Expr:
        """The chance of stopping at the upper barrier."""
        if self.low is -sp.oo:
            escapes = sp.Gt(self.odds, 1)
            return piecewise([(self.odds ** (level - self.high), escapes), (sp.S.One, sp.true)])
        return sp.S.One if self.reflects else self.scale(level) / self.scale(self.high)

    def total(self, source: Function, level: sp.Expr) -> sp.Expr:
        """The mean of the source's integral, or its sum over trials, until the chain stops."""
        i = self.index(level)
        steady = not sp.Tuple(self.up, self.down).has(self.level) and not source(i).has(i)
        if self.low is -sp.oo:
            if not steady:
                raise NotApplicable("the levels are endless, and the rates depend on them")
            time = source(i) * (self.high - level) / (self.up - self.down)
            arrived, drifts = sp.Eq(level, self.high), sp.Gt(self.up, self.down)
            return piecewise([(sp.S.Zero, arrived), (time, drifts), (sp.oo, sp.true)])
        if self.reflects:
            j, each = self.index(level, i), source(i) / self.at(self.up, i)
            if self.down != 0:
                term = source(j) * self.product(j + 1, i) / self.at(self.up, j)
                each = Sum(term, (j, self.low, i))
            if not each.has(i):
                return each * (self.high - level)
            return Sum(each, (i, level, self.high - 1))
        if steady and self.odds == 1:
            return source(i) * (level - self.low) * (self.high - level) / (2 * self.up)
        if steady:
            gain = (self.high - self.low) * self.rises(level) - (level - self.low)
            return source(i) * gain / tidy(self.up - self.down, self.space)
        step = self.product(self.low + 1, i) * self.scale(self.low + 1)
        weight, whole = source(i) / (self.at(self.up, i) * step), self.scale(self.high)
        below = Sum(self.scale(i) * weight, (i, self.low + 1, level - 1))
        above = Sum(
            (whole - self.scale(i)) * weight, (i, sp.Max(level, self.low + 1), self.high - 1)
        )
        return (1 - self.rises(level)) * below + self.rises(level) * above


def solve(problem: Problem) -> Solution:
    model, body = without_constants(problem.model, problem.subject)
    passages = list(outermost(body, First))
    if len(passages) > 1:
        raise NotApplicable("it asks for more than one passage")
    if passages:
        test, index = passages[0].args
        asked = substitute(test, {At(state.name, index): state for state in model.states})
        if asked.has(At, index):
            raise NotApplicable("the condition of the passage is not one on the present state")
    else:
        asked, time = at_one_time(model, body)
        if time is not sp.oo:
            raise NotApplicable("it asks for neither a limit nor a passage")
    ladder = ladder_of(model, table(model, model.events, asked.free_symbols))
    first, *others = starts(model)
    if ladder.variables or others or first.unlisted:
        raise NotApplicable("the state is not one level with a known start")
    conditions = interior(ladder, model.space)
    space, start = model.space.assuming(*conditions), first.update[ladder.level]
    targets = _targets(asked, ladder.level, start, space) if passages else {}
    traps = _traps(ladder, space)
    walk = _between(ladder, traps | targets, start, space)

    def answer(walk: _Walk) -> sp.Expr:
        if not passages:
            return _limit(walk, asked)
        return _passage(walk, body, passages[0], traps.keys() <= targets.keys(), model)

    form = tidied(_written(_with_even_odds(walk, answer), walk.turn), space)
    u, k = sp.Function("u"), ladder.level
    up, down = (walk.at(rate, walk.turn * k) for rate in (walk.up, walk.down)[:: walk.turn])
    left = up * (u(k + 1) - u(k)) + down * (u(k - 1) - u(k))
    step = Step(
        "The level {0} moves by single steps. Between the barriers, a chance of absorption "
        "satisfies the first of these equations, and a mean time the second. Each is of first "
        "order in the differences, so it is solved by summing twice.",
        (k,),
        (equation(left, sp.S.Zero), equation(left, -sp.S.One)),
    )
    return Solution(form, tuple(_hypotheses(walk, ladder)), (step,), conditions)


def _written(form: sp.Basic, turn: int) -> sp.Basic:
    """With sums over the chain's own levels, and a sum of one term as that term."""

    def fold(node: sp.Expr) -> sp.Expr:
        term, index, *ends = unfold(node)
        low, high = (turn * end for end in ends[::turn])
        term = substitute(_written(term, turn), {index: turn * index})
        return (
            substitute(term, {index: low}) if low == high else node.func(term, (index, low, high))
        )

    return rewrite(form, (sp.Sum, sp.Product), fold)


def _targets(test: sp.Basic, level: sp.Symbol, start: sp.Expr, space: Space) -> dict[int, sp.Expr]:
    """The nearest levels at which the condition holds: below the start (-1), and above it (1)."""
    found = {}
    for part in disjuncts(test.to_nnf()):
        part = part.reversed if isinstance(part, sp.Rel) and part.rhs == level else part
        plain = isinstance(part, sp.Rel) and part.lhs == level and not part.rhs.has(level)
        if not plain or part.rel_op == "!=" or not space.is_integer(part.rhs):
            raise NotApplicable("the condition of the passage does not name a level")
        target = part.rhs + {">": 1, "<": -1}.get(part.rel_op, 0)
        sides = {">": [1], "<": [-1], "=": [1, -1]}[part.rel_op[0]]
        side = next((s for s in sides if holds(sp.Ge(s * (target - start), 0), space)), None)
        if side is None or side in found:
            raise NotApplicable("the start may lie on either side of the level to be passed")
        found[side] = target
    return found


def _traps(ladder: Ladder, space: Space) -> dict[int, sp.Expr]:
    """The ends of the range from which the chain never moves."""
    return {
        side: end
        for side, end in ((-1, ladder.low), (1, ladder.high))
        if not end.is_infinite
        for rates in [substitute(ladder.rate(0, 1) + ladder.rate(0, -1), {ladder.level: end})]
        if Signed("", rates, Sign.ZERO, space).check()
    }


def _between(ladder: Ladder, stops: dict[int, sp.Expr], start: sp.Expr, space: Space) -> _Walk:
    if not stops:
        raise NotApplicable("no level absorbs the chain")
    k, turn = ladder.level, 1 if 1 in stops else -1
    up, down = (substitute(ladder.rate(0, turn * step), {k: turn * k}) for step in (1, -1))
    low = turn * stops.get(-turn, ladder.low if turn == 1 else ladder.high)
    walk = _Walk(k, up, down, low, turn * stops[turn], turn * start, len(stops) == 1, space, turn)
    # The rate of falling from a lower barrier that reflects is checked apart, and never used.
    above = replace(walk, reflects=False).inside
    walk = replace(walk, up=by_cases(up, walk.inside, tidy), down=by_cases(down, above, tidy))
    if low is -sp.oo and walk.odds.has(k):
        raise NotApplicable("the levels are endless, and the odds of a step depend on them")
    return walk


def _hypotheses(walk: _Walk, ladder: Ladder) -> Iterator[Obligation]:
    space, turn = walk.space, walk.turn
    yield Signed("the chain can always step on", walk.up, Sign.POSITIVE, walk.inside)
    backwards = Sign.NONNEGATIVE if walk.reflects else Sign.POSITIVE
    above = replace(walk, reflects=False).inside
    yield Signed("the rate of stepping back has its sign", walk.down, backwards, above)
    lowest, highest = (turn * end for end in (ladder.low, ladder.high)[::turn])
    order = [lowest, walk.low, walk.start, walk.high, highest]
    for a, b in zip(order, order[1:]):
        if not (a.is_infinite or b.is_infinite):
            yield Inequality("the start lies between the barriers", sp.Le(a, b), space)
    yield Inequality("the start is whole", sp.S(space.is_integer(walk.start)), space)
    if walk.reflects and walk.low is not -sp.oo:
        leak = substitute(ladder.rate(0, -turn), {ladder.level: turn * walk.low})
        yield Signed("the far end of the range reflects", leak, Sign.ZERO, space)
    if not walk.reflects:
        k = walk.level
        here = walk.scale(k)
        change = walk.up * (walk.scale(k + 1) - here) + walk.down * (walk.scale(k - 1) - here)
        yield Identity("the chance of absorption satisfies its equation", change, 0, walk.inside)


def _with_even_odds(walk: _Walk, answer: Callable[[_Walk], sp.Expr]) -> sp.Expr:
    """Constant odds make a geometric sum, which has a formula of its own where they are 1."""
    even = sp.Eq(walk.odds, 1)
    if walk.reflects or walk.odds.has(walk.level) or decide(even, walk.space) is not None:
        return answer(walk)
    faces = zeros(walk.odds - 1, walk.space)
    test = as_condition(faces[0]) if faces and len(faces) == 1 else even
    return piecewise([(answer(replace(walk, down=walk.up)), test), (answer(walk), sp.true)])


def _limit(walk: _Walk, function: sp.Expr) -> sp.Expr:
    turn, chance = walk.turn, walk.rises(walk.start)
    if walk.low is -sp.oo and not function.is_Piecewise:
        raise NotApplicable("the level may run away, and the question is not a probability")
    high, low = (walk.at(function, turn * end) for end in (walk.high, walk.low))
    if walk.low is -sp.oo and not low.is_Rational:
        raise NotApplicable("the level may run away, and the question has no value there")
    if chance == 1:
        return high
    return by_cases(chance * high + (1 - chance) * low, walk.space, lambda value, _: value)


def _passage(walk: _Walk, body: sp.Expr, node: First, certain: bool, model: Model) -> sp.Expr:
    """`certain`: no trap can keep the chain from the passage."""
    if body == indicator(sp.Lt(node, sp.oo, evaluate=False)):
        return _reaches(walk, node, certain)
    time = sp.Dummy()
    polynomial = rewrite(body, First, lambda _: time + model.origin).as_poly(time)
    if polynomial is None or polynomial.degree() > 2 or model.is_random(polynomial.as_expr()):
        raise NotApplicable("it asks for more than the mean and variance of a passage")
    if not certain:
        raise NotApplicable("the chain may be absorbed before the passage")
    mean = walk.total(lambda _: sp.S.One, walk.start)
    form = polynomial.nth(0) + polynomial.nth(1) * mean
    if polynomial.degree() == 2:
        lag = int(not model.continuous)
        square = walk.total(lambda k: 2 * walk.total(lambda _: sp.S.One, k) - lag, walk.start)
        form += polynomial.nth(2) * square
    return form


def _reaches(walk: _Walk, node: First, certain: bool) -> sp.Expr:
    if certain:
        return walk.rises(walk.start) if walk.low is -sp.oo else sp.S.One
    test, _ = node.args
    return _limit(walk, indicator(rewrite(test, At, lambda _: walk.level)))
