"""Where floats or sampling go wrong by more than a rounding. Expected values are found by hand."""

import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import mpmath
import numpy as np
import pytest
from evaluators import textbook
from evaluators.accuracy import faults
from support import ROOT

import derive

pytestmark = pytest.mark.filterwarnings("error")
on_both_targets = pytest.mark.parametrize("target", ["numpy", "numba"])

PARAMETERS = {
    **{"w": "(0, oo)", "u": "(0, 1)", "v": "(0, 1)", "z": "(-oo, oo)"},
    **{"k": "0..oo", "m": "1..oo"},
}
mp = mpmath.MPContext()
mp.dps = 30


def plain(formula):
    return derive.define(parameters=PARAMETERS, results={"it": formula}).ask("it")


def model(start, chance, update, **more):
    tables = {"start": {"s": start}, "draw": {"x": f"Bernoulli({chance})"}, "update": {"s": update}}
    parameters = {"q": "[0, 1]", "c": "(0, 1)", "N": "1..oo"}
    return derive.define(parameters=parameters, model=tables, **more)


def assert_gives(answer, at, value, target="numpy"):
    arguments = [at[symbol.name] for symbol in answer.result.arguments]
    assert faults(answer.function(target), [(arguments, float(value))]) == []


def added(term, first, last):
    return mp.fsum(term(mp.mpf(j)) for j in range(first, last + 1))


@on_both_targets
def test_ties_in_a_model(target):
    tails = model(0, "q", "s + x").ask("P(abs(s[n+1]/n - 1/2) >= 1/5)")
    assert_gives(tails, {"q": 0.5, "n": 10}, 2 * (1 + 10 + 45 + 120) / 2**10, target)
    back = model(1, "q", "s*11/10 if x == 1 else s*10/11").ask("P(s[n] == 1)")
    assert_gives(back, {"q": 0.5, "n": 21}, math.comb(20, 10) / 2**20, target)


DECISIONS = [
    ("floor(log(k)/log(10))", {"k": 1000}, 3),
    ("floor(m*u)", {"m": 100, "u": 0.29}, 29),
    ("mod(u, v)", {"u": 0.3, "v": 0.1}, 0),
    ("sum(j/(j + 1), j, 1, 3^k)", {"k": 5}, added(lambda j: j / (j + 1), 1, 243)),
    ("sum(1 if j*u >= v else 0, j, 1, m)", {"u": 0.09, "v": 0.81, "m": 10}, 2),
    ("floor(log(k)/log(10))", {"k": 10**15 - 1}, 14),
    ("ceil(m*u)", {"m": 100, "u": 0.07}, 7),
    ("floor(10*u)", {"u": 1 - 2**-53}, 9),
    ("floor(sqrt(k^2 + 2*k))", {"k": 10**9}, 10**9),
    ("floor(1 - u^k)", {"u": 0.5, "k": 10_000}, 0),
    ("mod(3^k, 7)", {"k": 100}, 3**100 % 7),
    ("(-u)^(3^k)", {"u": 0.99, "k": 4}, -(Fraction(0.99) ** 81)),
    ("binomial(m, 2^k)", {"m": 8, "k": 3}, 1),
    ("1 if u + v == w else 0", {"u": 0.1, "v": 0.2, "w": 0.3}, 1),
    ("1 if u + v >= 1 else 0", {"u": 0.9, "v": 1 - 0.9}, 1),
    ("1 if exp(w) > exp(z) + 1 else 0", {"w": 801, "z": 800}, 1),
    ("1 if 1/(1 + exp(-w)) < 1 else 0", {"w": 5000}, 1),
    ("1 if k == 0 or log(k) > w else 0", {"k": 0, "w": 1}, 1),
]
LATE = "sum(u^j/(j + 1) + w^j*exp(-w)/factorial(j)/(1 + u^j), j, 0, oo)"
SERIES = [
    (LATE, {"w": 1000, "u": 0.5}, 2 * math.log(2) + 1),
    (LATE, {"w": 250, "u": 0.5}, 2 * math.log(2) + 1),
    (
        "prod(1 + u^j + exp(-(j - w)^2), j, 1, oo)",
        {"w": 500, "u": 0.5},
        mp.exp(added(lambda j: mp.log(1 + 2**-j + mp.exp(-((j - 500) ** 2))), 1, 600)),
    ),
    (
        "sum((j - w)^40*u^j/(1 + u^j), j, 0, oo)",
        {"w": 3, "u": 0.5},
        added(lambda j: (j - 3) ** 40 / (1 + 2**j), 0, 900),
    ),
    (
        "sum(w^j/factorial(j)/j^60, j, 1, oo)",
        {"w": 600},
        added(lambda j: 600**j / mp.factorial(j) / j**60, 1, 1500),
    ),
    (
        "sum(u^j*exp(w/(1 + exp(k - j)))/(j + 1), j, 0, oo)",
        {"w": 200, "u": 0.5, "k": 150},
        added(lambda j: 2**-j * mp.exp(200 / (1 + mp.exp(150 - j))) / (j + 1), 0, 500),
    ),
    (
        "sum(sum(exp(-(j - 100*i)^2)/(1 + u^j), i, 0, k), j, 0, oo)",
        {"u": 0.5, "k": 1},
        added(lambda j: (mp.exp(-(j**2)) + mp.exp(-((j - 100) ** 2))) / (1 + 2**-j), 0, 200),
    ),
    (
        "sum(v^j/(j + 1) if mod(j, m) == 0 else 0, j, 0, oo)",
        {"m": 300, "v": 0.99},
        added(lambda j: mp.mpf(0.99) ** (300 * j) / (300 * j + 1), 0, 40),
    ),
    (
        "sum(v^j/(j + 1) if u^j < 1/10^10 else 0, j, 0, oo)",
        {"u": 0.99, "v": 0.98},
        added(lambda j: mp.mpf(0.98) ** j / (j + 1), 2292, 5000),
    ),
    ("hyp1f1(1, z, w)", {"z": -200.5, "w": 100}, mp.hyp1f1(1, -200.5, 100)),
]
PEAK = "integral(1 + w*exp(-w^2*(x - u)^2), x, 0, 1)"
INTEGRALS = [
    (PEAK, {"w": 30, "u": 0.3}, 1 + math.sqrt(math.pi)),
    (
        "integral(sqrt(1 + x) if abs(x - u) < v else 0, x, 0, 1)",
        {"u": 0.25, "v": 2**-14},
        (mp.mpf(1.25 + 2**-14) ** 1.5 - mp.mpf(1.25 - 2**-14) ** 1.5) / 1.5,
    ),
    ("integral(exp(-abs(x - z))/(1 + w), x, -oo, oo)", {"z": 3, "w": 1}, 1),
    ("integral(max(x, u)/x, x, w, v)", {"u": 0.5, "w": 1, "v": 0.25}, -0.5 - math.log(2) / 2),
]
RANGES = [
    ("exp(w*k)/(exp(w*k) + exp(w*m))", {"w": 10, "k": 80, "m": 79}, 1 / (1 + math.exp(-10))),
    ("log(1 - erf(w))", {"w": 30}, mp.log(mp.erfc(30))),
    ("gammafn(u*v - 21)", {"u": 1e-4, "v": 1e-4}, mp.gamma(mp.mpf(1e-4) ** 2 - 21)),
]


@pytest.mark.parametrize(("formula", "at", "value"), [*DECISIONS, *SERIES, *INTEGRALS, *RANGES])
def test_hazards(formula, at, value):
    assert_gives(plain(formula), at, value)


@pytest.mark.parametrize(("formula", "at", "value"), [*DECISIONS[:5], SERIES[0], RANGES[0]])
def test_hazards_when_compiled(formula, at, value):
    assert_gives(plain(formula), at, value, "numba")


@on_both_targets
def test_a_peak_that_cannot_be_resolved_is_an_error(target):
    with pytest.raises(ArithmeticError, match="integral"):
        plain(PEAK).function(target)(w=10_000, u=0.3)


def test_an_integrand_with_jumps_that_cannot_be_found_has_no_function():
    with pytest.raises(derive.NoMethod, match="jumps"):
        plain("integral(exp(x) if (x - u)^2 < v else 0, x, 0, 1)").function()


def test_a_whole_number_that_no_float_holds_is_refused():
    function = plain("mod(k, 2)").function()
    assert function(2**53 + 2) == 0
    for k in (2**53 + 1, [1, 2**53 + 1], 10**30 + 1):
        with pytest.raises(ValueError, match="no float holds"):
            function(k)


@cache
def slowing(trials):
    """The law of a count that goes up with the chance 1/(2 + 2s)."""
    if trials == 1:
        return {0: Fraction(1)}
    old = slowing(trials - 1)
    up = {s + 1: mass / (2 + 2 * s) for s, mass in old.items()}
    return {s: old.get(s, 0) - up.get(s + 1, 0) + up.get(s, 0) for s in range(trials)}


@pytest.mark.parametrize(
    ("question", "function"),
    [
        ("P(s[n]/10 + 1/10 <= c)", lambda s: s <= 2),
        ("E(floor(s[n]*c*10/3))", lambda s: s),
        ("P(sqrt(s[n])*sqrt(2) == 2)", lambda s: s == 2),
        ("E(mod(3^(9*s[n]), 7))", lambda s: 3 ** (9 * s) % 7),
        ("E(s[n]^2)", lambda s: s * s),
    ],
)
def test_ties_in_a_mean_without_a_formula(question, function):
    true = sum(mass * function(s) for s, mass in slowing(7).items())
    assert_gives(model(0, "q/(1 + s)", "s + x").ask(question), {"q": 0.5, "c": 0.3, "n": 7}, true)


def test_a_return_through_irrational_states():
    answer = model(1, "1/(1 + s)", "s*exp(c) if x == 1 else s*exp(-c)").ask("P(s[n] == 1)")
    assert_gives(answer, {"c": 0.7, "n": 3}, 1 / (1 + math.exp(-0.7)))


def test_a_peak_between_the_nodes_of_a_collocation():
    answer = model("c", "s", "(s + 1)/2 if x == 1 else s/3").ask("E(1 + exp(-10^8*(s[n] - q)^2))")
    assert_gives(answer, {"c": 0.4, "q": 0.7, "n": 2}, 1.4)


@on_both_targets
def test_a_condition_is_tested_though_the_formula_lacks_its_parameter(target):
    function = model(0, "q", "s + x").ask("P(first(s == N) < oo)").function(target)
    assert function(q=0.5) == 1
    for q in (0, [0.5] * 50 + [0]):
        with pytest.raises(ValueError, match="q > 0"):
            function(q=q)


def test_there_is_no_function_whose_arguments_cannot_test_a_condition():
    results = {"it": {"ask": "P(first(s == N) < oo)", "arguments": ["N"]}}
    with pytest.raises(derive.NoMethod, match="q > 0"):
        model(0, "q", "s + x", results=results).ask("it").function()


def test_a_value_that_is_given_is_no_argument():
    answer = model(0, "q*c", "s + x").ask("E(s[n])", given=["q == 1/2", "c < q"])
    assert answer.function()(c=0.25, n=9) == 1
    with pytest.raises(ValueError, match="c < 1/2"):
        answer.function()(c=0.75, n=9)


def test_threads_leave_each_other_and_mpmath_alone(monkeypatch):
    function = derive.load(textbook.STERNBERG / "open_absorption.toml").ask("absorption").function()
    points = [(a, 0.5, 1e-9) for a in np.linspace(0.8, 0.9, 8)]
    serial = [function(*point) for point in points]
    precision = mpmath.MPContext.prec

    def watched(context, bits):
        assert context is not mpmath.mp
        changes.append(bits)
        precision.fset(context, bits)

    changes = []
    monkeypatch.setattr(mpmath.MPContext, "prec", property(precision.fget, watched))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(function, *zip(*points))) == serial
    assert max(changes) > 100


@on_both_targets
def test_without_extended_floats(monkeypatch, target):
    """With one element both chances of no switch are 1, so the longest window is the best."""
    answer = derive.load(ROOT / "derivations/stimulus_sampling/planning.toml").ask(
        "best_window_by_rule"
    )
    function = answer.function(target)
    function(4, 0.4, 1, 0.05, 0.05)  # numba must not see the change
    monkeypatch.setattr(np, "longdouble", np.float64)
    assert function(1, 0.4, 1, 0.05, 0.05) == 10


@on_both_targets
def test_one_parameter_on_a_lattice(target):
    """NumPy 2.0.0 makes a scalar of an array with one entry."""
    answer = model(1, "s/(1 + s)", "c*s if x == 1 else s/2").ask("E(s[n]/(1 + s[n]))")
    assert_gives(answer, {"c": 0.25, "n": 2}, (1 / 5 + 1 / 3) / 2, target)


def test_the_listed_arguments_need_not_tell_that_an_event_can_happen():
    """One switch from 0 in two draws, of which each gives 1 with the chance 1/4."""
    study = derive.load(ROOT / "derivations/stimulus_sampling/model_1.toml")
    function = study.ask("switches_given_draws").function()
    assert function(j=1, h=2, X_0=0, k_0=1, N=4) == pytest.approx(3 / 16 + 1 / 16, rel=1e-12)


@pytest.mark.parametrize(
    ("terms", "z"),
    [
        ("1/j^z", 0.9),
        ("1/(j + 30)^z", 0.9999),
        ("(-1)^j*j^z", 0.5),
        ("(-1)^j*(1 + z/j)", 1),
        ("z^j/j^2", -1.0001),
        ("z^j", 1),
    ],
)
def test_a_divergent_series_is_not_continued_analytically(terms, z):
    with pytest.raises(ArithmeticError):
        plain(f"sum({terms}, j, 1, oo)").function()(z)


@pytest.mark.parametrize(
    ("terms", "z", "expected"),
    [
        ("1/j^z", 1.01, lambda z: mp.zeta(z)),
        ("1/(j + 30)^z", 1.0001, lambda z: mp.zeta(z, 31)),
        ("(-1)^j/j^z", 0.01, lambda z: -mp.altzeta(z)),
        ("z^j*j^2", -0.99999, lambda z: z * (1 + z) / (1 - z) ** 3),
        (
            "(-1)^j/log(j + z)",
            1,
            lambda z: mp.nsum(lambda j: (-1) ** j / mp.log(j + z), [1, mp.inf]),
        ),
    ],
)
def test_a_series_that_barely_converges(terms, z, expected):
    assert plain(f"sum({terms}, j, 1, oo)").function()(z) == pytest.approx(
        float(expected(z)), rel=1e-12, abs=0
    )
