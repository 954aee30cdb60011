"""Random models with a common fixed point, against paths that are followed one by one."""

from collections import defaultdict
from fractions import Fraction
from itertools import groupby, pairwise
from math import inf
from random import Random

import pytest
import sympy as sp
from flint import fmpq
from support import enumerated

import derive
from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import QPochhammer
from derive.algebra.tree import unfold

PARAMETERS = dict.fromkeys("abcqrz", "[0, 1]") | {"m": "0..oo", "k": "1..oo"}
TRIALS = 26  # rates of at most 1/3 leave less than 1e-11 after so many


def model(rates, point="0", start="q", reward="r"):
    """x = 1 is the response that dies out, or that has the probability of the fixed point."""
    after = {
        (x, y): f"{point} + ({rate})*(p - {point})"
        for (x, y), rate in zip([(0, 0), (0, 1), (1, 0), (1, 1)], rates)
    }
    branch = "(({}) if y == 1 else ({}))".format
    return derive.define(
        parameters=PARAMETERS,
        model={
            "start": {"p": start},
            "draw": {
                "x": "Bernoulli(1 - p)" if point == "1" else "Bernoulli(p)",
                "y": f"Bernoulli({reward})",
            },
            "update": {
                "p": f"{branch(after[1, 1], after[1, 0])} if x == 1 else "
                + branch(after[0, 1], after[0, 0])
            },
        },
    )


def exact_point(at):
    return {sp.Symbol(s): fmpq(*Fraction(value).as_integer_ratio()) for s, value in at.items()}


def holds_at(answer, at):
    return all(evaluate(test, exact_point(at)) for test in answer.result.conditions)


FINITE = [
    "E(p[n]^m)",
    "E((1 - p[n])^m*x[n])",
    "Var(x[n] + p[n]^2)",
    "Cov(x[n], x[n + k])",
    "E(x[n]*x[k])",
    "E(y[n]*x[n + 1]*p[n + 2])",
    "P(x[n] == 1 or x[n + 1] == 0)",
    "E(sum(j*x[j], j, 1, n))",
    "Var(sum(x[j], j, 1, n))",
    "E(sum(x[j]*(1 - x[j + 1]), j, k, n))",
    "E(sum(x[j]*x[j + k], j, 1, n))",
    "E(prod(1 - x[j], j, k, n))",
    "E(z^sum(x[j], j, 1, n))",
    "P(sum(x[j], j, 1, n) == 1)",
]


@pytest.mark.parametrize("seed", range(len(FINITE)))
def test_finite_statistics_match_enumeration(seed):
    random, question = Random(seed), FINITE[seed % len(FINITE)]
    a, b = random.sample(["a", "b", "1 - a", "a*b", "1/2", "1", "0"], 2)
    rates = random.choice([[a, a, b, b], [a, a, b, "c"], [a, "c", b, b], [a, b, b, a]])
    point = random.choice(["0", "0", "1", "z"])
    start = random.choice(["q", "q", "Beta(2, 3)" if point != "z" else "Uniform(0, 1)"])
    study = model(rates, point, start, random.choice(["r", "r if x == 1 else 1/4"]))
    answer, compared = study.ask(question), 0
    assert answer.status == "proved"
    for values in [["1/3", "2/5", "6/7", "3/4"], ["0", "1", "1/2", "1/2"]] * 4:
        at = {name: random.choice(values) for name in "abcqrz"}
        at |= {"n": random.randint(1, 3), "m": random.randint(0, 3), "k": random.randint(1, 2)}
        if holds_at(answer, at):
            found = evaluate(answer.expr, exact_point(at))
            assert Fraction(str(found)) == enumerated(study, question, at), at
            compared += 1
    assert compared >= 2


def runs(xs):
    return [len(list(run)) for x, run in groupby(xs) if x]


def last(xs):
    return max((j for j, x in enumerate(xs, 1) if x), default=0)


ENDLESS = {
    "sum(x[j], j, 1, oo)": lambda xs, k: sum(xs),
    "sum(x[j], j, 1, oo)^2": lambda xs, k: sum(xs) ** 2,
    "sum(x[j]*(1 - x[j + 1]), j, 1, oo)^2": lambda xs, k: len(runs(xs)) ** 2,
    "sum(x[j] != x[j + 1], j, 1, oo)": lambda xs, k: sum(a != b for a, b in pairwise(xs)),
    "sum(j*x[j], j, k, oo)": lambda xs, k: sum(j * x for j, x in enumerate(xs, 1) if j >= k),
    "sum(x[j]/2^j, j, 1, oo)": lambda xs, k: sum(x / 2**j for j, x in enumerate(xs, 1)),
    "sum(x[j]*x[j + k], j, 1, oo)": lambda xs, k: sum(a * b for a, b in zip(xs, xs[k:])),
    "sum(x[j]*x[j + 2], j, 1, oo)^2": lambda xs, k: sum(a * b for a, b in zip(xs, xs[2:])) ** 2,
    "sum(prod(x[i], i, j, j + k - 1), j, 1, oo)": lambda xs, k: sum(
        max(length - k + 1, 0) for length in runs(xs)
    ),
    "sum((1 - x[j])*prod(x[i], i, j + 1, j + k)*(1 - x[j + k + 1]), j, 1, oo)": lambda xs, k: runs(
        xs[xs.index(0) :]
    ).count(k),
    "first(x == 0)^2": lambda xs, k: (xs.index(0) + 1) ** 2,
    "first(x == 0)*sum(x[j], j, 1, oo)": lambda xs, k: (xs.index(0) + 1) * sum(xs),
    "last(x == 1)": lambda xs, k: last(xs),
    "last(x == 1)^2": lambda xs, k: last(xs) ** 2,
    "first(x == 0) == k": lambda xs, k: xs.index(0) + 1 == k,
    "last(x == 1) >= k": lambda xs, k: last(xs) >= k,
    "sum(x[j], j, 1, oo) <= 1": lambda xs, k: sum(xs) <= 1,
    "(1/2)^sum(x[j], j, 1, oo)": lambda xs, k: 0.5 ** sum(xs),
}


def histories(rates, start, reward, trials=TRIALS):
    """The probability of each sequence of responses that is not negligible."""
    paths = {((), start): 1.0}
    for _ in range(trials):
        longer = defaultdict(float)
        for (xs, p), weight in paths.items():
            chances = [(1 - p) * (1 - reward), (1 - p) * reward, p * (1 - reward), p * reward]
            for x, chance, rate in zip((0, 0, 1, 1), chances, rates):
                if weight * chance > 1e-11:
                    longer[(*xs, x), float(f"{rate * p:.9g}") if p > 1e-11 else 0.0] += (
                        weight * chance
                    )
        paths = longer
    return [(xs, weight) for (xs, _), weight in paths.items()]


def truncated(expr, at, terms=12):
    def cut(node):
        if isinstance(node, QPochhammer):
            return QPochhammer(*node.args[:2], 60) if node.args[2] is sp.oo else node
        body, index, low, high = unfold(node)
        return node.func(body, (index, low, low + terms)) if high is sp.oo else node

    short = expr.replace(lambda node: isinstance(node, sp.Sum | sp.Product | QPochhammer), cut)
    return float(evaluate(short, exact_point(at)))


@pytest.mark.parametrize("seed", range(len(ENDLESS)))
def test_endless_statistics_match_long_paths(seed):
    random = Random(seed)
    body, statistic = list(ENDLESS.items())[seed % len(ENDLESS)]
    rates = random.choice(["aabb", "aabb", "aabc", "acbb", "aaaa"])
    point = random.choice("01")
    answer = model(rates, point).ask(f"E({body})")
    assert answer.status == "proved"
    at = {name: random.choice(["0", "1/8", "1/4", "1/3"]) for name in "abc"}
    at |= {"q": random.choice(["0", "2/3", "1/4", "1"]), "r": "1/4", "k": random.randint(1, 3)}
    number = {name: float(Fraction(value)) for name, value in at.items()}
    start = number["q"] if point == "0" else 1 - number["q"]
    paths = histories([number[name] for name in rates], start, number["r"])
    truth = sum(weight * statistic(xs, at["k"]) for xs, weight in paths)
    assert holds_at(answer, at)
    assert truncated(answer.expr, at) == pytest.approx(truth, rel=2e-5, abs=1e-8)


@pytest.mark.parametrize(
    ("question", "at", "expected"),
    [
        ("E(sum(x[j], j, 1, oo))", {"a": "1/2", "b": 1, "q": 1}, inf),  # errors for ever
        ("E(sum(x[j]*(1 - x[j + 1]), j, 1, oo))", {"a": "1/2", "b": 1, "q": 1}, 0),
        ("E(last(x == 1))", {"a": "1/2", "b": 1, "q": 1}, inf),
        ("P(p[oo] == 0)", {"a": "1/2", "b": 1, "q": 1}, 0),
        ("P(p[oo] == 0)", {"a": 1, "b": "1/2", "q": 1}, 1),
        ("E(sum(x[j], j, 1, oo))", {"a": 1, "b": "1/2", "q": "1/2"}, inf),  # p waits for an error
        ("E(sum(x[j], j, 1, oo))", {"a": 1, "b": 0, "q": "1/2"}, 1),  # one error ends them
        ("E(sum(x[j], j, 1, oo))", {"a": 1, "b": "1/2", "q": 0}, 0),
        ("E(sum(p[j]^2, j, 1, oo))", {"a": "1/2", "b": "1/2", "q": 1}, 4 / 3),
        ("E(sum(1 - x[j], j, 1, oo))", {"a": "1/2", "b": "1/2", "q": 1}, inf),
        ("E(first(x == 1))", {"a": "1/2", "b": "1/2", "q": "1/2"}, inf),  # there may be no error
        ("E(first(x == 1))", {"a": "1/2", "b": "1/2", "q": 1}, 1),
        ("E(first(x == 0))", {"a": 1, "b": 1, "q": "1/2"}, 2),
    ],
)
def test_degenerate_values_are_cases_of_the_formula(question, at, expected):
    answer = model("aabb").ask(question)
    assert holds_at(answer, at)
    assert truncated(answer.expr, at, 40) == pytest.approx(expected)


def test_outcomes_that_change_nothing_need_no_radius_of_convergence():
    """Only reward teaches, and it is far likelier after an error: the power series diverges."""
    study = model(["1", "a", "1", "a"], reward="9/10 if x == 1 else 1/5")
    p, mass, errors, clean = [0.5**i for i in range(60)], [1.0] + [0.0] * 59, 0.0, 1.0
    for _ in range(600):
        errors += sum(m * u for m, u in zip(mass, p))
        moved = [m * (0.9 * u + 0.2 * (1 - u)) for m, u in zip(mass, p)]
        mass = [m - out + into for m, out, into in zip(mass, moved, [0.0, *moved])]
    for u in p[1:]:
        clean *= 0.2 * (1 - u) / (0.2 * (1 - u) + u)
    total = study.ask("E(sum(x[j], j, 1, oo))")
    assert total.conditions == []
    assert truncated(total.expr, {"a": "1/2", "q": 1}, 60) == pytest.approx(errors)
    none = study.ask("P(last(x == 1) == 0)").expr
    assert truncated(none, {"a": "1/2", "q": "1/2"}, 60) == pytest.approx(clean)


def test_a_random_rate_has_moments_of_symbolic_order():
    study = derive.define(
        parameters={"a": "(0, 1]", "m": "1..oo"},
        model={"start": {"p": "1"}, "draw": {"w": "Uniform(0, a)"}, "update": {"p": "w*p"}},
    )
    at = {"a": "2/3", "m": 3, "n": 4}
    found = evaluate(study.ask("E(p[n]^m)").expr, exact_point(at))
    assert Fraction(str(found)) == (Fraction(2, 3) ** 3 / 4) ** 3
