"""Each method on models from elsewhere, against textbook formulas and plain linear algebra."""

import math
from decimal import Decimal
from fractions import Fraction

import pytest
import sympy as sp
from flint import fmpq
from support import GALLERY

import derive
from derive.algebra.space import Range, Space
from derive.errors import NoMethod
from derive.language.plain import parse_question
from derive.solve.ladders import balance
from derive.solve.ladders.ladder import Ladder, Move
from derive.verify import generator, oracle

RATE = "(0, oo)"


def levels(up, down, start=0, **parameters):
    clocks = {
        "rise": {"rate": up, "update": {"k": "k + 1"}},
        "fall": {"rate": down, "update": {"k": "k - 1"}},
    }
    parameters = {"a": RATE, "b": RATE, "j": "0..oo", "N": "2..oo"} | parameters
    return derive.define(parameters=parameters, start={"k": start}, clocks=clocks)


switch = derive.define(
    parameters={"a": RATE, "b": RATE, "q": "[0, 1]", "z": "(0, 1]", "j": "0..oo", "h": RATE},
    start={"G": "Bernoulli(q)", "R": 0},
    clocks={
        "on": {"rate": "a*(1 - G)", "update": {"G": "1", "R": "R + 1"}},
        "off": {"rate": "b*G", "update": {"G": "0"}},
    },
    scenarios={"just_off": {"begin": "asymptote", "after": "off"}},
)
epidemic = levels("a*k*(N - k)/N", "b*k", 1)
AT = {"a": "3/2", "b": "2/3", "j": 2, "N": 5, "t": "4/5"}
SWITCH_AT = {"a": "3/2", "b": "2/3", "j": 2, "t": "4/5", "q": "1/3", "z": "1/2", "h": "6/5"}


def by_matrix(study, question, at, under=""):
    file = study.workbook.derivation
    point = {sp.Symbol(name): fmpq(value) for name, value in at.items()}
    model = file.scenarios.get(under, file.model)
    return float(oracle.value(model, parse_question(question, file.scope), point, generator.mean))


def value(study, question, at, status="proved", **how):
    answer = study.ask(question, **how)
    assert answer.status == status
    return float(answer.value(**at))


@pytest.mark.parametrize(
    ("up", "down", "law"),
    [
        ("a*(N - k)", "b*k", lambda a, b: math.comb(5, 2) * a**2 * b**3 / (a + b) ** 5),
        ("a", "b*k", lambda a, b: (a / b) ** 2 * math.exp(-a / b) / 2),
        ("b", "a if k > 0 else 0", lambda a, b: (b / a) ** 2 * (1 - b / a)),
        ("b*(k + 3)", "a*k", lambda a, b: 6 * (b / a) ** 2 * (1 - b / a) ** 3),
    ],
    ids=["binomial", "Poisson", "geometric", "negative binomial"],
)
def test_classical_stationary_laws(up, down, law):
    assert value(levels(up, down), "P(k[oo] == j)", AT) == pytest.approx(law(3 / 2, 2 / 3))


@pytest.mark.parametrize(
    ("up", "down"),
    [
        ("(N - k)*(k + a)", "k*(N - k + b)"),
        ("a if k < N else 0", "b*min(k, 2)"),
        ("a/(k + 1)", "b*k"),
    ],
    ids=["Moran with mutation", "two servers", "discouraged arrivals"],
)
@pytest.mark.parametrize("question", ["P(k[oo] > j)", "E(1/(1 + k[oo]))"])
def test_other_stationary_laws_agree_with_the_generator(up, down, question):
    study = levels(up, down)
    assert value(study, question, AT) == pytest.approx(by_matrix(study, question, AT))


def test_a_queue_has_a_limit_only_if_service_is_faster():
    answer = levels("b", "a if k > 0 else 0").ask("E(k[oo])")
    assert answer.conditions in (["b < a"], ["a > b"])
    assert Fraction(answer.value(a=3, b=2)) == 2
    with pytest.raises(NoMethod):
        levels("2", "1 if k > 0 else 0").ask("P(k[oo] == 0)", given=["a == 1"]).value()


def test_wrong_weights_fail_the_balance_equations():
    k, N, a = sp.symbols("k N a")
    space = Space({N: Range(sp.S.One, integer=True), a: Range(sp.S.Zero, low_open=True)})
    moves = (Move(0, 0, 1, a * (N - k)), Move(0, 0, -1, k))

    def proved(ratio, high):
        weights = balance.Weights(Ladder((), ((),), k, sp.S.Zero, high, moves), ratio, [sp.S.One])
        return all(obligation.check() for obligation in balance.is_stationary(weights, space))

    assert proved(a * (N - k) / (k + 1), N)
    assert not proved(a * (N - k) / (k + 2), N)
    assert not proved(a * (N - k) / (k + 1), N - 1)


@pytest.mark.parametrize(
    "question",
    [
        "P(R[t] == j)",
        "P(count(off, 0, t) <= j)",
        "P(changes(G, 0, t) > j and G[t] == 1)",
        "P(changes(G, t, t + h) == j)",
        "P(R[t] == 1 and R[t + h] == 2)",
        "E(z^R[t]*G[t])",
    ],
)
def test_laws_of_counts(question):
    truth = by_matrix(switch, question, SWITCH_AT)
    assert value(switch, question, SWITCH_AT) == pytest.approx(truth)


def test_a_count_in_three_phases():
    turn = {"rate": "a if S == 0 else b", "update": {"S": "mod(S + 1, 3)"}}
    parameters = {"a": RATE, "b": RATE, "j": "0..oo", "N": "2..oo"}
    study = derive.define(parameters=parameters, start={"S": 0}, clocks={"turn": turn})
    for question, status in [
        ("P(changes(S, 0, t) == 2)", "proved"),
        ("P(changes(S, 0, t) == j)", "enclosed"),
    ]:
        assert value(study, question, AT, status) == pytest.approx(by_matrix(study, question, AT))


def test_equal_rates_give_a_poisson_count():
    at = SWITCH_AT | {"a": 2, "b": 2}
    assert value(switch, "P(changes(G, 0, t) == j)", at) == pytest.approx(1.28 * math.exp(-1.6))


def test_an_opening_by_a_clock_whose_rate_depends_on_the_state():
    stays = value(switch, "P(first(G == 1) > t)", SWITCH_AT, under="just_off")
    assert stays == pytest.approx(math.exp(-1.5 * 0.8))
    assert value(switch, "E(before(G))", SWITCH_AT, under="just_off") == 1


def test_the_transform_of_an_integral_is_the_feynman_kac_exponential():
    matrix = sp.Matrix([[-1.5, 1.5], [2 / 3, -2 / 3 + math.log(0.5)]])
    truth = (sp.Matrix([[2 / 3, 1 / 3]]) * (matrix * 0.8).exp() * sp.ones(2, 1))[0]
    found = value(switch, "E(z^integral(G[s], s, 0, t))", SWITCH_AT)
    assert found == pytest.approx(float(truth))


@pytest.mark.parametrize(
    "question",
    [
        "Var(k[t])",
        "Cov(k[t], k[t + 1])",
        "P(k[t] < k[2*t])",
        "P(k[t] == 1 and k[1] == 2)",
        "Var(count(rise, t, 2*t))",
        "E(k[t]*count(fall, 0, t)*count(rise, 0, 2*t))",
        "P(count(rise, 0, t) - count(fall, 0, t) == j)",
        "P(count(rise, 0, oo) == j)",
    ],
)
def test_uniformisation_where_nothing_closes(question):
    truth = by_matrix(epidemic, question, AT | {"N": 3})
    assert value(epidemic, question, AT | {"N": 3}, "enclosed") == pytest.approx(truth)


def test_an_epidemic_obeys_its_compensators():
    """Recoveries less b times the time spent ill is a martingale."""
    ill, recovered = "integral(k[s], s, 0, t)", "count(fall, 0, t)"
    for at in (AT, AT | {"N": 60}):
        mean = value(epidemic, f"E({recovered})", at, "enclosed")
        assert value(epidemic, f"b*E({ill})", at, "enclosed") == pytest.approx(mean, rel=1e-13)
        square = value(epidemic, f"E(({recovered} - b*{ill})^2)", at, "enclosed")
        assert square == pytest.approx(mean, rel=1e-12)
    total = value(epidemic, "E(count(fall, 0, oo) - count(rise, 0, oo))", AT, "enclosed")
    assert total == pytest.approx(1)


def test_a_count_that_never_stops_has_an_infinite_mean():
    study = levels("a*(N - k)^2", "b*k")
    assert study.ask("E(count(rise, 0, oo))").value(**AT) == Decimal("inf")


def test_an_infinite_chain_is_cut_with_a_bound_on_what_is_lost():
    answer = levels("a", "b*k").ask("P(k[t] == j)")
    mean = 300 * (1 - math.exp(-2))
    poisson = math.exp(250 * math.log(mean) - mean - math.lgamma(251))
    at = {"a": 300, "b": 1, "t": 2, "j": 250}
    assert float(answer.value(**at)) == pytest.approx(poisson, rel=1e-11)
    assert answer.function()(**at) == pytest.approx(poisson, rel=1e-11)


def test_a_binomial_start_stays_binomial():
    study = levels("a*(N - k)", "b*k", "Binomial(N, a/(a + b))")
    at = {"a": 1, "b": 3, "N": 200, "j": 40, "t": 1}
    truth = math.comb(200, 40) * 0.25**40 * 0.75**160
    assert value(study, "P(k[t] == j)", at, "enclosed") == pytest.approx(truth, rel=1e-13)


def test_an_unbounded_mean_of_an_infinite_chain_is_refused():
    with pytest.raises(NoMethod, match="infinitely many states"):
        levels("a", "b*k^2").ask("E(k[t])")


def test_rates_that_change_with_time_are_refused():
    with pytest.raises(NoMethod, match="change with time"):
        levels("a*t", "b*k").ask("P(k[t] == 0)")


def test_the_gallery():
    gene = derive.load(GALLERY / "telegraph_gene.toml")
    at = {"a": 1, "b": 2, "nu": 6, "delta": 1}
    assert value(gene, "fano_factor", at) == pytest.approx(1 + 6 * 2 / (3 * 4))
    for question in ("P(m[oo] == j)", "P(m[oo] > j | G[oo] == 1)"):
        truth = by_matrix(gene, question, at | {"j": 3})
        assert value(gene, question, at | {"j": 3}) == pytest.approx(truth)
    items = derive.load(GALLERY / "immigration_death.toml")
    at = {"nu": 3, "delta": 2, "h": 1}
    assert value(items, "stationary_covariance", at) == pytest.approx(1.5 * math.exp(-2))


def test_an_integral_over_a_window_that_begins_later():
    flips = {"flip": {"rate": "1", "update": {"X": "1 - X"}}}
    answer = derive.define(start={"X": 0}, clocks=flips).ask("E(integral(X[s], s, 1, 2))")
    # The chance of X = 1 at time s is (1 - exp(-2 s))/2.
    assert float(answer.value()) == pytest.approx(0.5 - (math.exp(-2) - math.exp(-4)) / 4)
