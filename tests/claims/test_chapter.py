"""Every display of the chapter, as pasted, is read as `chapter.txt` says, or refused."""

import re
from functools import cache
from pathlib import Path

import pytest
import sympy as sp

from derive.algebra.space import TRIALS, Space
from derive.errors import InputError
from derive.language.latex.display import parse_latex
from derive.language.plain import parse, parse_chain
from derive.language.scope import Declaration, Kind, Scope

HERE = Path(__file__).parent
CHAPTER = HERE.parents[2] / "shared" / "sources" / "sternberg-1963.txt"
ENTRIES = {
    int(line): (names, body.strip().splitlines())
    for line, names, body in re.findall(
        r"^@(\d+)(.*)\n((?:[^@].*\n)*)", (HERE / "chapter.txt").read_text(), re.MULTILINE
    )
}
COMMON = ENTRIES.pop(0)[0]
SPACE = Space({sp.Symbol(index): TRIALS for index in "ijknv"})

pytestmark = pytest.mark.skipif(
    not CHAPTER.exists(), reason="it needs the source's text, in ../shared/sources"
)


class Lenient(Scope):
    """The chapter also writes a state without its trial."""

    def check_question(self, expr):
        return expr


@cache
def displays():
    text = CHAPTER.read_text()
    found = re.finditer(r"\$\$(.*?)\$\$", text, re.DOTALL)
    return {text.count("\n", 0, display.start()) + 1: display[0] for display in found}


def declared(entry):
    head, _, latex = (part.strip() for part in entry.partition(":="))
    name, *arguments = re.findall(r"\w+", head)
    symbols = tuple(map(sp.Symbol, arguments))
    if head[0] == "?":
        event = sp.Eq(sp.Function(name)(*symbols), 1)
        return Declaration(name, Kind.DEFINITION, latex, arguments=symbols, body=event)
    kind = Kind.FUNCTION if symbols else Kind.SEQUENCE if "[]" in head else Kind.PARAMETER
    return Declaration(name, kind, latex, arguments=symbols)


def scope_of(names):
    model = [("p", Kind.STATE), ("x", Kind.DRAW), ("y", Kind.DRAW), ("n", Kind.INDEX)]
    entries = filter(str.strip, f"{COMMON};;{names};;any_function(z)".split(";;"))
    return Lenient().declaring([*(Declaration(*pair) for pair in model), *map(declared, entries)])


def meaning(chain, when):
    return [sp.expand(side) for side in chain.sides], chain.operators, when


@pytest.mark.parametrize("line", ENTRIES)
def test_display(line):
    names, expected = ENTRIES[line]
    scope = scope_of(names)
    if expected[0].startswith("refused: "):
        with pytest.raises(InputError, match=rf"{expected[0][9:]}.*\(character \d+"):
            parse_latex(displays()[line], scope, SPACE)
        return
    wanted = []
    for statement in expected:
        chain, _, when = statement.partition(" when ")
        wanted.append(meaning(parse_chain(chain, scope), parse(when, scope) if when else sp.true))
    read = parse_latex(displays()[line], scope, SPACE)
    assert [meaning(statement.chain, statement.when) for statement in read] == wanted


def test_at_least_95_percent_are_read():
    assert ENTRIES.keys() == displays().keys()
    refused = [line for line, (_, expected) in ENTRIES.items() if expected[0].startswith("refused")]
    assert len(refused) <= 0.05 * len(ENTRIES)
