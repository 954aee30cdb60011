"""Random models of each class, with random questions, against exact enumeration."""

from fractions import Fraction
from random import Random

import pytest
from support import agrees, enumerated

import derive

UNIT = dict.fromkeys("abc", "[0, 1]")
RATES = ["a", "b", "a*b", "1 - a", "1/2", "1"]


def linear(random):
    one, other = random.choices(RATES, k=2)
    limit = random.choice(["1", "c"])
    return "p", {
        "start": {"p": random.choice(["c", "1/3", "Uniform(0, 1)", "Beta(2, 3)"])},
        "draw": {"x": "Bernoulli(p)", "y": f"Bernoulli({random.choice('bc')})"},
        "update": {"p": f"({one})*p + (1 - ({one}))*{limit} if y == 1 else ({other})*p"},
    }


def chain(random):
    moves = [f"{random.randrange(3)} if e == 1 else s if f == 1 else {random.randrange(3)}"] * 3
    moves[1] = f"2 if e == 1 else {random.randrange(3)}"
    return "s", {
        "start": {"s": random.choice(["0", "Categorical(c, 1 - c, 0)"])},
        "draw": {
            "x": "Bernoulli(1 if s == 0 else c if s == 1 else 0)",
            "e": "Bernoulli(a if s == 0 else b)",
            "f": random.choice(["Bernoulli(1)", "Bernoulli(0)"]),
        },
        "update": {"s": f"({moves[0]}) if s == 0 else ({moves[1]}) if s == 1 else ({moves[2]})"},
    }


def coupled(random):
    w = random.choices(["a", "-b", "1/2", "0", "1"], k=3)
    noise = random.choice(["Normal(0, c)", "Poisson(c)", "Uniform(0, c)", "Binomial(2, c)"])
    return "u", {
        "start": {"u": "1", "v": "c"},
        "draw": {"x": "Bernoulli(b)", "z": noise},
        "update": {"u": f"({w[0]})*u + ({w[1]})*v + z", "v": f"u if x == 1 else ({w[2]})*v"},
    }


def perseveration(random):
    update = random.choice(["a*p*(1 - b) + b*x", "(1 - b)*a^n*c + b*x"])
    return "p", {"start": {"p": "c"}, "draw": {"x": "Bernoulli(p)"}, "update": {"p": update}}


def varying(random):
    if random.random() < 0.5:
        update = {"p": f"p + (x - p)/(n + {random.randrange(3)})"}
        return "p", {"start": {"p": "c"}, "draw": {"x": "Bernoulli(b)"}, "update": update}
    own, other = random.choice(["a", "1", "2"]), random.choice(["b", "0", "1"])
    return "w", {
        "start": {"w": "1", "r": "1 + c"},
        "draw": {"x": "Bernoulli(w/(w + r))"},
        "update": {"w": f"w + x*{own} + (1 - x)*{other}", "r": f"r + x*{other} + (1 - x)*{own}"},
    }


def reversal(random):
    return "p", {
        "start": {"p": "c"},
        "draw": {
            "x": "Bernoulli(p)",
            "y": f"Bernoulli(b if n {random.choice(['<', '<=', '>', '=='])} k + 1 else 1 - b)",
        },
        "update": {"p": "a*p + (1 - a)*y"},
    }


QUESTIONS = [
    "E({0}[n])",
    "Var({0}[n])",
    "P(x[n] == 1)",
    "Cov(x[n], {0}[n+1])",
    "E({0}[n]*x[n+k])",
    "E(sum(x[j], j, 1, n))",
    "Var(sum(x[j], j, 2, n))",
    "E(sum(x[j]*(1 - x[j+1]), j, 1, n - 1))",
    "E(sum(j*{0}[j], j, 1, n))",
]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", [linear, chain, coupled, perseveration, varying, reversal])
def test_formulas_agree_with_enumeration(kind, seed):
    random = Random(f"{kind.__name__} {seed}")
    state, tables = kind(random)
    study = derive.define(parameters={**UNIT, "k": "0..oo"}, **tables)
    question = random.choice(QUESTIONS).format(state)
    answer = study.ask(question)
    assert answer.status == "proved"
    assert not answer.conditions
    values = [Fraction(0), Fraction(1), Fraction(1, 2), Fraction(1, 2), Fraction(2, 7)]
    for n in (1, 2, 3, 3, 4):
        at = {name: random.choice(values) for name in UNIT} | {"n": n, "k": random.randrange(2)}
        assert agrees(answer, at, enumerated(study, question, at)), (question, at)
