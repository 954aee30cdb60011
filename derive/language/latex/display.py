"""A whole display: its lines, its number, its side conditions and its statements."""

import re
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive import limits
from derive.algebra.nodes import At, Named, Question
from derive.algebra.space import Space
from derive.algebra.tree import FOLDS
from derive.errors import InputError
from derive.language.builtins import relation
from derive.language.latex import cases
from derive.language.latex.macros import expand
from derive.language.latex.notation import find, patterns, spelled
from derive.language.latex.reader import Reader, placed
from derive.language.latex.statement import Statement
from derive.language.latex.syntax import (
    RELATIONS,
    Atom,
    Row,
    Shape,
    Unreadable,
    has,
    pieces,
    read_atoms,
    split,
    trimmed,
    typed,
)
from derive.language.plain import defined, guarded
from derive.language.scope import Declaration, Kind, Scope

_JOINS = (*RELATIONS, "+", "-", "*", "/")
_CONDITIONS = ("for", "if", "when", "where", "provided", "forall", "whenever", "as")
_CLAIMED = (At, Named, Question, *FOLDS)  # what a side condition does not hold
_TESTS = (*RELATIONS, "in", "to")
# An equation's number, an item's number, or a heading such as "Model II".
_MARKS = re.compile(
    r"(\\q?quad|\\eqno|\\hfill|\\hspace\*?\{[^{}]*\}|(?<!\\)[.,;]|((\\[ ,;]|~)\s*){2})"
    r"(\s|\\[ ,;]|~)*\((\d+\.)*\d+[a-z']?\)(?=[\s.,$]*($|\\\\|\\end|\\\]))"
    r"|^[\s$]*\d+\.\s*\\q?quad"
    r"|\\text\{\s*[A-Z][a-z]+\.? ([IVX]+|\d+|[A-Z]):?\s*\}(?!\s*[=^_(])"
)


def parse_latex(text: str, scope: Scope, space: Space, preamble: str = "") -> list[Statement]:
    """What a display says. The preamble may define commands that it uses."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(f"a formula may have at most {limits.FORMULA_CHARACTERS} characters")
    text = typed(expand(text, preamble))
    reader = Reader(scope, patterns(scope), space.ranges)
    with guarded():
        try:
            row = read_atoms(_MARKS.sub(lambda mark: " " * len(mark[0]), text))
            statements = [s for line in _lines(row) for s in _statements(reader, line)]
        except Unreadable as error:
            raise error.within(text) from None
    for statement in statements:
        for side in statement.chain.sides:
            defined(side)
    return statements


def _lines(row: Row) -> list[Row]:
    """The lines, each joined with those that carry it on. A line of dots says nothing."""
    lines: list[Row] = []
    for line in pieces(tuple(atom for atom in row if not atom.is_("&")), "\\\\"):
        line = trimmed(line)
        if all(atom.is_("...") for atom in line):
            continue
        opens = line[0].is_("-") and has(line, *RELATIONS)
        if lines and lines[-1][-1].is_(*_JOINS):
            lines[-1] += line[line[0].is_(lines[-1][-1].text) and not line[0].is_("-") :]
        elif lines and line[0].is_(*_JOINS, *_CONDITIONS) and not opens:
            lines[-1] += line
        else:
            lines.append(line)
    return lines


def _clauses(line: Row) -> list[Row]:
    """A line's parts. Punctuation parts them only where both sides have a relation."""
    parts, marks = split(line, lambda atom: atom.is_(",", ";", "gap", "and", *_CONDITIONS))
    clauses, between = [parts[0]], ()  # type: list[Row], Row
    for mark, part in zip(marks, parts[1:]):
        between += (mark,)
        if not part:
            continue
        last = clauses[-1]
        spaced = all(atom.is_("gap") for atom in between)
        if spaced and (not last or last[-1].is_(*_JOINS) or part[0].is_(*_JOINS)):
            clauses[-1] += part
        elif has(last, *_TESTS) and (has(_opened(part), *_TESTS) or len(between) > 1):
            words = sorted((a for a in between if a.is_(*_CONDITIONS, "and")), key=_is_and)
            clauses.append((*words[:1], *part))
        else:
            clauses[-1] += between + part
        between = ()
    return [trimmed(clause) for clause in clauses]


def _is_and(atom: Atom) -> bool:
    return atom.is_("and")


def _opened(row: Row) -> Row:
    row = trimmed(row)
    return row[0].parts[0] if len(row) == 1 and row[0].shape is Shape.FENCE else row


def _statements(reader: Reader, line: Row) -> Iterator[Statement]:
    *premises, line = map(trimmed, pieces(line, "implies"))
    if premises[1:] or not all([*premises, line]):
        raise InputError("an implication needs one premise and one conclusion")
    if not all(clauses := _clauses(line)):
        raise Unreadable("a formula is missing", line[0].at)
    first, *others = _as_limit(clauses)
    reader, others = _with_definitions(reader, others)
    said, tests, conditional = [first], [_condition(reader, row) for row in premises], False
    for clause in others:
        conditional = conditional or clause[0].is_(*_CONDITIONS)
        with placed(clause[0]):
            # After "and", a clause is of the same kind as the one before it.
            claimed = _is_and(clause[0]) and len(tests) == len(premises)
            clause = clause[_is_and(clause[0]) :]
            if conditional or (not claimed and _is_condition(reader, clause, first)):
                row = tuple(atom for atom in clause if not atom.is_(*_CONDITIONS, "all"))
                if has(_opened(row), *_TESTS) or not has(clause, "all", "forall"):
                    tests.append(_condition(reader, _opened(row)))
            else:
                said.append(clause)
    for clause in said:
        with placed(clause[0]):
            if len(clause) > 2 and clause[-1].text == "cases" and clause[-2].is_(*RELATIONS):
                head = reader.chain(clause[:-2])
                found = list(cases.as_statements(reader, head, clause[-2].text, clause[-1]))
            else:
                found = [Statement(reader.chain(clause))]
        yield from (replace(s, when=sp.And(s.when, *tests)) for s in found)


def _with_definitions(reader: Reader, clauses: list[Row]) -> tuple[Reader, list[Row]]:
    r"""Take out the clauses that name a new quantity, as `\text{where } y = a^2` does."""
    rest, named = [], False
    for clause in clauses:
        named = named or clause[0].is_("where")
        name, *values = pieces(clause[clause[0].is_("where", "and") :], "==")
        new = len(name) == len(values) == 1 and not find(name, 0, reader.scope, reader.notation)
        if named and new and spelled(name[0]).isidentifier():
            with placed(name[0]):
                body = reader.quantity(values[0])
            scope = reader.scope.declaring(
                [Declaration(spelled(name[0]), Kind.DEFINITION, body=body)]
            )
            reader = replace(reader, scope=scope, notation=patterns(scope))
        else:
            rest.append(clause)
    return reader, rest


def _as_limit(clauses: list[Row]) -> list[Row]:
    r"""`a_n \to b \text{ as } n \to \infty`, as an equation."""
    sides, arrows = split(clauses[0], lambda atom: atom.is_("to"))
    if len(arrows) != 1 or len(clauses) < 2 or has(clauses[0], *RELATIONS):
        return clauses
    at, approach = arrows[0].at, _opened(clauses[1][clauses[1][0].is_("as") :])
    limit = Atom(Shape.WORD, "lim", at, below=approach), Atom(Shape.FENCE, "(", at, (sides[0],))
    return [(*limit, Atom(Shape.SIGN, "==", at), *sides[1]), *clauses[2:]]


def _is_condition(reader: Reader, clause: Row, first: Row) -> bool:
    """Whether a later clause narrows the claim, as `k \\geq 1` does, or is a claim itself."""
    if _opened(clause) != clause or has(clause, "...", "in"):
        return True
    sides = pieces(clause, *RELATIONS, ",")
    uses = [find(side, 0, reader.scope, reader.notation) for side in sides if side]
    bare = [
        bool(use and use.end == len(side) and use.known.kind in (Kind.PARAMETER, Kind.INDEX))
        and not side[-1].above
        for use, side in zip(uses, sides)
    ]
    numbers = [all(a.shape is Shape.DIGIT or a.is_(".", "-") for a in side) for side in sides]
    equation = has(clause, "==", "~=")
    if any(bare) and all(map(max, bare, numbers)):
        clear = not equation
    elif equation or _condition(reader, clause).has(*_CLAIMED):
        return False
    else:  # an inequality between parameters narrows an equation, as `|a| < 1` does
        clear = has(first, "==", "~=")
    if not clear:
        raise InputError(r"this could be a condition or a claim; write \text{for} or use `given`")
    return True


def _condition(reader: Reader, row: Row) -> sp.Basic:
    """A side condition, also with lists: `0 < a, b < 1` and `n = 1, 2, \\dots`."""
    sides, signs = split(row, lambda atom: atom.is_(*RELATIONS))
    if not signs and has(row, "in"):
        cut = next(i for i, atom in enumerate(row) if atom.is_("in"))
        return sp.And(*(reader.condition(item + row[cut:]) for item in pieces(row[:cut], ",")))
    lists = [pieces(side, ",") for side in sides]
    if len(signs) == 1 and signs[0].is_("==") and has(sides[1], "..."):
        *listed, last = lists[1]
        shown = [reader.quantity(item) for item in listed if not has(item, "...")]
        if not shown or any(b - a != 1 for a, b in zip(shown, shown[1:])):
            raise InputError("a list of values must count up in ones")
        index = reader.quantity(sides[0])
        upper = sp.true if has(last, "...") else relation(index, "<=", reader.quantity(last))
        return sp.And(relation(index, ">=", shown[0]), upper)
    several = [item for items in lists if len(items) > 1 for item in items]
    inner_numbers = any(item and item[0].shape is Shape.DIGIT for item in several)
    ends = [side[0].shape is Shape.DIGIT for side in (sides[0], sides[-1]) if side]
    if not (several and signs) or inner_numbers or (len(signs) > 1 and not all(ends)):
        return reader.condition(row)
    return sp.And(
        *(
            relation(reader.value(left), sign.text, reader.value(right))
            for sign, lefts, rights in zip(signs, lists, lists[1:])
            for left in lefts
            for right in rights
        )
    )
