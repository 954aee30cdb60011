"""Means that end at a finite trial, where moments about a common fixed point never close."""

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
    return Solution(form, tuple(ledger.obligations), steps, tuple(ledger.conditions))
