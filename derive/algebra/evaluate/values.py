"""Values, the ways in which there may be none, and the functions of values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import sympy as sp
from flint import arb, fmpq, fmpz

from derive import limits

# An `fmpq`, an `arb` (perhaps infinite), or a truth value.
Value = Any
# Symbols to values; also the name of a sequence, state, draw or function to a Python function.
Point = Mapping[Any, Any]
Evaluator = Callable[[sp.Basic, Point], Value]

_EXACT_FACTORS = 20_000  # longer rising factorials are balls


class NoValue(ArithmeticError):
    """No value was found. The subclasses say why; this class alone means "too hard"."""


class Meaningless(NoValue):
    """There is none: the logarithm of a negative number, or a series that oscillates."""


class Pole(Meaningless):
    """A division by zero or the like. A limit may still exist."""


class Imprecise(NoValue):
    """The working precision is too low to go on."""


@dataclass
class Work:
    """What one evaluation may spend, and what it remembers. A point holds it under `WORK`."""

    terms: int = 3_000_000
    exact_bits: int = limits.NUMBER_BITS  # longer fractions become balls
    may_guess: bool = False  # whether a tail that cannot be bounded may be estimated
    guessed: bool = False
    memory: dict[Any, Any] = field(default_factory=dict)

    def spend(self, terms: int) -> None:
        self.terms -= terms
        if self.terms < 0:
            raise NoValue("there are too many terms")

    def shortened(self, value: Value) -> Value:
        long = isinstance(value, fmpq) and value.height_bits() > self.exact_bits
        return arb(value) if long else value


WORK = Work  # a key that no symbol or name can equal


def exact(number: Any) -> fmpq:
    """A Python or SymPy rational, or the exact value of a float, as FLINT's."""
    rational = sp.Rational(number)
    return fmpq(rational.p, rational.q)


def is_whole(value: Value) -> bool:
    return (
        value.q == 1 if isinstance(value, fmpq) else isinstance(value, arb) and value.is_integer()
    )


def is_infinite(value: Value) -> bool:
    if not isinstance(value, arb) or value.is_finite():
        return False
    return bool(value > 0 or value < 0)


def whole(value: Value) -> int:
    if isinstance(value, fmpq) and value.q == 1:
        return int(value.p)
    if is_whole(value) and abs(value) < 2**64:
        return int(value.unique_fmpz())
    raise NoValue(f"{value} is not a whole number")


def power(base: Value, exponent: Value, exact_bits: int) -> Value:
    if is_infinite(base) and base > 0 and (exponent > 0 or exponent < 0):
        return arb.pos_inf() if exponent > 0 else fmpq(0)
    if isinstance(exponent, fmpq) and exponent.q == 1:
        times = int(exponent.p)
        if isinstance(base, fmpq):
            if base.height_bits() <= 1 and abs(times) > 2:  # FLINT takes no huge exponent
                times = (2 - times % 2) * (1 if times > 0 else -1)
            bits = (base.height_bits() - 1) * abs(times)
            return base**times if bits <= exact_bits else arb(base) ** times
        if isinstance(base, arb) and times < 0 and base.is_zero():
            raise Pole("division by zero")
        return base**times
    if base == 1 or exponent == 0:
        return fmpq(1)
    if is_infinite(exponent):
        return _to_infinity(base if exponent > 0 else 1 / base)
    if base == 0 and exponent > 0:
        return fmpq(0)
    if base == 0 and exponent < 0:
        raise Pole("division by zero")
    if base < 0 and not is_whole(exponent):
        failure = Imprecise if arb(exponent).contains_integer() else Meaningless
        raise failure("a fractional power of a negative number")
    if isinstance(base, fmpq) and isinstance(exponent, fmpq) and exponent.q <= 12:
        root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
        if root ** int(exponent.q) == base:
            return power(root, fmpq(exponent.p), exact_bits)
    return arb(base) ** arb(exponent)


def _to_infinity(base: Value) -> Value:
    if abs(base) < 1 or base > 1:
        return arb.pos_inf() if base > 1 else fmpq(0)
    raise (Meaningless if base <= -1 else Imprecise)("the powers have no limit")


def exp(x: Value) -> Value:
    return fmpq(1) if x == 0 else arb(x).exp()


def log(x: Value) -> Value:
    if x <= 0:
        raise Pole("the logarithm of zero") if x == 0 else Meaningless("a negative logarithm")
    return fmpq(0) if x == 1 else arb(x).log()


def floor(x: Value) -> Value:
    if isinstance(x, fmpq):
        return fmpq(x.floor())
    if (found := x.floor().unique_fmpz() if abs(x) < 2**4096 else None) is None:
        raise Imprecise("a value is too close to a whole number to be rounded")
    return fmpq(found)


def least(*values: Value) -> Value:
    best = values[0]
    for value in values[1:]:
        best = best if best <= value else value if value <= best else arb(best).min(arb(value))
    return best


def gamma(x: Value) -> Value:
    if is_whole(x) and x <= 0:
        raise Pole("a pole of the gamma function")
    if is_whole(x) and x <= _EXACT_FACTORS:
        return fmpq(fmpz(1).rising(whole(x) - 1))
    return arb(x).gamma()


def rising(a: Value, k: Value) -> Value:
    if not is_whole(k) or abs(k) > _EXACT_FACTORS:
        return arb(a).rising(arb(k))
    count = whole(k)
    if count < 0:
        return 1 / rising(a + count, -k)
    if isinstance(a, arb):
        return a.rising(count)
    if isinstance(a, fmpq) and a.q == 1:
        return fmpq(a.p.rising(count))
    if count > 32:
        half = count // 2
        return rising(a, fmpq(half)) * rising(a + half, k - half)
    return prod((a + i for i in range(count)), start=fmpq(1))


def binomial(n: Value, k: Value) -> Value:
    if not is_whole(k):
        return gamma(n + 1) * arb(k + 1).rgamma() * arb(n - k + 1).rgamma()
    if is_whole(n) and n >= 0:
        k = min(k, n - k)
    return rising(n - k + 1, k) / gamma(k + 1) if k >= 0 else fmpq(0)


def kummer(a: Value, b: Value, z: Value) -> Value:
    return fmpq(1) if z == 0 else arb(z).hypgeom_1f1(arb(a), arb(b))
