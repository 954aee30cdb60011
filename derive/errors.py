"""The errors that users see. Each kind has its own exit status."""

import os
from collections.abc import Iterable
from importlib.util import find_spec


class DeriveError(Exception):
    """Anything that derive reports as a message."""

    exit_status = 2


class InputError(DeriveError, ValueError):
    """Bad input, with its cause and, once known, its place (`file:line`)."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause, place)
        self.cause, self.place = cause, place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class NoMethod(DeriveError):
    """A sound question that no method answers, with each method's reason."""

    exit_status = 3

    def __init__(self, cause: str, tried: Iterable[tuple[str, str]] = ()) -> None:
        self.cause, self.tried = cause, tuple(tried)
        super().__init__(cause, self.tried)

    def __str__(self) -> str:
        return "\n".join([self.cause, *(f"  {name}: {reason}" for name, reason in self.tried)])


class TimeLimit(NoMethod):
    """A computation was stopped at its time limit."""

    @classmethod
    def after(cls, seconds: float) -> "TimeLimit":
        return cls(f"stopped at the time limit of {seconds:g} s")


class InternalError(DeriveError):
    """Two routes to one answer disagree. The answer is withheld."""

    exit_status = 3


class NotApplicable(Exception):
    """One method's refusal. The message is the reason, as a clause that a user can read."""


def require(library: str, extra: str) -> None:
    """Refuse a job that needs one of the optional libraries, if that is missing."""
    if not find_spec(library):
        raise InputError(f"this needs {library}: install it, or derive with the extra [{extra}]")


def broke_down(error: Exception) -> str:
    """The reason to give for a fault of derive's own. Under `DERIVE_STRICT` the fault is fatal.

    One method's fault should not cost a user the next one's answer, but a test must see it.
    """
    if os.environ.get("DERIVE_STRICT"):
        raise error
    return f"it broke down ({type(error).__name__}: {str(error)[:80]})"
