"""The generators that the normal form adds, and the shift that makes a term of a sum canonical."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.nodes import Node
from derive.algebra.space import Space
from derive.algebra.tree import outermost, substitute


class Power(Node):
    """`(base, unit)`: the principal power, which SymPy must not merge with others."""


class Running(Node):
    """`(term, index, end)`: a fold from 1 to `end`, continued below 0 by its own recurrence."""

    @classmethod
    def of(cls, term: sp.Expr, index: sp.Symbol, end: sp.Expr) -> "Running":
        """The index is named by its depth, so that renaming changes nothing."""
        name = sp.Symbol(f"@{len({node.args[1] for node in term.atoms(Running)})}")
        return cls(term.xreplace({index: name}), name, end)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        term, index, end = self.args
        return (term.free_symbols - {index}) | end.free_symbols


class Partial(Running):
    """A running sum."""


class Cumulative(Running):
    """A running product."""


def release(expr: sp.Expr) -> sp.Expr:
    """With ordinary powers again."""
    return expr.xreplace({node: sp.Pow(*node.args) for node in outermost(expr, Power)})


def depends(expr: sp.Basic, symbol: sp.Symbol) -> bool:
    return symbol in expr.free_symbols


def linear(expr: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The slope and the intercept, if the expression is linear in the symbol."""
    intercept, moving = sp.expand_mul(expr).as_independent(symbol, as_Add=True)
    slope = sp.Add(*(term / symbol for term in sp.Add.make_args(moving)))
    return None if depends(slope, symbol) else (slope, intercept)


def exponents(term: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """A product's bases, with the total exponent of each."""
    found: dict[sp.Expr, sp.Expr] = {}
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        found[base] = found.get(base, sp.S.Zero) + exponent
    return found


def whole_part(expr: sp.Expr, space: Space) -> sp.Expr:
    """The terms of a sum that are whole by their form, with the floor of its constant."""
    constant, rest = sp.expand_mul(expr).as_coeff_Add()
    return sp.floor(constant) + sp.Add(*filter(space.is_integer, sp.Add.make_args(rest)))


def recentred(
    term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, space: Space
) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The same terms, indexed alike however they were shifted: x[j+1] and x[n-j] become x[j]."""
    marks = list(_marks(term, index))
    forward = [intercept / slope for slope, intercept in marks if slope > 0]
    if not forward and marks:
        return recentred(substitute(term, {index: -index}), index, -high, -low, space)
    shifts = {whole_part(offset, space) for offset in forward} or {sp.S.Zero}

    def key(shift: sp.Expr) -> tuple[object, ...]:
        gaps = [other - shift for other in shifts]
        behind = sum(gap.could_extract_minus_sign() for gap in gaps)
        return behind, sorted(map(str, gaps))

    shift = min(shifts, key=key)
    if shift == 0:
        return term, low, high
    moved = [end if end.is_infinite else end + shift for end in (low, high)]
    return substitute(term, {index: index - shift}), *moved


def _marks(expr: sp.Expr, index: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Linear forms in the index, as (slope, intercept), that move with any shift of the term."""
    for base, exponent in sorted(exponents(expr).items(), key=sp.default_sort_key):
        if base == index and not exponent.is_positive:
            yield sp.S.One, sp.S.Zero
        elif base.is_Add and depends(base, index):
            yield from _marks_of_sum(base, index)
        elif depends(base, index):
            parts = base.limits[-1][1:] if isinstance(base, sp.Product) else base.args
            for part in parts[-1:] if isinstance(base, sp.binomial | Running) else parts:
                line = linear(part, index) if isinstance(part, sp.Expr) else None
                if line and line[0].is_Rational and line[0]:
                    yield line
        elif (square := sp.expand_mul(exponent).coeff(index, 2)) != 0:
            times, unit = sp.Add.make_args(square)[0].as_coeff_Mul()
            first = sp.expand_mul(exponent).coeff(index)
            along = sp.S(first.as_coefficients_dict().get(unit, 0))
            direction = -1 if (first - along * unit).could_extract_minus_sign() else 1
            yield sp.S(direction), direction * along / (2 * times)


def _marks_of_sum(total: sp.Expr, index: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    lines, terms = [linear(total, index)], sp.Add.make_args(total)
    if lines[0] is None:
        if inner := [mark for term in terms for mark in _marks(term, index)]:
            return inner
        # c q^(j+k) - d is a function of j + k.
        upper, lower = map(exponents, terms[:2])
        bases = sorted(upper.keys() | lower.keys(), key=sp.default_sort_key)
        lines = [linear(sp.S(upper.get(b, 0) - lower.get(b, 0)), index) for b in bases]
    usable = [line for line in lines if line and line[0].is_Rational and line[0]]
    return [(abs(slope), sp.sign(slope) * intercept) for slope, intercept in usable[:1]]
