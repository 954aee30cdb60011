"""Restating a question as walks on the lattice of event counts, where its model has one."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import holds
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, rewrite, substitute, unfold
from derive.emit.python.lattice import SHRUNK, TRIALS, Walk
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import Branch, average, branches
from derive.solve.engine import solve
from derive.solve.paths import stateful
from derive.solve.query import settle
from derive.solve.result import Result

_MOST_MEANS = 12


def restate(result: Result, form: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, Walk]]:
    """The question with a symbol for each mean, and the walk of each. Raises `NotApplicable`."""
    model, walks = result.model, dict[sp.Symbol, Walk]()
    if model is None or model.continuous or model.opening or result.query.under:
        raise NotApplicable("it is not a question about plain trials")
    values, _ = settle(result.query.given, result.derivation.space)
    question = substitute(_in_means(result, result.query.question), values)
    lattice = _Lattice(model)

    def named(walk: Walk) -> sp.Symbol:
        walks[symbol := sp.Symbol(f"_mean{len(walks)}")] = walk
        return symbol

    if (restarting := lattice.restarting(question, form)) is not None:
        return named(restarting), walks

    return rewrite(
        question, nodes.Expectation, lambda e: named(lattice.to_the_end(e.args[0]))
    ), walks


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


class _Lattice:
    def __init__(self, model: Model) -> None:
        if len(model.states) != 1 or any(
            e.has(model.time, nodes.At) for e in model.trial.expressions
        ):
            raise NotApplicable("the model is not one state with constant operators")
        self.model, ((self.state, self.start),) = model, model.start.items()
        lines = {self._line(row): None for row in branches(model.trial)}
        self.rates = next(iter(lines))[0], next(reversed(lines))[0]
        points = {tidy(shift / (1 - rate), model.space) for rate, shift in lines if rate != 1}
        shrink = all(holds(sp.Ge(rate * (1 - rate), 0), model.space) for rate in self.rates)
        if len(lines) > 2 or len(points) != 1 or not shrink or self.start.has(nodes.Node):
            raise NotApplicable("the model is not one or two operators with one fixed point")
        (point,) = points
        self.distance = self.start - point
        self.value = point + self.distance * SHRUNK

    def _line(self, row: Branch) -> tuple[sp.Expr, sp.Expr]:
        line = row.update[self.state].as_poly(self.state)
        if row.unlisted or line is None or line.degree() > 1 or (line.LC() == 1 and line.TC() != 0):
            raise NotApplicable("an operator is not linear")
        return tidy(line.nth(1), self.model.space), line.nth(0)

    def _in_cell(self, expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> sp.Expr:
        return substitute(expr, {self.state: self.value, **(values or {})})

    def restarting(self, question: sp.Expr, form: sp.Expr) -> Walk | None:
        """For a mean on trial n, or means of totals over all trials, from a free first state."""
        model, n, j = self.model, self.model.time, sp.Symbol("_trial")
        if not self.start.is_Symbol or any(
            e.has(self.start) for e in [*model.trial.expressions, question]
        ):
            return None
        parts = [term.as_coeff_Mul() for term in sp.Add.make_args(question)]
        if not all(isinstance(mean, nodes.Expectation) for _, mean in parts):
            return None
        bodies, rows = [mean.args[0] for _, mean in parts], branches(model.trial)
        steps = tuple(
            ((self._in_cell(sp.Add(*(r.probability for r in own))),),)
            for own in self._by_rate(rows)
        )
        walk = Walk(
            self.rates,
            self.distance,
            (sp.S.One,),
            steps,
            (sp.S.Zero,),
            sp.oo,
            formula=form,
            restart=((self.start, self.value),),
        )
        if all(_moves_with(body, n) for body in bodies):
            return replace(walk, trials=n - 1, restart=(*walk.restart, (n, n - TRIALS)))
        if not all(isinstance(body, sp.Sum) and unfold(body)[2:] == (1, sp.oo) for body in bodies):
            return None
        terms = [substitute(term, {index: j}) for term, index, _, _ in map(unfold, bodies)]
        if not all(_moves_with(term, j) for term in terms):
            return None
        first = [solve(model, nodes.Expectation(substitute(term, {j: 1}), True)) for term in terms]
        if any(mean.conditions or mean.form.has(nodes.Computed) for mean in first):
            return None
        reward = sp.Add(*(weight * mean.form for (weight, _), mean in zip(parts, first)))
        return replace(walk, reward=substitute(reward, {self.start: self.value}))

    def _by_rate(self, rows: list[Branch]) -> list[list[Branch]]:
        """The rows of each kind of event. With one operator, the second kind never happens."""
        first = [row for row in rows if self._line(row)[0] == self.rates[0]]
        return [first, [row for row in rows if row not in first]]

    def to_the_end(self, body: sp.Expr) -> Walk:
        """Counters and flags are added to the model, and each cell holds their moments."""
        model, function, horizon = stateful(self.model, body)
        added = [state for state in model.states if state != self.state]
        kinds, monomials = self._by_rate(branches(model.trial)), [sp.S.One]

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
        return Walk(self.rates, self.distance, starts, steps, listed(weights), horizon - 1)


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
