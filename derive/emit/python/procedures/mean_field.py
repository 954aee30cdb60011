"""The solution of a model's mean-field equation."""

import sympy as sp

from derive.emit.python.procedures.kernels import extrapolation
from derive.emit.python.procedures.tables import function_of, routine
from derive.solve.approximate.flow import Flow


def lower(flow: Flow) -> sp.Expr:
    table = [flow.start, function_of(flow.states, flow.drifts)]
    return routine(extrapolation, "_flowed", [flow.wanted], table, flow.elapsed, flow.symbols[:-1])
