"""Restating a question as walks on the lattice of event counts, where its model has one."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import settle
from derive.algebra.sign import holds
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, rewrite, substitute, unfold
from derive.emit.python.lattice import SHRUNK, TRIALS, Walk
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import Branch, average, branches
from derive.model.reach import state_space
from derive.question.paths import stateful
from derive.solve.engine import solve
from derive.solve.result import Result

_MOST_MEANS = 12


def of_result(result: Result) -> tuple["Lattice", sp.Expr]:
    """The model's lattice, and the question in plain means. Raises `NotApplicable`."""
    model = result.model
    if model is None or model.continuous or model.opening or result.query.under:
        raise NotApplicable("it is not a question about plain trials")
    values, _ = settle(result.query.given, result.derivation.space)
    return Lattice(model), substitute(_in_means(result, result.query.question), values)


def restate(
    lattice: "Lattice", question: sp.Expr, form: sp.Expr
) -> tuple[sp.Expr, dict[sp.Symbol, Walk]]:
    """The question with a symbol for each mean, and the walk of each. Raises `NotApplicable`."""
    if len(lattice.rates) > 2:
        raise NotApplicable("the lattice of more than two operators is too large to walk")
    walks: dict[sp.Symbol, Walk] = {}

    def named(walk: Walk) -> sp.Symbol:
        walks[symbol := sp.Symbol(f"_mean{len(walks)}")] = walk
        return symbol

    if (restarting := lattice.restarting(question, form)) is not None:
        return named(restarting), walks

    def mean(node: sp.Basic) -> sp.Symbol:
        try:
            return named(lattice.to_the_end(node.args[0]))
        except NotApplicable:
            return named(lattice.to_the_trial(node.args[0]))

    return rewrite(question, nodes.Expectation, mean), walks


def _in_means(result: Result, expr: sp.Basic) -> sp.Basic:
    def mean(body: sp.Expr) -> sp.Expr:
        return nodes.Expectation(body, True)

    def restated(node: sp.Basic) -> sp.Basic:
        if isinstance(node, nodes.Named):
            query = result.derivation.results.get(node.name)
            moved = result.model and node.bindings.keys() & set(result.model.parameters)
            if query is None or query.under or query.given or moved:
                raise NotApplicable("it uses a result about another model")
            return substitute(_in_means(result, query.question), node.bindings)
        if isinstance(node, nodes.Request) or node.args[-1] is not sp.true:
            raise NotApplicable("it is not made of plain means")
        a, b = node.args[0], node.args[-2]
        if isinstance(node, nodes.Variance | nodes.Covariance):
            return mean(a * b) - mean(a) * mean(b)
        return mean(indicator(a)) if isinstance(node, nodes.Probability) else node

    return rewrite(expr, nodes.Question, restated)


class Lattice:
    """One state, which each operator shrinks towards the same point at its own rate."""

    def __init__(self, model: Model) -> None:
        if len(model.states) != 1 or any(
            e.has(model.time, nodes.At) for e in model.trial.expressions
        ):
            raise NotApplicable("the model is not one state with constant operators")
        self.model, ((self.state, self.start),) = model, model.start.items()
        lines = {self._line(row): None for row in branches(model.trial)}
        self.rates = tuple(rate for rate, _ in lines)
        points = {tidy(shift / (1 - rate), model.space) for rate, shift in lines if rate != 1}
        shrink = all(holds(sp.Ge(rate * (1 - rate), 0), model.space) for rate in self.rates)
        if len(points) != 1 or not shrink or self.start.has(nodes.Node):
            raise NotApplicable("the model is not linear operators with one fixed point")
        (self.point,) = points
        self.distance = self.start - self.point
        self.value = self.point + self.distance * SHRUNK
        kinds = self._by_rate(branches(model.trial))[:-1]
        self.chances = [sp.Add(*(row.probability for row in own)) for own in kinds]

    def _line(self, row: Branch) -> tuple[sp.Expr, sp.Expr]:
        line = row.update[self.state].as_poly(self.state)
        if row.unlisted or line is None or line.degree() > 1 or (line.LC() == 1 and line.TC() != 0):
            raise NotApplicable("an operator is not linear")
        return tidy(line.nth(1), self.model.space), line.nth(0)

    def _in_cell(self, expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> sp.Expr:
        return substitute(expr, {self.state: self.value, **(values or {})})

    def _terms(self, question: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        """The weight and the body of each mean, if the question is a sum of them."""
        parts = [term.as_coeff_Mul() for term in sp.Add.make_args(question)]
        plain = all(isinstance(mean, nodes.Expectation) for _, mean in parts)
        return [(weight, mean.args[0]) for weight, mean in parts] if plain else []

    def given_state(self, body: sp.Expr, trial: sp.Symbol) -> sp.Expr:
        """The mean of what concerns a trial and later ones, given the state on that trial."""
        if not _moves_with(body, trial):
            raise NotApplicable("it depends on earlier trials")
        start = self.start if self._is_free(body) else sp.Symbol("_first")
        known = state_space(self.model).ranges[self.state]
        space = (
            self.model.space if start == self.start else self.model.space.including({start: known})
        )
        model = replace(self.model, space=space, start={self.state: start})
        first = solve(model, nodes.Expectation(substitute(body, {trial: 1}), True))
        if first.conditions or first.form.has(nodes.Computed):
            raise NotApplicable("its mean from a given state has no plain formula")
        return substitute(first.form, {start: self.state})

    def _is_free(self, expr: sp.Expr) -> bool:
        """Whether the first state is a parameter that has no other role."""
        others = [*self.model.trial.expressions, expr]
        return self.start.is_Symbol and not any(e.has(self.start) for e in others)

    def reward(self, question: sp.Expr) -> sp.Expr | None:
        """For means of totals over all trials: what each trial adds, given its state."""
        rewards, j = [], sp.Symbol("_trial")
        for weight, body in self._terms(question):
            if not isinstance(body, sp.Sum) or unfold(body)[2:] != (1, sp.oo):
                return None
            term, index, _, _ = unfold(body)
            try:
                rewards.append(weight * self.given_state(substitute(term, {index: j}), j))
            except NotApplicable:
                return None
        return sp.Add(*rewards) if rewards else None

    def restarting(self, question: sp.Expr, form: sp.Expr) -> Walk | None:
        """For a mean on trial n, or means of totals over all trials, from a free first state."""
        if not self._is_free(question):
            return None
        n, terms = self.model.time, self._terms(question)
        walk = replace(
            self._plain(sp.S.Zero, sp.oo), formula=form, restart=((self.start, self.value),)
        )
        if terms and all(_moves_with(body, n) for _, body in terms):
            return replace(walk, trials=n - 1, restart=(*walk.restart, (n, n - TRIALS)))
        reward = self.reward(question)
        return None if reward is None else replace(walk, reward=self._in_cell(reward))

    def _by_rate(self, rows: list[Branch]) -> list[list[Branch]]:
        """The rows of each kind of event, and then those of a kind that never happens."""
        return [[row for row in rows if self._line(row)[0] == r] for r in self.rates] + [[]]

    def to_the_trial(self, body: sp.Expr) -> Walk:
        """For what concerns trial n and later ones: its mean given the state there is a weight."""
        weight = self._in_cell(self.given_state(body, self.model.time))
        return self._plain(weight, self.model.time - 1)

    def _plain(self, weight: sp.Expr, trials: sp.Expr) -> Walk:
        """Each cell holds only its probability."""
        steps = tuple(((self._in_cell(chance),),) for chance in [*self.chances, sp.S.Zero][:2])
        rates = self.rates[0], self.rates[-1]
        return Walk(rates, self.distance, (sp.S.One,), steps, (weight,), trials)

    def to_the_end(self, body: sp.Expr) -> Walk:
        """Counters and flags are added to the model, and each cell holds their moments."""
        model, function, horizon = stateful(self.model, body)
        added = [state for state in model.states if state != self.state]
        kinds, monomials = self._by_rate(branches(model.trial))[:2], [sp.S.One]

        def expanded(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
            polynomial = expr.as_poly(*added) if added else None
            if added and polynomial is None:
                raise NotApplicable("the statistic is not a polynomial in its counters")
            terms = polynomial.terms() if polynomial else [((), expr)]
            found = {sp.Mul(*map(sp.Pow, added, powers)): c for powers, c in terms}
            monomials.extend(m for m in found if m not in monomials)
            if len(monomials) > _MOST_MEANS:
                raise NotApplicable("the statistic needs too many moments")
            return {m: self._in_cell(c, {model.time: TRIALS + 1}) for m, c in found.items()}

        def listed(terms: Mapping[sp.Expr, sp.Expr]) -> tuple[sp.Expr, ...]:
            return tuple(terms.get(monomial, sp.S.Zero) for monomial in monomials)

        weights = expanded(function)
        moves = [[expanded(average(monomial, own)) for own in kinds] for monomial in monomials]
        for move in (entry for pair in moves for terms in pair for entry in terms.values()):
            if move.could_extract_minus_sign() and move.is_Mul and not move.has(SHRUNK):
                raise NotApplicable("the statistic has terms of both signs")
        steps = tuple(tuple(listed(pair[kind]) for pair in moves) for kind in (0, 1))
        starts = tuple(substitute(monomial, model.start) for monomial in monomials)
        rates = self.rates[0], self.rates[-1]
        return Walk(rates, self.distance, starts, steps, listed(weights), horizon - 1)


def _moves_with(body: sp.Basic, trial: sp.Symbol) -> bool:
    """Whether it concerns only that trial and later ones, and in the same way for every trial."""
    if isinstance(body, nodes.At):
        lag = body.index - trial
        return not lag.has(trial) and not any(
            t.could_extract_minus_sign() for t in sp.Add.make_args(lag)
        )
    if isinstance(body, sp.Sum | sp.Product):
        term, index, low, high = unfold(body)
        follows = _moves_with(nodes.At("", low), trial) and not (high - trial).has(trial)
        return follows and not term.has(trial) and _moves_with(term, index)
    return (
        body != trial
        and not isinstance(body, nodes.Passage)
        and all(_moves_with(arg, trial) for arg in body.args)
    )
