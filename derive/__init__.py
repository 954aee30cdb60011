"""Symbolic derivations for stochastic learning models."""
