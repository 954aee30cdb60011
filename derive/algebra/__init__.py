"""Exact mathematics on expressions. Nothing here knows about models.

- Expressions: `nodes` adds to SymPy's kinds, `tree` walks and rewrites, and `field` computes.
- Domains: a `space` says what is known of the symbols. `sample` finds its points, `splitting` and
  `cases` cut it into parts, and `domain` says where an expression has a value.
- Values: `evaluate` is exact or rigorous.
- Proofs: `sign`, and `zero` with its `normal` form and `tactics`, check each `obligation`.
- Analysis: `calculus` rests on `derivative` and `asymptotic`; `linear` solves linear systems.
- Presentation: `tidy`, `exponentials` and `powers` write a formula as an author would.
- Utilities: `graphs` searches a relation, and `memory` remembers answers.
"""
