"""Stated approximations. Each is solved exactly, and labelled as an approximation."""
