"""Expressions as LaTeX, the way an author writes them.

Brackets have fixed sizes and factors are set apart by spaces, so that `lines` can break a formula
at any space outside braces.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from math import inf
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra import nodes
from derive.algebra.tree import FOLDS, is_indicator, unfold
from derive.emit.document import arithmetic
from derive.emit.document.measure import width
from derive.emit.document.notation import filled, group, subscripted, symbol, upright
from derive.language.scope import Kind, Scope

_CONSTANTS = {
    sp.oo: r"\infty",
    -sp.oo: r"-\infty",
    sp.true: r"\text{true}",
    sp.false: r"\text{false}",
    **dict.fromkeys([sp.nan, sp.zoo, nodes.Undefined()], r"\text{undefined}"),
}
SIGNS = {"==": "=", "!=": r"\ne", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge", "~=": r"\simeq"}
_FUNCTIONS = {
    sp.log: r"\log",
    sp.erf: r"\operatorname{erf}",
    sp.Min: r"\min",
    sp.Max: r"\max",
    sp.gamma: r"\Gamma",
}
_QUESTIONS = {
    nodes.Expectation: r"\operatorname{E}",
    nodes.Probability: r"\Pr",
    nodes.Variance: r"\operatorname{Var}",
    nodes.Covariance: r"\operatorname{Cov}",
}
_FENCES = {
    sp.Abs: (r"\lvert ", r"\rvert"),
    sp.floor: (r"\lfloor ", r"\rfloor"),
    sp.ceiling: (r"\lceil ", r"\rceil"),
}
_TALL = re.compile(r"\\(frac|sum|prod|int|binom|genfrac|begin|bigg)")


def to_latex(expr: sp.Basic, scope: Scope) -> str:
    return Printer(scope)(expr)


@dataclass(frozen=True)
class Printer:
    scope: Scope
    inline: bool = False  # in running text or a script, where nothing may be tall
    room: float = inf  # in ems; no fraction or root is made wider
    decimals: bool = False  # 0.5, not 1/2: for what was typed from a printed page
    done: dict[tuple[sp.Basic, bool], str] = field(default_factory=dict)  # large formulas repeat

    def __call__(self, expr: sp.Basic) -> str:
        if not expr.args and expr in _CONSTANTS:
            return _CONSTANTS[expr]
        if (expr, self.inline) not in self.done:
            rule = next((_RULES[kind] for kind in type(expr).__mro__ if kind in _RULES), None)
            if rule is None:
                raise TypeError(f"{type(expr).__name__} cannot be printed as LaTeX")
            self.done[expr, self.inline] = rule(self, expr)
        return self.done[expr, self.inline]

    def script(self, expr: sp.Basic) -> str:
        return re.sub(r" ([-+=]) ", r"\1", self.low(expr))

    def low(self, expr: sp.Basic) -> str:
        """With slashes for fractions, as an entry or an argument."""
        return replace(self, inline=True)(expr)

    def listed(self, parts: Iterable[sp.Basic]) -> str:
        return ", ".join(map(self, parts))

    def fenced(self, text: str, left: str = "", right: str = "") -> str:
        """Brackets that suit their contents: square around round, and larger around tall."""
        outside_scripts = re.sub(r"[_^]\{(?:[^{}]|\{[^{}]*\})*\}", "", text)
        nested = "(" in outside_scripts
        if not left:
            left, right = "[]" if nested and not re.search(r"\]", outside_scripts) else "()"
        tall = not self.inline and _TALL.search(outside_scripts)
        scale = "bigg" if tall else "big" if nested and not self.inline else ""
        return rf"\{scale}l{left}{text}\{scale}r{right}" if scale else f"{left}{text}{right}"

    def applied(self, head: str, arguments: str) -> str:
        return head + self.fenced(arguments, "(", ")")

    def factor(self, expr: sp.Basic) -> str:
        text = self(expr)
        loose = expr.is_Add or isinstance(expr, sp.Mod | sp.Rel) or text.startswith("-")
        return self.fenced(text) if loose else text

    def base(self, expr: sp.Basic) -> str:
        text = self(expr)
        closed = (sp.Symbol, nodes.At, nodes.Named, AppliedUndef, sp.binomial, sp.NumberSymbol)
        if isinstance(expr, (*closed, *_FENCES)) or re.fullmatch(r"[\d.]+", text):
            return f"{{{text}}}" if re.search(r"['^]", text) and not text.endswith(")") else text
        return self.fenced(text)

    def name(self, expr: Any) -> str:
        return symbol(expr.name, self.scope)

    def number(self, value: sp.Rational) -> str | None:
        """As a whole number or a decimal, where that is how one would write it."""
        terminating = 10**12 % value.q == 0
        if value.q == 1 or (terminating and (self.decimals or value.q % 25 == 0)):
            return f"{Decimal(f'{value.p * 10**12 // value.q}e-12'):f}".rstrip("0").rstrip(".")
        return None


def _fold(p: Printer, expr: sp.Expr) -> str:
    body, index, low, high = unfold(expr)
    if isinstance(expr, sp.Integral):
        return rf"\int_{{{p.script(low)}}}^{{{p.script(high)}}} {p.factor(body)} \,d{p(index)}"
    sign = r"\sum" if isinstance(expr, sp.Sum) else r"\prod"
    return rf"{sign}_{{{p(index)}={p.script(low)}}}^{{{p.script(high)}}} {p.factor(body)}"


def _cases(p: Printer, expr: sp.Piecewise) -> str:
    if is_indicator(expr):
        return r"\mathbf{1}" + p.fenced(p(expr.args[0][1]), r"\{", r"\}")
    rows = [
        (p.low(value), r"\text{otherwise}" if test is sp.true else rf"\text{{if }} {p.low(test)}")
        for value, test in expr.args
    ]
    block = r"\begin{cases} " + r" \\ ".join(map(" & ".join, rows)) + r" \end{cases}"
    if p.inline or width(block) > p.room:
        return p.fenced(", ".join(map(r" \;".join, rows)), r"\{", r"\}")
    return block


def _connective(p: Printer, expr: sp.Basic) -> str:
    for low, high in [expr.args, expr.args[::-1]] if len(expr.args) == 2 else []:
        rising = all(isinstance(part, sp.Lt | sp.Le) for part in (low, high))
        if isinstance(expr, sp.And) and rising and low.rhs == high.lhs:
            return f"{p(low)} {SIGNS[high.rel_op]} {p(high.rhs)}"
    word = r" \text{ and } " if isinstance(expr, sp.And) else r" \text{ or } "
    return word.join(p.fenced(p(a)) if isinstance(a, sp.And | sp.Or) else p(a) for a in expr.args)


def _at(p: Printer, expr: nodes.At) -> str:
    known = p.scope.declarations.get(expr.name)
    if p.scope.time.name == "t" and not (known and known.kind is Kind.SEQUENCE):
        return p.applied(p.name(expr), p(expr.index))
    return subscripted(p.name(expr), p.script(expr.index))


def _question(p: Printer, expr: nodes.Question) -> str:
    def clauses(part: sp.Basic) -> str:
        return p.listed(part.args if isinstance(part, sp.And | sp.Tuple) else [part])

    *arguments, given = expr.args
    condition = "" if given is sp.true else rf" \mid {clauses(given)}"
    return _QUESTIONS[type(expr)] + p.fenced(", ".join(map(clauses, arguments)) + condition)


def _named(p: Printer, expr: nodes.Named) -> str:
    known = p.scope.declarations.get(expr.name)
    if (
        known
        and known.kind is Kind.DEFINITION
        and not known.latex
        and [*expr.bindings] == [p.scope.time]
    ):
        return p(nodes.At(expr.name, *expr.bindings.values()))
    values = {p(slot): p.script(value) for slot, value in expr.bindings.items()}
    head, used = filled(p.name(expr), values) if known and known.latex else (p.name(expr), set())
    rest = [
        p(value)
        if slot == value or (known and known.kind is Kind.DEFINITION)
        else f"{p(slot)} = {p(value)}"
        for slot, value in expr.bindings.items()
        if p(slot) not in used
    ]
    return p.applied(head, ", ".join(rest)) if rest else head


def _derivative(p: Printer, expr: sp.Derivative) -> str:
    def order(count: sp.Expr) -> str:
        return "" if count == 1 else f"^{group(p(count))}"

    below = r"\,".join(f"d{p.base(x)}{order(count)}" for x, count in expr.variable_count)
    return rf"\frac{{d{order(expr.derivative_count)}}}{{{below}}} \,{p.factor(expr.expr)}"


def _matrix(p: Printer, rows: Iterable[Iterable[sp.Basic]]) -> str:
    cells = [[p.low(entry) for entry in row] for row in rows]
    if len(cells[0]) > 10:  # amsmath's limit
        return p.fenced("; ".join(map(", ".join, cells)))
    return r"\begin{pmatrix} " + r" \\ ".join(map(" & ".join, cells)) + r" \end{pmatrix}"


def _tuple(p: Printer, expr: sp.Tuple) -> str:
    if expr and all(isinstance(row, sp.Tuple) and row for row in expr):
        return _matrix(p, expr)
    return p.fenced(p.listed(expr), "(", ")")


def _dot(p: Printer, expr: nodes.Dot) -> str:
    *factors, column = expr.args
    last = _matrix(p, zip(column)) if len(column) <= 3 else rf"{p(column)}^{{\top}}"
    return " ".join([*map(p, factors), last])


def _window(p: Printer, head: str, expr: sp.Basic) -> str:
    return rf"\#_{{{head}}}({p(expr.args[1])}, {p(expr.args[2])}]"


def _passage(p: Printer, expr: nodes.Passage) -> str:
    head = r"\min" if isinstance(expr, nodes.First) else r"\max"
    return head + p.fenced(f"{p(expr.args[1])} : {p(expr.args[0])}", r"\{", r"\}")


def _at_point(p: Printer, expr: sp.Subs) -> str:
    point = ",".join(f"{p(x)}={p.script(value)}" for x, value in zip(expr.variables, expr.point))
    return f"{p.fenced(p(expr.expr))}_{{{point}}}"


def _request(p: Printer, expr: nodes.Labelled) -> str:
    if expr.name == "coefficient" and len(expr.args) == 4:
        _, series, order, variable = expr.args
        return rf"[{p.base(variable)}^{group(p.script(order))}] \,{p.factor(series)}"
    return p.applied(upright(expr.name), p.listed(expr.args[1:]))


_RULES: dict[type, Callable[[Printer, Any], str]] = {
    sp.Symbol: Printer.name,
    sp.Rational: lambda p, e: p.number(e) or arithmetic.product(p, e),
    sp.Float: lambda p, e: f"{Decimal(str(e)).normalize():f}",
    type(sp.pi): lambda p, e: r"\boldsymbol{\pi}" if "pi" in p.scope.declarations else r"\pi",
    type(sp.E): lambda p, e: arithmetic.exponential(p, sp.S.One),
    type(sp.I): lambda p, e: r"\mathrm{i}",
    sp.Add: arithmetic.addition,
    sp.Mul: arithmetic.product,
    sp.Pow: arithmetic.power,
    sp.exp: lambda p, e: arithmetic.exponential(p, e.args[0]),
    **dict.fromkeys(FOLDS, _fold),
    **dict.fromkeys(_FUNCTIONS, lambda p, e: p.applied(_FUNCTIONS[e.func], p.listed(e.args))),
    **dict.fromkeys(_FENCES, lambda p, e: p.fenced(p.low(e.args[0]), *_FENCES[e.func])),
    **dict.fromkeys(_QUESTIONS, _question),
    sp.Mod: lambda p, e: rf"{p.factor(e.args[0])} \bmod {p.base(e.args[1])}",
    sp.factorial: lambda p, e: f"{p.base(e.args[0])}!",
    sp.binomial: lambda p, e: rf"\binom{{{p.low(e.args[0])}}}{{{p.low(e.args[1])}}}",
    sp.RisingFactorial: lambda p, e: f"{p.applied('', p(e.args[0]))}_{group(p.script(e.args[1]))}",
    sp.Piecewise: _cases,
    sp.Rel: lambda p, e: f"{p(e.lhs)} {SIGNS[e.rel_op]} {p(e.rhs)}",
    sp.And: _connective,
    sp.Or: _connective,
    **dict.fromkeys([sp.Not, sp.ITE], lambda p, e: p(e.to_nnf(simplify=False))),
    sp.Tuple: _tuple,
    sp.MatrixBase: lambda p, e: _matrix(p, e.tolist()),
    sp.Derivative: _derivative,
    sp.Subs: _at_point,
    sp.Function: lambda p, e: p.applied(rf"\operatorname{{{e.func.__name__}}}", p.listed(e.args)),
    AppliedUndef: lambda p, e: p.applied(p.name(e), p.listed(e.args)),
    nodes.At: _at,
    nodes.Passage: _passage,
    nodes.Changes: lambda p, e: _window(p, r"\Delta " + p.factor(e.args[0]), e),
    nodes.Count: lambda p, e: _window(p, p.name(e), e),
    nodes.Before: lambda p, e: f"{p.base(e.args[0])}(0^-)",
    nodes.Named: _named,
    nodes.Labelled: _request,
    nodes.Computed: lambda p, e: p.applied(upright("computed"), p.listed(e.args[1:])),
    nodes.LimitOf: lambda p, e: (
        rf"\lim_{{{p(e.args[1])} \to {p.script(e.args[2])}}} {p.factor(e.args[0])}"
    ),
    nodes.QBinomial: lambda p, e: (
        rf"\genfrac{{[}}{{]}}{{0pt}}{{}}{{{p(e.args[0])}}}{{{p(e.args[1])}}}"
        f"_{group(p.script(e.args[2]))}"
    ),
    nodes.QPochhammer: lambda p, e: (
        f"{p.applied('', f'{p(e.args[0])}; {p(e.args[1])}')}_{group(p.script(e.args[2]))}"
    ),
    nodes.Kummer: lambda p, e: p.applied("{}_1F_1", "; ".join(map(p, e.args))),
    nodes.MatrixPower: lambda p, e: f"{p(e.args[0])}^{group(p.script(e.args[1]))}",
    nodes.MatrixExp: lambda p, e: r"\exp" + p.fenced(f"{p.factor(e.args[1])} {p(e.args[0])}"),
    nodes.Dot: _dot,
}
