from derive.language.file import read_file
from derive.verify.workbook import Workbook

MODEL = """
parameters = { a = "(0, 1)" }
model = { start = { p = 1 }, draw = { x = "Bernoulli(p)" }, update = { p = "a*p" } }
results = { mean = "E(p[n])" }
"""


def test_a_file_imported_by_two_routes_is_derived_once(tmp_path):
    (tmp_path / "model.toml").write_text(MODEL)
    (tmp_path / "middle.toml").write_text('import = { m = "model.toml" }')
    (tmp_path / "top.toml").write_text('import = { m = "model.toml", via = "middle.toml" }')
    file = read_file(tmp_path / "top.toml")
    assert [one.title for one in file.files] == ["top", "model", "middle"]
    book = Workbook(file)
    assert book.result("m.mean") is book.result("via.m.mean")
