"""A whole display: its lines, its number, its side conditions and its statements."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, product
from math import prod

import sympy as sp

from derive import limits
from derive.algebra.nodes import At, Named, Question
from derive.algebra.space import Space
from derive.algebra.tree import FOLDS, conjuncts
from derive.errors import InputError
from derive.language.latex import cases, lists
from derive.language.latex.notation import find, patterns, spelled
from derive.language.latex.reader import Reader, placed
from derive.language.latex.spelling import typed
from derive.language.latex.statement import Statement
from derive.language.latex.syntax import (
    CONDITIONS,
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
)
from derive.language.latex.tex import Macros, expand
from derive.language.plain import Chain, defined, guarded
from derive.language.scope import Declaration, Kind, Scope

_JOINS = (*RELATIONS, "+", "-", "*", "/")
_CLAIMED = (At, Named, Question, *FOLDS)  # what a side condition does not hold
_TESTS = (*RELATIONS, "in", "to")
_MOST_VALUES = 64  # of a list, that are taken one by one
_CONDITION_OR_CLAIM = r"this could be a condition or a claim; write \text{for} or use `given`"
# An equation's number, an item's number, or a heading such as "Model II".
_MARKS = re.compile(
    r"(\\q?quad|\\eqno|\\hfill|\\hspace\*?\{[^{}]*\}|(?<!\\)[.,;]|((\\[ ,;]|~)\s*){2})"
    r"(\s|\\[ ,;]|~)*\((\d+\.)*\d+[a-z']?\)(?=[\s.,$]*($|\\\\|\\end|\\\]))"
    r"|^[\s$]*\d+\.\s*\\q?quad"
    r"|\\text\{\s*[A-Z][a-z]+\.? ([IVX]+|\d+|[A-Z]):?\s*\}(?!\s*[=^_(])"
)


def parse_latex(
    text: str, scope: Scope, space: Space, macros: Macros | None = None, rough: bool = False
) -> list[Statement]:
    r"""What a display says. `\doteq` defines, unless the claim is `rough` or a decimal follows."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(f"a formula may have at most {limits.FORMULA_CHARACTERS} characters")
    text = typed(expand(text, macros or {}))
    text = text if rough else re.sub(r"\\doteq(?![A-Za-z]|[\s&-]*\d*\.\d)", "=     ", text)
    reader = Reader(scope, patterns(scope), space.ranges)
    _check_variants(text, scope)
    with guarded():
        try:
            row = read_atoms(_MARKS.sub(lambda mark: " " * len(mark[0]), text))
            lines = _lines(row)
            statements = [s for line in lines for s in _statements(reader, line)]
            for line in lines[1:]:
                if not has(line, "==", "~=") and _is_range(reader, line):
                    raise Unreadable(_CONDITION_OR_CLAIM, line[0].at)
        except Unreadable as error:
            raise error.within(text) from None
    for statement in statements:
        for side in statement.chain.sides:
            defined(side)
    return statements


def _check_variants(text: str, scope: Scope) -> None:
    r"""`\varphi` is read as `\phi`, but a formula that has both means two things by them."""
    notation = " ".join(known.latex for known in scope.declarations.values())
    for name in re.findall(r"\\var([a-z]+)", text):
        if re.search(rf"\\{name}(?![A-Za-z])", text) and f"\\var{name}" not in notation:
            raise InputError(rf"both \{name} and \var{name} are used; give the second a `latex`")


def carries_on(before: Row, line: Row) -> bool:
    """Whether a line, with its `&`, belongs to the one before it."""
    last, start = trimmed(before)[-1], trimmed(line)[0]
    if start.is_("-") and has(line, *RELATIONS) and has(before, *RELATIONS):
        # It begins a relation of its own, unless it stands to the right of an earlier left side.
        indent = line[: line.index(start)]
        return last.is_(*_JOINS) or has(indent, "gap") or bool(indent and not before[0].is_("&"))
    return last.is_(*_JOINS) or start.is_(*_JOINS, *CONDITIONS, "and", "or")


def _lines(row: Row) -> list[Row]:
    """The lines, each joined with those that carry it on. A line of dots says nothing."""
    lines: list[Row] = []
    for line in pieces(row, "\\\\"):
        if all(atom.is_("...") for atom in trimmed(line)):
            continue
        if not lines or not carries_on(lines[-1], line):
            lines.append(_columns(line))
            continue
        last, line = trimmed(lines[-1])[-1], trimmed(_columns(line))
        if last.is_("-") and line[0].is_("-"):
            raise Unreadable("this minus could repeat the last, or add to it", line[0].at)
        while lines[-1][-1] is not last:
            lines[-1] = lines[-1][:-1]
        lines[-1] += line[last.is_(*_JOINS) and line[0].is_(last.text) :]
    return [trimmed(line) for line in lines]


def _columns(line: Row) -> Row:
    """An `&` beside a relation only aligns. Elsewhere it is a wide space, as between columns."""
    found: list[Atom] = []
    for place, atom in enumerate(line):
        after = next((a for a in line[place:] if not a.is_("&", "gap")), atom)
        if not atom.is_("&") or not found:
            found.append(atom)
        elif not (found[-1].is_(*_JOINS) or after.is_(*RELATIONS)):
            found.append(replace(atom, text="gap"))
    return tuple(found)


def _clauses(reader: Reader, line: Row) -> list[Row]:
    """A line's parts. Punctuation parts them only where both sides have a relation."""
    parts, marks = split(line, lambda atom: atom.is_(",", ";", "gap", "and", *CONDITIONS))
    clauses, between = [parts[0]], ()  # type: list[Row], Row
    for mark, part in zip(marks, parts[1:]):
        between += (mark,)
        if not part:
            continue
        last = clauses[-1]
        spaced = all(atom.is_("gap") for atom in between)
        tested = has(_opened(last), *_TESTS)
        both = tested and has(_opened(part), *_TESTS)
        if spaced and both and part[0].is_("-") and not last[-1].is_(*_JOINS):
            raise Unreadable("this could begin a relation or carry one on; add a comma", part[0].at)
        if spaced and (not last or last[-1].is_(*_JOINS) or part[0].is_(*_JOINS)):
            clauses[-1] += part
        elif both and between == (mark,) and mark.is_(",") and _shares(reader, last, part):
            clauses[-1] += between + part
        elif both or (tested and (len(between) > 1 or mark.is_(*CONDITIONS))):
            words = sorted((a for a in between if a.is_(*CONDITIONS, "and")), key=_is_and)
            clauses.append((*words[:1], *part))
        else:
            clauses[-1] += between + part
        between = ()
    return [trimmed(clause) for clause in clauses]


def _shares(reader: Reader, last: Row, part: Row) -> bool:
    """Whether the comma between them may belong to a list."""
    if has(pieces(last, *_TESTS)[-1], ","):
        return True
    last = tuple(atom for atom in last if not atom.is_(*CONDITIONS, "all"))
    with placed(part[0]):
        return lists.is_shared(reader, last, part)


def _is_and(atom: Atom) -> bool:
    return atom.is_("and")


def _opened(row: Row) -> Row:
    row = trimmed(row)
    enclosed = len(row) == 1 and row[0].shape is Shape.FENCE and row[0].text in "([{"
    enclosed = enclosed and not row[0].has_scripts
    return row[0].parts[0] if enclosed else row


def _statements(reader: Reader, line: Row) -> Iterator[Statement]:
    *premises, line = map(trimmed, pieces(line, "implies"))
    if premises[1:] or not all([*premises, line]):
        raise InputError("an implication needs one premise and one conclusion")
    if not all(clauses := _clauses(reader, line)):
        raise Unreadable("a formula is missing", line[0].at)
    first, *others = _as_limit(clauses)
    reader, others = _with_definitions(reader, others)
    assumed = [reader.condition(_opened(row)) for row in premises]
    # Conditions belong to the claims before them that have none yet.
    groups: list[tuple[list[Row], list[sp.Basic]]] = [([first], [])]
    for place, clause in enumerate(others):
        said, tests = groups[-1]
        with placed(clause[0]):
            if _narrows(reader, others[place:], said[0], bool(tests)):
                tests.append(_side_condition(reader, clause))
            elif tests:
                groups.append(([clause[_is_and(clause[0]) :]], []))
            else:
                said.append(clause[_is_and(clause[0]) :])
    for said, tests in groups:
        for clause in said:
            with placed(clause[0]):
                found = _said(reader, clause)
            for statement in found:
                cases_ = _each_value(sp.And(statement.when, *assumed, *tests))
                yield from (replace(statement, when=when) for when in cases_)


def _said(reader: Reader, clause: Row) -> list[Statement]:
    if len(clause) > 2 and clause[-1].text == "cases" and clause[-2].is_(*RELATIONS):
        head = reader.chain(clause[:-2])
        return list(cases.as_statements(reader, head, clause[-2].text, clause[-1]))
    if has(clause, ",") and has(clause, "<", "<=", ">", ">=") and not has(clause, "=="):
        tests = conjuncts(reader.condition(clause))
        if all(isinstance(test, sp.Rel) for test in tests):
            return [Statement(Chain(test.args, (test.rel_op,))) for test in tests]
    return [Statement(reader.chain(clause))]


def _each_value(when: sp.Basic) -> list[sp.Basic]:
    """A claim for `k = 1, 2, 3` is three claims."""
    options = [
        sorted(test.args, key=sp.default_sort_key) if isinstance(test, sp.Or) else [test]
        for test in conjuncts(when)
    ]
    few = prod(map(len, options)) <= _MOST_VALUES
    return [sp.And(*tests) for tests in product(*options)] if few else [when]


def _side_condition(reader: Reader, clause: Row) -> sp.Basic:
    row = _opened(tuple(dropwhile(lambda a: a.is_(*CONDITIONS, "and", "all", "gap"), clause)))
    general = has(clause, "all", "forall") and not has(row, *_TESTS)
    if general and all(_is_bare(reader, trimmed(name)) for name in pieces(row, ",", "and")):
        return sp.true
    return reader.condition(tuple(dropwhile(lambda atom: atom.is_(*CONDITIONS, "all"), row)))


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


def _narrows(reader: Reader, clauses: list[Row], claim: Row, narrowed: bool) -> bool:
    """Whether the first of these clauses is a condition, as `k \\geq 1` is, or a claim itself."""
    clause, *later = clauses
    if clause[0].is_(*CONDITIONS):
        return True
    if _is_and(clause[0]):
        if not narrowed:
            return False
        clause = clause[1:]
    equation, opened = has(clause, "==", "~="), _opened(clause)
    if opened != clause or has(clause, "in") or (equation and has(clause, ",")):
        clear = not reader.condition(opened).has(Named, Question)
    elif narrowed and equation and later and _is_marked(later[0]):
        return False  # `a = 1 if k > 1, a = 2 if k = 1`
    elif _is_range(reader, clause):
        clear = narrowed or not equation
    elif equation or reader.condition(clause).has(*_CLAIMED):
        if not narrowed:
            return False
        clear = False
    else:  # an inequality between parameters narrows an equation, as `|a| < 1` does
        clear = narrowed or has(claim, "==", "~=")
    if not clear:
        raise InputError(_CONDITION_OR_CLAIM)
    return True


def _is_marked(clause: Row) -> bool:
    return clause[0].is_("if", "when", "for") or _opened(clause) != clause


def _is_range(reader: Reader, clause: Row) -> bool:
    """Whether it relates only numbers and the names of parameters."""
    sides = pieces(clause, *RELATIONS, ",")
    bare = [_is_bare(reader, side) for side in sides]
    numbers = [all(a.shape is Shape.DIGIT or a.is_(".", "-") for a in side) for side in sides]
    return any(bare) and all(map(max, bare, numbers))


def _is_bare(reader: Reader, row: Row) -> bool:
    use = find(row, 0, reader.scope, reader.notation) if row else None
    named = use and use.end == len(row) and use.known.kind in (Kind.PARAMETER, Kind.INDEX)
    return bool(named) and not row[-1].above
