"""Results as numeric Python.

A formula is lowered to a small program that estimates its own rounding error (`lower`, `stable`,
`folds`, `estimate`, `program`). Printers write that program for scalars, arrays and numba.
`routes` adds safer programs for the points that the estimate flags, `functions` writes each public
function, and `linker` joins them with the helpers of `runtime` that they use.
"""

from derive.emit.python.module import function, load, module_source
from derive.emit.python.names import docstring, local_name
from derive.emit.python.snippets import domain_checks, statements

__all__ = [
    "docstring",
    "domain_checks",
    "function",
    "load",
    "local_name",
    "module_source",
    "statements",
]
