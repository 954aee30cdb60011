"""What an install requires, and what each job loads."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support import GALLERY, ROOT

import derive

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
MODEL = GALLERY / "all_or_none.toml"
AT = ["--at", "c=0.2", "--at", "g=0.25"]


def test_every_library_that_is_imported_is_declared():
    nodes = [
        node
        for path in (ROOT / "derive").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    modules = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    extras = PROJECT["optional-dependencies"]
    wanted = PROJECT["dependencies"] + extras["fast"] + extras["plot"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in wanted}
    owners = packages_distributions()
    undeclared = {
        module
        for module in modules - {"derive"}
        if not declared & {owner.lower().replace("_", "-") for owner in owners[module]}
    }
    # MarkupSafe is part of Jinja. Whoever asks for a frame or for tests has the other two.
    assert undeclared <= {"markupsafe", "pandas", "pytest"}


def test_the_users_own_ruff_will_do():
    (requirement,) = (r for r in PROJECT["dependencies"] if r.startswith("ruff"))
    assert re.fullmatch(r"ruff>=[\d.]+", requirement)


@pytest.mark.parametrize(
    "arguments, needless",
    [
        (["ask", MODEL, "total_errors", *AT], "numpy scipy matplotlib numba jinja2 clevercsv"),
        (["describe", MODEL], "numpy scipy matplotlib numba jinja2 clevercsv"),
        (["simulate", MODEL, *AT, "--trials", 3], "scipy matplotlib numba pandas clevercsv"),
        (["new", "a"], "sympy numpy"),
    ],
    ids=["ask", "describe", "simulate", "new"],
)
def test_a_job_loads_only_what_it_needs(python, arguments, needless):
    script = "import sys, derive.cli, derive.workers.serving as s\ns.inside = True\n"
    script += f"sys.modules.update(dict.fromkeys({needless.split()}))\nderive.cli.main()"
    done = python("-c", script, *arguments)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("derive.workers.serving.inside", True)  # work here, under the patch
    for library in ("matplotlib", "numba"):
        monkeypatch.setitem(sys.modules, library, None)
    answer = derive.load(MODEL).ask("P(x[n] == 1)")
    assert answer.function()(c=0.5, g=0, n=3) == 0.25
    with pytest.raises(derive.InputError, match=r"needs matplotlib.*\[plot\]"):
        answer.plot(tmp_path / "a.png", c=0.5, g=0)
    with pytest.raises(derive.InputError, match=r"needs numba.*\[fast\]"):
        answer.function("numba")


def test_a_function_of_one_parameter():
    """NumPy 2.0 turns an array of one element into a scalar where later versions do not."""
    study = derive.define(
        parameters={"b": "(0, 1)"},
        start={"v": 1},
        draw={"x": "Bernoulli(v/(1 + v))"},
        update={"v": "b*v if x == 1 else v/2"},
    )
    # After one trial, v is 1/4 or 1/2, with even chances.
    mean = study.ask("E(v[n]/(1 + v[n]))").function()(b=0.25, n=2)
    assert mean == pytest.approx((1 / 5 + 1 / 3) / 2, rel=1e-12)
