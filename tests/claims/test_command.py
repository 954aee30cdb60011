"""`derive check` and `derive.testing`, as a user runs them."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import derive.testing
from derive.cli import main

EXAMPLE = Path(__file__).with_name("example.toml")
HEAD = '[parameters]\na = "(0, 1)"'
FALSE = "(1 - a)^2 == 1 + 2*a + a^2"


def run(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ({"says": "a < 1"}, 0),
        ({"says": FALSE}, 1),
        ({"says": FALSE, "expect": "refuted"}, 0),
        ({"says": "a < 1", "expect": "refuted"}, 1),
        ({"says": FALSE, "expect": "refuted", "correction": "a == 1"}, 1),
        ({"says": "a < b"}, 1),
        ({"unchecked": "no data"}, 0),
        ({"say": "a < 1"}, 2),
    ],
)
def test_exit_status(saved, claim, status):
    assert run(saved(HEAD, **claim).parent).exit_code == status


def test_json(saved):
    path = saved(HEAD, label="square", says=FALSE, correction={"replace": "+ 2", "with": "- 2"})
    (entry,) = json.loads(run(path, "--json").stdout)["claims"]
    a = Fraction(entry["witness"]["point"]["a"])
    assert Fraction(entry["witness"]["left"]) == (1 - a) ** 2
    assert Fraction(entry["witness"]["right"]) == (1 + a) ** 2
    assert (entry["file"], entry["line"], entry["label"]) == (str(path), 3, "square")
    assert (entry["verdict"], entry["correction"]) == ("refuted", "proved")
    assert entry["read_as"] == FALSE
    assert entry["repaired"] == "(1 - a)^2 == 1 - 2*a + a^2"


def test_report(saved):
    output = run(saved(HEAD, label="square", says=FALSE)).stdout
    assert "refuted     square" in output
    assert output.endswith("1 claim: 1 refuted; 1 not as expected\n")


def test_the_example_checks_as_it_stands():
    result = run(EXAMPLE, "--json")
    claims = json.loads(result.stdout)["claims"]
    assert [claim["verdict"] for claim in claims] == ["proved", "malformed", "proved"]
    assert (claims[1]["correction"], result.exit_code) == ("proved", 0)


def test_claims_as_tests(saved):
    path = saved(HEAD + '\n[[claims]]\nsays = "a < 1"', says=FALSE)
    test = derive.testing.claims(path.parent)
    true, false = test.pytestmark[0].args[1]
    test(*true.values)
    with pytest.raises(pytest.fail.Exception, match="refuted"):
        test(*false.values)
