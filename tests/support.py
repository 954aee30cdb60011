"""What many tests share."""

from fractions import Fraction
from pathlib import Path

from flint import fmpq

from derive.language.plain import parse_question
from derive.verify import oracle

ROOT = Path(__file__).parent.parent
GALLERY = ROOT / "derivations" / "gallery"

LINEAR = {
    "parameters": {"a": "[0, 1]", "q": "[0, 1]", "p_1": "[0, 1]", "k": "0..oo", "m": "1..oo"},
    "start": {"p": "p_1"},
    "draw": {"x": "Bernoulli(p)", "y": "Bernoulli(q)"},
    "update": {"p": "a*p + (1 - a)*y"},
}


def enumerated(study, question, at):
    """The question's value by following every path."""
    file = study.workbook.derivation
    point = {
        file.scope.lookup(name).symbol: fmpq(*Fraction(str(value)).as_integer_ratio())
        for name, value in at.items()
    }
    value = oracle.value(file.model, parse_question(question, file.scope), point)
    return Fraction(int(value.p), int(value.q))


def agrees(answer, at, truth, digits=25):
    """Whether the answer's value at a point matches a fraction to so many digits."""
    return abs(Fraction(answer.value(digits + 5, **at)) - truth) <= abs(truth) / 10**digits
