"""Elementwise functions of arrays, generated from expressions."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp
from jinja2 import Environment, PackageLoader, StrictUndefined

from derive.algebra.space import Space
from derive.algebra.tree import substitute
from derive.data.generation.exponents import Shift, steady
from derive.data.generation.slopes import jacobian
from derive.emit import python

IMPORTS = (
    "from collections.abc import Callable, Sequence\nfrom typing import Any\nimport numpy as np\n"
)


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str

    def function(self) -> Callable[..., Any]:
        return python.load(IMPORTS + self.source, self.name)


def elementwise(name: str, arguments: Sequence[sp.Symbol], outputs: Sequence[sp.Basic]) -> Kernel:
    """A function that returns the tuple of the outputs."""
    named = {f"_out{k}": output for k, output in enumerate(outputs)}
    return kernel(name, names(arguments), assigning(named), packed(named))


def differentiated(
    name: str,
    arguments: Sequence[sp.Symbol],
    outputs: Sequence[sp.Expr],
    by: Sequence[sp.Symbol],
    level: Collection[int] = (),
) -> Kernel:
    """A function that returns the outputs, and for each its pairs of a position and a slope.

    The slopes of the outputs whose positions are in `level` are not wanted.
    """
    outputs = [steady(output, slopes=True) for output in outputs]
    values = {f"_out{i}": output for i, output in enumerate(outputs)}
    rows = jacobian([sp.S.Zero if i in level else o for i, o in enumerate(outputs)], by)
    slopes = {f"_out{i}_by{j}": slope for i, row in enumerate(rows) for j, slope in row.items()}
    pairs = packed(packed(f"({j}, _out{i}_by{j})" for j in row) for i, row in enumerate(rows))
    lines = _lines(values | slopes, "array")
    return kernel(name, names(arguments), lines, f"{packed(values)}, {pairs}")


def kernel(name: str, arguments: Sequence[str], lines: Sequence[str], result: str) -> Kernel:
    return Kernel(
        name, render("kernel", name=name, arguments=arguments, lines=lines, result=result)
    )


def assigning(outputs: dict[str, sp.Basic], dialect: str = "array") -> list[str]:
    return _lines({name: steady(output) for name, output in outputs.items()}, dialect)


def _lines(outputs: dict[str, sp.Basic], dialect: str) -> list[str]:
    """Each shift gets a line of its own, inner ones first, so that no algebra looks inside it."""
    found = set().union(*(output.atoms(Shift) for output in outputs.values()))
    shifts = sorted(found, key=lambda shift: (len(shift.atoms(Shift)), str(shift)))
    named = {shift: sp.Symbol(f"_shift{k}") for k, shift in enumerate(shifts)}
    stages = [{symbol.name: shift.args[0]} for shift, symbol in named.items()]
    return [
        line
        for stage in filter(None, [*stages, outputs])
        for line in python.statements(
            {name: substitute(value, named) for name, value in stage.items()}, Space(), dialect
        )
    ]


def names(symbols: Iterable[sp.Symbol]) -> list[str]:
    return [python.local_name(symbol.name) for symbol in symbols]


def packed(items: Iterable[str]) -> str:
    listed = list(items)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.py.jinja").render(values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("derive.data")
    return Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
