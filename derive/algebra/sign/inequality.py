"""Proving signs that `sign` alone cannot: by cases, monotonicity, induction and interval bounds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import tee
from typing import NamedTuple

import sympy as sp

from derive.algebra.calculus import limit
from derive.algebra.derivative import derivative
from derive.algebra.domain import unmet_needs, untied
from derive.algebra.evaluate import NoValue, enclose
from derive.algebra.field import Field, generators
from derive.algebra.nodes import At, Computed, Undefined
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.normal.held import Running, depends
from derive.algebra.sample import glimpses
from derive.algebra.sign import Sign, sign
from derive.algebra.sign.boxes import is_positive_on_boxes
from derive.algebra.space import Range, Space
from derive.algebra.splitting import Part, each_value, split
from derive.algebra.tactics.induction import lengths, ray
from derive.algebra.tree import FOLDS, substitute
from derive.errors import NotApplicable

_EFFORT = 50  # goals examined before giving up
_DEPTHS = (0, 1, 2, 4)  # arguments inside one another
_VALUES = 64
_ROUGH = (sp.Piecewise, sp.floor, sp.ceiling, sp.Mod, sp.Abs, sp.Min, sp.Max, Computed)


class Goal(NamedTuple):
    """The expression is positive, or not negative, wherever it is defined in the space."""

    expr: sp.Expr
    strict: bool
    space: Space


Argument = tuple[str, list[Goal]]


def proof_of_sign(goal: Goal) -> tuple[str, ...] | None:
    """The methods that together show it, or None."""
    search = _Search()
    for depth in _DEPTHS:
        if (found := search.proof(goal, depth)) is not None:
            return found
        if depth == 1 and _may_hold(goal) and is_positive_on_boxes(goal.expr, goal.space):
            return ("interval arithmetic",)
    return None


@dataclass
class _Node:
    """A goal that has been examined. Deeper searches come back to it at no cost."""

    methods: tuple[str, ...] | None = None
    arguments: Iterator[Argument] = field(default_factory=lambda: iter(()))
    cost: int = 1  # in depth; a split into cases is free


@dataclass
class _Search:
    nodes: dict[object, _Node] = field(default_factory=dict)

    def proof(self, goal: Goal, depth: int) -> tuple[str, ...] | None:
        key = goal.expr, goal.strict, tuple(goal.space.ranges.items()), goal.space.facts
        if key not in self.nodes:
            if len(self.nodes) >= _EFFORT:
                return None
            self.nodes[key] = _examined(goal)
        node = self.nodes[key]
        if node.methods is not None or depth < node.cost or len(self.nodes) >= _EFFORT:
            return node.methods
        saved, arguments = tee(node.arguments)
        node.arguments = iter(())  # a goal must not be used in its own proof
        for method, goals in arguments:
            methods = [method]
            for part in goals:
                if (found := self.proof(part, depth - node.cost)) is None:
                    break
                methods += found
            else:
                node.methods = tuple(dict.fromkeys(methods))
                break
        node.arguments = saved
        return node.methods


def _examined(goal: Goal) -> _Node:
    expr, strict, space = goal
    form, wanted = normal_form(space), Sign.POSITIVE if strict else Sign.NONNEGATIVE
    if expr.has(sp.nan, sp.zoo, Undefined):
        return _Node()
    try:
        if sign(expr, space) in wanted or form.compare(expr, ">" if strict else ">=", wish=False):
            return _Node(("the signs of its parts",))
    except UNREADABLE:
        return _Node()
    if not expr.free_symbols and not expr.has(At):
        return _Node(("interval arithmetic",) if _is_positive_number(expr) else None)
    if form.wishes:
        return _Node(None, iter([("cases", _on(goal, split(form.wishes[0], space)))]), cost=0)
    return _Node(None, (a for a in _arguments(goal) if all(map(_may_hold, a[1]))))


def _is_positive_number(expr: sp.Expr) -> bool:
    try:
        return bool(enclose(expr, {}, 5) > 0)
    except NoValue:
        return False


def _on(goal: Goal, parts: list[Part]) -> list[Goal]:
    return [Goal(substitute(goal.expr, part.values), goal.strict, part.space) for part in parts]


def _arguments(goal: Goal) -> Iterator[Argument]:
    expr, _, space = goal
    yield from _by_factors(goal)
    yield from _by_alternatives(goal)
    yield from _by_tangents(goal)
    yield from _by_logarithms(goal)
    yield from _by_squaring(goal)
    powers = (node.exp for node in expr.atoms(sp.Pow, sp.exp))
    counts = {
        *lengths(expr, space),
        *(s for e in powers if e.is_polynomial() for s in e.free_symbols),
    }
    for x in reversed(space.needed(expr.free_symbols)):
        if (parts := each_value(x, space, _VALUES)) is not None:
            yield "enumeration", _on(goal, parts)
        elif depends(expr, x) and (x in counts or not space.is_integer(x)):
            try:
                yield from (_by_induction if space.is_integer(x) else _by_monotonicity)(goal, x)
            except (NotApplicable, UNREADABLE):
                continue


def _may_hold(goal: Goal) -> bool:
    return not any(
        value <= 0 if goal.strict else value < 0 for value in glimpses(goal.expr, goal.space, 12)
    )


def _by_factors(goal: Goal) -> Iterator[Argument]:
    """Leave out the factors whose sign is known. It is the original's value that has the sign."""
    expr, strict, space = goal
    ring = Field([expr])
    content, factors = ring(expr).factored()
    side, rest = sp.S(1 if content > 0 else -1), []
    for polynomial, times in factors:
        known = sign(factor := ring.to_sympy(polynomial), space)
        usable = Sign.ZERO not in known or not strict or times < 0
        if usable and Sign.NONZERO not in known:
            side *= (-1 if Sign.NEGATIVE in known else 1) ** abs(times)
        else:
            rest.append(factor ** abs(times))
    if len(rest) < len(factors):
        yield "the signs of its parts", [Goal(side * sp.Mul(*rest), strict, space)]


def _by_alternatives(goal: Goal) -> Iterator[Argument]:
    """Each of the cases that a fact with `or` or `!=` leaves open."""
    space = goal.space
    for fact in space.facts:
        if isinstance(fact, sp.Or | sp.Ne) and fact.free_symbols & goal.expr.free_symbols:
            sides = (sp.Rel(*fact.args, side, evaluate=False) for side in "<>")
            rest = replace(space, facts=tuple(other for other in space.facts if other != fact))
            options = fact.args if isinstance(fact, sp.Or) else sides
            yield "cases", [goal._replace(space=rest.assuming(option)) for option in options]
            return


def _linear_parts(
    expr: sp.Expr, wanted: Callable[[sp.Expr], bool]
) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each wanted (part, slope, rest) with expr = slope part + rest."""
    for part in sorted(filter(wanted, generators(expr)), key=sp.default_sort_key):
        flat = expr.xreplace({part: (name := sp.Dummy())})
        if part.free_symbols and flat.is_polynomial(name) and not flat.diff(name).has(name):
            yield part, flat.diff(name), flat.xreplace({name: sp.S.Zero})


def _by_tangents(goal: Goal) -> Iterator[Argument]:
    """exp(y) >= 1 + y, for y and for -y; so also 1 - 1/y <= log(y) <= y - 1.

    Each bound is strict except at the point of contact.
    """
    expr, strict, space = goal
    for part, slope, rest in _linear_parts(expr, lambda g: isinstance(g, sp.exp | sp.log)):
        if isinstance(part, sp.exp):
            y = contact = part.args[0]
            options = [(slope, slope * (1 + y) + rest), (rest, slope + rest * (1 - y))]
        else:
            y, contact = part.args[0], part.args[0] - 1
            options = [(slope, slope * (1 - 1 / y) + rest), (-slope, slope * (y - 1) + rest)]
        apart = strict and sign(contact, space) in Sign.NONZERO
        for weight, bound in options:
            if sign(weight, space) in Sign.NONNEGATIVE:
                gains = apart and sign(weight, space) is Sign.POSITIVE
                yield "tangent bounds", [Goal(bound, strict and not gains, space)]


def _by_squaring(goal: Goal) -> Iterator[Argument]:
    """Of a square root's term and the rest, the one that is not negative is the larger."""
    expr, strict, space = goal
    for part, slope, rest in _linear_parts(expr, lambda g: g.is_Pow and g.exp == sp.S.Half):
        excess = rest**2 - slope**2 * part.base
        yield "squaring", [Goal(rest, False, space), Goal(excess, strict, space)]
        yield "squaring", [Goal(slope, False, space), Goal(-excess, strict, space)]


def _by_logarithms(goal: Goal) -> Iterator[Argument]:
    expr, strict, space = goal
    if len(terms := sp.Add.make_args(expr)) == 2 and any(g.is_Pow for g in generators(expr)):
        for big, small in (terms, terms[::-1]):
            if sign(big, space) is sign(-small, space) is Sign.POSITIVE:
                form = normal_form(space)
                gap = form.plain(form.rewrite(sp.log(big) - sp.log(-small)))
                if form.is_sound and not unmet_needs(gap, space):
                    yield "logarithms", [Goal(gap, strict, space)]


def _by_monotonicity(goal: Goal, x: sp.Symbol) -> Iterator[Argument]:
    """The expression rises away from an end of the range, or from 0 or 1 inside it."""
    expr, strict, space = goal
    known, rest = space.ranges.get(x, Range()), untied(space, x)
    tied = any(not rest.ranges.keys() >= end.free_symbols for end in (known.low, known.high))
    whole = rest.including({x: known})
    endless = any(depends(f, x) and f.has(sp.oo, -sp.oo) for f in expr.atoms(*FOLDS))
    if tied or endless or any(depends(node, x) for node in expr.atoms(*_ROUGH)):
        return
    if any(depends(need.quantity, x) for need in unmet_needs(expr, whole)):
        return
    slope = derivative(expr, x)

    def between(low: sp.Expr, high: sp.Expr) -> Space:
        return rest.including({x: Range(low, high, True, True)})

    inside = between(known.low, known.high)
    if any(depends(need.quantity, x) for need in unmet_needs(slope, inside)):
        return
    for side, end, is_open in ((1, known.low, known.low_open), (-1, known.high, known.high_open)):
        reached = not (is_open or end.is_infinite)
        try:
            first = substitute(expr, {x: end}) if reached else limit(expr, x, end, whole)
        except NotApplicable:
            continue
        yield "monotonicity", [Goal(first, strict, rest), Goal(side * slope, False, inside)]
        if strict and not reached:
            yield "monotonicity", [Goal(first, False, rest), Goal(side * slope, True, inside)]
    for middle in (sp.S.Zero, sp.S.One):
        if sign(middle - known.low, rest) is sign(known.high - middle, rest) is Sign.POSITIVE:
            falls = Goal(-slope, False, between(known.low, middle))
            rises = Goal(slope, False, between(middle, known.high))
            yield "monotonicity", [Goal(substitute(expr, {x: middle}), strict, rest), falls, rises]


def _by_induction(goal: Goal, n: sp.Symbol) -> Iterator[Argument]:
    """f(n + 1) >= r f(n), for a ratio r that is 1 or that of one of f's own parts."""
    expr, strict, space = goal
    if (wide := ray(expr, n, space)) is None:
        return
    start, form = {n: wide.ranges[n].low}, normal_form(wide)
    base = Goal(substitute(expr, start), strict, wide.fixing(start))
    parts = [part for part in sorted(set(generators(expr)), key=str) if part != n]
    ratios = [sp.S.One, *(form.canonical(substitute(g, {n: n + 1}) / g) for g in parts)]
    for ratio in dict.fromkeys(ratios):
        plain = ratio.is_rational_function(n) and not ratio.has(Running, sp.log, *FOLDS)
        if plain and not unmet_needs(ratio, wide):
            step = Goal(substitute(expr, {n: n + 1}) - ratio * expr, False, wide)
            yield "induction", [base, Goal(ratio, strict, wide), step]
