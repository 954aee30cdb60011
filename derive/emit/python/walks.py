"""Restating a question as walks on the lattice of event counts, where its model has one."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import holds
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, outermost, rewrite, substitute, unfold
from derive.emit.python.lattice import SHRUNK, TRIALS, Walk
from derive.errors import NotApplicable
from derive.model.model import Model
from derive.model.operator import Branch, average, branches
from derive.solve.paths import stateful
from derive.solve.query import settle
from derive.solve.result import Result

_MOST_MEANS = 12
_LONGEST_LAG = 4


def restate(result: Result, form: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, Walk]]:
    """The question with a symbol for each mean, and the walk of each. Raises `NotApplicable`."""
    model, walks = result.model, dict[sp.Symbol, Walk]()
    if model is None or model.continuous or model.opening or result.query.under:
        raise NotApplicable("it is not a question about plain trials")
    values, _ = settle(result.query.given, result.derivation.space)
    question = substitute(_in_means(result, result.query.question), values)
    lattice = _Lattice(model)

    def walk(node: sp.Basic) -> sp.Symbol:
        symbol = sp.Symbol(f"_mean{len(walks)}")
        restarting = lattice.restarting(node.args[0], form) if node == question else None
        walks[symbol] = restarting or lattice.to_the_end(node.args[0])
        return symbol

    return rewrite(question, nodes.Expectation, walk), walks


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
        self.rates = tuple(rate for rate, _ in lines)
        points = {tidy(shift / (1 - rate), model.space) for rate, shift in lines if rate != 1}
        shrink = all(holds(sp.Ge(rate * (1 - rate), 0), model.space) for rate in self.rates)
        if len(lines) != 2 or len(points) != 1 or not shrink or self.start.has(nodes.Node):
            raise NotApplicable("the model is not two operators with one fixed point")
        (point,) = points
        self.value = point + (self.start - point) * SHRUNK

    def _line(self, row: Branch) -> tuple[sp.Expr, sp.Expr]:
        line = row.update[self.state].as_poly(self.state)
        if row.unlisted or line is None or line.degree() > 1 or (line.LC() == 1 and line.TC() != 0):
            raise NotApplicable("an operator is not linear")
        return tidy(line.nth(1), self.model.space), line.nth(0)

    def _in_cell(self, expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> sp.Expr:
        return substitute(expr, {self.state: self.value, **(values or {})})

    def restarting(self, body: sp.Expr, form: sp.Expr) -> Walk | None:
        """For a mean on one trial or a total over all, if the start is a free parameter."""
        model, n, zero = self.model, self.model.time, sp.S.Zero
        used = [*model.trial.expressions, body]
        if not self.start.is_Symbol or any(part.has(self.start) for part in used):
            return None
        rows = branches(model.trial)
        stay, rise = (
            self._in_cell(sp.Add(*(r.probability for r in rows if self._line(r)[0] == rate)))
            for rate in self.rates
        )
        restart = ((self.start, self.value),)
        if not isinstance(body, sp.Sum):
            if self._ahead(body, n) is None:
                return None
            steps = (((stay,),), ((rise,),))
            return Walk(
                self.rates, (sp.S.One,), steps, (zero,), n - 1, form, (*restart, (n, n - TRIALS))
            )
        term, j, low, high = unfold(body)
        if (low, high) != (1, sp.oo) or (reward := self._ahead(term, j)) is None:
            return None
        reward = self._in_cell(tidy(reward, model.space))
        steps = tuple(((chance, zero), (chance * reward, chance)) for chance in (stay, rise))
        return Walk(self.rates, (sp.S.One, zero), steps, (zero, sp.S.One), sp.oo, form, restart)

    def _ahead(self, body: sp.Expr, trial: sp.Symbol) -> sp.Expr | None:
        """The mean of what happens on a trial and just after it, given the state on that trial."""
        lags = {node: node.index - trial for node in outermost(body, nodes.At)}
        if not all(lag in range(_LONGEST_LAG + 1) for lag in lags.values()):
            return None
        if trial in substitute(body, {node: sp.Dummy() for node in lags}).free_symbols:
            return None
        for lag in range(max(lags.values(), default=0), -1, -1):
            now = {node: sp.Dummy() for node in lags if lags[node] == lag}
            bare = {dummy: sp.Symbol(node.name) for node, dummy in now.items()}
            body = sp.Add(
                *(
                    substitute(
                        average(substitute(body, now), [row]),
                        {d: row.drawn.get(x, x) for d, x in bare.items()},
                    )
                    for row in branches(self.model.trial)
                )
            )
        return body

    def to_the_end(self, body: sp.Expr) -> Walk:
        """Counters and flags are added to the model, and each cell holds their moments."""
        model, function, horizon = stateful(self.model, body)
        added = [state for state in model.states if state != self.state]
        rows, monomials = branches(model.trial), [sp.S.One]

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

        def moved(monomial: sp.Expr, rate: sp.Expr) -> dict[sp.Expr, sp.Expr]:
            own = [replace(r, probability=sp.S.One) for r in rows]
            chosen = [(r, bare) for r, bare in zip(rows, own) if self._line(r)[0] == rate]
            return expanded(
                sp.Add(*(r.probability * average(monomial, [bare]) for r, bare in chosen))
            )

        def listed(terms: Mapping[sp.Expr, sp.Expr]) -> tuple[sp.Expr, ...]:
            return tuple(terms.get(monomial, sp.S.Zero) for monomial in monomials)

        weights = expanded(function)
        moves = [[moved(monomial, rate) for rate in self.rates] for monomial in monomials]
        for move in (entry for pair in moves for terms in pair for entry in terms.values()):
            if move.could_extract_minus_sign() and move.is_Mul and not move.has(SHRUNK):
                raise NotApplicable("the statistic has terms of both signs")
        steps = tuple(tuple(listed(pair[kind]) for pair in moves) for kind in (0, 1))
        starts = tuple(substitute(monomial, model.start) for monomial in monomials)
        return Walk(self.rates, starts, steps, listed(weights), horizon - 1)
