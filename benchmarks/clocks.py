"""Times derivations on Model II, and uniformisation beside SciPy's unbounded `expm_multiply`."""

import time
from pathlib import Path

from flint import fmpq

import derive
from derive.language.plain import parse_question
from derive.verify import generator, oracle

FILE = Path(__file__).parent.parent / "derivations" / "stimulus_sampling" / "model_2.toml"
RESULTS = ["stationary_law", "switches_in_window", "switches_after_reinforcement", "switching_rate"]
AT = {"X_0": 1, "y_0": 1, "c": "1/2", "pi": "2/5", "lambda": 1, "mu": 2, "t": 50}


def timed(work, *arguments, **keywords):
    began = time.process_time()
    return work(*arguments, **keywords), time.process_time() - began


def main() -> None:
    study = derive.load(FILE)
    study.ask("asymptote")  # imports the methods and the oracle
    print("CPU seconds to derive, prove and cross-check")
    for name in RESULTS:
        print(f"  {name:<32}{timed(study.ask, name)[1]:6.2f}")
    file, answer = study.workbook.derivation, study.ask("state_law")
    question = parse_question("P(X[t] == y_0 and k[t] == j)", file.scope)
    print(f"{'state_law at N':<16}{'enclosed':>10}{'SciPy':>10}{'relative width':>16}")
    for size in (10, 100, 1000):
        at = AT | {"N": size, "k_0": size // 2, "j": size // 2}
        (low, high), enclosing = timed(answer.bounds, 20, **at)
        point = {file.scope.lookup(name).symbol: fmpq(value) for name, value in at.items()}
        _, plain = timed(oracle.value, file.model, question, point, generator.mean)
        print(f"{size:<16}{enclosing:10.2f}{plain:10.2f}{(high - low) / high:16.0e}")


if __name__ == "__main__":
    main()
