"""Generated code for simulators and likelihoods.

`kernels` turns expressions into functions of arrays, with their `slopes` and the draws'
`densities`. `simulator` writes a model's steps, and `runtime` has the loops that drive them.
`exponents` keeps them from overflowing, and `rounding` from deciding a tie by its errors.
"""
