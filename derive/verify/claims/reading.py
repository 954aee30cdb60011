"""A claim's text as links to decide. Whatever is refused here makes the claim malformed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import At, Expectation, Named, Question
from derive.algebra.space import Space
from derive.algebra.tree import conjuncts, rewrite
from derive.errors import InputError
from derive.language.builtins import condition, number
from derive.language.latex.display import parse_latex
from derive.language.latex.statement import Statement
from derive.language.plain import Chain, parse, parse_chain
from derive.language.scope import Kind
from derive.solve.methods import APPROXIMATIONS
from derive.verify.claims.entries import Claim

_NUMBER = re.compile(r"(\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?(?<=\d)(\s*\\%)?")


@dataclass(frozen=True)
class Link:
    """One relation between two quantities."""

    left: sp.Expr
    operator: str
    right: sp.Expr
    when: tuple[sp.Basic, ...]
    tolerance: sp.Expr | None
    shown: Statement


def statements(claim: Claim, space: Space) -> tuple[Statement, ...]:
    try:
        if claim.form == "latex":
            rough = claim.tolerance is not None or claim.rounded or claim.under in APPROXIMATIONS
            return tuple(parse_latex(claim.text, claim.scope, space, claim.macros, rough))
        return tuple(_joined(parse_chain(claim.text, claim.scope)))
    except InputError as error:
        name = undeclared(error)
        if name and re.search(rf"_\s*\{{\s*\\?{name}\s*=|,\s*{name}\s*,", claim.text):
            place = "".join(re.findall(r" \(character .*", error.cause))
            cause = f"the index {name} is used outside its sum or product"
            raise InputError(f"{cause}, where {name} is not declared{place}") from None
        raise


def undeclared(error: InputError) -> str:
    """The name that an error says is not declared, if it says so."""
    found = re.search(r"(\w+) is not declared", error.cause)
    return found[1] if found else ""


def conditions(claim: Claim) -> tuple[sp.Basic, ...]:
    tests = [condition(parse(text, claim.scope)) for text in claim.given]
    if any(test.has(Question) for test in tests):
        raise InputError("`given` takes conditions on parameters, states and draws, not questions")
    return (*claim.at, *(part for test in tests for part in conjuncts(test)))


def links(claim: Claim, reading: tuple[Statement, ...]) -> list[Link]:
    if not reading or not all(statement.chain.operators for statement in reading):
        hint = "; put a side with `if` in brackets" if " if " in claim.text else ""
        raise InputError(f"this states no relation, such as = or <{hint}")
    found = []
    for statement in (link for whole in reading for link in whole.links()):
        (left, right), (operator,) = statement.chain.sides, statement.chain.operators
        listed = isinstance(left, sp.Tuple) and isinstance(right, sp.Tuple)
        if listed and len(left) != len(right):
            raise InputError("the two lists differ in length")
        for pair in zip(left, right) if listed else [(left, right)]:
            shown = replace(statement, chain=Chain(pair, (operator,)))
            first, second = (_as_means(number(side), claim) for side in pair)
            found.append(Link(first, operator, second, _tests(statement), None, shown))
    rough = "~=" if any(link.operator == "~=" for link in found) else "=="
    return [_with_tolerance(link, claim, rough) for link in found]


def _tests(statement: Statement) -> tuple[sp.Basic, ...]:
    return tuple(test for test in conjuncts(statement.when) if test is not sp.true)


def cancelled(reading: tuple[Statement, ...]) -> Iterator[tuple[sp.Expr, Link]]:
    """Each logarithm, root or series that cancelled as it was read, and what gives it a value."""
    for statement in reading:
        chain = statement.chain
        kept = {_need(node) for node in sp.Tuple(*chain.sides).atoms(sp.log, sp.Pow, sp.Sum)}
        factors = (
            f for part in chain.parts if isinstance(part, sp.Expr) for f in part.as_coeff_mul()[1]
        )
        for part in dict.fromkeys(factors):
            if (need := _need(part)) and need not in kept and not part.has(Question, Named):
                yield part, Link(*need, _tests(statement), None, statement)


def _need(part: sp.Expr) -> tuple[sp.Expr, str, sp.Expr] | None:
    if isinstance(part, sp.log) or (part.is_Pow and part.exp.is_Rational and part.exp.q > 1):
        return (part.args[0], ">=", sp.S.Zero) if part.free_symbols else None
    endless = isinstance(part, sp.Sum) and part.limits[-1].has(sp.oo, -sp.oo)
    return (sp.Abs(part, evaluate=False), "<", sp.oo) if endless else None


def _as_means(side: sp.Expr, claim: Claim) -> sp.Expr:
    """An approximation puts the mean for the state, so there a state stands for its mean."""
    if claim.under not in APPROXIMATIONS:
        return side
    states = {known.name for known in claim.scope.of_kind(Kind.STATE)}

    def rule(node: sp.Basic) -> sp.Basic:
        if isinstance(node, Question) or node.name not in states:
            return node
        if node.is_Symbol and claim.under != "differential_equation":
            return node
        return Expectation(At(node.name, claim.scope.time) if node.is_Symbol else node, True)

    return rewrite(side, (Question, At, sp.Symbol), rule)


def _joined(chain: Chain) -> Iterator[Statement]:
    """A lone condition, such as `a < b and c < d`, as relations."""
    (first, *rest) = chain.sides
    if rest or isinstance(first, sp.Expr | sp.Tuple):
        yield Statement(chain)
        return
    for part in conjuncts(first):
        if isinstance(part, sp.Rel):
            yield Statement(Chain(part.args, (part.rel_op,)))
        else:
            yield Statement(Chain((number(part), sp.S.One), ("==",)))


def _with_tolerance(link: Link, claim: Claim, rough: str) -> Link:
    if claim.rounded and link.operator in ("==", "~="):
        units = _last_digits(claim.text)
        if printed := [abs(side) for side in (link.right, link.left) if abs(side) in units]:
            return replace(link, operator="~=", tolerance=units[printed[0]] / 2)
    if link.operator == rough and claim.tolerance is not None:
        return replace(link, operator="~=", tolerance=claim.tolerance)
    if link.operator != "~=":
        return link
    if not claim.under:
        raise InputError(
            "an approximation needs a `tolerance`, an `under`, or for a printed number `rounded`"
        )
    return replace(link, operator="==")


def _last_digits(text: str) -> dict[sp.Rational, sp.Rational]:
    """Each number of the text, with the unit of its last digit."""
    units: dict[sp.Rational, sp.Rational] = {}
    for whole, decimals, exponent, percent in _NUMBER.findall(text):
        if whole or decimals:
            unit = sp.Integer(10) ** (int(exponent or 0) - len(decimals) - 2 * bool(percent))
            value = int(whole + decimals) * unit
            units[value] = min(unit, units.get(value, unit))
    return units
