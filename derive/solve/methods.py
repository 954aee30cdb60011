"""Which methods are tried for which subject, in order.

They are named, not imported, so that a question pays only for the methods it reaches.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

import sympy as sp

from derive.algebra.nodes import Request
from derive.model.model import Model
from derive.solve.result import Method

# What a user reads in a refusal, and the module whose `solve` is the method.
_TRIAL_MEANS = {
    "closed moments": "moments.closed",
    "moments with varying coefficients": "moments.varying",
    "a hierarchy of moments": "hierarchy.finite",
    "a power series about a fixed point": "hierarchy.series",
    "the explicit formula": "explicit.mean",
    "a last event that wipes out the past": "explicit.last",
    "individual differences": "moments.mixture",
    "the law of a count": "moments.counts",
    "a sum of means": "moments.termwise",
    "a few paths": "moments.unrolled",
    "a birth-and-death chain": "ladders.absorption",
    "fixation at a bound": "moments.fixation",
    "the stationary law": "ladders.stationary",
    "a walk on a lattice": "walks",
    "a state that dies out": "infinity.extinction",
    "exact enumeration": "numeric.exact",
    "rigorous bounds": "numeric.enclosed",
    "listing a binomial draw": "moments.listed",
}
_CLOCK_MEANS = {
    "closed moments": "moments.closed",
    "a birth-and-death chain": "ladders.absorption",
    "a first passage": "clocks.passage",
    "the stationary law": "ladders.stationary",
    "a state that dies out": "infinity.extinction",
    "the law of a count": "clocks.counts",
    "a generating function": "clocks.generating",
    "the Markov property": "clocks.markov",
    "uniformisation": "clocks.uniformisation",
    "listing a binomial draw": "moments.listed",
}
_OPENING = {"a scenario's opening": "opening"}
_AFTER_AN_OPENING = ("a first passage", "uniformisation")  # for clocks
_NUMERIC = ("exact enumeration", "rigorous bounds", "uniformisation")
_PATHWISE = {"an explicit formula": "explicit"}
LONG_RUN = {"the long run": "infinity.long_run"}
# These give the limit of the means, whatever the mean of the limit may be.
LATE_MEANS = {
    "closed moments": "moments.closed:late_mean",
    "moments with varying coefficients": "moments.varying:late_mean",
    "the stationary law": "ladders.stationary",
}
_REQUESTS = {
    "recurrence": "requests.recurrence",
    "first_step": "requests.first_step",
    "average": "requests.average",
    "ode": "approximate.ode",
    "series": "approximate.series",
    "coefficient": "requests.coefficient",
    "root": "requests.root",
}
# Each of these answers a whole question, given as the problem's subject.
APPROXIMATIONS = {
    "expected_operator": "approximate.expected_operator",
    "differential_equation": "approximate.differential_equation",
}


_numeric_only = ContextVar("numeric_only", default=False)


@contextmanager
def numeric_only() -> Iterator[None]:
    """Inside the block, means get a way to compute them, even if they have a formula."""
    token = _numeric_only.set(True)
    try:
        yield
    finally:
        _numeric_only.reset(token)


def load(place: str) -> Method:
    module, _, name = place.partition(":")
    return getattr(import_module(f"derive.solve.{module}"), name or "solve")


def for_mean(model: Model) -> Iterator[tuple[str, str]]:
    table = _CLOCK_MEANS if model.continuous else _TRIAL_MEANS
    if model.opening:
        table = _OPENING | {name: table[name] for name in _AFTER_AN_OPENING if name in table}
    if _numeric_only.get():
        table = {name: table[name] for name in _NUMERIC if name in table}
    return iter(table.items())


def for_node(node: sp.Basic) -> Iterator[tuple[str, str]]:
    """The methods for a request, or for a state that stands outside any expectation."""
    table = {node.name: _REQUESTS[node.name]} if isinstance(node, Request) else _PATHWISE
    return iter(table.items())
