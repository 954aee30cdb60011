"""A mean at a finite horizon: on the lattice of counts, or by collocation where there is none."""

import sympy as sp

from derive.algebra.tidy import tidy
from derive.emit.python.procedures.kernels import lattice
from derive.emit.python.procedures.long_run import collocated
from derive.emit.python.procedures.tables import function_of, routine
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Move, ordered
from derive.solve.numeric.exact import Enumeration
from derive.solve.numeric.line import line_of
from derive.solve.numeric.plan import plan_of_a_trial


def lower(procedure: Enumeration) -> sp.Expr:
    chain, space = procedure.chain, procedure.domain.space
    parameters = ordered(chain.parameters)
    if not procedure.lattice.states and len(chain.moves) > 1:
        try:
            return collocated(plan_of_a_trial(line_of(chain, space)), "trial", procedure.horizon)
        except NotApplicable:
            pass

    def rows(moves: tuple[Move, ...]) -> list[object]:
        # As one fraction, 1 - v/(1 + v) does not cancel.
        return [[tidy(move.chance, space), move.after] for move in moves]

    table = [
        rows(chain.starts),
        function_of([chain.time, *chain.states], rows(chain.moves)),
        function_of(chain.states, tidy(chain.function, space)),
    ]
    keyed = [i for i, state in enumerate(chain.states) if state not in procedure.lattice.states]
    real = [state for state in chain.compared if not chain.stays_whole(state)]
    options = [procedure.lattice.shifts, keyed, bool(real)]
    return routine(lattice, "_lattice_mean", options, table, procedure.horizon, parameters)
