"""The steps by which a system of moments was solved."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.field import Fraction
from derive.algebra.linear.chain import Stage
from derive.algebra.linear.formula import ClosedForm
from derive.algebra.linear.poles import poles
from derive.algebra.nodes import At, Expectation
from derive.algebra.tidy import factored, size
from derive.algebra.tree import fresh, rewrite, substitute
from derive.solve.moments.closure import System
from derive.solve.result import Step, equation

_SHOWN = 6  # equations of one system
_LONG = 120


def narrate(system: System, found: ClosedForm) -> Iterator[Step]:
    yield from recurrences(system)
    chain, space = system.chain, system.schedule.model.space
    if not chain.repeated:
        yield Step("Working back to the first trial gives the result.")
        return
    if found.function is None:
        how = "Back-substitution" if found.obligations else "The system's matrix"
        yield Step(f"{how} then gives the result.")
        return
    rates = [
        factored(pole.root, space)
        for stage in chain.repeated
        for pole in poles(found.function, chain.field.position[stage.variable])
        if pole.degree == 1
    ]
    names = {}
    for stage in chain.repeated:
        taken = [*space.ranges, *system.schedule.model.variables, *names.values()]
        names[stage.variable] = fresh(taken, "sru" if chain.continuous else "zwy")
    kind = "Laplace transform" if chain.continuous else "generating function"
    function = factored(found.function, space).xreplace(names)
    variables = " and ".join(f"{{{i}}}" for i in range(len(names)))
    if size(function) <= _LONG:
        inverse = "" if chain.continuous else "inverse powers of "
        text = f"The {kind} of the mean, in {inverse}{variables}, is therefore"
        yield Step(text, tuple(names.values()), (function,))
    if any(stage.length is sp.oo for stage in chain.stages):
        pole = int(not chain.continuous)
        yield Step(f"The limit is read from the pole of the {kind} at {pole}.")
    elif rates and sum(map(size, rates)) <= _LONG:
        rates = list(dict.fromkeys(rates))
        listed = ", ".join(f"{{{i}}}" for i in range(len(rates)))
        yield Step(f"Partial fractions, with poles at {listed}, give the result.", tuple(rates))
    else:
        yield Step(f"Partial fractions of the {kind} give the result.")


def recurrences(system: System) -> Iterator[Step]:
    """What the added variables are, and the equations of each stage, the last first."""
    model, chain = system.schedule.model, system.chain
    time = sp.Symbol("t") if model.continuous else model.time
    states = set(model.states)

    def mean(moment: sp.Expr, when: sp.Expr) -> sp.Expr:
        timed = rewrite(moment, sp.Symbol, lambda s: At(s.name, when) if s in states else s)
        return Expectation(timed, True) if moment != 1 else moment

    def entry(value: Fraction) -> sp.Expr:
        return factored(value, model.space)

    shown = {s for basis in system.moments for moment in basis for s in moment.free_symbols}
    copies = {
        s: m
        for s, m in system.schedule.meanings.items()
        if isinstance(m, At) and time not in m.free_symbols
    }
    added = tuple(
        equation(At(state.name, time), meaning)
        for state, meaning in system.schedule.meanings.items()
        if state in shown and state not in copies
    )
    if added:
        yield Step("Add to the state", displays=added)

    def equations(i: int, stage: Stage, now: sp.Expr) -> list[sp.Basic]:
        found = []
        for moment, row in zip(system.moments[i + 1], stage.rows):
            right = sp.Add(*(entry(a) * mean(system.moments[i][j], now) for j, a in row.items()))
            if stage.length is not None and model.continuous:
                left = sp.Derivative(mean(moment, now), now, evaluate=False)
            else:
                left = mean(moment, now + int(not model.continuous))
            left, right = (
                rewrite(side, At, lambda a: copies.get(sp.Symbol(a.name), a))
                for side in (left, right)
            )
            if moment != 1 and left != right:
                found.append(equation(left, substitute(right, {time: now})))
        return found

    for i, stage in reversed(list(enumerate(chain.stages))):
        begin, once = system.stretches[i].begin, stage.length is None
        lines = equations(i, stage, begin if once else time)
        more = f" (the first {_SHOWN} of {len(lines)} equations)" if len(lines) > _SHOWN else ""
        if not lines or not system.stretches[i].events:
            continue
        if model.continuous:
            text = (
                f"At time {{0}}{more}," if once else f"The generator gives the closed system{more}"
            )
            yield Step(text, (begin,), tuple(lines[:_SHOWN]))
        else:
            closes = "" if once else ", which is closed"
            text = f"Conditioning on trial {{0}} gives this{closes}{more}:"
            yield Step(text, (begin if once else time,), tuple(lines[:_SHOWN]))
    firsts = [
        equation(mean(moment, sp.Integer(not model.continuous)), entry(value))
        for moment, value in zip(system.moments[0], chain.start)
        if moment != 1 and value
    ]
    if firsts and len(firsts) <= 4:
        others = (
            ", and the others are 0" if len(firsts) < sum(m != 1 for m in system.moments[0]) else ""
        )
        listed = ", ".join(f"{{{i}}}" for i in range(len(firsts)))
        yield Step(f"At the start, {listed}{others}.", tuple(firsts))
