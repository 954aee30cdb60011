"""Searches over a relation: what it reaches, its circles, and the items that no other covers."""

from collections.abc import Callable, Iterable, Sequence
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


def blocks(needs: Sequence[Iterable[int]]) -> list[tuple[int, ...]]:
    """The groups of positions that need each other, each after all that it needs."""
    reach = [closure([i], needs.__getitem__) for i in range(len(needs))]
    groups = {tuple(j for j in sorted(found) if i in reach[j]) for i, found in enumerate(reach)}
    return sorted(groups, key=lambda group: (len(reach[group[0]]), group))


def maximal(items: Iterable[Item], covers: Callable[[Item, Item], bool]) -> list[Item]:
    """The items that no other covers, in their order. Of two that cover each other, the first."""
    kept: list[Item] = []
    for item in items:
        if not any(covers(old, item) for old in kept):
            kept = [*(old for old in kept if not covers(item, old)), item]
    return kept
