"""For numba: a program with loops, rearranged so that the innermost loop runs over points.

The compiler can then use vector registers. The program is cut into straight stretches, and what
one stretch leaves for another lies in a row of `_work`, which has a column for each point.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from derive.emit.python.printers import NumbaPrinter, indented
from derive.emit.python.program import COMPARISONS, Block, Branch, Exit, Loop, Value
from derive.emit.python.usage import blocks_of, inside

_TESTS = (*COMPARISONS.values(), "and", "or", "not")
_COSTLY = ("exp", "expm1", "log", "log0", "log1p", "log1p0", "gamma", "erf", "erfc")
_ASSIGNMENT = re.compile(r"\s*(?:([\w, ]+) = )?(.*)")
_OUTSIDE = "|"  # marks a line that stands outside the loop over points


def suits(block: Block) -> bool:
    statements = list(inside(block))
    loops = [statement for statement in statements if isinstance(statement, Loop)]
    reads = any(isinstance(statement, Value) and statement.op == "at" for statement in statements)
    return bool(loops) and not reads and not any(loop.uniform for loop in loops)


@dataclass
class _Stretch:
    indent: str
    width: str  # the name of the number of columns that it covers
    lines: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)


class _LanePrinter(NumbaPrinter):
    """Lines outside the loop over points start with `|`; `|+` and `|-` open and close a block."""

    def __init__(self, block: Block, outputs: Sequence[Value]) -> None:
        self.tests, self.live = {"_inside"}, "_inside"
        self.repeating: list[Loop] = []
        super().__init__(block, outputs)

    def name(self, value: Value) -> str:
        name = super().name(value)
        self.tests |= {name} if value.op in _TESTS else set()
        return name

    def mask(self) -> str:
        self.tests.add(name := f"v{next(self.numbers)}")
        return name

    def latched(self, targets: Sequence[Value], values: Sequence[Value], test: str) -> list[str]:
        pairs = zip(map(self.text, targets), (self.text(value, 1) for value in values))
        return [f"{target} = {value} if {test} else {target}" for target, value in pairs]

    def branch(self, branch: Branch) -> list[str]:
        """A costly case is skipped unless some point takes it."""
        parts = [part for block in blocks_of(branch) for part in inside(block)]
        costly = self.repeating and any(getattr(part, "op", "") in _COSTLY for part in parts)
        if not costly and not any(
            isinstance(part, Loop) and part in self.usage.live for part in parts
        ):
            return super().branch(branch)
        results, outer, lines = self.needed(branch.results), self.live, []
        for result in results:
            self.name(result)
        masks, left = [self.mask() for _ in branch.cases], outer
        for case, mask in zip(branch.cases, masks):
            test = self.text(case.test, 4) if case.test else "True"
            lines.append(f"{mask} = {left} and {test}" if case.test else f"{mask} = {left}")
            left += f" and not {mask}"
        for case, self.live in zip(branch.cases, masks):
            values = [v for v, result in zip(case.values, branch.results) if result in results]
            body = self.block(case.block) + self.latched(results, values, self.live)
            lines += [f"|if _count(_work, <{self.live}>, WIDTH):", "|+", *body, "|-"]
        self.live = outer
        return lines

    def exit(self, exit: Exit) -> list[str]:
        results = self.needed(self.repeating[-1].results)
        lines = self.latched(results, [result.args[0] for result in results], self.live)
        first = next(s for s in self.repeating[-1].block.statements if isinstance(s, Exit))
        return lines * (exit is first) + [
            f"{self.live} = {self.live} and not ({self.text(exit.test)})"
        ]

    def loop(self, loop: Loop) -> list[str]:
        """Points that have left are moved behind the others, and then skipped."""
        variables, outer, self.live = self.needed(loop.starts), self.live, self.mask()
        for value in [*variables, *self.needed(loop.results)]:
            self.name(value)
        lines = self.assign(variables, map(loop.starts.__getitem__, variables))
        self.repeating.append(loop)
        body = self.block(loop.block)
        body += self.assign(variables, (loop.updates.get(v, v) for v in variables))
        self.repeating.pop()
        live, width, self.live = self.live, f"_width_{self.live}", outer
        opening = [f"{live} = {outer}", f"|{width} = WIDTH", f"|while {width}:", f"|+{width}"]
        return [*lines, *opening, *body, f"|{width} = _gathered(_work, <{live}>, {width})", "|-"]


def _stretches(lines: Sequence[str]) -> Iterator[_Stretch | tuple[str, str]]:
    """Stretches, and between them the lines outside, with their indentation."""
    widths, stretch = ["_width"], None
    for line in [*lines, _OUTSIDE]:
        indent = "    " * (len(widths) - 1)
        if line[0] != _OUTSIDE:
            stretch = stretch or _Stretch(indent, widths[-1])
            stretch.lines.append(line)
            targets, value = _ASSIGNMENT.findall(line)[0]
            stretch.reads += [x for x in re.findall(r"\w+", value) if x not in stretch.writes]
            stretch.writes += re.findall(r"\w+", targets)
            continue
        if stretch:
            yield stretch
        stretch = None
        if line.startswith("|+"):
            widths.append(line[2:] or widths[-1])
        elif line == "|-":
            widths.pop()
        elif line[1:]:
            yield indent, line[1:].replace("WIDTH", widths[-1])


def loop_lines(
    block: Block, outputs: Sequence[Value], arguments: Sequence[str], domain: list[str]
) -> list[str]:
    """The body of a compiled loop over points. `domain` is lines that assign `_inside`."""
    printer = _LanePrinter(block, outputs)
    value, error = printer.outputs
    ending = [f"_value = {value}", f"_error = ({error}) if _inside else _NAN"]
    parts = list(_stretches([*domain, *printer.lines, *ending]))
    stretches = [part for part in parts if isinstance(part, _Stretch)]
    written = {name for stretch in stretches for name in stretch.writes}
    kept = ["_place", "_value", "_error", *arguments]
    kept += [name for stretch in stretches for name in stretch.reads if name in written]
    kept += [
        name
        for part in parts
        if isinstance(part, tuple)
        for name in re.findall(r"<(\w+)>", part[1])
    ]
    rows = {name: f"{row} * _ROW" for row, name in enumerate(dict.fromkeys(kept))}
    body = [
        "_width = min(_LANES, _values.size - _start)",
        "for _i in range(_width):",
        "    _work[_i] = _i",
    ]
    body += [f"    _work[{rows[name]} + _i] = _all_{name}[_start + _i]" for name in arguments]
    for part in parts:
        if isinstance(part, tuple):
            body.append(part[0] + re.sub(r"<(\w+)>", lambda name: rows[name[1]], part[1]))
            continue
        cell = {
            name: f"_work[{rows[name]} + _i]"
            for name in [*part.reads, *part.writes]
            if name in rows
        }
        loads = [
            f"{x} = {cell[x]}{' != 0.0' * (x in printer.tests)}" for x in cell if x in part.reads
        ]
        stores = [f"{cell[x]} = {x}" for x in cell if x in part.writes]
        lines = [f"for _i in range({part.width}):", *indented([*loads, *part.lines, *stores])]
        body += [part.indent + line for line in lines]
    body.append("_deliver(_work, _width, _values[_start:], _doubts[_start:])")
    return [
        f"_work = np.zeros({len(rows)} * _ROW)",
        "for _start in range(0, _values.size, _LANES):",
        *indented(body),
    ]
