"""Each kind of expression, at hard points, against ball arithmetic or a closed form."""

import math

import mpmath
import numpy as np
import pytest
from evaluators.accuracy import faults, known_cases

import derive
from derive.emit import python

pytestmark = pytest.mark.filterwarnings("error")

PARAMETERS = {
    **{"a": "[0, 1]", "b": "[0, 1]", "q": "[0, 1)", "r": "(0, oo)", "z": "(-oo, oo)"},
    **{"k": "0..oo", "m": "1..oo", "w": {"domain": "[0, 1]", "sequence": True}},
}


def answer(formula):
    return derive.define(parameters=PARAMETERS, results={"it": formula}).ask("it")


FORMULAS = [
    "1 - a*b^k",
    "a^k - b^k",
    "(a*b)^k - (1 - a)^k",
    "(1 - a - b)^k",
    "(1 - a*b)^m - 1",
    "(-1)^k*a/3 + 1/7",
    "(exp(z) - 1 - z)*r",
    "1/(1 + exp(-100*z)) - 1/2",
    "log(1 + r*a) - log(1 - q)",
    "log(1 - q*a) + q*a",
    "sqrt(1 + r^2) - 1",
    "(z + sqrt(z^2 + r^4))/r",
    "(1 - q)^(1/3) - q^r",
    "(a - b)^2 - a^2 + 2*a*b",
    "abs(a - b) + max(a, q) - min(a, b, 1/2)",
    "floor(k/3) + ceil(k/2)*a + mod(k, m)",
    "a if k > 2 and not a < b else b^2 if k == 0 or m == 2 else oo",
    "erf(z) + Pi*exp(1)",
    "123456789012345678901234567890*a - 10^29",
    "factorial(10*k)/factorial(10*k + m)*gammafn(r)",
    "binomial(k + m, k) + binomial(z, k) - binomial(m, k)",
    "rising(z, k) + qpochhammer(a, q, k)",
    "qbinomial(k, m, q)",
    "qpochhammer(a, q/2, oo)",
    "hyp1f1(m, k + 1, 10*z)",
    "sum(binomial(k, j)*a^j*(1 - a)^(k - j)*b^(j^2), j, 0, k)",
    "sum(binomial(j, m)*a^j, j, 0, k)",
    "sum((-1)^j*binomial(k, j)/(j + r), j, 0, k)",
    "sum(sum(a^i, i, 1, j)*prod(1 - b^i, i, 1, j), j, m, k)",
    "sum(w[j]*prod(1 - a*w[i], i, j + 1, k), j, 1, k)",
    "sum(a^sum(w[i], i, j + 1, k), j, 1, k)",
    "prod(1 + z/j, j, m, k)",
    "sum(exp(-20*r)*(20*r)^j/factorial(j)*j*(j - 1), j, 0, oo)",
    "sum(z^j/factorial(j), j, 0, oo)",
    "sum((q/2)^j if j >= 5*k else 0, j, 0, oo)",
    "sum(exp(-r*(j - z)^2), j, -oo, oo)",
    "sum(q^(j^2)*a^j, j, k, oo)",
    "dot([1, 0], matpow([[a, 1 - a], [b, -b]], k), [z, 1])",
    "dot([1, 0, 0], matexp([[-r, r, 0], [a, -a - b, b], [0, 0, 0]], k), [0, 0, 1])",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_twelve_digits(formula):
    asked = answer(formula)
    cases = known_cases(asked.result, 40, closest=1e-9)
    assert len(cases) >= 20
    assert faults(asked.function(), cases) == []


@pytest.mark.parametrize("formula", [FORMULAS[i] for i in (3, 8, 16, 29, 32)])
def test_twelve_digits_when_compiled(formula):
    asked = answer(formula)
    assert faults(asked.function("numba"), known_cases(asked.result, 200, closest=1e-9)) == []


@pytest.mark.parametrize(
    ("formula", "arguments", "value"),
    [
        ("(1 - a^k)/(1 - a)", (1, 7), 7),
        ("(a^k - b^k)/(a - b)", (0.5, 0.5, 3), 0.75),
        ("(exp(z) - 1 - z)/z^2", (0,), 0.5),
        ("a*log(a)", (0,), 0),
        ("1/(1 - a)", (1,), math.inf),
        ("qbinomial(k, m, a)", (1, 5, 2), 10),
        ("sqrt(a^2 + b^2 - 2*a*b)", (0.3, 0.3), 0),
        ("a^k*r^k", (1e-3, 1e3, 200), float(mpmath.fmul(1e-3, 1e3, exact=True) ** 200)),
        ("a^2/(a + b)", (1e-200, 1e-200), 5e-201),
        ("exp(z)/(1 + exp(z + 10))", (705,), math.exp(-10)),
        ("sum(1/(j + m)^2, j, 0, oo)", (1,), math.pi**2 / 6),
        ("sum((-1)^j/(j + m), j, 0, oo)", (1,), math.log(2)),
        ("sum(j*q^j, j, 0, oo)", (1 - 2**-30,), (1 - 2**-30) * 2**60),
        ("sum(q^(j^2), j, -oo, oo)", (1 - 2**-50,), math.sqrt(-math.pi / math.log1p(-(2**-50)))),
        ("integral(exp(-r*u^2), u, 0, oo)", (2,), math.sqrt(math.pi / 8)),
        ("integral(1/sqrt(u + u^2), u, 0, r)", (3,), 2 * math.asinh(math.sqrt(3))),
    ],
)
def test_limits_ranges_and_slow_series(formula, arguments, value):
    assert faults(answer(formula).function(), [(arguments, value)]) == []


def test_a_value_that_does_not_exist_is_nan():
    function = answer("undefined if a == 1 else a").function()
    assert math.isnan(function(1))
    assert np.isnan(function(np.linspace(0, 1, 50))).sum() == 1


@pytest.mark.parametrize(
    ("formula", "arguments", "slopes"),
    [
        ("a*exp(z)", (0.5, 1), (math.e, math.e / 2)),
        ("k if a == 1 else (1 - a^k)/(1 - a)", (1, 4), (6,)),
        ("k if a == 1 else (1 - a^k)/(1 - a)", (1 - 2**-40, 3), (3 - 2**-39,)),
        ("prod(1 - a^j, j, 1, k)", (0.5, 2), (-1.25,)),
        ("prod(1 - a^j, j, 1, k)", (1, 2), (0,)),
        ("sum(z^j/factorial(j), j, 0, oo)", (-30,), (math.exp(-30),)),
        ("gammafn(r)", (1,), (-np.euler_gamma,)),
        ("a^k", (0, 1), (1,)),
    ],
)
def test_gradients(formula, arguments, slopes):
    gradient = python.function(answer(formula).result, gradient=True)
    assert gradient(*arguments) == pytest.approx(slopes, rel=1e-12, abs=0)
