"""Means under the stationary law of a ladder: guess the law, prove it, and sum over it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from derive.algebra.cases import by_cases
from derive.algebra.nodes import At, Probability
from derive.algebra.obligation import Checked, Obligation
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, substitute
from derive.errors import NotApplicable
from derive.model.jumps import table
from derive.model.relevance import without_constants
from derive.question.times import at_one_time
from derive.solve import summing
from derive.solve.ladders import balance
from derive.solve.ladders.factorial import by_factorial_moments
from derive.solve.ladders.families import law_of
from derive.solve.ladders.guess import guess
from derive.solve.ladders.ladder import Ladder, interior, ladder_of
from derive.solve.restart import tidied
from derive.solve.result import Narration, Problem, Solution, Step, equation


@dataclass(frozen=True)
class _Proved:
    weights: balance.Weights
    law: summing.Law
    conditions: tuple[sp.Basic, ...]
    checked: tuple[Obligation, ...]


def solve(problem: Problem) -> Solution:
    model, body = without_constants(problem.model, problem.subject)
    function, time = at_one_time(model, body)
    if time is not sp.oo:
        raise NotApplicable("it does not ask for a limit")
    ladder = ladder_of(model, table(model, model.events, function.free_symbols))
    space, level = model.space, ladder.level
    if ladder.low is -sp.oo:
        raise NotApplicable(f"{level} has no lowest value")
    with suppress(NotApplicable):
        return by_factorial_moments(model, ladder, function)
    read = sp.Tuple(ladder.low, ladder.high, *(move.rate for move in ladder.moves)).free_symbols
    ranges = tuple(item for item in space.ranges.items() if item[0] in _bounding(read, space))
    facts = tuple(fact for fact in space.facts if fact.free_symbols <= dict(ranges).keys())
    proved = _proved(ladder, ranges, facts)
    weights, space = proved.weights, space.assuming(*proved.conditions)
    if not model.continuous and not balance.can_rest(weights, space):
        raise NotApplicable("the state changes on every trial, so its law may go round for ever")
    index = fresh([body, *space.ranges, *model.variables], "ilm")
    law, _ = law_of(weights.at(weights.ratio, index), index, ladder.low, ladder.high, space)
    inner = space.including({index: Range(ladder.low, ladder.high, integer=True)})
    terms = [
        weights.at(share * substitute(function, ladder.values(x)), index)
        for x, share in enumerate(weights.shares)
    ]
    # Phases are summed apart, each over its own levels, only where that leaves a sum anyway.
    form = summing.mean(sp.Add(*terms), law, inner)
    if form.has(sp.Sum):
        form = sp.Add(*(summing.mean(term, law, inner) for term in terms))
    for node in form.atoms(sp.Sum):
        if node.limits[-1][2] is sp.oo and not _tame(function, level):
            raise NotApplicable("the sum over the levels is not known to converge")
    obligations = (*proved.checked, *balance.starts_inside(weights, replace(model, space=space)))
    form = tidied(form, space)
    return Solution(form, obligations, Narration(lambda: _steps(proved)), proved.conditions)


def _bounding(symbols: set[sp.Symbol], space: Space) -> set[sp.Symbol]:
    """These symbols, and those that their ranges use."""
    ends = [(space.ranges[s].low, space.ranges[s].high) for s in symbols if s in space.ranges]
    more = symbols | sp.Tuple(*ends).free_symbols
    return symbols if more == symbols else _bounding(more, space)


def _tame(function: sp.Expr, level: sp.Symbol) -> bool:
    """Whether the function grows no faster than a polynomial, which geometric weights beat."""
    if function.is_Add or function.is_Mul:
        return all(_tame(part, level) for part in function.args)
    if function.is_Piecewise:
        return all(_tame(value, level) for value, _ in function.args)
    if function.is_Pow and function.exp.is_Rational:
        return function.base.is_polynomial(level) or (
            function.exp > 0 and _tame(function.base, level)
        )
    if isinstance(function, sp.Min | sp.Max | sp.Abs | sp.floor | sp.ceiling | sp.Mod):
        return all(_tame(part, level) for part in function.args)
    return function == level or not function.has(level)


@lru_cache(maxsize=16)  # one scenario asks for the same law in each of its cases
def _proved(
    ladder: Ladder, ranges: tuple[tuple[sp.Symbol, Range], ...], facts: tuple[sp.Basic, ...]
) -> _Proved:
    space = Space(dict(ranges), facts)
    ratio, shares = guess(ladder, space)
    if not all(_tame(move.rate, ladder.level) for move in ladder.moves) and ladder.high is sp.oo:
        raise NotApplicable("the rates may grow so fast that the chain explodes")
    weights = balance.Weights(ladder, ratio, shares)
    weights = replace(weights, ratio=by_cases(ratio, weights.on(space, 0, 1), tidy))
    law, conditions = law_of(weights.ratio, ladder.level, ladder.low, ladder.high, space)
    # At an end of a parameter's domain, such as a rate of 0, the chain may fall apart.
    failed = None
    for needs in ((), interior(ladder, space)):
        inner = space.assuming(*conditions, *needs)
        obligations = [*balance.is_stationary(weights, inner), balance.Connected(weights, inner)]
        failed = next((o for o in obligations if not o.check()), None)
        if failed is None:
            statements = dict.fromkeys(obligation.statement for obligation in obligations)
            return _Proved(weights, law, (*conditions, *needs), tuple(map(Checked, statements)))
    raise NotApplicable(f"it could not be shown that {failed and failed.statement}")


def _steps(proved: _Proved) -> Iterator[Step]:
    weights, ladder = proved.weights, proved.weights.ladder
    k, h = ladder.level, sp.Function("h")
    source = (
        "In the limit as much probability steps up from each level as steps down to it, so"
        if len(ladder.phases) == 1
        else "Solve the balance equations of the lowest levels, with every parameter symbolic. "
        "The solution suggests that"
    )
    yield Step(
        "Let {0} be the limiting probability of level {1}. " + source,
        (h(k), k),
        (equation(h(k + 1) / h(k), weights.ratio), equation(h(k), proved.law.chance(k))),
    )
    displays = []
    for x, share in enumerate(weights.shares if ladder.variables else []):
        phase = sp.And(*(sp.Eq(At(v.name, sp.oo), value) for v, value in ladder.values(x).items()))
        displays.append(equation(Probability(phase, sp.Eq(At(k.name, sp.oo), k)), share))
    if displays:
        yield Step("It also suggests how the phases share each level:", displays=tuple(displays))
    yield Step(
        "These weights satisfy the balance equation of every state, at the ends of the range too. "
        "From every state the level can fall to {0}, so the stationary law is unique and is the "
        "limit.",
        (ladder.low,),
    )
