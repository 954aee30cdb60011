from random import Random

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LINEAR

import derive
from derive.language.plain import parse, parse_question
from derive.language.printer import to_short_text, to_text

NAMES = dict.fromkeys(["alpha_1", "pi", "lambda", "N", "S", "I", "e", "E", "beta'"], "(0, 1)")
SCOPE = derive.define(
    **LINEAR | {"parameters": LINEAR["parameters"] | NAMES}
).workbook.derivation.scope


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("α₁ − 1", "alpha_1 - 1"),
        ("a\u00a0×\u2009π²", "a*pi^2"),
        ("a**2", "a^2"),
        ("0.9", "9/10"),
        ("1e-3", "1/1000"),
        ("-a^2", "-(a^2)"),
        ("2^3^2", "512"),
        ("β′", "beta_prime"),
        ("0^0", "1"),
        ("logit(1)", "oo"),
        ("logit(1 - (1/3 if a > 1/2 else 1))", "log(2) if a > 1/2 else -oo"),
        ("P(x[1] = 1, x[2] = 0)", "P(x[1] == 1 and x[2] == 0)"),
        ("r + r where r = a*q", "2*a*q"),
    ],
)
def test_spellings(typed, clean):
    assert parse(typed, SCOPE) == parse(clean, SCOPE)


def test_a_declared_name_means_what_was_declared():
    expr = parse("pi + lambda + N + S + I + e + E", SCOPE)
    assert expr == sp.Add(*sp.symbols("pi lambda N S I e E"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alhpa_1", "nearest name is alpha_1"),
        ("2a", r"is a \* missing"),
        ("a(1 - a)", r"is a \* missing"),
        ("(a", "never closed"),
        ("E(p)", r"as in p\[n\]"),
        ("sum(x[j], j, 1)", "body, j, low, high"),
        ("j + sum(x[j], j, 1, n)", "j is not declared"),
        ("9^9^9", "too large"),
        ("factorial(10^9)", "at most"),
        ("1/0", "division by zero"),
        ("(" * 200 + "a" + ")" * 200, "nest"),
        ("__import__('os')", "unexpected"),
        ("Cov(x[oo], x[oo + 1])", "limit"),
        (r"\alpha", "not LaTeX"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(derive.InputError, match=message):
        parse_question(text, SCOPE)


def formula(random, depth):
    if not depth:
        return random.choice(["a", "q", "n", "2", "0.25", "p[n]", "x[n+1]", "lambda"])
    shape = random.choice(
        [
            *("({}) + ({})", "({}) - ({})", "({})*({})", "({})/(1 + ({})^2)", "-({})^2*({})"),
            *("a^({}) - ({})", "sqrt(a*({})^2)/exp({})", "sum(j*({}), j, 1, n) - ({})"),
            *("({}) if a < q or not n == 1 else ({})", "E(({})*x[1] | q > ({}))"),
        ]
    )
    return shape.format(formula(random, depth - 1), formula(random, random.randrange(depth)))


@pytest.mark.parametrize("seed", range(5))
def test_printing_then_reading_gives_the_formula_back(seed):
    random = Random(seed)
    for _ in range(40):
        expr = parse(formula(random, 3), SCOPE)
        back = parse(to_text(expr), SCOPE)
        assert back == expr or sp.expand(back) == sp.expand(expr), to_text(expr)


def test_a_long_formula_names_its_parts_and_reads_back():
    expr = derive.define(**LINEAR).ask("E(p[n]^6)").expr
    text = to_short_text(expr)
    point = {s: sp.Rational(1, 3 + i) for i, s in enumerate(sp.symbols("a q p_1"))} | {
        sp.Symbol("n"): 4
    }
    assert " where " in text
    assert parse(text, SCOPE).args[-1][0].subs(point) == expr.args[-1][0].subs(point)


TOKENS = "a q n p x [ ] ( ) , | + - * / ^ == < if else and not where = 0 1 2 0.5 oo E P sum first "
TOKENS += "dot matpow min mod floor log binomial limit diff Bernoulli count rising sqrt"


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=14).map(" ".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        expr = parse_question(text, SCOPE)
    except derive.InputError as error:
        assert error.cause
    else:
        assert to_text(expr)
