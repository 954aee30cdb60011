"""Tables as people save them give the same sequences as a clean one, or a message that says why."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from derive.data.reading.layouts import Layout, read_sequences
from derive.errors import InputError

CLEAN = "subject,trial,x\na,1,1\na,2,0\na,3,1\nb,1,0\nb,2,1\n"
SEQUENCES = [[1, 0, 1], [0, 1]]


@pytest.fixture
def read(tmp_path):
    def read(text, draws=("x",), encoding="utf-8", **layout):
        (tmp_path / "d.csv").write_bytes(text.encode(encoding))
        return read_sequences(tmp_path / "d.csv", draws, Layout(**layout))

    return read


def listed(sequences, draw="x"):
    return [row[:n].tolist() for row, n in zip(sequences.values[draw].T, sequences.lengths)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", mark) for mark in (";", "\t", " ", "   ", ", ")),
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\na,", "\na a,").replace("a a,2", "a\u00a0a,2"),
        "Shuttlebox, group 2\n\n" + CLEAN.replace("b,1", ",,\n\nb,1"),
        CLEAN.replace("subject,trial,x", "Subject, TRIAL ,X"),
        "subject,trial,x\na,0,1\na,1,0\na,2,1\nb,0,0\nb,1,1\n",
        "x,subject,trial\n1,b,2\n1,a,3\n0,b,1\n1,a,1\n0,a,2",
        "subject,trial,x\n1.0,1.0,1.0\n1,2.0,0.0\n1,3,1\n10,1,0\n10,2,1\n",
        "subject;trial;x\na;1,0;1,0\na;2,0;0,0\na;3,0;1,0\nb;1,0;0,0\nb;2,0;1,0\n",
        "subject,1,2,3\na,1,0,1\nb,0,1,\n",
        "Errors\n0 1 2\n1 0 1\n0 1\n",
        "id,x3,x1,x2\na,1,1,0\nb,,0,1\n",
        "subject;Trial 1;Trial 2;Trial 3\na;1;0;1\nb;0;1;\n",
    ],
)
def test_the_same_sequences_however_they_are_saved(read, text):
    found = read(text)
    assert (listed(found), found.skipped) == (SEQUENCES, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_survive_their_encoding(read, encoding):
    assert "Zoë" in read(CLEAN.replace("b,", "Zoë,"), encoding=encoding).keys["subject"]


def test_a_workbook(tmp_path):
    def cell(value):
        return (
            f"<c><v>{value}</v></c>"
            if value.isdigit()
            else f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        )

    lines = ["A title", *CLEAN.split()]
    rows = "".join(f"<row>{''.join(map(cell, line.split(',')))}</row>" for line in lines)
    with zipfile.ZipFile(tmp_path / "d.xlsx", "w") as book:
        link = '<Relationships><Relationship Id="r" Target="{}" Type="{}"/></Relationships>'
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
        book.writestr("_rels/.rels", link.format("xl/workbook.xml", kind + "officeDocument"))
        book.writestr(
            "xl/_rels/workbook.xml.rels", link.format("worksheets/s.xml", kind + "worksheet")
        )
        book.writestr(
            "xl/workbook.xml",
            '<workbook xmlns:r="r"><sheets><sheet name="S" r:id="r"/></sheets></workbook>',
        )
        book.writestr(
            "xl/worksheets/s.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
        )
    found = read_sequences(tmp_path / "d.xlsx", ["x"], Layout())
    assert listed(found) == SEQUENCES
    assert found.place(1, 1).endswith("d.xlsx:7")


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"subject": [2, 1, 1, 2, 1], "trial": [1, 1, 2, 2, 3], "x": [0, 1, 0, 1, 1]}),
        pd.DataFrame([[1, 0, 1], [0, 1, None]]),
        {"subject": list("aaabb"), "trial": [1, 2, 3, 1, 2], "x": [True, False, True, False, True]},
        {"x": np.array([[1, 0, 1], [0, 1, np.nan]])},
        {"x": SEQUENCES},
        SEQUENCES,
    ],
)
def test_frames_and_arrays(data):
    assert listed(read_sequences(data, ["x"], Layout())) == SEQUENCES


def test_codes_may_be_for_all_draws_or_for_one(read):
    text = "subject,trial,choice,y\na,1,1,S\na,2,2.0,.\n"
    codes = {"x:1": 0, "x:2": 1, "S": 1, ".": 0}
    found = read(text, ("x", "y"), columns={"x": "choice"}, codes=codes)
    assert (listed(found), listed(found, "y")) == ([[0, 1]], [[1, 0]])


def test_missing_trial_numbers_are_counted(read):
    found = read(CLEAN.replace("a,3", "a,5").replace("b,2", "b,3").replace("b,1", "b,2"))
    assert (listed(found), found.skipped) == (SEQUENCES, 3)


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        (CLEAN.replace("a,2,0", "a,2,"), {}, r"d.csv:3: the cell of x is empty"),
        (CLEAN.replace("a,2,0", ",2,0"), {}, r"d.csv:3: the cell of subject is empty"),
        ("T\n\n" + CLEAN.replace("a,2,0", "a,2,NA"), {}, r"d.csv:5: .*'NA'.*--code"),
        (CLEAN.replace("a,2,0", "a,2.5,0"), {}, r"d.csv:3: .*not a trial's number"),
        (CLEAN + "a,2,1\n", {}, r"d.csv:7: trial 2 is repeated.*d.csv:3"),
        (CLEAN.replace("a,2,0", "a,2,0,5"), {}, r"d.csv:3: the row has 4 cells"),
        (CLEAN.replace(",x", ",error"), {}, r"wanted: x .*found: subject, trial, error"),
        (CLEAN.replace("trial", "block"), {}, r"wanted: trial .*found: subject, block, x"),
        (CLEAN.replace("subject", "dog"), {}, r"repeated.*wanted: subject .*found: dog, trial, x"),
        (CLEAN, {"columns": {"z": "x"}}, r"z is not a draw"),
        (CLEAN.replace("a,3,1", "a,3,2"), {"codes": {1: 0, 2: 1}}, r"d.csv:3: .*no code"),
        (CLEAN.replace("a,2,0", 'a,2,"1,234"'), {}, r"d.csv:3: .*decimals or thousands"),
        ("1,2,3\n1,,1\n0,1,1\n", {}, r"d.csv:2, trial 2: the cell of x is empty"),
        ("1,0,1\n0,1,1\n", {}, r"columns wanted"),
        ("3,7,5\n4,9,6\n", {}, r"columns wanted"),
        ("subject,trial,x\n", {}, r"no rows"),
        ("", {}, r"empty"),
        (CLEAN.replace("b,1", "b\0,1"), {}, r"not text"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, layout, message):
    with pytest.raises(InputError, match=message):
        read(text, **layout)
