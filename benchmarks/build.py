"""Times `derive build`: from cold, with nothing changed, and as a document grows tenfold.

Usage: python benchmarks/build.py [FOLDER]
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DERIVATIONS = Path(__file__).parent.parent / "derivations"
URN = DERIVATIONS / "gallery" / "friedman_urn.toml"


def timed(label: str, source: Path, place: Path) -> float:
    command = [sys.executable, "-m", "derive", "build", source, "-o", place / "out"]
    environment = os.environ | {"XDG_CACHE_HOME": str(place)}
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    wall = time.perf_counter() - began
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    print(f"{label:<28}{wall:7.1f} s{cpu:7.1f} s of CPU   {run.stdout.partition(';')[0]}")
    return cpu


def files(folder: Path, count: int) -> None:
    for number in range(count):
        shutil.copy(URN, folder / f"{number}.toml")


def claims(folder: Path, count: int) -> None:
    """Each points at its own equation in one manuscript."""
    paper, model = "", URN.read_text()
    for k in range(count):
        formula = rf"E(W_n + B_n) + {k} = W_1 + B_1 + (a + b)(n - 1) + {k}"
        paper += (
            "Some prose. " * 50 + rf"\begin{{equation}}\label{{{k}}} {formula} \end{{equation}}"
        )
        model += f'\n[[claims]]\nequation = {{ file = "paper.tex", label = "{k}" }}'
    (folder / "paper.tex").write_text(paper)
    (folder / "urn.toml").write_text(model)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        source = Path(sys.argv[1]) if sys.argv[1:] else DERIVATIONS
        timed(f"{source.name}, from cold", source, root / "whole")
        timed(f"{source.name}, unchanged", source, root / "whole")
        for write, few in ((files, 3), (claims, 100)):
            costs = []
            for count in (few, 10 * few):
                (folder := root / f"{write.__name__}_{count}" / "source").mkdir(parents=True)
                write(folder, count)
                costs.append(timed(f"{count} {write.__name__}", folder, folder.parent))
            print(f"ten times the {write.__name__} cost {costs[1] / costs[0]:.1f} times as much")


if __name__ == "__main__":
    main()
