"""Routines that are copied into generated modules. They need only NumPy and mpmath."""
