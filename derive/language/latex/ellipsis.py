"""`a_1 + a_2 + ... + a_n` as a sum, and the same for products."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.scoped import Sum
from derive.algebra.tree import fresh, substitute
from derive.errors import InputError
from derive.language.builtins import fold

_FIRST_VALUES = range(-2, 5)


def filled(kind: type, before: list[sp.Expr], after: list[sp.Expr]) -> sp.Expr:
    """The one run that shows these terms before and after the dots. An endless one is geometric."""
    runs = [*_runs(kind, before, after)] or [*_runs(kind, after[::-1], before[::-1])]
    if kind is Sum and not after and len(before) > 2 and before[0] != 0:
        ratio, index = before[1] / before[0], fresh(before)
        if all(sp.expand(a * ratio - b) == 0 for a, b in zip(before, before[1:])):
            runs = [fold(kind, before[0] * ratio**index, index, sp.S.Zero, sp.oo)]
    if len(runs) != 1:
        word = r"\sum" if kind is Sum else r"\prod"
        raise InputError(f"the terms that the dots stand for are not clear; use {word}")
    return runs[0]


def _runs(kind: type, before: list[sp.Expr], after: list[sp.Expr]) -> Iterator[sp.Expr]:
    """The last term is the general one, and one of its symbols counts up to its own value.

    Terms that stand ahead of the run are kept, as the 1 in `1 + a^2 + a^3 + ... + a^n`.
    """
    if not before or not after:
        return
    last, index = after[-1], fresh([*before, *after])
    join = sp.Add if kind is Sum else sp.Mul
    for symbol in sorted(last.free_symbols, key=str):

        def shows(terms: list[sp.Expr], first: sp.Expr, symbol: sp.Symbol = symbol) -> bool:
            steps = (substitute(last, {symbol: first + i}) for i in range(len(terms)))
            return all(sp.expand(step - term) == 0 for step, term in zip(steps, terms))

        if not shows(after, symbol + 1 - len(after)):
            continue
        starts = (
            (ahead, low)
            for ahead in range(max(len(before) - 1, 1))
            for low in _FIRST_VALUES
            if shows(before[ahead:], sp.Integer(low))
        )
        if start := next(starts, None):
            # Count from 1, so that x_1 + ... + x_{n-1} is the sum of x_j up to n - 1.
            ahead, low = start
            body = substitute(last, {symbol: index + low - 1})
            yield join(*before[:ahead], fold(kind, body, index, sp.S.One, symbol - low + 1))
