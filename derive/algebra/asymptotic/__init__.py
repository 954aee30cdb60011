"""The leading behaviour of an expression as a variable tends to infinity."""

from derive.algebra.asymptotic.leading import Asymptotics
from derive.algebra.asymptotic.scale import Alternates, Undecided

__all__ = ["Alternates", "Asymptotics", "Undecided"]
