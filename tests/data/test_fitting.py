"""Estimates against closed forms, and what is said when there is no good estimate."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from derive.errors import InputError, NoMethod

REAL, UNIT = "(-oo, oo)", "[0, 1]"
TOSSES = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 1, 1], [1, 0, 0, 0, 0], [1, 1, 1, 1, 1]])
LINEAR = "derivations/sternberg/commuting_operators.toml"


def test_a_normal_sample_far_from_the_starts(model):
    x = np.random.default_rng(0).normal(650, 80, (5, 40))
    fit = model({"m": REAL, "s": "(0, oo)"}, {}, {"x": "Normal(m, s)"}).fit(x)
    assert fit.estimates == pytest.approx({"m": x.mean(), "s": x.std()}, rel=1e-7)
    errors = {"m": x.std() / 200**0.5, "s": x.std() / 400**0.5}
    assert fit.standard_errors == pytest.approx(errors, rel=1e-6)
    assert fit.bic == pytest.approx(2 * np.log(200) + 200 * np.log(2 * np.pi * np.e * x.var()))


def test_a_domain_that_depends_on_another_parameter(model):
    study = model({"a": UNIT, "b": "[0, a]"}, {}, {"x": "Bernoulli(a)", "y": "Bernoulli(b)"})
    inside = study.fit({"x": TOSSES, "y": 1 - TOSSES})
    assert inside.estimates == pytest.approx({"a": 0.65, "b": 0.35})
    error = (0.65 * 0.35 / 20) ** 0.5
    assert inside.standard_errors == pytest.approx({"a": error, "b": error}, rel=1e-6)
    pressed = study.fit({"x": 1 - TOSSES, "y": TOSSES})
    assert pressed.estimates == pytest.approx({"a": 0.5, "b": 0.5})
    assert pressed.at_bound == ("b",)


@pytest.mark.parametrize(
    ("assumption", "each", "free"),
    [("a + b + c <= 1", 1 / 3, 3), ("a + b + c == 1", 1 / 3, 2), ("a*b*c <= 1/8", 1 / 2, 3),
     ("a^2 + b^2 + c^2 <= 2", 0.65, 3)],
)  # fmt: skip
def test_joint_conditions(model, assumption, each, free):
    draws = {"x": "Bernoulli(a)", "y": "Bernoulli(b)", "z": "Bernoulli(c)"}
    study = model(dict.fromkeys("abc", UNIT), {}, draws, assume=[assumption])
    fit = study.fit(dict.fromkeys("xyz", TOSSES))
    assert fit.estimates == pytest.approx(dict.fromkeys("abc", each), rel=1e-5)
    assert fit.free_parameters == free


def test_an_optimum_on_a_curved_boundary_is_not_claimed(model):
    study = model({"a": UNIT}, {}, {"x": "Bernoulli(a)"}, assume=["exp(a) + a <= 2"])
    with pytest.raises(NoMethod, match="did not converge"):
        study.fit(TOSSES)


def test_only_a_product_is_identified(model):
    study = model(
        dict.fromkeys("abcd", UNIT),
        {},
        {"x": "Bernoulli(a*b)", "y": "Bernoulli(c)", "z": "Bernoulli(d)"},
    )
    fit = study.fit({"x": TOSSES, "y": TOSSES})
    assert fit.unidentified == ("a", "b", "d")
    assert fit.estimates["a"] * fit.estimates["b"] == pytest.approx(0.65)
    assert fit.standard_errors == {
        "a": None,
        "b": None,
        "c": pytest.approx((0.65 * 0.35 / 20) ** 0.5),
    }
    assert fit.free_parameters == 2


def test_two_peaks_of_one_height_are_named(model):
    fit = model({"a": "[-1, 1]"}, {}, {"x": "Bernoulli(a^2)"}).fit(TOSSES)
    assert abs(fit.estimates["a"]) == pytest.approx(0.65**0.5)
    assert fit.unidentified == ("a",)


def test_several_starts_find_the_higher_peak(model):
    study = model({"m": "[-10, 10]"}, {}, {"x": "Normal(m^3/100 - m/2 + 3, 1)"})
    assert (
        study.fit([[-1.0, -3.0]]).log_likelihood
        > study.fit([[-1.0, -3.0]], starts=1).log_likelihood + 1
    )


@pytest.mark.parametrize(
    ("parameters", "law", "x"),
    [
        ({"a": REAL}, "Bernoulli(expit(a))", [[1, 1, 1, 1]]),
        ({"a": REAL, "b": REAL}, "Bernoulli(expit(a + b*n))", [[0, 0, 1, 1]] * 3),
        ({"m": REAL, "s": "(0, oo)"}, "Normal(m, s)", [[2.0, 2.0]]),
        ({"N": "1..oo"}, "Bernoulli(1/N)", [[0, 0, 0]]),
    ],
)
def test_a_fit_without_a_maximum_is_no_success(model, parameters, law, x):
    with pytest.raises(NoMethod, match="the fit failed"):
        model(parameters, {}, {"x": law}).fit(x)


def test_an_integer_by_its_real_neighbours(model):
    x = np.zeros((1, 1000))
    x[0, :3] = 1
    fit = model({"N": "1..oo"}, {}, {"x": "Bernoulli(1/N)"}).fit(x)
    assert fit.estimates["N"] == max(
        range(2, 999), key=lambda n: 997 * np.log1p(-1 / n) - 3 * np.log(n)
    )


def test_an_integer_that_bounds_the_data(model):
    from scipy.stats import binom

    x = np.random.default_rng(1).binomial(12, 0.7, (1, 300))
    fit = model({"N": "1..oo", "q": UNIT}, {}, {"x": "Binomial(N, q)"}).fit(x)
    best = max(range(x.max(), 99), key=lambda n: binom.logpmf(x, n, x.mean() / n).sum())
    assert fit.estimates == pytest.approx({"N": best, "q": x.mean() / best})


def test_a_fit_for_each_subject(model):
    fits = model({"q": UNIT}, {}, {"x": "Bernoulli(q)"}).fit([*TOSSES, [1, 0]], per_subject=True)
    assert [fit.estimates["q"] for fit in fits.values()] == pytest.approx([0.6, 0.8, 0.2, 1, 0.5])
    assert fits[5].standard_errors["q"] == pytest.approx(0.125**0.5)
    assert fits[4].at_bound == ("q",)


def test_values_that_the_model_cannot_produce(run, tmp_path):
    table = tmp_path / "d.csv"
    table.write_text("subject,trial,x\n1,1,1\n1,2,2\n")
    outside = run("fit", LINEAR, table)
    assert (outside.exit_code, "d.csv:3: x is 2" in outside.stderr) == (2, True)
    table.write_text("subject,trial,x\n1,1,1\n1,2,0\n2,2,1\n2,1,0\n")
    impossible = run("fit", LINEAR, table, "--fix", "p_1=1")
    assert (impossible.exit_code, "d.csv:5: the model cannot" in impossible.stderr) == (2, True)


def test_subjects_names_stay_text_in_a_spreadsheet(run, tmp_path):
    rows = [f"{name},{n},{x}" for name in ("=1+1", "ann") for n, x in enumerate([1, 1, 0, 1, 0, 0])]
    (tmp_path / "d.csv").write_text("\n".join(["subject,trial,x", *rows]))
    done = run(
        "fit", LINEAR, tmp_path / "d.csv", "--per-subject", "-o", tmp_path / "o.csv", "--json"
    )
    assert [fit["subject"] for fit in json.loads(done.stdout)["fits"]] == [
        {"subject": "=1+1"},
        {"subject": "ann"},
    ]
    with (tmp_path / "o.csv").open() as file:
        assert [row["subject"] for row in csv.DictReader(file)] == ["'=1+1", "ann"]


def test_a_condition_on_the_trial_is_not_a_parameter(model):
    study = model({"a": UNIT}, {}, {"x": "Bernoulli(a)"}, assume=["a*n <= 100"])
    assert study.fit(TOSSES).estimates == pytest.approx({"a": 0.65})


def test_everything_fixed_gives_the_likelihood(model):
    fit = model({"q": UNIT}, {}, {"x": "Bernoulli(q)"}).fit(TOSSES, fix={"q": "1/4"})
    assert fit.log_likelihood == pytest.approx(13 * np.log(0.25) + 7 * np.log(0.75))


def test_clocks_are_sent_to_summaries(bundled):
    with pytest.raises(InputError, match="--counts"):
        bundled("model_1").fit(TOSSES)


def test_the_file_says_what_is_given_and_what_is_observed(model):
    draws, table = {"x": "Bernoulli(p)", "r": "Bernoulli(1/2)"}, {"x": [[0, 1]], "r": [[1, 1]]}
    for written in {"given": ["r"]}, {"observed": ["x"]}:
        study = model({"p": UNIT}, {}, draws, likelihood=written)
        assert study.fit(table).log_likelihood == pytest.approx(2 * np.log(0.5))
        assert study.fit(table, score="r").log_likelihood == pytest.approx(4 * np.log(0.5))
    with pytest.raises(InputError, match="columns wanted: x"):
        study.fit({"r": [[1, 1]]}, score="r")


def test_no_maximum_where_one_parameter_makes_up_for_an_open_end(model):
    study = model(
        {"alpha": "(0, 1]", "beta": "[0, oo)"},
        {"Q": 0},
        {"x": "Bernoulli(expit(beta*Q))", "r": "Bernoulli(1/2)"},
        {"Q": "Q + alpha*x*(2*r - 1 - Q)"},
    )
    with pytest.raises(NoMethod, match="no maximum"):
        study.fit({"x": [[1] * 20], "r": [[1, 0] * 10]}, given="r")


MEASURED_FITS = """
import json, sys, tracemalloc
import derive
from derive import data

long, wide, rows = json.load(sys.stdin)
book = derive.define(parameters={"q": "[0, 1]"}, draw={"x": "Bernoulli(q)"}).workbook
data.fit(book, wide, no_header=True, starts=1)  # for the imports
tracemalloc.start()
fits = [data.fit(book, long), data.fit(book, wide, no_header=True), data.fit(book, rows)]
fits += data.fit(book, long, per_subject=True, starts=1).values()
peak = tracemalloc.get_traced_memory()[1]
print(json.dumps([peak, [fit.estimates["q"] for fit in fits]]))
"""


def test_memory_follows_the_rows(tmp_path):
    """Padded to the longest, these 13,000 trials would be 15 million.

    They are fitted in a new interpreter. Python now and then rebuilds its table of interned
    strings, which earlier tests can grow to 31 MB, and the new table would count in the peak.
    """
    rng = np.random.default_rng(0)
    rows = [rng.integers(2, size=length).tolist() for length in [3000, *[2] * 5000]]
    long, wide = tmp_path / "long.csv", tmp_path / "wide.csv"
    lines = (f"{k},{n},{x}" for k, row in enumerate(rows) for n, x in enumerate(row))
    long.write_text("\n".join(["subject,trial,x", *lines]))
    wide.write_text("\n".join(",".join(map(str, row)) for row in rows))
    sources = json.dumps([str(long), str(wide), rows])
    printed = subprocess.check_output([sys.executable, "-c", MEASURED_FITS], input=sources.encode())
    peak, estimates = json.loads(printed)
    assert estimates == pytest.approx([*[np.concatenate(rows).mean()] * 3, *map(np.mean, rows)])
    assert peak < 30e6
