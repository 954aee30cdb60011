from itertools import islice
from random import Random

import pytest
import sympy as sp

from derive.algebra.cases import zeros
from derive.algebra.evaluate import evaluate
from derive.algebra.sample import points
from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, substitute

a, b, g, n, k, j = sp.symbols("a b g n k j")
ZERO, ONE = sp.S.Zero, sp.S.One
SPACE = Space(
    {
        a: Range(ZERO, ONE, high_open=True),
        b: Range(ZERO, ONE),
        g: Range(),
        n: Range(ONE, integer=True),
        k: Range(ZERO, n, integer=True),
    }
)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (1 - a**n, Sign.POSITIVE),
        (1 - b**n, Sign.NONNEGATIVE),
        (1 - k / n, Sign.NONNEGATIVE),
        (a - b, Sign.ANY),
        (g**2 - g + 1, Sign.POSITIVE),
        (sp.sqrt(g**2) - g - 1, Sign.ANY),
        (sp.exp(-b) - 1, Sign.NONPOSITIVE),
    ],
)
def test_signs(expr, expected):
    assert sign(expr, SPACE) is expected


def test_facts_narrow_the_sign():
    assert sign(1 - a * b - b * b, SPACE.assuming(a + b <= 1)) in Sign.NONNEGATIVE


def test_a_fact_may_have_denominators():
    odds = SPACE.assuming(a / (1 - a) < b / (b + 1))
    assert sign(a * (b + 1) - b * (1 - a), odds) is Sign.NEGATIVE
    assert sign(b - 2 * (1 - a), SPACE.assuming(b / (a - 1) < -2)) is Sign.POSITIVE
    assert sign(b - g, SPACE.assuming(b / g < 1)) is Sign.ANY


def test_logarithms_are_ordered_as_their_arguments():
    gap = sp.log(1 + a) - sp.log(1 + b)
    assert sign(gap, SPACE.assuming(a < b)) is Sign.NEGATIVE
    assert sign(gap, SPACE.assuming(a >= b)) is Sign.NONNEGATIVE
    assert sign(gap, SPACE) is Sign.ANY


def test_so_are_exponentials():
    assert sign(sp.exp(-n * g) - sp.exp(-n * b), SPACE.assuming(g > b)) is Sign.NEGATIVE


@pytest.mark.parametrize("seed", range(6))
def test_no_point_contradicts_a_proved_sign(seed):
    random, proved = Random(seed), 0
    atoms = [a, b, 1 - a, 1 - b, g, g * g, n, k, n - k, a**n, a - b, indicator(a < b), ONE]
    space = SPACE.assuming(*random.sample([a + b <= 1, k < n, g > b, sp.Ne(b, 1), a <= b], 2))
    sample = list(islice(points(space, space.ranges, seed, boundary=0.4), 40))
    for _ in range(60):
        terms = (random.choice([1, 1, 2, -1]) * sp.Mul(*random.sample(atoms, 2)) for _ in range(3))
        known = sign(expr := sp.Add(*terms), space)
        proved += known is not Sign.ANY
        for value in (evaluate(expr, point) for point in sample):
            assert (Sign.POSITIVE if value > 0 else Sign.NEGATIVE if value else Sign.ZERO) in known
    assert proved >= 5


def test_zeros_on_faces_and_inside():
    assert zeros(1 - a, SPACE) == []
    assert zeros(1 - b**3, SPACE) == [{b: 1}]
    assert zeros(a - b, SPACE) == [{b: a}]
    assert zeros(a + (1 - b) ** 2, SPACE) == [{a: 0, b: 1}]


def test_tidy_turns_and_joins_factors():
    assert tidy(sp.expand((a**2 - 1) * b) / (b - 1), SPACE) == b * (1 - a**2) / (1 - b)


def test_substitution_captures_no_index():
    moved = substitute(sp.Sum(j * k, (j, 1, n)), {k: j})
    assert (
        evaluate(
            moved, next(points(Space({j: Range(ONE, ONE), n: Range(3 * ONE, 3 * ONE)}), [j, n]))
        )
        == 6
    )


def test_a_case_stays_inside_its_sum():
    count = sp.Sum(indicator(j > 1), (j, 1, n))
    assert indicator(sp.Eq(count, k, evaluate=False)).free_symbols == {n, k}


def test_a_sign_is_shared_only_by_spaces_that_agree_on_it():
    tied = SPACE.assuming(sp.Gt(g, a), sp.Gt(a, b))
    assert sign(g, tied) is Sign.POSITIVE
    assert sign(g, SPACE.assuming(sp.Gt(g, a))) is Sign.POSITIVE
    assert sign(g, SPACE.assuming(sp.Gt(g, a)).including({a: Range()})) is Sign.ANY
    assert sign(g, SPACE) is Sign.ANY
    assert tied.about([k]) is SPACE.about([k])
    assert tied.about([b]) is not SPACE.about([b])
