"""Simulated paths against exact probabilities."""

import csv

import numpy as np
import pytest
from scipy import stats
from support import enumerated

import derive
from derive import data
from derive.emit import python
from derive.errors import InputError

TRACING = {"L_0": 0.3, "T": 0.2, "G": 0.2, "S": 0.1}
SAMPLING = {"N": 3, "lambda": 1, "mu": 2, "c": 0.5, "pi": 0.7, "X_0": 1, "k_0": 1}
LAWS = {
    "Bernoulli(0.00001)": stats.bernoulli(0.00001),
    "Bernoulli(q)": stats.bernoulli(0.3),
    "Bernoulli(1)": stats.bernoulli(1),
    "Categorical(q, 0, 1/2, 1/2 - q)": stats.rv_discrete(values=([0, 2, 3], [0.3, 0.5, 0.2])),
    "Binomial(200, q)": stats.binom(200, 0.3),
    "Poisson(10*q)": stats.poisson(3),
    "Uniform(q, 2)": stats.uniform(0.3, 1.7),
    "Normal(q, 2)": stats.norm(0.3, 2),
    "Beta(q, 2)": stats.beta(0.3, 2),
}


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_every_law_and_the_update(model, target):
    draws = {f"x_{k}": law for k, law in enumerate(LAWS)}
    study = model({"q": "(0, 1/2]"}, {"s": "Bernoulli(q)"}, draws, {"s": "s + n*x_1"})
    found = study.simulate({"q": 0.3}, subjects=50_000, trials=4, states=True, target=target)
    for draw, law in zip(draws, LAWS.values()):
        for point in law.ppf([0.1, 0.5, 0.9]):
            share, error = law.cdf(point), np.sqrt(law.cdf(point) * law.sf(point) / 200_000)
            assert abs(np.mean(found[draw] <= point) - share) <= 4 * error
    np.testing.assert_array_equal(np.diff(found["s"]), [1, 2, 3] * found["x_1"][:, :-1])
    pairs = np.corrcoef([*found["x_1"].T, *found["x_6"].T, np.roll(found["x_1"][:, 0], 1)])
    assert np.abs(pairs - np.eye(9)).max() < 4 / 50_000**0.5


def test_whole_sequences_have_their_exact_probabilities(bundled):
    study = bundled("knowledge_tracing")
    x = study.simulate(TRACING, subjects=100_000, trials=3)["x"]
    events = [f"x[1] == {k >> 2} and x[2] == {k >> 1 & 1} and x[3] == {k & 1}" for k in range(8)]
    expected = [100_000 * float(enumerated(study, f"P({event})", TRACING)) for event in events]
    assert stats.chisquare(np.bincount(x @ [4, 2, 1]), expected).pvalue > 0.001


def at(values):
    return [word for name, value in values.items() for word in ("--at", f"{name}={value}")]


def test_the_command_is_reproducible(run, tmp_path):
    words = ["simulate", "derivations/gallery/knowledge_tracing.toml", *at(TRACING)]
    words += ["--subjects", 20, "--trials", 3, "--seed"]
    run(*words, 5, "-o", tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    assert text == run(*words, 5).stdout != run(*words, 6).stdout
    header, *rows = csv.reader(text.split())
    assert header == ["subject", "trial", "x", "e"]
    assert [row[:2] for row in rows] == [[str(i), str(n)] for i in range(1, 21) for n in (1, 2, 3)]


def test_clocks_give_a_row_an_event(run):
    file = "derivations/stimulus_sampling/model_1.toml"
    text = run("simulate", file, *at(SAMPLING), "--subjects", 500, "--until", 4).stdout
    rows = list(csv.DictReader(text.split()))
    assert list(rows[0]) == ["subject", "time", "clock", "X", "k"]
    moments = [(int(row["subject"]), float(row["time"])) for row in rows]
    assert moments == sorted(moments) and all(0 < time <= 4 for _, time in moments)
    for clock, mean in {"resample": 2000, "reinforce": 4000}.items():
        assert abs(sum(row["clock"] == clock for row in rows) - mean) < 4 * mean**0.5


def test_following_a_real_sequence_of_outcomes(model):
    draws = {"x": "Bernoulli(p)", "y": "Bernoulli(q)"}
    study = model({"q": "[0, 1]"}, {"p": 0}, draws, {"p": "y"})
    real = {"subject": list("aaabb"), "trial": [1, 2, 3, 1, 2], "y": [1, 0, 1, 0, 1]}
    table = study.simulate({}, outcomes=real, given=["y"]).columns
    assert {name: column.tolist() for name, column in table.items()} == real | {
        "x": [0, 1, 0, 0, 0]
    }


def test_a_probability_past_one_is_not_clipped(model):
    study = model({"a": "[0, 1/1000]"}, {"p": 0}, {"x": "Bernoulli(p)"}, {"p": "p + a"})
    with pytest.raises(InputError, match="p <= 1"):
        study.simulate({"a": 0.001}, subjects=2, trials=1100)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"T": 0.1}, {"trials": 3}, "needed for L_0, G, S"),
        (TRACING | {"T": 2}, {"trials": 3}, "outside"),
        (TRACING, {}, "--trials"),
        (TRACING, {"until": 3}, "--trials"),
        (TRACING, {"trials": 2.5}, "whole number"),
    ],
)
def test_bad_requests(bundled, values, options, message):
    with pytest.raises(InputError, match=message):
        bundled("knowledge_tracing").simulate(values, **options)


def generated(study):
    file, namespace = study.workbook.derivation, {}
    exec(python.module_source(file, [], "numpy", data.module_extras(file)), namespace)
    return namespace["simulate"]


def test_the_generated_simulator_draws_the_same_paths(bundled):
    study, values = bundled("softmax_choice"), {"alpha": 0.3, "beta": 4, "pi_0": 0.3, "pi_1": 0.7}
    options = {"subjects": 7, "trials": 9, "seed": 3, "states": True}
    found, own = generated(study)(**values, **options), study.simulate(values, **options)
    assert list(found) == ["x", "r", "Q_0", "Q_1"]
    for name, grid in found.items():
        np.testing.assert_array_equal(grid, own[name])


def test_the_generated_simulator_of_clocks():
    clocks = {"death": {"rate": "lambda*k", "update": {"k": "k - 1"}}}
    study = derive.define(
        generate=["simulator"],
        parameters={"lambda": "(0, oo)"},
        model={"start": {"k": 5}, "clocks": clocks},
    )
    found = generated(study)(lambda_=0.5, until=2, subjects=20_000, seed=0)
    assert found["k"][:, -1].mean() == pytest.approx(5 / np.e, abs=0.03)
