"""Proofs about states and draws from the model's update, which need no explicit formula."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.sign import decide
from derive.algebra.space import TRIALS, Range, Space
from derive.algebra.tree import substitute
from derive.errors import NoMethod, NotApplicable
from derive.language.latex.cases import ANY_FUNCTION
from derive.model.distribution import Distribution
from derive.model.operator import branches
from derive.verify.claims import steps
from derive.verify.claims.reading import Link
from derive.verify.claims.setting import Setting
from derive.verify.proof import Finding, Outcome, judge


def from_any_state(link: Link, setting: Setting) -> Finding:
    """Judge the link on each course of its few trials, from any state in the invariant range."""
    assert setting.model
    whole = sp.Tuple(link.left, link.right, *link.when)
    states = with_functions(setting.states, whole)
    finding = Finding(Outcome.UNDECIDED, "its case never arises")
    for values, space in steps.courses(setting.model, steps.window(setting.model, whole), states):
        left, right, *when = substitute(whole, values)
        if all(decide(test, space) is not False for test in when):
            inner = space.assuming(*(test for test in when if not decide(test, space)))
            finding = judge(left, link.operator, right, inner)
            if finding.verdict is not Outcome.PROVED:
                return finding
    return replace(finding, reason="by the update, from any state")


def by_induction(link: Link, setting: Setting) -> bool:
    """Whether the link holds on the first trial, and is kept by the update."""
    with suppress(NotApplicable, NoMethod):
        return _is_formula(link, setting) or _is_invariant(link, setting)
    return False


def _is_invariant(link: Link, setting: Setting) -> bool:
    """Of a relation between the present states, such as `abs(s[n]) < n`."""
    model, space = setting.model, setting.space
    assert model
    time, sides = model.time, sp.Tuple(link.left, link.right)
    first = {At(state.name, time): start for state, start in model.start.items()}
    fixed = not any(s.has(Distribution, *model.states) for s in first.values())
    ends = (end for known in space.ranges.values() for end in (known.low, known.high))
    free = space.ranges.get(time) == TRIALS and not sp.Tuple(*space.facts, *ends).has(time)
    if link.when or not (fixed and free and sides.atoms(At) <= first.keys()):
        return False
    left, right = substitute(sides, first | {time: 1})
    if judge(left, link.operator, right, space).verdict is not Outcome.PROVED:
        return False
    left, right = substitute(sides, {time: time + 1})
    # Expanded, so that the fact and the goal share their powers.
    before = sp.Rel(*map(sp.expand, sides), link.operator, evaluate=False)
    step = replace(link, left=sp.expand(left), right=sp.expand(right), when=(before,))
    return from_any_state(step, setting).verdict is Outcome.PROVED


def _is_formula(link: Link, setting: Setting) -> bool:
    """Of `state[n] == formula`, where the formula may hold the draws."""
    model = setting.model
    assert model
    time = model.time
    now = {name: At(name.name, time) for name in model.variables}
    sides = {link.left: link.right, link.right: link.left}
    state = next((state for state in model.states if now[state] in sides), None)
    if state is None or link.operator != "==" or isinstance(model.start[state], Distribution):
        return False
    # The step must hold on every trial, whatever the claim assumes of its own.
    space = setting.histories.including({time: TRIALS})
    space = replace(space, facts=tuple(fact for fact in space.facts if not fact.has(time)))
    formula, start = sides[now[state]], model.start[state]
    # A draw with one possible value has that value on every trial.
    rows = branches(model.trial)
    sure = {d: v for d, v in rows[0].drawn.items() if all(r.drawn.get(d) == v for r in rows)}
    stepped = substitute(model.trial.update[state], now | sure | {state: formula})
    pairs = [
        (start, substitute(formula, {time: 1})),
        (stepped, substitute(formula, {time: time + 1})),
    ]
    tied = any(known.low.has(time) or known.high.has(time) for known in space.ranges.values())
    if tied or start.has(*model.states):
        return False
    return all(judge(a, "==", b, space).verdict is Outcome.PROVED for a, b in pairs)


def with_functions(space: Space, *exprs: sp.Basic) -> Space:
    """With the arbitrary function by which a claim states a law."""
    if not sp.Tuple(*exprs).has(ANY_FUNCTION):
        return space
    return replace(space, families={**space.families, ANY_FUNCTION.name: Range()})
