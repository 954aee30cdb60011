"""Finite horizons, against the oracle and against formulas found by other methods."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
import sympy as sp
from flint import arb, ctx, fmpq
from support import agrees, enumerated

from derive.algebra.space import Space
from derive.errors import NoMethod
from derive.language.plain import parse_question
from derive.solve.numeric import backward, forward
from derive.solve.numeric.chain import chain_for
from derive.solve.numeric.lattice import lattice_of
from derive.solve.numeric.line import line_of

FOUR = {"a": "0.6", "b": "0.9", "pi": "0.7", "p_1": "0.2"}
BETA = {"a": "0.6", "b": "0.9", "v_1": 4}


def chain_at(study, body, at):
    file = study.workbook.derivation
    chain, _ = chain_for(file.model, parse_question(f"E({body})", file.scope).args[0])
    return chain.at({sp.Symbol(k): fmpq(*Fraction(v).as_integer_ratio()) for k, v in at.items()})


@pytest.mark.parametrize(
    ("model", "at"),
    [
        ("four_events", FOUR),
        ("beta", BETA),
        ("urn", {"r": 2, "a": 1, "b": "0.5", "w_1": 1}),
        ("luce", {"a": 2, "b": 3, "pi": "0.7", "v_1": 1}),
        ("schedule", {"a": "0.5", "b": "0.8", "p_1": "0.3"}),
    ],
)
@pytest.mark.parametrize(
    "question",
    ["E(p[n]^2)", "Var(sum(x[j], j, 1, n))", "Cov(x[2], p[n])", "P(p[n] > 1/2 | x[1] == 0)"],
)
def test_against_every_path(studies, model, at, question):
    at = {**at, "n": 4}
    answer, truth = studies[model].ask(question), enumerated(studies[model], question, at)
    assert agrees(answer, at, truth)
    if answer.status == "exact":
        names = {symbol.name for symbol in answer.result.arguments}
        floats = {name: float(at[name]) for name in names}
        assert answer.function()(**floats) == pytest.approx(float(truth), rel=1e-12)


def test_a_thousand_trials_on_the_lattice(studies):
    """With an outcome that the experimenter controls, the counts are binomial."""
    weights = [
        comb(999, k) * Fraction(51, 100) ** k * Fraction(49, 100) ** (999 - k) for k in range(1000)
    ]
    truth = sum(float(w) / (1 + 1.1 ** (999 - 2 * k)) for k, w in enumerate(weights))
    chain = chain_at(studies["beta_prediction"], "p[n]", {"b": "1.1", "pi": "0.51", "v_1": 1})
    with ctx.workprec(100):
        value = forward.mean(chain, lattice_of(chain, Space()), {}, 1000, 10**6)
    assert value.rad() < 1e-24 and float(value) == pytest.approx(truth, rel=1e-12)


@pytest.mark.parametrize("body", ["p[n]", "sum(x[j], j, 1, n)^2", "x[n]*x[n + 1]"])
def test_both_directions_agree_past_the_exact_degree(studies, body):
    chain = chain_at(studies["commuting"], body, {"a": "0.97", "b": "0.99", "p_1": "0.9", "n": 130})
    with ctx.workprec(100):
        pushed = forward.mean(chain, lattice_of(chain, Space()), {}, 132, 10**6)
        pulled = backward.mean(line_of(chain, Space()), 132)
        assert isinstance(pulled, arb) and pulled.rel_accuracy_bits() > 80
        assert pulled.overlaps(arb(pushed))


def test_a_distant_trial_is_at_the_asymptote(studies):
    far, limit = (studies["four_events"].ask(q) for q in ("E(p[n])", "E(p[oo])"))
    statuses = [far.numbers(n=n, **FOUR).status for n in (30, 2000)]
    assert statuses == ["exact", "enclosed"]
    assert abs(far.value(n=2000, **FOUR) - limit.value(**FOUR)) < 1e-19


def test_generated_curves_broadcast(studies):
    for model, at in (("beta", BETA), ("four_events", FOUR)):
        answer = studies[model].ask("E(p[n])")
        floats = {name: float(value) for name, value in at.items()}
        table = answer.function()(**floats | {"a": [[0.6], [0.8]], "n": [40, 1, 7]})
        truth = [
            [answer.value(**at | {"a": a, "n": n}) for n in (40, 1, 7)] for a in ("0.6", "0.8")
        ]
        np.testing.assert_allclose(table, np.array(truth, float), rtol=1e-12)


def test_ties_are_exact_in_generated_code(studies):
    function = studies["symmetric_beta"].ask("P(v[n] == 1)").function()
    truth = enumerated(studies["symmetric_beta"], "P(v[n] == 1)", {"b": "1.1", "v_1": 1, "n": 7})
    assert function(b=1.1, v_1=1, n=7) == pytest.approx(float(truth), rel=1e-12)


def test_past_the_limit_the_refusal_says_why(studies, monkeypatch):
    monkeypatch.setattr("derive.workers.serving.inside", True)  # work here, under the patch
    monkeypatch.setattr("derive.solve.numeric.exact.MOST_STATES", 10_000)
    with pytest.raises(NoMethod, match="distinct states"):
        studies["two_arms"].ask("E(x[n])").value(a="0.2", k=2, n=40)
