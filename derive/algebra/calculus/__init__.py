"""Derivatives, limits and closed sums on a domain. Each refuses with `NotApplicable`.

`slopes`, `limits` and `sums` have one each, and share the `branches` of a formula. `gosper` sums
hypergeometric terms, and `recurrence` solves recurrences of first order with it.
"""

from derive.algebra.calculus.limits import continued, limit
from derive.algebra.calculus.slopes import differentiate
from derive.algebra.calculus.sums import closed_sum

__all__ = ["closed_sum", "continued", "differentiate", "limit"]
