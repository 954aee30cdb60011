"""Seeded small edits of formulas, and seeded random formulas."""

import sympy as sp

from derive.algebra.nodes import QBinomial
from derive.algebra.tree import rebuilt

a, b, g, h, m, n, q, s, u = sp.symbols("a b g h m n q s u")
j = sp.Symbol("j")
# Each edit moves a symbol to a wider domain, or changes a value.
_WIDER = {q: a, u: g, a: g, b: g, n: h, m: s, h: h - 1, sp.Symbol("r"): b, sp.Symbol("v"): a}


def widened(expr, random):
    """The same formula with one symbol free to reach values at which it may fail."""
    choices = sorted(expr.free_symbols & _WIDER.keys(), key=str)
    symbol = random.choice(choices) if choices else n
    return expr.xreplace({symbol: random.choice([_WIDER[symbol], symbol - 1, -symbol, 2 * symbol])})


def edited(expr, random):
    """One leaf changed by one, doubled or negated."""
    places = [i for i, part in enumerate(expr.args) if part.atoms(sp.Symbol, sp.Rational)]
    if isinstance(expr, sp.Tuple) and len(expr) == 3 and expr[0].is_Symbol:
        places = places[1:]
    if not places:
        return random.choice([expr + 1, expr - 1, 2 * expr, -expr])
    place = random.choice(places)
    args = list(expr.args)
    args[place] = edited(args[place], random)
    return rebuilt(expr, tuple(args))


def whole(random, index=()):
    symbols = [n, h, s, *index, *index]
    return random.choice([1, 1, 1, -1, 2]) * random.choice(symbols) + random.choice(
        [0, 0, 1, -1, -2, h]
    )


def formula(random, depth, index=()):
    if depth == 0:
        return sp.S(random.choice([a, b, g, q, u, n, h, *index, 1, 2, -1, sp.S.Half]))

    def part(*more):
        return formula(random, random.randrange(depth), (*index, *more))

    k = sp.Symbol(f"j{depth}")
    return random.choice(
        [
            *[lambda: part() + part(), lambda: part() - part(), lambda: part() * part()] * 2,
            lambda: part() / part(),
            lambda: part() ** whole(random, index),
            lambda: part() ** random.choice([2, sp.S.Half, a, g]),
            lambda: random.choice([sp.exp, sp.log, sp.Abs, sp.floor])(part()),
            lambda: random.choice([sp.Min, sp.Max])(part(), part()),
            lambda: sp.Piecewise(
                (part(), sp.Rel(part(), part(), random.choice(["==", "<", ">="]))), (part(), True)
            ),
            lambda: sp.Sum(part(k), (k, random.choice([0, 1, h]), whole(random, index))),
            lambda: sp.Product(part(k), (k, random.choice([0, 1, h]), whole(random, index))),
            lambda: sp.binomial(whole(random, index), whole(random, index)),
            lambda: QBinomial(whole(random, index), whole(random, index), random.choice([a, q, g])),
            lambda: sp.rf(part(), whole(random, index)),
            lambda: sp.factorial(whole(random, index)),
        ]
    )()
