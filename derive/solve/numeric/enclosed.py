"""Rigorous bounds at an infinite horizon, for models with one real state variable."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import sympy as sp

from derive.algebra.evaluate import NoValue, Point, Value, evaluate
from derive.algebra.nodes import At, Computed
from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import outermost, piecewise
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Model
from derive.question.growth import Growth
from derive.question.paths import without_passages
from derive.solve.numeric import residual, tail
from derive.solve.numeric.barriers import martingale
from derive.solve.numeric.chain import Chain, Domain, Move, chain_for, ordered
from derive.solve.numeric.ergodic import is_regular
from derive.solve.numeric.lattice import lattice_of
from derive.solve.numeric.line import Line, line_of
from derive.solve.numeric.plan import Plan, plan_for
from derive.solve.numeric.refine import SIZES, Attempt, refined
from derive.solve.result import Problem, Solution, Status, Step, equation


@dataclass(frozen=True)
class LongRun:
    """The mean of a chain's function in the end, or its average over all trials."""

    chain: Chain
    domain: Domain  # only to choose how code is generated
    time_average: bool = False
    any_start: bool = False  # the chain's starts are only the ends of a range, and must not matter

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return ordered(self.chain.parameters)

    def value(self, point: Point) -> Value:
        try:
            plan, attempts = _prepared(self.chain.at(point), self.time_average, self.any_start)
        except NotApplicable as reason:
            raise NoValue(f"at these values {reason}") from None
        if not plan.stationary and not plan.readings:
            return evaluate(plan.constant, {})
        failure = "at these values the process is not shown to settle, or it settles too slowly"
        ball = refined(plan, attempts, failure)
        silent = all(equation.reward == 0 for equation in plan.equations)
        return evaluate(plan.constant, {}) if silent else ball


@lru_cache(32)
def _prepared(chain: Chain, time_average: bool, any_start: bool) -> tuple[Plan, list[Attempt]]:
    """The plan at a point, with its hypotheses checked, and the ways to bound its answer."""
    line = line_of(chain, Space())
    plan = plan_for(line, time_average)
    if plan.stationary and not time_average and not is_regular(line):
        raise NotApplicable("the law of the state is not shown to converge")
    if any_start and len(line.absorbing) > 1:
        raise NotApplicable("the limit depends on the start")
    attempts: list[Attempt] = [(size, partial(residual.bound, plan)) for size in SIZES]
    if len(chain.states) == 1 and len(line.absorbing) == 2:
        lattice = lattice_of(line.chain, Space())
        if lattice.states:
            attempts += [(size, partial(tail.bound, line, lattice, plan)) for size in SIZES[4:]]
    return plan, sorted(attempts, key=lambda attempt: attempt[0])


def solve(problem: Problem, time_average: bool = False) -> Solution:
    model, spread = _with_fixed_start(problem.model)
    chain, horizon = chain_for(model, problem.subject)
    if horizon is not sp.oo:
        raise NotApplicable("the horizon is finite")
    if chain.steps.has(At):
        raise NotApplicable("the model has a sequence parameter")
    if Growth(model).tests_finiteness(without_passages(problem.subject, model)):
        raise NotApplicable("it asks whether a total is finite")
    line = line_of(chain, model.space)
    with suppress(NotApplicable):
        if len(chain.states) == 1 and not spread and (solution := martingale(problem, line)):
            return solution
    if line.gathers:
        form, plan = _term_by_term(chain, model.space), None
    else:
        plan = plan_for(line, time_average)
        form = _forgetting(chain, line, model.space, time_average)
    if form.has(*spread):
        raise NotApplicable("the answer depends on a start whose values cannot be listed")
    return Solution(form, (), _narrated(plan, time_average), status=Status.ENCLOSED)


def _with_fixed_start(model: Model) -> tuple[Model, list[sp.Symbol]]:
    """A parameter stands for each random start that cannot be listed."""
    laws = {
        state: law
        for state, law in model.start.items()
        if isinstance(law, Distribution) and law.outcomes is None
    }
    names = {state: sp.Symbol(f"_{state}") for state in laws}
    space = model.space.including({names[state]: law.range for state, law in laws.items()})
    return replace(model, start={**model.start, **names}, space=space), list(names.values())


def _computed(
    chain: Chain, space: Space, time_average: bool = False, any_start: bool = False
) -> Computed:
    return Computed.by(LongRun(chain, Domain.of(chain, space), time_average, any_start))


def _term_by_term(chain: Chain, space: Space) -> sp.Expr:
    """Each term must converge by itself, so that two infinite totals cannot cancel."""
    cases = {case: sp.Dummy() for case in outermost(chain.function, sp.Piecewise)}
    terms = []
    for term in sp.Add.make_args(sp.expand(chain.function.xreplace(cases))):
        term = term.xreplace({dummy: case for case, dummy in cases.items()})
        constant, rest = term.as_independent(*chain.states, as_Add=False)
        if rest != 1:
            part = chain.asking(rest)
            plan_for(line_of(part, space))
            rest = _computed(part, space)
        terms.append(constant * rest)
    return sp.Add(*terms)


def _forgetting(chain: Chain, line: Line, space: Space, time_average: bool) -> sp.Expr:
    """The limit, without the start among its arguments wherever the start is forgotten."""
    general = _computed(chain, space, time_average)
    first = chain.values(chain.starts[0])[line.x]
    known = space.ranges.get(first, Range())
    if len(chain.starts) > 1 or not (known.low.is_Rational and known.high.is_Rational):
        return general
    values = [chain.values(chain.starts[0]) | {line.x: end} for end in (known.low, known.high)]
    anywhere = replace(chain, starts=tuple(Move(sp.S.Half, tuple(v.values())) for v in values))
    try:
        line = line_of(anywhere, space)
        plan_for(line, time_average)
    except NotApplicable:
        return general
    x, ends = line.x, (line.low, line.high)
    drift = sp.Add(*(chance * (image - x) for chance, image in line.moves))
    shrinking = sp.Add(*(chance * (1 - sp.diff(image, x) ** 2) for chance, image in line.moves))
    # This only chooses the arguments; the procedure checks its hypotheses at each point.
    needs = [line.at(drift, ends[0]) - line.at(drift, ends[1])]
    needs += [line.at(shrinking, end) for end in ends]
    tests = [sp.Gt(tidy(need, space), 0) for need in needs]
    forgets = sp.And(*(test for test in tests if not decide(test, space)))
    if first in anywhere.parameters or decide(forgets, space) is False:
        return general
    return piecewise(
        [(_computed(anywhere, space, time_average, any_start=True), forgets), (general, sp.true)]
    )


def _narrated(plan: Plan | None, time_average: bool) -> list[Step]:
    if plan is None or len(plan.equations) != 1:
        return [
            Step(
                "The first step gives linear equations for functions of the state. Polynomials "
                "nearly solve them, and their residuals bound the error in ball arithmetic."
            )
        ]
    x, ((_, terms),), reward = plan.x, plan.equations[0].terms, plan.equations[0].reward
    h = sp.Function("h")
    later = sp.Add(*(weight * h(image) for weight, image in terms))
    if plan.stationary:
        mean = sp.Symbol("mu")
        text = (
            "Over many trials, the average change in any bounded {1} tends to 0. So the answer "
            "differs from {2} by at most the largest residual of a polynomial in"
        )
        limit = (
            "No operator expands distances, and one that contracts them can always be reached, so "
            "the law of {0} has one limit. "
        )
        text = text if time_average else limit + text
        return [Step(text, (x, h(x), mean), (equation(mean + h(x), reward + later),))]
    text = (
        "The expected change still to come is {0} times the factors that vanish at the barriers. "
        "A polynomial nearly solves its equation; a positive solution with 1 as the first term "
        "proves absorption, and turns the residual into a bound:"
    )
    return [Step(text, (h(x),), (equation(h(x), reward + later),))]
