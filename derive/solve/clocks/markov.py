"""The Markov property: find the mean from the state at the earliest time, then average that."""

import sympy as sp

from derive.algebra.nodes import At, Before, Computed, Passage
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.jumps import table
from derive.model.model import Model
from derive.model.reach import finite_values
from derive.question.times import fixed_readings, timeline
from derive.solve import restart
from derive.solve.clocks.counters import tallied
from derive.solve.result import Problem, Solution, Step, joined
from derive.solve.split import in_every_case


def solve(problem: Problem) -> Solution:
    if problem.subject.has(Passage, Before, sp.Integral):
        raise NotApplicable("it reads the state at more than a few fixed times")
    return in_every_case(
        problem.model, problem.subject, lambda m, body: _solve(Problem(m, body, problem.solve))
    )


def _solve(problem: Problem) -> Solution:
    model, body = tallied(problem.model, problem.subject)
    found = fixed_readings(model, body)
    times = timeline((node.index for node in found), model)
    if model.is_timed(model.events):
        raise NotApplicable("the rates change with time")
    at_once = any(node.index == 0 for node in found)
    split = times[1] if len(times) > 2 and not at_once else times[0]
    if split == 0:
        model, body = problem.model, problem.subject
        if not at_once and (times[-1] is sp.oo or not _in_doubt(model, body)):
            raise NotApplicable("it reads one time only, from a known start")
    cover = restart.cover(model, body)
    later = substitute(body, {n: At(n.name, n.index - split) for n in fixed_readings(model, body)})
    onward = [
        restart.from_state(model, {**phase, **cover.stand_ins}, cover.space, later, problem.solve)
        for phase in cover.phases
    ]
    function = cover.function([part.form for part in onward])
    whole = restart.mean_at(model, function, split, problem.solve)
    if whole.form.has(Computed):
        raise NotApplicable("there is no formula for the law at the earliest time")
    step = Step(
        "By the Markov property, find the mean from each state at time {0}, and average. "
        "One such state is {1}.",
        (split, sp.And(*map(sp.Eq, *zip(*{**cover.phases[-1], **cover.stand_ins}.items())))),
    )
    form = restart.tidied(whole.form, model.space)
    return joined(form, [*restart.told_once(onward), whole], step)


def _in_doubt(model: Model, body: sp.Expr) -> bool:
    """Whether the body reads a count, and the first phase is random or set by a parameter."""
    if all(first.is_Rational for first in model.start.values()):
        return False
    counting, body = tallied(model, body)
    read = [node.variable for node in fixed_readings(counting, body)]
    if not table(counting, counting.events, read).counters:
        return False
    drawn = any(isinstance(first, Distribution) for first in model.start.values())
    few = [state for state, values in finite_values(model).items() if len(values) <= restart.FEW]
    return drawn or not all(model.start[state].is_Rational for state in few)
