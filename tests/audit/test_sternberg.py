"""The audit of Sternberg (1963) is complete, and its definitions are those of the model files."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

from derive.language.file import read_file
from derive.language.source import read_source
from derive.verify.claims import check_file
from derive.verify.workbook import Workbook

FOLDER = Path(__file__).parents[2] / "derivations" / "sternberg"
CLAIMS = [
    (path, claim)
    for path in sorted(FOLDER.glob("*.toml"))
    for claim in read_source(path).data.get("claims", [])
]
# Their notation is more general than that of the files that encode them.
GENERAL = ("Sec. 2.7 (additive increments)", "Eq. 15")
DEFINITIONS = [
    pytest.param(path, claim, id=claim["label"])
    for path, claim in CLAIMS
    if claim.get("encoded_in") == path.name and claim.keys() & {"says", "latex"}
    if claim["label"] not in GENERAL
]


def test_every_numbered_equation_has_an_entry():
    labels = (re.fullmatch(r"Eq\. (\d+)( \(.+\))?", claim["label"]) for _, claim in CLAIMS)
    assert {int(label[1]) for label in labels if label} == set(range(1, 98))


def test_no_label_is_used_twice():
    labels = [claim["label"] for _, claim in CLAIMS]
    assert sorted({label for label in labels if labels.count(label) > 1}) == []


def test_every_error_has_a_correction():
    errors = (claim for _, claim in CLAIMS if claim.get("expect") in ("refuted", "malformed"))
    assert [claim["label"] for claim in errors if "correction" not in claim] == []


@pytest.mark.parametrize(("path", "claim"), DEFINITIONS)
def test_a_model_file_obeys_the_definition_that_it_encodes(path, claim):
    """A definition is not counted as verified, but the file must still agree with it."""
    file = read_file(path)
    checked = {key: value for key, value in claim.items() if key not in ("unchecked", "encoded_in")}
    file = replace(file, table=structs.replace(file.table, claims=[checked]))
    (verdict,) = check_file(Workbook(file), suggest=False)
    assert verdict.outcome.holds, verdict.reason
