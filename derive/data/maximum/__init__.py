"""Finding the best parameters for any objective.

`search` runs `optimise` over a `region` from several starts, and `integers` does so for each value
of the whole parameters. `uncertainty` examines where the search ended.
"""
