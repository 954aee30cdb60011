"""The limiting share of one colour in an urn to which every event adds fixed numbers of balls."""

import sympy as sp

from derive.algebra.cases import by_cases, positive
from derive.algebra.obligation import Inequality
from derive.algebra.space import Range
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, substitute
from derive.errors import NotApplicable
from derive.solve.approximate.rest import resting_point
from derive.solve.numeric.chain import Chain
from derive.solve.numeric.coordinates import cancelled
from derive.solve.result import Problem, Solution, Step
from derive.solve.walks.ends import at_end


def limit(problem: Problem, chain: Chain) -> Solution:
    """The share is a stochastic approximation with steps of order 1/n.

    It converges to a zero of its drift, and here the drift has only one.
    """
    space = problem.model.space
    added = [[tidy(a - s, space) for a, s in zip(move.after, chain.states)] for move in chain.moves]
    if len(chain.states) != 2 or sp.Tuple(*sum(added, [])).has(*chain.states):
        raise NotApplicable("the state is not two counts that grow by fixed amounts")
    share, total = fresh([*space.ranges, *chain.states], "suz"), sp.Dummy()
    counts = dict(zip(chain.states, (share * total, (1 - share) * total)))
    function, *chances = (
        cancelled(cancelled(substitute(part, counts), total, space), share, space)
        for part in (chain.function, *(move.chance for move in chain.moves))
    )
    if sp.Tuple(function, *chances).has(total):
        raise NotApplicable("the chances and the question depend on more than the counts' ratio")
    drift = tidy(sp.Add(*(c * (a - share * (a + b)) for c, (a, b) in zip(chances, added))), space)
    smooth = function.xreplace(dict.fromkeys(function.atoms(sp.Piecewise), 1))
    if not drift.is_polynomial(share) or not smooth.is_polynomial(share):
        raise NotApplicable("the chances and the question are not polynomials in the share")
    up, down = (
        tidy(way * substitute(drift, {share: end}), space) for end, way in ((0, 1), (1, -1))
    )
    needs = [up + down] if sp.degree(drift, share) < 2 else [up, down]
    conditions = tuple(
        t for need in needs if (t := positive(tidy(need, space), space)) is not sp.true
    )
    if sp.false in conditions:
        raise NotApplicable("the share's drift has more than one zero")
    inner = space.assuming(*conditions)
    if len(needs) == 1:
        root = Solution(tidy(up / (up + down), inner), ())
    else:
        unit = inner.including({share: Range(sp.S.Zero, sp.S.One)})
        root = resting_point(share, drift, sp.S.Half, unit, steps=False)
    amounts = [*sum(added, []), *(value for first in chain.starts for value in first.after)]
    growing = Inequality("no count is ever negative", sp.And(*(a >= 0 for a in amounts)), space)
    step = Step(
        "The share {0} of {1} moves by steps that shrink like the reciprocal of the total. So it "
        "converges to the zero of its mean step, which is proportional to {2}.",
        (share, chain.states[0], drift),
    )
    form = by_cases(root.form, inner, lambda value, there: at_end(function, share, value, there))
    return Solution(form, (growing, *root.obligations), [step, *root.steps], conditions)
