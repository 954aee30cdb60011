"""Reading a user's data, from the disk inwards.

`sheets` reads rows, `cells` gives them types, and `tables` names the columns. `layouts` finds a
model's draws in them, as `sequences`, and `observations` checks those against the model.
"""
