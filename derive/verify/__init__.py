"""Checking: results against an independent oracle, and claims against results.

A `workbook` derives a file's results. `crosscheck` compares each with the `oracle` for trials or
the `generator` for clocks. `proof` judges a relation between two formulas, and `claims` a file's.
"""
