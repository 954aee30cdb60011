"""True claims are proved, and false ones made from them never hold.

A mutant is known to be false without the checker: it either adds a term that is not zero, or
edits the right side, whose values before and after are compared by Python and mpmath.
"""

import ast
import re
import tomllib
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from random import Random

import mpmath

from derive.language.file import read_derivation
from derive.language.source import Source
from derive.verify.claims import Outcome, check_file
from derive.verify.workbook import Workbook

FILES = [
    tomllib.loads(path.read_text()) for path in sorted(Path(__file__).with_name("true").iterdir())
]
ADDED = [
    "1e-40",
    "1e-40*a*(a - b)",
    "prod(n - i, i, 1, 20)/factorial(20)",  # zero for every n up to 20
    "(1e-40 if n > 20 else 0)",
]
EDITS = {
    r" \+ ": [" - "],
    r" - ": [" + "],
    r"\*": ["/"],
    r"\ba\b": ["b", "(1 - a)", "a^2"],
    r"\bb\b": ["a", "(1 - b)"],
    r"\b[nm]\b": [r"(\g<0> + 1)", r"(2*\g<0>)"],
    r"(?<![\w.])\d\b": [r"(\g<0> + 1)"],
    r"\b(u|g|p_1)\b": [r"(\g<0>/2)"],
}
EDITED = 14  # mutants of each claim, at most


class Sums(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        if node.func.id != "sum":
            return node
        body, index, low, high = map(ast.unparse, node.args)
        return ast.parse(f"sum({body} for {index} in range({low}, {high} + 1))").body[0].value


def value(text, seed):
    """States and draws are arbitrary sequences here; an edit that changes a value is false."""
    random = Random(seed)
    names = {name: mpmath.mpf(random.uniform(0.1, 0.9)) for name in ("a", "b", "u", "g", "p_1")}
    names |= {"n": random.randint(3, 6), "m": random.randint(2, 4), "p": defaultdict(lambda: 0.5)}
    names |= {draw: [random.randint(0, 1) for _ in range(40)] for draw in "xy"}
    tree = Sums().visit(ast.parse(text.replace("^", "**"), mode="eval"))
    return eval(ast.unparse(tree), names | {"exp": mpmath.exp, "log": mpmath.log})


def differs(old, new):
    try:
        return any(abs(value(old, seed) - value(new, seed)) > 1e-9 for seed in range(3))
    except (ArithmeticError, TypeError, IndexError):
        return False


def mutants(says, random):
    left, right = says.rsplit(" == ", 1)
    edited = [
        right[: place.start()] + place.expand(new) + right[place.end() :]
        for pattern, news in EDITS.items()
        for place in re.finditer(pattern, right)
        for new in news
    ]
    false = [] if "E(" in right else [new for new in edited if differs(right, new)]
    chosen = random.sample(false, min(EDITED, len(false)))
    return [f"{left} == {new}" for new in [*chosen, *(f"{right} + {term}" for term in ADDED)]]


def verdicts(file, texts):
    source = Source(file | {"claims": [{"says": text} for text in texts]})
    return check_file(Workbook(read_derivation(source)), suggest=False)


@cache
def false_verdicts():
    random = Random(4)
    return [
        verdict
        for file in FILES
        for verdict in verdicts(
            file, [m for c in file["claims"] for m in mutants(c["says"], random)]
        )
    ]


def test_true_claims_are_proved():
    found = [v for file in FILES for v in verdicts(file, [c["says"] for c in file["claims"]])]
    assert [v.text for v in found if not v.outcome.holds] == []
    unproved = [v.text for v in found if v.outcome is not Outcome.PROVED]
    assert len(unproved) <= 0.05 * len(found), unproved


def test_no_false_claim_holds():
    assert len(false_verdicts()) >= 500
    assert [v.text for v in false_verdicts() if v.outcome.holds] == []


def test_false_claims_are_refuted():
    counts = Counter(verdict.outcome for verdict in false_verdicts())
    others = [(v.text, v.reason) for v in false_verdicts() if v.outcome is not Outcome.REFUTED]
    assert counts[Outcome.REFUTED] >= 0.98 * counts.total(), others
