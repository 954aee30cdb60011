"""What the judge reports. The records hold only text and numbers, so they can be pickled."""

from dataclasses import dataclass
from enum import StrEnum

_SHOWN = 100


class Outcome(StrEnum):
    """From the best to the worst. A claim is as bad as its worst link.

    The first and the last are said only of claims, never by the judge.
    """

    UNCHECKED = "unchecked"
    PROVED = "proved"
    SUPPORTED = "supported"
    APPROXIMATE = "approximate"
    UNDECIDED = "undecided"
    REFUTED = "refuted"
    MALFORMED = "malformed"

    @property
    def holds(self) -> bool:
        """Whether it held wherever it was tried. `Verdict.holds` asks for more."""
        return self in (Outcome.PROVED, Outcome.SUPPORTED, Outcome.APPROXIMATE)


@dataclass(frozen=True)
class Witness:
    """A point of the domain, and both sides' values there.

    A value is an exact fraction, a decimal whose digits are right up to rounding, `oo`, `-oo` or
    `undefined`.
    """

    point: dict[str, str]  # {"alpha": "1/2", "n": "3", "x[1]": "0", "g(1/2)": "2"}
    left: str
    right: str
    difference: str = ""  # left - right, to a few digits; empty unless both are finite

    @property
    def brief(self) -> dict[str, str]:
        """As much of the point as a reader can use. A long path has thousands of draws."""
        return dict(list(self.point.items())[:_SHOWN])


@dataclass(frozen=True)
class Finding:
    verdict: Outcome
    reason: str  # a clause: how it was proved, what was tried, or why nothing was decided
    witness: Witness | None = None  # where it fails, or where an approximation is worst
    error: float | None = None  # of an approximation: the largest |left - right| that was found
    singularities: tuple[str, ...] = ()  # conditions under which a side is read as its limit
