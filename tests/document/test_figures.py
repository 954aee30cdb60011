import math
from itertools import pairwise

import pytest

from derive.emit.document.figures import plot
from derive.emit.document.figures.charts import Map
from derive.emit.document.figures.contours import outlines
from derive.emit.document.figures.declared import declared_figure
from derive.emit.document.sections.tables import declared_table
from derive.emit.document.typesetter import Typesetter
from derive.errors import InputError
from derive.language.file import read_file
from derive.verify.workbook import Workbook

MODEL = """[parameters]
a = "[0, 1]"
[model]
start = { p = "1" }
draw = { x = "Bernoulli(p)" }
update = { p = "a*p" }
"""


@pytest.fixture
def book(tmp_path):
    def read(more=""):
        (tmp_path / "m.toml").write_text(MODEL + more)
        workbook = Workbook(read_file(tmp_path / "m.toml"))
        return workbook, "it", "m", Typesetter(workbook.derivation.scope, 34.5)

    return read


def test_a_curve_passes_through_its_values(book):
    more = '[figures.it]\nover = { n = "1..4" }\nat = { a = 0.5 }\ncurves = ["E(x[n])"]'
    more += "\ny_range = [0, 1]"
    curve, *_, frame = declared_figure(*book(more)).drawing.shapes
    (_, bottom), _, (_, top), *_ = frame.paths[0]
    heights = [(y - bottom) / (top - bottom) for _, y in curve.paths[0]]
    assert heights == pytest.approx([1, 1 / 2, 1 / 4, 1 / 8])


def test_a_curve_is_cut_at_the_frame_and_outside_its_domain(book):
    more = '[figures.it]\nover = { a = "[-1, 1]" }\ncurves = ["E(p[2])"]\ny_range = [0, 0.5]'
    curve, frame = declared_figure(*book(more)).drawing.shapes
    (left, bottom), _, (right, top), *_ = frame.paths[0]
    (path,) = curve.paths
    assert path[0] == pytest.approx(((left + right) / 2, bottom))
    assert path[-1] == pytest.approx((left + 0.75 * (right - left), top))


def test_a_contour_encloses_the_right_area():
    axis = [k / 20 - 1.5 for k in range(61)]
    chart = Map(axis, axis, [[x * x + y * y for x in axis] for y in axis], (), (), ())
    loops = list(outlines(chart, 1))
    areas = [sum(a * d - b * c for (a, b), (c, d) in pairwise([*p, p[0]])) / 2 for p in loops]
    assert sorted(map(abs, areas)) == pytest.approx([math.pi, 9], rel=0.002)


@pytest.mark.parametrize(
    "declared, cause",
    [
        ('[figures.it]\nover = { n = "1..4" }\ncurves = ["E(p[n])"]', "a needs a value"),
        ('[figures.it]\nover = { n = "1..oo" }\ncurves = ["n"]', "must be finite"),
        ('[figures.it]\nover = { n = "1..4" }\nmap = "n"', "or a `map` over two"),
        ('[figures.it]\nover = { p = "1..4" }\ncurves = ["n"]', "only a parameter"),
        ('[figures.it]\nover = { n = "1..4" }\nat = { a = 2 }\ncurves = ["E(p[n])"]', "a"),
        ('[figures.it]\nover = { n = "1..4" }\ncurve = ["n"]', "unknown key `curve`"),
        ('[tables.it]\nover = { n = "1..2" }\ncolumns = [{ cells = [1] }]', "2 rows, but 1 cells"),
        ('[tables.it]\nover = { n = "1..9999" }\ncolumns = [{ ask = "n" }]', "at most 500 rows"),
    ],
)
def test_a_faulty_declaration_is_refused_with_its_line(book, declared, cause):
    with pytest.raises(InputError, match=rf"m\.toml:\d+: .*{cause}"):
        declared_figure(*book(declared)) if "figures" in declared else list(
            declared_table(*book(declared))
        )


def test_a_plot_is_drawn_on_the_spot(book, tmp_path):
    result = book()[0].ask("E(p[n])")
    plot(result, {}, {"a": "0.5"}, tmp_path / "curve.png")
    plot(result, {"a": "[0, 1]", "n": "1..5"}, {}, tmp_path / "map.svg")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert "E(p[n])" in (tmp_path / "map.svg").read_text()
    with pytest.raises(InputError, match="must end in"):
        plot(result, {}, {"a": "0.5"}, tmp_path / "m.toml")
