"""The one-step expectation operator T, or the generator in continuous time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from derive import limits
from derive.algebra.field import Fraction
from derive.algebra.tidy import tidy
from derive.algebra.tree import substitute
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event, Model


@dataclass(frozen=True)
class Branch:
    """One joint outcome of the draws that can be listed."""

    probability: sp.Expr = sp.S.One  # of the outcome; a clock's rate is not included
    drawn: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    # The draws that cannot be listed, in order. The probability and the update may use them.
    unlisted: Mapping[sp.Symbol, Distribution] = field(default_factory=dict)
    update: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)


def branches(event: Event) -> list[Branch]:
    """The event's operator table, without the rows whose probability is identically zero."""
    return [
        Branch(
            row.probability,
            row.drawn,
            row.unlisted,
            {state: substitute(value, row.drawn) for state, value in event.update.items()},
        )
        for row in _outcomes(event.draws)
    ]


def starts(model: Model) -> list[Branch]:
    """The table of first states. An unlisted random start stands for its own value."""
    laws: dict[sp.Symbol, Distribution] = {}
    values: dict[sp.Symbol, sp.Expr] = {}
    for state, start in model.start.items():
        values[state] = substitute(start, values)
        if isinstance(start, Distribution):
            laws[state], values[state] = values[state], state
    return branches(Event(laws, values))


def _outcomes(draws: Mapping[sp.Symbol, Distribution]) -> list[Branch]:
    rows = [Branch()]
    for symbol, general in draws.items():
        longer = []
        for row in rows:
            law = substitute(general, row.drawn)
            if law.outcomes is None:
                longer.append(Branch(row.probability, row.drawn, {**row.unlisted, symbol: law}))
                continue
            longer += [
                Branch(row.probability * chance, {**row.drawn, symbol: value}, row.unlisted)
                for value, chance in law.outcomes
                if chance != 0
            ]
        rows = longer
        if len(rows) > limits.OUTCOMES:
            raise NotApplicable(f"one step has more than {limits.OUTCOMES} joint outcomes")
    return rows


def average(f: sp.Expr, rows: list[Branch]) -> sp.Expr:
    """The mean of f(next state, draws) over a table, as a function of the present state."""
    terms = []
    for row in rows:
        term = row.probability * substitute(f, {**row.drawn, **row.update})
        for symbol, law in reversed(list(row.unlisted.items())):
            if symbol not in term.free_symbols:
                continue
            polynomial = term.as_poly(symbol)
            if polynomial is None:
                raise NotApplicable(f"the draw {symbol} does not enter as a polynomial")
            term = sp.Add(*(c * law.moment(k) for (k,), c in polynomial.terms()))
        terms.append(term)
    return sp.Add(*terms)


def averaged(term: Fraction, symbol: sp.Symbol, law: Distribution) -> Fraction:
    """The mean over one draw, in a field that holds the law's first two moments. It is fast."""
    field, position = term.field, term.field.position[symbol]
    hidden = any(symbol in part.free_symbols for part in term.used() if part != symbol)
    if hidden or any(field.factors[f].degrees()[position] > 0 for f in term.bottom):
        raise NotApplicable(f"the draw {symbol} does not enter as a polynomial")
    return field.sum(
        Fraction(field, part, term.bottom) * field(law.moment(order))
        for order, part in enumerate(field.coefficients(term.top, position))
        if part
    )


def average_draws(f: sp.Expr, rows: list[Branch]) -> sp.Expr:
    """The mean of f(present state, draws) over a table."""
    return average(f, [replace(row, update={}) for row in rows])


def apply(model: Model, f: sp.Expr) -> sp.Expr:
    """T f for trials, and the generator applied to f for clocks."""
    if not model.continuous:
        return average(f, branches(model.trial))
    return sp.Add(*(clock.rate * (average(f, branches(clock)) - f) for clock in model.events))


def over_draws(f: sp.Expr, model: Model) -> sp.Expr:
    """The mean over one trial's draws, as a function of that trial's state."""
    if model.continuous or not f.has(*model.trial.draws):
        return f
    return tidy(average_draws(f, branches(model.trial)), model.space)
