"""Means over all trials, as power series about a common fixed point."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import Values, as_condition, by_cases, cases_of, combine, zeros
from derive.algebra.nodes import At, Expectation, First, Last, Passage, Undefined
from derive.algebra.sign import decide
from derive.algebra.space import Range, Space
from derive.algebra.tidy import tidy
from derive.algebra.tree import (
    conjuncts,
    indicator,
    outermost,
    piecewise,
    rewrite,
    substitute,
    unfold,
)
from derive.errors import NotApplicable
from derive.model.model import Event, Model, as_bare
from derive.solve.hierarchy.chain import Chain, U, chain_of
from derive.solve.hierarchy.ledger import Ledger
from derive.solve.hierarchy.narration import narrate
from derive.solve.hierarchy.terms import expand, is_endless
from derive.solve.hierarchy.total import total
from derive.solve.infinity.exchange import mean_of_limit
from derive.solve.result import Narration, Problem, Solution, Step, joined


def solve(problem: Problem) -> Solution:
    # The state tends to the fixed point on almost every path, so only the totals need a reason.
    ends = {at: At(at.name, sp.S.One) for at in problem.subject.atoms(At) if at.index is sp.oo}
    return mean_of_limit(problem, _solve, substitute(problem.subject, ends))


def _solve(problem: Problem) -> Solution:
    if not is_endless(problem.subject):
        raise NotApplicable("the statistic has a last trial")
    if any(p.exp.is_negative and problem.model.is_random(p) for p in problem.subject.atoms(sp.Pow)):
        raise NotApplicable("the statistic divides by the state")
    chain = chain_of(problem.model, problem.subject)
    ledger = Ledger(chain, problem.model.space)
    if not isinstance(chain.state, sp.Dummy) and _is_at_rest(chain):
        return _stuck(problem, chain, {})
    form = total(expand(_at_the_limit(problem.subject, ledger), chain.model), ledger)
    stuck = [(values, _stuck(problem, chain, values)) for values in _never_moves(ledger)]
    steps = Narration(
        lambda: [*narrate(ledger, problem.subject), *(_stuck_step(chain, v) for v, _ in stuck)]
    )
    special, conditions = [], []
    for test in ledger.conditions:
        found = _special_cases(problem, ledger.excluded.get(test, []))
        special += found
        conditions += [] if found else [test]
    special += stuck
    cases = [case for values, part in special for case in _cases(part.form, as_condition(values))]
    usual = Solution(form, tuple(ledger.obligations), steps, tuple(conditions))
    parts = [usual, *(_only_where(as_condition(values), part) for values, part in special)]
    return joined(_joined_cases([*cases, *_cases(form, sp.true)]), parts)


def _is_at_rest(chain: Chain) -> bool:
    u, space = chain.start, chain.model.space
    rows = chain.operator(sp.S.One, space).rows
    return u is not None and all(
        tidy(substitute(s, {U: u}) * (1 - a) * u, space) == 0 for s, a in rows
    )


def _cases(form: sp.Expr, test: sp.Basic) -> list[tuple[sp.Expr, sp.Basic]]:
    return [(value, test & own) for value, own in cases_of(form)]


def _joined_cases(cases: list[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    """Without the cases that an earlier one covers, or that say what the next one says."""

    def implies(test: sp.Basic, other: sp.Basic) -> bool:
        return other is sp.true or {*conjuncts(other)} <= {*conjuncts(test)}

    kept: list[tuple[sp.Expr, sp.Basic]] = []
    for value, test in cases:
        if not any(implies(test, earlier) for _, earlier in kept):
            while kept and kept[-1][0] == value and implies(kept[-1][1], test):
                kept.pop()
            kept.append((value, test))
    return piecewise(kept)


def _only_where(test: sp.Basic, part: Solution) -> Solution:
    return replace(part, steps=(), conditions=tuple(~test | own for own in part.conditions))


def _special_cases(problem: Problem, faces: list[Values]) -> list[tuple[Values, Solution]]:
    """The answer at each of these parameter values; nothing if any of them is beyond reach."""
    found = []
    for values in faces:
        body = substitute(problem.subject, values)
        try:
            found.append(
                (values, _solve(Problem(problem.model.fixing(values), body, problem.solve)))
            )
        except NotApplicable:
            return []
    return found


def _at_the_limit(body: sp.Expr, ledger: Ledger) -> sp.Expr:
    """Put in what is certain once the state tends to the fixed point."""
    chain, limits = ledger.chain, {}
    ends = [node for node in body.atoms(At) if node.index is sp.oo]
    for node in sorted(ends, key=sp.default_sort_key):
        ledger.settles()
        if node.name == chain.state.name:
            limits[node] = chain.point
        elif not all(other.index is sp.oo for other in body.atoms(At)):
            raise NotApplicable("a draw at the limit is joined with earlier trials")
    if len(limits) < len(ends):
        weight = as_bare(body, ends)
        return chain.operator(weight, ledger.space).mass(sp.S.Zero)
    for node in outermost(body, (Last, sp.Rel)):
        if not isinstance(node, Last):  # a comparison is a product of weights in any case
            continue
        test, trial = node.args
        variables = [part for part in test.atoms(At) if chain.model.is_random(part)]
        bare = as_bare(test, variables)
        if bare.has(trial) or any(part.index != trial for part in variables):
            raise NotApplicable("the condition of last(...) must be about one trial")
        ledger.settles()
        if chain.vanishes(indicator(bare), ledger.space):
            plain = chain.operator(sp.S.One, ledger.space)
            ledger.positive("the event occurs finitely often", plain.drift(sp.S.Zero))
        else:
            chance = chain.operator(indicator(bare), ledger.space).mass(sp.S.Zero)
            ledger.positive("the event recurs for ever", chance)
            limits[node] = sp.oo
    return substitute(body, limits)


def _never_moves(ledger: Ledger) -> list[Values]:
    """The parameter values at which the answer needs the state to move, and it does not."""
    if not ledger.moving:
        return []
    drift = ledger.chain.operator(sp.S.One, ledger.space).drift(ledger.chain.start)
    found = zeros(drift, ledger.space)
    if found is None:
        ledger.positive("the state leaves its first value", drift)
    return found or []


def _stuck(problem: Problem, chain: Chain, values: Values) -> Solution:
    """The mean where the state keeps its first value, so that the trials are independent."""
    model, draws = chain.model.fixing(values), {}
    known = {chain.state: substitute(chain.at(chain.state, chain.start), values)}
    for draw, general in model.trial.draws.items():
        law = substitute(general, known)
        possible = [v for v, chance in law.outcomes or [] if tidy(chance, model.space) != 0]
        if len(possible) == 1:
            known[draw] = possible[0]
        else:
            draws[draw] = law
    body = substitute(problem.subject, values)
    body = rewrite(body, At, lambda node: known.get(node.variable, node))
    body = _constants_folded(body, model.space)
    body = by_cases(body, model.space, _endless_powers)
    if body.has(sp.nan):
        return Solution(Undefined(), ())
    return problem.solve(Model(model.space, {}, (Event(draws, {}),)), Expectation(body, True))


def _constants_folded(expr: sp.Basic, space: Space) -> sp.Basic:
    """Evaluate the sums, products and passages whose terms are all alike."""

    def folded(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Passage):
            verdict = decide(node.args[0], space)
            always, never = (sp.S.One, sp.oo) if isinstance(node, First) else (sp.oo, sp.S.Zero)
            return node if verdict is None else always if verdict else never
        body, index, low, high = unfold(node)
        body = _constants_folded(body, space.including({index: Range(low, high, integer=True)}))
        adds = isinstance(node, sp.Sum)
        if body == (0 if adds else 1):
            return body
        if high is sp.oo and not body.has(At) and body.is_polynomial(index):
            if adds:
                return _endless_sum(body.as_poly(index).LC(), space)
            if body == 0:
                return body
        return node.func(body, (index, low, high))

    return rewrite(expr, (sp.Sum, sp.Product, Passage), folded)


def _endless_powers(expr: sp.Expr, space: Space) -> sp.Expr:
    """Evaluate z^oo, as in a generating function of an infinite count."""
    powers = [part for part in expr.atoms(sp.Pow) if part.exp is sp.oo]
    cases = {
        part: piecewise([(sp.oo, part.base > 1), (sp.S.One, part.base >= 1), (sp.S.Zero, sp.true)])
        for part in powers
    }
    return combine(substitute(expr, cases), space)


def _endless_sum(leading: sp.Expr, space: Space) -> sp.Expr:
    """An endless sum of terms with this sign."""
    cases = [(sp.oo, leading > 0), (-sp.oo, leading < 0)]
    verdicts = [(value, test, decide(test, space)) for value, test in cases]
    live = [(v, sp.true if known else test) for v, test, known in verdicts if known is not False]
    return piecewise([*live, (sp.S.Zero, sp.true)])


def _stuck_step(chain: Chain, values: Values) -> Step:
    return Step(
        "Where {0}, {1} keeps its first value for ever, and the trials are independent.",
        (as_condition(values), chain.state),
    )
