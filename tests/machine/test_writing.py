"""A write that fails loses nothing, and says so in one line."""

import os
import subprocess
import sys

import pytest
from support import GALLERY

from derive import writing
from derive.errors import InputError

MODEL = str(GALLERY / "all_or_none.toml")
AT = ["--at", "c=0.2", "--at", "g=0.25"]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs links, modes or a limit on files")


def on_a_full_disk(folder, *arguments):
    """Run a command for which no file can grow past 200 bytes."""
    script = "import resource, derive.cli\n"
    script += "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))\nderive.cli.main()"
    command = [sys.executable, "-B", "-c", script, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@posix
@pytest.mark.parametrize(
    "arguments",
    [
        ["simulate", MODEL, *AT, "--trials", "20", "-o", "old.csv"],
        ["ask", MODEL, "P(x[n] == 1)", *AT, "--plot", "old.svg"],
        ["build", MODEL, "-o", "new/folder"],
        ["new", "new/starter"],
        ["new", "--bundled", "new/examples"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_full_disk_gets_one_line_and_changes_nothing(tmp_path, arguments):
    import matplotlib.font_manager  # noqa: F401  (it writes a cache when it is first used)

    old = {tmp_path / name: "precious" for name in ("old.csv", "old.svg")}
    for path, text in old.items():
        path.write_text(text)
    done = on_a_full_disk(tmp_path, *arguments)
    assert done.returncode == 2, done.stderr
    assert done.stderr.count("\n") == 1 and "cannot be written: File too large" in done.stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == old


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing.replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_one_file_that_fails_keeps_the_others_as_they_were(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="b: cannot be written"):
        writing.write_all({tmp_path / name: b"new" for name in ("a", "c/d", "b")})
    assert sorted(os.listdir(tmp_path)) == ["a", "b"] and (tmp_path / "a").read_text() == "old"


@posix
def test_a_link_and_a_private_mode_survive(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    writing.write(link, b"new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        writing.write(pipe, b"rows")
        assert reader.read() == b"rows"
