"""Reading values for parameters, as given by `--at` or from Python."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.tree import substitute
from derive.errors import InputError
from derive.language.builtins import number
from derive.language.names import from_python
from derive.language.plain import parse
from derive.language.printer import range_text, to_text
from derive.language.scope import Kind, Scope


def parse_values(
    given: Mapping[str, Any], scope: Scope, space: Space
) -> dict[sp.Symbol, sp.Rational]:
    """Exact values inside the space. A float is read as the decimal that it prints as."""
    values = {}
    for name, text in given.items():
        known = scope.lookup(from_python(name))
        if known.kind not in (Kind.PARAMETER, Kind.INDEX):
            raise InputError(f"{name} is {known.kind.value}; only a parameter can be given a value")
        try:
            values[known.symbol] = _rational(str(text))
        except ValueError:
            cause = f"{name} must be a decimal or a fraction, such as 0.9, not {text!r}"
            raise InputError(cause) from None
    for symbol, value in values.items():
        domain = space.ranges[symbol]
        if _is_outside(value, domain, values, space) or (domain.integer and not value.is_Integer):
            raise InputError(f"{symbol} = {to_text(value)} is outside {range_text(domain)}")
    for fact in space.facts:
        if fact.free_symbols & values.keys() and decide(substitute(fact, values), Space()) is False:
            raise InputError(f"these values break the condition {to_text(fact)}")
    return values


def _rational(text: str) -> sp.Rational:
    if len(text) < 30 and text.replace(".", "", 1).isdecimal():  # plain enough to skip the parser
        return sp.Rational(*Fraction(text).as_integer_ratio())
    value = number(parse(text, Scope()))
    if not value.is_Rational:
        raise ValueError(text)
    return value


def _is_outside(
    value: sp.Rational, domain: Range, values: Mapping[sp.Symbol, sp.Rational], space: Space
) -> bool:
    plain = domain.low.is_Number and domain.high.is_Number
    if plain and float(domain.low) < float(value) < float(domain.high):
        return False
    tests = (substitute(test, values) for test in domain.bounds(value))
    return any(decide(test, space) is False for test in tests)
