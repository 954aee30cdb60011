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
