"""Simulating and then fitting recovers the gallery's parameters, with honest intervals."""

import numpy as np
import pytest

# The truth, what is fixed, what is observed, and the subjects and trials of one experiment.
GALLERY = {
    "all_or_none": ({"c": 0.2, "g": 0.3}, {}, "x", 60, 15),
    "two_stage": ({"a": 0.4, "b": 0.2, "q": 0.4}, {}, "x", 80, 15),
    "knowledge_tracing": ({"L_0": 0.3, "T": 0.2, "G": 0.2, "S": 0.1}, {}, "x", 120, 10),
    "pattern_model": ({"c": 0.4, "pi": 0.7}, {"N": 3, "k_1": 1}, "x y", 30, 15),
    "softmax_choice": ({"alpha": 0.3, "beta": 4, "pi_0": 0.3, "pi_1": 0.7}, {}, "x r", 30, 20),
    "rescorla_wagner": (
        {"q": 0.4, "pi_0": 0.3, "pi_1": 0.7}, {"alpha_A": 0.1, "alpha_B": 0.2}, "b r", 20, 10
    ),
    "gradient_descent": ({"sigma": 2}, {"eta": 0.1, "h": 1, "w_1": 3}, "xi", 20, 10),
}  # fmt: skip
EXPERIMENTS = 200


@pytest.mark.parametrize("name", GALLERY)
def test_intervals_cover_at_their_stated_rate(bundled, name):
    truth, fixed, observed, subjects, trials = GALLERY[name]
    study = bundled(name)
    table = study.simulate(truth | fixed, subjects=EXPERIMENTS * subjects, trials=trials).columns
    table = {column: table[column] for column in ["subject", "trial", *observed.split()]}
    table["experiment"] = table["subject"] % EXPERIMENTS
    layout = {"subject": ["experiment", "subject"], "score": observed.split()}
    fits = study.fit(table, fix=fixed, by="experiment", starts=1, **layout)
    assert fits.failures == 0
    for parameter, value in truth.items():
        misses = np.array([fit.estimates[parameter] - value for fit in fits.values()])
        errors = np.array([fit.standard_errors[parameter] or 0 for fit in fits.values()])
        # Three standard errors of a share of 200 are 0.046 at 95%, and 0.1 at 68%.
        assert np.mean(abs(misses) < 1.96 * errors) == pytest.approx(0.95, abs=0.046)
        assert np.mean(abs(misses) < errors) == pytest.approx(0.683, abs=0.1)


def test_many_subjects_with_a_hidden_state(bundled):
    truth, study = GALLERY["knowledge_tracing"][0], bundled("knowledge_tracing")
    x = study.simulate(truth, subjects=5000, trials=12)["x"]
    pooled = study.fit({"x": x})
    rows = {"subject": np.arange(x.size) // 12, "trial": np.arange(x.size) % 12, "x": x.ravel()}
    apart = study.fit(
        rows | {"all": np.zeros(x.size)}, subject=["all", "subject"], by="all", starts=1
    )[0]
    assert pooled.estimates == pytest.approx(apart.estimates, abs=1e-5)
    assert pooled.standard_errors == pytest.approx(apart.standard_errors, rel=1e-3)
    assert all(
        abs(pooled.estimates[k] - v) < 3.5 * pooled.standard_errors[k] for k, v in truth.items()
    )


def test_the_number_of_patterns(bundled):
    study = bundled("pattern_model")
    simulated = study.simulate({"N": 3, "k_1": 1, "c": 0.6, "pi": 0.7}, subjects=600, trials=12)
    fit = study.fit(simulated, hidden=["e"], given=["y"], starts=2)
    assert (fit.estimates["N"], fit.estimates["k_1"]) == (3, 1)
    assert abs(fit.estimates["c"] - 0.6) < 3.5 * fit.standard_errors["c"]


def test_the_balls_of_an_urn_are_known_only_in_proportion(bundled):
    study, truth = bundled("friedman_urn"), {"a": 3, "b": 1, "W_1": 4, "B_1": 1}
    simulated = study.simulate(truth, subjects=20_000, trials=10)
    assert study.fit(simulated, fix={"b": 1}).estimates == {"a": 3, "W_1": 4, "B_1": 1}
    assert study.fit(simulated, starts=2).unidentified == tuple(truth)
