import numpy as np
import pytest
from scipy.stats import chi2

import derive
from derive.data.contingency import contingency
from derive.data.reading.layouts import Layout
from derive.data.reading.observations import observe
from derive.errors import InputError, NoMethod

UNIT = "[0, 1]"
TOSSES = np.array([[1, 1, 0, 1], [1, 0, 0, 1], [1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0]])


def height(heads, tosses):
    return heads * np.log(heads / tosses) + (tosses - heads) * np.log(1 - heads / tosses)


def test_nesting_is_found_whatever_the_parameters_are_called(model, tmp_path):
    studies = {
        "steady": model({"z": "(-oo, oo)"}, {}, {"x": "Bernoulli(expit(z))"}),
        "halves": model({"a": UNIT, "b": UNIT}, {}, {"x": "Bernoulli(a if n <= 2 else b)"}),
        "$falling$": model({"a": UNIT}, {}, {"x": "Bernoulli(a/n)"}),
    }
    found = derive.compare(studies, TOSSES, statistics=["x[1] + x[2]", "P(x[4] == 1 | x[1] == 1)"])
    (test,) = found.tests
    ratio = 2 * (height(8, 10) + height(3, 10) - height(11, 20))
    assert (test.restricted, test.general, test.degrees_of_freedom) == ("steady", "halves", 1)
    assert (test.statistic, test.p_value) == pytest.approx((ratio, chi2.sf(ratio, 1)))
    assert found.fits["steady"].aic == pytest.approx(2 - 2 * height(11, 20))
    early, late = found.statistics
    assert (early.observed, late.observed) == pytest.approx((1.6, 0.5))
    assert abs(early.predicted["steady"] - 1.1) < 4 * early.simulation_errors["steady"] < 0.01
    assert abs(late.predicted["halves"] - 0.3) < 4 * late.simulation_errors["halves"] < 0.01
    np.testing.assert_allclose(found.curves["halves"], [0.8, 0.8, 0.3, 0.3], atol=0.005)
    found.plot(tmp_path / "curves.svg")
    assert "$falling$" in (tmp_path / "curves.svg").read_text()


def test_feedback_answers_the_simulated_subject(bundled):
    study = bundled("softmax_choice")
    real = study.simulate(
        {"alpha": 0.3, "beta": 5, "pi_0": 0.2, "pi_1": 0.8}, subjects=300, trials=20
    )
    (row,) = derive.compare([study], real, given=["r"], statistics=["E(x[20])"]).statistics
    assert abs(row.predicted["softmax_choice"] - row.observed) < 3 * row.standard_error


def test_only_likelihoods_of_the_same_draws_are_compared(model):
    one = model({"a": UNIT}, {}, {"x": "Bernoulli(a)"})
    both = model({"a": UNIT}, {}, {"x": "Bernoulli(a)", "y": "Bernoulli(a)"})
    with pytest.raises(InputError, match="different draws"):
        derive.compare([one, both], {"x": TOSSES, "y": TOSSES})
    with pytest.raises(InputError, match="no model has b"):
        derive.compare([one], TOSSES, fix={"b": 1})


def test_predictions_for_sequences_of_very_different_lengths(model):
    rows = [[1, 0] * 150, *[[1, 0]] * 400]
    study = model({"q": UNIT}, {}, {"x": "Bernoulli(q)"})
    found = derive.compare([study], rows, statistics=["sum(x[j], j, 1, oo)", "E(x[299])"])
    assert [row.observed for row in found.statistics] == pytest.approx([550 / 401, 1])
    for row, truth in zip(found.statistics, [550 / 401, 1 / 2]):
        assert abs(row.predicted["model"] - truth) < 4 * row.simulation_errors["model"]
    assert found.observed_curve.tolist() == [1, 0] * 150


@pytest.fixture(scope="module")
def silent(model):
    """It does not say that the payoff depends on the choice."""
    draws = {"x": "Bernoulli(expit(b*Q))", "r": "Bernoulli(1/2)"}
    return model({"b": "[0, 20]"}, {"Q": 0}, draws, {"Q": "Q + ((2*r - 1)*(2*x - 1) - Q)/4"})


def experiment(chance, subjects=30, trials=80, seed=0):
    """Subjects who match r. Its chance is a function of the subject, n, x and the last r."""
    rng, (x, r) = np.random.default_rng(seed), np.zeros((2, subjects, trials))
    who, lean = np.arange(subjects), np.zeros(subjects)
    for n in range(trials):
        x[:, n] = rng.random(subjects) < 1 / (1 + np.exp(-5 * lean))
        r[:, n] = rng.random(subjects) < chance(who, n, x[:, n], r[:, n - 1])
        lean += (2 * r[:, n] - 1 - lean) / 4
    return {"x": x, "r": r}


@pytest.mark.parametrize(
    ("chance", "contingent"),
    [
        (lambda who, n, x, last: 0.3 + 0.4 * x, True),
        (lambda who, n, x, last: 0.2 + 0.6 * (x == who % 2), True),
        (lambda who, n, x, last: 0.2 + 0.6 * (x == (who + n // 20) % 2), True),
        (lambda who, n, x, last: 0.7, False),
        (lambda who, n, x, last: 0.1 + 0.8 * (who % 2), False),
        (lambda who, n, x, last: 0.1 + 0.8 * last, False),
        (lambda who, n, x, last: 0.1 + 0.8 * ((who + n // 20) % 2), False),
        (lambda who, n, x, last: n // 5 % 2, False),
    ],
)
def test_dependence_on_the_response_is_told_from_a_schedule(silent, chance, contingent):
    own = silent.workbook.derivation.model
    for seed in range(5):
        real = observe(own, experiment(chance, seed=seed), Layout(), ["r"])
        assert bool(contingency(own, real, ["r"])) == contingent


def test_payoffs_that_depend_on_the_choice_are_not_replayed(silent):
    real = experiment(lambda who, n, x, last: 0.2 + 0.6 * x)
    found = derive.compare([silent], real, given="r")
    assert "r depends on x" in found.refusals["model"] and found.fits["model"].converged
    assert {row.predicted["model"] for row in found.statistics} == {None}
    with pytest.raises(NoMethod, match="r depends on x"):
        silent.simulate({"b": 1}, outcomes=real, given="r")
    yoked = silent.simulate({"b": 1}, outcomes={"r": real["r"]}, given="r")
    np.testing.assert_array_equal(yoked["r"], real["r"])
