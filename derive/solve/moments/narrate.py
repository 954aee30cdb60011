"""The steps by which a system of moments was solved."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.field import Fraction
from derive.algebra.linear.chain import Stage
from derive.algebra.linear.formula import ClosedForm
from derive.algebra.linear.poles import poles
from derive.algebra.nodes import At, Expectation, Probability
from derive.algebra.tidy import factored, size
from derive.algebra.tree import fresh, is_indicator, rewrite, substitute
from derive.model.model import at_trial
from derive.solve.moments.closure import System
from derive.solve.result import Step, equation

_SHOWN = 6  # equations of one system
_LONG = 90


def narrate(system: System, found: ClosedForm) -> Iterator[Step]:
    yield from recurrences(system)
    chain = system.chain
    if not chain.repeated:
        return
    if found.function is None:
        how = "Back-substitution" if found.obligations else "The system's matrix"
        yield Step(f"{how} then gives the result.")
        return
    kind = "Laplace transform" if chain.continuous else "generating function"
    if len(chain.repeated) == 1:
        yield from _transform(system, found.function, kind)
    if any(stage.length is sp.oo for stage in chain.stages):
        yield Step(f"The pole of the {kind} at {int(not chain.continuous)} decides the limit.")
    else:
        yield Step(f"Partial fractions of the {kind} give the result.")


def _transform(system: System, function: Fraction, kind: str) -> Iterator[Step]:
    """The generating function, with each pole in sight."""
    model, field, (stage,) = system.goal.model, function.field, system.chain.repeated
    taken = model.names
    z = fresh(taken, "srq" if model.continuous else "zwy")
    rest, below = function, []
    for pole in poles(function, field.position[stage.variable]):
        if pole.degree == 1:
            rest = rest * (field(stage.variable) - pole.root) ** pole.order
            below.append((z + factored(-pole.root, model.space)) ** -pole.order)
    if any(len(factor) > _LONG for factor, _ in rest.factored()[1]):
        return  # too long to show, and dear to write out
    shown = factored(rest, model.space, sp.Mul(*below)).xreplace({stage.variable: z})
    if size(shown) <= _LONG:
        line = equation(sp.Function(fresh(taken, "GHF").name)(z), shown)
        if model.continuous:
            yield Step(f"The {kind} of the mean is therefore", displays=(line,))
        else:
            k = fresh([*taken, z], "krl")
            text = f"Weight the mean after {{0}} such trials by {{1}}, and add: the {kind} is"
            yield Step(text, (k, z ** (-k - 1)), (line,))


def recurrences(system: System) -> Iterator[Step]:
    """What the added variables are, the equations of each stage, and the first values."""
    model, chain = system.goal.model, system.chain
    used = {s for basis in system.moments for moment in basis for s in moment.free_symbols}
    copies = _copies(system)
    added = tuple(
        equation(At(state.name, model.time), meaning)
        for state, meaning in system.goal.meanings.items()
        if state in used and state.name not in copies
    )
    if added:
        yield Step("Add to the state", displays=added)
    for i, stage in reversed(list(enumerate(chain.stages))):
        once = stage.length is None
        now = system.stretches[i].begin if once else model.time
        lines = list(_equations(system, i, stage, now)) if system.stretches[i].events else []
        what = "" if once else " the closed system"
        if len(lines) > _SHOWN:
            what = f" {len(lines)} equations, which begin"
        if model.continuous:
            text = "At time {0}," if once else f"The generator gives{what}"
        else:
            text = f"Conditioning on trial {{0}} gives{what}"
        if lines:
            yield Step(text, (now,), tuple(lines[:_SHOWN]))
    firsts = [
        equation(_mean(system, moment, model.origin), factored(value, model.space))
        for moment, value in zip(system.moments[0], chain.start)
        if moment != 1 and value
    ]
    plain = all(line.rhs.is_Symbol or line.rhs.is_Pow for line in firsts)
    if len(firsts) <= 3 and not plain:
        listed = ", ".join(f"{{{i}}}" for i in range(len(firsts)))
        yield Step(f"At the start, {listed}.", tuple(firsts))


def _copies(system: System) -> dict[str, At]:
    """The added variables that only remember a value, which can be shown in their place."""
    time, meanings = system.goal.model.time, system.goal.meanings
    running = set() if system.chain.continuous else {time}
    return {
        state.name: meaning
        for state, meaning in meanings.items()
        if isinstance(meaning, At) and not meaning.free_symbols & running
    }


def _mean(system: System, moment: sp.Expr, when: sp.Expr) -> sp.Expr:
    copies = _copies(system)
    timed = at_trial(moment, set(system.goal.model.states), when)
    timed = rewrite(timed, At, lambda node: copies.get(node.name, node))
    if is_indicator(timed):
        return Probability(timed.args[0][1], True)
    return Expectation(timed, True) if moment != 1 else moment


def _equations(system: System, i: int, stage: Stage, now: sp.Expr) -> Iterator[sp.Basic]:
    model = system.goal.model
    for moment, row in zip(system.moments[i + 1], stage.rows):
        means = {j: _mean(system, system.moments[i][j], now) for j in row}
        right = sp.Add(*(factored(a, model.space, means[j]) for j, a in row.items()))
        if stage.length is not None and model.continuous:
            left = sp.Derivative(_mean(system, moment, now), now, evaluate=False)
        else:
            left = _mean(system, moment, now + int(not model.continuous))
        if moment != 1 and left != right:
            yield equation(
                left, right if model.continuous else substitute(right, {model.time: now})
            )
