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


def timed(label: str, source: Path, place: Path) -> float:
    command = [sys.executable, "-m", "derive", "build", source, "-o", place / "out"]
    environment = os.environ | {"XDG_CACHE_HOME": str(place)}
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    wall = time.perf_counter() - began
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    print(f"{label:<28}{wall:7.1f} s{cpu:7.1f} s of CPU   {run.stdout.partition(';')[0]}")
    return cpu


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        source = Path(sys.argv[1]) if sys.argv[1:] else DERIVATIONS
        timed(f"{source.name}, from cold", source, root / "whole")
        timed(f"{source.name}, unchanged", source, root / "whole")
        costs = []
        for copies in (3, 30):
            (folder := root / f"copies_{copies}" / "source").mkdir(parents=True)
            for number in range(copies):
                shutil.copy(
                    DERIVATIONS / "gallery" / "friedman_urn.toml", folder / f"{number}.toml"
                )
            costs.append(timed(f"{copies} copies of one file", folder, folder.parent))
        print(f"ten times the files cost {costs[1] / costs[0]:.1f} times as much")


if __name__ == "__main__":
    main()
