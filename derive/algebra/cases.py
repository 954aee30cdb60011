"""Special cases: where a denominator vanishes, and formulas that are put together by cases."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import sympy as sp

from derive.algebra.exponentials import collected
from derive.algebra.field import Field
from derive.algebra.nodes import Undefined
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import conjuncts, piecewise, substitute

Values = dict[sp.Symbol, sp.Expr]


def zeros(expr: sp.Expr, space: Space) -> list[Values] | None:
    """Substitutions that together cover every zero in the space, or None if none are found."""
    field = Field([expr])
    if not field(expr):
        return [{}]
    found: list[Values] = []
    for factor, power in field(expr).factored()[1]:
        part = field.to_sympy(factor)
        if power > 0 and Sign.ZERO in sign(part, space):
            faces = _zeros_of_irreducible(part, space)
            if faces is None:
                return None
            found += faces
    return fewest(found)


def fewest(cases: list[Values]) -> list[Values]:
    """Drop each case that lies inside another."""
    kept: list[Values] = []
    for case in sorted(cases, key=len):
        if not any(all(substitute(s - v, case) == 0 for s, v in old.items()) for old in kept):
            kept.append(case)
    return kept


def positive(expr: sp.Expr, space: Space) -> sp.Basic:
    """The condition expr > 0, without the factors whose sign is known."""
    side, open_factors = 1, []
    for factor in sp.Mul.make_args(expr):
        known = sign(factor, space)
        if known is Sign.NEGATIVE:
            side = -side
        elif known is not Sign.POSITIVE:
            open_factors.append(factor)
    rest = sp.Mul(*open_factors)
    terms = sp.Add.make_args(side * rest) if rest.is_Add else [side * rest]
    right = sp.Add(*(-term for term in terms if term.could_extract_minus_sign()))
    test = sp.Gt(side * rest + right, right, evaluate=False)
    verdict = decide(test, space)
    return (test.reversed if test.lhs.is_number else test) if verdict is None else sp.S(verdict)


def as_condition(values: Values) -> sp.Basic:
    return sp.And(*(sp.Eq(symbol, value, evaluate=False) for symbol, value in values.items()))


def _zeros_of_irreducible(expr: sp.Expr, space: Space) -> list[Values] | None:
    symbols = [s for s in space.needed(expr.free_symbols) if s in expr.free_symbols]
    ranges = {s: space.ranges[s] for s in symbols if s in space.ranges}
    opened = {s: replace(known, low_open=True, high_open=True) for s, known in ranges.items()}
    faces: list[Values] = []
    if sign(expr, replace(space, ranges={**space.ranges, **opened})) in Sign.NONZERO:
        for symbol, known in ranges.items():
            ends = [(known.low, known.low_open), (known.high, known.high_open)]
            faces += [
                {symbol: end} for end, is_open in ends if not is_open and end.is_finite is not False
            ]
    else:
        for symbol in reversed(symbols):
            line = expr.as_poly(symbol)
            if line is not None and line.degree() == 1:
                slope, rest = line.all_coeffs()
                root = sp.factor(-rest / slope)
                if sign(slope, space) in Sign.NONZERO and (
                    space.is_integer(root) or not space.is_integer(symbol)
                ):
                    return [{symbol: root}]
        return None
    found = []
    for face in faces:
        inner = space.fixing(face)
        if any(decide(fact, replace(inner, facts=())) is False for fact in inner.facts):
            continue
        on_face = zeros(substitute(expr, face), inner)
        if on_face is None:
            return None
        found += [{s: substitute(v, more) for s, v in face.items()} | more for more in on_face]
    return found


def by_cases(expr: sp.Basic, space: Space, leaf: Callable[[sp.Expr, Space], sp.Expr]) -> sp.Expr:
    """Bring the cases of a formula to the top, and apply `leaf` to each case's value."""
    inner = next((node for node in _open_cases(expr)), None)
    if inner is None:
        return leaf(expr, space)
    value, test = inner.args[0]
    rest = piecewise(cases_of(inner)[1:])
    verdict = decide(test, space)
    if verdict is not None:
        return by_cases(substitute(expr, {inner: value if verdict else rest}), space, leaf)
    values = equalities(test)
    special = substitute(substitute(expr, {inner: value}), values)
    yes = by_cases(special, space.assuming(test).fixing(values), leaf)
    no = by_cases(substitute(expr, {inner: rest}), space.assuming(sp.Not(test)), leaf)
    if yes == no:
        return no
    return piecewise([*((v, sp.And(test, t)) for v, t in cases_of(yes)), *cases_of(no)])


def cases_of(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    """Each value with its condition. A plain formula is one case."""
    return list(map(tuple, expr.args)) if expr.is_Piecewise else [(expr, sp.true)]


def equalities(test: sp.Basic) -> Values:
    """The substitution that a condition states, if that is all it states."""
    parts = conjuncts(test)
    if all(isinstance(part, sp.Eq) and part.lhs.is_Symbol for part in parts):
        values = {part.lhs: part.rhs for part in parts}
        if len(values) == len(parts) and not any(v.has(*values) for v in values.values()):
            return values
    return {}


def _open_cases(expr: sp.Basic) -> list[sp.Piecewise]:
    if expr.is_Piecewise:
        return [expr]
    if expr.is_Add or expr.is_Mul or expr.is_Pow:
        return [node for arg in expr.args for node in _open_cases(arg)]
    return []


def combine(expr: sp.Expr, space: Space) -> sp.Expr:
    """A formula made of others, as one list of cases, each tidied."""

    def leaf(value: sp.Expr, inner: Space) -> sp.Expr:
        return Undefined() if value.has(Undefined, sp.nan, sp.zoo) else collected(value, inner)

    return by_cases(expr, space, leaf)


def zeros_in(expr: sp.Expr, x: sp.Symbol, space: Space) -> list[sp.Expr]:
    """The zeros of the expression's factors of the first and second degree."""
    found, field = [], Field([expr])
    for factor, power in field(expr).factored()[1]:
        polynomial = field.to_sympy(factor).as_poly(x)
        if power > 0 and polynomial is not None and polynomial.degree() in (1, 2):
            roots = (root for root in sp.roots(polynomial) if not root.has(sp.I))
            found += [tidy(root, space) for root in roots]
    return sorted(found, key=sp.default_sort_key)


def settle(
    conditions: Iterable[sp.Basic], space: Space
) -> tuple[dict[sp.Symbol, sp.Expr], list[sp.Basic]]:
    """Split conditions into values for symbols (`alpha == 1`) and the facts that remain."""
    values: dict[sp.Symbol, sp.Expr] = {}
    facts = []
    for test in (part for whole in conditions for part in conjuncts(whole)):
        test = substitute(test, values)
        sides = [test.args, test.args[::-1]] if isinstance(test, sp.Eq) else []
        for symbol, value in sides:
            fits = space.is_integer(value) or not space.is_integer(symbol)
            if symbol.is_Symbol and symbol not in value.free_symbols and fits:
                values = {key: substitute(old, {symbol: value}) for key, old in values.items()}
                values[symbol] = value
                break
        else:
            facts.append(test)
    return values, facts
