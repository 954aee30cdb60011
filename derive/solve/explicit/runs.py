"""Means of products along which the state is certain, such as the chance of a run of errors.

Where a weight is 0 unless one operator acts, the explicit formula of that operator alone gives the
state along the stretch, and the mean is a product of one-trial means.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.cases import by_cases, combine
from derive.algebra.nodes import At, Undefined
from derive.algebra.obligation import Inequality, Obligation
from derive.algebra.powers import neat, product
from derive.algebra.sign import decide
from derive.algebra.space import TRIALS, Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model
from derive.model.operator import average_draws, branches, starts
from derive.solve.explicit.history import explicit
from derive.solve.explicit.linear import N
from derive.solve.hierarchy.order import Word, including, words
from derive.solve.hierarchy.terms import expand
from derive.solve.hierarchy.total import assembled
from derive.solve.result import Problem, Solution, Step, equation

State = dict[sp.Symbol, sp.Expr]
ZERO, ONE = sp.S.Zero, sp.S.One
_J = sp.Dummy("j")  # counts the trials of a stretch
_HELD = sp.Dummy("n")  # the question's n, while n means the current trial


def solve(problem: Problem) -> Solution:
    model = problem.model
    first, *others = starts(model)
    if others or first.unlisted:
        raise NotApplicable("the first state is random")
    walk, summands = Walk(model, dict(first.update)), defaultdict(list)
    for term in expand(problem.subject, model):
        for word in words(term, model.space):
            endless = tuple((count, ZERO, sp.oo) for count in word.endless)
            space = including(model.space.assuming(word.test), word.limits + endless)
            summands[word.test].append((walk.mean(word, space), word.limits + endless))
    steps = dict.fromkeys([*walk.steps, Step("Multiply the means of the successive trials.")])
    return Solution(assembled(summands, model.space), tuple(walk.obligations), tuple(steps))


@dataclass(eq=False)
class Walk:
    model: Model
    start: State
    obligations: list[Obligation] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def mean(self, word: Word, space: Space) -> sp.Expr:
        """The word's summand."""
        state, trial, value = self.start, ONE, word.coefficient
        run, factors = ONE, list[sp.Expr]()  # the product whose length is endless, and its factor
        inner = space.including({_J: TRIALS})
        for position, (weight, length) in enumerate(word.segments, 1):
            chance, update = self.operator(weight)
            if chance == 0 and decide(length > 0, space):
                return ZERO
            if length == 1 and position == len(word.segments):
                value *= chance_at(chance, state, trial, space)
                break
            if update is None or length is sp.oo:
                raise NotApplicable("the state is not certain along the statistic")
            along = self.repeated(update, state, trial, weight, space, _J)
            factor = chance_at(chance, along, trial + _J - 1, inner)
            if length.has(*word.endless):
                run, factors = product(factor, _J, ONE, length), [*factors, factor]
            else:
                value *= combine(product(factor, _J, ONE, length), space)
            state = {s: combine(substitute(f, {_J: length + 1}), space) for s, f in along.items()}
            trial += length
        if word.endless:
            self._converges(word, value, factors, space)
        return value * run

    def operator(self, weight: sp.Expr) -> tuple[sp.Expr, State | None]:
        """The mean weight, and the one update that can come with a weight other than 0."""
        space, draws = self.model.space, self.model.trial.draws
        weight = substitute(weight, {N: _HELD})
        rows = [row for row in branches(self.model.trial) if substitute(weight, row.drawn) != 0]
        chance = tidy(average_draws(weight, rows), space)
        updates = {tuple(tidy(value, space) for value in row.update.values()) for row in rows}
        certain = len(updates) == 1 and not sp.Tuple(*updates.pop()).has(*draws)
        return chance, dict(rows[0].update) if certain else None

    def repeated(
        self,
        update: State,
        state: State,
        trial: sp.Expr,
        weight: sp.Expr,
        space: Space,
        j: sp.Symbol,
    ) -> State:
        """The state on the j-th trial of a stretch that begins on this trial."""
        first = {s: substitute(value, {N: _HELD}) for s, value in state.items()}
        shifted = {N: substitute(trial, {N: _HELD}) + N - 1}
        moves = {s: substitute(value, shifted) for s, value in update.items()}
        alone = Model(space.including({_HELD: TRIALS}), first, (Event({}, moves),))
        solved = explicit(alone, alone.states)
        self.obligations += solved.obligations(alone)
        if trial == 1 and solved.formulas:
            shown = (equation(At(s.name, N), f) for s, f in solved.formulas.items())
            text = "One operator acts" + ("" if weight == 1 else " while {0} is not 0")
            self.steps.append(Step(text + ", so by induction", (weight,), tuple(shown)))
        return {s: substitute(f, {N: j, _HELD: N}) for s, f in solved.formulas.items()}

    def _converges(self, word: Word, rest: sp.Expr, factors: list[sp.Expr], space: Space) -> None:
        """The ratio test on the one endless sum, whose terms are the run's product times a rest."""
        if len(word.endless) > 1 or len(factors) > 1:
            raise NotApplicable("the statistic has more than one endless sum")
        (count,) = word.endless
        late = space.including(dict.fromkeys([count, _J], Range(sp.Integer(10), integer=True)))
        rest = combine(rest, late)
        ratio = ONE if rest.is_polynomial(count) else substitute(rest, {count: count + 1}) / rest
        for factor in factors:
            ratio *= substitute(combine(factor, late), {_J: count})
        ratio = limit(neat(ratio, late), count, sp.oo, late)
        if ratio.has(Undefined, sp.oo, sp.nan, sp.zoo):
            raise NotApplicable("the series is not known to converge")
        claim = "the series converges, by the ratio test"
        self.obligations.append(Inequality(claim, (ratio < 1) & (ratio > -1), space))


def chance_at(chance: sp.Expr, state: State, trial: sp.Expr, space: Space) -> sp.Expr:
    return by_cases(substitute(chance, {**state, N: trial, _HELD: N}), space, neat)
