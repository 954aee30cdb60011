"""The commands and the Python interface, without what Windows and macOS lack."""

import json
import os
import pickle
from decimal import Decimal

import pytest
import sympy as sp
from support import GALLERY, LINEAR

import derive
from derive.workers.packing import pack

DECAY = """[parameters]
alpha = "(0, 1)"
[model]
start = { p = "1" }
update = { p = "alpha*p" }
"""


def test_the_imitation_takes_effect(python):
    script = "import os, signal, sys, numpy as np\n"
    script += "print(hasattr(os, 'fork'), hasattr(signal, 'setitimer'), sys.stdout.encoding,"
    script += "np.finfo(np.longdouble).nmant)\nimport resource"
    done = python("-c", script)
    assert done.stdout == "False False cp1252 52\n" and "ModuleNotFoundError" in done.stderr


@pytest.mark.parametrize("command", ["ask", "check", "build"])
def test_every_command_keeps_the_time_limit(python, tmp_path, command):
    slow = "(a + b + c + d + 1)^90*(a - b + c - d + 2)^90"
    text = "[parameters]\n" + "".join(f'{name} = "(0, 1)"\n' for name in "abcd")
    text += f'[model]\nstart = {{ s = "{slow} + a" }}\nupdate = {{ s = "s/2 + {slow}" }}\n'
    text += '[[claims]]\nlabel = "slow"\nsays = "E(s[n]^3) == E(s[n])^3 + a"\n'
    text += '[[claims]]\nlabel = "quick"\nsays = "a < 1"\n'
    (tmp_path / "a.toml").write_text(text + '[results]\nslow = "E(s[n]^3)"')
    question = ["slow"] * (command == "ask")
    done = python("-m", "derive", command, "a.toml", *question, "--time-limit", 2)
    assert done.returncode == (1 if command == "check" else 3), done.stderr
    assert "stopped at the time limit of 2 s" in done.stdout + done.stderr
    assert command != "check" or "1 proved, 1 undecided" in done.stdout


@pytest.mark.parametrize("limit", ["1e7", "1e300", "inf"])
@pytest.mark.parametrize("command", [["ask", "total_errors"], ["check"], ["build"]], ids=str)
def test_a_very_long_time_limit(python, command, limit):
    name, *rest = command
    done = python("-m", "derive", name, GALLERY / "all_or_none.toml", *rest, "--time-limit", limit)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_label_with_an_arrow_can_be_redirected(python, tmp_path):
    claim = '[[claims]]\nlabel = "α → 0"\nsays = "E(p[2]) == alpha"'
    (tmp_path / "a.toml").write_text(DECAY + claim, encoding="utf-8")
    assert "α → 0" in python("-m", "derive", "check", "a.toml").stdout
    printed = python("-m", "derive", "check", "a.toml", "--json").stdout
    assert printed.isascii() and json.loads(printed)["claims"][0]["label"] == "α → 0"


def test_no_file_is_read_or_written_in_the_encoding_of_the_system(python):
    script = "import os, derive.cli\nos.environ['PYTHONWARNDEFAULTENCODING'] = '1'\n"
    for arguments in (["new", "a"], ["build", "a.toml", "--html"]):
        done = python("-X", "warn_default_encoding", "-c", script + "derive.cli.main()", *arguments)
        assert (done.returncode, done.stderr) == (0, "")


def test_a_long_number_is_printed_by_the_commands(python, tmp_path):
    result = '[results]\nr = { ask = "E(p[6000])", given = ["alpha == 9/10"] }'
    (tmp_path / "a.toml").write_text(DECAY + result)
    printed = python("-m", "derive", "ask", "a.toml", "r", "--json").stdout
    assert abs(Decimal(json.loads(printed)["value"]) / Decimal("0.9") ** 5999 - 1) < 1e-18
    assert python("-m", "derive", "build", "a.toml").returncode == 0
    printed = python("-c", "from generated.a import r; print(r())").stdout
    assert float(printed) == pytest.approx(0.9**5999, rel=1e-11, abs=0)


SCRIPT = """
import decimal, gc, os, pickle, signal, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import flint, mpmath, numpy as np, sympy

def settings():
    return [
        sys.get_int_max_str_digits(), sys.getrecursionlimit(), gc.get_threshold(), os.getcwd(),
        dict(os.environ), list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))),
        mpmath.mp.prec, flint.ctx.prec, flint.ctx.cap, np.geterr(), np.random.get_state()[1][0],
        decimal.getcontext().prec, list(warnings.filters), sys.stdout.encoding,
    ]

print("once")
before = settings()
import derive

study = derive.load("a.toml")
long = study.ask("E(p[6000])", given=["alpha == 9/10"])
assert len(long.formula) > 10000 and len(long._repr_latex_()) > 10000
assert long.formula in repr(long) and long.as_dict()["status"] == "proved"
assert abs(long.function()() / 0.9**5999 - 1) < 1e-11

def value(n):
    return study.ask(f"E(p[{n}])").value(alpha=0.5)

with ThreadPoolExecutor(4) as threads:
    assert list(threads.map(value, range(1, 9))) == [0.5**k for k in range(8)]
assert settings() == before, (settings(), before)
"""


def test_a_script_needs_no_guard_and_keeps_its_settings(python, tmp_path):
    (tmp_path / "a.toml").write_text(DECAY)
    (tmp_path / "script.py").write_text(SCRIPT)
    done = python("script.py")
    assert (done.stdout, done.stderr) == ("once\n", "")


def test_arguments_may_be_what_only_the_script_defines(python, tmp_path):
    text = '[parameters]\nq = "[0, 1]"\n[model]\nstart = { s = 0 }\ndraw = { x = "Bernoulli(q)" }'
    (tmp_path / "a.toml").write_text(text + '\nupdate = { s = "s + x" }')
    script = """
import collections, derive
class Rate(float): ...
study, columns = derive.load("a.toml"), collections.defaultdict(lambda: [])
for trial, x in enumerate([1, 0, 0, 0], 1):
    for name, cell in {"subject": "A", "trial": trial, "x": x}.items():
        columns[name].append(cell)
fit = study.fit(columns, given=(name for name in {}.keys()))
print(round(fit.estimates["q"], 4), float(study.ask("E(s[3])").value(q=Rate(0.25))))
"""
    done = python("-c", script)
    assert (done.stdout, done.stderr) == ("0.25 0.5\n", "")


def test_an_answer_pickles_into_another_process(python, tmp_path):
    (tmp_path / "a.toml").write_text(DECAY)
    answer = derive.load(tmp_path / "a.toml").ask("E(p[n])", {"alpha": 0.5})
    (tmp_path / "answer").write_bytes(pickle.dumps(answer))
    (tmp_path / "a.toml").unlink()
    script = "import pickle; a = pickle.load(open('answer', 'rb'))\n"
    script += "print(a.formula, float(a.value(n=3)), a.function()(alpha=0.5, n=2))"
    assert python("-c", script).stdout == "alpha^(n - 1) 0.25 0.5\n"


def test_an_answer_without_a_formula_pickles():
    model = LINEAR | {"update": {"p": "p^2 if x == 1 else p"}}
    answer = pickle.loads(pickle.dumps(derive.define(**model).ask("E(p[n])")))
    assert answer.value(n=2, p_1=0.5, q=0.5) == 0.375


def test_packing_evaluates_nothing():
    a, b = sp.symbols("a b")
    for held in (sp.Mul(2, a + b, evaluate=False), sp.Eq(a, a, evaluate=False)):
        assert sp.srepr(pickle.loads(pack(held))) == sp.srepr(held)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is full")
@pytest.mark.parametrize(
    "rest", [["ask", "c"], ["simulate", "--at", "c=0.2", "--at", "g=0", "--trials", 2]], ids=str
)
def test_output_that_is_redirected_to_a_full_disk_gets_one_line(python, rest):
    with open("/dev/full", "w") as full:
        done = python("-m", "derive", rest[0], GALLERY / "all_or_none.toml", *rest[1:], stdout=full)
    assert (done.returncode, done.stderr) == (2, "derive: No space left on device\n")


@pytest.mark.skipif(not os.path.exists("/dev/stdin"), reason="it needs a name for the input")
@pytest.mark.parametrize("rest", [["ask", "E(p[2])"], ["check"], ["describe"]], ids=str)
def test_a_file_may_be_a_pipe(python, rest):
    done = python("-m", "derive", rest[0], "/dev/stdin", *rest[1:], input=DECAY)
    assert (done.returncode, done.stderr) == (0, "")
