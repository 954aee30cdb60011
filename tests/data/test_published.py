"""Figures from public data, against values found independently by 40-digit Newton iteration."""

import csv
import json
from collections import defaultdict
from math import exp, log

import numpy as np
import pytest
from scipy.optimize import minimize

LINEAR, BETA, EQUAL = (
    f"derivations/sternberg/{name}.toml"
    for name in ("commuting_operators", "beta_shuttlebox", "beta_single_event")
)


@pytest.fixture(params=["solomon_wynne.csv", "dogs.dat"])
def dogs(request, public):
    codes = ["--code", "S=1", "--code", ".=0"] * request.param.endswith("dat")
    return [public / request.param, *codes]


def six(values):
    return {name: value and round(value, 6) for name, value in values.items()}


def test_the_chapters_models_on_the_dogs(run, dogs):
    fix = ["--fix", "commuting_operators:p_1=1"]
    report = json.loads(run("compare", LINEAR, BETA, EQUAL, "--data", *dogs, *fix, "--json").stdout)
    linear, beta, equal = report["models"]
    assert six(linear["estimates"]) == {"alpha_1": 0.785911, "alpha_2": 0.924300}
    assert six(linear["standard_errors"]) == {"alpha_1": 0.019078, "alpha_2": 0.010958}
    assert six(beta["estimates"]) == {"p_1": 0.856915, "beta_1": 0.701533, "beta_2": 0.811126}
    assert six(beta["standard_errors"]) == {"p_1": 0.027982, "beta_1": 0.026281, "beta_2": 0.034943}
    assert six(equal["estimates"]) == {"p_1": 0.885497, "beta": 0.745366}
    heights = [round(fit["log_likelihood"], 6) for fit in report["models"]]
    assert heights == [-273.986637, -283.444582, -285.841770]
    (test,) = report["likelihood_ratio_tests"]
    assert (test["restricted"], test["general"]) == ("beta_single_event", "beta_shuttlebox")
    assert (round(test["statistic"], 4), test["degrees_of_freedom"]) == (4.7944, 1)
    assert [round(row["observed"], 2) for row in report["statistics"]] == [
        7.8,
        2.52,
        4.5,
        3.3,
        12.33,
    ]


def test_the_linear_models_start_lies_on_its_bound(run, dogs):
    report = json.loads(run("fit", LINEAR, *dogs, "--json").stdout)
    assert six(report["estimates"]) == {"alpha_1": 0.785911, "alpha_2": 0.924300, "p_1": 1}
    assert report["at_bound"] == ["p_1"]
    assert report["standard_errors"]["p_1"] is None


def test_softmax_on_a_selection_task_as_it_was_saved(run, public):
    sequences = defaultdict(list)
    with (public / "rlddm_data.csv").open() as file:
        for row in csv.DictReader(file):
            cells = [float(row[name]) for name in ("trial", "response", "feedback")]
            sequences[row["subj_idx"], row["split_by"]].append(cells)

    def cost(parameters):
        (alpha, beta), total = parameters, 0.0
        for rows in sequences.values():
            values = [0.5, 0.5]
            for _, choice, reward in sorted(rows):
                chosen = int(choice)
                total += log(1 + exp(beta * (values[1 - chosen] - values[chosen])))
                values[chosen] += alpha * (reward - values[chosen])
        return total

    truth = minimize(cost, [0.2, 2.5], method="Nelder-Mead", options={"xatol": 1e-6})
    options = (
        "--column x=response --column r=feedback --given r --subject subj_idx --subject split_by"
    )
    file = "derivations/gallery/softmax_choice.toml"
    report = json.loads(
        run("fit", file, public / "rlddm_data.csv", *options.split(), "--json").stdout
    )
    np.testing.assert_allclose(list(report["estimates"].values()), truth.x, rtol=1e-5)
    assert report["log_likelihood"] == pytest.approx(-truth.fun, abs=1e-7)
    assert report["observations"] == 5280
    assert report["missing_trials"] == sum(max(rows)[0] - len(rows) for rows in sequences.values())
