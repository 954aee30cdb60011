"""`\\if ... \\else ... \\fi`. Where the test cannot be decided, both branches are read in doubt."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from derive.language.latex.tex.commands import Macro, Uncertain
from derive.language.latex.tex.standard import CONDITIONALS
from derive.language.latex.tex.tokens import END, Token

if TYPE_CHECKING:
    from derive.language.latex.tex.machine import Machine

UNDEFINED = (r"\undefined", r"\@undefined")
_COMPARISON = re.compile(r" *(\d{1,9}) *([<=>]) *(\d{1,9}) ?")


def is_conditional(machine: Machine, token: Token) -> bool:
    """A package's switch, such as `\\ifpdf`, is told from `\\ifthenelse` by having no argument."""
    meaning = machine.commands.of(token)
    if isinstance(meaning, Macro):
        return False
    name = meaning.text if isinstance(meaning, Token) else token.text
    if name in CONDITIONALS:
        return True
    if not name.startswith(r"\if") or name == r"\iff":
        return False
    return isinstance(meaning, Uncertain) or machine.stream.peek().text != "{"


def enter(machine: Machine, token: Token, wanted: bool = True) -> None:
    meaning = machine.commands.of(token)
    holds = _decided(machine, meaning.text) if isinstance(meaning, Token) else None
    if holds is None:
        machine.unsure(f"it is not known which branch of {token.text} is taken", token)
    if holds in (None, wanted) or _skip(machine, r"\else"):
        machine.branches.append(token.text if holds is None else "")


def leave(machine: Machine, name: str) -> None:
    """At `\\else` or `\\fi`."""
    if machine.branches and (name == r"\fi" or not machine.branches[-1]):
        machine.branches.pop()
        if name != r"\fi":
            _skip(machine)


def _skip(machine: Machine, other: str = r"\fi") -> bool:
    """Pass over a branch. Whether another follows."""
    depth = 0
    while (token := machine.stream.take()) is not END:
        meaning = machine.commands.of(token)
        name = meaning.text if isinstance(meaning, Token) else ""
        if not depth and name in (other, r"\fi"):
            return name != r"\fi"
        depth += is_conditional(machine, token) - (name == r"\fi")
    return False


def _decided(machine: Machine, name: str) -> bool | None:
    stream, commands = machine.stream, machine.commands
    if name in (r"\iftrue", r"\iffalse"):
        return name == r"\iftrue"
    if name == r"\ifmmode":
        return machine.in_formula or None
    if name == r"\ifdefined":  # a name that the paper does not define may be a package's
        return isinstance(commands.of(stream.take()), Macro) or None
    if name == r"\ifx":
        first, second = (commands.of(stream.take()) for _ in range(2))
        if isinstance(first, Macro) and isinstance(second, Macro):
            return None if first == second and first.delimiters[1:] else first == second
        for macro, other in ((first, second), (second, first)):
            if isinstance(macro, Macro) and isinstance(other, Token):
                return False if other.text in (*UNDEFINED, r"\relax") else None
    return _compared(machine) if name == r"\ifnum" else None


def _compared(machine: Machine) -> bool | None:
    text = ""
    while True:
        token = machine.stream.take()
        if isinstance(meaning := machine.commands.of(token), Macro):
            machine.call(token, meaning)
        elif re.fullmatch(r"[\d<=> ]", token.text) and not re.search(r"[<=>] *\d+ ", text):
            text += token.text
        else:
            break
    machine.stream.push([token] * (token is not END))
    ended = text.endswith(" ") or isinstance(meaning, Token) and token.text != r"\the"
    if not (found := _COMPARISON.fullmatch(text)) or not ended:
        return None
    left, right = int(found[1]), int(found[3])
    return {"<": left < right, "=": left == right, ">": left > right}[found[2]]
