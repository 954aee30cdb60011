"""Linear equations for smooth functions of one variable, by Chebyshev collocation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _bits, _by_parameters, _long
from derive.emit.python.runtime.precise import _context


def _collocated(plan: Callable[..., Any], kind: str, unit: Any, when: Any, *parameters: Any) -> Any:
    """A "total", a "stationary" mean, or a mean on a "trial", and its error.

    The degree grows until two degrees agree. Where floats cannot make them, whole numbers do.
    """
    sizes = [12, 18, 26, 38, 56, 84, 126, 190, 280, 420, 630]

    def attempt(trials: Any, rows: Any, size: int, bits: int) -> Any:
        try:
            with _context().workprec(bits + 20):
                return _collocate(plan, kind, trials, rows, size, bits)
        except (np.linalg.LinAlgError, ArithmeticError, ValueError):
            return np.full((2, len(trials), len(rows)), np.nan)

    def finely(trials: Any, row: Any, first: int, wanted: Any, least_bits: int = 0) -> Any:
        found = np.full(len(trials), np.nan)
        for size in sizes[first:]:
            smallest = np.clip(np.nan_to_num(abs(found).astype(float).min(), nan=1), 1e-300, 1)
            # What may be an exact 0 gets enough bits at once to fall below every float.
            bits = max(1120 if smallest < 1e-30 else 120 - int(np.log2(smallest)), least_bits + 64)
            before, found = found, attempt(trials, row[None], size, bits)[0][:, 0]
            change, noise = abs(found - before), _context().ldexp(1, 64 - bits)
            if np.all(change <= abs(found) * wanted + (noise if least_bits else 1e-305)):
                break
        return found, change + (noise if least_bits else 0)

    def run(trials: Any, rows: Any) -> Any:
        if _bits(unit):  # degrees cost more than bits, so it aims for only some of the bits
            return finely(trials, rows[0], 0, unit**0.6, _bits(unit))
        plain = unit > 1e-17  # otherwise floats were not enough, and mpmath is still to come
        best, errors = np.full((2, len(trials), len(rows)), np.nan, np.longdouble)
        open_rows = np.arange(len(rows))
        for level, size in enumerate(sizes[:6]):
            found, noise = attempt(trials, rows[open_rows], size, 0)
            error = np.maximum(abs(found - best[:, open_rows]), noise)
            best[:, open_rows], errors[:, open_rows] = found, error
            done = (error <= (2e-13 * abs(found) + 1e-305 if plain else 2 * noise)).all(axis=0)
            stuck = ~done & plain & ((error <= 100 * noise).all(axis=0) | (level == 5))
            for i in open_rows[stuck]:
                value, change = map(_long, finely(trials, rows[i], level, 2e-13))
                kept = (change <= 2e-13 * abs(value)) | ~(abs(value) + change < 1e-100)
                best[:, i], errors[:, i] = value * kept, change * kept
            if not len(open_rows := open_rows[~done & ~stuck]):
                break
        return best, errors

    return _by_parameters(run, 64, unit, when, *parameters)


def _collocate(
    plan: Callable[..., Any], kind: str, trials: Any, rows: Any, size: int, bits: int
) -> Any:
    """The values and their rounding errors, by trial and by row of parameters.

    With `bits`, numbers are whole multiples of 2^-bits.
    """
    number: Any = np.frompyfunc(_context().mpf, 1, 1) if bits else np.longdouble
    ones, unit = number(np.ones((len(rows), 1))), 1 << bits
    low, high, equations, constant, readings = plan(ones, *number(rows.T[:, :, None]))
    angles = number(np.arange(size) + 0.5) / size
    nodes = (
        np.array([*map(_context().cospi, angles)]) if bits else np.cos(np.arccos(-ones[0]) * angles)
    )
    zeros, half = 0 * ones * nodes, (high - low) / 2
    scale = np.where(half == 0, ones, half)  # on a single point, every function is a constant

    def fixed(values: Any) -> Any:
        return np.frompyfunc(int, 1, 1)(values * unit) if bits else values

    def reduced(products: Any) -> Any:
        return products >> bits if bits else products

    def basis(weight: Any, places: Any) -> Any:
        """The last axis runs over weight * T_j(places)."""
        columns, twice = [fixed(weight + 0 * places), fixed(weight * places)], fixed(2 * places)
        while len(columns) < size:
            columns.append(reduced(twice * columns[-1]) - columns[-2])
        return np.stack(columns, axis=-1)

    table, plain = equations(low + half * (1 + nodes)), basis(1, nodes)
    spans = [slice(i * size, (i + 1) * size) for i in range(len(table))]
    operator = np.zeros((len(rows), spans[-1].stop, spans[-1].stop), plain.dtype)
    for span, (_, terms) in zip(spans, table):
        for j, weight, image in terms:
            operator[:, span, spans[j]] += basis(weight, (image + zeros - low) / scale - 1)
    rewards = np.concatenate([fixed(reward + zeros) for reward, _ in table], axis=1)[..., None]
    reading = np.zeros_like(operator[:, :1])
    for weight, j, place in readings:
        reading[..., spans[j]] += basis(weight, (place - low) / scale - 1)
    if kind == "trial":
        fitting, series, found, scales = plain.T * 2, rewards, list[Any](), []
        fitting[0] = plain.T[0]
        for trial in range(1, int(trials[-1]) + 1):
            sums = np.concatenate([reduced(fitting @ series[:, span]) for span in spans], axis=1)
            series = sums // size if bits else sums / size
            if trial == trials[len(found)]:
                found.append(number(reading @ series) / unit**2)
                scales.append(abs(reading) @ abs(series) / unit**2 * trial**0.5)
            series = reduced(operator @ series)
    else:
        system = np.kron(np.eye(len(table), dtype=plain.dtype), plain) - operator
        if kind == "stationary":  # one constant term is free, so the mean takes its place
            system[..., 0] = reading[..., 0] = plain[0, 0]
        inverse = np.linalg.inv((system / unit).astype(float))
        if bits:
            series = _solved_finely(system[0], rewards[0, :, 0], inverse[0], bits)[None, :, None]
            found, scales = [constant[..., None] + number(reading @ series) / unit**2], [0 * ones]
        else:
            series = inverse @ rewards.astype(float)
            series = series + (inverse @ (rewards - system @ series).astype(float)).astype(number)
            total = abs(rewards) + abs(series).sum(axis=1, keepdims=True)
            # Where nothing is read, the interval may have shrunk to a point.
            silent = (kind == "total") & (sum(abs(w) for w, _, _ in readings) + 0 * ones == 0)
            found = [constant + np.where(silent, 0, (reading @ series)[:, 0])]
            spread = (abs(reading.astype(float) @ inverse) @ total)[:, 0]
            scales = [np.where(silent, 0, spread + abs(constant))]
    values, noise = (np.reshape(part, (-1, len(rows))) for part in (found, scales))
    return values, noise.astype(float) * 2 * np.finfo(np.longdouble).eps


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
