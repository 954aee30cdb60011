"""Results from the literature or from a pencil, and the faults that other tools have."""

from decimal import Decimal
from fractions import Fraction

import pytest
import sympy as sp
from support import GALLERY, LINEAR, agrees, enumerated

import derive

linear = derive.define(**LINEAR)


def same(answer, expected):
    general = answer.expr.args[-1][0] if answer.expr.is_Piecewise else answer.expr
    names = {symbol.name: symbol for symbol in answer.expr.free_symbols}
    return answer.status == "proved" and sp.simplify(general - sp.sympify(expected, names)) == 0


@pytest.mark.parametrize(
    ("file", "question", "expected"),
    [
        ("all_or_none", "total_errors", "(1 - g)/c"),
        ("all_or_none", "learning_curve", "(1 - g)*(1 - c)**(n - 1)"),
        ("two_stage", "total_errors", "1/a + q/b"),
        ("two_stage", "trial_of_learning", "1 + 1/a + 1/b"),
        ("pattern_model", "asymptote", "pi"),
        ("pattern_model", "asymptotic_variance", "pi*(1 - pi)/N"),
        ("rescorla_wagner", "asymptote_B", "pi_1 - pi_0"),
        ("knowledge_tracing", "asymptote", "1 - S"),
        ("gradient_descent", "limiting_loss", "eta*sigma**2/(2*(2 - eta*h))"),
    ],
)
def test_classic_results(file, question, expected):
    assert same(derive.load(GALLERY / f"{file}.toml").ask(question), expected)


@pytest.mark.parametrize("order", [4, 6, 8])
def test_high_moments_with_two_rates(order):
    tables = LINEAR | {"update": {"p": "a*p + 1 - a if y == 1 else b*p"}}
    study = derive.define(**tables | {"parameters": LINEAR["parameters"] | {"b": "[0, 1]"}})
    answer = study.ask(f"E(p[n]^{order})")
    assert answer.status == "proved"
    for a, b in [("2/3", "1/5"), ("1", "1"), ("1/2", "1/2"), ("0", "1")]:
        at = {"a": a, "b": b, "q": "2/7", "p_1": "1/3", "n": 4}
        assert agrees(answer, at, enumerated(study, f"E(p[n]^{order})", at))


def test_the_law_of_total_errors_is_geometric_after_the_first():
    answer = derive.load(GALLERY / "all_or_none.toml").ask("P(sum(x[j], j, 1, oo) == k)")
    c, g = Fraction(1, 3), Fraction(1, 4)
    stops = c / (1 - (1 - c) * g)  # no further error after one
    assert agrees(answer, {"c": c, "g": g, "k": 0}, g * stops)
    assert agrees(answer, {"c": c, "g": g, "k": 3}, (1 - g * stops) * (1 - stops) ** 2 * stops)


def test_the_running_mean():
    tables = LINEAR | {"update": {"p": "p + (y - p)/(n + 1)"}}
    study = derive.define(**tables)
    assert same(study.ask("E(p[n])"), "(p_1 + (n - 1)*q)/n")
    assert same(study.ask("Var(p[n])"), "(n - 1)*q*(1 - q)/n**2")
    assert same(study.ask("E(p[oo])"), "q")


def test_a_rate_of_one_is_a_case():
    answer = linear.ask("E(sum(x[j], j, 1, n))")
    assert answer.value(a=1, q=0.3, p_1=0.5, n=10) == 5
    assert "a == 1" in answer.formula


def test_an_infinite_expectation_is_infinite():
    answer = linear.ask("E(sum(x[j], j, 1, oo))")
    assert answer.value(a=0.5, q=0.1, p_1=0) == Decimal("inf")
    assert answer.value(a=0.5, q=0, p_1=1) == 2
    assert answer.value(a=1, q=0.5, p_1=0) == 0


def test_a_wait_that_need_not_end_is_infinite():
    study = derive.define(
        parameters={"c": "[0, 1]"}, start={"able": "Bernoulli(c)"}, draw={"x": "Bernoulli(able/2)"}
    )
    answer = study.ask("E(first(x == 1))")
    assert (answer.value(c=0.9), answer.value(c=1)) == (Decimal("inf"), 2)
    assert study.ask("P(first(x == 1) == oo)").value(c=0.75) == 0.25


@pytest.mark.parametrize("update", ["1 - s", "mod(s + 1, 3)"])
def test_a_limit_that_oscillates_is_undefined(update):
    answer = derive.define(start={"s": 0}, update={"s": update}).ask("E(s[oo])")
    assert (answer.status, answer.expr, answer.value()) == ("undefined", None, None)


def test_an_irreducible_cubic_is_a_matrix_power():
    study = derive.define(
        parameters=dict.fromkeys("abc", "(0, 1)"),
        start={"u": 1, "v": 0, "w": 0},
        draw={"x": "Bernoulli(c)"},
        update={"u": "a*u + v*x", "v": "b*v + w", "w": "u - w/2"},
    )
    answer, at = study.ask("E(u[n])"), {"a": "1/2", "b": "1/3", "c": "1/5", "n": 7}
    assert "matpow" in answer.formula
    assert agrees(answer, at, enumerated(study, "E(u[n])", at))


def test_unstable_descent_diverges():
    answer = derive.load(GALLERY / "gradient_descent.toml").ask("limiting_loss")
    assert answer.value(eta=3, h=1, sigma=1, w_1=0) == Decimal("inf")
    assert answer.value(eta=2, h=1, sigma=1, w_1=0) == Decimal("inf")


def test_negative_powers_close_for_commuting_operators():
    study = derive.define(
        parameters=dict.fromkeys(["a", "b", "p_1"], "(0, 1)"),
        start={"p": "p_1"},
        draw={"x": "Bernoulli(p)"},
        update={"p": "b*p if x == 1 else a*p"},
    )
    at = {"a": "1/2", "b": "3/4", "p_1": "2/3", "n": 5}
    assert agrees(study.ask("E(p[n]^-2)"), at, enumerated(study, "E(p[n]^-2)", at))


def test_two_free_trials_in_either_order():
    answer = linear.ask("Cov(x[n], p[m])")
    for n, m in [(1, 3), (3, 1), (2, 2), (2, 3), (3, 2)]:
        at = {"a": "2/3", "q": "1/4", "p_1": "1/2", "n": n, "m": m}
        assert agrees(answer, at, enumerated(linear, "Cov(x[n], p[m])", at))


def test_a_derivative_by_a_parameter():
    assert same(linear.ask("diff(E(p[n]), q)"), "1 - a**(n - 1)")


def test_a_weight_for_each_trial():
    study = derive.define(
        parameters={"q": "[0, 1]", "w": {"domain": "(0, 1]", "sequence": True}},
        start={"p": 0},
        draw={"y": "Bernoulli(q)"},
        update={"p": "p + w[n]*(y - p)"},
    )
    mean = study.ask("E(p[n])").function()(q=0.5, w=[0.5, 0.25, 0.1], n=4)
    assert mean == pytest.approx(0.5 * (1 - 0.5 * 0.75 * 0.9), rel=1e-12)


@pytest.mark.parametrize("law", ["Beta(a, b)", "Uniform(0, 1)", "Uniform(1/4, 1/2)"])
@pytest.mark.parametrize("question", ["E(p[n])", "Cov(x[n], x[n+1])"])
def test_a_rate_that_differs_between_subjects(law, question):
    study = derive.define(
        parameters=dict.fromkeys("ab", "(0, oo)"),
        start={"r": law, "p": 1},
        draw={"x": "Bernoulli(p)"},
        update={"p": "r*p"},
    )
    answer, at = study.ask(question), {"a": "3/2", "b": 2, "n": 4}
    assert answer.status == "proved"
    assert agrees(answer, at, enumerated(study, question, at))


@pytest.mark.parametrize("operator", ["==", "<=", ">"])
def test_the_law_of_errors_over_some_trials(operator):
    study = derive.load(GALLERY / "all_or_none.toml")
    question = f"P(sum(x[j], j, 1, n) {operator} k)"
    answer = study.ask(question)
    for c, k in [("1/3", 0), ("1/3", 2), ("1/3", 5), (1, 1)]:
        at = {"c": c, "g": "1/4", "n": 4, "k": k}
        assert agrees(answer, at, enumerated(study, question, at))


def test_a_sum_that_wanders_for_ever_has_no_mean():
    coin = derive.define(start={"s": 0}, draw={"d": "Bernoulli(1/2)"})
    with pytest.raises(derive.NoMethod, match="not shown to converge"):
        coin.ask("E(sum(2*d[j] - 1, j, 1, oo))")
