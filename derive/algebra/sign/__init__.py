"""Proving signs and conditions on a space. "Unknown" is always a possible answer.

The quick tests here factor an expression, and `bernstein` finds the sign of each factor.
`inequality` searches for longer arguments, among them the bisection of `boxes`.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import or_

import sympy as sp

from derive.algebra.field import Field, generators
from derive.algebra.memory import remembered
from derive.algebra.nodes import Kummer, QBinomial, QPochhammer
from derive.algebra.sign.bernstein import Region, Sign, of_number, times
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, substitute, symbols_in, unfold

_CASED = (sp.Piecewise, sp.Min, sp.Max)
_COMPARED = 4  # more logarithms or exponentials than this are not put in order

MEANING = {
    "==": Sign.ZERO,
    "!=": Sign.NONZERO,
    "<": Sign.NEGATIVE,
    "<=": Sign.NONPOSITIVE,
    ">": Sign.POSITIVE,
    ">=": Sign.NONNEGATIVE,
}


def decide(condition: sp.Basic, space: Space) -> bool | None:
    """True if the condition holds everywhere, False if nowhere, and otherwise None."""
    if condition is sp.true or condition is sp.false:
        return bool(condition)
    turned = space.facts and isinstance(condition, sp.Eq | sp.Ne)
    for wording in (condition, condition.reversed) if turned else (condition,):
        if wording in space.facts:
            return True
        if space.facts and sp.Not(wording) in space.facts:
            return False
    if isinstance(condition, sp.Not):
        inner = decide(condition.args[0], space)
        return None if inner is None else not inner
    if isinstance(condition, sp.And | sp.Or):
        decisive = isinstance(condition, sp.Or)
        parts = {decide(part, space) for part in condition.args}
        return decisive if decisive in parts else None if None in parts else not decisive
    if not isinstance(condition, sp.Rel) or not isinstance(condition.lhs, sp.Expr):
        return None
    found, wanted = sign(condition.lhs - condition.rhs, space), MEANING[condition.rel_op]
    return True if found in wanted else None if found & wanted else False


def holds(condition: sp.Basic, space: Space) -> bool:
    return decide(condition, space) is True


def sign(expr: sp.Expr, space: Space) -> Sign:
    """The signs that the expression may take where it is defined."""
    if expr.is_Rational or expr in (sp.oo, -sp.oo):
        return of_number(expr)
    if expr not in space.memo:
        part = space.about(symbols_in(expr))
        if all(map(_is_rational, part.facts)):
            space.memo[expr] = _shared_sign(expr, part)
        else:
            space.memo[expr] = Sign.ANY  # stops a fact from being used to prove itself
            try:
                space.memo[expr] = _sign(expr, space)
            except BaseException:  # a time limit must not weaken later answers
                del space.memo[expr]
                raise
    return space.memo[expr]


@remembered
def _is_rational(fact: sp.Basic) -> bool:
    """Such a fact needs no sign to be used, so no answer depends on what was asked before."""
    sides = fact.args if isinstance(fact, sp.Rel) else ()
    return all(part.is_Symbol for side in sides for part in generators(side))


@remembered
def _shared_sign(expr: sp.Expr, space: Space) -> Sign:
    return _sign(expr, space)


def _sign(expr: sp.Expr, space: Space) -> Sign:
    if expr.has(sp.nan, sp.zoo):
        return Sign.ANY
    if expr.is_Add and (infinite := {sp.oo, -sp.oo}.intersection(expr.args)):
        finite = all(part.is_Symbol for part in generators(expr) if part not in infinite)
        return of_number(infinite.pop()) if finite else Sign.ANY
    try:
        region = _region(expr, space)
        content, factors = region.field(expr).factored()
    except ZeroDivisionError:
        return Sign.ANY
    found = of_number(content)
    for factor, power in factors:
        part = region.with_facts(factor)
        part = times(part, part, square=True) if power % 2 == 0 else part
        found = times(found, (part & Sign.NONZERO or Sign.ANY) if power < 0 else part)
    if Sign.NONZERO not in found:
        return found
    return (found & _by_cases(expr, space)) or found


def _by_cases(expr: sp.Expr, space: Space) -> Sign:
    """Split on the first case, minimum or maximum, if there is one."""
    part = min((g for g in generators(expr) if isinstance(g, _CASED)), key=str, default=None)
    if part is None:
        return Sign.ANY
    if part.is_Piecewise:
        test = part.args[0][1]
        sides = [{test: True}, {test: False}]
    else:
        first, rest = part.args[0], part.func(*part.args[1:])
        test = (sp.Le if part.func is sp.Min else sp.Ge)(first, rest, evaluate=False)
        sides = [{part: first}, {part: rest}]
    found = sign(substitute(expr, sides[0]), space.assuming(test))
    if found is not Sign.ANY:
        found |= sign(substitute(expr, sides[1]), space.assuming(sp.Not(test)))
    return found


def _region(expr: sp.Expr, space: Space) -> Region:
    """The expression's generators, with all that the space says of them."""
    symbols, own = space.needed(symbols_in(expr)), set(generators(expr))
    facts = [
        fact
        for fact in space.facts
        if isinstance(fact, sp.Rel)
        and isinstance(fact.lhs, sp.Expr)
        and not fact.has(sp.oo, -sp.oo)
        if symbols_in(fact).issubset(symbols)
        # Bounding a sum consults the facts, so a fact's own sum must not be bounded in turn.
        if all(g in own or not g.has(*FOLDS, *_CASED) for g in generators(fact.lhs - fact.rhs))
    ]
    facts += [bound for fact in facts for bound in _on_both_sides(fact)]
    facts += _in_order([expr, *(fact.lhs - fact.rhs for fact in facts)], space)
    ranges = {symbol: space.ranges.get(symbol, Range()) for symbol in symbols}
    ranges |= {
        part: _range_of(part, space)
        for whole in [expr, *(fact.lhs - fact.rhs for fact in facts)]
        for part in sorted(
            (g for g in generators(whole) if not g.is_Symbol), key=sp.default_sort_key
        )
    }
    bounds = [bound for part, known in ranges.items() for bound in known.bounds(part)]
    region = Region(
        Field([expr, *ranges, *(side for t in bounds + facts for side in t.args)]), list(ranges)
    )
    for i, test in enumerate([*bounds, *facts]):
        gap, known = region.field(test.lhs) - region.field(test.rhs), MEANING[test.rel_op]
        for factor, power in gap.bottom.items():
            below = region.with_facts(region.field.factors[factor]) if power % 2 else Sign.POSITIVE
            known = times(known, below if Sign.ZERO not in below else Sign.ANY)
        if known is Sign.ANY or (gap.bottom and i < len(bounds)):
            continue
        polynomial = gap.top
        if known is Sign.NONZERO and space.is_integer(test.lhs - test.rhs):
            known = known & region.of(polynomial) or known  # a whole number leaves an end by 1
        if known in (Sign.POSITIVE, Sign.NEGATIVE) and space.is_integer(test.lhs - test.rhs):
            polynomial, known = (
                polynomial - (1 if known is Sign.POSITIVE else -1),
                known | Sign.ZERO,
            )
        region.learn(polynomial, known, joint=i >= len(bounds))
    return region


def _on_both_sides(fact: sp.Rel) -> list[sp.Rel]:
    """`abs(u) < c` bounds both u and -u, and so does `u^2 < c^2`."""
    if fact.rel_op in ("==", "!="):
        return []
    small, big, operator = fact.lts, fact.gts, "<=" if "=" in fact.rel_op else "<"
    if small.is_Pow and small.exp == 2 and big.is_Rational and sp.sqrt(big).is_Rational:
        big = sp.sqrt(big)
    elif not isinstance(small, sp.Abs):
        return []
    return [sp.Rel(side * small.args[0], big, operator, evaluate=False) for side in (1, -1)]


def _in_order(exprs: list[sp.Expr], space: Space) -> Iterator[sp.Rel]:
    """Logarithms are in the order of their arguments, and so are exponentials."""
    parts = {g for expr in exprs for g in generators(expr) if g.free_symbols}
    operators = {meaning: operator for operator, meaning in MEANING.items()}
    for kind in (sp.log, sp.exp):
        alike = sorted((part for part in parts if isinstance(part, kind)), key=sp.default_sort_key)
        for first, second in combinations(alike, 2) if len(alike) <= _COMPARED else ():
            if (side := sign(first.args[0] - second.args[0], space)) is not Sign.ANY:
                yield sp.Rel(first, second, operators[side], evaluate=False)


def _around(centre: int, side: Sign, floor: Sign = Sign.ANY) -> Range:
    """The range of a quantity, from the signs of it minus the centre and of itself."""
    low, low_open = -sp.oo, False
    if side in Sign.NONNEGATIVE:
        low, low_open = sp.Integer(centre), Sign.ZERO not in side
    elif floor in Sign.NONNEGATIVE:
        low, low_open = sp.S.Zero, Sign.ZERO not in floor
    high = sp.Integer(centre) if side in Sign.NONPOSITIVE else sp.oo
    return Range(low, high, low_open, Sign.ZERO not in side)


def _range_of(part: sp.Expr, space: Space) -> Range:
    """Bounds on a generator that is not a symbol."""

    def of(expr: sp.Expr) -> Sign:
        return sign(expr, space)

    def nonnegative(*exprs: sp.Expr) -> bool:
        return all(of(expr) in Sign.NONNEGATIVE for expr in exprs)

    if part.is_number and not part.has(*FOLDS) and (rough := part.evalf(30)).is_Float:
        middle = sp.Rational(rough)
        if rough._prec > 90 and middle:
            return Range(middle - abs(middle) / 10**20, middle + abs(middle) / 10**20)
    if isinstance(part, sp.exp):
        return _around(1, of(part.exp), Sign.POSITIVE)
    if part.is_Pow:
        root = part.exp.is_Rational  # a real root exists only where its base is not negative
        if root or nonnegative(part.base):
            floor = Sign.POSITIVE if of(part.base) in Sign.NONZERO else Sign.NONNEGATIVE
            return _around(1, times(of(part.base - 1), of(part.exp)), floor)
        if nonnegative(1 - part.base**2, part.exp):
            strict = of(1 - part.base**2) is Sign.POSITIVE and of(part.exp) is Sign.POSITIVE
            return Range(sp.S.NegativeOne, sp.S.One, strict, strict)
    elif isinstance(part, sp.log):
        return _around(0, of(part.args[0] - 1))
    elif isinstance(part, sp.Abs):
        return _around(0, times(of(part.args[0]), of(part.args[0]), square=True))
    elif isinstance(part, sp.factorial) and space.is_integer(part.args[0]):
        return Range(sp.S.One)
    elif isinstance(part, sp.binomial | QBinomial) and space.is_integer(part.args[0]):
        n, k, *q = part.args
        if nonnegative(n, *q) and space.is_integer(k):
            return Range(sp.S.One if nonnegative(k, n - k) else sp.S.Zero)
    elif isinstance(part, sp.RisingFactorial | sp.gamma | Kummer) and nonnegative(*part.args):
        return Range(sp.S.Zero, low_open=of(part.args[0]) is Sign.POSITIVE)
    elif isinstance(part, QPochhammer):
        a, q, _ = part.args
        if nonnegative(a, q, 1 - a, 1 - q):
            return Range(sp.S.Zero, sp.S.One, low_open=of((1 - a) * (1 - q)) is Sign.POSITIVE)
    elif isinstance(part, sp.floor) and nonnegative(part.args[0]):
        return Range(sp.S.Zero)
    elif isinstance(part, sp.Min | sp.Max):
        return _around(0, reduce(or_, map(of, part.args)))
    elif isinstance(part, sp.Piecewise):
        signs = [sign(value, space.assuming(test)) for value, test in part.args]
        return _around(0, reduce(or_, signs))
    elif isinstance(part, sp.Sum | sp.Product):
        body, index, low, high = unfold(part)
        hidden = sp.Dummy(index.name)  # the index may shadow a symbol that the facts mention
        inner = space.including({hidden: Range(low, high, integer=True)})
        term = sign(body.xreplace({index: hidden}), inner)
        if isinstance(part, sp.Sum):
            return _around(0, term if nonnegative(high - low) else term | Sign.ZERO)
        if term in Sign.NONNEGATIVE:
            return Range(sp.S.Zero, low_open=term is Sign.POSITIVE and not high.is_infinite)
    return space.families.get(getattr(part, "name", ""), Range())
