"""Reading the plain language."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import sympy as sp
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from derive import limits
from derive.errors import InputError
from derive.language import builtins
from derive.language.builtins import BUILTINS, condition, number
from derive.language.names import plain
from derive.language.scope import Declaration, Kind, Scope


@dataclass(frozen=True)
class Chain:
    """`a == b <= c`, kept apart so that each link can be checked. One side has no operator."""

    sides: tuple[sp.Basic, ...]
    operators: tuple[str, ...]  # each of == != < <= > >= ~=
    # What was read on the way, outside cases and sums. Some may have cancelled in the sides.
    parts: tuple[sp.Basic, ...] = field(default=(), compare=False)


def parse(text: str, scope: Scope) -> sp.Basic:
    """A quantity, a condition or a distribution."""
    with guarded():
        return defined(_read(syntax(text), scope))


def parse_question(text: str, scope: Scope) -> sp.Expr:
    return scope.check_question(number(parse(text, scope)))


def parse_chain(text: str, scope: Scope) -> Chain:
    """A claim's sides and the operators between them."""
    with guarded():
        tree = syntax(text)
        if tree.data == "where":
            tree, scope = _with_parts(tree, scope)
        parts = tree.children if tree.data == "chain" else [tree]
        sides = tuple(scope.check_question(defined(_read(side, scope))) for side in parts[::2])
        met = tuple(_parts(tree, scope))
    return Chain(sides, tuple("==" if sign == "=" else str(sign) for sign in parts[1::2]), met)


def _parts(tree: Tree, scope: Scope) -> Iterator[sp.Basic]:
    if tree.data in ("call", "power"):
        yield _read(tree, scope)
    name = str(tree.children[0]) if tree.data == "call" else ""
    binds = scope.is_builtin(name) and BUILTINS[name].binds
    if not binds and tree.data not in ("choice", "where", "both", "either"):
        for child in tree.children:
            yield from _parts(child, scope) if isinstance(child, Tree) else ()


def names_in(text: str) -> set[str]:
    """The names that a formula mentions."""
    tokens = syntax(text).scan_values(lambda token: isinstance(token, Token))
    return {str(token) for token in tokens if token.type == "NAME"}


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_suffix(".lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic")


def syntax(text: str) -> Tree:
    text = plain(text).strip()
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(f"a formula may have at most {limits.FORMULA_CHARACTERS} characters")
    if max(accumulate((c in "([") - (c in ")]") for c in text), default=0) > limits.NESTING:
        raise InputError(f"brackets may nest at most {limits.NESTING} deep")
    try:
        return _parser().parse(text)
    except UnexpectedCharacters as error:
        hint = "; this is the plain language, not LaTeX" if error.char in "\\{}" else ""
        raise _unreadable(text, error.pos_in_stream, f"unexpected {error.char!r}{hint}") from None
    except UnexpectedToken as error:
        token = error.token
        if token.type == "$END":
            unclosed = sum(map(text.count, "([")) > sum(map(text.count, ")]"))
            cause = "a bracket is never closed" if unclosed else "the formula ends too early"
            raise _unreadable(text, len(text), cause) from None
        hint = "; is a * missing?" if token.type in ("NAME", "NUMBER", "LPAR") else ""
        raise _unreadable(text, token.start_pos, f"unexpected {str(token)!r}{hint}") from None


def _unreadable(text: str, position: int | None, cause: str) -> InputError:
    at = position or 0
    excerpt = " ".join(text[max(at - 40, 0) : at + 20].split())
    return InputError(f"{cause} (character {at + 1} of `{excerpt}`)")


@contextmanager
def guarded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("the formula nests too deeply") from None
    except InputError:
        raise
    except (TypeError, ValueError, ArithmeticError) as error:  # SymPy's own refusals
        raise InputError(f"the formula has no meaning: {str(error).strip()[:200]}") from None


def defined(expr: sp.Basic) -> sp.Basic:
    if expr.has(sp.nan, sp.zoo, sp.I):
        raise InputError("the formula has no real value, as with 1/0 or sqrt(-1)")
    return expr


def _with_parts(tree: Tree, scope: Scope) -> tuple[Tree, Scope]:
    body, *bindings = tree.children
    for name, sign, value in (binding.children for binding in bindings):
        if sign != "=":
            raise InputError(f"after `where`, write {name} = ...")
        scope = scope.declaring([Declaration(str(name), Kind.DEFINITION, body=_read(value, scope))])
    return body, scope


def _read(tree: Tree, scope: Scope) -> Any:
    def each(trees: list[Any]) -> list[Any]:
        return [_read(child, scope) for child in trees]

    parts: list[Any] = tree.children
    match tree.data:
        case "number":
            return sp.Rational(str(parts[0]))
        case "name":
            return scope.value(str(parts[0]))
        case "index":
            for item in parts[1].children:
                if item.data == "sum" and "oo" in item.scan_values(lambda _: True):
                    raise InputError(
                        "oo has no neighbours; write limit(..., n, oo) around the question"
                    )
            return scope.index(str(parts[0]), each(parts[1].children))
        case "call":
            return _call(str(parts[0]), parts[1].children, parts[2], scope)
        case "group":
            return _read(parts[0], scope)
        case "list":
            return sp.Tuple(*each(parts[0].children))
        case "power":
            return builtins.power(*each(parts))
        case "signed":
            value = number(_read(parts[1], scope))
            return -value if parts[0] == "-" else value
        case "product":
            pairs = zip(["*", *parts[1::2]], map(number, each(parts[::2])))
            return sp.Mul(
                *(a if sign == "*" else builtins.power(a, -sp.S.One) for sign, a in pairs)
            )
        case "sum":
            pairs = zip(["+", *parts[1::2]], map(number, each(parts[::2])))
            return sp.Add(*(a if sign == "+" else -a for sign, a in pairs))
        case "chain":
            sides = each(parts[::2])
            return sp.And(*map(builtins.relation, sides, map(str, parts[1::2]), sides[1:]))
        case "deny":
            return sp.Not(condition(_read(parts[0], scope)))
        case "both" | "either":
            return (sp.And if tree.data == "both" else sp.Or)(*map(condition, each(parts)))
        case "choice":
            value, test, otherwise = each(parts)
            return builtins.conditional([(value, test), (otherwise, sp.true)])
    return _read(*_with_parts(tree, scope))


def _call(name: str, items: list[Tree], given: Tree | None, scope: Scope) -> sp.Basic:
    arguments, keywords = [], {}
    builtin = BUILTINS[name] if scope.is_builtin(name) else None
    inner = scope
    if builtin and builtin.binds and len(items) > 1 and items[1].data == "name":
        inner = scope.binding(str(items[1].children[0]))
    for position, item in enumerate(items):
        parts: list[Any] = item.children
        assigns = item.data == "chain" and parts[1::2] == ["="] and parts[0].data == "name"
        if assigns and not builtin:
            keywords[str(parts[0].children[0])] = _read(parts[2], scope)
        else:
            arguments.append(_read(item, inner if position < 2 else scope))
    if name == "P" and builtin:
        arguments = [sp.And(*map(condition, arguments))]
    tests = given and builtins.given([_read(test, scope) for test in given.children])
    return scope.call(name, arguments, keywords, tests)
