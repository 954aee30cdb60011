"""Walking and rewriting expressions, with respect for bound variables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count

import sympy as sp
from sympy.core.symbol import Str

from derive.algebra.memory import remembered
from derive.algebra.nodes import LimitOf, Passage
from derive.algebra.scoped import Piecewise

JUMPS = (sp.Rel, sp.floor, sp.ceiling, sp.Mod)  # what makes a function of real numbers jump
FOLDS = (sp.Sum, sp.Product, sp.Integral)


def unfold(node: sp.Expr) -> tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]:
    """The body, index and limits of the outermost layer; SymPy merges nested sums into one."""
    *inner, (index, low, high) = node.limits
    return (node.func(node.function, *inner) if inner else node.function), index, low, high


@remembered
def symbols_in(expr: sp.Basic) -> frozenset[sp.Symbol]:
    """The free symbols, which SymPy works out afresh each time."""
    return frozenset(expr.free_symbols)


def indicator(condition: sp.Basic) -> sp.Expr:
    """1 where the condition holds, and 0 elsewhere."""
    return piecewise([(sp.S.One, sp.S(condition)), (sp.S.Zero, sp.true)])


def is_indicator(expr: sp.Basic) -> bool:
    return (
        expr.is_Piecewise
        and [pair[0] for pair in expr.args] == [1, 0]
        and expr.args[1][1] == sp.true
    )


def conjuncts(test: sp.Basic) -> tuple[sp.Basic, ...]:
    """In a fixed order. SymPy's `make_args` gives a set, whose order changes from run to run."""
    return test.args if isinstance(test, sp.And) else (sp.S(test),)


def disjuncts(test: sp.Basic) -> tuple[sp.Basic, ...]:
    return test.args if isinstance(test, sp.Or) else (sp.S(test),)


def outermost(expr: sp.Basic, kinds: type | tuple[type, ...]) -> Iterator[sp.Basic]:
    """The nodes of these kinds that lie inside no other, each once, in a fixed order."""
    seen, stack = set(), [expr]
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            if isinstance(node, kinds):
                yield node
            else:
                stack.extend(reversed(node.args))


def rewrite(
    expr: sp.Basic, kinds: type | tuple[type, ...], rule: Callable[[sp.Basic], sp.Basic]
) -> sp.Basic:
    """Apply the rule to each outermost node of these kinds."""
    done = {node: rule(node) for node in outermost(expr, kinds)}

    def visit(node: sp.Basic) -> sp.Basic:
        if node not in done:
            done[node] = rebuilt(node, tuple(map(visit, node.args)))
        return done[node]

    return visit(expr) if done else expr


def rebuilt(node: sp.Basic, args: tuple[sp.Basic, ...]) -> sp.Basic:
    """The node with new arguments. A comparison is settled only where that is plain.

    SymPy would settle it by numerical evaluation, which can be slow, or wrong for our sums.
    """
    if args == node.args:
        return node
    if isinstance(node, sp.Rel):
        left, right = args
        if not isinstance(left, sp.Expr) or not isinstance(right, sp.Expr):
            return node.func(left, right, evaluate=False)
        if all(side.is_Rational or side in (sp.oo, -sp.oo) for side in args):
            return node.func(left, right)
        gap = left - right
        return node.func(gap, 0) if gap.is_Rational else node.func(left, right, evaluate=False)
    if isinstance(node, sp.Min | sp.Max) and any(arg.has(sp.zoo, sp.nan) for arg in args):
        return sp.nan
    if isinstance(node, sp.Abs):
        return absolute(args[0])
    return piecewise(map(tuple, args)) if node.is_Piecewise else node.func(*args)


def absolute(value: sp.Expr) -> sp.Expr:
    """SymPy takes a symbol to be complex, and would bring in the real part of an exponent."""
    outside, inside = [], []
    for factor in sp.Mul.make_args(value):
        base, exponent = factor.as_base_exp()
        if base.is_number and exponent.free_symbols:
            outside.append(abs(base) ** exponent)
        else:
            inside.append(factor)
    return sp.Mul(*outside, sp.Abs(sp.Mul(*inside)))


def fresh(taken: Iterable[sp.Basic], letters: str = "jikl") -> sp.Symbol:
    """A symbol with a short name that occurs nowhere in `taken`."""
    used = {part.name for expr in taken for part in outermost(expr, (sp.Symbol, Str))}
    names = chain(letters, (f"{letters[0]}_{i}" for i in count(1)))
    return sp.Symbol(next(name for name in names if name not in used))


def substitute(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Replace all at once, capturing no bound variable and visiting no dead branch."""
    pairs = tuple((key, sp.S(value)) for key, value in values.items())
    return _substituted(expr, pairs) if pairs else expr


@remembered
def _substituted(expr: sp.Basic, pairs: tuple[tuple[sp.Basic, sp.Basic], ...]) -> sp.Basic:
    values, done = dict(pairs), dict(pairs)

    def bind(body: sp.Basic, index: sp.Symbol) -> tuple[sp.Basic, sp.Symbol]:
        inner = {key: done[key] for key in values if not key.has(index) and body.has(key)}
        if any(index in value.free_symbols for value in inner.values()):
            inner[index] = fresh([body, *inner.values()])
        return substitute(body, inner), inner.get(index, index)

    def visit(node: sp.Basic) -> sp.Basic:
        if node in done or not node.args:
            return done.get(node, node)
        if isinstance(node, FOLDS):
            body, index, low, high = unfold(node)
            body, index = bind(body, index)
            new = node.func(body, (index, visit(low), visit(high)))
        elif isinstance(node, Passage | LimitOf):
            new = node.func(*bind(*node.args[:2]), *map(visit, node.args[2:]))
        elif isinstance(node, sp.Derivative) and any(v in values for v in node.variables):
            new = sp.Subs(node, tuple(values), tuple(values.values()))
        elif isinstance(node, sp.Piecewise):
            new = cases((visit(test), value) for value, test in node.args)
        else:
            new = rebuilt(node, tuple(map(visit, node.args)))
        done[node] = new
        return new

    def cases(pairs: Iterable[tuple[sp.Basic, sp.Expr]]) -> sp.Expr:
        live = []
        for test, value in pairs:
            if test is not sp.false:
                live.append((visit(value), test))
            if test is sp.true:
                break
        return piecewise(live)

    return visit(expr)


def piecewise(cases: Iterable[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    return Piecewise(*cases)
