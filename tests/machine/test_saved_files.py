"""A derivation file as editors and systems save it is read alike, or refused with the cause."""

import json
import unicodedata

import pytest
from click.testing import CliRunner

from derive.cli import main
from derive.emit.document.escape import escape

TEXT = r"""title = "Apprentissage à un taux"
[parameters]
alpha = "(0, 1)"
[model]
start = { p = 0.5 }
update = { p = "alpha*p" }

[[claims]]
label = "Équation 1"
latex = '''
p_n = \frac{1}{2}
  \alpha^{n-1}
'''

[[claims]]
says = "p[2] == alpha"
"""


def check(folder, content, *options, name="a.toml"):
    (folder / name).write_bytes(content)
    return CliRunner().invoke(main, ["check", str(folder), *options], catch_exceptions=False)


def verdicts(result):
    return [claim["verdict"] for claim in json.loads(result.stdout)["claims"]]


SAVED = {
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "mixed": TEXT.replace("\n", "\r\n", 5).encode(),
    "trailing spaces": TEXT.replace("\n", " \t\n").encode(),
    "no last newline": TEXT.strip().encode(),
    "no-break spaces in a formula": TEXT.replace("] == a", "]\u00a0==\u00a0a").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_it_is_read_alike(tmp_path, how):
    assert verdicts(check(tmp_path, SAVED[how], "--json")) == ["proved", "refuted"]


@pytest.mark.parametrize("name", ["A.TOML", "modèle (copy 2).toml", "模型.toml"])
def test_a_folder_passes_over_no_name(tmp_path, name):
    (tmp_path / "other.toml").write_text('title = "No claims"')
    assert verdicts(check(tmp_path, TEXT.encode(), "--json", name=name)) == ["proved", "refuted"]


def test_a_label_is_found_however_its_accent_is_stored(tmp_path):
    decomposed = unicodedata.normalize("NFD", TEXT).encode()
    assert verdicts(check(tmp_path, decomposed, "--json", "--label", "Équation 1")) == ["proved"]


@pytest.mark.parametrize("title", ["학습", "がくしゅう", "Học thử", "Обучение й", "学习 🙂"])
def test_a_title_in_any_script_builds(tmp_path, monkeypatch, title):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (path := tmp_path / "a.toml").write_text(f'title = "{title}"', "utf-8")
    arguments = ["build", str(path), "-o", str(tmp_path), "--html"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    assert title in (tmp_path / "a.html").read_text("utf-8")


def test_every_character_can_be_written_in_latex():
    assert escape("학") == "{[}U+D559{]}"
    assert all(escape(chr(code)).isascii() for code in range(0x20000))


REFUSED = {
    "a.toml:1: this is not UTF-8": TEXT.encode("utf-16"),
    "save it as UTF-8": TEXT.encode("cp1252"),
    "which belong to Markdown": f"```toml\n{TEXT}```\n".encode(),
    "retype the no-break space": TEXT.replace("alpha = ", "alpha =\u00a0").encode(),
    "retype the left double quotation mark": TEXT.replace('"(0, 1)"', "“(0, 1)”").encode(),
    "the file is empty": b"",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_toml_forbids_is_refused_with_its_cause(tmp_path, cause):
    result = check(tmp_path, REFUSED[cause])
    assert result.exit_code == 2 and cause in result.stderr
