"""The commands that define commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from derive.language.latex.tex.commands import Macro, Meaning, Uncertain
from derive.language.latex.tex.tokens import Mismatch, Stream, Token, Tokens, tokens_of, written

if TYPE_CHECKING:
    from derive.language.latex.tex.machine import Machine

# The names of the many other commands that may give the next one a meaning.
_MAY_DEFINE = re.compile(
    r"def|(?<![bB]ul)[lL]et|[cC]ommand|cmd|[mM]acro|Declare|^.(re)?new|^.(Ren|N)ew"
    r"|appto|preto|_g?set|_new|foreach"
)
_BY_NAME = re.compile(r"^.(cs(?!_)|@name)")  # they take the name without its backslash


def _name(stream: Stream) -> str:
    found = [token for token in stream.argument() if token.text != " "]
    if len(found) != 1:
        raise Mismatch
    return found[0].text


def _def(machine: Machine, everywhere: bool = False, expanded: bool = False) -> None:
    stream = machine.stream
    name, delimiters = stream.visible().text, [list[Token]()]
    marks = iter(stream.delimited((Token("{"),)))
    for token in marks:
        if token.text == "#":
            delimiters.append([] if next(marks, None) else [token])
        else:
            delimiters[-1].append(token)
    stream.push([Token("{")])
    body: Tokens | None = stream.argument()
    if body and expanded:
        body = machine.written_out(body)
    if body is None:
        meaning: Meaning = Uncertain(r"what its `\edef` gives cannot be followed")
    else:
        meaning = Macro(
            body, tuple(map(tuple, delimiters)), robust=r"\protected" in machine.prefixes
        )
    machine.define(name, meaning, everywhere)


def _let(machine: Machine) -> None:
    name = machine.stream.visible().text
    machine.stream.skip("=")
    original = machine.stream.visible()
    meaning = machine.commands.of(original)
    if isinstance(meaning, Macro) and (meaning.robust or meaning.default is not None):
        machine.copies.setdefault(original.text, []).append(name)
    machine.define(name, Token(meaning.text, fixed=True) if isinstance(meaning, Token) else meaning)


def _macro(stream: Stream) -> Macro:
    """From `[count][default]{body}`."""
    count = written(stream.optional() or ()).strip() or "0"
    if not re.fullmatch("[0-9]", count):
        raise Mismatch
    default = stream.optional()
    return Macro(stream.argument(), ((),) * (int(count) + 1), default)


def _command(how: str, machine: Machine, robust: bool = False) -> None:
    machine.stream.skip("*")
    name = _name(machine.stream)
    machine.declare(how, name, replace(_macro(machine.stream), robust=robust))


def _document_command(how: str, machine: Machine) -> None:
    stream = machine.stream
    name, arguments, body = _name(stream), written(stream.argument()), stream.argument()
    meaning: Meaning = Uncertain(f"its arguments, `{arguments.strip()}`, are not understood", body)
    if found := re.fullmatch(r"\s*(?:O\{([^{}]*)\})?([m\s]*)", arguments):
        default = None if found[1] is None else tokens_of(found[1])
        count = found[2].count("m") + (default is not None)
        meaning = Macro(body, ((),) * (count + 1), default, robust=True)
    machine.declare(how, name, meaning)


def _environment(machine: Machine) -> None:
    machine.stream.skip("*")
    name = written(machine.stream.argument())
    opening, closing = _macro(machine.stream), Macro(machine.stream.argument())
    machine.define(f"\\{name}", opening)
    machine.define(f"\\end{name}", closing)


def _operator(machine: Machine) -> None:
    machine.stream.skip("*")
    name = _name(machine.stream)
    body = (*tokens_of(r"\operatorname{"), *machine.stream.argument(), Token("}"))
    machine.declare("new", name, Macro(body, robust=True))


def _brackets(machine: Machine) -> None:
    name, opening, closing = (_name(machine.stream), *(machine.stream.argument() for _ in "()"))
    body = (*opening, *tokens_of(" #1 "), *closing)
    machine.declare("new", name, Macro(body, ((), ()), sized=True, robust=True))


def _switch(machine: Machine) -> None:
    name = machine.stream.visible()
    machine.define(name.text, Token(r"\iffalse", fixed=True))
    for value in ("true", "false"):
        body = Token(r"\let"), name, Token(f"\\if{value}")
        machine.define(f"\\{name.text[3:]}{value}", Macro(body))


_HOW = ("new", "renew", "provide")
DEFINERS: dict[str, Callable[[Machine], None]] = {
    r"\def": _def,
    r"\gdef": partial(_def, everywhere=True),
    r"\edef": partial(_def, expanded=True),
    r"\xdef": partial(_def, everywhere=True, expanded=True),
    r"\let": _let,
    **{f"\\{how}command": partial(_command, how) for how in _HOW},
    **{f"\\{how.title()}DocumentCommand": partial(_document_command, how) for how in _HOW},
    r"\DeclareDocumentCommand": partial(_document_command, "renew"),
    r"\DeclareRobustCommand": partial(_command, "renew", robust=True),
    r"\newenvironment": _environment,
    r"\renewenvironment": _environment,
    r"\DeclareMathOperator": _operator,
    r"\DeclarePairedDelimiter": _brackets,
    r"\newif": _switch,
}


def may_define(command: str) -> bool:
    """A new alphabet or a new font for an old one changes no formula's meaning."""
    return command in DEFINERS or bool(_MAY_DEFINE.search(command) and "Alphabet" not in command)


def targets(tokens: Tokens) -> Iterator[str]:
    """The names that these tokens may define. An argument's number stands for an unknown one."""
    for place, token in enumerate(tokens):
        if token.is_command and may_define(token.text):
            yield target(token.text, tokens[place + 1 : place + 40])


def target(definer: str, following: Tokens) -> str:
    text = written(following)
    spelled = r"\{([A-Za-z@]+)\}" if _BY_NAME.match(definer) else r"\\csname\s*(\w+)\\endcsname"
    if found := re.match(rf"\s*{spelled}", text):
        return f"\\{found[1]}"
    first = next((t for t in following if t.text not in (" ", "{", "*")), Token(""))
    return first.text if first.is_command or first.text == "#" else ""
