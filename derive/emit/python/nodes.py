"""Kinds of expression that exist only on the way to generated code."""

import sympy as sp

from derive.algebra.nodes import Labelled


class Routine(Labelled):
    """`(name, source, *arguments)`: a Python function that gives a value and its error.

    `source` is the text of a module that defines it. An argument may also be a `Tuple` or a
    `Lambda`.
    """

    @classmethod
    def call(cls, name: str, source: str, *arguments: sp.Basic) -> "Routine":
        return cls(name, source, *arguments)

    @property
    def source(self) -> str:
        return str(self.args[1].name)


class ArrayRoutine(Routine):
    """The same for a function that takes arrays, and broadcasts them.

    It is first told its caller's rounding error, and comes as near to that as it can.
    """
