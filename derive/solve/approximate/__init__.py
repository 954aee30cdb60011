"""Stated approximations. Each is solved exactly, and labelled as an approximation.

`expected_operator` and `differential_equation` take the state's law as `concentrated` at its mean.
The path is then an `orbit` or a `flow`, and ends at a point of `rest` or an `attractor`. `ode` and
`series` answer those requests, the latter by `taylor` coefficients or for a `slow` rate.
"""
