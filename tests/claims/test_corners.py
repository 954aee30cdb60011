"""Claims at the edges of their domains. Each false one has its reason beside it."""

import pytest

from derive.verify.claims import checking

REALS = """
[parameters]
a = "(-oo, oo)"
b = "(-oo, oo)"
u = "(0, oo)"
q = "[0, 1]"
"""
WALK = """
[parameters]
q = "[0, 1]"
[model]
start = { s = 0, g = 1 }
draw = { x = "Bernoulli(q)" }
update = { s = "s + 2*x - 1", g = "2*g*x" }
"""
DENSITY = "exp(-(y - a)^2/(2*u^2))/(u*sqrt(2*Pi))"


@pytest.mark.parametrize(
    "claim",
    [
        "exp(log(a)) == a",  # a < 0
        "sqrt(a)^2 == a",
        "abs(a)/a == (1 if a >= 0 else -1)",  # there is no limit at 0
        "sum(1/j, j, 1, oo) - sum(1/j, j, 1, oo) == 0",  # both diverge
        "sum(u^j, j, 0, oo) - sum(u^j, j, 1, oo) == 1",
        "n^2 - 2*123457*n + 123457^2 > 0",  # n = 123457
        "sum(j, j, 1, u) == u*(u + 1)/2",  # u need not be whole
        "floor(n/7777777777) == 0",
        "log(log(n + 2)) < 5",  # from about 10^65 on
        "mod(n^2 + n + 41, 1681) != 0",  # n = 40
        "integral(y*exp(-u*y), y, 0, oo) == 1/u",  # 1/u^2
        f"integral(y^4*{DENSITY}, y, -oo, oo) == a^4 + 3*u^4",  # 6 a^2 u^2 is missing
        "sum(q^j, j, 0, oo)*(1 - q) == 1",  # infinity times 0 at q = 1
        "sqrt(sum(q^j, j, 0, oo))*sqrt(1 - q) == 1",
        "q*oo == oo",
        "(q - 1/3)^2*oo == oo",
        "sqrt(2)*oo == -oo",
    ],
)
def test_false(check, claim):
    assert check(REALS, says=claim).outcome == "refuted"


@pytest.mark.parametrize(
    "claim",
    [
        "exp(log(u)) == u",
        "exp(log(q)) == q",  # at 0 as a limit
        "(exp(log(a)) if a > 0 else a) == a",
        "sum(1, j, 1, n/2) == floor(n/2)",
        "abs(2^a*exp(-b)) == 2^a/exp(b)",
        "sum(1/j^2, j, 1, oo) == Pi^2/6",
        "sum((-1)^(j + 1)/j^4, j, 1, oo) == 7*Pi^4/720",
        "sum((-1)^(j + 1)/j, j, 1, oo) == log(2)",
        f"integral(y^2*{DENSITY}, y, -oo, oo) == a^2 + u^2",
    ],
)
def test_true(check, claim):
    assert check(REALS, says=claim).outcome == "proved"


@pytest.mark.parametrize(
    ("latex", "verdict"),
    [
        (r"\sqrt{a}\sqrt{a} = a", "refuted"),
        (r"\sqrt{a}^2 = a \quad (a > 0)", "proved"),
        (r"a^2 > 0 \quad (a \ne 0)", "proved"),
        (r"\lim_{n \to \infty} a^n = 0, \quad |a| < 1", "proved"),
        (r"\lim_{n \to \infty} a^n = 0, \quad |a| \le 1", "refuted"),
        (r"ab = a \implies b = 1", "refuted"),  # a = 0
        (r"\lim_{a \to 0^-} |a|/a = -1", "proved"),
        (r"\lim_{a \downarrow 0} |a|/a = -1", "refuted"),
    ],
)
def test_latex(check, latex, verdict):
    assert check(REALS, latex=latex).outcome == verdict


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("abs(s[n]) <= n - 1", "proved"),
        ("g[n] <= 2^(n - 1)", "proved"),
        ("s[n] < 1000", "refuted"),  # after 1000 steps up
        ("g[n] <= 10^30", "refuted"),
        ("s[n+1] == s[n] + 2*x[n] - 1 + (s[n] == 37)", "refuted"),
    ],
)
def test_paths(check, claim, verdict):
    assert check(WALK, says=claim).outcome == verdict


@pytest.mark.parametrize(("domain", "verdict"), [("[0, 1)", "proved"), ("[0, 1]", "refuted")])
def test_a_limit_is_claimed_with_probability_one(check, domain, verdict):
    head = f"""
    parameters.a = "{domain}"
    model = {{ start.p = 1, draw.x = "Bernoulli(a)", update.p = "p*x" }}
    """
    assert check(head, says="p[oo] == 0").outcome == verdict  # at a = 1 it stays at 1


def test_a_derivative_at_another_argument(check):
    slope = {"h(z)": "diff(z^3, z)"}
    assert check(REALS, says="h(2*a) == 12*a^2", define=slope).outcome == "proved"


def test_a_fault_of_the_checker_leaves_the_claim_undecided(check, monkeypatch):
    monkeypatch.delenv("DERIVE_STRICT", raising=False)
    monkeypatch.setattr(checking.Checker, "decide", lambda *_: {}["key"])
    verdict = check(REALS, says="a == a")
    assert verdict.outcome == "undecided"
    assert "KeyError" in verdict.reason


@pytest.mark.parametrize(
    ("claim", "point"),
    [
        ("(u if u^2 != 2 else 0) == u", {"u": "sqrt(2)"}),
        ("(a if a^2 != 2 else 0) == a", {"a": "-sqrt(2)"}),
        ("(a if exp(a) != 2 else 0) == a", {"a": "0.693147180559945"}),
        ("(u if (u^2 - 2)^2 > 0 else 0) == u", {"u": "sqrt(2)"}),
        ("(u^2 <= 2) == (u^2 < 2)", {"u": "sqrt(2)"}),
        ("(u^2 == 2 and 3*q^2 == 1) == 0", {"u": "sqrt(2)", "q": "sqrt(3)/3"}),
    ],
)
def test_a_case_at_an_irrational_point(check, claim, point):
    verdict = check(REALS, says=claim)
    assert (verdict.outcome, verdict.witness.point) == ("refuted", point)


@pytest.mark.parametrize(
    "claim",
    [
        "(a^3 if a^2 != 2 else 2*a) == a^3",
        "(q if q^2 != 2 else 0) == q",  # the roots are outside the domain
        "(a if 1/(a^2 - 2) != 0 else 0) == a",  # a pole is no tie
        "sqrt(2)*(1 + q)*oo == oo",
    ],
)
def test_harmless_borders(check, claim):
    assert check(REALS, says=claim).outcome in ("proved", "supported")


def test_points_that_were_passed_over_are_counted(check):
    verdict = check(REALS, says="floor(log(4 + 4*q)/log(2)) == 2 + floor(q)")
    assert "the sides could not be compared" in verdict.reason


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("diff(fair, q) == 0", "malformed"), ("diff(wide, q) == 2*(n - 1)", "proved")],
)
def test_a_special_case_has_no_slope(check, claim, verdict):
    results = """
    [results]
    fair = { ask = "E(s[n])", given = ["q == 1/2"] }
    wide = { ask = "E(s[n])", given = ["q > 1/2"] }
    """
    assert check(WALK + results, says=claim).outcome == verdict
