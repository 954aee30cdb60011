"""The mean of a limit, the limit of the means and the time average, where they differ."""

from decimal import Decimal

import pytest

import derive
from derive import NoMethod

COIN = {"x": "Bernoulli(1/2)"}


def model(update, start, draw=COIN, **parameters):
    return derive.define(parameters=parameters, start=start, draw=draw, update=update)


def clocks(start, **rates):
    moves = {"up": "k + 1", "down": "k - 1"}
    table = {name: {"rate": rate, "update": {"k": moves[name]}} for name, rate in rates.items()}
    return derive.define(start={"k": start}, clocks=table)


walk = model({"s": "s + 2*x - 1"}, {"s": 0})
branching = model({"z": "x"}, {"z": 1}, {"x": "Binomial(2*z, 1/2)"})
reflected = model({"k": "k + 1 if x == 1 else k - (k > 0)"}, {"k": 0}, {"x": "Bernoulli(1/3)"})
rotating = model({"v": "v/1000 if x == 1 else 10*v"}, {"v": 1}, {"x": "Bernoulli(v/(1 + v))"})
barriers = model({"p": "p/2 + 1/2 if x == 1 else 3*p/4"}, {"p": "1/2"}, {"x": "Bernoulli(p)"})


@pytest.mark.parametrize(
    ("study", "state"),
    [
        (model({"w": "2*x*w"}, {"w": 1}), "w"),
        (model({"w": "w*(1/2 + x)"}, {"w": 1}), "w"),
        (branching, "z"),
    ],
)
def test_a_fair_game_that_ends_in_ruin(study, state):
    assert study.ask(f"E({state}[oo])").formula == "0"
    assert study.ask(f"P({state}[oo] == 0)").formula == "1"
    assert study.ask(f"limit(E({state}[n]), n, oo)").formula == "1"


def test_a_critical_population_dies_out():
    assert clocks(1, up="k", down="k").ask("E(k[oo])").formula == "0"


def test_a_recurrent_walk_has_no_limit():
    assert walk.ask("P(s[oo] == oo)").status == "undefined"


def test_a_biased_walk_escapes():
    biased = model({"s": "s + 2*x - 1"}, {"s": 0}, {"x": "Bernoulli(1/3)"})
    assert [biased.ask(f"E(s[oo]^{k})").formula for k in (1, 2)] == ["-oo", "oo"]


def test_a_state_and_a_draw_at_the_limit_are_of_one_trial():
    assert model({"y": "(y + x)/2"}, {"y": 0}).ask("Cov(y[oo], x[oo])").formula == "0"


def test_clocks_can_explode_inside_a_bounded_range():
    halving = derive.define(start={"k": 1}, clocks={"c": {"rate": "1/k", "update": {"k": "k/2"}}})
    assert halving.ask("E(k[t])").formula is None  # the equations close, and give 1 - t/2


def test_an_endless_product_with_mean_one_is_zero():
    study = model({"s": "s + x"}, {"s": 0}, {"x": "Bernoulli(q)"}, q="(0, 1)")
    assert study.ask("E(prod(x[j]/q, j, 1, oo))").formula == "0"
    assert study.ask("P(sum(x[j], j, 1, oo) == oo)").formula == "1"


@pytest.mark.parametrize(
    ("study", "question"),
    [
        (walk, "E(s[oo])"),
        (walk, "E(last(x == 1) - last(x == 0))"),
        (walk, "E(sum(x[j], j, 1, oo) - sum(1 - x[j], j, 1, oo))"),
        (walk, "E(sum(x[j] - x[j + 1], j, 1, oo))"),
        (walk, "E((-1)^sum(x[j], j, 1, oo))"),
        (walk, "E(prod(2*x[j] - 1, j, 1, oo))"),
        (walk, "E((2*x[1] - 1)*sum(x[j], j, 2, oo))"),
        (walk, "E(limit(s[n]^2/n, n, oo))"),
        (walk, "E((-3)^first(x == 1))"),
        (model({"c": "2*c"}, {"c": 1}, {"x": "Bernoulli(1/c)"}), "E(c[oo]*x[oo])"),
        (clocks(0, up="2^k"), "P(k[t] >= 0)"),
        (reflected, "E((-5)^k[oo])"),
        (rotating, "P(x[oo] == 1)"),
        (rotating, "limit(P(x[n] == 1), n, oo)"),
        (model({"m": "1", "w": "1 if m == 0 else 2*x*w"}, {"m": 0, "w": 0}), "E(w[oo])"),
        (barriers, "P(last(x == 1) < oo)"),
        (barriers, "P(sum(x[j], j, 1, oo) == oo)"),
        (model({"p": "p/2 if x == 1 else p/3"}, {"p": 1}), "P(first(p == 0) < oo)"),
        (clocks(2, up="k^2*(k - 1)", down="k^2*(k - 1)"), "ode(E(k[t]))"),
        (clocks(1, up="k*(k + 1)"), "E(1/k[t])"),
        (clocks(2, up="k^2*(k - 1)", down="k^2*(k - 1)"), "E(k[t])"),
    ],
)
def test_what_has_no_value_or_another_one_gets_none(study, question):
    try:
        answer = study.ask(question)
        assert answer.formula is None
        assert answer.value(**({"t": 10} if "[t]" in question else {})) is None
    except NoMethod as refusal:
        assert "time limit" not in str(refusal)


def test_a_refusal_offers_the_limit_of_the_means():
    with pytest.raises(NoMethod, match=r"limit\(E\(...\), n, oo\)"):
        walk.ask("E(s[oo])")
    assert walk.ask("limit(E(s[n]), n, oo)").formula == "0"


def test_two_infinite_totals_do_not_cancel():
    with pytest.raises(NoMethod):  # it is 1 on every path
        branching.ask("E(sum(z[j], j, 1, oo) - sum(x[j], j, 1, oo))")


def test_a_law_that_goes_round_has_only_an_average():
    # The mean step is 0, and one step down undoes three up.
    assert rotating.ask("average(P(x[n] == 1))").formula == "1/4"


def test_a_barrier_that_is_approached_is_never_reached():
    assert barriers.ask("P(p[oo] == 1)").value() > Decimal("0.8")
    assert barriers.ask("limit(P(p[n] == 1), n, oo)").value() == 0
    assert barriers.ask("average(P(p[n] == 1))").value() == 0


def test_the_reason_for_an_exchange_is_among_the_conditions():
    noise = {"z": "Normal(0, 1)"}
    answer = model({"w": "a*w + z"}, {"w": 0}, noise, a="(0, oo)").ask("E(w[oo])")
    assert (answer.formula, answer.conditions) == ("0", ["a < 1"])
    with pytest.raises(NoMethod):
        answer.value(a=2)


def test_contraction_needs_no_higher_moment():
    """With a^2 = 4/5, the fourth moment of w is infinite."""
    study = model({"w": "a*y*w + z"}, {"w": 0}, dict.fromkeys("yz", "Normal(0, 1)"), a="(0, 1)")
    answer = study.ask("Var(w[oo])")
    assert answer.conditions == [] and float(answer.value(a="0.9")) == pytest.approx(1 / 0.19)


def test_a_series_with_terms_of_both_signs():
    assert walk.ask("E(sum((2*x[j] - 1)/2^j, j, 1, oo)^2)").formula == "1/3"


def test_an_average_at_the_edge_of_the_domain():
    hit, miss = (
        "0 if k == 0 else 1 if k == 1 else 2 if k == 2 else 1",
        "3 if k == 0 else 0 if k == 3 else 1",
    )
    study = model(
        {"k": f"({hit}) if x == 1 else ({miss})"}, {"k": 3}, {"x": "Bernoulli(a)"}, a="[0, 1]"
    )
    for question in ("average(P(k[n] == 1))", "limit(P(k[n] == 1), n, oo)"):
        assert study.ask(question).value(a=1) == 1
