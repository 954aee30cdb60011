"""A program as lines of Python: for scalars, for numba, or for NumPy arrays.

The runtime gets higher precision by running the same lines with other meanings for their names.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import count

from derive.emit.python.program import COMPARISONS, RING, Block, Branch, Exit, Loop, Value
from derive.emit.python.usage import Usage, inside

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(9)
_INFIX = {
    "add": ("+", _SUM),
    "sub": ("-", _SUM),
    "mul": ("*", _PRODUCT),
    "div": ("/", _PRODUCT),
    **{op: (sign, _COMPARISON) for sign, op in COMPARISONS.items()},
}
_ELEMENTARY = ("exp", "expm1", "log", "log1p", "floor")
_SPECIAL = ("erf", "erfc", "gamma", "lgamma")
_COMMON = {
    "abs": "abs({0})",
    "table": "[{0}]",
    "load": "{0}[int({1})]",
    "store": "{0}[int({1})] = {2}",
    "append": "{0}.append({2})",
    "length": "{0}.shape[1]",
}
# The logarithm of 0 is finite in log0 and log1p0, so that exp(n log 0) is 1 at n = 0.
_SCALAR = {
    **_COMMON,
    **{op: op + "({0})" for op in (*_ELEMENTARY, *_SPECIAL, "sqrt")},
    "log0": "(log({0}) if {0} else -1e200)",
    "log1p0": "(log1p({0}) if {0} > -1.0 else -1e200)",
    "min": "min({0}, {1})",
    "max": "max({0}, {1})",
    "anywhere": "{0}",
    "typed": "_typed({0})",
    "at": "(_ONE * float({0}[int({1}), int({2}) - 1]))",
}
_NUMBA = {
    **_SCALAR,
    **{op: "_" + op + "({0})" for op in _ELEMENTARY},
    # A table is a ring of fixed size, since one that grows makes every access slower.
    "table": f"_ring({{0}}, {RING})",
    "load": f"{{0}}[int({{1}}) & {RING - 1}]",
    **dict.fromkeys(["store", "append"], f"{{0}}[int({{1}}) & {RING - 1}] = {{2}}"),
    "log0": "(_log({0}) if {0} else -1e200)",
    "log1p0": "(_log1p({0}) if {0} > -1.0 else -1e200)",
}
_ARRAY = {
    **_COMMON,
    **{op: "np." + op + "({0})" for op in (*_ELEMENTARY, "sqrt")},
    **{op: "_each(" + op + ", {0})" for op in _SPECIAL},
    "gamma": "_gammas({0})",
    "log0": "_finite(np.log({0}))",
    "log1p0": "_finite(np.log1p({0}))",
    "min": "np.minimum({0}, {1})",
    "max": "np.maximum({0}, {1})",
    "select": "np.where({0}, {1}, {2})",
    "and": "np.logical_and({0}, {1})",
    "or": "np.logical_or({0}, {1})",
    "not": "np.logical_not({0})",
    "anywhere": "np.any({0})",
    "at": "(_ONE * _at({0}, {1}, {2}))",
}
_WIDTH = 64  # characters in an expression before it gets a name


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def tuple_text(texts: Sequence[str]) -> str:
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


class ScalarPrinter:
    forms = _SCALAR

    def __init__(self, block: Block, outputs: Sequence[Value]) -> None:
        self.usage = Usage(block, outputs)
        self.texts: dict[Value, tuple[str, int]] = {}
        self.numbers = count(1)
        self.lines = self.block(block)
        self.outputs = [self.text(value) for value in outputs]

    def name(self, value: Value) -> str:
        self.texts[value] = f"v{next(self.numbers)}", _ATOM
        return self.texts[value][0]

    def text(self, value: Value, least: int = _CHOICE) -> str:
        if value.op == "name":
            return value.label
        if value.op == "number":
            special = {math.inf: "_INF", -math.inf: "-_INF"}
            return (
                "_NAN" if math.isnan(value.label) else special.get(value.label, repr(value.label))
            )
        text, binding = self.texts[value]
        return text if binding >= least else f"({text})"

    def expression(self, value: Value) -> tuple[str, int]:
        op, args = value.op, value.args
        if op in self.forms:
            return self.forms[op].format(*map(self.text, args)), _ATOM
        if op in _INFIX:
            sign, binding = _INFIX[op]
            left = self.text(args[0], binding + (binding == _COMPARISON))
            return f"{left} {sign} {self.text(args[1], binding + 1)}", binding
        if op in ("and", "or"):
            binding = _AND if op == "and" else _OR
            return f" {op} ".join(self.text(arg, binding) for arg in args), binding
        if op == "not":
            return f"not {self.text(args[0], _ATOM)}", _NOT
        if op == "neg":
            return f"-{self.text(args[0], _PRODUCT)}", _PRODUCT
        if op == "select":
            test, yes, no = (self.text(arg, _OR) for arg in args)
            return f"{yes} if {test} else {no}", _CHOICE
        if op == "call":
            return self.call(value.label).format(*map(self.text, args)), _ATOM
        raise ValueError(f"the operation {op} has no printed form")

    def call(self, forms: tuple[str, str]) -> str:
        return forms[0]

    def block(self, block: Block) -> list[str]:
        lines = []
        for statement in block.statements:
            if isinstance(statement, Exit):
                lines += self.exit(statement)
            elif isinstance(statement, Value):
                lines += self.assignment(statement) if self.usage.uses[statement] else []
            elif statement in self.usage.live:
                lines += (
                    self.loop(statement) if isinstance(statement, Loop) else self.branch(statement)
                )
        return lines

    def assignment(self, value: Value) -> list[str]:
        text, binding = self.expression(value)
        if value.op in ("store", "append"):
            return [text]
        once = self.usage.uses[value] == 1 and value not in self.usage.named
        if once and len(text) <= _WIDTH and value.op not in ("load", "table", "call"):
            self.texts[value] = text, binding
            return []
        return [f"{self.name(value)} = {text}"]

    def needed(self, values: Iterable[Value]) -> list[Value]:
        return [value for value in values if self.usage.uses[value]]

    def assign(self, targets: Sequence[Value], values: Iterable[Value]) -> list[str]:
        """One value may use another's target, so each waits for its users; a cycle goes at once."""
        left = {self.text(a): self.text(b) for a, b in zip(targets, values) if a is not b}
        reads, lines = (
            {name: set(re.findall(r"\w+", text)) - {name} for name, text in left.items()},
            [],
        )
        while free := [name for name in left if not any(name in reads[other] for other in left)]:
            lines += [f"{name} = {left.pop(name)}" for name in free]
        return lines + [f"{', '.join(left)} = {', '.join(left.values())}"] * bool(left)

    def branch(self, branch: Branch) -> list[str]:
        results, lines = self.needed(branch.results), list[str]()
        for result in results:
            self.name(result)
        for case in branch.cases:
            test = self.text(case.test) if case.test else ""
            values = [v for v, result in zip(case.values, branch.results) if result in results]
            if body := self.block(case.block) + self.assign(results, values):
                lines.append(f"{'elif' if lines else 'if'} {test}:" if test else "else:")
                lines += indented(body)
        return lines

    def exit(self, exit: Exit) -> list[str]:
        return [f"if {self.text(exit.test)}:", "    break"]

    def loop(self, loop: Loop) -> list[str]:
        variables = self.needed(loop.starts)
        for variable in variables:
            self.name(variable)
        lines = self.assign(variables, map(loop.starts.__getitem__, variables))
        body = self.block(loop.block)
        body += self.assign(variables, (loop.updates.get(v, v) for v in variables))
        for result in self.needed(loop.results):
            self.texts[result] = self.text(result.args[0], _ATOM), _ATOM
        return [*lines, "while True:", *indented(body)]


class NumbaPrinter(ScalarPrinter):
    forms = _NUMBA

    def expression(self, value: Value) -> tuple[str, int]:
        if (value.op, value.label) == ("gamma", "whole"):
            return f"_whole_gamma({self.text(value.args[0])})", _ATOM
        return super().expression(value)

    def text(self, value: Value, least: int = _CHOICE) -> str:
        """Compiled loops can afford more steps before they give up."""
        return "_COMPILED_PATIENCE" if value.label == "_PATIENCE" else super().text(value, least)


class ArrayPrinter(ScalarPrinter):
    """All points take each step together. `live` marks those for which a loop matters."""

    forms = _ARRAY

    def __init__(self, block: Block, outputs: Sequence[Value]) -> None:
        self.live = "True"
        self.exits: list[str] | None = None  # of the innermost loop, unless it is uniform
        super().__init__(block, outputs)

    def call(self, forms: tuple[str, str]) -> str:
        return forms[1].replace("{live}", self.live)

    def spelled(self, test: Value) -> list[str]:
        """The line that gives a test a name, if it has none."""
        text = self.text(test)
        return [] if text.isidentifier() else [f"{self.name(test)} = {text}"]

    def branch(self, branch: Branch) -> list[str]:
        """The last case everywhere, and then each earlier one, if any point takes it."""
        results, outer, lines = self.needed(branch.results), self.live, []
        names, tests = list(map(self.name, results)), []
        for test in filter(None, (case.test for case in branch.cases)):
            lines += self.spelled(test)
            tests.append(self.text(test))
        for position, case in reversed(list(enumerate(branch.cases))):
            taken = tests[position : position + 1]
            self.live = (
                f"_only({', '.join([outer, *taken])}, unless={tuple_text(tests[:position])})"
            )
            body = self.block(case.block)
            values = [self.text(v) for v, r in zip(case.values, branch.results) if r in results]
            for name, value in zip(names, values):
                chosen = f"np.where({taken[0]}, {value}, {name})" if taken else value
                body.append(f"{name} = {chosen}")
            lines += [f"if _any({taken[0]}):", *indented(body)] if taken else body
        self.live = outer
        return lines

    def exit(self, exit: Exit) -> list[str]:
        if self.exits is None:
            return super().exit(exit)
        lines = self.spelled(exit.test)
        self.exits.append(self.text(exit.test))
        self.live = f"_only(live, unless={tuple_text(self.exits)})"
        return lines

    def loop(self, loop: Loop) -> list[str]:
        outer, self.exits = (self.live, self.exits), None if loop.uniform else []
        lines = super().loop(loop) if loop.uniform else self._stepped(loop)
        self.live, self.exits = outer
        return lines

    def _stepped(self, loop: Loop) -> list[str]:
        """One step as a function, which the runtime applies to the points that are not done."""
        variables, results = self.needed(loop.starts), self.needed(loop.results)
        fixed = [name for name in map(self.text, self._read_by(loop)) if name[0] not in "_("]
        starts = [self.text(loop.starts[variable]) for variable in variables]
        names, step = list(map(self.name, variables)), f"step{next(self.numbers)}"
        live, self.live = self.live, "live"
        body = self.block(loop.block)
        parts = [
            self.exits or [],
            [self.text(result.args[0]) for result in results],
            [self.text(loop.updates.get(variable, variable)) for variable in variables],
        ]
        fixed = list(dict.fromkeys(fixed))
        arguments = ", ".join(f"{name}: Any" for name in ["live", *names, *fixed])
        return [
            f"def {step}({arguments}) -> Any:",
            *indented([*body, f"return {', '.join(map(tuple_text, parts))}"]),
            f"{tuple_text(list(map(self.name, results)))} = "
            f"_iterate({step}, {live}, {tuple_text(starts)}, {tuple_text(fixed)})",
        ]

    def _read_by(self, loop: Loop) -> list[Value]:
        """The values from outside that differ from point to point."""
        read, own = list[Value](), set[Value]()
        for statement in [loop, *inside(loop.block)]:
            if isinstance(statement, Exit):
                read.append(statement.test)
            elif isinstance(statement, Value):
                own.add(statement)
                args = statement.args[statement.op in ("at", "length") :]
                read += args if self.usage.uses[statement] else ()
            elif statement in self.usage.live:
                own.update(statement.results)
                read += self._operands(statement, statement is not loop)
                own.update(statement.starts if isinstance(statement, Loop) else ())
        return [value for value in read if value not in own and value.op != "number"]

    def _operands(self, statement: Branch | Loop, with_starts: bool) -> list[Value]:
        if isinstance(statement, Branch):
            wanted = [i for i, result in enumerate(statement.results) if self.usage.uses[result]]
            tests = [case.test for case in statement.cases if case.test]
            return tests + [case.values[i] for case in statement.cases for i in wanted]
        variables = self.needed(statement.starts)
        return [
            *(statement.starts[variable] for variable in variables if with_starts),
            *(statement.updates.get(variable, variable) for variable in variables),
            *(result.args[0] for result in self.needed(statement.results)),
        ]


PRINTERS = {"scalar": ScalarPrinter, "numba": NumbaPrinter, "array": ArrayPrinter}
