"""Generated functions beside sympy.lambdify and numba.vectorize of the printed formulas.

    python benchmarks/evaluators.py [NAME...]
    python benchmarks/evaluators.py corners

One thread, process CPU time, the best of several runs. The baselines get every advantage that is
still the printed formula: a series is cut where it has converged for these inputs, and a product
is carried from term to term. One that would take over a second is timed on fewer points.
"""

import inspect
import math
import os
import sys
import time
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numba  # noqa: E402
import numpy as np  # noqa: E402
import sympy as sp  # noqa: E402
from flint import arb  # noqa: E402

import derive  # noqa: E402
from derive.algebra.evaluate import enclose, exact  # noqa: E402

DERIVATIONS = Path(__file__).parent.parent / "derivations"
SIZES = (1, 1000, 1_000_000)
CHECKED = 100  # points at which the error is measured
RATE, UNIT = (0.5, 0.99), (0.0, 1.0)


def mean_curve(lib, alpha, pi, p_1, n):
    return pi - alpha ** (n - 1) * (pi - p_1)


def summed_curve(lib, alpha, pi, p_1, N):
    return N * pi - (pi - p_1) * (1 - alpha**N) / (1 - alpha)


def asymptote(lib, alpha_1, alpha_2, pi):
    gamma = (1 - alpha_2) / (1 - alpha_1)
    root = lib.sqrt((2 * pi - 1) ** 2 + 4 * pi * (1 - pi) * gamma**2)
    return (2 * pi * (1 - gamma) - 1 + root) / (2 * (2 * pi - 1) * (1 - gamma))


def moment(lib, alpha_1, alpha_2, p_1, m, n):
    total, product = alpha_1 ** (m * (n - 1)) * p_1**m, 1.0
    for k in range(2, int(n) + 1):
        j = k + m - 2
        factor = (alpha_2**j - alpha_1**j) * (1 - alpha_1 ** (n - j + m - 1))
        product = lib.keep(product * factor / (1 - alpha_1 ** (j - m + 1)))
        total = lib.keep(total + alpha_1 ** (m * (n - k)) * p_1 ** (k + m - 1) * product)
    return total


def total_errors(lib, alpha_1, alpha_2, p_1):
    total, product = 0.0, 1.0
    for k in range(1, 201):
        total = lib.keep(total + p_1**k * product / (1 - alpha_1**k))
        product = lib.keep(product * (alpha_2**k - alpha_1**k) / (1 - alpha_1**k))
    return total


def first_success(lib, alpha):
    total = 0.0
    for k in range(90):
        total = lib.keep(total + alpha ** (k * (k + 1) // 2))
    return total


def switches(lib, j, X_0, k_0, N, rate, U):
    a, b, h = rate * U * k_0 / N, rate * U * (1 - k_0 / N), j // 2
    total, term = 0.0, 1.0
    for k in range(50):
        total = lib.keep(total + term)
        term = lib.keep(term * (h + 1 + k) * (b - a) / ((j + 1 + k) * (k + 1)))
    return a ** (j - h) * b**h * lib.exp(-b) * total / math.gamma(j + 1)


@dataclass(frozen=True)
class Case:
    file: str
    result: str
    printed: object
    arguments: tuple  # for each: a constant, a range of whole numbers, or an interval
    closed: bool = False


PREDICTION, COMMUTING = "sternberg/prediction", "sternberg/commuting_operators"
CASES = {
    "44": Case(PREDICTION, "mean", mean_curve, (RATE, UNIT, UNIT, range(1, 101)), True),
    "47": Case(
        "sternberg/four_events", "approximate_asymptote", asymptote, (RATE, RATE, UNIT), True
    ),
    "80/30": Case(COMMUTING, "moment", moment, (RATE, RATE, UNIT, 1, 30)),
    "80/1000": Case(COMMUTING, "moment", moment, (RATE, RATE, UNIT, 1, 1000)),
    "82": Case(COMMUTING, "total_errors", total_errors, (RATE, RATE, UNIT)),
    "92": Case("sternberg/single_operator", "trials_before_success", first_success, (RATE,)),
    "93": Case(
        PREDICTION, "total_responses", summed_curve, (RATE, UNIT, UNIT, range(1, 101)), True
    ),
    "switches": Case(
        "stimulus_sampling/model_1",
        "switches_in_window",
        switches,
        (5, 0, range(1, 20), 20, (0.1, 5.0), (0.1, 2.0)),
    ),
}


class Symbolic:
    """Runs a printed formula on symbols. What a loop keeps becomes a shared subexpression."""

    sqrt, exp = staticmethod(sp.sqrt), staticmethod(sp.exp)

    def __init__(self):
        self.kept = []

    def keep(self, expr):
        self.kept.append((sp.Symbol(f"kept{len(self.kept)}"), sp.S(expr)))
        return self.kept[-1][0]


def lambdified(case):
    symbols, lib = sp.symbols(f"arg:{len(case.arguments)}"), Symbolic()
    given = [spec if isinstance(spec, int) else s for s, spec in zip(symbols, case.arguments)]
    expr = case.printed(lib, *given)
    if not lib.kept:
        return sp.lambdify(symbols, expr, "numpy", cse=True)
    shared, steps = sp.cse([value for _, value in lib.kept], order="none")
    values = dict([*shared, *zip((name for name, _ in lib.kept), steps)])
    needs = {name: sorted(value.free_symbols, key=str) for name, value in values.items()}
    lines = [(x, values[x]) for x in TopologicalSorter(needs).static_order() if x in values]
    return sp.lambdify(symbols, expr, "numpy", cse=lambda expr: (lines, expr), docstring_limit=0)


def vectorized(case):
    source = inspect.getsource(case.printed).replace("lib, ", "").replace("lib.keep", "")
    namespace = {"lib": math, "math": math}
    exec(source, namespace)
    types = ", ".join("int64" if isinstance(spec, int) else "float64" for spec in case.arguments)
    return numba.vectorize([f"float64({types})"])(namespace[case.printed.__name__])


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


def timed(call):
    first = once(call, 1)
    repeats = 1 + int(0.02 / max(first, 1e-6))
    return first if first > 0.3 else min(once(call, repeats) for _ in range(3))


def seconds_per_point(function, columns, size, is_baseline):
    if size == 1:  # the median point, as Python's own numbers
        points = [[np.asarray(x).item() for x in part(columns, i)] for i in range(5)]
        return np.median([timed(lambda point=point: function(*point)) for point in points])
    count = 1000 if is_baseline else size
    while True:
        some = part(columns, slice(count))
        seconds = timed(lambda some=some: function(*some))
        if count >= size or 10 * seconds > 1:
            return seconds / count
        count *= 10


def worst_error(function, columns, truth):
    found = function(*part(columns, slice(CHECKED)))
    errors = [abs(x - t) / abs(t) for x, t in zip(found, truth) if abs(t) > 1e-300]
    return np.max(errors)


def measure(case):
    answer = derive.load(DERIVATIONS / f"{case.file}.toml").ask(case.result)
    columns, result = inputs(case, max(SIZES)), answer.result
    points = (map(exact, map(float, part(columns, i))) for i in range(CHECKED))
    truth = [float(arb(enclose(result.form, dict(zip(result.arguments, p)))).mid()) for p in points]
    functions = {
        "numpy": answer.function(),
        "numba": answer.function("numba"),
        "lambdify": lambdified(case),
        "vectorize": vectorized(case),
    }
    for name, function in functions.items():
        error = worst_error(function, columns, truth)
        is_baseline = name in ("lambdify", "vectorize")
        yield name, [seconds_per_point(function, columns, n, is_baseline) for n in SIZES], error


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
    np.seterr(all="ignore")
    print(f"{'Eq.':9}{'':10}{'ns a point at 1':>16}{'1e3':>12}{'1e6':>12}{'worst error':>13}")
    largest = {}
    for name in names:
        for kind, seconds, error in measure(CASES[name]):
            one, some, many = (1e9 * s for s in seconds)
            largest[name, kind] = many
            print(f"{name:9}{kind:10}{one:16.0f}{some:12.1f}{many:12.1f}{error:13.0e}", flush=True)
    for ours, baseline in [("numba", "lambdify"), ("numba", "vectorize"), ("numpy", "lambdify")]:
        ratios = [largest[name, baseline] / largest[name, ours] for name in names]
        mean, listed = math.prod(ratios) ** (1 / len(ratios)), " ".join(f"{r:.1f}" for r in ratios)
        print(f"{ours} is {mean:.1f} times faster than {baseline} in geometric mean ({listed})")


if __name__ == "__main__":
    if sys.argv[1:] == ["corners"]:
        for name, (numpy, compiled) in slowest_points():
            print(
                f"{name:40} numpy {1e3 * numpy:6.0f} ms   numba {1e3 * compiled:6.0f} ms",
                flush=True,
            )
    else:
        main(sys.argv[1:] or list(CASES))
