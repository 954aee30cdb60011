"""A plan of stages, run in extended precision by a copy of the class that derive itself uses."""

import inspect

import sympy as sp

from derive.emit.python.nodes import Routine
from derive.solve.clocks import flow
from derive.solve.clocks.balls import Uniformisation

_ACTIONS = ("move", "condition", "binomial", "wait")
_ENTRY = f'''

def _chain_mean(width, stages, may_cut):
    """The mean that a list of stages describes, and its error; see `Flow`."""
    named = [({_ACTIONS}[int(action)], rows, duration) for action, rows, duration in stages]
    bounds = [0.0]

    class Counted(Flow):
        def evolve(self, edges, vector, duration):
            vector, bound = self.uniformise(edges, vector, duration)
            bounds.append(bound)
            return vector

    total, lost = Counted.mean(int(width), named, bool(may_cut))
    return total, lost + sum(bounds) / 50 * abs(total)  # about one rounding a step
'''


def lower(procedure: Uniformisation) -> sp.Expr:
    stages = (
        sp.Tuple(_ACTIONS.index(action), sp.Lambda(procedure.slots, rows), duration)
        for action, rows, duration in procedure.stages
    )
    source = inspect.getsource(flow).split('"""', 2)[2] + _ENTRY
    arguments = sp.Integer(len(procedure.slots)), sp.Tuple(*stages), sp.Integer(procedure.may_cut)
    return Routine.call("_chain_mean", source, *arguments)
