"""The stationary law of items that are made while a switch is on, and that each decay.

The balance equations of such a chain have no solution level by level. But its factorial moments
F_m = E[k (k - 1) ... (k - m + 1)] satisfy a recurrence of first order in m, and they fall fast
enough to fix the law: P(j) is the sum over m of (-1)^(m - j) F_m/(j! (m - j)!).
"""

import sympy as sp

from derive.algebra.nodes import Expectation, Kummer
from derive.algebra.obligation import Identity, Inequality, Obligation
from derive.algebra.space import Range
from derive.algebra.tidy import tidy
from derive.algebra.tree import fresh, substitute
from derive.errors import NotApplicable
from derive.model.model import Model, at_trial
from derive.solve import summing
from derive.solve.ladders.balance import Weights, starts_inside
from derive.solve.ladders.ladder import Ladder
from derive.solve.restart import tidied
from derive.solve.result import Solution, Step, equation


def by_factorial_moments(model: Model, ladder: Ladder, function: sp.Expr) -> Solution:
    k, space = ladder.level, model.space
    if not model.continuous or len(ladder.phases) != 2 or (ladder.low, ladder.high) != (0, sp.oo):
        raise NotApplicable("the state is not two phases and an endless count")
    on = int(ladder.rate(0, 1) == 0)
    off = 1 - on
    decay = tidy(ladder.rate(on, -1) / k, space)
    a, b, made = (tidy(ladder.rate(*move) / decay, space) for move in ((off, 0), (on, 0), (on, 1)))
    steady = all(move.source == move.target for move in ladder.moves if move.step)
    if not steady or sp.Tuple(a, b, made, decay).has(k, sp.nan, sp.zoo) or ladder.rate(off, 1) != 0:
        raise NotApplicable("the count is not made in one phase at a constant rate")
    m = fresh([function, *space.ranges, *model.variables], "mil")
    inner = space.including({m: Range(sp.S.Zero, integer=True)})
    # In each phase F_m is share * made^m * rising(top, m)/rising(a + b + 1, m).
    bottom = tidy(a + b + 1, space)
    phases = {on: (tidy(a / (a + b), space), a + 1), off: (tidy(b / (a + b), space), a)}

    def moment(phase: int, order: sp.Expr) -> sp.Expr:
        share, top = phases[phase]
        return share * made**order * sp.rf(top, order) / sp.rf(bottom, order)

    def law(phase: int) -> summing.Law:
        def chance(j: sp.Expr) -> sp.Expr:
            # Kummer's transformation of the alternating series makes every term positive.
            series = Kummer(tidy(bottom - phases[phase][1], space), bottom + j, made)
            return moment(phase, j) * sp.exp(-made) * series / sp.factorial(j)

        return summing.Law(m, sp.S.Zero, sp.oo, chance, mass=phases[phase][0])

    parts = (substitute(function, {**ladder.values(x), k: m}) for x in (0, 1))
    form = sp.Add(*(summing.mean(part, law(x), inner) for x, part in enumerate(parts)))
    if any(node.limits[-1][2] is sp.oo for node in form.atoms(sp.Sum)):
        raise NotApplicable("the question does not confine the count to finitely many values")
    statement = "the factorial moments satisfy the stationary equations of every order"
    obligations: list[Obligation] = [
        Identity("each item decays at one rate", ladder.rate(off, -1), decay * k, space),
        *(Inequality("the rates are positive", sp.Gt(r, 0), space) for r in (a, b, made, decay)),
        Identity("the phases balance", a * moment(off, 0), b * moment(on, 0), space),
        *starts_inside(Weights(ladder, sp.S.One, [sp.S.One] * 2), model),
    ]
    for x, entering, leaving, source in ((on, a, b, made), (off, b, a, 0)):
        gains = entering * moment(1 - x, m + 1) + source * (m + 1) * moment(x, m)
        obligations.append(Identity(statement, gains, (leaving + m + 1) * moment(x, m + 1), inner))
    falling = at_trial(sp.binomial(k, m), {k}, sp.oo) * sp.factorial(m)
    total = made**m * sp.rf(a, m) / sp.rf(tidy(a + b, space), m)
    step = Step(
        "Apply the generator to the falling powers of {0} in each phase. In the limit their means "
        "satisfy a recurrence of first order, which gives the factorial moments. Their "
        "alternating series is the law.",
        (k,),
        (equation(Expectation(falling, True), total),),
    )
    return Solution(tidied(form, space), tuple(obligations), (step,))
