"""Linear equations for smooth functions of one variable, by Chebyshev collocation."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from derive.emit.python.procedures.kernels.shared import _by_parameters


def _collocated(plan: Callable[..., Any], kind: str, when: Any, *parameters: Any) -> Any:
    """A "total", a "stationary" mean, or a mean on a "trial"; NaN where it does not converge.

    The degree grows until two degrees agree. Where floats cannot make them, whole numbers do.
    """

    def run(trials: Any, rows: Any) -> Any:
        def attempt(size: int, bits: int) -> Any:
            try:
                with mpmath.workprec(bits + 20):
                    return _collocate(plan, kind, trials, rows[0], size, bits)
            except (np.linalg.LinAlgError, ArithmeticError, ValueError):
                return np.full(len(trials), np.nan), 0.0

        before, bits, sizes = np.nan, 0, [18, 24, 36, 54, 80, 120, 180, 270, 400, 600]
        while sizes:
            found, noise = attempt(sizes[0], bits)
            change, wanted = abs(found - before), 2e-13 * abs(found) + 1e-305
            if np.all(np.maximum(change, noise) <= wanted):
                return found
            if bits:
                bits = 120 - int(np.log2(np.clip(np.nan_to_num(abs(found).min()), 1e-300, 1)))
            elif np.all(change <= np.maximum(100 * noise, wanted)) or sizes[0] > 100:
                bits = 120
                continue
            before = found
            del sizes[0]
        return np.where(change <= wanted, found, np.where(abs(found) + change < 1e-100, 0, np.nan))

    return _by_parameters(run, 1, when, *parameters)


def _collocate(
    plan: Callable[..., Any], kind: str, trials: Any, row: Any, size: int, bits: int
) -> tuple[Any, float]:
    """The values and their rounding error. With `bits`, numbers are whole multiples of 2^-bits."""
    number = mpmath.mpf if bits else np.longdouble
    low, high, equations, constant, readings = plan(number(1), *map(number, row))
    if kind == "total" and not any(weight for weight, _, _ in readings):
        return np.full(len(trials), float(constant)), 0.0
    unit, half, rounding = 1 << bits, (high - low) / 2, 2 * np.finfo(np.longdouble).eps
    angles = (np.arange(size) + number(0.5)) / size
    nodes = (
        np.array(list(map(mpmath.cospi, angles)))
        if bits
        else np.cos(np.arccos(-number(1)) * angles)
    )

    def fixed(values: Any) -> Any:
        return np.frompyfunc(int, 1, 1)(values * unit) if bits else values

    def reduced(products: Any) -> Any:
        return products >> bits if bits else products

    def basis(weight: Any, places: Any) -> Any:
        """Column j is weight * T_j(places)."""
        if not bits:
            return (weight + 0 * places)[:, None] * np.polynomial.chebyshev.chebvander(
                places, size - 1
            )
        columns, places = [fixed(weight + 0 * places)], fixed(places)
        columns.append(reduced(columns[0] * places))
        while len(columns) < size:
            columns.append(reduced(2 * places * columns[-1]) - columns[-2])
        return np.array(columns).T

    table = equations(low + half * (1 + nodes))
    plain, count = basis(number(1), nodes), len(table)
    spans = [slice(i * size, (i + 1) * size) for i in range(count)]
    operator = np.zeros((count * size, count * size), plain.dtype)
    for span, (_, terms) in zip(spans, table):
        for j, weight, image in terms:
            operator[span, spans[j]] += basis(weight, (image + 0 * nodes - low) / half - 1)
    rewards = np.concatenate([fixed(reward + 0 * nodes) for reward, _ in table])
    reading = np.zeros(count * size, plain.dtype)
    for weight, j, place in readings:
        reading[spans[j]] += basis(weight, np.array([(place - low) / half - 1]))[0]
    if kind == "trial":
        fitting, values, series = plain.T * 2, [], rewards
        fitting[0] = plain.T[0]
        for trial in range(1, int(trials[-1]) + 1):
            sums = np.concatenate([reduced(fitting @ series[span]) for span in spans])
            series = sums // size if bits else sums / size
            if trial == trials[len(values)]:
                values.append((reading @ series, abs(reading) @ abs(series) * trial**0.5))
            series = reduced(operator @ series)
        found, scale = (np.array([v / unit**2 for v in column]) for column in zip(*values))
        return found.astype(float), scale * rounding / unit
    system = np.kron(np.eye(count, dtype=plain.dtype), plain) - operator
    if kind == "stationary":  # one constant term is free, so the mean takes its place
        system[:, 0], reading[0] = plain[0, 0], plain[0, 0]
    rounded = (system / unit).astype(float)
    inverse = np.linalg.inv(rounded)
    if bits:
        series = _solved_finely(system, rewards, inverse, bits)
        return np.full(len(trials), float(constant + number(reading @ series) / unit**2)), 0.0
    series = inverse @ rewards
    for _ in range(2):
        series += inverse @ (rewards - system @ series)
    sizes = abs(reading @ inverse) @ (abs(rewards) + abs(series).sum()) + abs(constant)
    return np.full(len(trials), float(constant + reading @ series)), rounding * sizes


def _solved_finely(system: Any, side: Any, inverse: Any, bits: int) -> Any:
    """Solve in whole numbers, correcting again and again by an inverse in floats."""
    solution, last = 0 * side, np.inf
    while True:
        residual = side - ((system @ solution) >> bits)
        length = max(abs(residual)).bit_length()
        if length < 24:
            return solution
        if length >= last:
            raise ArithmeticError("the equations are too nearly singular")
        shift, last = max(length - 60, 0), length
        correction = inverse @ (residual >> shift).astype(float)
        solution = solution + (np.frompyfunc(int, 1, 1)(correction) << shift)
