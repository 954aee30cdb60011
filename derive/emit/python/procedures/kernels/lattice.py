"""The law of a chain's state, pushed forward with equal states merged."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from derive.emit.python.procedures.kernels.shared import _bits, _by_parameters, _long
from derive.emit.python.runtime.precise import _TIE_BITS, _context


def _lattice_mean(
    chain: Callable[..., Any],
    shifts: Any,
    keyed: Any,
    sharp: str,
    rational: bool,
    unit: Any,
    when: Any,
    *parameters: Any,
) -> Any:
    """The mean of a chain's function on the trials `when`, and its error.

    `shifts` count the commuting operators, and the states `keyed` are merged by their values.
    What compares real numbers is `sharp`: the "function" alone, or the "moves" too. It runs in
    fractions if it is `rational`, and otherwise in as many digits as settle a tie.
    """
    mp = _context()
    convert = np.frompyfunc(mp.convert, 1, 1)

    def as_typed(x: Any) -> Any:
        text = f"{float(x):.15g}"
        number = Fraction(text if float(text) == x else float(x))
        return number if rational else mp.mpf(number.numerator) / number.denominator

    exactly = np.frompyfunc(as_typed, 1, 1)

    def sharpened(one: Any, *columns: Any) -> Any:
        def function(*state: Any) -> Any:
            with mp.workprec(max(mp.prec, _TIE_BITS + 100)):
                values = convert(chain(exactly(1), *map(exactly, columns))[2](*map(exactly, state)))
            return values if isinstance(one, mp.mpf) else _long(values).astype(one.dtype)

        return *chain(one, *columns)[:2], function

    def run(trials: Any, rows: Any) -> Any:
        def using(kind: Callable[..., Any], points: Any) -> Any:
            tables = sharpened if sharp == "function" else chain
            return _lattice_push(tables, shifts, keyed, trials, kind(1.0), kind(points))

        def finely(points: Any) -> Any:
            with mp.workprec(max(_bits(unit), _TIE_BITS * (sharp == "moves")) + 200):
                found = convert(using(exactly if sharp == "moves" else convert, points))
            return np.array([found, abs(found) * (unit if _bits(unit) else 0)])

        if sharp == "moves" or _bits(unit):
            return finely(rows)
        rough, found = using(np.array, rows), using(np.longdouble, rows)
        # The two differ by the rougher one's error, which tells the finer one's.
        eps = np.finfo(np.longdouble).eps
        gain = eps / np.finfo(float).eps
        error = 4 * gain * abs(found - rough) + eps * np.sqrt(trials)[:, None] * abs(found)
        doubtful = ~((error <= 1e-13 * abs(found) + 1e-305) & (gain < 1)).all(axis=0)
        if doubtful.any():
            found[:, doubtful], error[:, doubtful] = _long(finely(rows[doubtful]))
        return found, error

    cells = float(np.max(when, initial=1)) ** max(len(shifts[0]) - 1, 0)
    return _by_parameters(run, 1 if keyed else int(1 + 30_000 // cells), unit, when, *parameters)


def _lattice_push(
    chain: Callable[..., Any], shifts: Any, keyed: Any, trials: Any, one: Any, rows: Any
) -> Any:
    """Arrays have a row for each state, and a column for each set of parameters."""
    starts, moves, function = chain(one, *rows.T)
    base, axes = 2 * int(trials[-1]) + 1, len(shifts[0])
    strides = [sum(k * base**axis for axis, k in enumerate(shift)) for shift in shifts]
    origins = [k * base**axes for k in range(len(starts))]
    cells = np.zeros(1, np.int64 if 2 * len(starts) * base**axes < 2**62 else object)
    mass, state, means, visited = one + 0 * rows.sum(axis=1)[None], list[Any](), list[Any](), 0
    for trial in range(1, int(trials[-1]) + 1):
        table, steps = (
            (moves(one * (trial - 1), *state), strides) if trial > 1 else (starts, origins)
        )
        cells = np.concatenate([cells + step for step in steps])
        zero = 0 * mass
        state = [
            np.concatenate([v + zero for v in values]) for values in zip(*(m[1] for m in table))
        ]
        mass = np.concatenate([mass * chance for chance, _ in table])
        keys = cells
        for place in keyed:
            ranks = [np.unique(k, return_inverse=True)[1] for k in (keys, state[place][:, 0])]
            keys = ranks[0] * len(keys) + ranks[1]
        order = np.argsort(keys, kind="stable")
        order = order[(mass != 0).any(axis=1)[order]]
        firsts = np.flatnonzero(np.r_[True, keys[order][1:] != keys[order][:-1]])
        cells, state = cells[order[firsts]], [values[order[firsts]] for values in state]
        mass = np.add.reduceat(mass[order], firsts)
        if (visited := visited + len(cells)) > 60_000_000 or len(cells) > 2_000_000:
            raise ValueError(f"trial {trials[-1]:g} has too many distinct states to enumerate")
        if trial == trials[len(means)]:
            means.append(np.where(mass != 0, mass * function(*state), 0).sum(axis=0))
    return np.array(means)
