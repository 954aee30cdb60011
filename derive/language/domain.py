"""Reading domains: `(0, 1]` for reals, and `0..N` for integers."""

import re
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile

import sympy as sp

from derive.algebra.sign import Sign, sign
from derive.algebra.space import Range, Space
from derive.errors import InputError
from derive.language.builtins import number
from derive.language.names import plain
from derive.language.plain import parse
from derive.language.scope import Scope


def parse_range(text: str, scope: Scope) -> Range:
    spelled = re.sub(r"\binf(inity)?\b", "oo", plain(text).strip())
    if spelled.count("..") == 1:
        low, high = (number(parse(end, scope)) for end in spelled.split(".."))
        if any(end.is_Rational and not end.is_Integer for end in (low, high)):
            raise InputError(f"the ends of the integer domain {text!r} must be whole")
        known = Range(low, high, integer=True)
    else:
        bracketed = re.fullmatch(r"([\[(])(.*,.*)([\])])", spelled, re.DOTALL)
        ends = parse(f"[{bracketed[2]}]", scope) if bracketed else ()
        if not bracketed or not isinstance(ends, sp.Tuple) or len(ends) != 2:
            raise InputError(f'{text!r} is not a domain; write one as in "(0, 1]" or "1..oo"')
        known = Range(number(ends[0]), number(ends[1]), bracketed[1] == "(", bracketed[3] == ")")
    width = known.high - known.low
    if (
        width is sp.nan
        or width.is_extended_negative
        or (width == 0 and (known.low_open or known.high_open))
    ):
        raise InputError(f"the domain {text!r} is empty")
    return known


def check_inhabited(symbol: sp.Symbol, ranges: dict[sp.Symbol, Range]) -> None:
    """Refuse a domain that is empty whatever values the parameters in its ends have."""
    known = ranges.get(symbol, Range())
    if (width := known.high - known.low).free_symbols and not width.has(sp.oo, -sp.oo):
        earlier = Space(dict(takewhile(lambda item: item[0] != symbol, ranges.items())))
        empty = Sign.NONPOSITIVE if known.low_open or known.high_open else Sign.NEGATIVE
        if sign(width, earlier) in empty:
            raise InputError(f"the domain of {symbol} is empty for all values of its ends")


def bounds_first(ranges: dict[sp.Symbol, Range]) -> dict[sp.Symbol, Range]:
    """The same ranges, each after the symbols in its ends and otherwise in declared order."""
    needs = {s: r.low.free_symbols | r.high.free_symbols for s, r in ranges.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        names = " and ".join(sorted(set(map(str, error.args[1]))))
        raise InputError(f"the domains of {names} go in a circle; use `assume`") from None
    ordered: dict[sp.Symbol, Range] = {}

    def place(symbol: sp.Symbol) -> None:
        for needed in ranges:
            if needed in needs[symbol] and needed not in ordered:
                place(needed)
        ordered[symbol] = ranges[symbol]

    for symbol in ranges:
        place(symbol)
    return ordered
