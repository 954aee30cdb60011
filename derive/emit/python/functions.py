"""The source of one result's function: its kernels, its domain and its docstring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import sympy as sp

from derive.algebra.nodes import Computed
from derive.algebra.tree import outermost
from derive.emit.python import domains, lanes, routes
from derive.emit.python.domains import Argument, Domain
from derive.emit.python.names import literal, paragraph
from derive.emit.python.printers import PRINTERS, tuple_text
from derive.language.printer import to_short_text, to_text
from derive.solve.result import Result, Status

_LONGEST_FORMULA = 4000  # characters in a docstring


@dataclass(frozen=True)
class Function:
    source: str
    libraries: tuple[str, ...]  # the sources of the routines that it calls
    gradient: bool


@dataclass(frozen=True)
class _Kernel:
    name: str
    signature: str
    lines: list[str]
    returns: str = "tuple[Any, Any]"
    decorator: str = ""
    loop: Sequence[str] = ()  # the lines of its compiled loop over points


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template("function.py.jinja")


def write(result: Result, public: str, stem: str, target: str) -> Function:
    """`stem` starts the private names. Raises `NotApplicable` if there can be no function."""
    form = routes.numeric_form(result)
    domain = domains.of_result(result, form)
    writer = _Writer(domain, target, [], [])
    plan = routes.for_value(result, form, domain)
    quick = writer.all_of(stem, plan.routes)
    nets = [f"{stem}__{net.name}" for net in plan.nets]
    for name, net in zip(nets, plan.nets):
        if net not in plan.routes:
            writer.scalar(name, net, "numpy")
    conditions = writer.conditions(f"{stem}__domain")
    singled_out = {s for case in outermost(form, sp.Eq) for s in case.free_symbols}
    arguments = tuple_text([argument_text(a, a.symbol in singled_out) for a in domain.arguments])

    def formula(found: Sequence[Sequence[str]], *options: str) -> str:
        listed = tuple_text([f"_Route({', '.join(kernels)})" for kernels in found])
        threads = ["spread=_threaded"] * any(len(kernels) > 2 for kernels in found)
        parts = [f"{stem}__arguments", listed, tuple_text(nets), *conditions, *options, *threads]
        return f"_Formula({', '.join(parts)})"

    formulas = {f"{stem}__arguments": arguments, f"{stem}__formula": formula(quick)}
    passed, partials = ", ".join(a.name for a in domain.arguments), []
    variables = _variables(result, domain)
    for a in variables:
        name = f"{stem}__by_{a.local}"
        slopes = writer.all_of(name, routes.for_slope(result, form, a.symbol, domain))
        formulas[name] = formula(slopes, f"by={domain.arguments.index(a)}")
        partials.append(f"{name}({passed})")
    by = ", ".join(a.name for a in variables)
    gradient = partials and {
        "name": f"{public.removeprefix('_public_')}_gradient",
        "doc": paragraph(
            f"The derivatives of {to_text(result.query.question)} by {by}, on a new first axis."
        ),
        "calls": ", ".join(partials),
    }
    source = _template().render(
        kernels=writer.kernels,
        formulas=formulas,
        formula=f"{stem}__formula",
        public=public,
        doc=_docstring(result, domain),
        passed=passed,
        gradient=gradient,
        **_entry_points(domain, stem, quick[0], target),
    )
    return Function(source, tuple(writer.libraries), bool(partials))


def _variables(result: Result, domain: Domain) -> list[Argument]:
    real = {a.symbol: a for a in domain.arguments if not a.range.integer and not a.history}
    wanted = result.query.gradient
    return [real[symbol] for symbol in (real if wanted is True else wanted or ()) if symbol in real]


def _entry_points(domain: Domain, stem: str, route: Sequence[str], target: str) -> dict[str, Any]:
    names, compiled = [a.name for a in domain.arguments], len(route) > 2
    numbers = not any(a.history for a in domain.arguments)
    floats = ", ".join(f"_float({name})" for name in names)
    wholes = (a for a in domain.arguments if a.range.integer)
    small = [f"{a.name if a.low >= 0 else f'_abs({a.name})'} <= _WHOLE" for a in wholes]
    quick = {
        "test": " and ".join([*(f"_type({name}) in _SCALARS" for name in names), *small]),
        "kernel": route[0],
        "arguments": floats if compiled else ", ".join(names),
    }
    overload = {"name": f"{stem}__overload", "kernel": compiled and route[0], "arguments": floats}
    return {
        "signature": ", ".join(f"{name}: ArrayLike" for name in names),
        "untyped": ", ".join(names),
        "array_signature": ", ".join(f"_all_{name}: Any" for name in domain.locals),
        "quick": numbers and names and quick,
        "overload": target == "numba" and overload,
    }


@dataclass(frozen=True)
class _Writer:
    domain: Domain
    target: str
    kernels: list[_Kernel]
    libraries: list[str]

    @property
    def signature(self) -> str:
        return ", ".join(f"{name}: Any" for name in self.domain.locals)

    def all_of(self, stem: str, found: Sequence[routes.Route]) -> list[list[str]]:
        """Write each route's kernels, and give their names."""
        names = []
        for route in found:
            name = f"{stem}__{route.name}"
            if route.patient:
                names.append([f"_patient({name})", f"_patient({name}_array)"])
                continue
            scalar = self.scalar(name, route, self.target)
            loop = self.kernels[-1].loop
            printed = PRINTERS["array"](route.program.blocks[0], route.outputs)
            lines = [*printed.lines, f"return {', '.join(printed.outputs)}"]
            self.kernels.append(_Kernel(f"{name}_array", self.signature, lines))
            names.append([scalar, f"{name}_array", *[f"{name}_loop"] * bool(loop)])
        return names

    def scalar(self, name: str, route: routes.Route, target: str) -> str:
        self.libraries.extend(route.program.sources)
        compiled = target == "numba" and not route.program.calls
        dialect, block = "numba" if compiled else "scalar", route.program.blocks[0]
        body, (setup, inside) = PRINTERS[dialect](block, route.outputs), self.inside(dialect)
        lines = [*setup, f"if not ({inside}):", "    return _NAN, _NAN"] if inside else []
        lines += [*body.lines, f"return {', '.join(body.outputs)}"]
        kernel = _Kernel(name, self.signature, lines)
        if compiled:
            decorator = "_compiled" if "while True:" in "".join(lines) else "_inlined"
            loop = self.point_by_point(name)
            if decorator == "_compiled" and lanes.suits(block):
                domain = [*setup, f"_inside = {inside or True}"]
                loop = lanes.loop_lines(block, route.outputs, self.domain.locals, domain)
            kernel = replace(kernel, decorator=decorator, loop=loop)
        self.kernels.append(kernel)
        return name

    def inside(self, dialect: str) -> tuple[list[str], str]:
        """The test that a point is in the domain, and the lines that it needs."""
        lower = self.domain.lowering(trusting=False)
        joint = PRINTERS[dialect](lower.program.blocks[0], self.domain.joint_tests(lower))
        tests = self.domain.own_tests("_floor" if dialect == "numba" else "floor")
        tests += [f"({test})" if " or " in test else test for test in joint.outputs]
        return joint.lines, " and ".join(tests)

    def point_by_point(self, kernel: str) -> list[str]:
        tables = [f"_all_{a.table}" for a in self.domain.arguments if a.history]
        point = ", ".join([*tables, *(f"_all_{a.local}[_i]" for a in self.domain.arguments)])
        return [
            "for _i in range(_values.size):",
            f"    _value, _error = {kernel}({point})",
            "    _values[_i], _doubts[_i] = _value, _is_doubtful(_value, _error)",
        ]

    def conditions(self, name: str) -> list[str]:
        if not self.domain.messages:
            return []
        lower = self.domain.lowering(trusting=False)
        printed = PRINTERS["array"](lower.program.blocks[0], self.domain.joint_tests(lower))
        lines = [*printed.lines, f"return {tuple_text(printed.outputs)}"]
        self.kernels.append(_Kernel(name, self.signature, lines, "tuple[Any, ...]"))
        return [name, tuple_text(list(map(literal, self.domain.messages)))]


def argument_text(argument: Argument, singled_out: bool = False) -> str:
    flags = {
        "whole": argument.range.integer,
        "history": argument.history,
        "singled_out": singled_out,
    }
    bounds = [
        repr(end).replace("1.7976931348623157e+308", "_LARGEST")
        for end in (argument.low, argument.high)
    ]
    parts = [repr(argument.name), literal(argument.domain), *bounds]
    return f"_Argument({', '.join([*parts, *(f'{flag}=True' for flag in flags if flags[flag])])})"


def _docstring(result: Result, domain: Domain) -> str:
    query, derivation = result.query, result.derivation
    asked = to_text(query.question) + (f" under {query.under}" if query.under else "")
    formula = "" if result.form.has(Computed) else to_short_text(result.form)
    if len(formula) > _LONGEST_FORMULA:
        formula = "a formula that is too long to repeat here; the appendix has it"
    heading = (query.about[:1].upper() + query.about[1:]).strip() or asked
    parts = [paragraph(heading.rstrip(".") + ".", width=84)]
    parts += [paragraph(f"{asked} = {formula}" if formula else asked, "    ", "    ")]
    described = []
    for a in domain.arguments:
        declared = derivation.scope.declarations.get(a.symbol.name)
        about = [declared.about] if declared and declared.about else []
        layout = ["an array with trials on its last axis"] * a.history
        text = "; ".join([f"{a.name} in {a.domain}", *about, *layout])
        described.append(paragraph(text, "    ", "    "))
    conditions = dict.fromkeys([*domain.conditions, *result.conditions])
    described += [paragraph(to_text(test), "    ", "    ") for test in conditions]
    if described:
        parts.append("\n".join(["Domain:", *described]))
    status = [f"Status: {result.status}."] * (result.status is not Status.PROVED)
    source = [f"Source: {derivation.table.source}"] * bool(derivation.table.source)
    parts += [paragraph(text) for text in [*status, *result.notes, *source]]
    return "\n\n".join(parts)
