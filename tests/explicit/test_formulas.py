"""Explicit formulas against the updates run by hand, and their means against enumeration."""

from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest
import sympy as sp
from flint import arb, fmpq
from support import agrees, enumerated

import derive
from derive.algebra.evaluate import evaluate
from derive.errors import NoMethod

PARAMETERS = dict.fromkeys("abcq", "[0, 1]") | dict.fromkeys("gh", "(0, oo)")
PARAMETERS |= {"k": "1..oo", "w": {"domain": "(0, 1]", "sequence": True}}

# Each is a first state, and updates in which {0} and {1} stand for rates.
MODELS = [
    ({"p": "q"}, {"p": "{0}*p + (1 - {0})*y if x == 1 else {1}*p + (1 - {1})*c"}),
    ({"p": "q"}, {"p": "c + ({0} if z == 0 else {1} if z == 1 else b)*(p - c)"}),
    ({"p": "q"}, {"p": "w[n + 1]*p*({0} if x == 1 else {1})"}),
    ({"p": "q"}, {"p": "p + (y - p)/(n + 1)"}),
    ({"p": "q"}, {"p": "p + (x - p)/n"}),
    ({"p": "q"}, {"p": "{0}*p + z*e"}),
    ({"p": "q"}, {"p": "g*p/(1 - p + g*p) if x == y else p/(h*(1 - p) + p)"}),
    ({"p": "q"}, {"p": "p/(1 + (g if x == 1 else h)*p)"}),
    ({"p": "q"}, {"p": "(p + g*(1 - p)*y)/(1 + g*(1 - p)*y)"}),
    ({"p": "q"}, {"p": "g*p/(g + h*p) if x == 1 else p/(2 + p)"}),
    ({"p": "1/3"}, {"p": "p^2 if x == 1 else p^g"}),
    ({"p": "q", "s": "0"}, {"p": "{0}*p + b*x - {0}*b*s", "s": "x"}),
    ({"p": "q", "s": "c"}, {"p": "{0}*p + s*y", "s": "{1}*s + x"}),
    ({"p": "q", "s": "c"}, {"p": "p + a*(y - p - s)", "s": "s + b*(y - p - s)"}),
    ({"s": "Uniform(0, 1)", "p": "s/2"}, {"p": "s*p + y"}),
]


def study_of(start, update, x="1/2"):
    draws = {"x": f"Bernoulli({x})", "y": "Bernoulli(c)", "z": "Categorical(1/2, 1/4, 1/4)"}
    model = {"start": start, "draw": draws | {"e": "Normal(0, 1)"}, "update": update}
    return derive.define(parameters=PARAMETERS, model=model)


@pytest.mark.parametrize("seed", range(len(MODELS)))
def test_the_formula_follows_the_updates(seed):
    random = Random(seed)
    start, update = MODELS[seed % len(MODELS)]
    rates = random.sample(["a", "b", "(1 - a)", "(a*b)", "(1/2)", "1", "0"], 2)
    study = study_of(start, {name: text.format(*rates) for name, text in update.items()})
    answer, model = study.ask("p[n]"), study.workbook.derivation.model
    assert answer.status == "proved"
    for values in ([fmpq(1, 3), fmpq(2, 5), fmpq(6, 7)], [fmpq(0), fmpq(1)]):
        at = {sp.Symbol(name): random.choice(values) for name in "abcq"}
        at |= {sp.Symbol("g"): fmpq(3), sp.Symbol("h"): fmpq(1, 2), "w": lambda n: 1 / (n + 1)}
        draws = {name: [fmpq(random.randrange(2)) for _ in range(6)] for name in "xy"}
        draws |= {name: [fmpq(random.randrange(3)) for _ in range(6)] for name in "ze"}
        state = {}
        for symbol, first in model.start.items():
            state[symbol] = (
                fmpq(2, 7) if "Uniform" in start[symbol.name] else evaluate(first, at | state)
            )
        past = {name: lambda n, row=row: row[int(n) - 1] for name, row in draws.items()}
        past["s"] = lambda n: fmpq(2, 7)
        for n in range(1, 6):
            now = at | {model.time: fmpq(n)}
            found, truth = evaluate(answer.expr, now | past), state[sp.Symbol("p")]
            assert found == truth or abs(arb(found - truth)) < 1e-12 * abs(arb(truth))
            now |= state | {sp.Symbol(name): row[n - 1] for name, row in draws.items()}
            state = {symbol: evaluate(value, now) for symbol, value in model.trial.update.items()}


def test_a_draw_is_its_own_formula():
    assert study_of({"p": "q"}, {"p": "a*p"}).ask("x[n]").formula == "x[n]"


def test_operators_without_a_linear_scale_are_refused():
    with pytest.raises(NoMethod, match="no transformation"):
        study_of({"p": "q"}, {"p": "4*a*p*(1 - p)"}).ask("p[n]")


@pytest.mark.parametrize(
    ("update", "question"),
    [
        ("g*p/(1 - p + g*p) if y == 1 else p/(g*(1 - p) + p)", "Var(p[n])"),
        ("p/(1 + (g if z == 0 else h if z == 1 else 1)*p)", "E(x[n])"),
        ("p/(1 + g*p)", "E(x[n]*x[n + k])"),
        ("p/(1 + (g if x == 1 else h)*p)", "E(prod(x[j], j, 1, n)*(1 - x[n + 1]))"),
        ("n/(n + 1)*p*(a if x == 1 else b)", "E(prod(1 - x[j], j, 1, n))"),
        ("(1 - b)*a^n*q + b*x", "E(prod(x[j], j, 1, n))"),
    ],
)
def test_means_of_nonlinear_models_match_enumeration(update, question):
    study = study_of({"p": "q"}, {"p": update}, x="p")
    answer = study.ask(question)
    assert answer.status == "proved"
    at = {"a": "1/3", "b": "2/5", "c": "1/4", "q": "5/6", "g": 3, "h": "1/2", "k": 1}
    for n in (1, 2):
        assert agrees(answer, at | {"n": n}, enumerated(study, question, at | {"n": n}))


def test_trials_to_the_first_success_in_an_urn():
    answer = study_of({"p": "q"}, {"p": "p/(1 + (g if x == 1 else h)*p)"}, x="p").ask(
        "E(first(x == 0))"
    )
    p, unbroken, total = Fraction(5, 6), Fraction(1), Fraction(0)
    for trial in range(1, 30):
        total += trial * unbroken * (1 - p)
        unbroken, p = unbroken * p, p / (1 + 3 * p)
    assert answer.status == "proved"
    assert agrees(answer, {"q": "5/6", "g": 3, "h": 1}, total, digits=15)


def test_a_value_at_the_limit_is_never_dropped_from_a_product():
    """p is a martingale, so E(p[oo] x[1]) = E(p[2] x[1]) = q (1 + q)/2."""
    study = study_of({"p": "q"}, {"p": "p/2 + x/2"}, x="p")
    assert study.ask("E(p[oo]*x[1])").value(10, q="1/2") == pytest.approx(Decimal("0.375"))
