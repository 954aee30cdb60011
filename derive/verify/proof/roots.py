"""Where the sides meet, or a case changes, at a point that need not be rational.

A continuous factor of a difference that changes its sign has a zero in between. Bisection
encloses that zero, and the whole enclosure is shown to lie in the domain.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Point, evaluate
from derive.algebra.field import to_rational
from derive.algebra.sample import completed
from derive.algebra.tree import substitute
from derive.language.printer import to_text
from derive.verify.proof import search
from derive.verify.proof.finding import Witness
from derive.verify.proof.statement import Statement
from derive.verify.proof.trial import Trial, try_at, witness_of

_CONTINUOUS = (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.Abs, sp.Min, sp.Max, sp.erf, sp.gamma)
_GRID = [fmpq(0), *(side * fmpq(3, 2) ** k for side in (1, -1) for k in range(-30, 31, 2))]
_HALVINGS = 160
_BORDERS = 24

Factors = dict[sp.Symbol, sp.Expr]  # for each symbol, what it is a zero of


def meeting(statement: Statement) -> Witness | None:
    if not all(map(_is_continuous, statement.sides)):
        return None
    gap = statement.left - statement.right
    with ctx.workprec(statement.bits):
        for start in [*search.typical(statement, 1), *search.diagonal(statement)]:
            for x, factor, point in _zeros(statement, gap, start, gap.free_symbols):
                if witness := _witness(statement, point):
                    return _naming(witness, point, {x: factor})
    return None


def failing_case(statement: Statement) -> Witness | None:
    """A failure just where one case gives way to another."""
    with ctx.workprec(statement.bits):
        for start in search.typical(statement, 1):
            borders = _borders(statement, start, statement.symbols, {})
            for there, point, factors in islice(borders, _BORDERS):
                if (trial := try_at(there, point, limits=False)).holds is False:
                    return _naming(witness_of(trial, there), point, factors)
    return None


def _borders(
    statement: Statement, start: Point, free: set[sp.Symbol], factors: Factors
) -> Iterator[tuple[Statement, Point, Factors]]:
    """Points at which tests tie. No ball can show a tie, so the statement has them decided."""
    tests = sorted(statement.sides.atoms(sp.Rel), key=sp.default_sort_key)
    gaps = {
        test: test.lhs - test.rhs
        for test in tests
        if test.free_symbols <= statement.symbols - factors.keys()
        and all(map(_is_continuous, test.args))
    }
    for gap in dict.fromkeys(gaps.values()):
        for x, factor, point in _zeros(statement, gap, start, free):
            tied = {
                test: test.func(0, 0)
                for test, other in gaps.items()
                if {factor, -factor} & {*_factors_along(other, start, x)}
                and _is_finite(other, point)
            }
            if tied:
                left, right = substitute(statement.sides, tied)
                there, found = replace(statement, left=left, right=right), {**factors, x: factor}
                yield there, point, found
                held = set().union(*(test.free_symbols for test in tied))
                yield from _borders(there, point, free - held, found)


def _is_continuous(expr: sp.Basic) -> bool:
    nodes = sp.preorder_traversal(expr)
    return isinstance(expr, sp.Expr) and all(n.is_Atom or isinstance(n, _CONTINUOUS) for n in nodes)


def _zeros(
    statement: Statement, expr: sp.Expr, start: Point, free: set[sp.Symbol]
) -> Iterator[tuple[sp.Symbol, sp.Expr, Point]]:
    """Each real symbol, a factor in it alone, and a point at which that changes its sign."""
    for x in sorted(expr.free_symbols & free, key=str):
        for factor in () if statement.space.is_integer(x) else _factors_along(expr, start, x):
            yield from ((x, factor, point) for point in _along(statement, factor, start, x))


def _factors_along(expr: sp.Expr, start: Point, x: sp.Symbol) -> list[sp.Expr]:
    line = expr.xreplace({s: to_rational(start[s]) for s in expr.free_symbols - {x}})
    if line.has(sp.nan, sp.zoo):
        return []
    factors = _factors(sp.factor(line) if search.is_small(line) else line)
    return [factor for factor in dict.fromkeys(factors) if factor.has(x)]


def _factors(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Each is zero only where the whole is, if that has a value."""
    if expr.is_Mul:
        yield from (factor for part in expr.args for factor in _factors(part))
    elif isinstance(expr, sp.Abs) or (expr.is_Pow and expr.exp.is_Rational and expr.exp > 0):
        yield from _factors(expr.args[0])
    else:
        yield expr


def _along(statement: Statement, line: sp.Expr, start: Point, x: sp.Symbol) -> Iterator[Point]:
    space = statement.space
    others = {s: value for s, value in start.items() if isinstance(s, sp.Symbol)}

    def side(value: fmpq) -> int:
        with suppress(NoValue):
            height = evaluate(line, {x: value})
            return int(height > 0) - int(height < 0)
        return 0

    near = (point[x] for point in search.typical(statement, 12))
    marks = sorted({*_GRID, *near, *search.around_roots(line, x)})
    for (low, below), (high, above) in pairwise((m, s) for m in marks if (s := side(m))):
        if below == above:
            continue
        for _ in range(_HALVINGS):
            if not (there := side(middle := (2 * low + 3 * high) / 5)):
                break
            low, high = (middle, high) if there == below else (low, middle)
        else:
            root = arb(low).union(arb(high))
            values: Point = {**others, x: root}
            if point := completed(values, space, (0, 0.0)):
                yield point


def _is_finite(expr: sp.Expr, point: Point) -> bool:
    """A finite value on the whole enclosure rules out a pole."""
    with suppress(NoValue):
        return bool(arb(evaluate(expr, point)).is_finite())
    return False


def _witness(statement: Statement, point: Point) -> Witness | None:
    if all(_is_finite(side, point) for side in statement.sides):
        sides = [evaluate(side, point) for side in statement.sides]
        if arb(sides[0] - sides[1]).contains(0):
            value = min(sides, key=lambda value: float(arb(value).rad()))
            return witness_of(Trial(point, False, value, value, fmpq(0)), statement)
    return None


def _naming(witness: Witness, point: Point, factors: Factors) -> Witness:
    shown = {x.name: _shown(point[x], factor, x) for x, factor in factors.items()}
    return replace(witness, point=witness.point | shown)


def _shown(root: arb, line: sp.Expr, x: sp.Symbol) -> str:
    polynomial = line.as_poly(x)
    quadratic = polynomial is not None and polynomial.degree() <= 2
    for exact in sp.roots(polynomial) if quadratic else ():
        with suppress(NoValue):
            if root.overlaps(arb(evaluate(exact, {}))):
                return to_text(exact)
    return root.str(15, radius=False)
