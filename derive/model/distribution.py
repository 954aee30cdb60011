"""What can be drawn. Each law knows its validity, and its outcomes or its moments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from derive.algebra.nodes import Labelled
from derive.algebra.space import Range

ZERO, ONE = sp.S.Zero, sp.S.One
MOST_LISTED = 64  # the largest number of a binomial draw whose outcomes are listed


class Distribution(Labelled):
    """`(name, *parameters)`."""

    @property
    def parameters(self) -> tuple[sp.Expr, ...]:
        return self.args[1:]

    @cached_property
    def outcomes(self) -> list[tuple[sp.Integer, sp.Expr]] | None:
        """Each value with its probability, or None if they cannot be listed."""
        chances = LAWS[self.name].chances(*self.parameters)
        return None if chances is None else [(sp.Integer(k), p) for k, p in enumerate(chances)]

    @property
    def range(self) -> Range:
        return LAWS[self.name].range(*self.parameters)

    @property
    def requirements(self) -> list[sp.Basic]:
        """The conditions under which this is a distribution."""
        return LAWS[self.name].requirements(*self.parameters)

    def moment(self, order: int) -> sp.Expr:
        """The raw moment."""
        return sp.S(LAWS[self.name].moment(order, *self.parameters)) if order else ONE


@dataclass(frozen=True)
class Law:
    parameters: tuple[str, ...] | None  # None: any number
    range: Callable[..., Range]
    requirements: Callable[..., list[sp.Basic]]
    moment: Callable[..., sp.Expr]
    chances: Callable[..., list[sp.Expr] | None] = lambda *_: None


def _at_least(value: sp.Expr, least: sp.Expr = ZERO) -> sp.Basic:
    return sp.Ge(value, least, evaluate=False)


def _whole(value: sp.Expr) -> sp.Basic:
    return sp.Eq(sp.floor(value, evaluate=False), value, evaluate=False)


def _probability(p: sp.Expr) -> list[sp.Basic]:
    return [_at_least(p), sp.Le(p, 1, evaluate=False)]


def _from_factorial_moments(order: int, factorial: Callable[[int], sp.Expr]) -> sp.Expr:
    return sp.Add(*(stirling(order, k) * factorial(k) for k in range(1, order + 1)))


def _binomial_chances(n: sp.Expr, p: sp.Expr) -> list[sp.Expr] | None:
    if not n.is_Integer or n > MOST_LISTED:
        return None
    return [sp.binomial(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]


LAWS = {
    "Bernoulli": Law(
        ("p",),
        lambda p: Range(ZERO, ONE, integer=True),
        _probability,
        lambda order, p: p,
        lambda p: [1 - p, p],
    ),
    "Categorical": Law(
        None,
        lambda *ps: Range(ZERO, sp.Integer(len(ps) - 1), integer=True),
        lambda *ps: [sp.Eq(sp.Add(*ps), 1, evaluate=False), *map(_at_least, ps)],
        lambda order, *ps: sp.Add(*(k**order * p for k, p in enumerate(ps))),
        lambda *ps: list(ps),
    ),
    "Binomial": Law(
        ("n", "p"),
        lambda n, p: Range(ZERO, n, integer=True),
        lambda n, p: [_at_least(n), _whole(n), *_probability(p)],
        lambda order, n, p: _from_factorial_moments(
            order, lambda k: sp.Mul(*(n - i for i in range(k))) * p**k
        ),
        _binomial_chances,
    ),
    "Poisson": Law(
        ("mean",),
        lambda mean: Range(ZERO, integer=True),
        lambda mean: [_at_least(mean)],
        lambda order, mean: _from_factorial_moments(order, lambda k: mean**k),
    ),
    "Uniform": Law(
        ("a", "b"),
        Range,
        lambda a, b: [_at_least(b, a)],
        lambda order, a, b: (
            sp.Add(*(a**k * b ** (order - k) for k in range(order + 1))) / (order + 1)
        ),
    ),
    "Normal": Law(
        ("mean", "sd"),
        lambda mean, sd: Range(),
        lambda mean, sd: [_at_least(sd)],
        lambda order, mean, sd: sp.Add(
            *(
                sp.binomial(order, k) * sp.factorial2(k - 1) * sd**k * mean ** (order - k)
                for k in range(0, order + 1, 2)
            )
        ),
    ),
    "Beta": Law(
        ("a", "b"),
        lambda a, b: Range(ZERO, ONE, True, True),
        lambda a, b: [sp.Gt(a, 0, evaluate=False), sp.Gt(b, 0, evaluate=False)],
        lambda order, a, b: sp.Mul(*((a + i) / (a + b + i) for i in range(order))),
    ),
}
