"""Reading LaTeX as it is pasted from a paper.

`tex` writes out the paper's commands, `spelling` gives each sign one spelling, `syntax` gives rows
of atoms, `display` parts them into statements, and `reader` gives each its meaning from the symbol
table. Every token is used or refused, and so is whatever has two readings, with its position.
"""
