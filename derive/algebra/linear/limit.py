"""Where a sequence or a flow ends up, from the poles of its generating function."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.cases import positive
from derive.algebra.field import Fraction
from derive.algebra.graphs import blocks
from derive.algebra.linear.chain import Chain
from derive.algebra.linear.poles import Pole, poles, principal_part
from derive.algebra.nodes import Undefined
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Space
from derive.algebra.tidy import factored
from derive.algebra.tree import conjuncts
from derive.errors import NotApplicable


@dataclass
class Ending:
    """The limit is `value`, unless a case applies first. None of it holds where an edge is 0."""

    value: Fraction
    cases: list[tuple[sp.Expr, sp.Basic]] = field(default_factory=list)
    edges: list[Fraction] = field(default_factory=list)
    conditions: list[sp.Basic] = field(default_factory=list)


def ending(function: Fraction, position: int, continuous: bool, space: Space) -> Ending:
    steady = function.field.constant(0 if continuous else 1)
    found = Ending(function.field.zero)
    growth: Fraction | None = None  # the weight of the highest power of the time
    doubtful: list[tuple[Pole, list[sp.Basic]]] = []

    def weights(pole: Pole) -> list[Fraction]:
        return principal_part(function, position, pole)

    def infinite(weight: Fraction, where: sp.Basic) -> None:
        if any(symbol.is_Dummy for symbol in weight.to_sympy().free_symbols):
            raise NotApplicable("it grows without bound")
        found.edges.append(weight)
        shown = factored(weight, space)
        known = sign(shown, space.assuming(where))
        if Sign.NONZERO in known:
            found.cases.append((sp.oo, sp.And(where, positive(shown, space))))
        found.cases.append((-sp.oo if Sign.NEGATIVE in known else sp.oo, where))

    for pole in poles(function, position):
        if pole.degree == 1 and not pole.root - steady:
            found.value, *higher = weights(pole)
            growth = higher[-1] if higher else None
            continue
        needed = []
        margins = list(_margins(pole.monic, continuous))
        for margin in margins[:1] if _rises(pole, space) else margins:
            shown = factored(margin, space)
            known = sign(shown, space)
            if known in Sign.NONNEGATIVE and margin:
                found.edges.append(margin)
            else:
                needed.append(positive(shown, space))
        if needed:
            doubtful.append((pole, needed))
    stable = sp.And(*(test for _, needed in doubtful for test in needed))
    leader = _leader([pole for pole, _ in doubtful], continuous)
    if leader is not None:
        weight = weights(leader)[-1]
        excess = factored(leader.root - steady, space)
        if Sign.POSITIVE in sign(excess, space):
            infinite(weight, positive(excess, space))
            found.edges.append(leader.root - steady)
        swing = factored(leader.root + steady, space)
        if not (continuous or _rises(leader, space) or sign(swing, space) is Sign.POSITIVE):
            if growth is not None:
                raise NotApplicable("it both grows and oscillates")
            found.cases.append((Undefined(), sp.Not(positive(swing, space))))
            found.edges.append(weight)
    elif stable is sp.false:
        if growth is not None or not all(_oscillates(pole) for pole, _ in doubtful):
            raise NotApplicable("it has no finite limit, and how it grows was not found")
        found.cases.append((Undefined(), sp.true))
        found.edges.append(function)
    else:
        found.conditions += conjuncts(stable)
    if growth is not None:
        infinite(growth, sp.true)
    return found


def dies_out(chain: Chain, kept: list[int], space: Space) -> list[sp.Basic]:
    """The conditions under which the last stage, on these entries alone, tends to 0."""
    stage, field, found = chain.stages[-1], chain.field, []
    rows = [{kept.index(j): a for j, a in stage.rows[i].items() if j in kept} for i in kept]
    for block in blocks(rows):
        entries = [[rows[i].get(j, field.zero).to_sympy() for j in block] for i in block]
        polynomial = field(sp.Matrix(entries).charpoly().as_expr(stage.variable))
        for pole in poles(polynomial.inverse(), field.position[stage.variable]):
            margins = _margins(pole.monic, chain.continuous)
            found += [positive(factored(margin, space), space) for margin in margins]
    return found


def _rises(pole: Pole, space: Space) -> bool:
    """Whether the pole is a single root that is never negative, so that it cannot oscillate."""
    return pole.degree == 1 and sign(factored(pole.root, space), space) in Sign.NONNEGATIVE


def _margins(monic: list[Fraction], continuous: bool) -> Iterator[Fraction]:
    """Quantities that are all positive exactly when every root's term dies out.

    Routh's scheme tests for the left half-plane, and Schur and Cohn's for the unit disc.
    """
    zero, one = monic[0].field.zero, monic[0].field.one
    if continuous:
        upper, lower = monic[::-2], monic[-2::-2]
        while lower:
            yield lower[0]
            if not lower[0]:
                return
            ratio = upper[0] / lower[0]
            rest = [(a - ratio * b).reduced() for a, b in zip(upper[1:], [*lower[1:], zero])]
            upper, lower = lower, rest
        return
    while len(monic) > 1:
        k = monic[0]
        yield from (one + k, one - k)
        if not one - k * k:
            return
        scale = (one - k * k).inverse() if len(monic) > 2 else one
        monic = [((a - k * b) * scale).reduced() for a, b in zip(monic[1:], monic[-2::-1])]


def _leader(doubtful: list[Pole], continuous: bool) -> Pole | None:
    """The pole that outgrows the others whenever any of them fails to die out."""
    if any(pole.degree > 1 for pole in doubtful):
        return None

    def outgrows(a: Fraction, b: Fraction) -> bool:
        times = [(j, k) for k in range(2, 9) for j in range(1, k)]
        if continuous:
            return any(not a * a.field.constant(j) - b * a.field.constant(k) for j, k in times)
        return any(not a**j - b**k for j, k in times)

    for pole in doubtful:
        if all(other is pole or outgrows(pole.root, other.root) for other in doubtful):
            return pole
    return None


def _oscillates(pole: Pole) -> bool:
    """Whether no root is a positive real, so that its terms neither settle nor run one way."""
    coefficients = [part.to_sympy() for part in reversed(pole.monic)]
    numbers = all(part.is_Rational for part in coefficients)
    return numbers and sp.Poly(coefficients, sp.Dummy()).count_roots(0) == 0
