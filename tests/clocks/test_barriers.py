"""Absorption and passage in a symbolic number of levels, against exact linear systems."""

from fractions import Fraction

import pytest
import sympy as sp

import derive
from derive.errors import NoMethod

R = sp.Rational


def trials(start, draw, update, **parameters):
    return derive.define(parameters=parameters, start={"k": start}, draw=draw, update={"k": update})


ruin = trials(
    "k_0",
    {"x": "Bernoulli(p)"},
    "k + 2*x - 1 if 0 < k < N else k",
    N="2..oo",
    k_0="0..N",
    p="(0, 1)",
)
moran = trials(
    "k_0",
    {"b": "Bernoulli(p*k/(p*k + (1 - p)*(N - k)))", "d": "Bernoulli(k/N)"},
    "k + b - d",
    N="2..oo",
    k_0="1..N - 1",
    p="(0, 1)",
)
uneven = trials(
    "k_0",
    {"x": "Bernoulli(p*k/N)"},
    "k + 2*x - 1 if 0 < k < N else k",
    N="2..oo",
    k_0="1..N - 1",
    p="(0, 1)",
)


def steps(study, k, p):
    """The chances of a step up and of a step down, with 5 as the top level."""
    if study is moran:
        born = p * k / (p * k + (1 - p) * (5 - k))
        return born * R(5 - k, 5), (1 - born) * R(k, 5)
    up = p if study is ruin else p * k / 5
    return up, 1 - up


def exact(answer, **at):
    assert answer.status == "proved"
    return float(answer.value(**{name: str(value) for name, value in at.items()}))


@pytest.mark.parametrize("study", [ruin, moran, uneven], ids=["ruin", "moran", "uneven"])
@pytest.mark.parametrize("p", [R(1, 2), R(2, 3)])
def test_two_barriers(study, p):
    inner, top = sp.zeros(4), sp.zeros(4, 1)
    for i in range(4):
        up, down = steps(study, i + 1, p)
        inner[i, i] = 1 - up - down
        inner[i, max(i - 1, 0)] += down * int(i > 0)
        inner[i, min(i + 1, 3)] += up * int(i < 3)
        top[i] = up * int(i == 3)
    visits = (sp.eye(4) - inner).inv()
    mean = visits * sp.ones(4, 1)
    variance = ((2 * visits - sp.eye(4)) * mean)[1] - mean[1] ** 2
    truths = {
        "P(k[oo] == N)": (visits * top)[1],
        "P(first(k == 0) < oo)": 1 - (visits * top)[1],
        "E(first(k == 0 or k == N))": mean[1] + 1,
        "Var(first(k == 0 or k == N))": variance,
    }
    for question, truth in truths.items():
        assert exact(study.ask(question), N=5, k_0=2, p=p) == pytest.approx(float(truth)), question


def test_the_coupon_collector():
    study = trials(0, {"x": "Bernoulli(1 - k/N)"}, "k + x", N="1..oo")
    waits = [Fraction(6, i) for i in range(1, 7)]
    assert exact(study.ask("E(first(k == N))"), N=6) == pytest.approx(1 + sum(waits))
    assert exact(study.ask("Var(first(k == N))"), N=6) == pytest.approx(
        sum(w * w - w for w in waits)
    )


def test_a_population_dies_out_with_the_classical_chance():
    clocks = {
        "birth": {"rate": "b*k", "update": {"k": "k + 1"}},
        "death": {"rate": "d*k", "update": {"k": "k - 1"}},
    }
    parameters = {"b": "(0, oo)", "d": "(0, oo)", "k_0": "1..oo"}
    answer = derive.define(parameters=parameters, start={"k": "k_0"}, clocks=clocks).ask(
        "P(first(k == 0) < oo)"
    )
    assert exact(answer, b=3, d=2, k_0=2) == pytest.approx(4 / 9)
    assert exact(answer, b=2, d=2, k_0=2) == 1


def test_a_stationary_law_of_trials_needs_a_chain_that_can_rest():
    draw = {"x": "Bernoulli(k/N)", "y": "Bernoulli(1/2)"}
    lazy = trials(0, draw, "k + y*(1 - 2*x)", N="1..oo")
    assert exact(lazy.ask("P(k[oo] == 1)"), N=4) == 0.25
    with pytest.raises(NoMethod, match="go round"):
        trials(0, draw, "k + 1 - 2*x", N="1..oo").ask("P(k[oo] == 1)")


def test_a_scenario_of_trials():
    """After a trial at asymptote with y = 1, the mean has moved one step from q towards 1."""
    study = derive.define(
        parameters={"a": "(0, 1)", "q": "(0, 1)"},
        start={"p": 0},
        draw={"y": "Bernoulli(q)"},
        update={"p": "a*p + (1 - a)*y"},
        scenarios={"rewarded": {"begin": "asymptote", "after": "trial", "drawn": "y == 1"}},
    )
    answer = study.ask("E(p[n])", under="rewarded")
    assert exact(answer, a=R(1, 2), q=R(1, 4), n=3) == 1 / 4 + 3 / 4 / 8
