"""A few consecutive trials, written in the state on the first of them."""

from collections.abc import Iterator
from itertools import product

import sympy as sp

from derive.algebra import nodes
from derive.algebra.cases import combine
from derive.algebra.space import Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import indicator, rewrite, substitute
from derive.errors import NotApplicable
from derive.language.printer import to_text
from derive.model.model import Model
from derive.model.operator import Branch, average, branches
from derive.verify.claims.setting import Setting
from derive.verify.claims.uses import is_given_state

_STEPS = 5


def window(model: Model, expr: sp.Basic) -> dict[nodes.At, int]:
    """How many trials each state and draw lies after the earliest, if that is fixed and few."""
    found = model.readings(expr)
    gaps = [sp.expand(node.index - found[0].index) for node in found]
    loose = any(node.index.free_symbols - expr.free_symbols for node in found)
    bound = any(part.has(*found) for part in expr.atoms(sp.Sum, sp.Product, nodes.Passage))
    if (
        not found
        or loose
        or bound
        or found[0].index.is_infinite
        or not all(gap.is_Integer for gap in gaps)
    ):
        raise NotApplicable("the trials are not a fixed number apart")
    offsets = {node: int(gap - min(gaps)) for node, gap in zip(found, gaps)}
    if _length(model, offsets) > (0 if model.continuous else _STEPS):
        raise NotApplicable("the trials are not a few steps apart")
    return offsets


def _first(offsets: dict[nodes.At, int]) -> sp.Expr:
    return min(offsets, key=offsets.__getitem__).index


def _table(model: Model, trial: sp.Expr) -> list[Branch]:
    return branches(model.trial.mapped(lambda expr: substitute(expr, {model.time: trial})))


def _length(model: Model, offsets: dict[nodes.At, int]) -> int:
    """How many trials must be run to see every node."""
    return max(k + (node.variable not in model.start) for node, k in offsets.items())


def pulled_back(model: Model, body: sp.Expr, offsets: dict[nodes.At, int]) -> sp.Expr:
    """The mean of the body, as a function of the bare state on the window's first trial."""

    def bare(step: int, is_state: bool) -> dict[sp.Basic, sp.Basic]:
        names = {node: node.variable for node, k in offsets.items() if k == step}
        return {node: name for node, name in names.items() if (name in model.start) == is_state}

    for step in reversed(range(_length(model, offsets))):
        body = substitute(body, bare(step + 1, True) | bare(step, False))
        body = average(body, _table(model, _first(offsets) + step))
    return substitute(body, bare(0, True))


def courses(
    model: Model, offsets: dict[nodes.At, int], space: Space
) -> Iterator[tuple[dict[sp.Basic, sp.Expr], Space]]:
    """For each way that the window can go from any state, the value of every node in it."""
    first = _first(offsets)
    for rows in product(*(_table(model, first + k) for k in range(_length(model, offsets)))):
        state, inner, seen = {name: name for name in model.states}, space, []
        for step, row in enumerate(rows):
            free = {draw: sp.Symbol(f"{draw}[{to_text(first + step)}]") for draw in row.unlisted}
            seen.append(now := {**state, **row.drawn, **free})
            if substitute(row.probability, now) == 0:
                break
            laws = {free[draw]: substitute(law, now) for draw, law in row.unlisted.items()}
            inner = inner.including({draw: law.range for draw, law in laws.items()})
            state = {name: substitute(value, now) for name, value in row.update.items()}
        else:
            seen.append(state)
            yield {node: seen[k][node.variable] for node, k in offsets.items()}, inner


def conditioned(expr: sp.Basic, setting: Setting) -> sp.Basic:
    """With each mean that is given the state, as in `E(x[n] | p[n])`, as a function of it."""

    def rule(node: sp.Basic) -> sp.Basic:
        node = node.func(*(conditioned(arg, setting) for arg in node.args))
        return _given_state(node, setting) if is_given_state(node) else node

    return rewrite(expr, nodes.Question, rule) if expr.has(nodes.Question) else expr


def _given_state(node: sp.Basic, setting: Setting) -> sp.Expr:
    *arguments, given = node.args
    model, refusal = setting.model, NotApplicable(f"no method for {to_text(node)}")
    if model is None or any(part.has(nodes.Question) for part in node.args):
        raise refusal
    offsets = window(model, sp.Tuple(*arguments, *given))
    bare = {at: at.variable for at, k in offsets.items() if k == 0}
    bare = {at: state for at, state in bare.items() if state in model.start}
    known = [substitute(item, bare) for item in given if isinstance(item, sp.Expr)]
    event = indicator(sp.And(*(item for item in given if not isinstance(item, sp.Expr))))

    def mean(body: sp.Expr) -> sp.Expr:
        return pulled_back(model, body * event, offsets) / pulled_back(model, event, offsets)

    a, b = arguments[0], arguments[-1]
    if isinstance(node, nodes.Variance | nodes.Covariance):
        value = mean(a * b) - mean(a) * mean(b)
    else:
        value = mean(indicator(a) if isinstance(node, nodes.Probability) else a)
    value = tidy(combine(value, setting.states), setting.space)
    if value.has(sp.nan, sp.zoo) or not _is_function_of(value, known, model.states):
        raise refusal
    return substitute(value, {s: nodes.At(s.name, _first(offsets)) for s in model.states})


def _is_function_of(value: sp.Expr, known: list[sp.Expr], states: tuple[sp.Symbol, ...]) -> bool:
    """Whether the state enters only through the known quantities, such as `v/(1 + v)`.

    Each is solved for a state in which it is linear over linear, and that state is put away.
    """
    if any(item.has(nodes.At) or item.free_symbols - set(states) for item in known):
        return False
    exponents = [s for s in states if any(e.has(s) for k in known for e in k.atoms(sp.exp))]
    value, *known = substitute(sp.Tuple(value, *known), {s: sp.log(s) for s in exponents})
    while known:
        equation = sp.numer(sp.together(known.pop() - sp.Dummy()))
        lines = ((state, equation.as_poly(state)) for state in states)
        for state, line in lines:
            if line is not None and line.degree() == 1:
                value, *known = substitute(sp.Tuple(value, *known), {state: -line.TC() / line.LC()})
                break
    return not tidy(value, Space()).has(*states)
