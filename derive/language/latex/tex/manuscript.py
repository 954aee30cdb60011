"""Following a document through its files, to find each display and the commands in force there."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from derive.errors import InputError
from derive.language.latex.tex import standard
from derive.language.latex.tex.commands import UNKNOWN, Group, Macro, Macros, Uncertain
from derive.language.latex.tex.defining import may_define, target, targets
from derive.language.latex.tex.machine import Endless, Machine
from derive.language.latex.tex.tokens import END, File, Mismatch, Token, Tokens, tokens_of, written
from derive.language.source import inside, read_text

LABEL = re.compile(r"\\label\s*\{((?:[^{}]|\{[^{}]*\})*)\}")

_STEPS = 2_000_000
_OPEN_FILES = 15  # as many as TeX allows
_HOOK = re.compile("At[A-Z]|Hook|every|addto|appto|preto|patch|Option|After|Before")
_FRAMING = {Token(r"\end"), Token(r"\label"), Token(r"\input")}
_ARGUMENT = "end of an argument"  # a token that no text can spell


@dataclass(frozen=True)
class Display:
    text: str
    macros: Macros


@dataclass(frozen=True)
class Manuscript:
    displays: dict[str, list[Display]]  # by label

    def labelled(self, label: str) -> Display:
        found = self.displays.get(label, [])
        if len(found) > 1:
            raise InputError(f"{len(found)} equations have the label {label}")
        if not found:
            nearest = get_close_matches(label, self.displays, 1)
            hint = "".join(f"; the nearest is {name}" for name in nearest)
            raise InputError(f"no equation has the label {label}{hint}")
        return found[0]


def read_manuscript(folder: Path, name: str) -> Manuscript:
    """No file outside the folder is opened."""
    reader = _Reader(folder, inside(folder, name))
    reader.run()
    return Manuscript(reader.displays)


class _Reader(Machine):
    def __init__(self, folder: Path, main: Path) -> None:
        super().__init__(read_text(main), {})
        self.folder, self.files = folder, [main]
        self.base = os.path.relpath(main.parent, folder)  # where TeX runs
        self.displays: dict[str, list[Display]] = {}
        self.verbatim = set(standard.VERBATIM)
        self.has_strangers = False  # a package that was not read may have taken any name
        self.opening: list[Token] = []  # what `\begin{document}` will do
        self.included: list[str] | None = None

    def run(self) -> None:
        branches = groups = 0
        for _ in range(_STEPS):
            if self.stream.file:
                branches, groups = len(self.branches), len(self.commands.groups)
                self.stream.skip_prose()
            try:
                if not (token := self.expanded()).text:
                    return
                with suppress(Mismatch):
                    self._act(token)
            except (Endless, RecursionError):
                self._doubt_targets(self.stream.drop_pending(), "a command that sets it never ends")
                del self.branches[branches:]
                self.commands.close(groups)
        raise InputError(f"{self.files[0].name} is too long to follow")

    def unsure(self, cause: str, command: Token = END) -> None:
        if command.text:
            self._doubt_targets((command,), f"{command.text} may set it, and cannot be followed")

    def is_taken(self, name: str) -> bool | None:
        taken, known = super().is_taken(name), name in self.commands.meanings
        open_ = self.has_strangers or name in standard.OFTEN_TAKEN
        return None if open_ and not (taken or known) else taken

    def is_repeated(self, name: str) -> bool:
        meaning = self.commands.meanings.get(name)
        return Machine.is_taken(self, name) is not False and not isinstance(meaning, Uncertain)

    @property
    def doubt(self) -> Uncertain | None:
        if any(file.doubtful for file in self.stream.files):
            return Uncertain("it is set in a file, or a part of one, that TeX may not read")
        return super().doubt

    def _act(self, token: Token) -> None:
        name = token.text
        if name == _ARGUMENT:
            self.close(_ARGUMENT)
            self._enter_argument(token.trail)
        elif name in _ACTIONS:
            _ACTIONS[name](self)
        elif not self.carried_out(token) and token.is_word and name not in standard.KNOWN:
            if may_define(name):
                self._doubt_name(target(name, self._ahead()), f"{name} cannot be followed")
            self._enter_argument(name)

    def _enter_argument(self, command: str) -> None:
        """An unknown command may carry its argument out now, later, in a group, or never."""
        stream = self.stream
        stream.skip("*")
        stream.skip("=")
        if self.closer not in ("$", "$$", r"\)", r"\]") and stream.peek().text == "[":
            argument = stream.optional() or ()
        elif stream.peek().text == "{":
            argument = stream.argument()
        else:
            return
        reason = f"it is set in an argument of {command}, which cannot be followed"
        doubt = Uncertain(reason, lasting=bool(_HOOK.search(command)))
        self.commands.groups.append(Group(_ARGUMENT, doubt))
        stream.push([*argument, Token(_ARGUMENT, command)])

    def _doubt_targets(self, tokens: Tokens, reason: str) -> None:
        for name in dict.fromkeys(targets(self.commands.reached(tokens))):
            self._doubt_name(target("", self._ahead()) if name == "#" else name, reason)

    def _doubt_name(self, name: str, reason: str) -> None:
        if name and name not in standard.STRUCTURE and not may_define(name):
            self.commands.doubt(name, Uncertain(reason))

    def _ahead(self) -> Tokens:
        """The next few tokens, which stay where they are."""
        if self.stream.peek().text != "{":
            return (self.stream.peek(),)
        self.stream.push(found := (Token("{"), *self.stream.argument(), Token("}")))
        return found

    def _begin(self) -> None:
        name = self.environment()
        if standard.DISPLAYS.fullmatch(name):
            self._display(name)
        elif name in self.verbatim:
            self.stream.skip_past(f"\\end{{{name}}}")
        elif name == "document":  # it is no group
            self.stream.push(self.opening)
            self.opening = []
        elif not self.own_environment(r"\begin", name):
            self.open(name)

    def _end(self) -> None:
        name = self.environment()
        if name == "document":
            self._stop_file()
        elif standard.DISPLAYS.fullmatch(name) or not self.own_environment(r"\end", name):
            self.close(name)

    def _display(self, name: str) -> None:
        """Keep it as written, but for the commands that end it or label it."""
        stream, found = self.stream, [*tokens_of(f"\\begin{{{name}}}")]
        while (token := stream.take()).text:
            meaning = self.commands.of(token)
            if isinstance(meaning, Macro) and _FRAMING & {*self.commands.reached((token,))}:
                self.call(token, meaning)
            elif token.text == r"\input":
                self._input(within=found)
            elif token.text != r"\end":
                found.append(token)
            elif (inner := self.environment()) == name:
                break
            elif Token(r"\end") in self.commands.reached((Token(f"\\end{inner}"),)):
                self.own_environment(r"\end", inner)
            else:
                found += tokens_of(f"\\end{{{inner}}}")
        display = Display(f"{written(found)}\\end{{{name}}}", dict(self.commands.meanings))
        for label in dict.fromkeys(LABEL.findall(display.text)) if token.text else ():
            self.displays.setdefault(label, []).append(display)
        if any(targets(self.commands.reached(tuple(found)))):  # some may be global
            self.open(name)
            stream.push([*found[found.index(Token("}")) + 1 :], *tokens_of(f"\\end{{{name}}}")])

    def _names(self) -> list[str]:
        """Of files or environments, in the next argument."""
        return [name.strip(' "') for name in self.environment().split(",")]

    def _found(self, *names: str) -> Path | None:
        for name in names:
            with suppress(InputError):
                return inside(self.folder, os.path.normpath(os.path.join(self.base, name)))
        return None

    def _read(self, path: Path, letters: str = "", doubtful: bool = False) -> None:
        if len(self.stream.files) >= _OPEN_FILES:
            raise InputError(f"{path.name} is read inside itself, or too many other files")
        self.files.append(path)
        self.stream.inputs.append(File(read_text(path), letters or self.stream.letters, doubtful))

    def _input(self, within: list[Token] | None = None, chosen: bool = False) -> None:
        if self.stream.peek().text == "{":
            name = ",".join(self._names())
        else:
            name = ""
            while len((token := self.stream.take()).text) == 1 and token.text not in " {}":
                name += token.text
            self.stream.push([token] * bool(token.text))
        if path := self._found(f"{name}.tex", name):
            left_out = chosen and self.included is not None and name not in self.included
            self._read(path, doubtful=left_out)
        elif name.removesuffix(".tex") not in standard.INSTALLED:
            if within is not None:
                within += tokens_of(f"\\input{{{name}}}")
            self._unread(name)

    def _unread(self, name: str) -> None:
        """It may define or change any command but LaTeX's own."""
        why = Uncertain(f"it may be set in {name}, which is not a file in the document's folder")
        self.has_strangers = True
        for command in [*self.commands.meanings, UNKNOWN]:
            if not command.startswith(r"\if") and not self._is_frame(command):
                self.commands.doubt(command, why)

    def _is_frame(self, command: str) -> bool:
        """Without such shorthands the displays would not even be found."""
        return bool(
            {Token(r"\begin"), Token(r"\end")} & {*self.commands.reached((Token(command),))}
        )

    def _elsewhere(self) -> None:
        """`\\import{folder}{file}`. An `\\input` in that file looks in two folders."""
        name = os.path.join(*self._names(), *self._names())
        path = self._found(f"{name}.tex", name)
        if path and not re.search(r"\\(input|include|(sub)?import)\b", read_text(path)):
            self._read(path)
        else:
            self._unread(name)

    def _packages(self, ending: str = ".sty") -> None:
        self.stream.optional()
        for name in reversed(self._names()):
            if (path := self._found(name + ending)) and path not in self.files:
                self._read(path, "@")
            elif not path and "/" in name:
                self._unread(name + ending)
            elif not path and name not in standard.FAMILIAR:
                self.has_strangers = True

    def _subfile(self) -> None:
        """Its preamble is passed over, and the rest is a group."""
        name, depth = ",".join(self._names()), len(self.stream.files)
        self.stream.push([Token(r"\endgroup", fixed=True)])
        self.open(r"\endgroup")
        self.stream.push(tokens_of(f"{{{name}}}"))
        self._input()
        if (file := self.stream.file) and len(self.stream.files) > depth:
            file.at = max(file.text.find(r"\begin{document}"), 0)

    def _stop_file(self, after_line: bool = False) -> None:
        for file in self.stream.files[-1:]:
            if self.doubt or any(group.doubt for group in self.commands.groups):
                file.doubtful = True
            else:
                end = len(file.text[: file.at].rstrip())
                file.text = file.text[:end] + file.text[end:].partition("\n")[0] * after_line

    def _input_if_there(self) -> None:
        if path := self._found(*(name + end for name in self._names() for end in (".tex", ""))):
            self._read(path, doubtful=True)

    def _include_only(self) -> None:
        self.included = self._names()


_ACTIONS: dict[str, Callable[[_Reader], object]] = {
    r"\begin": _Reader._begin,
    r"\end": _Reader._end,
    r"\input": _Reader._input,
    r"\include": partial(_Reader._input, chosen=True),
    r"\includeonly": _Reader._include_only,
    r"\InputIfFileExists": _Reader._input_if_there,
    r"\subfile": _Reader._subfile,
    r"\endinput": partial(_Reader._stop_file, after_line=True),
    **dict.fromkeys([r"\import", r"\subimport"], _Reader._elsewhere),
    **dict.fromkeys([r"\usepackage", r"\RequirePackage"], _Reader._packages),
    **dict.fromkeys([r"\documentclass", r"\LoadClass"], partial(_Reader._packages, ending=".cls")),
    r"\string": lambda reader: reader.stream.take(),
    r"\AtBeginDocument": lambda reader: reader.opening.extend(reader.stream.argument()),
    r"\excludecomment": lambda reader: reader.verbatim.update(reader._names()),
    r"\includecomment": lambda reader: reader.verbatim.difference_update(reader._names()),
}
