"""A folder's claims as pytest tests: `test_claims = derive.testing.claims("derivations")`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from derive import limits
from derive.api.study import load
from derive.build.layout import documents
from derive.verify.claims import Outcome, Verdict, report
from derive.verify.claims.entries import read_claims


def claims(*paths: Path | str, seconds: float = limits.SECONDS) -> Callable[..., None]:
    """A test with one case a claim. It fails on an unexpected verdict, and skips `unchecked`."""
    found = documents([Path(path) for path in paths])
    studies = {path: load(path, seconds) for document in found for path in document.sources}
    cases = [
        pytest.param(path, position, id=f"{path.stem}: {claim.label}")
        for path, study in studies.items()
        for position, claim in enumerate(read_claims(study.workbook.derivation))
    ]

    @cache
    def verdicts(path: Path) -> list[Verdict]:
        return studies[path].check()

    @pytest.mark.parametrize(("path", "position"), cases)
    def test(path: Path, position: int) -> None:
        verdict = verdicts(path)[position]
        if not verdict.as_expected:
            pytest.fail("\n".join(report.lines(verdict)), pytrace=False)
        if verdict.outcome is Outcome.UNCHECKED:
            pytest.skip(verdict.reason)

    return test
