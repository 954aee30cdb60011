"""Reading LaTeX as it is pasted from a paper.

`macros` writes out the paper's commands, `syntax` gives rows of atoms, `display` parts them into
statements, and `reader` gives each its meaning from the symbol table. Whatever has two readings
is refused, with its position.
"""
