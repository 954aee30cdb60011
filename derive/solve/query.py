"""Answering a query of a file: its scenario, its given values, and the results that it names."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.algebra.tree import outermost, substitute
from derive.errors import InputError
from derive.language.derivation import Derivation, Query
from derive.language.printer import to_text
from derive.model.model import Event, Model
from derive.solve import engine, methods
from derive.solve.result import Result, Solution, Status

# Gives a result of the file by name, derived and checked.
Lookup = Callable[[str], Result]


def answer(derivation: Derivation, query: Query, lookup: Lookup) -> Result:
    model = derivation.scenarios.get(query.under, derivation.model)
    asked = model or Model(derivation.space, {}, (Event({}, {}),))
    values, facts = settle(query.given, asked.space)
    asked = replace(asked, space=asked.space.assuming(*facts)).fixing(values)
    used: list[Solution] = []

    def resolved(expr: sp.Basic) -> sp.Basic:
        return substitute(expr, {node: named(node) for node in outermost(expr, nodes.Named)})

    def named(node: nodes.Named) -> sp.Basic:
        result = lookup(node.name)
        bindings = {symbol: resolved(value) for symbol, value in node.bindings.items()}
        for symbol in bindings.keys() - {*result.derivation.space.ranges}:
            raise InputError(f"{node.name} has no argument {symbol}")
        needs = [*result.conditions, *_domain(result, bindings, derivation)]
        conditions = tuple(substitute(substitute(test, bindings), values) for test in needs)
        used.append(Solution(result.form, (), (), conditions, result.status, result.notes))
        return substitute(result.form, bindings)

    question = substitute(resolved(query.question), values)
    if query.under in methods.APPROXIMATIONS:
        candidates = [(query.under.replace("_", " "), methods.APPROXIMATIONS[query.under])]
        solution = engine.first_that_applies(candidates, asked, question, query.question)
    else:
        solution = engine.solve(asked, question)
    solution = engine.joined(solution.form, [*used, solution])
    needed = tuple(
        test
        for test in solution.conditions
        if test.free_symbols <= asked.space.ranges.keys() and not decide(test, asked.space)
    )
    space = asked.space.assuming(*needed)
    return Result(
        derivation,
        query,
        model and asked,
        space,
        solution.form,
        solution.status,
        tuple(dict.fromkeys([*query.given, *needed])),
        solution.notes,
        solution.steps,
        tuple(dict.fromkeys(obligation.statement for obligation in solution.obligations)),
        _arguments(derivation, query, solution),
    )


def settle(
    conditions: Iterable[sp.Basic], space: Space
) -> tuple[dict[sp.Symbol, sp.Expr], list[sp.Basic]]:
    """Split conditions into values for symbols (`alpha == 1`) and the facts that remain."""
    values: dict[sp.Symbol, sp.Expr] = {}
    facts = []
    for test in (part for whole in conditions for part in sp.And.make_args(whole)):
        test = substitute(test, values)
        sides = [test.args, test.args[::-1]] if isinstance(test, sp.Eq) else []
        for symbol, value in sides:
            fits = space.is_integer(value) or not space.is_integer(symbol)
            if symbol.is_Symbol and symbol not in value.free_symbols and fits:
                values = {key: substitute(old, {symbol: value}) for key, old in values.items()}
                values[symbol] = value
                break
        else:
            facts.append(test)
    return values, facts


def _domain(result: Result, bindings: dict[sp.Symbol, sp.Expr], user: Derivation) -> list[sp.Basic]:
    """What must hold for a result to be used at other arguments, or by another file."""
    space = result.derivation.space
    symbols = space.needed(result.form.free_symbols)
    tests = [test for s in symbols if s in space.ranges for test in space.ranges[s].bounds(s)]
    tests += [fact for fact in space.facts if fact.free_symbols <= set(symbols)]
    if result.derivation is user:
        return [test for test in tests if test.free_symbols & bindings.keys()]
    return tests


def _arguments(derivation: Derivation, query: Query, solution: Solution) -> tuple[sp.Symbol, ...]:
    histories = {sp.Symbol(node.name) for node in solution.form.atoms(nodes.At)}
    free = solution.form.free_symbols | histories
    declared = [sp.Symbol(name) for name in derivation.scope.declarations]
    *parameters, time = derivation.order
    order = [*parameters, *(symbol for symbol in declared if symbol in histories), time]
    needed = tuple(symbol for symbol in order if symbol in free)
    if query.arguments is None:
        return needed
    if solution.status is not Status.UNDEFINED and (missing := set(needed) - set(query.arguments)):
        names = ", ".join(sorted(map(to_text, missing)))
        raise InputError(f"the result depends on {names}, which `arguments` does not list")
    return query.arguments
