"""Pickling that leaves formulas as they are.

SymPy's own pickles build each node again with its constructor, which evaluates it: `2*(a + b)`
comes back multiplied out, and an equation may come back as `True`.
"""

import io
import pickle
import sys
from typing import Any

_OWN = ("_args", "_assumptions", "_mhash")  # what every node starts with; hashes differ by process


def pack(value: Any) -> bytes:
    """`pickle.loads` is its inverse."""
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        basic = getattr(sys.modules.get("sympy.core.basic"), "Basic", None)  # never load it here
        if not (basic and isinstance(value, basic) and getattr(value, "_args", ())):
            return NotImplemented
        state: Any = object.__getstate__(value)
        attributes = {**(state[0] or {}), **state[1]}
        rest = {name: held for name, held in attributes.items() if name not in _OWN}
        return _node, (type(value), value._args, rest)


def _node(kind: type, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    from sympy import Basic

    node = Basic.__new__(kind, *arguments)
    for name, held in attributes.items():
        object.__setattr__(node, name, held)
    return node
