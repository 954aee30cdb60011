"""TeX's tokens, read from files and from what commands put back."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate


@dataclass(frozen=True, slots=True)
class Token:
    text: str  # a command with its backslash, or one character
    trail: str = field(default="", compare=False)  # the spaces after it that TeX passes over
    fixed: bool = False  # it has its standard meaning, whatever has been defined since

    @property
    def is_command(self) -> bool:
        return len(self.text) > 1

    @property
    def is_word(self) -> bool:
        return len(self.text) > 2 or self.text[1:].isalpha()


Tokens = tuple[Token, ...]
END = Token("")


class Mismatch(Exception):
    """What follows a command is not what the command takes."""


@dataclass
class File:
    text: str
    letters: str = ""  # what else may stand in a command's name, such as @
    doubtful: bool = False  # TeX may not be reading it
    at: int = 0


_PROSE = re.compile(r"[^\\{}$%&]*")


@cache
def _pattern(letters: str) -> re.Pattern[str]:
    return re.compile(
        r"(?:%[^\n]*(?:\n[ \t]*)?)*+(?:"
        r"(?P<quoted>\\(?:[Vv]erb\*?|lstinline(?:\[[^\]\n]*\])?|mintinline\{\w*\})"
        r"(?P<mark>[^\w\s\\{}@*\[]).*?(?P=mark)"
        r"|\\(?:url|href|lstinline|mintinline\{\w*\})\{(?:[^{}\n]|\{[^{}\n]*\})*\})"
        rf"|(?P<word>\\[A-Za-z{letters}]+)(?P<trail>\s*)|(?P<space>\s+)|(?P<other>\\?(?s:.))|\Z)"
    )


class Stream:
    def __init__(self, text: str) -> None:
        self.inputs: list[File | list[Token]] = [File(text)]

    @property
    def letters(self) -> str:
        return "".join(file.letters for file in self.files[-1:])

    @property
    def file(self) -> File | None:
        """The file that is being read, unless tokens have been put back."""
        return top if self.inputs and isinstance(top := self.inputs[-1], File) else None

    @property
    def files(self) -> list[File]:
        return [source for source in self.inputs if isinstance(source, File)]

    def push(self, tokens: Sequence[Token]) -> None:
        if tokens:
            self.inputs.append(list(reversed(tokens)))

    def take(self) -> Token:
        while self.inputs:
            top = self.inputs[-1]
            if isinstance(top, list):
                if len(top) == 1:
                    self.inputs.pop()
                return top.pop()
            if top.at < len(top.text) and (found := _pattern(top.letters).match(top.text, top.at)):
                top.at = found.end()
                if found["space"]:
                    return Token(" ", found["space"][1:])
                if not found.lastgroup:  # a comment ends the file
                    continue
                return Token(found["word"] or found["other"] or r"\verb", found["trail"] or "")
            self.inputs.pop()
        return END

    def visible(self) -> Token:
        while (token := self.take()).text == " ":
            pass
        return token

    def peek(self) -> Token:
        """The next token that is no space. Nothing is used up."""
        seen = [self.take()]
        while seen[-1].text == " ":
            seen.append(self.take())
        self.push([token for token in seen if token is not END])
        return seen[-1]

    def skip(self, text: str) -> bool:
        """Take this token, if it is next."""
        return self.peek().text == text and bool(self.visible())

    def skip_prose(self) -> None:
        if (file := self.file) and (found := _PROSE.match(file.text, file.at)):
            file.at = found.end()

    def skip_past(self, text: str) -> None:
        """Pass over characters as a verbatim environment does."""
        if file := self.file:
            end = file.text.find(text, file.at)
            file.at = len(file.text) if end < 0 else end + len(text)
        else:
            self.delimited(tokens_of(text))

    def argument(self) -> Tokens:
        """One token, or what a pair of braces holds."""
        token = self.visible()
        if token.text == "{":
            return self._until((Token("}"),))
        if token.text in ("", "}"):
            self.push([token] * (token is not END))
            raise Mismatch
        return (token,)

    def optional(self) -> Tokens | None:
        return self.delimited((Token("]"),)) if self.skip("[") else None

    def delimited(self, ending: Tokens) -> Tokens:
        """Up to the ending, outside braces. Braces around the whole are dropped."""
        found = self._until(ending)
        depths = _depths(found)
        return found[1:-1] if len(found) > 1 and all(depths[:-1]) else found

    def _until(self, ending: Tokens) -> Tokens:
        found: list[Token] = []
        depth = 0
        while (token := self.take()) is not END:
            found.append(token)
            if not depth and token == ending[-1] and tuple(found[-len(ending) :]) == ending:
                return tuple(found[: -len(ending)])
            depth += (token.text == "{") - (token.text == "}")
            if depth < 0:
                break
        self.push(found)
        raise Mismatch

    def drop_pending(self) -> Tokens:
        """Remove all that has been put back since the file was last read."""
        dropped: list[Token] = []
        while self.inputs and isinstance(top := self.inputs[-1], list):
            dropped += reversed(top)
            self.inputs.pop()
        return tuple(dropped)


def _depths(tokens: Tokens) -> list[int]:
    return list(accumulate((token.text == "{") - (token.text == "}") for token in tokens))


def tokens_of(text: str) -> Tokens:
    return tuple(iter(Stream(text).take, END))


def written(tokens: Iterable[Token]) -> str:
    """Text that reads as these tokens."""
    parts: list[str] = []
    for token in tokens:
        if parts and token.text.isalpha() and parts[-1][0] == "\\" and parts[-1][-1].isalpha():
            parts.append(" ")
        parts.append(token.text + token.trail)
    return "".join(parts)
