"""Any mean at a finite horizon, for a model whose draws can be listed."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.evaluate import NoValue, Point, Value, evaluate, whole
from derive.algebra.nodes import At, Computed
from derive.algebra.space import Space
from derive.errors import NoMethod, NotApplicable
from derive.solve.numeric import backward, forward
from derive.solve.numeric.chain import Chain, Domain, chain_for, ordered
from derive.solve.numeric.lattice import Lattice, lattice_of
from derive.solve.numeric.line import line_of
from derive.solve.result import Problem, Solution, Status, Step

MOST_STATES = 3_000_000  # summed over the trials
_FEW_STATES = 2_000  # before the backward route, where that is exact too
_MANY_STATES = 300_000  # before it, where it gives only bounds


@dataclass(frozen=True)
class Enumeration:
    """The mean of a chain's function on trial `horizon`."""

    chain: Chain
    lattice: Lattice
    horizon: sp.Expr
    domain: Domain  # only to choose how code is generated

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return ordered(self.chain.parameters | self.horizon.free_symbols)

    def value(self, point: Point) -> Value:
        horizon = whole(evaluate(self.horizon, point))
        if horizon < 1:
            raise NoValue("there is no trial before the first")
        # Off a lattice the states multiply, and the backward route is soon the quicker.
        polynomial = all(part.is_polynomial(*self.chain.states) for part in self.chain.steps)
        off_lattice = _FEW_STATES if polynomial else _MANY_STATES
        budget = MOST_STATES if self.lattice.states else off_lattice
        try:
            return forward.mean(self.chain, self.lattice, point, horizon, budget)
        except forward.TooLarge as size:
            tried = [("enumeration", str(size))]
        try:
            chain = self.chain.at(point)
            if chain.steps.has(At):
                raise NotApplicable("the model has a sequence parameter")
            return backward.mean(line_of(chain, Space()), horizon)
        except (NotApplicable, NoValue) as reason:
            tried.append(("bounds", str(reason)))
        if budget < MOST_STATES:
            try:
                return forward.mean(self.chain, self.lattice, point, horizon, MOST_STATES)
            except forward.TooLarge as size:
                tried[0] = ("enumeration", str(size))
        raise NoMethod(f"trial {horizon} is out of reach; simulation gives an estimate", tried)


def solve(problem: Problem) -> Solution:
    chain, horizon = chain_for(problem.model, problem.subject)
    if horizon is sp.oo:
        raise NotApplicable("the horizon is infinite")
    space = problem.model.space
    lattice = lattice_of(chain, space)
    form = Computed.by(Enumeration(chain, lattice, horizon, Domain.of(chain, space)))
    text = "The law of the state is followed trial by trial, and "
    if lattice.states:
        step = Step(text + "since the operators commute, their counts alone decide the state.")
    else:
        step = Step(text + "equal states are merged.")
    return Solution(form, (), [step], status=Status.EXACT)
