"""Times derivations on the commuting model, proof included, beside following every path."""

import time
from pathlib import Path

from flint import fmpq

import derive
from derive.language.plain import parse_question
from derive.verify import oracle

FILE = Path(__file__).parent.parent / "derivations" / "sternberg" / "commuting_operators.toml"
AT = {"alpha_1": "4/5", "alpha_2": "23/25", "p_1": 1, "m": 2, "k": 3, "n": 15}
QUESTIONS = [
    "E(p[n]^m)",
    "Var(sum(x[j], j, 1, n))",
    "E(sum(x[j], j, 1, oo))",
    "Var(sum(x[j], j, 1, oo))",
    "E(sum(x[j]*x[j + k], j, 1, oo))",
    "Var(sum(x[j]*x[j + k], j, 1, oo))",
    "Var(last(x == 1))",
    "E(sum(x[j], j, 1, oo)^4)",
]


def timed(work, *arguments, **keywords):
    began = time.process_time()
    return work(*arguments, **keywords), time.process_time() - began


def main() -> None:
    study = derive.load(FILE)
    study.ask("E(x[n])")  # imports the methods
    file = study.workbook.derivation
    point = {file.scope.lookup(name).symbol: fmpq(value) for name, value in AT.items()}
    print(f"{'CPU seconds':<38}{'derive':>8}{'value':>8}{'paths':>8}")
    for question in QUESTIONS:
        answer, deriving = timed(study.ask, question)
        _, evaluating = timed(answer.value, 15, **AT)
        line = f"{question:<38}{deriving:8.2f}{evaluating:8.2f}"
        if "oo" not in answer.formula:
            parsed = parse_question(question, file.scope)
            line += f"{timed(oracle.value, file.model, parsed, point)[1]:8.2f}"
        print(line)


if __name__ == "__main__":
    main()
