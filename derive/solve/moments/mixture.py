"""Individual differences in a rate: solve for one subject, then average over subjects."""

from dataclasses import replace

import sympy as sp

from derive.algebra.cases import by_cases, cases_of, combine
from derive.algebra.nodes import At, Computed, Expectation
from derive.algebra.sign import holds
from derive.algebra.space import Space
from derive.algebra.tree import conjuncts, piecewise, rewrite
from derive.errors import NotApplicable
from derive.model.distribution import Distribution
from derive.model.model import Event
from derive.solve.result import Problem, Solution, Step, equation, joined


def solve(problem: Problem) -> Solution:
    model, body = problem.model, problem.subject
    traits = [
        (state, law)
        for state, law in model.start.items()
        if isinstance(law, Distribution) and law.name in ("Beta", "Uniform")
        if not law.has(*model.states) and all(e.update[state] == state for e in model.events)
    ]
    if not traits:
        raise NotApplicable("no constant is drawn from a beta or a uniform law")
    trait, law = traits[0]
    inside = replace(law.range, low_open=True, high_open=True)
    subject = replace(
        model,
        space=model.space.including({trait: inside}),
        start={state: value for state, value in model.start.items() if state != trait},
        events=tuple(
            Event(e.draws, {s: v for s, v in e.update.items() if s != trait}, e.name, e.rate)
            for e in model.events
        ),
    )
    own = rewrite(body, At, lambda at: trait if at.name == trait.name else at)
    one = problem.solve(subject, Expectation(own, True))
    # A case in which the trait takes one value has probability zero.
    cases = [case for case in cases_of(one.form) if not _is_null(case[1], trait)]
    if one.form.has(Computed) or any(
        t.has(trait) for t in [*one.conditions, *(t for _, t in cases)]
    ):
        raise NotApplicable(f"one subject's answer is not a single formula in {trait}")
    form = by_cases(piecewise(cases), model.space, lambda f, space: _mean(f, trait, law, space))
    line = equation(Expectation(body, True), Expectation(piecewise(cases), True))
    step = Step("This holds for one subject. Average it over {0}:", (trait,), (line,))
    return joined(combine(form, model.space), [one, Solution(form, (), (step,))])


def _is_null(test: sp.Basic, trait: sp.Symbol) -> bool:
    if isinstance(test, sp.Or):
        return all(_is_null(part, trait) for part in test.args)
    pins = (p for p in conjuncts(test) if isinstance(p, sp.Eq) and trait in p.args)
    return any(not (pin.lhs.has(trait) and pin.rhs.has(trait)) for pin in pins)


def _mean(form: sp.Expr, trait: sp.Symbol, law: Distribution, space: Space) -> sp.Expr:
    """The mean of a sum of terms c x^i (1 - x)^j, whose exponents may be symbolic."""
    rest, total = sp.Dummy(), []
    beta = law.parameters if law.name == "Beta" else (1, 1) if law.parameters == (0, 1) else None
    for term in sp.Add.make_args(sp.expand_mul(form.xreplace({1 - trait: rest}))):
        constant, varying = term.as_independent(trait, rest, as_Add=False)
        powers = dict(sp.expand_power_base(varying, force=True).as_powers_dict())
        i, j = sp.S(powers.pop(trait, 0)), sp.S(powers.pop(rest, 0))
        if any(base.has(trait, rest) for base in powers) or not space.is_integer(i + j):
            raise NotApplicable(f"one subject's answer is not a sum of powers of {trait}")
        constant *= sp.Mul(*(base**power for base, power in powers.items()))
        if beta is None:
            low, high = law.parameters
            needs = [i + 1, high - low, 1 - abs(j)]
            total.append(constant * (high ** (i + 1) - low ** (i + 1)) / ((i + 1) * (high - low)))
        else:
            a, b = beta
            needs = [a + i, b + j]
            total.append(constant * sp.rf(a, i) * sp.rf(b, j) / sp.rf(a + b, i + j))
        if not all(holds(sp.Gt(need, 0, evaluate=False), space) for need in needs):
            raise NotApplicable(f"the mean over {trait} may be infinite")
    return sp.Add(*total)
