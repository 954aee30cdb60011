"""Questions on paths: by hand on small data, and against known means on simulated ones."""

from math import exp

import numpy as np
import pytest
import sympy as sp

import derive
import derive.data
from derive.data.paths import Experiment, TrialPaths
from derive.data.statistics import statistic
from derive.errors import InputError, NoMethod
from derive.language.plain import parse_question

X = np.array([[1, 1, 0, 1], [0, 1, 0, 0], [1, 1, 1, 0]])  # the last subject had three trials
ENDS = np.array([4, 4, 3])
PATHS = Experiment(
    ENDS, [(k, TrialPaths({"x": X[k].T}, ENDS[k])) for k in (np.array([0, 2]), np.array([1]))]
)


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("E(sum(x[j], j, 1, oo))", 7 / 3),
        ("Var(sum(x[j], j, 1, oo))", np.var([3, 1, 3])),
        ("E((x[1] - E(x[1]))^2)", np.var([1, 0, 1])),
        ("E(sum(x[j]*(1 - x[j+1]), j, 1, oo))", 4 / 3),
        ("E(x[4])", 1 / 2),
        ("P(x[3] == 1 | x[1] == 1 and x[2] == 1)", 1 / 2),
        ("P(x[4] == 1 or x[1] == 1)", 2 / 3),
        ("Cov(x[1], x[3])", 1 / 9),
        ("E(first(x == 0))", 8 / 3),
        ("E(last(x == 1))", 3),
        ("E(sum(x[j], j, 1, first(x == 0) - 1))", 5 / 3),
        ("sum(k*E(prod(x[j], j, 1, k)), k, 1, 3)", 3),
        ("E(sum(x[j-1] if j > 1 else 5, j, 1, 3))", 20 / 3),
    ],
)
def test_observed_values(bundled, question, value):
    scope = bundled("all_or_none").workbook.derivation.scope
    found = statistic(parse_question(question, scope), PATHS, {})
    assert found.value == pytest.approx(value)


def test_the_standard_error_of_a_mean_is_the_usual_one(bundled):
    question = parse_question("E(x[1] + k*x[3])", bundled("all_or_none").workbook.derivation.scope)
    found = statistic(question, PATHS, {sp.Symbol("k"): 2})
    assert found.standard_error == pytest.approx(np.std([1, 0, 3], ddof=1) / 3**0.5)


def close(estimate, truth):
    return (
        0 < estimate.standard_error < 0.05 * abs(truth)
        and abs(estimate.value - truth) < 4 * estimate.standard_error
    )


@pytest.mark.parametrize(
    ("question", "truth"),
    [
        ("learning_curve", 0.75 * 0.8**3),
        ("total_errors", 0.75 / 0.2),
        ("Var(first(L == 1))", 0.8 / 0.2**2),
        ("E(sum((1 - x[j])*x[j+1], j, 1, oo))", 0.25 * 0.8 * 0.75 / 0.2),
        ("E(sum(L[j]*(1 - L[j+1]) + x[j], j, 1, oo))", 0.75 / 0.2),
        ("P(x[300] == 0 and x[2] == 1)/learning_curve(n=1)", 0.8),
    ],
)
def test_estimates_for_trials(bundled, question, truth):
    at = {"c": 0.2, "g": 0.25, "n": 4}
    assert close(bundled("all_or_none").estimate(question, at, subjects=4000), truth)


def test_slow_absorption_is_waited_for(model):
    study = model({}, {"p": 0.3}, {"x": "Bernoulli(p)"}, {"p": "p + (x - p)/10"})
    assert close(study.estimate("P(p[oo] == 1)", {}, subjects=2000), 0.3)


@pytest.mark.parametrize("question", ["E(sum(x[j], j, 1, oo))", "E(s[oo])"])
def test_what_never_settles_is_refused(model, question, monkeypatch):
    monkeypatch.setattr("derive.workers.serving.inside", True)  # work here, under the patch
    monkeypatch.setattr("derive.data.estimation._MOST_STEPS", 800)
    study = model({}, {"s": 0}, {"x": "Bernoulli(1/2)"}, {"s": "1 - s"})
    with pytest.raises(NoMethod, match="not settled"):
        study.estimate(question, {}, subjects=20)


def test_only_a_number_can_be_estimated(bundled):
    with pytest.raises(InputError, match="differs between subjects"):
        bundled("all_or_none").estimate("x[3]", {"c": 0.2, "g": 0.2})
    with pytest.raises(InputError, match="needed for n"):
        bundled("all_or_none").estimate("E(x[n])", {"c": 0.2, "g": 0.2})


@pytest.fixture(scope="module")
def switch():
    """It turns on at rate 1 and off at rate 3; a probe rings twice as fast while it is on."""
    clocks = {
        "on": {"rate": "1 - X", "update": {"X": 1}},
        "off": {"rate": "3*X", "update": {"X": 0}},
        "probe": {"rate": "1 + X", "draw": {"y": "Bernoulli(1/4 + X/2)"}},
    }
    scenarios = {
        "settled": {"begin": "asymptote"},
        "probed": {"begin": "asymptote", "after": "probe", "drawn": "y == 1"},
        "stuck": {"begin": "asymptote", "given": "X == 1", "without": ["on"]},
    }
    return derive.define(model={"start": {"X": 0}, "clocks": clocks}, scenarios=scenarios)


@pytest.mark.parametrize(
    ("question", "under", "truth"),
    [
        ("E(X[1/4])", "", (1 - exp(-1)) / 4),
        ("E(X[oo])", "", 1 / 4),
        ("E(first(X == 1))", "", 1),
        ("E(changes(X, 0, 2))", "settled", 3),
        ("E(count(probe, 1, 3))", "settled", 5 / 2),
        ("E(integral(s*X[s], s, 0, 2))", "settled", 1 / 2),
        ("E(before(X))", "probed", 2 / 3),
        ("E(last(X == 1))", "stuck", 1 / 3),
    ],
)
def test_estimates_for_clocks(switch, question, under, truth):
    assert close(switch.estimate(question, {}, under=under, subjects=3000), truth)


URN = {"A": 1, "B": 1}, {"k": "Bernoulli(A/(A + B))", "r": "Bernoulli(1/2 + d*k)"}
URN += ({"A": "A + k*r", "B": "B + (1 - k)*r"},)
COIN = {"x": "Bernoulli(1/2)"}


@pytest.mark.parametrize(
    ("tables", "question", "d"),
    [
        (URN, "E(k[oo])", 0.05),
        (URN, "E(k[oo])", 0.0005),
        (URN, "P(A[oo]/(A[oo] + B[oo]) > 1/2)", 0.0005),
        (({"s": 0}, {"x": "Bernoulli(d)"}, {"s": "max(s, x)"}), "P(s[oo] == 1)", 1e-9),
        (({"w": 1}, COIN, {"w": "w*(1 + d*(2*x - 1))"}), "E(w[oo])", 0.001),
        (({"s": 0}, COIN, {"s": "s + d*(2*x - 1)"}), "E(s[oo])", 0.1),
        (({"m": 0}, {"y": "Normal(1, 30)"}, {"m": "m + d*(y - m)/n"}), "E(m[oo])", 0.001),
        (({"s": 0}, {"x": "Bernoulli(d/n)"}, {"s": "s + x"}), "P(s[oo] == 0)", 0.0001),
        (({}, {"x": "Bernoulli(d/n)"}, {}), "E(sum(x[j], j, 1, oo))", 0.0001),
        (({"s": 0}, COIN, {"s": "x if d*n > 1 else 0"}), "E(s[oo])", 0.0001),
        (({"s": 0}, COIN, {"s": "s + d*x"}), "P(s[oo] > 1000)", 0.1),
        (({"s": 0}, COIN, {"s": "s + d*(2*x - 1)"}), "P(first(s > 50) < oo)", 0.25),
    ],
)
def test_an_estimate_that_still_drifts_is_refused(model, tables, question, d, monkeypatch):
    monkeypatch.setattr("derive.data.estimation._MOST_STEPS", 800)
    book = model({"d": "[0, 1/4]"}, *tables).workbook
    with pytest.raises(NoMethod, match="not settled"):
        derive.data.estimate(book, question, {"d": d}, subjects=2000)


def test_an_urn_without_drift_settles(model):
    assert close(model({"d": "[0, 1/4]"}, *URN).estimate("E(k[oo])", {"d": 0}, subjects=4000), 0.5)


def test_the_mean_of_a_limit_is_not_the_limit_of_the_means(model):
    study = model({}, {"w": 1}, COIN, {"w": "w*(1/2 + x)"})
    assert study.estimate("E(w[oo])", {}, subjects=2000).value == pytest.approx(0, abs=1e-9)
