"""Means that end at a finite trial, where moments about a common fixed point never close."""

from contextlib import suppress
from dataclasses import replace

from derive.algebra.tree import substitute
from derive.check.rules import backward
from derive.check.witness import Backward
from derive.errors import NotApplicable
from derive.solve.hierarchy.chain import chain_of
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.narration import narrate
from derive.solve.hierarchy.terms import expand, is_endless
from derive.solve.hierarchy.total import total
from derive.solve.result import Narration, Problem, Solution


def solve(problem: Problem) -> Solution:
    if is_endless(problem.subject):
        raise NotApplicable("the statistic has no last trial")
    chain = chain_of(problem.model, problem.subject)
    ledger = Ledger(chain, problem.model.space)
    form = total(expand(problem.subject, chain.model), ledger)
    steps = Narration(lambda: narrate(ledger, problem.subject))
    found = Solution(form, tuple(ledger.obligations), steps, tuple(ledger.conditions))
    # From a first state that is a parameter, the formula is the mean from every state.
    model = replace(problem.model, space=ledger.space)
    if (start := model.start.get(chain.state)) in model.space.ranges:
        witness = Backward(substitute(form, {start: chain.state}))
        with suppress(NotApplicable):
            backward.require_mean(model, problem.subject, form, witness)
            return replace(found, witness=witness)
    return found
