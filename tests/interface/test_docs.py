"""The manual's examples run, and print what the manual shows."""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
RUNNABLE = ["README.md", "docs/tutorial.md", "docs/language.md", "docs/commands.md"]


def run(folder, *command):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_examples_of_a_page(page, tmp_path):
    (tmp_path / "derivations").symlink_to(ROOT / "derivations")
    blocks = re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert any(kind in ("console", "python") for _, kind, _ in blocks)
    for before, kind, text in blocks:
        if kind == "toml" and (name := re.search(r"`(\w+\.toml)`:$", before)):
            (tmp_path / name[1]).write_text(text)
        elif kind == "python":
            run(tmp_path, sys.executable, "-c", text)
        elif kind == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                printed = run(tmp_path, sys.executable, "-m", *shlex.split(command))
                wanted = shown.rstrip("\n") + "..."
                assert doctest.OutputChecker().check_output(wanted, printed, doctest.ELLIPSIS), (
                    printed
                )


def test_the_notebook(tmp_path):
    cells = json.loads((ROOT / "docs" / "tour.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert "alpha" in run(tmp_path, sys.executable, "-c", code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
