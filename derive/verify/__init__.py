"""Checking: results against an independent oracle, and claims against results."""
