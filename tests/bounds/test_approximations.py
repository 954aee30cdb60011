"""Approximations are solved exactly: compare them with plain iteration and with SciPy."""

from fractions import Fraction
from itertools import product
from math import exp

import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from support import ROOT

import derive
from derive.errors import NoMethod

OPERATOR, EQUATION = {"under": "expected_operator"}, {"under": "differential_equation"}


def four_events(p, a, b, pi):
    rewarded = p * (a * p + 1 - a) + (1 - p) * (b * p + 1 - b)
    return pi * rewarded + (1 - pi) * (p * b * p + (1 - p) * a * p)


def integrated(drift, start, time):
    solution = solve_ivp(lambda _, y: drift(*y), (0, time), start, "DOP853", rtol=1e-13, atol=1e-15)
    return solution.y[:, -1]


def test_the_root_is_the_limit_at_every_corner(studies):
    answer = studies["closed_four_events"].ask("E(p[oo])", **OPERATOR)
    assert answer.status == "approximate" and not answer.conditions
    for a, b, pi, p_1 in product([0, 0.5, 1], [0, 0.5, 1], [0, 0.25, 0.5, 1], [0, 0.25, 1]):
        p = p_1
        for _ in range(500):
            p = four_events(p, a, b, pi)
        slow = (a, pi) in ((1, 0), (1, 1))  # a double root is approached like 1/n
        value = float(answer.value(a=a, b=b, pi=pi, p_1=p_1))
        assert value == pytest.approx(p, abs=5e-3 if slow else 1e-12), (a, b, pi, p_1)


def test_the_iteration_is_exact(studies):
    at, p = {"a": Fraction(9, 10), "b": Fraction(1, 2), "pi": Fraction(3, 5)}, Fraction(1, 4)
    for _ in range(5):
        p = four_events(p, **at)
    for question in ("E(p[n])", "E(x[n])"):
        answer = studies["four_events"].ask(question, **OPERATOR)
        assert abs(Fraction(answer.value(40, n=6, p_1="1/4", **at)) - p) < 1e-39
        assert answer.function()(a=0.9, b=0.5, pi=0.6, p_1=0.25, n=6) == pytest.approx(p, rel=1e-13)


@pytest.mark.parametrize(("sign", "verdict"), [("-", "proved"), ("+", "refuted")])
def test_a_recurrence_of_the_approximation_is_decided(studies, sign, verdict):
    says = (
        "E(p[n+1]) == (1 - b)*pi + (b + (a - b)*(1 - 2*pi))*E(p[n])"
        f" {sign} (a - b)*(1 - 2*pi)*E(p[n])^2"
    )
    table = studies["four_events"].workbook.derivation.table
    model = {"start": table.model.start, "draw": table.model.draw, "update": table.model.update}
    claims = [{"label": "mean", "says": says, **OPERATOR}]
    (found,) = derive.define(parameters=table.parameters, model=model, claims=claims).check()
    assert found.outcome == verdict


def test_a_fixed_point_without_a_formula(studies):
    answer = studies["two_arms"].ask("E(x[oo])", **OPERATOR)
    truth = 1 / (1 + exp(-2 * (0.8 - 0.3)))  # each value settles on its arm's chance of reward
    assert float(answer.value(a="0.2", k=2)) == pytest.approx(truth, rel=1e-15)
    assert answer.function()(a=0.2, k=2) == pytest.approx(truth, rel=1e-12)


def test_a_riccati_equation(studies):
    answer = studies["four_events"].ask("E(p[n])", **EQUATION)
    (truth,) = integrated(lambda p: [four_events(p, 0.7, 0.9, 0.8) - p], [0.1], 11)
    assert answer.formula
    assert float(answer.value(a="0.7", b="0.9", pi="0.8", p_1="0.1", n=12)) == pytest.approx(
        truth, 1e-11
    )


def test_an_equation_without_a_formula(studies):
    answer, at = (
        studies["urn"].ask("E(p[n])", **EQUATION),
        {"r": 3, "a": 1, "b": 0.5, "w_1": 0, "n": 40},
    )
    (w,) = integrated(lambda w: [(w + 1.5) / (w + 3)], [0], 39)
    assert float(answer.value(**at)) == pytest.approx(3 / (3 + w), rel=1e-11)
    assert answer.function()(**at) == pytest.approx(float(answer.value(**at)), rel=1e-13)


def test_the_urns_equation_and_its_plain_case(studies):
    urn = studies["urn"]
    equation = urn.ask("ode(E(w[n]))").expr
    w, (r, a, b) = equation.lhs.expr, sp.symbols("r a b")
    assert sp.cancel(equation.rhs - (a * w + b * r) / (w + r)) == 0
    assert (
        urn.ask("E(p[n])", given=["a == b", "w_1 == 0"], **EQUATION).formula == "r/(r + b*(n - 1))"
    )


def test_each_order_gains_a_power_of_the_rate(studies):
    study, given = studies["four_events"], ["b == (1 + a)/2", "pi == 0.6"]
    truth = study.ask("E(p[oo])", given=given)
    for order in (0, 1, 2):
        series = study.ask(f"series(E(p[oo]), a, 1, {order})", given=given)
        wide, narrow = (series.value(a=a) - truth.value(a=a) for a in ("0.998", "0.999"))
        assert float(wide / narrow) == pytest.approx(2 ** (order + 1), rel=0.05)


@pytest.mark.parametrize(
    "formula", ["(1 - exp(-a*b))/b", "sqrt(1 + a*b)/(1 - b)", "log(1 + b)^2/(b*(2 + a*b))"]
)
def test_taylor_polynomials(studies, formula):
    found = studies["commuting"].ask(f"series({formula}, b, 0, 3)").expr
    expected = sp.sympify(formula.replace("^", "**")).series(sp.Symbol("b"), 0, 4).removeO()
    assert sp.expand(found - expected) == 0


def test_a_pole_has_no_series(studies):
    with pytest.raises(NoMethod, match="pole"):
        studies["commuting"].ask("series(exp(b)/b, b, 0, 2)")


def test_coefficients_of_a_power_series(studies):
    total, at = "E(sum(x[j], j, 1, oo))", {"a": "0.5", "b": "0.75"}
    general = studies["commuting"].ask(f"coefficient({total}, n, p_1)")
    truth = Fraction(2)
    for k in (1, 2, 3):  # by matching powers in the first-step equation
        fixed = studies["commuting"].ask(f"coefficient({total}, {k}, p_1)")
        assert abs(Fraction(fixed.value(**at)) - truth) < 1e-18
        assert general.value(n=k, **at) == fixed.value(**at)
        truth *= (Fraction(3, 4) ** k - Fraction(1, 2) ** k) / (1 - Fraction(1, 2) ** (k + 1))


def test_clocks_have_an_exact_equation():
    clocks = {
        "birth": {"rate": "a", "update": {"k": "k + 1"}},
        "death": {"rate": "b*k", "update": {"k": "k - 1"}},
    }
    parameters = {"a": "(0, oo)", "b": "(0, oo)"}
    study = derive.define(parameters=parameters, model={"start": {"k": "0"}, "clocks": clocks})
    answer, (a, b) = study.ask("ode(E(k[t]))"), sp.symbols("a b")
    assert answer.status == "proved"
    assert sp.expand(answer.expr.rhs - (a - b * answer.expr.lhs.expr)) == 0
    assert study.ask("average(E(k[t]))").formula == "a/b"
    assert sp.expand(study.ask("coefficient(E(k[t]), 2, t)").expr + a * b / 2) == 0


def test_a_function_refuses_a_path_that_grows_without_bound():
    study = derive.load(ROOT / "derivations" / "sternberg" / "beta_four_events.toml")
    asymptote = study.ask("E(p[oo])", under="expected_operator").function()
    with pytest.raises(ArithmeticError, match="without bound"):
        asymptote(beta_1=2, beta_2=1.5, pi=0.6, v_1=1)
