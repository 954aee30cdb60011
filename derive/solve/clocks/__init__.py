"""Methods for models with clocks. `docs/methods/clocks.md` says which models each covers.

`counts` and `capped` give the law of a count. `generating`, `passage` and `markov` reduce a
question to simpler ones, with the variables that `counters` adds. `settled` closes moments under a
scenario. Where there is no formula, `uniformisation` plans a computation with its `tallies`,
`flow` carries it out, and `balls` bounds its error.
"""
