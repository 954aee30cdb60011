"""The kinds of expression that SymPy lacks.

Symbols carry no SymPy assumptions: what is known of them lives in a `Space`.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import sympy as sp
from sympy.core.symbol import Str


class Node(sp.Expr):
    """A scalar that SymPy treats as opaque and never evaluates."""

    is_commutative = True
    is_number = False

    def __new__(cls, *args: Any) -> "Node":
        return sp.Expr.__new__(cls, *(Str(a) if isinstance(a, str) else sp.S(a) for a in args))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.Derivative(self, symbol, evaluate=False)


class Labelled(Node):
    """A node whose first argument is a name."""

    @property
    def name(self) -> str:
        return str(self.args[0].name)


# Random quantities


class At(Labelled):
    """`At(name, index)`: a state, a draw or a sequence parameter at a trial or a time."""

    @property
    def index(self) -> sp.Expr:
        return self.args[1]

    @property
    def variable(self) -> sp.Symbol:
        """The bare symbol by which a model knows it."""
        return sp.Symbol(self.name)


class Passage(Node):
    """`(condition, trial)`: the number of a trial at which the condition holds. Binds `trial`."""

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.args[0].free_symbols - {self.args[1]}


class First(Passage):
    """The first such trial."""


class Last(Passage):
    """The last such trial, or 0."""


class Changes(Node):
    """`(quantity, t0, t1)`: how often a function of the bare state changes in (t0, t1]."""


class Count(Labelled):
    """`(clock, t0, t1)`: how often a clock rings in (t0, t1]."""


class Before(Node):
    """`(quantity,)`: a function of the bare state, just before a scenario's opening event."""


# Questions


class Question(Node):
    """A number that the model determines. It depends on the model's parameters implicitly."""


class Expectation(Question):
    """`(body, given)`; `given` is `true` where there is no condition."""


class Probability(Question):
    """`(event, given)`."""


class Variance(Question):
    """`(body, given)`."""


class Covariance(Question):
    """`(a, b, given)`."""


MOMENTS = (Expectation, Probability, Variance, Covariance)


class Named(Labelled, Question):
    """`(name, ((parameter, value), ...))`: a result of the file, perhaps at other arguments."""

    @property
    def bindings(self) -> dict[sp.Symbol, sp.Expr]:
        return {sp.Symbol(name.name): value for name, value in self.args[1]}


class Request(Labelled, Question):
    """`(name, *arguments)`: a question about a question, such as its recurrence."""


class LimitOf(Node):
    """`(body, variable, point)`, approached from inside the domain."""

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        body, variable, point = self.args
        return (body.free_symbols - {variable}) | point.free_symbols


class Undefined(Node):
    """`()`: a value that was shown not to exist, such as the limit of an oscillation."""


# Special functions


class QBinomial(Node):
    """`(n, k, q)`: the product of (1 - q^(n-k+i))/(1 - q^i) for i = 1..k; 0 unless 0 <= k <= n."""


class QPochhammer(Node):
    """`(a, q, n)`: the product of 1 - a q^i for i = 0..n-1. `n` may be infinite."""


class Kummer(Node):
    """`(a, b, z)`: the confluent hypergeometric function 1F1."""


class MatrixPower(Node):
    """`(rows, k)`, a factor of a `Dot`. `rows` is a `Tuple` of `Tuple`s."""


class MatrixExp(Node):
    """`(rows, t)`: exp(t rows), a factor of a `Dot`."""


class Dot(Node):
    """`(row, *matrices, column)`: a scalar product. The ends are `Tuple`s of entries."""


class Procedure(Protocol):
    """A way to compute a number that has no formula. It is a frozen, hashable record."""

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """What the number depends on."""

    def value(self, point: Mapping[Any, Any]) -> Any:
        """An `fmpq` if exact, else an `arb` that contains it, at FLINT's working precision."""


class Held(sp.Atom):
    """A Python object inside an expression."""

    __slots__ = ("_description", "content")

    def __new__(cls, content: Any) -> "Held":
        held = sp.Atom.__new__(cls)
        held.content, held._description = content, repr(content)
        return held

    def __getnewargs__(self) -> tuple[Any]:
        return (self.content,)

    def _hashable_content(self) -> tuple[str]:
        return (self._description,)


class Computed(Node):
    """`(Held(procedure), *arguments)`: the procedure's number, with its symbols set to these."""

    @classmethod
    def by(cls, procedure: Procedure) -> "Computed":
        return cls(Held(procedure), *procedure.symbols)

    @property
    def procedure(self) -> Procedure:
        return self.args[0].content
