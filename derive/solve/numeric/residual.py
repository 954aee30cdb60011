"""Bounds from a near-solution. The linear solve needs no rigour; only its residual does."""

from flint import arb, arb_mat

from derive.algebra.evaluate import evaluate
from derive.solve.numeric.chebyshev import Basis, Image, norm
from derive.solve.numeric.plan import Plan

Bounded = tuple[arb_mat, arb]  # a series, and how far the true function may be from it


def bound(plan: Plan, size: int) -> arb | None:
    """A ball around the plan's answer, or None if polynomials of this size prove nothing."""
    basis = Basis(plan.x, plan.low, plan.high, size)
    try:
        return _long_run_mean(plan, basis) if plan.stationary else _total(plan, basis)
    except ZeroDivisionError:
        return None


def _long_run_mean(plan: Plan, basis: Basis) -> arb:
    """T h - h has mean 0 under any stationary law, so |mean - mu| <= sup |f + T h - h - mu|."""
    (equation,) = plan.equations
    ((_, terms),) = equation.terms
    image, (reward, error) = basis.image(terms), basis.series(equation.reward)
    system = _identity(basis.size) - image.matrix
    system[0, 0] = 1  # the constant term of h is free, so mu takes its place
    solution = _near_solution(system, reward)
    mean, solution[0, 0] = solution[0, 0], 0
    residual = reward + image.matrix * solution - solution
    residual[0, 0] -= mean
    return mean + arb(0, (norm(residual) + error + image.error(solution)).upper())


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
    one = arb_mat(size, 1, [1] + [0] * (size - 1))
    blank = [[0] * size] * size
    rows = [
        [entry for part in parts for entry in part]
        for row in images
        for parts in zip(
            *(row[j].matrix.tolist() if j in row else blank for j in range(len(block)))
        )
    ]
    sides = [pair for reward in rewards for pair in zip(reward.entries(), one.entries())]
    both = _near_solution(_identity(len(rows)) - arb_mat(rows), arb_mat(sides)).transpose()
    u, heights = (
        [arb_mat(size, 1, flat[k : k + size]) for k in range(0, len(flat), size)]
        for flat in both.tolist()
    )

    def residual(i: int, reward: arb_mat, guess: list[arb_mat]) -> arb:
        left = sum((image.matrix * guess[j] for j, image in images[i].items()), reward - guess[i])
        return norm(left) + sum(image.error(guess[j]) for j, image in images[i].items())

    least = 1 - max(residual(i, one, heights).upper() for i in range(len(block)))
    if not least > 0 or not all(map(basis.is_positive, heights)):
        return None
    worst = max((residual(i, rewards[i], u) + errors[i]).upper() for i in range(len(block)))
    return [(series, (worst * norm(h) / least).upper()) for series, h in zip(u, heights)]


def _identity(size: int) -> arb_mat:
    matrix = arb_mat(size, size)
    for i in range(size):
        matrix[i, i] = 1
    return matrix


def _near_solution(system: arb_mat, sides: arb_mat) -> arb_mat:
    return system.mid().solve(sides.mid(), algorithm="approx").mid()
