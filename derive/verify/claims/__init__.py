"""Checking a file's claims."""

from derive.verify.claims.verdict import Outcome, Repair, Verdict, Witness
from derive.verify.workbook import Workbook

__all__ = ["Outcome", "Repair", "Verdict", "Witness", "check_file"]


def check_file(workbook: Workbook) -> list[Verdict]:
    return [
        Verdict(str(entry.get("label", "")), Outcome.UNDECIDED, reason="claims are not read yet")
        for entry in workbook.derivation.table.claims
    ]
