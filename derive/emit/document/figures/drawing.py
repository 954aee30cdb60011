"""A chart as lines and labels on the page.

Only Python's own arithmetic is used, so the same numbers give the same bytes on every machine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import groupby, pairwise
from math import isfinite

from derive.emit.document.blocks import Drawing, Math, Point, Shape, Tag, Text
from derive.emit.document.columns import extent
from derive.emit.document.figures.charts import Curve, Curves, Map
from derive.emit.document.figures.contours import outlines
from derive.errors import InputError

# Told apart by readers with any colour vision; the dashes tell them apart in grey.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = {"dashed": (4.0, 2.5), "dotted": (1.0, 1.8), "dashdot": (5.0, 2.0, 1.0, 2.0)}
_PALE, _DEEP = (240, 246, 252), (8, 58, 122)
_WIDEST = 330.0
_EM = 8.6  # points to an em of the labels
_LINE = 11.0


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    ticks: Sequence[Decimal]
    start: float = 0.0  # on the page
    end: float = 1.0

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    @property
    def marks(self) -> list[tuple[float, Text]]:
        return [(self(float(tick)), [_number(tick)]) for tick in self.ticks]

    @property
    def margin(self) -> float:
        """The width of its numbers."""
        return _EM * max(extent(text) for _, text in self.marks) + 5


def drawn(chart: Curves | Map, room: float) -> Drawing:
    width = min(room, _WIDEST)
    return _map(chart, width) if isinstance(chart, Map) else _curves(chart, width)


def _number(tick: Decimal) -> Math:
    if not tick or -4 <= tick.adjusted() < 6:
        return Math(f"{tick if tick else abs(tick):f}")
    return Math(rf"{tick.scaleb(-tick.adjusted()).normalize():f} \cdot 10^{{{tick.adjusted()}}}")


def _axis(values: Sequence[float], outward: bool, most: int = 6, whole: bool = False) -> _Axis:
    """Ticks at round numbers; `outward` widens the axis to end at ticks."""
    finite = [Decimal(repr(value)) for value in values if isfinite(value) and abs(value) < 1e300]
    if not finite:
        raise InputError("the figure has no finite value to draw")
    low, high = min(finite), max(finite)
    if high - low <= max(abs(low), abs(high)) / 10**7:
        low, high = low - (abs(low) or 2) / Decimal(2), high + (abs(high) or 2) / Decimal(2)
    least = max((high - low) / most, Decimal(whole))
    unit = Decimal(1).scaleb(least.adjusted())
    step = next(k * unit for k in (1, 2, 5, 10) if k * unit >= least).normalize()
    ways = (ROUND_FLOOR, ROUND_CEILING) if outward else (ROUND_CEILING, ROUND_FLOOR)
    first, last = (int((end / step).to_integral(way)) for end, way in zip((low, high), ways))
    ticks = [k * step for k in range(first, last + 1)]
    low, high = (ticks[0], ticks[-1]) if outward else (low, high)
    return _Axis(float(low), float(high), ticks)


def _box(left: float, bottom: float, right: float, top: float) -> list[Point]:
    return [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]


def _frame(x: _Axis, y: _Axis, x_label: Text, y_label: Text) -> tuple[Shape, list[Tag]]:
    lines = [_box(x.start, y.start, x.end, y.end)]
    lines += [[(at, y.start), (at, y.start - 2.5)] for at, _ in x.marks]
    lines += [[(x.start, at), (x.start - 2.5, at)] for at, _ in y.marks]
    tags = [Tag(text, (at, y.start - 5), "t") for at, text in x.marks]
    tags += [Tag(text, (x.start - 4.5, at), "r") for at, text in y.marks]
    tags += [Tag(x_label, ((x.start + x.end) / 2, y.start - 21))]
    return Shape(lines), [*tags, Tag(y_label, (6, (y.start + y.end) / 2), turned=True)]


def _beside(axis: _Axis, x: float, text: Text, width: float) -> tuple[Shape, list[Tag]]:
    """A scale on the right."""
    tags = [Tag(number, (x + 4.5, at), "l") for at, number in axis.marks]
    tags += [Tag(text, (width - 6, (axis.start + axis.end) / 2), turned=True)]
    return Shape([[(x, at), (x + 2.5, at)] for at, _ in axis.marks]), tags


def _curves(chart: Curves, width: float) -> Drawing:
    bars = [curve for curve in chart.curves if curve.style == "bars"]
    xs = sorted({x for curve in chart.curves for x, _ in curve.points if isfinite(x)})
    gap = min((b - a for a, b in pairwise(xs)), default=1.0)
    padded = [xs[0] - gap / 2, xs[-1] + gap / 2] if xs and (bars or chart.discrete) else xs
    x = _axis(padded, False, 8 if width > 280 else 6, all(value % 1 == 0 for value in xs))
    sides = {}
    for right in sorted({curve.right for curve in chart.curves}):
        ys = [y for curve in chart.curves if curve.right is right for _, y in curve.points]
        given = None if right else chart.y_range
        sides[right] = _axis(given or ([*ys, 0.0] if bars else ys), outward=not given)
    labelled = list(dict.fromkeys(tuple(curve.label) for curve in chart.curves if curve.label))
    entry = 36 + _EM * max((extent(text) for text in labelled), default=0)
    left = 15 + sides[False].margin
    across = max(1, min(int((width - left) // entry), len(labelled)))
    down = -(-len(labelled) // across)
    bottom = 30 + _LINE * down
    sides = {k: replace(side, start=bottom, end=bottom + 0.5 * width) for k, side in sides.items()}
    x = replace(x, start=left, end=width - (15 + sides[True].margin if True in sides else 8))
    frame, tags = _frame(x, sides[False], chart.x_label, chart.y_label)
    shapes = []
    for position, curve in enumerate(chart.curves):
        # Curves with one label are one entry of the legend.
        first = next(
            i
            for i, c in enumerate(chart.curves)
            if c is curve or c.label and c.label == curve.label
        )
        colour, y = _COLOURS[first % len(_COLOURS)], sides[curve.right]
        pen = Shape((), colour, 0 if curve.style == "bars" else 0.9, _DASHES.get(curve.style, ()))
        if curve.style == "bars":
            breadth = 0.8 * (x(gap) - x(0)) / len(bars)
            shift = (
                sum(c.style == "bars" for c in chart.curves[:position]) - len(bars) / 2
            ) * breadth
            shapes.append(replace(pen, paths=list(_bars(curve, x, y, shift, breadth))))
        else:
            shapes += _line(curve, x, y, pen, chart.discrete)
        if curve.label and first == position:
            row, column = divmod(labelled.index(tuple(curve.label)), across)
            at = max((left + x.end - across * entry) / 2, 0) + 4 + column * entry
            level = _LINE * (down - row - 0.5)
            key = (
                [(at, level), (at + 20, level)]
                if pen.thickness
                else _box(at + 12, level - 3, at + 20, level + 3)
            )
            shapes.append(replace(pen, paths=[key]))
            tags.append(Tag(curve.label, (at + 24, level), "l"))
    if True in sides:
        ticks, numbers = _beside(sides[True], x.end, chart.right_label, width)
        shapes, tags = [*shapes, ticks], tags + numbers
    return Drawing((width, sides[False].end + 5), [*shapes, frame], [t for t in tags if t.text])


def _bars(curve: Curve, x: _Axis, y: _Axis, shift: float, breadth: float) -> Iterator[list[Point]]:
    def height(value: float) -> float:
        return y(min(max(value, y.low), y.high))

    for a, b in curve.points:
        if isfinite(a) and isfinite(b):
            yield _box(x(a) + shift, height(0), x(a) + shift + 0.92 * breadth, height(b))


def _line(curve: Curve, x: _Axis, y: _Axis, pen: Shape, marked: bool) -> list[Shape]:
    """The curve, cut where it has no value and where it leaves the frame."""
    paths: list[list[Point]] = []
    for finite, run in groupby(curve.points, lambda point: all(map(isfinite, point))):
        for (a, b), (c, d) in pairwise(run if finite else ()):
            if max(b, d) < y.low or min(b, d) > y.high:
                continue
            ends = []
            for u, v in ((a, b), (c, d)):
                inside = min(max(v, y.low), y.high)
                ends.append(
                    (x(u if inside == v else a + (c - a) * (inside - b) / (d - b)), y(inside))
                )
            if paths and paths[-1][-1] == ends[0]:
                paths[-1].append(ends[1])
            else:
                paths.append(ends)
    points = [(x(a), y(b)) for a, b in curve.points if isfinite(a) and y.low <= b <= y.high]
    dots = [[(a - 1.7, b), (a, b - 1.7), (a + 1.7, b), (a, b + 1.7)] for a, b in points]
    return [replace(pen, paths=paths), *([Shape(dots, pen.colour, 0)] if marked else [])]


def _map(chart: Map, width: float) -> Drawing:
    levels = _axis([value for row in chart.values for value in row], True, 10)
    top = 30 + 0.62 * width
    levels, y = (replace(a, start=30, end=top) for a in (levels, _axis(chart.ys, False)))
    key = width - 15 - levels.margin
    x = replace(_axis(chart.xs, False), start=15 + y.margin, end=key - 20)
    shapes = []
    for band, (low, high) in enumerate(pairwise(map(float, levels.ticks))):
        share = band / max(len(levels.ticks) - 2, 1)
        colour = "#" + "".join(f"{round(a + share * (b - a)):02x}" for a, b in zip(_PALE, _DEEP))
        loops = [[(x(a), y(b)) for a, b in loop] for loop in outlines(chart, low)]
        shapes.append(Shape([*loops, _box(key - 9, levels(low), key, levels(high))], colour, 0))
    frame, tags = _frame(x, y, chart.x_label, chart.y_label)
    ticks, numbers = _beside(levels, key, chart.label, width)
    return Drawing(
        (width, top + 5),
        [*shapes, frame, ticks, Shape([_box(key - 9, 30, key, top)])],
        tags + numbers,
    )
