"""Formulas and tables at a given width, for one fragment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import sympy as sp

from derive.algebra import nodes
from derive.algebra.scoped import kind_of
from derive.algebra.tidy import name_parts, size
from derive.algebra.tree import conjuncts, is_indicator, outermost, substitute
from derive.emit.document.blocks import Math, Span, Text, series
from derive.emit.document.latex import SIGNS, Printer
from derive.emit.document.lines import NUMBER, laid_out
from derive.emit.document.measure import width
from derive.emit.document.notation import subscripted
from derive.language.scope import Scope

_LONGEST = 2500  # symbols; nobody reads a longer formula on paper

_GLOSSARY: dict[type, Text] = {
    nodes.QBinomial: (
        Math(r"\genfrac{[}{]}{0pt}{}{a}{b}_q = \prod_{i=1}^{b} (1 - q^{a-b+i})/(1 - q^i)"),
        " is the ",
        Math("q"),
        "-binomial coefficient",
    ),
    nodes.QPochhammer: (
        Math(r"(a; q)_k = \prod_{i=0}^{k-1} (1 - a q^i)"),
        " is the ",
        Math("q"),
        "-Pochhammer symbol",
    ),
    sp.RisingFactorial: (Math(r"(a)_k = a (a + 1) \cdots (a + k - 1)"), " is the rising factorial"),
    nodes.Kummer: (Math("{}_1F_1"), " is Kummer’s confluent hypergeometric function"),
    nodes.Changes: (
        Math(r"\#_{\Delta f}(a, b]"),
        " counts the changes of ",
        Math("f"),
        " in the interval ",
        Math("(a, b]"),
    ),
    nodes.Count: (
        Math(r"\#_{c}(a, b]"),
        " counts the events of clock ",
        Math("c"),
        " in the interval ",
        Math("(a, b]"),
    ),
    nodes.Before: (Math("0^-"), " is the moment just before the opening event"),
    nodes.Last: ("the maximum of an empty set is 0",),
    sp.Piecewise: (Math(r"\mathbf{1}\{\cdot\}"), " is 1 where its condition holds and 0 elsewhere"),
}


@dataclass(frozen=True)
class Line:
    """Sides with signs between them, and the case in which the whole holds."""

    sides: Sequence[sp.Basic]
    signs: Sequence[str] = ()  # "==" where there are too few
    label: str = ""
    when: sp.Basic = sp.true
    otherwise: bool = False  # it holds where none of the lines before it does


def stated(expr: sp.Basic, label: str = "") -> Line:
    if isinstance(expr, sp.Rel):
        return Line(expr.args, (expr.rel_op,), label)
    return Line((expr,), (), label)


@dataclass(frozen=True)
class Typesetter:
    scope: Scope
    room: float  # the width of the text, in ems
    decimals: bool = False
    folds: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)  # a formula, and its name
    defined: set[type] = field(default_factory=set)  # the special notation explained so far

    def math(self, expr: sp.Basic) -> Math:
        if size(expr) > _LONGEST // 4:
            return Math(r"\text{(too long to print)}")
        return Math(Printer(self.scope, True, self.room / 2, self.decimals)(self._folded(expr)))

    def conditions(self, tests: Sequence[sp.Basic]) -> list[Span]:
        parts = (part for test in tests for part in conjuncts(test))
        return series([self.math(part)] for part in dict.fromkeys(parts))

    def display(self, lines: Sequence[Line], end: str = ".") -> list[Span]:
        """The displays, then the parts that they name, then any notation that is new."""
        lines = [part for line in lines for part in self._by_cases(line)]
        whole = sp.Tuple(*(self._folded(sp.Tuple(line.when, *line.sides)) for line in lines))
        named, parts = self._shortened(whole)
        if size(named) + sum(size(value) for _, value in parts) > _LONGEST:
            first = lines[0]
            head = first.sides[0] if size(first.sides[0]) < _LONGEST else sp.Symbol("F")
            remark = f"has a formula of {size(whole)} symbols, too long to print{end} "
            return [*self._displays([Line((head,), label=first.label)], ""), remark]
        lines = [replace(old, when=new[0], sides=new[1:]) for old, new in zip(lines, named)]
        spans = self._displays(lines, "," if parts else end)
        listed = [(name, value) for name, value in parts if self._too_wide(value)]
        if shown := [Line(part) for part in parts if part not in listed]:
            spans += ["where", *self._displays(shown, "," if listed else end)]
        if listed:
            entries = (self._entries(*part) for part in listed)
            spans += ["and " if shown else "where ", *series(entries, "; ", "; "), f"{end} "]
        return spans + (self.glossary(whole) if end == "." else [])

    def glossary(self, expr: sp.Basic) -> list[Span]:
        used = {
            kind_of(node)
            for node in expr.atoms(*_GLOSSARY)
            if is_indicator(node) or not node.is_Piecewise
        }
        new = [kind for kind in _GLOSSARY if kind in used - self.defined]
        self.defined.update(new)
        return ["Here ", *series((_GLOSSARY[k] for k in new), ", and "), ". "] if new else []

    def _by_cases(self, line: Line) -> list[Line]:
        """A line for each case, where the cases are too long to stand behind one brace."""
        *head, last = line.sides
        if not (head and last.is_Piecewise and line.when is sp.true) or is_indicator(last):
            return [line]
        if size(last) < 60 and width(Printer(self.scope)(last)) < 0.6 * self.room:
            return [line]
        (value, test), *rest = last.args
        labels = (line.label and f"{line.label}:case{number}" for number in count(1))
        others = (
            Line((head[0], v), line.signs[-1:], next(labels), t, t is sp.true) for v, t in rest
        )
        return [replace(line, sides=(*head, value), when=test), *others]

    def _folded(self, expr: sp.Basic) -> sp.Basic:
        """With the file's own definitions named, unless an equation would then say nothing."""
        short = substitute(expr, self.folds)
        sound = len(set(short.args)) == len(set(expr.args)) or short in self.folds.values()
        return short if sound else expr

    def _displays(self, lines: Sequence[Line], end: str) -> list[Span]:
        printer = Printer(self.scope, False, self.room - NUMBER - 3, self.decimals)
        formulas = []
        for position, line in enumerate(lines, 1):
            first, *rest = map(printer, line.sides)
            signs = [*line.signs, *["=="] * len(rest)]
            latex = first + "".join(f" {SIGNS[sign]} {side}" for sign, side in zip(signs, rest))
            if line.when is not sp.true:
                latex += rf" \quad \text{{if }} {self.math(line.when).latex}"
            latex += r" \quad \text{otherwise}" * line.otherwise
            mark = end if position == len(lines) else ","
            formulas.append((latex + mark, line.label))
        return [*laid_out(formulas, self.room)]

    def _shortened(self, expr: sp.Basic) -> tuple[sp.Basic, list[tuple[sp.Symbol, sp.Basic]]]:
        """With names for matrices, and for the repeated parts of a formula of several lines."""
        taken = {s.name[0] for s in outermost(expr, sp.Symbol)}
        taken |= {(d.latex or d.name)[0] for d in self.scope.declarations.values()}
        letter, matrix = (
            next((c for c in cs if c not in taken), cs[0]) for cs in ("ABCDKWZ", "MGHQ")
        )
        sides = [side for line in expr for side in line]
        printer = Printer(self.scope)
        if all(size(side) < 200 and width(printer(side)) < 0.8 * self.room for side in sides):
            return expr, []
        powers = outermost(expr, (nodes.MatrixPower, nodes.MatrixExp))
        matrices = list(dict.fromkeys(power.args[0] for power in powers))
        names = (
            [matrix] if len(matrices) == 1 else [f"{matrix}_{i + 1}" for i in range(len(matrices))]
        )
        symbols = list(map(sp.Symbol, names))
        body = sp.Tuple(expr.xreplace(dict(zip(matrices, symbols))), *matrices)
        long = any(size(s) > 200 or width(printer(s)) > 0.9 * self.room for s in sides)
        (expr, *matrices), parts = name_parts(body, letter=letter) if long else (body, [])
        return expr, [*parts, *zip(symbols, matrices)]

    def _too_wide(self, value: sp.Basic) -> bool:
        matrix = isinstance(value, sp.Tuple)
        return matrix and (len(value) > 10 or width(Printer(self.scope)(value)) > self.room - 4)

    def _entries(self, name: sp.Symbol, rows: sp.Tuple) -> list[Span]:
        shown = self.math(name)
        entries = (
            [Math(f"{subscripted(shown.latex, f'{i},{j}')} = {self.math(entry).latex}")]
            for i, row in enumerate(rows, 1)
            for j, entry in enumerate(row, 1)
            if entry != 0
        )
        shape = Math(rf"{len(rows)} \times {len(rows)}")
        return ["the ", shape, " matrix ", shown, " is zero but for ", *series(entries)]
