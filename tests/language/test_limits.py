"""Files that would take for ever, or mean nothing, are refused with their place."""

from pathlib import Path

import pytest
import sympy as sp

from derive.build import output
from derive.build.layout import documents
from derive.errors import InputError
from derive.language.file import read_file
from derive.language.printer import to_text

ONE = '[parameters]\na = "(0, 1)"\n'
DOUBLING = "".join(f'd{i + 1} = "d{i}*(1 - d{i})"\n' for i in range(60))
SQUARING = "".join(f'"f{i + 1}(z)" = "f{i}(f{i}(z))"\n' for i in range(40))
REFUSED = {
    "doubling": (f'{ONE}[define]\nd0 = "a"\n{DOUBLING}', r":21: .*more than 100000 parts"),
    "squaring": (f'[define]\n"f0(z)" = "z*(1 - z)"\n{SQUARING}', "more than 100000 parts"),
    "real domain": (f'{ONE}b = "(1, a)"', ":3: the domain of b is empty"),
    "whole domain": ('[parameters]\nk = "5..N"\nN = "1..3"', ":2: the domain of k is empty"),
    "empty": ("# nothing\n", ":1: the file is empty"),
    "hard space": ('title =\u00a0"a"', ":1: .*retype the no-break space"),
    "curly quotes": ("title = \u201ca\u201d", ":1: .*retype the left double quotation mark"),
    "hidden power": ('results.r = "exp(10^100*log(9))"', ":1: a power is too large"),
    "huge root": ('results.r = "sqrt(10^99999 + 7)"', ":1: a number under a root"),
    "long name": (f'import.a = "{"a" * 5000}"', ":1: there is no file"),
    "long text": ('title = """\n' + "a\n" * 40000 + '"""\nz = 1', ":40003: unknown key"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal(tmp_path, case):
    text, message = REFUSED[case]
    (tmp_path / "a.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_file(tmp_path / "a.toml")


def chain(folder, length):
    (folder / "0.toml").write_text(ONE)
    for i in range(length):
        (folder / f"{i + 1}.toml").write_text(f'import = {{ u = "{i}.toml", v = "{i}.toml" }}')
    return folder / f"{length}.toml"


def test_a_file_that_is_imported_twice_is_read_once(tmp_path):
    imports = read_file(chain(tmp_path, 5)).imports
    assert imports["u"] is imports["v"]


def test_imports_have_a_greatest_depth(tmp_path):
    with pytest.raises(InputError, match="at most 50 files deep"):
        read_file(chain(tmp_path, 60))


def test_a_loop_of_links_is_no_file(tmp_path):
    (tmp_path / "a.toml").symlink_to("a.toml")
    with pytest.raises(InputError, match="no such file"):
        documents([tmp_path / "a.toml"])


def test_a_long_number_is_printed():
    assert to_text(sp.Integer(10) ** 5000) == "1" + "0" * 5000


def test_nothing_is_written_through_a_link(tmp_path):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out/part").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="leads out of the output folder"):
        output.apply(tmp_path / "out", {Path("part/a.py"): b""})
    assert not list((tmp_path / "elsewhere").iterdir())
