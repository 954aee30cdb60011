"""The audit of the switching paper is complete, and the planned experiment keeps its promises."""

import re
import tomllib

import numpy as np
import pytest
from support import ROOT

import derive

FOLDER = ROOT / "derivations" / "stimulus_sampling"
READING = ROOT.parent / "shared" / "sources" / "continuous-time-reading.md"


@pytest.mark.skipif(not READING.exists(), reason="it needs the source's text, in ../shared/sources")
def test_every_printed_item_has_a_claim():
    files = [tomllib.loads(path.read_text()) for path in FOLDER.glob("*.toml")]
    labels = {claim["label"].split(" (")[0] for file in files for claim in file.get("claims", [])}
    for name in re.findall(r"`([a-z][\w-]*)`", READING.read_text()):
        cells = [""]
        if re.fullmatch(r"table-1-row-\d", name):
            cells = ["-I", "-II"]
        elif re.fullmatch(r"table-2-h\d(-j\d|plus)|table-3-j\d(plus)?", name):
            cells = ["-x0", "-x1"]
        assert {name + cell for cell in cells} <= labels


def test_the_planned_numbers_of_windows_meet_their_error_rates():
    plan = derive.load(FOLDER / "planning.toml")
    at = {"N": 4, "pi": "2/5", "lambda_": 1, "alpha": "1/20", "beta": "1/20"}

    def value(question, **more):
        return float(plan.ask(question).value(**at | more))

    laws = [np.array([value(f"law_{m}(j)", j=j, U=1) for j in range(14)]) for m in (1, 2)]
    evidence, random = np.log(laws[0] / laws[1]), np.random.default_rng(0)
    by_rule, by_ratio = (int(value(f"windows_by_{how}", U=1)) for how in ("rule", "likelihood"))
    for model, law in enumerate(laws, 1):
        counts = random.multinomial(by_ratio, law / law.sum(), 20_000)
        assert np.mean((counts @ evidence > 0) != (model == 1)) < 0.05
        assert value(f"rule_error_{model}", U=1, m=by_rule) < 0.05
        wrong = np.mean((random.binomial(21, law[0], 20_000) > 8.4) != (model == 1))
        assert value(f"rule_error_{model}", U=1, m=21) == pytest.approx(wrong, abs=0.015)
    best = plan.ask("best_window_by_rule").value(**at)
    shorter, least, longer = (value("windows_by_rule", U=str(best * f / 20)) for f in (19, 20, 21))
    assert shorter > least < longer
