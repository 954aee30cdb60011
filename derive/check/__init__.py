"""The checker. It alone makes a `Theorem`, and it imports no solver.

`theorem.prove` takes a model, a question, a formula, conditions and a `witness`. It works out from
the first four what must hold, by one of its `rules`, and uses the witness only to see that it does.
`certificate` saves all five as a file, and checks such a file.
"""
