"""Bounds against published digits, and against routes that share no code with them."""

import json
from decimal import Decimal
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from flint import arb, ctx, fmpq
from scipy.interpolate import CubicSpline
from support import ROOT

from derive.algebra.space import Space
from derive.errors import NoMethod
from derive.solve.numeric import line, plan, residual

GRID = np.linspace(0, 1, 1501)


def iterated(moves, values, trials):
    """T^trials f on a grid, by cubic interpolation. A move is (chance, image) on the grid."""
    for _ in range(trials):
        spline = CubicSpline(GRID, values)
        values = sum(chance * spline(image) for chance, image in moves)
    return CubicSpline(GRID, values)


def holds(bounds, value, slack):
    return float(bounds[0]) - slack <= value <= float(bounds[1]) + slack


@pytest.mark.parametrize(
    ("model", "question", "at", "digits"),
    [
        (
            "four_events",
            "E(p[oo])",
            {"a": "0.9", "b": "0.95", "pi": "0.6"},
            "0.64321780677622047786",
        ),
        (
            "four_events",
            "E(p[oo])",
            {"a": "0.7", "b": "0.99", "pi": "0.55"},
            "0.74397163665656479470",
        ),
        (
            "two_barriers",
            "P(p[oo] == 1)",
            {"a": "0.8", "b": "0.9", "p_1": "0.5"},
            "0.98908129579710332259",
        ),
    ],
)
def test_known_digits_within_1e_30(studies, model, question, at, digits):
    answer = studies[model].ask(question)
    low, high = answer.bounds(32, **at)
    assert answer.status == "enclosed" and answer.formula is None
    assert high - low < Decimal("1e-30") and abs(low - Decimal(digits)) < Decimal("5e-21")


def test_reference_values(studies):
    path = ROOT / "tests" / "reference-values.json"
    answers = {
        "four_event_asymptote": studies["four_events"].ask("E(p[oo])"),
        "linear_absorption": studies["two_barriers"].ask("P(p[oo] == 1)"),
    }
    functions = {name: answer.function() for name, answer in answers.items()}
    names = {"alpha1": "a", "alpha2": "b", "pi": "pi", "p": "p_1"}
    rows = [row for row in json.loads(path.read_text()) if row.get("function") in answers]
    assert len(rows) == 25
    for row in rows:
        at = {names[name]: float(value) for name, value in row["args"].items()}
        truth = Decimal(row["value"])
        value = answers[row["function"]].value(25, **{k: Fraction(v) for k, v in at.items()})
        assert abs(value - truth) < truth * Decimal("2e-24")
        assert functions[row["function"]](**at) == pytest.approx(float(truth), rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(3))
def test_random_rates_are_enclosed_and_the_bounds_nest(studies, seed):
    random = Random(seed)
    at = {name: Fraction(random.randint(20, 80), 100) for name in ("a", "b", "c", "d", "pi", "p_1")}
    a, b, c, d, pi, p_1 = map(float, at.values())
    p, q = GRID, 1 - GRID
    cases = {
        ("four_rates", "E(p[oo]^2)"): (
            [
                (p * pi, 1 - a * q),
                (q * pi, 1 - b * q),
                (p * (1 - pi), c * p),
                (q * (1 - pi), d * p),
            ],
            p**2,
        ),
        ("secondary", "P(p[oo] == 1)"): (
            [
                (p * pi, 1 - a * q),
                (p * (1 - pi), 1 - b * q),
                (q * (1 - pi), a * p),
                (q * pi, b * p),
            ],
            p,
        ),
    }
    for (model, question), (moves, function) in cases.items():
        answer = studies[model].ask(question)
        used = {name: at[name] for name in at if model == "four_rates" or name not in "cd"}
        rough, fine, finest = (answer.bounds(digits, **used) for digits in (5, 20, 40))
        assert rough[0] <= fine[0] <= finest[0] <= finest[1] <= fine[1] <= rough[1]
        assert finest[1] - finest[0] < Decimal("1e-38")
        assert holds(finest, iterated(moves, function, 700)(p_1), 1e-9)


def test_every_size_of_basis_contains_the_value(studies):
    """Low degrees leave large residuals, so a bound that was too narrow would show here."""
    cases = [
        ("two_barriers", "E(p[oo])", {"a": fmpq(4, 5), "b": fmpq(9, 10), "p_1": fmpq(1, 2)}),
        ("softmax", "E(x[oo])", {"a": fmpq(1, 5), "k": fmpq(3), "pi": fmpq(7, 10)}),
        ("beta", "E(sum(x[j], j, 1, oo))", {"a": fmpq(7, 10), "b": fmpq(9, 10), "v_1": fmpq(15)}),
    ]
    for model, question, at in cases:
        answer = studies[model].ask(question)
        chain = answer.result.form.procedure.chain
        chain = chain.at({symbol: at[symbol.name] for symbol in chain.parameters})
        equations = plan.plan_for(line.line_of(chain, Space()))
        with ctx.workprec(250):
            truth = arb(str(answer.value(28, **{k: str(v) for k, v in at.items()})))
            balls = [residual.bound(equations, size) for size in (4, 6, 9, 12, 16)]
            assert balls[-1].rad() < 1e-4
            assert all(ball.contains(truth) for ball in balls if ball is not None)


def shuttlebox_statistics(chance, trials):
    """From the law of (errors, last response, last error), with chance(errors, successes)."""
    law, totals = {(0, 0, 0): 1.0}, {"runs": 0.0}
    for trial in range(1, trials):
        after = {}
        for (errors, previous, last), mass in law.items():
            p = chance(errors, trial - 1 - errors)
            totals["runs"] += mass * previous * (1 - p)
            for key, share in (((errors + 1, 1, trial), p), ((errors, 0, last), 1 - p)):
                if mass * share > 1e-22:
                    after[key] = after.get(key, 0) + mass * share
        law = after
    mean = sum(mass * key[0] for key, mass in law.items())
    return {
        "E(sum(x[j], j, 1, oo))": mean,
        "Var(sum(x[j], j, 1, oo))": sum(mass * (key[0] - mean) ** 2 for key, mass in law.items()),
        "P(sum(x[j], j, 1, oo) == 3)": sum(mass for key, mass in law.items() if key[0] == 3),
        "E(sum(x[j]*(1 - x[j+1]), j, 1, oo))": totals["runs"],
        "E(last(x == 1))": sum(mass * key[2] for key, mass in law.items()),
    }


def test_statistics_of_the_beta_shuttlebox(studies):
    expected = shuttlebox_statistics(lambda s, t: 1 / (1 + 1 / (9 * 0.7**s * 0.5**t)), 90)
    for question, truth in expected.items():
        bounds = studies["beta"].ask(question).bounds(15, a="0.5", b="0.7", v_1=9)
        assert holds(bounds, truth, 1e-12), question


def test_trials_to_a_criterion_in_the_urn(studies):
    law, mean = {(0, 0, 0): 1.0}, 0.0  # by errors, successes, and the current run of successes
    for trial in range(1, 200):
        after = {}
        for (s, t, run), mass in law.items():
            p = 3 / (3 + 0.5 * s + t)
            mean += mass * (1 - p) * run * (trial - 1)
            for key, share in [((s + 1, t, 0), p), ((s, t + 1, 1), 1 - p)][: 2 - run]:
                after[key] = after.get(key, 0) + mass * share
        law = {key: mass for key, mass in after.items() if mass > 1e-25}
    answer = studies["urn"].ask("E(first(x[j] == 0 and x[j+1] == 0, j))")
    assert holds(answer.bounds(15, r=3, a=1, b="0.5", w_1=0), mean, 1e-12)


def test_unequal_steps_on_the_logit_scale(studies):
    levels = np.arange(-120, 121)  # in halves: up two, down one
    p, g = 1 / (1 + np.exp(-levels / 2)), (levels > 0).astype(float)
    for _ in range(2000):
        g[1:-2] = p[1:-2] * g[3:] + (1 - p[1:-2]) * g[:-3]
    bounds = studies["logit"].ask("P(p[oo] == 1)").bounds(15, a=1, b="0.5", L_1=0)
    assert holds(bounds, g[120], 1e-12) and bounds[1] - bounds[0] < 1e-14


def test_a_softmax_learner(studies):
    value = 2 * GRID - 1
    chance = 1 / (1 + np.exp(-3 * value))
    moves = [(chance * 0.7, 0.5 * GRID + 0.5), (chance * 0.3, 0.5 * GRID), (1 - chance, GRID)]
    bounds = studies["softmax"].ask("E(x[oo])").bounds(a="0.5", k=3, pi="0.7")
    assert holds(bounds, iterated(moves, chance, 700)(0.5), 1e-9)


def test_a_markov_schedule_of_rewards(studies):
    p, q, values = GRID, 1 - GRID, [GRID, GRID]
    for _ in range(200):
        lose, win = (CubicSpline(GRID, v) for v in values)
        won = p * win(1 - 0.5 * q) + q * win(1 - 0.8 * q)
        lost = p * lose(0.8 * p) + q * lose(0.5 * p)
        values = [chance * won + (1 - chance) * lost for chance in (0.3, 0.9)]
    assert holds(studies["schedule"].ask("E(p[oo])").bounds(a="0.5", b="0.8"), values[1][0], 1e-9)


def test_an_early_response_and_the_barrier_reached(studies):
    at = {"a": "0.8", "b": "0.9"}
    joint = studies["two_barriers"].ask("P(x[1] == 1 and p[oo] == 1)").value(p_1="0.5", **at)
    after = studies["two_barriers"].ask("P(p[oo] == 1)").value(p_1="0.6", **at)
    assert abs(joint - after / 2) < Decimal("1e-19")


def test_equal_rates_give_a_proved_formula(studies):
    answer = studies["two_barriers"].ask("P(p[oo] == 1)", given=["a == b"])
    assert (answer.status, answer.formula) == ("proved", "p_1")


def test_the_start_matters_only_where_it_is_remembered(studies):
    answer = studies["closed_four_events"].ask("E(p[oo])")
    assert answer.value(a="0.9", b="0.95", pi="0.6") is not None
    assert answer.value(a="0.9", b=1, pi="0.6") is None
    assert answer.value(a="0.9", b=1, pi="0.5", p_1="0.3") == Decimal("0.3")
    assert answer.value(a=1, b=1, pi="0.6", p_1="0.3") == Decimal("0.3")
    function = answer.function()
    assert function(a=0.9, b=1, pi=0.5, p_1=0.3) == pytest.approx(0.3, rel=1e-12)
    assert function(a=0.9, b=0.95, pi=0, p_1=0.3) == 0


def test_a_cycle_has_an_average_but_no_limit(studies):
    at = {"a": "0.5", "b": "0.5", "p_1": "0.2"}
    end = studies["flipping"].ask("E(p[oo])")
    assert end.numbers(**at).status == "undefined"  # the mean alternates between 0.2 and 0.8
    with pytest.raises(NoMethod, match="not shown to converge"):
        end.value(**{**at, "b": "0.4"})
    assert abs(studies["flipping"].ask("average(E(p[n]))").value(**at) - Decimal("0.5")) < 1e-18


@pytest.mark.parametrize(
    ("model", "question"),
    [
        ("two_barriers", "E(sum(x[j], j, 1, oo))"),
        ("four_events", "E(sum(x[j] - p[j], j, 1, oo)^2)"),
        ("four_events", "P(p[oo] > 1/2)"),
        ("two_arms", "E(x[oo])"),
    ],
)
def test_no_finite_bounds_without_the_hypotheses(studies, model, question):
    with pytest.raises(NoMethod):
        studies[model].ask(question)
