"""From a question to a result. Each method says whether it applies, and why not.

`query` resolves what a file asks, `engine` splits that into means, and `methods` lists what is
tried on each. `result` has the records that pass between them.

- Methods for means: `moments`, `hierarchy`, `explicit`, `ladders`, `walks`, `clocks`, `numeric`.
- Other questions: `requests`, `approximate`, and a scenario's `opening`.
- What methods share: `split` takes a question case by case, `conditioning` divides by a chance,
  `restart` applies the Markov property, `summing` averages over a known law, and `infinity` says
  where a limit and a mean may be exchanged.
"""
