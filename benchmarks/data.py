"""Fitting and simulation against what a careful user would otherwise write or use.

Run `OPENBLAS_NUM_THREADS=1 python benchmarks/data.py`, so that no idle thread is timed.
Times are the least process CPU time of a few runs, in one process.
A fit is timed from a loaded file to its standard errors: deriving the likelihood, generating its
code and arranging the data are all inside, with SymPy's cache emptied first.
"""

import time
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy.optimize import minimize
from sympy.core.cache import clear_cache

from derive import data
from derive.language.file import read_derivation, read_file
from derive.language.source import Source
from derive.verify.workbook import Workbook

SUBJECTS, TRIALS = 10_000, 50
DERIVATIONS = Path(__file__).parents[1] / "derivations"

LOGISTIC = Workbook(read_derivation(Source(tomllib.loads("""
parameters = { a = "(-oo, oo)", b = "(-oo, oo)", c = "(-oo, oo)" }
[model]
start = { L = "a" }
draw = { x = "Bernoulli(expit(-L))" }
update = { L = "L + c if x == 1 else L + b" }
"""))))  # fmt: skip
TRACING = Workbook(read_file(DERIVATIONS / "gallery/knowledge_tracing.toml"))
LINEAR = Workbook(read_file(DERIVATIONS / "sternberg/commuting_operators.toml"))
SOFTMAX = Workbook(read_file(DERIVATIONS / "gallery/softmax_choice.toml"))
AT = {
    LOGISTIC: {"a": -1.8, "b": 0.15, "c": 0.08},
    TRACING: {"L_0": 0.2, "T": 0.1, "G": 0.25, "S": 0.1},
    LINEAR: {"alpha_1": 0.9, "alpha_2": 0.97, "p_1": 0.95},
    SOFTMAX: {"alpha": 0.2, "beta": 3, "pi_0": 0.3, "pi_1": 0.7},
}


def timed(*works, runs=5, cold=True):
    """Each work's least time and its result. They take turns, so that they share any load."""
    times, results = np.full(len(works), np.inf), [None] * len(works)
    for _ in range(runs):
        for k, work in enumerate(works):
            if cold:
                clear_cache()
            began = time.process_time()
            results[k] = work()
            times[k] = min(times[k], time.process_time() - began)
    return times, results


def report(task, peer, theirs, ours):
    print(f"{task:42}{ours * 1e3:9.1f} ms   {peer:22}{theirs * 1e3:9.1f} ms {theirs / ours:6.1f}x")


def sample(book, subjects=SUBJECTS, **options):
    return data.simulate(book, AT[book], subjects=subjects, trials=TRIALS, seed=1, **options)


def logistic():
    x = sample(LOGISTIC)["x"]
    errors = np.cumsum(x, axis=1) - x
    design = np.column_stack(
        [np.ones(x.size), (np.arange(TRIALS) - errors).ravel(), errors.ravel()]
    )
    response = 1.0 - x.ravel()
    frame = sample(LOGISTIC).to_frame()

    def peer():
        found = sm.Logit(response, design).fit(disp=0)
        return found.params, found.bse

    (theirs, ours, framed), ((estimates, _), fit, _) = timed(
        peer, lambda: data.fit(LOGISTIC, x), lambda: data.fit(LOGISTIC, frame)
    )
    np.testing.assert_allclose(list(fit.estimates.values()), estimates, rtol=1e-6)
    report("logistic, 8 starts, from an array", "statsmodels Logit", theirs, ours)
    report("logistic, 8 starts, from a long data frame", "statsmodels Logit", theirs, framed)


def tracing():
    x = sample(TRACING)["x"]
    right = np.ascontiguousarray(x.T == 1)

    def minus_log_likelihood(parameters):
        known, learn, guess, slip = parameters
        total = 0.0
        for row in right:
            if_known = known * np.where(row, 1 - slip, slip)
            chance = if_known + (1 - known) * np.where(row, guess, 1 - guess)
            total += np.log(chance).sum()
            known = learn + (1 - learn) * if_known / chance
        return -total

    def peer():
        bounds = [(1e-9, high - 1e-9) for high in (1, 1, 0.5, 0.5)]
        return minimize(minus_log_likelihood, [0.5, 0.5, 0.25, 0.25], bounds=bounds)

    (theirs, one, eight), (found, fit, _) = timed(
        peer,
        lambda: data.fit(TRACING, {"x": x}, starts=1),
        lambda: data.fit(TRACING, {"x": x}),
        runs=3,
    )
    assert 0 <= fit.log_likelihood + found.fun + 1e-6 < 1e-2
    report("knowledge tracing, one start", "NumPy under L-BFGS-B", theirs, one)
    report("knowledge tracing, 8 starts", "the same, one start", theirs, eight)


def linear_by_hand(alpha_1, alpha_2, p_1):
    rng, p = np.random.default_rng(1), np.full(SUBJECTS, p_1)
    x = np.empty((TRIALS, SUBJECTS), bool)
    for n in range(TRIALS):
        x[n] = rng.random(SUBJECTS) < p
        p *= np.where(x[n], alpha_2, alpha_1)
    return x


def tracing_by_hand(L_0, T, G, S):
    rng = np.random.default_rng(1)
    known = rng.random(SUBJECTS) < L_0
    x, e = np.empty((2, TRIALS, SUBJECTS), bool)
    for n in range(TRIALS):
        x[n] = rng.random(SUBJECTS) < np.where(known, 1 - S, G)
        e[n] = rng.random(SUBJECTS) < T
        known |= e[n]
    return x, e


def softmax_by_hand(alpha, beta, pi_0, pi_1):
    rng, (q_0, q_1) = np.random.default_rng(1), np.full((2, SUBJECTS), 0.5)
    x, r = np.empty((2, TRIALS, SUBJECTS), bool)
    for n in range(TRIALS):
        x[n] = rng.random(SUBJECTS) < 1 / (1 + np.exp(beta * (q_0 - q_1)))
        r[n] = rng.random(SUBJECTS) < np.where(x[n], pi_1, pi_0)
        q_0 += alpha * ~x[n] * (r[n] - q_0)
        q_1 += alpha * x[n] * (r[n] - q_1)
    return x, r


def simulation(name, book, by_hand):
    """The least time leaves out the first run, which generates and compiles the code."""
    (theirs, plain, compiled), _ = timed(
        lambda: by_hand(**AT[book]),
        lambda: sample(book),
        lambda: sample(book, target="numba"),
        runs=15,
        cold=False,
    )
    report(f"simulating {name}, NumPy", "a NumPy loop", theirs, plain)
    report(f"simulating {name}, numba", "a NumPy loop", theirs, compiled)


def growth(name, prepare):
    works = [prepare(SUBJECTS), prepare(10 * SUBJECTS)]
    (small, large), _ = timed(*works, runs=2)
    peaks = []
    for work in works:
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    print(
        f"{name:42}ten times the subjects: time x{large / small:.1f}, "
        f"memory x{peaks[1] / peaks[0]:.1f} ({peaks[1]:.0f} MB)"
    )


def fitting(book):
    def prepare(subjects):
        x = sample(book, subjects)["x"]
        return lambda: data.fit(book, {"x": x})

    return prepare


if __name__ == "__main__":
    print(f"{SUBJECTS:,} subjects by {TRIALS} trials")
    logistic()
    tracing()
    simulation("the linear model", LINEAR, linear_by_hand)
    simulation("knowledge tracing", TRACING, tracing_by_hand)
    simulation("softmax choice", SOFTMAX, softmax_by_hand)
    growth("fitting the logistic model", fitting(LOGISTIC))
    growth("fitting knowledge tracing", fitting(TRACING))
    growth("simulating the linear model", lambda subjects: lambda: sample(LINEAR, subjects))
