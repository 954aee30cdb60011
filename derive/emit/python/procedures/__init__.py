"""Numbers without a formula, restated as expressions that can be lowered."""

from importlib import import_module

import sympy as sp

from derive.algebra.nodes import Computed
from derive.algebra.tree import rewrite, substitute
from derive.errors import NotApplicable

# A procedure's class, and the module here whose `lower` restates it.
_MODULES = {
    "Enumeration": "enumeration",
    "Orbit": "enumeration",
    "LongRun": "long_run",
    "Flow": "mean_field",
    "Attractor": "mean_field",
    "Uniformisation": "uniformisation",
}


def restate(node: Computed) -> sp.Expr:
    procedure = node.procedure
    module = _MODULES.get(type(procedure).__name__)
    if module is None:
        raise NotApplicable("its value needs a computation that only derive itself can run")
    expr = import_module(f"{__name__}.{module}").lower(procedure)
    arguments = [rewrite(argument, Computed, restate) for argument in node.args[1:]]
    return substitute(expr, dict(zip(procedure.symbols, arguments)))
