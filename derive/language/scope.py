"""The symbol table: what each name is, and what using it means. Both grammars read through it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import Enum
from typing import Any

import sympy as sp

from derive import limits
from derive.algebra import nodes
from derive.algebra.tidy import size
from derive.algebra.tree import substitute
from derive.errors import InputError
from derive.language.builtins import BUILTINS, CONSTANTS, named, number
from derive.model.model import at_trial


class Kind(Enum):
    PARAMETER = "a parameter"
    INDEX = "an index"  # the trial, the time, or a bound variable
    SEQUENCE = "a sequence parameter"
    FUNCTION = "an unspecified function"
    STATE = "a state variable"
    DRAW = "a draw"
    CLOCK = "a clock"
    DEFINITION = "a definition"
    RESULT = "a result"


@dataclass(frozen=True)
class Declaration:
    name: str
    kind: Kind
    latex: str = ""  # the user's own notation; for a result or a definition, its `symbol`
    about: str = ""
    arguments: tuple[sp.Symbol, ...] = ()  # of a function, a definition or a result
    body: sp.Basic | None = None  # of a definition

    @property
    def symbol(self) -> sp.Symbol:
        return sp.Symbol(self.name)


class Undeclared(InputError):
    """A name that the file does not declare."""


@dataclass(frozen=True)
class Scope:
    declarations: Mapping[str, Declaration] = field(default_factory=dict)
    time: sp.Symbol = sp.Symbol("n")
    # States and draws whose names a claim has taken. Earlier definitions still mean them.
    hidden: frozenset[sp.Symbol] = frozenset()

    def declaring(self, declarations: Iterable[Declaration]) -> Scope:
        new = {declaration.name: declaration for declaration in declarations}
        return replace(self, declarations={**self.declarations, **new})

    def replacing(self, definition: Declaration) -> Scope:
        hidden = self.hidden | (self.variables & {definition.symbol})
        return replace(self.declaring([definition]), hidden=hidden)

    def binding(self, *names: str) -> Scope:
        """The scope inside a sum or a definition."""
        for name in names:
            known = self.declarations.get(name)
            if known and known.kind in (Kind.STATE, Kind.DRAW):
                raise InputError(f"{name} is {known.kind.value}, so it cannot be an index here")
        return self.declaring(Declaration(name, Kind.INDEX) for name in names)

    def of_kind(self, *kinds: Kind) -> list[Declaration]:
        return [known for known in self.declarations.values() if known.kind in kinds]

    @property
    def variables(self) -> set[sp.Symbol]:
        hidden = self.hidden - {known.symbol for known in self.of_kind(Kind.INDEX)}
        return {known.symbol for known in self.of_kind(Kind.STATE, Kind.DRAW)} | hidden

    def lookup(self, name: str) -> Declaration:
        if name in self.declarations:
            return self.declarations[name]
        if name in BUILTINS:
            raise InputError(f"{name} needs its arguments, as in {name}({BUILTINS[name].usage})")
        spellings = {known.lower(): known for known in [*BUILTINS, *self.declarations]}
        own = [known.lower() for known in self.declarations]
        near = get_close_matches(name.lower(), spellings, 1, 0.75) or get_close_matches(
            name.lower(), own, 1, 0.3
        )
        if near:
            raise Undeclared(f"{name} is not declared; the nearest name is {spellings[near[0]]}")
        listed = ", ".join(list(self.declarations)[:12])
        raise Undeclared(f"{name} is not declared; the declared names are {listed}")

    def value(self, name: str) -> sp.Basic:
        """The meaning of a name that stands alone. A state or a draw stays bare."""
        if name in CONSTANTS and name not in self.declarations:
            return CONSTANTS[name]
        known = self.lookup(name)
        if known.kind is Kind.RESULT:
            return named(name, {})
        if known.kind is Kind.DEFINITION:
            return self.call(name, [self.value(argument.name) for argument in known.arguments])
        if known.kind in (Kind.SEQUENCE, Kind.FUNCTION):
            example = f"{name}[n]" if known.kind is Kind.SEQUENCE else f"{name}(x)"
            raise InputError(f"{name} is {known.kind.value}: write it as in {example}")
        return known.symbol

    def index(self, name: str, indices: Sequence[Any]) -> sp.Basic:
        """The meaning of `name[i]`."""
        known = self.lookup(name)
        if known.arguments:
            return self.call(name, indices)
        if len(indices) != 1:
            raise InputError(f"{name} takes one index")
        index = number(indices[0])
        if known.kind in (Kind.STATE, Kind.DRAW, Kind.SEQUENCE):
            return nodes.At(name, index)
        if known.kind is Kind.DEFINITION:
            return at_trial(substitute(known.body, {self.time: index}), self.variables, index)
        if known.kind is Kind.RESULT:
            return named(name, {self.time: index})
        raise InputError(f"{name} is {known.kind.value}, so it takes no index")

    def call(
        self,
        name: str,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any] | None = None,
        given: Any = None,
    ) -> sp.Basic:
        """The meaning of `name(arguments, key=value | given)`."""
        if self.is_builtin(name):
            return self._builtin(name, arguments, given)
        known = self.lookup(name)
        if known.kind not in (Kind.FUNCTION, Kind.DEFINITION, Kind.RESULT):
            raise InputError(f"{name} is {known.kind.value}, not a function; is a * missing?")
        if given is not None:
            raise InputError("only E, P, Var and Cov take a condition after |")
        values = dict(zip(known.arguments, map(number, arguments)))
        least = 0 if known.kind is Kind.RESULT or keywords else len(known.arguments)
        if not least <= len(arguments) <= len(known.arguments):
            usage = ", ".join(map(str, known.arguments)) or "name=value, ..."
            raise InputError(f"{name} is written {name}({usage})")
        values |= {sp.Symbol(key): number(value) for key, value in (keywords or {}).items()}
        if known.kind is Kind.FUNCTION:
            return sp.Function(name)(*values.values())
        if known.kind is Kind.RESULT:
            return named(name, values)
        sizes: dict[sp.Basic, int] = {argument: size(value) for argument, value in values.items()}
        if size(known.body, sizes) > limits.FORMULA_PARTS:
            raise InputError(f"written out, {name} has more than {limits.FORMULA_PARTS} parts")
        return substitute(known.body, values)

    def is_builtin(self, name: str) -> bool:
        """A declared number can share a built-in's name: nothing else can be called."""
        known = self.declarations.get(name)
        callable_kinds = (Kind.FUNCTION, Kind.DEFINITION, Kind.RESULT)
        return name in BUILTINS and (known is None or known.kind not in callable_kinds)

    def _builtin(self, name: str, arguments: Sequence[Any], given: Any) -> sp.Basic:
        builtin = BUILTINS[name]
        if not builtin.accepts(len(arguments)):
            raise InputError(f"{name} is written {name}({builtin.usage})")
        if given is not None and not builtin.conditional:
            raise InputError("only E, P, Var and Cov take a condition after |")
        values = [number(a) if builtin.numeric else a for a in arguments]
        if builtin.conditional:
            values.append(sp.true if given is None else given)
        built = builtin.build(*values)
        if isinstance(built, nodes.Passage):
            test, trial = built.args
            return built.func(at_trial(test, self.variables, trial), trial)
        return built

    def check_question(self, expr: sp.Basic) -> sp.Basic:
        """Refuse a state without a trial, and whatever else belongs only inside a model."""

        def visit(node: sp.Basic) -> None:
            known = self.declarations.get(node.name) if node.is_Symbol else None
            if known and known.kind in (Kind.STATE, Kind.DRAW):
                raise InputError(
                    f"{node} is {known.kind.value}: say when, as in {node}[{self.time}]"
                )
            if known and known.kind is Kind.CLOCK:
                raise InputError(f"{node} is a clock: ask for count({node}, 0, t)")
            if isinstance(node, nodes.Count) and self.lookup(node.name).kind is not Kind.CLOCK:
                raise InputError(f"count(...) needs a clock, and {node.name} is not one")
            if isinstance(node, sp.Expr):
                number(node)
            for arg in node.args[isinstance(node, nodes.Changes | nodes.Before) :]:
                visit(arg)

        visit(expr)
        return expr
