"""Walks with fixed steps on the whole line, whose chances are linear in a logistic function.

The state may be written as the logit L, the strength v = e^L or the probability v/(1 + v).
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from derive.algebra.cases import combine, positive
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.sign import Sign, decide, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, piecewise, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.solve.numeric.barriers import where_still, with_cases
from derive.solve.numeric.chain import Chain
from derive.solve.result import Problem, Solution, Step, equation
from derive.solve.walks.ends import at_end, in_exponential, over_starts
from derive.solve.walks.one_way import interior

TIME_AVERAGE = (
    "Where the state is drawn back from both ends, this is the average over trials. It is also "
    "the limit unless the steps lie on a periodic lattice, where the mean may oscillate about it."
)


@dataclass(frozen=True, eq=False)
class Walk:
    level: sp.Symbol
    scale: sp.Expr  # the level, in the model's own state
    moves: list[tuple[sp.Expr, sp.Expr]]  # a chance and a step
    function: sp.Expr
    space: Space

    def mean(self, of: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        return sp.Add(*(chance * of(step) for chance, step in self.moves))

    def ends(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        low, high = (at_end(expr, self.level, end, self.space) for end in (-sp.oo, sp.oo))
        return low, high


def limit(problem: Problem, chain: Chain) -> Solution:
    (x,) = chain.states
    known, inside = interior(problem, x)
    walk = _as_walk(chain, known, inside)
    spread = sp.Add(*(move.chance * (move.after[0] - x) ** 2 for move in chain.moves))
    still, moving = where_still(problem, tidy(spread, inside), x, inside)
    if any(value.has(sp.oo, -sp.oo, sp.nan) for value in walk.ends(walk.function)):
        raise NotApplicable("the question is not bounded along the walk")
    found = _between_barriers(walk) or _by_drifts(walk)

    def from_start(start: sp.Expr) -> sp.Expr:
        return substitute(found.form, {walk.level: substitute(walk.scale, {x: start})})

    form = over_starts(chain, known, from_start, problem.model.space)
    moves = Inequality(
        "the state cannot rest inside its range", sp.Gt(tidy(spread, inside), 0), moving
    )
    steps = [
        *[Step("On the scale {0} every step is a constant.", (walk.scale,))] * (walk.scale != x)
    ]
    general = Solution(
        form,
        (*found.obligations, moves),
        [*steps, *found.steps],
        found.conditions,
        notes=found.notes,
    )
    return with_cases(still, general)


def _as_walk(chain: Chain, known: Range, inside: Space) -> Walk:
    (x,) = chain.states
    level = x if known.low.is_infinite else fresh([*inside.ranges], "LMK")
    odds = x / (1 - x) if known.high == 1 else x
    if known.low.is_infinite and known.high.is_infinite:
        scale, state = x, x
        steps = [tidy(move.after[0] - x, inside) for move in chain.moves]
    elif known.low == 0 and known.high in (1, sp.oo):
        scale = sp.log(odds)
        state = 1 / (1 + sp.exp(-level)) if known.high == 1 else sp.exp(level)
        ratios = [tidy(substitute(odds, {x: move.after[0]}) / odds, inside) for move in chain.moves]
        if not all(holds(sp.Gt(ratio, 0), inside) for ratio in ratios):
            raise NotApplicable("a step may reach a barrier at once")
        steps = [_log(ratio, inside) for ratio in ratios]
    else:
        raise NotApplicable("the state's range is not that of a logit, a strength or a probability")
    if any(step.has(x) for step in steps):
        raise NotApplicable("the steps are constant on no scale")
    space = inside.including({level: Range()})
    moves = [(substitute(m.chance, {x: state}), step) for m, step in zip(chain.moves, steps)]
    return Walk(level, scale, moves, substitute(chain.function, {x: state}), space)


def _log(ratio: sp.Expr, space: Space) -> sp.Expr:
    """log(1/b) as -log(b), so that opposite steps are seen to be so."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(ratio)]
    if all(holds(sp.Gt(base, 0), space) for base, _ in powers):
        return sp.Add(*(k * sp.expand_log(sp.log(base), factor=True) for base, k in powers))
    return sp.log(ratio)


def _between_barriers(walk: Walk) -> Solution | None:
    """Steps of one size, and log odds that rise in a line: the scale function is Gaussian."""
    level, space = walk.level, walk.space
    steps = list(dict.fromkeys(step for _, step in walk.moves if step != 0))
    if len(steps) != 2 or not is_zero(steps[0] + steps[1], space):
        return None
    size = steps[1] if holds(sp.Le(steps[0], 0), space) else steps[0]
    up, down = (walk.mean(lambda step, way=way: int(step == way * size)) for way in (1, -1))
    odds = tidy(up / down, space)
    rate = tidy(sp.diff(odds, level) / odds, space)
    if rate.has(level) or not holds(sp.And(rate > 0, size >= 0), space):
        return None
    bias = tidy(substitute(odds, {level: 0}), space)
    centred = level + _log(bias, space) / rate

    def exponent(shift: sp.Expr) -> sp.Expr:
        return -rate * (centred - shift * size - size / 2) ** 2 / (2 * size)

    k = fresh([*space.ranges], "kjil")
    term = sp.exp(exponent(k))
    upwards = sp.Sum(term, (k, 0, sp.oo)) / sp.Sum(term, (k, -sp.oo, sp.oo))
    low, high = walk.ends(walk.function)
    g, before = sp.Function("g"), exponent(sp.S.Zero)
    obligations: tuple[Obligation, ...] = (
        Identity(
            "the odds of a step up are exponential", up, down * bias * sp.exp(rate * level), space
        ),
        Identity(
            "the differences of the formula satisfy the first-step equation",
            exponent(sp.S.NegativeOne) - before,
            -rate * centred,
            space,
        ),
    )
    difference = g(level) - g(level - size)
    narration = [
        Step(
            "The walk drifts outwards at both ends, so it ends at one of them. The first step "
            "relates successive differences of the chance {0} of the upper end:",
            (g(level),),
            (equation(g(level + size) - g(level), tidy(1 / odds, space) * difference),),
        ),
        Step(
            "So along the lattice of the walk, the difference is proportional to {0}. Summing "
            "the differences up to the start, and then all of them, fixes the constant.",
            (sp.exp(before),),
        ),
    ]
    possible = [positive(tidy(substitute(c, {level: 0}), space), space) for c in (up, down)]
    conditions = tuple(test for test in possible if test is not sp.true)
    return Solution(low + (high - low) * upwards, obligations, narration, conditions)


def _by_drifts(walk: Walk) -> Solution:
    """The signs of the mean step at the two ends decide the fate (Lamperti and Suppes)."""
    space = walk.space
    share = _share(walk)
    drift = walk.mean(lambda step: step)
    below, above = (_by_steps(end, space) for end in walk.ends(drift))
    low, high = walk.ends(walk.function)
    inner = combine(walk.function, space)
    first, last = walk.ends(inner)
    linear = is_zero(inner - first - (last - first) * share, space)
    balanced = is_zero(
        sp.Add(*(v * s for v, s in zip(walk.ends(walk.mean(lambda s: s**2)), (1, -1)))), space
    )

    def beyond(value: sp.Expr, way: int) -> sp.Basic:
        return positive(way * value, space)

    rises, falls = (sp.And(~beyond(below, -way), ~beyond(above, -way)) for way in (1, -1))
    apart, together = (sp.And(beyond(below, -way), beyond(above, way)) for way in (1, -1))
    if below == above:
        rises, falls = beyond(below, 1), beyond(below, -1)
        cases, unknown = [(high, rises), (low, falls), ((low + high) / 2, sp.true)], [sp.false]
    else:
        level_ground = sp.And(sp.Eq(below, 0), sp.Eq(above, 0))
        gap = _by_steps(below - above, space)
        settled = first + (last - first) * below / gap
        # The prover knows the sign of one logarithm, but not of a difference of two.
        narrowing = sign(sp.logcombine(gap, force=True), space)
        apart = apart if Sign.NEGATIVE in narrowing else sp.false
        level_ground = level_ground if Sign.ZERO in narrowing else sp.false
        together = together if Sign.POSITIVE in narrowing else sp.false
        cases = [(settled, together)] * linear + [((low + high) / 2, level_ground)] * balanced
        cases += [(high, rises), (low, sp.true)]
        unknown = [apart, *[together] * (not linear), *[level_ground] * (not balanced)]
    if any(holds(test, space) for test in unknown):
        raise NotApplicable("the walk has no closed form for these signs of its drift")
    conditions = tuple(sp.Not(test) for test in unknown if decide(test, space) is None)
    form = combine(piecewise(case for case in cases if case[1] is not sp.false), space)
    averaged = below != above and linear and decide(together, space) is not False
    steps = [
        Step(
            "The mean step is {0} far below and {1} far above. If neither is negative the walk "
            "escapes upwards, and if neither is positive, downwards. If both are 0 it spends half "
            "of its time near each end.",
            (below, above),
        )
    ]
    if averaged:
        text = "If both point inwards it is recurrent, and in the long run its mean step is zero:"
        mean = sp.Symbol("V")
        steps.append(Step(text, displays=(equation(below * (1 - mean) + above * mean, sp.S.Zero),)))
    obligation = Identity(
        "the mean step is linear in one probability", drift, below + (above - below) * share, space
    )
    lazy = any(step == 0 for _, step in walk.moves)  # a walk that can pause has no period
    notes = (TIME_AVERAGE,) * (averaged and not lazy)
    return Solution(form, (obligation,), steps, conditions, notes=notes)


def _by_steps(drift: sp.Expr, space: Space) -> sp.Expr:
    logs = sorted(drift.atoms(sp.log), key=str)
    if not logs:
        return drift
    parts = sp.collect(sp.expand(drift, log=False), logs, evaluate=False)
    return sp.Add(*(step * tidy(weight, space) for step, weight in parts.items()))


def _share(walk: Walk) -> sp.Expr:
    """A function from 0 to 1, with exponential tails, in which every chance is linear."""
    level, space = walk.level, walk.space
    chances = [chance for chance, _ in walk.moves if chance.has(level)]
    if not chances:
        return sp.S.Zero
    low, high = walk.ends(chances[0])
    if low != high and in_exponential(chances[0], level, sp.Dummy(), sp.oo, space) is not None:
        share = tidy((chances[0] - low) / (high - low), space)
        lines = ((chance, *walk.ends(chance)) for chance in chances)
        if holds(sp.And(share > 0, share < 1), space) and all(
            is_zero(chance - a - (b - a) * share, space) for chance, a, b in lines
        ):
            return share
    raise NotApplicable("the chances are not linear in one logistic function of the state")
