"""The slips that printers and authors make, as small edits of a formula's text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from derive.language.names import GREEK

_SKIPPED = r"\\(?:tag|label|begin|end|text|operatorname|mathrm)\s*\{[^{}]*\}|\\q?quad\s*\(\d+\)"
_BRACKET = r"(?:\\(?:left|right|[Bb]igg?[lr]?)\s*)?[()\[\]]"
_LATEX = re.compile(rf"{_SKIPPED}|{_BRACKET}|\\[A-Za-z]+|\\.|\d+(?:\.\d+)?|\S")
_PLAIN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]\w*|[<>=!~]=|\*\*|\S")
_RELATION = re.compile(r"[<>=!~]?=|[<>]|\\(simeq|approx|equiv|[lg]eq?(slant)?)")
_ORDERS = [("<", "<=", ">", ">="), ("<", r"\le ", ">", r"\ge ")]
_WORDS = {"if", "else", "and", "or", "not", "where", "oo"}
_REACH = 8  # tokens over which a bracket is moved


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    new: str

    def applied(self, text: str) -> str:
        return text[: self.start] + self.new + text[self.end :]

    def shown(self, text: str) -> tuple[str, str]:
        """The old and the new text, with enough around them to be found just once."""
        start, end = self.start, self.end
        while start > 0 and not _is_word_boundary(text, start):
            start -= 1
        while end < len(text) and not _is_word_boundary(text, end):
            end += 1
        while (start or end < len(text)) and text.count(text[start:end].strip()) > 1:
            start = len(re.sub(r"\S*\s*$", "", text[:start], count=1))
            end += len(re.match(r"\s*\S*", text[end:])[0])  # type: ignore[index]
        new = text[start : self.start] + self.new + text[self.end : end]
        return " ".join(text[start:end].split()), " ".join(new.split())


def _is_word_boundary(text: str, at: int) -> bool:
    return text[at - 1].isspace() or text[at : at + 1].isspace()


def edits(text: str, is_latex: bool, declared: Iterable[str], culprit: str = "") -> list[Edit]:
    """The smallest and the likeliest first. If a name is the culprit, only it is changed."""
    tokens = list((_LATEX if is_latex else _PLAIN).finditer(text))
    names = [token for token in tokens if _is_name(token, text, is_latex)]
    spelled = (rf"\{name}" if name in GREEK.values() else name for name in declared)
    others = (
        [name for name in spelled if len(name) == 1 or name[0] == "\\"] if is_latex else declared
    )
    alphabet = list(dict.fromkeys([*(token[0] for token in names), *others]))
    if culprit:
        parts = culprit.split("_") if is_latex else [culprit]
        numbers = [edit for edit in _numbers(tokens) if text[edit.start : edit.end] in parts]
        return [
            *numbers,
            *_swaps([t for t in names if t[0].lstrip("\\") in parts], alphabet, is_latex),
        ]
    found = [
        *_signs(tokens, is_latex),
        *_numbers(tokens),
        *_brackets(tokens, text),
        *_shifts(tokens, names, is_latex),
        *_swaps(names, alphabet, is_latex),
        *_powers(tokens, names, is_latex),
    ]
    left = next((token.start() for token in tokens if _RELATION.fullmatch(token[0])), 0)
    return sorted(dict.fromkeys(found), key=lambda edit: edit.start < left)


def reorderings(text: str, is_latex: bool) -> list[Edit]:
    """For an inequality, which too many other edits would make true without meaning anything."""
    return [
        Edit(*token.span(), new)
        for token in (_LATEX if is_latex else _PLAIN).finditer(text)
        if re.fullmatch(r"[<>]=?|\\[lg]eq?(slant)?", token[0])
        for new in _ORDERS[is_latex]
    ]


def _is_name(token: re.Match[str], text: str, is_latex: bool) -> bool:
    if is_latex:
        return token[0].removeprefix("\\") in GREEK.values() or bool(
            re.fullmatch("[A-Za-z]", token[0])
        )
    return token[0].isidentifier() and token[0] not in _WORDS and text[token.end() :][:1] != "("


def _signs(tokens: list[re.Match[str]], is_latex: bool) -> Iterator[Edit]:
    for before, token in zip(tokens, tokens[1:]):
        opens = before[0][-1] in "([{^,&" or bool(_RELATION.fullmatch(before[0]))
        if token[0] in ("+", "-", "−"):
            yield Edit(*token.span(), "-" if token[0] == "+" else "" if opens else "+")
        elif token[0] in ("*", "/"):
            yield Edit(*token.span(), "/" if token[0] == "*" else " " if is_latex else "*")
        elif before[0] == "^" and is_latex and token[0] != "{":
            yield Edit(*token.span(), f"{{-{token[0]}}}")
        elif opens and not (before[0] == "^" and is_latex):
            yield Edit(token.start(), token.start(), "-")


def _numbers(tokens: list[re.Match[str]]) -> Iterator[Edit]:
    for before, token in zip(tokens, tokens[1:]):
        if token[0].isdecimal():
            value = int(token[0])
            yield from (Edit(*token.span(), str(new)) for new in (value + 1, value - 1) if new > 0)
            if before[0] in ("+", "-", "^"):
                yield Edit(before.start(), token.end(), "")
            if value == 1:
                yield Edit(*token.span(), "0")


def _shifts(
    tokens: list[re.Match[str]], names: list[re.Match[str]], is_latex: bool
) -> Iterator[Edit]:
    for before, token in zip(tokens, tokens[1:]):
        if token in names and len(token[0]) == 1:
            tight = before[0] in ("^", "_", "**")
            shape = "{}" if not tight else "{{{}}}" if is_latex else "({})"
            yield from (Edit(*token.span(), shape.format(token[0] + s)) for s in ("-1", "+1"))


def _swaps(names: list[re.Match[str]], alphabet: list[str], is_latex: bool) -> Iterator[Edit]:
    for token in names:
        for name in alphabet:
            if name != token[0]:
                joins = is_latex and name[0] == "\\" and token.string[token.end() :][:1].isalpha()
                yield Edit(*token.span(), name + " " * joins)


def _powers(
    tokens: list[re.Match[str]], names: list[re.Match[str]], is_latex: bool
) -> Iterator[Edit]:
    for before, token in zip(tokens, tokens[1:]):
        ends = token in names or token[0][-1] in ")]" or (is_latex and before[0] == "_")
        if ends and token[0] != "{":
            yield Edit(token.end(), token.end(), "^2")
        if token in names and not is_latex:
            yield Edit(*token.span(), f"(1 - {token[0]})")


def _brackets(tokens: list[re.Match[str]], text: str) -> Iterator[Edit]:
    for distance in range(1, _REACH):
        for i, token in enumerate(tokens):
            if re.fullmatch(_BRACKET, token[0]):
                if i >= distance and not _RELATION.fullmatch(tokens[i - distance][0]):
                    start = tokens[i - distance].start()
                    yield Edit(start, token.end(), token[0] + text[start : token.start()])
                if i + distance < len(tokens):
                    end = tokens[i + distance].end()
                    yield Edit(token.start(), end, text[token.end() : end] + token[0])
