"""Expanding commands and carrying out definitions, in the order in which TeX does."""

from collections.abc import Iterator

from derive import limits
from derive.errors import InputError
from derive.language.latex.tex import conditionals
from derive.language.latex.tex.commands import Commands, Group, Macro, Macros, Meaning, Uncertain
from derive.language.latex.tex.defining import DEFINERS
from derive.language.latex.tex.standard import ALIGNMENTS, STRUCTURE, TAKEN
from derive.language.latex.tex.tokens import END, Mismatch, Stream, Token, Tokens, written

_CALLS = 2000  # that one command of the text may lead to
_PREFIXES = (r"\global", r"\long", r"\outer", r"\protected")
_LETTERS = {
    r"\makeatletter": "@",
    r"\makeatother": "",
    r"\ExplSyntaxOn": "_:",
    r"\ExplSyntaxOff": "",
}
_OPENERS = {
    **dict.fromkeys(["{", r"\bgroup"], "}"),
    **{r"\begingroup": r"\endgroup", r"\(": r"\)", r"\[": r"\]", r"\left": r"\right"},
}
_CLOSERS = {r"\egroup": "}", **{closer: closer for closer in _OPENERS.values()}}


class Endless(InputError):
    """A command calls itself, or grows, beyond the limits."""


class Machine:
    """What a formula and a manuscript share. They differ in what they do about a doubt."""

    in_formula = False

    def __init__(self, text: str, macros: Macros) -> None:
        self.stream, self.commands = Stream(text), Commands(macros)
        self.branches: list[str] = []  # the open conditionals: each undecided one by its name
        self.prefixes: set[str] = set()
        self.copies: dict[str, list[str]] = {}  # by `\let`, of commands that call an inner one
        self.calls = self.grown = 0

    def unsure(self, cause: str, command: Token = END) -> None:
        """Something cannot be followed."""
        raise InputError(cause)

    def is_taken(self, name: str) -> bool | None:
        """Whether `\\providecommand` would leave the name alone."""
        meaning = self.commands.meanings.get(name)
        if isinstance(meaning, Token):
            free = meaning.text in (*conditionals.UNDEFINED, r"\relax")
            return False if free else meaning.text in TAKEN or not meaning.is_command or None
        return None if isinstance(meaning, Uncertain) else meaning is not None or name in TAKEN

    def is_repeated(self, name: str) -> bool:
        """Whether `\\newcommand` may stop with an error, and keep the old meaning."""
        raise NotImplementedError

    @property
    def doubt(self) -> Uncertain | None:
        """Why TeX may not be reading this place."""
        test = next(filter(None, self.branches), None)
        return Uncertain(f"it depends on {test}, which cannot be decided") if test else None

    def define(self, name: str, meaning: Meaning, everywhere: bool = False) -> None:
        everywhere = everywhere or r"\global" in self.prefixes
        if not name or name in STRUCTURE:
            return
        for copy in self.copies.pop(name, ()):
            why = Uncertain(f"it is a copy of {name}, whose later definition may change it too")
            self.commands.doubt(copy, why, everywhere=everywhere)
        doubts = [self.doubt, *(group.doubt for group in self.commands.groups if everywhere)]
        if doubt := next(filter(None, doubts), None):
            self.commands.doubt(name, doubt, meaning, everywhere)
        else:
            self.commands.set(name, meaning, everywhere)

    def declare(self, how: str, name: str, meaning: Meaning) -> None:
        """As `\\newcommand`, `\\renewcommand` or `\\providecommand` does."""
        taken = how == "provide" and self.is_taken(name)
        if taken is None:
            why = Uncertain(r"it may have had a meaning before its \providecommand")
            self.commands.doubt(name, why, meaning)
        elif how == "new" and self.is_repeated(name):
            why = Uncertain("it is defined as new where it already has a meaning")
            self.commands.doubt(name, why, meaning)
        elif not taken:
            self.define(name, meaning)

    def expanded(self) -> Token:
        """The next token that stands for no others."""
        while True:
            if self.stream.file:
                self.calls = self.grown = 0
            token = self.stream.take()
            if not self.expand(token):
                meaning = self.commands.of(token)
                if isinstance(meaning, Uncertain):
                    self.unsure(
                        f"the meaning of {token.text} is not certain: {meaning.reason}", token
                    )
                return meaning if isinstance(meaning, Token) else token

    def expand(self, token: Token) -> bool:
        """Put back what the token stands for, if it is of that kind."""
        meaning = self.commands.of(token)
        name = meaning.text if isinstance(meaning, Token) else ""
        if isinstance(meaning, Macro):
            self.call(token, meaning)
        elif conditionals.is_conditional(self, token):
            conditionals.enter(self, token)
        elif name == r"\unless":
            conditionals.enter(self, self.stream.take(), wanted=False)
        elif name in (r"\else", r"\fi"):
            conditionals.leave(self, name)
        elif name == r"\expandafter":
            first, second = self.stream.take(), self.stream.take()
            if not self.expand(second):
                self.stream.push([second])
            self.stream.push([first])
        elif name == r"\csname":
            self.stream.push([Token("\\" + self._spelled())])
        else:
            return False
        return True

    def _spelled(self) -> str:
        letters = ""
        while (token := self.expanded()).text not in ("", r"\endcsname"):
            letters += token.text
            if token.text in ("{", "}"):
                self.stream.push([token])
                break
        return letters

    def call(self, token: Token, macro: Macro) -> None:
        try:
            body = _filled(macro.body, list(self._arguments(macro)))
        except Mismatch:
            self.unsure(f"the command {token.text} lacks an argument or a closing brace", token)
            return
        self.calls, self.grown = self.calls + 1, self.grown + len(body)
        self.stream.push(body)
        if self.calls > _CALLS or self.grown > limits.FORMULA_CHARACTERS:
            raise Endless(f"the command {token.text} expands without end")

    def _arguments(self, macro: Macro) -> Iterator[Tokens]:
        stream, (opening, *endings) = self.stream, macro.delimiters
        if macro.sized and not stream.skip("*"):
            stream.optional()
        if any(stream.take() != token for token in opening):
            raise Mismatch
        if macro.default is not None and endings:
            given, endings = stream.optional(), endings[1:]
            yield macro.default if given is None else given
        for ending in endings:
            yield stream.delimited(ending) if ending else stream.argument()

    def written_out(self, body: Tokens) -> Tokens | None:
        """What `\\edef` makes of a body, or None if that is not known."""
        outer, found = self.stream, []
        self.stream = Stream("")
        self.stream.push(body)
        try:
            while (token := self.stream.take()).text:
                meaning = self.commands.of(token)
                if token.text == r"\noexpand":
                    found.append(self.stream.take())
                elif isinstance(meaning, Macro) and not meaning.robust and meaning.default is None:
                    self.call(token, meaning)
                elif isinstance(meaning, Token) and not meaning.text.startswith(r"\if"):
                    found.append(token)
                else:
                    return None
        finally:
            self.stream = outer
        return tuple(found)

    def carried_out(self, token: Token) -> bool:
        """Whether the token made a definition, and so prints nothing. Groups are followed too."""
        name = token.text
        if name in _PREFIXES:
            self.prefixes.add(name)
            return True
        if name in DEFINERS:
            try:
                DEFINERS[name](self)
            except Mismatch:
                self.unsure(f"a definition with {name} is unfinished")
        elif name in _LETTERS:
            for file in self.stream.files[-1:]:
                file.letters = _LETTERS[name]
        elif name in _OPENERS:
            self.open(_OPENERS[name])
        elif name in _CLOSERS:
            self.close(_CLOSERS[name])
        elif name == "$":
            double = self.closer != "$" and not self.in_formula and self.stream.skip("$")
            mark = "$$" if double else "$"
            (self.close if self.closer == mark else self.open)(mark)
        elif name in ("&", "\\\\") and ALIGNMENTS.search(closer := self.closer):
            self.close(closer)  # each cell is a group
            self.open(closer)
        if name not in (" ", r"\relax"):
            self.prefixes.clear()
        return name in DEFINERS

    @property
    def closer(self) -> str:
        return self.commands.groups[-1].closer if self.commands.groups else ""

    def open(self, closer: str) -> None:
        self.commands.groups.append(Group(closer, self.doubt))

    def close(self, closer: str) -> None:
        groups = self.commands.groups
        depth = next((i for i in reversed(range(len(groups))) if groups[i].closer == closer), None)
        if depth is not None:
            groups[depth].doubt = groups[depth].doubt or self.doubt
            self.commands.close(depth)

    def environment(self) -> str:
        """The name after `\\begin` or `\\end`."""
        try:
            return written(self.written_out(name := self.stream.argument()) or name).strip()
        except Mismatch:
            self.unsure(r"\begin or \end lacks its environment")
            return ""

    def own_environment(self, side: str, name: str) -> bool:
        """Put back the paper's own beginning or end of an environment, if it has one."""
        if f"\\{name}" not in self.commands.meanings:
            return False
        if side == r"\begin":
            self.stream.push([Token(r"\begingroup", fixed=True), Token(f"\\{name}")])
        else:
            ending = [Token(f"\\end{name}")] * (f"\\end{name}" in self.commands.meanings)
            self.stream.push([*ending, Token(r"\endgroup", fixed=True)])
        return True


def _filled(body: Tokens, arguments: list[Tokens]) -> Tokens:
    found: list[Token] = []
    tokens = iter(body)
    for token in tokens:
        mark = next(tokens, END).text if token.text == "#" else "#"
        if mark == "#":
            found.append(token)
        elif mark in map(str, range(1, len(arguments) + 1)):
            found += arguments[int(mark) - 1]
        else:
            raise Mismatch
    return tuple(found)
