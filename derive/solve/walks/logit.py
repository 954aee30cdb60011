"""Walks with fixed steps on the whole line, whose chances are linear in a logistic function.

The state may be written as the logit L, the strength v = e^L or the probability v/(1 + v).
"""

from dataclasses import dataclass, replace
from operator import sub

import sympy as sp

from derive.algebra.cases import combine, positive
from derive.algebra.nodes import Undefined
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.scoped import Sum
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


@dataclass(frozen=True, eq=False)
class Walk:
    level: sp.Symbol
    scale: sp.Expr  # the level, in the model's own state
    moves: list[tuple[sp.Expr, sp.Expr]]  # a chance and a step
    function: sp.Expr
    space: Space

    def mean(self, power: int) -> sp.Expr:
        """A moment of the step."""
        return sp.Add(*(chance * step**power for chance, step in self.moves))

    def ends(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        low, high = (at_end(expr, self.level, end, self.space) for end in (-sp.oo, sp.oo))
        return low, high


def limit(problem: Problem, chain: Chain, time_average: bool) -> Solution:
    (x,) = chain.states
    known, inside = interior(problem, x)
    walk = _as_walk(chain, known, inside)
    squares = (move.chance * (move.after[0] - x) ** 2 for move in chain.moves)
    spread = tidy(sp.Add(*squares), inside)
    still, moving = where_still(problem, spread, x, inside)
    ends = walk.ends(walk.function)
    bounded = not any(value.has(sp.oo, -sp.oo, sp.nan, Undefined) for value in ends)
    if not bounded and (time_average or any(e.has(sp.nan, Undefined) for e in ends)):
        raise NotApplicable("the question is not bounded along the walk")
    found = (bounded and _between_barriers(walk)) or _by_drifts(walk, time_average, bounded)
    in_state = substitute(found.form, {walk.level: walk.scale})
    restless = Inequality("the state cannot rest inside its range", sp.Gt(spread, 0), moving)
    scaled = [Step("On the scale {0} every step is a constant.", (walk.scale,))]
    general = replace(
        found,
        form=over_starts(chain, known, in_state, problem.model.space),
        obligations=(*found.obligations, restless),
        steps=[*(scaled if walk.scale != x else []), *found.steps],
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
    up, down = (sp.Add(*(c for c, step in walk.moves if step == way * size)) for way in (1, -1))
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
    upwards = Sum(term, (k, 0, sp.oo)) / Sum(term, (k, -sp.oo, sp.oo))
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


def _by_drifts(walk: Walk, time_average: bool, bounded: bool) -> Solution:
    """The signs of the mean step at the two ends decide the fate (Lamperti and Suppes)."""
    space, share, drift = walk.space, _share(walk), walk.mean(1)
    below, above = (_by_steps(end, space) for end in walk.ends(drift))
    (low, high), inner = walk.ends(walk.function), combine(walk.function, space)
    first, last = walk.ends(inner)
    gap = _by_steps(below - above, space)
    # The prover knows the sign of one logarithm, but not of a difference of two.
    narrowing = sign(sp.logcombine(gap, force=True), space)

    def where(possible: Sign, *tests: sp.Basic) -> sp.Basic:
        return sp.And(*tests) if possible in narrowing else sp.false

    up, down = ([positive(way * end, space) for end in (below, above)] for way in (1, -1))
    apart, together = where(Sign.NEGATIVE, down[0], up[1]), where(Sign.POSITIVE, up[0], down[1])
    flat = where(Sign.ZERO, sp.Eq(below, 0), sp.Eq(above, 0))
    # Each fate, with the answer if it has a closed form.
    linear = bounded and gap != 0 and is_zero(inner - first - (last - first) * share, space)
    balanced = is_zero(sub(*walk.ends(walk.mean(2))), space)
    # A recurrent walk has no limit of its own, so nothing can be said to equal one.
    jumps = any(test.has(walk.level) for test in walk.function.atoms(sp.Rel))
    infinite = any(test.has(sp.oo, -sp.oo) for test in walk.function.atoms(sp.Rel))
    wandering = (low + high) / 2 if bounded and balanced and not jumps else None
    # Steps on a lattice make the law go round for ever, unless the walk can pause.
    pause = sp.Add(*(chance for chance, step in walk.moves if step == 0))
    settles = time_average or holds(sp.Gt(pause, 0), space)
    fates = [
        (apart, low if low == high else None),
        (flat, Undefined() if infinite else wandering),
        (sp.And(~down[0], ~down[1]), high),
        (sp.And(~up[0], ~up[1]), low),
        (together, first + (last - first) * below / gap if linear and settles else None),
    ]
    fates = [(test, value) for test, value in fates if decide(test, space) is not False]
    unknown = [test for test, value in fates if value is None]
    if any(holds(test, space) for test in unknown):
        if linear and not settles and holds(together, space):
            raise NotApplicable("the walk's law may go round for ever; ask for average(...)")
        raise NotApplicable("the walk has no closed form for these signs of its drift")
    *special, (general, _) = [(value, test) for test, value in fates if value is not None]
    text = (
        "The mean step is {0} far below and {1} far above. If both are 0 the walk is as likely to "
        "be near one end as the other. Otherwise it escapes upwards if neither is negative, and "
        "downwards if neither is positive."
    )
    steps = [Step(text, (below, above))]
    if low == high and fates[0][0] == apart:
        steps.append(Step("If {0}, it escapes to one end or the other.", (apart,)))
    if linear and settles and fates[-1][0] == together:
        mean = sp.Symbol("V")
        text = "If {0}, it is recurrent, and in the long run its mean step is zero:"
        steps.append(Step(text, (together,), (equation(below * (1 - mean) + above * mean, 0),)))
    line = Identity("the mean step is linear in one probability", drift, below - gap * share, space)
    form = combine(piecewise([*special, (general, sp.true)]), space)
    return Solution(form, (line,), steps, tuple(map(sp.Not, unknown)))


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
