"""Remembering the answers of pure functions that are asked the same thing again and again."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

from sympy.core.cache import CACHE

Function = TypeVar("Function", bound=Callable[..., object])

_ANSWERS = 20_000  # of each function; the 1,000 of SymPy's `cacheit` would not last one question


def remembered(function: Function) -> Function:
    """SymPy's `clear_cache` forgets these answers along with its own."""
    wrapper = lru_cache(_ANSWERS)(function)
    CACHE.append(wrapper)
    return cast(Function, wrapper)
