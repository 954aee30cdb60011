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
    return [row.tolist() for row in np.split(sequences.values[draw], sequences.begins[1:])]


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
        '"","x1","x2","x3"\n"1",1,0,1\n"2",0,1,NA\n',
        '"x1" "x2" "x3"\n"a" 1 0 1\n"b" 0 1 NaN\n',
        '"subject" "trial" "x"\n"1" "a" 1 1\n"2" "a" 2 0\n"4" "a" 3 1\n"7" "b" 1 0\n"8" "b" 2 1\n',
        "subject\ttrial\tx\n1\t1\t1\t1\n2\t1\t2\t0\n3\t1\t3\t1\n4\t2\t1\t0\n5\t2\t2\t1\n",
        "subject,trial,x\na,1,TRUE\na,2,FALSE\na,3,True\nb,1,false\nb,2,TRUE\n",
        "Block1,,Block2,\n1,2,3,4\n1,0,1,\n0,1,,\n",
        "x[1],x[2],x[3]\n1,0,1\n0,1,\n",
        f"```csv\n{CLEAN}```\n",
        f"sep=,\n{CLEAN}",
        CLEAN.replace("a,1", "caf\u00e9,1").replace("a,", "cafe\u0301,").replace("b,", "d,"),
        CLEAN.replace("a,2", "a\u200b,2"),
        CLEAN.replace("a,", "S1,").replace("b,", "s1,"),
        CLEAN.replace("a,", "NA,").replace("b,", "SD,"),
        CLEAN.replace("x\n", "x,note\n").replace("a,2,0", 'a,2,0,"slow,\nthen fast"'),
    ],
)
def test_the_same_sequences_however_they_are_saved(read, text):
    found = read(text)
    assert (listed(found), found.skipped) == (SEQUENCES, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_survive_their_encoding(read, encoding):
    assert "Zoë" in read(CLEAN.replace("b,", "Zoë,"), encoding=encoding).keys["subject"]


def workbook(tmp_path, lines, merged=""):
    def cell(value):
        if value.startswith("#"):
            return f'<c t="e"><v>{value}</v></c>'
        if value.isdigit():
            return f"<c><v>{value}</v></c>"
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if value else "<c/>"

    rows = "".join(f"<row>{''.join(map(cell, line.split(',')))}</row>" for line in lines)
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged.split())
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
            "xl/worksheets/s.xml",
            f"<worksheet><sheetData>{rows}</sheetData><mergeCells>{merges}</mergeCells></worksheet>",
        )
    return read_sequences(tmp_path / "d.xlsx", ["x"], Layout())


def test_a_workbook(tmp_path):
    found = workbook(tmp_path, ["A title", *CLEAN.split()], "A1:C1")
    assert listed(found) == SEQUENCES
    assert found.place(4).endswith("d.xlsx:7")


def test_a_merged_cell_names_each_of_its_rows(tmp_path):
    lines = ["subject,trial,x", "a,1,1", ",2,0", ",3,1", "b,1,0", ",2,1"]
    assert listed(workbook(tmp_path, lines, "A2:A4 A5:A6")) == SEQUENCES
    with pytest.raises(InputError, match="xlsx:6: the cell of subject is empty"):
        workbook(tmp_path, lines, "A2:A4")


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!"])
def test_an_error_at_the_end_of_a_row_is_no_padding(tmp_path, error):
    with pytest.raises(InputError, match=f"xlsx:3, trial 3: .*{error}"):
        workbook(tmp_path, ["subject,1,2,3", "a,1,0,1", f"b,0,1,{error}"])


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"subject": [2, 1, 1, 2, 1], "trial": [1, 1, 2, 2, 3], "x": [0, 1, 0, 1, 1]}),
        pd.DataFrame([[1, 0, 1], [0, 1, None]]),
        {"subject": list("aaabb"), "trial": [1, 2, 3, 1, 2], "x": [True, False, True, False, True]},
        {"x": np.array([[1, 0, 1], [0, 1, np.nan]])},
        {"x": SEQUENCES},
        SEQUENCES,
        np.ma.masked_equal([[1, 0, 1], [0, 1, 9]], 9),
        pd.DataFrame(
            {"subject": list("aaabb"), "trial": [1, 2, 3, 1, 2], "x": [1, 0, 1, 0, 1]}
        ).set_index(["subject", "trial"]),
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
        (CLEAN.replace("a,2,0", "a,2,NaN"), {}, r"d.csv:3: .*--missing skip"),
        (CLEAN, {"missing": "drop"}, r"'error' or 'skip'"),
        (CLEAN.replace("a,1", "A,1"), {}, r"'a' may be another spelling of 'A'"),
        (CLEAN.replace("a,1", "S_01,1").replace("a,", "s1,"), {}, r"'s1' .* of 'S_01'"),
        (CLEAN.replace("a,1", "A,1"), {"in_order": True}, r"another spelling"),
        (CLEAN.replace("a,3", "<b>a</b>,3"), {}, r"d.csv:4: the trials of 'a' go on under"),
        (CLEAN.replace("a,2", "NA,2"), {}, r"d.csv:3: .*'NA', which is no name"),
        ("subject,1,2\na,1,0\n#b,0,0\n", {}, r"d.csv:3.*'#b', which is no name"),
        ("id,trial,x\na,1,1\na,2,0\nb,3,1\nb,4,1\n", {}, r"pass --subject id"),
        ("subject trial x rt\na 1 1 3\na 2 4\n", {}, r"d.csv:3: the row has 3 cells"),
        ('trial,x,note\n1,1,ok\n2,0,"\n3,1,"\n4,1,ok\n', {}, r"d.csv:3: a quotation mark"),
        ("trial;x\n1;1.234\n2;0,5\n", {}, r"d.csv:2: .*decimals or thousands"),
        ("trial;x\n1;1.234\n2;987\n", {}, r"d.csv:2: .*decimals or thousands"),
        ("2 3 1\n4 1 0\n1 2 3\n", {}, r"d.csv:1: .*--no-header"),
        ("4 1 0\n1 2 3\n0 2 2\n", {}, r"--no-header"),
        ("S1,1,2,3\nS2,4,1,0\n", {}, r"--no-header"),
        ("501 1 1 1\n502 1 0 0\n", {}, r"--no-header"),
        ("501 1 1\n502 1 0\n503 0 0\n", {"no_header": True}, r"pass --subject 1"),
        (CLEAN, {"no_header": True}, r"d.csv:1: this is a header"),
        ("subject,1,2,3\na,4,2,1,7\nb,2,3,1,6\n", {}, r"d.csv:2: the row has 5 cells"),
        ("subject,1,2\na,4,2\nsubject,1,2\nb,2,3\n", {}, r"d.csv:3: the row repeats the header"),
        ("subject,1,2,3a,4\na,1,0,1,1\n", {}, r"'3a' stands between 1 and 4"),
        ("trial,S1,S2,S3\n1,1,1,0\n2,0,1,1\n", {}, r"transpose"),
        ("Study 2\n501,1,0\n", {"no_header": True, "subject": 1}, r"d.csv:1.*has no values"),
        ("trial;x\n1;1.234\n2;27.500\n", {}, r"decimals or thousands"),
        ("rat1,rat2\n1,1\n0,1\n", {}, r"transpose"),
        ("subject,1,2,\na,1,0,1\nb,1,1,0\n", {}, r"after 2 holds numbers, but has no name"),
        ("subject,x\n1.23457E+17,1\n1.23457E+17,0\n", {"in_order": True}, r"lost digits"),
        ("r1,r2,c1,c2\n1,0,1,1\n", {"wide": "x"}, r"which columns hold x: r1, r2.* or c1, c2"),
        ("1_pay,1_key,2_pay,2_key\n1,0,1,1\n", {}, r"which columns hold x"),
        ("r1,r2\n1,0\n", {"columns": {"x": "choice"}}, r"which columns hold x"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, layout, message):
    with pytest.raises(InputError, match=message):
        read(text, **layout)


def test_a_first_accent_far_down(read):
    text = "subject,trial,x\n" + "".join(f"{k},1,0\n" for k in range(40_000)) + "Zoë,1,1\n"
    assert read(text, encoding="cp1252").keys["subject"][-1] == "Zoë"


@pytest.mark.parametrize("cell", ['"1,200.5"', '"1.200,5"', "1\u00a0200.5", "１２００．５"])
def test_numbers_that_can_be_read_in_one_way_only(read, cell):
    assert listed(read(f"trial,x\n1,{cell}\n2,3\n")) == [[1200.5, 3]]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("1 0 1\n0 1\n", {"no_header": True}),
        ("501,1,0,1\n502,0,1,NA\n", {"no_header": True, "subject": 1}),
        ("1;0;1;a\n0;1;;b\n", {"no_header": True, "subject": "4"}),
        ("V1,V2,V3,V4\n7,1,0,1\n8,0,1,\n", {"subject": "V1"}),
        ("r1,c1,r2,c2,r3,c3\n0,1,0,0,0,1\n1,0,1,1,,\n", {"columns": {"x": "c"}}),
        ("1,2,3,4\n1,NA,0,1\n,0,1,\nNA,NA,NA,NA\n", {"missing": "skip"}),
        (CLEAN + "b,3,NA\nc,1,\n,,NaN\nb,2,\n", {"missing": "skip"}),
        (CLEAN + "b,3,-1\n", {"missing": "skip", "codes": {-1: "NA"}}),
        (CLEAN.replace(",0\n", ",NA\n"), {"codes": {"NA": 0}}),
    ],
)
def test_options_that_say_how_to_read(read, text, layout):
    assert listed(read(text, **layout)) == SEQUENCES


def test_a_header_that_looks_like_data(read):
    assert listed(read("1 2 3\n4 1 0\n", no_header=False)) == [[4, 1, 0]]
    assert listed(read("1 2 3\n4 1 0\n", no_header=True)) == [[1, 2, 3], [4, 1, 0]]


def test_only_a_missing_response_is_skipped():
    x, layout = np.array([[1, np.nan, 0, 1], [0, 1, np.nan, np.nan]]), Layout(missing="skip")
    found = read_sequences({"x": x, "r": [[1, 0, 0, 1], [1, 1, 0]]}, "xr", layout, (), ["x"])
    assert (listed(found), listed(found, "r"), found.skipped) == (SEQUENCES, [[1, 0, 1], [1, 1]], 2)
    with pytest.raises(InputError, match="subject 1, trial 3: the cell of r is empty"):
        read_sequences({"x": x, "r": [[1, 0, None, 1], [1, 1]]}, "xr", layout, (), ["x"])


def test_a_column_serves_one_draw(read):
    assert list(read(CLEAN, ("x", "X")).values) == ["x"]


COUNTS = np.array([[4, 2, 1, 0, 3], [2, 2, 1, 5, 0], [1, 7, 3, 1, 1], [0, 1, 6, 2, 2]])


@pytest.mark.parametrize("form", ["wide", "long"])
@pytest.mark.parametrize("position", [0, 4])
@pytest.mark.parametrize(
    "summary",
    [COUNTS.sum(0), COUNTS.mean(0), COUNTS.std(0, ddof=1).round(2), np.median(COUNTS, 0)],
)
def test_a_summary_is_no_subject_whatever_its_label(read, form, position, summary):
    def table(rows):
        if form == "wide":
            lines = [",".join(map(str, [k, *row])) for k, row in enumerate(rows, 1)]
            return "\n".join(["subject,1,2,3,4,5", *lines])
        lines = [f"{k},{n},{x}" for k, row in enumerate(rows, 1) for n, x in enumerate(row, 1)]
        return "\n".join(["subject,trial,x", *lines])

    assert listed(read(table(COUNTS))) == COUNTS.tolist()
    with pytest.raises(InputError, match=r"d.csv:\d+.*looks like the"):
        read(table([*COUNTS[:position], summary, *COUNTS[position:]]))


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("subject,1,2,3\nA,4,2,1\nB,2,2,1\nC,6,4,2\n", {}),
        ("subject,1,2,3\nS1,1,2,3\nS2,2,2,1\nS3,3,2,2\nMittel,2,2,2\n", {}),
        ("name,1,2,3\nA,1,0,0\nB,0,0,1\nTotal,1,0,1\n", {}),
        ("subject,trial,x\na,1,4\na,2,2\nb,1,3\nb,2,1\nz,6,10\n", {}),
        ("subject,x\na,4\na,2\nb,3\nb,1\nz,2.5\n", {"in_order": True}),
        ("4,2,1,7\n2,3,1,6\n0,1,4,5\n", {"no_header": True}),
    ],
)
def test_other_summaries(read, text, layout):
    with pytest.raises(InputError, match="looks like the"):
        read(text, **layout)


def test_ordinary_counts_are_not_taken_for_summaries():
    rng = np.random.default_rng(0)
    for subjects, mean in [(3, 0.5), (3, 4), (8, 1), (40, 0.2)] * 25:
        x = rng.poisson(mean, (subjects, 10))
        assert listed(read_sequences(pd.DataFrame(x), ["x"], Layout())) == x.tolist()
