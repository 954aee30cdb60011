"""Questions about a question. Each module is named after its function in the language.

`ode` and `series` are in `approximate`.
"""
