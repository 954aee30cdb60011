"""The outlines of the region where a map reaches a level, by marching squares."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import isfinite

from derive.emit.document.blocks import Point
from derive.emit.document.figures.charts import Map

Node = tuple[int, int]
Crossing = tuple[Node, Node]  # a node in the region, and its neighbour outside


def outlines(chart: Map, level: float) -> Iterator[list[Point]]:
    """Closed loops, to be filled by the even-odd rule. A point with no value lies outside."""
    values = {(i, j): v for j, row in enumerate(chart.values) for i, v in enumerate(row)}
    inside = {node for node, value in values.items() if value >= level}
    following: dict[Crossing, Crossing] = {}
    for i, j in product(range(-1, len(chart.xs)), range(-1, len(chart.ys))):
        sides = list(pairwise([(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1), (i, j)]))
        crossed = [(a, b) for a, b in sides if (a in inside) != (b in inside)]
        for (a, b), (c, d) in zip(crossed, crossed[1:] + crossed[:1]):
            if a in inside:
                following[a, b] = (d, c)

    def point(near: Node, far: Node) -> Point:
        a, b = values[near], values.get(far)
        if b is None or not (isfinite(a) and isfinite(b)):
            return chart.xs[near[0]], chart.ys[near[1]]
        share = (a - level) / (a - b)
        x, y = (s[n] + share * (s[f] - s[n]) for s, n, f in zip((chart.xs, chart.ys), near, far))
        return x, y

    while following:
        crossing, loop = next(iter(following)), []
        while crossing in following:
            loop.append(point(*crossing))
            crossing = following.pop(crossing)
        # Along the frame, only the corners matter.
        neighbours = zip(loop[-1:] + loop[:-1], loop, loop[1:] + loop[:1])
        yield [
            b
            for a, b, c in neighbours
            if not (a[0] == b[0] == c[0] or a[1] == b[1] == c[1]) or a == b
        ]
