"""A result, as users hold it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

import sympy as sp
from flint import arb, fmpq

from derive import limits
from derive.algebra.calculus import limit
from derive.algebra.cases import by_cases
from derive.algebra.evaluate import (
    Meaningless,
    NoValue,
    Point,
    Pole,
    Value,
    enclose,
    evaluate,
    exact,
)
from derive.algebra.nodes import At, Computed, Question, Undefined
from derive.algebra.scoped import exported
from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.algebra.tree import substitute
from derive.errors import InputError, NoMethod, NotApplicable, TimeLimit
from derive.language.printer import to_short_text, to_text
from derive.language.values import parse_values
from derive.solve.numeric.refine import truncations
from derive.solve.result import Result, Status
from derive.workers import Resident, in_worker, limited

DIGITS = 20
_FEWEST_DIGITS = 15  # that are printed, unless fewer are asked for
_MOST_DIGITS = 10_000
_QUICK_SECONDS = 1.0  # for a formula, before the numeric methods are tried

Values = Mapping[sp.Symbol, sp.Rational]


@dataclass(frozen=True, eq=False)
class Answer(Resident):
    """A question's answer: a formula where there is one, and a number at any point."""

    result: Result
    at: Values  # the values that came with the question
    again: Callable[[Values], Result]  # asks the same question at a point
    numeric: Callable[[], Result]  # asks it of the numeric methods alone
    seconds: float | None
    general: bool = True  # False if it could only be answered at those values

    @property
    def expr(self) -> sp.Basic | None:
        """The formula in SymPy, general in every symbol, or None where there is none."""
        return None if self._formula is None else exported(self._formula)

    @property
    def _formula(self) -> sp.Basic | None:
        return self.result.formula if self.general else None

    @property
    @in_worker
    def formula(self) -> str | None:
        return None if self._formula is None else to_short_text(self._formula)

    @property
    @in_worker
    def latex(self) -> str | None:
        from derive.emit.document.latex import to_latex

        scope = self.result.derivation.scope
        return None if self._formula is None else to_latex(self._formula, scope)

    @property
    def status(self) -> Status:
        status = self.result.status
        return Status.EXACT if status is Status.PROVED and not self.general else status

    @property
    @in_worker
    def conditions(self) -> list[str]:
        """What the answer needs beyond the declared domains."""
        return [to_text(test) for test in self.result.conditions]

    @property
    def notes(self) -> list[str]:
        return list(self.result.notes)

    @property
    def certificate(self) -> list[str]:
        """What was checked."""
        return list(self.result.certificate)

    @limited
    def function(self, target: str = "numpy", gradient: bool = False) -> Callable[..., Any]:
        """The function that `derive build` would write for this answer, or its gradient."""
        from derive.emit.python import function

        return function(self.result, target, gradient)

    @limited
    def plot(self, path: str | Path, over: Mapping[str, str] | None = None, **at: Any) -> None:
        """Draw the answer over one symbol, or as a map over two, at values of the others."""
        from derive.emit.document.figures import plot

        values = {symbol.name: str(value) for symbol, value in self._values(at).items()}
        plot(self.result, over or {}, values, Path(path))

    def value(self, digits: int = DIGITS, /, **at: Any) -> Decimal | None:
        """The value, right to so many digits; None while a symbol is free or if there is none."""
        return self.numbers(digits, **at).value

    def bounds(self, digits: int = DIGITS, /, **at: Any) -> tuple[Decimal, Decimal] | None:
        """Rigorous bounds on the value."""
        return self.numbers(digits, **at).bounds

    @limited
    def numbers(self, digits: int = DIGITS, /, **at: Any) -> "Numbers":
        if not 1 <= digits <= _MOST_DIGITS:
            raise InputError(f"the number of digits must lie between 1 and {_MOST_DIGITS}")
        values, result = self._values(at), self.result
        there = result.derivation.space.fixing(values)
        broken = [test for test in result.conditions if _fails(test, values, there)]
        for test in set(broken) & set(result.query.given):
            raise InputError(f"these values break the condition {to_text(test)}")
        if broken and set(broken) <= set(result.presumed):
            return Numbers(Status.UNDEFINED)
        model = result.model
        if broken or (
            values and self.general and model and any(map(model.is_random, result.conditions))
        ):
            return self._afresh(values, digits)
        try:
            numbers = self._numbers(result, self.status, values, digits)
        except NoMethod as refusal:
            # A procedure's hypotheses may fail where a rate is 0 or 1, and the model is simpler.
            if self.general and result.form.has(Computed) and not isinstance(refusal, TimeLimit):
                with suppress(NoMethod):
                    return self._afresh(values, digits)
            raise
        # A formula can fail at a point where the question does not.
        if numbers.status is Status.UNDEFINED and values and self.general and model:
            with suppress(NoMethod):
                if (again := self._afresh(values, digits)).status is not Status.UNDEFINED:
                    return again
        return numbers

    def _afresh(self, values: Values, digits: int) -> "Numbers":
        """The general answer does not reach this point, so the point is a question of its own."""
        result = self.again(values)
        status = Status.EXACT if result.status is Status.PROVED else result.status
        return self._numbers(result, status, values, digits)

    def _numbers(self, result: Result, status: Status, values: Values, digits: int) -> "Numbers":
        form, there = result.form, result.derivation.space.fixing(values)
        if not isinstance(form, sp.Expr):
            return Numbers(status)
        needed = form.free_symbols - values.keys()
        if needed or form.has(Undefined):
            form = by_cases(substitute(form, values), there, lambda value, _: value)
        if isinstance(form, Undefined):
            return Numbers(Status.UNDEFINED)
        if form.free_symbols - values.keys() or form.has(At):
            return Numbers(status)
        try:
            with limits.time_limit(self.seconds), truncations() as truncated:
                point = {symbol: exact(value) for symbol, value in values.items()}
                number = self._number(form, point, digits + 3)
        except Pole:  # in a conditional question, the condition has probability 0
            question = result.query.question
            with limits.time_limit(self.seconds):
                impossible = any(q.args[-1] is not sp.true for q in question.atoms(Question))
                rest = (
                    Undefined() if impossible else _at_pole(form, values, result.derivation.space)
                )
                if isinstance(rest, Undefined):
                    return Numbers(Status.UNDEFINED)
                try:
                    number = enclose(rest, {}, digits + 3)
                except Pole:
                    return Numbers(Status.UNDEFINED)
        except NoValue as reason:
            raise NoMethod(f"the answer has no value at this point: {reason}") from None
        if (truncated and form.has(Computed)) or not _has_digits(number, digits):
            status = Status.weakest([status, Status.ENCLOSED])
        return _decimals(number, digits, status)

    def _number(self, form: sp.Expr, point: Point, digits: int) -> Value:
        """A formula that is slow at this point gives way to the numeric methods, if they apply."""
        if form.has(Computed) or not form.has(sp.Sum, sp.Product):
            return enclose(form, point, digits)
        with suppress(TimeLimit, NoValue), limits.time_limit(_QUICK_SECONDS):
            if _has_digits(number := enclose(form, point, digits), digits):
                return number
        balls = []
        with suppress(NoMethod, NoValue), limits.time_limit(self.seconds and self.seconds / 3):
            numeric = self.numeric()
            rigorous = numeric.status in (Status.EXACT, Status.ENCLOSED)
            if rigorous and numeric.form.free_symbols <= point.keys():
                if _has_digits(number := enclose(numeric.form, point, digits), digits):
                    return number
                balls.append(number)
        try:
            number = enclose(form, point, digits)
        except NoValue as reason:
            if not balls or isinstance(reason, Meaningless):
                raise
            return balls[0]
        return number if _has_digits(number, digits) else min([number, *balls], key=arb.rad)

    def as_dict(self, digits: int = DIGITS) -> dict[str, Any]:
        """What `derive ask --json` prints."""
        status, value, bounds = vars(self.numbers(max(digits, _FEWEST_DIGITS))).values()
        enclosed = bounds if status is Status.ENCLOSED else None
        return {
            "formula": self.formula,
            "latex": self.latex,
            "conditions": self.conditions,
            "status": str(status),
            "value": None if value is None else decimal_text(value),
            "bounds": enclosed and [decimal_text(bound) for bound in enclosed],
            "notes": self.notes,
        }

    def _values(self, at: Mapping[str, Any]) -> Values:
        file = self.result.derivation
        given = {symbol.name: value for symbol, value in self.at.items()}
        values = parse_values({**given, **at}, file.scope, file.space)
        if not self.general and any(values[symbol] != old for symbol, old in self.at.items()):
            raise InputError("this answer holds only at the values that it was asked at")
        return values

    def __repr__(self) -> str:
        question = self.result.query.name or to_text(self.result.query.question)
        return f"<{question} = {self.formula or 'a number without a formula'} ({self.status})>"

    def _repr_latex_(self) -> str | None:
        return self.latex and f"$\\displaystyle {self.latex}$"


@dataclass(frozen=True)
class Numbers:
    status: Status  # at this point, which may lie outside the formula's conditions
    value: Decimal | None = None
    bounds: tuple[Decimal, Decimal] | None = None


def decimal_text(number: Decimal) -> str:
    return (str(number) if number else f"{number:f}").replace("Infinity", "inf").replace("E", "e")


def _fails(test: sp.Basic, values: Values, space: Space) -> bool:
    if test.free_symbols <= values.keys() and not test.has(At):
        try:
            return not evaluate(test, {symbol: exact(value) for symbol, value in values.items()})
        except (NoValue, Pole):
            pass
    there = substitute(test, values)
    verdict = decide(there, space)
    return verdict is False or (verdict is None and not there.free_symbols and not there.has(At))


def _at_pole(form: sp.Expr, values: Values, space: Space) -> sp.Expr:
    """The limit along each real parameter on which the formula can be left, if they all agree."""
    found = set()
    for symbol in (s for s in values if s in form.free_symbols and not space.is_integer(s)):
        others = {other: value for other, value in values.items() if other != symbol}
        if not (along := substitute(form, others)).has(sp.nan, sp.zoo):
            try:
                found.add(limit(along, symbol, values[symbol], space.fixing(others)))
            except NotApplicable:
                raise NoMethod(
                    "the answer divides by zero here, and its limit was not found"
                ) from None
    agreed = found.pop() if len(found) == 1 else Undefined()
    return Undefined() if agreed.has(sp.nan, sp.zoo, Undefined) else agreed


def _has_digits(number: Value, digits: int) -> bool:
    """A very narrow ball around 0 counts, as a cancellation never gets a relative accuracy."""
    if not isinstance(number, arb) or not number.is_finite():
        return True
    tiny = number.contains(0) and number.rad() < arb(10) ** (-2 * digits)
    return bool(tiny or number.rel_accuracy_bits() >= 3.33 * digits)


def _decimals(number: Value, digits: int, status: Status) -> Numbers:
    def rounded(value: fmpq, places: int, **how: Any) -> Decimal:
        context = Context(prec=places, Emin=-(10**15), Emax=10**15, **how)
        near = context.divide(Decimal(int(value.p)), Decimal(int(value.q)))
        return context.quantize(near, Decimal(f"1e{near.adjusted() - places + 1}"))

    if isinstance(number, arb) and not number.is_finite():
        return Numbers(status, Decimal("inf" if number > 0 else "-inf"))
    middle, radius = number, fmpq(0)
    if isinstance(number, arb):
        if abs(number.mid().man_exp()[1]) > 50 * limits.NUMBER_BITS:
            return Numbers(status, Decimal(number.str(digits, radius=False)))
        middle, radius = number.mid().fmpq(), number.rad().fmpq()
    bounds = (
        rounded(middle - radius, digits + 3, rounding=ROUND_FLOOR),
        rounded(middle + radius, digits + 3, rounding=ROUND_CEILING),
    )
    if abs(middle) > 10 * radius:
        known = int(number.rel_accuracy_bits() / 3.33) if radius else digits
        return Numbers(status, rounded(middle, min(digits, max(known, _FEWEST_DIGITS))), bounds)
    negligible = radius * 10**_FEWEST_DIGITS < 1 and abs(middle) <= radius
    return Numbers(status, rounded(fmpq(0), digits) if negligible else None, bounds)
