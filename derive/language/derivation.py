"""A derivation file once it has been read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derive.algebra.space import Space
from derive.language.schema import FileTable
from derive.language.scope import Scope
from derive.language.source import Source
from derive.model.model import Model


@dataclass(frozen=True)
class Query:
    """A question and how to ask it: one of a file's results, or one asked on the spot."""

    question: sp.Expr
    name: str = ""
    symbol: str = ""  # the user's LaTeX, unparsed
    about: str = ""
    under: str = ""  # a scenario or an approximation
    given: tuple[sp.Basic, ...] = ()  # conditions on the parameters
    arguments: tuple[sp.Symbol, ...] | None = None
    gradient: bool | tuple[sp.Symbol, ...] = False  # True: by every real argument


@dataclass(frozen=True, eq=False)
class Derivation:
    source: Source
    table: FileTable  # claims, figures and tables stay as written, for those who use them
    title: str
    scope: Scope
    space: Space  # the parameters in declared order, then `n` or `t`
    order: tuple[sp.Symbol, ...]  # declared order; the space puts a bound's symbols first
    model: Model | None
    scenarios: Mapping[str, Model]
    results: Mapping[str, Query]
    imports: Mapping[str, Derivation]

    @cached_property
    def files(self) -> tuple[Derivation, ...]:
        """This file and all that it imports, however indirectly, each once."""
        others = (file for other in self.imports.values() for file in other.files)
        return (self, *dict.fromkeys(others))

    def owner(self, name: str) -> tuple[Derivation, Query]:
        """The file that holds a result, which may be imported (`alias.name`), and the result."""
        alias, dot, rest = name.partition(".")
        return self.imports[alias].owner(rest) if dot else (self, self.results[name])
