"""The steps of a derivation, from the record of what it used."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.nodes import At, Expectation
from derive.algebra.scoped import Product, Sum
from derive.algebra.tree import fresh, indicator, substitute
from derive.errors import NotApplicable
from derive.model.model import at_trial
from derive.solve.hierarchy.chain import Operator, U
from derive.solve.hierarchy.kernels import Kernel
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.order import Word
from derive.solve.hierarchy.total import named
from derive.solve.result import Step, equation

ZERO, ONE = sp.S.Zero, sp.S.One
_MOST_SHOWN = 12  # products in one display


class _Letters:
    """Names that the model does not use."""

    def __init__(self, ledger: Ledger) -> None:
        chain = ledger.chain
        self.ledger = ledger
        self.taken = [*ledger.space.ranges, *chain.model.variables]
        self.u = chain.state if chain.point == 0 else self.take("uvz")
        self.k, self.r, self.trials = self.take("kih"), self.take("rsl"), self.take("NhL")
        self.c, self.f = (sp.Function(self.take(letters).name) for letters in ("cCb", "fFg"))

    def take(self, letters: str) -> sp.Symbol:
        self.taken.append(fresh(self.taken, letters))
        return self.taken[-1]

    def shown(self, left: sp.Expr, right: sp.Expr) -> sp.Eq:
        return equation(left, named(right, self.ledger.space, tuple(self.taken)))

    def applied(self, operator: Operator) -> sp.Expr:
        """W f, for an unknown f."""
        terms = (substitute(s, {U: self.u}) * self.f(a * self.u) for s, a in operator.rows)
        total = sp.Add(*terms)
        return Expectation(total, True) if operator.laws else total


def narrate(ledger: Ledger, body: sp.Expr) -> Iterator[Step]:
    chain, names = ledger.chain, _Letters(ledger)
    yield from _in_order(ledger, body)
    if isinstance(chain.state, sp.Dummy):
        yield Step("The trials are independent, so the mean of a product is that of each factor.")
        return
    if chain.point != 0:
        yield Step(
            "The operators share the fixed point {0}. Each multiplies the distance {1} by a rate.",
            (chain.point, equation(names.u, chain.distance(chain.state))),
        )
    yield from _recurrences(ledger, names)
    for kernel, use in ledger.uses:
        weight = ledger.weights[kernel.operator]
        if use == "power":
            yield from _power(kernel, weight, names)
        elif use == "limit":
            yield from _limit(kernel, weight, names)
        else:
            yield from _resolvent(kernel, weight, use, names)
    for step in dict.fromkeys(ledger.steps):
        inline, displays = (
            tuple(_plain(e, names) for e in part) for part in (step.inline, step.displays)
        )
        yield Step(step.text, inline, displays)
    if ledger.uses:
        first = At(names.u.name, 1)
        yield Step(
            "Apply this to each power that the statistic needs, from the start {0}.", (first,)
        )


def _in_order(ledger: Ledger, body: sp.Expr) -> Iterator[Step]:
    """The statistic as sums of products in order of time, unless it is one factor already."""
    factors = [[part for part in word.segments if part[0] != 1] for word in ledger.words]
    plain = all(length == 1 for parts in factors for _, length in parts)
    if (plain and sum(map(len, factors)) < 2) or len(factors) > _MOST_SHOWN:
        return
    total = sp.Add(*(_as_question(word, ledger) for word in ledger.words))
    yield Step(
        "Write the statistic in products whose factors follow one another. The mean of each is "
        "then found from its last trial back to the first, one power of the state at a time.",
        displays=(equation(Expectation(body, True), named(total, ledger.space)),),
    )


def _as_question(word: Word, ledger: Ledger) -> sp.Expr:
    trial, factors, j = ONE, ONE, sp.Dummy("j")
    variables = ledger.chain.model.variables
    for weight, length in word.segments:
        if weight != 1 and length == 1:
            factors *= at_trial(weight, variables, trial)
        elif weight != 1:
            last = sp.oo if length is sp.oo else trial + length - 1
            factors *= Product(at_trial(weight, variables, j), (j, trial, last))
        trial += length
    limits = [*word.limits, *((count, ZERO, sp.oo) for count in word.endless)]
    mean = word.coefficient * (Expectation(factors, True) if factors != 1 else ONE)
    return (Sum(mean, *reversed(limits)) if limits else mean) * indicator(word.test)


def _plain(expr: sp.Basic, names: _Letters) -> sp.Basic:
    letters = dict.fromkeys(expr.atoms(sp.Dummy), names.k) | {U: names.u}
    return substitute(expr, letters)


def _recurrences(ledger: Ledger, names: _Letters) -> Iterator[Step]:
    chain, n, k = ledger.chain, ledger.chain.model.time, names.k
    displays = []
    for operator, weight in ledger.weights.items():
        try:
            coefficients = operator.coefficients(k, ledger.space)
        except NotApplicable:  # such a weight is only ever used where the state is certain
            continue
        if operator.rows and weight.free_symbols <= {*ledger.space.ranges, *chain.model.variables}:
            now = at_trial(substitute(weight, {n: sp.Dummy("n")}), chain.model.variables, n)
            right = (
                c * Expectation(At(names.u.name, n) ** (k + i), True)
                for i, c in enumerate(coefficients)
            )
            left = Expectation(now * At(names.u.name, n + 1) ** k, True)
            displays.append(equation(left, sp.Add(*right)))
    if displays:
        yield Step("Averaging over one trial gives, for any exponent {0},", (k,), tuple(displays))


def _weighted(weight: sp.Expr) -> str:
    return "" if weight == 1 else ", each weighted by {3}"


def _power(kernel: Kernel, weight: sp.Expr, names: _Letters) -> Iterator[Step]:
    u, k, r, count, c = names.u, names.k, names.r, names.trials, names.c
    inline = (count, u**k, c(k, r, count) * u ** (k + r), weight, r)
    if kernel.is_monomial:
        factor, rise = kernel.monomial(k, count)
        image = named(factor, kernel.space, tuple(names.taken)) * u ** (k + rise)
        text = "So {0} trials" + _weighted(weight) + ("" if weight == 1 else ",")
        yield Step(text + " turn {1} into {2}.", (count, u**k, image, weight))
        return
    step = kernel.d(k) * c(k, r, count) + kernel.e(k) * c(k + 1, r - 1, count)
    yield Step(
        "After {0} trials" + _weighted(weight) + ", the mean of {1} is a sum of terms {2}, "
        "with {4} from 0 to {0}. The first trial gives",
        inline,
        (equation(c(k, r, count + 1), step),),
    )
    if kernel.ratio is not None:
        text = "By induction on {0}, with Pascal's rule for Gaussian binomial coefficients,"
        solution = kernel.geometric(k, r, count)
    else:
        i = sp.Dummy("i")
        text = "By induction on {0}, the solution is a divided difference:"
        solution = kernel.rises(k, r) * Sum(kernel.partial_fraction(k, r, count, i), (i, 0, r))
    yield Step(text, (count,), (names.shown(c(k, r, count), solution),))


def _resolvent(kernel: Kernel, weight: sp.Expr, z: sp.Expr, names: _Letters) -> Iterator[Step]:
    u, k, r, c, f = names.u, names.k, names.r, names.c, names.f
    yield Step(
        "Let {0} be the mean of the sum of {1} over all trials"
        + ("" if weight == 1 else ", each term weighted by the product of {3} over earlier trials")
        + ("" if z == 1 else ", discounted by {4} a trial")
        + ", from the start {2}. The first trial gives",
        (f(u), u**k, u, weight, z),
        (equation(f(u), u**k + z * names.applied(kernel.operator)),),
    )
    if kernel.e(k) == 0:
        solution = kernel.resolvent(k, ZERO, z) * u**k
        yield Step("The solution is a single power:", displays=(equation(f(u), solution),))
        return
    stay = kernel.stay(z)
    yield Step(
        "Write {0} as a series with terms {1}. Equal powers give {2} and",
        (f(u), c(r) * u ** (k + r), equation(c(0), 1 / stay(k))),
        (
            equation(stay(k + r) * c(r), z * kernel.e(k + r - 1) * c(r - 1)),
            names.shown(c(r), kernel.resolvent(k, r, z)),
        ),
    )
    yield Step(
        "The series converges absolutely, by the ratio test. It is therefore the sum of the "
        "trials' own means, collected on powers, and no other solution of the equation."
    )


def _limit(kernel: Kernel, weight: sp.Expr, names: _Letters) -> Iterator[Step]:
    u, r, c, f = names.u, names.r, names.c, names.f
    yield Step(
        "Let {0} be the mean of the product of {1} over all trials, from the start {2}. Then {3},",
        (f(u), weight, u, equation(f(0), ONE)),
        (equation(f(u), names.applied(kernel.operator)),),
    )
    yield Step(
        "and equal powers show that {0} is the series with terms {1}, where",
        (f(u), c(r) * u**r),
        (names.shown(c(r), kernel.limit(r)),),
    )
