from itertools import islice

import mpmath as mp
import pytest
import sympy as sp
from flint import arb, ctx, fmpq
from proof import corpus

from derive.algebra.evaluate import Meaningless, NoValue, Pole, enclose, evaluate, exact
from derive.algebra.sample import points


def value(text, digits=40, **at):
    return enclose(corpus.formula(text), {sp.Symbol(k): exact(x) for k, x in at.items()}, digits)


def assert_encloses(ball, reference, digits):
    with mp.workdps(70), ctx.workprec(300):
        expected = arb(mp.nstr(reference(), 65), "1e-60") if callable(reference) else arb(reference)
        assert arb(ball).overlaps(expected * arb(1, "1e-60"))
        assert arb(ball).rel_accuracy_bits() > 3.3 * digits


half = mp.mpf(1) / 2


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("sum(1/k^2, k, 1, oo)", lambda: mp.pi**2 / 6),
        ("sum((-1)^k/k, k, 1, oo)", lambda: -mp.log(2)),
        ("sum(1/k^(3/2), k, 1, oo)", lambda: mp.zeta(1.5)),
        ("sum(k*50^k/factorial(k), k, 0, oo)", lambda: 50 * mp.exp(50)),
        ("sum((-200)^k/factorial(k), k, 0, oo)*exp(200)", 1),
        ("sum(exp(-k^2/100), k, -oo, oo)", lambda: mp.jtheta(3, 0, mp.exp(-mp.mpf(1) / 100))),
        ("sum(exp(-(k - 300)^2), k, 0, oo)", lambda: mp.jtheta(3, 0, mp.exp(-1))),
        ("sum(binomial(k, 50)/2^k, k, 0, oo)", 2),
        ("sum(sum(1/j, j, 1, k)/2^k, k, 1, oo)", lambda: 2 * mp.log(2)),
        ("sum(sum(j/3^(k - j), j, 0, k)/2^k, k, 0, oo)", lambda: mp.mpf(12) / 5),
        ("sum((k == 700) + 1/2^k, k, 1, oo)", 2),
        ("qpochhammer(5, 1/2, oo)", lambda: mp.qp(5, half)),
        ("prod(1 + 1/2^k, k, 0, oo)", lambda: mp.qp(-1, half)),
        ("integral(exp(-z^2), z, 0, 1)", lambda: mp.sqrt(mp.pi) * mp.erf(1) / 2),
        ("(exp(1/10^400) - 1)*10^400 - 1/10^400/2", 1),
    ],
)
def test_balls_contain_the_value_to_the_digits_asked(text, reference):
    assert_encloses(value(text), reference, 40)


def test_slow_convergence_gives_a_wide_but_true_ball():
    assert_encloses(value("prod(1 - 1/k^2, k, 2, oo)"), fmpq(1, 2), 6)
    assert_encloses(value("sum(prod(j/(j + 3), j, 1, k), k, 1, oo)"), fmpq(1, 2), 5)


def test_a_series_with_heavy_cancellation():
    """The expected number of errors, against its first-step equation unrolled in floats."""
    series = "sum(p^k*prod(r^j - q^j, j, 1, k - 1)/prod(1 - q^j, j, 1, k), k, 1, oo)"
    q, r, total, chances = 0.999, 0.5, 0.0, [1.0] + [0.0] * 26  # by the number of errors so far
    for successes in range(40_000):
        for errors in range(26):
            made = chances[errors] * q**successes * r**errors
            total, chances[errors + 1] = total + made, chances[errors + 1] + made
            chances[errors] -= made
    assert float(value(series, 15, p=1, q="0.999", r="0.5")) == pytest.approx(total, rel=1e-11)


def test_divergence():
    assert value("sum(1/k, k, 1, oo)") == arb.pos_inf()
    assert value("sum(-prod(1 - 1/2^j, j, 1, k), k, 1, oo)") == arb.neg_inf()
    with pytest.raises(Meaningless):
        value("sum((-1)^k, k, 1, oo)")


def test_exact_where_it_can_be():
    assert value("sqrt(a) + 0^h + sum(j, j, 3, 1)", a="4/9", h=0) == fmpq(5, 3)
    assert value("qbinomial(4, 2, g)", g=2) == 35
    assert value("qbinomial(4, 2, g)", g=-1) == 2


def test_huge_numbers_become_balls_and_huge_sums_are_refused():
    assert value("q^n", q="0.9", n=10**12) < arb(10) ** -(4 * 10**10)
    assert value("factorial(n)", n=10**9) > arb(10) ** (8 * 10**9)
    with pytest.raises(NoValue, match="too many terms"):
        value("sum(j, j, 1, n)", n=10**9)


def test_the_reason_for_no_value():
    with pytest.raises(Pole):
        value("1/(1 - a)", a=1)
    with pytest.raises(Meaningless):
        value("sqrt(g)", g=-1)


def test_points_meet_equations_and_narrow_facts():
    space = corpus.space("a + b == 1", "n > 1000", "m < n", "u > 99*a + 50")
    found = list(islice(points(space, sp.symbols("a n u")), 20))
    assert len(found) == 20
    assert all(evaluate(fact, point) for fact in space.facts for point in found)
