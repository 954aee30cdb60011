"""The deterministic paths that approximate a model's mean."""

import sympy as sp

from derive.emit.python.procedures.kernels import extrapolation, iteration
from derive.emit.python.procedures.tables import function_of, routine
from derive.solve.approximate.attractor import Attractor
from derive.solve.approximate.flow import Flow


def lower(path: Flow | Attractor) -> sp.Expr:
    if isinstance(path, Attractor):
        table = [path.start, function_of(path.states, path.updates)]
        return routine(iteration, "_attracted", [path.wanted], table, sp.S.One, path.symbols)
    table = [path.start, function_of(path.states, path.drifts)]
    return routine(extrapolation, "_flowed", [path.wanted], table, path.elapsed, path.symbols[:-1])
