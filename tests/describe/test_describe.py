"""The classifications that the chapter gives in words, and counterexamples that can be checked."""

import json

import pytest
import sympy as sp
from click.testing import CliRunner
from support import ROOT

import derive
from derive.cli import main
from derive.language.file import read_file
from derive.model.properties import describe

CHAPTER = ROOT / "derivations" / "sternberg"
p = sp.Symbol("p")


def described(name):
    return describe(read_file(CHAPTER / f"{name}.toml").model)


def own(update, start="q", draw="Bernoulli(p)"):
    model = {"start": {"p": start}, "draw": {"x": draw}, "update": {"p": update}}
    parameters = {"a": "(0, 1)", "b": "(0, oo)", "q": "(0, 1)"}
    return describe(derive.define(parameters=parameters, model=model).workbook.derivation.model)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("single_operator", {"class": "1", "control": "single event", "response_effect": "none"}),
        (
            "commuting_operators",
            {"class": "3", "control": "subject", "commute": True, "damping": "undamped"},
        ),
        (
            "audley_jonckheere",
            {"class": "4", "path_independent": False, "quasi_independent": True, "commute": True},
        ),
        ("hanania", {"class": "4", "commute": True, "response_effect": "positive"}),
        ("one_colour_urn", {"path_independent": True, "linear": False, "commute": True}),
        ("one_trial_perseveration", {"class": "5", "path_independent": False, "damping": "erased"}),
        ("logistic_perseveration", {"class": "5", "damping": "erased"}),
        (
            "many_trial_perseveration",
            {"class": "3", "commute": False, "damping": "damped", "response_effect": "positive"},
        ),
        (
            "prediction",
            {"control": "experimenter", "commute": False, "complementary": True, "linear": True},
        ),
        (
            "four_events",
            {"control": "experimenter-subject", "complementary": True, "stays_in_range": True},
        ),
        ("beta_prediction", {"commute": True, "complementary": True, "linear": False}),
        (
            "beta_two_barriers",
            {"complementary": True, "linear": False, "response_effect": "positive"},
        ),
        ("two_barriers", {"complementary": False, "commute": False}),
    ],
)
def test_the_chapters_models(name, expected):
    found = described(name).properties
    assert {key: found[key].value for key in expected} == expected


def test_an_urn_with_equal_effects_is_of_the_second_class():
    model = {
        "start": {"r": "1", "w": "2"},
        "draw": {"x": "Bernoulli(r/(r + w))"},
        "update": {"r": "r + a", "w": "w + b"},
    }
    study = derive.define(parameters={"a": "(0, oo)", "b": "(0, oo)"}, model=model)
    assert describe(study.workbook.derivation.model).properties["class"].value == "2"


def test_the_counterexample_to_commutativity_is_one():
    found = described("prediction").properties["commute"]
    alpha, first = found.witness[sp.Symbol("alpha")], sp.Rational(1, 2)
    assert alpha * (alpha * first + 1 - alpha) != alpha * alpha * first + 1 - alpha


@pytest.mark.parametrize(
    ("update", "fixed", "limits"),
    [
        ("a*p + (1 - a)/3", ["1/3"], [("1/3", "True")]),
        ("b*p/(1 - p + b*p)", ["0", "1"], [("0", "b < 1"), ("1", "1/b < 1")]),
        ("p/(1 + b*p)", ["0"], [("0", "True")]),
        ("p + b", [], [("oo", "True")]),
        ("1 - p", ["1/2"], []),
    ],
)
def test_fixed_and_limit_points(update, fixed, limits):
    (operator,) = own(update, draw="Bernoulli(1/2)").operators
    assert list(map(str, operator.fixed[p])) == fixed
    assert [tuple(map(str, limit)) for limit in operator.limits.get(p, ())] == limits


def test_a_response_that_lowers_its_own_probability():
    assert own("a*p if x == 1 else p").properties["response_effect"].value == "negative"


def test_the_command_prints_the_same_as_text_and_as_data():
    file = str(CHAPTER / "commuting_operators.toml")
    text = CliRunner().invoke(main, ["describe", file]).output
    data = json.loads(CliRunner().invoke(main, ["describe", file, "--json"]).output)
    assert [row["update"] for row in data["operators"]] == [{"p": "alpha_1*p"}, {"p": "alpha_2*p"}]
    assert data["properties"]["commute"]["value"] is True
    assert "Q_2 if x == 1, with probability p" in text
    assert "Commuting operators: yes" in text


def test_a_file_without_a_model_is_bad_input():
    outcome = CliRunner().invoke(main, ["describe", str(CHAPTER / "gulliksen.toml")])
    assert outcome.exit_code == 2
    assert "no model" in outcome.output


def of(draw, update, **start):
    model = {"start": start or {"v": "0"}, "draw": draw, "update": update}
    return describe(derive.define(model=model).workbook.derivation.model)


@pytest.mark.parametrize(
    ("law", "update", "expected"),
    [
        # v = 1 and v = -1 give one law on trial 2; a step up then gives 2 and 0.
        ("Bernoulli(1/(2 + v^2))", "v + 2*x - 1", {"path_independent": False, "class": "5"}),
        ("Binomial(3, 1/(2 + v^2))", "v + x - 1", {"path_independent": False, "class": "5"}),
        ("Bernoulli(1/(2 + abs(v)))", "v + 2*x - 1", {"path_independent": False, "linear": None}),
        ("Bernoulli(1/(2 + v^2))", "v + x", {"path_independent": True, "class": "3"}),
        # p runs 1/2, 1/2, 1/3, and so needs the trial.
        ("Bernoulli(1/(2 + floor(v/2)))", "v + 1", {"class": "2", "linear": None}),
        # Two steps reach the top, whatever the responses.
        ("Bernoulli(1/4 + v/4)", "min(v + 1 + x, 2)", {"commute": True, "damping": "erased"}),
        ("Bernoulli(1/4 + v/2)", "v^2*x + (1 - v)*(1 - x)", {"linear": True}),
    ],
)
def test_a_probability_that_does_not_show_the_state_plainly(law, update, expected):
    found = of({"x": law}, {"v": update}).properties
    assert {key: found[key].value for key in expected} == expected


def test_a_jump_in_another_variable_is_a_dependence_on_it():
    update = {"p": "p/2 if u > 1/2 else p/3", "u": "u/2 + x/2"}
    found = of({"x": "Bernoulli(p)"}, update, p="1/2", u="1/2").properties
    assert found["path_independent"].value is False


def test_an_outcome_that_sets_nothing_may_depend_on_the_response():
    draw = {"x": "Bernoulli(v)", "y": "Bernoulli(1/4 + x/2)", "w": "Bernoulli(1/2)"}
    for used, free in [("w", True), ("y", False)]:
        assert of(draw, {"v": f"v/2 + {used}/2"}).properties["response_independent"].value is free


def test_fixed_points_that_were_not_found_are_not_said_to_be_none():
    (operator,) = own("p^3/2 + 1/5").operators
    assert p not in operator.fixed
