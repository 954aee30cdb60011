import json
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from click.testing import CliRunner
from support import GALLERY

import derive
from derive.cli import main

ALL_OR_NONE = str(GALLERY / "all_or_none.toml")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_ask_prints_the_general_formula_and_the_value():
    at = ["--at", "c=1/4", "--at", "g=0.5", "--at", "k=3"]
    assert json.loads(run("ask", ALL_OR_NONE, "total_errors", *at, "--json").output) == {
        "formula": "(1 - g)/c",
        "latex": r"\frac{1 - g}{c}",
        "conditions": [],
        "status": "proved",
        "value": "2.0000000000000000000",
        "bounds": None,
        "notes": [],
    }


def test_the_value_is_null_while_a_symbol_is_free():
    found = run("ask", ALL_OR_NONE, "total_errors", "--at", "c=0.3", "--json")
    assert json.loads(found.output)["value"] is None


def test_fifty_digits():
    found = run("ask", ALL_OR_NONE, "total_errors", "--at", "c=0.3", "--at", "g=0", "--digits", 50)
    assert "3." + "3" * 49 + "\n" in found.output


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["total_errors", "--at", "c=2"], 2, "outside (0, 1]"),
        (["total_errors", "--at", "k=1.5"], 2, "outside 0..oo"),
        (["total_errors", "--at", "c=0,5"], 2, "decimal or a fraction"),
        (["total_errors", "--at", "cc=0.5"], 2, "nearest name is c"),
        (["total_error"], 2, "nearest name is total_errors"),
        (["E(log(1 + sum(x[j]/j, j, 1, oo)))"], 3, "closed moments:"),
    ],
)
def test_refusals_have_their_status(arguments, status, message):
    found = run("ask", ALL_OR_NONE, *arguments)
    assert (found.exit_code, message in found.output) == (status, True), found.output


def test_the_starter_file_builds_and_is_never_overwritten(tmp_path):
    assert run("new", tmp_path / "mine").exit_code == 0
    assert run("build", tmp_path / "mine.toml", "-o", tmp_path / "out").exit_code == 0
    assert (tmp_path / "out" / "mine.py").exists()
    assert run("new", tmp_path / "mine").exit_code == 2


def test_help_imports_no_mathematics():
    script = "import sys; from derive.cli import main; main(['--help'], standalone_mode=False); "
    script += "sys.exit(bool({'sympy', 'numpy', 'flint'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_model_built_from_sympy():
    p, y, a = sp.symbols("p y a")
    study = derive.define(
        parameters={a: "[0, 1)"},
        start={p: 0},
        draw={y: "Bernoulli(1)"},
        update={p: a * p + (1.0 - a) * y},
    )
    answer = study.ask("E(p[n])")
    assert answer.expr == 1 - a ** (sp.Symbol("n") - 1)
    assert answer._repr_latex_() == r"$\displaystyle 1 - a^{n-1}$"
    assert answer.function()(a=0.5, n=np.arange(1, 4)) == pytest.approx([0, 0.5, 0.75])


def test_claims_are_checked_from_python():
    claims = [{"label": "true", "says": "a^2 >= 0"}, {"label": "false", "says": "a^2 >= a"}]
    verdicts = derive.define(parameters={"a": "[0, 1]"}, claims=claims).check()
    assert [(v.verdict, v.as_expected) for v in verdicts] == [("proved", True), ("refuted", False)]
    assert repr(verdicts) == "[<true: proved>, <false: refuted>]"
