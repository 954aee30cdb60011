import os
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from derive.build import driver, workers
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

    monkeypatch.setattr(driver.workers, "each", spy)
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


def stuck(path):
    return 7**7**12 if path.name == "stuck" else path.name


def test_a_worker_that_is_stuck_inside_c_is_killed(monkeypatch):
    monkeypatch.setattr(workers, "_GRACE", 1.0)
    found = dict(workers.each(stuck, [Path("stuck"), Path("quick")], 0.1))
    assert found[Path("quick")] == "quick" and found[Path("stuck")].exit_status == 3


def test_workers_are_forked_beside_no_thread():
    """A thread that imports at that moment would leave its lock held in the worker."""
    before, paths = threading.active_count(), [Path(name) for name in "abcde"]
    seen = {value: threading.active_count() for _, value in workers.each(str, paths, 5.0, 2)}
    assert seen == dict.fromkeys("abcde", before)


def test_a_fault_in_a_worker_is_raised():
    with pytest.raises(TypeError, match="Path"):
        list(workers.each(len, [Path("a")], 5.0))


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_file_and_no_process(number):
    slow = "import time, derive.build.product as p, derive.cli as c\n"
    slow += (
        "p.read_file = lambda _: (open('began', 'w').write(str(p.os.getpid())), time.sleep(50))\n"
    )
    process = subprocess.Popen([sys.executable, "-c", slow + "c.main(['build'])"])

    def eventually(test):
        return any(test() or time.sleep(0.05) for _ in range(600))

    def gone():
        try:
            return " Z " in Path(f"/proc/{Path('began').read_text()}/stat").read_text()
        except OSError:
            return True

    assert eventually(lambda: Path("began").exists() and Path("began").read_text())
    process.send_signal(number)
    assert process.wait(30) != 0
    assert eventually(gone) and not Path("generated").exists()
