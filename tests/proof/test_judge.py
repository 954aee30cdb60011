import pickle
from fractions import Fraction
from random import Random

import pytest
import sympy as sp
from proof import corpus, mutants, naive

from derive.algebra.space import Range
from derive.verify.proof import Outcome, judge, prove, quickly_refuted

TRUE = corpus.lines(
    corpus.ELEMENTARY, corpus.PRODUCTS, corpus.SUMS, corpus.SINGULAR, corpus.INEQUALITIES
)


def judged(line, tolerance=None):
    return judge(*corpus.relation(line), tolerance)


@pytest.mark.parametrize("line", TRUE, ids=lambda line: line[:60])
def test_true_relations_are_proved(line):
    assert judged(line).verdict is Outcome.PROVED


def test_a_strict_inequality_fails_where_irrational_sides_meet():
    finding = judged("log(2 + a)/log(2 + b/2) + 1/3 > log(2)/log(2 + b/2) + 1/3")
    assert finding.verdict is Outcome.REFUTED and finding.witness.point["a"] == "0"


@pytest.mark.parametrize(
    ("line", "point", "left", "right"),
    [
        ("sqrt(g^2) == g", {"g": "-1"}, "1", "-1"),
        ("log(g^2) == 2*log(g)", {"g": "-1"}, "0", "undefined"),
        ("sum(g^j, j, 0, oo) == 1/(1 - g); g > 1", {"g": "2"}, "oo", "-1"),
        ("n == n + prod(n - j, j, 1, 20)/factorial(20)", {"n": "21"}, "21", "22"),
        ("n == n + (1 if n == 137 else 0)", {"n": "137"}, "137", "138"),
        ("a^h == 0; a == 0", {"a": "0", "h": "0"}, "1", "0"),
        ("a^n > 0", {"a": "0", "n": "1"}, "0", "0"),
        ("(3 if a == 1 else 1 + a) == (1 - a^2)/(1 - a)", {"a": "1"}, "3", "2"),
        ("(5 if a == 1 else 1/(1 - a)) == 1/(1 - a)", {"a": "1"}, "5", "oo"),
        ("(a - 0.123)^2 + (b - 1/7)^2 > 0", {"a": "123/1000", "b": "1/7"}, "0", "0"),
        ("n^2 + n + 41 != 41*43", {"n": "41"}, "1763", "1763"),
        ("sum(j, j, n, 1) == 1 - n*(n - 1)/2", {"n": "3"}, "0", "-2"),
    ],
)
def test_witnesses_are_small_and_right(line, point, left, right):
    finding = judged(line)
    assert finding.verdict is Outcome.REFUTED
    assert (finding.witness.point, finding.witness.left, finding.witness.right) == (
        point,
        left,
        right,
    )


@pytest.mark.parametrize(
    "line",
    [
        "exp(g) == exp(g) + 1/10^40",
        "exp(g) == exp(g)*(1 + 1/10^400)",
        "exp(g) + log(u) == exp(g) + log(u*(1 + exp(-3000)))",
        "exp(g) == exp(g)*(1 + q^100000)",
        "sum(j, j, 1, n) == n*(n + 1)/2 + binomial(n, 21)/10^40",
        "sum(q^k/(1 - q^k), k, 1, oo) == sum(q^k/(1 - q^k), k, 1, 300)",
        "sum((j + 1)/(j + 2) - j/(j + 1), j, 1, oo) == -1/2",
        "F(g + 1/10^40) == F(g)",
        "prod(x[j], j, 1, 30) == 0",
        "limit((-1)^n, n, oo) == 1",
    ],
)
def test_subtle_errors_are_refuted(line):
    assert judged(line).verdict is Outcome.REFUTED


def test_a_witness_lists_the_draws_that_it_uses():
    witness = judged("prod(x[j], j, 1, n) == x[1]*x[n]").witness
    assert witness.point == {"n": "3", "x[1]": "1", "x[2]": "0", "x[3]": "1"}


def test_a_witness_obeys_an_equation_between_values_of_a_function():
    point = judged("F(L + 1) == 3*F(L); F(L + 1) == 2*F(L)").witness.point
    here = Fraction(point["L"])
    assert Fraction(point[f"F({here + 1})"]) == 2 * Fraction(point[f"F({here})"]) != 0


def test_removable_singularities_are_listed():
    assert judged("sum(a^j, j, 0, n - 1) == (1 - a^n)/(1 - a)").singularities == ("a == 1",)
    assert judged("sum(q^j, j, 0, n - 1) == (1 - q^n)/(1 - q)").singularities == ()


def test_agreement_without_a_proof_is_only_supported():
    apery = "sum(1/k^3, k, 1, oo) == -5/2*sum((-1)^k/(k^3*binomial(2*k, k)), k, 1, oo)"
    assert judged(apery).verdict is Outcome.SUPPORTED


@pytest.mark.parametrize("line", ["log(-u) == log(-u)", "a*b == a; a > 2", "floor(g) + 1/2 != 0"])
def test_nothing_is_concluded_without_evidence(line):
    assert judged(line).verdict is Outcome.UNDECIDED


def test_an_approximation_reports_its_worst_error():
    # 4 a (1 - a)^2 is greatest at a = 1/3, where it is 16/27.
    finding = judged("4*a*(1 - a)^2 ~= 0", sp.Rational(3, 5))
    assert finding.verdict is Outcome.APPROXIMATE
    assert finding.error == pytest.approx(16 / 27, rel=1e-6)
    assert float(Fraction(finding.witness.point["a"])) == pytest.approx(1 / 3, abs=1e-3)
    assert judged("4*a*(1 - a)^2 ~= 0", sp.Rational(5925, 10000)).verdict is Outcome.REFUTED
    assert pickle.loads(pickle.dumps(finding)) == finding


def test_a_tight_bound_on_a_share_is_proved_by_bisection():
    # The greatest value of p (1 - p)^2 is 4/27, and 4/(27 e) = 0.054500...
    k, n = sp.symbols("k n")
    space = corpus.space().including({k: Range(sp.S.Zero, n, integer=True)})
    left = k / n * (1 - k / n) ** 2 * sp.exp(-1)
    assert judge(left, "<", sp.Rational(546, 10000), space).verdict is Outcome.PROVED
    assert judge(left, "<", sp.Rational(544, 10000), space).verdict is Outcome.REFUTED


def test_the_quick_screen():
    assert quickly_refuted(*corpus.relation("a^n == a^(n + 1)"))
    assert not quickly_refuted(*corpus.relation("a^n*a == a^(n + 1)"))


@pytest.mark.parametrize(
    "line",
    [
        "prod(b^j - a^j, j, h + 1, 2*h) == (b^h + a^h)*prod(b^j - a^j, j, h, 2*h - 1)",
        "3*rising(h, 2*h)*factorial(h) == factorial(3*h)",
        "binomial(h - 3, s) == binomial(h - 3, h - 3 - s)",
        "sum(j, j, n, m) == (m*(m + 1) - n*(n - 1))/2",
        "x[1]*sum(x[1]^j, j, 0, n) == 0",
        "(g*z)^t == abs(g)^t*z^t",
        "(g^2)^q == g^(2*q)",
        "sum((j + 1)/(j + 2) - j/(j + 1), j, 1, oo) == -1/2",
        "sum(binomial(j, 4), j, 0, n) == 0",
        "a^h < 1; a < 1",
        "sum(undefined if j > 5 else 1, j, 1, n) == sum(undefined if j > 5 else 2, j, 1, n)",
    ],
)
def test_the_prover_alone_avoids_known_traps(line):
    assert prove(*corpus.relation(line)) is None


def test_whatever_is_proved_of_a_mutant_survives_an_independent_evaluator():
    simple = [line for line in TRUE if len(line) < 120 and "oo" not in line and "dot" not in line]
    outcomes = []
    for seed in range(120):
        random = Random(seed)
        left, operator, right, space = corpus.relation(random.choice(simple))
        change = mutants.widened if seed % 3 else mutants.edited
        left, right = change(sp.Tuple(left, right), random)
        outcomes.append(prove(left, operator, right, space) is not None)
        if outcomes[-1]:
            assert not naive.counterexample(sp.Rel(left, right, operator, evaluate=False), space)
    assert 30 < sum(outcomes) < 100
