"""A model's formulas as Python that runs at whatever precision its arguments have."""

import inspect
import re
from collections.abc import Sequence
from functools import reduce
from hashlib import sha256
from types import ModuleType

import sympy as sp

from derive.algebra.nodes import QBinomial
from derive.algebra.scoped import Product
from derive.algebra.tree import unfold
from derive.emit.python.nodes import ArrayRoutine
from derive.emit.python.procedures.kernels import shared
from derive.errors import NotApplicable

_PLAIN = {sp.Abs: "abs", sp.Not: "np.logical_not"}
_PAIRED = {
    sp.Min: "np.minimum",
    sp.Max: "np.maximum",
    sp.And: "np.logical_and",
    sp.Or: "np.logical_or",
}
_ELEMENTARY = {sp.exp: "exp", sp.log: "log", sp.erf: "erf"}


def names(symbols: Sequence[sp.Symbol]) -> list[str]:
    """Names that cannot clash with Python's, with a kernel's or with each other."""
    return [re.sub(r"\W", "_", symbol.name) + "_" for symbol in symbols]


def function_of(symbols: Sequence[sp.Symbol], body: object) -> str:
    return f"lambda {', '.join(names(symbols))}: {code(body)}"


def code(part: object) -> str:
    """A formula, or nested lists of them. `one` is 1 in the kind of number at work."""
    if isinstance(part, list | tuple):
        return f"[{', '.join(map(code, part))}]"
    if not isinstance(part, sp.Basic):
        return str(part)
    if isinstance(part, QBinomial):
        (n, k, q), j = part.args, sp.Symbol("_factor")
        return code(Product((1 - q ** (n - k + j)) / (1 - q**j), (j, 1, k)))
    if isinstance(part, sp.Sum | sp.Product):
        body, index, low, high = unfold(part)
        terms = f"({code(body)} for {code(index)} in _span(one, {code(low)}, {code(high)}))"
        return (
            f"sum({terms}, 0 * one)"
            if isinstance(part, sp.Sum)
            else f"math.prod({terms}, start=one)"
        )
    args = [_operand(arg) for arg in part.args] if not part.is_Piecewise else []
    if part.is_Symbol:
        return names([part])[0]
    if part.is_Rational:
        return f"one * {part.p}" + f" / {part.q}" * (part.q != 1)
    if part.is_Add or part.is_Mul:
        return (" + " if part.is_Add else " * ").join(args)
    if part.is_Pow:  # a fraction's own power of an array would be in floats
        return f"{args[0]} ** {part.exp}" if part.exp.is_Integer else f"np.power({', '.join(args)})"
    if isinstance(part, sp.Rel):
        return f"_gap({args[0]}, {args[1]}) {part.rel_op} 0"
    if part.is_Piecewise:
        text = code(part.args[-1].expr)
        for value, test in reversed(part.args[:-1]):
            text = f"np.where({code(test)}, {code(value)}, {text})"
        return text
    if isinstance(part, sp.Mod):
        return f"_gap({args[0]}, {args[1]} * _rounded({args[0]} / {args[1]}))"
    if part.func in _PAIRED:
        return reduce(lambda a, b: f"{_PAIRED[part.func]}({a}, {b})", args)
    if part.func in _PLAIN:
        return f"{_PLAIN[part.func]}({args[0]})"
    if part.func in _ELEMENTARY or part is sp.E:
        return f'_in_kind("{_ELEMENTARY.get(part.func, "exp")}", {args[0] if args else "one"})'
    if isinstance(part, sp.floor | sp.ceiling):
        return f"_rounded({args[0]})" if isinstance(part, sp.floor) else f"-_rounded(-{args[0]})"
    raise NotApplicable(f"its model uses {type(part).__name__}, which generated code lacks")


def _operand(part: sp.Basic) -> str:
    bare = part.is_Symbol or part.func in _ELEMENTARY or part.is_Piecewise
    return code(part) if bare else f"({code(part)})"


def routine(
    kernel: ModuleType,
    entry: str,
    options: Sequence[object],
    table: Sequence[object],
    when: sp.Expr,
    parameters: Sequence[sp.Symbol],
) -> sp.Expr:
    """The call `entry(table, *options, unit, when, *parameters)`, and the source it needs."""
    listed = ", ".join(names(parameters))
    body = f"(one, {listed}):\n    return {code(table)}"
    if "_span(" in body and not hasattr(kernel, "_span"):
        raise NotApplicable("its model uses a sum or a product, which generated code lacks")
    call = ", ".join([*map(repr, options), "unit", "when", listed])
    name = f"{entry}_{sha256((body + call).encode()).hexdigest()[:6]}"
    own = f"def {name}_table{body}\n\n\n"
    own += f"def {name}(unit, when, {listed}):\n    return {entry}({name}_table, {call})\n"
    copied = [inspect.getsource(module).split('"""', 2)[2] for module in (shared, kernel)]
    source = re.sub(r"(?m)^from derive\..*\n", "", "\n".join([*copied, own]))
    return ArrayRoutine.call(name, source, when, *parameters)
