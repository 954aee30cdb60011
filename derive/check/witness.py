"""What a method hands the checker. It is plain data, and none of it is taken on trust."""

from __future__ import annotations

from typing import Literal

import sympy as sp
from msgspec import Struct

Row = dict[int, sp.Basic]  # the entries that are not zero


class Record(Struct, frozen=True, forbid_unknown_fields=True, tag_field="rule", tag=str.lower):
    pass


class Stage(Struct, frozen=True, forbid_unknown_fields=True):
    """Functions of the state, and the mean of each in terms of the functions before the stage."""

    acts: Literal["throughout", "once", "never"]  # how often the next stretch's operator does
    moments: list[sp.Basic]
    rows: list[Row]


class Linear(Record, frozen=True):
    """Moments that close."""

    first: list[sp.Basic]  # the functions of the first state
    stages: list[Stage]
    readout: Row  # the goal's function, in terms of the last stage's


class Cases(Record, frozen=True):
    test: sp.Basic
    values: list[tuple[sp.Basic, sp.Basic]]  # symbols that the test sets, each with its value
    inside: Late
    outside: Late


class Bound(Record, frozen=True):
    """A statistic whose means have a finite limit."""

    statistic: sp.Basic
    formula: sp.Basic
    witness: Late


class Contraction(Record, frozen=True):
    powers: list[tuple[sp.Basic, int]]  # of states; their sum bounds all the system's moments
    system: Linear


class Exchange(Record, frozen=True):
    """The limit of the means, and for each part that is not tame, why it converges in the mean."""

    late: Late
    reasons: list[Bound | Contraction]


class Backward(Record, frozen=True):
    """The mean on trial n, as a function of n and of the first state."""

    value: sp.Basic


class Induction(Record, frozen=True):
    """Each state that the question needs, as a formula of the trial and the earlier draws."""

    formulas: list[tuple[sp.Basic, sp.Basic]]


class OneStep(Record, frozen=True):
    """A recurrence needs no more than the model's operator."""


class Lemma(Struct, frozen=True, forbid_unknown_fields=True):
    question: sp.Basic
    formula: sp.Basic
    conditions: list[sp.Basic]
    witness: Linear | Cases | Exchange | Backward | Induction | OneStep


class Parts(Record, frozen=True):
    """A question that is built from plain means and states, with a lemma for each."""

    lemmas: list[Lemma]


Late = Linear | Cases  # shows a mean at finite times, or else the limit of such means
Witness = Linear | Cases | Exchange | Backward | Induction | OneStep | Parts
