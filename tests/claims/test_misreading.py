"""Notation that has a wrong reading close to the right one. It is read rightly, or refused."""

import pytest

HEAD = """
[parameters]
a = "(-oo, oo)"
b = "(-oo, oo)"
c = "(0, oo)"
d = "(0, oo)"
phi = "(0, 1)"
k = "0..oo"
m = "1..oo"
T = "1..oo"
[model.start]
s = 0
[model.draw]
x = "Categorical(1/2, 1/4, 1/4)"
[model.update]
s = "s + x"
"""


def rows(table):
    return [line.strip() for line in table.strip().splitlines()]


TRUE = rows(r"""
    k^2 = k \quad \text{for } k = 0, 1
    k^2 = k \quad (k = 0, 1)
    k^2 = k, \quad k = 0, 1
    k^2 = k, \quad k \in \{0, 1\}
    k^2 > 0 \quad \text{for } k \ne 0, 5
    k \le m, \quad k \in \{0, 1, \dots, m\}
    km \le 9, \quad k, m = 1, \dots, 3
    km \le 8, \quad k = 1, 2, \quad m = 3, 4
    km \le 8 \quad (k = 1, 2, m = 3, 4)
    ab < 1, \quad 0 < a, b < 1
    ab < 1 \quad (0 < a, b < 1)
    ab < 1 \quad \text{for } 1 > a, b > 0
    abc < 1 \quad \text{for } 0 < a, b, c < 1
    ab > 0 \quad \text{for } a, b > 0
    ab > 0, \quad a, b > 0
    km > 0 \quad \text{for } 1 \le k, m \le T
    0 < a, b < 1 \implies ab < 1
    ab < 0 \quad \text{for } a > 0, b < 0
    c, d > 0
    P(x_1 = 0, 1) = \frac34
    P(0 < x_1, x_2 < 2) = \frac{1}{16}
    P(x_1 < 1, x_2 < 2) = \frac38
    E(x_1 \mid x_1 = 1, 2) = \frac32
    k^2 = \begin{cases} k & k = 0, 1 \\ k \cdot k & \text{otherwise} \end{cases}
    |a| = a \text{ if } a > 0, \quad |a| = -a \text{ if } a \le 0
    2a \doteq a + a
    2a \triangleq a + a
    2a \overset{\eqref{eq:var}}{=} a + a
    2a \overset{\text{by \eqref{eq:a_b}}}{=} a + a
    2a \stackrel{(\ref{eq:a})}{=} a + a \overset{\text{def}}{=} 2a \overset{(ii)}{=} 2a
    2a \overset{\text{Jensen}}{\le} a + a
    m!=m(m-1)!
    \begin{align} 2a &= a + a & 2b &= b + b \end{align}
    \begin{align} 2a &= 3a \\ &\quad - a = a + a \end{align}
    \begin{multline} 3a \\ - a = 2a \end{multline}
    \begin{eqnarray} 2a &=& 3a \\ && - a \end{eqnarray}
    |a| = a \hspace{1cm} a > 0
    |a| = a \;\; (a > 0)
    a \underbrace{+ b - b}_{0} = a
    cᵏ = c^k
    k^2 = k \quad (k = 0, 1; m = 1, 2)
    km \le 8 \quad \text{for } k = 1, 2, m = 3, 4
    \begin{aligned} & 2a = 3a \\ & \qquad - a = a + a \end{aligned}
    \frac{\Gamma(c + 1)}{\Gamma(c)} = c
    {(a + b)}^2 = (a + b)^2
    c^T c = c^{T + 1}
    a^2 \ge 0 \quad \text{for all } a, b
""")
FALSE = rows(r"""
    k^2 = k \quad \text{for } k = 1, 2, 3
    k^2 = k \quad \text{for $k = 0, 1, 2$}
    k^2 = k \quad (k = 0, 1, …)
    k^2 = k, \quad k = 0, 1, . . .
    \phi^k (1-\phi)^{1-k} = 1 - \phi \qquad (k = 0, 1)
    k^2 = k \quad \text{for } k = 1 \text{ or } k = 2
    k = 1, 2 \implies k^2 = k
    k^2 = \begin{cases} k & k = 1, 2 \\ k \cdot k & \text{otherwise} \end{cases}
    0 < \phi, c < 1
    |a| = a \text{ if } a > 0, \quad |a| = 2a \text{ if } a \le 0
    k \ge 1 \quad (k > 0), \quad k^2 = 4 \quad (k > 1)
    a = a, \quad m^2 = 1 + 2 + \dots + m
    2a \doteq a
    3!=5
""")
REFUSED = rows(r"""
    c^{\mathrm{T}} d = d^{\mathrm{T}} c
    c^{\rm T} d = d^{\rm T} c
    c^\mathsf{T} d = d^\mathsf{T} c
    (cd)^{\text{T}} = cd
    c^{-\mathrm{T}} = 1
    c^\top d = d^\top c
    \mathbf{c}^T d = \mathbf{d}^T c
    cᵀd = dᵀc
    c^{\mathbf{T}} d = d^{\rm{T}} c
    c^{\rm{T}} = c
    (\mathbf{c} + \mathbf{d})^T = c + d
    k < 3 \quad (k = 0(1)5)
    ab < 1 \quad \text{for } c > 0, a, b \in (0, 1)
    c^{(2)} = c (c + 1)
    (c)^{(m)} = c^m
    {a + b}^2 = (a + b)^2
    a - \underbrace{b + b}_{2b} = a
    \varphi = \phi
    x_1 =_d x_2
    x_1 \overset{(d)}{=} x_2
    x_1 \overset{\text{dist}}{=} x_2
    x_1 \overset{\mathcal{D}}{=} x_2
    1/m \overset{(m \to \infty)}{=} 0
    c \overset{\sim}{=} d
    m^2 > 100 \quad \text{for all large } m
    (-1)^m = 1 \quad \text{for all } m \text{ even}
    |a| = a \quad \text{for } c
    |a| = a \ (a > 0)
    a = a \quad -1 < b < 1
    c^2 \ge 2c, \quad c = 2, 3, \dots \text{ or } 1
    (c - 1)(c - 2) \ge 0, \quad c = 1, 2, \dots
    k = 1, \quad k = m, \dots, 1
    k > 10 \quad \text{for } k = 1,500
    k > 10 \quad \text{for } k > 1,000
    c < 1 \quad \text{for } c = 0{,}5
    a < d \quad \text{for } a < b, c < d
    0 \le c \wedge d \le c
    \sum_{k=1}^m k + k = m(m + 1)
    \lim_{m \to \infty} 1 + \frac1m = 1
    \sum'_{j=1}^m 1 = m
    \int_0^1 d\, z\, dz = d/2
    E_0(x_1) = \frac34
    E_m(x_1) = \frac34
    P(x_1 = 0 |_m x_2 = 0) = \frac12
    |a| = a \quad (a > 0)^2
    E^{c}(x_1) = \frac34
    E'(x_1) = \frac34
    \Delta s_n^2 = x_n^2
    1e-3 = 0.001
    2\,3 = 6
    m != m (m - 1)!
    a = a - \\ - 0
    |a| = a \\ a > 0
    \begin{align} a &= a \\ \intertext{and if $a > 0$,} |a| &= a \end{align}
    \frac13 \doteq 0.333
    \frac12 = 50% + 0
""")


@pytest.mark.parametrize(
    ("latex", "outcome"),
    [
        *((latex, "proved") for latex in TRUE),
        *((latex, "refuted") for latex in FALSE),
        *((latex, "malformed") for latex in REFUSED),
    ],
)
def test_verdict(check, latex, outcome):
    verdict = check(HEAD, latex=latex)
    assert verdict.outcome == outcome, (verdict.reason, *map(str, verdict.reading))


def test_a_dotted_sign_is_approximate_where_the_claim_is(check):
    assert check(HEAD, latex=r"\frac13 \doteq 0.333", rounded=True).outcome == "approximate"
    assert check(HEAD, latex=r"\phi \doteq \frac12", tolerance=0.5).outcome == "approximate"


def test_a_transpose_and_a_variant_letter_can_be_declared(check):
    define = {"t(z)": {"is": "z", "symbol": r"t(z)"}, "u": {"is": "c", "symbol": r"c^{\mathrm{T}}"}}
    assert check(HEAD, latex=r"c^{\mathrm{T}} d = dc", define=define).outcome == "proved"
    define = {"u": {"is": "2*phi", "symbol": r"\varphi"}}
    assert check(HEAD, latex=r"\varphi = 2\phi", define=define).outcome == "proved"
