"""Numbers without formulas: exact enumeration, and rigorous bounds.

A question becomes a `chain`. The method `exact` follows its law `forward`, by `columns` and on a
`lattice` if it has one, or its function `backward`. The method `enclosed` sees it as a `line`,
perhaps in other `coordinates`, and makes a `plan` of equations from its `transfer` operator;
`ergodic` and `barriers` say how it ends.
`residual` bounds the solution in a `chebyshev` basis, `tail` does so on a lattice, and `refine`
narrows those bounds. `slope` differentiates any such number.
"""
