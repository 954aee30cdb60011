"""When agreement at the points tried is enough for a claim to count as holding."""

import sympy as sp

from derive.language.derivation import Derivation
from derive.verify.claims.reading import Link
from derive.verify.claims.uses import is_pathwise
from derive.verify.proof import Finding, Outcome


def needs_proof(link: Link, finding: Finding, file: Derivation) -> bool:
    """A false equation fails nearly everywhere, but anything else may fail in one corner alone."""
    if finding.verdict is not Outcome.SUPPORTED:
        return False
    sides = (link.left, link.right)
    on_paths = is_pathwise(sp.Tuple(*sides, *link.when), file)
    return link.operator != "==" or on_paths or any(map(_is_truth_value, sides))


def _is_truth_value(side: sp.Expr) -> bool:
    """As when `a < b or c < d` is claimed to be 1."""
    return bool(side.is_Piecewise) and {value for value, _ in side.args} <= {0, 1}
