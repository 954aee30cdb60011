"""Bounds from a near-solution. The linear solve needs no rigour; only its residual does."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import add

from flint import arb, arb_mat

from derive.algebra.evaluate import evaluate
from derive.solve.numeric.chebyshev import Basis, Image, norm
from derive.solve.numeric.plan import Plan

Bounded = tuple[arb_mat, arb]  # a series, and how far the true function may be from it


def bound(plan: Plan, size: int) -> arb | None:
    """A ball around the plan's answer, or None if polynomials of this size prove nothing."""
    basis = Basis(plan.x, plan.low, plan.high, size)
    return _long_run_mean(plan, basis) if plan.stationary else _total(plan, basis)


def largest_unknown(plan: Plan, size: int) -> arb | None:
    """A bound on the solution of a plan that has one equation."""
    found = _solve_block(plan, Basis(plan.x, plan.low, plan.high, size), (0,), {})
    return None if found is None else norm(found[0][0]) + found[0][1]


def _long_run_mean(plan: Plan, basis: Basis) -> arb:
    """T h - h has mean 0 under any stationary law, so |mean - mu| <= sup |f + T h - h - mu|."""
    images = [{j: basis.image(terms) for j, terms in e.terms} for e in plan.equations]
    rewards, errors = zip(*(basis.series(equation.reward) for equation in plan.equations))
    system = _system(images, basis.size)
    for i in range(system.nrows()):  # h is free up to a constant, so mu takes the place of one
        system[i, 0] = int(i % basis.size == 0)
    (h,) = _near_solutions(system, [rewards])
    mean, h[0][0, 0] = h[0][0, 0], 0
    centred = [reward - _constant(mean, basis.size) for reward in rewards]
    bounds = map(add, _residuals(images, centred, h), errors)
    return mean + arb(0, max(bound.upper() for bound in bounds))


def _total(plan: Plan, basis: Basis) -> arb | None:
    solved: dict[int, Bounded] = {}
    for block in plan.blocks:
        found = _solve_block(plan, basis, block, solved)
        if found is None:
            return None
        solved |= zip(block, found)
    total = arb(evaluate(plan.constant, {}))
    for weight, j, place in plan.readings:
        series, error = solved[j]
        total += evaluate(weight, {}) * (basis.at(series, place) + arb(0, error))
    return total


def _solve_block(
    plan: Plan, basis: Basis, block: tuple[int, ...], solved: dict[int, Bounded]
) -> list[Bounded] | None:
    """Solve u = r + A u for a positive operator A.

    If H > 0 and H - A H >= c > 0, the sum of A^k converges and takes 1 to at most H/c.
    A near-solution with residual e is then within e H/c of u.
    """
    size, rewards, errors = basis.size, [], []
    images: list[dict[int, Image]] = []
    for i in block:
        reward, error = basis.series(plan.equations[i].reward)
        images.append({})
        for j, terms in plan.equations[i].terms:
            image = basis.image(terms)
            if j in block:
                images[-1][block.index(j)] = image
            else:
                series, known = solved[j]
                reward += image.matrix * series
                error += image.error(series) + known * sum(basis.largest(w) for w, _ in terms)
        rewards.append(reward)
        errors.append(error)
    if not any(images):
        return [(rewards[0], errors[0].upper())]
    ones = [_constant(1, size)] * len(block)
    u, heights = _near_solutions(_system(images, size), [rewards, ones])
    least = 1 - max(bound.upper() for bound in _residuals(images, ones, heights))
    if not least > 0 or not all(map(basis.is_positive, heights)):
        return None
    worst = max(bound.upper() for bound in map(add, _residuals(images, rewards, u), errors))
    return [(series, (worst * norm(h) / least).upper()) for series, h in zip(u, heights)]


def _constant(value: arb | int, size: int) -> arb_mat:
    return arb_mat(size, 1, [value] + [0] * (size - 1))


def _system(images: list[dict[int, Image]], size: int) -> arb_mat:
    """The matrix of 1 - A."""
    blank = [[0] * size] * size
    blocks = (
        [row[j].matrix.tolist() if j in row else blank for j in range(len(images))]
        for row in images
    )
    system = -arb_mat([list(chain(*parts)) for row in blocks for parts in zip(*row)])
    for i in range(system.nrows()):
        system[i, i] += 1
    return system


def _near_solutions(system: arb_mat, sides: list[Sequence[arb_mat]]) -> list[list[arb_mat]]:
    size = sides[0][0].nrows()
    columns = arb_mat([[c for part in side for c in part.entries()] for side in sides]).transpose()
    # Any guess is sound, since its residual will tell.
    with suppress(ZeroDivisionError):
        columns = system.mid().solve(columns.mid(), algorithm="approx")
    return [
        [arb_mat(size, 1, flat[k : k + size]) for k in range(0, len(flat), size)]
        for flat in columns.mid().transpose().tolist()
    ]


def _residuals(
    images: list[dict[int, Image]], rewards: Sequence[arb_mat], guess: list[arb_mat]
) -> Iterator[arb]:
    """A bound on each row of r + A u - u."""
    for row, reward, own in zip(images, rewards, guess):
        left = sum((image.matrix * guess[j] for j, image in row.items()), reward - own)
        yield norm(left) + sum(image.error(guess[j]) for j, image in row.items())
