"""What an answer needs is listed, and is held to wherever the answer goes."""

from decimal import Decimal

import pytest

import derive

RISING = {"start": {"p": 0}, "draw": {"x": "Bernoulli(p)"}, "update": {"p": "p + 1/100"}}


def verdict(says, **model):
    (found,) = derive.define(**model, claims=[{"label": "c", "says": says}]).check()
    return found


def test_a_model_that_turns_invalid_answers_only_until_then():
    answer = derive.define(**RISING).ask("Var(x[n])")
    assert answer.conditions == ["p[n] <= 1"]
    assert answer.value(n=51) == Decimal("0.25")
    with pytest.raises(derive.InputError, match="on trial 102"):
        answer.value(n=150)
    with pytest.raises(derive.NoMethod):
        answer.function()


@pytest.mark.parametrize(
    ("says", "outcome", "reason"),
    [
        ("P(x[50] == 1) == 49/100", "proved", ""),
        ("P(x[150] == 1) == 149/100", "undecided", "on trial 102"),
        ("E(x[n]) == (n - 1)/100", "undecided", "p[n] <= 1"),
        ("E(x[n]) == E(p[n])", "undecided", "p[n] <= 1"),
        ("late(n=150) == 149/100", "undecided", "on trial 102"),
    ],
)
def test_a_claim_rests_on_the_models_validity(says, outcome, reason):
    found = verdict(says, **RISING, results={"late": "E(x[n])"})
    assert found.verdict == outcome and reason in found.reason


def test_the_number_of_a_binomial_draw_is_whole():
    with pytest.raises(derive.InputError, match="5/2, which is not whole"):
        derive.define(start={"s": 5}, draw={"x": "Binomial(s, 1/2)"}, update={"s": "s/2"})
    study = derive.define(
        parameters={"N": "[1, oo)"}, start={"s": 0}, draw={"x": "Binomial(N, 1/2)"}
    )
    assert study.ask("E(x[n])").value(N=4, n=1) == 2
    with pytest.raises(derive.InputError, match="not whole"):
        study.ask("E(x[n])").value(N="2.5", n=1)


def test_a_condition_that_cannot_happen_leaves_no_value():
    study = derive.define(
        parameters={"q": "[0, 1]"},
        start={"k": 0},
        draw={"x": "Bernoulli(1/2)", "y": "Bernoulli(q)"},
        update={"k": "max(k, x)"},
    )
    first = study.ask("P(x[1] == 1 | k[n] == 1)")
    assert first.numbers(n=1).status == "undefined" and first.value(n=2) == 1
    independent = study.ask("E(x[n] | y[n] == 1)")
    assert independent.conditions == ["q > 0"]
    assert independent.numbers(q=0, n=1).status == "undefined"
    assert study.ask("E(x[2] | k[1] == 1)").status == "undefined"


def test_a_condition_may_keep_a_divisor_from_zero():
    walk = derive.define(start={"s": 0}, draw={"x": "Bernoulli(1/2)"}, update={"s": "s + 2*x - 1"})
    assert walk.ask("E(1/s[n] | s[n] > 0)").value(n=3) == Decimal("0.5")
    assert walk.ask("E(1/s[n])").numbers(n=3).status == "undefined"


def test_a_sum_begins_on_a_trial():
    coin = derive.define(parameters={"m": "0..oo"}, start={"s": 0}, draw={"x": "Bernoulli(1/2)"})
    assert coin.ask("E(sum(x[j], j, m, n))").conditions == ["m >= 1"]


def test_a_claim_names_the_approximation_that_it_used():
    linear = {"start": {"p": "1/2"}, "draw": {"x": "Bernoulli(p)"}, "update": {"p": "p/2"}}
    claim = {"label": "c", "says": "E(p[n]) == 1/2^n", "under": "expected_operator"}
    study = derive.define(**linear, claims=[claim])
    (note,) = study.ask("E(p[n])", under="expected_operator").notes
    assert note.rstrip(".") in study.check()[0].reason


@pytest.mark.parametrize(
    ("update", "first", "second"),
    [
        ("0 if x > 2 else x", 3, 0),
        ("abs(x)", -3, 3),
        ("-x^2", 2, -4),
        ("1 if x == 0 else x^2", 0, 1),
        ("max(x, 0)", -1, 0),
    ],
)
def test_a_change_of_variable_is_used_only_inside_its_domain(update, first, second):
    study = derive.define(parameters={"a": "(-oo, oo)"}, start={"x": "a"}, update={"x": update})
    assert study.ask("E(x[n])").value(a=first, n=2) == second


def test_a_quotient_is_not_cancelled_where_it_may_be_zero_over_zero():
    study = derive.define(start={"w": 1}, draw={"z": "Bernoulli(1/2)"}, update={"w": "w*z"})
    assert study.ask("E(w[n + 1]/w[n])").value(n=1) == Decimal("0.5")
    with pytest.raises(derive.NoMethod, match="undefined"):
        study.ask("E(w[n + 1]/w[n])").value(n=3)
    halving = derive.define(parameters={"a": "[0, 1]"}, start={"w": "a"}, update={"w": "w/2"})
    ratio = halving.ask("E(w[n + 1]/w[n])")
    assert (ratio.formula, ratio.conditions) == ("1/2", ["a > 0"])


def test_which_root_is_the_slowest_is_a_condition():
    rates = dict.fromkeys("ab", "(0, 1)")
    study = derive.define(parameters=rates, start={"u": 1, "v": 1}, update={"u": "a*u", "v": "b*v"})
    slowest = study.ask("root(E(u[n] + v[n]), 1)")
    assert slowest.value(a="0.2", b="0.9") == slowest.value(a="0.9", b="0.2") == Decimal("0.9")
    assert study.ask("root(E(u[n])*E(v[n]), 1)").formula == "a*b"


NOISY = derive.define(
    parameters={"a": "(-2, 2)"},
    start={"y": 0},
    draw={"z": "Normal(1, 1)"},
    update={"y": "a*y + z"},
    results={"m": "E(y[oo])", "third": {"ask": "E(y[3])", "given": "a == 1/2"}},
)


@pytest.mark.parametrize(
    "question",
    ["limit(m, a, 3/2)", "integral(m, a, -3/2, 0)", "series(m, a, 3/2, 2)", "diff(third, a)"],
)
def test_a_variable_is_not_moved_out_of_its_conditions(question):
    with pytest.raises(derive.NoMethod):
        NOISY.ask(question)


def test_a_limit_inside_the_conditions_needs_none():
    answer = NOISY.ask("limit(m, a, 1/2)")
    assert (answer.formula, answer.conditions) == ("2", [])


def test_a_path_does_not_go_on_after_dividing_by_zero():
    study = derive.define(start={"y": "-1/2"}, update={"y": "y/(1 + y)"})  # y[2] is -1
    with pytest.raises(derive.NoMethod):
        study.ask("y[n]")


def test_a_differential_equation_ends_where_it_blows_up():
    """y' = y^2 from 1 has the solution 1/(2 - n)."""
    study = derive.define(start={"y": 1}, update={"y": "y + y^2"})
    with pytest.raises(derive.NoMethod):
        study.ask("E(y[n])", under="differential_equation").value(n=3)
