"""Closed forms of u A^k v and u exp(A t) v, and of chains of these.

The chain's generating function (its Laplace transform, in continuous time) is rational.
Its partial fractions are the formula, its pole at 1 (at 0) is the limit, and it has no
singularity in the parameters, so a special case is found by substituting into it.
"""
