"""What each command means, and for how long: a definition ends with the group that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from derive.language.latex.tex.tokens import Token, Tokens


@dataclass(frozen=True)
class Macro:
    body: Tokens
    # What must follow the name, and then what ends each argument; empty where nothing does.
    delimiters: tuple[Tokens, ...] = ((),)
    default: Tokens | None = None  # of an optional first argument
    sized: bool = False  # a pair of brackets, which may take a star or a size first
    robust: bool = False  # `\edef` does not expand it as it does others


@dataclass(frozen=True)
class Uncertain:
    reason: str  # a clause
    body: Tokens = ()  # all that it may stand for
    lasting: bool = False  # it may change at any time, so no later definition settles it


Meaning = Macro | Uncertain | Token  # a token is a standard command or a character, from `\let`
Macros = Mapping[str, Meaning]
UNKNOWN = "unknown commands"  # the key of a doubt about all that neither the paper nor LaTeX has


@dataclass
class Group:
    closer: str
    doubt: Uncertain | None = None  # if what is defined in it may outlast it
    saved: dict[str, Meaning | None] = field(default_factory=dict)


class Commands:
    def __init__(self, macros: Macros) -> None:
        self.meanings = dict(macros)
        self.groups: list[Group] = []

    def of(self, token: Token) -> Meaning:
        return token if token.fixed else self.meanings.get(token.text, token)

    def set(self, name: str, meaning: Meaning, everywhere: bool = False) -> None:
        old = self.meanings.get(name)
        if isinstance(old, Uncertain) and old.lasting:
            meaning = Uncertain(old.reason, _bodies(old, meaning), lasting=True)
        if everywhere:
            for group in self.groups:
                group.saved.pop(name, None)
        elif self.groups:
            self.groups[-1].saved.setdefault(name, old)
        self.meanings[name] = meaning

    def doubt(
        self, name: str, why: Uncertain, other: Meaning | None = None, everywhere: bool = False
    ) -> None:
        """The name may keep its meaning, or take the other one."""
        old = self.meanings.get(name)
        if other is None or other != old or why.lasting:
            self.set(name, Uncertain(why.reason, _bodies(old, other), why.lasting), everywhere)

    def close(self, depth: int) -> None:
        """End the groups, down to this many."""
        while len(self.groups) > depth:
            group = self.groups.pop()
            for name, old in group.saved.items():
                inner = self.meanings.pop(name)
                if old is not None:
                    self.meanings[name] = old
                if group.doubt:
                    self.doubt(name, group.doubt, inner, everywhere=group.doubt.lasting)

    def reached(self, tokens: Tokens) -> Tokens:
        """The tokens, and the bodies of all the commands that they may call."""
        found, seen = list(tokens), set()
        for token in found:
            if token.text in self.meanings and token.text not in seen:
                seen.add(token.text)
                found += _bodies(self.of(token))
        return tuple(found)


def overlaid(stated: Macros, paper: Macros) -> Macros:
    """The paper's commands, and the stated ones where it has none or leaves a doubt."""
    certain = {
        name: meaning for name, meaning in paper.items() if not isinstance(meaning, Uncertain)
    }
    return {**paper, **stated, **certain}


def _bodies(*meanings: Meaning | None) -> Tokens:
    bodies = ((m,) if isinstance(m, Token) else m.body for m in meanings if m is not None)
    first, *others = [*bodies] or [()]
    # A doubt that is raised again and again must not grow.
    return first + tuple(t for body in others if not {*body} <= {*first} for t in body)
