"""Checking a file's claims.

`entries` reads the tables and `reading` parts each claim into links. `deciding` gives a link its
verdict: from the model's step (`updates`, `means`), from solved forms (`forms`) or from paths
(`paths`). `repair` helps with a claim that fails, and `report` lays the verdicts out.
"""

from derive.verify.claims.checking import check_file
from derive.verify.claims.verdict import Repair, Verdict, Witness
from derive.verify.proof.finding import Outcome

__all__ = ["Outcome", "Repair", "Verdict", "Witness", "check_file"]
