"""Estimation from summaries, against solutions found by hand or from the generator matrix."""

import csv
import json

import numpy as np
import pytest
from scipy.linalg import expm, null_space
from scipy.optimize import minimize
from scipy.stats import binom
from support import ROOT

from derive.errors import InputError, NoMethod


def test_equating_a_result_to_its_value(bundled):
    study, fix = bundled("all_or_none"), {"g": 0.5}
    fit = study.fit_summaries(observed={"total_errors": (4, 0.2)}, fix=fix)
    assert fit.estimates == pytest.approx({"c": 0.5 / 4})
    assert fit.standard_errors == pytest.approx({"c": 0.2 * 0.5 / 16})
    with pytest.raises(NoMethod, match="no parameters give"):
        study.fit_summaries(observed={"total_errors": 0.1}, fix=fix)
    assert study.fit_summaries(observed={"total_errors": 4}).unidentified == ("c", "g")
    with pytest.raises(InputError, match="depends on n"):
        study.fit_summaries(observed={"learning_curve": 0.1}, fix=fix)


def test_the_rate_from_the_total_of_responses(run, tmp_path):
    """The chapter's Eq. 93."""
    (tmp_path / "m.toml").write_text("""
        parameters = { alpha = "[0, 1]" }
        [model]
        start = { p = "1/2" }
        draw = { x = "Bernoulli(p)", y = "Bernoulli(0.8)" }
        update = { p = "alpha*p + (1 - alpha)*y" }
    """)
    total = 20 * 0.8 - 0.3 * (1 - 0.9**20) / 0.1
    done = run(
        "fit", tmp_path / "m.toml", "--equate", f"E(sum(x[j], j, 1, 20)) = {total}", "--json"
    )
    report = json.loads(done.stdout)
    assert report["estimates"] == pytest.approx({"alpha": 0.9})
    assert (report["standard_errors"], report["log_likelihood"]) == ({"alpha": None}, None)


def test_equating_to_values_measured_on_data(bundled):
    x = np.array([[1, 1, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 0, 1, 0]])
    fit = bundled("all_or_none").fit_summaries(
        observed=["total_errors"], data={"x": x}, fix={"g": 0.5}
    )
    assert fit.estimates == pytest.approx({"c": 0.5 / 2})
    assert fit.standard_errors == pytest.approx({"c": x.sum(axis=1).std(ddof=1) / 2 * 0.5 / 4})


def test_a_series_that_is_slow_near_an_open_end(bundled):
    """The chapter's Eq. 83, summed directly."""
    total = sum(0.5**k / (1 - 0.9**k) for k in range(1, 80))
    fit = bundled("commuting_operators").fit_summaries(
        observed={"total_errors": total}, fix={"p_1": 0.5, "alpha_2": 1}
    )
    assert fit.estimates == pytest.approx({"alpha_1": 0.9})


def test_a_table_of_counts(bundled):
    study, table = bundled("all_or_none"), {"P(x[2] == 1)": 30, "P(x[2] == 0)": 70}
    fit = study.fit_summaries(counts=table, fix={"g": 0.5})
    assert fit.estimates == pytest.approx({"c": 0.4})
    assert fit.standard_errors == pytest.approx({"c": 2 * (0.21 / 100) ** 0.5})
    assert fit.log_likelihood == pytest.approx(binom.logpmf(30, 100, 0.3))
    with pytest.raises(InputError, match="must sum to 1"):
        study.fit_summaries(counts={"P(x[2] == 1)": 30, "P(x[3] == 0)": 70})


def leaving(N, c, rate, mu, pi=0.625):
    """The chances at asymptote of leaving response 1, and 0, in a tick of Model I."""
    states = [(x, k) for x in (1, 0) for k in range(x, N + x)]
    moves = np.zeros((2 * N, 2 * N))
    for i, (x, k) in enumerate(states):
        if (1 - x, k) in states:
            moves[i, states.index((1 - x, k))] += rate * (1 - k / N if x else k / N)
        moves[i, states.index((1 - x, k + 1 - 2 * x))] += mu * c * (1 - pi if x else pi)
    moves -= np.diag(moves.sum(axis=1))
    joint = null_space(moves.T) * expm(moves)
    return joint[:N, N:].sum() / joint[:N].sum(), joint[N:, :N].sum() / joint[N:].sum()


def test_c_and_lambda_from_table_5(run):
    table = "derivations/stimulus_sampling/table_5.csv"
    with (ROOT / table).open() as file:
        sessions = np.array([int(row["count"]) for row in csv.DictReader(file)]).reshape(4, 4)

    def cost(parameters):
        chances = [leaving(18, *parameters, mu) for mu in (0.108, 0.0269) * 2]
        return -(sessions * np.log([[1 - a, a, b, 1 - b] for a, b in chances])).sum()

    truth = minimize(cost, [0.38, 0.075], method="Nelder-Mead", options={"xatol": 1e-8}).x
    options = ["--counts", table, "--fix", "N=18", "--fix", "pi=0.625", "--json"]
    report = json.loads(run("fit", "derivations/stimulus_sampling/model_1.toml", *options).stdout)
    assert report["estimates"] == pytest.approx(dict(zip(["c", "lambda"], truth)), rel=1e-5)


@pytest.mark.parametrize("rows", ["P(x[1] == 1),2.623\nP(x[1] == 0),987", "P(x[1] == 1),54.074"])
def test_a_point_in_a_count_may_mark_thousands(model, tmp_path, rows):
    (tmp_path / "c.csv").write_text(f"question,count\n{rows}\n")
    with pytest.raises(InputError, match="c.csv:2: .*thousands"):
        model({"q": "[0, 1]"}, {}, {"x": "Bernoulli(q)"}).fit_summaries(counts=tmp_path / "c.csv")
