r"""A manuscript's commands mean what TeX makes of them. In each paper here, `\rate` prints b."""

import re
import shutil
import subprocess

import pytest

from derive.errors import InputError

HEAD = '[parameters]\na = "(0, 1)"\nb = "(0, 1)"'
NEW_A, NEW_B = r"\newcommand{\rate}{a}", r"\newcommand{\rate}{b}"
TO_A, TO_B = r"\renewcommand{\rate}{a}", r"\renewcommand{\rate}{b}"
OTHERS = {
    "to_a.tex": TO_A,
    "to_b.tex": TO_B,
    "parts/outer.tex": r"\input{parts/inner}",
    "parts/inner.tex": TO_B,
    "ended.tex": f"{NEW_B}\\endinput\n{TO_A}",
    "own.sty": r"\def\my@rate{b}\newcommand{\rate}{\my@rate}",
}
FOLLOWED = [
    (NEW_B + r"\providecommand{\rate}{a}", ""),
    (r"\providecommand{\rate}{b}\providecommand{\rate}{a}", ""),
    (NEW_A + r"\let\rate\relax\providecommand{\rate}{b}", ""),
    (NEW_B, f"{{{TO_A} Here $\\rate$ is local.}}"),
    (NEW_B, rf"\begingroup{TO_A}\endgroup"),
    (NEW_B, rf"\begin{{center}}{TO_A}\end{{center}}"),
    (NEW_B, rf"${TO_A} \rate$ and \[{TO_A} \rate\]"),
    (NEW_B, rf"\begin{{equation}}{TO_A} \rate\end{{equation}}"),
    (NEW_B, rf"\textbf{{{TO_A} text}}"),
    (NEW_A, r"{\gdef\rate{b}}"),
    (NEW_A, r"{\global\let\rate=b}"),
    (NEW_A, r"\begin{equation}\gdef\rate{b} 1\end{equation}"),
    (NEW_A + r"\def\other{b}\let\rate\other\def\other{a}", ""),
    (r"\def\other{b}\edef\rate{\other}\def\other{a}", ""),
    (r"\def\other{a}\def\rate{\other}\def\other{b}", ""),
    (r"\def\second(#1,#2){#2}\def\rate{\second(a,b)}", ""),
    (r"\newcommand{\pick}[2][b]{#1}\newcommand{\rate}{\pick{a}}", ""),
    (NEW_A + r"\expandafter\def\csname rate\endcsname{b}", ""),
    (NEW_B + rf"\newcommand{{\switch}}{{{TO_A}}}", ""),
    (NEW_A + rf"\newcommand{{\switch}}{{{TO_B}}}", r"\switch"),
    (NEW_A + r"\newcommand{\set}[1]{\renewcommand{\rate}{#1}}", r"\set{b}"),
    (NEW_B + rf"\newenvironment{{aside}}{{{TO_A}}}{{}}", r"\begin{aside} text \end{aside}"),
    (NEW_A + r"\RenewDocumentCommand{\rate}{}{b}", ""),
    (r"\DeclareRobustCommand{\rate}{b}", ""),
    (NEW_A + rf"\AtBeginDocument{{{TO_B}}}{TO_A}", ""),
    (rf"\iffalse{NEW_A}\else{NEW_B}\fi", ""),
    (rf"\iftrue{NEW_B}\else{NEW_A}\fi", ""),
    (NEW_B + rf"\iffalse\iftrue\fi{TO_A}\fi", ""),
    (rf"\newif\iflong\longtrue\iflong{NEW_B}\else{NEW_A}\fi", ""),
    (NEW_B + rf"\ifdefined\rate\else{NEW_A}\fi", ""),
    (r"\def\version{2}\ifnum\version=2 \def\rate{b}\else\def\rate{a}\fi", ""),
    (rf"\unless\iftrue{NEW_A}\else{NEW_B}\fi", ""),
    (NEW_B, rf"$${TO_A} \rate$$"),
    (r"\def\({b}\def\rate{\(}", ""),
    (NEW_B, f"% {TO_A}\n"),
    (NEW_A, rf"50\% {TO_B}"),
    (NEW_B, f"one\\\\% {TO_A}\n two"),
    (NEW_B, rf"\verb|{TO_A}|"),
    (NEW_B, f"\\begin{{verbatim}}\n{TO_A}\n\\end{{verbatim}}\n"),
    (NEW_A, r"\input{to_b}"),
    (NEW_A, r"\input to_b.tex "),
    (NEW_A, r"\include{to_b}"),
    (NEW_A, r"\input{parts/outer}"),
    (NEW_B, r"{\input{to_a}}"),
    (r"\input{ended}", ""),
    (r"\usepackage{own}", ""),
]
NOT_CERTAIN = [
    (NEW_A + rf"\ifnum\year>2000 {TO_B}\fi", ""),
    (NEW_A + rf"\usepackage{{ifthen}}\ifthenelse{{1 = 1}}{{{TO_B}}}{{{TO_A}}}", ""),
    (NEW_A + r"\usepackage{etoolbox}\csdef{rate}{b}", ""),
    (NEW_A + r"\def\other{b}\RenewCommandCopy\rate\other", ""),
    (NEW_A + rf"\AddToHook{{env/equation/begin}}{{{TO_B}}}{TO_A}", ""),
    (NEW_B + r"\includeonly{to_b}", r"\include{to_a}"),
    (NEW_A + r"\makeatletter\@namedef{rate}{b}\makeatother", ""),
    (NEW_A + rf"\makeatletter\@ifundefined{{other}}{{{TO_B}}}{{}}\makeatother", ""),
    (NEW_A + r"\ExplSyntaxOn\cs_set:Npn\rate{b}\ExplSyntaxOff", ""),
    (NEW_A, r"\InputIfFileExists{to_b}{}{}"),
    (NEW_A, r"\input{../outside}"),
]


@pytest.fixture
def tmp_path(tmp_path):
    """A folder with room for a file outside it."""
    (tmp_path / "document").mkdir()
    return tmp_path / "document"


@pytest.fixture
def paper(tmp_path):
    def write(preamble, body, display=r"\rate^2 = b^2"):
        text = (
            f"\\documentclass{{article}}\\usepackage{{amsmath}}\n{preamble}\n\\begin{{document}}\n"
            f"{body}\n\\begin{{equation}}\\label{{one}} {display} \\end{{equation}}\n"
            f"{TO_A}\\end{{document}}"
        )
        for name, content in {**OTHERS, "paper.tex": text, "../outside.tex": TO_B}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content)
        return {"file": "paper.tex", "label": "one"}

    return write


@pytest.mark.parametrize("parts", FOLLOWED)
def test_a_command_means_what_it_does_at_the_display(check, paper, parts):
    verdict = check(HEAD, equation=paper(*parts))
    assert [*map(str, verdict.reading)] == ["b^2 == b^2"], verdict.reason


@pytest.mark.parametrize("parts", NOT_CERTAIN)
def test_a_command_that_cannot_be_followed_is_refused(check, paper, parts):
    verdict = check(HEAD, equation=paper(*parts))
    assert verdict.outcome == "malformed"
    assert r"the meaning of \rate is not certain" in verdict.reason
    assert check(HEAD, equation=paper(*parts, r"\frac{2a}{2} = a")).outcome == "proved"
    stated = f"macros = '{NEW_B}'\n{HEAD}"
    assert check(stated, equation=paper(*parts)).outcome == "proved"


@pytest.mark.skipif(not shutil.which("latex"), reason="LaTeX is not installed")
@pytest.mark.parametrize("parts", FOLLOWED + NOT_CERTAIN)
def test_tex_prints_the_same(paper, tmp_path, parts):
    paper(*parts, r"\setbox0\hbox{$\rate$}\showboxdepth1 \showboxbreadth9 \showbox0 ")
    command = ["latex", "-no-shell-escape", "-interaction=batchmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "paper.log").read_text()
    assert re.findall(r"^\.\\OML\S+ (\w)$", log, re.MULTILINE) == ["b"]
    assert re.findall("^! .*", log, re.MULTILINE) == ["! OK."]


def test_a_display_may_stand_in_a_file_that_is_read(check, paper, tmp_path):
    (tmp_path / "part.tex").write_text(r"\begin{equation} \rate = b \label{two} \end{equation}")
    pointer = paper(NEW_B, r"\input{part}") | {"label": "two"}
    assert check(HEAD, equation=pointer).outcome == "proved"


def test_a_subfile_is_a_group_and_an_import_is_not(check, paper, tmp_path):
    part = rf"\documentclass{{subfiles}}\gdef\rate{{a}}\begin{{document}}{TO_A}\end{{document}}"
    (tmp_path / "part.tex").write_text(part)
    for parts in [(NEW_B, r"\subfile{part}"), (NEW_A, r"\import{parts/}{inner}")]:
        assert check(HEAD, equation=paper(*parts)).outcome == "proved"


def test_a_file_that_reads_itself_is_bad_input(check, paper):
    with pytest.raises(InputError, match="inside itself"):
        check(HEAD, equation=paper("", r"\input{paper}"))


@pytest.mark.parametrize(
    ("block", "reading"),
    [
        (r"a &= b \label{x} \\ \quad + 1 \\ b &= 2 \label{y}", ["a == 1 + b"]),
        (r"a &= b \label{x} \\ \le 1 \\ b &= 2 \label{y}", ["a == b <= 1"]),
        (r"a &= b + \nonumber \\ 1 \label{x} \\ b &= 2 \label{y}", ["a == 1 + b"]),
        (r"& a = b \label{x} \\ & b = 2 \label{y}", ["a == b"]),
        (r"a &= b \label{x} \\[1ex] -b &= 2 \label{y}", ["a == b"]),
        (r"a &= b \label{x} \\ b &= \begin{pmatrix} 1 \\ 2 \end{pmatrix} \label{y}", ["a == b"]),
    ],
)
def test_a_label_names_its_row_and_those_joined_to_it(check, paper, block, reading):
    pointer = paper(NEW_B, rf"\begin{{align}} {block} \end{{align}}") | {"label": "x"}
    assert [*map(str, check(HEAD, equation=pointer).reading)] == reading
