"""Lines of Python for those who write their own loops, such as simulators."""

from collections.abc import Mapping, Sequence

import sympy as sp

from derive.algebra.space import Space
from derive.emit.python import domains
from derive.emit.python.functions import argument_text
from derive.emit.python.names import literal
from derive.emit.python.printers import PRINTERS


def statements(outputs: Mapping[str, sp.Basic], space: Space, dialect: str) -> list[str]:
    """Lines that assign each output, in stable forms but with no estimate of the error.

    A symbol is read from its `local_name`. The dialect is "array", "scalar" or "numba".
    """
    symbols = sorted(sp.Tuple(*outputs.values()).free_symbols, key=str)
    lower = domains.of_symbols(space, symbols, {}).lowering()
    values = [lower(x).value if isinstance(x, sp.Expr) else lower.test(x) for x in outputs.values()]
    printed = PRINTERS[dialect](lower.program.blocks[0], values)
    return printed.lines + [f"{name} = {text}" for name, text in zip(outputs, printed.outputs)]


def domain_checks(symbols: Sequence[sp.Symbol], space: Space) -> list[str]:
    """Lines that raise `ValueError` unless these symbols, numbers or arrays, are in the space."""
    domain = domains.of_symbols(space, symbols, {})
    lines = [f"{argument_text(a)}.accept({a.local})" for a in domain.arguments]
    lower = domain.lowering(trusting=False)
    printed = PRINTERS["array"](lower.program.blocks[0], domain.joint_tests(lower))
    lines += printed.lines
    for test, message in zip(printed.outputs, domain.messages):
        lines += [f"if not np.all({test}):", f"    raise ValueError({literal(message)})"]
    return lines
