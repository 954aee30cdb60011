"""What checking a claim gives. The records hold no model, so they can cross processes."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from derive.language.latex.statement import Statement
from derive.verify.proof.finding import Outcome, Witness

NEEDS_PROOF = "an inequality or a statement about paths may fail where it was not tried"


@dataclass(frozen=True)
class Repair:
    """An edit of the claim's text, after which the claim was checked and held."""

    old: str
    new: str
    text: str  # the whole claim, edited
    reading: tuple[Statement, ...]
    outcome: Outcome

    def __str__(self) -> str:
        return f"replace `{self.old}` with `{self.new}`"


@dataclass(frozen=True)
class Verdict:
    label: str
    outcome: Outcome
    expected: Outcome | None = None  # None: it is expected to hold
    file: str = ""
    line: int = 0
    text: str = ""  # as the user wrote it; never typeset it as LaTeX
    reading: tuple[Statement, ...] = ()  # empty if it could not be read
    given: tuple[sp.Basic, ...] = ()  # with `at`, and what the claim's own indices need
    under: str = ""
    reason: str = ""  # plain text: how it was proved, or why it is malformed, undecided, unchecked
    link: Statement | None = None  # the first broken link, if the claim has several
    witness: Witness | None = None  # where it fails, or where an approximation is worst
    error: float | None = None  # of an approximation: the largest that was found
    singularities: tuple[str, ...] = ()  # where a side was read as its limit
    derived: sp.Basic | None = None  # of a failed claim: an equation for its left-hand side
    suggestion: Repair | None = None
    correction: Verdict | None = None
    note: str = ""  # the user's own remark
    encoded_in: str = ""  # of a definition: the file whose model encodes it
    needs_proof: bool = False  # an inequality or a statement about paths is merely supported

    @property
    def verdict(self) -> str:
        """The outcome, under the name that it has in JSON."""
        return self.outcome.value

    def __repr__(self) -> str:
        return f"<{self.label}: {self.verdict}>"

    @property
    def holds(self) -> bool:
        return self.outcome.holds and not self.needs_proof

    @property
    def as_expected(self) -> bool:
        """Whether the verdict is the expected one, and so is that of any correction."""
        if self.correction and not self.correction.as_expected:
            return False
        if self.expected is None:
            return self.holds or self.outcome is Outcome.UNCHECKED
        return self.outcome is self.expected
