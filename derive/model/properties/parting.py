"""Two histories that give the responses one law, and then part under the same event."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice

import sympy as sp

from derive.algebra.evaluate import enclose
from derive.algebra.field import to_rational
from derive.algebra.sample import points
from derive.algebra.tree import substitute
from derive.model.distribution import Distribution
from derive.model.properties.record import Witness
from derive.model.properties.table import Study

_TRIALS = 12
_MOST_STATES = 120

Values = dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Parting:
    states: tuple[sp.Basic, sp.Basic]
    on_one_trial: bool
    parameters: Witness


def parting(study: Study) -> Parting | None:
    """It must be found at two values of the parameters, so that it is no coincidence."""
    model = study.model
    if any(isinstance(model.start[s], Distribution) for s in study.states) or not study.chances:
        return None
    found = []
    for point in islice(points(model.space, model.parameters), 2 if model.parameters else 1):
        values = {s: to_rational(point[s]) for s in model.parameters}
        if (one := _at(study, values)) is None:
            return None
        found.append(one)
    return min(found, key=lambda one: one.on_one_trial, default=None)


def _at(study: Study, values: Values) -> Parting | None:
    chances, time = substitute(study.chances, values), study.model.time
    alike = defaultdict(list)
    for state in islice(_reached(study, values), _MOST_STATES):
        alike[substitute(chances, state)].append(state)
    pairs = [pair for states in alike.values() for pair in combinations(states[:_TRIALS], 2)]
    for pair in sorted(pairs, key=lambda pair: pair[0][time] != pair[1][time]):
        first, second = (_steps(study, values, state) for state in pair)
        for row in first.keys() & second.keys():
            after = zip(substitute(chances, first[row]), substitute(chances, second[row]))
            if any(_is_positive(abs(a - b)) for a, b in after):
                shown = [sp.Tuple(*(sp.Eq(*item) for item in state.items())) for state in pair]
                return Parting((shown[0], shown[1]), pair[0][time] == pair[1][time], values)
    return None


def _reached(study: Study, values: Values) -> Iterator[Values]:
    first = {s: substitute(study.at_start(s), values) for s in (*study.states, study.model.time)}
    layer = [first]
    for _ in range(_TRIALS):
        yield from layer
        later = (after for state in layer for after in _steps(study, values, state).values())
        layer = list({tuple(state.values()): state for state in later}.values())


def _steps(study: Study, values: Values, state: Values) -> dict[int, Values]:
    """The next state after each outcome that is surely possible, while its numbers stay short."""
    known, time = values | state, study.model.time
    found = {}
    for place, row in enumerate(study.rows):
        after = {s: substitute(row.update[s], known) for s in study.states}
        whole = sp.Tuple(*after.values())
        short = all(max(abs(r.p), r.q).bit_length() < 200 for r in whole.atoms(sp.Rational))
        plain = short and not whole.free_symbols and sp.count_ops(whole) < 40
        if plain and _is_positive(substitute(row.probability, known)):
            found[place] = after | {time: state[time] + 1}
    return found


def _is_positive(number: sp.Expr) -> bool:
    with suppress(ArithmeticError, LookupError):
        return bool(enclose(number, {}) > 0)
    return False
