"""Which parts of a program its outputs need."""

from collections import Counter
from collections.abc import Iterable, Iterator

from derive.emit.python.program import Block, Branch, Exit, Loop, Statement, Value


class Usage:
    """Which values are needed, how often, and in which block."""

    def __init__(self, block: Block, outputs: Iterable[Value]) -> None:
        self.uses: Counter[Value] = Counter()
        self.named: set[Value] = set()  # used in another block, or after a loop
        self.home: dict[Value, Block] = {}
        self.source: dict[Value, tuple[Branch | Loop, Block]] = {}
        self.live: set[Branch | Loop] = set()
        self._index(block)
        self.pending = [(value, block) for value in outputs]
        while self.pending:
            self._use(*self.pending.pop())

    def _index(self, block: Block) -> None:
        for statement in block.statements:
            if isinstance(statement, Value):
                self.home[statement] = block
            elif not isinstance(statement, Exit):
                variables = statement.starts if isinstance(statement, Loop) else ()
                for value in [*statement.results, *variables]:
                    self.source[value] = statement, block
                for inner in blocks_of(statement):
                    self._index(inner)

    def _use(self, value: Value, block: Block) -> None:
        self.uses[value] += 1
        if self.home.get(value, block) is not block:
            self.named.add(value)
        if self.uses[value] > 1:
            return
        if value in self.home:
            self.pending += [(arg, self.home[value]) for arg in value.args]
            if value.op in ("log0", "log1p0"):
                self.named.add(value.args[0])
        elif value in self.source:
            self._assigned(value, *self.source[value])

    def _assigned(self, value: Value, statement: Branch | Loop, outer: Block) -> None:
        if isinstance(statement, Branch):
            position = statement.results.index(value)
            self.pending += [(case.values[position], case.block) for case in statement.cases]
        elif value.op == "result":
            self.pending.append((value.args[0], outer))
        else:
            self.pending.append((statement.starts[value], outer))
            self.pending.append((statement.updates.get(value, value), statement.block))
        self._keep(statement, outer)

    def _keep(self, statement: Branch | Loop, outer: Block) -> None:
        if statement in self.live:
            return
        self.live.add(statement)
        if isinstance(statement, Branch):
            self.pending += [(case.test, outer) for case in statement.cases if case.test]
        for block in blocks_of(statement):
            for inner in block.statements:
                if isinstance(inner, Exit):
                    self.pending.append((inner.test, block))
                elif isinstance(inner, Value) and inner.op in ("store", "append"):
                    self.pending.append((inner, block))
                elif not isinstance(inner, Value) and _writes(inner):
                    self._keep(inner, block)


def blocks_of(statement: Branch | Loop) -> list[Block]:
    return [statement.block] if isinstance(statement, Loop) else [c.block for c in statement.cases]


def inside(block: Block) -> Iterator[Statement]:
    for statement in block.statements:
        yield statement
        if isinstance(statement, Branch | Loop):
            for inner in blocks_of(statement):
                yield from inside(inner)


def _writes(statement: Branch | Loop) -> bool:
    parts = (inner for block in blocks_of(statement) for inner in inside(block))
    return any(isinstance(inner, Value) and inner.op in ("store", "append") for inner in parts)
