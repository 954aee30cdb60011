"""Absorption on a lattice: follow the law for many trials, and bound what is still undecided.

This serves where the answer is too flat at the barriers for polynomials to converge quickly.
"""

from dataclasses import replace

from flint import arb, ctx

from derive.solve.numeric import forward, residual
from derive.solve.numeric.lattice import Lattice
from derive.solve.numeric.line import Line
from derive.solve.numeric.plan import Plan, between_barriers

_MOST_STATES = 900_000


def bound(line: Line, lattice: Lattice, plan: Plan, size: int) -> arb | None:
    """The change still to come at x is at most a constant times (x - low)(high - x)."""
    constant = residual.largest_unknown(plan, min(size, 64))
    if constant is None:
        return None
    functions = between_barriers(line), (line.x - line.low) * (line.high - line.x)
    trials = size**2 // 64
    try:
        # Near a barrier, each step of a ball through a fraction widens it by a few bits.
        with ctx.workprec(ctx.prec + 3 * trials):
            mean, undecided = (
                forward.mean(replace(line.chain, function=f), lattice, {}, trials, _MOST_STATES)
                for f in functions
            )
    except forward.TooLarge:
        return None
    return mean + arb(0, (constant * undecided).upper())
