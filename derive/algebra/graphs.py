"""Two searches over a relation: all that it reaches, and the items that no other covers."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def closure(seeds: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """The seeds, and all that can be reached from them."""
    found = set(seeds)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def maximal(items: Iterable[Item], covers: Callable[[Item, Item], bool]) -> list[Item]:
    """The items that no other covers, in their order. Of two that cover each other, the first."""
    kept: list[Item] = []
    for item in items:
        if not any(covers(old, item) for old in kept):
            kept = [*(old for old in kept if not covers(item, old)), item]
    return kept
