"""Models from the literature of other fields, used as a newcomer would use them."""

import inspect
import runpy
from fractions import Fraction
from functools import cache
from math import comb, exp, inf, prod
from pathlib import Path

import pytest
from click.testing import CliRunner

import derive
from derive.cli import main

HERE = Path(__file__).parent
FILES = sorted(path.stem for path in HERE.glob("*.toml"))


@cache
def study(name):
    return derive.load(HERE / f"{name}.toml")


@pytest.mark.parametrize("name", FILES)
def test_claims_get_their_expected_verdicts(name):
    verdicts = study(name).check()
    assert verdicts
    assert [verdict.label for verdict in verdicts if not verdict.as_expected] == []


def test_a_repair_may_add_to_the_end_of_a_claim():
    (refuted,) = (v for v in study("single_server").check() if v.outcome == "refuted")
    assert refuted.suggestion.text == "variance == rho/(1 - rho)^2"


def call_price(price, up, down, q, strike, steps):
    if not steps:
        return max(price - strike, 0)
    rise, fall = (call_price(price * f, up, down, q, strike, steps - 1) for f in (up, down))
    return q * rise + (1 - q) * fall


# Each value is the source's formula, or a short argument, at an ordinary or a degenerate point.
VALUES = [
    ("automaton", "mean", {"a": 1, "c_1": 1, "c_2": 1, "p_1": 0.25, "n": 2}, 0.75),
    ("automaton", "mean", {"a": 0.5, "c_1": 0.25, "c_2": 0.5, "p_1": 0.25, "n": 1}, 0.25),
    (
        "binomial_tree",
        "call",
        {"S_0": 80, "u": 1.5, "d": 0.5, "q": 0.625, "K": 80, "n": 4},
        call_price(80, 1.5, 0.5, 0.625, 80, 3),
    ),
    ("binomial_tree", "call", {"S_0": 80, "u": 1.5, "d": 0.5, "q": 1, "K": 80, "n": 3}, 100),
    ("birth_death", "variance", {"lambda": 2, "mu": 2, "a": 3, "t": 0.5}, 6),
    ("birth_death", "variance", {"lambda": 0, "mu": 1, "a": 3, "t": 1}, 3 * (exp(-1) - exp(-2))),
    ("birth_death", "extinct_by", {"lambda": 1, "mu": 1, "a": 2, "t": 1}, 1 / 4),
    ("epidemic", "final_size", {"N": 1, "beta": 3, "gamma": 1}, 3 / 4),
    ("erlang_loss", "blocking", {"c": 2, "lambda": 1, "mu": 1}, 1 / 5),
    ("galton_watson", "variance", {"m": 1, "n": 6}, 5),
    ("galton_watson", "progeny", {"m": 1}, inf),
    ("galton_watson", "progeny", {"m": 0}, 1),
    ("gamblers_ruin", "duration", {"a": 10, "z": 3, "p": 0.5}, 21),
    ("gamblers_ruin", "ruin", {"a": 10, "z": 0, "p": 0.75}, 1),
    ("garch", "kurtosis", {"alpha": 0, "beta": 0.5}, 3),
    ("moran", "fixation", {"N": 10, "i": 3, "r": 1}, 0.3),
    ("moran", "fixation", {"N": 3, "i": 1, "r": 2}, 4 / 7),
    ("polya", "law", {"r": 1, "b": 1, "c": 1, "k": 2, "n": 5}, 1 / 6),
    ("polya", "law", {"r": 1, "b": 1, "c": 0, "k": 2, "n": 5}, comb(5, 2) / 32),
    ("polya", "limit_variance", {"r": 1, "b": 1, "c": 1}, 1 / 12),
    ("reed_frost", "size", {"q": 0}, 3),
    ("reed_frost", "size", {"q": 0.5}, 1 / 4 + 2 * 1 / 4 + 3 * 1 / 2),
    ("robbins_monro", "error", {"a": 1, "theta": 3, "x_1": 1, "sigma": 2, "n": 5}, 1),
    ("robbins_monro", "error", {"a": 2, "theta": 3, "x_1": 1, "sigma": 2, "n": 1}, 4),
    ("single_server", "tail", {"lambda": 1, "mu": 2, "k": 0}, 1),
    ("single_server", "waiting", {"lambda": 1, "mu": 2}, 1 / 2),
    ("wright_fisher", "heterozygosity", {"N": 1, "i": 1, "n": 1}, 0),
    ("wright_fisher", "frequency", {"N": 4, "i": 1, "u": 1, "v": 1, "n": 2}, 3 / 4),
]


@pytest.mark.parametrize(("name", "result", "at", "truth"), VALUES)
def test_values_and_generated_functions(name, result, at, truth):
    answer = study(name).ask(result)
    function = answer.function()
    arguments = {key: at[key.rstrip("_")] for key in inspect.signature(function).parameters}
    assert float(answer.value(**at)) == pytest.approx(truth, rel=1e-14)
    assert function(**arguments) == pytest.approx(truth, rel=1e-12)


def test_a_file_builds_into_a_module(tmp_path):
    done = CliRunner().invoke(main, ["build", str(HERE / "moran.toml"), "-o", str(tmp_path)])
    assert done.exit_code == 0, done.output
    fixation = runpy.run_path(str(tmp_path / "moran.py"))["fixation"]
    assert fixation(N=3, i=1, r=[1, 2]) == pytest.approx([1 / 3, 4 / 7])


def test_a_chain_of_high_degree_in_many_states():
    size, u, v = 20, Fraction(1, 100), Fraction(1, 50)

    def step(i, j):
        p = (1 - u) * i / size + v * (size - i) / size
        return comb(size, j) * p**j * (1 - p) ** (size - j)

    truth = sum(prod([step(2, j), step(j, 0)]) for j in range(size + 1))
    at = {"N": size, "i": 2, "u": u, "v": v, "n": 3}
    found = study("wright_fisher").ask("P(X[n] == 0)", at).value()
    assert float(found) == pytest.approx(float(truth), rel=1e-14)
