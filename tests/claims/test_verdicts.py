"""Each kind of claim, true and false. The expected values were worked out by hand."""

import pickle
from fractions import Fraction

import pytest

from derive.errors import InputError
from derive.language.printer import to_text

ALGEBRA = """
[parameters]
a = "(0, 1)"
b = "(0, oo)"
g = "(-oo, oo)"
L = "(-oo, oo)"
h = { domain = "(-oo, oo)", arguments = ["L"] }
"""
COMMUTING = """
[parameters]
alpha_1 = "[0, 1)"
alpha_2 = "[0, 1)"
p_1 = "[0, 1]"
m = "1..oo"
b = "(0, oo)"
[define]
"s[n]" = "sum(x[j], j, 1, n - 1)"
u = "sum(x[j], j, 1, oo)"
[model.start]
p = "p_1"
[model.draw]
x = "Bernoulli(p)"
[model.update]
p = "alpha_2*p if x == 1 else alpha_1*p"
[results]
moment = { ask = "E(p[n]^m)", symbol = "V_{m,n}" }
total = { ask = "E(u)", symbol = "f(p_1)" }
equal = { ask = "E(p[n])", given = "alpha_2 == alpha_1" }
"""
BETA = """
[parameters]
beta = "(1, oo)"
pi = "(0, 1)"
v_1 = "(0, oo)"
[define]
p = "v/(1 + v)"
"d[n]" = "sum(2*y[j] - 1, j, 1, n - 1)"
[model.start]
v = "v_1"
[model.draw]
y = "Bernoulli(pi)"
[model.update]
v = "beta*v if y == 1 else v/beta"
"""
FOUR_EVENTS = """
[parameters]
alpha_1 = "(0, 1)"
alpha_2 = "(0, 1)"
pi = "(0, 1)"
p_1 = "(0, 1)"
m = "1..oo"
[define]
gamma = "(1 - alpha_2)/(1 - alpha_1)"
[model.start]
p = "p_1"
[model.draw]
x = "Bernoulli(p)"
y = "Bernoulli(pi)"
[model.update]
p = "alpha_1*p + (1 - alpha_1)*y if x == y else alpha_2*p + (1 - alpha_2)*y"
[results]
moment = { ask = "E(p[n]^m)", symbol = "V_{m,n}" }
"""
GROWING = """
[parameters]
N = "1..oo"
[model.start]
s = "0"
[model.update]
s = "s + 1/N"
"""
ROOT = """
[model]
start = { w = "1" }
draw = { x = "Bernoulli(1/3)" }
update = { w = "sqrt(w^2 + x)" }
"""
# After a 0 the probability is 0, so a 1 never follows a 0.
ABSORBING = """
[model.start]
p = "1/2"
[model.draw]
x = "Bernoulli(p)"
[model.update]
p = "p*x"
"""
UNDER = {"under": "expected_operator"}
CASES = (
    r"p_{n+1} = \begin{cases} \alpha_1 p_n & %s \\ \alpha_2 p_n & \text{with probability } p_n "
    r"\end{cases}"
)


@pytest.mark.parametrize(
    ("head", "claim", "outcome"),
    [
        (ALGEBRA, {"says": "sqrt(b^2) == b"}, "proved"),
        (ALGEBRA, {"says": "sqrt(g^2) == g"}, "refuted"),
        (ALGEBRA, {"says": "sqrt(g^2) == g", "given": "g >= 0"}, "proved"),
        (ALGEBRA, {"says": "a^2 < a and a < 1"}, "proved"),
        (ALGEBRA, {"says": "a^n < a"}, "refuted"),
        (ALGEBRA, {"says": "(1 - b^n)/(1 - b) == n", "at": {"b": 1}}, "proved"),
        (ALGEBRA, {"says": "[a, a^2] == [0.5, 0.25]", "at": {"a": "1/2"}}, "proved"),
        (ALGEBRA, {"says": "exp(-a) ~= 1 - a + a^2/2", "tolerance": 0.14}, "approximate"),
        (ALGEBRA, {"says": "exp(-a) ~= 1 - a + a^2/2", "tolerance": 0.1}, "refuted"),
        (ALGEBRA, {"says": "exp(-a) ~= 1 - a"}, "malformed"),
        (ALGEBRA, {"says": "exp(-1) == 0.368", "rounded": True}, "approximate"),
        (ALGEBRA, {"says": "exp(-1) == 0.3680", "rounded": True}, "refuted"),
        (ALGEBRA, {"latex": r"e^{-1} \approx 37\%", "rounded": True}, "approximate"),
        (ALGEBRA, {"latex": "h(L + b) = h(L) - L"}, "refuted"),
        (
            ALGEBRA,
            {"latex": "h(L + b) = h(L) - L", "define": {"h(L)": "L*(b - L)/(2*b)"}},
            "proved",
        ),
        (ALGEBRA, {"latex": r"|a| = \begin{cases} a & a > 0 \\ -a & a < 0 \end{cases}"}, "proved"),
        (ALGEBRA, {"latex": r"|g| = \begin{cases} g & g > 0 \\ g & g < 0 \end{cases}"}, "refuted"),
        (ALGEBRA, {"says": "a + b"}, "malformed"),
        (ALGEBRA, {"says": "a == c"}, "malformed"),
        (ALGEBRA, {"says": "a == 2", "given": "a > 1"}, "malformed"),
        (ALGEBRA, {"says": "a == c", "unchecked": "illegible"}, "unchecked"),
        (COMMUTING, {"says": "p[n] == p_1*alpha_2^s[n]*alpha_1^(n - 1 - s[n])"}, "proved"),
        (COMMUTING, {"says": "p[n] == p_1*alpha_1^s[n]*alpha_2^(n - 1 - s[n])"}, "refuted"),
        (COMMUTING, {"says": "p[n + 1] == alpha_1*p[n]", "given": "x[n] == 0"}, "proved"),
        (COMMUTING, {"says": "p[n + 1] == alpha_1*p[n]", "given": "x[n] == 1"}, "refuted"),
        (
            COMMUTING,
            {
                "says": "p[n] == p_1*exp(-b*(n-1))",
                "given": ["alpha_1 == exp(-b)", "alpha_2 == alpha_1"],
            },
            "proved",
        ),
        (COMMUTING, {"says": "p[n + 1] <= p[n]"}, "proved"),
        (COMMUTING, {"says": "x[n]^2 == x[n] + (1 if n == 700 else 0)"}, "refuted"),
        (COMMUTING, {"says": "x[n]^2 == x[n] + (1 if p_1 == 1/7 else 0)"}, "refuted"),
        (COMMUTING, {"says": "x[n] == x[n]", "given": "x[n] == 2"}, "undecided"),
        (COMMUTING, {"says": "p[n + 1] < p[n]"}, "refuted"),
        (COMMUTING, {"says": "E(p[n + 1]) <= E(p[n])"}, "proved"),
        (COMMUTING, {"says": "Var(x[n] | p[n]) == p[n]*(1 - p[n])"}, "proved"),
        (COMMUTING, {"says": "E(x[n + 1] | p[n]) == p[n]"}, "refuted"),
        (COMMUTING, {"latex": CASES % r"\text{with probability } 1 - p_n"}, "proved"),
        (COMMUTING, {"latex": CASES % r"\text{with probability } p_n"}, "refuted"),
        (COMMUTING, {"latex": r"f(p) = (1 - p)f(\alpha_1 p) + p[1 + f(\alpha_2 p)]"}, "proved"),
        (COMMUTING, {"latex": r"f(p) = (1 - p)f(\alpha_2 p) + p[1 + f(\alpha_1 p)]"}, "refuted"),
        (COMMUTING, {"latex": r"E(u) = \sum_{n=1}^\infty V_{1,n}"}, "proved"),
        (COMMUTING, {"says": "sum(equal, n, 1, 2) == p_1*(1 + alpha_1)"}, "proved"),
        (COMMUTING, {"says": "total(p_1=p_1/2) == total", "at": {"p_1": 1}}, "refuted"),
        (COMMUTING, {"says": "diff(E(p[2]), p_1) == alpha_1", "at": {"p_1": 0}}, "proved"),
        (GROWING, {"says": "limit(E(s[n]), N, oo) == E(s[n])"}, "refuted"),
        (GROWING, {"says": "s[n] == n - 1", "given": "N == 1"}, "proved"),
        (GROWING, {"says": "s[n + 1] == 1", "given": "N == n"}, "proved"),
        (GROWING, {"says": "s[n + 1] == sum(1/j, j, 1, n)", "given": "N == n"}, "refuted"),
        (COMMUTING, {"says": "E(p[0]) == 1"}, "malformed"),
        (COMMUTING, {"says": "E(p[n/2]) == 1"}, "malformed"),
        (COMMUTING, {"latex": r"E(p) = p"}, "malformed"),
        (COMMUTING, {"says": "recurrence(E(p[n])) == 0"}, "malformed"),
        (COMMUTING, {"property": "commute"}, "proved"),
        (COMMUTING, {"property": "control == subject"}, "proved"),
        (COMMUTING, {"property": "pretty"}, "malformed"),
        (FOUR_EVENTS, {"property": "commute"}, "refuted"),
        (FOUR_EVENTS, {"property": "not commute"}, "proved"),
        (ROOT, {"says": "w[n] == sqrt(1 + sum(x[j], j, 1, n - 1))"}, "proved"),
        (ROOT, {"says": "w[n] == sqrt(1 + sum(x[j], j, 1, n))"}, "refuted"),
        (ABSORBING, {"says": "x[n + 1] <= x[n]"}, "proved"),
        (ABSORBING, {"says": "x[n + 1] == x[n]"}, "refuted"),
    ],
    ids=lambda part: "" if isinstance(part, str) and "\n" in part else str(part),
)
def test_outcome(check, head, claim, outcome):
    verdict = check(head, **claim)
    assert verdict.outcome == outcome, verdict.reason
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_a_path_of_no_probability_refutes_nothing(check):
    # It fails for the draws 0, 1, which cannot happen.
    verdict = check(ABSORBING, says="x[n + 1] == x[n + 1]*prod(x[j], j, 1, n)")
    assert verdict.outcome.holds


def test_the_first_broken_link_is_named(check):
    verdict = check(ALGEBRA, says="(a + 1)^2 == a^2 + 2*a + 1 == a*(a + 1) + 1 == 0")
    assert str(verdict.link) == "1 + 2*a + a^2 == 1 + a*(1 + a)"


def test_an_earlier_trial_is_assumed_to_exist(check):
    verdict = check(COMMUTING, says="E(x[n - 1]) == E(p[n - 1])")
    assert (verdict.outcome, [*map(to_text, verdict.given)]) == ("proved", ["n - 1 >= 1"])


def test_eq_23_is_refuted_on_a_path_and_repaired(check):
    verdict = check(BETA, True, latex=r"p_n = \frac{1}{1 + \beta^{d_n} v_1^{-1}}. \quad (23)")
    point = {name: Fraction(value) for name, value in verdict.witness.point.items()}
    lead = sum(2 * point[f"y[{j}]"] - 1 for j in range(1, int(point["n"])))
    odds = point["v_1"] * point["beta"] ** lead
    assert Fraction(verdict.witness.left) == odds / (1 + odds) != Fraction(verdict.witness.right)
    assert (verdict.suggestion.new, verdict.suggestion.outcome) == (r"\beta^{-d_n}", "proved")


def test_eq_46_is_refuted_and_its_correction_proved(check):
    verdict = check(
        FOUR_EVENTS,
        latex=r"V_{1,n+1} \simeq (1 - \alpha_2)\pi + [\pi + (\alpha_1 - \alpha_2)(1 - 2\pi)]V_{1,n}"
        r" + (\alpha_1 - \alpha_2)(1 - 2\pi)V_{1,n}^2. \tag{46}",
        correction={
            "replace": [r"[\pi +", r"V_{1,n} + ("],
            "with": [r"[\alpha_2 +", "V_{1,n} - ("],
        },
        **UNDER,
    )
    assert (verdict.outcome, verdict.correction.outcome) == ("refuted", "proved")
    assert verdict.witness.left != verdict.witness.right


def test_eq_47_is_refuted_and_repaired(check):
    latex = (
        r"V_{1,\infty} \simeq \frac{2\pi(1 - \gamma) - 1 + \sqrt{2(\pi - 1)^2 + "
        r"4\pi(1 - \pi)\gamma^2}}{2(2\pi - 1)(1 - \gamma)}, \tag{47}"
    )
    verdict = check(FOUR_EVENTS, True, latex=latex, **UNDER)
    assert (verdict.outcome, verdict.suggestion.outcome) == ("refuted", "proved")
    assert verdict.suggestion.text == latex.replace(r"{2(\pi - 1)", r"{(2\pi - 1)")


def test_eq_80_is_malformed_and_repaired(check):
    latex = (
        r"V_{m,n} = \alpha_1^{m(n-1)} p_1^m + \sum_{k=2}^n \alpha_1^{m(n-k)} p_1^{j+m-1}"
        r" \prod_{j=m}^{k+m-2} \frac{(\alpha_2^j - \alpha_1^j)(1 - \alpha_1^{n-j+m-1})}"
        r"{1 - \alpha_1^{j-m+1}}"
    )
    verdict = check(COMMUTING, True, latex=latex)
    assert verdict.outcome == "malformed"
    assert "the index j is used outside" in verdict.reason
    assert (verdict.suggestion.new, verdict.suggestion.outcome) == ("p_1^{k+m-1}", "proved")
    assert verdict.derived is not None


def test_a_repair_does_not_merely_copy_the_left_side(check):
    assert check(ALGEBRA, True, says="h(a) == h(b)").suggestion is None


def test_an_inequality_is_repaired_in_its_relation_alone(check):
    assert check(ALGEBRA, True, says="a^n < a").suggestion.text == "a^n <= a"
    assert check(ALGEBRA, True, says="b < a + 1").suggestion is None


def test_a_claim_follows_its_manuscript(check, tmp_path):
    paper = r"\def\sq{^2} \begin{equation} (a + 1)\sq = a\sq + %s + 1 \label{sq} \end{equation}"
    for middle, outcome in [("2a", "proved"), ("a", "refuted")]:
        (tmp_path / "paper.tex").write_text(paper % middle)
        assert check(ALGEBRA, equation={"file": "paper.tex", "label": "sq"}).outcome == outcome


@pytest.mark.parametrize(
    ("claim", "cause", "line"),
    [
        ({"label": "x"}, "a claim needs", 2),
        ({"says": "1 == 1", "latex": "1 = 1"}, "only one of", 2),
        ({"says": "1 == 1", "expect": "true"}, "`expect` must be", 4),
        ({"says": "1 == 1", "tolerence": 1}, "unknown key", 4),
        ({"says": "1 ~= 1", "tolerance": -1}, "largest error", 4),
        ({"says": "1 == 1", "under": "water"}, "`under` is", 4),
        ({"says": "1 == 2", "correction": {"replace": "3", "with": "1"}}, "does not contain", 4),
        ({"equation": {"file": "../paper.tex", "label": "a"}}, "outside", 3),
        ({"unchecked": "a definition", "encoded_in": "file.toml"}, "has no model", 4),
    ],
)
def test_a_faulty_table_is_bad_input(check, claim, cause, line):
    with pytest.raises(InputError, match=f"file.toml:{line}: .*{cause}"):
        check("", **claim)


def test_a_claim_may_take_the_name_of_a_state_that_a_definition_uses(check):
    claim = {"says": "p[2] == beta*v/(1 + beta*v)", "given": "y[1] == 1", "define": {"v": "v_1"}}
    assert check(BETA, **claim).outcome == "proved"


def test_a_logit_is_infinite_where_its_probability_is_certain(check):
    define = {"q": "1 if g > 0 else a"}
    assert (
        check(ALGEBRA, says="log(logit(q) + b) == oo", given="g > 0", define=define).outcome
        == "proved"
    )
    assert check(ALGEBRA, says="logit(q) == -oo", given="g > 0", define=define).outcome == "refuted"
