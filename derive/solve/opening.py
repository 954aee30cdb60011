"""A scenario that begins at the asymptote, under a condition, or just after an event.

With w(s) the rate at which the opening happens in state s, and G(s') the mean of the question from
the state s' that follows it, the answer is E[w G]/E[w], under the law of the state beforehand.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import sympy as sp

from derive.algebra.cases import Values, as_condition
from derive.algebra.nodes import Before, Expectation, Undefined
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, piecewise, substitute
from derive.errors import NotApplicable
from derive.model.model import Event, Model, Opening, at_trial
from derive.model.operator import Branch, average, branches
from derive.solve import restart
from derive.solve.clocks.settled import closed_moments
from derive.solve.conditioning import where_possible
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.result import Problem, Solution, Step, equation, joined


def solve(problem: Problem) -> Solution:
    model, body, opening = problem.model, problem.subject, problem.model.opening
    if opening is None:
        raise NotApplicable("the question is not asked under a scenario")
    earlier = [*opening.settling, *filter(None, [opening.event])]
    if model.is_timed(earlier):
        raise NotApplicable("the model changes with time, so it cannot be begun afresh")
    cases = _cases(model, opening)
    cover = restart.cover(model, body)
    parts = [
        _solve(
            model.fixing(case),
            substitute(body, case),
            replace(cover, space=cover.space.fixing(case)),
            problem,
        )
        for case in cases
    ]
    if len(cases) == 1:
        return parts[0]
    tests = [*map(as_condition, cases[:-1]), sp.true]
    forms = [part.form for part in parts]
    form = forms[0] if len(set(forms)) == 1 else piecewise(zip(forms, tests))
    step = Step("Take the case {0}; the others go the same way.", (as_condition(cases[-1]),))
    *others, last = (
        replace(part, presumed=tuple(~as_condition(case) | test for test in part.presumed))
        for case, part in zip(cases, parts)
    )
    return joined(form, [*(replace(part, steps=()) for part in others), last], step)


def _cases(model: Model, opening: Opening) -> list[Values]:
    """The values of each parameter that the opening's conditions read and that has only a few."""
    read, choices = opening.given.free_symbols | opening.drawn.free_symbols, {}
    for symbol, known in model.space.ranges.items():
        listed = known.integer and known.low.is_Integer and known.high.is_Integer
        if symbol in read and listed and known.high - known.low < restart.FEW:
            choices[symbol] = map(sp.Integer, range(known.low, known.high + 1))
    return [dict(zip(choices, values)) for values in product(*choices.values())]


def _solve(model: Model, body: sp.Expr, cover: restart.Cover, problem: Problem) -> Solution:
    opening = model.opening
    assert opening is not None
    with suppress(NotApplicable):
        return mean_of_limit(Problem(model, body, problem.solve), closed_moments)
    before = replace(model, events=opening.settling or model.events, opening=None)
    time = sp.oo if opening.settling else model.origin
    tables = [ways(model, {**phase, **cover.stand_ins}) for phase in cover.phases]
    rate = cover.function([tidy(average(sp.S.One, rows), cover.space) for rows in tables])
    total = restart.mean_at(before, rate, time, problem.solve)
    if total.form == 0:
        return Solution(Undefined(), total.obligations, notes=("The scenario never happens.",))
    divisor = total.form if total.form.is_rational_function() else sp.S.One
    onward, values = [], []
    for phase, rows in zip(cover.phases, tables):
        asked = _known_before(body, {**phase, **cover.stand_ins})
        terms = []
        for row in rows:
            # A draw that cannot be listed is a parameter of what follows, under another name.
            hidden = {draw: sp.Dummy(draw.name) for draw in row.unlisted}
            space = cover.space.including({hidden[d]: law.range for d, law in row.unlisted.items()})
            after = {state: substitute(value, hidden) for state, value in row.update.items()}
            onward.append(restart.from_state(model, after, space, asked, problem.solve))
            mean = substitute(onward[-1].form, {new: old for old, new in hidden.items()})
            share = tidy(row.probability / divisor, cover.space)
            terms.append(average(mean, [Branch(share, {}, row.unlisted)]))
        values.append(sp.Add(*terms))
    whole = restart.mean_at(before, cover.function(values), time, problem.solve)
    form = restart.tidied(whole.form * (divisor / total.form), model.space)
    parts = [*restart.told_once(onward), replace(total, steps=()), whole]
    found = joined(form, parts, _step(model, rate, total.form, time))
    return where_possible(found, total.form, model.space.assuming(*found.conditions))


def _known_before(body: sp.Expr, state: Values) -> sp.Expr:
    return substitute(body, {node: substitute(node.args[0], state) for node in body.atoms(Before)})


def ways(model: Model, state: Values) -> list[Branch]:
    """The states that the opening can lead to from this one, each weighted by its rate."""
    opening = model.opening
    assert opening is not None
    event = opening.event or Event({}, {symbol: symbol for symbol in model.states})
    event = event.mapped(lambda expr: substitute(expr, state))
    allowed = substitute(sp.And(opening.given, opening.drawn), state)
    found: dict[object, Branch] = {}
    for row in branches(event):
        weight = event.rate * row.probability * indicator(substitute(allowed, row.drawn))
        if weight != 0:
            key = (*row.update.values(), *row.unlisted.items())
            weight += found[key].probability if key in found else 0
            found[key] = Branch(weight, {}, row.unlisted, row.update)
    return list(found.values())


def _step(model: Model, rate: sp.Expr, total: sp.Expr, time: sp.Expr) -> Step:
    law = "limiting law" if time is sp.oo else "first law"
    if rate == 1:
        return Step(f"Find the mean from a given state, and average it over the {law}.")
    weight = Expectation(at_trial(rate, set(model.states), time), True)
    return Step(
        f"The state before the opening has the {law}, weighted by the rate of the opening in that "
        "state. Find the mean from each state that can follow, and average. The total weight is",
        displays=(equation(weight, total),),
    )
