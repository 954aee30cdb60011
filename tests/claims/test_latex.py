"""LaTeX is read as the plain text beside it, or refused with a position."""

import pytest
import sympy as sp

from derive.errors import InputError
from derive.language.file import read_derivation
from derive.language.latex.display import parse_latex
from derive.language.latex.rows import chain_with
from derive.language.latex.tex import definitions, read_manuscript
from derive.language.plain import parse, parse_chain
from derive.language.source import Source

FILE = read_derivation(
    Source(
        {
            "parameters": {
                **dict.fromkeys(["a", "b", "alpha", "alpha_1", "p_1", "q_1", "lr"], "(0, 1)"),
                **dict.fromkeys(["beta_prime", "lambda", "epsilon"], "(0, 1)"),
                "rate": {"domain": "(0, 1)", "latex": r"\theta_{\max}"},
                "w": {"domain": "(0, 1)", "sequence": True},
                "f": {"domain": "(0, 1)", "arguments": ["z"]},
                **dict.fromkeys(["m", "N"], "1..oo"),
            },
            "define": {"Q(z)": {"is": "a*z + b", "symbol": "Q z"}, "odds": "p/(1 - p)"},
            "model": {
                "start": {"p": "p_1", "V_A": "0"},
                "draw": {"x": "Bernoulli(p)"},
                "update": {"p": "a*p"},
            },
            "results": {
                "moment": {"ask": "E(p[n]^m)", "symbol": "V_{m,n}"},
                "rest": {"ask": "E(p[oo])", "symbol": r"V_{1,\infty}"},
                "total": {"ask": "E(sum(x[j], j, 1, oo))", "symbol": "g(p_1)"},
            },
        }
    )
)


def read(latex, preamble=""):
    return parse_latex(latex, FILE.scope, FILE.space, definitions(preamble))


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"q_1(1 - q_1)", "q_1*(1 - q_1)"),
        (r"f(1 - q_1)^2", "f(1 - q_1)^2"),
        (r"-a^2b", "-(a^2)*b"),
        (r"a^{-1} \cdot -b", "-b/a"),
        (r"\frac12 a + \tfrac{a}{b}^2 + {a \over 3}", "a/2 + (a/b)^2 + a/3"),
        (r"a{b + 1}", "a*b + 1"),
        (r"a/b \times 2", "2*a/b"),
        (r"\bigl(a + b\bigr)\left[1 - a\right]\Big\{2\Big\}", "2*(a + b)*(1 - a)"),
        (r"0.25 + .5 + 12\% + 1\,000", "1000.87"),
        (r"\sqrt[3]{a} \sqrt b", "a^(1/3)*sqrt(b)"),
        (r"|a - |b|| + \left|a\right|", "abs(a - abs(b)) + abs(a)"),
        (r"\binom{N}{m} m! {N \choose 2}", "binomial(N, m)*factorial(m)*binomial(N, 2)"),
        (r"e^{-a} + \ln b + \log_2 a + \log^2 b", "exp(-a) + log(b) + log(a)/log(2) + log(b)^2"),
        (r"exp(a) + \operatorname{Var}(x_n)", "exp(a) + Var(x[n])"),
        (r"{\beta'}^2 + \beta^\prime \varepsilon", "beta_prime^2 + beta_prime*epsilon"),
        (r"α₁² − λ", "alpha_1^2 - lambda"),
        (r"\theta_{\max} + \mathrm{lr} + lr", "rate + 2*lr"),
        (r"p_1 + p_2 + \mathbf{p}_{n+1}^2 + p(n)", "p_1 + p[2] + p[n+1]^2 + p[n]"),
        (r"V_{A,n} w_{n+1} \text{odds}_n", "V_A[n]*w[n+1]*odds[n]"),
        (r"V_{2,n+1}^2 + V_{1,\infty} + V_{mn}", "moment(m=2, n=n+1)^2 + rest + moment(m=m, n=n)"),
        (r"g(\alpha_1 p_1)", "total(p_1=alpha_1*p_1)"),
        (r"Q Q p_n", "a*(a*p[n] + b) + b"),
        (r"\sum_{j=1}^n a^j + b", "sum(a^j, j, 1, n) + b"),
        (r"\sum_{j \ge 0} a^j", "sum(a^j, j, 0, oo)"),
        (r"\sum_{0 < j \le n} j", "sum(j, j, 1, n)"),
        (r"\prod_{j=1}^n w_j \prod_{j=1}^m j", "prod(w[j], j, 1, n)*prod(j, j, 1, m)"),
        (r"\sum_{j=1}^n \sum_{k=1}^j k", "sum(sum(k, k, 1, j), j, 1, n)"),
        (r"1 + a + a^2 + \cdots + a^{n-1}", "sum(a^(j - 1), j, 1, n)"),
        (r"b + ab + a^2 b + \cdots", "sum(b*a^j, j, 0, oo)"),
        (r"\mathbb{1}\{x_n = 1\}", "1 if x[n] == 1 else 0"),
        (r"w_1 w_2 \cdots w_n", "prod(w[j], j, 1, n)"),
        (r"\int_0^1 z^2 \, dz", "integral(z^2, z, 0, 1)"),
        (r"\lim_{n \to \infty} a^n", "limit(a^n, n, oo)"),
        (r"\frac{\partial^2}{\partial a^2} a^n", "diff(a^n, a, 2)"),
        (r"\mathbb{E}[|x_n - a| \mid x_1 = 1]", "E(abs(x[n] - a) | x[1] == 1)"),
        (r"P(x_n = 1 | x_1 = 0, x_2 = 1)", "P(x[n] == 1 | x[1] == 0 and x[2] == 1)"),
        (
            r"2 \begin{cases} a & n > 1 \\ b & \text{otherwise} \end{cases}",
            "2*(a if n > 1 else b)",
        ),
        (r"\newcommand{\sq}[1]{\left(#1\right)^2} \sq{a + b} % a remark", "(a + b)^2"),
        (r"\nicefrac{a}{b} + 1{,}000 + a\,(2)", "a/b + 1000 + 2*a"),
        (r"2\underbrace{a + b}_{\text{both}} + \textcolor{red}{a}", "3*a + 2*b"),
        (r"\langle p_n \rangle^2 + \mathbb{V}[x_n]", "E(p[n])^2 + Var(x[n])"),
        (r"\text{Prob}(x_1 = 1 \cap x_2 \in \{0\})", "P(x[1] == 1 and x[2] == 0)"),
        (r"\mathbf{1}_{\{a > b\}} + (a - b)^+", "(a > b) + max(a - b, 0)"),
        (r"2n \bmod 3 + \cosh a", "mod(2*n, 3) + (exp(a) + exp(-a))/2"),
        (r"\sqrt[3]{a - b}", "-(b - a)^(1/3) if a - b < 0 else (a - b)^(1/3)"),
        (r"\sum_{1 \le i < j \le n} ij", "sum(sum(i*j, j, i + 1, n), i, 1, n)"),
        (r"\sum_{i,j=1}^n ij", "sum(sum(i*j, j, 1, n), i, 1, n)"),
        (r"\int_0^1 da\, a", "integral(a, a, 0, 1)"),
        (r"\int_0^1 \frac{z\,dz}{1 + z}", "integral(z/(1 + z), z, 0, 1)"),
        (r"E x_n^2 - \mathbb{E} x_n \mathbb{E} p_n", "E(x[n]^2) - E(x[n])*E(p[n])"),
        (r"\lim_{z \to 1^-} z", "limit(1 - 1/j, j, oo)"),
    ],
)
def test_formula(latex, plain):
    (statement,) = read(latex)
    assert sp.expand(statement.chain.sides[0]) == sp.expand(parse(plain, FILE.scope))


@pytest.mark.parametrize(
    ("latex", "statements"),
    [
        (
            r"\begin{align} a &= b \\ &\quad + 1 \nonumber \\ &\le 2 \end{align}",
            ["a == b + 1 <= 2"],
        ),
        (r"a &= 1 \\ b &= 2", ["a == 1", "b == 2"]),
        (r"\[ a = b + \\ + 1 \label{eq:a} \]", ["a == b + 1"]),
        (r"a^n = b, \qquad n = 2, 3, \ldots", ["a^n == b when n >= 2"]),
        (r"a^n = b \quad \text{for } n = 1", ["a^n == b when n == 1"]),
        (r"a^n = b \quad (n > 1, m > 2)", ["a^n == b when n > 1 and m > 2"]),
        (r"a^n = b \quad \text{for all } n", ["a^n == b"]),
        (r"a^n = b, \quad \forall n > 1", ["a^n == b when n > 1"]),
        (r"a^n = b. \quad (3.1a)", ["a^n == b"]),
        (r"a \stackrel{(i)}{=} b ~~ (31)", ["a == b"]),
        (r"a = b \quad \text{and} \quad n > 1", ["a == b", "n > 1"]),
        (r"a = b \text{ for } m > 1 \text{ and } n > 1", ["a == b when m > 1 and n > 1"]),
        (r"a = b, \quad n \in (2, 5]", ["a == b when 2 < n <= 5"]),
        (r"a = b, \quad |a - b| < 1", ["a == b when abs(a - b) < 1"]),
        (r"a = b, \quad a, b \in (0, 1]", ["a == b when 0 < a <= 1 and 0 < b <= 1"]),
        (r"a = b \quad \forall n \in \mathbb{N}", ["a == b"]),
        (r"a = y z, \text{ where } y = 2b \text{ and } z = y + 1", ["a == 2*b*(2*b + 1)"]),
        (r"n > 1 \implies a = b", ["a == b when n > 1"]),
        (r"a^n \to 0 \quad \text{as } n \to \infty", ["limit(a^n, n, oo) == 0"]),
        (
            r"a = \left\{ \begin{array}{ll} b & \text{if $x_n = 1$} \\ 0 & \text{otherwise} "
            r"\end{array} \right.",
            ["a == b when x[n] == 1", "a == 0 when x[n] != 1"],
        ),
    ],
)
def test_display(latex, statements):
    parts = [text.partition(" when ") for text in statements]
    wanted = [(parse_chain(a, FILE.scope), parse(b or "0 == 0", FILE.scope)) for a, _, b in parts]
    assert [(statement.chain, statement.when) for statement in read(latex)] == wanted


@pytest.mark.parametrize(
    ("latex", "cause", "character"),
    [
        (r"a = 1/2b", "how much the slash divides by", 6),
        (r"a = 2\frac{1}{2}", "mixed number", 6),
        (r"a = b^10", "several digits", 8),
        (r"a = \log 2b", "where the argument of log ends", 5),
        (r"a = \prod_{j=1}^n w_j b", "where the product ends", 5),
        (r"a = \alpha_2", "alpha_2 is not declared; the nearest name is alpha", 5),
        (r"a = \sum_j w_j", "needs both limits", 5),
        (r"a = f^{-1}(b)", "an inverse", 5),
        (r"a = (b]", "is closed by", 7),
        (r"a = \frac{a}{b", "unfinished", None),
        (r"a = b \pm 1", "`pm`", 7),
        (r"a = P(b)", "needs an event", 5),
        (r"a = V_{1,n}(b)", "has no slot", 5),
        (r"a = p^{(2)}", "a power or a label", 5),
        (r"a = E_p(x_n)", "leaves a random quantity out", 5),
        (r"a = w_1 + w_3 + \dots + w_n", "the dots", 17),
        (r"a^n = b, \quad n = 1", "a condition or a claim", 16),
        (r"a = = b", "lacks a side", 3),
        (r"a = E(x_n - a)^2", "the mean of a power or a power of the mean", 5),
        (r"a < b, \quad ab < 1", "a condition or a claim", 14),
        (r"a = E x_n p_n", "where the mean ends", 5),
        (r"x_n \overset{d}{=} x_1", "a remark on a relation", 5),
    ],
)
def test_refusal(latex, cause, character):
    with pytest.raises(InputError) as refusal:
        read(latex)
    assert cause in refusal.value.cause
    assert (f"character {character}," if character else "at the end") in refusal.value.cause


def test_a_command_that_expands_for_ever_is_refused():
    with pytest.raises(InputError, match="without end"):
        read(r"\loop = 1", r"\def\loop{a \loop}")


PAPER = r"""
\newcommand{\al}{\alpha}
% \begin{equation} a = 0 \label{one} \end{equation}
\begin{equation} \al = 1 \label{one} \end{equation}
\begin{align}
  a &= 2 \label{two} \\
  b &= 3 \\
    &= 4 \label{three}
\end{align}
\def\be{\begin{equation}} \def\ee{\end{equation}}
\DeclarePairedDelimiter{\abs}{\lvert}{\rvert}
\renewcommand{\al}{a}
\iffalse \be a = 0 \label{four} \ee \fi
\be \abs{\al} = 1 && \text{(by \eqref{one})} \label{four} \ee
"""


@pytest.mark.parametrize(
    ("label", "plain"),
    [("one", "alpha == 1"), ("two", "a == 2"), ("three", "b == 3 == 4"), ("four", "abs(a) == 1")],
)
def test_equation_by_label(tmp_path, label, plain):
    (tmp_path / "paper.tex").write_text(PAPER)
    display = read_manuscript(tmp_path, "paper.tex").labelled(label)
    found = parse_latex(chain_with(label, display), FILE.scope, FILE.space, display.macros)
    assert [str(statement) for statement in found] == [plain]
