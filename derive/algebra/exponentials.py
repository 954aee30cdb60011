"""Sums of exponentials, collected as an author would collect them."""

from collections.abc import Iterable

import sympy as sp

from derive.algebra.field import Field, Fraction, generators
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tidy import factored, size, tidy
from derive.algebra.tree import rewrite
from derive.errors import NotApplicable

_CANCELLED_TERMS = 12
_LONGEST = 1500  # formulas beyond this size are left as they are


def add_up(terms: Iterable[tuple[Fraction, sp.Expr]], space: Space) -> sp.Expr:
    """The sum of each coefficient times its exponential, with c - c a^k written c (1 - a^k)."""
    groups: list[tuple[Fraction, list[sp.Expr]]] = []
    for weight, exponential in sorted(terms, key=lambda term: size(term[1]) + (term[1] != 1)):
        for other, parts in groups:
            if not weight - other or not weight + other:
                parts.append(-exponential if weight - other else exponential)
                break
        else:
            groups.append((weight, [exponential]))
    return sp.Add(*(factored(weight, space, sp.Add(*parts)) for weight, parts in groups))


def collected(expr: sp.Expr, space: Space) -> sp.Expr:
    """The shortest of: as it is, collected on its exponentials, and factored."""
    if expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.Sum, sp.Product):
        return expr
    if size(expr) > _LONGEST:
        return expr
    try:
        plain = rewrite(expr, sp.Pow, lambda power: _plain_root(power, space))
        whole = Field([plain])(plain).reduced()
        if any(part.is_Pow and part.exp.is_Rational for part in whole.field.symbols):
            plain = whole.to_sympy()  # SymPy squares the roots away
            whole = Field([plain])(plain).reduced()
    except ZeroDivisionError:
        return expr
    if len(whole.top) > _LONGEST:
        return expr
    whole = _cancelled(whole, space)
    field, options = whole.field, [factored(whole, space)]
    moving = [i for i, part in enumerate(field.symbols) if _is_exponential(part)]
    if moving and not any(field.factors[f].degrees()[i] for f in whole.bottom for i in moving):
        options.insert(0, _by_exponentials(whole, moving, space))
    # Collecting shows how the answer behaves, which is worth some length.
    costs = [size(option) * (0.8 if i == 0 else 1) for i, option in enumerate([*options, expr])]
    return [*options, expr][costs.index(min(costs))]


def _cancelled(whole: Fraction, space: Space) -> Fraction:
    """Where a denominator such as 1 - a^n divides the top, with a^(2n + 1) read as a (a^n)^2."""
    below = _below(whole)
    if len(below) != 1 or not below[0].is_Pow or len(whole.top) > _CANCELLED_TERMS:
        return whole
    (unit,), name = below, sp.Dummy()

    def in_units(power: sp.Pow) -> sp.Expr:
        for times in (3, 2, 1):
            rest = sp.expand(power.exp - times * unit.exp)
            if sign(rest, space) in Sign.NONNEGATIVE:
                return name**times * unit.base**rest
        return power

    top = sp.powsimp(whole.field.to_sympy(whole.top), combine="exp", deep=True)
    flat = top * Fraction(whole.field, whole.field.one.top, whole.bottom).to_sympy()
    alike = (part for part in flat.atoms(sp.Pow) if part.base == unit.base)
    flat = flat.xreplace({part: in_units(part) for part in alike if _is_exponential(part)})
    short = Field([flat])(flat).reduced().to_sympy()
    if sp.denom(short).has(name):
        return whole
    short = sp.powsimp(short.xreplace({name: unit}), combine="exp", deep=True)
    return Field([short])(short).reduced()


def _below(whole: Fraction) -> list[sp.Expr]:
    """The exponentials in a denominator that is more than a product of them."""
    sums = [part for f in whole.bottom if len(part := whole.field.factors[f]) > 1]
    return [
        symbol
        for i, symbol in enumerate(whole.field.symbols)
        if _is_exponential(symbol) and any(part.degrees()[i] for part in sums)
    ]


def square_root(value: Fraction, space: Space) -> sp.Expr:
    """The root, with the square factors whose sign is known taken out of it."""
    field, outside = value.field, value.field.one
    for factor, power in value.factored()[1] if value else []:
        known = sign(field.to_sympy(factor), space) if abs(power) > 1 else Sign.ANY
        if Sign.NONZERO not in known:
            side = field.polynomial(-factor if Sign.NEGATIVE in known else factor)
            outside = outside * side ** int(power / 2)
    inside = factored(value / outside**2, space)
    content, rest = inside.as_coeff_Mul()
    number = sp.sqrt(abs(content)).as_coeff_Mul()[0]
    return (
        factored(outside, space, number * sp.sqrt(content / number**2 * rest)) if value else inside
    )


def _plain_root(power: sp.Pow, space: Space) -> sp.Expr:
    if power.exp.is_Rational and power.exp.q == 2 and not power.base.is_number:
        return square_root(Field([power.base])(power.base), space) ** power.exp.p
    return power


def _is_exponential(part: sp.Expr) -> bool:
    return isinstance(part, sp.exp) or (part.is_Pow and not part.exp.is_Rational)


def _by_exponentials(whole: Fraction, moving: list[int], space: Space) -> sp.Expr:
    old = whole.field
    terms = [(whole.top, sp.S.One)]
    for i in moving:
        terms = [
            (part, exponential * old.symbols[i] ** k)
            for top, exponential in terms
            for k, part in enumerate(old.coefficients(top, i))
            if part
        ]
    groups: dict[frozenset[tuple[sp.Expr, sp.Expr]], list[tuple[sp.Expr, dict[sp.Expr, int]]]] = {}
    for top, exponential in terms:
        powers = {
            base: tidy(power, space) if base is sp.E else sp.expand(power)
            for base, power in exponential.as_powers_dict().items()
            if base != 1
        }
        shifts = {b: int(e.as_coeff_Add()[0]) if b is not sp.E else 0 for b, e in powers.items()}
        if -1 in powers and space.is_integer(sp.expand((powers[-1] - shifts[-1]) / 2)):
            top = top * (-1) ** (shifts.pop(-1) % 2)
        key = frozenset((base, powers[base] - shift) for base, shift in shifts.items())
        groups.setdefault(key, []).append((Fraction(old, top, whole.bottom).to_sympy(), shifts))
    pairs = []
    for key, members in groups.items():
        # The lowest shift is kept, so that no base enters a denominator.
        lowest = {base: min(shifts[base] for _, shifts in members) for base, _ in key}
        weight = sp.Add(
            *(c * sp.Mul(*(b ** (k - lowest[b]) for b, k in s.items())) for c, s in members)
        )
        pairs.append((weight, sp.Mul(*(base ** (power + lowest[base]) for base, power in key))))
    field = Field([weight for weight, _ in pairs])
    return add_up([(field(w), exponential) for w, exponential in pairs if field(w)], space)


def exponential_terms(expr: sp.Expr, variable: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """The distinct (rate, weight) with expr = sum of weight rate^variable, or exp(rate variable).

    The constant term is left out. A weight may still hold the variable, as a polynomial.
    """
    moving = [g for g in generators(expr) if _is_exponential(g) and variable in g.exp.free_symbols]
    names = {part: sp.Dummy() for part in sorted(moving, key=sp.default_sort_key)}
    if not names:
        return []
    polynomial = expr.xreplace(names).as_poly(*names.values(), domain="EX")
    if polynomial is None:
        raise NotApplicable("the formula is not a sum of exponentials")
    flows = all(isinstance(part, sp.exp) for part in names)
    slopes = [(part, part.exp.diff(variable)) for part in names]
    found: dict[sp.Expr, sp.Expr] = {}
    for powers, _ in polynomial.terms():
        used = [(part, k * slope, k) for (part, slope), k in zip(slopes, powers) if k]
        if not used:
            continue
        steps = (slope if flows else part.base**slope for part, slope, _ in used)
        rate = (sp.Add if flows else sp.Mul)(*steps)
        weight = expr.xreplace(names).diff(*((names[part], k) for part, _, k in used))
        weight = weight.xreplace(dict.fromkeys(names.values(), sp.S.Zero))
        scale = sp.Mul(
            *(part.xreplace({variable: 0}) ** k / sp.factorial(k) for part, _, k in used)
        )
        found[rate] = found.get(rate, 0) + weight * scale
    return list(found.items())
