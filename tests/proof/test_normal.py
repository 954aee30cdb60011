from random import Random

import sympy as sp
from proof import corpus, mutants, naive

from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.sign import MEANING, Sign, sign


def formulas(count):
    for seed in range(count):
        try:
            expr = mutants.formula(Random(seed), 3)
        except (TypeError, ValueError):  # SymPy refuses to compare what is not real
            continue
        if not expr.has(sp.zoo, sp.nan, sp.I):
            yield expr


def test_the_normal_form_keeps_values():
    changed = 0
    for expr in formulas(150):
        form = normal_form(corpus.space())
        try:
            normal = form.plain(form.canonical(expr))
        except UNREADABLE:
            continue
        if form.is_sound and normal != expr and not expr.has(sp.floor):
            changed += 1
            assert not naive.counterexample(sp.Eq(expr, normal, evaluate=False), form.space, 20)
    assert changed > 50


def test_signs_that_are_claimed_hold():
    operators, space, claimed = {v: k for k, v in MEANING.items()}, corpus.space("h <= n"), 0
    for expr in formulas(200):
        if (found := sign(expr, space)) is not Sign.ANY:
            claimed += 1
            assert not naive.counterexample(
                sp.Rel(expr, 0, operators[found], evaluate=False), space, 20
            )
    assert claimed > 50
