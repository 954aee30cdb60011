"""A state as a formula of the draws' history, proved by induction on the trial.

Each variable is solved after those that it reads. `scales` finds a transformation under which its
operators are linear, and `linear` solves the linear recurrence.
"""

from derive.solve.explicit.history import solve

__all__ = ["solve"]
