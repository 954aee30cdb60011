"""One formula, with a paper's own commands written out."""

import re
from collections.abc import Iterator

from derive import limits
from derive.errors import InputError
from derive.language.latex.tex.commands import UNKNOWN, Macro, Macros, Meaning, Uncertain
from derive.language.latex.tex.defining import DEFINERS
from derive.language.latex.tex.machine import Endless, Machine
from derive.language.latex.tex.standard import DISPLAYS, KNOWN
from derive.language.latex.tex.tokens import END, Mismatch, Token, Tokens, tokens_of, written

_SILENT = (r"\relax", r"\protect", r"\xspace", r"\begingroup", r"\endgroup", r"\ignorespaces")
_BRACES = {r"\bgroup": "{", r"\egroup": "}"}
# Commands that take an unbraced command whole, by the number of their arguments.
_ARGUMENTS = {
    2: re.compile(r"\\(([dtcs]|nice)?frac|[dt]?binom|(over|under)set|stackrel)"),
    1: re.compile(r"\\(math(bf|rm|it|sf|bb|cal)|boldsymbol|bm|text|operatorname|ensuremath|boxed)"),
}
# These take it whole or take its first token, as the packages may have it.
_ACCENTS = re.compile(r"\\(sqrt|bar|overline|(wide)?(hat|tilde)|dot|vec)")


def expand(text: str, macros: Macros) -> str:
    """The text, with the commands that it or the macros define written out."""
    if re.search(r"\d%[^\n]*\S|\d *%\s*\Z", text):
        raise InputError(r"% begins a comment; write \% for a percentage")
    formula = _Formula(text, macros)
    try:
        return written(formula.printed())
    except RecursionError:
        raise InputError("the commands nest too deeply") from None


def definitions(text: str) -> Macros:
    """The commands that some lines of a preamble define."""
    formula = _Preamble(text, {})
    list(formula.printed())
    return formula.commands.meanings


class _Formula(Machine):
    in_formula = True

    def __init__(self, text: str, macros: Macros) -> None:
        super().__init__(text, macros)
        self.own: set[str] = set()

    def is_repeated(self, name: str) -> bool:
        """A claim's definitions take the place of all that come from elsewhere."""
        return name in self.own and self.is_taken(name) is not False

    def define(self, name: str, meaning: Meaning, everywhere: bool = False) -> None:
        self.own.add(name)
        super().define(name, meaning, everywhere)

    def printed(self) -> Iterator[Token]:
        for count, token in enumerate(iter(self.expanded, END)):
            if count > limits.FORMULA_CHARACTERS:
                raise Endless("the commands expand without end")
            self._check(token)
            if token.text in (r"\begin", r"\end"):
                yield from self._environment(token)
            elif not self.carried_out(token) and token.text not in _SILENT:
                self._brace_arguments(token.text)
                if token.text != r"\ensuremath":
                    yield Token(_BRACES.get(token.text, token.text), token.trail)

    def _check(self, token: Token) -> None:
        doubt = self.commands.meanings.get(UNKNOWN)
        named = token.is_word and token.text not in KNOWN and token.text not in DEFINERS
        if isinstance(doubt, Uncertain) and named:
            raise InputError(f"the meaning of {token.text} is not certain: {doubt.reason}")

    def _environment(self, side: Token) -> Tokens:
        name = self.environment()
        if not DISPLAYS.fullmatch(name) and self.own_environment(side.text, name):
            return ()
        (self.open if side.text == r"\begin" else self.close)(name)
        return side, *tokens_of(f"{{{name}}}")

    def _brace_arguments(self, name: str) -> None:
        r"""`\frac\total 2` divides all that `\total` stands for."""
        stream, taken = self.stream, list[Token]()
        count = next((n for n, names in _ARGUMENTS.items() if names.fullmatch(name)), 0)
        if accent := _ACCENTS.fullmatch(name):
            count = 1
        for _ in range(count):
            while (token := stream.take()).text == " ":
                taken.append(token)
            stream.push([token] * bool(token.text))
            try:
                argument = stream.argument()
            except Mismatch:  # the grammar reports it, with its position
                stream.push([token] * (token.text == "{"))
                break
            own = isinstance(self.commands.of(token), Macro)
            if own and accent and self._is_long(token):
                raise InputError(f"{name} may take all or part of {token.text}; add braces")
            taken += [Token("{"), *argument, Token("}")] if own or token.text == "{" else argument
        stream.push(taken)

    def _is_long(self, command: Token) -> bool:
        text = expand(command.text, self.commands.meanings).strip()
        return not re.fullmatch(r"(\\[A-Za-z]+\s*)?(\{([^{}]|\{[^{}]*\})*\})?|.", text)


class _Preamble(_Formula):
    """Nothing in it is printed, so a doubt matters only to the formulas that use the command."""

    in_formula = False

    def unsure(self, cause: str, command: Token = END) -> None:
        if not command.text:
            raise InputError(cause)
