"""Symbolic derivations for stochastic learning models.

`load` reads a derivation file, `define` builds one in Python, and `compare` fits several.
"""

from importlib import import_module
from typing import Any

from derive.errors import DeriveError, InputError, NoMethod, TimeLimit

# Loaded on first use, because SymPy takes longer to import than `derive --help` may take.
_LAZY = {
    "load": "study",
    "define": "study",
    "compare": "study",
    "Study": "study",
    "Answer": "answer",
}

__all__ = ["DeriveError", "InputError", "NoMethod", "TimeLimit", *_LAZY]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    return getattr(import_module(f"derive.api.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
