"""A mean on a distant trial, by applying the one-step operator to the question's function.

The function stays a polynomial in the one real variable: exactly while its degree is low, and
after that as a Chebyshev series whose errors are added up.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import sympy as sp
from flint import arb, arb_mat, fmpq, fmpq_poly

from derive.algebra.evaluate import Value, evaluate, exact
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Move
from derive.solve.numeric.chebyshev import Basis, norm
from derive.solve.numeric.line import Line
from derive.solve.numeric.refine import SIZES, refined
from derive.solve.numeric.transfer import MOST_PARTS, Part, Term, parts_of, starts_of, terms_into

EXACT_DEGREE = 120

# For each part of T u, and each part of u that it draws on, the terms.
Step = dict[Part, dict[Part, list[Term]]]


def mean(line: Line, horizon: int) -> Value:
    """The mean of the function on a trial. The line has no parameter left."""
    function = parts_of(line, line.chain.function)
    steps = list(_steps(line, set(function), horizon))
    try:
        return _exactly(line, function, steps)
    except NotApplicable:
        attempts = [(size, partial(_bounded, line, function, steps)) for size in SIZES]
        return refined((line.chain, horizon), attempts, "no finite bound was reached")


def _steps(line: Line, parts: set[Part], horizon: int) -> Iterator[Step]:
    """The operator of each trial, the last first. Equal trials share one."""
    chain, known = line.chain, dict[tuple[tuple[Move, ...], frozenset[Part]], Step]()
    timed = chain.steps.has(chain.time)
    for trial in range(horizon - 1, 0, -1):
        now = chain.mapped(partial(substitute, values={chain.time: trial})) if timed else chain
        key = (now.moves, frozenset(parts))
        if key not in known:
            known[key] = step = Step()
            for basis in sorted({part.basis for part in parts}, key=sp.default_sort_key):
                for term in terms_into(line, now.moves, basis):
                    if term.target in parts:
                        step.setdefault(term.source, {}).setdefault(term.target, []).append(term)
        parts = set(known[key])
        if len(parts) > MOST_PARTS:
            raise NotApplicable("the question needs too many functions of its counters")
        yield known[key]


def _readings(line: Line, parts: list[Part]) -> Iterator[tuple[Value, Part, sp.Expr]]:
    for chance, mode, values in starts_of(line):
        for part in parts:
            if part.mode == mode:
                yield evaluate(chance * substitute(part.basis, values), {}), part, values[line.x]


def _exactly(line: Line, function: dict[Part, sp.Expr], steps: list[Step]) -> Value:
    known: dict[sp.Expr, fmpq_poly] = {}

    def polynomial(expr: sp.Expr) -> fmpq_poly:
        if expr not in known:
            found = expr.as_poly(line.x)
            if found is None or not all(c.is_Rational for c in found.coeffs()):
                raise NotApplicable("not a polynomial")
            known[expr] = fmpq_poly([exact(c) for c in reversed(found.all_coeffs())])
        return known[expr]

    u = {part: polynomial(value) for part, value in function.items()}
    for step in steps:
        if len(steps) > EXACT_DEGREE or any(p.degree() > EXACT_DEGREE for p in u.values()):
            raise NotApplicable("the degree is too high")
        u = {
            source: fmpq_poly()
            + sum(
                polynomial(term.chance)
                * polynomial(term.factor)
                * u[target](polynomial(term.image))
                for target, terms in row.items()
                for term in terms
            )
            for source, row in step.items()
        }
    readings = _readings(line, list(u))
    return sum((w * _at(u[part], evaluate(x, {})) for w, part, x in readings), fmpq(0))


def _at(polynomial: fmpq_poly, place: Value) -> Value:
    return sum((c * place**k for k, c in enumerate(polynomial.coeffs())), fmpq(0))


def _bounded(line: Line, function: dict[Part, sp.Expr], steps: list[Step], size: int) -> arb:
    basis = Basis(line.x, line.low, line.high, size)
    u = {part: basis.series(value) for part, value in function.items()}
    for _, run in groupby(steps, key=id):
        repeats = list(run)
        rows = {
            source: [
                (
                    target,
                    basis.image(tuple((t.chance * t.factor, t.image) for t in terms)),
                    max(basis.largest(t.factor) for t in terms),
                )
                for target, terms in row.items()
            ]
            for source, row in repeats[0].items()
        }
        for _ in repeats:
            after = {}
            for source, row in rows.items():
                series, error, carried = arb_mat(size, 1), arb(0), dict[sp.Expr, arb]()
                for target, image, largest in row:
                    old, old_error = u[target]
                    series, error = series + image.matrix * old, error + image.error(old)
                    # The chances sum to 1, so of the moves only the worst counts.
                    worst = (largest * old_error).upper()
                    carried[target.basis] = max(worst, carried.get(target.basis, worst))
                error += norm(series - series.mid()) + sum(carried.values())
                after[source] = (series.mid(), error.upper())
            u = after
    return sum(
        (
            weight * (basis.at(u[part][0], x) + arb(0, u[part][1].upper()))
            for weight, part, x in _readings(line, list(u))
        ),
        arb(0),
    )
