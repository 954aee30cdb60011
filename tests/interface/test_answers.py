"""Answers at awkward points, and to questions that are put in unusual ways."""

from fractions import Fraction

import pytest
import sympy as sp

import derive
from tests.support import agrees, enumerated

AT = {"a": "4/5", "b": "23/25", "p_1": "9/10"}
TOTAL = "E(sum(x[j], j, 1, oo))"


@pytest.fixture(scope="module")
def commuting():
    return derive.define(
        parameters={"a": "[0, 1)", "b": "[0, 1]", "p_1": "[0, 1]"},
        start={"p": "p_1"},
        draw={"x": "Bernoulli(p)"},
        update={"p": "b*p if x == 1 else a*p"},
    )


def errors(a, b, p, trials):
    """The law of the number of errors."""
    law = [1.0]
    for done in range(trials):
        erring = [mass * p * b**k * a ** (done - k) for k, mass in enumerate(law)]
        law = [x - y + z for x, y, z in zip([*law, 0], [*erring, 0], [0, *erring])]
    return law


def moment(law, order):
    return sum(k**order * mass for k, mass in enumerate(law))


def test_a_formula_with_too_many_terms_still_has_a_value(commuting):
    law = errors(0.8, 0.92, 0.9, 200)
    found = commuting.ask("Var(sum(x[j], j, 1, n))").numbers(**AT, n=200)
    assert found.status == "proved"
    assert float(found.value) == pytest.approx(moment(law, 2) - moment(law, 1) ** 2, rel=1e-12)


def test_an_earlier_trial_is_assumed_to_exist(commuting):
    answer, at = commuting.ask("E(x[n-1]*x[n])"), {**AT, "n": 4}
    assert answer.conditions == ["n >= 2"]
    assert agrees(answer, at, enumerated(commuting, "E(x[3]*x[4])", at))


@pytest.mark.parametrize(("name", "way"), [("b", (1, 0)), ("p_1", (0, 1))])
def test_a_derivative_by_a_parameter_that_decides_an_infinite_case(commuting, name, way):
    low, high = (
        moment(errors(0.8, 0.92 + way[0] * h, 0.9 + way[1] * h, 200), 1) for h in (-1e-6, 1e-6)
    )
    answer = commuting.ask(f"diff({TOTAL}, {name})")
    assert float(answer.value(**AT)) == pytest.approx((high - low) / 2e-6, rel=1e-7)
    assert answer.numbers(a="4/5", b=1, p_1=1).status == "undefined"


def test_a_removable_singularity_has_the_value_of_its_limit(commuting):
    answer = commuting.ask("E(sum(x[j], j, 1, n))/p_1")
    assert agrees(answer, {**AT, "p_1": 0, "n": 2}, Fraction(9, 5))


def test_an_impossible_condition_gives_no_value(commuting):
    answer = commuting.ask("P(x[n+1] == 1 | x[n] == 0)")
    assert answer.numbers(**{**AT, "p_1": 1}, n=1).status == "undefined"


@pytest.mark.parametrize("question", ["Cov(x[n], x[n+1])", "P(x[n+1] == 1 | x[n] == 1, r[n] == 0)"])
def test_the_limit_of_a_lag_whose_formula_holds_a_matrix(question):
    bandit = derive.define(
        parameters={"a": "(0, 1)", "u": "(0, 1)", "v": "(0, 1)"},
        start={"p": "1/2"},
        draw={"x": "Bernoulli(p)", "r": "Bernoulli(u if x == 1 else v)"},
        update={"p": "a*p + (1 - a)*(x == r)"},
    )
    at = {"a": "1/2", "u": "7/10", "v": "1/5"}
    late = Fraction(bandit.ask(question).value(40, **at, n=400))
    assert agrees(bandit.ask(f"limit({question}, n, oo)"), at, late)


@pytest.mark.parametrize(("a", "b", "share"), [(1, 1, Fraction(1, 3)), (0, 0, 1), ("1/2", 1, 0.5)])
def test_the_time_average_of_a_cycle(a, b, share):
    cycle = derive.define(
        parameters={"a": "[0, 1]", "b": "[0, 1]"},
        start={"s": 0},
        draw={"x": "Bernoulli(a if s == 0 else b if s == 1 else 1)"},
        update={"s": "mod(s + x, 3)"},
    )
    assert agrees(cycle.ask("average(P(s[n] == 0))"), {"a": a, "b": b}, Fraction(share))


def test_a_given_value_does_not_hold_the_variable_of_a_derivative_still(commuting):
    # E(p[2]) is b p_1^2 + a p_1 (1 - p_1).
    slope = commuting.ask("diff(E(p[2]), b)", given=["b == 1/2"])
    assert slope.formula == "p_1^2"
    assert commuting.ask("limit(E(p[2]), p_1, 1)", given=["p_1 == 1/2"]).formula == "b"


@pytest.mark.parametrize("b", ["1/2", 1])
def test_the_derivative_of_a_number_without_a_formula(b):
    beta = derive.define(
        parameters={"b": "(0, 1]"},
        start={"v": 1},
        draw={"x": "Bernoulli(v/(1 + v))"},
        update={"v": "b*v if x == 1 else v/2"},
    )
    found = beta.ask("diff(E(x[n]), b)").numbers(b=b, n=2)
    assert found.status == "approximate"
    assert float(found.value) == pytest.approx(1 / (2 * (1 + Fraction(b)) ** 2), rel=1e-15)


def test_the_last_error_where_one_trial_lingers():
    lingering = derive.define(
        parameters={"a": "[0, 1)", "b": "[0, 1)", "k": "0..oo"},
        start={"p": 1, "w": "1 - b"},
        draw={"x": "Bernoulli(p)"},
        update={"w": "a*w", "p": "a*w + b*x"},
    )
    a, b, law = 0.5, 0.25, {1: 1.0}  # of the last error so far
    for trial in range(2, 80):
        erring = {
            last: mass * ((1 - b) * a ** (trial - 1) + b * (last == trial - 1))
            for last, mass in law.items()
        }
        law = {last: law[last] - erring[last] for last in law} | {trial: sum(erring.values())}
    mean = lingering.ask("E(last(x == 1))").value(a=a, b=b)
    assert float(mean) == pytest.approx(sum(k * mass for k, mass in law.items()), rel=1e-13)
    chance = lingering.ask("P(last(x == 1) == k)")
    assert [float(chance.value(a=a, b=b, k=k)) for k in (0, 3)] == pytest.approx([0, law[3]])


def test_a_run_across_a_reversal():
    reversal = derive.define(
        parameters={"a": "[0, 1]", "k": "1..oo"},
        start={"p": "1/3"},
        draw={"x": "Bernoulli(p)"},
        update={"p": "a*p + (1 - a)*(n < k)"},
    )
    question, at = "E(prod(x[j], j, 1, n))", {"a": "1/2", "k": 3, "n": 5}
    assert agrees(reversal.ask(question), at, enumerated(reversal, question, at))


def test_an_independent_condition_cancels():
    single = derive.define(
        parameters={"a": "(0, 1)", "k": "1..oo"},
        start={"p": "1/2"},
        draw={"x": "Bernoulli(p)"},
        update={"p": "a*p"},
    )
    assert single.ask("P(x[n+k] == 1 | x[n] == 0)").formula == single.ask("E(p[n+k])").formula


def test_a_mean_without_a_formula_inside_another():
    beta = derive.define(
        start={"v": 1}, draw={"x": "Bernoulli(v/(1 + v))"}, update={"v": "v/3 if x else v/2"}
    )
    spread = Fraction(beta.ask("Var(v[n])").value(40, n=6))
    assert agrees(beta.ask("E((v[n] - E(v[n]))^2)"), {"n": 6}, spread)


def test_a_moment_whose_order_is_not_whole_has_whole_limits(commuting):
    folds = commuting.ask("E(sqrt(p[n]))").expr.atoms(sp.Product)
    assert {fold.limits[0][1] for fold in folds} == {0}
    root = commuting.ask("E(sqrt(p[n]))").function()(a=0.25, b=0.04, p_1=0.25, n=2)
    assert root == pytest.approx(0.25 * 0.1 + 0.75 * 0.25, rel=1e-13)


def test_an_enclosure_at_a_point_where_the_model_is_finite(commuting):
    # Errors go on while they can, and the first success ends them for good.
    truth = sum(Fraction(1, 2) ** (k * (k - 1) // 2) for k in range(20))
    answer = commuting.ask("E(first(x[j] + x[j+1] == 0, j))")
    assert agrees(answer, {"a": 0, "b": 0, "p_1": 1}, 2, digits=15)
    assert agrees(answer, {"a": 0, "b": "1/2", "p_1": 1}, truth, digits=15)


def test_a_generated_function_where_the_state_rests_at_zero():
    squaring = derive.define(
        parameters={"a": "[0, 1)", "p_1": "[0, 1]"},
        start={"p": "p_1"},
        draw={"x": "Bernoulli(p)"},
        update={"p": "p^2 if x == 1 else a*p"},
    )
    mean = squaring.ask("E(p[n])").function()
    assert list(mean(a=0.25, p_1=[0, 0.5], n=2)) == pytest.approx([0, 3 / 16], rel=1e-12, abs=0)
