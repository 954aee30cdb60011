"""Any mean of a finite chain, and any probability of an infinite one, as a bounded number.

The question becomes a plan: draw the first state, settle, open, and then for each stretch between
two of its times, wait and weigh by the factors that have become known.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product

import sympy as sp

from derive.algebra.nodes import At, Before, Computed, Passage
from derive.algebra.sign import holds
from derive.algebra.space import Range
from derive.algebra.tree import conjuncts, indicator, outermost, substitute, unfold
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.exploring import reached
from derive.model.explosion import runs_away
from derive.model.jumps import Table, table
from derive.model.model import Model
from derive.model.reach import state_space
from derive.question.growth import Growth
from derive.question.times import fixed_readings, timeline
from derive.solve.clocks.balls import Stage, Uniformisation
from derive.solve.clocks.counters import tallied
from derive.solve.clocks.tallies import Tally, by_stretches, never_falls, shaped, within_degree
from derive.solve.opening import ways
from derive.solve.result import Problem, Solution, Status, Step
from derive.solve.split import in_every_case

_EXPLORED = 5000  # states at a small point, beyond which the chain counts as infinite


def solve(problem: Problem) -> Solution:
    if problem.subject.has(Passage):
        raise NotApplicable("it asks for a time of passage")
    if Growth(problem.model).tests_finiteness(problem.subject):
        raise NotApplicable("it asks whether a total is finite")
    if runs_away(problem.model):
        raise NotApplicable("a state grows faster than in proportion, so the chain may explode")
    return in_every_case(problem.model, problem.subject, _solve)


def _solve(model: Model, body: sp.Expr) -> Solution:
    model, body = tallied(model, body)
    integrals = {node: sp.Dummy() for node in outermost(body, sp.Integral) if model.is_random(node)}
    found = fixed_readings(model, substitute(body, integrals))
    ends = [end for node in integrals for end in unfold(node)[2:]]
    times = timeline([*(node.index for node in found), *ends], model)
    body, tallies = by_stretches(model, body, times)
    scale, factors = _factors(model, body, tallies)
    tallies = [shaped(t, factors, model) for t in tallies if any(f.has(t.slot) for f in factors)]
    plan = _Plan(model, factors, tallies, times)
    stages = tuple(plan.stages())
    may_cut = sp.oo not in [stage.duration for stage in stages] and plan.is_probability()
    if not may_cut:
        plan.require_finite()
    used = sp.Tuple(*(sp.Tuple(rows, duration) for _, rows, duration in stages)).free_symbols
    symbols = tuple(symbol for symbol in model.space.ranges if symbol in used)
    slots, stages = _plainly_named(plan.slots, stages)
    step = Step(
        "There is no formula. The value comes from the chain's generator matrix, by "
        "uniformisation for a finite time and by elimination for an infinite one; rounding and "
        "every cut are bounded."
    )
    form = scale * Computed.by(Uniformisation(slots, stages, may_cut, symbols))
    return Solution(form, (), (step,), status=Status.ENCLOSED)


def _factors(model: Model, body: sp.Expr, tallies: list[Tally]) -> tuple[sp.Expr, list[sp.Expr]]:
    """The constant factor and the random ones. All that hold a tally stay together."""
    parts: list[sp.Expr] = []
    for factor in sp.Mul.make_args(body):
        test = factor.args[0][1] if factor.is_Piecewise else sp.true
        parts += map(indicator, conjuncts(test)) if factor == indicator(test) else [factor]
    slots = [tally.slot for tally in tallies]
    counted = [part for part in parts if part.has(*slots)]
    others = [part for part in parts if not part.has(*slots)]
    random = [part for part in others if model.is_random(part) or part.has(Before)]
    constant = sp.Mul(*(part for part in others if part not in random))
    return constant, [*random, *([sp.Mul(*counted)] if counted else [])]


class _Plan:
    def __init__(
        self, model: Model, factors: list[sp.Expr], tallies: list[Tally], times: list[sp.Expr]
    ) -> None:
        self.model, self.factors, self.tallies, self.times = model, factors, tallies, times
        self.opening = ways(model, {}) if model.opening else []
        nodes = [n for f in factors for n in outermost(f, (At, Before)) if self._is_random(n)]
        self.states = self._needed(nodes)
        # A value that a factor needs after its own time has passed is kept in a slot.
        self.kept = {
            node: sp.Dummy()
            for factor in factors
            for node in nodes
            if factor.has(node) and self._moment(node) < self._moment(factor)
        }
        self.slots = (*self.states, *self.kept.values(), *(tally.slot for tally in tallies))

    def _is_random(self, node: sp.Basic) -> bool:
        return isinstance(node, Before) or self.model.is_random(node)

    def _moment(self, expr: sp.Basic) -> int:
        """The first of the times at which a value is known; -1 is before the opening."""
        if isinstance(expr, Before):
            return -1
        read = [self.times.index(node.index) for node in fixed_readings(self.model, expr)]
        return max([0, *read, *(t.stretch + 1 for t in self.tallies if expr.has(t.slot))])

    def _needed(self, nodes: list[sp.Basic]) -> tuple[sp.Symbol, ...]:
        model = self.model
        parts = [self._bare(node) for node in nodes] + [row.probability for row in self.opening]
        for tally in self.tallies:
            parts.append(tally.integrand)
            if tally.counter:
                parts += set(table(model, model.events, [tally.counter]).states) - {tally.counter}
        wanted: set[sp.Symbol] = set()
        while (read := sp.Tuple(*parts).free_symbols & set(model.states)) != wanted:
            wanted = read
            parts += table(model, model.all_events(), wanted).states
            parts += [model.start[state] for state in wanted]
            parts += [row.update[state] for row in self.opening for state in wanted]
        return tuple(state for state in model.states if state in wanted)

    @staticmethod
    def _bare(node: sp.Basic) -> sp.Expr:
        return node.args[0] if isinstance(node, Before) else node.variable

    def _row(
        self, rate: sp.Expr, changes: Mapping[sp.Symbol, sp.Expr], copies: int = 0
    ) -> sp.Tuple:
        return sp.Tuple(rate, copies, sp.Tuple(*(changes.get(slot, slot) for slot in self.slots)))

    def _keeping(self, moment: int) -> dict[sp.Symbol, sp.Expr]:
        kept = self.kept.items()
        return {slot: self._bare(node) for node, slot in kept if self._moment(node) == moment}

    def stages(self) -> Iterator[Stage]:
        model = self.model
        yield from map(self._first, self.states)
        if model.opening and model.opening.settling:
            jumps = table(model, model.opening.settling, self.states)
            rows = (self._row(rate, dict(zip(jumps.states, after))) for after, rate in jumps.jumps)
            yield Stage("wait", sp.Tuple(*rows), sp.oo)
        if any(row.unlisted for row in self.opening):
            raise NotApplicable("the outcomes of the opening event cannot be listed")
        kept = self._keeping(-1)
        opened = [self._row(row.probability, {**row.update, **kept}) for row in self.opening]
        yield Stage("condition", sp.Tuple(*opened or [self._row(sp.S.One, kept)]))
        yield self._weighing(0)
        for stretch, (begin, end) in enumerate(pairwise(self.times)):
            yield Stage("wait", sp.Tuple(*self._running(stretch)), end - begin)
            yield self._weighing(stretch + 1)

    def _first(self, state: sp.Symbol) -> Stage:
        first = self.model.start[state]
        if not isinstance(first, Distribution):
            return Stage("move", sp.Tuple(self._row(sp.S.One, {state: first})))
        if first.name == "Binomial":
            return Stage("binomial", sp.Tuple(*first.parameters, self.slots.index(state)))
        if first.outcomes is None:
            raise NotApplicable(f"the first values of {state} cannot be listed")
        return Stage("move", sp.Tuple(*(self._row(p, {state: v}) for v, p in first.outcomes)))

    def _running(self, stretch: int) -> Iterator[sp.Tuple]:
        tallies = [tally for tally in self.tallies if tally.stretch == stretch]
        counters = [tally.counter for tally in tallies if tally.counter]
        jumps = table(self.model, self.model.events, [*self.states, *counters])
        resting = [c for c in jumps.counters if any(t.counter == c for t in self.tallies)]
        powers = [t for t in tallies if t.counter and t.degree]
        for after, rate in jumps.jumps:
            update = dict(zip(jumps.states, after))
            changes = {state: value for state, value in update.items() if state not in resting}
            for tally in tallies:
                if tally.counter and tally.degree is None:
                    grown = tally.slot + update[tally.counter] - tally.counter
                    changes[tally.slot] = sp.Min(grown, tally.cap, evaluate=tally.cap is sp.oo)
            for rises in product(*(range(1 + (tally.degree or 0)) for tally in powers)):
                weight, raised = rate, dict(changes)
                for tally, rise in zip(powers, rises):
                    gain = update[tally.counter] - tally.counter
                    weight *= gain**rise / sp.factorial(rise) * within_degree(tally, rise)
                    raised[tally.slot] = tally.slot + rise
                if weight != 0:
                    yield self._row(weight, raised, int(any(rises)))
        for tally in tallies:
            if tally.counter is None:
                yield self._row(
                    tally.integrand * within_degree(tally, 1), {tally.slot: tally.slot + 1}, 1
                )

    def _weighing(self, moment: int) -> Stage:
        weight = sp.Mul(*(factor for factor in self.factors if self._moment(factor) == moment))
        now = {node: self._bare(node) for node in fixed_readings(self.model, weight)}
        weight = substitute(weight, {**now, **self.kept} | self._read_now(now, moment))
        for tally in self.tallies:
            if tally.degree is not None and weight.has(tally.slot):
                coefficients = sp.Poly(weight, tally.slot).all_coeffs()[::-1]
                weight = sp.Add(
                    *(
                        sp.factorial(power) * value * indicator(sp.Eq(tally.slot, power))
                        for power, value in enumerate(coefficients)
                    )
                )
        return Stage("move", sp.Tuple(self._row(weight, self._keeping(moment))))

    def _read_now(self, now: Mapping[At, sp.Expr], moment: int) -> dict[At, sp.Expr]:
        return {node: state for node, state in now.items() if self._moment(node) == moment}

    def is_probability(self) -> bool:
        """Whether every factor lies between -1 and 1."""
        if any(tally.degree is not None for tally in self.tallies):
            return False
        for factor in (part for whole in self.factors for part in sp.Mul.make_args(whole)):
            if factor.is_Piecewise and all(value in (0, 1) for value, _ in factor.args):
                continue
            known = state_space(self.model)
            nodes = {node: sp.Dummy() for node in fixed_readings(self.model, factor)}
            ranges = {new: known.ranges[node.variable] for node, new in nodes.items()}
            ranges |= {t.slot: Range(sp.S.Zero) for t in self.tallies if never_falls(t, self.model)}
            if not holds(sp.Le(substitute(factor, nodes) ** 2, 1), known.including(ranges)):
                return False
        return True

    def require_finite(self) -> None:
        jumps: Table = table(self.model, self.model.all_events(), self.states)
        endless = any(tally.degree is None and tally.cap is sp.oo for tally in self.tallies)
        if endless or not all(done for _, _, done in reached(self.model, jumps, 1, _EXPLORED)):
            raise NotApplicable(
                "the chain has infinitely many states, and the question is not a probability at "
                "finite times"
            )


def _plainly_named(
    slots: tuple[sp.Symbol, ...], stages: tuple[Stage, ...]
) -> tuple[tuple[sp.Symbol, ...], tuple[Stage, ...]]:
    """Names that no user can declare, and that are the same in every run."""
    names = {slot: sp.Symbol(f"_s{i}") for i, slot in enumerate(slots)}
    renamed = (stage._replace(rows=substitute(stage.rows, names)) for stage in stages)
    return tuple(names.values()), tuple(renamed)
