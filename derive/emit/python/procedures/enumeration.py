"""A mean at a finite horizon: on the lattice of counts, or by collocation where there is none."""

import sympy as sp

from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import JUMPS
from derive.emit.python.procedures.kernels import lattice
from derive.emit.python.procedures.long_run import collocated
from derive.emit.python.procedures.tables import function_of, routine
from derive.errors import NotApplicable
from derive.solve.numeric.chain import Move, ordered
from derive.solve.numeric.exact import Enumeration
from derive.solve.numeric.line import line_of
from derive.solve.numeric.plan import plan_of_a_trial


def _compares_reals(expr: sp.Basic, space: Space) -> bool:
    """Whether floats could decide wrongly. They do not for a name, or a short whole number."""

    def is_safe(x: sp.Expr) -> bool:
        return x.is_Atom or (space.is_integer(x) and not x.has(sp.Pow))

    tests = expr.atoms(*JUMPS)
    return not all(is_safe(side) for test in tests for side in test.args)


def lower(procedure: Enumeration) -> sp.Expr:
    chain, space = procedure.chain, procedure.domain.space
    parameters = ordered(chain.parameters)
    whole = [state for state in chain.states if chain.stays_whole(state)]
    if not procedure.lattice.states and len(chain.moves) > 1 and len(whole) < len(chain.states):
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
    known = space.including(dict.fromkeys([*whole, chain.time], Range(integer=True)))
    sharp = "function" * _compares_reals(chain.function, known)
    exact = chain.compared | (chain.function.free_symbols & set(chain.states) if sharp else set())
    if _compares_reals(chain.steps, known) or not exact <= set(whole):
        sharp = "moves"
    starts = (value for move in chain.starts for value in (move.chance, *move.after))
    everything = sp.Tuple(*starts, chain.steps, chain.function)
    rational = not everything.has(sp.exp, sp.log, sp.erf, sp.E) and all(
        known.is_integer(power.exp) for power in everything.atoms(sp.Pow)
    )
    options = [procedure.lattice.shifts, keyed, sharp, rational]
    return routine(lattice, "_lattice_mean", options, table, procedure.horizon, parameters)
