"""Where the sides meet at a point that need not be rational.

A continuous factor of their difference that changes its sign has a zero in between. Bisection
encloses that zero, and the whole enclosure is shown to lie in the domain.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, product

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.evaluate import NoValue, Point, evaluate
from derive.algebra.field import to_rational
from derive.algebra.sample import completed
from derive.language.printer import to_text
from derive.verify.proof import search
from derive.verify.proof.finding import Witness
from derive.verify.proof.statement import Statement
from derive.verify.proof.trial import Trial, witness_of

_CONTINUOUS = (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.Abs, sp.Min, sp.Max, sp.erf, sp.gamma)
_GRID = [fmpq(0), *(side * fmpq(3, 2) ** k for side in (1, -1) for k in range(-30, 31, 2))]
_HALVINGS = 160


def meeting(statement: Statement) -> Witness | None:
    gap, space = statement.left - statement.right, statement.space
    nodes = sp.preorder_traversal(statement.sides)
    if not all(node.is_Atom or isinstance(node, (*_CONTINUOUS, sp.Tuple)) for node in nodes):
        return None
    starts = [*search.typical(statement, 1), *search.diagonal(statement)]
    real = [x for x in sorted(gap.free_symbols, key=str) if not space.is_integer(x)]
    with ctx.workprec(statement.bits):
        for start, x in product(starts, real):
            line = gap.xreplace({s: to_rational(start[s]) for s in gap.free_symbols - {x}})
            if line.has(sp.nan, sp.zoo):
                continue
            factors = _factors(sp.factor(line) if search.is_small(line) else line)
            for factor in dict.fromkeys(factors):
                if factor.has(x) and (found := _along(statement, factor, start, x)):
                    return found
    return None


def _factors(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Each is zero only where the whole is, if that has a value."""
    if expr.is_Mul:
        yield from (factor for part in expr.args for factor in _factors(part))
    elif isinstance(expr, sp.Abs) or (expr.is_Pow and expr.exp.is_Rational and expr.exp > 0):
        yield from _factors(expr.args[0])
    else:
        yield expr


def _along(statement: Statement, line: sp.Expr, start: Point, x: sp.Symbol) -> Witness | None:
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
            point = completed(values, space, (0, 0.0))
            if point and (witness := _witness(statement, point)):
                return replace(witness, point=witness.point | {x.name: _shown(root, line, x)})
    return None


def _witness(statement: Statement, point: Point) -> Witness | None:
    """Finite values on the whole enclosure rule out a pole."""
    with suppress(NoValue):
        sides = [evaluate(side, point) for side in statement.sides]
        if all(arb(value).is_finite() for value in sides) and arb(sides[0] - sides[1]).contains(0):
            value = min(sides, key=lambda value: float(arb(value).rad()))
            return witness_of(Trial(point, False, value, value, fmpq(0)), statement)
    return None


def _shown(root: arb, line: sp.Expr, x: sp.Symbol) -> str:
    polynomial = line.as_poly(x)
    quadratic = polynomial is not None and polynomial.degree() <= 2
    for exact in sp.roots(polynomial) if quadratic else ():
        with suppress(NoValue):
            if root.overlaps(arb(evaluate(exact, {}))):
                return to_text(exact)
    return root.str(15, radius=False)
