"""Trying a statement at one point, with exact values or rigorous balls."""

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq
from sympy.core.function import AppliedUndef

from derive.algebra.calculus import limit
from derive.algebra.domain import unmet_needs
from derive.algebra.evaluate import (
    WORK,
    Imprecise,
    Meaningless,
    NoValue,
    Point,
    Pole,
    Value,
    Work,
    evaluate,
    is_infinite,
)
from derive.algebra.field import to_rational
from derive.algebra.nodes import At, Computed, Undefined
from derive.algebra.sample import Family
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, substitute
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable
from derive.verify.proof.finding import Witness
from derive.verify.proof.statement import Statement

_LARGEST_FOR_LIMITS = 12
_SIMPLE_BITS = 2
_LEAST_DIGITS = 6  # to which two sides must be known before they are said to agree
_SHOWN_BITS = 48  # longer fractions are shown as decimals
_SHOWN_DIGITS = 70  # a finer difference is shown only as the difference
_SHOWN_VALUES = 40  # of sequences and functions
_ALLOWED = {"==": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1]}


@dataclass(frozen=True)
class Trial:
    point: Point
    holds: bool | None  # None where nothing was learnt
    left: Value | None = None  # None for a side that is undefined
    right: Value | None = None
    gap: Value | None = None  # left - right
    doubtful: bool = False  # it seems to fail, but a value rests on an estimate
    cost: int = 0  # terms that were summed, times the size of the statement

    @property
    def digits(self) -> float:
        """How many digits of the gap are known, measured against the sides."""
        if not isinstance(self.gap, arb) or self.gap.is_exact():
            return float("inf")
        size = max(abs(arb(self.left)).upper(), abs(arb(self.right)).upper(), arb(1) / 1000)
        return float((size / self.gap.rad()).log() / arb(10).log())


def try_at(statement: Statement, point: Point, bits: int = 0, limits: bool = True) -> Trial:
    """With `limits`, a side that divides by zero is read as its limit."""
    bits, found, spent = bits or statement.bits, Trial(point, None), 1
    for precision in (bits,) if statement.is_costly else (bits, 4 * bits):
        work = Work(terms=statement.terms, exact_bits=8 * precision, may_guess=True)
        try:
            with ctx.workprec(precision):
                trial = _tried(statement, point, work, limits)
        except Imprecise:
            continue
        except NoValue:
            break
        finally:
            spent += statement.terms - max(work.terms, 0)
        found = trial if trial.digits > _LEAST_DIGITS or not trial.holds else found
        if trial.holds is False or trial.digits > bits / 5:
            break
    return replace(found, cost=spent * statement.size)


def _tried(statement: Statement, point: Point, work: Work, limits: bool) -> Trial:
    here = {**point, WORK: work}
    left, right = (_value(side, here, statement.space, limits) for side in statement.sides)
    if left is None or right is None:
        stated = any(isinstance(side, Undefined) for side in statement.sides)
        if left is None and right is None:
            return Trial(point, True if stated else None)
        return Trial(point, stated and statement.operator == "!=", left, right)
    if is_infinite(left) or is_infinite(right):
        side = 1 if left > right else -1 if left < right else 0
        return Trial(point, side in _ALLOWED.get(statement.operator, [0]), left, right)
    gap = left - right
    if isinstance(gap, arb) and not gap.is_finite():
        raise Imprecise("a side could not be bounded")
    if statement.operator == "~=":
        holds: bool | None = not abs(gap) > evaluate(statement.tolerance, here)
    elif gap == 0 or gap > 0 or gap < 0:
        holds = (int(gap > 0) - int(gap < 0)) in _ALLOWED[statement.operator]
    elif 0 in _ALLOWED[statement.operator]:
        holds = True
    elif limits and _sides_meet(statement, point):
        holds, gap = False, fmpq(0)
    else:
        holds = None
    if holds is False and work.guessed:
        return Trial(point, None, left, right, gap, doubtful=True)
    return Trial(point, holds, left, right, gap)


def _sides_meet(statement: Statement, point: Point) -> bool:
    """Whether they are exactly equal at the point, which no ball can show.

    Only the simple values go in: fractions in exponents would give polynomials of a huge degree.
    """
    gap, space = statement.left - statement.right, statement.space
    if gap.has(At, AppliedUndef, Computed, *FOLDS):
        return False
    simple = {
        symbol: to_rational(point[symbol])
        for symbol in gap.free_symbols
        if point[symbol].height_bits() <= _SIMPLE_BITS
    }
    there = substitute(gap, simple)
    if (key := ("sides meet", gap, frozenset(simple.items()))) not in space.memo:
        space.memo[key] = not there.has(sp.nan, sp.zoo) and is_zero(there, space.fixing(simple))
    return space.memo[key]


def _value(side: sp.Expr, point: Point, space: Space, limits: bool) -> Value | None:
    try:
        return evaluate(side, point)
    except Pole:
        large = any(abs(point[symbol]) > _LARGEST_FOR_LIMITS for symbol in side.free_symbols)
        if not limits or large or side.has(Computed):
            raise
        return _by_limit(side, point, space)
    except Meaningless:
        return None


def _by_limit(side: sp.Expr, point: Point, space: Space) -> Value | None:
    """The limit along two lines from inside the domain, if both give the same."""
    side = substitute(side, {test: sp.S(evaluate(test, point)) for test in _open_tests(side)})
    fixed = {symbol: to_rational(point[symbol]) for symbol in side.free_symbols}
    suspects = {s for need in unmet_needs(side, space) for s in need.quantity.free_symbols}
    moving = sorted(suspects & fixed.keys(), key=str)
    moving = [symbol for symbol in moving if not space.is_integer(symbol)] or moving
    step = sp.Dummy("step")
    near = Space({step: Range(sp.S.Zero, low_open=True)}, (), space.families)
    ends = []
    for turn in (1, -1):
        line = dict(fixed)
        for place, symbol in enumerate(moving[::turn]):
            known = space.ranges.get(symbol, Range())
            at_end = [
                e.is_finite and evaluate(e, point) == point[symbol] for e in (known.low, known.high)
            ]
            line[symbol] += (1 if at_end[0] else -1 if at_end[1] else turn) * (place + 1) * step
        try:
            ends.append(evaluate(limit(substitute(side, line), step, sp.S.Zero, near), point))
        except NotApplicable as reason:
            raise NoValue(str(reason)) from None
    if not (ends[0] < ends[1] or ends[0] > ends[1]):
        return ends[0]
    if all(map(is_infinite, ends)) or (len(moving) == 1 and not space.facts):
        return None
    raise NoValue("the limit depends on the direction")


def _open_tests(side: sp.Expr) -> list[sp.Rel]:
    return [test for test in side.atoms(sp.Rel) if test.free_symbols <= side.free_symbols]


def witness_of(trial: Trial, statement: Statement) -> Witness:
    sequences = {node.name for node in sp.Tuple(statement.sides, *statement.space.facts).atoms(At)}
    shown = {str(s): str(value) for s, value in trial.point.items() if isinstance(s, sp.Symbol)}
    families = [value for value in trial.point.values() if isinstance(value, Family)]
    for family in [*families, *(part for f in families for part in f.derivatives.values())]:
        rows = sorted(family.table, key=lambda row: list(map(float, row[0])))
        for place, value in rows[:_SHOWN_VALUES]:
            pattern = "{}[{}]" if family.name in sequences else "{}({})"
            arguments = ", ".join(str(x) if isinstance(x, fmpq) else _text(x, 15) for x in place)
            shown[pattern.format(family.name, arguments)] = _text(value, 15)
    digits, difference = 15, ""
    if trial.gap is not None:
        difference = _text(trial.gap, 6)
        if abs(trial.gap) > 0 and abs(arb(trial.left)) > 0:
            apart = float(abs(arb(trial.left) / arb(trial.gap)).log() / arb(10).log())
            digits = max(digits, int(apart) + 4) if apart < _SHOWN_DIGITS else digits
    return Witness(shown, _text(trial.left, digits), _text(trial.right, digits), difference)


def _text(value: Any, digits: int) -> str:
    if value is None:
        return "undefined"
    if is_infinite(value):
        return "oo" if value > 0 else "-oo"
    if isinstance(value, fmpq) and (value.height_bits() <= _SHOWN_BITS * (1 + (value.q == 1))):
        return str(value)
    with ctx.workprec(4 * digits + 64):
        ball = arb(value)
        return ball.str(digits, radius=False) if not ball.contains(0) else ball.str(3)
