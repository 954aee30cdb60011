"""Cases stay where they were written, and SymPy stays as it was."""

import re
import subprocess
import sys

import sympy as sp
from support import ROOT

from derive.algebra.nodes import At
from derive.algebra.scoped import Piecewise, Sum


def test_a_case_stays_inside_the_sum_that_binds_it():
    i, j = sp.symbols("i j")
    inner = Sum(Piecewise((1, i > 2), (0, True)), (i, 1, 5))
    assert Sum(j * inner, (j, 1, 3)).free_symbols == set()


def test_the_source_builds_only_its_own_nodes():
    built = re.compile(r"\bsp\.(Sum|Product|Integral|Piecewise)\(")
    assert [p.name for p in (ROOT / "derive").rglob("*.py") if built.search(p.read_text())] == []


def test_sympy_is_unchanged_for_the_user():
    script = """
import sympy as sp, derive
derive.define(start={"s": 0}, draw={"x": "Bernoulli(1/2)"}).ask("E(x[n])").expr
x = sp.Symbol("x")
step = sp.Piecewise((1, x < 1), (0, True))
print(sp.Integral(2*x*step, (x, 0, 2)).function.is_Piecewise, sp.integrate(2*x*step, (x, 0, 2)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.split() == ["True", "1"]


def test_a_statistic_of_the_whole_path_is_no_number():
    j = sp.Symbol("j")
    assert not Sum(At("x", j), (j, 1, sp.oo)).is_number
    assert Sum(2**-j, (j, 1, sp.oo)).is_number
