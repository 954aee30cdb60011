"""A result at other arguments, and where a claim that uses results and trials has a meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import decide
from derive.algebra.space import TIMES, TRIALS, Range, Space, index_range
from derive.algebra.tree import FOLDS, conjuncts, outermost, rewrite, substitute, unfold
from derive.errors import InputError
from derive.language.derivation import Derivation, Query
from derive.language.printer import to_text
from derive.language.scope import Kind


@dataclass(frozen=True)
class Use:
    """A question of a file, with some parameters set to other values."""

    file: Derivation
    query: Query
    bindings: dict[sp.Symbol, sp.Expr]


def use_of(node: sp.Basic, file: Derivation) -> Use | None:
    """`moment(n=n+1)`, or `E(a | p_1 == b)`, whose condition sets a parameter."""
    if isinstance(node, nodes.Named):
        owner, query = file.owner(node.name)
        start = owner.model.start if owner.model else {}
        bindings = {start.get(symbol, symbol): value for symbol, value in node.bindings.items()}
        for symbol in node.bindings:
            if start.get(symbol, symbol) not in owner.space.ranges:
                raise InputError(f"{node.name} has no argument {symbol}")
        return Use(owner, query, {s: value for s, value in bindings.items() if s != value})
    if isinstance(node, nodes.MOMENTS) and file.model and not isinstance(node.args[-1], sp.Tuple):
        tests, parameters = conjuncts(node.args[-1]), file.model.parameters
        setting = [t for t in tests if isinstance(t, sp.Eq) and t.lhs in parameters]
        if setting and not any(file.model.is_random(test) for test in setting):
            rest = sp.And(*(test for test in tests if test not in setting))
            query = Query(node.func(*node.args[:-1], rest))
            return Use(file, query, {t.lhs: t.rhs for t in setting if t.lhs != t.rhs})
    return None


def inlined(expr: sp.Basic, file: Derivation) -> sp.Basic:
    """With each result written as its question, where that asks the same of the same model."""
    parameters = set(file.model.parameters if file.model else ())
    questions = {}
    for node in outermost(expr, nodes.Named):
        use = use_of(node, file)
        if (
            use
            and use.file is file
            and not use.query.under
            and not parameters & use.bindings.keys()
        ):
            question = inlined(use.query.question, file)
            if not (use.bindings and question.has(nodes.Named)):
                questions[node] = substitute(question, use.bindings)
    return rewrite(expr, nodes.Named, lambda node: questions.get(node, node))


def is_pathwise(expr: sp.Basic, file: Derivation) -> bool:
    """Whether a state or a draw stands outside every expectation."""
    parts = outermost(expr, (nodes.Question, nodes.At))
    return any(isinstance(p, nodes.At) and file.model and file.model.is_random(p) for p in parts)


def is_given_state(question: sp.Basic) -> bool:
    """Whether it is conditional on a quantity, as `E(x[n] | p[n])` is, and so is random."""
    return not isinstance(question, nodes.Labelled) and isinstance(question.args[-1], sp.Tuple)


def needs(expr: sp.Basic, file: Derivation, space: Space) -> Iterator[sp.Basic]:
    """The conditions, not yet known to hold, under which each trial and each argument exists."""
    if not expr.has(nodes.At, nodes.Question):
        return
    if isinstance(expr, FOLDS):
        body, index, low, high = unfold(expr)
        inner = space.including({index: index_range(expr)})
        for test in needs(body, file, inner):
            ends = [end for end in (low, high) if not end.is_infinite]
            yield from (substitute(test, {index: end}) for end in ends)
        return
    if isinstance(expr, nodes.Passage | nodes.LimitOf):
        body, variable = expr.args[:2]
        inner = space.including({variable: space.ranges.get(variable, TRIALS)})
        yield from (test for test in needs(body, file, inner) if not test.has(variable))
        return
    if isinstance(expr, sp.Derivative):
        for use in filter(None, (use_of(node, file) for node in expr.atoms(nodes.Named))):
            for test in (substitute(test, use.bindings) for test in use.query.given):
                if isinstance(test, sp.Eq) and (test.lhs - test.rhs).has(*expr.variables):
                    raise InputError(
                        f"{to_text(expr)} varies a result that is given {to_text(test)}"
                    )
    if isinstance(expr, sp.Piecewise):
        for value, test in expr.args:
            yield from needs(test, file, space)
            yield from needs(value, file, space.assuming(test))
            space = space.assuming(sp.Not(test))
        return
    for test in _requirements(expr, file, space):
        random = is_pathwise(test, file) or any(map(is_given_state, test.atoms(nodes.Question)))
        if not random and not decide(test, space):
            yield test
    for part in expr.args:
        yield from needs(part, file, space)


def _requirements(node: sp.Basic, file: Derivation, space: Space) -> Iterator[sp.Basic]:
    values: list[tuple[sp.Expr, Range]] = []
    if isinstance(node, nodes.At) and file.model and file.model.is_random(node):
        values.append((node.index, TIMES if file.model.continuous else TRIALS))
    elif use := use_of(node, file):
        domains, bindings = use.file.space, use.bindings
        yield from (substitute(test, bindings) for test in use.query.given)
        # Another file's result holds on that file's domains, which may be narrower.
        foreign = set() if use.file is file else _depends_on(use)
        facts = (fact for fact in domains.facts if fact.has(*bindings, *foreign))
        yield from (substitute(fact, bindings) for fact in facts)
        for symbol, known in domains.ranges.items():
            low, high = substitute(known.low, bindings), substitute(known.high, bindings)
            moved = replace(known, low=low, high=high)
            if symbol in bindings or symbol in foreign or moved != known:
                values.append((bindings.get(symbol, symbol), moved))
    for value, known in values:
        if value is sp.oo and known.high is sp.oo:
            continue
        if known.integer and not space.is_integer(value) and not value.has(nodes.Passage):
            raise InputError(f"in {to_text(node)}, {to_text(value)} need not be a whole number")
        yield from known.bounds(value)


def _depends_on(use: Use) -> set[sp.Symbol]:
    return {
        *use.query.question.free_symbols,
        *(use.file.model.parameters if use.file.model else ()),
    }


def free_states(exprs: sp.Basic, file: Derivation) -> dict[sp.Symbol, Range]:
    """A state without a trial, as in `f(p) = ...`, stands for any first value of it."""
    found = {}
    for node in outermost(exprs, (sp.Symbol, nodes.Changes, nodes.Before)):
        known = file.scope.declarations.get(node.name) if node.is_Symbol else None
        if known and known.kind in (Kind.STATE, Kind.DRAW, Kind.CLOCK) and file.model:
            means = outermost(exprs, nodes.MOMENTS)
            averaged = any(node in outermost(mean.args[0], sp.Symbol) for mean in means)
            start = file.model.start.get(node)
            if start not in file.space.ranges or averaged or is_pathwise(exprs, file):
                file.scope.check_question(node)
            found[node] = file.space.ranges[start]
    return found
