"""Every result of the project, and of random models, at random and boundary points."""

import math
from random import Random

import numpy as np
import pytest
import sympy as sp
from evaluators import textbook
from evaluators.accuracy import faults, known_cases
from moments import test_random_models as models
from support import ROOT

import derive
from derive.algebra.tree import substitute
from derive.emit import python
from derive.emit.python import routes
from derive.emit.python.domains import of_result
from derive.emit.python.printers import ScalarPrinter, indented
from derive.errors import NoMethod

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FILES = sorted((ROOT / "derivations").glob("*/*.toml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_formula_of_the_project(path):
    workbook = derive.load(path).workbook
    for result in map(workbook.result, workbook.derivation.results):
        if isinstance(result.form, sp.Expr) and result.formula is not None:
            try:
                function = python.function(result)
            except NoMethod:
                assert result.form.has(sp.core.function.AppliedUndef, sp.oo)
                continue
            # Ball arithmetic needs too long for a double series whose rates are near 1.
            nested = any(
                part.function.has(sp.Sum) or len(part.limits) > 1
                for part in result.form.atoms(sp.Sum)
            )
            cases = known_cases(result, 3 if nested else 6, most=0.6 if nested else 1, closest=1e-2)
            assert cases and faults(function, cases) == [], result.query.name


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "kind", ["linear", "chain", "coupled", "perseveration", "varying", "reversal"]
)
def test_random_models(kind, seed):
    random = Random(f"evaluators {kind} {seed}")
    state, tables = getattr(models, kind)(random)
    study = derive.define(parameters={**models.UNIT, "k": "0..oo"}, **tables)
    answer = study.ask(random.choice(models.QUESTIONS).format(state))
    cases = known_cases(answer.result, 12, seed, closest=1e-9)
    assert cases
    assert faults(answer.function(), cases) == []


def alone(result, name):
    """One route as a function, without the formula before it or the net after it."""
    domain = of_result(result, result.form)
    route = next(r for r in routes.for_value(result, result.form, domain).routes if r.name == name)
    printed = ScalarPrinter(route.program.blocks[0], route.outputs)
    lines = indented([*printed.lines, f"return {printed.outputs[0]}"])
    source = "\n".join([f"def walk({', '.join(domain.locals)}):", *lines])
    return python.load([*route.program.sources, source], "walk")


@pytest.mark.parametrize(
    "name",
    ["moment", "total_errors", "error_runs", "error_tuples", "runs_of_length", "autocovariance"]
    + ["total_errors_variance", "last_error"],
)
def test_the_safer_routes_agree_with_the_formula(name):
    result = derive.load(textbook.STERNBERG / "commuting_operators.toml").workbook.result(name)
    at = {"alpha_1": 0.625, "alpha_2": 0.25, "p_1": 0.875, "m": 2, "n": 70, "k": 3}
    arguments = [at[symbol.name] for symbol in result.arguments]
    true = float(derive.load(textbook.STERNBERG / "commuting_operators.toml").ask(name).value(**at))
    for route in ("lattice", "panels"):
        assert alone(result, route)(*arguments) == pytest.approx(true, rel=1e-12, abs=0)


def shrinking(update):
    rates = dict.fromkeys("abc", "(0, 1)")
    model = {"start": {"p": "q"}, "draw": {"x": "Bernoulli(p)", "y": "Bernoulli(1/4)"}}
    return derive.define(
        parameters={**rates, "q": "[0, 1]"}, model={**model, "update": {"p": update}}
    )


@pytest.mark.parametrize(
    ("update", "error"),
    [
        ("a*p if x == 0 else (b*p if y == 1 else c*p)", "x[{}]"),
        ("p + (1 - p)*((1 - a) if x == 1 else (1 - b if y == 1 else 1 - c))", "(1 - x[{}])"),
    ],
)
@pytest.mark.parametrize("question", ["E({now})", "Var(p[n])", "E({total})", "Var({total})"])
def test_panels_cover_three_operators_with_any_fixed_point(update, error, question):
    parts = {"now": error.format("n"), "total": f"sum({error.format('j')}, j, 1, oo)"}
    answer = shrinking(update).ask(question.format(**parts))
    at = {"a": 0.875, "b": 0.25, "c": 0.5, "q": 0.625, "n": 90}
    at = {symbol.name: at[symbol.name] for symbol in answer.result.arguments}
    true = float(answer.value(**at))
    assert alone(answer.result, "panels")(*at.values()) == pytest.approx(true, rel=1e-12, abs=0)


def test_a_slow_rate_where_the_first_error_is_the_last():
    """With b = c = 0 there is at most one error, so a product gives its mean and its variance."""
    study = shrinking("a*p if x == 0 else (b*p if y == 1 else c*p)")
    a, q = 0.9999, 1e-4
    never = math.exp(math.fsum(math.log1p(-q * a**t) for t in range(400_000)))
    for question, true in [("E", 1 - never), ("Var", never * (1 - never))]:
        function = study.ask(f"{question}(sum(x[j], j, 1, oo))").function()
        assert function(a, 1e-200, 1e-200, q) == pytest.approx(true, rel=1e-12, abs=0)


def test_a_covariance_of_late_trials_without_a_formula():
    study = derive.load(textbook.STERNBERG / "four_events.toml")
    a, b, pi, law = 0.5, 0.6, 0.6, [(1.0, 0.5)]

    def moves(p):
        up = [(p * pi, 1, a * p + 1 - a), (p * (1 - pi), 1, b * p)]
        return [*up, ((1 - p) * pi, 0, b * p + 1 - b), ((1 - p) * (1 - pi), 0, a * p)]

    for _ in range(4):
        law = [(mass * chance, after) for mass, p in law for chance, _, after in moves(p)]
    steps = [(mass * chance, x, after) for mass, p in law for chance, x, after in moves(p)]
    now, later = sum(w * x for w, x, _ in steps), sum(w * after for w, _, after in steps)
    true = sum(w * x * after for w, x, after in steps) - now * later
    function = study.ask("Cov(x[n], x[n+1])").function()
    assert function(a, b, pi, 0.5, 5) == pytest.approx(true, rel=1e-12)
    assert function(a, b, pi, 0.5, 60) == pytest.approx(function(a, b, pi, 0.5, 600), rel=1e-9)


@pytest.mark.parametrize("name", ["mean_curve", "summed_curve", "total_errors", "switch_pmf"])
def test_gradients_agree_with_a_difference_quotient_in_ball_arithmetic(name):
    result = textbook.result(name)
    gradient = python.function(result, gradient=True)
    reals = [symbol for symbol in result.arguments if not result.space.is_integer(symbol)]
    for i, symbol in enumerate(reals):
        step = symbol / 2**120
        quotient = (substitute(result.form, {symbol: symbol - step}) - result.form) / -step
        cases = known_cases(result, 8, form=quotient, most=0.9, ends=False)
        assert cases
        assert faults(lambda *args, i=i: gradient(*args)[i], cases) == []


@pytest.mark.parametrize("rates", [(0.999, 0.998), (0.999999, 0.999998), (1 - 1e-12, 1 - 3e-12)])
@pytest.mark.parametrize("question", ["Cov(x[n], x[n+1])", "Var(p[n])"])
def test_a_small_difference_of_means_without_a_formula(question, rates):
    answer = derive.load(textbook.STERNBERG / "four_events.toml").ask(question)
    at = {"alpha_1": rates[0], "alpha_2": rates[1], "pi": 0.625, "p_1": 0.25, "n": 5}
    true = float(answer.value(25, **{name: sp.Rational(x) for name, x in at.items()}))
    function = answer.function()
    assert function(**at) == pytest.approx(true, rel=1e-12, abs=0)
    assert function(**at | {"n": [5] * 30}) == pytest.approx([true] * 30, rel=1e-12, abs=0)
    assert function(0.5, 0.5, 0.6, 0.3, 1) == 0


@pytest.mark.parametrize("rate", [0.5, 0.9999, 1 - 1e-9])
def test_a_small_variance_in_the_long_run(rate):
    """With equal rates, p is a geometric average of independent outcomes."""
    function = derive.load(textbook.STERNBERG / "four_events.toml").ask("Var(p[oo])").function()
    true = 0.6 * 0.4 * (1 - rate) / (1 + rate)
    assert function(rate, rate, 0.6) == pytest.approx(true, rel=1e-12, abs=0)


def test_digits_that_cannot_be_had_are_refused():
    answer = derive.load(ROOT / "derivations/gallery/immigration_death.toml").ask("1 - law")
    function, at = answer.function(), {"nu": 2, "delta": 1, "k_0": 3, "j": 3}
    true = float(answer.value(25, **at, t=sp.Rational(1, 1024)))
    assert function(**at, t=1 / 1024) == pytest.approx(true, rel=1e-12, abs=0)
    assert function(**at, t=0) == 0
    with pytest.raises(ArithmeticError, match="12 digits"):
        function(**at, t=1e-12)


def test_a_late_variance_with_two_slow_rates():
    a, b, first, n = 0.9999, 0.999, 0.9, 10_000
    left = [np.longdouble(rate) ** np.arange(n) for rate in (a, b)]
    mass = np.ones(1, np.longdouble)  # by the number of errors
    for trials in range(n):
        p = first * left[0][trials::-1] * left[1][: trials + 1]
        if trials < n - 1:
            mass = np.append(mass * (1 - p), 0) + np.append(0, mass * p)
    true = float(mass @ (p - mass @ p) ** 2)
    study = derive.load(textbook.STERNBERG / "commuting_operators.toml")
    assert study.ask("Var(p[n])").function()(a, b, first, n) == pytest.approx(
        true, rel=1e-12, abs=0
    )


@pytest.mark.parametrize("name", ["total_errors", "error_runs"])
def test_the_gradient_of_a_total_with_a_slow_rate(name):
    answer = derive.load(textbook.STERNBERG / "commuting_operators.toml").ask(name)
    at = {"alpha_1": 0.999, "alpha_2": 0.9, "p_1": 0.875}
    exact, step = {key: sp.Rational(x) for key, x in at.items()}, sp.Rational(1, 2**80)
    here = sp.Rational(str(answer.value(50, **exact)))
    moved = [sp.Rational(str(answer.value(50, **exact | {k: exact[k] + step}))) for k in at]
    true = [float((there - here) / step) for there in moved]
    assert python.function(answer.result, gradient=True)(**at) == pytest.approx(
        true, rel=1e-12, abs=0
    )


def test_a_variance_and_a_covariance_that_are_all_but_zero():
    """With alpha_2 = 0 there is at most one error."""
    study = derive.load(textbook.STERNBERG / "commuting_operators.toml")

    def none_in(trials, a, q):
        return math.prod(1 - np.longdouble(q) * np.longdouble(a) ** np.arange(trials))

    variance = study.ask("total_errors_variance").function()
    assert variance(0.9999, 0, 0.9) == variance(0.9999, 0, 1) == 0
    true = float(none_in(60_000, 0.999, 0.5))
    assert variance(0.999, 0, 0.5) == pytest.approx(true, rel=1e-12, abs=0)
    now, later = (none_in(t, 0.9999, 0.1) * 0.1 * 0.9999**t for t in (999, 1000))
    covariance = study.ask("Cov(x[n], x[n+1])").function()
    assert covariance(0.9999, 0, 0.1, 1000) == pytest.approx(float(-now * later), rel=1e-12, abs=0)
