"""A state that every move takes the same way, or leaves alone."""

import sympy as sp

from derive.algebra.obligation import Inequality
from derive.algebra.sign import holds
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.reach import state_space
from derive.solve.numeric.barriers import where_still, with_cases
from derive.solve.numeric.chain import Chain
from derive.solve.numeric.columns import is_analytic
from derive.solve.result import Problem, Solution, Step
from derive.solve.walks.ends import at_end, over_starts


def interior(problem: Problem, x: sp.Symbol) -> tuple[Range, Space]:
    """The range of a state, and the space in which it lies strictly inside."""
    known = state_space(problem.model).ranges[x]
    inside = Range(known.low, known.high, True, True)
    return inside, problem.model.space.including({x: inside})


def limit(problem: Problem, chain: Chain) -> Solution | None:
    """A monotone path converges, and not to a place where it would still be likely to move."""
    (x,) = chain.states
    if not is_analytic(chain.steps, x):
        raise NotApplicable(f"the model is not smooth in {x}")
    known, inside = interior(problem, x)
    steps = [move.after[0] - x for move in chain.moves]
    for way, end in ((1, known.high), (-1, known.low)):
        one_way = sp.And(*(sp.Ge(way * step, 0) for step in steps))
        if holds(one_way, inside):
            spread = tidy(sp.Add(*(m.chance * s**2 for m, s in zip(chain.moves, steps))), inside)
            still, moving = where_still(problem, spread, x, inside)
            value = at_end(chain.function, x, end, inside)
            text = "Every move takes {0} the same way, so it converges. It cannot rest before {1}."
            solution = Solution(
                over_starts(chain, known, value, problem.model.space),
                (
                    Inequality("every move goes the same way", one_way, inside),
                    Inequality("the state cannot rest inside its range", sp.Gt(spread, 0), moving),
                ),
                [Step(text, (x, end))],
            )
            return with_cases(still, solution)
    return None


def endless_total(problem: Problem, chain: Chain) -> Solution:
    """A total is infinite if its terms persist, or fall like 1/x while x grows by fixed steps."""
    x, counter = chain.states[0], chain.states[-1]
    if len(chain.states) != 2 or chain.function != counter or chain.needs([x]) != {x}:
        raise NotApplicable("the statistic is not a plain total over one variable")
    known, inside = interior(problem, x)
    gains = [move.after[1] - counter for move in chain.moves]
    gain = tidy(sp.Add(*(move.chance * g for move, g in zip(chain.moves, gains))), inside)
    closed = inside.including({x: Range(known.low, known.high)})
    later = sp.Add(*(move.chance * substitute(gain, {x: move.after[0]}) for move in chain.moves))
    persists = sp.And(gain + later > 0, *(part >= 0 for part in gains))
    bounded = known.low.is_finite and known.high.is_finite and is_analytic(chain.steps, x)
    if bounded and not gain.has(counter) and holds(persists, closed):
        text = "In every state, the next two terms have a positive mean. So the total diverges."
        obligation = Inequality("the terms do not die out in any state", persists, closed)
        return Solution(sp.oo, (obligation,), [Step(text)])
    for scale, end in ((x, sp.oo), (1 / x, sp.S.Zero)):
        steps = [tidy(substitute(scale, {x: m.after[0]}) - scale, inside) for m in chain.moves]
        if end not in (known.low, known.high) or sp.Tuple(*steps, gain).has(counter):
            continue
        if not any(step.has(x) for step in steps) and gain.is_rational_function(x):
            firsts = (sp.Gt(first.after[0], 0) for first in chain.starts if end == 0)
            signs = sp.And(*(sp.Ge(part, 0) for part in (*steps, *gains)), gain > 0, *firsts)
            slowly = sp.Gt(at_end(gain * scale, x, end, inside), 0)
            obligations = (
                Inequality("no step and no term is negative", signs, inside),
                Inequality("the terms fall no faster than the harmonic series", slowly, inside),
            )
            text = (
                "The quantity {0} grows at most in proportion to the trial's number, and the mean "
                "term {1} falls no faster than its reciprocal. So the total diverges."
            )
            return Solution(sp.oo, obligations, [Step(text, (scale, gain))])
    raise NotApplicable("the state does not grow by fixed steps")
