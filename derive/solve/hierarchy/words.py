"""The mean of a word. Its operators are applied to powers of u, from the last trial backwards."""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import QPochhammer
from derive.algebra.powers import gathered, neat, power, product
from derive.algebra.scoped import Product
from derive.algebra.sign import Sign, holds, sign
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.solve.hierarchy import idle, monomials
from derive.solve.hierarchy.chain import Operator, U
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.monomials import Monomial
from derive.solve.hierarchy.order import Limit, Word, including

ZERO, ONE = sp.S.Zero, sp.S.One


@dataclass(frozen=True)
class Segment:
    weight: sp.Expr
    operator: Operator
    length: sp.Expr


def mean(word: Word, ledger: Ledger) -> list[tuple[sp.Expr, tuple[Limit, ...]]]:
    """Summands with their limits, the outermost first."""
    endless = tuple((count, ZERO, sp.oo) for count in word.endless)
    space = including(ledger.space.assuming(word.test), word.limits + endless)
    segments = _segments(word, ledger, space)
    if not segments:
        if endless:
            raise NotApplicable("an endless sum has terms that are not random")
        return [(word.coefficient, word.limits)]
    if any(not part.operator.rows and holds(part.length > 0, space) for part in segments):
        return []
    head, u = segments[0], ledger.chain.start
    counts = [count for count in word.endless if head.length.has(count)]
    if counts and u is not None and ledger.chain.vanishes(head.weight, space, u):
        return mean(word.without(counts[0]), ledger)
    if segments[-1].length is sp.oo and not _lasts(segments[-1], ledger, space):
        return []
    if _diverges(word, segments, ledger, space):
        return [(sp.oo if sign(word.coefficient, space) in Sign.NONNEGATIVE else -sp.oo, ())]
    coefficient, segments, counts = _one_count_each(word, segments)
    while u is not None and segments and _is_certain(segments, counts):
        part, *segments = segments
        coefficient *= _along(part, u, ledger, space)
        if segments:
            u = gathered(power(part.operator.only_rate, part.length) * u)
    terms = [Monomial(coefficient)]
    for part in reversed(segments):
        if u is not None and part is segments[0]:
            found = _idle(part, counts, terms, u, ledger, space)
            if found is not None:
                return [(body, word.limits + limits) for body, limits in found]
        terms = _before(part, counts, terms, ledger, space)
    moment = ledger.chain.first_moment if u is None else lambda k: power(u, k)
    return [(term.coefficient * moment(term.exponent), word.limits + term.limits) for term in terms]


def _segments(word: Word, ledger: Ledger, space: Space) -> list[Segment]:
    """The word's operators. Neighbours that are alike are joined."""
    found: list[Segment] = []
    for weight, length in word.segments:
        if weight.has(*word.endless):
            raise NotApplicable("in an endless sum, a weight depends on the number of the trial")
        operator = ledger.operator(weight, space)
        if found and found[-1].operator == operator and operator.mass(U).is_polynomial(U):
            length += found.pop().length
        found.append(Segment(weight, operator, sp.oo if length.has(sp.oo) else length))
    for count in word.endless if found else ():
        slopes = [part.length.diff(count) for part in found if part.length.has(count)]
        if slopes != [1] and (slopes or found[-1].length is not sp.oo):
            raise NotApplicable("an endless sum does not advance one trial at a time")
    return found


def _one_count_each(
    word: Word, segments: list[Segment]
) -> tuple[sp.Expr, list[Segment], list[sp.Symbol]]:
    """Sum out all endless variables of a segment but one, where the coefficient allows."""
    coefficient, counts, found = word.coefficient, list(word.endless), []
    if not all(any(part.length.has(count) for part in segments) for count in counts):
        raise NotApplicable("an endless sum runs inside an endless product")
    for part in segments:
        inside = [count for count in counts if part.length.has(count)]
        for other in inside[1:] if coefficient.is_polynomial(*inside) else ():
            spread = sp.expand(coefficient.xreplace({inside[0]: inside[0] - other}))
            coefficient = sp.factor(sp.summation(spread, (other, 0, inside[0])))
            part = replace(part, length=part.length - other)
            counts.remove(other)
        found.append(part)
    return coefficient, found, counts


def _is_certain(segments: list[Segment], counts: list[sp.Symbol]) -> bool:
    """Whether the first segment's mean is a plain product, because it leaves u no choice."""
    part = segments[0]
    final = len(segments) == 1 and part.length == 1
    return final or (part.operator.only_rate is not None and not part.length.has(*counts))


def _along(part: Segment, u: sp.Expr, ledger: Ledger, space: Space) -> sp.Expr:
    """The product of the mean weights at u, rate u, rate^2 u, ..."""
    if part.length == 1:
        return neat(part.operator.mass(u), space)
    j, ((_, rate),) = sp.Dummy("j"), part.operator.rows
    slope = neat((1 - part.operator.mass(U)) / U, space)
    if part.length is sp.oo and slope != 0:
        ledger.require("every rate lies between zero and one", sp.Ge(rate, 0))
        ledger.positive("the product converges", 1 - rate)
    if slope == 0:
        return ONE
    if not slope.has(U) and not (part.length.is_Integer and part.length < 4):
        return QPochhammer(gathered(slope * u), rate, part.length)
    factor = neat(part.operator.mass(gathered(power(rate, j) * u)), space)
    if part.length is sp.oo:
        return Product(factor, (j, 0, sp.oo))
    return product(sp.expand_power_exp(factor), j, ZERO, part.length - 1)


def _idle(
    part: Segment,
    counts: list[sp.Symbol],
    terms: list[Monomial],
    u: sp.Expr,
    ledger: Ledger,
    space: Space,
) -> idle.Summands | None:
    if part.length is sp.oo and idle.needs_orbit(part.operator, ONE, ledger):
        return [(terms[0].coefficient * idle.product_along_orbit(part.operator, u, ledger), ())]
    inside = [count for count in counts if part.length.has(count)]
    if len(inside) != 1 or all(rate != 1 for _, rate in part.operator.rows):
        return None
    terms = monomials.after_trials(part.operator, part.length - inside[0], terms, ledger, space)
    return idle.summed(part.operator, inside[0], terms, u, ledger)


def _before(
    part: Segment, counts: list[sp.Symbol], terms: list[Monomial], ledger: Ledger, space: Space
) -> list[Monomial]:
    """What the terms are worth one segment earlier."""
    if part.length is sp.oo:
        return monomials.for_ever(part.operator, terms[0], ledger, space)
    if part.length == 1:
        powers, rest = monomials.split_powers(part.weight, ledger, space)
        terms = monomials.after_trial(ledger.operator(rest, space), terms, space)
        return [term.times(powers.coefficient, powers.exponent, *powers.limits) for term in terms]
    inside = [count for count in counts if part.length.has(count)]
    terms = monomials.after_trials(part.operator, part.length - sum(inside), terms, ledger, space)
    for count in inside:
        terms = monomials.after_all_trials(part.operator, count, terms, ledger, space)
    return terms


def _weights_lie_in(part: Segment, known: Range, ledger: Ledger, space: Space) -> list[sp.Basic]:
    """Conditions for the weight of every outcome to lie in the range, wherever u can be."""
    chain, share = ledger.chain, sp.Dummy("s")
    tests = []
    for (row, _), weight in zip(chain.moves, chain.weights(part.weight, space)):
        ranges = {symbol: law.range for symbol, law in row.unlisted.items()}
        inner = space.including({share: Range(ZERO, ONE), **ranges})
        for u in chain.extremes if weight.has(U) else [ZERO]:
            bounds = known.bounds(substitute(weight, {U: share * u}))
            tests += [test for test in bounds if not holds(test, inner)]
    return tests


def _lasts(part: Segment, ledger: Ledger, space: Space) -> bool:
    """Whether an endless product can be other than 0."""
    bounded = _weights_lie_in(part, Range(-ONE, ONE), ledger, space)
    ledger.require("the factors of an endless product are at most one in size", *bounded)
    if ledger.chain.vanishes(1 - part.weight, space):
        return True
    ledger.settles()
    ledger.positive("an endless product tends to 0", 1 - part.operator.mass(ZERO))
    return False


def _diverges(word: Word, segments: list[Segment], ledger: Ledger, space: Space) -> bool:
    """Whether the word is infinite, because an endless sum's terms stay away from 0."""
    chain, recurrent = ledger.chain, []
    for part in reversed(segments):
        counts = [count for count in word.endless if part.length.has(count)]
        undamped = any(word.coefficient.is_polynomial(count) for count in counts)
        if undamped and chain.vanishes(1 - part.weight, space):
            recurrent.append(part)
        if chain.vanishes(part.weight, space) and holds(part.length > 0, space):
            break
    if not recurrent:
        return False
    claim = "a sum whose terms do not tend to 0 is infinite"
    plain = chain.operator(ONE, space)
    ledger.require(
        "every rate lies between zero and one", *(sp.Ge(a, 0) & sp.Le(a, 1) for _, a in plain.rows)
    )
    if word.limits or sign(word.coefficient, space) not in (Sign.POSITIVE, Sign.NEGATIVE):
        raise NotApplicable(f"it could not be shown that {claim}")
    ends = [ZERO, *chain.extremes]
    unsure = any(not holds(part.operator.mass(u) > 0, space) for part in segments for u in ends)
    if unsure and segments[0] in recurrent and segments[0].operator == plain:
        ledger.settles()  # so the later segments begin ever nearer to the fixed point
        ends = [ZERO]
    for part in segments:
        ledger.require(claim, *_weights_lie_in(part, Range(ZERO), ledger, space))
        part.operator.diagonals(ONE, space)
        for u in ends:
            ledger.positive(claim, part.operator.mass(u))
            if part.operator != plain and (part in recurrent or part.length is sp.oo):
                ledger.positive(claim, part.operator.drift(u))
    return True
