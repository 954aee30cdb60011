"""Means of polynomials in the state, where the operator maps a few monomials to each other.

`schedule` turns a question into stretches of time, and `closure` finds the moments that each needs,
in `coordinates`. `closed` and `varying` solve that system, and `narrate` tells how. The other
methods reduce a question to simpler ones (`counts`, `listed`, `mixture`, `termwise`), or follow a
few trials (`unrolled`).
"""
