"""Floating point decides no comparison, and overflows in no softmax."""

from fractions import Fraction
from itertools import product
from math import comb, exp, log

import numpy as np
import pytest
from scipy.special import log_expit, log_softmax

from derive import data
from derive.emit import python
from derive.errors import InputError, NoMethod

COIN = {"x": "Bernoulli(1/2)"}


def generated(study, name, target="numpy"):
    file, namespace = study.workbook.derivation, {}
    exec(python.module_source(file, [], target, data.module_extras(file, target)), namespace)
    return namespace[name]


@pytest.mark.parametrize(
    ("start", "update", "question", "truth"),
    [
        (0, "s + x", "P(abs(s[11]/10 - 1/2) >= 1/5)", 0.34375),
        (1, "s*11/10 if x == 1 else s*10/11", "P(s[21] == 1)", comb(20, 10) / 2**20),
        (0, "s + (2*x - 1)/10", "P(s[13] > 0)", (1 - comb(12, 6) / 2**12) / 2),
        (0, "s + (2*x - 1)/10", "P(first(s >= 3/10) <= 4)", 1 / 8),
        (0, "s + x/10", "E(floor(10*s[21]))", 10),
        (0, "s + x/10", "E(ceil(10*s[21]))", 10),
        (0, "s + x", "P(sum(x[j]/10, j, 1, 6) == 3/10)", 20 / 64),
        (1, "s*10^x", "E(floor(log(s[7])/log(10)))", 3),
        (1, "s/2 if x == 1 else s", "P(s[200] > 0 and x[1] == 1)", 1 / 2),
        (1, "s if s < 3/10 + 1/100 else (s + 1/3)/2", "P(s[oo] == 1/3 and x[1] == 1)", 1 / 2),
    ],
)
def test_ties_in_a_question(model, start, update, question, truth):
    found = model({}, {"s": start}, COIN, {"s": update}).estimate(question, {}, subjects=20_000)
    assert abs(found.value - truth) < 4 * found.standard_error < 0.1


def staircase(model, **tables):
    """Steps of d, which stop at three tenths; the chance of a step up changes at 0."""
    return model(
        {"d": "(0, 1)", "q": "[0, 1]"},
        {"s": 0},
        {"x": "Bernoulli(q if s > 0 else 1/2 if s == 0 else 3/4)"},
        {"s": "s if s >= 3/10 else s + d*(2*x - 1)"},
        **tables,
    )


def steps(row):
    """The levels before each trial, in tenths."""
    levels = [0]
    for x in row:
        levels.append(levels[-1] + (2 * int(x) - 1) * (levels[-1] < 3))
    return levels[:-1]


@pytest.mark.parametrize("target", ["numpy", "numba"])
def test_ties_in_a_simulator(model, target):
    study = staircase(model, generate=["simulator"])
    at, sizes = {"d": 0.1, "q": 0.4}, {"subjects": 500, "trials": 60, "states": True}
    own = generated(study, "simulate", target)(**at, **sizes, seed=0)
    assert list(own) == ["x", "s"]
    for found in own, study.simulate(at, target=target, **sizes):
        levels = np.array(list(map(steps, found["x"])))
        np.testing.assert_allclose(found["s"], levels / 10, atol=1e-12)
        assert found["x"][levels == 0].mean() == pytest.approx(0.5, abs=0.03)


def test_ties_in_a_likelihood(model):
    study, rows = staircase(model, generate=["likelihood"]), list(product([0, 1], repeat=9))

    def truth(row):
        chances = [0.4 if s > 0 else 0.5 if s == 0 else 0.75 for s in steps(row)]
        return sum(log(p if x else 1 - p) for p, x in zip(chances, row))

    values = generated(study, "log_likelihood")(0.1, 0.4, rows)[0]
    np.testing.assert_allclose(values, list(map(truth, rows)))
    fit = study.fit(rows, fix={"d": Fraction(1, 10), "q": 0.4})
    assert fit.log_likelihood == pytest.approx(values.sum())


def test_sides_that_close_in_on_each_other_are_refused(model):
    rising = {"p": "p + (1 - p)/2"}
    with pytest.raises(NoMethod, match="too close"):
        model({}, {"p": 0}, COIN, rising).estimate("P(p[100] == 1)", {}, subjects=10)
    with pytest.raises(NoMethod, match="too close"):
        model({}, {"p": 0}, COIN, rising).estimate("P(p[100] > p[99])", {}, subjects=10)
    tables = {"generate": ["likelihood"]}
    study = model(
        {"q": "[0, 1]"}, {"p": 0}, {"x": "Bernoulli(q if p < 1 else 1/2)"}, rising, **tables
    )
    with pytest.raises(NoMethod, match="too close"):
        study.simulate({"q": 0.9}, trials=100)
    with pytest.raises(NoMethod, match="too close"):
        study.fit([[1, 1, 0] * 30])
    with pytest.raises(ValueError, match="too close"):
        generated(study, "log_likelihood")(0.9, [1, 1, 0] * 30)
    assert study.fit([[1, 1, 0] * 10]).estimates["q"] == pytest.approx(2 / 3)


def test_a_close_call_does_not_matter_where_the_cases_meet(model):
    update = {"Q": "Q + (a if x > Q else 1/4)*(x - Q)"}
    study = model({"a": "[0, 1]"}, {"Q": 0}, {"x": "Bernoulli(1)"}, update)
    found = study.simulate({"a": 0.5}, subjects=1, trials=100, states=True)
    np.testing.assert_allclose(found["Q"][0], 1 - 0.5 ** np.arange(100))


def test_a_whole_number_that_has_lost_its_last_digits(model):
    study = model({}, {"k": 1}, {"x": "Bernoulli(1 if mod(k, 2) == 1 else 0)"}, {"k": "3*k"})
    assert study.simulate({}, trials=30)["x"].all()
    with pytest.raises(NoMethod, match="floating point"):
        study.simulate({}, trials=50)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("base", ["exp(beta*{})", "2^(beta*{}/log(2))"])
def test_a_softmax_of_large_values(model, sign, base):
    values = sign * np.array([70, 79, 80] if sign > 0 else [180, 81, 80])
    terms = [base.format(f"Q_{k}") for k in range(3)]
    law = ", ".join(f"{term}/({' + '.join(terms)})" for term in terms)
    start = {f"Q_{k}": int(value) for k, value in enumerate(values)}
    tables = {"generate": ["likelihood"]}
    study = model({"beta": "[0, 20]"}, start, {"k": f"Categorical({law})"}, **tables)
    for target in "numpy", "numba":
        k = study.simulate({"beta": 10}, subjects=200_000, trials=2, target=target)["k"]
        assert 0 < np.mean(k != 2) < 2 * exp(-10)
    value, gradient = generated(study, "log_likelihood")(10, [[0], [1], [2]])
    np.testing.assert_allclose(value, log_softmax(10.0 * values), atol=1e-12)
    mean = values @ np.exp(log_softmax(10.0 * values))
    np.testing.assert_allclose(gradient[:, 0], values - mean, atol=1e-10)


@pytest.mark.parametrize(
    "law",
    [
        "Bernoulli(expit(b*Q))",
        "Bernoulli(exp(b*(Q + 5))/(exp(b*(Q + 5)) + exp(5*b)))",
        "Bernoulli(expit(b*Q) if n < 5 else 1/2)",
        "Categorical(1 - expit(b*Q), expit(b*Q))",
    ],
)
@pytest.mark.parametrize("b", [-900, -50, 0, 50, 900])
def test_a_logistic_far_in_its_tails(model, law, b):
    study = model({"b": "(-oo, oo)"}, {"Q": 1}, {"x": law}, generate=["likelihood"])
    value, gradient = generated(study, "log_likelihood")(b, [[0], [1]])
    np.testing.assert_allclose(value, log_expit([-b, b]), atol=1e-11)
    slopes = np.exp(log_expit([b, -b])) * [-1, 1]
    np.testing.assert_allclose(gradient[:, 0], slopes, atol=1e-11)


def test_another_overflow_is_an_error(model):
    study = model({"b": "[0, oo)"}, {"v": 9, "w": 10}, {"x": "Bernoulli(w^b/(v^b + w^b))"})
    with pytest.raises(InputError, match="overflows"):
        study.simulate({"b": 400}, trials=1)
