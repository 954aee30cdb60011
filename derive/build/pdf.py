"""Compiling an appendix with latexmk, in a folder of its own and without shell escape."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from derive.build.output import MARK
from derive.errors import InputError, TimeLimit

_SECONDS = 600
_COMMAND = [
    "latexmk",
    "-norc",
    "-pdf",
    "-no-shell-escape",
    "-interaction=nonstopmode",
    "-halt-on-error",
]
# The same source gives the same PDF, and the log's lines are not folded.
_SETTINGS = {"SOURCE_DATE_EPOCH": "0", "max_print_line": "1000", "openout_any": "p"}
_FAULT = re.compile(
    r"^(?:Overfull \\[hv]box|Missing character|LaTeX Warning: (?:Reference|Label `|Float too)).*",
    re.M,
)


@dataclass(frozen=True)
class Compiled:
    pdf: bytes
    faults: tuple[str, ...]  # overfull boxes and undefined references, which latexmk lets pass


def require_tex() -> None:
    if not (shutil.which("latexmk") and shutil.which("pdflatex")):
        raise InputError(
            "--pdf needs latexmk and pdflatex. On Debian or Ubuntu: apt install latexmk "
            "texlive-latex-recommended; elsewhere, install TeX Live or MiKTeX. --html needs neither"
        )


def compiled(source: bytes, name: str) -> Compiled:
    with tempfile.TemporaryDirectory(prefix="derive-") as place:
        main = Path(place, "main.tex")
        main.write_bytes(rf"\pdfinfo{{/Comment ({MARK})}}\pdftrailerid{{}}".encode() + source)
        status = _run([*_COMMAND, main.name], place)
        written = main.with_suffix(".log")
        log = written.read_text("utf-8", errors="replace") if written.exists() else ""
        if status or not main.with_suffix(".pdf").exists():
            error = re.search(r"^! .*(\n.*){0,3}", log, re.M)
            raise InputError(
                f"TeX failed: {error[0].strip() if error else 'its log does not say why'}", name
            )
        return Compiled(main.with_suffix(".pdf").read_bytes(), tuple(_FAULT.findall(log)))


def _run(command: list[str], folder: str) -> int:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | _SETTINGS,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as process:
        try:
            return process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            raise TimeLimit(f"TeX was stopped after {_SECONDS} s") from None
        finally:
            if process.returncode is None:  # stop pdflatex too, where there are process groups
                with suppress(AttributeError, ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
