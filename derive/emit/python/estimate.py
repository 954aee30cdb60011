"""Arithmetic that carries a first-order bound on its own rounding error.

Errors are in units of the rounding error of one operation. As much of the bound as possible is a
constant multiple of the value, which costs nothing at run time; only a possible cancellation,
underflow or overflow adds operations.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add as plus

from derive.emit.python.program import Program, Value

BUDGET = 4500  # a constant bound below this needs no check at run time
_FUNCTION = 3  # the error of exp, log and their kin
_AMPLIFIER = 1e6  # a larger factor can lift the effect of an underflow into the result


@dataclass(frozen=True, slots=True)
class Estimate:
    """The error is at most `relative |value| + absolute`, and at most `worst |value|`."""

    value: Value
    relative: float = 0.0
    absolute: Value | None = None
    worst: float = 0.0
    whole: bool = False
    fragile: bool = False  # it may have underflowed, which neither bound covers yet

    @property
    def program(self) -> Program:
        return self.value.program

    @property
    def exact(self) -> bool:
        return not self.worst

    @property
    def stable(self) -> bool:
        return self.worst < math.inf

    @property
    def error(self) -> Value:
        own = self.relative * abs(self.value) if self.relative else self.program.number(0)
        return own if self.absolute is None else own + self.absolute

    def __neg__(self) -> Estimate:
        return replace(self, value=-self.value)

    def __abs__(self) -> Estimate:
        return replace(self, value=abs(self.value))

    def __add__(self, other: Estimate) -> Estimate:
        return add([self, other])

    def __sub__(self, other: Estimate) -> Estimate:
        return add([self, -other])

    def __mul__(self, other: Estimate) -> Estimate:
        a = self.guarded() if _amplifies(other) else self
        b = other.guarded() if _amplifies(self) else other
        rounding = 0 if _scales(a) or _scales(b) or (a.whole and b.whole and _small(a, b)) else 1
        size = abs(b.value)
        if b.absolute and not a.stable and not b.stable:  # both may have cancelled to nothing
            size += a.program.unit * b.absolute
        absolute = _total(
            a.absolute and a.absolute * size, b.absolute and b.absolute * abs(a.value)
        )
        shrinks = not any(x.whole or _least(x) > 1 / _AMPLIFIER for x in (a, b))
        return Estimate(
            a.value * b.value,
            a.relative + b.relative + rounding,
            absolute,
            a.worst + b.worst + rounding,
            a.whole and b.whole,
            a.fragile or b.fragile or shrinks,
        )

    def __truediv__(self, other: Estimate) -> Estimate:
        near_zero = not other.whole and _least(other) < 1 / _AMPLIFIER
        a, b = (self.guarded(), other.guarded()) if near_zero else (self, other)
        if b.value.size == math.inf and b.relative and not b.whole:
            b = unstable(b.value, b.error)  # an overflow must not pass as a quotient of zero
        value, rounding = a.value / b.value, 0 if _scales(b) else 1
        absolute = _total(a.absolute, b.absolute and b.absolute * abs(value))
        return Estimate(
            value,
            a.relative + b.relative + rounding,
            absolute and absolute / abs(b.value),
            a.worst + b.worst + rounding,
            fragile=a.fragile or _amplifies(b),
        )

    def __pow__(self, power: int) -> Estimate:
        if power == 1:
            return self
        half = self ** (power // 2)
        return half * half * self if power % 2 else half * half

    def guarded(self) -> Estimate:
        """With the effect of an underflow counted in the error."""
        if not self.fragile:
            return self
        absolute = _total(self.absolute, self.program.tiny)
        return replace(self, absolute=absolute, worst=math.inf, fragile=False)


def static(value: Value, relative: float) -> Estimate:
    return Estimate(value, relative, None, relative)


def unstable(value: Value, error: Value, relative: float = 0.0) -> Estimate:
    return Estimate(value, relative, error, math.inf)


def integer(program: Program, n: int) -> Estimate:
    if abs(n) <= 2**53:
        return Estimate(program.number(n), whole=True)
    leading, rest = divmod(abs(n), 2**50)
    size = integer(program, leading) * integer(program, 2**50) + static(program.number(rest), 1)
    return size if n > 0 else -size


def _total(*errors: Value | None) -> Value | None:
    present = [error for error in errors if error is not None]
    return reduce(plus, present) if present else None


def _least(x: Estimate) -> float:
    return max(x.value.low, -x.value.high, 0.0)


def _amplifies(x: Estimate) -> bool:
    return x.value.size > _AMPLIFIER and not (x.whole and x.exact)


def _scales(x: Estimate) -> bool:
    """Whether multiplying by it rounds nothing."""
    power_of_two = x.value.op == "number" and abs(math.frexp(x.value.label)[0]) == 0.5
    return power_of_two or (x.whole and x.value.size <= 1)


def _small(a: Estimate, b: Estimate) -> bool:
    return min(a.value.size, b.value.size) <= 1000


def add(terms: Sequence[Estimate]) -> Estimate:
    """Whole numbers first, which is exact; then like signs; then what may cancel."""
    wholes = [term for term in terms if term.whole and term.exact]
    rest = [term for term in terms if not (term.whole and term.exact)]
    if wholes:
        rest.insert(0, Estimate(reduce(plus, (term.value for term in wholes)), whole=True))
    exact = [term for term in rest if term.exact]
    if len(rest) > 2 and len(exact) > 1 and exact[0].value.low >= 0 >= exact[1].value.high:
        rest = [
            add(exact[:2]),
            *(term for term in rest if term is not exact[0] and term is not exact[1]),
        ]
    above = [term for term in rest if term.value.low >= 0]
    below = [-term for term in rest if term.value.low < 0 >= term.value.high]
    groups = [_like_signs(above)] if above else []
    groups += [-_like_signs(below)] if below else []
    groups += [term for term in rest if term.value.low < 0 < term.value.high]
    if len(groups) == 1:
        return groups[0]
    value, whole = reduce(plus, (term.value for term in groups)), all(t.whole for t in groups)
    if len(groups) == 2 and all(term.exact for term in groups):
        return static(value, 1)
    rounding = math.ceil(math.sqrt(len(groups) - 2))
    rounded = [term for term in groups if term.relative or rounding]
    size = _total(*(abs(term.value) for term in rounded))
    factor = max(term.relative for term in groups) + rounding
    error = _total(size and factor * size, *(term.absolute for term in groups))
    fragile = any(term.fragile for term in groups) and not any(
        t.whole and _least(t) for t in groups
    )
    return Estimate(value, 1, error, math.inf, whole, fragile)


def _like_signs(terms: Sequence[Estimate]) -> Estimate:
    if len(terms) == 1:
        return terms[0]
    value, rounding = reduce(plus, (t.value for t in terms)), math.ceil(math.sqrt(len(terms) - 1))
    return Estimate(
        value,
        max(term.relative for term in terms) + rounding,
        _total(*(term.absolute for term in terms)),
        max(term.worst for term in terms) + rounding,
        all(term.whole for term in terms),
        any(term.fragile for term in terms) and value.low <= 0,
    )


def exp(x: Estimate) -> Estimate:
    value = x.program.do("exp", x.value)
    worst = _FUNCTION + min(x.value.size, 745) * x.worst if x.worst else _FUNCTION
    if worst < 20:
        return replace(static(value, worst), fragile=x.value.low < -700)
    return Estimate(value, _FUNCTION, value * x.error, worst, fragile=x.value.low < -700)


def expm1(x: Estimate) -> Estimate:
    value = x.program.do("expm1", x.value)
    if x.value.high <= 0 or x.exact:
        absolute = x.absolute and x.absolute * (value + 1)
        return Estimate(value, x.relative + _FUNCTION, absolute, x.worst + _FUNCTION)
    worst = _FUNCTION + 710 * x.worst
    return Estimate(value, _FUNCTION, x.error * (value + 1), worst)


def log(x: Estimate, finite: bool = False) -> Estimate:
    """With `finite`, the logarithm of 0 is a huge negative number."""
    x, program = x.guarded(), x.program
    if x.absolute and finite:  # far less than its error, and enough to keep it from 0
        lift = program.do("max", 1e-6 * program.unit * x.absolute - program.tiny, 0)
        x = replace(x, value=x.value + lift)
    value = program.do("log0" if finite and x.value.low <= 0 else "log", x.value)
    own = program.number(x.relative) if x.relative else None
    error = _total(own, x.absolute and x.absolute / (abs(x.value) + 1e-3 * program.tiny))
    return static(value, _FUNCTION) if error is None else unstable(value, error, _FUNCTION)


def log1p(x: Estimate, finite: bool = False) -> Estimate:
    value = x.program.do("log1p0" if finite and x.value.low <= -1 else "log1p", x.value)
    if x.value.low < 0 and not x.exact:
        return unstable(value, x.error / (x.value + 1), _FUNCTION)
    absolute = x.absolute and x.absolute / (x.value + 1)
    return Estimate(value, x.relative + _FUNCTION, absolute, x.worst + _FUNCTION)


def sqrt(x: Estimate) -> Estimate:
    x, program, do = x.guarded(), x.program, x.program.do
    radicand = x.value
    if x.absolute and radicand.low < 0:  # rounding may have taken it below 0
        radicand = do("max", radicand, do("min", radicand + 4 * program.unit * x.absolute, 0))
    value = do("sqrt", radicand)
    absolute = x.absolute and x.absolute / (
        value + do("sqrt", program.unit * x.absolute) + program.tiny
    )
    return Estimate(value, x.relative / 2 + 1, absolute, x.worst / 2 + 1)


def special(op: str, x: Estimate, slope: Callable[[Value], Value]) -> Estimate:
    """A function of the `math` module; `slope` bounds its derivative, given its value."""
    value = x.program.do(op, x.value, label="whole" if x.whole else None)
    return static(value, 10) if x.exact else unstable(value, x.error * slope(value), 10)


def merged(value: Value, absolute: Value, options: Sequence[Estimate]) -> Estimate:
    """One of several estimates, from the value and the absolute error that were chosen."""
    return Estimate(
        value,
        max(option.relative for option in options),
        absolute if any(option.absolute for option in options) else None,
        max(option.worst for option in options),
        all(option.whole for option in options),
        any(option.fragile for option in options),
    )


def final_error(x: Estimate) -> Value:
    """The error that a kernel returns. It is not finite where the value overflowed."""
    if x.worst > BUDGET:
        bounded = x.value.size < math.inf and x.relative < 100 and x.absolute
        return bounded or x.error
    return x.program.number(0) if x.value.size < math.inf else abs(x.value)
