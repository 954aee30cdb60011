"""One module a theorem; docs/checker.md states each with its hypotheses.

`linear` ties a system of moments to the model, and `sequences` ties a formula to the system.
`exchange` and `contraction` pass from the limit of the means to the mean of the limit.
`backward` proves a mean that is known from every first state.
`induction` proves an explicit formula, and `one_step` a recurrence between means.
"""
