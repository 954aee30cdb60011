"""Proofs about states and draws from the model's update, which need no explicit formula."""

from dataclasses import replace

import sympy as sp

from derive.algebra.nodes import At
from derive.algebra.sign import decide
from derive.algebra.space import TRIALS, Range, Space
from derive.algebra.tree import substitute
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
    """Whether `state[n] == formula` holds on the first trial, and is kept by the update."""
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
