"""Tail bounds at an early index, where a mistake cannot hide below the working precision."""

from random import Random

import sympy as sp
from flint import arb, fmpq

from derive.algebra.evaluate import NoValue, evaluate
from derive.algebra.evaluate.steps import Unbounded
from derive.algebra.evaluate.tails import tail
from derive.algebra.nodes import QBinomial

j, k = sp.symbols("j k")
LAST = 160  # beyond it every series below is far smaller than SLACK
SLACK = arb(0, "1e-18")


def factor(random, depth=1):
    c, r = random.randint(1, 12), sp.Rational(random.choice([-9, -5, 3, 7, 9, 11]), 10)
    if depth and random.random() < 0.5:
        first, second = factor(random, 0), factor(random, 0)
        return random.choice([first + second, first - second, first * second])
    return random.choice(
        [
            k - c,
            1 / (k - c - sp.S.Half),
            sp.sqrt(k),
            sp.log(k + c),
            r**k,
            1 / (2 - r**k),
            sp.exp(sp.S(c) / k),
            (1 + 1 / k) ** k,
            sp.binomial(k, c),
            sp.rf(c, k) / sp.factorial(k),
            c**k / sp.factorial(k),
            QBinomial(k + 2, 2, abs(r)),
            sp.Product(1 - r**j / 2, (j, 1, k))
            if abs(r) < 1
            else sp.Product(j / (j + c), (j, 1, k)),
            sp.Sum(r**j / j, (j, 1, k)),
            sp.Piecewise((c, k < c + 5), (-1, True)),
            sp.Abs(k - c),
        ]
    )


def test_a_tail_bound_contains_the_tail():
    bounded = 0
    for seed in range(150):
        random = Random(seed)
        term, start = factor(random) * factor(random) / 4**k, random.choice([2, 8, 20])
        try:
            ball, _ = tail(term, k, {k: fmpq(start)}, evaluate)
        except (Unbounded, NoValue):
            continue
        bounded += 1
        total = evaluate(sp.Sum(term, (k, start, LAST)), {})
        assert (ball + SLACK).overlaps(arb(total)), (term, start)
    assert bounded > 60
