"""A model's likelihood as a recursion over the trials: the forward algorithm, in symbols.

States that the data determine are carried as they are. Hidden states are listed, and a weight is
carried for each joint value. A state that only a random start hides is carried once for each start.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.graphs import closure
from derive.algebra.tree import indicator, outermost, piecewise, substitute
from derive.data.generation.densities import barrier, chance, log_chance, loosened, requirements
from derive.data.generation.rounding import Rounding, with_blurs
from derive.data.roles import Roles
from derive.errors import NoMethod
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.model.operator import starts

MOST_HIDDEN = 300

Values = dict[sp.Symbol, sp.Expr]
Configuration = tuple[int, tuple[sp.Expr, ...]]  # which start, and the hidden states' values


@dataclass(frozen=True)
class Recursion:
    """The log-likelihood is the sum over trials of `term`, plus the log of the weights' sum."""

    columns: tuple[sp.Symbol, ...]  # what a trial reads: the observed draws, then its number
    start: Mapping[sp.Symbol, sp.Expr]  # of what is carried; the weights come last
    update: Mapping[sp.Symbol, sp.Expr]
    term: sp.Expr
    weights: int = 0
    requirements: tuple[sp.Basic, ...] = ()  # on the parameters, for the model to be one
    doubt: sp.Expr = sp.S.Zero  # positive on a trial that floating point cannot decide

    def strictly(self) -> "Recursion":
        """The same, but with a term of infinity on such a trial."""
        if self.doubt == 0:
            return self
        unsure = sp.Gt(self.doubt, 0, evaluate=False)
        return replace(self, term=piecewise([(sp.oo, unsure), (self.term, sp.true)]))


@dataclass(frozen=True)
class _Path:
    """One way through a trial from one configuration."""

    values: Values
    evidence: sp.Expr = sp.S.One  # the factors that depend on the data
    prior: sp.Expr = sp.S.One


class _MustBeListed(Exception):
    """A hidden state takes its value from this state, so that must be listed too."""


def recursion(model: Model, roles: Roles, horizon: int | None = None) -> Recursion:
    """With a horizon, a hidden state need only be finite over that many trials."""
    model = replace(model, start={state: model.start[state] for state in roles.states})
    update = model.trial.update

    def dependants(symbol: sp.Symbol) -> list[sp.Symbol]:
        return [state for state in model.states if symbol in update[state].free_symbols]

    first = starts(model)
    for state in (state for row in first for state in row.unlisted):
        raise NoMethod(f"the start of {state} cannot be summed out: its values cannot be listed")
    random = [s for s in model.states if len({row.update[s] for row in first}) > 1]
    hidden = closure(roles.latent, dependants)
    copied = [state for state in model.states if state in closure(random, dependants) - hidden]
    plain = [state for state in model.states if state not in (*hidden, *copied)]
    while True:
        listed = [state for state in model.states if state in hidden]
        try:
            return _Builder(model, roles, listed, copied, plain).build(horizon)
        except _MustBeListed as error:
            hidden |= closure(error.args, lambda s: update[s].free_symbols & {*model.states})


@dataclass
class _Builder:
    model: Model
    roles: Roles
    listed: Sequence[sp.Symbol]
    copied: Sequence[sp.Symbol]
    plain: Sequence[sp.Symbol]
    originals: dict[sp.Symbol, sp.Symbol] = field(default_factory=dict)  # of the copies
    requirements: dict[sp.Basic, None] = field(default_factory=dict)

    def build(self, horizon: int | None) -> Recursion:
        model, draws = self.model, self.model.trial.draws
        first = starts(model)
        tracks: dict[tuple[sp.Expr, ...], int] = {}
        prior: dict[Configuration, sp.Expr] = {}
        for row in first:
            track = tracks.setdefault(tuple(row.update[s] for s in self.copied), len(tracks))
            key = (track, tuple(sp.expand(row.update[s]) for s in self.listed))
            prior[key] = prior.get(key, 0) + row.probability
        start = {state: first[0].update[state] for state in self.plain}
        update = {state: model.trial.update[state] for state in self.plain}
        copies = [{s: sp.Symbol(f"_{s}_{k}") for s in self.copied} for k in tracks.values()]
        for values, copy in zip(tracks, copies):
            start |= dict(zip(copy.values(), values))
            self.originals |= {symbol: state for state, symbol in copy.items()}
            update |= {copy[s]: substitute(model.trial.update[s], copy) for s in self.copied}
        self._checks([law for law in model.start.values() if isinstance(law, Distribution)])
        shared = [draws[draw] for draw in self._shared]
        term = sp.Add(*(log_chance(draws[draw], draw) for draw in self._shared))
        term += barrier(self._checks(shared))
        weights: Values = {}
        if self.listed or self.copied or self.roles.latent:
            symbols, weights, checks = self._weights(list(prior), copies, horizon)
            start |= {symbol: prior.get(key, sp.S.Zero) for key, symbol in symbols.items()}
            term += barrier(checks)
        if len(weights) == 1:
            ((symbol, total),) = weights.items()
            term = substitute(term + sp.log(total, evaluate=False), {symbol: sp.S.One})
            weights.clear()
            del start[symbol]
        columns = (*self.roles.observed, model.time)
        return self._guarded(
            Recursion(columns, start, update | weights, term, len(weights), (*self.requirements,))
        )

    def _guarded(self, plain: Recursion) -> Recursion:
        """With the model's comparisons decided, and the blurs that those need."""
        rounding = Rounding.of(self.model, simulated=False)
        if not rounding.fragile([*self.model.start.values(), *self.model.trial.expressions]):
            return plain
        copies = {c.name for c, state in self.originals.items() if state.name in rounding.computed}
        rounding = replace(rounding, computed={*rounding.computed, *copies})
        parts = [plain.term, *plain.update.values()]
        steps = [*plain.start.items(), *plain.update.items()]
        tracked = rounding.tracked([plain.term, *(value for _, value in steps)], steps)
        start = with_blurs(rounding, plain.start, tracked)
        update = with_blurs(rounding, plain.update, tracked)
        term, doubt = rounding.decided(plain.term), rounding.doubt(parts)
        return replace(plain, start=start, update=update, term=term, doubt=doubt)

    @property
    def _shared(self) -> list[sp.Symbol]:
        """The scored draws whose law is the same whatever is hidden."""
        unseen = {*self.listed, *self.copied, *self.roles.latent}
        draws = self.model.trial.draws
        return [draw for draw in self.roles.scored if not draws[draw].free_symbols & unseen]

    def _checks(self, laws: Sequence[Distribution]) -> list[sp.Basic]:
        """What must be tested on each trial. What the parameters alone must meet is recorded."""
        checks = []
        for test in dict.fromkeys(test for law in laws for test in requirements(law)):
            if test.free_symbols and test.free_symbols <= set(self.roles.parameters):
                self.requirements[test] = None
            elif test.free_symbols or test.func(*test.args) is not sp.true:
                checks.append(loosened(test))
        return checks

    def _weights(
        self, reached: list[Configuration], copies: Sequence[Values], horizon: int | None
    ) -> tuple[dict[Configuration, sp.Symbol], Values, list[sp.Basic]]:
        """A symbol for each configuration's weight, its next value, and the checks."""
        depth = dict.fromkeys(reached, 0)
        inflow: dict[Configuration, list[sp.Expr]] = {key: [] for key in reached}
        symbols: dict[Configuration, sp.Symbol] = {}
        checks = []
        for key in reached:
            weight = symbols[key] = sp.Symbol(f"_weight_{len(symbols)}")
            if depth[key] == horizon:
                continue
            track, values = key
            paths, laws = self._paths({**copies[track], **dict(zip(self.listed, values))})
            empty = sp.Eq(weight, 0, evaluate=False)
            checks += [sp.Or(empty, test, evaluate=False) for test in self._checks(laws)]
            moves: dict[tuple[Configuration, sp.Expr], sp.Expr] = {}
            for path in paths:
                after = [substitute(self.model.trial.update[s], path.values) for s in self.listed]
                for guard, target in _resolved(sp.Tuple(*after)):
                    move = ((track, self._finite(target)), guard * path.evidence)
                    moves[move] = moves.get(move, 0) + path.prior
            for (target_key, evidence), share in moves.items():
                if target_key not in depth:
                    depth[target_key], inflow[target_key] = depth[key] + 1, []
                    reached.append(target_key)
                inflow[target_key].append(weight * evidence * share)
            if len(reached) > MOST_HIDDEN:
                raise self._refusal(f"more than {MOST_HIDDEN} values would have to be listed")
        return symbols, {symbols[key]: sp.Add(*inflow[key]) for key in reached}, checks

    def _paths(self, values: Values) -> tuple[list[_Path], list[Distribution]]:
        """The ways through a trial, and the laws met on them."""
        update, roles = self.model.trial.update, self.roles
        steering = set().union(*(update[state].free_symbols for state in self.listed))
        weighed = set(roles.scored) - set(self._shared)
        paths, laws = [_Path(values)], []
        for draw, general in self.model.trial.draws.items():
            if draw not in (*roles.latent, *weighed) and draw not in steering:
                continue
            longer = []
            for path in paths:
                law = substitute(general, path.values)
                laws += [law] if draw in (*roles.latent, *weighed) else []
                if draw not in roles.latent and (draw not in steering or law.outcomes is None):
                    factor = chance(law, draw) if draw in weighed else 1
                    longer.append(replace(path, evidence=path.evidence * factor))
                    continue
                if law.outcomes is None:
                    raise NoMethod(
                        f"{draw} is not observed, and cannot be summed out: its values cannot be "
                        "listed; give it a column"
                    )
                for value, p in law.outcomes:
                    seen = 1 if draw in roles.latent else indicator(sp.Eq(draw, value))
                    prior = path.prior * (p if draw in (*roles.latent, *weighed) else 1)
                    if prior != 0:
                        after = {**path.values, draw: value}
                        longer.append(_Path(after, path.evidence * seen, prior))
            paths = longer
        return paths, laws

    def _finite(self, values: sp.Tuple) -> tuple[sp.Expr, ...]:
        for symbol in sorted(values.free_symbols - set(self.roles.parameters), key=str):
            if symbol in (*self.plain, *self.originals):
                raise _MustBeListed(self.originals.get(symbol, symbol))
            raise self._refusal(f"the values depend on {symbol}")
        return tuple(map(sp.expand, values))

    def _refusal(self, reason: str) -> NoMethod:
        states, draws = (", ".join(map(str, names)) for names in (self.listed, self.roles.latent))
        advice = f"; give a column for {draws}" if draws else ""
        return NoMethod(f"the hidden state {states} cannot be summed out: {reason}{advice}")


def _resolved(values: sp.Tuple) -> Iterator[tuple[sp.Expr, sp.Tuple]]:
    """The values without their cases, each with the indicator of being the one that applies."""
    node = next(outermost(values, sp.Piecewise), None)
    if node is None:
        yield sp.S.One, values
        return
    for k, (value, _) in enumerate(node.args):
        guard = piecewise((sp.S(int(j == k)), test) for j, (_, test) in enumerate(node.args))
        for inner, plain in _resolved(substitute(values, {node: value})):
            yield guard * inner, plain
