"""Nodes that choose between values. Where the space does not decide, they ask for a case split."""

import sympy as sp

from derive.algebra.normal.form import UNREADABLE, Form
from derive.algebra.normal.held import release, whole_part
from derive.algebra.sign import Sign
from derive.algebra.tree import piecewise

_RESIDUES = 64  # the most that are taken one by one


def cases(node: sp.Piecewise, form: Form) -> sp.Expr:
    for position, (value, test) in enumerate(node.args):
        verdict = form.decide(test)
        if verdict is None:
            return piecewise(map(tuple, node.args[position:]))
        if verdict:
            return form.rewrite(value)
    raise UNREADABLE("no case applies")


def absolute(node: sp.Abs, form: Form) -> sp.Expr:
    content, factors = form.factors(node.args[0])
    parts = [abs(content)]
    for factor, times in factors:
        if times % 2 == 0 or form.sign(factor) in Sign.NONNEGATIVE:
            parts.append(factor**times)
        elif form.sign(factor) in Sign.NONPOSITIVE:
            parts.append((-factor) ** times)
        elif (verdict := form.compare(release(factor), ">=")) is not None:
            parts.append((factor if verdict else -factor) ** times)
        else:
            parts.append(sp.Abs(release(factor), evaluate=False) ** times)
    return sp.Mul(*parts)


def extreme(node: sp.Min | sp.Max, form: Form) -> sp.Expr:
    """max(a, b) = (a + b + |a - b|)/2."""
    first, other = node.args[0], node.func(*node.args[1:])
    gap = sp.Abs(first - other, evaluate=False)
    return form.rewrite((first + other + (gap if isinstance(node, sp.Max) else -gap)) / 2)


def rounded(node: sp.floor | sp.ceiling, form: Form) -> sp.Expr:
    direction = 1 if isinstance(node, sp.floor) else -1
    value = form.canonical(direction * node.args[0])
    whole = whole_part(value, form.space)
    rest = sp.expand_mul(value - whole)
    for term in sp.Add.make_args(rest):
        times, symbol = term.as_coeff_Mul()
        whole_symbol = symbol.is_Symbol and form.space.is_integer(symbol)
        if whole_symbol and times.q <= _RESIDUES and not form.is_moving(symbol):
            form.wishes.append(sp.Eq(sp.Mod(symbol, times.q), 0, evaluate=False))
    small = form.sign(rest) in Sign.NONNEGATIVE and form.sign(1 - rest) is Sign.POSITIVE
    return direction * (form.rewrite(whole) + (0 if small else sp.floor(rest)))


def remainder(node: sp.Mod, form: Form) -> sp.Expr:
    value, modulus = node.args
    return form.rewrite(value - modulus * sp.floor(value / modulus))
