"""The oracle itself, against sums done by hand."""

from dataclasses import replace
from fractions import Fraction

import pytest
import sympy as sp
from scipy import stats
from support import LINEAR, enumerated

import derive
from derive.errors import InternalError
from derive.model.distribution import Distribution
from derive.verify.crosscheck import crosschecked


def test_two_trials_by_hand():
    study, at = derive.define(**LINEAR), {"a": "1/2", "q": "1/3", "p_1": "1/2"}
    # p[2] is 3/4 with chance 1/3, and otherwise 1/4.
    assert enumerated(study, "E(p[2])", at) == Fraction(5, 12)
    assert enumerated(study, "Var(p[2])", at) == Fraction(1, 18)
    assert enumerated(study, "P(y[1] == 1 | x[2] == 1)", at) == Fraction(3, 5)


def test_a_random_start_makes_trials_dependent():
    study = derive.define(start={"p": "Uniform(0, 1)"}, draw={"x": "Bernoulli(p)"})
    assert enumerated(study, "P(x[3] == 1 | x[1] == 1, x[2] == 1)", {}) == Fraction(3, 4)


@pytest.mark.parametrize(
    ("name", "parameters", "peer"),
    [
        ("Binomial", (5, "3/10"), stats.binom(5, 0.3)),
        ("Poisson", ("7/4",), stats.poisson(1.75)),
        ("Uniform", (-1, 3), stats.uniform(-1, 4)),
        ("Normal", ("1/2", 2), stats.norm(0.5, 2)),
        ("Beta", (2, "7/2"), stats.beta(2, 3.5)),
    ],
)
def test_moments_of_each_law(name, parameters, peer):
    law = Distribution(name, *map(sp.Rational, parameters))
    for order in range(1, 5):
        assert float(law.moment(order)) == pytest.approx(peer.moment(order), rel=1e-12)


def test_a_wrong_formula_is_withheld():
    result = derive.define(**LINEAR).ask("E(p[n])").result
    with pytest.raises(InternalError, match="following every path"):
        crosschecked(replace(result, form=result.form + sp.Rational(1, 10**40)))


def test_an_index_is_not_the_parameter_of_its_name():
    study = derive.define(parameters={"k": "1..oo"}, start={"p": "1/3"}, draw={"x": "Bernoulli(p)"})
    assert study.ask("sum(k*P(x[1] + x[2] == k), k, 0, 2)").result.form.doit() == sp.Rational(2, 3)
