"""Proving a statement: case by case, with infinite values and removable singularities."""

from dataclasses import replace

import sympy as sp

from derive.algebra.calculus import closed_sum, continued, limit
from derive.algebra.cases import Values
from derive.algebra.field import generators
from derive.algebra.nodes import Computed, Undefined
from derive.algebra.normal import UNREADABLE, normal_form
from derive.algebra.scoped import Sum
from derive.algebra.sign import Sign, decide, sign
from derive.algebra.sign.inequality import Goal, proof_of_sign
from derive.algebra.space import Range, Space
from derive.algebra.splitting import split
from derive.algebra.tree import piecewise, rewrite, substitute, unfold
from derive.algebra.zero import proof_of_zero
from derive.errors import NotApplicable
from derive.verify.proof.statement import Statement

Methods = tuple[str, ...]
# Substitutions that are still to be made, each with the space in which it was chosen.
Pending = tuple[tuple[Values, Space], ...]

_CASES = 40  # distinctions inside one another


def argue(statement: Statement, pending: Pending = (), depth: int = 0) -> Methods | None:
    """The methods of a proof, or None. Values go in last, where a side may need its limit."""
    left, right, space = statement.left, statement.right, statement.space
    inner = (side.args[0] if isinstance(side, sp.log) else side for side in (left, right))
    cased = next((g for side in inner for g in generators(side) if g.is_Piecewise), None)
    try:
        if depth > _CASES:
            return None
        if cased is None and pending:
            sides = [_restricted(side, pending) for side in (left, right)]
            return argue(replace(statement, left=sides[0], right=sides[1]), (), depth + 1)
        if cased is None:
            return _without_cases(statement)
        (value, test), *rest = map(tuple, cased.args)
        for values, _ in pending:
            test = substitute(test, values)
        form = normal_form(space)
        if (verdict := form.decide(test)) is not None:
            chosen = {cased: value if verdict else piecewise(rest)}
            left, right = substitute(left, chosen), substitute(right, chosen)
            return argue(replace(statement, left=left, right=right), pending, depth)
    except (NotApplicable, UNREADABLE):
        return None
    methods = ["cases"]
    for values, part in split(form.wishes[0], space) if form.wishes else ():
        later = (*pending, (values, space)) if values else pending
        if (found := argue(replace(statement, space=part), later, depth + 1)) is None:
            return None
        methods += found
    return tuple(dict.fromkeys(methods)) if form.wishes else None


def _restricted(side: sp.Expr, pending: Pending) -> sp.Expr:
    for values, space in pending:
        for symbol, value in values.items():
            side = continued(side, symbol, value, space)
            space = space.fixing({symbol: value})
    return side


def _without_cases(statement: Statement) -> Methods | None:
    operator, space = statement.operator, statement.space
    left, right = sides = [_extended(side, space) for side in statement.sides]
    if any(side.has(Undefined) for side in sides):
        both = all(Undefined() in generators(side) for side in sides)
        return ("a limit that does not exist",) if both and operator == "==" else None
    if any(side.has(sp.oo, -sp.oo, sp.zoo) and side.is_infinite for side in sides):
        left, right = sides = [_extended(_summed(side, space), space) for side in sides]
        if any(side.is_Piecewise for side in sides):
            return argue(replace(statement, left=left, right=right))
        if any(
            side.has(sp.oo, -sp.oo, sp.nan, sp.zoo, Computed) and side not in (sp.oo, -sp.oo)
            for side in sides
        ):
            return None
        ends = (side if side.is_infinite else sp.S.Zero for side in sides)
        return ("infinite values",) if sp.Rel(*ends, operator) is sp.true else None
    gap = left - right
    if (found := _of_gap(gap, operator, space)) is not None:
        return found
    closed = [rewrite(side, sp.Sum, lambda node: _closed(node, space)) for side in sides]
    found = argue(replace(statement, left=closed[0], right=closed[1])) if closed != sides else None
    return found and ("closed sums", *found)


def _of_gap(gap: sp.Expr, operator: str, space: Space) -> Methods | None:
    if operator == "==":
        return proof_of_zero(gap, space)
    if operator == "!=":
        if decide(sp.Ne(gap, 0, evaluate=False), space):
            return ("the signs of its parts",)
        return _of_gap(gap, ">", space) or _of_gap(gap, "<", space)
    found = proof_of_sign(Goal(gap if ">" in operator else -gap, "=" not in operator, space))
    return found or (proof_of_zero(gap, space) if "=" in operator else None)


def _extended(side: sp.Expr, space: Space) -> sp.Expr:
    """A side whose infinite terms all have one sign is infinite, and so is the logarithm of one."""
    if isinstance(side, sp.log) and _extended(side.args[0], space) is sp.oo:
        return sp.oo
    if not {sp.oo, -sp.oo} & set(generators(side)):
        return side
    big = sp.Dummy()
    terms = sp.Add.make_args(sp.expand_mul(side.xreplace({sp.oo: big, -sp.oo: -big})))
    weights = [term / big for term in terms if big in generators(term)]
    if not any(big in generators(weight) for weight in weights):
        signs = {sign(weight.xreplace({big: sp.oo}), space) for weight in weights}
        if signs in ({Sign.POSITIVE}, {Sign.NEGATIVE}):
            return sp.oo if Sign.POSITIVE in signs else -sp.oo
    raise NotApplicable("the sign of an infinite term is not known")


def _summed(side: sp.Expr, space: Space) -> sp.Expr:
    """With each series as the limit of its partial sums, which shows whether it is infinite."""

    def rule(node: sp.Sum) -> sp.Expr:
        body, index, low, high = unfold(node)
        if high is not sp.oo or low.is_infinite:
            return node
        end = sp.Dummy("n")
        wide = space.including({end: Range(low, integer=True)})
        return limit(Sum(body, (index, low, end)), end, sp.oo, wide)

    return rewrite(side, sp.Sum, rule)


def _closed(node: sp.Sum, space: Space) -> sp.Expr:
    try:
        low, high = unfold(node)[2:]
        whole = space.is_integer(low) and (high is sp.oo or space.is_integer(high))
        return closed_sum(*unfold(node), space) if whole else node
    except NotApplicable:
        return node
