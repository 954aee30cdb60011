"""Derived likelihoods against the oracle, which follows every path in exact arithmetic."""

from math import log

import numpy as np
import pytest
from scipy import stats
from support import enumerated

from derive import data
from derive.data.fitting import Study
from derive.data.likelihood.counts import by_counts
from derive.data.maximum.optimise import GRADIENT
from derive.data.reading.layouts import Layout
from derive.emit import python
from derive.errors import InputError, NoMethod

UNIT = {"a": "[0, 1]", "b": "[0, 1]", "c": "[0, 1]"}
AT = {"a": 0.3, "b": 0.6, "c": 0.8}
COIN = {"x": "Bernoulli(p)"}
SEQUENCES = [[1, 0, 1, 1], [1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 1]]

# The start, the draws, the update, and whether counts suffice. Only x is observed.
MODELS = {
    "scaling": ({"p": "c"}, COIN, {"p": "a*p if x == 1 else b*p"}, True),
    "common limit": ({"p": "1/4"}, COIN, {"p": "c + (a if x == 1 else b)*(p - c)"}, True),
    "odds": ({"p": "c"}, COIN, {"p": "a*p/(1 - p + a*p) if x == 1 else b*p/(1 - p + b*p)"}, True),
    "urn with a lag": (
        {"w": "c", "z": 0},
        {"x": "Bernoulli((w + z*b)/(n + 2))"},
        {"w": "w + a*x", "z": "x"},
        True,
    ),
    "lapses": (
        {"p": "c"}, {"e": "Bernoulli(b)", "x": "Bernoulli(e/2 + (1 - e)*p)"}, {"p": "a*p"}, True
    ),
    "two limits": ({"p": "c"}, COIN, {"p": "a*p if x == 1 else b*p + 1 - b"}, False),
    "hidden stages": (
        {"s": "Categorical(c/2, 1 - c, c/2)"},
        {"x": "Bernoulli(1/2 if s == 0 else b if s == 1 else 1/10)", "e": "Bernoulli(a*x)"},
        {"s": "min(s + e, 2)"},
        False,
    ),
    "hidden values that are parameters": (
        {"p": "c"}, {**COIN, "e": "Bernoulli(a)"}, {"p": "b if e == 1 else p"}, False
    ),
    "hidden and finite only by the last trial": (
        {"p": "c"}, {**COIN, "e": "Bernoulli(a)"}, {"p": "b*p if e == 1 and x == 1 else p"}, False
    ),
    "a mixture of learners": (
        {"fast": "Bernoulli(c)", "p": "1/2 + fast/4"},
        COIN,
        {"p": "p + (a if fast == 1 else b)*(x - p)"},
        False,
    ),
    "a hidden state moved by a random start": (
        {"kind": "Bernoulli(c)", "s": 0},
        {"x": "Bernoulli(a/(1 + s))", "e": "Bernoulli(b)"},
        {"s": "s + e*(1 + kind)"},
        False,
    ),
    "hidden, steered by a known state": (
        {"v": "1/2", "s": 0},
        {"x": "Bernoulli(v if s == 0 else c)", "e": "Bernoulli(b)"},
        {"v": "v + a*(x - v)", "s": "1 if e == 1 and v > 0.55 else s"},
        False,
    ),
    "hidden, copying a known state": (
        {"z": 0, "s": 0},
        {"x": "Bernoulli(a if s == 0 else c)", "e": "Bernoulli(b)"},
        {"z": "x", "s": "e*z"},
        False,
    ),
}  # fmt: skip


def exact(study, sequence, at):
    event = " and ".join(f"x[{n}] == {x}" for n, x in enumerate(sequence, 1))
    return log(enumerated(study, f"P({event})", at))


def slopes(function, at, step=1e-6):
    return [
        (function(at | {k: v + step}) - function(at | {k: v - step})) / (2 * step)
        for k, v in at.items()
    ]


@pytest.mark.parametrize("name", MODELS)
def test_value_and_gradient(model, name):
    *tables, counted = MODELS[name]
    study = model(UNIT, *tables)
    bound = Study.of(study.workbook, {"x": SEQUENCES}, Layout(), (), {})
    likelihood, laws = bound.likelihood({})[0], bound.model.trial.draws
    assert (by_counts(likelihood.recursion, laws) is not None) == counted

    def truth(at):
        return sum(exact(study, sequence, at) for sequence in SEQUENCES)

    value, gradient = truth(AT), slopes(truth, AT)
    for task in likelihood.pooled(bound.data, laws), likelihood.grouped(bound.data, [np.arange(4)]):
        with np.errstate(all="ignore"):
            score = task.objective(np.array([list(AT.values())]), np.zeros(1, int), GRADIENT)
        assert score.value[0] == pytest.approx(value, rel=1e-13)
        np.testing.assert_allclose(score.gradient[0], gradient, rtol=1e-7, atol=1e-8)


def test_sequences_that_have_parted_may_end_or_repeat_each_other(model):
    *tables, _ = MODELS["hidden, steered by a known state"]
    study = model(UNIT, *tables)
    rows = [[0, 0, 1], [0, 1, 1, 0, 1], [1, 0, 0, 1], [1, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]]
    rows += [[1, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0]]
    bound = Study.of(study.workbook, {"x": rows}, Layout(), (), {})
    task = bound.likelihood({})[0].pooled(bound.data, bound.model.trial.draws)
    with np.errstate(all="ignore"):
        score = task.objective(np.array([list(AT.values())]), np.zeros(1, int), GRADIENT)
    assert score.value[0] == pytest.approx(sum(exact(study, row, AT) for row in rows), rel=1e-13)


def generated(study, name, target="numpy"):
    file = study.workbook.derivation
    source = python.module_source(file, [], target, data.module_extras(file, target))
    assert "sympy" not in source and "import derive" not in source
    namespace = {}
    exec(source, namespace)
    return namespace[name]


def test_the_generated_likelihood(model):
    tables = {"generate": ["likelihood"], "likelihood": {"observed": ["x"]}}
    study = model(UNIT, *MODELS["hidden stages"][:3], **tables)
    log_likelihood = generated(study, "log_likelihood")
    values, gradients = log_likelihood(**AT, x=[[1, 0, 1, 1], [1, 0, 0, np.nan]])
    for value, gradient, sequence in zip(values, gradients, SEQUENCES):
        assert value == pytest.approx(exact(study, sequence, AT), rel=1e-13)
        truth = slopes(lambda at, sequence=sequence: exact(study, sequence, at), AT)
        np.testing.assert_allclose(gradient, truth, rtol=1e-7, atol=1e-8)
    grid = log_likelihood([0.1, 0.3], 0.6, 0.8, SEQUENCES[0])[0]
    assert grid[1] == pytest.approx(values[0]) != grid[0]
    with pytest.raises(ValueError, match="x holds"):
        log_likelihood(**AT, x=[1, 2])
    with pytest.raises(ValueError, match="b"):
        log_likelihood(0.3, 1.5, 0.8, [1])


@pytest.mark.parametrize(
    ("law", "value", "reference"),
    [
        ("Categorical(a/2, b/2, 1 - a/2 - b/2)", 2, lambda a, b: log(1 - a / 2 - b / 2)),
        ("Binomial(7, a*b)", 3, lambda a, b: stats.binom.logpmf(3, 7, a * b)),
        ("Poisson(a + 5*b)", 4, lambda a, b: stats.poisson.logpmf(4, a + 5 * b)),
        ("Uniform(-a, b)", 0.1, lambda a, b: stats.uniform.logpdf(0.1, -a, a + b)),
        ("Normal(a, b)", -0.4, lambda a, b: stats.norm.logpdf(-0.4, a, b)),
        ("Beta(a, 3*b)", 0.2, lambda a, b: stats.beta.logpdf(0.2, a, 3 * b)),
    ],
)
def test_every_law(model, law, value, reference):
    study = model({"a": "(0, 1)", "b": "(0, 1)"}, {}, {"x": law}, generate=["likelihood"])
    at = {"a": 0.3, "b": 0.6}
    found, gradient = generated(study, "log_likelihood")(**at, x=[value])
    assert found == pytest.approx(reference(**at), rel=1e-12)
    np.testing.assert_allclose(gradient, slopes(lambda at: reference(**at), at), rtol=1e-7)


@pytest.mark.parametrize(
    ("start", "draw", "update", "message"),
    [
        ({"p": "Beta(1 + a, 2)"}, COIN, {}, "start of p cannot be summed out"),
        ({"p": "c"}, {**COIN, "u": "Uniform(0, 1)"}, {"p": "p*u"}, "u is not observed"),
        ({"p": "1/2"}, {**COIN, "y": "Bernoulli(b)"}, {"p": "(p + y)/2"}, "give a column for y"),
    ],
)
def test_what_cannot_be_summed_out_is_refused(model, start, draw, update, message):
    with pytest.raises(NoMethod, match=message):
        model(UNIT, start, draw, update).fit({"x": [[1, 0] * 10]})


def test_a_given_draw_may_not_reveal_what_is_hidden(model):
    study = model(UNIT, {"s": "Bernoulli(c)"}, {"y": "Bernoulli(b*s)", "x": "Bernoulli(a*s)"})
    with pytest.raises(NoMethod, match="y cannot be given"):
        study.fit({"x": [[1, 0]], "y": [[1, 0]]}, given=["y"])


def test_a_model_must_be_specified(model):
    study = model({"w": {"domain": "[0, 1]", "sequence": True}}, {}, {"x": "Bernoulli(w[n])"})
    with pytest.raises(InputError, match="leaves w unspecified"):
        study.fit(SEQUENCES)
