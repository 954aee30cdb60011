"""Speed of the methods that give numbers where there is no formula.

    python benchmarks/bounds.py

Times are CPU seconds in a warm process. "Ask" derives the result; "value" evaluates it at a point
that the process has not met; "generated" is its NumPy function, per point.
"""

import time
from pathlib import Path

import numpy as np

import derive

FOLDER = Path(__file__).parent.parent / "derivations" / "sternberg"
ASYMPTOTE = ("four_events", "E(p[oo])")
ABSORPTION = ("two_barriers", "P(p[oo] == 1)")
BETA = {"beta_1": "0.97", "beta_2": "0.99", "p_1": "0.94"}
FOUR = {"alpha_1": "0.9", "alpha_2": "0.95", "pi": "0.6"}

# A file, a question, a point, the digits wanted, and how many points the function gets at once.
CASES = [
    (*ASYMPTOTE, FOUR, 31, 1000),
    (*ASYMPTOTE, {"alpha_1": "0.7", "alpha_2": "0.99", "pi": "0.55"}, 31, 1000),
    (*ASYMPTOTE, {"alpha_1": "0.999", "alpha_2": "0.9995", "pi": "0.6"}, 31, 100),
    (*ASYMPTOTE, {"alpha_1": "0.5", "alpha_2": "0.999", "pi": "0.55"}, 31, 100),
    (*ABSORPTION, {"alpha_1": "0.8", "alpha_2": "0.9", "p_1": "0.5"}, 31, 1000),
    (*ABSORPTION, {"alpha_1": "0.99", "alpha_2": "0.98", "p_1": "0.5"}, 31, 1),
    (*ABSORPTION, {"alpha_1": "0.999", "alpha_2": "0.99899", "p_1": "0.5"}, 31, 1),
    (*ABSORPTION, {"alpha_1": "0.999", "alpha_2": "0.998", "p_1": "0.999"}, 31, 1),
    ("beta_shuttlebox", "E(sum(x[j], j, 1, oo))", BETA, 20, 100),
    ("beta_shuttlebox", "E(p[n])", {**BETA, "n": "30"}, 20, 1000),
    ("beta_shuttlebox", "E(p[n])", {**BETA, "n": "1000"}, 20, 1),
    ("four_events", "E(p[n])", {**FOUR, "p_1": "0.5", "n": "1000"}, 20, 100),
]


def timed(work, *arguments, **keywords):
    began = time.process_time()
    return work(*arguments, **keywords), time.process_time() - began


def main():
    derive.load(FOLDER / "secondary_reinforcement.toml").ask("E(p[oo])")  # pays for the imports
    print("| model | question | point | width | ask | value | generated (points) |")
    print("|---|---|---|---|---|---|---|")
    for file, question, at, digits, count in CASES:
        answer, asking = timed(derive.load(FOLDER / f"{file}.toml").ask, question)
        (low, high), valuing = timed(answer.bounds, digits, **at)
        floats = {name: float(value) for name, value in at.items()}
        varied = next(iter(floats))
        floats[varied] *= 1 - 1e-4 * np.arange(count) / count
        _, running = timed(answer.function(), **floats)
        print(
            f"| {file} | `{question}` | {', '.join(at.values())} | {high - low:.0e} | {asking:.2f} "
            f"| {valuing:.2f} | {1000 * running / count:.3g} ms ({count}) |"
        )


if __name__ == "__main__":
    main()
