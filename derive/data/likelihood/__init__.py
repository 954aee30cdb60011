"""A model's likelihood.

`forward` turns the model into a recursion over trials, and `counts` into counts where that is
possible. `layers` arranges the data, and `compiled` binds the recursion to it.
"""
