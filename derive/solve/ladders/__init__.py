"""Chains with a few phases and a level that moves by single steps, in trials or with clocks.

`ladder` finds that form in a model. There are two methods. `absorption` gives where the chain ends
and its times of passage. `stationary` gives limiting means: `guess` proposes a law, `balance`
proves it and `families` normalises it, unless `factorial` finds it from its moments.
`docs/methods/clocks.md` has the theorems.
"""
