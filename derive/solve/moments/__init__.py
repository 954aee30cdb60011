"""Means of polynomials in the state, where the operator maps a few monomials to each other."""
