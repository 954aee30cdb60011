"""Claims that condition on a trial. Each false one is the true one with a slip."""

import pytest

from derive.language.file import read_file
from derive.verify.claims import check_file
from derive.verify.workbook import Workbook

BARRIERS = """
[parameters]
a = "(0, 1)"
b = "(0, 1)"
p_1 = "(0, 1)"
k = "1..oo"
[define]
"g(z)" = "E(p[oo] | p_1 == z)"
[model]
start = { p = "p_1" }
draw = { x = "Bernoulli(p)" }
update = { p = "a*p + 1 - a if x == 1 else b*p" }
[results]
mean = "E(p[n])"
"""
OUTCOMES = """
[parameters]
a = "(0, 1)"
q = "[0, 1]"
[model]
start = { p = "1/2" }
draw = { y = "Bernoulli(q)" }
update = { p = "a*p + (1 - a)*y" }
"""
AVERAGE = "g(p_1) == P(x[1] == 1)*E(p[oo] | x[1] == 1) + P(x[1] == %d)*E(p[oo] | x[1] == 0)"
LATER = "E(x[n]*x[n+k]) == E(p[n]*mean(n=k, p_1=%s))"


@pytest.mark.parametrize(
    ("head", "claim", "outcome"),
    [
        (BARRIERS, {"says": "E(p[oo] | x[1] == 0) == g(b*p_1)"}, "proved"),
        (BARRIERS, {"says": "E(p[oo] | x[1] == 1) == g(b*p_1)"}, "refuted"),
        (BARRIERS, {"says": "E(p[oo] | x[1] == 0, p_1 == a) == g(a*b)"}, "proved"),
        (BARRIERS, {"says": "E(p[oo] | x[1] == 0, b == a) == a*p_1"}, "supported"),
        (BARRIERS, {"says": AVERAGE % 0}, "proved"),
        (BARRIERS, {"says": AVERAGE % 1}, "refuted"),
        (BARRIERS, {"says": "E(x[n+k] | p[n]) == p[n]", "given": ["k == 2", "b == a"]}, "proved"),
        (BARRIERS, {"says": LATER % "a*p[n] + 1 - a", "at": {"k": 2}}, "proved"),
        (BARRIERS, {"says": LATER % "b*p[n]", "at": {"k": 2}}, "refuted"),
        (OUTCOMES, {"says": "p[n] == 1 - a^(n - 1)/2", "given": "q == 1"}, "proved"),
        (OUTCOMES, {"says": "p[n] == 1 - a^(n - 1)/2", "given": "q > 0"}, "refuted"),
    ],
)
def test_verdict(check, head, claim, outcome):
    assert check(head, **claim).outcome == outcome


def test_the_search_can_spare_a_corrected_claim(saved):
    path = saved(OUTCOMES, says="(1 + a)^2 == 1 + 3*a + a^2", correction="a > 0")
    assert check_file(Workbook(read_file(path)))[0].suggestion
    assert not check_file(Workbook(read_file(path)), corrected=False)[0].suggestion
