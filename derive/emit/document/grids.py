"""What figures and tables share: symbols that run over a domain, and symbols that are fixed."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from derive.algebra.evaluate import exact, whole
from derive.algebra.space import Range
from derive.algebra.tree import substitute
from derive.emit.document.blocks import Span, Text, series
from derive.emit.document.typesetter import Typesetter
from derive.errors import InputError
from derive.language.builtins import number
from derive.language.derivation import Derivation
from derive.language.domain import parse_range
from derive.language.names import from_python
from derive.language.plain import parse
from derive.language.scope import Kind, Scope
from derive.solve.result import Result
from derive.verify.workbook import Workbook

# A parameter has a value; a draw or a sequence has a `Tuple` of them, one a trial.
Values = dict[sp.Symbol, sp.Basic]


def asked(workbook: Workbook, text: str, under: str) -> Result:
    """An imported result is taken as it is, with the draws of its own model as arguments."""
    known = workbook.derivation.scope.declarations.get(text)
    if known and known.kind is Kind.RESULT and not under:
        return workbook.result(text)
    return workbook.ask(text, under)


def fixed(written: Mapping[str, Any], file: Derivation) -> Values:
    """A history may be that of a draw in an imported model."""
    draws = (d for other in file.imports.values() for d in other.scope.of_kind(Kind.DRAW))
    scope = file.scope.declaring(d for d in draws if d.name not in file.scope.declarations)
    values = {}
    for name, entry in written.items():
        known = scope.lookup(from_python(name))
        if known.kind in (Kind.DRAW, Kind.SEQUENCE):
            history = parse(str(entry), scope)
            if not isinstance(history, sp.Tuple) or not all(v.is_Rational for v in history):
                raise InputError(f"{name} is {known.kind.value}: list its values, as in [1, 0, 1]")
            values[known.symbol] = history
        else:
            values[parameter(name, scope)] = number(parse(str(entry), scope))
    return values


def parameter(name: str, scope: Scope) -> sp.Symbol:
    known = scope.lookup(from_python(name))
    if known.kind not in (Kind.PARAMETER, Kind.INDEX):
        raise InputError(f"{name} is {known.kind.value}; only a parameter can be given a value")
    return known.symbol


def running(domain: str, values: Values, scope: Scope) -> Range:
    """A domain whose ends are numbers, once the values are put in."""
    known = parse_range(domain, scope)
    low, high = (substitute(end, values) for end in (known.low, known.high))
    if not (low.is_Rational and high.is_Rational):
        raise InputError(f"the ends of {domain!r} must be finite numbers")
    return Range(low, high, known.low_open, known.high_open, known.integer)


def resolved(values: Values) -> Values:
    """With each value that uses others written out: k = N/2 and N = 4 give k = 2."""
    for _ in range(2):
        values = {symbol: substitute(value, values) for symbol, value in values.items()}
    return values


def exact_point(values: Values) -> dict[Any, Any]:
    """The values as `algebra.evaluate` takes them."""

    def history(name: str, entries: sp.Tuple) -> Callable[[Any], Any]:
        def entry(trial: Any) -> Any:
            if not 1 <= whole(trial) <= len(entries):
                raise InputError(f"{name} has {len(entries)} values, but trial {trial} is needed")
            return exact(entries[whole(trial) - 1])

        return entry

    lists = {s.name: history(s.name, v) for s, v in values.items() if isinstance(v, sp.Tuple)}
    return lists | {symbol: exact(value) for symbol, value in values.items() if value.is_Rational}


def equations(values: Values, pen: Typesetter) -> list[Text]:
    typed = replace(pen, decimals=True)
    return [[typed.math(sp.Eq(*pair, evaluate=False))] for pair in values.items()]


def values_sentence(values: Values, pen: Typesetter) -> list[Span]:
    return ["Here ", *series(equations(values, pen)), "."] if values else []
