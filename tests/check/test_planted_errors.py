"""No false answer gets past the checker. The oracle takes no part here."""

from dataclasses import replace

import msgspec
import pytest
import sympy as sp

import derive
from derive.algebra.cases import cases_of
from derive.algebra.tree import piecewise
from derive.check.formulas import Rejected
from derive.check.theorem import prove
from derive.check.witness import Backward, Exchange, Induction, Linear, Stage
from derive.errors import NotApplicable
from derive.language.plain import parse_question
from derive.solve import engine
from derive.solve.moments import closed
from derive.solve.result import Problem

RATES = dict.fromkeys("ab", "(0, oo)")
FILES = {
    "linear": {
        "parameters": {"a": "[0, 1]", "q": "[0, 1]", "p_1": "[0, 1]", "m": "1..oo"},
        "start": {"p": "p_1"},
        "draw": {"x": "Bernoulli(p)", "y": "Bernoulli(q)"},
        "update": {"p": "a*p + (1 - a)*y"},
    },
    "stages": {
        "parameters": {"c": "[0, 1]", "g": "(0, 1)"},
        "start": {"s": 0},
        "draw": {"x": "Bernoulli((1 - g)*(1 - s))", "e": "Bernoulli(c)"},
        "update": {"s": "max(s, e)"},
    },
    "noise": {
        "parameters": {"a": "(0, oo)"},
        "start": {"w": 1},
        "draw": {"z": "Normal(1, 1)", "y": "Normal(0, 1)"},
        "update": {"w": "a*z*w + y + 1"},
    },
    "queue": {
        "parameters": RATES,
        "start": {"k": 0},
        "clocks": {
            "up": {"rate": "a", "update": {"k": "k + 1"}},
            "down": {"rate": "b*k", "update": {"k": "k - 1"}},
        },
    },
    "commuting": {
        "parameters": {"a": "[0, 1]", "b": "[0, 1]", "p_1": "[0, 1]", "m": "1..oo"},
        "start": {"p": "p_1"},
        "draw": {"x": "Bernoulli(p)"},
        "update": {"p": "b*p if x == 1 else a*p"},
    },
    "doubling": {"start": {"w": 1}, "draw": {"x": "Bernoulli(1/2)"}, "update": {"w": "2*x*w"}},
    "births": {
        "start": {"k": 1},
        "clocks": {"up": {"rate": "k*(k + 1)", "update": {"k": "k + 1"}}},
    },
}
QUESTIONS = [
    ("linear", "E(p[n]^2)"),
    ("linear", "E(x[n]*p[m])"),
    ("linear", "E(p[oo]^2)"),
    ("linear", "E(sum(x[j], j, 1, n))"),
    ("stages", "E(sum(x[j], j, 1, oo))"),
    ("stages", "E(last(x == 1))"),
    ("stages", "E(sum(2*x[j] + s[j] - 1, j, 1, oo)^2)"),
    ("noise", "E(w[oo]^2)"),
    ("queue", "E(k[t]*integral(k[s], s, 0, t))"),
    ("queue", "E(k[oo]^2)"),
    ("commuting", "E(p[n]^m)"),
]


def posed(name, text):
    file = derive.define(**FILES[name]).workbook.derivation
    return file.model, parse_question(text, file.scope)


@pytest.fixture(params=QUESTIONS, ids=str)
def theorem(request):
    (found,) = engine.solve(*posed(*request.param)).lemmas
    return found


def check(theorem, **changes):
    changed = replace(theorem, **changes)
    return prove(
        changed.model, changed.question, changed.formula, changed.conditions, changed.witness
    )


def test_an_error_in_any_case_of_the_formula(theorem):
    check(theorem)
    cases = cases_of(theorem.formula)
    for i, (value, test) in enumerate(cases):
        finite = not value.is_infinite
        for wrong in (
            (value + 7, value + sp.Symbol("n") * sp.Symbol("t"), sp.oo)
            if finite
            else (sp.S.One, -value)
        ):
            with pytest.raises(Rejected):
                check(theorem, formula=piecewise([*cases[:i], (wrong, test), *cases[i + 1 :]]))


def test_another_question(theorem):
    body = theorem.question.args[0]
    for other in (2 * body, body + 1, body**2):
        with pytest.raises(Rejected):
            check(theorem, question=theorem.question.func(other, True))


@pytest.mark.parametrize("asked", [QUESTIONS[2], QUESTIONS[4]], ids=str)
def test_a_limit_without_its_special_case(asked):
    (theorem,) = engine.solve(*posed(*asked)).lemmas
    with pytest.raises(Rejected):
        check(theorem, formula=cases_of(theorem.formula)[-1][0])


def test_a_limit_without_its_condition_or_its_reason():
    (theorem,) = engine.solve(*posed("noise", "E(w[oo])")).lemmas
    for changes in (
        {"conditions": ()},
        {"conditions": (sp.Symbol("a") < 1,)},  # enough for the means alone
        {"witness": theorem.witness.late},
        {"witness": Exchange(theorem.witness.late, [])},
    ):
        with pytest.raises(Rejected):
            check(theorem, **changes)


def test_a_witness_that_fits_a_wrong_formula():
    """The system of another model is sound in itself, and gives that model's formula."""
    model, question = posed("linear", "E(p[n])")
    other = model.mapped(lambda expr: expr.xreplace({sp.Symbol("a"): sp.Symbol("a") ** 2}))
    (theorem,) = engine.solve(other, question).lemmas
    with pytest.raises(Rejected, match="the operator maps"):
        check(theorem, model=model)


def test_a_witness_that_takes_a_step_too_few_or_too_many():
    (theorem,) = engine.solve(*posed("linear", "E(p[3])")).lemmas
    stages = theorem.witness.stages
    for changed, trial in ((stages[:-1], 2), ([*stages, stages[-1]], 4)):
        (other,) = engine.solve(*posed("linear", f"E(p[{trial}])")).lemmas
        with pytest.raises(Rejected):
            check(theorem, formula=other.formula, witness=other.witness)
        with pytest.raises(Rejected):
            check(
                theorem,
                formula=other.formula,
                witness=msgspec.structs.replace(theorem.witness, stages=changed),
            )


def test_the_limit_of_the_means_is_not_the_mean_of_the_limit():
    model, question = posed("doubling", "E(w[oo])")
    late = closed.late_mean(Problem(model, question.args[0], engine.solve))
    assert late.form == 1
    for witness in (late.witness, Exchange(late.witness, [])):
        with pytest.raises(Rejected):
            prove(model, question, late.form, (), witness)


def test_equations_that_close_on_a_chain_that_explodes():
    model, question = posed("births", "E(1/k[t])")
    moments, one = [1 / sp.Symbol("k"), sp.S.One], sp.S.One
    witness = Linear(moments, [Stage("throughout", moments, [{1: -one}, {}])], {0: one})
    with pytest.raises(NotApplicable, match="explode"):
        prove(model, question, 1 - sp.Symbol("t"), (), witness)


def test_an_explicit_formula_that_starts_or_steps_wrongly():
    (theorem,) = engine.solve(*posed("linear", "p[n]")).lemmas
    ((state, formula),), (a, n) = theorem.witness.formulas, sp.symbols("a n")
    for wrong in (formula + a**n, formula + n - 1, formula.xreplace({n: n + 1})):
        with pytest.raises(Rejected):
            check(theorem, formula=wrong)
        with pytest.raises(Rejected):
            check(theorem, formula=wrong, witness=Induction([(state, wrong)]))


@pytest.mark.parametrize(
    "asked", [("linear", "recurrence(E(p[n]^m))"), ("queue", "ode(E(k[t]^2))")]
)
def test_a_wrong_recurrence(asked):
    (theorem,) = engine.solve(*posed(*asked)).lemmas
    left, right = theorem.formula.args
    for sides in ((left, 2 * right), (left, right + 1), (2 * left, right), (left, right**2)):
        with pytest.raises(Rejected):
            check(theorem, formula=sp.Eq(*sides, evaluate=False))


def test_a_mean_from_every_state_with_its_rates_swapped_or_a_trial_late():
    (theorem,) = engine.solve(*posed("commuting", "E(p[n]^m)")).lemmas
    a, b, n = sp.symbols("a b n")
    for error in ({a: b, b: a}, {n: n + 1}):
        wrong = Backward(theorem.witness.value.xreplace(error))
        with pytest.raises(Rejected):
            check(theorem, formula=theorem.formula.xreplace(error), witness=wrong)
