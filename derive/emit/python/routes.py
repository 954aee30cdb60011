"""The programs that can give a result's value, from the quickest to the safest."""

from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import Computed, QBinomial
from derive.algebra.tree import outermost, rewrite
from derive.emit.python import lattice, procedures, slopes, walks
from derive.emit.python.domains import Domain
from derive.emit.python.nodes import Routine
from derive.emit.python.program import Program, Value
from derive.errors import NotApplicable
from derive.solve.result import Result, Status


@dataclass(frozen=True)
class Route:
    name: str
    program: Program
    outputs: list[Value]  # the value and its error


@dataclass(frozen=True)
class Plan:
    routes: list[Route]  # in floats
    nets: list[Route]  # in mpmath, each where those before it fail


def numeric_form(result: Result) -> sp.Expr:
    if not isinstance(result.form, sp.Expr):
        raise NotApplicable("it is an equation, not a number")
    if result.status is Status.UNDEFINED:
        raise NotApplicable("its value does not exist")
    return rewrite(result.form, Computed, procedures.restate)


def for_value(result: Result, form: sp.Expr, domain: Domain) -> Plan:
    plan = _by_formula(form, domain)
    if any(node.has(sp.Product, QBinomial) for node in outermost(form, sp.Sum)):
        with suppress(NotApplicable):
            return replace(plan, routes=[*plan.routes, _by_lattice(result, form, domain)])
    return plan


def for_slope(form: sp.Expr, variable: sp.Symbol, domain: Domain) -> list[Route]:
    """Where these fail, the runtime takes differences of the value's nets."""
    if form.has(Routine):
        raise NotApplicable("a number without a formula has no gradient")
    try:
        return _by_formula(slopes.slope(form, variable), domain).routes
    except NotApplicable:
        return []


def _by_formula(form: sp.Expr, domain: Domain) -> Plan:
    options: set[str] = set()

    def route(style: str) -> Route:
        lower = replace(domain.lowering(), style=style, options=options)
        return Route(style, lower.program, list(lower.result(form)))

    direct = route("direct")
    careful, extrapolated = (
        [route(s)] if s in options else [] for s in ("careful", "extrapolated")
    )
    return Plan([direct, *careful], [*extrapolated, direct, *careful])


def _by_lattice(result: Result, form: sp.Expr, domain: Domain) -> Route:
    question, means = walks.restate(result, form)
    lower = domain.lowering()
    for symbol, walk in means.items():
        lower.known[symbol] = lattice.mean(lower, walk)
    return Route("lattice", lower.program, list(lower.result(question)))
