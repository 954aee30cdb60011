"""A mean at an infinite horizon as linear equations for smooth functions of one variable.

The same steps serve with symbolic parameters, to choose a method and to generate code, and at a
point, where every hypothesis must be decided.
"""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra import graphs
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.solve.numeric.chebyshev import Terms
from derive.solve.numeric.coordinates import cancelled
from derive.solve.numeric.ergodic import never_expands
from derive.solve.numeric.line import Line, linear_zeros
from derive.solve.numeric.transfer import MOST_PARTS, Part, Term, parts_of, starts_of, terms_into


@dataclass(frozen=True)
class Equation:
    """u(x) = reward(x) + the sum of weight(x) u_j(image(x)) over the terms of each unknown j."""

    reward: sp.Expr
    terms: tuple[tuple[int, Terms], ...]


@dataclass(frozen=True)
class Plan:
    """The answer is `constant` plus weight * u_j(place) for each reading (weight, j, place).

    If `stationary`, the answer is instead the long-run mean of the rewards, one for each mode.
    """

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    equations: tuple[Equation, ...]
    stationary: bool = False
    constant: sp.Expr = sp.S.Zero
    readings: tuple[tuple[sp.Expr, int, sp.Expr], ...] = ()
    # Unknowns that depend on each other, after all those that they need.
    blocks: tuple[tuple[int, ...], ...] = ()


def plan_for(line: Line, time_average: bool = False) -> Plan:
    chain = line.chain
    if chain.steps.has(chain.time):
        raise NotApplicable("the model changes with the trial's number")
    if line.gathers and not (line.absorbing and chain.function.has(line.x)):
        return _stretched(_totals(line, chain.function), line)
    if not chain.function.has(*chain.states):
        return Plan(line.x, line.low, line.high, (), constant=chain.function)
    if line.absorbing:
        return _totals(line, between_barriers(line), absorbed=True)
    if not time_average and not never_expands(line):
        raise NotApplicable("an operator may move two states apart, so a limit is not shown")
    return replace(plan_of_a_trial(line), stationary=True, readings=())


def plan_of_a_trial(line: Line) -> Plan:
    """The one-step operator itself: each equation's reward is a part of the function."""
    if line.chain.steps.has(line.chain.time):
        raise NotApplicable("the model changes with the trial's number")
    f = parts_of(line, line.chain.function)
    terms = _closure(line, [part.basis for part in f])
    parts = list(dict.fromkeys([*f, *(term.source for term in terms)]))
    terms, ones = [t for t in terms if t.target in parts], dict.fromkeys(parts, sp.S.One)
    return _assembled(line, {part: f.get(part, sp.S.Zero) for part in parts}, terms, ones)


def between_barriers(line: Line) -> sp.Expr:
    """The straight line that agrees with the function at the absorbing ends."""
    values = [line.at(line.chain.function, end) for end in line.absorbing]
    if sp.Tuple(*values).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise NotApplicable("the question has no finite value at a barrier")
    return values[0] + (values[-1] - values[0]) * (line.x - line.low) / (line.high - line.low)


def _totals(line: Line, function: sp.Expr, absorbed: bool = False) -> Plan:
    """E f(last state) = f(first state) + v, where v = (T f - f) + T v sums the expected changes.

    Each part of v is divided by the factors that vanish at the ends where it is at rest. What is
    left is a contraction if the changes die out.
    """
    _check_counters(line)
    f = parts_of(line, function)
    bases = [part.basis for part in f]
    terms = _closure(line, [sp.S.One, *bases] if absorbed else bases)
    changes = {part: -value for part, value in f.items()}
    for t in terms:
        later = substitute(f.get(t.target, sp.S.Zero), {line.x: t.image})
        changes[t.source] = changes.get(t.source, 0) + t.chance * t.factor * later
    # The equation of an absorbed chain is kept even if nothing changes: it proves absorption.
    parts = [
        part for part, change in changes.items() if absorbed or not is_zero(change, line.space)
    ]
    for part in parts:
        parts += dict.fromkeys(
            t.source for t in terms if t.target == part and t.source not in parts
        )
    terms = [t for t in terms if t.target in parts]
    scale = _resting_factors(line, parts, changes, terms)
    blocks = _blocks(parts, terms)
    for block in blocks:
        _check_block(line, [parts[i] for i in block], terms, scale)

    firsts = (chance * substitute(function, values) for chance, _, values in starts_of(line))
    plan = _assembled(line, {part: changes[part] for part in parts}, terms, scale)
    return replace(plan, constant=sp.Add(*firsts), blocks=blocks)


def _assembled(
    line: Line, rewards: dict[Part, sp.Expr], terms: list[Term], scale: dict[Part, sp.Expr]
) -> Plan:
    """The equations of the parts, each divided by its scale."""
    parts = list(rewards)

    def equation(part: Part) -> Equation:
        grouped: dict[int, dict[sp.Expr, sp.Expr]] = {}
        for t in (t for t in terms if t.source == part):
            weights = grouped.setdefault(parts.index(t.target), {})
            weight = t.chance * t.factor * substitute(scale[t.target], {line.x: t.image})
            weights[t.image] = weights.get(t.image, 0) + weight / scale[part]
        rows = (
            (j, tuple((tidy(weight, line.space), image) for image, weight in weights.items()))
            for j, weights in grouped.items()
        )
        return Equation(tidy(rewards[part] / scale[part], line.space), tuple(rows))

    readings = (
        (substitute(chance * part.basis * scale[part], values), j, values[line.x])
        for chance, mode, values in starts_of(line)
        for j, part in enumerate(parts)
        if part.mode == mode
    )
    kept = tuple(reading for reading in readings if reading[0] != 0)
    return Plan(line.x, line.low, line.high, tuple(map(equation, parts)), readings=kept)


def _stretched(plan: Plan, line: Line) -> Plan:
    """The plan in the logarithm of the distance from a singular point, if one lies outside.

    A total grows like that logarithm, which a polynomial in x could follow only slowly.
    """
    x, space = line.x, line.space
    if all(part.is_polynomial(x) for move in line.moves for part in move):
        return plan
    vanishing = [1 / chance for chance, _ in line.moves] + [image - x for _, image in line.moves]
    outside = (
        (point, side)
        for expr in vanishing
        for point in linear_zeros(expr, x, space)
        for side, end in ((1, line.low), (-1, line.high))
        if holds(sp.Gt(side * (end - point), 0), space)
    )
    point, side = next(outside, (None, 0))
    if point is None:
        return plan

    def new(place: sp.Expr) -> sp.Expr:
        return sp.log(tidy(side * (place - point), space))

    def old(expr: sp.Expr) -> sp.Expr:
        return cancelled(substitute(expr, {x: point + side * sp.exp(x)}), x, space)

    def moved(equation: Equation) -> Equation:
        rows = ((j, tuple((old(w), old(new(q))) for w, q in ts)) for j, ts in equation.terms)
        return Equation(old(equation.reward), tuple(rows))

    low, high = map(new, (line.low, line.high)[::side])
    readings = tuple((weight, j, new(place)) for weight, j, place in plan.readings)
    equations = tuple(map(moved, plan.equations))
    return replace(plan, low=low, high=high, equations=equations, readings=readings)


def _check_counters(line: Line) -> None:
    """A sum of terms of both signs may have a settled mean and yet never settle itself."""
    for counter in line.counters:
        steps = [line.chain.values(move)[counter] - counter for move in line.chain.moves]
        signs = [sign(step, line.space) for step in steps if not step.has(counter)]
        if not any(all(s in way for s in signs) for way in (Sign.NONNEGATIVE, Sign.NONPOSITIVE)):
            raise NotApplicable("the terms of an endless sum may have either sign")
        factors = [tidy(step / counter, line.space) + 1 for step in steps if step.has(counter)]
        factors = [factor for factor in factors if not factor.has(*line.counters)]
        shrinks = all(holds(sp.And(f >= 0, f <= 1), line.space) for f in factors)
        if not shrinks and not all(holds(f >= 1, line.space) for f in factors):
            raise NotApplicable("an endless product may both grow and shrink")


def _closure(line: Line, bases: list[sp.Expr]) -> list[Term]:
    bases, terms = list(dict.fromkeys(bases)), list[Term]()
    for basis in bases:
        new = list(terms_into(line, line.chain.moves, basis))
        bases += dict.fromkeys(t.source.basis for t in new if t.source.basis not in bases)
        terms += new
        if len(bases) * len(line.modes) > MOST_PARTS:
            raise NotApplicable("the question needs too many functions of its counters")
    return terms


def _resting_factors(
    line: Line, parts: list[Part], changes: dict[Part, sp.Expr], terms: list[Term]
) -> dict[Part, sp.Expr]:
    factors = dict.fromkeys(parts, sp.S.One)
    for end, factor in ((line.low, line.x - line.low), (line.high, line.high - line.x)):
        possible = [t for t in terms if line.at(t.chance * t.factor, end) != 0]
        resting = {part for part in parts if line.at(changes[part], end) == 0}
        resting -= {t.source for t in possible if line.at(t.image - end, end) != 0}
        while stirred := resting & {t.source for t in possible if t.target not in resting}:
            resting -= stirred
        factors |= {part: factors[part] * factor for part in parts if part in resting}
    return factors


def _blocks(parts: list[Part], terms: list[Term]) -> tuple[tuple[int, ...], ...]:
    direct = [{parts.index(t.target) for t in terms if t.source == part} for part in parts]
    return tuple(graphs.blocks(direct))


def _check_block(
    line: Line, block: list[Part], terms: list[Term], scale: dict[Part, sp.Expr]
) -> None:
    inner = [t for t in terms if t.source in block and t.target in block]
    if not all(holds(sp.Ge(t.factor, 0), line.space) for t in inner):
        raise NotApplicable("the equations for the total are not those of a positive operator")
    kept = [sp.Add(-1, *(t.chance * t.factor for t in inner if t.source == p)) for p in block]
    for end in (line.x, line.low, line.high):
        # Where no chance leaks away, something must be at rest, or the total grows for ever.
        trapped = all(line.at(leak, end) == 0 for leak in kept) and (
            end == line.x or all(line.holds_still(t.chance, t.image, end) for t in inner)
        )
        ends = (line.low, line.high) if end == line.x else (end,)
        if trapped and all(line.at(scale[part], e) != 0 for part in block for e in ends):
            raise NotApplicable("the terms are not shown to die out, so the total may be infinite")
