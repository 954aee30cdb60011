"""The best values of integer parameters, each searched within every value of those before it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor, inf

import sympy as sp

from derive.algebra.sign import decide
from derive.algebra.space import Space
from derive.data.maximum.uncertainty import Optimum
from derive.errors import InputError

_FEW = 8  # a range of so many values is tried in full
_FARTHEST = 128  # how far an endless range is followed while the fit improves
_TIE = 1e-6

Whole = Mapping[sp.Symbol, sp.Integer]


def free_parameters(
    space: Space, used: Iterable[sp.Symbol]
) -> tuple[list[sp.Symbol], list[sp.Symbol]]:
    """The integers and the reals to search: those used, and those that bound them."""
    tied = [symbol for symbol in space.needed(used) if symbol in space.ranges]
    return [s for s in tied if space.is_integer(s)], [s for s in tied if not space.is_integer(s)]


def timeless(space: Space, time: sp.Symbol) -> Space:
    """Without the conditions that involve the trial, which is nothing to be estimated."""
    return replace(space, facts=tuple(fact for fact in space.facts if not fact.has(time)))


@dataclass(frozen=True)
class IntegerSearch:
    fit_at: Callable[[Whole], Optimum]
    space: Space
    symbols: Sequence[sp.Symbol]
    relaxed: bool = False  # `fit_at` can treat as real the integers that it is not given
    # Where in its finite range each integer was last best; its next search begins there.
    shares: dict[sp.Symbol, float] = field(default_factory=dict)

    def best(self) -> Optimum:
        found = self._within({})
        note = "The standard errors take the integers as known."
        return replace(found, notes=(*found.notes, note)) if self.symbols else found

    def _within(self, chosen: Whole, guide: Optimum | None = None) -> Optimum:
        if len(chosen) == len(self.symbols):
            return guide or self._fit(chosen)
        symbol = self.symbols[len(chosen)]
        known = self.space.fixing(chosen).ranges[symbol]
        if known.low.free_symbols or known.high.free_symbols:
            raise InputError(f"the range of the integer {symbol} depends on a real number; fix one")
        low, high = (float(end) for end in (sp.ceiling(known.low), sp.floor(known.high)))
        if high < low:
            return Optimum(-inf, {}, failure=f"the range of {symbol} is empty")
        guide = guide or (self._fit(chosen) if self.relaxed else None)
        if guide and not guide.failure:
            tried = self._branches(chosen, symbol, guide, low, high)
            found = _joined(symbol.name, tried, low, high)
            lost = (*found.unidentified, *guide.unidentified)
            return replace(found, unidentified=lost, dimension=guide.dimension)
        tried = {}

        def height(k: int) -> float:
            if k not in tried:
                tried[k] = self._within({**chosen, symbol: sp.Integer(k)})
            return tried[k].value

        hint = round(low + self.shares[symbol] * (high - low)) if symbol in self.shares else None
        if hint is not None and height(hint) > -inf:
            _ascend(height, hint, 1, low, high)
            settled = True
        else:
            settled = _explore(height, low, high)
        found = _joined(symbol.name, tried, low, high)
        if _FEW <= high - low < inf:
            self.shares[symbol] = (found.estimates[symbol.name] - low) / (high - low)
        rising = f"there is no maximum: the fit was still improving as {symbol} grew"
        return found if settled or found.failure else replace(found, failure=rising)

    def _fit(self, chosen: Whole) -> Optimum:
        facts = self.space.fixing(chosen).facts
        if any(not fact.free_symbols and decide(fact, Space()) is False for fact in facts):
            return Optimum(-inf, {}, failure="no whole values meet the conditions")
        return self.fit_at(chosen)

    def _branches(
        self, chosen: Whole, symbol: sp.Symbol, guide: Optimum, low: float, high: float
    ) -> dict[int, Optimum]:
        """Branch and bound: go outward from the real optimum while real values could still win."""
        ridge = symbol.name in guide.unidentified
        centre = floor(low if ridge and low > -inf else guide.estimates[symbol.name])
        tried: dict[int, Optimum] = {}
        for first, direction in ((centre, -1), (centre + 1, 1)):
            for k in range(first, first + direction * (3 if ridge else _FARTHEST), direction):
                if not low <= k <= high:
                    break
                narrower = {**chosen, symbol: sp.Integer(k)}
                bound = self._fit(narrower)
                best = max((o.value for o in tried.values()), default=-inf)
                if bound.value <= best and not ridge:
                    break
                if bound.value >= best - _TIE:
                    tried[k] = self._within(narrower, bound)
        return tried or {centre: Optimum(-inf, {}, failure="no start gave a finite likelihood")}


def _joined(name: str, tried: Mapping[int, Optimum], low: float, high: float) -> Optimum:
    """The best of the fits at several values of one integer."""
    top = max(optimum.value for optimum in tried.values())
    peak, *ties = sorted((k for k in tried if tried[k].value >= top - _TIE), key=abs)
    best = tried[peak]
    at_end = low < high and peak in (low, high)
    return replace(
        best,
        estimates={name: peak, **best.estimates},
        at_bound=(name, *best.at_bound) if at_end else best.at_bound,
        unidentified=(name, *best.unidentified) if ties else best.unidentified,
        dimension=best.dimension + (low < high and not ties),
    )


def _explore(height: Callable[[int], float], low: float, high: float) -> bool:
    """Try values until a peak is found. False if an endless range never showed one."""
    origin = best = int(low if low > -inf else min(high, 0))
    reach = 1
    # Double the distance until that has gained nothing.
    while reach < 2 * (high - low) and reach <= max(2 * abs(best - origin), _FEW):
        if reach > _FARTHEST and high - low == inf:
            return False
        best = _highest(height, [best, int(min(origin + reach, high)), origin - reach], low, high)
        reach *= 2
    if high - low < _FEW or height(best) == -inf:
        best = _highest(height, range(origin, origin + 8 * _FEW), low, high)
    best = _ascend(height, best, max(abs(best - origin) // 2, 1), low, high)
    # The best of an inner integer can make the heights jagged.
    while (better := _highest(height, [best, best - 2, best + 2], low, high)) != best:
        best = _ascend(height, better, 1, low, high)
    return True


def _ascend(height: Callable[[int], float], best: int, stride: int, low: float, high: float) -> int:
    while stride:
        better = _highest(height, [best, best - stride, best + stride], low, high)
        best, stride = better, stride if better != best else stride // 2
    return best


def _highest(height: Callable[[int], float], values: Iterable[int], low: float, high: float) -> int:
    """The first of those in range that is as high as any."""
    inside = [k for k in values if low <= k <= high]
    return next(k for k in inside if height(k) >= max(map(height, inside)) - _TIE)
