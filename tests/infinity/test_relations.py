"""Relations that must hold between answers, on random models with a real state."""

import os
import random
from contextlib import suppress

import numpy as np
import pytest

import derive

SEEDS = range(int(os.environ.get("DERIVE_SEEDS", 10)))


def random_operators(seed):
    """Two linear operators on a probability, each as a rate and a fixed point."""
    chooser = random.Random(seed)
    rates, points = ["1/4", "1/2", "3/4", "0", "1"], ["0", "1", "0", "1", "1/2"]
    operators = [(chooser.choice(rates), chooser.choice(points)) for _ in range(2)]
    return operators, chooser.choice(["p", "p", "1 - p", "1/3"])


def study_of(seed, **more):
    (hit, miss), chance = random_operators(seed)
    moved = "{0}*p + (1 - {0})*{1}"
    update = f"{moved.format(*hit)} if x == 1 else {moved.format(*miss)}"
    return derive.define(
        start={"p": "2/5"}, draw={"x": f"Bernoulli({chance})"}, update={"p": update}, **more
    )


def late_means(seed, trials=1500, cells=20000):
    """E(p) on the last two trials, by the backward equation on a fine grid."""
    operators, chance = random_operators(seed)
    p = np.linspace(0, 1, cells + 1)
    hit, miss = (eval(rate) * p + (1 - eval(rate)) * eval(point) for rate, point in operators)
    weight, mean, means = eval(chance), p, []
    for _ in range(trials):
        mean = weight * np.interp(hit, p, mean) + (1 - weight) * np.interp(miss, p, mean)
        means.append(np.interp(0.4, p, mean))
    return means[-2:]


def value(study, question):
    with suppress(derive.NoMethod):
        number = study.ask(question).value()
        return None if number is None else float(number)


@pytest.mark.parametrize("seed", SEEDS)
def test_limits_agree_with_a_late_trial_and_with_each_other(seed):
    study, (before, last) = study_of(seed), late_means(seed)
    found = [value(study, q) for q in ("E(p[oo])", "limit(E(p[n]), n, oo)", "average(E(p[n]))")]
    assert any(number is not None for number in found)
    for number, truth in zip(found, (last, last, (before + last) / 2)):
        assert number is None or number == pytest.approx(truth, abs=3e-3)
    for question in ("Var(p[oo])", "Var(sum(x[j], j, 1, oo))", "Var(first(x == 1))"):
        assert (value(study, question) or 0) >= -1e-15, question
    chances = ["P(p[oo] == 0)", "P(p[oo] == 1)", "P(first(x == 0) < oo)", "P(x[oo] == 1)"]
    low, high, *others = (value(study, question) or 0 for question in chances)
    assert all(-1e-15 <= chance <= 1 + 1e-15 for chance in (low, high, low + high, *others))
    if found[0] is not None:
        assert high - 1e-12 <= found[0] <= 1 - low + 1e-12


@pytest.mark.parametrize("seed", SEEDS)
def test_no_two_proved_claims_contradict_each_other(seed):
    subjects = ["E(p[oo])", "P(p[oo] == 1)", "limit(P(p[n] == 1), n, oo)"]
    says = [f"{subject} {test}" for subject in subjects for test in ("< 2/5", "== 2/5", "> 2/5")]
    says += ["P(p[n] == 1) == 0", "limit(P(p[n] == 1), n, oo) > 0"]
    claims = [{"label": str(i), "says": text} for i, text in enumerate(says)]
    proved = [verdict.verdict == "proved" for verdict in study_of(seed, claims=claims).check()]
    assert any(proved)
    assert all(sum(proved[i : i + 3]) <= 1 for i in range(0, len(proved), 3))
