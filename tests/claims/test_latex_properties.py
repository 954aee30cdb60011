"""Whatever is pasted is read or refused, and what derive prints as LaTeX it also reads."""

from random import Random

from derive.algebra.zero import is_zero
from derive.emit.document.latex import to_latex
from derive.errors import InputError
from derive.language.file import read_derivation
from derive.language.latex.display import parse_latex
from derive.language.plain import parse
from derive.language.source import Source

FILE = read_derivation(
    Source(
        {
            "parameters": dict.fromkeys(["a", "alpha_1", "lambda"], "(0, 1)"),
            "model": {"start": {"p": "a"}, "draw": {"x": "Bernoulli(p)"}},
            "results": {"mean": {"ask": "E(p[n])", "symbol": "V_n"}},
        }
    )
)
PIECES = r"""a a n n 1 2 0 x_n p V V_1 d e j \alpha_1 + - = = < / ^ _ ' , . ! | & \\ ( ) { } (a) {a}
(a,1] () {} ^2 ^+ \frac \sqrt \sum \sum_{j=1}^n \sum_{1<j<k<n} \prod_{j=1}^n \int_0^1 da \lim
\lim_{n\to\infty} \to \in \implies \bmod \dots \quad \exp \log \tanh \max E P \mid \Delta \infty
\text{for} \text{as} \text{and} \text{} \underbrace \overset \mathbb \bar \frac{d}{da} \langle
\rangle \begin{cases}a&n>1\end{cases} \begin{cases} \end{cases}"""
SHAPES = [
    *("({}) + ({})", "({}) - ({})", "({})*({})", "({})/(1 + ({})^2)", "-({})^2*({})"),
    *("a^({}) - ({})", "sqrt(a + ({})^2)/exp({})", "sum(j*({}), j, 1, n) - ({})"),
    *("prod(j + ({}), j, 1, n)*({})", "log(2 + ({})^2)*({})", "abs({})*({})", "max({}, {})"),
    *("factorial(n)*({})/({})^2", "E(p[n]*({}))*({})"),
]


def read(latex):
    return parse_latex(latex, FILE.scope, FILE.space)


def formula(random, depth):
    if not depth:
        return random.choice(["a", "alpha_1", "n", "2", "0.25", "p[n]", "x[n+1]", "lambda"])
    parts = formula(random, depth - 1), formula(random, random.randrange(depth))
    return random.choice(SHAPES).format(*parts)


def test_any_text_is_read_or_refused():
    random, pieces, accepted = Random(0), PIECES.split(), 0
    for _ in range(4000):
        try:
            accepted += bool(read(" ".join(random.choices(pieces, k=random.randint(1, 7)))))
        except InputError as error:
            assert error.cause
    assert accepted > 100


def test_printing_then_reading_gives_the_formula_back():
    random = Random(0)
    for _ in range(150):
        shape = random.choice(["{}", "{}", "({}) if a < 1/2 else ({})"])
        expr = parse(shape.format(formula(random, 2), formula(random, 1)), FILE.scope)
        latex = to_latex(expr, FILE.scope)
        (back,) = read(latex)[0].chain.sides
        assert back == expr or is_zero(back - expr, FILE.space), latex
