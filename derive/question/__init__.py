"""What a question means, in terms of the model's own step. The checker trusts this package.

`means` writes a question by plain means, and `goal` compiles a mean: a first law, stretches of time
over which one operator acts, and a function to average. For that, `paths` makes each statistic of
a path part of the state, and `times` puts the question's times in order. `growth` reads how an
endless statistic behaves, and `divisors` where a question may divide by zero.
"""
