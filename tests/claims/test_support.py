"""Agreement at the points tried counts for an equation alone."""

import pytest

from derive.verify.claims import report

APERY = "5/2*sum((-1)^(k - 1)/(k^3*binomial(2*k, k)), k, 1, oo)"
EQUATION = f"sum(1/k^3, k, 1, oo) == {APERY}"
INEQUALITY = f"sum(1/k^3, k, 1, oo) <= {APERY}"


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ({"says": EQUATION}, 0),
        ({"says": INEQUALITY}, 1),
        ({"says": INEQUALITY, "expect": "supported"}, 0),
        ({"says": f"1 < {EQUATION}"}, 0),
        ({"says": f"{INEQUALITY} == sum(1/k^3, k, 1, oo)"}, 1),
    ],
)
def test_a_supported_inequality_must_be_expected(check, claim, status):
    verdict = check("", **claim)
    assert (verdict.outcome, report.exit_status([verdict])) == ("supported", status)
    assert ('expect = "supported"' in "".join(report.lines(verdict))) == bool(status)


@pytest.mark.parametrize(("expect", "status"), [("holds", 1), ("supported", 0)])
def test_so_must_a_supported_correction(check, expect, status):
    correction = {"says": INEQUALITY, "expect": expect}
    verdict = check("", says="1 == 2", expect="refuted", correction=correction)
    assert report.exit_status([verdict]) == status


REALS = '[parameters]\na = "(-oo, oo)"\nb = "(-oo, oo)"\nc = "(0, oo)"\nd = "(0, oo)"\nm = "1..oo"'
DRAWS = """
[model.start]
s = 0
[model.draw]
x = "Bernoulli(1/2)"
z = "Uniform(0, 1)"
g = "Normal(0, 1)"
h = "Poisson(2)"
[model.update]
s = "s + x"
"""


@pytest.mark.parametrize(
    ("says", "point"),
    [
        ("exp(a) > 1 + a", {"a": "0"}),
        ("exp(a - 3/7) > a + 4/7", {"a": "3/7"}),
        ("log(c) < c - 1", {"c": "1"}),
        ("(c^2 - 2)^2 > 0", {"c": "sqrt(2)"}),
        ("(c^2 - 3)^2 + (b - 1)^2 > 0", {"b": "1", "c": "sqrt(3)"}),
        ("exp(a) != 2", {"a": "0.693147180559945"}),
        ("a^3 - a - 1 != 0", {"a": "1.32471795724475"}),  # the plastic number
        ("sum(1/j, j, 1, m) < 10", {"m": "12367"}),
    ],
)
def test_a_failure_in_one_corner_is_found(check, says, point):
    verdict = check(REALS, says=says)
    assert (verdict.outcome, verdict.witness.point) == ("refuted", point)


@pytest.mark.parametrize(
    ("says", "given"),
    [
        ("(a^2 - 2)^2/(a^2 - 2) != 0", "a^2 != 2"),
        ("1/(exp(a) - 2) != 0", []),
        ("c^2 != 2", "c < 1.41421356237"),
        ("floor(a) + 1/2 != 0", []),
        ("m^2 != 2", []),
    ],
)
def test_a_change_of_sign_is_no_zero_at_a_pole_a_jump_or_outside_the_domain(check, says, given):
    assert check(REALS, says=says, given=given).outcome != "refuted"


@pytest.mark.parametrize(
    "says",
    [
        "z[n] < 0.999",
        "z[n] - z[n+1] < 0.999",
        "z[n] + z[n+1] + z[n+2] < 2.9",
        "abs(z[n] - 0.3) > 0.0001",
        "g[n] > -1000",
        "min(h[n], 30) == h[n]",
        "s[n] <= 3000",
        "s[n] >= log(n) - 6",
    ],
)
def test_an_unlikely_path_refutes(check, says):
    verdict = check(DRAWS, says=says)
    assert (verdict.outcome, verdict.reason) == ("refuted", "it fails on a possible path")


@pytest.mark.parametrize("says", ["z[1] != z[2]", "z[2] != 1/17", "g[1]^2 > 0"])
def test_a_path_of_probability_zero_does_not(check, says):
    verdict = check(DRAWS, says=says)
    assert (verdict.outcome, verdict.as_expected) == ("supported", False)
