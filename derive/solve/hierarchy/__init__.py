"""Moments that never close, where every outcome rescales the distance u to one fixed point.

`terms` writes a statistic as sums of products of weights on stretches of trials. `order` puts the
stretches in order of time, which makes each product a word of weighted one-step operators.
`chain` gives what each operator does to a power of u, `kernels` what its powers and its resolvent
do, and `words` applies them. `finite` and `series` are the methods; `docs/methods/hierarchies.md`
has the theorems.
"""
