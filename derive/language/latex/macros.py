"""A paper's own commands, and its equations by label."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from derive import limits
from derive.errors import InputError

_COMMENT = re.compile(r"(?<!\\)%.*")
_DEFINITION = re.compile(
    r"\\(?:(?:(?:re)?new|provide)command\*?|(?P<operator>DeclareMathOperator\*?)|def"
    r"|(?P<paired>DeclarePairedDelimiter))"
    r"\s*\{?\s*(?P<name>\\(?:[A-Za-z]+|\d))\s*\}?\s*"
    r"(?:\[(?P<count>\d)\]|(?P<marks>(?:#\d)*))\s*(?:\[(?P<default>[^\]]*)\])?\s*(?=\{)"
)
_DISPLAY = re.compile(
    r"\\begin\{((?:equation|(?:fl)?align(?:at)?|gather|multline|(?:IEEE)?eqnarray|dmath)\*?)\}"
    r".*?\\end\{\1\}",
    re.DOTALL,
)
_SKIPPED = re.compile(
    r"\\iffalse\b.*?\\(fi|else)\b|\\begin\{comment\}.*?\\end\{comment\}", re.DOTALL
)
_SHORTHAND = re.compile(r"\s*\\(begin|end)\{[A-Za-z]+\*?\}\s*")
_LABEL = re.compile(r"\\label\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_COMMAND = re.compile(r"\\(?:[A-Za-z]+|.)")
_TOKEN = re.compile(r"\\(?:[A-Za-z]+|.)|\S", re.DOTALL)
_EXPANSIONS = 2000


@dataclass(frozen=True)
class Macro:
    count: int
    body: str
    default: str | None  # of an optional first argument


def definitions(text: str) -> tuple[dict[str, Macro], str]:
    """The commands that a text defines, and the text without their definitions."""
    text = _SKIPPED.sub("", _COMMENT.sub("", text))
    found = list(_defined(text))
    cuts = [0, *(end for *_, place in found for end in (place.start, place.stop)), len(text)]
    rest = "".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2]))
    return {name: macro for name, macro, _ in found}, rest


def _defined(text: str) -> Iterator[tuple[str, Macro, slice]]:
    end = 0
    while found := _DEFINITION.search(text, end):
        body, end = _argument(text, found.end(), found["name"])
        count = int(found["count"] or len(found["marks"]) // 2)
        body = rf"\operatorname{{{body}}}" if found["operator"] else body
        if found["paired"]:
            closing, end = _argument(text, end, found["name"])
            count, body = 1, f"{body} #1 {closing}"
        yield found["name"], Macro(count, body, found["default"]), slice(found.start(), end)


@lru_cache(maxsize=8)
def _macros(preamble: str) -> dict[str, Macro]:
    """A preamble may be a whole manuscript, which is searched once for all its claims."""
    return definitions(preamble)[0]


def expand(text: str, preamble: str = "") -> str:
    """The text, with the commands that it or the preamble defines written out."""
    own, text = definitions(text)
    macros, start, done = _macros(preamble) | own, 0, 0
    while found := _COMMAND.search(text, start):
        start = end = found.end()
        if (macro := macros.get(found[0])) is None:
            continue
        arguments = []
        if macro.default is not None:
            optional = re.compile(r"\s*\[([^\]]*)\]").match(text, end)
            arguments.append(optional[1] if optional else macro.default)
            end = optional.end() if optional else end
        while len(arguments) < macro.count:
            argument, end = _argument(text, end, found[0])
            arguments.append(argument)
        body = macro.body.replace(r"\ensuremath", "").replace(r"\xspace", "")
        for number, argument in enumerate(arguments, 1):
            body = body.replace(f"#{number}", f" {argument} " if "\\" in argument else argument)
        text, start, done = f"{text[: found.start()]} {body} {text[end:]}", found.start(), done + 1
        if done > _EXPANSIONS or len(text) > limits.FORMULA_CHARACTERS:
            raise InputError(f"the command {found[0]} expands without end")
    return text


def _argument(text: str, start: int, command: str) -> tuple[str, int]:
    """One token or one braced group, and where it ends."""
    depth, begin = 0, None
    for token in _TOKEN.finditer(text, start):
        if begin is None and token[0] != "{":
            return token[0], token.end()
        begin = token.end() if begin is None else begin
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return text[begin : token.start()], token.end()
    raise InputError(f"the command {command} lacks an argument or a closing brace")


def labelled(manuscript: str, label: str) -> str:
    """The display with this `\\label`. Of a block with several labels, the chain that has it."""
    mark = re.compile(rf"\\label\s*\{{{re.escape(label)}\}}")
    displays = _displays(manuscript)
    found = displays.get(label, [])
    if len(found) > 1:
        raise InputError(f"{len(found)} equations have the label {label}")
    if not found:
        near = "".join(f"; the nearest is {name}" for name in get_close_matches(label, displays, 1))
        raise InputError(f"no equation has the label {label}{near}")
    ((in_force, display),) = found
    if display.count(r"\label") == 1:
        return in_force + display
    return in_force + next((chain for chain in _chains(display) if mark.search(chain)), display)


@lru_cache(maxsize=8)
def _displays(manuscript: str) -> dict[str, list[tuple[str, str]]]:
    """Each label's displays, each after the definitions in force there that change later."""
    text = _SKIPPED.sub("", _COMMENT.sub("", manuscript))
    shorthands = {n: m.body for n, m in _macros(manuscript).items() if _SHORTHAND.fullmatch(m.body)}
    for *_, place in reversed([d for d in _defined(text) if d[0] in shorthands]):
        text = text[: place.start] + text[place.stop :]
    text = _COMMAND.sub(lambda command: shorthands.get(command[0], command[0]), text)
    defined = list(_defined(text))
    last = {name: place.start for name, _, place in defined}
    changed = [(name, place) for name, _, place in defined if place.start < last[name]]
    found: dict[str, list[tuple[str, str]]] = {}
    for display in _DISPLAY.finditer(text):
        in_force = "".join(text[p] for n, p in changed if p.start < display.start() < last[n])
        for label in dict.fromkeys(_LABEL.findall(display[0])):
            found.setdefault(label, []).append((in_force, display[0]))
    return found


def _chains(display: str) -> list[str]:
    """A block's rows, each joined with those that carry it on."""
    body = re.sub(r"^\\begin\{[^}]*\}(\{(\d+|[rclRCL]+)\})?|\\end\{[^}]*\}$", "", display)
    chains: list[str] = []
    for row in body.split(r"\\"):
        unfinished = chains and chains[-1].count(r"\begin") > chains[-1].count(r"\end")
        if unfinished or (chains and re.match(r"\s*(\\label\s*\{[^}]*\}\s*)?[&=+-]", row)):
            chains[-1] += rf"\\{row}"
        else:
            chains.append(row)
    return chains
