"""Answering a query of a file: its scenario, its given values, and the results that it names."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import combine, settle
from derive.algebra.sign import decide
from derive.algebra.space import Space, index_range
from derive.algebra.tree import FOLDS, rewrite, substitute, unfold
from derive.check.formulas import Rejected
from derive.check.theorem import NoRule, Theorem, prove
from derive.check.witness import Parts
from derive.errors import InputError, NoMethod
from derive.language.derivation import Derivation, Query
from derive.language.printer import to_text
from derive.model.model import Event, Model
from derive.solve import engine, methods
from derive.solve.conditioning import where_varied
from derive.solve.result import Result, Solution, Status, joined

# Gives a result of the file by name, derived and checked.
Lookup = Callable[[str], Result]


def answer(derivation: Derivation, query: Query, lookup: Lookup) -> Result:
    model = derivation.scenarios.get(query.under, derivation.model)
    asked = model or Model(derivation.space, {}, (Event({}, {}),))
    values, facts = settle(query.given, asked.space)
    # A derivative or a limit must move its variable, so that gets its value only afterwards.
    late = {s: values.pop(s) for s in _moving(query.question) if s in values and s != asked.time}
    asked = replace(asked, space=asked.space.assuming(*facts)).fixing(values)
    used: list[Solution] = []

    def resolved(expr: sp.Basic, space: Space) -> sp.Basic:
        return rewrite(expr, (nodes.Named, *FOLDS), lambda node: named(node, space))

    def named(node: sp.Basic, space: Space) -> sp.Basic:
        if not node.has(nodes.Named):
            return node
        if isinstance(node, FOLDS):
            body, index, low, high = unfold(node)
            inner = space.including({index: index_range(node)})
            return node.func(
                resolved(body, inner), (index, resolved(low, space), resolved(high, space))
            )
        result = lookup(node.name)
        bindings = {symbol: resolved(value, space) for symbol, value in node.bindings.items()}
        conditions = _needs(node, result, bindings, values, space, result.derivation is derivation)
        if result.derivation is not derivation and any(
            map(result.model.is_random, result.conditions) if result.model else ()
        ):
            raise NoMethod(f"the model of {node.name} is not shown to be valid")
        presumed = tuple(substitute(substitute(t, bindings), values) for t in result.presumed)
        needed = tuple(test for test in conditions if test not in presumed)
        known = {s for s, own in asked.space.ranges.items() if space.ranges.get(s) is own}
        if not all(test.free_symbols <= known for test in needed):
            raise NoMethod(f"{to_text(node)} may leave the domain of {node.name}")
        presumed = tuple(test for test in presumed if test.free_symbols <= known)
        used.append(Solution(result.form, (), (), needed, result.status, result.notes, presumed))
        return substitute(result.form, bindings)

    question = substitute(resolved(query.question, asked.space), values)
    if query.under in methods.APPROXIMATIONS:
        candidates = [(query.under.replace("_", " "), methods.APPROXIMATIONS[query.under])]
        solution = engine.first_that_applies(candidates, asked, question, query.question)
    else:
        solution = engine.solve(asked, question)
    general = asked.space
    asked, form = asked.fixing(late) if late else asked, substitute(solution.form, late)
    tidied = (used or late) and isinstance(form, sp.Expr)
    solution = joined(combine(form, asked.space) if tidied else form, [*used, solution])
    varied = where_varied(question, solution.conditions, general)
    solution = replace(solution, conditions=tuple(substitute(test, late) for test in varied))
    presumed = [substitute(test, late) for test in solution.presumed]
    if any(decide(test, asked.space) is False for test in presumed):
        solution, presumed = replace(solution, form=nodes.Undefined(), status=Status.UNDEFINED), []
    elif any(decide(test, asked.space) is False for test in solution.conditions):
        raise NoMethod(f"no method for {to_text(query.question)} at these values")
    needed = tuple(test for test in solution.conditions if not decide(test, asked.space))
    space = asked.space.assuming(*(test for test in needed if not asked.is_random(test)))
    presumed = [test for test in dict.fromkeys(presumed) if not decide(test, space)]
    result = Result(
        derivation,
        query,
        model and asked,
        space,
        solution.form,
        solution.status,
        tuple(dict.fromkeys([*query.given, *needed, *presumed])),
        solution.notes,
        solution.steps,
        tuple(dict.fromkeys(obligation.statement for obligation in solution.obligations)),
        tuple(presumed),
        None
        if used or late or query.under
        else _theorem(asked, question, solution, (*needed, *presumed)),
    )
    missing = set(result.variables(result.form)) - set(result.arguments)
    if missing and result.status is not Status.UNDEFINED:
        names = ", ".join(sorted(map(to_text, missing)))
        raise InputError(f"the result depends on {names}, which `arguments` does not list")
    return result


def _theorem(
    model: Model, question: sp.Basic, solution: Solution, conditions: tuple[sp.Basic, ...]
) -> Theorem | None:
    """The whole answer, if the checker has accepted each of its means."""
    within = replace(model, space=model.space.assuming(*conditions))
    known = tuple(theorem for theorem in solution.lemmas if theorem.covers(within))
    if not known or solution.form.has(nodes.Computed):
        return None
    parts = Parts(list({theorem.question: theorem.lemma for theorem in known}.values()))
    try:
        return prove(model, question, solution.form, conditions, parts, known)
    except NoRule:
        return None
    except Rejected as reason:
        raise NoMethod(
            f"the checker rejects the formula for {to_text(question)}: {reason}"
        ) from None


def _moving(question: sp.Basic) -> list[sp.Symbol]:
    """The variables of derivatives, limits and series."""
    found = {symbol for node in question.atoms(sp.Derivative) for symbol in node.variables}
    found |= {node.args[1] for node in question.atoms(nodes.LimitOf)}
    for node in question.atoms(nodes.Request):
        found |= set({"series": node.args[2:3], "coefficient": node.args[3:]}.get(node.name, ()))
    return sorted(found, key=str)


def _needs(
    node: nodes.Named,
    result: Result,
    bindings: dict[sp.Symbol, sp.Expr],
    values: dict[sp.Symbol, sp.Expr],
    space: Space,
    own: bool,
) -> tuple[sp.Basic, ...]:
    """What is not yet known to hold, of all that a result needs at these arguments."""
    home = result.derivation.space
    for symbol, value in bindings.items():
        if symbol not in home.ranges:
            raise InputError(f"{node.name} has no argument {symbol}")
        if value.is_infinite:
            raise InputError(f"write limit({node.name}, {symbol}, oo) for {to_text(node)}")
        if home.is_integer(symbol) and value.is_Rational and not value.is_Integer:
            raise InputError(f"{to_text(node)} lies outside its domain: {symbol} is whole")
    symbols = home.needed(result.form.free_symbols | bindings.keys())
    tests = [test for s in symbols if s in home.ranges for test in home.ranges[s].bounds(s)]
    tests += [fact for fact in home.facts if fact.free_symbols <= set(symbols)]
    tests = [test for test in tests if not own or test.free_symbols & bindings.keys()]
    found = []
    for test in [*result.conditions, *tests]:
        here = substitute(substitute(test, bindings), values)
        if (verdict := decide(here, space)) is False and test in tests:
            raise InputError(
                f"{to_text(node)} lies outside its domain, which needs {to_text(test)}"
            )
        found += [] if verdict else [here]
    return tuple(found)
