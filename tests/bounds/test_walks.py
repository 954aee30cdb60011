"""Closed forms for walks, against linear systems and long runs in floating point."""

from decimal import Decimal
from math import log

import numpy as np
import pytest

import derive


def absorbed(start, step):
    """The first-step equation on 121 levels, solved as a linear system."""
    p = 1 / (1 + np.exp(-(start + step * np.arange(-60, 61))))
    system = np.eye(121) - np.diag(p[:-1], 1) - np.diag(1 - p[1:], -1)
    return np.linalg.solve(system, np.eye(121)[-1] * p[-1])[60]


@pytest.mark.parametrize(
    ("model", "given", "at"),
    [
        ("logit", ["a == b"], {"b": log(2), "L_1": log(3)}),
        ("symmetric_beta", [], {"b": 2, "v_1": 3}),
        ("beta_in_p", [], {"b": 2, "p_1": "0.75"}),
    ],
)
@pytest.mark.parametrize("question", ["P(p[oo] == 1)", "E(p[oo])", "1 - P(p[oo] == 0)"])
def test_absorption_on_any_scale(studies, model, given, at, question):
    answer = studies[model].ask(question, given=given)
    assert answer.status == "proved"
    assert float(answer.value(**at)) == pytest.approx(absorbed(log(3), log(2)), rel=1e-12)


def test_a_start_on_a_barrier_stays_there(studies):
    answer = studies["beta_in_p"].ask("P(p[oo] == 1)")
    assert [answer.value(b=2, p_1=start) for start in (0, 1)] == [0, 1]


def luce_means(up, down, pi, trials):
    """E(p[n]) where a correct prediction moves `up` levels of log 2, and a wrong one `down`."""
    levels = np.arange(-700, 701)
    p, law, means = 1 / (1 + 2.0**-levels), (levels == 0).astype(float), []
    for _ in range(trials):
        means.append(law @ p)
        moves = [
            (p * pi, up),
            ((1 - p) * pi, down),
            (p * (1 - pi), -down),
            ((1 - p) * (1 - pi), -up),
        ]
        law = sum(np.roll(law * chance, step) for chance, step in moves)
    return means


def test_luces_asymptote_is_a_time_average_on_a_periodic_lattice(studies):
    answer = studies["luce"].ask("average(E(p[n]))")
    value = float(answer.value(a=2, b=8, pi="0.6", v_1=1))
    *_, odd, even = luce_means(1, 3, 0.6, 1500)
    assert answer.status == "proved"
    assert abs(odd - even) > 1e-9 and (odd + even) / 2 == pytest.approx(value, rel=1e-10)
    with pytest.raises(derive.NoMethod):
        studies["luce"].ask("E(p[oo])").value(a=2, b=8, pi="0.6", v_1=1)


@pytest.mark.parametrize(("pi", "limit"), [("0.95", 1), ("0.05", 0)])
def test_outside_the_lamperti_suppes_condition(studies, pi, limit):
    assert studies["luce"].ask("E(p[oo])").value(a=2, b=8, pi=pi, v_1=1) == limit
    assert luce_means(1, 3, float(pi), 200)[-1] == pytest.approx(limit, abs=1e-6)


def test_a_question_that_is_the_same_at_both_ends_needs_no_chance_of_either(studies):
    """With the stronger reward, the walk runs off to either end."""
    assert studies["luce"].ask("P(p[oo] == 0 or p[oo] == 1)").value(a=8, b=2, pi="0.6", v_1=1) == 1


def test_experimenter_controlled_asymptotes(studies):
    mean, sure = map(studies["beta_prediction"].ask, ("E(p[oo])", "P(p[oo] == 1)"))
    assert [mean.value(b=2, v_1=3, pi=pi) for pi in ("0.4", "0.5", "0.6")] == [0, Decimal("0.5"), 1]
    assert [sure.value(b=2, v_1=3, pi=pi) for pi in ("0.4", "0.6")] == [0, 1]
    with pytest.raises(derive.NoMethod):  # the walk comes back for ever, and has no limit
        sure.value(b=2, v_1=3, pi="0.5")
    assert studies["two_colours"].ask("E(p[oo])").value(a=3, b=1, pi="0.5") == Decimal("0.75")


def test_an_urn_under_subject_control():
    study = derive.define(
        start={"R": "1", "W": "1"},
        draw={"x": "Bernoulli(R/(R + W))"},
        update={"R": "R + (1 if x == 1 else 3)", "W": "W + (2 if x == 1 else 0.5)"},
    )
    random, (red, white) = np.random.default_rng(0), np.ones((2, 200))
    for _ in range(3000):
        x = random.random(200) < red / (red + white)
        red, white = red + np.where(x, 1, 3), white + np.where(x, 2, 0.5)
    share = study.ask("E(R[oo]/(R[oo] + W[oo]))").value()
    assert float(share) == pytest.approx(np.mean(red / (red + white)), abs=2e-3)


def test_learning_is_complete_but_errors_never_stop_in_the_urn(studies):
    assert studies["urn"].ask("E(p[oo])").formula == "0"
    assert studies["urn"].ask("E(sum(x[j], j, 1, oo))").formula == "oo"
    assert studies["beta"].ask("E(p[oo])").formula == "0"


def test_the_average_of_an_oscillation():
    study = derive.define(parameters={"c": "[0, 1]"}, start={"s": "c"}, update={"s": "1 - s"})
    assert study.ask("average(E(s[n]))").formula == "1/2"
    assert study.ask("average(E(s[n]^2))").value(c="0.2") == Decimal("0.34")


def test_the_average_of_a_lagged_product(studies):
    at = {"a": "0.5", "b": "0.7", "pi": "0.6", "p_1": "0.5"}
    average = studies["four_events"].ask("average(E(x[n]*x[n+1]))").value(**at)
    assert abs(average - studies["four_events"].ask("E(x[n]*x[n+1])").value(n=200, **at)) < 1e-18
