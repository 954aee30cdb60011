"""A chain's closed form, with its special cases."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.cases import Values, as_condition, fewest, zeros
from derive.algebra.field import Fraction
from derive.algebra.linear.chain import (
    Chain,
    TooLarge,
    generating_function,
    matrix_form,
    specialised,
)
from derive.algebra.linear.limit import ending
from derive.algebra.linear.modes import NoRadicals, exponential_sum
from derive.algebra.linear.triangular import by_substitution
from derive.algebra.obligation import Obligation
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.algebra.tree import conjuncts, piecewise, substitute
from derive.errors import NotApplicable

_MOST_CASES = 3  # beyond these, one matrix form covers them all
_READABLE_TERMS = 150

Cases = list[tuple[sp.Expr, sp.Basic]]


@dataclass
class ClosedForm:
    form: sp.Expr = sp.nan
    obligations: list[Obligation] = field(default_factory=list)
    conditions: list[sp.Basic] = field(default_factory=list)
    function: Fraction | None = None  # None where the answer is the chain itself


def closed_form(chain: Chain, space: Space) -> ClosedForm:
    found = ClosedForm()
    endless = any(stage.length is sp.oo for stage in chain.stages)
    try:
        function = generating_function(chain)
        if chain.repeated and not endless and len(function.top) > _READABLE_TERMS:
            raise TooLarge("its closed form is too long")
        found.form = piecewise(_cases(chain, function, space, {}, found))
        found.function = function
    except (TooLarge, NoRadicals):
        if endless:
            raise
        found = ClosedForm(matrix_form(chain, space))
        with suppress(NotApplicable):
            form, gaps, obligation = by_substitution(chain, space)
            shown = dict.fromkeys(factored(gap, space) for gap in gaps)
            tests = (sp.Eq(g, 0, evaluate=False) for g in shown if Sign.ZERO in sign(g, space))
            cases = [(found.form, sp.Or(*tests)), (form, sp.true)]
            found = ClosedForm(piecewise(c for c in cases if c[1] is not sp.false), [obligation])
    found.conditions += _entries_exist(chain, space)
    return found


def _entries_exist(chain: Chain, space: Space) -> list[sp.Basic]:
    shown = [factored(divisor, space) for divisor in chain.divisors]
    return [sp.Ne(part, 0, evaluate=False) for part in shown if Sign.ZERO in sign(part, space)]


def _cases(
    chain: Chain, function: Fraction, space: Space, fixed: Values, found: ClosedForm
) -> Cases:
    """The formula where `fixed` holds. `function` has those values in it already."""
    general: Cases = []
    edges: list[Fraction] = []
    value, stages = function, []
    for stage in chain.repeated:
        if stage.length is not sp.oo:
            stages.append(replace(stage, length=substitute(stage.length, fixed)))
        elif not any(test is sp.true for _, test in general):
            end = ending(value, chain.field.position[stage.variable], chain.continuous, space)
            value, general, edges = end.value.reduced(), general + end.cases, edges + end.edges
            found.conditions += [_where(fixed, test) for test in end.conditions]
    if not any(test is sp.true for _, test in general):
        terms = exponential_sum(value, stages, chain.continuous, space)
        general, edges = general + terms.cases, edges + terms.edges
    general = [(form, test) for form, test in general if test is not sp.false]
    general = general[: [test for _, test in general].index(sp.true) + 1]
    faces, unlisted = _special_points(edges, function, space)
    finite = len(stages) == len(chain.repeated)
    if finite and (unlisted or len(faces) > _MOST_CASES):
        tests = [*map(as_condition, faces), *(sp.Eq(e, 0, evaluate=False) for e in unlisted)]
        return [(substitute(matrix_form(chain, space), fixed), sp.Or(*tests)), *general]
    found.conditions += [_where(fixed, sp.Ne(edge, 0, evaluate=False)) for edge in unlisted]
    special: Cases = []
    for face in faces:
        there = {symbol: substitute(old, face) for symbol, old in fixed.items()} | face
        try:
            inner = _cases(chain, specialised(function, face), space.fixing(face), there, found)
        except ZeroDivisionError:
            continue  # the model itself has no value there
        except NotApplicable:
            if not finite:
                found.conditions.append(sp.Not(as_condition(there)))
                continue
            inner = [(substitute(matrix_form(chain, space), there), sp.true)]
        if inner != general:
            special += [(form, sp.And(as_condition(face), test)) for form, test in inner]
    return _without_repeats(special) + general


def _where(fixed: Values, test: sp.Basic) -> sp.Basic:
    return sp.Or(sp.Not(as_condition(fixed)), test)


def _special_points(
    edges: list[Fraction], function: Fraction, space: Space
) -> tuple[list[Values], list[sp.Expr]]:
    """Substitutions that make an edge vanish, and the edges whose zeros have none."""
    field = function.field
    opaque = set().union(*(part.free_symbols for part in field.symbols if not part.is_Symbol))
    factors = {
        field.number_of(factor): factor for edge in edges for factor, _ in edge.top.factor()[1]
    }
    faces, unlisted = [], []
    for factor in factors.values():
        shown = factored(field.polynomial(factor), space)
        if any(symbol.is_Dummy for symbol in shown.free_symbols):
            continue
        found = zeros(shown, space)
        symbols = {
            s for face in found or [] for pair in face.items() for s in sp.Tuple(*pair).free_symbols
        }
        if (
            found is None
            or symbols - field.position.keys()
            or opaque & {s for f in found for s in f}
        ):
            unlisted.append(shown)
        else:
            faces += found
    return fewest(faces), unlisted


def _without_repeats(cases: Cases) -> Cases:
    """Drop a case that an earlier one hides, or that the next one covers with the same value."""
    kept: Cases = []
    for form, test in cases:
        parts = set(conjuncts(test))
        if not any(parts.issuperset(conjuncts(old)) for _, old in kept):
            while kept and kept[-1][0] == form and parts.issubset(conjuncts(kept[-1][1])):
                kept.pop()
            kept.append((form, test))
    return kept
