"""Derivatives, limits and closed sums on a domain. Each refuses with `NotApplicable`."""

from collections.abc import Callable

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra.asymptotic import Alternates, Asymptotics, Undecided
from derive.algebra.cases import as_condition, by_cases, cases_of, positive, zeros
from derive.algebra.derivative import derivative, spelled_out
from derive.algebra.domain import unmet_needs, untied
from derive.algebra.exponentials import collected
from derive.algebra.field import generators
from derive.algebra.gosper import antidifference
from derive.algebra.nodes import Computed, QPochhammer, Undefined
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.normal.held import Running, depends, linear
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.space import Range, Space
from derive.algebra.splitting import is_empty, where_zero
from derive.algebra.tree import FOLDS, piecewise, rewrite, substitute, unfold
from derive.algebra.zero import is_zero
from derive.errors import NotApplicable

_CHOICES = (sp.Abs, sp.Min, sp.Max)
_JUMPS = (sp.Piecewise, sp.floor, sp.ceiling, sp.Mod, Computed, AppliedUndef)
_SPLITS = 8  # case distinctions inside one another

Task = Callable[[sp.Expr, Space], sp.Expr]


def differentiate(expr: sp.Expr, variable: sp.Symbol, space: Space) -> sp.Expr:
    """Where the formula changes its case, this is the limit of the difference quotient."""
    expr = _with_cases(expr, variable)
    special, generic = [], {}
    for test in _tests_of(expr, variable):
        if not space.is_integer(variable) and decide(sp.Ne(*test.args), space) is not True:
            special += _places(test.lhs - test.rhs, variable, space)
        if isinstance(test, sp.Eq | sp.Ne) and not space.is_integer(variable):
            generic[test] = sp.S(isinstance(test, sp.Ne))
    cases, plain = [], substitute(expr, generic)
    for place in dict.fromkeys(special):
        there = by_cases(substitute(expr, {variable: place}), untied(space, variable), _finite)
        found = [case for case in cases_of(there) if isinstance(case[0], Undefined)]
        others = cases_of(there)[len(found) :]
        # Where the only special values are infinite, the general formula goes on through the place.
        if _tests_of(plain, variable) or others not in (
            [],
            cases_of(substitute(plain, {variable: place})),
        ):
            found = cases_of(limit((expr - there) / (variable - place), variable, place, space))
        here = sp.Eq(variable, place, evaluate=False)
        cases += [(value, sp.And(here, test)) for value, test in found]
    return piecewise([*cases, *cases_of(derivative(plain, variable))])


def _finite(value: sp.Expr, _: Space) -> sp.Expr:
    return Undefined() if value.is_infinite else value


def _places(quantity: sp.Expr, x: sp.Symbol, space: Space) -> list[sp.Expr]:
    """Values of x among which are all at which the quantity becomes zero."""
    line = linear(quantity, x)
    if line and sign(line[0], space) in Sign.NONZERO:
        return [-line[1] / line[0]]
    found = zeros(quantity, space)
    if found is None:
        raise NotApplicable(f"the values of {x} at which the formula changes are not known")
    equations = (symbol - value for case in found for symbol, value in case.items())
    lines = (linear(equation, x) for equation in equations if depends(equation, x))
    return [-line[1] / line[0] for line in lines if line]


def limit(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The limit from inside the domain: perhaps with cases, infinite, or `Undefined()`."""
    if not depends(expr, variable):
        return expr
    rest = untied(space, variable)
    known = space.ranges.get(variable, Range())
    n = sp.Dummy("n")
    if point.is_infinite:
        far = Range(sp.S.One, integer=known.integer)
        moved = substitute(expr, {variable: n if point is sp.oo else -n})
        return _far_limit(moved, n, rest.including({n: far}))
    if _is_continuous(expr, variable, point, rest):
        return substitute(expr, {variable: point})
    if (value := _term_by_term(expr, variable, point, space)) is not None:
        return value
    ways = [w for w, end in ((1, known.high), (-1, known.low)) if end.is_infinite or end != point]
    for fact in space.facts:
        ways = [w for w in ways if not _forbids(fact, variable, point, w, rest)] or ways
    far_space = rest.including({n: Range(sp.S.One)})
    sides = [_far_limit(substitute(expr, {variable: point + w / n}), n, far_space) for w in ways]
    return _common(sides, rest)


def _forbids(fact: sp.Basic, x: sp.Symbol, point: sp.Expr, way: int, space: Space) -> bool:
    step = sp.Dummy()
    near = space.including({step: Range(sp.S.Zero, low_open=True)})
    return depends(fact, x) and decide(substitute(fact, {x: point + way * step}), near) is False


def continued(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr:
    """The value at the point; where the formula fails there, its limit."""
    if _is_singular(expr, variable, point, untied(space, variable)):
        return limit(expr, variable, point, space)
    return substitute(expr, {variable: point})


def _is_singular(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> bool:
    """Whether something that must not vanish does so at the point, whatever the other symbols."""
    needs = (need for need in unmet_needs(expr, space) if depends(need.quantity, x))
    return substitute(expr, {x: point}).has(sp.nan, sp.zoo) or any(
        is_zero(substitute(need.quantity, {x: point}), need.space.fixing({x: point}))
        for need in needs
        if Sign.ZERO not in need.allowed and not is_empty(need.space.fixing({x: point}))
    )


def _is_continuous(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> bool:
    endless = [fold for fold in expr.atoms(*FOLDS) if fold.has(sp.oo, -sp.oo)]
    endless += [node for node in expr.atoms(QPochhammer) if node.has(sp.oo)]
    towers = [
        node.exp for node in expr.atoms(sp.Pow) if sign(node.base, space) is not Sign.POSITIVE
    ]
    if any(depends(node, x) for node in [*expr.atoms(*_JUMPS), *endless, *towers]):
        return False
    return not _is_singular(expr, x, point, space)


def _term_by_term(expr: sp.Expr, x: sp.Symbol, point: sp.Expr, space: Space) -> sp.Expr | None:
    """The limit of finite sums and products from the limits of their terms, if all are finite."""
    try:
        if isinstance(expr, sp.Sum | sp.Product):
            body, index, low, high = unfold(expr)
            if index == x or any(end.is_infinite or depends(end, x) for end in (low, high)):
                return None
            inner = space.including({index: Range(low, high, integer=True)})
            parts = [limit(body, x, point, inner)]
            value = expr.func(parts[0], (index, low, high))
        elif (expr.is_Add or expr.is_Mul) and expr.has(sp.Sum, sp.Product):
            value = expr.func(*(parts := [limit(part, x, point, space) for part in expr.args]))
        else:
            return None
    except NotApplicable:
        return None
    return None if any(part.has(sp.oo, -sp.oo, Undefined) for part in parts) else value


def _far_limit(expr: sp.Expr, n: sp.Symbol, space: Space, splits: int = _SPLITS) -> sp.Expr:
    def again(part: sp.Expr, inner: Space) -> sp.Expr:
        return _far_limit(part, n, inner, splits - 1)

    if splits < 0:
        raise NotApplicable("the limit has too many cases")
    if not depends(expr, n) or isinstance(expr, Undefined):
        return expr
    context, expr = Asymptotics(n, space), _with_cases(expr, n)
    try:
        for test in _tests_of(expr, n):
            side = sp.S(context.eventual_side(test.lhs - test.rhs))
            return _far_limit(substitute(expr, {test: test.func(side, 0)}), n, space, splits)
        if any(part.is_Piecewise for part in generators(expr)):
            return by_cases(expr, space, again)
        if expr.has(Undefined):
            return Undefined()
        return collected(context.limit(expr), space)
    except Undecided as question:
        return _by_sign(question.quantity, expr, space, again)
    except Alternates:
        if not space.is_integer(n):
            raise NotApplicable("a negative number is raised to a real power") from None
        return _common([again(substitute(expr, {n: 2 * n + odd}), space) for odd in (0, 1)], space)


def _with_cases(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    def rule(node: sp.Expr) -> sp.Expr:
        if not depends(node, x):
            return node
        return _with_cases(spelled_out(node, x), x)

    return rewrite(expr, _CHOICES, rule)


def _tests_of(expr: sp.Expr, x: sp.Symbol) -> list[sp.Rel]:
    """The comparisons that involve x and no bound index, the innermost first."""
    found = [test for test in expr.atoms(sp.Rel) if depends(test, x)]
    free = [test for test in found if test.free_symbols <= expr.free_symbols]
    return sorted(free, key=lambda test: (len(test.atoms(sp.Rel)), sp.default_sort_key(test)))


def _by_sign(quantity: sp.Expr, expr: sp.Expr, space: Space, task: Task) -> sp.Expr:
    """Do the task where the quantity is zero, positive and negative, and join the answers."""
    known, cases = sign(quantity, space), []
    for part in where_zero(quantity, space) if Sign.ZERO in known else []:
        test = as_condition(part.values) if part.values else sp.Eq(quantity, 0, evaluate=False)
        cases.append((task(substitute(expr, part.values), part.space), test))
    for side, operator in ((Sign.POSITIVE, ">"), (Sign.NEGATIVE, "<")):
        inner = space.assuming(sp.Rel(quantity, 0, operator, evaluate=False))
        if side in known and not is_empty(inner):
            test = positive(sp.factor(quantity if operator == ">" else -quantity), space)
            cases.append((task(expr, inner), test))
    if not cases:
        raise NotApplicable("the domain is empty")
    last = cases[-1][0]
    flat = [
        (v, t if t is not sp.true and decide(test, space.assuming(t)) else sp.And(test, t))
        for value, test in cases
        if value != last
        for v, t in cases_of(value)
    ]
    return piecewise([*flat, *cases_of(last)])


def _common(values: list[sp.Expr], space: Space) -> sp.Expr:
    """The value that all share, and `Undefined()` where they differ."""
    if len(set(values)) == 1:
        return values[0]
    first, second = values
    if first.is_Piecewise or second.is_Piecewise:
        cases = [
            (_common([a, b], inner), sp.And(s, t))
            for a, s in cases_of(first)
            for b, t in cases_of(second)
            if not is_empty(inner := space.assuming(s, t))
        ]
        return piecewise(cases)
    if any(value.is_infinite or isinstance(value, Undefined) for value in values):
        return Undefined()
    if is_zero(first - second, space):
        return first
    if sign(first - second, space) in Sign.NONZERO:
        return Undefined()
    return piecewise([(first, sp.Eq(first, second, evaluate=False)), (Undefined(), sp.true)])


def closed_sum(
    term: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr, space: Space
) -> sp.Expr:
    """The sum without a summation sign, with a case wherever the general formula divides by 0."""
    if high is sp.oo:
        end = sp.Dummy("n")
        wide = space.including({end: Range(low, integer=True)})
        return limit(closed_sum(term, index, low, end, wide), end, sp.oo, wide)
    ordered = sp.Ge(high, low - 1, evaluate=False)
    if (verdict := decide(ordered, space)) is not True:
        inside = verdict is None and closed_sum(term, index, low, high, space.assuming(ordered))
        return (
            sp.S.Zero if verdict is False else piecewise([(inside, ordered), (sp.S.Zero, sp.true)])
        )

    def closed(whole: sp.Expr, inner: Space) -> sp.Expr:
        if not isinstance(whole, sp.Sum):
            return whole
        general, cases = collected(_general_sum(whole, inner), inner), []
        for need in unmet_needs(general, inner):
            cruxes = (
                normal_form(inner).cruxes(need.quantity) if need.allowed is Sign.NONZERO else []
            )
            for part in (part for crux in cruxes for part in where_zero(crux, need.space)):
                if not part.values:
                    raise NotApplicable("the special cases of the sum are not known")
                special = substitute(whole, part.values)
                if not special.has(sp.nan, sp.zoo):
                    found = closed(special, inner.fixing(part.values))
                    cases += [(v, as_condition(part.values) & t) for v, t in cases_of(found)]
        return piecewise([*dict.fromkeys(cases), *cases_of(general)])

    return closed(sp.Sum(term, (index, low, high)), space)


def _general_sum(whole: sp.Sum, space: Space) -> sp.Expr:
    *inner, (index, low, high) = whole.limits
    term = sp.Sum(whole.function, *inner) if inner else whole.function
    try:
        form = normal_form(space)
        value = form.plain(form.canonical(whole))
        if form.is_sound and not value.has(sp.Sum, Running):
            return value
        if form.wishes and not form.wishes[0].has(sp.Mod):
            return _by_sign(form.wishes[0].lhs, whole, space, _general_sum)
        along = space.including({index: Range(low, high, integer=True)})
        ratio = normal_form(along).fraction(substitute(term, {index: index + 1}) / term).reduced()
    except UNREADABLE:
        raise NotApplicable("a term of the sum has no finite value") from None
    # Gosper's algorithm proposes, and the normal form checks.
    place = ratio.field.position.get(index)
    if place is not None and (weight := antidifference(ratio, place)) is not None:
        primitive = weight.to_sympy() * term
        beyond = space.including({index: Range(low, high + 1, integer=True)})
        poles = [need for need in unmet_needs(primitive, beyond) if depends(need.quantity, index)]
        step = substitute(primitive, {index: index + 1}) - primitive
        if not poles and is_zero(step - term, along):
            return substitute(primitive, {index: high + 1}) - substitute(primitive, {index: low})
    raise NotApplicable("the sum has no closed form that is known")
