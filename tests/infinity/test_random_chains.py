"""Random finite chains at an infinite horizon, against linear algebra in floating point.

The chains are sparse, so that many are periodic, reducible or absorbing.
"""

import math
import os
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import expm

import derive

SEEDS = range(int(os.environ.get("DERIVE_SEEDS", 12)))
UNDEFINED = None


def random_moves(seed):
    """For each state, two states that can follow it; and the chance of the first."""
    chooser = random.Random(seed)
    size = chooser.randint(2, 5)
    moves = [[chooser.randrange(size) for _ in range(2)] for _ in range(size)]
    return moves, Fraction(chooser.randint(1, 4), 5), chooser.randrange(size)


def table(moves, way):
    return "".join(f"{to[way]} if k == {k} else " for k, to in enumerate(moves[:-1])) + str(
        moves[-1][way]
    )


def matrix(moves, chance):
    step = np.zeros((len(moves), len(moves)))
    for k, (first, second) in enumerate(moves):
        step[k, first] += chance
        step[k, second] += 1 - chance
    return step


def far(step):
    """The matrix after 60 * 2^14 steps, a multiple of every period."""
    return np.linalg.matrix_power(step, 60 * 2**14)


def of_passages(step, target):
    """The chance of reaching the target from 0, and the mean steps and the mean visits."""
    stopped = step.copy()
    stopped[target] = np.eye(len(step))[target]
    reach = far(stopped)[0, target]
    stopped[:, target] = stopped[target] = 0
    alive = np.eye(len(step))[0] * (target != 0)
    steps = sum((alive := alive if i == 0 else alive @ stopped).sum() for i in range(4000))
    laws = [law := np.eye(len(step))[0], *((law := law @ step) for _ in range(4000))]
    visits = [law[target] for law in laws]
    return reach, steps if reach > 1 - 1e-8 else math.inf, visits


def total(terms):
    return math.inf if max(terms[-60:]) > 1e-9 else sum(terms)


def compare(study, truths, at):
    """Every answer must be right; a refusal is allowed, but not of most questions."""
    answered = 0
    for question, truth in truths.items():
        try:
            numbers = study.ask(question, at).numbers()
        except derive.NoMethod:
            continue
        answered += 1
        if truth is UNDEFINED:
            assert numbers.status == "undefined", question
        else:
            assert numbers.value is not None, question
            assert float(numbers.value) == pytest.approx(truth, rel=1e-6, abs=1e-8), question
    assert answered > len(truths) / 2


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_trials(seed, symbolic):
    moves, chance, target = random_moves(seed)
    if symbolic and seed % 3 == 0:
        chance = Fraction(seed % 2)
    study = derive.define(
        parameters={"a": "[0, 1]"},
        start={"k": 0},
        draw={"x": f"Bernoulli({'a' if symbolic else chance})"},
        update={"k": f"({table(moves, 0)}) if x == 1 else ({table(moves, 1)})"},
    )
    step = matrix(moves, float(chance))
    cycle = [law := far(step)[0], *((law := law @ step) for _ in range(59))]
    there = [law[target] for law in cycle]
    limit = there[0] if np.ptp(there) < 1e-8 else UNDEFINED
    reach, steps, visits = of_passages(step, target)
    other = of_passages(step, (target + 1) % len(moves))[2]
    both = total(visits) - total(other)
    discounted = np.linalg.solve(np.eye(len(step)) - step / 2, np.eye(len(step))[target])[0] / 2
    tilted = np.diag([0.5 if k == target else 1 for k in range(len(step))]) @ step
    hit, next_hit = f"k[j] == {target}", f"k[j] == {(target + 1) % len(moves)}"
    truths = {
        f"P(k[oo] == {target})": limit,
        f"limit(P(k[n] == {target}), n, oo)": limit,
        f"average(P(k[n] == {target}))": np.mean(there),
        f"P(first(k == {target}) < oo)": reach,
        f"E(first(k == {target}))": 1 + steps,
        f"E(sum({hit}, j, 1, oo))": total(visits),
        f"E(sum(({hit})/2^j, j, 1, oo))": discounted,
        f"E((1/2)^sum({hit}, j, 1, oo))": far(tilted)[0].sum(),
    }
    if not math.isnan(both):
        truths[f"E(sum({hit}, j, 1, oo) - sum({next_hit}, j, 1, oo))"] = both
    compare(study, truths, {"a": chance})


@pytest.mark.parametrize("seed", SEEDS)
def test_clocks(seed):
    moves, chance, target = random_moves(seed)
    study = derive.define(
        parameters={"a": "(0, 1)"},
        start={"k": 0},
        clocks={
            "one": {"rate": "a", "update": {"k": table(moves, 0)}},
            "two": {"rate": "1 - a", "update": {"k": table(moves, 1)}},
        },
    )
    step = matrix(moves, float(chance))  # the clocks ring at a total rate of 1
    law = far(expm(step - np.eye(len(step))))[0]
    reach, steps, visits = of_passages(step, target)
    levels = np.arange(len(step))
    leaving = sum(
        (1 - step[k, k]) * total(of_passages(step, k)[2]) for k in levels if step[k, k] < 1
    )
    truths = {
        f"P(k[oo] == {target})": law[target],
        "Var(k[oo])": law @ levels**2 - (law @ levels) ** 2,
        "average(E(k[t]))": law @ levels,
        f"P(first(k == {target}) < oo)": reach,
        f"E(first(k == {target}))": steps,
        f"E(integral(k[s] == {target}, s, 0, oo))": total(visits),
        "E(changes(k, 0, oo))": leaving,
    }
    compare(study, truths, {"a": chance})
