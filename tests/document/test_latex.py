import re

import pytest
import sympy as sp

from derive.emit.document.escape import escape
from derive.emit.document.latex import to_latex
from derive.emit.document.lines import laid_out
from derive.emit.document.notation import checked
from derive.errors import InputError
from derive.language.builtins import BUILTINS
from derive.language.file import read_derivation
from derive.language.latex.display import parse_latex
from derive.language.plain import parse
from derive.language.source import Source

FILE = read_derivation(
    Source(
        {
            "parameters": {
                **dict.fromkeys(["alpha", "beta_prime", "q1", "learning_rate", "p_1"], "(0, 1)"),
                **dict.fromkeys(["k", "m"], "1..oo"),
                "u": {"domain": "(0, 1)", "latex": r"\hat u_{\max}"},
            },
            "model": {"start": {"p": "p_1", "v_A": "0"}, "draw": {"x": "Bernoulli(p)"}},
            "results": {
                "moment": {"ask": "E(p[n]^m)", "symbol": "V_{m,n}"},
                "total": {"ask": "p_1", "symbol": "f(p_1)"},
                "plain": "E(p[n])",
            },
        }
    )
)
SCOPE = FILE.scope


def printed(text):
    return to_latex(parse(text, SCOPE), SCOPE)


@pytest.mark.parametrize(
    "text, latex",
    [
        ("-alpha + 1", r"1 - \alpha"),
        ("-k + n", "n - k"),
        ("alpha^(n - 1)", r"\alpha^{n-1}"),
        ("beta_prime^2", r"{\beta'}^2"),
        ("q1*learning_rate", r"q_1 \,\mathrm{learning\_rate}"),
        ("u", r"\hat{u}_{\max}"),
        ("v_A[n + 1]", "v_{A,n+1}"),
        ("3*2^n", r"3 \cdot 2^n"),
        ("(1/2)^k*0.091", r"0.091 \cdot 2^{-k}"),
        ("(alpha^k)^m", r"(\alpha^k)^m"),
        ("alpha^(k/(2*m))", r"\alpha^{k/(2 m)}"),
        ("-alpha/(1 - alpha)^2", r"-\frac{\alpha}{(1 - \alpha)^2}"),
        ("factorial(n - k)", "(n - k)!"),
        ("sum(alpha^j + 1, j, 1, n)", r"\sum_{j=1}^{n} (1 + \alpha^j)"),
        ("sum(j, j, 1, n)^2", r"\biggl(\sum_{j=1}^{n} j\biggr)^2"),
        ("E(p[n] | x[1] == 1)", r"\operatorname{E}(p_n \mid x_1 = 1)"),
        ("1 <= k <= m", r"1 \le k \le m"),
        ("moment(m=1, n=n+1)", "V_{1,n+1}"),
        ("total(p_1=alpha*p_1)", r"f(\alpha p_1)"),
        ("plain(n=2)", r"\mathrm{plain}(n = 2)"),
        ("qpochhammer(p_1, alpha, oo)", r"(p_1; \alpha)_{\infty}"),
    ],
)
def test_formulas_are_written_as_an_author_would(text, latex):
    assert printed(text) == latex


def test_a_sum_that_is_followed_by_a_factor_is_bracketed():
    assert printed("sum(j, j, 1, n)*sum(i^2, i, 1, m)").startswith(r"\biggl(\sum")


@pytest.mark.parametrize("name", BUILTINS)
def test_every_builtin_is_printed_with_all_its_arguments(name):
    square = "[[alpha, 0], [k, m]]"
    special = {
        "dot": f"[1, 0], {square}, [0, 1]",
        "matpow": f"{square}, 2",
        "matexp": f"{square}, 2",
        "diff": "alpha^k, alpha",
    }
    count = next(count for count in range(1, 5) if BUILTINS[name].accepts(count))
    arguments = special.get(name, ", ".join(["alpha", "k", "m", "p_1"][:count]))
    latex = printed(f"{name}({arguments})")
    assert all(symbol in latex for symbol in re.findall(r"[a-z]\w*", arguments))


@pytest.mark.parametrize(
    "written",
    [
        r"\input{x}",
        r"\def\a{}",
        "a}",
        "{a",
        "a_1_2",
        "a$b",
        "a%",
        "a^^5c",
        "a&b",
        r"\frac{a}",
        r"\text{\alpha}",
        r"a\\b",
        "a#",
        "a^2'",
    ],
)
def test_notation_that_is_not_a_symbol_is_refused(written):
    with pytest.raises(InputError, match="cannot be printed"):
        checked(written)


def test_text_is_escaped():
    assert escape("50% & é_β") == r"50\% \& \'{e}\_\ensuremath{\beta}"
    assert escape(r"\x{}") == r"\ensuremath{\backslash}x\ensuremath{\{}\ensuremath{\}}"
    assert escape("中") == "{[}U+4E2D{]}"


def test_a_long_formula_is_broken_at_its_terms_and_loses_nothing():
    alpha, n = sp.symbols("alpha n")
    latex = "y = " + to_latex(
        sp.Add(*((1 - alpha**k) * (k + alpha) ** n for k in range(2, 12))), SCOPE
    )
    ((equation,),) = [display.equations for display in laid_out([(latex, "eq")], 24)]
    first, *rest = (right for _, right in equation.lines)
    assert len(rest) >= 3 and all(line.startswith(r"\quad + (1 - \alpha") for line in rest)
    assert " ".join(["y", first, *rest]).replace(r"\quad ", "") == latex


@pytest.mark.parametrize(
    "text",
    [
        "sum(p_1^i*prod(alpha^j - q1^j, j, 1, i - 1)/(1 - alpha^i), i, 1, oo) - 2*k",
        "(1 - alpha*(1 - p_1*(2 + k)))^(n - 1)*binomial(m, k)/(3*(1 + alpha))",
        "exp(-alpha*k/2)*sqrt(1 - p_1)/factorial(k) + abs(alpha - q1)^2 + log(1 + alpha)",
        "moment(m=2, n=n+1) - Var(p[n])/E(x[n]) + 0.091*beta_prime^2",
    ],
)
def test_the_reader_of_claims_gets_back_what_was_printed(text):
    (statement,) = parse_latex("0 = " + printed(text), SCOPE, FILE.space)
    assert statement.chain.sides[1] == parse(text, SCOPE)
