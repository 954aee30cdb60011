"""The value of an expression at a point: exact where it can be, and otherwise a ball.

A ball always contains the true value, unless `Work.guessed` says that a tail was estimated.
"""

from derive.algebra.evaluate.precision import enclose
from derive.algebra.evaluate.rules import evaluate
from derive.algebra.evaluate.values import (
    WORK,
    Imprecise,
    Meaningless,
    NoValue,
    Point,
    Pole,
    Value,
    Work,
    exact,
    is_infinite,
    whole,
)

__all__ = [
    "WORK",
    "Imprecise",
    "Meaningless",
    "NoValue",
    "Point",
    "Pole",
    "Value",
    "Work",
    "enclose",
    "evaluate",
    "exact",
    "is_infinite",
    "whole",
]
