"""What methods take and give, and the one record of a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import sympy as sp

from derive.algebra.cases import settle
from derive.algebra.nodes import At, Computed, LimitOf, Passage, Undefined
from derive.algebra.obligation import Obligation
from derive.algebra.space import Space
from derive.algebra.tree import FOLDS, conjuncts, outermost, substitute
from derive.check.theorem import Theorem
from derive.check.witness import Witness
from derive.language.derivation import Derivation, Query
from derive.model.model import Model


class Status(StrEnum):
    """From the strongest to the weakest. A result is as weak as its weakest part."""

    PROVED = "proved"
    EXACT = "exact"
    ENCLOSED = "enclosed"
    APPROXIMATE = "approximate"
    SIMULATED = "simulated"
    UNDEFINED = "undefined"

    @classmethod
    def weakest(cls, statuses: Iterable[Status]) -> Status:
        return max(statuses, key=list(cls).index, default=cls.PROVED)


@dataclass(frozen=True)
class Step:
    """A sentence or two of a derivation, and the formulas displayed after it.

    The text is plain English and never holds a user's text or a formula: `{0}` stands for the
    first inline expression. Write displays as `equation(left, right)`.
    """

    text: str
    inline: tuple[sp.Basic, ...] = ()
    displays: tuple[sp.Basic, ...] = ()


def equation(left: sp.Basic, right: sp.Basic) -> sp.Eq:
    return sp.Eq(left, right, evaluate=False)


@dataclass(frozen=True)
class Narration:
    """Steps that are written only when someone reads them; most questions are never typeset."""

    write: Callable[[], Iterable[Step]]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.write())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


@dataclass(frozen=True)
class Solution:
    """A method's answer. It is accepted only once every obligation has been checked.

    `form` holds on all of the model's space on which the conditions hold. Its special cases and
    infinite values are branches of a `Piecewise`, a value that does not exist is `Undefined()`,
    and a number without a formula is a `Computed` node.
    """

    form: sp.Basic
    obligations: tuple[Obligation, ...]
    steps: Iterable[Step] = ()
    conditions: tuple[sp.Basic, ...] = ()
    status: Status = Status.PROVED
    notes: tuple[str, ...] = ()  # sentences that qualify the answer, as of an approximation
    presumed: tuple[sp.Basic, ...] = ()  # that what the question conditions on can happen
    witness: Witness | None = None  # for the checker; it takes the place of the obligations
    lemmas: tuple[Theorem, ...] = ()  # what the checker has accepted on the way


class Solver(Protocol):
    """How a method asks for the answer to a simpler question. Raises `NoMethod`."""

    def __call__(self, model: Model, question: sp.Basic) -> Solution: ...


@dataclass(frozen=True)
class Problem:
    """What a method is given. It returns a `Solution`, or raises `NotApplicable` with a reason."""

    model: Model  # its space has every symbol of the subject, and any assumption in force
    subject: sp.Basic  # the body of an unconditional expectation, an `At`, or a `Request`
    solve: Solver


Method = Callable[[Problem], Solution]


@dataclass(frozen=True, eq=False)
class Result:
    derivation: Derivation
    query: Query
    model: Model | None  # as it was asked: under the query's scenario, at its given values
    space: Space  # where the result holds: the domains, `assume`, `given` and the conditions
    form: sp.Basic  # as in `Solution`; an equation for `recurrence(...)` and the like
    status: Status
    # All that the result needs beyond the file's own assumptions. One that mentions a state, as in
    # p[n] <= 1, is needed for the model to be one, on every trial up to that.
    conditions: tuple[sp.Basic, ...]
    notes: tuple[str, ...]
    steps: Iterable[Step]
    certificate: tuple[str, ...]  # the statements that were checked
    presumed: tuple[sp.Basic, ...] = ()  # the conditions without which the question has no value
    theorem: Theorem | None = None  # where the checker has a rule for each part of the question

    @property
    def needs(self) -> tuple[sp.Basic, ...]:
        """The conditions that go beyond the question's having a value."""
        return tuple(test for test in self.conditions if test not in self.presumed)

    @property
    def formula(self) -> sp.Basic | None:
        return None if self.form.has(Computed) or self.status is Status.UNDEFINED else self.form

    @cached_property
    def requirements(self) -> tuple[sp.Basic, ...]:
        """The conditions, but for those that only give a parameter its value."""
        values, _ = settle(self.query.given, (self.derivation.model or self.derivation).space)
        tests = (substitute(part, values) for test in self.conditions for part in conjuncts(test))
        return tuple(dict.fromkeys(test for test in tests if test is not sp.true))

    @cached_property
    def arguments(self) -> tuple[sp.Symbol, ...]:
        """The generated function's: what the formula needs, and what the conditions need."""
        if self.query.arguments is not None:
            return self.query.arguments
        return self.variables(sp.Tuple(self.form, *self.requirements))

    def variables(self, expr: sp.Basic) -> tuple[sp.Symbol, ...]:
        """What it depends on, in order. A draw or a sequence stands for its history."""
        # A long formula shares its parts, which SymPy's own walks would visit again and again.
        parts = list(outermost(expr, (sp.Symbol, At, Passage, LimitOf, *FOLDS)))
        histories = {node.variable for part in parts for node in part.atoms(At)}
        free = histories.union(*(part.free_symbols for part in parts))
        declared = [sp.Symbol(name) for name in self.derivation.scope.declarations]
        *parameters, time = self.derivation.order
        own = [symbol for symbol in declared if symbol in histories]
        order = [*parameters, *own, *sorted(histories - set(own), key=str), time]
        return tuple(symbol for symbol in order if symbol in free)


def joined(form: sp.Basic, parts: list[Solution], *steps: Step) -> Solution:
    """A solution that rests on others."""
    status = Status.weakest(part.status for part in parts)
    return Solution(
        form,
        tuple(chain(*(part.obligations for part in parts))),
        Narration(lambda: chain(steps, *(part.steps for part in parts))),
        tuple(dict.fromkeys(chain(*(part.conditions for part in parts)))),
        Status.UNDEFINED if isinstance(form, Undefined) else status,
        tuple(dict.fromkeys(chain(*(part.notes for part in parts)))),
        tuple(dict.fromkeys(chain(*(part.presumed for part in parts)))),
        lemmas=tuple(chain(*(part.lemmas for part in parts))),
    )
