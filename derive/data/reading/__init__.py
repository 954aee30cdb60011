"""Reading a user's data, from the disk inwards.

`sheets` reads rows, `headers` finds the one that names the columns, `tables` holds those, and
`cells` gives them types. `layouts` finds a model's draws in them, as `sequences`. `suspects`
refuses what only looks like a subject, and `observations` checks the rest against the model.
"""
