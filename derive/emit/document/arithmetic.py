"""Sums, products, fractions and powers as LaTeX: their order, and what goes above the line."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.algebra import nodes
from derive.algebra.tidy import ordered_terms, size
from derive.algebra.tree import FOLDS
from derive.emit.document.measure import width
from derive.emit.document.notation import group

if TYPE_CHECKING:
    from derive.emit.document.latex import Printer

_OPEN_ENDED = (*FOLDS, nodes.LimitOf, sp.Derivative)  # these reach over all that follows them
_VARYING = (nodes.Question, nodes.At, AppliedUndef)
_WORD = re.compile(r"\\(mathrm|text)")
_BESIDE = (*_OPEN_ENDED, sp.Piecewise, nodes.Dot, nodes.QBinomial, sp.binomial, nodes.Question)


def addition(p: Printer, expr: sp.Expr) -> str:
    terms = ordered_terms(expr)
    powers = {term: term.as_coeff_Mul()[1].as_base_exp() for term in terms if not term.is_Number}
    bases = {base if exponent.is_Integer else term for term, (base, exponent) in powers.items()}
    if len(powers) > 1 == len(bases):  # a polynomial in one symbol goes by degree
        better = sorted(terms, key=lambda term: powers[term][1] if term in powers else 0)
    else:
        better = sorted(terms, key=lambda term: term.has(*_VARYING))  # 1 - a + a p, not 1 + a p - a
    terms = terms if better[0].could_extract_minus_sign() else better
    first, *rest = (p.factor(t) if t.is_Add or isinstance(t, sp.Mod) else p(t) for t in terms)
    return first + "".join(f" - {text[1:]}" if text[0] == "-" else f" + {text}" for text in rest)


def product(p: Printer, expr: sp.Expr) -> str:
    content, factors = expr.as_coeff_mul()
    sign, content = "-" if content < 0 else "", abs(content)
    whole = p.number(content) is not None
    above = [content if whole else sp.Integer(content.p)]
    below = [] if whole else [sp.Integer(content.q)]
    for factor in factors:
        if factor is -sp.oo:
            sign, factor = "" if sign else "-", sp.oo
        if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            below.append(factor.base**-factor.exp)
        else:
            above.append(factor)
    above = sorted((f for f in above if f != 1), key=lambda f: _rank(p, f))
    below.sort(key=lambda f: _rank(p, f))
    if not below:
        return sign + _juxtaposed(p, above)
    if p.inline:
        return sign + _slashed(p, above, below)
    # Sums, matrices and geometric factors stand beside a fraction; so does what will not fit on it.
    tall = () if any(f.has(nodes.Question) for f in below) else _BESIDE
    geometric = [f for f in above[1:] if f.is_Pow and f.base.is_Add and not f.exp.is_Number]
    top = [f for f in above if not f.has(*tall) and f not in geometric]
    while width(fraction := _fraction(replace(p, inline=True), top, below)) > p.room:
        if not top:
            return sign + _slashed(p, above, below)
        top.remove(max(top, key=size))
    beside = [f for f in above if f not in top]
    rest = _juxtaposed(p, beside) if beside else ""
    return (sign + fraction + (r" \," if _WORD.match(rest) else " ") + rest).rstrip()


def _rank(p: Printer, factor: sp.Expr) -> tuple[Any, ...]:
    """Numbers, then letters in declared order, then brackets, functions and sums."""
    base = factor.base if factor.is_Pow else factor
    order = [
        sp.Number,
        sp.NumberSymbol,
        sp.binomial,
        sp.Symbol,
        nodes.At,
        sp.Add,
        sp.Function,
        nodes.Node,
    ]
    kind = next((i for i, kind in enumerate(order) if isinstance(base, kind)), len(order))
    names = list(p.scope.declarations)
    place = names.index(base.name) if base.is_Symbol and base.name in names else len(names)
    growing = factor.is_Pow and not factor.exp.is_Number
    late = isinstance(factor, _OPEN_ENDED), factor.has(*_VARYING)
    return *late, not factor.is_Number, kind, growing, place, size(factor), factor.sort_key()


def _juxtaposed(p: Printer, factors: list[sp.Expr]) -> str:
    text = ""
    for position, factor in enumerate(factors, 1):
        shown = p.number(factor) if factor.is_Rational and factor >= 0 else None
        shown = shown or p.factor(factor)
        if isinstance(factor, _OPEN_ENDED) and position < len(factors):
            shown = p.fenced(shown)
        words = (
            _WORD.match(shown)
            or isinstance(factor, AppliedUndef)
            or re.search(r"\\(mathrm|text)\{[^{}]*\}$|!$", text)
        )
        if text and shown[0].isdigit():
            text += r" \cdot "
        elif text:
            text += r" \," if words else " "
        text += shown
    return text or "1"


def _fraction(p: Printer, above: list[sp.Expr], below: list[sp.Expr]) -> str:
    top, bottom = (p(s[0]) if len(s) == 1 else _juxtaposed(p, s) for s in (above, below))
    return rf"\frac{{{top}}}{{{bottom}}}"


def _slashed(p: Printer, above: list[sp.Expr], below: list[sp.Expr]) -> str:
    top, bottom = _juxtaposed(p, above), _juxtaposed(p, below)
    top = p.fenced(top) if above and isinstance(above[-1], _OPEN_ENDED) else top
    bottom = p.fenced(bottom) if len(below) > 1 else bottom
    return f"{top}/{bottom}" if p.inline else rf"{top} \big/ {bottom}"


def power(p: Printer, expr: sp.Pow) -> str:
    if expr.exp.is_Rational and expr.exp < 0:
        return product(p, expr)
    if expr.exp == sp.S.Half and width(root := rf"\sqrt{{{p(expr.base)}}}") <= p.room:
        return root
    return f"{p.base(expr.base)}^{group(p.script(expr.exp))}"


def exponential(p: Printer, exponent: sp.Expr) -> str:
    e = r"\mathrm{e}" if "e" in p.scope.declarations else "e"
    if size(exponent) > 13 or exponent.has(sp.exp, *FOLDS):
        return r"\exp" + p.fenced(p(exponent))
    return e if exponent == 1 else f"{e}^{group(p.script(exponent))}"
