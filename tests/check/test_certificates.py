"""Certificates as files, through the commands."""

import json
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner

from derive.check.certificate import verified
from derive.check.formulas import Rejected
from derive.cli import main

SOURCE = """
[parameters]
a = "[0, 1]"
q = "[0, 1]"

[define]
C = "a + q"

[model.start]
p = "1/2"

[model.draw]
x = "Bernoulli(p)"
y = "Bernoulli(q)"

[model.update]
p = "a*p + (1 - a)*y"

[results]
spread = "Var(sum(x[j], j, 1, n))"
"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "model.toml").write_text(SOURCE)

    def save(question, *options):
        path = folder / f"{len(list(folder.iterdir()))}.json"
        ran = run("ask", folder / "model.toml", question, "--certificate", path, *options)
        assert ran.exit_code == 0, ran.output
        return path

    return save


@pytest.mark.parametrize(
    "asked",
    [
        ["spread"],
        ["recurrence(E(p[n]^2))"],
        ["1 - p[n + 1]"],
        ["Var(p[oo])"],
        ["E(p[n + 1] | y[n] == 1)"],
        ["E(p[n - 1])"],
        ["E(p[n])", "--given", "a == 1/2", "--given", "q > 1/3"],
    ],
)
def test_what_is_saved_is_accepted(saved, asked):
    path = saved(*asked)
    assert json.loads(path.read_text())["source"] == SOURCE
    ran = run("verify", path)
    assert (ran.exit_code, ran.output) == (0, f"{path}: accepted\n")


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("formula", lambda text: f"{text} + 7"),
        ("formula", lambda text: "E(p[n + 1] | y[n] == 1)"),
        ("question", lambda text: text.replace("== 1", "== 0")),
        ("question", lambda text: f"2*{text}"),
        ("conditions", lambda tests: []),
        ("source", lambda text: text.replace('"1/2"', '"1/3"')),
        ("source", lambda text: text.replace("(1 - a)*y", "(1 - a)*y/2")),
        ("source", lambda text: text.replace('q = "[0, 1]"', 'q = "[0, 2]"')),
        ("witness", lambda witness: {"rule": "parts", "lemmas": []}),
    ],
)
def test_a_change_that_makes_it_false_is_rejected(saved, tmp_path, key, change):
    good = saved("E(p[n + 1] | y[n] == 1)")
    content = json.loads(good.read_text())
    (tmp_path / "bad.json").write_text(json.dumps({**content, key: change(content[key])}))
    ran = run("verify", good, tmp_path / "bad.json")
    assert ran.exit_code == 1
    assert "accepted" in ran.output and "bad.json: rejected: " in ran.output


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"\xff\xfe", b"[" * 100_000, b" " * 5_000_000],
    ids=lambda c: str(len(c)),
)
def test_a_malformed_file_is_rejected(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    ran = run("verify", tmp_path / "bad.json")
    assert ran.exit_code == 1 and "rejected" in ran.output


def test_no_damage_to_a_witness_proves_a_false_formula(saved):
    content, chooser = json.loads(saved("Var(p[oo])").read_text()), random.Random(0)
    content["formula"] = f"1 + ({content['formula']})"
    words = json.dumps(content["witness"]).split('"')
    for _ in range(150):
        damaged = list(words)
        for _ in range(2):
            damaged[chooser.randrange(1, len(words), 2)] = chooser.choice(
                [*words[1::2], "p < 1", "oo", "-1"]
            )
        with pytest.raises(Rejected):
            verified(json.dumps({**content, "witness": json.loads('"'.join(damaged))}).encode())


def test_an_answer_without_a_rule_has_no_certificate(tmp_path):
    (tmp_path / "model.toml").write_text(SOURCE)
    ran = run(
        "ask", tmp_path / "model.toml", "first_step(E(p[oo]))", "--certificate", tmp_path / "p.json"
    )
    assert ran.exit_code != 0 and "has no certificate" in ran.output
    assert not (tmp_path / "p.json").exists()


def test_no_solver_is_loaded(saved):
    script = f"""
import sys, pathlib
from derive.check.certificate import verified
verified(pathlib.Path({str(saved("spread"))!r}).read_bytes())
print([name for name in sys.modules if name.startswith(("derive.solve", "derive.verify"))])
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True).stdout.strip() == b"[]"
    )
