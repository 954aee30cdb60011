"""Recurrences and functional equations, checked on values that come from following the paths."""

from fractions import Fraction

import pytest
import sympy as sp
from flint import fmpq
from support import enumerated

import derive
from derive.algebra.tree import substitute, unfold
from derive.errors import NoMethod
from derive.verify import oracle

PARAMETERS = dict.fromkeys("abq", "[0, 1]") | {"m": "1..oo"}
AT = {"a": "1/3", "b": "3/5", "q": "6/7", "m": 3, "n": 2}
a, b, p = sp.symbols("a b p")


def study_of(update):
    draws = {"x": "Bernoulli(p)", "y": "Bernoulli(1/4)"}
    model = {"start": {"p": "q"}, "draw": draws, "update": {"p": update}}
    return derive.define(parameters=PARAMETERS, model=model)


@pytest.mark.parametrize(
    ("update", "body"),
    [
        ("b*p if x == 1 else a*p", "p[n]^m"),
        ("a*p + (1 - a)*y", "p[n]^m"),
        ("a*p + (1 - a)*y if x == y else b*p + (1 - b)*y", "(1 - p[n])^m"),
        ("p/(1 + a*p) if x == 1 else p/(1 + b*p)", "1/p[n]"),
        ("p + (y - p)/(n + 1)", "n*x[n]*p[n]"),
    ],
)
def test_both_sides_of_a_recurrence_have_one_value(update, body):
    study = study_of(update)
    form, model = study.ask(f"recurrence(E({body}))").expr, study.workbook.derivation.model
    values = {sp.Symbol(name): sp.Rational(value) for name, value in AT.items()}

    def unrolled(node):
        term, index, low, high = unfold(node)
        return sp.Add(*(substitute(term, {index: i}) for i in range(low, high + 1)))

    right = substitute(form.rhs, values).replace(lambda node: isinstance(node, sp.Sum), unrolled)
    point = {symbol: fmpq(value.p, value.q) for symbol, value in values.items()}
    later = enumerated(study, f"E({body})", AT | {"n": AT["n"] + 1})
    assert Fraction(str(oracle.value(model, right, point))) == later


def test_the_recurrence_of_a_clock_is_a_differential_equation():
    clocks = {"birth": {"rate": "a", "update": {"X": "X + 1"}}}
    clocks["death"] = {"rate": "b*X", "update": {"X": "X - 1"}}
    study = derive.define(parameters=PARAMETERS, model={"start": {"X": "0"}, "clocks": clocks})
    assert study.ask("recurrence(E(X[t]))").formula == "diff(E(X[t]), t) == a - b*E(X[t])"


f = sp.Function("f")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("E(sum(x[j], j, 1, oo))", (1 - p) * f(a * p) + p * (1 + f(b * p))),
        ("E(sum(x[j]*x[j + 1], j, 1, oo))", (1 - p) * f(a * p) + p * (b * p + f(b * p))),
        ("E(sum(x[j]/2^j, j, 1, oo))", ((1 - p) * f(a * p) + p * (1 + f(b * p))) / 2),
        ("E(first(x == 0) - 1)", p * (1 + f(b * p))),
        ("E(prod(1 - x[j], j, 1, oo))", (1 - p) * f(a * p)),
        ("P(p[oo] == 0)", (1 - p) * f(a * p) + p * f(b * p)),
    ],
)
def test_first_step_equations(question, expected):
    form = study_of("b*p if x == 1 else a*p").ask(f"first_step({question})").expr
    assert form.lhs == f(p)
    assert sp.expand(form.rhs - expected) == 0


@pytest.mark.parametrize(
    "question",
    [
        "first_step(E(sum(j*x[j], j, 1, oo)))",
        "recurrence(E(x[n]*x[n + 1]))",
        "recurrence(Var(p[n]))",
    ],
)
def test_a_question_without_such_an_equation_is_refused(question):
    with pytest.raises(NoMethod):
        study_of("b*p if x == 1 else a*p").ask(question)
