"""A chain in another coordinate: a strength v or a logit L gives way to the probability."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import rebuilt, substitute
from derive.solve.numeric.chain import Chain, Move


def views(chain: Chain, x: sp.Symbol, space: Space) -> Iterator[Chain]:
    """The chain itself, and then with a chance such as v/(1 + v) as its variable."""
    yield chain
    for move in reversed(chain.moves):
        # A constant factor is another draw's chance, unless it is the r of r/(r + w).
        for chance in dict.fromkeys([move.chance.as_independent(x, as_Add=False)[1], move.chance]):
            if chance != x and (old := inverse(chance, x)) is not None:
                yield changed(chain, x, chance, old, space)


def inverse(function: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """The inverse of a ratio of linear functions of x, or of one exponential in x."""
    inner, value = sp.Dummy(), sp.Dummy()
    powers = [power for power in function.atoms(sp.exp) if power.has(x)]
    plain = function.xreplace({powers[0] if powers else x: inner})
    line = sp.numer(sp.together(plain - value)).as_poly(inner)
    exponent = (powers[0].exp if powers else x).as_poly(x)
    if plain.has(x) or not line or not exponent or (line.degree(), exponent.degree()) != (1, 1):
        return None
    (a, b), (slope, offset) = line.all_coeffs(), exponent.all_coeffs()
    solved = sp.factor(-b / a).xreplace({value: x})
    return (sp.log(solved) - offset) / slope if powers else solved


def changed(chain: Chain, x: sp.Symbol, new: sp.Expr, old: sp.Expr, space: Space) -> Chain:
    """The chain in which x stands for new(x). `old` is the inverse of `new`."""
    place = chain.states.index(x)

    def table(moves: tuple[Move, ...]) -> tuple[Move, ...]:
        def after(values: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
            return (*values[:place], substitute(new, {x: values[place]}), *values[place + 1 :])

        return tuple(Move(move.chance, after(move.after)) for move in moves)

    moved = replace(chain, starts=table(chain.starts), moves=table(chain.moves))
    return moved.mapped(lambda expr: cancelled(substitute(expr, {x: old}), x, space))


def cancelled(expr: sp.Basic, x: sp.Symbol, space: Space) -> sp.Basic:
    """Every fraction in x in lowest terms, and exp(log(x) + b) as exp(b) x."""
    if not expr.args or not expr.has(x):
        return expr
    if isinstance(expr, sp.exp):
        return sp.Mul(*map(sp.exp, sp.Add.make_args(sp.expand(expr.exp, log=False))))
    new = rebuilt(expr, tuple(cancelled(arg, x, space) for arg in expr.args))
    return tidy(new, space) if new.is_Add or new.is_Mul or new.is_Pow else new
