"""Partial fractions in one variable, for linear factors and simple quadratic ones."""

from collections.abc import Iterator
from dataclasses import dataclass

from flint import fmpq_mpoly

from derive.algebra.field import Fraction


@dataclass(frozen=True, eq=False)
class Pole:
    """An irreducible factor of a denominator that holds the variable."""

    factor: int  # its number in the field
    order: int
    monic: list[Fraction]  # its coefficients over the leading one, from the constant up

    @property
    def degree(self) -> int:
        return len(self.monic) - 1

    @property
    def root(self) -> Fraction:
        """Of a linear factor."""
        return -self.monic[0]


def poles(function: Fraction, position: int) -> Iterator[Pole]:
    """The poles of a reduced fraction."""
    field = function.field
    for factor, order in function.bottom.items():
        parts = _coefficients(function, field.factors[factor], position)
        if len(parts) > 1:
            scale = parts[-1].inverse()
            yield Pole(factor, order, [(part * scale).reduced() for part in parts])


def principal_part(function: Fraction, position: int, pole: Pole) -> list[Fraction]:
    """c with the part sum c[d]/(z - root)^(d + 1), or (c[0] + c[1] z)/quadratic."""
    field = function.field
    lead = _coefficients(function, field.factors[pole.factor], position)[-1]
    others = {f: k for f, k in function.bottom.items() if f != pole.factor}
    below = [(_coefficients(function, field.factors[f], position), k) for f, k in others.items()]
    steady = {f: k for (f, k), (parts, _) in zip(others.items(), below) if len(parts) == 1}
    scale = Fraction(field, field.one.top, steady) * lead**-pole.order
    above = _coefficients(function, function.top, position)
    divisors = [parts for parts, power in below if len(parts) > 1 for _ in range(power)]
    local = (
        _near_root(above, divisors, pole) if pole.degree == 1 else _modulo(above, divisors, pole)
    )
    return [(coefficient * scale).reduced() for coefficient in local]


def _coefficients(function: Fraction, polynomial: fmpq_mpoly, position: int) -> list[Fraction]:
    field = function.field
    return [field.polynomial(part) for part in field.coefficients(polynomial, position)]


def _near_root(above: list[Fraction], divisors: list[list[Fraction]], pole: Pole) -> list[Fraction]:
    zero = above[0].field.zero

    def taylor(coefficients: list[Fraction]) -> list[Fraction]:
        moved = [*coefficients, *[zero] * pole.order]
        for i in range(pole.order):
            for k in range(len(coefficients) - 2, i - 1, -1):
                moved[k] = moved[k] + moved[k + 1] * pole.root
        return moved[: pole.order]

    series = taylor(above)
    for divisor in map(taylor, divisors):
        inverse = divisor[0].inverse()
        for k in range(pole.order):
            earlier = zero.field.sum(divisor[j] * series[k - j] for j in range(1, k + 1))
            series[k] = (series[k] - earlier) * inverse
    return series[::-1]


def _modulo(above: list[Fraction], divisors: list[list[Fraction]], pole: Pole) -> list[Fraction]:
    c, b, _ = pole.monic

    def remainder(coefficients: list[Fraction]) -> tuple[Fraction, Fraction]:
        x = y = c.field.zero
        for coefficient in reversed(coefficients):
            x, y = coefficient - c * y, x - b * y
        return x, y

    x, y = remainder(above)
    for u, v in map(remainder, divisors):
        # Multiply by the conjugate u + v (-b - z), and divide by the norm.
        inverse, w = (u * u - b * u * v + c * v * v).inverse(), u - b * v
        x, y = ((part * inverse).reduced() for part in remainder([x * w, y * w - x * v, -y * v]))
    return [x, y]
