"""Statistics of a whole path as functions of one state.

A sum, a run, a lag or a first passage is a counter or a flag added to the model, so that every
method needs to know only how to average a function of the state.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from derive.algebra.graphs import maximal
from derive.algebra.nodes import At, Before, Changes, Count, First, Last, Passage
from derive.algebra.scoped import Product, Sum
from derive.algebra.sign import holds
from derive.algebra.space import TRIALS
from derive.algebra.tree import (
    fresh,
    indicator,
    outermost,
    piecewise,
    rewrite,
    substitute,
    unfold,
)
from derive.errors import NotApplicable
from derive.model.model import Event, Model

_WINDOW = 40  # the longest lag, and the longest sum or product that is written out


class Stateful(NamedTuple):
    """E(body) is the mean of `function` of the state of `model` on trial `horizon`.

    The model's current trial is `model.time`, a fresh symbol; `n` is the question's own.
    The horizon may be `oo`, or the `Max` of several trials.
    """

    model: Model
    function: sp.Expr
    horizon: sp.Expr


def stateful(model: Model, body: sp.Expr) -> Stateful:
    return described(model, body)[0]


def described(model: Model, body: sp.Expr) -> tuple[Stateful, Mapping[sp.Symbol, sp.Expr]]:
    """As `stateful`, with what each added variable stands for in the end."""
    if body.has(Changes, Count, Before, sp.Integral) or model.continuous:
        raise NotApplicable("the question is about continuous time")
    body = without_passages(body, model)
    builder = _Builder(model, body)
    flat = builder.flatten(body)
    points = [node for node in outermost(flat, At) if builder.is_variable(node)]
    for node in points:
        # An added variable keeps its first value, 0 or 1, before the first trial.
        begun = holds(sp.Ge(node.index, 1, evaluate=False), model.space)
        if not begun and node.variable in model.variables:
            raise NotApplicable(f"the trial {node.index} may come before the first")
        if node.index is not sp.oo and not model.space.is_integer(node.index):
            raise NotApplicable(f"the trial {node.index} may not be a whole number")
    horizon = _latest([builder.known_from(node) for node in points], model)
    # A draw at the limit is held for one trial, so the states beside it must be held too.
    held = any(node.index is sp.oo and node.variable in model.trial.draws for node in points)
    values = {node: builder.remembered(node, horizon, held) for node in points}
    function = substitute(flat, values)
    return Stateful(builder.finished(horizon), function, horizon), builder.meanings


def _latest(trials: list[sp.Expr], model: Model) -> sp.Expr:
    if sp.oo in trials:
        return sp.oo
    kept = maximal(
        [sp.S.One, *trials], lambda a, b: holds(sp.Ge(a, b, evaluate=False), model.space)
    )
    return kept[0] if len(kept) == 1 else sp.Max(*kept, evaluate=False)


def without_passages(body: sp.Expr, model: Model) -> sp.Expr:
    """Write `first`, and comparisons of `first` or `last`, by products over trials."""

    def never(node: Passage, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        test, trial = node.args
        index = fresh([test, low, high])
        return Product(1 - indicator(substitute(test, {trial: index})), (index, low, high))

    def at_most(node: Passage, k: sp.Expr) -> sp.Expr:
        if isinstance(node, First):
            return 1 - never(node, sp.S.One, k)
        return indicator(sp.Ge(k, 0)) * never(node, k + 1, sp.oo)

    def compared(test: sp.Rel) -> sp.Basic:
        test = test.reversed if isinstance(test.rhs, Passage) else test
        node, k = test.args
        if not isinstance(node, Passage) or k.has(Passage, At):
            return test
        if k is sp.oo and isinstance(node, First):
            up_to, below = sp.S.One, at_most(node, k)
        elif model.space.is_integer(k):
            up_to, below = at_most(node, k), at_most(node, k - 1)
        else:
            return test
        truth = {"==": up_to - below, "<=": up_to, "<": below}
        truth |= {"!=": 1 - truth["=="], ">": 1 - up_to, ">=": 1 - below}
        return sp.Eq(truth[test.rel_op], 1, evaluate=False)

    def waited(node: First) -> sp.Expr:
        index = fresh([body])
        return Sum(never(node, sp.S.One, index - 1), (index, 1, sp.oo))

    if not body.has(Passage):
        return body
    return rewrite(rewrite(body, sp.Rel, compared), First, waited)


@dataclass(frozen=True)
class _Gathering:
    """A variable that changes only from trial `low` on."""

    low: sp.Expr
    update: sp.Expr
    idle: bool = False  # it stays put before `low` of its own accord


class _Builder:
    def __init__(self, model: Model, body: sp.Expr) -> None:
        self.taken = [body, *model.names]
        self.time = self._name("ijl")
        if model.opening:
            raise NotApplicable("the scenario does not begin at the model's start")
        self.model = model.mapped(lambda expr: substitute(expr, {model.time: self.time}))
        self.start, self.update = dict(self.model.start), dict(self.model.trial.update)
        self.gathering: dict[sp.Symbol, _Gathering] = {}
        self.copies: dict[sp.Symbol, tuple[sp.Symbol, sp.Basic]] = {}
        self.meanings: dict[sp.Symbol, sp.Expr] = {}
        self.known: dict[object, sp.Symbol] = {}

    def _name(self, letters: str) -> sp.Symbol:
        self.taken.append(fresh(self.taken, letters))
        return self.taken[-1]

    def _add(self, key: object, letters: str, start: int) -> tuple[sp.Symbol, bool]:
        new = key not in self.known
        if new:
            self.known[key] = self._name(letters)
            self.start[self.known[key]] = sp.Integer(start)
        return self.known[key], new

    def is_variable(self, node: At) -> bool:
        return node.variable in self.start or self._is_draw(node)

    def _is_draw(self, node: At) -> bool:
        return node.variable in self.model.trial.draws

    def _random(self, expr: sp.Basic) -> list[At]:
        return [node for node in outermost(expr, At) if self.is_variable(node)]

    def known_from(self, node: At) -> sp.Expr:
        """The first trial whose state can hold the value."""
        return node.index + int(self._is_draw(node))

    def flatten(self, expr: sp.Basic) -> sp.Basic:
        """Replace each sum, product and `last` over trials by an added state at a trial."""
        if not self._random(expr) or isinstance(expr, At):
            if isinstance(expr, At) and self._random(expr.index):
                raise NotApplicable("a trial's number is itself random")
            return expr
        if expr.is_Pow and isinstance(expr.exp, sp.Sum):
            if self._random(expr.base):
                raise NotApplicable("a random number is raised to a random sum")
            term, *limits = unfold(expr.exp)
            return self.flatten(Product(expr.base**term, tuple(limits)))
        if isinstance(expr, Last):
            return self._last(expr)
        if isinstance(expr, sp.Sum | sp.Product):
            return self._fold(expr)
        return rewrite(expr, (sp.Sum, sp.Product, Last, At, sp.Pow), self._inside)

    def _inside(self, node: sp.Basic) -> sp.Basic:
        plain = node.is_Pow and not isinstance(node.exp, sp.Sum)
        return self.flatten(node.base) ** self.flatten(node.exp) if plain else self.flatten(node)

    def _fold(self, node: sp.Sum | sp.Product) -> sp.Expr:
        term, index, low, high = unfold(node)
        adds = isinstance(node, sp.Sum)
        if self._random(sp.Tuple(low, high)):
            raise NotApplicable("the limits of a sum or a product are random")
        if (high - low).is_Integer and high - low < (4 if adds and low.is_Integer else _WINDOW):
            terms = (substitute(term, {index: low + k}) for k in range(high - low + 1))
            return self.flatten((sp.Add if adds else sp.Mul)(*terms))
        if adds and any(index not in at.free_symbols for at in self._random(term)):
            parts = [part.as_independent(index, as_Add=False) for part in sp.Add.make_args(term)]
            if len(parts) > 1 or parts[0][0] != 1:
                return self.flatten(sp.Add(*(a * Sum(b, (index, low, high)) for a, b in parts)))
        # An inner sum that ends near this index is the same variable on every trial.
        outer = self.model
        self.model = replace(outer, space=outer.space.including({index: TRIALS}))
        now, shift, idle = self._now(self.flatten(term), index, low, 0 if adds else 1)
        self.model = outer
        if now.has(index):
            raise NotApplicable("an inner sum or product depends on the outer index")
        state, new = self._add((adds, now, low + shift), "CDGH" if adds else "FUVW", int(not adds))
        if new:
            update = state + now if adds else state * now
            self.gathering[state] = _Gathering(low + shift, update, idle)
            self.meanings[state] = node.func(term, (index, low, self.time - 1 - shift))
        return At(state.name, sp.oo if high is sp.oo else high + shift + 1)

    def _last(self, node: Last) -> sp.Expr:
        test, index = node.args
        hit, shift, idle = self._now(self.flatten(indicator(test)), index, sp.S.One, 0)
        trial, _ = self._add("trial", "TK", 1)
        self.update[trial], self.meanings[trial] = trial + 1, self.time
        state, _ = self._add(node, "LM", 0)
        update = state + hit * (trial - shift - state)
        self.gathering[state] = _Gathering(sp.S.One + shift, update, idle)
        self.meanings[state] = Last(sp.And(test, index < self.time - shift), index)
        return At(state.name, sp.oo)

    def _now(
        self, term: sp.Expr, index: sp.Symbol, low: sp.Expr, neutral: int
    ) -> tuple[sp.Expr, sp.Expr, bool]:
        """A term as it is seen `shift` trials later, and whether it is neutral before `low`."""
        nodes = self._random(term)
        offsets = [node.index - index for node in nodes]
        if any(o.has(index) or not (o - offsets[0]).is_Integer for o in offsets):
            raise NotApplicable("the trials in one term are not a fixed number apart")
        shift = max(offsets, key=lambda offset: offset - offsets[0], default=sp.S.Zero)
        earliest = min(offsets, key=lambda offset: offset - shift, default=shift)
        if (low + earliest).is_number and low + earliest < 1:
            raise NotApplicable("a term comes before the first trial")
        values = {node: self._lag(node.name, shift - o) for node, o in zip(nodes, offsets)}
        now = substitute(term, {**values, index: self.time - shift})
        # A lag is 0 until it is filled, which often silences the early terms.
        unfilled = {
            values[node]: 0
            for node, offset in zip(nodes, offsets)
            if low + offset == 1 and offset != shift
        }
        return now, shift, low + shift == 1 or substitute(now, unfilled) == neutral

    def _lag(self, name: str, depth: sp.Expr) -> sp.Symbol:
        if depth > _WINDOW:
            raise NotApplicable(f"a lag is longer than {_WINDOW} trials")
        if depth == 0:
            return sp.Symbol(name)
        previous = self._lag(name, depth - 1)
        state, _ = self._add((name, depth), "uvwz", 0)
        self.update[state], self.meanings[state] = previous, At(name, self.time - depth)
        return state

    def remembered(self, node: At, horizon: sp.Expr, held: bool) -> sp.Symbol:
        """The variable that holds a value on the last trial."""
        source = node.variable
        lagged = held and source in self.model.start
        if self.known_from(node) == horizon and not self._is_draw(node) and not lagged:
            return source
        if node.index is sp.oo:
            return self._lag(node.name, sp.S.One)
        state, _ = self._add(node, "SRQ", 0)
        if self._is_draw(node):
            self.copies[state] = (source, sp.Eq(self.time, node.index, evaluate=False))
        else:
            # It follows its source until that trial, so it is ready on that very trial.
            self.start[state] = source
            self.copies[state] = (source, sp.Lt(self.time, node.index, evaluate=False))
        self.meanings[state] = node
        return state

    def _begun(self, trial: int) -> sp.Expr:
        """1 from this trial on; a flag, so that an endless model need not depend on the trial."""
        if trial <= 1:
            return sp.S.One
        previous = self._begun(trial - 1)
        state, _ = self._add(("begun", trial), "BO", 0)
        self.update[state], self.meanings[state] = previous, indicator(self.time >= trial)
        return state

    def finished(self, horizon: sp.Expr) -> Model:
        for state, change in self.gathering.items():
            tests, update = [], change.update
            if horizon is sp.oo and change.low.is_Integer and change.low <= 8 and not change.idle:
                update = state + self._begun(int(change.low)) * (update - state)
            elif not change.idle:
                tests.append(sp.Ge(self.time, change.low, evaluate=False))
            self.update[state] = piecewise([(update, sp.And(*tests)), (state, sp.true)])
        for state, (source, when) in self.copies.items():
            self.update[state] = piecewise(
                [(self.update.get(source, source), when), (state, sp.true)]
            )
        return replace(
            self.model,
            space=self.model.space.including({self.time: TRIALS}),
            start=self.start,
            events=(Event(self.model.trial.draws, self.update),),
            counter=self.time,
        )
