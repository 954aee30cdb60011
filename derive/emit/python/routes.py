"""The programs that can give a result's value, from the quickest to the safest."""

from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.nodes import Computed
from derive.algebra.tree import rewrite
from derive.emit.python import procedures
from derive.emit.python.domains import Domain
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
    routes: list[Route]
    nets: list[Route] = field(default_factory=list)  # in mpmath, if the first route fails there
    # The routes to the derivative by each argument that was asked for, by its position.
    slopes: dict[int, list[Route]] = field(default_factory=dict)


def numeric_form(result: Result) -> sp.Expr:
    if not isinstance(result.form, sp.Expr):
        raise NotApplicable("it is an equation, not a number")
    if result.status is Status.UNDEFINED:
        raise NotApplicable("its value does not exist")
    return rewrite(result.form, Computed, procedures.restate)


def plan(result: Result, form: sp.Expr, domain: Domain) -> Plan:
    return Plan([_direct("direct", form, domain)], [], {p: [] for p in _positions(result, domain)})


def _direct(name: str, form: sp.Expr, domain: Domain) -> Route:
    lower = domain.lowering()
    return Route(name, lower.program, list(lower.result(form)))


def _positions(result: Result, domain: Domain) -> list[int]:
    real = {
        a.symbol: i for i, a in enumerate(domain.arguments) if not a.range.integer and not a.history
    }
    wanted = result.query.gradient
    return [real[s] for s in (real if wanted is True else wanted or ()) if s in real]
