"""Hypergeometric terms, given by their ratios (Petkovsek, Wilf and Zeilberger, A = B, ch. 5)."""

from derive.algebra.field import Fraction

_LONGEST_SHIFT = 30
_SPARE_DEGREES = 4


def shifted(value: Fraction, position: int, by: int) -> Fraction:
    field = value.field
    return value.at(position, field(field.symbols[position]) + field.constant(by))


def telescope(ratio: Fraction, position: int) -> tuple[Fraction, Fraction]:
    """(r, c) with ratio(k) = r(k) c(k + 1)/c(k), where no more of r telescopes."""
    field, c = ratio.field, ratio.field.one
    while pair := _shifted_pair(ratio.reduced(), position):
        factor, shift = pair
        # factor(k + shift)/factor(k) is the ratio of a product of neighbours.
        steps = range(shift) if shift > 0 else range(shift, 0)
        part = field.one
        for step in steps:
            part = part * shifted(factor, position, step)
        c = c * (part if shift > 0 else part.inverse())
        ratio = ratio * factor / shifted(factor, position, shift)
    return ratio.reduced(), c.reduced()


def _shifted_pair(ratio: Fraction, position: int) -> tuple[Fraction, int] | None:
    """A factor of the denominator, and the shift that makes it one of the numerator."""
    field = ratio.field
    factors = [(f, k) for f, k in ratio.factored()[1] if f.degrees()[position] > 0]
    for below in (f for f, k in factors if k < 0):
        for above in (f for f, k in factors if k > 0):
            a, b = (field.coefficients(f, position) for f in (above, below))
            if len(a) == len(b):
                lead = field.polynomial(a[-1] * b[-1] * (len(a) - 1))
                gap = (field.polynomial(a[-2] * b[-1] - b[-2] * a[-1]) / lead).reduced()
                shift = gap.to_sympy()
                if shift.is_Integer and 0 < abs(shift) <= _LONGEST_SHIFT:
                    moved = shifted(field.polynomial(below), position, int(shift))
                    if moved.top * a[-1] == above * b[-1]:
                        return field.polynomial(below), int(shift)
    return None


def antidifference(ratio: Fraction, position: int) -> Fraction | None:
    """w such that w t has the difference t, for the term t with this ratio, if there is one."""
    field = ratio.field
    rest, c = telescope(ratio, position)
    # Only the numerator of c belongs in Gosper's form.
    below = field.polynomial(field.expand(c.bottom))
    rest, c = (rest * below / shifted(below, position, 1)).reduced(), field.polynomial(c.top)
    a, b = field.polynomial(rest.top), field.polynomial(field.expand(rest.bottom))
    b, k = shifted(b, position, -1), field(field.symbols[position])

    def degree(value: Fraction) -> int:
        return int(value.top.degrees()[position]) if value else -1

    def leading(value: Fraction) -> Fraction:
        return Fraction(field, field.coefficients(value.top, position)[-1], value.bottom)

    images: dict[int, tuple[Fraction, Fraction]] = {}  # x and a x(k + 1) - b x(k), by its degree

    def lowered(x: Fraction, image: Fraction) -> tuple[Fraction, Fraction]:
        while degree(image) in images:
            other_x, other = images[degree(image)]
            times = leading(image) / leading(other)
            x, image = (x - times * other_x).reduced(), (image - times * other).reduced()
        return x, image

    for power in range(max(degree(c) - min(degree(a), degree(b)), 0) + _SPARE_DEGREES):
        x, image = lowered(k**power, a * (k + field.one) ** power - b * k**power)
        if image:
            images[degree(image)] = x, image
    x, left = lowered(field.zero, -c)
    return None if left else (b * x / c).reduced()
