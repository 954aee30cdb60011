"""What TeX and a browser make of the output."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from derive.build.pdf import compiled

needs_tex = pytest.mark.skipif(not shutil.which("latexmk"), reason="latexmk is not installed")
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

ARTICLE = r"""\documentclass[%s]{article}
\usepackage{amsmath,amssymb,booktabs,longtable,graphicx}
\begin{document}
%s
%s
\end{document}"""


@needs_tex
@needs_poppler
def test_the_appendix_compiles_cleanly_and_shows_the_text_as_typed(showcase):
    book = compiled((showcase() / "appendix.tex").read_bytes(), "appendix")
    assert book.faults == ()
    text = subprocess.run(
        ["pdftotext", "-", "-"], input=book.pdf, capture_output=True
    ).stdout.decode()
    for typed in ["100%", "<b>x</b>", r"\input{nothing}", "[U+4E2D]", "in the copy checked"]:
        assert typed in " ".join(text.split())


@needs_tex
@pytest.mark.parametrize("layout, width", [("12pt", 325), ("twocolumn", 229)])
def test_a_fragment_compiles_cleanly_in_a_manuscript(showcase, layout, width):
    fragment = (showcase(width) / "show.tex").read_text()
    citing = r"See \eqref{eq:show:mean}, \ref{tab:show:rewards} and \ref{fig:show:map}."
    assert compiled((ARTICLE % (layout, citing, fragment)).encode(), "paper").faults == ()
    assert r"\derivefit{$" not in fragment  # every formula was broken; none was scaled down


@needs_tex
def test_faults_in_the_log_are_found():
    faults = compiled((ARTICLE % ("", r"\eqref{none}", r"\hbox to 1pt{wide}")).encode(), "x").faults
    assert {fault.split()[0] for fault in faults} == {"Overfull", "LaTeX"}


def test_the_errata_give_each_error_with_its_evidence(showcase):
    page = (showcase() / "errata.md").read_text()
    assert "Of 4 claims, 2 are in error in the copy checked." in page
    assert re.findall(r"^\| (\w+) \| (\d) \|", page, re.M) == [
        (verdict, "1") for verdict in ("proved", "refuted", "malformed", "unchecked")
    ]
    order = [
        r"Eq. 9 \& 50%",
        "0.5 p_1",
        "the left side is",
        "correction, which is proved",
        "Eq. 11",
    ]
    assert [page.index(part) for part in order] == sorted(page.index(part) for part in order)


def test_a_table_sets_exact_values_beside_printed_ones(showcase):
    fragment = (showcase() / "show.tex").read_text()
    assert r"$2$ & $0$ & $(1 - q)^2$ & $0.444$ & $(1 - q)^2$ (?) \tabularnewline" in fragment
    assert r"$1$ & $1$ & $q$ & $0.333$ & illegible \tabularnewline" in fragment


PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const probe = document.createElement("pre");
probe.id = "probe";
probe.textContent = JSON.stringify({
  title: document.title,
  scripts: all("script").length,
  requests: performance.getEntriesByType("resource").length,
  equations: all(".equation").length,
  empty: all(".lines math, svg").filter((e) => box(e).width == 0).length,
  unstacked: all("mfrac").filter((e) => box(e.children[0]).top >= box(e.children[1]).top).length,
  fractions: all("mfrac").length,
  unread: all("math").filter((e) => /[\\\\_^]/.test(e.textContent)).length,
  dangling: all("a").filter((a) => !document.getElementById(a.hash.slice(1))).length,
  wide: all("body, p").filter((e) => e.scrollWidth > e.clientWidth + 2).length,
});
document.body.append(probe);
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_web_page_is_drawn_by_a_browser_without_a_network(showcase, tmp_path):
    page = (showcase() / "appendix.html").read_text()
    # The page forbids scripts and requests. Without that, the probe would see any that it made.
    (tmp_path / "page.html").write_text(re.sub("<meta http-equiv.*", "", page) + PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom "
    flags += "--disable-background-networking --disable-component-update --window-size=1000,800"
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [CHROMIUM, *flags.split(), *root, *offline, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    found = json.loads(html.unescape(re.search('<pre id="probe">(.*?)</pre>', dom)[1]))
    assert found.pop("equations") > 10 and found.pop("fractions") > 5
    assert (found.pop("title"), found.pop("scripts")) == ("Source", 1)
    assert found == dict.fromkeys(found, 0)
