"""A small numeric program: operations, branches and loops, each value assigned once.

Equal operations are shared, and those that do not change in a loop are placed before it. Every
value carries an interval that contains it, which settles most signs without any algebra.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from derive.emit.python import intervals

COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
RING = 2048  # a table need keep only this many of its latest entries
_EFFECTS = ("table", "load", "store", "append")  # never shared, moved or inlined
_INEXACT = ("add", "sub", "mul", "div", "exp", "expm1", "log", "log1p", "log0", "log1p0", "sqrt")


@dataclass(eq=False, slots=True)
class Value:
    """An operation, a `number`, a `name` in scope, or a statement's `variable` or `result`."""

    program: Program
    op: str
    args: tuple[Value, ...] = ()
    label: Any = None  # a number's value, a name, or a call's text for scalars and arrays
    depth: int = 0  # of the block that defines it
    low: float = -math.inf
    high: float = math.inf

    @property
    def size(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_negated(self) -> bool:
        return self.op == "neg" or (self.op == "number" and self.label < 0)

    def equals(self, number: float) -> bool:
        return self.op == "number" and self.label == number

    def __add__(self, other: Value | float) -> Value:
        return self.program.do("add", self, other)

    def __sub__(self, other: Value | float) -> Value:
        return self.program.do("sub", self, other)

    def __rsub__(self, other: float) -> Value:
        return self.program.do("sub", other, self)

    def __mul__(self, other: Value | float) -> Value:
        return self.program.do("mul", self, other)

    def __rmul__(self, other: float) -> Value:
        return self.program.do("mul", other, self)

    def __truediv__(self, other: Value | float) -> Value:
        return self.program.do("div", self, other)

    def __neg__(self) -> Value:
        return self.program.do("neg", self)

    def __abs__(self) -> Value:
        return self if self.low >= 0 else -self if self.high <= 0 else self.program.do("abs", self)

    def __lt__(self, other: Value | float) -> Value:
        return self.program.do("lt", self, other)

    def __le__(self, other: Value | float) -> Value:
        return self.program.do("le", self, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.program.do("gt", self, other)

    def __ge__(self, other: Value | float) -> Value:
        return self.program.do("ge", self, other)

    def __and__(self, other: Value) -> Value:
        return self.program.do("and", self, other)

    def __or__(self, other: Value) -> Value:
        return self.program.do("or", self, other)

    def __invert__(self) -> Value:
        return self.program.do("not", self)


@dataclass(eq=False)
class Block:
    repeats: bool = False
    statements: list[Statement] = field(default_factory=list)
    shared: dict[tuple[Any, ...], Value] = field(default_factory=dict)
    doubts: Value | None = None  # how many of its steps so far cannot be trusted


@dataclass(eq=False)
class Case:
    test: Value | None  # None: otherwise
    block: Block
    values: Sequence[Value]


@dataclass(eq=False)
class Branch:
    """The results take the values of the first case whose test holds."""

    cases: list[Case]
    results: list[Value]


@dataclass(eq=False)
class Exit:
    test: Value


@dataclass(eq=False)
class Loop:
    """A body that repeats until an `Exit`. A uniform loop takes the same course at all points."""

    program: Program
    uniform: bool
    block: Block = field(default_factory=lambda: Block(repeats=True))
    starts: dict[Value, Value] = field(default_factory=dict)
    updates: dict[Value, Value] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)
    leaving: list[Value | None] = field(default_factory=list)  # the doubts at each exit

    def carry(self, start: Value | float, low: float = -math.inf, high: float = math.inf) -> Value:
        """A variable. Give it its next value through `updates`."""
        program = self.program
        variable = Value(program, "variable", (), None, program.blocks.index(self.block), low, high)
        self.starts[variable] = program.lifted(start)
        return variable

    def leave(self, test: Value) -> None:
        self.block.statements.append(Exit(test))
        self.leaving.append(self.block.doubts)

    def result(self, value: Value) -> Value:
        """What a value was on leaving. It must be computed before the first exit."""
        program = self.program
        depth = len(program.blocks) - 1
        self.results.append(Value(program, "result", (value,), None, depth, value.low, value.high))
        return self.results[-1]


Statement = Value | Branch | Loop | Exit


class Program:
    def __init__(self) -> None:
        self.blocks = [Block()]
        self.leaves: dict[Any, Value] = {}
        self.calls = False  # whether it calls Python that numba cannot compile
        self.sources: list[str] = []  # the Python that its calls need
        # The runtime rebinds these names when it raises the precision.
        self.one = self.name("_ONE", 1.0, 1.0)
        self.unit = self.name("_UNIT", 1e-300, 2.0**-53)
        self.tiny = self.name("_TINY", 1e-303, 1e-303)

    def name(self, name: str, low: float = -math.inf, high: float = math.inf) -> Value:
        return self.leaves.setdefault(name, Value(self, "name", (), name, 0, low, high))

    def number(self, x: Value | float) -> Value:
        if isinstance(x, Value):
            return x
        x = x + 0.0
        return self.leaves.setdefault((repr(x),), Value(self, "number", (), x, 0, x, x))

    def lifted(self, x: Value | float) -> Value:
        """A literal as a number of the working precision, so that what follows has it too."""
        x = self.number(x)
        if x.op != "number" or not math.isfinite(x.label):
            return x
        if x.label in (0, 1):
            return self.one if x.label else self.name("_ZERO", 0.0, 0.0)
        key = ("lifted", x.label)
        return self.leaves.setdefault(key, self.name(f"({x.label!r} * _ONE)", x.low, x.high))

    def do(self, op: str, *operands: Value | float, label: Any = None) -> Value:
        args = tuple(map(self.number, operands))
        if (simpler := self._simplified(op, args)) is not None:
            return simpler
        if op == "select":
            args = (args[0], *map(self.lifted, args[1:]))
        elif op in _INEXACT and all(arg.op == "number" for arg in args):
            args = (self.lifted(args[0]), *args[1:])
        key = (op, label, *args)
        for block in () if op in _EFFECTS else self.blocks:
            if key in block.shared:
                return block.shared[key]
        depth = self._place(op, args)
        value = Value(self, op, args, label, depth, *intervals.of(op, args))
        self.blocks[depth].statements.append(value)
        self.blocks[depth].shared[key] = value
        return value

    def _place(self, op: str, args: tuple[Value, ...]) -> int:
        """Just before the outermost loop that it does not need, if it cannot fail there."""
        here = len(self.blocks) - 1
        if here and op not in _EFFECTS and intervals.is_safe(op, args):
            for depth in range(max((arg.depth for arg in args), default=0) + 1, here + 1):
                if self.blocks[depth].repeats:
                    return depth - 1
        return here

    def _simplified(self, op: str, args: tuple[Value, ...]) -> Value | None:
        a, b = args[0], args[-1]
        if op == "neg":
            return self.number(-a.label) if a.op == "number" else a.args[0] if a.op == op else None
        if op in ("add", "sub"):
            if b.equals(0) or a.equals(0):
                return a if b.equals(0) else b if op == "add" else -b
            if all(x.op == "number" and x.label.is_integer() and x.size < 1e15 for x in args):
                return self.number(a.label + b.label if op == "add" else a.label - b.label)
            if b.is_negated:
                return self.do("sub" if op == "add" else "add", a, -b)
            if op == "add" and a.is_negated:
                return b - (-a)
        elif op in ("mul", "div"):
            if b.equals(1) or (op == "mul" and a.equals(1)):
                return a if b.equals(1) else b
            if b.equals(-1) or (op == "mul" and a.equals(-1)):
                return -a if b.equals(-1) else -b
            if a.is_negated or b.is_negated:
                return -self.do(op, -a, b) if a.is_negated else -self.do(op, a, -b)
        elif op == "and" and a.label == "(True)":
            return b
        elif op == "abs" and a.op == "neg":
            return abs(a.args[0])
        return None

    def doubt(self, test: Value) -> None:
        """Where this is reached and the test holds, nothing that the program gives is trusted."""
        self._add_doubts(self.do("select", test, 1, 0))

    def _add_doubts(self, count: Value) -> None:
        block = self.blocks[-1]
        block.doubts = count if block.doubts is None else block.doubts + count

    def branch(self, cases: Sequence[tuple[Value | None, Callable[[], Any]]]) -> list[Value]:
        """Each case's function writes its block, and returns its values."""
        written = []
        for test, write in cases:
            self.blocks.append(Block())
            values = [self.lifted(value) for value in write()]
            written.append(Case(test, self.blocks.pop(), values))
        depth, doubtful = len(self.blocks) - 1, any(case.block.doubts for case in written)
        for case in written if doubtful else ():
            case.values = [*case.values, case.block.doubts or self.lifted(0)]
        results = [
            Value(self, "variable", (), None, depth, *intervals.hull(column))
            for column in zip(*(case.values for case in written))
        ]
        self.blocks[-1].statements.append(Branch(written, results))
        if doubtful:
            self._add_doubts(results[-1])
        return results[: len(results) - doubtful]

    @contextmanager
    def loop(self, uniform: bool = False) -> Iterator[Loop]:
        loop = Loop(self, uniform)
        self.blocks.append(loop.block)
        yield loop
        doubts = []
        if loop.block.doubts:
            earlier = loop.carry(0.0, 0.0)
            loop.updates[earlier] = earlier + loop.block.doubts
            doubts = [earlier, *filter(None, loop.leaving[:1])]
        self.blocks.pop()
        self.blocks[-1].statements.append(loop)
        for count in doubts:
            self._add_doubts(loop.result(count))
