"""Generated functions beside the code that a good programmer would write by hand.

    python benchmarks/evaluators.py [NAME...]
    python benchmarks/evaluators.py corners

A baseline carries its powers and products from term to term, and stops once a term is negligible.
It checks no argument and estimates no error. It runs as plain Python on one point, as NumPy on
blocks that fit the cache, and compiled by numba. The two sides take turns on the same points, on
one thread, and each keeps its least CPU time.
"""

import math
import os
import statistics
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType

os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numba  # noqa: E402
import numpy as np  # noqa: E402
from flint import arb  # noqa: E402

import derive  # noqa: E402
from derive.algebra.evaluate import enclose, exact  # noqa: E402

DERIVATIONS = Path(__file__).parent.parent / "derivations"
SIZES = (1, 1000, 1_000_000)
BLOCK, EPS = 8192, 2.0**-53
CHECKED = 100  # points at which the error is measured
RATE, UNIT = (0.5, 0.99), (0.0, 1.0)


exp, sqrt, every = math.exp, math.sqrt, bool  # on arrays, NumPy's


def mean_curve(alpha, pi, p_1, n):
    return pi - alpha ** (n - 1.0) * (pi - p_1)


def summed_curve(alpha, pi, p_1, N):
    return N * pi - (pi - p_1) * (1 - alpha ** (1.0 * N)) / (1 - alpha)


def asymptote(alpha_1, alpha_2, pi):
    gamma, lead = (1 - alpha_2) / (1 - alpha_1), 2 * pi - 1
    root = sqrt(lead * lead + 4 * pi * (1 - pi) * gamma * gamma)
    return (2 * pi * (1 - gamma) - 1 + root) / (2 * lead * (1 - gamma))


def moment(a, b, p_1, m, n):
    a_j, b_j, rising, falling, inverse = a**m, b**m, a, a ** (n - 1.0), 1 / a
    total = term = (falling * p_1) ** m
    scale = p_1 / a_j
    for _ in range(n - 1):
        term = term * scale * (b_j - a_j) * (1 - falling) / (1 - rising)
        total = total + term
        if every(abs(term) <= EPS * abs(total)):
            break
        a_j, b_j, rising, falling = a_j * a, b_j * b, rising * a, falling * inverse
    return total


def total_errors(a, b, p_1):
    a_k, b_k = a, b
    total = term = p_1 / (1 - a)
    while not every(abs(term) <= EPS * abs(total)):
        gap, a_k, b_k = b_k - a_k, a_k * a, b_k * b
        term = term * p_1 * gap / (1 - a_k)
        total = total + term
    return total


def first_success(alpha):
    total, term, power = 1 + alpha, alpha, alpha
    while not every(term <= EPS * total):
        power = power * alpha
        term = term * power
        total = total + term
    return total


def switches(j, X_0, k_0, N, rate, U):
    a, h, k = rate * U * k_0 / N, j // 2, 0
    b, term = rate * U - a, 1.0 + 0 * a
    gap = b - a
    for i in range(1, j + 1):
        term = term * (b if i <= h else a) * (1 / i)
    total = term
    while not every(abs(term) <= EPS * abs(total)):
        k += 1
        term = term * gap * ((h + k) / ((j + k) * k))
        total = total + term
    return exp(-b) * total


@dataclass(frozen=True)
class Case:
    file: str
    result: str
    by_hand: FunctionType
    arguments: tuple  # for each: a constant, a range of whole numbers, or an interval


PREDICTION, COMMUTING = "sternberg/prediction", "sternberg/commuting_operators"
CASES = {
    "44": Case(PREDICTION, "mean", mean_curve, (RATE, UNIT, UNIT, range(1, 101))),
    "47": Case("sternberg/four_events", "approximate_asymptote", asymptote, (RATE, RATE, UNIT)),
    "80/30": Case(COMMUTING, "moment", moment, (RATE, RATE, UNIT, 1, 30)),
    "80/1000": Case(COMMUTING, "moment", moment, (RATE, RATE, UNIT, 1, 1000)),
    "82": Case(COMMUTING, "total_errors", total_errors, (RATE, RATE, UNIT)),
    "92": Case("sternberg/single_operator", "trials_before_success", first_success, (RATE,)),
    "93": Case(PREDICTION, "total_responses", summed_curve, (RATE, UNIT, UNIT, range(1, 101))),
    "switches": Case(
        "stimulus_sampling/model_1",
        "switches_in_window",
        switches,
        (5, 0, range(1, 20), 20, (0.1, 5.0), (0.1, 2.0)),
    ),
}


def on_numpy(case):
    names = {"exp": np.exp, "sqrt": np.sqrt, "every": np.all}
    function = FunctionType(case.by_hand.__code__, globals() | names)

    def in_blocks(*columns):
        size = max(map(np.size, columns))
        blocks = (part(columns, slice(i, i + BLOCK)) for i in range(0, size, BLOCK))
        return np.concatenate([function(*block) for block in blocks])

    return {1: case.by_hand, BLOCK: function, math.inf: in_blocks}


def on_numba(case):
    scalar = numba.njit(case.by_hand, error_model="numpy", fastmath={"contract"})
    return {1: scalar, math.inf: numba.vectorize(fastmath={"contract"})(case.by_hand)}


def inputs(case, size):
    random = np.random.default_rng(0)

    def column(spec):
        if isinstance(spec, range):
            return random.integers(spec.start, spec.stop, size)
        return spec if isinstance(spec, int) else random.uniform(*spec, size)

    return [column(spec) for spec in case.arguments]


def part(columns, where):
    return [x if isinstance(x, int) else x[where] for x in columns]


def once(call, repeats):
    began = time.process_time()
    for _ in range(repeats):
        call()
    return (time.process_time() - began) / repeats


def side_by_side(calls):
    """The least seconds that each takes."""
    first = [once(call, 1) for call in calls]
    rounds = [
        [once(call, 1 + int(0.01 / max(seconds, 1e-6))) for call, seconds in zip(calls, first)]
        for _ in range(1 if max(first) > 0.5 else 5)
    ]
    return np.min([first, *rounds], axis=0)


def per_point(functions, columns, size):
    if size > 1:
        return side_by_side([partial(f, *part(columns, slice(size))) for f in functions]) / size
    points = [[np.asarray(x).item() for x in part(columns, i)] for i in range(5)]
    return np.median([side_by_side([partial(f, *p) for f in functions]) for p in points], axis=0)


def worst_error(function, columns, truth):
    found = function(*part(columns, slice(CHECKED)))
    return max(abs(x - t) / abs(t) for x, t in zip(found, truth) if abs(t) > 1e-300)


def measure(case):
    """For each target: our time and the baseline's at each size, and the two errors."""
    answer = derive.load(DERIVATIONS / f"{case.file}.toml").ask(case.result)
    columns, result = inputs(case, max(SIZES)), answer.result
    points = (map(exact, map(float, part(columns, i))) for i in range(CHECKED))
    truth = [float(arb(enclose(result.form, dict(zip(result.arguments, p)))).mid()) for p in points]
    for target, by_size in [("numpy", on_numpy(case)), ("numba", on_numba(case))]:
        ours = answer.function(target)
        pairs = [(ours, by_size[min(most for most in by_size if most >= n)]) for n in SIZES]
        errors = [worst_error(function, columns, truth) for function in pairs[-1]]
        yield target, [per_point(pair, columns, n) for pair, n in zip(pairs, SIZES)], errors


def slowest_points():
    """For each question, the longest time that one point with slow rates takes on each target."""
    draws = {"x": "Bernoulli(p)", "y": "Bernoulli(3/10)"}
    parameters = {**dict.fromkeys("abc", "[0, 1)"), "q": "[0, 1]"}
    total = "sum(x[j], j, 1, oo)"
    rates = [(0.99, 0.5), (0.999, 0.9), (0.9999, 0.5), (0.9999, 0.999), (0.99, 0.9999)]
    for count, error in [(2, "b*p"), (3, "(b*p if y == 1 else c*p)")]:
        model = {"start": {"p": "q"}, "draw": draws, "update": {"p": f"a*p if x == 0 else {error}"}}
        study = derive.define(parameters=parameters, model=model)
        for question in ("E(p[n])", "Var(p[n])", f"E({total})", f"Var({total})", "E(last(x == 1))"):
            answer, worst = study.ask(question), []
            points = [{"a": a, "b": b, "c": 0.95 * b, "q": 1, "n": 1000} for a, b in rates]
            points = [[point[s.name] for s in answer.result.arguments] for point in points]
            for function in (answer.function(), answer.function("numba")):
                function(0.9999, 0.1, *points[0][2:])  # compiles each route
                worst.append(max(once(partial(function, *point), 1) for point in points))
            yield f"{count} operators, {question}", worst


def main(names):
    print("| Eq. | Target | 1 point | 1,000 | 1,000,000 | Error |\n|---|---|---|---|---|---|")
    ratios = {}
    for name in names:
        for target, times, errors in measure(CASES[name]):
            ratios.setdefault(target, []).append([ours / theirs for ours, theirs in times])
            cells = [" / ".join(f"{float(f'{1e9 * s:.2g}'):,g}" for s in pair) for pair in times]
            cells.append(" / ".join(f"{error:.0e}" for error in errors))
            print(f"| {name} | {target} | {' | '.join(cells)} |", flush=True)
    print("\nNanoseconds a point and the worst error, generated / by hand. Our time over theirs:")
    for target, rows in ratios.items():
        for size, column in zip(SIZES, zip(*rows)):
            mean, spread = (
                statistics.geometric_mean(column),
                f"{min(column):.2f} to {max(column):.1f}",
            )
            print(f"{target} on {size:,}: {mean:.2f} in geometric mean, from {spread}")


if __name__ == "__main__":
    if sys.argv[1:] == ["corners"]:
        for name, (numpy, compiled) in slowest_points():
            print(
                f"{name:40} numpy {1e3 * numpy:6.0f} ms   numba {1e3 * compiled:6.0f} ms",
                flush=True,
            )
    else:
        main(sys.argv[1:] or list(CASES))
