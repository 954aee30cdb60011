"""True relations from textbooks, in the plain language, with the domains on which they hold."""

import sympy as sp

from derive.algebra.space import Space
from derive.language.domain import parse_range
from derive.language.plain import parse, parse_chain
from derive.language.scope import Declaration, Kind, Scope

DOMAINS = {
    **dict.fromkeys(["a", "b", "p"], "[0, 1]"),
    **dict.fromkeys(["q", "r"], "(0, 1)"),
    **dict.fromkeys(["u", "v"], "(0, oo)"),
    **dict.fromkeys(["g", "z", "L"], "(-oo, oo)"),
    **dict.fromkeys(["m", "n"], "1..oo"),
    **dict.fromkeys(["h", "s"], "0..oo"),
    "d": "1..6",
    "t": "[0, oo)",
}
SEQUENCES = {"x": "0..1", "w": "(0, 1]", "y": "(-oo, oo)"}
SCOPE = Scope().declaring(
    [
        *(Declaration(name, Kind.PARAMETER) for name in DOMAINS),
        *(Declaration(name, Kind.SEQUENCE) for name in SEQUENCES),
        Declaration("F", Kind.FUNCTION, arguments=(sp.Symbol("L"),)),
    ]
)


def space(*facts):
    ranges = {sp.Symbol(name): parse_range(text, SCOPE) for name, text in DOMAINS.items()}
    families = {name: parse_range(text, SCOPE) for name, text in SEQUENCES.items()}
    families["F"] = parse_range("(-oo, oo)", SCOPE)
    return Space(ranges, (), families).assuming(*(parse(fact, SCOPE) for fact in facts))


def formula(text):
    return parse(text, SCOPE)


def relation(line):
    """`left operator right; fact; fact` as the judge's arguments."""
    text, *facts = line.split(";")
    chain = parse_chain(text, SCOPE)
    return chain.sides[0], chain.operators[0], chain.sides[1], space(*facts)


def _moment(m, n):
    return (
        f"(q^(({m})*({n}-1))*p^({m}) + sum(q^(({m})*({n}-k))*p^(k+{m}-1)*prod((b^j - q^j)"
        f"*(1 - q^({n}-j+{m}-1))/(1 - q^(j-({m})+1)), j, {m}, k+{m}-2), k, 2, {n}))"
    )


def _q_moment(m, n):
    return (
        f"sum(qbinomial({n}-1, k, a)*a^(({m})*({n}-1-k))*p^({m}+k)"
        f"*prod(b^j - a^j, j, {m}, {m}+k-1), k, 0, {n}-1)"
    )


def _errors(p):
    return f"sum(({p})^k*prod(r^j - q^j, j, 1, k-1)/prod(1 - q^j, j, 1, k), k, 1, oo)"


def _theta(L, low):
    return f"sum(exp(-({L} - k*u - u/2)^2/(2*u)), k, {low}, oo)"


def _absorbed(L):
    return f"{_theta(L, 0)}/{_theta(L, '-oo')}"


ELEMENTARY = """
a^n*p + (1 - a^n)*b == b - a^n*(b - p)
a*a^(n-1) == a^n
(a*b)^(n-1) == a^(n-1)*b^(n-1)
(g^2)^n == g^(2*n)
4^n - 1 == (2^n - 1)*(2^n + 1)
(-1)^(2*n + 1) == -1
((-1)^n)^3 == (-1)^n
q^(n/2)*q^(n/2 + 1) == q^(n+1)
q^(n*(n+1)/2) == q^n*q^(n*(n-1)/2)
sqrt(g^2) == abs(g)
sqrt(u^2*v) == u*sqrt(v)
sqrt(1 - 2*a + a^2) == 1 - a
1/(sqrt(u + 1) + sqrt(u)) == sqrt(u + 1) - sqrt(u)
((1 + sqrt(5))/2)^2 == (1 + sqrt(5))/2 + 1
((1 + sqrt(5))/2)^(n+2) == ((1 + sqrt(5))/2)^(n+1) + ((1 + sqrt(5))/2)^n
exp(g + 1)^2*sqrt(exp(1)) == exp(g - 1)*exp(g + 7/2)
log(exp(1/n - 1)*u) == 1/n - 1 + log(u)
exp(g + z) == exp(g)*exp(z)
q^h*r^s*u == exp(-(-log(u) - h*log(q) - s*log(r)))
logit(expit(g)) == g
logit(u*q/(1 - q + u*q)) == logit(q) + log(u)
1/(1 + u^(-h)/v) == expit(log(v) + h*log(u))
log(u^t*v) == t*log(u) + log(v)
log(g^2 + 2*g^2*u + g^2*u^2 + (1+u)^2) == log(1 + g^2) + 2*log(1 + u)
exp(L/2 - L^2/(2*u)) == exp(u/8)*exp(-(L - u/2)^2/(2*u))
exp(-t*(u + v)/n) == exp(-t*u/n)*exp(-t*v/n)
max(g, z) + min(g, z) == g + z
abs(g*z) == abs(g)*abs(z)
max(g, 0) - max(-g, 0) == g
floor(n/2) + floor((n + 1)/2) == n
(1 + (-1)^n)/2 == 1 - mod(n, 2)
0^(n-1) == (1 if n == 1 else 0)
(g if g > z else z) == max(g, z)
a^x[n]*b^(1 - x[n]) == (a if x[n] == 1 else b)
x[n]^2*x[n+1] == x[n]*x[n+1]^3
u^x[n]*q/(u^(1-x[n])*(1-q) + u^x[n]*q) == (u*q/(1-q+u*q) if x[n] == 1 else q/(u*(1-q) + q))
F(a*(1 - p)) == F(a - a*p)
F(L + u) - F(L) == exp(-L)*(F(L) - F(L - u)); F(L) == expit(L)*F(L + u) + (1 - expit(L))*F(L - u)
a*p + b == 1 - a*(1 - p); a + b == 1
prod(d - j, j, 1, 6) == 0
hyp1f1(1, 2, u) == (exp(u) - 1)/u
hyp1f1(3, 2, g) == exp(g)*(1 + g/2)
"""

PRODUCTS = """
factorial(n + 1) == (n + 1)*factorial(n)
binomial(n, h) == binomial(n - 1, h) + binomial(n - 1, h - 1)
binomial(g + 1, m) == binomial(g, m) + binomial(g, m - 1)
m*binomial(n, m) == n*binomial(n - 1, m - 1)
binomial(n + h, h) == binomial(n + h, n)
binomial(n + h, h) == factorial(n + h)/(factorial(n)*factorial(h))
rising(u, n) == gammafn(u + n)/gammafn(u)
prod(j/(j + 1), j, 1, n) == 1/(n + 1)
prod(1 - 1/j^2, j, 2, n) == (n + 1)/(2*n)
prod(1 - q/(j + 1), j, 1, n - 1) == rising(2 - q, n - 1)/factorial(n)
prod(a*b^j, j, 1, n) == a^n*b^(n*(n + 1)/2)
prod(b^j - a^j, j, h, h + n - 1) == (b^h - a^h)*prod(b^(h+j) - a^(h+j), j, 1, n - 1)
qbinomial(n + 1, m, a) == a^m*qbinomial(n, m, a) + qbinomial(n, m - 1, a)
qbinomial(n + h, h, q) == qpochhammer(q, q, n + h)/(qpochhammer(q, q, n)*qpochhammer(q, q, h))
qpochhammer(r, q, oo) == (1 - r)*qpochhammer(r*q, q, oo)
prod(a if x[j] == 1 else b, j, 1, n) == a^sum(x[j], j, 1, n)*b^sum(1 - x[j], j, 1, n)
prod(w[j + 1], j, 1, n) == w[n + 1]*prod(w[i], i, 2, n)
log(prod(w[j], j, 1, n)) == sum(log(w[j]), j, 1, n)
"""

SUMS = f"""
sum(j, j, 1, n) == n*(n + 1)/2
sum(j^3, j, 1, n) == sum(j, j, 1, n)^2
(1 - a)*sum(a^(n - 1 - j), j, 1, n - 1) == 1 - a^(n-1)
sum(j*q^j, j, 0, oo) == q/(1 - q)^2
sum(j^2*q^(j-1), j, 1, oo) == (1 + q)/(1 - q)^3
sum(binomial(n, k)*p^k*(1 - p)^(n - k), k, 0, n) == 1
sum(k*binomial(n, k)*p^k*(1 - p)^(n - k), k, 0, n) == n*p
sum(k^2*binomial(n, k), k, 0, n) == n*(n + 1)*2^(n - 2)
sum((-1)^k*binomial(n, k), k, 0, n) == 0
sum(p^i*exp(-u)*u^i/factorial(i), i, 0, oo) == exp(-u*(1 - p))
sum(i*(i - 1)*g^i/factorial(i), i, 0, oo) == g^2*exp(g)
sum(q^k/k, k, 1, oo) == -log(1 - q)
sum(binomial(k + h, k)*q^k, k, 0, oo) == 1/(1 - q)^(h + 1)
exp(-h/n)*sum(binomial(h, j)*exp(j/n)*p^j*(1-p)^(h-j), j, 0, h) == (p + (1-p)*exp(-1/n))^h
sum(x[j], j, 1, n - 1) + sum(1 - x[i], i, 1, n - 1) == n - 1
sum(x[j]*(1 - x[j+1]), j, 1, n - 1) + x[n] == sum(x[j], j, 1, n) - sum(x[j]*x[j+1], j, 1, n - 1)
sum(x[j]^2, j, 1, n) == sum(x[n + 1 - j], j, 1, n)
sum(a^(n - j)*y[j], j, 1, n) == a*sum(a^(n - 1 - j)*y[j], j, 1, n - 1) + y[n]
sum(y[j + 1] - y[j], j, 1, n) == y[n + 1] - y[1]
q^sum(x[j], j, 1, n)*r^sum(1 - x[j], j, 1, n) == r^n*exp(log(q/r)*sum(x[j], j, 1, n))
a^sum(x[j], j, 1, n) == (a if x[n] == 1 else 1)*a^sum(x[j], j, 1, n - 1)
sum(sum(y[i], i, 1, j), j, 1, n) == sum((n + 1 - i)*y[i], i, 1, n)
sum(sum(i*j, i, 1, j), j, 1, n) == n*(n + 1)*(n + 2)*(3*n + 1)/24
sum(p if j == 1 else q^j, j, 1, n) == p + (q^2 - q^(n+1))/(1 - q)
sum(1/(j*(j + 1)), j, 1, n) == n/(n + 1)
sum(1/(j*(j + 1)), j, 1, oo) == 1
sum(j*factorial(j), j, 1, n) == factorial(n + 1) - 1
sum(binomial(j, m), j, 0, n) == binomial(n + 1, m + 1)
sum(sum(1/i, i, 1, j), j, 1, n) == (n + 1)*sum(1/j, j, 1, n) - n
sum(binomial(n, k)^2, k, 0, n) == binomial(2*n, n)
sum(k*q^(k*(k-1)/2)*(1 - q^k), k, 1, oo) == sum(q^(k*(k+1)/2), k, 0, oo)
sum(r^k*qpochhammer(q, q, k-1)/qpochhammer(q, q, k), k, 1, oo)^2 == sum(r^k/(1-q^k), k, 1, oo)^2
sum(y[j], j, 1, n)^2 == sum(y[j]^2, j, 1, n) + 2*sum(sum(y[i]*y[j], i, 1, j-1), j, 1, n)
binomial(2*n, n) == 4^n*rising(1/2, n)/factorial(n)
sum(q^(k*(k+1)/2), k, 0, oo) == sum(q^(k*(k-1)/2), k, 1, oo)
sum(r^k*prod(1 - q^j, j, 1, k-1)/prod(1 - q^j, j, 1, k), k, 1, oo) == sum(r^k/(1 - q^k), k, 1, oo)
{_moment("m", "n+1")} == (b^m - q^m)*{_moment("m+1", "n")} + q^m*{_moment("m", "n")}
{_q_moment("m", "n+1")} == (b^m - a^m)*{_q_moment("m+1", "n")} + a^m*{_q_moment("m", "n")}
{_moment("m", "n")} == {_q_moment("m", "n")}; a == q
{_errors("p")} == (1 - p)*{_errors("q*p")} + p*(1 + {_errors("r*p")})
{_absorbed("L")} == expit(L)*{_absorbed("L+u")} + (1 - expit(L))*{_absorbed("L-u")}
{_absorbed("L")} + {_absorbed("-L")} == 1
v*hyp1f1(u, v, z) - v*hyp1f1(u - 1, v, z) == z*hyp1f1(u, v + 1, z)
dot([1, 0], matpow([[1, 1], [1, 0]], n+1), [0, 1]) == dot([1,0], matpow([[1,1], [1,0]], n), [1,0])
dot([1, 0], matpow([[1 - q, q], [r, 1 - r]], h), [0, 1]) == q*(1 - (1 - q - r)^h)/(q + r)
dot([1, 0], matexp([[-u, u], [v, -v]], t), [0, 1]) == u*(1 - exp(-(u + v)*t))/(u + v)
integral(exp(-u*z)*z, z, 0, t) == (1 - exp(-u*t)*(1 + u*t))/u^2
"""

SINGULAR = """
sum(a^j, j, 0, n - 1) == (1 - a^n)/(1 - a)
(n if a == 1 else (1 - a^n)/(1 - a)) == (1 - a^n)/(1 - a)
(n*a^(n-1) if a == b else (a^n - b^n)/(a - b)) == (a^n - b^n)/(a - b)
(t if g == 0 else (1 - exp(-g*t))/g) == (1 - exp(-g*t))/g
(oo if a == 1 else u/(1 - a)) == u/(1 - a)
(g^2 - 1)/(g - 1) == g + 1
"""

INEQUALITIES = """
a*b <= (a^2 + b^2)/2
q^(n+1) < q^n
1 + g <= exp(g)
log(u) <= u - 1
(1 + u)^n >= 1 + n*u
1 - a^n <= n*(1 - a)
sqrt(u*v) <= (u + v)/2
q + (1 - q)*exp(-1) < q + 0.37
exp(-(1 - q)) > q
exp(-a) <= 1 - a + a^2/2
(q + (1 - q)*exp(-1/(n + 1)))^n > q
(1 - q + q*exp(1/n))^(n - 1)*exp(1/n - 1) > q
sum(q^j, j, 0, n) < 1/(1 - q)
sum(x[j], j, 1, n) <= n
sum(1/j^2, j, 1, n) <= 2 - 1/n
factorial(n) >= 2^(n-1)
abs(g + z) <= abs(g) + abs(z)
exp(Pi) > Pi^exp(1)
exp(g) != 0
"""


def lines(*blocks):
    return [line for block in blocks for line in block.strip().splitlines()]
