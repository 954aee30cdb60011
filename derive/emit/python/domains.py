"""The arguments of a generated function, and the tests of their domain."""

import math
import sys
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

import sympy as sp

from derive.algebra import nodes
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, outermost, unfold
from derive.emit.python.estimate import Estimate
from derive.emit.python.lower import Lowering
from derive.emit.python.names import local_name
from derive.emit.python.program import Program, Value
from derive.emit.python.ratios import step
from derive.errors import NotApplicable
from derive.language.names import python_name
from derive.language.printer import range_text, to_text
from derive.solve.result import Result

_LARGEST = sys.float_info.max
_OPAQUE = (nodes.At, nodes.Question, nodes.Computed, sp.core.function.AppliedUndef)


@dataclass(frozen=True)
class Argument:
    symbol: sp.Symbol
    range: Range
    low: float  # the least and greatest floats that it may be, whatever the others are
    high: float
    history: bool = False

    @property
    def name(self) -> str:
        return python_name(self.symbol.name)

    @property
    def local(self) -> str:
        return local_name(self.symbol.name)

    @property
    def table(self) -> str:
        return f"_{self.local}_table"

    @property
    def domain(self) -> str:
        return range_text(self.range)


@dataclass(frozen=True)
class Domain:
    space: Space
    arguments: tuple[Argument, ...]
    conditions: tuple[sp.Basic, ...]  # all that the arguments' own bounds do not say
    trials: tuple[tuple[Argument, sp.Expr], ...] = ()  # how long each history must be

    @property
    def locals(self) -> list[str]:
        return [a.table for a in self.arguments if a.history] + [a.local for a in self.arguments]

    @property
    def messages(self) -> list[str]:
        return [
            *(f"{_names(test)} must satisfy {to_text(test)}" for test in self.conditions),
            *(
                f"{a.name} must have at least {to_text(n)} trials on its last axis"
                for a, n in self.trials
            ),
        ]

    def lowering(self, trusting: bool = True) -> Lowering:
        """An empty program whose names are the arguments."""
        program, known, histories = Program(), {}, {}
        for a in self.arguments:
            # An open end is no more than a rounding away, which the intervals ignore.
            low, high = map(_plain, (a.low, a.high) if trusting else (-_LARGEST, _LARGEST))
            own = Estimate(program.name(a.local, low, high), whole=a.range.integer)
            if a.history:
                histories[a.symbol.name] = program.name(a.table), own.value, own
            else:
                known[a.symbol] = own
        return Lowering(program, self.space if trusting else Space(), ChainMap(known), histories)

    def joint_tests(self, lower: Lowering) -> list[Value]:
        lengths = [
            lower(n).value <= lower.program.do("length", lower.program.name(a.table))
            for a, n in self.trials
        ]
        return [*(_lenient(lower, test) for test in self.conditions), *lengths]

    def own_tests(self, floor: str) -> list[str]:
        """Python for the bounds of each argument that is a number."""
        tests = []
        for a in self.arguments:
            if not a.history:
                tests.append(f"{_end(a.low, -1)} {a.local} {_end(a.high, 1)}")
                tests += [f"{floor}({a.local}) == {a.local}"] * a.range.integer
        return tests


def _plain(end: float) -> float:
    return end * math.inf if abs(end) == _LARGEST else 0.0 if abs(end) < 1e-320 else end


def _end(bound: float, side: int) -> str:
    """A comparison with a closed bound, written as an open one where that is shorter."""
    beyond = math.nextafter(bound, side * math.inf) + 0.0
    sign, end = ("<", beyond) if len(repr(beyond)) < len(repr(bound)) else ("<=", bound)
    text = repr(end).replace("inf", "_INF")
    return f"{text} {sign}" if side < 0 else f"{sign} {text}"


def _names(test: sp.Basic) -> str:
    return " and ".join(sorted(python_name(symbol.name) for symbol in test.free_symbols))


def _lenient(lower: Lowering, test: sp.Basic) -> Value:
    """0.1 + 0.2 <= 0.3 holds for the caller, though not in floats."""
    if isinstance(test, sp.And):
        return reduce(and_, (_lenient(lower, part) for part in test.args))
    if isinstance(test, sp.Eq | sp.Le | sp.Ge):
        terms = [lower(term) for side in test.args for term in sp.Add.make_args(side)]
        if not all(term.whole for term in terms) and not all(side.is_Atom for side in test.args):
            slack = 4e-16 * reduce(Value.__add__, (abs(term.value) for term in terms))
            excess = lower(test.lhs).value - lower(test.rhs).value
            return {"==": abs(excess), "<=": excess, ">=": -excess}[test.rel_op] <= slack
    return lower.test(test)


def bounded(space: Space, symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, Argument]:
    """These symbols and all that they are tied to, each with its bounds in floats."""
    found: dict[sp.Symbol, Argument] = {}
    for symbol in space.needed(symbols):
        found[symbol] = _argument(symbol, space.ranges.get(symbol, Range()), found)
    return found


def _argument(
    symbol: sp.Symbol, known: Range, earlier: dict[sp.Symbol, Argument], history: bool = False
) -> Argument:
    def end(expr: sp.Expr, is_open: bool, side: int) -> float:
        if expr.is_number:
            bound = float(expr)
        elif expr.free_symbols <= earlier.keys():
            value = Domain(Space(), tuple(earlier.values()), ()).lowering()(expr).value
            bound = value.high if side > 0 else value.low
        else:
            bound = side * math.inf
        inward = math.isinf(bound) or (is_open and expr.is_number)
        return math.nextafter(bound, -side * math.inf) if inward else bound

    low, high = end(known.low, known.low_open, -1), end(known.high, known.high_open, 1)
    return Argument(symbol, known, low, high, history)


def of_symbols(space: Space, symbols: Sequence[sp.Symbol], histories: dict[str, Range]) -> Domain:
    numbers = [symbol for symbol in symbols if symbol.name not in histories]
    known = bounded(space, numbers)
    arguments = [known.get(s) or _argument(s, histories[s.name], {}, True) for s in symbols]
    ties = [t for s in numbers for t in known[s].range.bounds(s) if not t.rhs.is_number]
    conditions = [
        test
        for test in dict.fromkeys([*ties, *space.facts])
        if test.free_symbols and test.free_symbols <= set(numbers)
        if not test.has(*_OPAQUE)
    ]
    return Domain(space, tuple(arguments), tuple(conditions))


def of_result(result: Result, form: sp.Expr) -> Domain:
    histories = dict(result.space.families)
    for event in result.model.events if result.model else ():
        histories |= {draw.name: law.range for draw, law in event.draws.items()}
    for state in result.model.start if result.model else ():
        histories.setdefault(state.name, Range())
    domain = of_symbols(result.space, result.arguments, histories)
    required = tuple(dict.fromkeys([*domain.conditions, *_required(result, histories)]))
    tables = {a.symbol.name: a for a in domain.arguments if a.history}
    trials = [(tables[name], n) for name, n in dict.fromkeys(_reach(form)) if name in tables]
    return Domain(domain.space, domain.arguments, required, tuple(trials))


def _required(result: Result, histories: dict[str, Range]) -> Iterator[sp.Basic]:
    """Every condition of the result. There is no function unless it can test them all.

    One kind may go: that the event conditioned on can happen, if the file's own list of arguments
    leaves out what decides it. The value is then right wherever the question has one.
    """
    numbers = {symbol for symbol in result.arguments if symbol.name not in histories}
    for test in result.requirements:
        if test in result.presumed and not test.free_symbols <= set(result.arguments):
            continue
        if test.has(*_OPAQUE) or not test.free_symbols <= numbers:
            raise NotApplicable(f"its arguments cannot tell whether {to_text(test)}")
        yield test


def _reach(expr: sp.Basic) -> Iterator[tuple[str, sp.Expr]]:
    """Each history, with the latest trial at which some part of the expression reads it."""
    for node in outermost(expr, (nodes.At, *FOLDS)):
        if isinstance(node, nodes.At):
            yield node.name, node.index
            continue
        body, index, low, high = unfold(node)
        for name, trial in _reach(body):
            slope = step(trial, index)
            if slope is None or not slope.is_number or (slope and high.is_infinite):
                raise NotApplicable(f"it needs {name} at more trials than an array can hold")
            yield name, trial.xreplace({index: high if slope > 0 else low})
