"""Comparisons and floors that rounding does not decide.

A value's *blur* is its rounding error in units of the precision, to first order. A state that is
compared carries its blur along, as a state of its own. Two sides that differ by less than their
blur are equal. Two that close in on each other would pass for equal in the end, so sides that are
only a little further apart are *in doubt*, which is an error if the outcome matters.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from derive.algebra import nodes, scoped
from derive.algebra.graphs import closure
from derive.algebra.space import Range, Space
from derive.algebra.tree import FOLDS, indicator, piecewise, rebuilt, rewrite, substitute, unfold
from derive.data.generation.densities import is_loosened
from derive.data.generation.slopes import by_argument, jacobian
from derive.errors import NoMethod
from derive.model.distribution import Distribution
from derive.model.model import Event, Model

DOUBT = "a comparison or a floor is too close to be decided in floating point"
LIMIT_DIGITS = 10  # a path that has converged to within so many has reached its limit

_UNIT = sp.Rational(1, 2**48)
_BAND = 256  # how many times its blur a gap must be, to be clear of doubt
_TINY = sp.Rational(1, 2**1000)  # a smaller gap is about to underflow
_MATTERS = sp.Rational(1, 10**8)  # a smaller jump is none: the two cases meet there
_OPAQUE = (nodes.Node, *FOLDS)
_STEPS = (sp.Rel, sp.floor, sp.ceiling, sp.Mod, sp.sign)


def blur_of(state: sp.Symbol | nodes.At) -> sp.Symbol:
    return sp.Symbol(f"_blur_{state.name}")


def is_blur(name: str) -> bool:
    return name.startswith("_blur_")


@dataclass(frozen=True)
class Rounding:
    space: Space  # it knows which variables are whole
    computed: Collection[str]  # the states that are not
    loose: Collection[str] = ()  # variables with a density, which never tie
    growing: Collection[str] = ()  # whole states that may pass 2^53, and so lose their last digits

    @classmethod
    def of(cls, model: Model, simulated: bool = True) -> "Rounding":
        laws = [(s, law) for e in model.all_events() for s, law in e.draws.items()]
        steps = [*model.start.items(), *(p for e in model.all_events() for p in e.update.items())]
        laws += [(state, law) for state, law in steps if isinstance(law, Distribution)]
        steps = [(state, value) for state, value in steps if not isinstance(value, Distribution)]
        dense = {symbol for symbol, law in laws if not law.range.integer}
        whole = model.variables - dense
        while True:
            ranges = {symbol: Range(integer=symbol in whole) for symbol in model.variables}
            families = {**model.space.families, **{s.name: known for s, known in ranges.items()}}
            space = replace(model.space.including(ranges), families=families)
            broken = {s for s, value in steps if s in whole and not space.is_integer(value)}
            if not broken:
                break
            whole -= broken
        loose = closure(dense, lambda s: [state for state, v in steps if s in _inputs(v)])
        names = {symbol.name for symbol in loose} if simulated else set()
        growing = {s.name for s, v in steps if s in whole and (v - s).has(s) and not v.has(sp.Mod)}
        return cls(space, {s.name for s in model.states if s not in whole}, names, growing)

    def fragile(self, exprs: Iterable[sp.Basic]) -> list[sp.Basic]:
        """The comparisons, floors and the like that rounding could turn."""
        steps = {step for expr in exprs for step in expr.atoms(*_STEPS)}
        return sorted(filter(self._is_fragile, steps), key=str)

    def decided(self, expr: sp.Basic) -> sp.Basic:
        """With each of those made on a gap that is 0 where it is within its blur."""

        def decide(node: sp.Basic) -> sp.Basic:
            if not self._is_fragile(node):
                return rebuilt(node, tuple(map(self.decided, node.args)))
            gap, slack, near = self._gap(node)
            gap = piecewise([(sp.S.Zero, _less(_abs(gap), slack)), (gap, sp.true)])
            below, above = indicator(_less(gap, 0)), indicator(_less(0, gap))
            if isinstance(node, sp.Rel):
                return node.func(gap, 0, evaluate=False)
            if isinstance(node, sp.Mod):
                return self.decided(node.args[1]) * (gap + below)
            return {sp.floor: near - below, sp.ceiling: near + above}.get(node.func, above - below)

        return rewrite(expr, _STEPS, decide) if self.fragile([expr]) else expr

    def doubt(self, exprs: Iterable[sp.Basic]) -> sp.Expr:
        """How many of the expressions turn on something that is in doubt."""
        counts = []
        for expr in (
            p for e in exprs for p in (e.parameters if isinstance(e, Distribution) else [e])
        ):
            value = expr if isinstance(expr, sp.Expr) else indicator(expr)
            for node in self.fragile([value]):
                gap, slack, _ = self._gap(node)
                close = _less(_abs(gap), _BAND * slack + _TINY)
                a, b = (self.decided(substitute(value, {node: side})) for side in _sides(node))
                turns = indicator(_less(_MATTERS * (1 + _abs(a)), _abs(a - b)))
                cases = [(0, sp.Le(_abs(gap), slack, evaluate=False)), (turns, close), (0, sp.true)]
                counts.append(piecewise((sp.S(count), test) for count, test in cases))
            for node in sorted(value.atoms(sp.Mod), key=str):
                if any(s.name in self.growing for s in node.args[0].free_symbols):
                    counts.append(indicator(_less(2**53, _abs(self.decided(node.args[0])))))
        return sp.Add(*counts)

    def tracked(
        self, exprs: Iterable[sp.Basic], steps: Sequence[tuple[sp.Symbol, sp.Expr]]
    ) -> set[sp.Symbol]:
        """The states whose blur those expressions need, given each state's possible values."""

        def computed(expr: sp.Basic) -> list[sp.Symbol]:
            inputs = (leaf for leaf in _inputs(expr) if not _is_limit(leaf))
            return [sp.Symbol(leaf.name) for leaf in inputs if leaf.name in self.computed]

        compared = [s for node in self.fragile(exprs) for side in node.args for s in computed(side)]
        return closure(compared, lambda s: [o for t, v in steps if t == s for o in computed(v)])

    def next_blur(self, value: sp.Expr) -> sp.Expr:
        """The blur of a state that takes this value.

        What it inherits goes by the whole derivative, so that a contraction forgets its errors.
        """
        if isinstance(value, Distribution):
            return sp.S.Zero
        states = sorted((s for s in _inputs(value) if s.name in self.computed), key=str)
        (slopes,) = jacobian([self.decided(value)], states)
        terms = [_times(slope, blur_of(states[k])) for k, slope in slopes.items()]
        return _abs(sp.Add(*terms)) + self._blur(value, inherited=False)

    def _is_fragile(self, node: sp.Basic) -> bool:
        sides = node.args
        if is_loosened(node):
            return False
        if any(not isinstance(side, sp.Expr) or side.is_infinite for side in sides):
            return False
        if any(
            leaf.name in self.loose and not _is_limit(leaf) for s in sides for leaf in _inputs(s)
        ):
            return False
        if isinstance(node, sp.floor | sp.ceiling):  # one division of whole numbers is exact
            return not all(map(self.space.is_integer, sp.fraction(sp.together(sides[0]))))
        if isinstance(node, sp.Mod):
            return not all(map(self.space.is_integer, sides))
        return not all(map(self._is_exact, sides))

    def _is_exact(self, side: sp.Expr) -> bool:
        if side.is_Symbol or isinstance(side, nodes.At | nodes.Passage):
            return getattr(side, "name", "") not in self.computed
        return bool(side.is_Rational) or self.space.is_integer(side)

    def _gap(self, node: sp.Basic) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """The distance from where the node jumps, its error, and the nearest whole number."""
        if isinstance(node, sp.Rel):
            gap = sp.Add(self.decided(node.lhs), -self.decided(node.rhs))
            return gap, _UNIT * (self._blur(node.lhs) + self._blur(node.rhs)), sp.S.Zero
        inner = _argument(node)
        near = sp.S.Zero if isinstance(node, sp.sign) else _nearest(self.decided(inner))
        return self.decided(inner) - near, _UNIT * self._blur(inner), near

    def _blur(self, node: sp.Expr, inherited: bool = True) -> sp.Expr:
        if self.space.is_integer(node) or isinstance(node, nodes.Passage):
            return sp.S.Zero
        if _is_limit(node):
            return _abs(node) + sp.Rational(1, 10**LIMIT_DIGITS) / _UNIT
        if isinstance(node, sp.Symbol | nodes.At) and node.name in self.computed:
            own = blur_of(node) if node.is_Symbol else nodes.At(blur_of(node).name, node.index)
            return own if inherited else sp.S.Zero
        if node.is_Piecewise:
            return piecewise(
                (self._blur(v, inherited), self.decided(test)) for v, test in node.args
            )
        value = self.decided(node)
        if isinstance(node, sp.Sum):
            body, *limits = unfold(node)
            return 16 * scoped.Sum(self._blur(body), limits)
        if isinstance(node, _OPAQUE) or not node.args:
            return _abs(value) * (1 if node.is_Atom or isinstance(node, nodes.At) else 256)
        terms, plain = [_abs(value)], node.func(*map(self.decided, node.args), evaluate=False)
        for k, argument in enumerate(node.args):
            if (own := self._blur(argument, inherited)) != 0:
                with suppress(NoMethod):  # of a special function, only its own rounding is known
                    terms.append(_times(_abs(by_argument(plain, k)), own))
        return sp.Add(*terms)


def guarded(model: Model, questions: Sequence[sp.Basic] = ()) -> Model:
    """The model with its comparisons decided, and the blurs that they or the questions need."""
    rounding, events = Rounding.of(model), list(model.all_events())
    parts = [*model.start.values(), *(part for event in events for part in event.expressions)]
    parts += [model.opening.given, model.opening.drawn] if model.opening else []
    if not rounding.fragile([*parts, *questions]):
        return model
    steps = [*model.start.items(), *(pair for event in events for pair in event.update.items())]
    tracked = rounding.tracked([*parts, *questions], steps)

    def values(own: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        return with_blurs(rounding, own, tracked)

    def event(old: Event) -> Event:
        return replace(old.mapped(rounding.decided), update=values(old.update))

    opening = model.opening and replace(
        model.opening.mapped(rounding.decided),
        settling=tuple(map(event, model.opening.settling)),
        event=model.opening.event and event(model.opening.event),
    )
    events = list(map(event, model.events))
    return replace(model, start=values(model.start), events=tuple(events), opening=opening)


def with_blurs(
    rounding: Rounding, values: Mapping[sp.Symbol, sp.Expr], tracked: Collection[sp.Symbol]
) -> dict[sp.Symbol, sp.Expr]:
    """The states' values, each followed by its blur if that is tracked."""
    found = {}
    for state, value in values.items():
        found[state] = rounding.decided(value)
        found |= {blur_of(state): rounding.next_blur(value)} if state in tracked else {}
    return found


def _inputs(expr: sp.Basic) -> Iterator[Any]:
    """The variables and parameters whose values enter it, and not only through a condition."""
    if isinstance(expr, sp.Symbol | nodes.At):
        yield expr
    elif isinstance(expr, sp.Expr) and not isinstance(expr, Distribution | nodes.Passage):
        for part in [value for value, _ in expr.args] if expr.is_Piecewise else expr.args:
            yield from _inputs(part)


def _sides(node: sp.Basic) -> tuple[sp.Basic, sp.Basic]:
    """Its values on both sides of a jump."""
    if isinstance(node, sp.Rel):
        return sp.true, sp.false
    if isinstance(node, sp.Mod | sp.sign):
        return sp.S.Zero, node.args[1] if isinstance(node, sp.Mod) else sp.S.One
    near = _nearest(node.args[0])
    return near, near + (1 if isinstance(node, sp.ceiling) else -1)


def _argument(node: sp.Basic) -> sp.Expr:
    return node.args[0] / node.args[1] if isinstance(node, sp.Mod) else node.args[0]


def _is_limit(node: sp.Basic) -> bool:
    return isinstance(node, nodes.At) and node.index is sp.oo


def _nearest(value: sp.Expr) -> sp.Expr:
    return sp.floor(value + sp.S.Half, evaluate=False)


def _times(slope: sp.Expr, blur: sp.Expr) -> sp.Expr:
    """A slope may be infinite, as that of a root at 0, where there is no error to pass on."""
    if all(power.exp.is_Integer and power.exp > 0 for power in slope.atoms(sp.Pow)):
        return slope * blur
    return piecewise([(slope * blur, _less(_abs(slope), sp.oo)), (sp.S.Zero, sp.true)])


def _abs(value: sp.Expr) -> sp.Expr:
    return abs(value) if value.is_Number else sp.Abs(value, evaluate=False)


def _less(a: Any, b: Any) -> sp.Basic:
    return sp.Lt(a, b, evaluate=False)
