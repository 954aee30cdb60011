"""The loops that drive a model's generated steps.

Their source is copied into generated modules, so each uses only NumPy and its neighbours here.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def _chained(row: Sequence[tuple[int, Any]], slopes: Sequence[Any], shape: tuple) -> np.ndarray:
    """A gradient from partial derivatives by what is carried and then by the parameters."""
    total = None
    for k, derivative in row:
        if k < len(slopes):
            if total is None:
                total = derivative * slopes[k]
            else:
                total += derivative * slopes[k]
        else:
            total = np.zeros(shape) if total is None else total
            total[k - len(slopes)] += derivative
    return np.zeros(shape) if total is None else total


def _advance(
    trial: Callable,
    weights: int,
    carried: list,
    slopes: list,
    inputs: Sequence,
    shape: tuple,
) -> tuple[Any, np.ndarray, list, list]:
    """One trial's log-likelihood and its gradient, and what is carried on, with its gradients.

    `shape` is a gradient's; its first axis counts the parameters, and is empty to skip them.
    """
    (term, *carried), rows = trial(*carried, *inputs)
    score = (
        _chained(rows[0], slopes, shape) if rows[0] and shape[0] else np.broadcast_to(0.0, shape)
    )
    slopes = [_chained(row if shape[0] else (), slopes, shape) for row in rows[1:]]
    if weights:
        total = sum(carried[1 - weights :], carried[-weights])
        scale = 1 / total
        change = sum(slopes[1 - weights :], slopes[-weights])
        change *= scale
        term, score = term + np.log(total), score + change if rows[0] else change
        carried[-weights:] = [weight * scale for weight in carried[-weights:]]
        for k in range(-weights, 0):
            slopes[k] *= scale
            slopes[k] -= carried[k] * change
    return term, score, carried, slopes


def _outside(values: np.ndarray, low: float, high: float, whole: bool) -> np.ndarray:
    wrong = (values < low) | (values > high)
    return wrong | (values > np.floor(values)) if whole else wrong


def _sum_trials(
    begin: Callable, trial: Callable, weights: int, parameters: Sequence, histories: Sequence
) -> tuple[Any, np.ndarray]:
    """Each sequence's log-likelihood and its gradient. NaN pads a short sequence."""
    parameters = [np.asarray(value, float) for value in parameters]
    histories = np.broadcast_arrays(*(np.asarray(history, float) for history in histories))
    ended = np.logical_or.accumulate(np.isnan(histories).any(axis=0), axis=-1)
    if (ended & ~np.isnan(histories)).any():
        raise ValueError("NaN may only pad the end of a sequence, and then in every draw")
    sequences = np.broadcast_shapes(ended.shape[:-1], *(value.shape for value in parameters))
    shape = (len(parameters), *sequences)
    value, gradient = np.zeros(sequences), np.zeros(shape)
    with np.errstate(all="ignore"):
        carried, rows = begin(*parameters)
        slopes = [_chained(row, (), shape) for row in rows]
        for n in range(ended.shape[-1]):
            inputs = [*(history[..., n] for history in histories), n + 1.0, *parameters]
            term, score, carried, slopes = _advance(trial, weights, carried, slopes, inputs, shape)
            value += np.where(ended[..., n], 0, term)
            gradient += np.where(ended[..., n], 0, score)
    return np.where(np.isnan(value), -np.inf, value)[()], np.moveaxis(gradient, 0, -1)


def _generator(seed: Any) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


def _require(holds: Any, message: str) -> None:
    if not np.all(holds):
        raise ValueError(message)


def _coin(rng: np.random.Generator, size: int, p: Any) -> np.ndarray:
    """Exact Bernoulli draws. Fifteen random bits decide all but the ties, which get more."""
    bits = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size] >> 1
    scaled = 32768.0 * p
    varies = isinstance(scaled, np.ndarray) and scaled.ndim
    edge = scaled.astype(np.uint16) if varies else int(scaled)
    heads = bits < edge
    for k in (bits == edge).nonzero()[0].tolist():
        heads[k] = rng.random() < (scaled[k] if varies else scaled) % 1
    return heads.astype(float)


def _run_trials(
    step: Callable,
    rng: np.random.Generator,
    states: Sequence,
    parameters: Sequence,
    draws: Sequence[np.ndarray],
    history: Sequence[np.ndarray],
    shape: tuple[int, int],
) -> Sequence:
    """Fill arrays of trials by subjects, skipping the empty ones. Returns the last states."""
    trials, size = shape
    with np.errstate(all="ignore"):
        for n in range(trials):
            drawn, after = step(
                rng,
                size,
                n + 1.0,
                *states,
                *parameters,
                *(grid[n] if len(grid) else None for grid in draws),
            )
            for grid, value in zip((*draws, *history), (*drawn, *states)):
                if len(grid):
                    grid[n] = value
            states = after
    return states


def _run_clocks(
    rates: Callable,
    rings: Sequence[Callable],
    rng: np.random.Generator,
    states: np.ndarray,
    parameters: Sequence,
    until: float,
    most: int = 100_000_000,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gillespie's method for all subjects at once, from an array of states by subjects.

    Returns the times and the clocks, as events by subjects, and the states after each event, with
    the first states before them. Time is infinite, and the clock -1, after a subject's last event.
    """
    size = states.shape[1]
    now, clocks, history = np.zeros(size), [], [states]
    times: list[np.ndarray] = []
    while True:
        with np.errstate(all="ignore"):
            running = np.zeros((len(rings) + 1, size))
            for k, rate in enumerate(rates(*states, *parameters)):
                running[k + 1] = running[k] + rate
            now = now + rng.standard_exponential(size) / np.abs(running[-1])
            now[~(now <= until)] = np.inf
            clock = (running[1:-1] <= rng.random(size) * running[-1]).sum(axis=0, dtype=np.int16)
            clock[now == np.inf] = -1
            if (clock < 0).all():
                break
            if len(times) * max(size, 500) > most:
                raise ValueError(f"there are too many events before time {until:g} to simulate")
            states = states.copy()
            for k, ring in enumerate(rings):
                chosen = np.flatnonzero(clock == k)
                _, after = ring(rng, len(chosen), now[chosen], *states[:, chosen], *parameters)
                for row, value in zip(states, after):
                    row[chosen] = value
        times.append(now)
        clocks.append(clock)
        history.append(states)
    return np.reshape(times, (-1, size)), np.reshape(clocks, (-1, size)), np.stack(history, axis=1)


def _by_subject(values: Any, size: int) -> np.ndarray:
    table = np.empty((len(values), size))
    for row, value in zip(table, values):
        row[:] = value
    return table


def _split_mix(counter: Any) -> Any:
    """A uniform number from a counter, by SplitMix64, so that subjects need no shared state."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
