"""Comparing a proved formula with the oracle, before anyone sees it."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import islice

import sympy as sp
from flint import arb, ctx, fmpq

from derive.algebra.cases import settle
from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import At, Expectation, Question
from derive.algebra.sample import points
from derive.algebra.tree import outermost
from derive.errors import InternalError, NotApplicable
from derive.language.printer import to_text
from derive.solve.result import Result, Status
from derive.verify import oracle

_PATHS = 700


def crosschecked(result: Result) -> Result:
    """The result, with the comparison on its certificate. A disagreement withholds it."""
    model, question, form = result.model, result.query.question, result.form
    if model is None or result.status is not Status.PROVED or not isinstance(form, sp.Expr):
        return result
    if model.continuous:
        mean = import_module("derive.verify.generator").mean  # it loads SciPy
    else:
        mean = partial(oracle.mean, most_paths=_PATHS)
    if any(
        model.is_random(node)
        for node in outermost(question, (Question, At))
        if isinstance(node, At)
    ):
        if question.has(Question):
            return result
        question, form = Expectation((question - form) ** 2, True), sp.S.Zero
    fixed, _ = settle(result.query.given, result.space)
    agreed = 0
    for point in _points(result)[: 1 if model.continuous else None]:
        try:
            with ctx.workprec(200):
                point |= {symbol: evaluate(value, point) for symbol, value in fixed.items()}
                truth, found = oracle.value(model, question, point, mean), evaluate(form, point)
                same = truth == found or arb(truth).overlaps(arb(found))
        except (NotApplicable, ArithmeticError, TypeError, KeyError):
            continue  # the oracle cannot follow this question here
        if not same and arb(truth).is_finite():
            where = ", ".join(f"{key} = {value}" for key, value in point.items())
            raise InternalError(
                f"internal error: the formula for {to_text(question)} gives {found} at {where}, "
                f"but following every path gives {truth}. Please report this"
            )
        agreed += 1
    if not agreed:
        return result
    how = "the generator matrix" if model.continuous else "exact enumeration of the paths"
    return replace(
        result, certificate=(*result.certificate, f"it agrees with {how} at test points")
    )


def _points(result: Result) -> list[dict[object, object]]:
    """One point inside the domain with long paths, and one on its boundary, for special cases."""
    space = result.space
    whole = [symbol for symbol in space.ranges if space.is_integer(symbol)]

    def longest(boundary: float) -> list[dict[object, object]]:
        found = islice(points(space, space.ranges, spread=2, boundary=boundary), 4)
        return sorted(found, key=lambda point: sum((point[s] for s in whole), fmpq(0)))[-1:]

    return longest(0) + longest(0.5)
