"""Formulas as an author writes them: factored, and in `1 - alpha`, not `alpha - 1`."""

from collections import Counter
from functools import reduce
from itertools import count
from operator import mul

import sympy as sp
from flint import fmpq, fmpq_mpoly

from derive.algebra.field import Field, Fraction, to_rational
from derive.algebra.memory import remembered
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, outermost, rebuilt, symbols_in

_NESTED_TERMS = 60  # longer polynomials are not searched for a nested form


def tidy(expr: sp.Expr, space: Space) -> sp.Expr:
    """The expression as one factored fraction."""
    if expr.has(sp.nan, sp.zoo) or (expr.has(sp.oo, -sp.oo) and expr.is_infinite):
        return expr
    return _tidied(expr, space.about(symbols_in(expr)))


@remembered
def _tidied(expr: sp.Expr, space: Space) -> sp.Expr:
    return factored(Field([expr])(expr), space)


def factored(fraction: Fraction, space: Space, times: sp.Expr = sp.S.One) -> sp.Expr:
    """A product of irreducible factors, each turned so that it is positive mid-domain.

    `times` joins the product here, because SymPy would push a sign into a lone bracket.
    """
    if not fraction:
        return sp.S.Zero
    field = fraction.field
    middle = _middles(field, space)
    content, factors = fraction.factored()
    parts = [] if times == 1 else [times]
    for factor, power in _merged(factors):
        if len(factor) > 1 and factor(*middle) < 0:
            factor, content = -factor, content * (-1) ** (power % 2)
        base = _nested(factor, field, space)
        if power > 0 and times.is_Pow and times.base == base:
            parts[0] = base ** (times.exp + power)
        else:
            parts.append(base**power)
    if len(parts) == 1 and parts[0].is_Add and abs(content) != 1:
        return sp.Mul(to_rational(content), parts[0], evaluate=False)
    return sp.Mul(to_rational(content), *parts)


def _middles(field: Field, space: Space) -> list[fmpq]:
    return [_middle(space.ranges.get(s), i) for i, s in enumerate(field.symbols)] or [fmpq(0)]


@remembered
def _middle(known: Range | None, position: int) -> fmpq:
    """A typical value. Later symbols lie slightly higher, which gives alpha_2 - alpha_1."""
    low = known.low if known and known.low.is_Rational else sp.S.Zero
    high = (
        known.high
        if known and known.high.is_Rational
        else low + (5 if known and known.integer else 1)
    )
    value = low + (high - low) * sp.Rational(400 + position, 1000)
    return fmpq(value.p, value.q)


def _merged(factors: list[tuple[fmpq_mpoly, int]]) -> list[tuple[fmpq_mpoly, int]]:
    """Join factors whose product has two terms: (1 - a)(1 + a) is 1 - a^2."""
    ordered = sorted(factors, key=lambda pair: -pair[0].total_degree())
    bases, left = [base for base, _ in ordered], [power for _, power in ordered]
    used = [[bool(degree) for degree in base.degrees()] for base in bases]
    joined = []
    for i, base in enumerate(bases):
        while left[i]:
            side = 1 if left[i] > 0 else -1
            fellows = [
                j
                for j, other in enumerate(bases)
                if j != i
                and left[j] * side > 0
                and len(other) == 2 <= len(base)
                and used[j] == used[i]
            ]
            groups = [*([i, j] for j in fellows), [i, *fellows[:2]]]
            group = next((g for g in groups if len(reduce(mul, (bases[j] for j in g))) == 2), [i])
            power = side * min(abs(left[j]) for j in group)
            for j in group:
                left[j] -= power
            joined.append((reduce(mul, (bases[j] for j in group[1:]), base), power))
    return joined


def _nested(polynomial: fmpq_mpoly, field: Field, space: Space) -> sp.Expr:
    """The shortest of: expanded, by powers of one symbol, as a mixture by a probability."""
    if not 3 <= len(polynomial) <= _NESTED_TERMS:
        return field.to_sympy(polynomial)
    best, middle = _length(polynomial), _middles(field, space)
    chosen: list[tuple[fmpq_mpoly, sp.Expr]] = []
    mixed = len({c > 0 for c in polynomial.coeffs()}) > 1
    for position, degree in enumerate(polynomial.degrees()):
        if degree == 0:
            continue
        symbol, parts = field.symbols[position], field.coefficients(polynomial, position)
        cost = sum(_cost(part) + bool(k) for k, part in enumerate(parts) if part)
        if cost < best:
            best, chosen = cost, [(part, symbol**k) for k, part in enumerate(parts) if part]
        known = space.ranges.get(symbol)
        if degree == 1 and known and (known.low, known.high) == (0, 1):
            ends = [parts[0], parts[0] + parts[1]]
            # Terms of one sign are worth a little length: the reader sees that none cancel.
            plain = mixed and ends[0](*middle) * ends[1](*middle) > 0
            if (cost := sum(map(_cost, ends)) + 3 - 2 * plain) < best:
                best, chosen = cost, list(zip(ends, [1 - symbol, symbol]))
    if not chosen:
        return field.to_sympy(polynomial)
    return sp.Add(*(factored(field.polynomial(part), space, weight) for part, weight in chosen))


def _length(polynomial: fmpq_mpoly) -> int:
    return sum(max(sum(map(bool, powers)), 1) for powers in polynomial.monoms())


def _cost(polynomial: fmpq_mpoly) -> int:
    if len(polynomial) < 2:
        return _length(polynomial)
    return min(_length(polynomial), sum(_length(f) for f, _ in polynomial.factor()[1]))


def ordered_terms(expr: sp.Expr) -> list[sp.Expr]:
    """A sum's terms in reading order: added ones first, then the simpler first.

    A constant leads, as in `1 - alpha`, except after a plain index, as in `n + 1`.
    """

    def key(term: sp.Expr) -> tuple[bool, int, object]:
        return term.could_extract_minus_sign(), size(term.as_coeff_Mul()[1]), term.sort_key()

    terms = sorted(sp.Add.make_args(expr), key=key)
    constants = [term for term in terms if term.is_Rational]
    rest = [term for term in terms if not term.is_Rational]
    if not constants or not rest:
        return terms
    if rest[0].could_extract_minus_sign() and constants[0] > 0:
        return constants + rest
    names = [term.as_coeff_Mul()[1] for term in rest]
    indices = all(name.is_Symbol and name.name in tuple("ijklmnhN") for name in names)
    return rest + constants if indices or constants[0] < 0 else constants + rest


def size(expr: sp.Basic, known: dict[sp.Basic, int] | None = None) -> int:
    """How many symbols and numbers the expression shows when it is written out."""
    known = {} if known is None else known
    if expr not in known:
        known[expr] = sum(size(arg, known) for arg in expr.args) or 1
    return known[expr]


def name_parts(
    expr: sp.Basic, shortest: int = 8, letter: str = "A"
) -> tuple[sp.Basic, list[tuple[sp.Symbol, sp.Expr]]]:
    """Name the long parts that repeat. Each definition uses only those before it."""
    uses: Counter[sp.Basic] = Counter()
    stack, sizes = [expr], dict[sp.Basic, int]()
    while stack:
        node = stack.pop()
        uses[node] += 1
        if uses[node] == 1:
            stack.extend(node.args)
    bound = {index for node in uses if isinstance(node, FOLDS) for index in node.variables}
    taken = set(outermost(expr, sp.Symbol))
    names = (name for i in count(1) if (name := sp.Symbol(f"{letter}_{i}")) not in taken)
    definitions: list[tuple[sp.Symbol, sp.Expr]] = []
    done: dict[sp.Basic, sp.Basic] = {}

    def visit(node: sp.Basic) -> sp.Basic:
        if node not in done:
            new = rebuilt(node, tuple(map(visit, node.args)))
            nameable = node.is_Add or node.is_Mul or isinstance(node, FOLDS)
            repeated = nameable and uses[node] > 1 and size(new, sizes) >= shortest
            if repeated and not (bound and bound & node.free_symbols):
                definitions.append((next(names), new))
                new = definitions[-1][0]
            done[node] = new
        return done[node]

    return visit(expr), definitions
