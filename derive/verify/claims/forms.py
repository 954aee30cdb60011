"""A side of a claim with every question in it answered."""

from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.calculus import limit
from derive.algebra.field import generators
from derive.algebra.tree import FOLDS, outermost, rewrite, substitute
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation, Query
from derive.language.printer import to_text
from derive.solve.methods import APPROXIMATIONS
from derive.solve.result import Result
from derive.verify.claims.uses import Use, use_of
from derive.verify.workbook import Workbook

Tests = tuple[sp.Basic, ...]
_CALCULUS = (sp.Derivative, nodes.LimitOf)
_PARTS = (nodes.Question, *_CALCULUS, *FOLDS)


@dataclass
class Answers:
    """Asks each question of a file once, however many claims and repairs use it."""

    workbook: Workbook
    known: dict[tuple[Derivation, Query], Result | NoMethod] = field(default_factory=dict)
    most: int | None = None  # while this is set, no more than so many are ever asked
    notes: dict[str, None] = field(
        default_factory=dict
    )  # of the results given since it was cleared

    def ask(self, file: Derivation, query: Query) -> Result:
        if (file, query) not in self.known:
            if self.most is not None and len(self.known) >= self.most:
                raise NoMethod("enough has been asked")
            own = self.workbook.books[file]
            try:
                listed = file.results.get(query.name) == query
                self.known[file, query] = own.result(query.name) if listed else own.answer(query)
            except NoMethod as refusal:
                self.known[file, query] = refusal
        if isinstance(found := self.known[file, query], NoMethod):
            raise found
        self.notes.update(dict.fromkeys(found.notes))
        return found

    def form(
        self, expr: sp.Basic, file: Derivation, under: str, given: Tests
    ) -> tuple[sp.Basic, Tests]:
        """The solved form, and the conditions under which it is right.

        The methods are told what is given, since a special case may have a formula where the
        general one has none; but not about a symbol that a sum, a limit or a derivative varies.
        """
        if not expr.has(nodes.Question, *_CALCULUS):
            return expr, ()
        varied = _varied(expr)
        usable = tuple(t for t in given if _is_algebraic(t, file) and not t.free_symbols & varied)
        needed: list[sp.Basic] = []

        def used(part: sp.Basic) -> sp.Basic:
            if not part.has(nodes.Question):
                return part
            if use := use_of(part, file):
                bindings = {}
                for symbol, value in use.bindings.items():
                    bindings[symbol], tests = self.form(value, file, under, usable)
                    needed.extend(tests)
                form, tests = self._used(replace(use, bindings=bindings), under, usable)
                needed.extend(tests)
                return form
            if isinstance(part, nodes.Question):
                return part.func(*map(used, part.args))
            # A sum or a limit around a result does bind the result's own symbols.
            return rewrite(part, nodes.Question, used)

        expr, forms = used(expr), {}
        for part in _unsolved(expr):
            query = Query(part, under=under if part.has(nodes.Question) else "", given=usable)
            result = self.ask(file, query)
            forms[part] = _quantity(result)
            needed.extend(result.needs)
        return rewrite(expr, _PARTS, lambda part: forms.get(part, part)), tuple(needed)

    def _used(self, use: Use, under: str, given: Tests) -> tuple[sp.Basic, Tests]:
        file, query, bindings = use.file, use.query, dict(use.bindings)
        time = file.scope.time
        at_last = bindings.get(time) is sp.oo
        if at_last and not query.question.has(nodes.Named):
            question = substitute(query.question, {time: bindings.pop(time)})
            query, at_last = replace(query, question=question, name=""), False
        special = [
            sp.Eq(s, value, evaluate=False) for s, value in bindings.items() if value.is_Rational
        ]
        special += [t for t in given if _is_algebraic(t, file) and not t.has(time, *use.bindings)]
        query = replace(query, given=tuple(dict.fromkeys([*query.given, *special])))
        if under and not query.under and under in (*APPROXIMATIONS, *file.scenarios):
            form, tests = self.form(query.question, file, under, query.given)
        else:
            result = self.ask(file, query)
            form, tests = _quantity(result), result.needs
        if at_last:
            form = limit(form, time, bindings.pop(time), file.space)
        return substitute(form, bindings), tuple(substitute(test, bindings) for test in tests)


def _quantity(result: Result) -> sp.Basic:
    if not isinstance(result.form, sp.Expr):
        raise InputError(f"{to_text(result.query.question)} is an equation, not a quantity")
    return result.form


def _unsolved(expr: sp.Basic) -> list[sp.Basic]:
    """The smallest parts that can be asked by themselves."""
    parts = outermost(expr, _PARTS)
    return [part for part in parts if part.has(nodes.Question, *_CALCULUS)]


def _varied(expr: sp.Basic) -> set[sp.Symbol]:
    parts = [
        part for part in expr.atoms(*FOLDS, *_CALCULUS) if part.has(nodes.Question, *_CALCULUS)
    ]
    found = {part.args[1] for part in parts if isinstance(part, nodes.LimitOf)}
    requests = (s for part in expr.atoms(nodes.Request) for s in part.args[2:] if s.is_Symbol)
    return found.union(requests, *(getattr(part, "variables", ()) for part in parts))


def _is_algebraic(test: sp.Basic, file: Derivation) -> bool:
    """A reparametrisation such as `a == exp(-b)` is better put into the answer than the model."""
    sides = test.args if isinstance(test, sp.Eq) else ()
    rational = all(part.is_Symbol for side in sides for part in generators(side))
    return rational and test.free_symbols <= file.space.ranges.keys()
