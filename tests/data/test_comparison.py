import numpy as np
import pytest
from scipy.stats import chi2

import derive
from derive.errors import InputError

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
