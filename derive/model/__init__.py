"""The frozen model, its one-step operator and its structure.

`model` and `distribution` are the records. `operator` averages over one step, and `jumps` lists the
steps with their rates. `reach` bounds the states, `exploring` lists them at a point, and
`relevance` drops the variables that a question does not need. `validity` and `properties` say what
holds of a model.
"""
