"""Means for a distance z that each trial multiplies by a rate in [0, 1], as piecewise polynomials.

A total solves u(z) = reward(z) + sum of weight(z) u_j(rate z). Each value depends only on those
nearer to 0, so the solution is marched outwards from there, a panel at a time. For a later trial,
the matrix of one step is squared. The work grows with the logarithms of 1/(1 - rate) and the trial.
"""

import decimal
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _by_parameters


def _marched(system: Callable[..., Any], unit: Any, when: Any, *parameters: Any) -> Any:
    """Totals over all trials, in extended floats or else in decimals; NaN if neither will do."""
    return _by_parameters(
        lambda _, rows: (_marched_at(system, *rows[0]), 0), 1, unit, when, *parameters
    )


@lru_cache(maxsize=256)
def _marched_at(system: Callable[..., Any], *point: float) -> float:
    for number, unit, sizes in _kinds((22, 25), 1e-37, (27, 30)):
        with suppress(np.linalg.LinAlgError, ArithmeticError, TypeError), _decimals():
            rates, equations, readings, answer = system(number(1.0), *number(np.array(point)))
            rough, fine = (_march(rates, equations, readings, number, unit, n) for n in sizes)
            noise = unit * (10 + 0.2 / _slowest(rates))
            if not np.isnan(value := _agreed(answer, rough, fine, number, noise)):
                return value
    return np.nan


def _kinds(sizes: Any, fine_unit: float, fine_sizes: Any) -> list[Any]:
    """Extended floats and then decimals, each with its rounding error and two degrees."""
    return [
        (np.longdouble, float(np.finfo(np.longdouble).eps), sizes),
        (np.frompyfunc(decimal.Decimal, 1, 1), fine_unit, fine_sizes),
    ]


def _decimals() -> Any:
    return decimal.localcontext(decimal.Context(prec=38, traps=[]))


def _span(one: Any, low: Any, high: Any) -> list[Any]:
    """The indices of a sum or a product in a reward. A long one is left to another route."""
    if high - low > 30:
        raise ArithmeticError("the reward has too many terms")
    return [one * k for k in range(int(low), int(high) + 1)]


def _slowest(rates: Any) -> float:
    return min(float(1 - rate) or 1.0 for rate in rates)


def _agreed(answer: Callable[..., Any], rough: Any, fine: Any, number: Any, noise: float) -> float:
    """The answer, if two degrees agree and it does not amplify the relative `noise` too much."""
    value, nudged = answer(*fine), fine * number(1 + 1e-6 * np.eye(len(fine)))
    error = 1e6 * noise * float(sum(abs(answer(*row) - value) for row in nudged))
    error += float(abs(answer(*rough) - value))
    return float(value) if error <= 4e-13 * abs(float(value)) else np.nan


def _nodes(number: Any, size: int) -> tuple[Any, Any]:
    """Chebyshev's points of [0, 1], but for 0 itself, and their barycentric weights."""
    nodes = number(np.sin(np.linspace(1e-30, np.pi / 2, size)) ** 2)
    weights = 1 / (nodes[:, None] - nodes + number(np.eye(size))).prod(axis=1)
    return nodes, weights / abs(weights).sum()


def _interpolation(places: Any, edges: Any, nodes: Any, weights: Any) -> tuple[Any, Any]:
    """Each place's panel, and the share of each of that panel's nodes."""
    panel = np.searchsorted(edges[1:-1], places)
    gaps = ((places - edges[panel]) / (edges[panel + 1] - edges[panel]))[:, None] - nodes
    shares = weights / np.where(gaps == 0, nodes[0] ** 3, gaps)
    return panel, shares / shares.sum(axis=1, keepdims=True)


def _march(
    rates: Any, equations: Callable[..., Any], readings: Any, number: Any, unit: float, size: int
) -> Any:
    """The unknowns at the places that are read. Neighbouring panels share a node."""
    nodes, weights = _nodes(number, size)
    top, slowest = max(z for _, z in readings), _slowest(rates)
    tolerance = max(unit / slowest, 100 * unit, 1e-20)
    count = len(equations(top))
    edges, width = number(np.zeros(1)), top * number(min(4 * slowest, 1.0))
    panels = number(np.zeros((0, count, size)))
    for _ in range(200):
        ends = np.append(edges, min(edges[-1] + width, top))
        z = edges[-1] + (ends[-1] - edges[-1]) * nodes
        images = [_interpolation(rate * z, ends, nodes, weights) for rate in rates]
        system = number(np.eye(count * size)).reshape(count, size, count, size)
        sides = number(np.zeros((count, size)))
        for i, (reward, terms) in enumerate(equations(z)):
            sides[i] += reward
            for j, kind, weight in terms:
                (panel, shares), factor = images[kind], weight + 0 * z
                own = panel == len(panels)
                system[i, own, j] -= factor[own, None] * shares[own]
                sides[i, ~own] += factor[~own] * (shares[~own] * panels[panel[~own], j]).sum(axis=1)
        if len(panels):
            system[:, 0], sides[:, 0] = 0, panels[-1, :, -1]
            system[:, 0, :, 0] = number(np.eye(count))
        values = _corrected(system.reshape(count * size, -1), sides.ravel(), number)
        values = values.reshape(count, size)
        # The highest coefficient of each polynomial, against its largest value.
        tail = (values @ weights).astype(float) / (abs(values).max(axis=1).astype(float) + 1e-300)
        excess = abs(tail).max() / tolerance
        if not excess < np.inf:
            break
        if excess <= 1 or (not len(panels) and float(width / top) < 1e-4 * slowest):
            edges, panels = ends, np.concatenate([panels, values[None]])
            if edges[-1] == top:
                places = np.array([place for _, place in readings])
                panel, shares = _interpolation(places, edges, nodes, weights)
                return (shares * panels[panel, [j for j, _ in readings]]).sum(axis=1)
        width = (ends[-1] - z[0]) * number(2.0 if excess < 0.3 else 1.2 if excess <= 1 else 0.6)
    raise ArithmeticError("the solution is not smooth enough")


def _corrected(matrix: Any, side: Any, number: Any) -> Any:
    """Solve in floats, and correct by the residual in the finer kind of number."""
    inverse = np.linalg.inv(matrix.astype(float))
    solution = number(inverse @ side.astype(float))
    for _ in range(2):
        solution = solution + number(inverse @ (side - matrix @ solution).astype(float))
    return solution


def _stepped(system: Callable[..., Any], unit: Any, when: Any, *parameters: Any) -> Any:
    """A function of moments of z, each after some number of trials; NaN if it is in doubt."""
    return _by_parameters(
        lambda _, rows: (_stepped_at(system, *rows[0]), 0), 1, unit, when, *parameters
    )


@lru_cache(maxsize=256)
def _stepped_at(system: Callable[..., Any], *point: float) -> float:
    for number, unit, sizes in _kinds((22, 26), 1e-28, (31, 35)):
        with suppress(ArithmeticError, TypeError), _decimals():
            rates, chances, start, moments, answer = system(number(1.0), *number(np.array(point)))
            rough, fine = (
                np.array([_moment(rates, chances, start, m, n, number, size) for m, n in moments])
                for size in sizes
            )
            noise = unit * (10 + 0.2 * float(max(trials for _, trials in moments)))
            if not np.isnan(value := _agreed(answer, rough, fine, number, noise)):
                return value
    return np.nan


def _moment(
    rates: Any,
    chances: Callable[..., Any],
    start: Any,
    order: Any,
    trials: Any,
    number: Any,
    size: int,
) -> Any:
    """The mean of (z/start)^order is smooth on panels that halve towards 0."""
    nodes, weights = _nodes(number, size)
    depth = int(np.log2(max(abs(float(start)) * min(1 / _slowest(rates), float(trials)), 1)))
    edges = number(np.append(0, 0.5 ** np.arange(min(depth, 30), -1, -1)))
    z = np.append(nodes[0], edges[:-1, None] + np.diff(edges)[:, None] * nodes[1:])
    z[0] *= edges[1]
    step, values = np.zeros((len(z), len(z)), z.dtype), np.ones_like(z)
    for rate, chance in zip(rates, chances(start * z)):
        panel, shares = _interpolation(rate * z, edges, nodes, weights)
        columns = panel[:, None] * (size - 1) + np.arange(size)
        step[np.arange(len(z))[:, None], columns] += (chance * rate**order + 0 * z)[
            :, None
        ] * shares
    left = int(trials)
    if step.dtype == object:
        return _power_in_limbs(step, left) * start**order
    while left > 16:
        values = step @ values if left % 2 else values
        step, left = _squared(step), left // 2
    for _ in range(left):
        values = step @ values
    return values[-1] * start**order


def _squared(matrix: Any) -> Any:
    """To the digits of extended floats, by products of floats of which the largest is exact."""
    scale = np.ldexp(np.longdouble(1), np.frexp(abs(matrix).max())[1])
    scaled = matrix / scale
    high = np.round(scaled.astype(float) * 2.0**21) / 2.0**21
    low = (scaled - high).astype(float)
    return ((high @ high).astype(matrix.dtype) + (high @ low + low @ (high + low))) * scale**2


def _power_in_limbs(matrix: Any, power: int) -> Any:
    """The sum of the last row of a power of decimals, to 100 bits, by exact products of floats.

    A matrix is an exponent e and five limbs of 20 bits: 2^e (limb_0 + limb_1 / 2^20 + ...).
    """
    base, two = 2.0**20, decimal.Decimal(2)

    def product(a: Any, b: Any) -> Any:
        sums: Any = [
            sum(a[1][i] @ b[1][k - i] for i in range(5) if 0 <= k - i < 5) for k in range(6)
        ]
        for k in range(5, 0, -1):
            carry = np.round(sums[k] / base)
            sums[k], sums[k - 1] = sums[k] - carry * base, sums[k - 1] + carry
        if (shift := int(np.frexp(abs(sums[0]).max())[1]) - 19) < 0:
            raise ArithmeticError("the product has cancelled")
        limbs, rest = [], 0.0
        for part in sums[:5]:
            rest = rest * base + part * 2.0**-shift
            limbs.append(np.round(rest))
            rest = rest - limbs[-1]
        return a[0] + b[0] + shift, limbs

    def split(entries: Any) -> Any:
        exponent, filled = int(np.frexp(float(abs(entries).max()))[1]) - 19, entries != 0
        limbs, rest = np.zeros((5, *entries.shape)), entries[filled] / two**exponent
        for limb in limbs:
            limb[filled] = whole = np.frompyfunc(round, 1, 1)(rest)
            rest = (rest - whole) * int(base)
        return exponent, limbs

    step, values = split(matrix), split(np.full(len(matrix), two / 2))
    while power > 16:
        values = product(step, values) if power % 2 else values
        step, power = product(step, step), power // 2
    for _ in range(power):
        values = product(step, values)
    exponent, limbs = values
    found = sum(int(limb[-1]) * two ** (exponent - 20 * k) for k, limb in enumerate(limbs))
    # What is lost beside the other rows must not pass for a 0 that both degrees agree on.
    return found or decimal.Decimal("nan")
