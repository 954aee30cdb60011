"""The one-step operator on functions sum of b(counters) u(x), one u for each mode and b."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import sympy as sp

from derive.algebra.sign import decide
from derive.algebra.tree import indicator, piecewise, substitute
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Move
from derive.solve.numeric.columns import is_analytic
from derive.solve.numeric.line import Line, Mode

MOST_PARTS = 200

Split = dict[sp.Expr, sp.Expr]  # a function of the counters, and its coefficient in x


class Part(NamedTuple):
    mode: Mode
    basis: sp.Expr


@dataclass(frozen=True)
class Term:
    """The part `source` of T u gains chance * factor * u[target](image)."""

    source: Part
    chance: sp.Expr
    factor: sp.Expr
    image: sp.Expr
    target: Part


def parts_of(line: Line, function: sp.Expr) -> dict[Part, sp.Expr]:
    return {
        Part(mode, basis): coefficient
        for mode in line.modes
        for basis, coefficient in split(line, _in_mode(line, function, mode)).items()
    }


def terms_into(line: Line, moves: tuple[Move, ...], basis: sp.Expr) -> Iterator[Term]:
    """What T makes of the parts with this basis."""
    for mode in line.modes:
        for move in moves:
            chance, *after = _in_mode(line, sp.Tuple(move.chance, *move.after), mode)
            update = dict(zip(line.chain.states, after))
            following = tuple(update[state] for state in line.finite)
            if chance == 0:
                continue
            if following not in line.modes:
                raise NotApplicable(f"a flag depends on {line.x} or on a parameter")
            for earlier, factor in split(line, substitute(basis, update)).items():
                yield Term(
                    Part(mode, earlier), chance, factor, update[line.x], Part(following, basis)
                )


def starts_of(line: Line) -> Iterator[tuple[sp.Expr, Mode, dict[sp.Symbol, sp.Expr]]]:
    """Each first state with its chance and its mode."""
    for move in line.chain.starts:
        values = line.chain.values(move)
        mode = tuple(values[state] for state in line.finite)
        if mode not in line.modes:
            raise NotApplicable("a flag's first value is a parameter")
        yield move.chance, mode, values


def _in_mode(line: Line, expr: sp.Basic, mode: Mode) -> sp.Basic:
    return substitute(expr, dict(zip(line.finite, mode)))


def split(line: Line, expr: sp.Expr) -> Split:
    """Separate the counters from x."""

    def visit(node: sp.Expr) -> Split:
        if not node.has(*line.counters):
            if not is_analytic(node, line.x):
                raise NotApplicable(f"the question is not a smooth function of {line.x}")
            return {sp.S.One: node}
        if node.is_Add:
            return _gathered(pair for arg in node.args for pair in visit(arg).items())
        if node.is_Mul:
            return reduce(_product, map(visit, node.args))
        if node.is_Pow and node.exp.is_Integer and 0 < node.exp <= MOST_PARTS:
            return reduce(_product, [visit(node.base)] * int(node.exp))
        if node.is_Piecewise and not node.args[0].cond.has(line.x):
            (value, test), *others = node.args
            if isinstance(test, sp.Rel):
                test = test.func(sp.expand(test.lhs - test.rhs), 0)
            verdict, rest = decide(test, line.space), piecewise(map(tuple, others))
            if verdict is not None:
                return visit(value if verdict else rest)
            extra = _product({indicator(test): sp.S.One}, visit(value - rest))
            return _gathered(iter([*visit(rest).items(), *extra.items()]))
        if node.has(line.x):
            raise NotApplicable(f"a counter cannot be separated from {line.x}")
        return {node: sp.S.One}

    return {basis: value for basis, value in visit(expr).items() if value != 0}


def _gathered(pairs: Iterator[tuple[sp.Expr, sp.Expr]]) -> Split:
    total: Split = {}
    for basis, coefficient in pairs:
        total[basis] = total.get(basis, 0) + coefficient
    return total


def _product(a: Split, b: Split) -> Split:
    def once(basis: sp.Expr) -> sp.Expr:
        """An indicator is its own square."""
        factors = sp.Mul.make_args(basis)
        return sp.Mul(*(f.base if f.is_Pow and f.base.is_Piecewise else f for f in factors))

    return _gathered((once(i * j), u * v) for i, u in a.items() for j, v in b.items())
