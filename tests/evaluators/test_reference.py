"""Values that were computed elsewhere, in ball arithmetic, at points where floats go wrong."""

import json

import pytest
from evaluators import textbook
from evaluators.accuracy import faults
from support import ROOT

from derive.emit import python

REFERENCE = ROOT / "tests" / "reference-values.json"


def reference_cases(name):
    names = textbook.SOURCES[name][2].split()
    rows = [row for row in json.loads(REFERENCE.read_text()) if row.get("function") == name]
    return [([float(row["args"][x]) for x in names], float(row["value"])) for row in rows]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("target", ["numpy", "numba"])
@pytest.mark.parametrize("name", textbook.SOURCES)
def test_twelve_digits(name, target):
    function = python.function(textbook.result(name), target)
    assert faults(function, reference_cases(name)) == []
