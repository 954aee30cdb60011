"""What a program leaves to other functions: matrices, and the routines of computed numbers."""

from __future__ import annotations

import zlib
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra import nodes
from derive.algebra.space import Space
from derive.emit.python import estimate
from derive.emit.python.estimate import Estimate
from derive.emit.python.names import local_name
from derive.emit.python.nodes import ArrayRoutine, Routine
from derive.emit.python.printers import ScalarPrinter, indented, tuple_text
from derive.emit.python.program import Program, Value
from derive.errors import NotApplicable

if TYPE_CHECKING:
    from derive.emit.python.lower import Lowering


def _call(lower: Lowering, scalar: str, array: str, *args: Value) -> Value:
    lower.program.calls = True
    return lower.program.do("call", *args, label=(scalar, array))


def digamma(lower: Lowering, expr: sp.polygamma) -> Estimate:
    order, x = expr.args
    if order != 0:
        raise NotApplicable("the derivatives of the digamma function have no numerical form")
    value = _call(lower, "_digamma({0})", "_digamma({0})", lower(x).value)
    return estimate.unstable(value, 10 * (abs(value) + 1) + lower(x).error / lower(x).value)


def dot(lower: Lowering, expr: nodes.Dot) -> Estimate:
    args: list[Value] = []

    def slot(value: Value) -> str:
        if value.op == "number":
            return repr(value.label)
        if value not in args:
            args.append(value)
        return f"{{{args.index(value)}}}"

    def matrix(rows: Iterable[Iterable[sp.Expr]]) -> str:
        entries = [[lower(entry) for entry in row] for row in rows]
        values = ", ".join(f"[{', '.join(slot(x.value) for x in row)}]" for row in entries)
        errors = ", ".join(f"[{', '.join(slot(x.error) for x in row)}]" for row in entries)
        return f"_Matrix.of([{values}], [{errors}], {slot(lower.program.one)})"

    def factor(part: sp.Basic) -> str:
        if isinstance(part, nodes.MatrixPower):
            return f"{matrix(part.args[0])}.power({slot(lower.count(part.args[1]))})"
        if isinstance(part, nodes.MatrixExp):
            rows = [[entry * part.args[1] for entry in row] for row in part.args[0]]
            return f"{matrix(rows)}.exp({slot(lower.program.unit)})"
        return matrix(part)

    row, *middle, column = expr.args
    factors = [matrix([row]), *map(factor, middle), matrix([entry] for entry in column)]
    product = " @ ".join(factors)
    pair = _call(lower, f"_plain_entry(lambda: {product})", f"({product}).entry()", *args)
    return _pair(lower, pair)


def routine(lower: Lowering, expr: Routine) -> Estimate:
    lower.program.sources.append(expr.source)
    if isinstance(expr, ArrayRoutine):
        name, operands, spread = expr.name, expr.args[2:], "_at_once"
    else:
        operands = sorted(expr.free_symbols, key=str)
        name, spread = _adapter(lower, expr, operands), "_one_by_one"
    args = [lower(operand).value for operand in operands]
    slots = [f"{{{i}}}" for i in range(len(args))]
    scalar = f"_routine({', '.join([name, '_UNIT', *slots])})"
    array = f"{spread}({', '.join([name, '_UNIT', '{live}', *slots])})"
    pair = _pair(lower, _call(lower, scalar, array, *(args or [lower.program.one])))
    return replace(pair, relative=1.0)


def _adapter(lower: Lowering, expr: Routine, symbols: Sequence[sp.Symbol]) -> str:
    """Define a function of the symbols that builds the routine's arguments and calls it."""
    definitions: list[str] = []

    def define(own: Sequence[sp.Symbol], seen: Sequence[sp.Symbol], body: sp.Basic) -> list[str]:
        program = Program()
        known = {s: Estimate(program.name(local_name(s.name))) for s in [*seen, *own]}
        inner = type(lower)(program, Space(), ChainMap(known))
        outputs, nested = list[Value](), list[str]()

        def text(part: sp.Basic) -> str:
            if isinstance(part, sp.Tuple):
                return tuple_text(list(map(text, part)))
            if isinstance(part, sp.Lambda):
                definitions.append(name := f"_part{len(definitions)}")
                first, *rest = define(part.variables, [*seen, *own], part.expr)
                nested.extend([f"def {name}{first}", *rest])
                return name
            outputs.append(inner(part).value if isinstance(part, sp.Expr) else inner.test(part))
            return f"{{{len(outputs) - 1}}}"

        layout = text(body)
        printer = ScalarPrinter(program.blocks[0], outputs)
        result = (expr.name if body is arguments else "") + layout.format(*printer.outputs)
        signature = ", ".join(f"{local_name(s.name)}: Any" for s in own)
        return [f"({signature}) -> Any:", *indented([*nested, *printer.lines, f"return {result}"])]

    arguments = sp.Tuple(*expr.args[2:])
    source = "\n".join(define(symbols, [], arguments))
    name = f"_computed_{zlib.crc32(source.encode()):08x}"
    lower.program.sources.append(f"def {name}{source}\n")
    return f"_adapted({name})"


def extrapolated(lower: Lowering, terms: Value, most: int, value: Value, error: Value) -> Estimate:
    """The sum of a series that may have been cut off. Only mpmath runs it."""
    text = f"_extrapolated({{0}}, {most}, {{1}}, {{2}}, {{3}})"
    return _pair(lower, _call(lower, text, text, terms, value, error, lower.program.unit))


def _pair(lower: Lowering, pair: Value) -> Estimate:
    value, error = (_call(lower, f"{{0}}[{i}]", f"{{0}}[{i}]", pair) for i in (0, 1))
    return replace(estimate.unstable(value, error), fragile=True)
