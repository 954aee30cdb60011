"""The programs that can give a result's value, from the quickest to the safest."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.cases import cases_of
from derive.algebra.field import Field
from derive.algebra.nodes import Computed, Node, QBinomial
from derive.algebra.tree import FOLDS, outermost, piecewise, rewrite, substitute
from derive.emit.python import lattice, procedures, slopes, walks
from derive.emit.python.domains import Domain
from derive.emit.python.lower import Lowering
from derive.emit.python.nodes import Routine
from derive.emit.python.procedures.contraction import on_panels
from derive.emit.python.program import Program, Value
from derive.emit.python.stable import is_small
from derive.errors import NoMethod, NotApplicable
from derive.solve.result import Result, Status

_LARGEST = 5000  # nodes in a formula that is examined on its first trials


@dataclass(frozen=True)
class Route:
    name: str
    program: Program
    outputs: list[Value]  # the value and its error
    patient: bool = False  # an earlier route once more, now without giving up early

    @classmethod
    def of(cls, name: str, lower: Lowering, value: Value, error: Value) -> "Route":
        """A doubt leaves the point to another route, or asks mpmath for more bits."""
        program = lower.program
        if doubts := program.blocks[0].doubts:
            instead = program.name("_UNSETTLED") if lower.ties == "settled" else math.nan
            error = program.do("select", doubts > 0, instead, error)
        return cls(name, program, [value, error])

    @property
    def estimated(self) -> bool:
        return self.outputs[1].op not in ("number", "abs")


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
    panels, means = list[Route](), dict[sp.Symbol, lattice.Walk]()
    if _has_long_series(form):
        panels = _by_panels(result, domain)
        with suppress(NotApplicable, NoMethod):
            question, means = walks.restate(*walks.of_result(result), form)
    plan = _by_formula(form, domain, hasty=bool(panels))
    first, *others = plan.routes
    with suppress(ZeroDivisionError):
        if first.estimated and (early := _on_first_trials(form, domain)):
            others.insert(0, early)
    with suppress(NotApplicable):
        if means:
            others.insert(0, _by_lattice(question, means, domain, hasty=bool(panels)))
        if means and all(walk.formula is None for walk in means.values()):
            # A rate of 0 reaches few cells, but the means may cancel to hundreds of digits.
            narrow = _by_lattice(question, means, domain, narrow=True)
            plan = replace(plan, nets=[narrow, *plan.nets])
        # A lattice that restarts the formula always succeeds in the end, which panels may not.
        if panels and any(walk.formula is not None for walk in means.values()):
            panels.append(replace(others[0], patient=True))
    return replace(plan, routes=[first, *others, *panels])


def for_slope(result: Result, form: sp.Expr, variable: sp.Symbol, domain: Domain) -> list[Route]:
    """Where these fail, the runtime takes differences of the value's nets."""
    if form.has(Routine):
        raise NotApplicable("a number without a formula has no gradient")
    panels = _by_panels(result, domain, variable) if _has_long_series(form) else []
    try:
        return [*_by_formula(slopes.slope(form, variable), domain, bool(panels)).routes, *panels]
    except NotApplicable:
        return panels


def _has_long_series(form: sp.Expr) -> bool:
    return any(node.has(sp.Product, QBinomial) for node in outermost(form, sp.Sum))


def _by_panels(result: Result, domain: Domain, by: sp.Symbol | None = None) -> list[Route]:
    try:
        lower = replace(domain.lowering(), ties="doubted")
        outputs = lower.result(on_panels(*walks.of_result(result), by))
    except (NotApplicable, NoMethod):
        return []
    return [Route.of("panels", lower, *outputs)]


def _by_formula(form: sp.Expr, domain: Domain, hasty: bool = False) -> Plan:
    options: set[str] = set()

    def route(style: str, ties: str = "doubted") -> Route:
        lower = replace(domain.lowering(), style=style, options=options, haste=hasty, ties=ties)
        value, error = lower.result(form)
        if form.has(sp.Sum):  # series that cancel exactly may leave a few subnormal bits
            value = lower.program.do("select", abs(value) < lower.program.tiny, 0, value)
        return Route.of(style + "_settled" * (ties == "settled"), lower, value, error)

    direct = route("direct")
    careful, extrapolated = (
        [route(s)] if s in options else [] for s in ("careful", "extrapolated")
    )
    nets = [*extrapolated, direct, *careful]
    return Plan(
        [direct, *careful], [route(x.name, "settled") if "settled" in options else x for x in nets]
    )


def _on_first_trials(form: sp.Expr, domain: Domain) -> Route | None:
    """Exponentials often cancel exactly on the first trials, and no precision quickly shows a 0."""
    *special, (general, _) = cases_of(form)
    if general.has(*FOLDS, sp.Piecewise, Node) or not is_small(general, _LARGEST):
        return None
    exponents = sp.Tuple(*(x.exp for x in general.atoms(sp.Pow, sp.exp))).free_symbols
    cases = []
    for a in domain.arguments:
        if a.symbol in exponents and a.range.low.is_Integer and (a.range.integer or a.name == "t"):
            for value in range(a.range.low, a.range.low + (3 if a.range.integer else 1)):
                there = substitute(general, {a.symbol: value})
                if there.has(sp.nan, sp.zoo) or Field([there])(there):
                    break
                cases.append((sp.S.Zero, sp.Eq(a.symbol, value)))
    if not cases:
        return None
    lower, others = (
        replace(domain.lowering(), ties="doubted"),
        [(sp.zoo, test) for _, test in special],
    )
    early = piecewise([*others, *cases, (sp.zoo, sp.true)])
    return Route.of("early", lower, *lower.result(early))


def _by_lattice(
    question: sp.Expr,
    means: dict[sp.Symbol, lattice.Walk],
    domain: Domain,
    hasty: bool = False,
    narrow: bool = False,
) -> Route:
    lower = replace(domain.lowering(), haste=hasty, ties="doubted")
    for symbol, walk in means.items():
        lower.known[symbol] = lattice.mean(lower, walk, narrow)
    return Route.of("narrow" if narrow else "lattice", lower, *lower.result(question))
