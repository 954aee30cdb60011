"""Partial derivatives for generated code: right almost everywhere, and quick to find."""

from collections.abc import Mapping, Sequence

import sympy as sp

from derive.algebra.tree import piecewise
from derive.data.generation.exponents import Shift
from derive.errors import NoMethod
from derive.language.printer import to_text

Partials = dict[sp.Symbol, sp.Expr]


def jacobian(outputs: Sequence[sp.Expr], inputs: Sequence[sp.Symbol]) -> list[dict[int, sp.Expr]]:
    """For each output, its derivatives that are not 0, by the position of the input."""
    position = {symbol: k for k, symbol in enumerate(inputs)}
    known: dict[sp.Basic, Partials] = {symbol: {symbol: sp.S.One} for symbol in inputs}

    def partials(node: sp.Expr) -> Partials:
        if node not in known:
            known[node] = cases(node) if node.is_Piecewise else chained(node)
        return known[node]

    def cases(node: sp.Piecewise) -> Partials:
        rows = [(partials(value), test) for value, test in node.args]
        symbols = dict.fromkeys(symbol for row, _ in rows for symbol in row)
        return {s: piecewise((row.get(s, sp.S.Zero), test) for row, test in rows) for s in symbols}

    def chained(node: sp.Expr) -> Partials:
        terms: dict[sp.Symbol, list[sp.Expr]] = {}
        for k, argument in enumerate(() if isinstance(node, Shift) else node.args):
            if isinstance(argument, sp.Expr) and (inner := partials(argument)):
                outer = by_argument(node, k)
                for symbol, slope in inner.items():
                    terms.setdefault(symbol, []).append(outer * slope)
        return {symbol: sp.Add(*parts) for symbol, parts in terms.items()}

    def row(found: Mapping[sp.Symbol, sp.Expr]) -> dict[int, sp.Expr]:
        return dict(sorted((position[s], slope) for s, slope in found.items() if slope != 0))

    return [row(partials(output)) for output in outputs]


def by_argument(node: sp.Expr, k: int) -> sp.Expr:
    """The derivative of a function by its k-th argument."""
    args = node.args
    if node.is_Add:
        return sp.S.One
    if node.is_Mul:
        return sp.Mul(*args[:k], *args[k + 1 :])
    if node.is_Pow:
        base, exponent = args
        slope = node * sp.log(base) if k else exponent * base ** (exponent - 1)
        # 0^0 is 1 and 0^e is 0, so neither has the infinite slope that the rule would give.
        level = args[1 - k]
        return slope if level.is_Number else _unless(sp.Eq(level, 0, evaluate=False), slope)
    if isinstance(node, sp.Abs):
        return piecewise([(-sp.S.One, sp.Lt(args[0], 0, evaluate=False)), (sp.S.One, sp.true)])
    if isinstance(node, sp.Min | sp.Max):
        chosen = [(sp.S(int(j == k)), sp.Eq(node, a, evaluate=False)) for j, a in enumerate(args)]
        return piecewise([*chosen[:-1], (chosen[-1][0], sp.true)])
    if isinstance(node, sp.floor | sp.ceiling | sp.sign):
        return sp.S.Zero
    if isinstance(node, sp.Mod):
        return -sp.floor(args[0] / args[1]) if k else sp.S.One
    if isinstance(node, sp.exp | sp.log | sp.erf | sp.gamma | sp.loggamma | sp.factorial):
        return node.fdiff()
    raise NoMethod(f"the likelihood cannot be differentiated through {to_text(node)}")


def _unless(test: sp.Basic, value: sp.Expr) -> sp.Expr:
    return piecewise([(sp.S.Zero, test), (value, sp.true)])
