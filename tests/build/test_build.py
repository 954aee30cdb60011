import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from derive import workers
from derive.build import cache, product
from derive.build.records import Recipe
from derive.cli import main

MODEL = """[parameters]
a = "[0, 1]"
[model]
start = { p = "1" }
update = { p = "a*p" }
[results]
mean = "E(p[n])"
"""
USER = '[import]\nm = "model.toml"\n[results]\ntwice = "2*m.mean"\n'
CLAIM = '[[claims]]\nlabel = "wrong"\nsays = "mean == a"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write("derivations/book/model.toml", MODEL)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def build(*arguments):
    return CliRunner().invoke(main, ["build", *arguments], catch_exceptions=False)


def contents(folder="generated"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_folder_is_mirrored_and_its_modules_work():
    write("derivations/book/user.toml", USER)
    write("derivations/book/more/claims.toml", MODEL + CLAIM + 'expect = "refuted"')
    assert build().exit_code == 0
    names = {"model.py", "model.tex", "user.py", "user.tex", "appendix.tex"}
    names |= {f"more/{name}" for name in ("claims.py", "claims.tex", "appendix.tex", "errata.md")}
    assert contents("generated/book").keys() == names
    assert runpy.run_path("generated/book/user.py")["twice"](a=0.5, n=3) == 0.5


def test_a_file_alone_gives_a_module_and_a_fragment():
    assert build("derivations/book/model.toml", "-o", "out").exit_code == 0
    assert contents("out").keys() == {"model.py", "model.tex"}


def test_the_bytes_depend_on_neither_the_place_nor_the_hash_seed():
    gallery = Path(__file__).parents[2] / "derivations/gallery"
    shutil.copy(gallery / "pattern_model.toml", "derivations/book")  # many outcomes share a row
    build()
    shutil.copytree("derivations", "elsewhere/derivations")
    command = [sys.executable, "-m", "derive", "build", "elsewhere/derivations", "--check"]
    assert subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "7"}).returncode == 0


def test_check_finds_what_is_missing_or_changed_and_writes_nothing():
    assert build("--check").exit_code == 1 and not Path("generated").exists()
    build()
    module = Path("generated/book/model.py")
    module.write_text(module.read_text() + "# edited\n")
    before, result = contents(), build("--check")
    assert result.exit_code == 1 and "model.py: stale" in result.output and contents() == before
    build()
    assert build("--check").exit_code == 0


@pytest.mark.parametrize(
    "text, status, message",
    [
        (MODEL + CLAIM, 1, "refuted"),
        (MODEL + 'bad = "E(q[n])"', 2, "bad.toml:8: q is not declared"),
        (MODEL + "bad = { ask = 'a', symbol = '\\input{x}' }", 2, "bad.toml:8: the notation"),
        (
            MODEL + 'bad = "recurrence(a/Var(p[n] + first(p < 1/9)))"',
            3,
            "bad.toml:8: bad: no method",
        ),
    ],
)
def test_a_failed_build_says_why_and_leaves_the_output_alone(text, status, message):
    build()
    before = contents()
    write("derivations/book/model.toml", MODEL.replace("a*p", "a*a*p"))
    write("derivations/book/bad.toml", text)
    result = build()
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert contents() == before


def test_a_file_that_was_not_generated_is_never_overwritten():
    write("generated/book/model.tex", "mine")
    result = build()
    assert result.exit_code == 2 and "did not generate" in result.output
    assert contents() == {"book/model.tex": b"mine"}


def test_only_its_own_stale_files_are_removed():
    write("derivations/old/gone.toml", MODEL)
    write("other/kept.toml", MODEL)
    build()
    build("other")
    shutil.copy("generated/old/gone.py", "generated/old/copy.py")
    write("generated/old/gone.tex", "now mine")
    shutil.rmtree("derivations/old")
    assert build("--check").exit_code == 1
    assert build().exit_code == 0
    assert contents("generated/old").keys() == {"copy.py", "gone.tex"}
    assert Path("generated/kept.py").exists()


def test_a_write_that_fails_changes_nothing():
    write("derivations/last/model.toml", MODEL)
    write("generated/last", "a file where a folder must go")
    assert build().exit_code == 2
    assert [path.name for path in Path("generated").iterdir()] == ["last"]


@pytest.mark.parametrize(
    "name, cause", [("appendix.toml", "the appendix"), ("Model.toml", "rename")]
)
def test_outputs_may_not_clash(name, cause):
    write(f"derivations/book/{name}", MODEL)
    result = build()
    assert result.exit_code == 2 and cause in result.output


def test_the_cache_follows_imports_and_is_not_used_by_check(monkeypatch):
    write("derivations/book/user.toml", USER)
    write("derivations/book/apart.toml", MODEL)
    derived, each = [], workers.each

    def spy(work, paths, *rest):
        derived.append(sorted(path.stem for path in paths))
        return each(work, paths, *rest)

    monkeypatch.setattr(workers, "each", spy)
    build()
    build()
    write("derivations/book/model.toml", MODEL.replace("a*p", "a*a*p"))
    build()
    build("--check")
    everything = ["apart", "model", "user"]
    assert derived == [everything, ["model", "user"], everything]
    assert runpy.run_path("generated/book/user.py")["twice"](a=0.5, n=2) == 0.5


def test_an_edited_manuscript_is_checked_again():
    equation = r"\begin{equation} a + a = %d a \label{sum} \end{equation}"
    write("derivations/book/paper.tex", equation % 2)
    claim = '[[claims]]\nlabel = "1"\nequation = { file = "paper.tex", label = "sum" }'
    write("derivations/book/model.toml", MODEL + claim)
    assert build().exit_code == 0
    write("derivations/book/paper.tex", equation % 3)
    assert build().exit_code == 1


@pytest.mark.parametrize("saved", ["user.toml", "model.toml", "paper.tex"])
def test_a_file_that_is_saved_just_after_it_was_read_is_built_again(saved, monkeypatch):
    write("derivations/book/paper.tex", r"\begin{equation} a + a = 2 a \label{s} \end{equation}")
    claim = '[[claims]]\nequation = { file = "paper.tex", label = "s" }'
    write(source := Path("derivations/book/user.toml"), USER + claim)
    cache.store(source, Recipe(), product.product(source, Recipe()))
    assert cache.load(source, Recipe())
    shutil.rmtree("cache")
    edited, section = source.with_name(saved), product.section

    def saving(*arguments):
        edited.write_text(edited.read_text() + "\n")
        return section(*arguments)

    monkeypatch.setattr(product, "section", saving)
    cache.store(source, Recipe(), product.product(source, Recipe()))
    assert cache.load(source, Recipe()) is None


@pytest.mark.parametrize(
    "damage",
    [lambda b: b.replace(b"def mean", b"def maen"), lambda b: b[: len(b) // 2], lambda b: b""],
    ids=["changed", "cut", "empty"],
)
def test_a_damaged_cache_entry_is_ignored(damage):
    build()
    before = contents()
    (entry,) = Path("cache/derive").iterdir()
    assert (damaged := damage(entry.read_bytes())) != entry.read_bytes()
    entry.write_bytes(damaged)
    assert build().exit_code == 0 and contents() == before


@pytest.mark.parametrize("library", ["scipy", "numpy", "sympy", "python-flint"])
def test_the_cache_does_not_outlast_an_upgrade(library, monkeypatch):
    build()
    source, version = Path("derivations/book/model.toml"), cache.version
    assert cache.load(source, Recipe())
    monkeypatch.setattr(cache, "version", lambda name: version(name) + "1" * (name == library))
    monkeypatch.setattr(cache, "_code", cache._code.__wrapped__)
    assert cache.load(source, Recipe()) is None


def test_so_is_one_whose_input_appears_or_changes():
    display = r"\begin{equation} a + a = \two a \label{sum} \end{equation}"
    write("derivations/book/paper.tex", r"\def\two{2} \input{own} " + display)
    claim = '[[claims]]\nlabel = "1"\nequation = { file = "paper.tex", label = "sum" }'
    write("derivations/book/model.toml", MODEL + claim)
    assert build().exit_code == 1
    for text, status in [("", 0), (r"\def\two{3}", 1)]:
        write("derivations/book/own.tex", text)
        assert build().exit_code == status


def test_a_template_can_be_extended():
    own = '<% extends "derive/appendix.tex.j2" %>'
    own += "<% block preamble %>\\documentclass{mine}\n<% endblock %>"
    write("mine/appendix.tex.j2", own)
    assert build("--templates", "mine").exit_code == 0
    text = Path("generated/book/appendix.tex").read_text()
    assert r"\documentclass{mine}" in text and r"\label{eq:model:mean}" in text
    write("mine/appendix.tex.j2", "<< nothing >>")
    assert build("--templates", "mine").exit_code == 2


def test_without_tex_it_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = build("--pdf")
    assert result.exit_code == 2 and "apt install latexmk" in result.output


@pytest.mark.skipif(not shutil.which("latexmk"), reason="latexmk is not installed")
def test_a_pdf_is_written_and_can_be_replaced():
    for text in (MODEL, 'title = "New"\n' + MODEL):
        write("a model.toml", text)
        assert build("a model.toml", "--pdf").exit_code == 0
    assert Path("generated/a model.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("latexmk"), reason="latexmk is not installed")
def test_check_with_pdf_fails_on_an_overfull_box():
    own = '<% extends "derive/appendix.tex.j2" %>'
    write("mine/appendix.tex.j2", own + r"<% block opening %>\hbox to 1pt{wide}<% endblock %>")
    assert build("--templates", "mine").exit_code == 0
    result = build("--templates", "mine", "--check", "--pdf")
    assert result.exit_code == 1 and "Overfull" in result.output
