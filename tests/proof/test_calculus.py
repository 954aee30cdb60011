import pytest
import sympy as sp
from proof import corpus, naive

from derive.algebra.calculus import closed_sum, differentiate, limit
from derive.algebra.nodes import Undefined
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.verify.proof import Outcome, judge

SPACE = corpus.space()
j = sp.Symbol("j")


def assert_same(found, expected):
    assert judge(found, "==", corpus.formula(expected), SPACE).verdict is Outcome.PROVED, found


@pytest.mark.parametrize(
    ("text", "variable", "point", "expected"),
    [
        ("b - a^(n-1)*(b - p)", "n", "oo", "p if a == 1 else b"),
        ("g^n", "n", "oo", "undefined if g <= -1 else 0 if g < 1 else 1 if g == 1 else oo"),
        ("(2*a - 1)^n", "n", "oo", "undefined if a == 0 else 1 if a == 1 else 0"),
        ("a^n*factorial(n)", "n", "oo", "0 if a == 0 else oo"),
        ("a^(1/n)", "n", "oo", "0 if a == 0 else 1"),
        ("(1 + g/n)^n", "n", "oo", "exp(g)"),
        ("sqrt(n^2 + n) - n", "n", "oo", "1/2"),
        ("n*(log(n + 1) - log(n))", "n", "oo", "1"),
        ("rising(u, n)/rising(v, n)", "n", "oo", "0 if u < v else 1 if u == v else oo"),
        ("binomial(2*n, n)/4^n*sqrt(n)", "n", "oo", "1/sqrt(Pi)"),
        ("prod(1 - q/(j + 1), j, 1, n - 1)", "n", "oo", "0"),
        ("prod(1 - q^j, j, 1, n)", "n", "oo", "qpochhammer(q, q, oo)"),
        ("sum(q^j/(1 - q^j), j, 1, n)", "n", "oo", "sum(q^j/(1 - q^j), j, 1, oo)"),
        ("sum(1/j, j, 1, n)/log(n)", "n", "oo", "1"),
        ("sum(q^(n - j)/j, j, 1, n)", "n", "oo", "0"),
        ("expit(g + z*n)", "n", "oo", "0 if z < 0 else expit(g) if z == 0 else 1"),
        ("t*exp(-a*t)", "t", "oo", "oo if a == 0 else 0"),
        ("(a^n - b^n)/(a - b)", "a", "b", "n*b^(n-1)"),
        ("sum((1 - a^j)/(1 - a)*y[j], j, 1, n)", "a", "1", "sum(j*y[j], j, 1, n)"),
        ("p/(1 - a)", "a", "1", "0 if p == 0 else oo"),
        ("u^u", "u", "0", "1"),
        ("1/u", "u", "0", "oo"),
        ("1/g", "g", "0", "undefined"),
        ("abs(g)/g", "g", "0", "undefined"),
    ],
)
def test_limits(text, variable, point, expected):
    found = limit(*map(corpus.formula, (text, variable, point)), SPACE)
    assert_same(found, expected)


def test_a_sum_whose_terms_move_with_its_length_is_not_taken_term_by_term():
    with pytest.raises(NotApplicable):
        limit(corpus.formula("sum(1/(n + j^2/n), j, 1, n)"), sp.Symbol("n"), sp.oo, SPACE)


def test_the_derivative_on_a_special_case_is_not_that_of_the_case():
    a = sp.Symbol("a")
    found = differentiate(corpus.formula("n if a == 1 else (1 - a^n)/(1 - a)"), a, SPACE)
    assert_same(substitute(found, {a: 1}), "n*(n - 1)/2")
    assert substitute(differentiate(abs(a - sp.S.Half), a, SPACE), {a: sp.S.Half}) == Undefined()


@pytest.mark.parametrize(
    "text",
    ["prod(1 - a^j, j, 1, n)", "qbinomial(n + 2, h, a)", "qpochhammer(a, b, n)*rising(a, h)"],
)
def test_derivatives_match_difference_quotients(text):
    expr, a = corpus.formula(text), sp.Symbol("a")
    found, step = differentiate(expr, a, SPACE), naive.mp.mpf(2) ** -30
    for point in naive.grid(SPACE, expr.free_symbols, 12):
        above, below = (naive.value(expr, {**point, a: point[a] + d}) for d in (step, -step))
        with naive.mp.workdps(50):
            slope = float((above - below) / (2 * step))
        assert float(naive.value(found, point)) == pytest.approx(slope, rel=1e-9, abs=1e-9)


def test_the_derivative_of_a_matrix_power():
    expr = corpus.formula("dot([1, 0], matpow([[q, 1], [0, q]], n), [0, 1])")  # n q^(n-1)
    assert_same(differentiate(expr, sp.Symbol("q"), SPACE), "n*(n - 1)*q^(n-2)")


@pytest.mark.parametrize(
    "term", ["a^j", "j*a^(n - j)", "a^j*b^(n - j)", "1/(j*(j + 1))", "j*factorial(j)", "exp(-t*j)"]
)
def test_closed_sums_have_a_value_everywhere_and_it_is_right(term):
    whole = corpus.formula(f"sum({term}, j, 1, n)")
    found = closed_sum(whole.function, j, sp.S.One, sp.Symbol("n"), SPACE)
    assert not found.has(sp.Sum)
    for point in naive.grid(SPACE, whole.free_symbols, 60):
        assert naive.value(sp.Eq(found, whole, evaluate=False), point)
